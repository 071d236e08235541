"""The benchmarks' input files. Each is written once, and depends only on its size."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def _once(path: Path, write: Callable[[Path], object]) -> Path:
    if not path.exists():
        print(f"writing {path}", file=sys.stderr)
        draft = path.with_suffix(".part")
        write(draft)
        draft.replace(path)
    return path


def flights(folder: Path) -> Path:
    exporter = HERE.parent / "examples" / "flights" / "export.py"
    return _once(folder / "flights.csv", lambda path: subprocess.run([sys.executable, exporter, path], check=True))


def taxis(folder: Path, records: int) -> Path:
    def write(path: Path) -> None:
        with path.open("wb") as stream:
            subprocess.run([sys.executable, HERE / "taxi_feed.py", f"--records={records}"], stdout=stream, check=True)

    return _once(folder / f"taxis-{records}.jsonl", write)


def snapshot(folder: Path, orders: int) -> Path:
    """Orders in random order with text references, and a fifth as many customers. 1 in 10,000 breaks each key."""
    folder = folder / f"snapshot-{orders}"
    folder.mkdir(exist_ok=True)
    random, customers, faults = np.random.default_rng(1), orders // 5, orders // 10_000

    def write_customers(path: Path) -> None:
        with path.open("w") as stream:
            stream.write("id,name\n")
            stream.writelines(f"{number},Customer {number}\n" for number in known.tolist())

    def write_orders(path: Path) -> None:
        references, buyers = random.permutation(orders), random.integers(0, customers, orders)
        references[random.integers(0, orders, faults)] = random.integers(0, orders, faults)
        buyers[random.integers(0, orders, faults)] += customers
        rows = zip(references.tolist(), buyers.tolist(), random.integers(100, 99_999, orders).tolist(), strict=True)
        with path.open("w") as stream:
            stream.write("reference,customer,total\n")
            stream.writelines(f"ORD-{reference:09},{buyer},{cents / 100}\n" for reference, buyer, cents in rows)

    known = random.permutation(customers)
    _once(folder / "customers.csv", write_customers)
    _once(folder / "orders.csv", write_orders)
    return folder
