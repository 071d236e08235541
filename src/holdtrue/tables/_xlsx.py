"""The cells of an Excel workbook, as the text that a CSV file would hold.

This uses openpyxl because calamine reads an error such as #NAME? as an empty cell, which would pass for an omitted one.
"""

from __future__ import annotations

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime, time
from functools import cached_property, partial
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import openpyxl
from openpyxl.utils import range_boundaries

from holdtrue.core._errors import DataError, HoldtrueError, UsageError, describe_exception
from holdtrue.core._finding import Location
from holdtrue.core._hints import name_hint
from holdtrue.core._limits import UNPACKED_SIZE
from holdtrue.tables._conventions import Conventions, how_to_say
from holdtrue.tables._csv import CsvTable
from holdtrue.tables._header import ROWS_SEARCHED, find_header, folded, record_above
from holdtrue.tables._layout import Layout, no_header_in, with_header_row
from holdtrue.tables._piece import Piece, PieceTask
from holdtrue.tables._records import Record

_CELLS_PER_PIECE = 200_000
_LAST_ROW = 1 << 20
_NEEDS_QUOTES = re.compile(r'[",\n]')
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d{1,7}:[A-Z]{1,3}\d{1,7})"')
_NEVER_CALCULATED = re.compile(rb"f>\s*(?:<(?:\w+:)?v ?/>|<v></v>)?\s*</(?:\w+:)?c>")


class _Candidate(NamedTuple):
    layout: Layout
    matches: int
    cells: int  # in its first rows


