"""JSON Lines. Large blocks go through the compiled scanner; the rest are decoded line by line."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from holdtrue.core._jit.kernel import CompileMode, kernel_of, should_compile
from holdtrue.tables import _json_scan as scanner
from holdtrue.tables._column import EXACT_IN_FLOAT, PRESENT, WHOLE, Column, Kind, column_of
from holdtrue.tables._fields import splits
from holdtrue.tables._lines import StoredLines, blocks, count_lines, is_utf8, last_line_end
from holdtrue.tables._piece import Malformed, Piece, PieceTask, columns_of
from holdtrue.tables._text import Array, Text

_WORTH_SCANNING = 4 << 20


def jsonl_pieces(head: bytes, stream: BinaryIO, wanted: Collection[str], mode: CompileMode) -> Iterator[PieceTask]:
    large = False
    for block in blocks(head, stream, last_line_end):
        large = large or len(block) >= _WORTH_SCANNING
        yield partial(_piece, block, list(wanted), should_compile(mode, large=large))


def _piece(block: bytearray, wanted: list[str], compiled: bool) -> Piece:
    return (scanned_piece(block, wanted) if compiled else None) or decoded_piece(block, wanted)


def _decode(text: str | bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # Python's own decoder also takes NaN, and words its errors better
        return json.loads(text if isinstance(text, str) else text.decode())


def _parse(lines: list[str]) -> list[dict[str, object]]:
    return list(map(_decode, lines))


def decoded_piece(block: bytearray, wanted: list[str]) -> Piece:
    records: list[Mapping[str, Any]] = []
    texts, lines = [], []
    malformed: list[Malformed] = []
    all_lines = block.split(b"\n")[:-1]
    for number, line in enumerate(all_lines):
        if not line.strip():
            continue
        try:
            record = _decode(line)
            fault = None if isinstance(record, dict) else "the line is not a JSON object"
        except UnicodeDecodeError:
            fault = "the line is not UTF-8 text"
        except json.JSONDecodeError as error:
            fault = f"the line is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        except (RecursionError, ValueError):
            fault = "the line is nested too deeply, or holds a number with too many digits"
        if fault:
            malformed.append(Malformed(len(records) + len(malformed), number, fault, bytes(line + b"\n")))
        else:
            records.append(record)
            texts.append(line.decode() + "\n")
            lines.append(number)
    stored = StoredLines(Text.of(texts), _parse)
    columns = columns_of(records, wanted)
    return Piece(stored, len(records), columns, np.array(lines, np.int64), len(all_lines), malformed)


def scanned_piece(block: bytearray, wanted: list[str]) -> Piece | None:
    if not is_utf8(block):
        return None
    data = np.frombuffer(block, np.uint8)
    line_count = count_lines(block)
    room = line_count + 1
    starts, lines = np.empty(room, np.int64), np.empty(room, np.int64)
    tags, offsets = np.zeros((len(wanted), room), np.uint8), np.empty((len(wanted), room), np.int64)
    text = np.empty(len(wanted) * len(data), np.uint8)  # only the pages that are written take up memory
    stack = np.empty((scanner.DEEPEST + 1) * scanner.FRAME_SIZE, np.int64)
    inputs = (data, len(data), *_edges(wanted), stack, len(wanted), room)
    size = kernel_of(scanner.scan).run(*inputs, starts, lines, tags, offsets, text, compiled=True)
    if size == scanner.GAVE_UP:
        return None
    columns = {
        name: _column(tags[field, :size], Text(offsets[field, : size + 1], text))
        for field, name in enumerate(wanted)
        if tags[field].any()
    }
    return Piece(StoredLines(Text(starts[: size + 1], data), _parse), size, columns, lines[:size], line_count)


def _edges(wanted: list[str]) -> tuple[Array, Array]:
    """The keys that lead to the wanted fields, as a tree in the scanner's layout."""
    keys = bytearray()
    edges = [0, 0, -1, -1, -1, -1]
    known: dict[tuple[int, str], int] = {}

    def edge_to(outer: int, key: str) -> int:
        if (outer, key) not in known:
            known[outer, key] = len(edges)
            edges.extend((len(keys), len(key.encode()), edges[outer + scanner.FIRST_INNER_EDGE], -1, -1, -1))
            edges[outer + scanner.FIRST_INNER_EDGE] = known[outer, key]
            keys.extend(key.encode())
        return known[outer, key]

    def add(outer: int, name: str, field: int) -> None:
        edges[edge_to(outer, name) + scanner.FIELD] = field
        for key, inner in splits(name):
            add(edge_to(outer, key), inner, field)

    for field, name in enumerate(wanted):
        add(0, name, field)
    return np.frombuffer(keys, np.uint8), np.array(edges, np.int64)


def _column(tags: Array, tokens: Text) -> Column:
    present = tags > scanner.NULL
    if not present.all():
        tags, tokens = tags[present], tokens.take(np.flatnonzero(present))
    return (_uniform_column(tags, tokens) or _mixed_column(tags, tokens)).spread(present)


def _uniform_column(tags: Array, tokens: Text) -> Column | None:
    match int(tags.min(initial=scanner.CONTAINER)), int(tags.max(initial=scanner.NOTHING)):
        case scanner.STRING, scanner.STRING:
            return Column(Kind.TEXT, tokens)
        case scanner.BOOLEAN, scanner.BOOLEAN:
            return Column(Kind.BOOL, tokens.sizes() == len("true"))
        case scanner.INTEGER, scanner.INTEGER:
            numbers = tokens.parsed(pa.int64(), np.int64)
            return None if numbers is None else Column(Kind.INT, numbers)
        case scanner.DECIMAL, scanner.DECIMAL:
            numbers = tokens.parsed(pa.float64(), np.float64)
            return None if numbers is None else Column(Kind.FLOAT, numbers)
        case scanner.INTEGER, scanner.DECIMAL:
            numbers, whole = tokens.parsed(pa.float64(), np.float64), tags == scanner.INTEGER
            if numbers is not None and np.abs(numbers[whole]).max() < EXACT_IN_FLOAT:
                return Column(Kind.NUMBER, numbers, np.where(whole, WHOLE, PRESENT).astype(np.uint8))
    return None


def _mixed_column(tags: Array, tokens: Text) -> Column:
    quoted = (tags <= scanner.ESCAPED_STRING).tolist()
    items = (f'"{token}"' if quote else token for token, quote in zip(tokens.tolist(), quoted, strict=True))
    return column_of(_decode(f"[{','.join(items)}]"))
