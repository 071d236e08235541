"""A message becomes a record, and records become a raw batch for the reader."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np

from holdtrue.core import MESSAGE_SIZE
from holdtrue.tables.bytes.csv_records import CsvRecord
from holdtrue.tables.bytes.header import Likeness, find_header, folded
from holdtrue.tables.bytes.layout import Layout, layout_of
from holdtrue.tables.columns.column import missing_column
from holdtrue.tables.columns.text import Array
from holdtrue.tables.feeds.feed import Message
from holdtrue.tables.formats.csv import CsvTable
from holdtrue.tables.formats.inputs import Request
from holdtrue.tables.formats.jsonl import decoded_batch
from holdtrue.tables.formats.raw_batch import RawBatch, RawBatchTask, columns_of

_OBJECTS = msgspec.json.Decoder(dict[str, Any])


class Decoder:
    """For the messages of one source, of which the `request` says what is wanted."""

    def __init__(self, request: Request) -> None:
        self._request, self._largest = request, MESSAGE_SIZE.value
        self._conventions = request.conventions
        self._table = lru_cache(maxsize=16)(self._table_under)

    def is_header(self, text: bytes, line: int) -> bool:
        """Of a line at the top of a table. The lines below it have not come yet, so its names must tell."""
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
        if message.header is None:
            return _json_fields(self._in_utf8(message.payload))
        table = self._table(message.header, message.origin)
        record = next(table.layout.dialect.records(self._in_utf8(message.payload) + b"\n"), None)
        if record is None or (fault := record.fault or table.misfit(record.cells)):
            raise ValueError("it is empty" if record is None else fault)
        return table.named(record.cells)

    def raw(self, messages: Sequence[Message], records: Sequence[dict[str, Any]], like: Message) -> RawBatch:
        """The messages have the header of `like`. Its lines count from that of the feed."""
        stored = _StoredMessages(messages, self)
        lines = None if like.line is None else np.array([(message.line or 0) - 1 for message in messages], np.int64)
        if like.header is None:
            return RawBatch(stored, len(records), columns_of(records, self._request.fields), lines)
        table = self._table(like.header, like.origin)
        columns = columns_of(records, table.wanted) if records else dict.fromkeys(table.wanted, missing_column(0))
        header = tuple(filter(None, table.names))
        return RawBatch(stored, len(records), columns, lines, header=header, untyped=True, layout=table.layout)

    def _in_utf8(self, text: bytes) -> bytes:
        return text.decode(encoding, "replace").encode() if (encoding := self._conventions.encoding) else text

    def _table_under(self, header: bytes, origin: str) -> CsvTable:
        said = replace(self._conventions, encoding=None, header_row=1)
        layout: Layout = layout_of(self._in_utf8(header) + b"\n", origin, self._request.fields, said, ".csv")
        # Whoever writes the records out puts the header above them.
        layout = replace(layout, header_text="", header_line=None)
        return CsvTable.of(
            origin, layout, self._request.fields, every_column=self._request.whole_records, gaps_allowed=False
        )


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


class OneBatch:
    """An input that goes on from the one before, as a feed's next batch does."""

    file = None
    rereadable = False
    size = 0
    position = 0

    def __init__(self, raw: RawBatch) -> None:
        self._batch = raw

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        yield lambda: self._batch
