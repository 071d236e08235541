"""When each row enters and leaves a window. A row is in it from `born` up to, but not at, `died`."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from holdtrue.rules.engine.intake import Admission, Admissions, Deaths
from holdtrue.rules.engine.selection import Selection
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Window
from holdtrue.rules.plan.planner import admission_tests
from holdtrue.tables import Array, Column, GrowingColumn, Kind, missing_column

_NO_ROWS = np.empty(0, np.int64)


class Instants:
    """The timekeeper of `check`. Its clock is the records' own, in microseconds."""

    def __init__(self, formulas: Iterable[Formula]) -> None:
        self.windows = {v.window: Lifetimes(v.window) for formula in formulas for v in formula.variables}

    def admit(self, source: Source, everything: Selection) -> Admissions:
        for window, lifetimes in self.windows.items():
            if window.source is source:
                yield window, lifetimes.admit(everything)

    def advance(self, horizon: int) -> None:
        for lifetimes in self.windows.values():
            lifetimes.advance(horizon)


class Lifetimes:
    def __init__(self, window: Window) -> None:
        self._window, self._extent = window, window.extent
        self._tests = admission_tests(window)
        self.admitted = 0
        self._waiting = _NO_ROWS  # the times at which admitted rows are yet to enter
        # The rows that `last` still counts.
        self._positions, self._times, self._keys = _NO_ROWS, _NO_ROWS, missing_column(0)
        self.counted = _NO_ROWS  # their numbers

    @property
    def not_yet_due(self) -> int:
        return len(self._waiting)

    def admit(self, rows: Selection) -> Admission:
        rows = rows.passing(self._tests)
        self.admitted += len(rows)
        if self._extent.after:
            self._waiting = np.concatenate([self._waiting, self.born(rows)])
        deaths = self._count(rows, self._extent.last) if self._extent.last and len(rows) else None
        return Admission(rows, self.born, self._extent.expiry, deaths)

    def advance(self, horizon: int) -> None:
        if self._extent.after:
            self._waiting = self._waiting[np.searchsorted(self._waiting, horizon) :]

    def born(self, rows: Selection) -> Array:
        if not self._window.source.timed:
            return np.full(len(rows), -FOREVER)
        return rows.times + self._extent.after if self._extent.after else rows.times

    def _count(self, rows: Selection, last: int) -> Deaths:
        positions, times = (
            np.concatenate([self._positions, rows.positions]),
            np.concatenate([self._times, rows.times]),
        )
        keys = GrowingColumn(self._keys)
        keys.extend(rows.column(self._window.per) if self._window.per else missing_column(len(rows)))
        groups = _groups(keys.column)
        order = np.argsort(groups, kind="stable")
        earlier, later = order[:-last], order[last:]
        same = groups[earlier] == groups[later]
        pushed_at = np.full(len(times), FOREVER)
        pushed_at[earlier[same]] = times[later[same]]
        expiry = self._extent.expiry(times)  # a window that counts has no delay
        young = expiry is None or expiry > times[-1]
        kept = np.flatnonzero((pushed_at == FOREVER) & young)
        self._positions, self._times, self._keys = positions[kept], times[kept], keys.column.take(kept)
        self.counted = np.concatenate([self.counted, rows.numbers])[kept]
        pushed = pushed_at < FOREVER
        return Deaths(positions[pushed], pushed_at[pushed])


def _groups(keys: Column) -> Array:
    """Values that are equal exactly where the keys are."""
    if keys.kind is Kind.TEXT:
        return keys.text.distinct()[1]
    if keys.kind is not Kind.OBJECT:
        return keys.array
    seen: dict[object, int] = {}
    hashable = ((repr(key),) if isinstance(key, list | dict | set) else key for key in keys.tolist())
    return np.array([seen.setdefault(key, len(seen)) for key in hashable])
