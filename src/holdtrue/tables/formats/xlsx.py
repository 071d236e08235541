"""An Excel workbook's table, as the text that a CSV file would hold."""

from __future__ import annotations

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from itertools import dropwhile, islice
from typing import Any, BinaryIO, NamedTuple

from holdtrue.core import (
    UNPACKED_SIZE,
    DataError,
    HoldtrueError,
    Location,
    UsageError,
    describe_exception,
    name_hint,
    replace,
)
from holdtrue.tables.bytes.csv_records import CsvRecord
from holdtrue.tables.bytes.header import ROWS_SEARCHED, find_header, folded
from holdtrue.tables.bytes.layout import Layout, no_header_in, with_header_row
from holdtrue.tables.conventions import Conventions, how_to_say
from holdtrue.tables.formats.csv import CsvTable
from holdtrue.tables.formats.raw_batch import RawBatch, RawBatchTask
from holdtrue.tables.formats.worksheets import Worksheets

_CELLS_PER_BATCH = 200_000
_NEEDS_QUOTES = re.compile(r'[",\n]')


class _Candidate(NamedTuple):
    title: str
    rows: list[CsvRecord]  # its first
    header: int
    matches: int


class Workbook:
    """A workbook whose rows are streamed. Numbers get the `decimal` mark, like those that were typed as text."""

    def __init__(self, stream: BinaryIO, file: str, decimal: str | None = None) -> None:
        self._file, self._decimal = file, decimal or "."
        self._with_fractions: defaultdict[str, set[int]] = defaultdict(set)  # by worksheet: columns, so far
        with self._reading():
            UNPACKED_SIZE.check(
                sum(m.file_size for m in zipfile.ZipFile(stream).infolist()), "the file", Location(file)
            )
            self._sheets = Worksheets(stream)
        self.titles = list(self._sheets.paths)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not read
                yield
        except (HoldtrueError, MemoryError):
            raise
        except Exception as error:  # openpyxl has no error class of its own for a damaged file
            message = f"cannot read this as an xlsx workbook ({describe_exception(error)})"
            raise DataError(message, Location(self._file), "save it as xlsx or CSV") from error

    def records(self, title: str) -> Iterator[CsvRecord]:
        """The rows that are not empty."""
        rows = self._records(title)
        while True:
            with self._reading():
                some = list(islice(rows, ROWS_SEARCHED))
            if not some:
                return
            yield from some

    def _records(self, title: str) -> Iterator[CsvRecord]:
        rows, fractions = self._sheets.rows(title), self._with_fractions[title]
        for number, values in _with_merged(rows, merges) if (merges := self._sheets.merges(title)) else rows:
            cells = [""] * (max(values, default=-1) + 1)
            for column, value in values.items():
                if type(value) is float:
                    fractions.add(column)
                cells[column] = self._text(value)
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield _record(number - 1, cells)

    def _text(self, value: Any) -> str:
        if isinstance(value, float):
            return repr(value).replace(".", self._decimal)
        if isinstance(value, datetime):
            return value.isoformat().removesuffix("T00:00:00")
        return str(value).replace("\r\n", "\n").replace("\r", "\n")

    def layout(self, wanted: Collection[str], said: Conventions) -> Layout:
        """Choose the worksheet that is named, or else the one with the most `wanted` columns, or else the fullest."""
        place, names = Location(self._file), set(map(folded, wanted))
        if said.worksheet not in (None, *self.titles):
            hint = name_hint(str(said.worksheet), self.titles, "worksheets")
            raise UsageError(f"there is no worksheet {said.worksheet!r}", place, hint)
        titles = [said.worksheet] if said.worksheet else self.titles
        found = [each for title in titles if (each := self._candidate(title, names, said))]
        if said.header_row and not found:
            raise no_header_in(Location(self._file, said.header_row))
        best = max(found, key=lambda each: (each.matches, len(each.rows) * len(each.rows[0].cells)), default=None)
        if best is None:
            return Layout("xlsx")
        rivals = [repr(each.title) for each in found if each.matches == best.matches > 0]
        if len(rivals) > 1:
            hint = f"choose one with {how_to_say('worksheet', 'NAME')}, or for a trace with --trace-worksheet NAME"
            raise DataError(f"several worksheets have the columns that are read: {', '.join(rivals)}", place, hint)
        layout, above = with_header_row(Layout("xlsx", worksheet=best.title), best.rows, best.header, said, self._file)
        header = tuple(reversed(list(dropwhile(lambda name: not name, reversed(layout.header)))))
        return replace(layout, header=header, lines_above=above.line + 1 if above else 0)

    def _candidate(self, title: str, names: set[str], said: Conventions) -> _Candidate | None:
        first = (said.header_row or 1) - 1
        rows = list(islice((row for row in self.records(title) if row.line >= first), ROWS_SEARCHED))
        if not rows or said.header_row not in (None, rows[0].line + 1):
            return None
        width = max(len(row.cells) for row in rows)
        rows = [_widened(row, width) for row in rows]
        header = find_header(rows[: 1 if said.header_row or said.columns else None], names)
        return _Candidate(title, rows, header.index, header.matches)

    def raw_batches(self, table: CsvTable) -> Iterator[RawBatchTask]:
        layout, first_line = table.layout, 0
        title, width = str(layout.worksheet), len(layout.header)
        rows = (row for row in self.records(title) if row.line >= layout.lines_above)
        while True:
            some = list(islice(rows, _CELLS_PER_BATCH // width + 1))
            # What stands beside the table, under no name, is a note.
            records = [_fitted(row, row.line - first_line, width) for row in some]
            line_count = records[-1].line if records else 0
            marks = {name: self._decimal for at, name in enumerate(table.names) if at in self._with_fractions[title]}
            yield partial(_batch, table, records, line_count, marks)
            first_line += line_count
            if not some:
                return


def _batch(table: CsvTable, records: list[CsvRecord], line_count: int, marks: dict[str, str]) -> RawBatch:
    return replace(table.raw_batch_of((record for record in records if not record.is_empty), line_count), marks=marks)


def _with_merged(
    rows: Iterator[tuple[int, dict[int, Any]]], merges: dict[int, set[tuple[int, int]]]
) -> Iterator[tuple[int, dict[int, Any]]]:
    """A cell merged downwards belongs to each of its rows. One merged sideways is a heading."""
    carried: dict[int, tuple[int, Any]] = {}  # by column: down to which row, and the value
    for number, values in rows:
        carried = {column: merged for column, merged in carried.items() if merged[0] >= number}
        carried |= {column: (last, values.get(column, "")) for column, last in merges.get(number, ())}
        yield number, values | {column: value for column, (_, value) in carried.items()}


def _record(line: int, cells: list[str]) -> CsvRecord:
    if not _NEEDS_QUOTES.search("".join(cells)):
        return CsvRecord(line, ",".join(cells) + "\n", cells)
    quoted = ('"{}"'.format(cell.replace('"', '""')) if _NEEDS_QUOTES.search(cell) else cell for cell in cells)
    return CsvRecord(line, ",".join(quoted) + "\n", cells)


def _fitted(row: CsvRecord, line: int, width: int) -> CsvRecord:
    if len(row.cells) == width:
        return CsvRecord(line, row.text, row.cells)
    return _record(line, _widened(row, width).cells[:width])


def _widened(row: CsvRecord, width: int) -> CsvRecord:
    return CsvRecord(row.line, row.text, row.cells + [""] * (width - len(row.cells)))
