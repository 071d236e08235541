"""Arrow's types as ours. Parquet, Arrow files, data frames and databases all come this way."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
from msgspec import Struct

from holdtrue.core import DataError, replace
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.bytes.streams import ARROW, Opened, rejoined
from holdtrue.tables.columns.column import (
    MICROSECOND,
    MISSING,
    Column,
    Kind,
    Lists,
    column_of,
    float_column,
    missing_column,
)
from holdtrue.tables.columns.fields import splits
from holdtrue.tables.columns.text import Array, Text, arrow_of, cast, numbers_of, taken, truths_of
from holdtrue.tables.formats.raw_batch import RawBatch, RawBatchTask
from holdtrue.tables.values.numbers import SURE_DIGITS, exact_column, from_decimal
from holdtrue.tables.values.times import Clock, in_calendar

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_TEXT, _BYTES = (pa.string(), pa.large_string()), (pa.binary(), pa.large_binary(), pa.binary_view())
_LONG_DECIMAL = rf"[1-9](?:\.?\d){{{SURE_DIGITS - 1},}}\.?[1-9]|^-?\d{{{SURE_DIGITS + 1}}}"
_KINDS = {pa.int64(): Kind.INT, pa.duration("us"): Kind.SPAN}


def arrow_batches(tables: Any, wanted: Collection[str], clock: Clock) -> Iterator[RawBatchTask]:
    """`tables` is a table or a reader of batches. Small batches are joined, which copies only the wanted columns."""
    waiting, rows = [], 0
    for part in tables.to_batches(ROWS_PER_BATCH) if isinstance(tables, pa.Table) else tables:
        for start in range(0, part.num_rows, ROWS_PER_BATCH):
            waiting.append(part.slice(start, ROWS_PER_BATCH))
            if (rows := rows + waiting[-1].num_rows) * 2 > ROWS_PER_BATCH:
                yield partial(arrow_batch, pa.Table.from_batches(waiting), wanted, clock)
                waiting, rows = [], 0
    yield partial(arrow_batch, pa.Table.from_batches(waiting, tables.schema), wanted, clock)


def file_reader(content: Opened) -> Any:
    """The batches of an Arrow or Feather file. Nothing else checks them, and machine code trusts their offsets."""

    def validated(batch: Any) -> Any:
        batch.validate(full=True)
        return batch

    if content.head.startswith(ARROW[0]):
        reader = pa.ipc.open_file(content.seekable())
        batches = map(reader.get_batch, range(reader.num_record_batches))
    elif content.head.startswith(ARROW[1]):
        reader = batches = pa.ipc.open_stream(rejoined(content.head, content.rest))
    else:
        from pyarrow.feather import read_table

        reader = batches = read_table(content.seekable()).to_reader()
    return pa.RecordBatchReader.from_batches(reader.schema, map(validated, batches))


def arrow_batch(table: Any, wanted: Collection[str], clock: Clock) -> RawBatch:
    header = tuple(table.schema.names)
    for name in wanted:
        if header.count(name) > 1:
            raise DataError(f"{header.count(name)} columns are named {name!r}", None, "rename all but one")
    arrays = dict(zip(header, table.columns, strict=True))
    found = {name: array for name in wanted if (array := _find(arrays, name)) is not None}
    columns = {name: column_from(array, clock) for name, array in found.items()}
    nanos = {name: rest for name, array in found.items() if (rest := _nanoseconds(array)) is not None}
    return RawBatch(
        StoredTable(table, clock),
        table.num_rows,
        columns,
        header=header,
        nested=_nested_names(table.schema),
        nanoseconds=nanos,
    )


def _nested_names(members: Any, outer: str = "") -> list[str]:
    inner = ((f"{outer}{member.name}.", member.type) for member in members if pa.types.is_struct(member.type))
    return [name for path, each in inner for name in (*(path + m.name for m in each), *_nested_names(each, path))]


def _find(arrays: Mapping[str, Any], name: str) -> Any:
    if name in arrays:
        return _in_one_piece(arrays[name])
    for outer, inner in splits(name):
        if outer in arrays and pa.types.is_struct(arrays[outer].type):
            members = zip((member.name for member in arrays[outer].type), arrays[outer].flatten(), strict=True)
            if (found := _find(dict(members), inner)) is not None:
                return found
    return None


def _in_one_piece(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else pa.concat_arrays(array.chunks or [pa.nulls(0, array.type)])


def _nanoseconds(array: Any) -> Array | None:
    if getattr(array.type, "unit", None) != "ns" or pa.types.is_time(array.type):
        return None
    rest: Array = _ints(array) % 1000
    return rest if rest.any() else None


def _ints(array: Any) -> Array:
    """The values of an array of 64-bit integers or times, with zero for null."""
    return numbers_of(array, np.int64) * _present(array) if array.null_count else numbers_of(array, np.int64)


def _present(array: Any) -> Array:
    if not array.null_count:
        return np.ones(len(array), bool)
    return truths_of(pa.Array.from_buffers(pa.bool_(), len(array), [None, array.buffers()[0]], offset=array.offset))


def readable(array: Any) -> Any:
    """The same values in the type that stands for ours, at any depth."""
    given, types = array.type, pa.types
    if isinstance(given, pa.BaseExtensionType):
        if getattr(given, "type_name", None) == "numeric":  # PostgreSQL's, as text
            return _numerics(cast(array.storage, pa.large_string()))
        if given.extension_name == "arrow.uuid":
            return _uuids_as_text(array.storage)
        return cast(array.storage, pa.bool_()) if given.extension_name == "arrow.bool8" else readable(array.storage)
    if types.is_dictionary(given):
        return taken(readable(array.dictionary), array.indices)
    if types.is_run_end_encoded(given):
        from pyarrow.compute import run_end_decode

        return readable(run_end_decode(array))
    if types.is_struct(given) and given.num_fields:
        names = [member.name for member in given]
        return pa.StructArray.from_arrays(list(map(readable, array.flatten())), names, mask=array.is_null())
    if types.is_list(given) or types.is_large_list(given) or types.is_fixed_size_list(given):
        sizes = _ints(cast(array.value_lengths(), pa.int64()))
        offsets = arrow_of(np.concatenate([[0], sizes.cumsum()]), pa.int64())
        return pa.LargeListArray.from_arrays(offsets, readable(array.flatten()), mask=array.is_null())
    if given in _BYTES or given == pa.string_view() or types.is_fixed_size_binary(given):
        with suppress(pa.ArrowInvalid):  # older writers store text as bytes
            return cast(array, pa.large_string())
    if given in (pa.float32(), pa.float16()):  # by way of the shortest decimal that stands for each
        if given == pa.float16():
            return arrow_of(numbers_of(array, np.float16).astype(str).astype(float), pa.float64(), _present(array))
        return cast(cast(array, pa.string()), pa.float64())
    if types.is_integer(given) or types.is_duration(given):
        with suppress(pa.ArrowInvalid):
            return cast(array, pa.int64() if types.is_integer(given) else pa.duration("us"))
    if given == pa.month_day_nano_interval():  # as in PostgreSQL, a month has 30 days
        parts = numbers_of(array, np.dtype("i4,i4,i8"))
        micros = (parts["f0"] * np.int64(30) + parts["f1"]) * 86_400_000_000 + parts["f2"] // 1000
        return arrow_of(micros, pa.duration("us"), _present(array))
    if types.is_decimal(given):
        return _decimals(array)
    if types.is_timestamp(given) or types.is_date(given):
        with suppress(pa.ArrowInvalid):
            times = cast(array, pa.timestamp("us", getattr(given, "tz", None)))
            if in_calendar(_ints(times)):
                return times
        # No datetime holds them. As a source's times they are then refused.
        return cast(array.view(pa.int32() if given == pa.date32() else pa.int64()), pa.int64())
    return cast(array, pa.time64("us")) if given == pa.time64("ns") else array


def _uuids_as_text(array: Any) -> Any:
    digits = np.frombuffer(numbers_of(array, "V16").tobytes().hex().encode(), np.uint8).reshape(-1, 32)
    texts = np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1).reshape(-1)
    return arrow_of(Text(np.arange(len(array) + 1) * 36, texts), pa.large_string(), _present(array))


def _decimals(array: Any) -> Any:
    """Decimals become ints or floats, if those keep every digit."""
    scale, present = array.type.scale, _present(array)
    with suppress(pa.ArrowInvalid):
        digits = cast(array.view(getattr(pa, f"decimal{array.type.bit_width}")(array.type.precision, 0)), pa.int64())
        if scale == 0:
            return digits
        if 0 < scale <= 22 and (np.abs((whole := _ints(digits)) / 10**SURE_DIGITS) < 1).all():
            return arrow_of(whole / 10.0**scale, pa.float64(), present)
    texts = cast(array, pa.large_string())  # such as Spark's, with 18 places that are mostly zeros
    return array if scale == 0 or Text.from_arrow(texts).matching(_LONG_DECIMAL).any() else cast(texts, pa.float64())


def _numerics(texts: Any) -> Any:
    with suppress(pa.ArrowInvalid):
        return cast(texts, pa.int64())
    if not Text.from_arrow(texts).matching(_LONG_DECIMAL).any():
        return cast(texts, pa.float64())
    return pa.array([None if text in (None, "nan") else Decimal(text) for text in texts.to_pylist()])


def column_from(array: Any, clock: Clock) -> Column:
    if array.null_count == len(array):
        return missing_column(len(array))
    given = (array := readable(array)).type
    is_time = pa.types.is_timestamp(given)
    status = ~_present(array) * np.uint8(MISSING) if array.null_count else None
    if pa.types.is_large_list(given):
        with suppress(pa.ArrowInvalid):  # text that is not UTF-8
            array.validate(full=True)
            return Column(Kind.OBJECT, _ArrowLists(_ints(array.value_lengths()), array, clock), status)
    if not (is_time or given in _KINDS or given in (*_TEXT, pa.bool_(), pa.float64())):
        return exact_column(_python_values(array, clock))
    if given in _TEXT:
        if (text := Text.from_arrow(array)).used_bytes().max(initial=0) > 0x7F:
            array.validate(full=True)  # Parquet's reader does not see to it that text is UTF-8
        return Column(Kind.TEXT, text, status)
    if given == pa.bool_():
        return Column(Kind.BOOL, truths_of(array), status)
    if given == pa.float64():
        return float_column(numbers_of(array, float), status)
    cells = _ints(array)
    if not is_time:
        return Column(_KINDS[given], cells, status)
    if given.tz:  # the source's own zone comes before the column's
        return Column(Kind.TIME, cells, status, _zone(given.tz) if clock.zone is UTC else UTC)
    utc = cells if clock.zone is UTC else clock.from_local(cells)
    return column_of(_python_values(array, clock)) if utc is None else Column(Kind.TIME, utc, status)


class _ArrowLists(Lists, frozen=True):
    clock: Clock

    def take(self, indices: Array) -> Lists:
        chosen = taken(self.stored, arrow_of(indices.astype(np.int64), pa.int64()))
        return _ArrowLists(self.sizes.take(indices), chosen, self.clock)

    def tolist(self) -> list[Any]:
        if pa.types.is_nested(self.stored.type.value_type):
            return [items or [] for items in _python_values(self.stored, self.clock)]
        items, stops = self.items([""])[""].tolist(), self.sizes.cumsum().tolist()
        return [items[start:stop] for start, stop in pairwise([0, *stops])]

    def items(self, paths: Iterable[str]) -> dict[str, Column]:
        items = {"": self.stored.flatten()}
        arrays = {path: _find(items, path) for path in paths}
        columns = {path: replace(column_from(a, self.clock), zone=UTC) for path, a in arrays.items() if a is not None}
        return columns | (Lists.items(self, others) if (others := arrays.keys() - columns.keys()) else {})


def _zone(name: str) -> Any:
    return UTC if name in ("UTC", "Etc/UTC", "+00:00") else pa.lib.string_to_tzinfo(name)


def _python_values(array: Any, clock: Clock) -> list[Any]:
    if pa.types.is_timestamp(array.type) and array.type.tz:
        return column_from(array, clock).tolist()
    try:
        values = array.to_pylist(maps_as_pydicts="strict")
    except (KeyError, TypeError):  # a map with a key twice, or with keys that cannot be a dict's
        values = array.to_pylist()
    except (ValueError, OverflowError):  # text that is not UTF-8, or in a map a time that Python cannot hold
        values = [array.slice(at, 1).to_string(indent=0, skip_new_lines=True)[1:-1] for at in range(len(array))]
    return list(values) if array.type in _TEXT else [plain(value, clock) for value in values]


def plain(value: Any, clock: Clock) -> Any:
    """The built-in value that a file with the same content would give."""
    if type(value) in _PLAIN_TYPES:
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {str(key): inner if type(inner) in _PLAIN_TYPES else plain(inner, clock) for key, inner in value.items()}
    if type(value) in (list, tuple, np.ndarray):  # a copy, for the caller may reuse its own
        items = [plain(item, clock) for item in value]
        return tuple(items) if type(value) is tuple else items
    if type(value).__name__ == "Period":
        value = value.to_timestamp()
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype("M8[us]" if isinstance(value, np.datetime64) else "m8[us]").item()
    elif isinstance(value, np.generic):
        value = float(str(value)) if isinstance(value, np.floating) else value.item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, Decimal):
        return from_decimal(value)
    if isinstance(value, timedelta):
        return MICROSECOND * (value // MICROSECOND)
    with suppress(ValueError):
        if isinstance(value, datetime | date):
            return clock.read(value)
        if isinstance(value, bytes):
            return value.decode()
    return str(value) if type(value).__name__ == "UUID" else value


def as_json_lines(records: list[dict[str, Any]]) -> list[bytes]:
    return [msgspec.json.encode(record, enc_hook=str) + b"\n" for record in records]


class StoredTable(Struct, frozen=True):
    table: Any
    clock: Clock

    def take(self, indices: Array) -> StoredTable:
        try:
            return StoredTable(taken(self.table, arrow_of(indices.astype(np.int64), pa.int64())), self.clock)
        except pa.ArrowNotImplementedError:  # string views, which Polars hands over
            arrays = [readable(_in_one_piece(array)) for array in self.table.columns]
            return StoredTable(pa.Table.from_arrays(arrays, self.table.schema.names), self.clock).take(indices)

    def decode(self) -> list[dict[str, Any]]:
        columns = (_python_values(readable(_in_one_piece(array)), self.clock) for array in self.table.columns)
        return [dict(zip(self.table.schema.names, row, strict=True)) for row in zip(*columns, strict=True)]

    def as_written(self) -> list[bytes]:
        return as_json_lines(self.decode())

    def to_arrow(self) -> Any:
        return pa.Table.from_arrays(list(map(_in_one_piece, self.table.columns)), self.table.schema.names)
