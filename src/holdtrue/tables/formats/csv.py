"""The records below a header, as columns. Large blocks go through the compiled scanner."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from datetime import UTC
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct

from holdtrue.core import DataError, Location, kernel_of, replace
from holdtrue.tables.bytes.csv_records import CsvRecord, with_line_feeds
from holdtrue.tables.bytes.header import as_asked
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.lines import StoredLines, count_lines, is_utf8, overlong_line, should_scan
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.column import MISSING, Column, Kind, missing_column
from holdtrue.tables.columns.text import Array, Text, unwritten
from holdtrue.tables.formats import csv_scan as scanner
from holdtrue.tables.formats.raw_batch import RawBatch, Request, Stored
from holdtrue.tables.values.date_and_time import joined_cell, joined_column, parts_of
from holdtrue.tables.values.styles import DECIMAL, readings

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_MARKS = {0: None, scanner.POINT: ".", scanner.COMMA: ","}
_END_MARKS = ("//END", "\x1a")  # of a Siemens data log, and of DOS
_TOTALS = re.compile(r'[\s",;|]*((?:grand )?totals?|sum|summe|gesamt):?["\s]*[,;\t|]', re.IGNORECASE)

_ROW_OF_TOTALS = "this is a row of totals, not a record"


class CsvTable(Struct, frozen=True):
    file: str
    layout: Layout
    request: Request
    names: tuple[str, ...]  # the header up to its last name, spelt as the fields were asked for
    wanted: dict[str, int]  # with their positions, since a header may be too wide to search for each
    keeps_empty_rows: bool  # those with separators or quotes, but no value
    joins: dict[str, list[str]]  # the fields that are made of a date and a time of day

    @classmethod
    def of(cls, file: str, layout: Layout, request: Request) -> CsvTable:
        fields, every_column = request.fields, request.whole_records
        last_named = max((position for position, name in enumerate(layout.header) if name), default=0)
        names, asked = as_asked(layout.header[: last_named + 1], fields), set(fields)
        wanted = {name: position for position, name in enumerate(names) if name in asked or (name and every_column)}
        for name, count in Counter(names).items():
            if count > 1 and name in wanted:
                place = Location(file, layout.header_line)
                raise DataError(f"{count} columns are named {name!r}", place, "rename all but one")
        keeps_empty_rows = request.gaps_allowed and (layout.has_gaps_throughout or len(layout.header) == 1)
        present = asked & wanted.keys()
        joins = {name: parts for name in asked - present if (parts := parts_of(name)) and present.issuperset(parts)}
        return cls(file, layout, request, names, wanted, keeps_empty_rows, joins)

    def raw(self, block: bytearray) -> RawBatch:
        overlong = overlong_line(block)
        compiled = not overlong and should_scan(self.request.compile, block) and is_utf8(block)
        if compiled and (raw := self._scanned_batch(block)):
            return raw
        if (with_feeds := with_line_feeds(block)) is not block:
            return self.raw(with_feeds)
        if overlong:
            return replace(self.raw_batch_of([], 0), malformed=[overlong])
        return self.raw_batch_of(self.layout.dialect.records(block), block.count(b"\n"))

    def raw_batch_of(self, records: Iterable[CsvRecord], line_count: int) -> RawBatch:
        good, malformed = [], []
        rows = (row for row in records if (self.keeps_empty_rows or not row.is_empty) and not self._is_end_mark(row))
        for ordinal, record in enumerate(rows):
            if fault := record.fault or self.misfit(record.cells):
                # Whichever cell is missing or surplus, the first is still in its column.
                first = {} if record.fault or not record.cells[0] else {self.names[0]: record.cells[0]}
                malformed.append(Malformed(ordinal, record.line, fault, record.as_written(), fields=first))
            else:
                good.append(record)
        if good and _TOTALS.match(good[-1].text) and _sums_up(good[-1].cells, [row.cells for row in good[:-1]]):
            ordinal = len(good) - 1 + sum(bad.line < good[-1].line for bad in malformed)
            malformed.append(Malformed(ordinal, good[-1].line, _ROW_OF_TOTALS, good.pop().as_written()))
        cells = {name: _cells(Text.of([record.cells[at] for record in good])) for name, at in self.wanted.items()}
        lines = np.array([record.line for record in good], np.int64)
        raw = self._batch(
            StoredLines.of(Text.of([r.text for r in good]), self._parse, self._table), cells, lines, line_count
        )
        return replace(raw, malformed=malformed)

    def _is_end_mark(self, row: CsvRecord) -> bool:
        return len(row.cells) == 1 < len(self.names) and row.cells[0].strip() in _END_MARKS

    def misfit(self, cells: list[str]) -> str | None:
        if len(cells) < len(self.names) or any(map(str.strip, cells[len(self.layout.header) :])):
            return f"the header has {len(self.names)} fields, but this line has {len(cells)}"
        return None

    def _batch(self, stored: StoredLines, cells: dict[str, Column], lines: Array, line_count: int) -> RawBatch:
        last = [bytes(stored.data[stored.starts[-1] : stored.stops[-1]]).decode()] if len(lines) else []
        totals = [match[1] for line in last if (match := _TOTALS.match(line))]
        losses = [f"{self.file} has a row that starts with {word!r}, which is read as a record" for word in totals]
        for name, parts in self.joins.items():
            cells[name] = _cells(joined_column(*(cells[part].widened(Kind.TEXT).text for part in parts)))
        return RawBatch(
            stored,
            len(lines),
            cells,
            lines,
            line_count,
            header=tuple(filter(None, self.names)),
            header_line=self.layout.header_line,
            losses=[*self.layout.warnings, *losses],
            untyped=True,
            layout=self.layout,
        )

    def _scanned_batch(self, block: bytearray) -> RawBatch | None:
        """Read a block with the scanner, unless it has a line that is neither empty nor in a well-formed record."""
        dialect, width, count = self.layout.dialect, len(self.layout.header), len(self.wanted)
        data, room = np.frombuffer(block, np.uint8), count_lines(block) + 1
        is_mostly_blank = count * room > 4 * len(block) + 1000  # then the columns would take much memory
        if is_mostly_blank or (dialect.padded and dialect.separator == " "):
            return None
        fields = np.array([scanner.UNREAD] * width + [scanner.SURPLUS])
        fields[list(self.wanted.values())] = np.arange(count)
        may_parse = self.request.takes_parsed and dialect.separator in ",;\t| \x1f"
        joined = {part for parts in self.joins.values() for part in parts}
        modes = np.full(width + 1, scanner.TEXT)
        modes[[at for name, at in self.wanted.items() if may_parse and name not in joined]] = scanner.INT
        cells, ends, places = unwritten((count, room)), unwritten((count, room)), unwritten((3, room))
        statuses, size = unwritten((count, room), np.uint8), scanner.AGAIN
        while size == scanner.AGAIN:
            shown = np.zeros(count, np.int64)
            form = (
                ord(dialect.separator),
                dialect.padded,
                dialect.quoting != "none",
                self.keeps_empty_rows,
                len(self.names),
                width,
            )
            outputs = (modes, shown, room, cells, cells.view(float), ends, statuses, _POWERS_OF_TEN, *places)
            size = kernel_of(scanner.scan).run(data, len(data), *form, fields, *outputs, compiled=True)
        if size == scanner.GAVE_UP:
            return None
        starts, stops, lines = places[:, :size]
        if size and _TOTALS.match(block[starts[-1] : stops[-1]].decode()):
            return None
        spanning = np.flatnonzero(np.diff(lines, append=room - 1) > 1).tolist() if size < room - 1 else ()
        if any(dialect.hides_records(block[starts[row] : stops[row]].decode(), width) for row in spanning):
            return None
        as_text, columns, parsed = cache(partial(self._text_column, block)), {}, {}
        for at, (name, position) in enumerate(self.wanted.items()):
            if modes[position] == scanner.TEXT:
                text = _gathered(data, cells[at, : size + 1], ends[at, :size], statuses[at, :size])
                columns[name] = _cells(text.trimmed() if dialect.padded else text)
            elif column := self._parsed(modes[position], shown[at], cells[at, :size], statuses[at, :size]):
                columns[name], parsed[name] = column, _MARKS[shown[at] & (scanner.POINT | scanner.COMMA)]
            else:
                columns[name] = as_text(name) if size else missing_column(0)
        raw = self._batch(StoredLines(data, starts, stops, self._parse, self._table), columns, lines, room - 1)
        return replace(raw, parsed=parsed, as_text=as_text)

    def _parsed(self, mode: int, shown: int, cells: Array, status: Array) -> Column | None:
        """The column that the scanner has read, or None if only the text can tell what its cells mean."""
        clock, gaps = self.request.clock, status if status.any() else None
        if status.all() or (shown & scanner.POINT and shown & scanner.COMMA):
            return None
        if mode == scanner.TIME:
            is_local = shown & scanner.LOCAL and clock.zone is not UTC
            times = cells if not is_local else None if shown & scanner.ZONED else clock.from_local(cells)
            return None if times is None else Column(Kind.TIME, times, gaps)
        if mode == scanner.INT:
            return Column(Kind.INT, cells, gaps)
        is_clear = shown & scanner.DECISIVE or self.layout.dialect.separator == ","
        return Column(Kind.FLOAT, cells.view(float), gaps) if is_clear else None

    def _as_text(self, wanted: dict[str, int]) -> CsvTable:
        joins = {name: parts for name, parts in self.joins.items() if wanted.keys() >= set(parts)}
        return replace(self, wanted=wanted, joins=joins, request=replace(self.request, takes_parsed=False))

    def _text_column(self, block: bytearray, name: str) -> Column:
        return self._as_text({name: self.wanted[name]}).raw(block).columns[name]

    def stored(self, block: bytearray) -> Stored:
        """The whole records of a block, for which no column needs to be read."""
        lines = self._as_text({}).raw(block).stored
        assert isinstance(lines, StoredLines)
        return replace(lines, parse=self._parse, tabulate=self._table)

    def _table(self, block: bytearray) -> Any:
        columns = self._as_text({name: at for at, name in enumerate(self.names) if name}).raw(block).columns
        return pa.Table.from_arrays([cells.widened(Kind.TEXT).to_arrow() for cells in columns.values()], list(columns))

    def _parse(self, lines: list[str]) -> list[dict[str, object]]:
        return list(map(self.named, self.layout.dialect.cells(lines)))

    def named(self, cells: list[str]) -> dict[str, object]:
        record = {name: cell or None for name, cell in zip(self.names, cells, strict=False) if name or cell}
        return {**record, **{name: joined_cell(*map(record.get, parts)) for name, parts in self.joins.items()}}


def _sums_up(last: list[str], above: list[list[str]]) -> bool:
    """Whether a last row that starts with Total is one of totals, and not the record of something with that name."""
    for at, cell in enumerate(last[: len(above[-1])] if above else ()):
        if not cell.strip() and any(row[at].strip() for row in above[-20:] if at < len(row)):
            return True
        for mark, total in readings(cell, DECIMAL).items() if len(above) > 1 else ():
            parts = sum(float(readings(row[at], DECIMAL, [mark]).get(mark, 0)) for row in above if at < len(row))
            if abs(float(total)) >= 0.999 * abs(parts) > 0:  # there may be more rows in earlier blocks
                return True
    return False


def _gathered(data: Array, starts: Array, stops: Array, statuses: Array) -> Text:
    """Copy cells of text out of a block. `starts` has a spare place at its end."""
    text = unwritten((int(stops.sum() - starts[:-1].sum()) + scanner.STRIDE,), np.uint8)
    size = kernel_of(scanner.gather).run(data, starts, stops, statuses, len(stops), text, compiled=True)
    return Text(starts, text[:size])


def _cells(cells: Text) -> Column:
    """An empty cell is missing."""
    empty = cells.sizes() == 0
    if empty.all():
        return missing_column(len(cells))
    return Column(Kind.TEXT, cells, empty * np.uint8(MISSING) if empty.any() else None)
