"""Comparisons of numbers as wires. Each linear bound is an input of the circuit, which the solvers tie to numbers.

`abs`, `min`, `max` and choices are split into cases. A term that is not linear becomes an unknown of its own. That
allows all real runs and more, so a "never" carries over, but a run counts only once it has the true values.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import product
from typing import NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from holdtrue.core import Undecided
from holdtrue.requirements.automata.circuit import OFF, ON, Circuit, Wire
from holdtrue.requirements.automata.linear import Bound, Signed, Sum, Unknown, below_zero
from holdtrue.requirements.language.formulas import Atom, Choice, Comparison, Formula, Number, Term, Variable
from holdtrue.requirements.language.functions import FUNCTIONS
from holdtrue.requirements.language.signals import Signal

_MOST_CASES = 128
_HIGHEST_POWER = 8
_RANGES = {"sin": (-1, 1), "cos": (-1, 1), "sqrt": (0, None), "exp": (0, None), "asin": (-2, 2), "atan": (-2, 2)}

_Cases: TypeAlias = dict[Sum, Wire]  # exactly one of the wires is true


class Domain(Struct, frozen=True):
    is_whole: bool = False
    lowest: Fraction | None = None
    highest: Fraction | None = None

    def nearest(self, value: Fraction) -> Fraction:
        value = value if self.lowest is None else max(value, self.lowest)
        value = value if self.highest is None else min(value, self.highest)
        return Fraction(round(value)) if self.is_whole else value


class Application(NamedTuple):
    function: str
    operands: tuple[Sum, ...]

    def value(self, operands: Sequence[Fraction]) -> Fraction | None:
        """Return the function's true value, as near as a float gets where it is no fraction, if it has one."""
        if self.function == "*":
            return operands[0] * operands[1]
        if self.function in ("/", "%"):
            return (
                None
                if not operands[1]
                else operands[0] / operands[1]
                if self.function == "/"
                else operands[0] % operands[1]
            )
        if any(abs(operand) > 10**300 for operand in operands):
            return None
        with np.errstate(all="ignore"):
            number = float(FUNCTIONS[self.function][1](*map(float, operands)))
        return Fraction(repr(number)) if math.isfinite(number) else None