class Workbook:
    """Its rows are streamed. Numbers are written with the `decimal` mark, like those that were typed as text."""

    def __init__(self, stream: BinaryIO, file: str, decimal: str | None = None) -> None:
        self._stream, self._file, self._decimal = stream, file, decimal or "."
        self._with_fractions: defaultdict[str, set[int]] = defaultdict(set)  # by worksheet: columns, so far
        with self._reading():
            UNPACKED_SIZE.check(
                sum(m.file_size for m in zipfile.ZipFile(stream).infolist()), "the file", Location(file)
            )
            self._shown = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        self.titles: list[str] = [sheet.title for sheet in self._shown.worksheets]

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

    @cached_property
    def _typed(self) -> Any:
        return openpyxl.load_workbook(self._stream, read_only=True)

    def records(self, title: str) -> Iterator[Record]:
        """The rows that are not empty."""
        rows = self._records(title)
        while True:
            with self._reading():
                some = list(islice(rows, ROWS_SEARCHED))
            if not some:
                return
            yield from some

    def _records(self, title: str) -> Iterator[Record]:
        merges, lacks_results = _survey(self._shown[title])
        formulas = _rows(self._typed[title]) if lacks_results else None
        carried: dict[int, tuple[int, str]] = {}  # by column: down to which row, and the text
        for number, row in enumerate(_rows(self._shown[title]), 1):
            if number > _LAST_ROW:
                raise ValueError(f"it has more than {_LAST_ROW:,} rows")
            sources = next(formulas) if formulas else ()
            if not (row or carried):
                continue
            values = [cell.value for cell in row]
            for column, source in enumerate(sources):
                if values[column] is None and row[column].data_type == "n":
                    values[column] = source.value
            self._with_fractions[title].update(column for column, value in enumerate(values) if type(value) is float)
            cells = dict(enumerate(map(self._text, values)))
            # A cell merged downwards belongs to each of its rows. One merged sideways is a heading.
            carried = {column: merged for column, merged in carried.items() if merged[0] >= number}
            carried |= {column: (last, cells.get(column, "")) for column, last in merges.get(number, ())}
            cells |= {column: text for column, (_, text) in carried.items()}
            width = max((column + 1 for column, text in cells.items() if text.strip()), default=0)
            if width:
                yield _record(number - 1, [cells.get(column, "") for column in range(width)])

    def _text(self, value: Any) -> str:
        if isinstance(value, datetime):
            return value.date().isoformat() if value.time() == time() else value.isoformat()
        if isinstance(value, float):
            return repr(value).replace(".", self._decimal)
        return "" if value is None else str(value).replace("\r\n", "\n").replace("\r", "\n")

    def layout(self, wanted: Collection[str], said: Conventions) -> Layout:
        """Of the worksheet that is named, or else of the one with the most `wanted` columns, or else of the fullest."""
        place, names = Location(self._file), set(map(folded, wanted))
        if said.worksheet not in (None, *self.titles):
            hint = name_hint(str(said.worksheet), self.titles, "worksheets")
            raise UsageError(f"there is no worksheet {said.worksheet!r}", place, hint)
        titles = [said.worksheet] if said.worksheet else self.titles
        found = [each for title in titles if (each := self._candidate(title, names, said.header_row))]
        if said.header_row and not found:
            raise no_header_in(Location(self._file, said.header_row))
        best = max(found, key=lambda each: (each.matches, each.cells), default=_Candidate(Layout("xlsx"), 0, 0))
        rivals = [repr(each.layout.worksheet) for each in found if each.matches == best.matches > 0]
        if len(rivals) > 1:
            hint = f"choose one with {how_to_say('worksheet', 'NAME')}, or for a trace with --trace-worksheet NAME"
            raise DataError(f"several worksheets have the columns that are read: {', '.join(rivals)}", place, hint)
        return best.layout

    def _candidate(self, title: str, names: set[str], header_row: int | None) -> _Candidate | None:
        rows = list(islice((row for row in self.records(title) if row.line >= (header_row or 1) - 1), ROWS_SEARCHED))
        if not rows or header_row not in (None, rows[0].line + 1):
            return None
        width = max(len(row.cells) for row in rows)
        header = find_header([_widened(row, width) for row in rows[: 1 if header_row else None]], names)
        layout = Layout("xlsx", worksheet=title, record_above=record_above(rows, header.index))
        layout = with_header_row(layout, rows[header.index], [])
        return _Candidate(layout, header.matches, len(rows) * width)

    def pieces(self, table: CsvTable) -> Iterator[PieceTask]:
        layout, first_line = table.layout, 0
        title, width = str(layout.worksheet), layout.width
        rows = (row for row in self.records(title) if row.line >= (layout.header_line or 0))
        while True:
            some = list(islice(rows, _CELLS_PER_PIECE // width + 1))
            # What stands beside the table, under no name, is a note.
            records = [_record(row.line - first_line, _widened(row, width).cells[:width]) for row in some]
            line_count = records[-1].line if records else 0
            marks = {name: self._decimal for at, name in enumerate(table.names) if at in self._with_fractions[title]}
            yield partial(_piece, table, records, line_count, marks)
            first_line += line_count
            if not some:
                return


def _piece(table: CsvTable, records: list[Record], line_count: int, marks: dict[str, str]) -> Piece:
    return replace(table.piece_of((record for record in records if not record.is_empty), line_count), marks=marks)


def _rows(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs state wrong ones
    yield from sheet.iter_rows()


def _survey(sheet: Any) -> tuple[dict[int, set[tuple[int, int]]], bool]:
    """What openpyxl does not tell as it streams: the merges by first row, and whether a formula lacks its result."""
    merges: dict[int, set[tuple[int, int]]] = defaultdict(set)
    lacks_results, overlap = False, b""
    with sheet._get_source() as xml:
        for part in iter(partial(xml.read, 1 << 20), b""):
            text = overlap + part
            for reference in _MERGED.findall(text):
                column, first, _, last = range_boundaries(reference.decode())
                merges[first].add((column - 1, last))
            lacks_results, overlap = lacks_results or bool(_NEVER_CALCULATED.search(text)), text[-64:]
    return merges, lacks_results


def _record(line: int, cells: list[str]) -> Record:
    quoted = ('"{}"'.format(cell.replace('"', '""')) if _NEEDS_QUOTES.search(cell) else cell for cell in cells)
    return Record(line, ",".join(quoted) + "\n", cells)


def _widened(row: Record, width: int) -> Record:
    return Record(row.line, row.text, row.cells + [""] * (width - len(row.cells)))
