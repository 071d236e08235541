"""Parquet. Only the columns that are asked for are read; whole records are fetched when a finding shows one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow._parquet import ParquetReader  # `pyarrow.parquet` offers it too, but imports every cloud's client

from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.bytes.streams import explained
from holdtrue.tables.columns.fields import outer_names
from holdtrue.tables.formats.arrow import StoredTable, arrow_batch
from holdtrue.tables.formats.raw_batch import Deferred, Origin, RawBatch, RawBatchTask, Request

_LARGEST_BATCH = 1 << 18  # rows
_SMALL, _FOR_A_READER = 1 << 19, 1 << 15  # bytes: a file that is fetched in one go, and what its reader takes
_MOST_BYTES = 64 << 20  # in a batch of several row groups, before compression


@dataclass(frozen=True, slots=True)
class ParquetFile:
    origin: Origin
    open: Callable[[], Any]
    is_lasting: bool = True  # it can be opened again once the reading has ended
    groups: range | None = None


class _Group(NamedTuple):
    file: ParquetFile
    metadata: Any
    number: int
    rows: int
    reader: Any = None  # of a small file that is already in memory


def _reader(stream: Any, metadata: Any = None) -> Any:
    reader = ParquetReader()
    # As nanoseconds, Spark's times would wrap outside the years 1677 to 2262.
    reader.open(
        stream, metadata=metadata, pre_buffer=False, coerce_int96_timestamp_unit="us", arrow_extensions_enabled=True
    )
    return reader


def parquet_batches(files: Iterable[ParquetFile], request: Request) -> Iterator[RawBatchTask]:
    """Small row groups and files with one schema share a batch, and a large row group is cut into several."""
    outer = outer_names(request.fields)
    waiting: list[_Group] = []
    schema = leaves = None
    rows = size = 0
    for file in files:
        with explained(file.origin.file), file.open() as stream:
            is_small = file.is_lasting and stream.size() <= _SMALL
            reader = _reader(pa.BufferReader(stream.read_buffer()) if is_small else stream)
            metadata, is_alike = reader.metadata, schema is not None and reader.schema_arrow.equals(schema)
            if not is_alike:
                yield from [partial(_read, waiting, leaves, schema, request)] if waiting else []
                waiting, rows, size, schema = [], 0, 0, reader.schema_arrow
                paths = enumerate(reader.column_paths)
                leaves = [leaf for leaf, path in paths if path[0] in outer] if file.is_lasting else None
                yield partial(
                    _batch, pa.Table.from_batches([], schema), [_Group(file, metadata, 0, 0)], None, schema, request
                )
            for number in (numbers := file.groups or range(metadata.num_row_groups)):
                about = metadata.row_group(number)
                group = _Group(
                    file, metadata, number, about.num_rows, reader if is_small and len(numbers) == 1 else None
                )
                size += about.total_byte_size + _FOR_A_READER
                if waiting and (rows + group.rows > ROWS_PER_BATCH or size > _MOST_BYTES):
                    yield partial(_read, waiting, leaves, schema, request)
                    waiting, rows, size = [], 0, about.total_byte_size
                if group.rows > _LARGEST_BATCH:
                    for index, part in enumerate(reader.iter_batches(ROWS_PER_BATCH, [number], leaves, False)):
                        whole = (
                            partial(_whole_part, group._replace(reader=None), index, request)
                            if file.is_lasting
                            else None
                        )
                        yield partial(_batch, part, [group._replace(rows=len(part))], whole, schema, request)
                elif file.is_lasting:
                    waiting.append(group)
                    rows += group.rows
                else:
                    table = reader.read_row_groups([number], use_threads=False)
                    yield partial(_batch, table, [group], None, schema, request)
    yield from [partial(_read, waiting, leaves, schema, request)] if waiting else []


def _table(groups: Sequence[_Group], leaves: list[int] | None) -> Any:
    tables = []
    for group in groups:
        if group.reader:
            with explained(group.file.origin.file):
                tables.append(group.reader.read_row_groups([group.number], leaves, use_threads=False))
            continue
        with explained(group.file.origin.file), group.file.open() as stream:
            tables.append(_reader(stream, group.metadata).read_row_groups([group.number], leaves, use_threads=False))
    return pa.concat_tables(tables)


def _read(groups: Sequence[_Group], leaves: list[int] | None, schema: Any, request: Request) -> RawBatch:
    return _batch(
        _table(groups, leaves),
        groups,
        partial(_whole, [group._replace(reader=None) for group in groups], request),
        schema,
        request,
    )


def _whole(groups: Sequence[_Group], request: Request) -> StoredTable:
    return StoredTable(_table(groups, None), request.clock)


def _whole_part(group: _Group, index: int, request: Request) -> StoredTable:
    with explained(group.file.origin.file), group.file.open() as stream:
        parts = _reader(stream, group.metadata).iter_batches(ROWS_PER_BATCH, [group.number], None, False)
        return StoredTable(next(islice(parts, index, None)), request.clock)


def _batch(
    table: Any, groups: Sequence[_Group], whole: Callable[[], Any] | None, schema: Any, request: Request
) -> RawBatch:
    raw = arrow_batch(table, request.fields, request.clock)
    stored = Deferred(whole) if whole else raw.stored
    origins = [(group.file.origin, group.rows) for group in groups]
    return replace(
        raw, stored=stored, size=sum(rows for _, rows in origins), header=tuple(schema.names), origins=origins
    )
