"""Bytes, as they trickle in, become one message for each record of JSON Lines or CSV."""

from __future__ import annotations

import codecs
import re

import msgspec

from holdtrue.core._errors import DataError
from holdtrue.core._finding import Location
from holdtrue.core._limits import MESSAGE_SIZE
from holdtrue.tables._conventions import how_to_say
from holdtrue.tables._feeds.feed import IsHeader, Message

_OPENS_A_CELL = re.compile(rb'(?:^|[,;|\t])"')
_MOST_LINES_IN_A_RECORD = 20  # or one stray quote would hold the feed up
_MOST_TITLES = 50
_HEADER_ROW = how_to_say("header_row", "N")
_NOT_LINES = re.compile(
    rb"\x1f\x8b|PAR1|PK\x03\x04|BZh91AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\xff\xfe|\xfe\xff|\s*\[\s*(?:[{\]]|$)"
)


def starts_as_lines(head: bytes) -> bool:
    return not _NOT_LINES.match(head)


class Progress(msgspec.Struct):
    """Up to the end of the last whole record."""

    offset: int = 0
    lines: int = 0
    begun: bool = False  # the format is known
    titles: int = 0  # the lines before that
    header: bytes | None = None
    in_long_line: bool = False


class Cutter:
    def __init__(self, name: str, is_header: IsHeader, progress: Progress | None = None) -> None:
        self._name, self._is_header, self.progress = name, is_header, progress or Progress()
        self._rest = b""

    @property
    def taken(self) -> int:
        return self.progress.offset + len(self._rest)

    def cut(self, data: bytes, *, is_last: bool = False) -> list[Message]:
        progress, taken = self.progress, self.taken + len(data)
        data = self._rest + data
        if not progress.offset and not starts_as_lines(data):
            raise DataError("a live file or pipe must be JSON Lines or CSV, and not packed", Location(self._name))
        if progress.in_long_line:
            _, end, data = data.partition(b"\n")
            progress.in_long_line = not end
        *lines, rest = data.split(b"\n")
        if (is_last and rest) or len(rest) > MESSAGE_SIZE.value:
            progress.in_long_line = not is_last
            lines, rest = [*lines, rest], b""
        messages, done = [], 0
        while done < len(lines) and (count := self._lines_in_record(lines, done, is_last or progress.in_long_line)):
            text = lines[done] if count == 1 else b"\n".join(lines[done : done + count])
            text = text if progress.lines else text.removeprefix(codecs.BOM_UTF8)
            if text.strip(b" \t\r,;" if progress.header else None) and self._is_record(text):
                messages.append(Message(text, self._name, progress.lines + 1, 0, progress.header))
            done, progress.lines = done + count, progress.lines + count
        if not progress.begun and progress.titles > (0 if is_last else _MOST_TITLES):
            hint = f"a live table's header must name the fields that are read, or be given with {_HEADER_ROW}"
            raise DataError("none of the first lines is JSON or a header", Location(self._name), hint)
        self._rest = b"\n".join([*lines[done:], rest])
        progress.offset = taken - len(self._rest)
        return messages

    def _is_record(self, text: bytes) -> bool:
        progress = self.progress
        if not progress.begun:
            if text.lstrip().startswith(b"{") or self._name.lower().endswith((".jsonl", ".ndjson", ".json")):
                progress.begun = True
            elif self._is_header(text, progress.lines + 1):
                progress.begun, progress.header = True, text
            else:
                progress.titles += 1
                return False
        return text != progress.header  # a logger may write its header again when it restarts

    def _lines_in_record(self, lines: list[bytes], first: int, is_last: bool) -> int:
        """Zero if a quoted cell is still open."""
        if self.progress.header is None or lines[first].count(b'"') % 2 == 0 or not _OPENS_A_CELL.search(lines[first]):
            return 1
        following = lines[first + 1 : first + _MOST_LINES_IN_A_RECORD]
        for count, line in enumerate(following, 2):
            if line.count(b'"') % 2:
                return count
        return 1 if is_last or len(following) + 1 == _MOST_LINES_IN_A_RECORD else 0
