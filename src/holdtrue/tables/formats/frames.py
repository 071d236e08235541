"""Data that already has types: Arrow tables, Parquet, pandas and Polars frames, and lists of records."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import partial
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from holdtrue.core import DataError, UsageError
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.columns.column import MICROSECOND, Column, Kind, column_of, float_column
from holdtrue.tables.columns.fields import splits
from holdtrue.tables.columns.text import Array, Text, arrow_indices, numbers_of
from holdtrue.tables.formats.raw_batch import RawBatch, RawBatchTask, columns_of
from holdtrue.tables.values.times import CUT_TO_MICROSECONDS, Clock, in_calendar

_PLAIN_TYPES = frozenset({str, int, bool, type(None)})


def is_frame(data: object) -> bool:
    return hasattr(data, "__arrow_c_stream__") or _library_of(data) in ("pandas", "polars")


def _library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def loaded_frame(frame: Any) -> Any:
    """An Arrow table, or else a list of records. Either can be read more than once."""
    try:
        if _library_of(frame) == "pandas" and hasattr(frame, "columns"):
            return _loaded_pandas(frame)
        if _library_of(frame) == "polars":
            frame = frame.collect() if hasattr(frame, "collect") else frame
            if any(str(dtype) == "Object" for dtype in frame.dtypes):  # Arrow would get their addresses
                return frame.to_dicts()
        return pa.table(frame)
    except Exception as error:
        raise UsageError(f"cannot read this {type(frame).__name__} as a table: {error}") from error


def _loaded_pandas(frame: Any) -> Any:
    from pandas.api.types import infer_dtype

    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])
    if frame.columns.has_duplicates:
        raise ValueError(f"several columns are named {frame.columns[frame.columns.duplicated()][0]!r}")
    # Arrow makes a column of objects fit its first value, and reads periods as plain numbers.
    objects = (column for _, column in frame.items() if column.dtype.kind == "O")
    if all(infer_dtype(column) in ("string", "categorical", "boolean", "empty") for column in objects):
        with suppress(pa.ArrowException):
            return pa.Table.from_pandas(frame, preserve_index=False)
    return frame.to_dict("records")


def arrow_batches(batches: Iterable[Any], wanted: Collection[str], clock: Clock) -> Iterator[RawBatchTask]:
    for batch in batches:
        for start in range(0, batch.num_rows or 1, ROWS_PER_BATCH):
            yield partial(_arrow_batch, batch.slice(start, ROWS_PER_BATCH), wanted, clock)


def record_batches(records: Sequence[Any], wanted: Collection[str], clock: Clock) -> Iterator[RawBatchTask]:
    for start in range(0, len(records), ROWS_PER_BATCH):
        yield partial(_record_batch, records[start : start + ROWS_PER_BATCH], wanted, clock)


def _arrow_batch(table: Any, wanted: Collection[str], clock: Clock) -> RawBatch:
    header = tuple(table.schema.names)
    for name in wanted:
        if header.count(name) > 1:
            raise DataError(f"{header.count(name)} columns are named {name!r}", None, "rename all but one")
    arrays = dict(zip(header, table.columns, strict=True))
    found = {name: array for name in wanted if (array := _find(arrays, name)) is not None}
    columns = {name: _column(array, clock) for name, array in found.items()}
    losses = [f"column {name!r} {loss}" for name, array in found.items() if (loss := _loss(array))]
    return RawBatch(_StoredTable(table, clock), table.num_rows, columns, header=header, losses=losses)


def _loss(array: Any) -> str | None:
    if pa.types.is_decimal(array.type) and array.type.scale > 0:
        return "holds decimals, which are read as floats: compare sums of them with a tolerance"
    is_nano = getattr(array.type, "unit", None) == "ns" and not pa.types.is_time(array.type)
    if is_nano and (numbers_of(array.drop_null(), np.int64) % 1000).any():
        return CUT_TO_MICROSECONDS
    return None


def _record_batch(given: Sequence[Any], wanted: Collection[str], clock: Clock) -> RawBatch:
    for record in given:
        if type(record) is not dict and not isinstance(record, Mapping):
            raise UsageError(f"a record must be a dict, not {type(record).__name__}: {record!r:.60}")
    records = [_plain(record, clock) for record in given]
    return RawBatch(_StoredRecords(records), len(records), columns_of(records, wanted))


def _find(arrays: Mapping[str, Any], name: str) -> Any:
    if name in arrays:
        array = arrays[name]
        return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    for outer, inner in splits(name):
        if outer in arrays and pa.types.is_struct(arrays[outer].type):
            members = zip((member.name for member in arrays[outer].type), arrays[outer].flatten(), strict=True)
            if (found := _find(dict(members), inner)) is not None:
                return found
    return None


def _column(array: Any, clock: Clock) -> Column:
    if pa.types.is_dictionary(array.type):
        array = array.cast(pa.dictionary(pa.int64(), _readable(array.type.value_type))).dictionary_decode()
    array = array.cast(_readable(array.type))
    if pa.types.is_nested(array.type) or array.type == pa.binary_view():
        return column_of([_plain(value, clock) for value in _python_values(array)])
    if not array.null_count:
        return _values(array, clock)
    present = numbers_of(array.is_valid().cast(pa.uint8()), bool)
    return _values(array.drop_null(), clock).spread(present)


def _readable(arrow_type: Any) -> Any:
    is_text = arrow_type in (pa.string(), pa.string_view())
    return pa.large_string() if is_text else arrow_type


def _values(array: Any, clock: Clock) -> Column:
    given, types = array.type, pa.types
    if types.is_large_string(given):
        return Column(Kind.TEXT, Text.from_arrow(array))
    if types.is_boolean(given):
        return Column(Kind.BOOL, numbers_of(array.cast(pa.uint8()), bool))
    if types.is_floating(given):
        return float_column(numbers_of(array.cast(pa.float64()), float))
    if types.is_integer(given):
        numbers = numbers_of(array.cast(pa.int64(), safe=False), np.int64)
        if not types.is_uint64(given) or (numbers >= 0).all():
            return Column(Kind.INT, numbers)
    if types.is_duration(given):
        return Column(Kind.SPAN, numbers_of(array.cast(pa.duration("us"), safe=False), np.int64))
    if types.is_timestamp(given) or types.is_date(given):
        zone = getattr(given, "tz", None)
        micros = numbers_of(array.cast(pa.timestamp("us", zone), safe=False), np.int64)
        if not in_calendar(micros):
            return Column(Kind.INT, micros)  # no datetime holds them; as times they are then refused
        if (utc := micros if zone else clock.from_local(micros)) is not None:
            return Column(Kind.TIME, utc)
    return column_of([_plain(value, clock) for value in _python_values(array)])


def _python_values(array: Any) -> list[Any]:
    """Nanoseconds are cut off first: without pandas, Arrow refuses to convert them."""
    if getattr(array.type, "unit", None) == "ns" and not pa.types.is_time(array.type):
        coarser = pa.timestamp("us", array.type.tz) if pa.types.is_timestamp(array.type) else pa.duration("us")
        array = array.cast(coarser, safe=False)
    try:
        return list(array.to_pylist())
    except OverflowError:
        return list(array.cast(pa.string()).to_pylist())


def _plain(value: Any, clock: Clock) -> Any:
    """The built-in value that a file with the same content would give."""
    if type(value) in _PLAIN_TYPES:
        return value
    if type(value) is dict or isinstance(value, Mapping):
        return {
            str(key): inner if type(inner) in _PLAIN_TYPES else _plain(inner, clock) for key, inner in value.items()
        }
    if type(value) in (list, np.ndarray):  # a copy, for the caller may reuse its own
        return [_plain(item, clock) for item in value]
    if type(value).__name__ == "Period":
        value = value.to_timestamp()
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype("M8[us]" if isinstance(value, np.datetime64) else "m8[us]").item()
    elif isinstance(value, np.generic):
        value = value.item()
    if type(value).__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, Decimal):
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, timedelta):
        return MICROSECOND * (value // MICROSECOND)
    if isinstance(value, datetime | date):
        try:
            return clock.read(value)
        except ValueError:
            return value
    return value


def _as_json_lines(records: list[dict[str, Any]]) -> list[bytes]:
    return [msgspec.json.encode(record, enc_hook=str) + b"\n" for record in records]


@dataclass(frozen=True, slots=True)
class _StoredTable:
    table: Any
    clock: Clock

    def take(self, indices: Array) -> _StoredTable | _StoredRecords:
        try:
            return _StoredTable(self.table.take(arrow_indices(indices)), self.clock)
        except pa.ArrowNotImplementedError:  # string views, which Polars hands over
            rows = (_StoredTable(self.table.slice(index, 1), self.clock) for index in indices.tolist())
            return _StoredRecords([row.decode()[0] for row in rows])

    def decode(self) -> list[dict[str, Any]]:
        rows = zip(*map(_python_values, self.table.columns), strict=True)
        return [_plain(dict(zip(self.table.schema.names, row, strict=True)), self.clock) for row in rows]

    def as_written(self) -> list[bytes]:
        return _as_json_lines(self.decode())


@dataclass(frozen=True, slots=True)
class _StoredRecords:
    records: list[Any]

    def take(self, indices: Array) -> _StoredRecords:
        return _StoredRecords([self.records[index] for index in indices.tolist()])

    def decode(self) -> list[dict[str, Any]]:
        return self.records

    def as_written(self) -> list[bytes]:
        return _as_json_lines(self.records)
