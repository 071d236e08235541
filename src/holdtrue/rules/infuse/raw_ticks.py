"""The timekeeper for raw records. Each change gets a tick of its own, in INFUSE's order.

A record first expires every entry whose deadline has come, and then enters its patterns in the order of the file.
Ticks only have to ascend, so each record reserves two for every pattern: one to make room, and one to enter.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from holdtrue.rules.infuse.patterns import Pattern
from holdtrue.tables import Array

_FINAL_FLUSH = 24 * 3600 * 10**6
_NOTHING = np.empty(0, np.int64)


class Deaths(NamedTuple):
    numbers: Array  # of the contexts that leave a pattern
    ticks: Array


class TimeWentBack(Exception):
    """The patterns were promised to expire in order, and may not."""


class RawTicks:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.windows = patterns
        self.horizon = 1  # the next tick
        self._reserved = 2 * max((pattern.place for pattern in patterns), default=0) + 2
        self._latest: int | None = None
        self._first_ticks = _NOTHING
        # By the pattern's place in the file: the numbers of its contexts, and their deadlines.
        self._held, self._deadlines = [_NOTHING] * len(patterns), [_NOTHING] * len(patterns)
        # INFUSE breaks a tie of deadlines by the pattern's id without its first four characters, "pat_".
        endings = {at: pattern.name[4:] for at, pattern in enumerate(patterns) if pattern.freshness is not None}
        self._expiring = sorted(endings, key=endings.__getitem__)
        self._ranks = np.unique([endings[at] for at in self._expiring], return_inverse=True)[1]

    def take(self, numbers: Array, times: Array, matched: Sequence[Array]) -> tuple[Array, dict[Pattern, Deaths]]:
        """`matched` has the indexes of the records that enter each pattern. Return each record's first tick."""
        went_back = (self._latest is not None and times[0] < self._latest) or (times[1:] < times[:-1]).any()
        if went_back and any(pattern.in_order and pattern.freshness is not None for pattern in self.windows):
            raise TimeWentBack
        self._latest = int(times[-1])
        self._first_ticks, deaths = self._expire(_Arrivals(numbers, times), dict(enumerate(matched)))
        for at, (pattern, rows) in enumerate(zip(self.windows, matched, strict=True)):
            if pattern.most:
                deaths[at] = self._make_room(
                    at, pattern.most, numbers[rows], self._first_ticks[rows] + pattern.extent.after
                )
        return self._first_ticks, {self.windows[at]: dying for at, dying in deaths.items()}

    def record_at(self, tick: int) -> int:
        """The index, in the latest batch, of the record that caused a change."""
        return int(np.searchsorted(self._first_ticks + self._reserved, tick, "right"))

    def flush(self) -> Mapping[Pattern, Deaths]:
        """The end of the input is like a record a day after the last."""
        deaths = (
            {}
            if self._latest is None
            else self._expire(_Arrivals(_NOTHING, np.array([self._latest + _FINAL_FLUSH])), {})[1]
        )
        return {self.windows[at]: dying for at, dying in deaths.items()}

    def _make_room(self, at: int, most: int, entering: Array, births: Array) -> Deaths:
        numbers = np.concatenate([self._held[at], entering])
        leaving, self._held[at] = numbers[:-most], numbers[-most:]
        return Deaths(leaving, births[len(births) - len(leaving) :] - 1)

    def _expire(self, arrivals: _Arrivals, matched: Mapping[int, Array]) -> tuple[Array, dict[int, Deaths]]:
        """The tick at which each record starts to enter patterns, and the contexts that expire meanwhile."""
        times = arrivals.times
        gone = {at: self._take_due(at, matched.get(at), arrivals) for at in self._expiring}
        numbers, deadlines, records = (np.concatenate([_NOTHING, *(g[k] for g in gone.values())]) for k in range(3))
        sizes = [len(due[0]) for due in gone.values()]
        # The entries lie in order of pattern and arrival, which a stable sort keeps, unless two ids end alike.
        ties = [numbers, np.repeat(self._ranks, sizes)] if len(set(self._ranks)) < len(sizes) else []
        order = np.lexsort([*ties, deadlines, records])
        reserved = self._reserved
        ticks = records * reserved
        ticks[order] += np.arange(self.horizon, self.horizon + len(order))
        first_ticks = self.horizon + np.cumsum(np.bincount(records, minlength=len(times)) + reserved) - reserved
        self.horizon = int(first_ticks[-1]) + reserved
        parts = zip(gone.items(), np.split(ticks, np.cumsum(sizes, dtype=int)), strict=False)
        return first_ticks, {at: Deaths(due[0], part) for (at, due), part in parts if len(part)}

    def _take_due(self, at: int, rows: Array | None, arrivals: _Arrivals) -> tuple[Array, Array, Array]:
        """The numbers and deadlines of a pattern's contexts that expire, and the record that expires each."""
        numbers, deadlines = self._held[at], self._deadlines[at]
        records = arrivals.peaks.searchsorted(deadlines)
        if rows is not None and len(rows):
            freshness = self.windows[at].freshness or 0
            numbers = np.concatenate([numbers, arrivals.numbers[rows]])
            deadlines = np.concatenate([deadlines, arrivals.times[rows] + freshness])
            records = np.concatenate([records, arrivals.expiring(rows, freshness)])
        due = records < len(arrivals.times)
        self._held[at], self._deadlines[at] = numbers[~due], deadlines[~due]
        return numbers[due], deadlines[due], records[due]


class _Arrivals:
    """The times of one batch, which need not ascend."""

    def __init__(self, numbers: Array, times: Array) -> None:
        self.numbers, self.times, self.peaks = numbers, times, np.maximum.accumulate(times)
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


def _first_at_least(values: Array, starts: Array, bounds: Array) -> Array:
    """For each start, the first index from there whose value reaches the bound, or else `len(values)`."""
    maxima = [np.append(values, np.iinfo(np.int64).max)]  # level k: over 2**k values from each index
    while (width := 1 << (len(maxima) - 1)) < len(values):
        maxima.append(np.maximum(maxima[-1], np.append(maxima[-1][width:], maxima[-1][-1:].repeat(width))))
    for level in reversed(range(len(maxima))):
        starts = starts + ((maxima[level][starts] < bounds).astype(np.int64) << level)
    return starts
