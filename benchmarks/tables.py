"""How the time to read a table follows its size, in each form: `python -m benchmarks.tables`."""

import argparse
import json
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from pathlib import Path

import openpyxl

from holdtrue.tables.conventions import Conventions
from holdtrue.tables.formats.inputs import FileInput
from holdtrue.tables.profiling.profile import profile_of

NAMES = ("time", "pump", "level")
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
    profile_of(FileInput(str(path)), Conventions())
    return time.process_time() - start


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


if __name__ == "__main__":
    main()
