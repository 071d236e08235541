"""All the activations of a requirement, window by window, with array operations.

A trigger that stays true starts an activation on each step, and in a log with time stamps a step is a microsecond.
So activations are kept in stretches. Those are cut wherever a change, or a timer's distance from one, could tell two
neighbours apart. Then the first and the last of a stretch show the fate of all.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from holdtrue.expr import And, Not, Or
from holdtrue.requirements.language.formulas import (
    FALSE,
    TRUE,
    Before,
    Formula,
    Held,
    Since,
    at_age,
    longest_timer,
    timers,
    without_clock,
)
from holdtrue.requirements.language.sheet import FirstStep, Requirement, Semantics
from holdtrue.requirements.traces.evaluation import Derivation
from holdtrue.requirements.traces.waves import Wave, Window, distinct
from holdtrue.tables import Array

_NOT_YET = -1
_OPEN, _DONE, _BROKEN, _LATE = range(4)


class Activations(Struct, frozen=True):
    """Stretches of consecutive activations, known by the steps of their triggers, in order."""

    starts: Array
    ends: Array
    weights: Array  # above 1 for one that stands for all that are too old to be told apart
    finals: Array  # of the first of each stretch, or _NOT_YET
    sliding: Array  # the finals of a stretch are consecutive too, and not all on one step

    @classmethod
    def fresh(cls, starts: Array, ends: Array) -> Self:
        size = len(starts)
        return cls(starts, ends, np.ones(size, np.int64), np.full(size, _NOT_YET), np.zeros(size, bool))

    def take(self, which: Array) -> Self:
        return type(self)(*(column[which] for column in astuple(self)))

    def joined(self, later: Activations) -> Activations:
        if not len(self.starts):
            return later
        return Activations(*map(np.append, astuple(self), astuple(later)))

    def cut(self, cuts: Array) -> Activations:
        first = cuts.searchsorted(self.starts, "right")
        counts = cuts.searchsorted(self.ends) - first + 1
        owner, position = spread(counts)
        whole, following = self.take(owner), first[owner] + position
        starts = np.where(position > 0, cuts[following - 1], whole.starts)
        ends = np.where(position < counts[owner] - 1, cuts[np.minimum(following, len(cuts) - 1)], whole.ends)
        finals = whole.finals + whole.sliding * (starts - whole.starts)
        return Activations(starts, ends, whole.weights, finals, whole.sliding)

    @property
    def last_finals(self) -> Array:
        last: Array = self.finals + self.sliding * (self.ends - 1 - self.starts)
        return last

    @property
    def counts(self) -> Array:
        counts: Array = (self.ends - self.starts) * self.weights
        return counts


def spread(counts: Array) -> tuple[Array, Array]:
    """Repeat each index so many times, and number the repetitions."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (counts.cumsum() - counts)[owner]


class Failures(NamedTuple):
    """Stretches of activations that fail, either all on one step or each on the next."""

    triggers: Array  # of the first of each stretch
    firsts: Array
    lasts: Array
    counts: Array
    late: Array  # the reaction did not come in time; otherwise the invariant was broken


class _Timed:
    """A formula for each stretch of age in which no timer of it runs out."""

    def __init__(self, formula: Formula) -> None:
        self.ages = [0, *timers(formula)]
        self.formulas = [at_age(formula, age) for age in self.ages] if len(self.ages) > 1 else [formula]

    def first(self, window: Window, starts: Array, zeros: Array) -> Array:
        """Return the first step from each of `starts` on at which it is true, if its clock started at `zeros`."""
        if len(self.ages) == 1:
            return window.truth(self.formulas[0]).next_true(starts, window.end)
        found = np.full(len(starts), window.end)
        for young, old, formula in zip(self.ages, [*self.ages[1:], None], self.formulas, strict=True):
            steps = window.truth(formula).next_true(np.maximum(starts, zeros + young), window.end)
            found = np.minimum(found, steps if old is None else np.where(steps < zeros + old, steps, found))
        return found

    def at(self, window: Window, steps: Array, zeros: Array) -> Array:
        truth: Array = window.truth(self.formulas[0]).at(steps)
        for age, formula in zip(self.ages[1:], self.formulas[1:], strict=True):
            truth = np.where(steps - zeros >= age, window.truth(formula).at(steps), truth)
        return truth


