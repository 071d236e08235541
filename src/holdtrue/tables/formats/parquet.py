"""Parquet. Only the columns that are asked for are read; whole records are fetched when a finding shows one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow._parquet import ParquetReader  # `pyarrow.parquet` offers it too, but imports every cloud's client

from holdtrue.core import Workers
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.bytes.streams import explained
from holdtrue.tables.columns.fields import outer_names
from holdtrue.tables.formats.arrow import StoredTable, arrow_batch
from holdtrue.tables.formats.raw_batch import Deferred, Origin, RawBatch, RawBatchTask, Request
from holdtrue.tables.values.times import Clock

_LARGEST_BATCH = 1 << 18  # rows
_MOST_BYTES = 128 << 20  # in a batch, before compression
_FOR_A_READER = 1 << 16  # bytes
_SMALL = 1 << 19  # bytes of a file that is fetched in one go


@dataclass(frozen=True, slots=True)
class ParquetFile:
    origin: Origin
    open: Callable[[], Any]
    is_lasting: bool = True  # it can be opened again once the reading has ended
    groups: range | None = None

    def reader(self, metadata: Any = None) -> Any:
        """The file closes when its reader is dropped."""
        with explained(self.origin.file):
            stream, reader = self.open(), ParquetReader()
            if self.is_lasting and stream.size() <= _SMALL:
                stream = pa.BufferReader(stream.read_buffer())
            # As nanoseconds, Spark's times would wrap outside the years 1677 to 2262.
            options = {"coerce_int96_timestamp_unit": "us", "arrow_extensions_enabled": True, "pre_buffer": False}
            reader.open(stream, metadata=metadata, **options)
            return reader


class _Group(NamedTuple):
    """A row group, or the `part` of a large one that starts at a multiple of `step` rows."""

    file: ParquetFile
    metadata: Any
    number: int
    rows: int
    part: int = 0
    step: int | None = None

    def read(self, leaves: list[int] | None, reader: Any = None) -> Any:
        reader = reader or self.file.reader(self.metadata)
        with explained(self.file.origin.file):
            if self.step is None:
                return reader.read_row_groups([self.number], leaves, use_threads=False)
            parts = reader.iter_batches(self.step, [self.number], leaves, use_threads=False)
            return pa.Table.from_batches(list(islice(parts, self.part, self.part + 1)))


def parquet_batches(files: Sequence[ParquetFile], request: Request) -> Iterator[RawBatchTask]:
    """Small row groups and files with one schema share a batch, and a large row group is cut into several."""
    outer, waiting, rows, size = outer_names(request.fields), list[tuple[_Group, Any]](), 0, 0
    schema = leaves = None

    def flushed() -> Iterator[RawBatchTask]:
        nonlocal waiting, rows, size
        if waiting:
            yield partial(_batch, waiting, leaves, schema, request)
        waiting, rows, size = [], 0, 0

    # Object storage is slow to answer, so several files are opened at once.
    with closing(Workers(Workers.MOST_AHEAD if "://" in files[0].origin.file else 1)) as openers:
        for file, reader in zip(files, openers.ahead((file.reader for file in files), may_block=False), strict=True):
            metadata = reader.metadata
            if schema is None or not reader.schema_arrow.equals(schema):
                yield from flushed()
                schema, paths = reader.schema_arrow, enumerate(reader.column_paths)
                leaves = [leaf for leaf, path in paths if path[0] in outer] if file.is_lasting else None
                nothing = _Group(file, metadata, 0, 0), pa.Table.from_batches([], schema)
                yield partial(_batch, [nothing], leaves, schema, request)
            for number in file.groups or range(metadata.num_row_groups):
                about = metadata.row_group(number)
                group, own_size = _Group(file, metadata, number, about.num_rows), about.total_byte_size
                if rows + group.rows > ROWS_PER_BATCH or size + own_size > _MOST_BYTES:
                    yield from flushed()
                if group.rows > _LARGEST_BATCH or own_size > _MOST_BYTES:
                    step = min(ROWS_PER_BATCH, group.rows * _MOST_BYTES // own_size + 1)
                    with explained(file.origin.file):
                        for index, part in enumerate(reader.iter_batches(step, [number], leaves, use_threads=False)):
                            piece = group._replace(rows=len(part), part=index, step=step), pa.Table.from_batches([part])
                            yield partial(_batch, [piece], leaves, schema, request)
                    continue
                # A small file is in memory by now. One that does not last must be read while it is open.
                is_at_hand = own_size <= _SMALL and metadata.num_row_groups == 1
                waiting.append(
                    (group, (reader if is_at_hand else None) if file.is_lasting else group.read(leaves, reader))
                )
                rows, size = rows + group.rows, size + own_size + _FOR_A_READER
    yield from flushed()


def _batch(pieces: Sequence[tuple[_Group, Any]], leaves: list[int] | None, schema: Any, request: Request) -> RawBatch:
    """Each group comes with its table if that has been read, or else with a reader of its own or None."""
    groups, file = [group for group, _ in pieces], pieces[0][0].file
    tables = [at_hand if isinstance(at_hand, pa.Table) else group.read(leaves, at_hand) for group, at_hand in pieces]
    with explained(file.origin.file):
        raw = arrow_batch(pa.concat_tables(tables), request.fields, request.clock)
    load_piece = partial(_one_group, groups, request.clock) if len(groups) > 1 else None
    stored = (
        Deferred(partial(_whole_records, groups, request.clock), None, load_piece) if file.is_lasting else raw.stored
    )
    origins, size = [(group.file.origin, group.rows) for group in groups], sum(group.rows for group in groups)
    return replace(raw, stored=stored, size=size, header=tuple(schema.names), origins=origins)


def _one_group(groups: Sequence[_Group], clock: Clock, first: int, last: int) -> tuple[int, StoredTable] | None:
    """The records of the one group that has these rows, so that a finding in a lake opens only its own file."""
    for group, end in zip(groups, accumulate(group.rows for group in groups), strict=True):
        if end - group.rows <= first <= last < end:
            return end - group.rows, _whole_records([group], clock)
    return None


def _whole_records(groups: Sequence[_Group], clock: Clock) -> StoredTable:
    return StoredTable(pa.concat_tables(group.read(None) for group in groups), clock)
