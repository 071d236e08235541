"""Parquet. Only the columns that are asked for are read; whole records are fetched when a finding shows one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow._parquet import ParquetReader  # `pyarrow.parquet` offers it too, but imports every cloud's client

from holdtrue.core import Workers, replace
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.bytes.streams import explained
from holdtrue.tables.columns.fields import outer_names
from holdtrue.tables.formats.arrow import StoredTable, arrow_batch
from holdtrue.tables.formats.raw_batch import Deferred, File, RawBatch, RawBatchTask, Request, Share, Stored
from holdtrue.tables.values.times import Clock

_LARGEST_BATCH = 1 << 18  # rows
_MOST_BYTES = 128 << 20  # in a batch, before compression
_FOR_A_READER = 1 << 16  # bytes
_SMALL = 1 << 19  # bytes of a file that is fetched in one go


def parquet_reader(file: File, stream: Any = None, metadata: Any = None) -> Any:
    """The file closes when its reader is dropped. A `stream` stands in for a file that cannot be opened again."""
    with explained(file.name):
        if stream is None and file.open:
            stream = pa.BufferReader(file.open().read_buffer(file.size)) if file.size <= _SMALL else file.open()
        # As nanoseconds, Spark's times would wrap outside the years 1677 to 2262.
        options = {"coerce_int96_timestamp_unit": "us", "arrow_extensions_enabled": True, "pre_buffer": False}
        (reader := ParquetReader()).open(stream, metadata=metadata, **options)
        return reader


class _Group(NamedTuple):
    """A row group, or the `part` of a large one that starts at a multiple of `step` rows."""

    file: File
    metadata: Any
    number: int
    rows: int
    part: int = 0
    step: int | None = None

    def read(self, leaves: list[int] | None, reader: Any = None) -> Any:
        reader = reader or parquet_reader(self.file, None, self.metadata)
        with explained(self.file.name):
            if self.step is None:
                return reader.read_row_groups([self.number], leaves, use_threads=False)
            parts = reader.iter_batches(self.step, [self.number], leaves, use_threads=False)
            return pa.Table.from_batches(list(islice(parts, self.part, self.part + 1)))


def parquet_batches(
    files: Iterable[File], request: Request, stream: Any = None, groups: range | None = None, *, is_remote: bool = False
) -> Iterator[RawBatchTask]:
    """Small row groups and files with one schema share a batch, and a large row group is cut into several."""
    outer, waiting, rows, size = outer_names(request.fields), list[tuple[_Group, Any]](), 0, 0
    schema = leaves = None

    def flushed() -> Iterator[RawBatchTask]:
        nonlocal waiting, rows, size
        if waiting:
            yield partial(_batch, waiting, leaves, schema, request)
        waiting, rows, size = [], 0, 0

    # Object storage is slow to answer, so several files are opened at once.
    with closing(Workers(Workers.MOST_AHEAD if is_remote else 1)) as openers:
        openings = (partial(lambda file: (file, parquet_reader(file, stream)), file) for file in files)
        for file, reader in openers.ahead(openings, may_block=False):
            metadata = reader.metadata
            if schema is None or not reader.schema_arrow.equals(schema):
                yield from flushed()
                schema, paths = reader.schema_arrow, enumerate(reader.column_paths)
                leaves = [leaf for leaf, path in paths if path[0] in outer] if stream is None else None
                waiting.append((_Group(file, metadata, 0, 0), pa.Table.from_batches([], schema)))
                yield from flushed()
            for number in groups or range(metadata.num_row_groups):
                about = metadata.row_group(number)
                group, own_size = _Group(file, metadata, number, about.num_rows), about.total_byte_size
                if rows + group.rows > ROWS_PER_BATCH or size + own_size > _MOST_BYTES:
                    yield from flushed()
                if group.rows > _LARGEST_BATCH or own_size > _MOST_BYTES:
                    step = min(ROWS_PER_BATCH, group.rows * _MOST_BYTES // own_size + 1)
                    with explained(file.name):
                        for index, part in enumerate(reader.iter_batches(step, [number], leaves, use_threads=False)):
                            piece = group._replace(rows=len(part), part=index, step=step)
                            waiting.append((piece, pa.Table.from_batches([part])))
                            yield from flushed()
                    continue
                # A small file is in memory by now. A stream must be read while it is open.
                at_hand = reader if own_size <= _SMALL and metadata.num_row_groups == 1 else None
                waiting.append((group, at_hand if stream is None else group.read(leaves, reader)))
                rows, size = rows + group.rows, size + own_size + _FOR_A_READER
    yield from flushed()


def _batch(pieces: Sequence[tuple[_Group, Any]], leaves: list[int] | None, schema: Any, request: Request) -> RawBatch:
    """Each group comes with its table if that has been read, or else with a reader of its own or None."""

    def stored(groups: list[_Group], table: Any) -> Stored:
        is_whole = leaves is None
        return StoredTable(table, request.clock) if is_whole else Deferred(partial(_records, groups, request.clock))

    groups = [group for group, _ in pieces]
    tables = [at_hand if isinstance(at_hand, pa.Table) else group.read(leaves, at_hand) for group, at_hand in pieces]
    with explained(groups[0].file.name):
        raw = arrow_batch(whole := pa.concat_tables(tables), request.fields, request.clock)
    shares = [Share(one.file, one.rows, stored([one], table)) for one, table in zip(groups, tables, strict=True)]
    size = sum(group.rows for group in groups)
    return replace(raw, stored=stored(groups, whole), size=size, header=tuple(schema.names), shares=shares)


def _records(groups: Sequence[_Group], clock: Clock) -> StoredTable:
    return StoredTable(pa.concat_tables(group.read(None) for group in groups), clock)
