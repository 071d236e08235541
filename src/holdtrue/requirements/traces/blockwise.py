"""The monitor for blocks of rows, with or without time stamps. Its memory does not grow with the trace."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from holdtrue.core import Finding
from holdtrue.requirements.language.formulas import longest_timer, look_back
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.traces.clocks import Clock, Instants, Step, step_for
from holdtrue.requirements.traces.findings import Moment, Tally, Violation, closing_findings
from holdtrue.requirements.traces.following import Failures, Follower, spread
from holdtrue.requirements.traces.records import Records
from holdtrue.requirements.traces.waves import Window, union
from holdtrue.tables import Array, from_micros

# The stretches around a violation in which nothing changes: the first and last row or microsecond, and the values.
Excerpt: TypeAlias = list[tuple[int, int, dict[str, Any]]]

_FIRST_VALUES_WITHIN = 10**6  # microseconds: a logger writes the values with which it starts one after another
_STEPS_AROUND, _CHANGES_AT_EACH_END = 3, 13


class BlockwiseMonitor:
    """At most `limit` violations of each requirement are listed, and so many get `excerpts`. All are counted."""

    def __init__(
        self, sheet: Sheet, *, is_timed: bool, has_dates: bool = True, limit: int | None = None, excerpts: int = 0
    ) -> None:
        self._sheet, self._has_dates = sheet if is_timed else sheet.in_cycles(), has_dates
        self._instants = Instants() if is_timed else None
        self._signals, self._rows = sheet.logged, 0
        self._span: tuple[int, int] | None = None
        self.excerpts: dict[tuple[str, int, object], Excerpt] = {}  # by id, row and time
        groups: dict[Step, list[Requirement]] = {}
        for row in sheet.rows:
            if not sheet.why_unknown(row):
                groups.setdefault(step_for(row, sheet) if is_timed else "row", []).append(row)
        self._clocks: dict[Clock, list[_Judge]] = {}
        for step, rows in groups.items():
            clock = Clock(step, sheet, (name for row in rows for name in row.logged), has_dates=has_dates)
            clock.counting = next((row for row in rows if row.timed), None)
            self._clocks[clock] = [_Judge(row, sheet, clock, limit, excerpts, self.excerpts) for row in rows]

    def feed(self, records: Records, *, is_complete: bool = False) -> list[Finding]:
        """Take rows in order of time. With `is_complete`, no later row belongs to the instant of the last."""
        times = self._instants.of(records) if self._instants else np.arange(len(records.rows)) + self._rows
        self._rows += len(records.rows)
        self._span = self._span[0] if self._span else int(times[0]), int(times[-1])
        last = len(times) - 1
        is_complete |= sum(positions[-1] == last for positions, _ in records.values.values()) == len(self._signals)
        if self._instants:
            self._instants.is_complete = is_complete
        for clock in self._clocks:
            clock.take(records, times)
            if is_complete and clock.step != "cycle":
                clock.close()
        return self._violations(at_once=False)

    def finish(self) -> list[Finding]:
        for clock in self._clocks:
            clock.close()
        return self._violations(at_once=True)

    def status(
        self,
        warnings: tuple[str, ...] = (),
        unreliable: Mapping[str, int] | None = None,
        *,
        require_triggers: bool = False,
    ) -> list[Finding]:
        """A requirement is unknown if it reads an `unreliable` signal: one with a value of bad quality, in that row."""
        judges = {judge.row: judge for judges in self._clocks.values() for judge in judges}
        tallies = [judges[row].tally() if row in judges else Tally(row) for row in self._sheet.rows]
        for name, row in (unreliable or {}).items():
            reason = f"the log gives {name!r} a bad quality or NaN in row {row}, so its value there is not known"
            tallies = [replace(each, unchecked=reason) if name in each.requirement.logged else each for each in tallies]
        sheet, span = replace(self._sheet, warnings=(*self._sheet.warnings, *warnings)), None
        if self._instants and self._span:
            first, last = (Moment(0, from_micros(time) if self._has_dates else time / 10**6) for time in self._span)
            span = first, last
        return closing_findings(sheet, tallies, self._rows, span, require_triggers=require_triggers)

    def _violations(self, *, at_once: bool) -> list[Finding]:
        found: list[Violation] = []
        for clock, judges in self._clocks.items() if self._rows else ():
            found += (violation for judge in judges for violation in judge.advance(at_once=at_once))
            clock.forget(judge.follower.pending for judge in judges if judge.follower)
        found.sort(key=_order)
        return [violation.finding() for violation in found]


def _order(violation: Violation) -> Any:
    return violation.failure.row if violation.failure.time is None else violation.failure.time


class _Judge:
    """Follows one requirement from the first step on which all its signals have a value."""

    def __init__(
        self, row: Requirement, sheet: Sheet, clock: Clock, limit: int | None, drawn: int, excerpts: dict[Any, Excerpt]
    ) -> None:
        self.row, self._sheet, self._clock = row, sheet, clock
        self._followed = (row.in_time or row) if clock.step == "microsecond" else row
        self._limit, self._drawn, self._excerpts = limit, drawn, excerpts
        self._settling = look_back(*self._followed.formulas) + longest_timer(self._followed.trigger) + 1
        self._has_deadlines = bool(longest_timer(*self._followed.formulas))
        self.follower: Follower | None = None
        self._violations, self._last_failure, self._last_change = 0, -2, 0
        self._first_doubt: Moment | None = None
        self._unchecked: str | None = None

    def tally(self) -> Tally:
        clock, follower = self._clock, self.follower
        if follower is None:
            missing = [name for name in self.row.logged if name not in clock.first_known]
            if calls := [name for name in missing if name in self.row.calls]:
                return Tally(self.row, unchecked=self.row.without(calls))
            return Tally(self.row, unchecked=f"no value came for {missing[0]!r}" if missing else None)
        triggers, pending = follower.triggers, int(follower.pending.counts.sum())
        if clock.step != "row":
            triggers, pending = follower.stretches_triggered, min(pending, 1)
        owed_since, doubt = clock.moment(follower.first_owed), self._first_doubt
        return Tally(
            self.row, triggers, self._violations, pending, owed_since, doubt, follower.may_end, self._unchecked
        )

    def advance(self, *, at_once: bool) -> list[Violation]:
        clock, names, is_new = self._clock, self.row.logged, self.follower is None
        if self.follower is None:
            start = max((clock.first_known.get(name, clock.end) for name in names), default=0)
            if start >= clock.end:
                return []
            self.follower = Follower(self._followed, self._sheet.semantics, self._sheet.first_step, start)
            self._last_change = start
        follower, start = self.follower, self.follower.start
        self._last_change = max([self._last_change, *(int(clock.waves[name].steps[-1]) for name in names)])
        if start >= clock.end or (not at_once and self._is_at_rest(follower)):
            return []
        failures, window = follower.advance(
            {name: clock.waves[name].within(start, clock.end) for name in names}, clock.end
        )
        self._first_doubt = self._first_doubt or clock.moment(follower.first_doubt)
        if is_new and start:
            self._unchecked = self._why_the_start_matters(start, follower)
        return list(self._listed(failures, window)) if len(failures.firsts) else []

    def _is_at_rest(self, follower: Follower) -> bool:
        """On a feed, most messages are about other signals. Then these steps can wait, for nothing happens in them."""
        is_waiting = self._has_deadlines and len(follower.pending.starts) > 0
        is_settled = follower.start > self._last_change + self._settling
        return self._clock.step != "row" and is_settled and not is_waiting and not self.row.derived

    def _why_the_start_matters(self, start: int, follower: Follower) -> str | None:
        clock, names = self._clock, self.row.logged
        first, known = clock.micros(np.array([0, start]))
        has_changed = any(clock.first_change.get(name, start + 1) <= start for name in names)
        if not (has_changed or (follower.first_trigger == start and known - first > _FIRST_VALUES_WITHIN)):
            return None
        late = max(names, key=clock.first_known.__getitem__)
        return f"{late!r} has its first value {clock.moment(start)}, so the time before could not be judged"

    def _listed(self, failures: Failures, window: Window) -> Iterator[Violation]:
        failures = Failures(*(column[np.lexsort((failures.triggers, failures.firsts))] for column in failures))
        reached = np.maximum.accumulate(np.append(self._last_failure, failures.lasts))
        before, self._last_failure = self._violations, int(reached[-1])
        room = None if self._limit is None else max(self._limit - before, 0)
        if self._clock.step == "row":
            self._violations += int(np.maximum(failures.lasts - np.maximum(failures.firsts - 1, reached[:-1]), 0).sum())
            if room == 0:
                return
            triggers, steps, late, counts = (column[:room] for column in _row_by_row(failures, room))
            activations = counts.tolist()
        else:
            new = np.flatnonzero(failures.firsts > reached[:-1] + 1)
            self._violations += len(new)
            triggers, steps, late = (
                column[new[:room]] for column in (failures.triggers, failures.firsts, failures.late)
            )
            activations = [None] * len(steps)
        clock, names = self._clock, self.row.signals
        columns = (window.signals[name].at(steps).tolist() for name in names)
        rows = zip(
            clock.moments(triggers),
            clock.moments(steps),
            late.tolist(),
            activations,
            clock.locations(steps),
            *columns,
            strict=True,
        )
        for index, (trigger, failure, is_late, count, place, *values) in enumerate(rows):
            if before + index < self._drawn:
                excerpt = self._excerpt(window, int(triggers[index]), int(steps[index]))
                self._excerpts[self.row.id, failure.row, failure.time] = excerpt
            yield Violation(self.row, trigger, failure, is_late, count, dict(zip(names, values, strict=True)), place)

    def _excerpt(self, window: Window, trigger: int, failure: int) -> Excerpt:
        """Collect the signals around a violation. What lies before the window, or amid many changes, has no values."""
        clock, names = self._clock, self.row.signals
        first, end = max(trigger - _STEPS_AROUND, window.start), min(failure + _STEPS_AROUND + 1, window.end)
        if clock.step != "row":  # up to the next change, which shows how late a reaction came
            later = (
                int(step) for name in names for step in window.signals[name].within(failure, window.end).steps[1:2]
            )
            end = max(end, min(later, default=0) + 1)
        steps = union([np.array([first]), *(window.signals[name].within(first, end).steps for name in names)])
        is_shortened = len(steps) > 2 * _CHANGES_AT_EACH_END + 1
        if is_shortened:
            steps = np.append(steps[: _CHANGES_AT_EACH_END + 1], steps[-_CHANGES_AT_EACH_END:])
        values = [{name: window.signals[name].at(step).item() for name in names} for step in steps]
        if is_shortened:
            values[_CHANGES_AT_EACH_END] = {}
        if trigger < first:
            steps, values = np.append(trigger, steps), [{}, *values]
        bounds = np.append(steps, end - 1)
        *starts, last = (bounds + 1 if clock.step == "row" else clock.micros(bounds)).tolist()
        return list(zip(starts, [*(start - 1 for start in starts[1:]), last], values, strict=True))


def _row_by_row(failures: Failures, most: int | None) -> tuple[Array, Array, Array, Array]:
    """Return the first failing steps, each with its earliest trigger, its cause, and its number of activations."""
    widths = failures.lasts - failures.firsts + 1
    owner, offset = spread(widths if most is None else np.minimum(widths, most))
    triggers, steps = failures.triggers[owner] + offset, failures.firsts[owner] + offset
    order = np.lexsort((triggers, steps))
    heads = np.flatnonzero(np.diff(steps[order], prepend=-1))
    counts = np.add.reduceat((failures.counts // widths)[owner][order], heads)
    return triggers[order][heads], steps[order][heads], failures.late[owner][order][heads], counts
