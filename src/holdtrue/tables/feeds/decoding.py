"""A message becomes a record, and records become a raw batch for the reader."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from holdtrue.core import MESSAGE_SIZE, DataError, replace
from holdtrue.tables.bytes.csv_records import CsvRecord
from holdtrue.tables.bytes.encodings import Recoder
from holdtrue.tables.bytes.header import Likeness, find_header, folded
from holdtrue.tables.bytes.layout import Layout, layout_of
from holdtrue.tables.bytes.lines import is_utf8
from holdtrue.tables.columns.column import missing_column
from holdtrue.tables.columns.text import Array
from holdtrue.tables.feeds.envelope import BARE_VALUE, envelope_fields
from holdtrue.tables.feeds.feed import Message
from holdtrue.tables.formats.csv import CsvTable
from holdtrue.tables.formats.jsonl import decoded_batch
from holdtrue.tables.formats.raw_batch import Input, RawBatch, RawBatchTask, Request, columns_of

_OBJECTS = msgspec.json.Decoder(dict[str, Any])
_OTHER_NUMBER = re.compile(r"[+-]?(?:\d+\.\d*|\.\d+|nan)|\+\d+", re.A | re.I)


class Decoder:
    """For the messages of one source, of which the `request` says what is wanted."""

    def __init__(self, request: Request) -> None:
        self._request, self._largest = request, MESSAGE_SIZE.value
        self._conventions = request.conventions
        self._envelope = envelope_fields(request.fields)
        self._takes_bare_values = BARE_VALUE in request.fields
        self._table = lru_cache(maxsize=16)(self._table_under)

    def is_header(self, text: bytes, line: int) -> bool:
        """The line must be at the top of a table. The lines below it have not come yet, so its names must tell."""
        if self._conventions.header_row:
            return line == self._conventions.header_row
        cells = re.split(r'"?\s*[,;|\t]\s*"?', self._in_utf8(text).decode(errors="replace").strip().strip('"'))
        if separator := self._conventions.separator:
            cells = [part for cell in cells for part in cell.split(separator)]
        header = find_header([CsvRecord(0, "", cells)], set(map(folded, self._request.fields)))
        return header.matches > 1 or (
            header.likeness is Likeness.FULL and (header.matches or not self._request.fields) > 0
        )

    def fields(self, message: Message) -> dict[str, Any]:
        """The cells of a table's row stay text. Raises ValueError, with the reason."""
        if len(message.payload) > self._largest:
            raise ValueError(f"it has more than {self._largest:,} bytes, which {MESSAGE_SIZE.variable} allows")
        if message.topic is not None:
            fields = self._published(message)
            return {name: get(message) for name, get in self._envelope.items()} | fields if self._envelope else fields
        if message.header is None:
            return _json_fields(self._in_utf8(message.payload))
        table = self._table(message.header, message.origin)
        row = Recoder(message.origin)(bytearray(self._in_utf8(message.payload) + b"\n"))
        record = next(table.layout.dialect.records(row), None)
        if record is None or (fault := record.fault or table.misfit(record.cells)):
            raise ValueError("it is empty" if record is None else fault)
        return table.named(record.cells)

    def fields_of_each(self, messages: Sequence[Message]) -> tuple[list[dict[str, Any]], dict[int, Exception]]:
        """For messages with the same header: their fields, and by position the errors of those that have none."""
        payloads = [message.payload for message in messages]
        is_plain = not (messages[0].header or self._envelope or self._conventions.encoding)
        if is_plain and max(map(len, payloads)) <= self._largest:
            with suppress(ValueError, RecursionError):
                return list(map(_OBJECTS.decode, payloads)), {}
        records: list[dict[str, Any]] = []
        errors: dict[int, Exception] = {}
        for position, message in enumerate(messages):
            try:
                records.append(self.fields(message))
            except (DataError, ValueError) as error:
                records.append({})
                errors[position] = error
        return records, errors

    def raw(self, messages: Sequence[Message], records: Sequence[dict[str, Any]], like: Message) -> RawBatch:
        """The messages have the header of `like`. Its lines count from that of the feed."""
        stored = _StoredMessages(messages, self)
        lines = None if like.line is None else _lines(messages)
        if like.header is None:
            return RawBatch(stored, len(records), columns_of(records, self._request.fields), lines)
        table = self._table(like.header, like.origin)
        columns = columns_of(records, table.wanted) if records else dict.fromkeys(table.wanted, missing_column(0))
        header = tuple(filter(None, table.names))
        return RawBatch(stored, len(records), columns, lines, header=header, untyped=True, layout=table.layout)

    def whole_rows(self, messages: Sequence[Message]) -> RawBatch | None:
        """Rows under one header, parsed as a block. None unless each is a well-formed record."""
        first, payloads = messages[0], [message.payload for message in messages]
        if first.header is None or max(map(len, payloads)) > self._largest:
            return None
        block = bytearray(self._in_utf8(b"\n".join([*payloads, b""])))
        if not is_utf8(block):
            return None
        raw = self._table(first.header, first.origin).raw(block)
        if raw.malformed or not raw.size == raw.line_count == len(messages):
            return None
        return replace(raw, stored=_StoredMessages(messages, self), lines=_lines(messages), line_count=0, losses=())

    def _published(self, message: Message) -> dict[str, Any]:
        if message.fault:
            raise ValueError(message.fault)
        payload = self._in_utf8(message.payload)
        if payload.startswith(b"{") or not (value := payload.strip()) or value.startswith((b"{", b"[", BOM_UTF8)):
            return _json_fields(payload)
        if not self._takes_bare_values:
            raise ValueError(f"it is not a JSON object; a rule can read a bare value as the field {BARE_VALUE!r}")
        return {BARE_VALUE: _bare_value(value)}

    def _in_utf8(self, text: bytes) -> bytes:
        return text.decode(encoding, "replace").encode() if (encoding := self._conventions.encoding) else text

    def _table_under(self, header: bytes, origin: str) -> CsvTable:
        said = replace(self._conventions, encoding=None, header_row=1)
        layout: Layout = layout_of(self._in_utf8(header) + b"\n", origin, self._request.fields, said, ".csv")
        # Whoever writes the records out puts the header above them.
        layout = replace(layout, header_text="", header_line=None)
        return CsvTable.of(origin, layout, replace(self._request, gaps_allowed=False))


