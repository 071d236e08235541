"""Rows on their way into the windows. Only a timekeeper knows when they enter and leave."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np

from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.selection import Arrival, FailedRow, Selection
from holdtrue.rules.kernels.gaps import DueFailure
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Window
from holdtrue.tables import Array, Batch


@dataclass(frozen=True, slots=True)
class Deaths:
    """Rows that leave a window sooner than was known when they entered."""

    positions: Array
    times: Array

    def shorten(self, positions: Array, died: Array) -> None:
        """Bring `died` forward for the rows at those ascending `positions`."""
        if len(positions):
            places = np.minimum(np.searchsorted(positions, self.positions), len(positions) - 1)
            held = positions[places] == self.positions
            died[places[held]] = np.minimum(died[places[held]], self.times[held])


@dataclass(frozen=True, slots=True)
class Admission:
    """What one batch does to one window."""

    rows: Selection
    born: Callable[[Selection], Array]  # for any part of `rows`
    expiry: Callable[[Array], Array | None] | None  # by when a row was born; None where age ends no row
    deaths: Deaths | None  # of these rows, or of earlier ones

    def died(self, born: Array) -> Array:
        expiry = self.expiry(born) if self.expiry else None
        return np.full(len(born), FOREVER) if expiry is None else expiry

    def due(self, failed: FailedRow) -> DueFailure:
        return DueFailure(int(self.born(failed.row)[0]), failed.failure)


Admissions: TypeAlias = Iterator[tuple[Window, Admission]]


class Timekeeper(Protocol):
    @property
    def windows(self) -> Collection[Window]: ...

    def admit(self, source: Source, everything: Selection) -> Admissions: ...


class Intake:
    def __init__(self, timekeeper: Timekeeper) -> None:
        self._timekeeper = timekeeper
        self.archives = {window.source: Archive() for window in timekeeper.windows}
        self._arrived = dict.fromkeys(self.archives, 0)

    @property
    def rows(self) -> int:
        return sum(self._arrived.values())

    def admit(self, source: Source, batch: Batch, *, compiled: bool) -> Admissions:
        if source in self.archives:
            self.archives[source].add(batch)
            everything = Selection(Arrival(source, batch, self._arrived[source], self.archives[source], compiled))
            self._arrived[source] += len(batch)
            yield from self._timekeeper.admit(source, everything)
            everything.release()
