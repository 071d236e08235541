"""Signals, comparisons and what looks back, as wires."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import TypeAlias, assert_never

from holdtrue.expr import And, Not, Or
from holdtrue.requirements.automata.arithmetic import Arithmetic
from holdtrue.requirements.automata.circuit import OFF, ON, Circuit, Wire, Word
from holdtrue.requirements.automata.stopwatch import Stopwatch
from holdtrue.requirements.language.formulas import (
    EDGES,
    Atom,
    Before,
    Comparison,
    Constant,
    Edge,
    Formula,
    Held,
    Passed,
    Since,
    Value,
    Variable,
)
from holdtrue.requirements.language.sheet import Sheet

Clock: TypeAlias = Callable[[int], Wire]  # whether so many steps have passed


def stopped_at(age: int) -> Clock:
    return lambda steps: ON if age >= steps else OFF


class Encoding:
    """A signal's inputs spell an index into its `values`. An index past the end stands for the last value.

    A signal that is `numeric` takes part in arithmetic, and has bounds in place of such inputs.
    """

    def __init__(self, sheet: Sheet, stopwatch: Callable[[Sequence[int]], Stopwatch] | None = None) -> None:
        self.circuit = Circuit()
        self._sheet = sheet
        self._stopwatch = stopwatch or (lambda lengths: Stopwatch(self.circuit, (), lengths))
        self.numeric = dict.fromkeys(
            part.signal for row in sheet.rows for part in row.parts if isinstance(part, Variable)
        )
        self.arithmetic = Arithmetic(self.circuit, map(sheet.signals.__getitem__, self.numeric), self.wire)
        self.stopwatches: dict[tuple[Wire, int], Stopwatch] = {}  # of what has held
        self._bits: dict[str, Word] = dict.fromkeys(self.numeric, ())
        self._atoms: dict[Atom | Comparison, Wire] = {}
        self._previous: dict[Wire, Wire] = {}
        self._since: dict[tuple[Wire, Wire], Wire] = {}
        self._started = self._a_step_ago(ON)

    def bits(self, signal: str) -> Word:
        if signal not in self._bits:
            width = (len(self._sheet.signals[signal].values) - 1).bit_length()
            self._bits[signal] = [self.circuit.input() for _ in range(width)]
        return self._bits[signal]

    def value(self, signal: str, is_set: Callable[[Wire], bool]) -> Value:
        values = self._sheet.signals[signal].values
        index = sum(is_set(bit) << position for position, bit in enumerate(self.bits(signal)))
        return values[min(index, len(values) - 1)]

    def wire(self, formula: Formula, clock: Clock = stopped_at(0)) -> Wire:  # noqa: B008 - it has no state
        match formula:
            case Constant(value):
                return ON if value else OFF
            case Atom() | Comparison():
                if formula not in self._atoms:
                    self._atoms[formula] = self._comparison(formula)
                return self._atoms[formula]
            case Not(operand):
                return -self.wire(operand, clock)
            case And(operands):
                return self.circuit.all(*(self.wire(operand, clock) for operand in operands))
            case Or(operands):
                return self.circuit.any(*(self.wire(operand, clock) for operand in operands))
            case Edge(kind, operand):
                now, (was_true, is_true) = self.wire(operand), EDGES[kind]
                before = self._before(now)
                return self.circuit.all(before if was_true else -before, now if is_true else -now)
            case Passed(steps):
                return clock(steps)
            case Before(operand, initially):
                return -self._a_step_ago(-self.wire(operand)) if initially else self._a_step_ago(self.wire(operand))
            case Since(hold, event):
                return self._ever_since(self.wire(hold), self.wire(event))
            case Held(operand, steps):
                return self._held(self.wire(operand), steps)
        assert_never(formula)

    def _comparison(self, atom: Atom | Comparison) -> Wire:
        if isinstance(atom, Comparison):
            return self.arithmetic.comparison(atom)
        if atom.signal in self.numeric:
            return self.arithmetic.atom(atom)
        circuit, bits, values = self.circuit, self.bits(atom.signal), self._sheet.signals[atom.signal].values
        stretches, start = [], 0
        for holds, group in groupby(values, atom.test):
            stop = start + len(list(group))
            if holds:
                beyond = circuit.at_least(bits, stop) if stop < len(values) else OFF
                stretches.append(circuit.all(circuit.at_least(bits, start), -beyond))
            start = stop
        return circuit.any(*stretches)

    def _before(self, now: Wire) -> Wire:
        latch = self._a_step_ago(now)
        return self.circuit.choose(self._started, latch, now) if self._sheet.first_step == "steady" else latch

    def _a_step_ago(self, now: Wire) -> Wire:
        if now not in self._previous:
            self._previous[now] = self.circuit.latch()
            self.circuit.feed(self._previous[now], now)
        return self._previous[now]

    def _ever_since(self, hold: Wire, event: Wire) -> Wire:
        if (hold, event) not in self._since:
            latch = self.circuit.latch()
            self._since[hold, event] = self.circuit.any(event, self.circuit.all(hold, latch))
            self.circuit.feed(latch, self._since[hold, event])
        return self._since[hold, event]

    def _held(self, now: Wire, steps: int) -> Wire:
        if (now, steps) not in self.stopwatches:
            self.stopwatches[now, steps] = self._stopwatch([steps])
            self.stopwatches[now, steps].run_while(now)
        return self.circuit.all(now, self.stopwatches[now, steps].passed(steps))
