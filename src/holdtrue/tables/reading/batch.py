"""What the reader gives to a checker."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

import numpy as np

from holdtrue.core import Location
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH
from holdtrue.tables.columns.column import Column
from holdtrue.tables.columns.fields import with_field
from holdtrue.tables.columns.growing import GrowingColumn
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.raw_batch import Stored


@dataclass(frozen=True, slots=True)
class Row:
    number: int
    record: dict[str, Any]
    location: Location | None


@dataclass(frozen=True, slots=True)
class Chunk:
    """The whole records behind a run of rows, kept for evidence."""

    numbers: Array  # ascending
    lines: Array | None
    file: str | None
    stored: Stored
    typed: Callable[[dict[str, Any]], dict[str, Any]]
    # By row: the local times that only the order of the rows could place.
    settled: Mapping[int, Mapping[str, datetime]] = field(default_factory=dict, kw_only=True)

    def take(self, indices: Array) -> Chunk:
        lines = None if self.lines is None else self.lines[indices]
        return replace(self, numbers=self.numbers[indices], lines=lines, stored=self.stored.take(indices))

    def location(self, index: int) -> Location | None:
        line = None if self.lines is None else int(self.lines[index])
        return None if self.file is None else Location(self.file, line)

    def rows(self) -> Iterator[Row]:
        for index, record in enumerate(self.stored.decode()):
            number, record = int(self.numbers[index]), self.typed(record)
            for name, time in self.settled.get(number, {}).items():
                record = with_field(record, name, time)
            yield Row(number, record, self.location(index))


@dataclass(frozen=True, slots=True)
class Batch:
    """Rows in order of time, and then of arrival. There is at least one."""

    numbers: Array  # each row's number in its source, from 1
    times: Array | None
    columns: dict[str, Column]
    chunks: tuple[Chunk, ...]  # those that no earlier batch brought

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, indices: Array) -> Batch:
        columns = {name: column.take(indices) for name, column in self.columns.items()}
        return Batch(self.numbers[indices], None if self.times is None else self.times[indices], columns, self.chunks)


def in_time_order(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Sort the rows of all the batches, in memory. Equal times keep their order."""
    columns: dict[str, GrowingColumn] = {}
    numbers, times = [], []
    chunks: list[Chunk] = []
    for batch in batches:
        assert batch.times is not None
        numbers.append(batch.numbers)
        times.append(batch.times)
        chunks += batch.chunks
        for name, column in batch.columns.items():
            columns.setdefault(name, GrowingColumn()).extend(column)
    if numbers:
        all_times = np.concatenate(times)
        whole = Batch(np.concatenate(numbers), all_times, {n: c.column for n, c in columns.items()}, ())
        order = np.argsort(all_times, kind="stable")
        for start in range(0, len(order), ROWS_PER_BATCH):
            part = whole.take(order[start : start + ROWS_PER_BATCH])
            yield part if start else replace(part, chunks=tuple(chunks))
