"""Why a trigger cannot occur: which requirement forces which signal on which step, until two collide.

This only illustrates a verdict that has been proved, for a trigger on one early step.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

from msgspec import Struct

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.analysis.scale import Scale
from holdtrue.requirements.analysis.window import Demand, Window, window_for
from holdtrue.requirements.language.formulas import Atom, Comparison, signals_in
from holdtrue.requirements.language.sheet import Requirement, Sheet

_MOST_CASES = 4
_MOST_SUPPOSITIONS = 60


def explain(
    sheet: Sheet, rows: Sequence[Requirement], triggered: Sequence[Requirement], budget: Budget
) -> dict[str, Any] | None:
    """Return None if no table of a readable size shows it."""
    scale = Scale(sheet, rows)
    with suppress(Undecided):
        if window := window_for(scale.sheet, [scale.shown[row] for row in triggered], budget):
            derivation = _Derivation(window)
            cases = derivation.cases([], set(window.demands))
            return {
                "triggered": [row.id for row in triggered],
                "trigger_step": window.trigger_step + 1,
                **scale.as_evidence(),
                "settled_by": None if window.settled_by is None else window.settled_by + 1,
                "cases": [case.as_evidence() for case in cases],
                "more_cases": derivation.cut_short,
            }
    return None


class _Fact(Struct, frozen=True):
    step: int
    atom: Atom | Comparison
    truth: bool
    literal: int
    source: Demand | None  # None if it is only supposed

    def as_evidence(self) -> dict[str, Any]:
        role = "supposed" if self.source is None else "trigger" if self.source.is_trigger else "forced"
        by = self.source and self.source.row.id
        return {"step": self.step + 1, "by": by, "role": role, "fact": self.atom.text(self.truth)}


class _Case(Struct, frozen=True):
    facts: list[_Fact]
    unmet: Demand
    collision: tuple[_Fact, _Fact] | None  # what the unmet demand needs, and the fact against that

    def as_evidence(self) -> dict[str, Any]:
        needed, against = (fact.as_evidence() for fact in self.collision) if self.collision else (None, None)
        facts = [fact.as_evidence() for fact in self.facts]
        return {"facts": facts, "unmet": self.unmet.row.id, "needs": needed, "against": against}


class _Derivation:
    def __init__(self, window: Window) -> None:
        self._window, self._solver = window, window.solver
        self._cases_left, self._suppositions_left = _MOST_CASES, _MOST_SUPPOSITIONS
        self.cut_short = False

    def cases(self, facts: list[_Fact], stale: set[Demand]) -> list[_Case]:
        """Derive facts until two collide. The `stale` demands may force something that is not yet among them."""
        facts = list(facts)
        while stale:
            in_turn = [demand for demand in self._window.demands if demand in stale]
            for demand in in_turn:
                if not self._solver.solve([*demand.literals, *_literals(facts)]):
                    self._cases_left -= 1
                    return [self._case(demand, facts)]
            forced = self._forced(in_turn[0], facts, range(self._window.size))
            facts += forced
            stale = (stale | self._reading(forced)) - {in_turn[0]}
        return self._split(facts)

    def _split(self, facts: list[_Fact]) -> list[_Case]:
        """Nothing more is forced, so try both truths of one atom."""
        step, atom = next(self._open_atoms(facts))
        cases: list[_Case] = []
        for truth in (False, True):
            if min(self._cases_left, self._suppositions_left) <= 0:
                self.cut_short = True
                break
            self._suppositions_left -= 1
            supposed = self._fact(step, atom, truth, None)
            found = self.cases([*facts, supposed], self._reading([supposed]))
            if not self.cut_short and not any(supposed in case.facts for case in found):
                self._cases_left += len(cases)
                return found
            cases += found
        return cases

    def _open_atoms(self, facts: list[_Fact]) -> Iterator[tuple[int, Atom | Comparison]]:
        """Those from the trigger on come first, and among them those that many demands read."""
        window, known = self._window, _literals(facts)
        steps = [*range(window.trigger_step, window.size), *reversed(range(window.trigger_step))]
        atoms = sorted(window.literals, key=lambda atom: -sum(atom in demand.atoms for demand in window.demands))
        for step, atom in product(steps, atoms):
            literal = window.literals[atom][step]
            if self._solver.solve([*known, literal]) and self._solver.solve([*known, -literal]):
                yield step, atom

    def _forced(self, demand: Demand, facts: list[_Fact], steps: Sequence[int]) -> list[_Fact]:
        """Return what the demand adds to the facts, which allow it."""
        solver, known = self._solver, _literals(facts)
        solver.solve([*demand.literals, *known])
        is_true, forced = solver.solution(), []
        for step, atom in product(steps, demand.atoms):
            fact = self._fact(step, atom, is_true(self._window.literals[atom][step]), demand)
            is_news = fact.literal not in known and solver.solve([*known, -fact.literal])
            if is_news and not solver.solve([*demand.literals, *known, -fact.literal]):
                forced.append(fact)
                known.append(fact.literal)
        return forced

    def _case(self, unmet: Demand, facts: list[_Fact]) -> _Case:
        """Keep only the facts that lead to the collision."""
        direct = self._premises(unmet.literals, facts)
        used = set(direct)
        for index, fact in reversed(list(enumerate(facts))):
            if fact in used and fact.source:
                used.update(self._premises([*fact.source.literals, -fact.literal], facts[:index]))
        collision = None
        if direct:
            owed = set(signals_in(*unmet.atoms))
            against = max(reversed(direct), key=lambda fact: (not owed.isdisjoint(signals_in(fact.atom)), fact.step))
            others = [fact for fact in direct if fact is not against]
            in_its_own_words = (
                fact
                for fact in self._forced(unmet, others, [against.step])
                if not self._solver.solve([fact.literal, against.literal])
            )
            collision = (
                next(in_its_own_words, self._fact(against.step, against.atom, not against.truth, unmet)),
                against,
            )
        return _Case([fact for fact in facts if fact in used], unmet, collision)

    def _premises(self, contradicted: list[int], facts: list[_Fact]) -> list[_Fact]:
        needed = set(self._solver.minimal(contradicted, _literals(facts)))
        return [fact for fact in facts if fact.literal in needed]

    def _fact(self, step: int, atom: Atom | Comparison, truth: bool, source: Demand | None) -> _Fact:
        literal = self._window.literals[atom][step]
        return _Fact(step, atom, truth, literal if truth else -literal, source)

    def _reading(self, facts: list[_Fact]) -> set[Demand]:
        signals = set(signals_in(*(fact.atom for fact in facts)))
        return {demand for demand in self._window.demands if signals.intersection(demand.row.signals)}


def _literals(facts: list[_Fact]) -> list[int]:
    return [fact.literal for fact in facts]
