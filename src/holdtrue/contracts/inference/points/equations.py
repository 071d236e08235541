"""Equations that give an outcome, each under the widest guard that it deserves."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.points.outcomes import Outcomes
from holdtrue.contracts.inference.samples.cells import AMPLE, ENOUGH, Cell, Fact, cell_of, evaluable, special_to
from holdtrue.contracts.inference.samples.table import Guard
from holdtrue.contracts.inference.selection.proofs import Proofs
from holdtrue.contracts.inference.templates.limits import limited_equations
from holdtrue.contracts.inference.templates.linear import equations
from holdtrue.contracts.inference.templates.scalars import constant
from holdtrue.contracts.inference.templates.sequences import element_equations
from holdtrue.contracts.language.expressions import aged, equation, is_field, negated, unchanged_term, variables
from holdtrue.contracts.language.values import NUMBERS
from holdtrue.contracts.source.path import Path


class Equations:
    def __init__(self, outcomes: Outcomes, hints: Hints, proofs: Proofs) -> None:
        self._proofs = proofs
        self._outcomes, self._table, self._hints = outcomes, outcomes.table, hints
        self._paths = proofs.paths
        self.path_guards = [evaluable(self._table, map(aged, path.tests)) for path in self._paths]

    def stated(self) -> Iterator[Fact]:
        """What the source computes on each path. One sample is enough to confirm it."""
        for path, guard in zip(self._paths, self.path_guards, strict=True):
            if cell := cell_of(self._table, guard):
                for term in self._outcomes.without_equation(cell):
                    if (claim := _stated(path, term)) and cell.holds(claim) and not self._is_vague(claim):
                        yield self._accepted(term, claim, cell)
                    elif self._may_be_none(term) and path.is_new(term) and cell.holds(made := f"{term} is not None"):
                        yield self._widest(term, made, cell).fact(made)

    def _may_be_none(self, term: str) -> bool:
        return any(name in self._table.sorts and self._table.is_sometimes_none(name) for name in (term, aged(term)))

    def observed(self, cell: Cell) -> Iterator[Fact]:
        """What only the samples show."""
        outcomes = self._outcomes
        if (cell.weight if cell.guard else cell.count) < ENOUGH:
            return
        for term in outcomes.without_equation(cell):
            if not cell.guard or outcomes.ever_changes(term):
                telling = (claim for claim in self._simple(cell, term) if self._is_telling(cell, claim))
                if claim := next(telling, None):
                    yield self._accepted(term, claim, cell)
        if targets := [term for term in outcomes.unexplained_changes(cell) if term in outcomes.without_equation(cell)]:
            for term, claim in list(equations(cell, [*outcomes.inputs, *targets], targets, self._hints)):
                is_like_an_invariant = all(map(is_field, variables(claim)))
                if not is_like_an_invariant and self._is_telling(cell, claim):
                    yield self._accepted(term, claim, cell)

    def limited(self, cell: Cell) -> Iterator[Fact]:
        """What is the smaller or the larger of two numbers, though the source does not say so."""
        for term in self._outcomes.unexplained_changes(cell) if cell.weight >= AMPLE else ():
            if term in self._outcomes.without_equation(cell):
                for half, claim in limited_equations(cell, term, self._outcomes.inputs, self._hints):
                    yield self._accepted(term, claim, half)

    def _simple(self, cell: Cell, term: str) -> Iterator[str]:
        before = aged(term) if aged(term) in self._outcomes.inputs else None
        if before:
            yield equation(term, before)
        is_guarded = any(term in variables(test) for test in cell.guard)
        if not is_guarded and (value := constant(cell, term, self._hints)):
            expected = {-1, 0, 1, *self._hints.uses(term).landmarks}
            if cell.sort(term) not in NUMBERS or cell.column(term)[0] in expected or cell.weight >= AMPLE:
                yield equation(term, value)
        if before and cell.sort(term) == "bool":
            yield equation(term, negated(before))
        if before and cell.sort(term) == cell.sort(before) == "int":
            step = int(cell.column(term)[0]) - int(cell.column(before)[0])
            if step:
                yield f"{term} == {before} {'-' if step < 0 else '+'} {abs(step)}"
        yield from element_equations(cell, term, self._outcomes.inputs)

    def _is_telling(self, cell: Cell, claim: str) -> bool:
        if not cell.holds(claim) or self._is_vague(claim):
            return False
        return not cell.guard or any(special_to(cell, [claim], ENOUGH / 2))

    def _is_vague(self, claim: str) -> bool:
        """That a container is unchanged where it happens to be small, or None, is not worth saying."""
        return bool(unchanged_term(claim)) and self._table.rows((claim,)) is None

    def _accepted(self, term: str, claim: str, cell: Cell) -> Fact:
        widest = self._widest(term, claim, cell)
        self._outcomes.note_equation(term, claim, widest)
        return replace(self._by_its_member(widest).fact(claim), is_equation=True)

    def _widest(self, term: str, claim: str, cell: Cell) -> Cell:
        # A result that never varied says nothing about the branches that were not taken.
        is_constant = self._hints.run and variables(claim) == ("result",)

        def accepts(narrow: Cell, wide: Cell) -> bool:
            if not wide.holds(claim):
                return False
            if (self._hints.is_suite or (is_constant and not wide.guard)) and self._proofs.proves(narrow.guard, claim):
                return self._proofs.proves(wide.guard, claim)
            before = self._paths_in(narrow.guard)
            added = [path for path in self._paths_in(wide.guard) if path not in before]
            source_agrees = bool(self._paths) and all(_stated(path, term) == claim for path in added)
            return source_agrees or wide.weight >= narrow.weight + ENOUGH or narrow.weight >= AMPLE

        return cell.widened(accepts)

    def _paths_in(self, guard: Guard) -> list[Path]:
        excluded = set(map(negated, guard))
        return [path for path in self._paths if excluded.isdisjoint(map(aged, path.tests))]

    def _by_its_member(self, cell: Cell) -> Cell:
        """Neither the first nor the second member of an Enum of three is the third."""
        subjects = {variables(test)[0] for test in cell.guard}
        for test in map(aged, self._hints.flags if len(cell.guard) > 1 else ()):
            if subjects == {variables(test)[0]} and (self._table.truth(test)[0] == cell.rows).all():
                return Cell(self._table, (test,), cell.rows)
        return cell


def _stated(path: Path, term: str) -> str | None:
    value = path.final(term)
    return None if value is None else equation(term, aged(value))
