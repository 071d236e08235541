"""Bytes, as they trickle in, become one message for each record of JSON Lines or CSV."""

from __future__ import annotations

import codecs
import re
import time

import msgspec

from holdtrue.core import MESSAGE_SIZE, DataError, Location
from holdtrue.tables.conventions import how_to_say
from holdtrue.tables.feeds.feed import IsHeader, Message

_OPENS_A_CELL = re.compile(rb'(?:^|[,;|\t])"')
_CLOSES_A_CELL = re.compile(rb'[^"]*" *(?:[,;|\t]|\r?$)')
_NAME = re.compile(rb'[^,;|\t"\r ](?:[^,;|\t"\r]*[^,;|\t"\r ])?')
# Or one stray quote would hold the feed up.
_MOST_LINES_IN_A_RECORD, _LONGEST_PAUSE_IN_A_RECORD = 20, 1.0  # seconds
_MOST_TITLES = 50
_HEADER_ROW = how_to_say("header_row", "N")
_NOT_LINES = re.compile(
    rb"\x1f\x8b|PAR1|PK\x03\x04|BZh91AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\xff\xfe|\xfe\xff|\s*\[\s*(?:[{\]]|$)"
    rb"|[^\r\n]+\r[^\r\n]"  # only a line feed ends a live line
)


def starts_as_lines(head: bytes) -> bool:
    return not _NOT_LINES.match(head)


class Progress(msgspec.Struct):
    """Up to the end of the last whole record."""

    offset: int = 0
    lines: int = 0
    begun: bool = False  # the format is known
    titles: list[tuple[int, bytes]] = []  # the lines before that, with their numbers
    header: bytes | None = None
    in_long_line: bool = False

    def for_the_next_file(self) -> Progress:
        """A writer that does not know of the rotation writes no new header."""
        return Progress(begun=self.begun, header=self.header)


class Cutter:
    def __init__(self, name: str, is_header: IsHeader, progress: Progress | None = None) -> None:
        self._name, self._is_header, self.progress = name, is_header, progress or Progress()
        self._take_header(self.progress.header)
        self._rest, self._heard_at = b"", time.monotonic()

    @property
    def taken(self) -> int:
        return self.progress.offset + len(self._rest)

    def cut(self, data: bytes, *, is_last: bool = False) -> list[Message]:
        """To be called during a silence too, with no data."""
        progress, taken = self.progress, self.taken + len(data)
        self._heard_at = time.monotonic() if data else self._heard_at
        data = self._rest + data
        if not (progress.offset or progress.begun or starts_as_lines(data)):
            hint = (
                "it cannot be compressed, in UTF-16, one JSON array, or have lines that end in a bare carriage return"
            )
            raise DataError("a live file or pipe must be JSON Lines or CSV", Location(self._name), hint)
        if progress.in_long_line:
            _, end, data = data.partition(b"\n")
            progress.in_long_line = not end
        *lines, rest = data.split(b"\n")
        if (is_last and rest) or len(rest) > MESSAGE_SIZE.value:
            progress.in_long_line = not is_last
            lines, rest = [*lines, rest], b""
        has_paused = not rest and time.monotonic() - self._heard_at > _LONGEST_PAUSE_IN_A_RECORD
        may_wait = not (is_last or progress.in_long_line or has_paused)
        messages: list[Message] = []
        done = 0
        while done < len(lines) and (count := self._lines_in_record(lines, done, may_wait)):
            if progress.begun and progress.lines and progress.header is None:  # JSON: the rest are a record each
                numbered = enumerate(lines[done:], progress.lines + 1)
                messages += [Message(text, self._name, line) for line, text in numbered if text.strip()]
                done, progress.lines = len(lines), progress.lines + len(lines) - done
                break
            text = lines[done] if count == 1 else b"\n".join(lines[done : done + count])
            messages += self._messages(text if progress.lines else text.removeprefix(codecs.BOM_UTF8))
            done, progress.lines = done + count, progress.lines + count
        if len(progress.titles) > (0 if is_last else _MOST_TITLES):
            hint = f"a live table's header must name the fields that are read, or be given with {_HEADER_ROW}"
            raise DataError("none of the first lines is JSON or a header", Location(self._name), hint)
        self._rest = b"\n".join([*lines[done:], rest])
        progress.offset = taken - len(self._rest)
        return messages

    def _messages(self, text: bytes) -> list[Message]:
        progress, line = self.progress, self.progress.lines + 1
        if not text.strip(b" \t\r,;" if progress.header else None):
            return []
        if not progress.begun:
            return self._at_the_top(text, line)
        if progress.header and self._is_header_again(text, line):
            self._take_header(text)
            return []
        return [Message(text, self._name, line, 0, progress.header)]

    def _at_the_top(self, text: bytes, line: int) -> list[Message]:
        """Only a table has titles. Above JSON they are bad records."""
        progress = self.progress
        lines, progress.titles = [*progress.titles, (line, text)], []
        if text.lstrip().startswith(b"{") or self._name.lower().endswith((".jsonl", ".ndjson", ".json")):
            progress.begun = True
            return [Message(payload, self._name, number) for number, payload in lines]
        if self._is_header(text, line):
            progress.begun = True
            self._take_header(text)
        else:
            progress.titles = lines
        return []

    def _take_header(self, text: bytes | None) -> None:
        self.progress.header, self._names = text, _names_in(text or b"")
        self._a_name = re.compile(b"|".join(map(re.escape, self._names)))

    def _is_header_again(self, text: bytes, line: int) -> bool:
        """A logger may write one when it restarts, and with other columns."""
        if not self._a_name.search(text.lower()):
            return False
        names = _names_in(text)
        if not (shared := len(names & self._names)) or any(name[:1].isdigit() for name in names - self._names):
            return False
        is_alike = text == self.progress.header or shared > max(len(self._names) / 2, 1)
        return is_alike or ((line == 1 or (shared > 1 and line <= _MOST_TITLES)) and self._is_header(text, line))

    def _lines_in_record(self, lines: list[bytes], first: int, may_wait: bool) -> int:
        """Zero if a quoted cell is still open. A stray quote costs only its own line."""
        if self.progress.header is None or lines[first].count(b'"') % 2 == 0 or not _OPENS_A_CELL.search(lines[first]):
            return 1
        following = lines[first + 1 : first + _MOST_LINES_IN_A_RECORD]
        for count, line in enumerate(following, 2):
            if b'"' in (unescaped := line.replace(b'""', b"")) and not _CLOSES_A_CELL.match(unescaped):
                return 1
            if line.count(b'"') % 2:
                return count
        return 0 if may_wait and len(following) + 1 < _MOST_LINES_IN_A_RECORD else 1


def _names_in(text: bytes) -> set[bytes]:
    return set(_NAME.findall(text.lower()))
