"""Data in memory: pandas and Polars frames, anything with Arrow's stream interface, and lists of records."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
from msgspec import Struct

from holdtrue.core import UsageError
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.arrow import as_json_lines, plain
from holdtrue.tables.formats.raw_batch import RawBatch, RawBatchTask, columns_of
from holdtrue.tables.values.times import Clock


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


def record_batches(records: Sequence[Any], wanted: Collection[str], clock: Clock) -> Iterator[RawBatchTask]:
    for start in range(0, len(records), ROWS_PER_BATCH):
        yield partial(_record_batch, records[start : start + ROWS_PER_BATCH], wanted, clock)


def _record_batch(given: Sequence[Any], wanted: Collection[str], clock: Clock) -> RawBatch:
    for record in given:
        if type(record) is not dict and not isinstance(record, Mapping):
            raise UsageError(f"a record must be a dict, not {type(record).__name__}: {record!r:.60}")
    records = [plain(record, clock) for record in given]
    return RawBatch(StoredRecords(records), len(records), columns_of(records, wanted))


class StoredRecords(Struct, frozen=True):
    records: list[Any]

    def take(self, indices: Array) -> StoredRecords:
        return StoredRecords([self.records[index] for index in indices.tolist()])

    def decode(self) -> list[dict[str, Any]]:
        return self.records

    def as_written(self) -> list[bytes]:
        return as_json_lines(self.records)