class Follower:
    """Follows one requirement from the step `start` on."""

    def __init__(self, row: Requirement, semantics: Semantics, first_step: FirstStep, start: int = 0) -> None:
        self.row, self.start = row, start
        self._first_step, self._frees_invariant = first_step, semantics in ("handover", "paper")
        self._trigger = without_clock(row.trigger, lambda steps: Held(TRUE, steps))
        reaction, delay, release = row.reaction, row.delay, row.release
        if semantics == "paper":  # a late reaction is no failure yet, for another final may open another window
            reaction, delay, release = And((Since(Before(delay), row.final), Or((release, reaction)))), FALSE, FALSE
        self._waiting_ends = _Timed(Or((row.release, row.final, Not(row.invariant))))
        self._holding_ends, self._time_ends = _Timed(Or((release, Not(row.invariant)))), _Timed(Or((reaction, delay)))
        self._invariant, self._final, self._release = map(_Timed, (row.invariant, row.final, row.release))
        self._reaction = _Timed(reaction)
        self._later_release = self._release if release is row.release else _Timed(release)
        self._oldest, self._longest_delay = self._waiting_ends.ages[-1], longest_timer(reaction, delay)
        offsets = {
            age + sign * delay for age, delay, sign in product(self._waiting_ends.ages, self._time_ends.ages, (1, -1))
        }
        self._offsets = np.array([*offsets, *(offset - 1 for offset in offsets if len(offsets) > 1)])
        self._derivation = Derivation(row, first_step) if row.derived else None
        self._memory: dict[object, object] = {}
        self._was_triggered = False
        self.pending = Activations.fresh(np.zeros(0, np.int64), np.zeros(0, np.int64))
        self.triggers = self.stretches_triggered = 0
        self.first_trigger: int | None = None
        self.first_doubt: int | None = None  # where a term without a value mattered
        self.may_end = True

    def fork(self) -> Follower:
        other = copy(self)
        other._memory = dict(self._memory)
        return other

    @property
    def first_owed(self) -> int | None:
        """The trigger of the oldest activation that awaits its reaction."""
        owed = self.pending.starts[self.pending.finals != _NOT_YET]
        return int(owed.min()) if len(owed) else None

    def advance(self, signals: Mapping[str, Wave], end: int) -> tuple[Failures, Window]:
        """Go on up to the step `end`. The signals start on the step `start`."""
        if self._derivation and signals.keys().isdisjoint(self.row.derived):  # a solver's run has them already
            signals = {**signals, **self._derivation.waves(signals, self.start, end)}
        window = Window(signals, self.start, end, self._first_step, self._memory)
        attributes = [self._waiting_ends, self._holding_ends, self._time_ends, self._invariant, self._final]
        attributes += self._release, self._reaction, self._later_release
        changes = [window.truth(formula).steps for each in attributes for formula in each.formulas]
        live = self.pending.joined(self._triggered(window))
        is_wide = bool((live.ends - live.starts > 1).any())
        if is_wide:
            steps = distinct(np.concatenate([*changes, [end]]))
            live = live.cut(distinct((steps - self._offsets[:, None]).ravel()) if len(self._offsets) > 1 else steps)
        finals, stops, fates = self._fates(window, live.starts, live.finals)
        last_finals, last_stops = finals, stops
        if is_wide and (live.ends - live.starts > 1).any():
            last_finals, last_stops, _ = self._fates(window, live.ends - 1, live.last_finals)
        self._note_doubts(window, live.starts, last_stops)
        is_open, failed = fates == _OPEN, fates > _DONE
        following = Activations(live.starts, live.ends, live.weights, finals, last_finals > finals)
        self.pending, self.start = self._merged(following.take(is_open), end), end
        self.may_end = bool(window.truth(self.row.at_end).values[-1]) or not len(self.pending.starts)
        columns = live.starts, stops, last_stops, live.counts, fates == _LATE
        return Failures(*(column[failed] for column in columns)), window

    def _triggered(self, window: Window) -> Activations:
        trigger = window.truth(self._trigger)
        starts, ends = trigger.stretches(window.end)
        self.triggers += int((ends - starts).sum())
        self.stretches_triggered += len(starts) - (self._was_triggered and bool(trigger.values[0]))
        self._was_triggered = bool(trigger.values[-1])
        if self.first_trigger is None and len(starts):
            self.first_trigger = int(starts[0])
        return Activations.fresh(starts, ends)

    def _fates(self, window: Window, triggers: Array, finals: Array) -> tuple[Array, Array, Array]:
        """Return for single activations the step of the final, the step on which each ends, and how."""
        finals, stops, fates = finals.copy(), np.full(len(triggers), window.end), np.full(len(triggers), _OPEN)
        if len(at := np.flatnonzero(finals == _NOT_YET)):
            stops[at] = self._waiting_ends.first(window, np.maximum(triggers[at], window.start), triggers[at])
            at = at[stops[at] < window.end]
            released, final = (each.at(window, stops[at], triggers[at]) for each in (self._release, self._final))
            fates[at] = np.where(released, _DONE, np.where(final, _OPEN, _BROKEN))
            finals[at] = np.where(final & ~released, stops[at], _NOT_YET)
        if len(at := np.flatnonzero(finals != _NOT_YET)):
            starts = np.maximum(finals[at], window.start)
            stops[at] = np.minimum(
                self._holding_ends.first(window, starts, triggers[at]),
                self._time_ends.first(window, starts, finals[at]),
            )
            at = at[stops[at] < window.end]
            released, holds = (
                each.at(window, stops[at], triggers[at]) for each in (self._later_release, self._invariant)
            )
            reacts = self._reaction.at(window, stops[at], finals[at]) & (holds | self._frees_invariant)
            fates[at] = np.where(released | reacts, _DONE, np.where(holds, _LATE, _BROKEN))
        return finals, stops, fates

    def _note_doubts(self, window: Window, triggers: Array, stops: Array) -> None:
        if self.row.doubts == (FALSE, FALSE) or self.first_doubt is not None:
            return
        when_triggered, when_open = map(window.truth, self.row.doubts)
        steps = when_open.next_true(np.maximum(triggers, window.start), window.end)
        steps = np.append(steps[steps <= stops], when_triggered.next_true(np.array([window.start]), window.end))
        self.first_doubt = first if (first := int(steps.min())) < window.end else None

    def _merged(self, pending: Activations, end: int) -> Activations:
        """Join the activations that no later step can tell apart, and the stretches that were cut for nothing."""
        if not len(pending.starts):
            return pending
        is_waiting = pending.finals == _NOT_YET
        is_old = (pending.ends - 1 + self._oldest <= end) & (
            is_waiting | (pending.last_finals + self._longest_delay <= end)
        )
        starts, ends, weights, finals, sliding = (column.copy() for column in astuple(pending))
        kept = np.ones(len(starts), bool)
        for group in (is_old & is_waiting, is_old & ~is_waiting):
            if len(at := np.flatnonzero(group)):
                kept[at[1:]] = False
                ends[at[0]], weights[at[0]], sliding[at[0]] = starts[at[0]] + 1, pending.counts[at].sum(), False
        may_slide = ~is_old & (is_waiting | sliding | (ends - starts == 1))
        offsets = np.where(is_waiting, _NOT_YET, finals - starts)
        goes_on = np.append(
            False, may_slide[1:] & may_slide[:-1] & (starts[1:] == ends[:-1]) & (offsets[1:] == offsets[:-1])
        )
        heads = np.flatnonzero(~goes_on)
        tails = np.append(heads[1:], len(starts)) - 1
        ends[heads], sliding[heads] = ends[tails], sliding[heads] | ((tails > heads) & ~is_waiting[heads])
        return Activations(starts, ends, weights, finals, sliding).take(kept & ~goes_on)
