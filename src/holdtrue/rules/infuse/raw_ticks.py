"""The timekeeper for raw records. Each change gets a tick of its own, in INFUSE's order.

A record first expires every entry whose deadline has come, and then enters its patterns in the order of the file.
Ticks only have to ascend, so each record reserves two for every pattern: one to make room, and one to enter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from holdtrue.rules.engine.intake import Admission, Admissions, Deaths
from holdtrue.rules.engine.selection import Selection
from holdtrue.rules.infuse.patterns import Pattern
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Const, Window
from holdtrue.rules.plan.planner import admission_tests
from holdtrue.tables import Array

_FINAL_FLUSH = 24 * 3600 * 10**6
_NOTHING = np.empty(0, np.int64)


class TimeWentBack(Exception):
    """The patterns were promised to expire in order, and may not."""


class RawTicks:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.windows = patterns
        self.horizon = 1  # the next tick
        self._tests = [admission_tests(pattern) for pattern in patterns]
        self._latest: int | None = None
        self._first_ticks = _NOTHING
        # By the pattern's place in the file: the positions of its contexts, and their deadlines.
        self._held, self._deadlines = [_NOTHING] * len(patterns), [_NOTHING] * len(patterns)
        # INFUSE breaks a tie of deadlines by the pattern's id without its first four characters, "pat_".
        endings = {at: pattern.name[4:] for at, pattern in enumerate(patterns) if pattern.freshness is not None}
        self._expiring = sorted(endings, key=endings.__getitem__)
        self._ranks = np.unique([endings[at] for at in self._expiring], return_inverse=True)[1]

    def admit(self, source: Source, everything: Selection) -> Admissions:
        times = everything.times
        went_back = (self._latest is not None and times[0] < self._latest) or (times[1:] < times[:-1]).any()
        if went_back and any(pattern.in_order and pattern.freshness is not None for pattern in self.windows):
            raise TimeWentBack
        self._latest = int(times[-1])
        matched = [everything.passing(tests) for tests in self._tests]
        first_ticks, deaths = self._expire(times, dict(enumerate(matched)))
        self._first_ticks = first_ticks
        for at, rows in enumerate(matched):
            born = partial(_births, first_ticks, 2 * at + 1)
            if most := self.windows[at].most:
                deaths[at] = self._make_room(at, most, rows, born(rows))
            if rows.failed:
                self._tests[at] = [Const(False)]  # its rules end with this batch
            if len(rows) or rows.raised or rows.failed or at in deaths:
                yield self.windows[at], Admission(rows, born, None, deaths.get(at))

    def record_at(self, tick: int) -> int:
        """The index, in the latest batch, of the record that caused a change."""
        return int(np.searchsorted(self._first_ticks + 2 * len(self.windows), tick, "right"))

    def flush(self) -> Mapping[Window, Deaths]:
        """The end of the input is like a record a day after the last."""
        deaths = {} if self._latest is None else self._expire(np.array([self._latest + _FINAL_FLUSH]), {})[1]
        return {self.windows[at]: dying for at, dying in deaths.items()}

    def _make_room(self, at: int, most: int, rows: Selection, births: Array) -> Deaths:
        positions = np.concatenate([self._held[at], rows.positions])
        leaving, self._held[at] = positions[:-most], positions[-most:]
        return Deaths(leaving, births[len(births) - len(leaving) :] - 1)

    def _expire(self, times: Array, matched: Mapping[int, Selection]) -> tuple[Array, dict[int, Deaths]]:
        """The tick at which each record starts to enter patterns, and the contexts that expire meanwhile."""
        arrivals = _Arrivals(times)
        gone = {at: self._take_due(at, matched.get(at), arrivals) for at in self._expiring}
        positions, deadlines, records = (np.concatenate([_NOTHING, *(g[k] for g in gone.values())]) for k in range(3))
        sizes = [len(due[0]) for due in gone.values()]
        # The entries lie in order of pattern and arrival, which a stable sort keeps, unless two ids end alike.
        ties = [positions, np.repeat(self._ranks, sizes)] if len(set(self._ranks)) < len(sizes) else []
        order = np.lexsort([*ties, deadlines, records])
        reserved = 2 * len(self.windows)
        ticks = records * reserved
        ticks[order] += np.arange(self.horizon, self.horizon + len(order))
        first_ticks = self.horizon + np.cumsum(np.bincount(records, minlength=len(times)) + reserved) - reserved
        self.horizon = int(first_ticks[-1]) + reserved
        parts = zip(gone.items(), np.split(ticks, np.cumsum(sizes, dtype=int)), strict=False)
        return first_ticks, {at: Deaths(due[0], part) for (at, due), part in parts if len(part)}

    def _take_due(self, at: int, rows: Selection | None, arrivals: _Arrivals) -> tuple[Array, Array, Array]:
        """The positions and deadlines of a pattern's contexts that expire, and the record that expires each."""
        positions, deadlines = self._held[at], self._deadlines[at]
        records = arrivals.peaks.searchsorted(deadlines)
        if rows is not None and len(rows):
            freshness = self.windows[at].freshness or 0
            positions = np.concatenate([positions, rows.positions])
            deadlines = np.concatenate([deadlines, rows.times + freshness])
            records = np.concatenate([records, arrivals.expiring(rows.rows, freshness)])
        due = records < len(arrivals.times)
        self._held[at], self._deadlines[at] = positions[~due], deadlines[~due]
        return positions[due], deadlines[due], records[due]


class _Arrivals:
    """The times of one batch, which need not ascend."""

    def __init__(self, times: Array) -> None:
        self.times, self.peaks = times, np.maximum.accumulate(times)
        self._known: dict[int, Array] = {}  # by freshness, which many patterns share

    def expiring(self, records: Array, freshness: int) -> Array:
        """For each record, the first later one that is at least so much younger, or else the number of records."""
        known = self._known.get(freshness)
        if known is None:
            known = self._known[freshness] = np.zeros(len(self.times), np.int64)
        if len(new := records[known[records] == 0]):
            deadlines = self.times[new] + freshness
            found = self.peaks.searchsorted(deadlines)
            if (too_soon := found <= new).any():
                found[too_soon] = _first_at_least(self.times, new[too_soon] + 1, deadlines[too_soon])
            known[new] = found
        return known.take(records)


def _births(first_ticks: Array, offset: int, rows: Selection) -> Array:
    ticks: Array = first_ticks[rows.rows] + offset
    return ticks


def _first_at_least(values: Array, starts: Array, bounds: Array) -> Array:
    """For each start, the first index from there whose value reaches the bound, or else `len(values)`."""
    maxima = [np.append(values, np.iinfo(np.int64).max)]  # level k: over 2**k values from each index
    while (width := 1 << (len(maxima) - 1)) < len(values):
        maxima.append(np.maximum(maxima[-1], np.append(maxima[-1][width:], maxima[-1][-1:].repeat(width))))
    for level in reversed(range(len(maxima))):
        starts = starts + ((maxima[level][starts] < bounds).astype(np.int64) << level)
    return starts
