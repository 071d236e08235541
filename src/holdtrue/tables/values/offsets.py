"""A zone's offsets from UTC, as a table that NumPy and machine code can look times up in."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from datetime import timedelta, tzinfo
from functools import lru_cache

import numpy as np

from holdtrue.tables.columns.column import MICROSECOND, from_micros
from holdtrue.tables.columns.text import Array

OFFSET_STEP = 1 << 38  # microseconds, or three days. Since 1970, no zone has changed twice within six.
_STEPS = 11_000  # up to the year 2065


@dataclass(frozen=True)
class _Zone:
    zone: tzinfo = field(hash=False)  # dateutil's have no hash

    def offset(self, micros: int) -> int:
        return (from_micros(micros).astimezone(self.zone).utcoffset() or timedelta()) // MICROSECOND


def offset_table(zone: tzinfo) -> Array:
    """For each step from 1970 on: a time, and the offsets before it and from then on."""
    return _table(_Zone(zone))


@lru_cache(maxsize=64)
def _table(zone: _Zone) -> Array:
    at, ends = zone.offset, range(0, (_STEPS + 1) * OFFSET_STEP, OFFSET_STEP)
    offsets = np.array(list(map(at, ends)), np.int64)
    table = np.column_stack([ends[:-1], offsets[:-1], offsets[1:]])
    for step in np.flatnonzero(np.diff(offsets)).tolist():
        seconds = range(ends[step] - ends[step] % 10**6, ends[step + 1] + 1, 10**6)
        table[step, 0] = seconds[bisect_left(seconds, True, key=lambda time: at(time) != offsets[step])]
    return table


def offsets_at(micros: Array, zone: tzinfo) -> Array:
    steps = micros // OFFSET_STEP
    changes, before, after = offset_table(zone).take(steps, axis=0, mode="clip").T
    offsets: Array = np.where(micros < changes, before, after)
    unlisted = np.flatnonzero((steps < 0) | (steps >= _STEPS))
    distinct, which = np.unique(micros[unlisted], return_inverse=True)
    offsets[unlisted] = np.array(list(map(_Zone(zone).offset, distinct.tolist())), np.int64)[which]
    return offsets
