"""What the reader gives to a checker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from holdtrue.core import Location, Workers, replace
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.columns.column import Column, column_of
from holdtrue.tables.columns.fields import with_field
from holdtrue.tables.columns.growing import GrowingArray, GrowingColumn
from holdtrue.tables.columns.ordering import stable_order
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.arrow import column_from
from holdtrue.tables.formats.raw_batch import Deferred, Stored, as_array, stored_table
from holdtrue.tables.reading.schema import Typing
from holdtrue.tables.values.times import Clock


class Row(Struct, frozen=True):
    number: int
    record: dict[str, Any]
    location: Location | None


class Chunk(Struct, frozen=True):
    """The whole records behind a run of rows, kept for evidence."""

    row_numbers: Array | range  # ascending; a range takes no memory
    line_numbers: Array | range | None
    file: str | None
    stored: Stored
    typed: Callable[[dict[str, Any]], dict[str, Any]]
    # By row: the local times that only the order of the rows could place.
    settled: Mapping[int, Mapping[str, datetime]] = field(default_factory=dict)
    partition: Mapping[str, Any] = field(default_factory=dict)  # the fields that its file's path gives

    @property
    def numbers(self) -> Array:
        return as_array(self.row_numbers)

    @property
    def lines(self) -> Array | None:
        return None if self.line_numbers is None else as_array(self.line_numbers)

    def take(self, indices: Array) -> Chunk:
        lines = None if self.line_numbers is None else _at(self.line_numbers, indices)
        stored = self.stored.take(indices)
        return replace(self, row_numbers=_at(self.row_numbers, indices), line_numbers=lines, stored=stored)

    def location(self, index: int) -> Location | None:
        line = None if self.line_numbers is None else int(self.line_numbers[index])
        return None if self.file is None else Location(self.file, line)

    def rows(self) -> Iterator[Row]:
        # Decoding none of them would still fetch a block of their file.
        for index, record in enumerate(self.stored.decode() if len(self.row_numbers) else ()):
            number, record = (
                int(self.row_numbers[index]),
                self.typed({**record, **self.partition} if self.partition else record),
            )
            for name, time in self.settled.get(number, {}).items():
                record = with_field(record, name, time)
            yield Row(number, record, self.location(index))

    @property
    def is_deferred(self) -> bool:
        """Whether its records stay in their file, and take no memory."""
        return isinstance(self.stored, Deferred)

    @property
    def is_text(self) -> bool:
        """Whether its cells are stored as text that has yet to be given types."""
        return isinstance(self.typed, Typing) and self.typed.untyped

    def loaded(self) -> Chunk:
        """The same records, no longer in need of their file."""
        return replace(self, stored=self.stored.loaded()) if isinstance(self.stored, Deferred) else self

    def to_arrow(self) -> Any:
        """The records of `rows` as a table, or None if they have no one schema. A field that one lacks is null."""
        with suppress(pa.ArrowException, OverflowError):
            if (arrays := self._typed_arrays()) is None:
                records = [row.record for row in self.rows()]
                names = dict.fromkeys(name for record in records for name in record)
                arrays = {name: column_of([record.get(name) for record in records]).to_arrow() for name in names}
            return pa.Table.from_arrays(list(arrays.values()), list(arrays))
        return None

    def columns(self) -> dict[str, Column] | None:
        """The very values of `rows`, or None if the records differ in their fields."""
        with suppress(pa.ArrowException, OverflowError):
            if (arrays := self._typed_arrays()) is not None:
                return {name: column_from(array, Clock()) for name, array in arrays.items()}
        records = [row.record for row in self.rows()]
        if len(set(map(tuple, records))) != 1:
            return None
        return {name: column_of([record[name] for record in records]) for name in records[0]}

    def _typed_arrays(self) -> dict[str, Any] | None:
        if not isinstance(self.typed, Typing) or self.settled or (table := self.as_stored()) is None:
            return None
        named = zip(table.schema.names, table.columns, strict=True)
        arrays = {name: self.typed.array(name, cells.combine_chunks()) for name, cells in named}
        return None if any(array is None for array in arrays.values()) else arrays

    def as_stored(self) -> Any:
        """A table of the values as they came: CSV's cells as text, and Arrow's in their own types. It may be None."""
        table = stored_table(self.stored)
        for name, value in self.partition.items() if table is not None else ():
            table = table.append_column(name, column_of([value]).take(np.zeros(len(table), np.int64)).to_arrow())
        return table


def _at(numbers: Array | range, indices: Array) -> Array:
    return indices.astype(np.int64) + numbers.start if isinstance(numbers, range) else numbers[indices]


class Batch(Struct, frozen=True):
    """Rows in order of time, and then of arrival. There is at least one."""

    numbers: Array  # each row's number in its source, from 1
    times: Array | None
    columns: dict[str, Column]
    chunks: tuple[Chunk, ...]  # those that no earlier batch brought

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, indices: Array) -> Batch:
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        times = None if self.times is None else self.times.take(indices)
        return Batch(self.numbers.take(indices), times, columns, self.chunks)

    def parted_after(self, time: int) -> tuple[Batch | None, Batch | None]:
        """The rows up to that time, which bring all the records, and the later ones."""
        assert self.times is not None
        times, count, size = self.times, int(self.times.searchsorted(time, "right")), len(self)
        if count in (0, size):
            return (self, None) if count else (None, self)
        early, late = (
            Batch(self.numbers[a:b], times[a:b], {name: each.slice(a, b) for name, each in self.columns.items()}, own)
            for a, b, own in ((0, count, self.chunks), (count, size, ()))
        )
        return early, late

    def only(self, indices: Array) -> Batch:
        """Those rows with just their own records. The indices ascend, and the batch is as the reader gave it."""
        starts = np.cumsum([0, *(len(chunk.row_numbers) for chunk in self.chunks[:-1])])
        parts = zip(self.chunks, starts, np.split(indices, indices.searchsorted(starts[1:])), strict=True)
        return replace(self.take(indices), chunks=tuple(c.take(own - start) for c, start, own in parts if len(own)))

    def location(self, index: int) -> Location | None:
        return self.only(np.array([index])).chunks[0].location(0)


def in_time_order(batches: Iterable[Batch], workers: Workers | None = None) -> Iterator[Batch]:
    """Sort the rows of all the batches, in memory. Equal times keep their order."""
    columns: dict[str, GrowingColumn] = {}
    numbers, times = GrowingArray(np.empty(0, np.int64)), GrowingArray(np.empty(0, np.int64))
    chunks: list[Chunk] = []
    for batch in batches:
        assert batch.times is not None
        numbers.extend(batch.numbers)
        times.extend(batch.times)
        chunks += batch.chunks
        for name, column in batch.columns.items():
            columns.setdefault(name, GrowingColumn()).extend(column)
    whole = Batch(numbers.array, times.array, {name: each.column for name, each in columns.items()}, ())
    order = stable_order(times.array)
    tasks = (partial(whole.take, order[at : at + ROWS_PER_BATCH]) for at in range(0, len(order), ROWS_PER_BATCH))
    for part in (workers or Workers(1)).ahead(tasks, may_block=False):
        yield replace(part, chunks=tuple(chunks))
        chunks = []
