"""JSON Lines. Large blocks go through the compiled scanner; the rest are decoded line by line."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping
from decimal import Decimal
from itertools import islice
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa

from holdtrue.core import NESTING, CompileMode, DataError, kernel_of
from holdtrue.tables.bytes.lines import StoredLines, count_lines, is_utf8, overlong_line, should_scan
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.column import PRESENT, WHOLE, Column, Kind, Lists, missing_column
from holdtrue.tables.columns.fields import splits
from holdtrue.tables.columns.text import Array, Text, unwritten
from holdtrue.tables.formats import json_scan as scanner
from holdtrue.tables.formats.raw_batch import RawBatch, columns_of
from holdtrue.tables.values.numbers import any_loses_digits, exact_column, loses_digits

JsonRecord: TypeAlias = tuple[int, str, Mapping[str, Any]]  # with its line and its text
TOO_MUCH_FOR_PYTHON = "the record is nested too deeply, or holds a number with too many digits"
_DEEPEST = 200  # whatever the limit, for records are walked by recursion
_STEPS = bytes.maketrans(b"{[}]", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)).difference(b"{[}]"))
_MOST_DOTS = 8  # each may or may not part two keys, and the scanner lists all those readings of a name
_FILLED_LINE = re.compile(rb"[^\n]++\n")
_LONG_NUMBER = re.compile(rb"[:,[] ?(-?(?=[\d.]{17})\d+(?:\.\d+)?)(?=[ ,\]}])")
_DATE = re.compile(rb'"\d{4}-')
_SHOWS_THE_TYPES = 1 << 16  # bytes
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')


def jsonl_block(mode: CompileMode, block: bytearray, wanted: Collection[str]) -> RawBatch:
    compiled = NESTING.value >= scanner.DEEPEST and should_scan(mode, block)
    if overlong := overlong_line(block):
        return raw_batch_of([], wanted, 0, [overlong])
    return (compiled and scanned_batch(block, wanted)) or decoded_batch(block, wanted)


def refusal_of_depth(text: str, what: str) -> DataError | None:
    openers = text.count("{") + text.count("[")
    if openers < 2 or openers <= min(NESTING.value, _DEEPEST):
        return None
    marks = _STRING.sub("", text).encode(errors="replace").translate(_STEPS, _NOT_BRACKETS)
    depth = np.cumsum(np.frombuffer(marks, np.int8), dtype=np.int32).max(initial=0)
    if depth > NESTING.value:
        return NESTING.passed_by(what)
    return DataError(f"{what} has more than {_DEEPEST} levels of nesting") if depth > _DEEPEST else None


def exact_number(text: str) -> float | Decimal:
    return Decimal(text) if loses_digits(text) else float(text)


_EXACT_DECODER = msgspec.json.Decoder(float_hook=exact_number)


def _decode(text: str) -> Any:
    try:
        return _EXACT_DECODER.decode(text)
    except msgspec.DecodeError:  # Python's own decoder also takes NaN, and words its errors better
        return json.loads(text, parse_float=exact_number)


def _tabulate(block: bytearray) -> Any:
    from pyarrow import json as arrow_json

    if any(loses_digits(number.decode()) for number in _LONG_NUMBER.findall(block)):
        return None
    # The first records give the types, with their dates defaced, since Arrow would turn that text into times.
    first = _DATE.sub(b'"', block[: block.find(b"\n", _SHOWS_THE_TYPES) + 1 or None])
    try:
        schema = arrow_json.read_json(pa.py_buffer(first)).schema
        options = arrow_json.ParseOptions(schema, unexpected_field_behavior="error")
        return arrow_json.read_json(pa.py_buffer(block), arrow_json.ReadOptions(False, len(block) + 1), options)
    except pa.ArrowException:
        return None


def _parse(lines: list[str]) -> list[dict[str, object]]:
    return list(map(_decode, lines))


def json_record(payload: bytes, what: str = "line") -> dict[str, Any]:
    """Decode one JSON object. Raises ValueError, with the reason."""
    try:
        text = payload.decode()
        refusal = refusal_of_depth(text, f"the {what}")
        record = None if refusal else _decode(text)
    except UnicodeDecodeError:
        raise ValueError(f"the {what} is not UTF-8 text") from None
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.pos + 1}"
        raise ValueError(f"the {what} is not valid JSON: {cause}") from None
    except (RecursionError, ValueError):
        raise ValueError(TOO_MUCH_FOR_PYTHON) from None
    if refusal:
        raise ValueError("; ".join(filter(None, [refusal.message, refusal.hint])))
    if not isinstance(record, dict):
        raise ValueError(f"the {what} is not a JSON object")
    return record


def decoded_batch(block: bytearray, wanted: Collection[str]) -> RawBatch:
    records: list[JsonRecord] = []
    malformed: list[Malformed] = []
    number = position = 0
    for match in _FILLED_LINE.finditer(block):
        number, position = number + block.count(b"\n", position, match.start()), match.start()
        if (line := bytes(match[0])).isspace():
            continue
        try:
            record = json_record(line)
        except ValueError as error:
            malformed.append(Malformed(len(records) + len(malformed), number, str(error), line))
        else:
            records.append((number, line.decode(), record))
    return raw_batch_of(records, wanted, count_lines(block), malformed)


def raw_batch_of(
    records: list[JsonRecord], wanted: Collection[str], line_count: int, malformed: list[Malformed]
) -> RawBatch:
    stored = StoredLines.of(Text.of([text for _, text, _ in records]), _parse, _tabulate)
    columns = columns_of([record for _, _, record in records], wanted)
    lines = np.array([line for line, _, _ in records], np.int64)
    return RawBatch(stored, len(records), columns, lines, line_count, malformed)


def scanned_batch(block: bytearray, wanted: Collection[str]) -> RawBatch | None:
    if not is_utf8(block) or any(name.count(".") > _MOST_DOTS for name in wanted):
        return None
    data = np.frombuffer(block, np.uint8)
    line_count = count_lines(block)
    room = line_count + 1
    starts, lines = unwritten((2, room))
    tags, offsets = np.zeros((len(wanted), room), np.uint8), unwritten((len(wanted), room))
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
    return RawBatch(
        StoredLines.of(Text(starts[: size + 1], data), _parse, _tabulate), size, columns, lines[:size], line_count
    )


def _edges(wanted: Collection[str]) -> tuple[Array, Array]:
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
            return Column(Kind.TEXT, Text(tokens.offsets - tokens.offsets[0], tokens.used_bytes().copy()))
        case scanner.BOOLEAN, scanner.BOOLEAN:
            return Column(Kind.BOOL, tokens.sizes() == len("true"))
        case scanner.INTEGER, scanner.INTEGER:
            numbers = tokens.parsed(pa.int64(), np.int64)
            return None if numbers is None else Column(Kind.INT, numbers)
        case scanner.DECIMAL, scanner.DECIMAL:
            numbers = tokens.parsed(pa.float64(), np.float64)
            return None if numbers is None or any_loses_digits(tokens) else Column(Kind.FLOAT, numbers)
        case scanner.INTEGER, scanner.DECIMAL:
            numbers, whole = tokens.parsed(pa.float64(), np.float64), tags == scanner.INTEGER
            if numbers is not None and not any_loses_digits(tokens):
                return Column(Kind.NUMBER, numbers, np.where(whole, WHOLE, PRESENT).astype(np.uint8))
        case scanner.CONTAINER, scanner.CONTAINER if (tokens.data[tokens.offsets[:-1]] == ord("[")).all():
            sizes, ends = np.empty(len(tokens), np.int64), np.zeros(len(tokens) + 1, np.int64)
            lines = np.empty(4 * len(tokens.used_bytes()), np.uint8)  # `1,` becomes seven bytes
            arrays = (tokens.data, tokens.offsets, len(tokens))
            kernel_of(scanner.items_as_lines).run(*arrays, sizes, ends, lines, compiled=True)
            return Column(Kind.OBJECT, _JsonLists(sizes, Text(ends, lines)))
    return None


class _JsonLists(Lists, frozen=True):
    """What is stored of a list is a line for each item, so that the scanner can read those too."""

    def tolist(self) -> list[Any]:
        lines = self.stored.used_bytes().tobytes().replace(b"\n", b",")
        records = iter(_decode(f"[{lines[:-1].decode()}]"))
        return [[record[""] for record in islice(records, size)] for size in self.sizes.tolist()]

    def items(self, paths: Iterable[str]) -> dict[str, Column]:
        block, wanted = bytearray(self.stored.used_bytes()), list(paths)
        found = (scanned_batch(block, wanted) or decoded_batch(block, wanted)).columns
        return {path: found.get(path) or missing_column(int(self.sizes.sum())) for path in wanted}


def _mixed_column(tags: Array, tokens: Text) -> Column:
    quoted = (tags <= scanner.ESCAPED_STRING).tolist()
    items = (f'"{token}"' if quote else token for token, quote in zip(tokens.tolist(), quoted, strict=True))
    return exact_column(_decode(f"[{','.join(items)}]"))
