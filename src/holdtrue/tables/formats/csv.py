"""The records below a header, as columns of text. Arrow reads the blocks that have one record a line."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.csv

from holdtrue.core import DataError, Location
from holdtrue.tables.bytes.csv_records import LARGEST_CELL, CsvRecord, with_line_feeds
from holdtrue.tables.bytes.header import as_asked
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.lines import (
    NEWLINE,
    StoredLines,
    as_windows_1252,
    is_utf8,
    overlong_line,
    positions_of,
    recoded,
)
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.column import MISSING, Column, Kind, missing_column
from holdtrue.tables.columns.text import Array, Text
from holdtrue.tables.conventions import how_to_say
from holdtrue.tables.formats.raw_batch import RawBatch
from holdtrue.tables.values.date_and_time import joined_cell, joined_column, parts_of

_WIDEST_FOR_ARROW = 30_000  # it takes about 10 kB for each column
_END_MARKS = ("//END", "\x1a")  # of a Siemens data log, and of DOS
_TOTALS = re.compile(r'[\s",;|]*((?:grand )?totals?|sum|summe|gesamt):?["\s]*[,;\t|]', re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class CsvTable:
    file: str
    layout: Layout
    names: tuple[str, ...]  # the header up to its last name, spelt as the fields were asked for
    wanted: dict[str, int]  # with their positions, since a header may be too wide to search for each
    keeps_empty_rows: bool  # those with separators or quotes, but no value
    joins: dict[str, list[str]]  # the fields that are made of a date and a time of day

    @classmethod
    def of(
        cls, file: str, layout: Layout, fields: Collection[str], *, every_column: bool, gaps_allowed: bool
    ) -> CsvTable:
        last_named = max((position for position, name in enumerate(layout.header) if name), default=0)
        names, asked = as_asked(layout.header[: last_named + 1], fields), set(fields)
        wanted = {name: position for position, name in enumerate(names) if name in asked or (name and every_column)}
        for name, count in Counter(names).items():
            if count > 1 and name in wanted:
                place = Location(file, layout.header_line)
                raise DataError(f"{count} columns are named {name!r}", place, "rename all but one")
        keeps_empty_rows = gaps_allowed and (layout.has_gaps_throughout or len(layout.header) == 1)
        present = asked & wanted.keys()
        joins = {name: parts for name in asked - present if (parts := parts_of(name)) and present.issuperset(parts)}
        return cls(file, layout, names, wanted, keeps_empty_rows, joins)

    def raw(self, block: bytearray, lines_above: int) -> RawBatch:
        block = with_line_feeds(block)
        if overlong := overlong_line(block, lines_above):
            return replace(self.raw_batch_of([], 0), malformed=[overlong])
        is_text = is_utf8(block)
        losses = [] if is_text and self.layout.header_is_utf8 else [as_windows_1252(self.file)]
        if not is_text and (mended := recoded(block)):
            block, is_text = mended, True
        raw = self._plain_batch(block) if is_text else None
        raw = raw or self.raw_batch_of(self.layout.dialect.records(block), block.count(b"\n"))
        assert raw.lines is not None
        return replace(
            raw,
            lines=raw.lines + lines_above,
            line_count=raw.line_count + lines_above,
            malformed=[replace(bad, line=bad.line + lines_above) for bad in raw.malformed],
            losses=[*losses, *raw.losses],
        )

    def raw_batch_of(self, records: Iterable[CsvRecord], line_count: int) -> RawBatch:
        good, malformed = [], []
        rows = (row for row in records if (self.keeps_empty_rows or not row.is_empty) and not self._is_end_mark(row))
        for ordinal, record in enumerate(rows):
            if fault := record.fault or self.misfit(record.cells):
                malformed.append(Malformed(ordinal, record.line, fault, record.as_written()))
            else:
                good.append(record)
        cells = {name: Text.of([record.cells[at] for record in good]) for name, at in self.wanted.items()}
        lines = np.array([record.line for record in good], np.int64)
        raw = self._batch(Text.of([record.text for record in good]), cells, lines, line_count)
        return replace(raw, malformed=malformed)

    def _is_end_mark(self, row: CsvRecord) -> bool:
        return len(row.cells) == 1 < len(self.names) and row.cells[0].strip() in _END_MARKS

    def misfit(self, cells: list[str]) -> str | None:
        if len(cells) < len(self.names) or any(map(str.strip, cells[len(self.layout.header) :])):
            return f"the header has {len(self.names)} fields, but this line has {len(cells)}"
        return None

    def _batch(self, text: Text, cells: dict[str, Text], lines: Array, line_count: int) -> RawBatch:
        last = text.slice(max(len(text) - 1, 0), len(text)).tolist()
        totals = [match[1] for line in last if (match := _TOTALS.match(line))]
        losses = [f"{self.file} has a row that starts with {word!r}, which is read as a record" for word in totals]
        if line := self.layout.record_above:
            losses.append(
                f"{self.file}:{line} looks like a record, but is passed over, as the header is row "
                f"{self.layout.header_line}; to name the header, give {how_to_say('header_row', 'N')}"
            )
        cells = cells | {name: joined_column(cells[date], cells[time]) for name, (date, time) in self.joins.items()}
        return RawBatch(
            StoredLines(text, self._parse),
            len(lines),
            {name: _with_empty_missing(column) for name, column in cells.items()},
            lines,
            line_count,
            header=tuple(filter(None, self.names)),
            header_line=self.layout.header_line,
            losses=losses,
            untyped=True,
            layout=self.layout,
        )

    def _plain_batch(self, block: bytearray) -> RawBatch | None:
        """None unless each line is blank or one well-formed record."""
        width, dialect = self.layout.width, self.layout.dialect
        if not (block and len(self.names) <= width <= _WIDEST_FOR_ARROW and dialect.quotes_are_plain(block)):
            return None
        offsets = np.concatenate([[0], positions_of(NEWLINE, block) + 1])
        text = Text(offsets, np.frombuffer(block, np.uint8))
        first_bytes = text.data[offsets[:-1]]
        lines = np.flatnonzero((first_bytes != NEWLINE) & (first_bytes != ord("\r")))  # Arrow skips the others
        surplus = range(len(self.layout.header), width)
        columns = self._arrow_columns(block, [*self.wanted.values(), *surplus] or [0], len(lines))
        if columns is None or any(columns[position].sizes().any() for position in surplus):
            return None
        cells = {name: columns[at].trimmed() if dialect.padded else columns[at] for name, at in self.wanted.items()}
        if empty := self._empty_rows(block, offsets[lines], first_bytes[lines], cells.values()):
            kept = np.delete(np.arange(len(lines)), empty)
            lines, cells = lines[kept], {name: column.take(kept) for name, column in cells.items()}
        return self._batch(text if len(lines) == len(text) else text.take(lines), cells, lines, len(text))

    def _arrow_columns(self, block: bytearray, positions: list[int], rows: int) -> dict[int, Text] | None:
        if block.startswith(codecs.BOM_UTF8):  # Arrow would drop it, though it is not the start of the file
            return None
        keys = list(map(str, positions))
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(block),
                pa.csv.ReadOptions(
                    column_names=list(map(str, range(self.layout.width))),
                    use_threads=False,
                    block_size=min(len(block) + 1, LARGEST_CELL),
                ),
                pa.csv.ParseOptions(delimiter=self.layout.dialect.separator),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.large_string()), include_columns=keys, check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != rows or table.column(0).num_chunks != 1:
            return None
        return {position: Text.from_arrow(table[str(position)].chunk(0)) for position in positions}

    def _empty_rows(self, block: bytearray, starts: Array, first_bytes: Array, cells: Iterable[Text]) -> list[int]:
        """Those that are no records."""
        separator = self.layout.dialect.separator.encode()
        suspects = np.flatnonzero(np.isin(first_bytes, list(b' \t"' + separator)))
        for column in cells if len(suspects) else ():
            bounds = column.offsets
            begun = bounds[suspects] < bounds[suspects + 1]
            suspects = np.delete(suspects, np.flatnonzero(begun)[column.data[bounds[suspects[begun]]] > ord(" ")])
        space = rb"[%b]*+" % b" \t".replace(separator, b"")
        cell = rb'(?:"[ \t]*+"|%b)' % space
        cells_only = space if self.keeps_empty_rows else rb"%b(?:%b%b)*+" % (cell, re.escape(separator), cell)
        empty = re.compile(cells_only + rb"\r?\n")
        return [row for row in suspects.tolist() if empty.match(block, starts[row])]

    def _parse(self, lines: list[str]) -> list[dict[str, object]]:
        return list(map(self.named, self.layout.dialect.cells(lines)))

    def named(self, cells: list[str]) -> dict[str, object]:
        record = {name: cell or None for name, cell in zip(self.names, cells, strict=False) if name or cell}
        return {**record, **{name: joined_cell(*map(record.get, parts)) for name, parts in self.joins.items()}}


def _with_empty_missing(cells: Text) -> Column:
    empty = cells.sizes() == 0
    if empty.all():
        return missing_column(len(cells))
    return Column(Kind.TEXT, cells, empty * np.uint8(MISSING) if empty.any() else None)
