"""A requirement as a formula of linear temporal logic, in a dialect's spelling."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import assert_never

from holdtrue.core import UsageError
from holdtrue.expr import And, Not, Or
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
    atoms,
    longest_timer,
)
from holdtrue.requirements.language.sheet import Requirement, Sheet

_MOST_NESTED = 2000


class Dialect(ABC):
    """Formulas are text. Constants are folded away, and each binary operator has brackets of its own."""

    true: str
    false: str

    def __init__(self, sheet: Sheet) -> None:
        for row in sheet.rows:
            has_numbers = (
                "LTL has no numbers, so it cannot say arithmetic or definitions"
                if row.comparisons or row.derived
                else None
            )
            if reason := sheet.why_unknown(row) or has_numbers:
                raise UsageError(f"{row.id}: {reason}", row.location, f"leave it out with --skip {row.id!r}")
        self.sheet = sheet
        self.atoms = [
            atom for atom in atoms(*(f for row in sheet.rows for f in row.formulas)) if isinstance(atom, Atom)
        ]

    @abstractmethod
    def atom(self, atom: Atom) -> str: ...

    @abstractmethod
    def previous(self, now: str, *, steady: bool = False) -> str:
        """Say that `now` was true on the step before. On the first step that is false, or if `steady` it is `now`."""

    @abstractmethod
    def since(self, hold: str, event: str) -> str: ...

    @abstractmethod
    def uptime(self, steps: int) -> str:
        """Say that so many steps have passed since the first."""

    @abstractmethod
    def weak_until(self, hold: str, goal: str) -> str:
        """Say `hold W goal`, of which neither is a constant."""

    def requirement(self, row: Requirement) -> str:
        ages, delays = longest_timer(row.invariant, row.final, row.release), longest_timer(row.delay, row.reaction)
        if max((ages + 1) * (delays + 1), *row.lengths, 0) > _MOST_NESTED:
            hint = "LTL counts each cycle with one X, so state a longer --cycle"
            raise UsageError(f"the timers of {row.id} are too long to export", row.location, hint)
        owed = self._as_in_the_paper(row) if self.sheet.semantics == "paper" else self._from_trigger(row, ages)
        trigger = self._state(row.trigger, None)
        if self.true in (trigger, owed) or trigger == self.false:
            return self._always(self.any(self.negation(trigger), owed))
        return self._always(f"({trigger} -> {owed})")

    def exclusions(self) -> Iterator[str]:
        """What ties the comparisons of one signal together: they come out as some one value makes them."""
        by_signal: dict[str, list[Atom]] = {name: [] for name in self.sheet.signals}
        for atom in self.atoms:
            by_signal[atom.signal].append(atom)
        for name, signal in self.sheet.signals.items():
            tests = by_signal[name]
            outcomes = dict.fromkeys(tuple(atom.test(value) for atom in tests) for value in signal.values)
            if len(outcomes) < 2 ** len(tests):
                options = (
                    self.all(
                        *(self._signed(self.atom(atom), truth) for atom, truth in zip(tests, outcome, strict=True))
                    )
                    for outcome in outcomes
                )
                yield self.any(*options)

    def negation(self, text: str) -> str:
        constants = {self.true: self.false, self.false: self.true}
        return constants.get(text) or (text[1:] if text.startswith("!") else f"!{text}")

    def all(self, *parts: str) -> str:
        return self._joined(" & ", parts, neutral=self.true, decisive=self.false)

    def any(self, *parts: str) -> str:
        return self._joined(" | ", parts, neutral=self.false, decisive=self.true)

    def _from_trigger(self, row: Requirement, oldest: int) -> str:
        """From the age at which all timers have run out, back to the trigger, with one X for each step."""
        later = ""
        for age in range(oldest, -1, -1):
            invariant, final, release = (self._state(part, age) for part in (row.invariant, row.final, row.release))
            reacting = self.false if final == self.false else self._from_final(row, age)
            hold, goal = self.all(invariant, self.negation(final)), self.any(release, self.all(final, reacting))
            later = self.any(goal, self.all(hold, self._next(later))) if later else self._until(hold, goal, weak=True)
        return later

    def _from_final(self, row: Requirement, age: int) -> str:
        semantics, later = self.sheet.semantics, ""
        last = max(longest_timer(row.delay, row.reaction), longest_timer(row.invariant, row.release) - age)
        for delay in range(last, -1, -1):
            invariant, release = (self._state(part, age + delay) for part in (row.invariant, row.release))
            time_is_up, reaction = (self._state(part, delay) for part in (row.delay, row.reaction))
            hold = self.all(invariant, self.negation(time_is_up))
            goal = self.any(release, reaction if semantics == "handover" else self.all(invariant, reaction))
            weak = not self.sheet.must_react(row)
            later = self.any(goal, self.all(hold, self._next(later))) if later else self._until(hold, goal, weak=weak)
        return later

    def _as_in_the_paper(self, row: Requirement) -> str:
        _, invariant, final, delay, reaction, release = (self._state(part, 0) for part in row.formulas)
        reacting = self._until(self.all(invariant, delay), self.any(release, reaction), weak=False)
        holding = self._until(self.all(invariant, self.negation(final)), release, weak=True)
        return self.any(holding, self._until(invariant, self.all(final, reacting), weak=False))

    def _state(self, formula: Formula, age: int | None) -> str:
        """Without an `age`, timers count from the first step."""
        match formula:
            case Constant(value):
                return self.true if value else self.false
            case Atom():
                return self.atom(formula)
            case Not(operand):
                return self.negation(self._state(operand, age))
            case And(operands):
                return self.all(*(self._state(operand, age) for operand in operands))
            case Or(operands):
                return self.any(*(self._state(operand, age) for operand in operands))
            case Edge(kind, operand):
                now, (was_true, is_true) = self._state(operand, age), EDGES[kind]
                before = self.previous(now, steady=self.sheet.first_step == "steady")
                return self.all(self._signed(before, was_true), self._signed(now, is_true))
            case Before(operand, initially):
                return self._signed(
                    self.previous(self._signed(self._state(operand, age), not initially)), not initially
                )
            case Since(hold, event):
                return self.since(self._state(hold, age), self._state(event, age))
            case Held(operand, steps):
                held = now = self._state(operand, age)
                for _ in range(steps):
                    held = self.all(now, self.previous(held))
                return held
            case Comparison():
                raise AssertionError(formula)
            case Passed(steps):
                return self.uptime(steps) if age is None else self._signed(self.true, age >= steps)
        assert_never(formula)

    def _signed(self, text: str, truth: bool) -> str:
        return text if truth else self.negation(text)

    def _next(self, text: str) -> str:
        return text if text in (self.true, self.false) else f"(X {text})"

    def _always(self, text: str) -> str:
        return text if text in (self.true, self.false) or text.startswith("(G ") else f"(G {text})"

    def _until(self, hold: str, goal: str, *, weak: bool) -> str:
        if goal in (self.true, hold) or hold == self.false:
            return goal
        if goal == self.false:
            return self._always(hold) if weak else goal
        if hold == self.true:
            return hold if weak else f"(F {goal})"
        return self.weak_until(hold, goal) if weak else f"({hold} U {goal})"

    @staticmethod
    def _joined(operator: str, parts: tuple[str, ...], *, neutral: str, decisive: str) -> str:
        kept = [part for part in dict.fromkeys(parts) if part != neutral] or [neutral]
        return decisive if decisive in kept else kept[0] if len(kept) == 1 else f"({operator.join(kept)})"