class Arithmetic:
    def __init__(self, circuit: Circuit, signals: Iterable[Signal], wire: Callable[[Formula], Wire]) -> None:
        self._circuit, self._wire = circuit, wire
        self.domains = {signal.name: _domain(signal) for signal in signals}
        self.bounds: dict[Wire, Bound] = {}
        self.applications: dict[str, Application] = {}  # each after those in its operands
        self._wires: dict[Bound, Wire] = {}
        self._names: dict[Application, str] = {}

    def is_whole(self, name: str) -> bool:
        return self.domains[name].is_whole

    def signed(self, total: Sum, *, inclusive: bool) -> Signed | bool:
        return below_zero(total, inclusive=inclusive, is_whole=self.is_whole)

    def unknowns_under(self, unknowns: Iterable[Unknown]) -> Iterator[Unknown]:
        """Yield the unknowns, each after those that it is computed from."""
        for unknown in unknowns:
            if application := self.applications.get(unknown.name):
                yield from self.unknowns_under(inner for total in application.operands for inner, _ in total.terms)
            yield unknown

    def unknowns_in(self, wires: Iterable[Wire]) -> list[Unknown]:
        bounds = (self.bounds[node] for node in self._circuit.cone(wires) if node in self.bounds) if self.bounds else ()
        return list(dict.fromkeys(self.unknowns_under(unknown for bound in bounds for unknown, _ in bound.form)))

    def atom(self, atom: Atom) -> Wire:
        return self._compared(atom.operator, Sum.of([(Unknown(atom.signal), 1)], -Fraction(str(atom.constant))))

    def comparison(self, comparison: Comparison) -> Wire:
        circuit, sides = self._circuit, (comparison.left, comparison.right)
        gaps = self._combined(list(map(self._cases, sides)), lambda left, right: {left - right: ON})
        return circuit.any(*(circuit.all(when, self._compared(comparison.operator, gap)) for gap, when in gaps.items()))

    def at_rest(self, unknowns: Iterable[Unknown]) -> Wire:
        """Return a wire for: none of these earlier values differs from the one after it."""
        steps = {Unknown(name, lag) for name, furthest in unknowns for lag in range(furthest)}
        changes = (Sum.of([(now, 1), (Unknown(now.name, now.lag + 1), -1)]) for now in sorted(steps))
        return self._circuit.all(*(self._compared("==", change) for change in changes))

    def _compared(self, operator: str, gap: Sum) -> Wire:
        if operator == "==":
            return self._circuit.all(self._compared("<=", gap), self._compared(">=", gap))
        signed = self.signed(gap if "<" in operator else gap * -1, inclusive="=" in operator)
        if isinstance(signed, bool):
            return ON if signed else OFF
        bound, truth = signed
        if bound not in self._wires:
            self._wires[bound] = wire = self._circuit.input()
            self.bounds[wire] = bound
        return self._wires[bound] if truth else -self._wires[bound]

    def _cases(self, term: Term) -> _Cases:
        match term:
            case Number(value):
                return {Sum((), value): ON}
            case Variable(signal, lag):
                return {Sum.of([(Unknown(signal, lag), 1)]): ON}
            case Choice(condition, then, otherwise):
                wire = self._wire(condition)
                return self._gathered([(wire, self._cases(then)), (-wire, self._cases(otherwise))])
        function = term.function
        return self._combined(list(map(self._cases, term.operands)), lambda *sums: self._applied(function, *sums))

    def _combined(self, operands: list[_Cases], outcome: Callable[..., _Cases]) -> _Cases:
        choices = (zip(*choice, strict=True) for choice in product(*(cases.items() for cases in operands)))
        possible = ((self._circuit.all(*wires), sums) for sums, wires in choices)
        return self._gathered((when, outcome(*sums)) for when, sums in possible if when != OFF)

    def _gathered(self, branches: Iterable[tuple[Wire, _Cases]]) -> _Cases:
        circuit, gathered = self._circuit, dict[Sum, list[Wire]]()
        for outer, cases in branches:
            for total, inner in cases.items():
                if (when := circuit.all(outer, inner)) != OFF:
                    gathered.setdefault(total, []).append(when)
            if len(gathered) > _MOST_CASES:
                raise Undecided(f"a comparison has more than {_MOST_CASES} cases")
        return {total: circuit.any(*wires) for total, wires in gathered.items()}

    def _applied(self, function: str, *operands: Sum) -> _Cases:
        one, other = operands[0], operands[-1] * (-1 if function == "abs" else 1)
        if function in ("abs", "min", "max"):
            wins = self._compared("<=" if function == "min" else ">=", one - other)
            return self._gathered([(wins, {one: ON}), (-wins, {other: ON})])
        if function in ("+", "-"):
            return {one + other if function == "+" else one - other: ON}
        if function == "*":
            return {self._product(one, other): ON}
        if function == "/" and other.constant and not other.terms:
            return {one * (1 / other.constant): ON}
        if function == "**" and not other.terms and other.constant in range(1, _HIGHEST_POWER + 1):
            return {reduce(self._product, [one] * int(other.constant)): ON}
        return {self._opaque(Application(function, operands), *_RANGES.get(function, (None, None))): ON}

    def _product(self, one: Sum, other: Sum) -> Sum:
        if not (one.terms and other.terms):
            return other * one.constant if other.terms else one * other.constant
        factors = tuple(sorted((one, other), key=lambda total: (total.terms, total.constant)))
        return self._opaque(Application("*", factors), 0 if one == other else None, None)

    def _opaque(self, application: Application, lowest: int | None, highest: int | None) -> Sum:
        constants = [total.constant for total in application.operands if not total.terms]
        if len(constants) == len(application.operands) and (value := application.value(constants)) is not None:
            return Sum((), value)
        if application not in self._names:
            self._names[application] = name = f"\0{len(self._names)}"  # no signal has such a name
            self.applications[name] = application
            self.domains[name] = Domain(False, *(None if end is None else Fraction(end) for end in (lowest, highest)))
        return Sum.of([(Unknown(self._names[application]), 1)])


def _domain(signal: Signal) -> Domain:
    lowest, highest = (Fraction(str(end)) if math.isfinite(end) else None for end in (signal.lowest, signal.highest))
    if signal.type != "int":
        return Domain(False, lowest, highest)
    return Domain(True, lowest and Fraction(math.ceil(lowest)), highest and Fraction(math.floor(highest)))


def shown(value: Fraction) -> int | float:
    return int(value) if value.denominator == 1 else float(value)
