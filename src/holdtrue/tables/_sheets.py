"""Small tables that people type, in CSV or xlsx: every cell as text, below a header that may follow a title."""

from __future__ import annotations

import codecs
import csv
import io
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from holdtrue.core._errors import DataError
from holdtrue.core._finding import Location

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_SEPARATORS = ",;\t"


@dataclass(frozen=True, slots=True)
class SheetRow:
    number: int  # the row of a worksheet, or the first line of a CSV record
    cells: tuple[str, ...]  # stripped

    def cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""


@dataclass(frozen=True, slots=True)
class Grid:
    """The rows that are not blank."""

    file: str
    title: str | None  # of a worksheet
    rows: tuple[SheetRow, ...]

    def location(self, row: SheetRow) -> Location:
        return Location(self.file, row.number)

    def describe(self, row: SheetRow, column: int | None = None) -> str:
        sheet = "" if self.title is None else f"sheet {self.title!r}, "
        return f"{sheet}row {row.number}" + ("" if column is None else f", column {column_letters(column)}")

    def split(self, titles: Collection[str]) -> tuple[SheetRow, tuple[SheetRow, ...]] | None:
        """The header and the rows below it. The header is the first row with two of `titles`, or else with one."""
        for enough in (2, 1):
            for index, row in enumerate(self.rows):
                if len({cell.casefold() for cell in row.cells}.intersection(titles)) >= enough:
                    return row, self.rows[index + 1 :]
        return None


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def read_grids(path: str, titles: Collection[str]) -> list[Grid]:
    """One grid for each worksheet, or one for a CSV file. `titles`, in lower case, tell a CSV file's separator."""
    file = "<stdin>" if path == "-" else path
    try:
        content = sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise DataError(f"cannot read the file: {error.strerror}", Location(file)) from None
    if content.startswith(_OLD_EXCEL):
        raise DataError("cannot read an old or encrypted Excel workbook", Location(file), "save it as xlsx or CSV")
    if content.startswith(_ZIP):
        from holdtrue.tables._xlsx import worksheets

        return [Grid(file, title, _filled(rows)) for title, rows in worksheets(content, file)]
    text = _decoded(content, file)
    return [Grid(file, None, _filled(_records(text, _separator(text, titles), file)))]


def _filled(rows: Iterator[tuple[int, list[str]]]) -> tuple[SheetRow, ...]:
    stripped = (SheetRow(number, tuple(cell.strip() for cell in cells)) for number, cells in rows)
    return tuple(row for row in stripped if any(row.cells))


def _decoded(content: bytes, file: str) -> str:
    try:
        return content.decode(
            "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        place = Location(file, content.count(b"\n", 0, error.start) + 1)
        raise DataError("the line is not UTF-8 text", place, "save the file as CSV in UTF-8, or as xlsx") from None


def _separator(text: str, titles: Collection[str]) -> str:
    lines = text.casefold().splitlines()

    def titles_in_a_line(separator: str) -> int:
        return max(
            (sum(cell.strip().strip('"') in titles for cell in line.split(separator)) for line in lines), default=0
        )

    return max(_SEPARATORS, key=titles_in_a_line)


def _records(text: str, separator: str, file: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        hint = 'a cell that starts with a quote must end with one; inside it, write "" for a quote'
        raise DataError(f"cannot read the row: {error}", Location(file, line), hint) from None
