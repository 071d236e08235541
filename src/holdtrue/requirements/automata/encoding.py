"""Signals, comparisons and edges as wires."""

from __future__ import annotations

from collections.abc import Callable
from itertools import groupby
from typing import TypeAlias, assert_never

from holdtrue.expr import And, Not, Or
from holdtrue.requirements.automata.circuit import OFF, ON, Circuit, Wire, Word
from holdtrue.requirements.language.formulas import EDGES, Atom, Constant, Edge, Formula, Passed, Value
from holdtrue.requirements.language.sheet import Sheet

Clock: TypeAlias = Callable[[int], Wire]  # whether so many steps have passed


def stopped_at(age: int) -> Clock:
    return lambda steps: ON if age >= steps else OFF


class Encoding:
    """A signal's inputs spell an index into its `values`. An index past the end stands for the last value."""

    def __init__(self, sheet: Sheet) -> None:
        self.circuit = Circuit()
        self._sheet = sheet
        self._bits: dict[str, Word] = {}
        self._atoms: dict[Atom, Wire] = {}
        self._previous: dict[Wire, Wire] = {}
        self._started = self.circuit.latch()
        self.circuit.feed(self._started, ON)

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
            case Atom():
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
        assert_never(formula)

    def _comparison(self, atom: Atom) -> Wire:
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
        if now not in self._previous:
            latch = self.circuit.latch()
            self.circuit.feed(latch, now)
            steady = self._sheet.first_step == "steady"
            self._previous[now] = self.circuit.choose(self._started, latch, now) if steady else latch
        return self._previous[now]
