"""The benchmarks' input files. Each is written once, and depends only on its size."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
MACROS = """
CREATE MACRO rows(n) AS (n * {scale})::BIGINT;
CREATE MACRO pick(i, salt, n) AS (hash(hash(i) // 2 + salt) % n::UBIGINT)::BIGINT;
CREATE MACRO moment(micros) AS TIMESTAMP '2025-03-10' + to_microseconds(micros);
"""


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


def made_by_sql(folder: Path, script: Path, scale: float) -> Path:
    """A folder with a file for each source."""

    def write(path: Path) -> None:
        path.mkdir(exist_ok=True)
        program = [
            "-c",
            "import duckdb, sys; duckdb.execute(sys.argv[1])",
            MACROS.format(scale=scale) + script.read_text(),
        ]
        subprocess.run([sys.executable, *program], cwd=path, check=True, stdout=subprocess.DEVNULL)

    return _once(folder / f"{script.parent.name}-{round(100 * scale)}", write)
