"""The function Decide of the paper's section 5.

Its first guard is read as the prose has it: triggers that do not imply each other either way give "unknown".
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from holdtrue.core import Budget
from holdtrue.requirements.automata.circuit import Wire
from holdtrue.requirements.automata.encoding import Clock, Encoding
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.pair_lists import Relation
from holdtrue.requirements.paper.compare import CONSISTENT_CASE, Pattern, Reading, implies, matching_cases
from holdtrue.requirements.solving.diagrams import Diagrams

_CLOCKS = ("start", "trigger", "trigger", "final", "final", "trigger")  # by attribute


@dataclass(frozen=True, slots=True)
class Decision:
    relation: Relation
    reason: str
    cases: tuple[int, ...] = ()  # of Compare, if it was called; the first decides


class Decider:
    """It sees one step only: an edge's previous value and a timer are propositions like any other."""

    def __init__(self, sheet: Sheet, reading: Reading, budget: Budget) -> None:
        self._reading = reading
        encoding = Encoding(sheet)

        @cache
        def timer(_clock: str, _steps: int) -> Wire:
            return encoding.circuit.input()

        def clock(name: str) -> Clock:
            return lambda steps: timer(name, steps)

        wires = {row: list(map(encoding.wire, row.formulas, map(clock, _CLOCKS))) for row in sheet.requirements}
        diagrams = Diagrams(encoding.circuit, (wire for six in wires.values() for wire in six), budget)
        self._patterns = {row: Pattern(*map(diagrams.__getitem__, six)) for row, six in wires.items()}
        self._constants = {row: _constant_value(pattern) for row, pattern in self._patterns.items()}

    def decide(self, one: Requirement, other: Requirement) -> Decision:
        first, second = self._patterns[one], self._patterns[other]
        if not implies(first.trig, second.trig):
            first, second = second, first
            if not implies(first.trig, second.trig):
                return Decision("unknown", "neither trigger implies the other")
        for row in (one, other):
            if self._constants[row] is True:
                return Decision("unknown", f"{row.id} is always true")
            if self._constants[row] is False:
                return Decision("inconsistent", f"{row.id} is always false")
        cases = tuple(matching_cases(first, second, self._reading))
        reason = f"case {cases[0]}"
        if cases[0] == CONSISTENT_CASE:
            return Decision("consistent", reason, cases)
        return Decision("inconsistent" if cases[0] < CONSISTENT_CASE else "unknown", reason, cases)


def _constant_value(pattern: Pattern) -> bool | None:
    """Compute_semantics: the value of Definition 5, if putting in the constant attributes leaves one."""
    trig, inv, fin, _, rea, rel = (True if part.valid() else None if part.satisfiable() else False for part in pattern)
    holding = _or(_and(inv, _not(fin)), rel)  # p W q is constant just where p or q is
    reacting = _or(rel, rea)  # and p U q just where q is, so the delay cannot matter
    return _or(_not(trig), _or(holding, _and(fin, reacting)))


def _not(value: bool | None) -> bool | None:
    return None if value is None else not value


def _or(one: bool | None, other: bool | None) -> bool | None:
    return True if one or other else None if None in (one, other) else False


def _and(one: bool | None, other: bool | None) -> bool | None:
    return _not(_or(_not(one), _not(other)))
