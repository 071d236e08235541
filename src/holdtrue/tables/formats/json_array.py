"""JSON whose records are not lines: an array of objects, or indented objects one after another. It streams too."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO

from holdtrue.core import LINE_LENGTH, DataError
from holdtrue.tables.bytes.encodings import Recoder
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.fields import ABSENT, field_of
from holdtrue.tables.formats.jsonl import TOO_MUCH_FOR_PYTHON, JsonRecord, exact_number, raw_batch_of, refusal_of_depth
from holdtrue.tables.formats.raw_batch import RawBatchTask

_READ_SIZE = 1 << 20
_LONGEST_TOKEN = 12  # an error further than this from the end of the text is not for want of more
_DEEPEST_ENVELOPE, _RECORDS_JUDGED = 3, 100
_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder(parse_float=exact_number)


def json_array_batches(stream: BinaryIO, recode: Recoder, fields: Collection[str]) -> Iterator[RawBatchTask]:
    """No record can be found after broken JSON, so that ends the reading."""
    cursor, wanted = _Cursor(stream, recode), list(fields)
    records: list[JsonRecord] = []
    malformed: list[Malformed] = []
    first_line = size = 0
    try:
        for line, text, value in cursor.values(wanted):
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
    yield partial(raw_batch_of, records, wanted, 0, malformed)


def _records_in(reply: dict[str, Any], written: str, wanted: Collection[str]) -> slice | None:
    """Where an API's reply has its list of records. None if the wanted fields show that it is itself the record."""

    def fit(records: Sequence[Any]) -> int:
        return sum(any(field_of(record, name) is not ABSENT for record in records) for name in wanted)

    def lists(outer: dict[str, Any], depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
        for key, value in outer.items():
            if isinstance(value, dict) and depth < _DEEPEST_ENVELOPE:
                yield from lists(value, depth + 1)
            elif isinstance(value, list) and value and isinstance(value[0], dict):
                yield key, value

    found = [(fit(records[:_RECORDS_JUDGED]), key, records) for key, records in lists(reply)]
    best = [each for each in found if each[0] == max(each[0] for each in found)]
    if not best or (wanted and best[0][0] < max(fit([reply]), 1)):
        return None
    if len(best) > 1:
        raise DataError(
            f"the records could be under {' or '.join(repr(key) for _, key, _ in best)}", hint="save one list"
        )
    for start in (match.end() for match in re.finditer(r'"\s*:\s*(?=\[\s*\{)', written)):
        with suppress(json.JSONDecodeError):  # it matched inside a string
            value, end = _DECODER.raw_decode(written, start)
            if repr(value) == repr(best[0][2]):
                return slice(start, end)
    return None


class _Cursor:
    def __init__(self, stream: BinaryIO, recode: Recoder) -> None:
        self._stream, self._recode = stream, recode
        self._text, self._at, self._start = "", 0, 0
        self.line = 0

    def values(self, wanted: Collection[str]) -> Iterator[tuple[int, str, Any]]:
        """Each record with its line, and its text on one line."""
        if self._peek() == "{":
            line, text, value = self._value()
            written = self._text[self._start : self._at]
            if not self._peek() and (found := _records_in(value, written, wanted)):
                self.line, self._text, self._at = line + written.count("\n", 0, found.start), written[found], 0
            else:
                yield line, text, value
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
        line, text, self._start = self.line, self._text[self._at : end], self._at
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
        while more[-1:] >= b"\x80" and len(more) <= LINE_LENGTH.value and (rest := self._stream.read(61)):
            more += rest  # so that it does not end within a character
        if more:
            self._text, self._at = self._text[self._at :] + self._recode(bytearray(more)).decode(), 0
        return bool(more)
