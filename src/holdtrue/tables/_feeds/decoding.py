"""A message becomes a record, and records become a piece for the reader."""

from __future__ import annotations

import csv
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import msgspec

from holdtrue.core._limits import MESSAGE_SIZE
from holdtrue.tables._feeds.feed import Message
from holdtrue.tables._inputs import Request
from holdtrue.tables._jsonl import decoded_piece
from holdtrue.tables._piece import Piece, PieceTask, columns_of
from holdtrue.tables._text import Array

_OBJECTS = msgspec.json.Decoder(dict[str, Any])


def fields_of(message: Message) -> dict[str, Any]:
    """The cells of a table's row stay text. Raises ValueError, with the reason."""
    if message.header is None:
        return _json_fields(message.payload)
    names, cells = _names(message.header), _cells(message.payload)
    if len(cells) != len(names):
        raise ValueError(f"the header has {len(names)} fields, but this line has {len(cells)}")
    return {name: cell or None for name, cell in zip(names, cells, strict=True)}


def checked_fields(message: Message, largest: int) -> dict[str, Any]:
    if len(message.payload) > largest:
        raise ValueError(f"it has more than {largest:,} bytes, which {MESSAGE_SIZE.variable} allows")
    return fields_of(message)


def _json_fields(payload: bytes) -> dict[str, Any]:
    try:
        return _OBJECTS.decode(payload)
    except (ValueError, RecursionError):  # the reader of files takes a little more, and words the rest
        piece = decoded_piece(bytearray(payload.replace(b"\n", b" ") + b"\n"), [])
    if not piece.size:
        raise ValueError(piece.malformed[0].reason.replace("the line", "it") if piece.malformed else "it is empty")
    return piece.stored.decode()[0]


@lru_cache(maxsize=16)
def _names(header: bytes) -> tuple[str, ...]:
    return tuple(_cells(header))


def _cells(line: bytes) -> list[str]:
    try:
        return next(csv.reader([line.decode()], strict=True))
    except csv.Error:
        raise ValueError("a quote is not closed, or text follows its closing quote") from None


@dataclass(frozen=True, slots=True)
class StoredMessages:
    messages: Sequence[Message]

    def take(self, indices: Array) -> StoredMessages:
        return StoredMessages([self.messages[index] for index in indices.tolist()])

    def decode(self) -> list[dict[str, Any]]:
        return list(map(fields_of, self.messages))

    def as_written(self) -> list[bytes]:
        return [message.payload + b"\n" for message in self.messages]


class DecodedInput:
    """Messages with one header, and their fields."""

    file = None
    rereadable = True
    size = 0
    position = 0

    def __init__(self, messages: Sequence[Message], records: Sequence[dict[str, Any]]) -> None:
        self._messages, self._records = messages, records

    def pieces(self, request: Request) -> Iterator[PieceTask]:
        header = self._messages[0].header
        names = None if header is None else _names(header)
        yield partial(self._piece, names, names if names and request.whole_records else request.fields)

    def _piece(self, header: tuple[str, ...] | None, wanted: Collection[str]) -> Piece:
        stored, columns = StoredMessages(self._messages), columns_of(self._records, wanted)
        return Piece(stored, len(self._records), columns, header=header, untyped=header is not None)
