"""How the rows of a trace become steps.

Without time stamps, each row is a step. With them, a step is a microsecond, so that times count exactly. Only a
requirement that counts cycles or reads previous values gets cycles for steps: those of the cycle time if one is
given, and else the time stamps one by one.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Literal, TypeAlias

import numpy as np

from holdtrue.core import DataError, Location
from holdtrue.expr import show_duration
from holdtrue.requirements.language.formulas import FIRST, Before
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.traces.findings import Moment
from holdtrue.requirements.traces.following import Activations
from holdtrue.requirements.traces.records import Records, location_of
from holdtrue.requirements.traces.waves import Wave
from holdtrue.tables import MICROSECOND, Array, from_micros

Step: TypeAlias = Literal["row", "microsecond", "cycle", "time stamp"]


def step_for(row: Requirement, sheet: Sheet) -> Step:
    """Choose the step of a requirement on a trace with time stamps."""
    reads_previous = row.earlier_numbers or any(isinstance(part, Before) and part != FIRST for part in row.parts)
    if row.in_time or not (row.timed or row.derived or reads_previous):
        return "microsecond"
    return "cycle" if sheet.cycle else "time stamp"


class Instants:
    """Rows with one time stamp are one instant. But no value is lost: if one changes again, it does so 1 µs later."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[int, object]] = {}  # each signal's latest time stamp and value
        self._stamp: int | None = None
        self._instant = 0
        self.is_complete = False  # the last instant has been judged, so any further change comes after it

    def of(self, records: Records) -> Array:
        times = records.times
        assert times is not None
        again = np.zeros(len(times), bool)
        for name, (positions, values) in records.values.items():
            own = times[positions]
            again[positions[1:][(own[1:] == own[:-1]) & (values[1:] != values[:-1])]] = True
            stamp, value = self._last.get(name, (None, None))
            again[positions[0]] |= own[0] == (self._stamp if self.is_complete else stamp) and value != values[0]
            self._last[name] = int(own[-1]), values[-1]
        instants = times
        if again.any():
            counts = np.append(0, again.cumsum())
            instants = times + counts[1:] - counts[times.searchsorted(times)]
        if self._stamp is not None and self._instant > self._stamp:
            carried = np.where(times == self._stamp, self._instant - self._stamp, 0)
            instants = np.maximum(instants + carried, self._instant)
        instants = np.maximum.accumulate(instants)
        self._stamp, self._instant = int(times[-1]), int(instants[-1])
        return instants


class Clock:
    """Keeps the signals' values from window to window, and the rows that open activations may still have to name."""

    def __init__(self, step: Step, sheet: Sheet, names: Iterable[str], *, has_dates: bool) -> None:
        self.step, self._names, self._has_dates = step, set(names), has_dates
        self._length = (sheet.cycle or timedelta()) // MICROSECOND if step == "cycle" else 1
        self.counting: Requirement | None = None  # one that takes the time stamps for cycles, which must then be even
        self._origin = self._gap = 0
        self._files: Sequence[str] = ()
        self._steps = self._rows = self._places = self._times = np.zeros(0, np.int64)
        self.end = 0  # the steps before it are complete
        self.waves: dict[str, Wave] = {}
        self.first_known: dict[str, int] = {}
        self.first_change: dict[str, int] = {}

    def take(self, records: Records, times: Array) -> None:
        """Take rows with their instants. The last step stays open, for further rows may belong to it."""
        if not len(self._steps):
            self._origin = int(times[0])
        self._files = max(self._files, records.files, key=len)
        steps = self._steps_at(records, times)
        for name, wave in self.waves.items():
            if len(wave.steps) > 1:
                self.waves[name] = wave.within(self.end, self.end + 1)
        for name in self._names & records.values.keys():
            positions, values = records.values[name]
            own = np.maximum(steps[positions], self.end)  # what is written for a complete step changes nothing
            if earlier := self.waves.get(name):
                own, values = np.append(earlier.steps, own), np.append(earlier.values, values)
            self.waves[name] = wave = Wave.of(own, values)
            self.first_known.setdefault(name, int(own[0]))
            if len(wave.steps) > 1:
                self.first_change.setdefault(name, int(wave.steps[1]))
        self._steps, self._rows = np.append(self._steps, steps), np.append(self._rows, records.rows)
        self._places, self._times = np.append(self._places, records.places), np.append(self._times, times)
        self.end = max(self.end, int(steps[-1]))

    def close(self) -> None:
        """Take the last step as complete."""
        self.end = int(self._steps[-1]) + 1 if len(self._steps) else 0

    def _steps_at(self, records: Records, times: Array) -> Array:
        steps: Array = (times - self._origin + self._length // 2) // self._length
        if self.step != "time stamp":
            return steps
        gaps = np.diff(times, prepend=self._times[-1] if len(self._times) else times[0])
        if self.counting and gaps.any():
            self._gap = self._gap or int(gaps[gaps > 0][0])
            if (uneven := (gaps > 0) & (2 * np.abs(gaps - self._gap) >= self._gap)).any():
                position = int(uneven.argmax())
                apart = " and ".join(show_duration(MICROSECOND * int(gap)) for gap in (self._gap, gaps[position]))
                message = f"row {records.rows[position]}: {self.counting.id} counts cycles, but rows are {apart} apart"
                hint = "give --cycle; or --no-time, if each row is one cycle all the same"
                raise DataError(message, records.location(position), hint)
        return np.asarray((gaps > 0).cumsum() + (self._steps[-1] if len(self._steps) else 0))

    def micros(self, steps: Array) -> Array:
        return self._times[self._index(steps)] if self.step == "time stamp" else self._origin + steps * self._length

    def moments(self, steps: Array) -> list[Moment]:
        rows = self._rows[self._index(steps)].tolist()
        if self.step == "row":
            return list(map(Moment, rows))
        times = zip(rows, self.micros(steps).tolist(), strict=True)
        return [Moment(row, from_micros(time) if self._has_dates else time / 10**6) for row, time in times]

    def moment(self, step: int | None) -> Moment | None:
        return None if step is None else self.moments(np.array([step]))[0]

    def locations(self, steps: Array) -> list[Location | None]:
        return [location_of(self._files, place) for place in self._places[self._index(steps)].tolist()]

    def forget(self, pending: Iterable[Activations]) -> None:
        """Forget the rows that no open activation was triggered on, except the first and the last."""
        size, marks = len(self._steps), np.zeros(len(self._steps) + 1, np.int64)
        for each in pending:
            np.add.at(marks, self._index(each.starts), 1)
            np.add.at(marks, self._index(each.ends - 1) + 1, -1)
        kept = marks[:size].cumsum() > 0
        kept[[int(self._index(np.zeros(1))[0]), -1]] = True
        self._steps, self._rows, self._places, self._times = (
            column[kept] for column in (self._steps, self._rows, self._places, self._times)
        )

    def _index(self, steps: Array) -> Array:
        return self._steps.searchsorted(steps, "right") - 1
