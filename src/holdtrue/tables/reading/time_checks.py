"""Times that can be read, but perhaps not as they were meant."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct, field

from holdtrue.core import DataError, Location, replace
from holdtrue.tables.columns.column import Column, Kind
from holdtrue.tables.columns.ordering import stable_order
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.frames import StoredRecords
from holdtrue.tables.formats.raw_batch import RawBatch
from holdtrue.tables.reading.batch import Chunk
from holdtrue.tables.reading.schema import Schema, TypedBatch
from holdtrue.tables.values.date_and_time import likely_joins
from holdtrue.tables.values.styles import DECIMAL, readings
from holdtrue.tables.values.times import unlike_seconds


def first_time_warnings(raw: RawBatch, times: Array, schema: Schema, place: Location | None) -> Iterator[str]:
    """Raises if the numbers in a source's first batch are more likely days than seconds."""
    name, clock = str(schema.time), schema.clock
    if not (clock.is_stated or clock.format) and clock.unit == "s" and (doubt := unlike_seconds(times)):
        cell = next(cell for cell in raw.columns[name].tolist() if cell is not None)
        if readings(str(cell), DECIMAL):
            raise DataError(f"{cell} in the time column {name!r} {doubt}", place)
    for record in raw.stored.take(np.array([raw.size // 2])).decode() if raw.untyped else ():
        for both, (date, time) in likely_joins(raw.header or (), record).items():
            if date == name:
                yield f"the time column {name!r} has only dates; to add the time in {time!r}, write time={both!r}"


class _Times(NamedTuple):
    name: str
    column: Column
    nanoseconds: Array | None
    place: Callable[[int], Location | None]


class MergedTimes(Struct):
    """Times that differ only below a microsecond must not pass as equal, however far apart their records are."""

    time: str | None
    fields: Collection[str]
    keeps_all: bool = False  # while one column of times rises, a batch can only meet the one before it
    _kept: list[_Times] = field(default_factory=list)

    def note(self, typed: TypedBatch, chunk: Chunk, once: bool) -> None:
        place = replace(chunk, stored=StoredRecords([])).location  # which does not keep the records alive
        columns = ((name, column) for name, column in typed.columns.items() if column.kind is Kind.TIME)
        new = [
            _Times(name, cells, typed.nanoseconds.get(name), place) for name, cells in columns if name in self.fields
        ]
        if not (new and typed.raw.size):
            return
        if _refuse_merged(recent := [*self._kept[-len(new) :], *new]):
            steps = np.diff(np.concatenate([times.column.array for times in recent]))
            self.keeps_all |= [times.name for times in new] != [self.time] or bool((steps < 0).any())
        self._kept = [*self._kept, *new] if self.keeps_all and not once else new

    def end(self) -> None:
        if self.keeps_all:
            _refuse_merged(self._kept)


def _refuse_merged(parts: Sequence[_Times]) -> bool:
    """Return whether any of the times has nanoseconds."""
    if all(part.nanoseconds is None for part in parts):
        return False
    cells = np.flatnonzero(np.concatenate([part.column.present() for part in parts]))
    micros = np.concatenate([part.column.array for part in parts])[cells]
    rests = np.concatenate([np.zeros(len(p.column)) if p.nanoseconds is None else p.nanoseconds for p in parts])[cells]
    order, starts = stable_order(micros), np.cumsum([0, *(len(part.column) for part in parts)])
    for at in np.flatnonzero((np.diff(micros[order]) == 0) & (np.diff(rests[order]) != 0))[:1]:
        first, second = starts.searchsorted(cells[order[at : at + 2]], "right") - 1
        both = sorted({parts[first].name, parts[second].name})
        types = ", ".join(f'"{name}": datetime' for name in both)
        message = f"two times in {' and '.join(map(repr, both))} differ by less than a microsecond, which is not kept"
        hint = f"to take them as equal, give the source types={{{types}}}"
        raise DataError(message, parts[second].place(int(cells[order[at + 1]] - starts[second])), hint)
    return True
