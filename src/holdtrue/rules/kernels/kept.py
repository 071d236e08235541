"""The rows that a store keeps when it drops the others or is sorted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from msgspec import Struct

from holdtrue.core import Vector
from holdtrue.tables import Array

_PART = 1 << 18  # rows


class Kept(Struct, frozen=True):
    """Some rows, and after them all those of a range. Most that stay are the newest, and are moved as one block."""

    some: Array
    rest: range = range(0)

    def __len__(self) -> int:
        return len(self.some) + len(self.rest)

    def rows(self) -> Array:
        return np.append(self.some, np.arange(self.rest.start, self.rest.stop))

    def of(self, array: Array) -> Array:
        return np.append(array.take(self.some), array[self.rest.start : self.rest.stop])

    def before(self, row: int) -> int:
        """How many kept rows come before this one."""
        return int(self.some.searchsorted(row)) + min(max(row - self.rest.start, 0), len(self.rest))

    def places(self, rows: Array) -> Array:
        """The new place of each, or -1."""
        places = np.full(max(self.rest.stop, int(self.some.max(initial=0)) + 1, int(rows.max()) + 1), -1, np.int32)
        places[self.some] = np.arange(len(self.some))
        places[self.rest.start : self.rest.stop] = np.arange(len(self.some), len(self))
        return places.take(rows)

    def move_up(self, vector: Vector) -> None:
        """In place, so that a feed goes on in memory that it has already touched."""
        cells, count = vector.array, len(self.some)
        cells[:count] = cells.take(self.some)
        cells[count : len(self)] = cells[self.rest.start : self.rest.stop]


class Sorted(Kept, frozen=True, kw_only=True):
    """All the rows of reference data, in another order. Threads share out one vector, so only one is held twice."""

    each: Callable[[Sequence[Callable[[], object]]], None]  # runs independent tasks

    def move_up(self, vector: Vector) -> None:
        cells, moved = vector.array, Vector(vector.array.dtype, len(self)).array
        parts = (slice(start, start + _PART) for start in range(0, len(self), _PART))
        self.each([partial(cells.take, self.some[part], out=moved[part], mode="clip") for part in parts])
        vector.hold(moved)
