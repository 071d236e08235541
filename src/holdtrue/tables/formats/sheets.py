"""Small tables that people type, in CSV or xlsx: every cell as text, below a header that may follow a title."""

from __future__ import annotations

import codecs
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial

from holdtrue.core import DataError, Location, replace
from holdtrue.tables.bytes.csv_records import NOT_TEXT, CsvRecord, with_line_feeds
from holdtrue.tables.bytes.header import ROWS_SEARCHED, find_header
from holdtrue.tables.bytes.layout import layout_of
from holdtrue.tables.bytes.lines import overlong_line
from holdtrue.tables.bytes.streams import ZIP, as_utf8, name_of, opened, raw_stream
from holdtrue.tables.conventions import Conventions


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
        """The header and the rows below it, if it has one of `titles`."""
        rows = [CsvRecord(row.number, "", list(row.cells)) for row in self.rows[:ROWS_SEARCHED]]
        if not (rows and (header := find_header(rows, titles)).matches):
            return None
        return self.rows[header.index], self.rows[header.index + 1 :]


def column_letters(index: int) -> str:
    return (column_letters(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def read_grids(path: str, titles: Collection[str], said: Conventions) -> list[Grid]:
    """One grid for each worksheet, or one for a CSV file. `titles`, in lower case, tell a CSV file's separator."""
    file = name_of(path)
    with opened(file, partial(raw_stream, path)) as content:
        if content.head.startswith(ZIP):
            from holdtrue.tables.formats.xlsx import Workbook

            book = Workbook(content.seekable(), file)
            return [Grid(file, title, _rows(book.records(title), file)) for title in book.titles]
        layout = layout_of(content.head, file, titles, said, ".csv")
        head, rest = as_utf8(content.head, content.rest, layout)
        text = with_line_feeds(bytearray().join([*replace(content, head=head, rest=rest).whole(), b"\n"]))
    if overlong := overlong_line(text):
        raise overlong.error(file, 1)
    records = replace(layout.dialect, padded=True).records(text.removeprefix(codecs.BOM_UTF8))
    return [Grid(file, None, _rows((row for row in records if row.line + 1 >= (layout.header_line or 0)), file))]


def _rows(records: Iterable[CsvRecord], file: str) -> tuple[SheetRow, ...]:
    rows = []
    for record in records:
        if record.fault:
            hint = 'a cell that starts with a quote must end with one; inside it, write "" for a quote'
            place = Location(file, record.line + 1)
            fault = record.fault if record.fault == NOT_TEXT else record.fault.partition("; ")[0]
            raise DataError(f"cannot read the row: {fault}", place, None if record.fault == NOT_TEXT else hint)
        if any(cells := tuple(cell.strip() for cell in record.cells)):
            rows.append(SheetRow(record.line + 1, cells))
    return tuple(rows)