def _lines(messages: Sequence[Message]) -> Array:
    return np.array([(message.line or 0) - 1 for message in messages], np.int64)


def _bare_value(payload: bytes) -> Any:
    """A number as any device prints it, another value of JSON, or else text such as ON."""
    try:
        text = payload.decode()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    with suppress(ValueError):
        return msgspec.json.decode(text)
    return float(text) if _OTHER_NUMBER.fullmatch(text) else text


def _json_fields(payload: bytes) -> dict[str, Any]:
    try:
        return _OBJECTS.decode(payload)
    except (ValueError, RecursionError):  # the reader of files takes a little more, and words the rest
        raw = decoded_batch(bytearray(payload.replace(b"\n", b" ") + b"\n"), [])
    if not raw.size:
        raise ValueError(raw.malformed[0].reason.replace("the line", "it") if raw.malformed else "it is empty")
    return raw.stored.decode()[0]


@dataclass(frozen=True, slots=True)
class _StoredMessages:
    messages: Sequence[Message]
    decoder: Decoder

    def take(self, indices: Array) -> _StoredMessages:
        return _StoredMessages([self.messages[index] for index in indices.tolist()], self.decoder)

    def decode(self) -> list[dict[str, Any]]:
        return list(map(self.decoder.fields, self.messages))

    def as_written(self) -> list[bytes]:
        return [message.payload + b"\n" for message in self.messages]


class OneBatch(Input):
    """An input that goes on from the one before, as a feed's next batch does."""

    rereadable = False

    def __init__(self, raw: RawBatch) -> None:
        self._batch = raw

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        yield lambda: self._batch
