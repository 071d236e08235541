"""JSON whose records are not lines: an array of objects, or indented objects one after another. It streams too."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO

from holdtrue.core import LINE_LENGTH, OR_WINDOWS_1252, DataError
from holdtrue.tables.bytes.lines import as_windows_1252
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.formats.jsonl import TOO_MUCH_FOR_PYTHON, JsonRecord, exact_number, raw_batch_of, refusal_of_depth
from holdtrue.tables.formats.raw_batch import RawBatchTask

_READ_SIZE = 1 << 20
_LONGEST_TOKEN = 12  # an error further than this from the end of the text is not for want of more
_SPACE = re.compile(r"[ \t\r\n]*")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_DECODER = json.JSONDecoder(parse_float=exact_number)


def json_array_batches(file: str, stream: BinaryIO, fields: Collection[str]) -> Iterator[RawBatchTask]:
    """No record can be found after broken JSON, so that ends the reading."""
    cursor, wanted = _Cursor(stream), list(fields)
    records: list[JsonRecord] = []
    malformed: list[Malformed] = []
    first_line = size = 0
    try:
        for line, text, value in cursor.values():
            if too_deep := refusal_of_depth(text, "the record"):
                raise too_deep
            if isinstance(value, dict):
                records.append((line - first_line, text, value))
            else:
                reason = "the item is not a JSON object"
                malformed.append(Malformed(len(records) + len(malformed), line - first_line, reason, text.encode()))
            if (size := size + len(text)) >= _READ_SIZE:
                yield partial(raw_batch_of, records, wanted, line - first_line, malformed)
                records, malformed, first_line, size = [], [], line, 0
    except DataError as refusal:
        malformed.append(Malformed.fatal(cursor.line - first_line, refusal))
    losses = [as_windows_1252(file)] if cursor.is_recoded else []
    yield lambda: replace(raw_batch_of(records, wanted, 0, malformed), losses=losses)


class _Cursor:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._decode = stream, codecs.getincrementaldecoder("utf-8")("surrogateescape").decode
        self._text, self._at = "", 0
        self.line, self.is_recoded = 0, False

    def values(self) -> Iterator[tuple[int, str, Any]]:
        """Each with its line, and its text on one line."""
        while mark := self._peek():
            if mark != "[":
                yield self._value()
                continue
            self._move(self._at + 1)
            while self._peek() != "]":
                yield self._value()
                if self._peek() not in (",", "]"):
                    raise DataError("this is not valid JSON: a record must be followed by ',' or ']'")
                self._move(self._at + (self._peek() == ","))
            self._move(self._at + 1)

    def _value(self) -> tuple[int, str, Any]:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
                if isinstance(value, dict) or len(self._text) - end > _LONGEST_TOKEN or not self._read_on():
                    break
            except json.JSONDecodeError as error:
                may_go_on = len(self._text) - error.pos <= _LONGEST_TOKEN or error.msg.startswith("Unterminated")
                if not (may_go_on and self._read_on()):
                    self._move(error.pos)
                    raise DataError(f"this is not valid JSON: {error.msg.removesuffix(' at')}") from None
            except (RecursionError, ValueError):
                too_deep = refusal_of_depth(self._text[self._at :], "the record")
                raise too_deep or DataError(TOO_MUCH_FOR_PYTHON) from None
        line, text = self.line, self._text[self._at : end]
        self._move(end)
        return line, text.replace("\r", "").replace("\n", "") + "\n", value

    def _peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def _move(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_on(self) -> bool:
        pending = len(self._text) - self._at
        LINE_LENGTH.check(pending, "the record")
        more = self._stream.read(max(_READ_SIZE, min(pending, LINE_LENGTH.value + 1 - pending)))
        text = self._decode(more, not more)
        if not text.isascii() and _NOT_UTF8.search(text):
            text, self.is_recoded = text.encode(errors="surrogateescape").decode(errors=OR_WINDOWS_1252), True
        if more:
            self._text, self._at = self._text[self._at :] + text, 0
        return bool(more)
