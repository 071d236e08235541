"""The time to read a table in each form, beside pyarrow, and as a lake: `python -m benchmarks.tables`."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from timeit import repeat, timeit

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from holdtrue.core import Workers, available_cores
from holdtrue.tables import Clock, Conventions, Kind, Reader, Request, Schema, inputs_of, profile_of

NAMES = ("time", "pump", "level")
RULES = """
from holdtrue import rule, source
s = source("s")
@rule
def in_range():
    return all(r.id >= 0 and r.level < 1 for r in s)
"""
Row = tuple[datetime, str, float]


def rows(count: int) -> Iterator[Row]:
    return ((datetime(2025, 3, 13) + timedelta(seconds=n), f"Süd {n % 50}", n * 7 % 99_991 / 4) for n in range(count))


def text(head: str, line: Callable[..., str], tail: str = "", encoding: str = "utf-8") -> Callable[[Path, int], object]:
    return lambda path, count: path.write_text(head + "".join(line(*row) for row in rows(count)) + tail, encoding)


def record(moment: datetime, pump: str, level: float) -> str:
    return json.dumps(dict(zip(NAMES, (moment.isoformat(), pump, level), strict=True)))


def workbook(path: Path, count: int) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (NAMES, *rows(count)):
        sheet.append(row)
    book.save(path)


COMMAS, SEMICOLONS = ",".join(NAMES) + "\n", ";".join(NAMES) + "\r\n"
GERMAN = text(SEMICOLONS, lambda t, p, x: f"{t:%d.%m.%Y %T};{p};{str(x).replace('.', ',')}\r\n", encoding="cp1252")
FORMS = {  # with the share of the rows that each gets
    "clean CSV": (text(COMMAS, "{},{},{}\n".format), 1),
    "UTF-16": (text(COMMAS, "{},{},{}\n".format, encoding="utf-16"), 1),
    "Windows-1252, semicolons, decimal commas, day first": (GERMAN, 1),
    "12-hour clock, thousands": (text(COMMAS, '{:%m/%d/%Y %I:%M:%S %p},{},"{:,}"\n'.format), 0.1),
    "quoted line breaks": (text(COMMAS, '{},"{}\n",{}\n'.format), 0.2),
    "JSON array": (text("[", lambda *row: record(*row) + ",\n", record(*next(rows(1))) + "]"), 0.2),
    "xlsx": (workbook, 0.02),
}


def seconds(path: Path) -> float:
    """Of processor time, on all cores together."""
    start = time.process_time()
    profile_of(inputs_of(path), Conventions())
    return time.process_time() - start


def beside_arrow(folder: Path, count: int) -> Iterator[str]:
    """The processor time to read two columns of three, against that of pyarrow's own typed readers."""
    table = pa.table(list(zip(*rows(count), strict=True)), NAMES)
    files = {name: folder / f"table.{name}" for name in ("csv", "jsonl", "parquet")}
    FORMS["clean CSV"][0](files["csv"], count)
    text("", lambda *row: record(*row) + "\n")(files["jsonl"], count)
    pyarrow.parquet.write_table(table, files["parquet"])
    wanted = ["time", "level"]
    only_those = pyarrow.json.ParseOptions(table.select(wanted).schema, unexpected_field_behavior="ignore")
    peers = {
        "csv": partial(pyarrow.csv.read_csv, convert_options=pyarrow.csv.ConvertOptions(include_columns=wanted)),
        "jsonl": partial(pyarrow.json.read_json, parse_options=only_those),
        "parquet": partial(pyarrow.parquet.read_table, columns=wanted),
    }

    def own(path: Path) -> None:
        reader = Reader(Schema("time", {"time": Kind.TIME}), Request(wanted, False, Clock(), "auto"), print)
        with closing(Workers(available_cores())) as workers:
            deque(reader.batches(inputs_of(path), workers, once=False), maxlen=0)

    for name, path in files.items():
        ours, theirs = (
            min(repeat(partial(read, path), timer=time.process_time, number=1)) for read in (own, peers[name])
        )
        yield f"| {name} | {ours:.3f} | {theirs:.3f} | {ours / theirs:.2f}x |"


def lake(folder: Path, count: int) -> str:
    """The wall time of `holdtrue check` on a thousand Parquet files, against that on the same rows in one."""
    table = pa.table({"id": np.arange(count), "level": np.random.default_rng(1).random(count)})
    pyarrow.parquet.write_table(table, one := folder / "one.parquet")
    for number, part in enumerate(table.to_batches(count // 1000)):
        (path := folder / f"lake-{count}" / f"day={number // 10}" / f"{number}.parquet").parent.mkdir(0o777, True, True)
        pyarrow.parquet.write_table(pa.table(part), path)
    (folder / "rules.py").write_text(RULES)
    command = [sys.executable, "-m", "holdtrue", "check", "rules.py"]
    run = partial(subprocess.run, cwd=folder, stdout=subprocess.DEVNULL, check=True)
    pairs = [[timeit(partial(run, [*command, data]), number=1) for data in (f"lake-{count}", one)] for _ in range(5)]
    many, single = map(min, zip(*pairs, strict=True))
    return f"| {count:,} | {many:.2f} | {single:.2f} | {many / single:.2f}x |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    most = parser.parse_args().rows
    print("| Table | Rows | Seconds | Against a tenth of it |\n|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small"), Path(folder, "large")
        for name, (write, share) in FORMS.items():
            write(small, int(most * share) // 10)
            write(large, int(most * share))
            tenth, whole = min(seconds(small), seconds(small)), seconds(large)
            print(f"| {name} | {int(most * share):,} | {whole:.2f} | {whole / tenth:.1f}x |", flush=True)
        print(
            "\n| Format | Seconds | pyarrow | Ratio |\n|---|---:|---:|---:|",
            *beside_arrow(Path(folder), 2 * most),
            sep="\n",
        )
        print("\n| Rows | 1,000 files | One file | Ratio |\n|---:|---:|---:|---:|")
        print(lake(Path(folder), most), lake(Path(folder), 10 * most), sep="\n")


if __name__ == "__main__":
    main()
