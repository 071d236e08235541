"""Local times in the hour that daylight saving repeats or skips.

A log in time order goes through the repeated hour twice, so its clock steps back once: that tells the two apart.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct, field

from holdtrue.core import DataError, Location
from holdtrue.tables.columns.column import Column
from holdtrue.tables.columns.text import Array
from holdtrue.tables.conventions import how_to_say
from holdtrue.tables.values.convert import Misfit
from holdtrue.tables.values.times import ClockChange

_REMEMBERED = 10_000  # times, to count the records that share one
_HOW_TO_SAY = how_to_say("repeated_hour", "first", "second")


class _Run(Struct):
    """Consecutive records in one repeated hour."""

    warning: str
    location: Location | None
    is_falling: bool  # the newest record comes first
    latest: int  # as in the first of the two hours
    equal_to_come: int  # an hourly log shows no step, but has twice as many records at this time as an hour away
    jitter: int = 0  # a feed may be out of order, so a step back of no more than this is none
    steps: int = 0
    is_hourly: bool = False

    def step_to(self, time: int) -> None:
        self.equal_to_come -= 1
        has_turned = time > self.latest if self.is_falling else time < self.latest - self.jitter
        is_hourly_step = time == self.latest and self.equal_to_come == 0
        # If other times follow such a step, the log is sorted by local time, and has the two hours interleaved.
        self.steps += has_turned or is_hourly_step or (self.is_hourly and time != self.latest)
        self.is_hourly |= is_hourly_step
        self.equal_to_come = self.equal_to_come if time == self.latest else 0
        self.latest = time


class ClockChanges(Struct):
    """The clock changes of one column, whose raw batches come in order."""

    name: str
    stated: str | None
    is_feed: bool = False  # what has been read cannot be taken back, so a doubt is a warning
    warnings: dict[str, str] = field(default_factory=dict)
    _before: Array = field(default_factory=lambda: np.empty(0, np.int64))
    _run: _Run | None = None

    def settle(self, column: Column, cells: Sequence[Misfit], place: Callable[[int], Location | None]) -> Column:
        """`cells` are those in such hours. In `column` they are read with the offset from before the change."""
        rows = np.flatnonzero(column.present())
        times, settled = np.concatenate([self._before, column.array[rows]]), column.array.copy()
        position = len(self._before)
        for cell in cells:
            assert cell.change
            warning = f"field {self.name!r}: {cell.value!r:.80} {cell.reason}"
            if cell.change.shift < 0:
                self.warnings.setdefault("skipped", f"{warning}; it is read as if the clocks had not yet gone forward")
                continue
            own = len(self._before) + int(np.searchsorted(rows, cell.index))
            if self._run and (own > position or abs(times[own] - self._run.latest) >= cell.change.shift):
                self.end_run(int(times[position]))
            position = own + 1
            if self._is_second(times[:position], cell.change, warning, place(cell.index)):
                settled[cell.index] += cell.change.shift
        if position < len(times):
            self.end_run(int(times[position]))
        self._before = times[-_REMEMBERED:].copy()
        return Column(column.kind, settled, column.status)

    def _is_second(self, times: Array, change: ClockChange, warning: str, location: Location | None) -> bool:
        """Whether the last of `times` is in the second of the two hours."""
        if self.stated:
            return self.stated == "second"
        time, before = int(times[-1]), times[:-1]
        if self._run:
            self._run.step_to(time)
        else:
            is_falling = bool(len(before) and before[-1] > time)
            an_hour_away = before[-_REMEMBERED:] == time + change.shift * (2 if is_falling else -1)
            self._run = _Run(warning, location, is_falling, time, int(np.count_nonzero(an_hour_away)))
            if self.is_feed:
                self._run.is_falling, self._run.jitter = False, change.shift // 2 - 1  # half-hourly logs step by half
                advice = f"it is read as the first until the times step back, unless you give {_HOW_TO_SAY}"
                self.warnings.setdefault("repeated", f"{warning}; {advice}")
        return bool(self._run.steps) != self._run.is_falling

    def note_step_back(self) -> None:
        """Count a step back that came before the records that were read."""
        if self._run:
            self._run.steps += 1

    def end_run(self, following: int | None = None) -> None:
        if self.is_feed and following is None:  # its next batch may go on in the same hour
            return
        run, self._run = self._run, None
        if run is None or self.is_feed:
            return
        if run.steps != 1 or (following is not None and (following < run.latest) != run.is_falling):
            message = f"{run.warning}, and the order of the records does not show which is meant"
            raise DataError(message, run.location, f"write the times with their offsets, or give {_HOW_TO_SAY}")
