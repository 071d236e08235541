"""All the activations of a requirement in a whole trace at once, with array operations."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias, assert_never

import numpy as np
from numpy.typing import NDArray

from holdtrue.expr import And, Not, Or
from holdtrue.requirements.language.formulas import EDGES, FALSE, TRUE, Atom, Constant, Edge, Formula, Passed, timers
from holdtrue.requirements.language.sheet import FirstStep, Requirement, Semantics

Array: TypeAlias = NDArray[Any]


class Trace:
    """Steps count from 0. The step `size` stands for "not in this trace"."""

    def __init__(self, column: Callable[[str], Array], size: int, first_step: FirstStep) -> None:
        self.column = column
        self.size = size
        self.steps = np.arange(size, dtype=np.int32)
        self._first_step = first_step

    def truth(self, formula: Formula, age: Any = 0) -> Array:
        """On each step, with the clock at `age`: one number, or one for each step."""
        match formula:
            case Constant(value):
                return np.full(self.size, value)
            case Atom(signal):
                return self.column(signal) if formula.constant is True else formula.test(self.column(signal))
            case Not(operand):
                return ~self.truth(operand, age)
            case And(operands):
                return reduce(np.logical_and, (self.truth(operand, age) for operand in operands or (TRUE,)))
            case Or(operands):
                return reduce(np.logical_or, (self.truth(operand, age) for operand in operands or (FALSE,)))
            case Edge(kind, operand):
                now, (was_true, is_true) = self.truth(operand), EDGES[kind]
                before: Array = np.concatenate([now[:1] & (self._first_step == "steady"), now[:-1]])
                return (before if was_true else ~before) & (now if is_true else ~now)
            case Passed(steps):
                return np.full(self.size, age >= steps)
        assert_never(formula)

    def first(self, formula: Formula, starts: Array, zeros: Array) -> Array:
        """For each of `starts`, the first step from it on with the formula true. Its clock started at `zeros`."""
        found = np.full(len(starts), self.size)
        for young, old in self._ages(formula):
            if (truth := self.truth(formula, young)).any():
                earliest = np.clip(zeros + young, starts, self.size)
                next_true = earliest if truth.all() else self.next_true(truth)[earliest]
                found = np.where(next_true < np.minimum(found, zeros + old), next_true, found)
        return found

    def at(self, formula: Formula, steps: Array, zeros: Array) -> Array:
        """The formula's truth on each of `steps`. Its clock started at `zeros`."""
        truth = self.truth(formula)[steps]
        for age in timers(formula):
            truth = np.where(steps - zeros >= age, self.truth(formula, age)[steps], truth)
        return truth

    def next_true(self, truth: Array) -> Array:
        marked = np.append(np.where(truth, self.steps, self.size), np.int32(self.size))
        return np.minimum.accumulate(marked[::-1])[::-1]

    def last_true(self, truth: Array) -> Array:
        return np.maximum.accumulate(np.where(truth, self.steps, -1))

    def _ages(self, formula: Formula) -> Iterator[tuple[int, int]]:
        """The stretches of age in which no timer runs out."""
        return pairwise([0, *(age for age in timers(formula) if age < self.size), self.size])


@dataclass(frozen=True, slots=True)
class Failures:
    triggers: Array
    steps: Array
    late: Array  # the reaction did not come in time; otherwise the invariant was broken


@dataclass(frozen=True, slots=True)
class Fates:
    """What became of the activations, each known by its trigger's step."""

    triggers: Array
    failures: Failures
    awaiting_final: Array  # when the trace ends
    awaiting_reaction: Array


def follow(row: Requirement, trace: Trace, semantics: Semantics) -> Fates:
    triggers = np.flatnonzero(trace.truth(row.trigger, trace.steps))
    if not len(triggers):
        return Fates(triggers, Failures(triggers, triggers, triggers.astype(bool)), triggers, triggers)
    stops = trace.first(Or((row.release, row.final, Not(row.invariant))), triggers, triggers)
    in_trace = stops < trace.size
    awaiting_final, live, stops = triggers[~in_trace], triggers[in_trace], stops[in_trace]
    held, final = ~trace.at(row.release, stops, live), trace.at(row.final, stops, live)
    broken, moving_on = held & ~final, held & final

    after_final = _as_in_the_paper if semantics == "paper" else _until_reaction
    failures, awaiting_reaction = after_final(row, trace, semantics, live[moving_on], stops[moving_on])
    all_failures = Failures(
        np.concatenate([live[broken], failures.triggers]),
        np.concatenate([stops[broken], failures.steps]),
        np.concatenate([np.zeros(np.count_nonzero(broken), bool), failures.late]),
    )
    return Fates(triggers, all_failures, awaiting_final, awaiting_reaction)


def _until_reaction(
    row: Requirement, trace: Trace, semantics: Semantics, triggers: Array, finals: Array
) -> tuple[Failures, Array]:
    stops = np.minimum(
        trace.first(Or((row.release, Not(row.invariant))), finals, triggers),
        trace.first(Or((row.reaction, row.delay)), finals, finals),
    )
    in_trace = stops < trace.size
    awaiting, triggers, finals, stops = triggers[~in_trace], triggers[in_trace], finals[in_trace], stops[in_trace]
    holds, reacts = trace.at(row.invariant, stops, triggers), trace.at(row.reaction, stops, finals)
    failed = ~(trace.at(row.release, stops, triggers) | (reacts if semantics == "handover" else reacts & holds))
    return Failures(triggers[failed], stops[failed], holds[failed]), awaiting


def _as_in_the_paper(
    row: Requirement, trace: Trace, _semantics: Semantics, triggers: Array, finals: Array
) -> tuple[Failures, Array]:
    """A late reaction is no failure yet, for another final may open another window."""
    closed_before = np.append(-1, trace.last_true(~trace.truth(row.delay))[:-1])
    in_window = trace.last_true(trace.truth(row.final)) > closed_before
    answered = trace.next_true(in_window & trace.truth(Or((row.release, row.reaction))))[finals]
    broken = trace.next_true(~trace.truth(row.invariant))[finals]
    failed = broken < answered
    failures = Failures(triggers[failed], broken[failed], np.zeros(np.count_nonzero(failed), bool))
    return failures, triggers[np.minimum(answered, broken) == trace.size]
