"""Rows of a trace, with each signal's values wherever it has one, whatever the layout of the table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from holdtrue.core import Location
from holdtrue.tables import Array

LINES_PER_FILE = 1 << 40
_ROWS_AT_ONCE, _VALUES_AT_ONCE = 1 << 18, 1 << 21


@dataclass(frozen=True, slots=True)
class Records:
    """There is at least one row."""

    files: Sequence[str]  # of the whole trace so far
    rows: Array  # their numbers
    places: Array  # the index of its file times LINES_PER_FILE, and its line, which is 0 in a format without lines
    times: Array | None  # microseconds
    values: Mapping[str, tuple[Array, Array]]  # by signal: the positions among the rows, ascending, and the values

    def location(self, position: int) -> Location | None:
        return location_of(self.files, int(self.places[position]))

    def take(self, chosen: Array) -> Records:
        """Return these rows, in this order."""
        moved = np.full(len(self.rows), -1)
        moved[chosen] = np.arange(len(chosen))
        values = {}
        for name, (positions, cells) in self.values.items():
            if len(kept := np.flatnonzero(moved[positions] >= 0)):
                kept = kept[np.argsort(moved[positions[kept]], kind="stable")]
                values[name] = moved[positions[kept]], cells[kept]
        times = None if self.times is None else self.times[chosen]
        return Records(self.files, self.rows[chosen], self.places[chosen], times, values)


def location_of(files: Sequence[str], place: int) -> Location | None:
    file, line = divmod(place, LINES_PER_FILE)
    return Location(files[file], line or None) if files else None


def joined(parts: Sequence[Records]) -> Records:
    if len(parts) == 1:
        return parts[0]
    offsets = list(accumulate((len(part.rows) for part in parts), initial=0))
    values = {}
    for name in dict.fromkeys(name for part in parts for name in part.values):
        own = [
            (*part.values[name], offset) for part, offset in zip(parts, offsets, strict=False) if name in part.values
        ]
        values[name] = np.concatenate([at + offset for at, _, offset in own]), np.concatenate([each[1] for each in own])
    rows, places = np.concatenate([part.rows for part in parts]), np.concatenate([part.places for part in parts])
    times = [part.times for part in parts if part.times is not None]
    files = max((part.files for part in parts), key=len)
    return Records(files, rows, places, np.concatenate(times) if times else None, values)


def in_large_blocks(parts: Iterable[Records]) -> Iterator[Records]:
    """Join small blocks, for each costs every requirement some calls however few rows it has."""
    held: list[Records] = []
    rows = values = 0
    for part in parts:
        held.append(part)
        rows, values = rows + len(part.rows), values + sum(len(cells) for _, cells in part.values.values())
        if rows >= _ROWS_AT_ONCE or values >= _VALUES_AT_ONCE:
            yield joined(held)
            held, rows, values = [], 0, 0
    yield from [joined(held)] if held else ()
