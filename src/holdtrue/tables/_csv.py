"""CSV. Python's `csv` module defines what a block holds; Arrow reads the blocks with one record a line."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from holdtrue.core._errors import DataError
from holdtrue.core._finding import Location
from holdtrue.tables._column import MISSING, Column, Kind, missing_column
from holdtrue.tables._lines import NEWLINE, StoredLines, blocks, is_utf8, last_line_end, positions_of
from holdtrue.tables._piece import Malformed, Piece, PieceTask
from holdtrue.tables._text import Text

_QUOTE = ord('"')
_LINE = re.compile(rb"[^\n]*\n")
_LARGEST_CELL = 2**31 - 1
_WIDEST_FOR_ARROW = 30_000  # it takes about 10 kB for each column
NOT_UTF8 = "the line is not UTF-8 text"


def csv_pieces(
    name: str, head: bytes, stream: BinaryIO, wanted: Collection[str] | None, separator: str
) -> Iterator[PieceTask]:
    """`wanted` is None for every column."""
    csv.field_size_limit(_LARGEST_CELL)
    parts = blocks(head, stream, partial(_last_record_end, separator.encode()))
    first = next(parts, bytearray())
    header = next(_records(first, separator), None)
    if header is None:
        return
    if header.fault:
        raise DataError(header.fault, Location(name, header.line + 1), "save the file as CSV in UTF-8")
    names = tuple(header.cells)
    wanted = [column for column in dict.fromkeys(names) if wanted is None or column in wanted]
    for column, count in Counter(names).items():
        if count > 1 and column and column in wanted:
            place = Location(name, header.line + 1)
            raise DataError(f"{count} columns are named {column!r}", place, "rename all but one")
    positions = {column: position for position, column in reversed(list(enumerate(names)))}
    layout = _Layout(names, header.line + 1, {column: positions[column] for column in wanted}, separator)
    header_lines = header.line + header.text.count(b"\n")
    del first[: first.index(header.text) + len(header.text)]
    for skipped, block in chain([(header_lines, first)], ((0, block) for block in parts)):
        yield partial(layout.piece, block, skipped)


@dataclass(frozen=True, slots=True)
class _Record:
    line: int
    text: bytes
    cells: list[str]
    fault: str | None


def _records(block: bytearray, separator: str) -> Iterator[_Record]:
    """All but blank lines. After broken quoting, reading goes on with the line after its first."""
    position = line = 0
    taken: list[bytes] = []

    def lines() -> Iterator[str]:
        for match in _LINE.finditer(block, position):
            taken.append(bytes(match[0]))
            yield match[0].decode(errors="replace")

    reader = csv.reader(lines(), delimiter=separator, strict=True)
    while position < len(block):
        cells, fault = [], None
        try:
            cells = next(reader)
        except csv.Error as error:
            del taken[1:]
            fault = "a carriage return stands alone" if "new-line" in str(error) else None
            fault = fault or "a quote is not closed, or text follows its closing quote"
            reader = csv.reader(lines(), delimiter=separator, strict=True)
        text = b"".join(taken)
        if text.strip(b" \t\r\n".replace(separator.encode(), b"")):
            yield _Record(line, text, cells, fault or (None if is_utf8(text) else NOT_UTF8))
        position, line = position + len(text), line + len(taken)
        taken.clear()


@dataclass(frozen=True, slots=True)
class _Layout:
    header: tuple[str, ...]
    header_line: int
    wanted: dict[str, int]  # with their positions, since a header may be too wide to search for each
    separator: str

    def piece(self, block: bytearray, skipped_lines: int) -> Piece:
        data = np.frombuffer(block, np.uint8)
        offsets = np.concatenate([[0], positions_of(NEWLINE, block) + 1])
        line_count = len(offsets) - 1
        malformed: list[Malformed] = []
        cells = self._plain_cells(block, line_count)
        if cells is None:
            records = self._good_records(block, skipped_lines, malformed)
            text = Text.of([record.text.decode() for record in records])
            lines = np.array([record.line for record in records], np.int64)
            cells = {name: Text.of([r.cells[at] for r in records]) for name, at in self.wanted.items()}
        else:
            text, lines = Text(offsets, data), np.arange(line_count)
        return Piece(
            StoredLines(text, self._parse),
            len(lines),
            {name: _with_empty_missing(column) for name, column in cells.items()},
            lines + skipped_lines,
            line_count + skipped_lines,
            malformed,
            self.header,
            self.header_line,
            untyped=True,
        )

    def _plain_cells(self, block: bytearray, line_count: int) -> dict[str, Text] | None:
        """The wanted columns, if each line is one well-formed record."""
        if len(self.header) > _WIDEST_FOR_ARROW:
            return None
        if not (block and is_utf8(block) and _quotes_are_plain(block, self.separator.encode())):
            return None
        if b"\r" in block and block.count(b"\r") != block.count(b"\r\n"):
            return None
        if len(self.header) == 1 and re.search(rb"(?m)^[ \t]+\r?$", block):  # a blank line, not a cell
            return None
        keys = {name: str(position) for name, position in self.wanted.items()}
        try:
            table = pa.csv.read_csv(
                pa.py_buffer(block),
                pa.csv.ReadOptions(
                    column_names=list(map(str, range(len(self.header)))),
                    use_threads=False,
                    block_size=min(len(block) + 1, _LARGEST_CELL),
                ),
                pa.csv.ParseOptions(delimiter=self.separator),
                pa.csv.ConvertOptions(
                    column_types=dict.fromkeys(["0", *keys.values()], pa.large_string()),
                    include_columns=list(keys.values()) or ["0"],
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if table.num_rows != line_count or table.column(0).num_chunks != 1:
            return None
        return {name: Text.from_arrow(table[key].chunk(0)) for name, key in keys.items()}

    def _good_records(self, block: bytearray, skipped_lines: int, malformed: list[Malformed]) -> list[_Record]:
        good = []
        for ordinal, record in enumerate(_records(block, self.separator)):
            fault = record.fault
            if not fault and len(record.cells) != len(self.header):
                fault = f"the header has {len(self.header)} fields, but this line has {len(record.cells)}"
            if fault:
                malformed.append(Malformed(ordinal, record.line + skipped_lines, fault, record.text))
            else:
                good.append(record)
        return good

    def _parse(self, lines: list[str]) -> list[dict[str, object]]:
        rows = csv.reader(lines, delimiter=self.separator)
        return [{name: cell or None for name, cell in zip(self.header, row, strict=True)} for row in rows]


def _with_empty_missing(cells: Text) -> Column:
    empty = cells.sizes() == 0
    if empty.all():
        return missing_column(len(cells))
    return Column(Kind.TEXT, cells, empty * np.uint8(MISSING) if empty.any() else None)


def _quotes_are_plain(block: bytearray, separator: bytes, *, closed: bool = True) -> bool:
    """Whether every quote opens or closes a cell, or is doubled in one. Then their parity tells all."""
    if b'"' not in block:
        return True
    data = np.frombuffer(block, np.uint8)
    quotes = positions_of(_QUOTE, block)
    border = np.zeros(256, bool)
    border[list(b'"\r\n' + separator)] = True
    opening, closing = quotes[::2], quotes[1::2]
    before, after = data[opening[opening > 0] - 1], data[closing[closing < len(data) - 1] + 1]
    return bool(border[before].all() and border[after].all() and not (closed and len(quotes) % 2))


def _last_record_end(separator: bytes, block: bytearray) -> int:
    """The end of the last line that is not inside a quoted cell."""
    end = last_line_end(block)
    if b'"' not in block:
        return end
    if _quotes_are_plain(block, separator, closed=False) and block.count(b'"', 0, end) % 2 == 0:
        return end
    inner = b"[^\n" + re.escape(separator) + b"]"
    closed = re.compile(rb'(?:[^"]++|(?<=' + inner + rb')"|"(?:[^"]++|"")*+")*+')
    while (match := closed.match(block, 0, end)) and match.end() < end:
        end = block.rfind(b"\n", 0, match.end()) + 1
    return end
