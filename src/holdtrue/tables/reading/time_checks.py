"""Times that can be read, but perhaps not as they were meant."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

import numpy as np

from holdtrue.core import DataError, Location
from holdtrue.tables.columns.column import Kind
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.raw_batch import RawBatch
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


def refuse_merged_times(typed: TypedBatch, fields: Collection[str], place: Callable[[int], Location | None]) -> None:
    """Times that differ only below a microsecond must not pass as equal."""
    columns = {name: column for name, column in typed.columns.items() if name in fields and column.kind is Kind.TIME}
    names, size = list(columns), typed.raw.size
    cells = np.flatnonzero([column.present() for column in columns.values()])
    micros = np.ravel([column.array for column in columns.values()])[cells]
    rests = np.ravel([typed.nanoseconds.get(name, np.zeros(size, np.int64)) for name in names])[cells]
    order = micros.argsort(kind="stable")
    for at in np.flatnonzero((np.diff(micros[order]) == 0) & (np.diff(rests[order]) != 0))[:1]:
        both = sorted({names[cell // size] for cell in cells[order[at : at + 2]]})
        types = ", ".join(f'"{name}": datetime' for name in both)
        message = f"two times in {' and '.join(map(repr, both))} differ by less than a microsecond, which is not kept"
        hint = f"to take them as equal, give the source types={{{types}}}"
        raise DataError(message, place(int(cells[order[at + 1]] % size)), hint)
