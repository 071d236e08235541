"""CSV text as records. Python's `csv` module defines what a block holds."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from holdtrue.tables.bytes.lines import positions_of
from holdtrue.tables.conventions import how_to_say

LARGEST_CELL = 2**31 - 1
ONE_COLUMN = "\x1f"  # the separator of a table that has none
NOT_TEXT = f"the line is not text in the file's encoding; name that with {how_to_say('encoding', 'NAME')}"
BROKEN_QUOTE = (
    "a quote is not closed, or text follows its closing quote; "
    f"if quotes are plain text here, give {how_to_say('quoting', 'none')}"
)
HIDDEN_RECORDS = (
    "a quoted cell holds lines that look like records; "
    f"say whether quotes are plain text with {how_to_say('quoting', 'none', 'standard')}"
)
VALUE = re.compile(r"[-+.]?\d[-+\d\s.,:/TZe]*(?: [AP]M)?|true|false", re.IGNORECASE)
_LINE = re.compile(rb"[^\n]*\n")
_LINE_ENDS = re.compile(rb"[\r\n]*")
_LONE_RETURN = re.compile(rb"\r(?!\n)")


class CsvRecord(Struct, frozen=True):
    line: int  # from 0
    text: str
    cells: list[str]
    fault: str | None = None
    end: int = 0  # in bytes

    @property
    def is_empty(self) -> bool:
        return not (self.fault or any(cell.strip(" \t") for cell in self.cells))

    def as_written(self) -> bytes:
        return self.text.encode(errors="surrogateescape")


class Dialect(Struct, frozen=True):
    separator: str = ","
    padded: bool = False  # spaces around the separators only space the cells out
    quoting: str | None = None

    def cells(self, texts: Iterable[str]) -> Iterator[list[str]]:
        """Split each text into its cells. Raises csv.Error."""
        csv.field_size_limit(LARGEST_CELL)
        lines = (text.replace("\r\n", "\n") for text in texts)
        quoting: Any = csv.QUOTE_NONE if self.quoting == "none" else csv.QUOTE_MINIMAL
        rows = csv.reader(lines, delimiter=self.separator, quoting=quoting, skipinitialspace=self.padded, strict=True)
        return ([cell.strip(" \t") for cell in row] for row in rows) if self.padded else rows

    def records(self, block: bytes | bytearray) -> Iterator[CsvRecord]:
        """Yield the records, without blank lines. After broken quoting, reading goes on with the next line."""
        position = line = damaged_until = 0
        taken: list[bytes] = []

        def lines() -> Iterator[str]:
            for match in _LINE.finditer(block, position):
                if taken and match.start() <= damaged_until:  # or each line would read to the same fault again
                    return
                taken.append(bytes(match[0]))
                yield _decoded(taken[-1])[0]

        rows = self.cells(lines())
        while (start := _after_line_ends(block, position)) < len(block):
            if start > position:
                position, line, rows = start, line + block.count(b"\n", position, start), self.cells(lines())
            cells, fault = [], None
            try:
                cells = next(rows)
            except csv.Error:
                damaged_until = max(damaged_until, position + sum(map(len, taken[:-1])))
                del taken[1:]
                fault, rows = BROKEN_QUOTE, self.cells(lines())
            written = b"".join(taken)
            text, is_text = _decoded(written)
            position += len(written)
            fault = HIDDEN_RECORDS if len(taken) > 1 and self.hides_records(text, len(cells)) else fault
            record = CsvRecord(line, text, cells, fault or (None if is_text else NOT_TEXT), position)
            if text.strip(" \t\r\n".replace(self.separator, "")):
                yield record
            line += len(taken)
            taken.clear()

    def hides_records(self, text: str, width: int) -> bool:
        """Whether each line would be a record, with values in the same places, if quotes were plain text."""
        rows = [line.split(self.separator) for line in text.split("\n") if line.strip()]
        if self.quoting or width < 2 or len(rows) < 2 or any(len(row) != width for row in rows):
            return False
        first, *others = ({at for at, cell in enumerate(row) if VALUE.fullmatch(cell.strip())} for row in rows)
        return not first or any(first & values for values in others)

    def _quotes_are_plain(self, block: bytearray) -> bool:
        """Whether every quote opens or closes a cell, or is doubled in one. Then their parity tells all."""
        data, quotes = np.frombuffer(block, np.uint8), positions_of(ord('"'), block)
        border = np.zeros(256, bool)
        border[list(b'"\r\n' + self.separator.encode())] = True
        opening, closing = quotes[::2], quotes[1::2]
        before, after = data[opening[opening > 0] - 1], data[closing[closing < len(data) - 1] + 1]
        return bool(border[before].all() and border[after].all())

    def last_record_end(self, block: bytearray) -> int:
        """The end of the last line that is not inside a quoted cell. The block starts with a record."""
        end = block.rfind(b"\n") + 1
        if (
            self.quoting == "none"
            or b'"' not in block
            or (self._quotes_are_plain(block) and block.count(b'"', 0, end) % 2 == 0)
        ):
            return end
        separator, opening = re.escape(self.separator.encode()), b' *"' if self.padded else b'"'
        cell = rb'(?:%b(?:[^"]++|"")*+"|(?!%b))[^%b\r\n]*+' % (opening, opening, separator)
        whole = re.compile(rb"(?:%b(?:[%b\r]%b)*+\n)*+" % (cell, separator, cell)).match(block, 0, end)
        return whole.end() if whole else 0


def with_line_feeds(block: bytearray) -> bytearray:
    """A carriage return on its own ends a line too."""
    if b"\r" in block and block.count(b"\r") != block.count(b"\r\n"):
        return bytearray(_LONE_RETURN.sub(b"\n", block))
    return block


def _after_line_ends(block: bytes | bytearray, position: int) -> int:
    match = _LINE_ENDS.match(block, position)
    return match.end() if match else position


def _decoded(line: bytes) -> tuple[str, bool]:
    try:
        return line.decode(), True
    except UnicodeDecodeError:
        return line.decode(errors="surrogateescape"), False
