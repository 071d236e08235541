"""What held whenever a function returned.

An outcome (a field at exit, or the result) is *explained* on the samples where an equation gives its value. Weaker
claims are only sought for the rest, since beside an equation they either follow from it or are accidents.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice

from holdtrue.contracts._inference.cells import (
    AMPLE,
    ENOUGH,
    Cell,
    Fact,
    cell_of,
    cells_of,
    evaluable,
    special_to,
    whole,
)
from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._inference.linear import equations
from holdtrue.contracts._inference.partitions import literals, prefixes, product_guards, state_guards, value_partitions
from holdtrue.contracts._inference.scalars import constant
from holdtrue.contracts._inference.sequences import element_equations
from holdtrue.contracts._inference.table import Guard, Table
from holdtrue.contracts._inference.templates import descriptions, terms_of
from holdtrue.contracts._language.expressions import (
    aged,
    ageless,
    equation,
    is_field,
    negated,
    parsed,
    unchanged_term,
    variables,
)
from holdtrue.contracts._language.values import NUMBERS
from holdtrue.contracts._source.path import Path
from holdtrue.contracts._traces.columns import Rows

_MOST_REFINEMENTS = 64
_UNEXPLAINING = (ast.Subscript, ast.Div, ast.FloorDiv, ast.BitAnd, ast.BitOr, ast.BitXor, ast.RShift)


def postconditions(table: Table, hints: Hints) -> Iterator[Fact]:
    search, everything = _Search(table, hints), whole(table)
    cells = search.cells() if hints.divides else []
    yield from search.stated_equations()
    for cell in [everything, *cells]:
        yield from search.observed_equations(cell)
    yield from map(everything.fact, search.descriptions(everything))
    for cell in cells:
        yield from special_to(cell, search.descriptions(cell))
    for partition in hints.partitions:
        sources = cells_of(table, ((aged(test),) for test in literals(partition)))
        for cell in [everything, *sources, *cells]:
            yield from search.transitions(cell, partition)
    if hints.divides:
        yield from search.meaning_of_the_result()


class _Search:
    def __init__(self, table: Table, hints: Hints) -> None:
        self._table, self._hints = table, hints
        names = [name for name in table.sorts if name != "result" or not whole(table).holds("result is None")]
        self._input_names = [name for name in names if name != "result" and not is_field(name)]
        self._inputs = terms_of(table, self._input_names)
        self._outcomes = terms_of(table, (name for name in names if name not in self._input_names))
        self._unexplained = dict.fromkeys(self._outcomes, table.everywhere)
        self._without_equation = dict(self._unexplained)  # less, since Z3 learns nothing from `a // b`, say
        self._changed = {term: self._where_changed(term) for term in self._outcomes}
        returning = (path for path in hints.paths if path.outcome != "raise")
        self._paths = [(path, evaluable(table, map(aged, path.tests))) for path in returning]

    def cells(self) -> list[Cell]:
        """Those of the function's own tests, and of the flags and Enums that it uses."""
        hints, table = self._hints, self._table
        parameters = [name for name in self._input_names if name == ageless(name)]
        tests = [*map(aged, [*hints.tests, *filter(hints.mentions, hints.flags)])]
        tests += (test for partition in value_partitions(table, parameters, hints) for test in partition)
        guards = [*((test,) for test in literals(tests)), *prefixes(guard for _, guard in self._paths)]
        flags = [aged(flag) for flag in hints.flags if hints.mentions(flag)]
        guards += islice(
            ((*guard, flag) for _, guard in self._paths for flag in flags if flag not in guard), _MOST_REFINEMENTS
        )
        if not hints.has_source:
            guards += state_guards([[aged(test) for test in group] for group in hints.partitions])
        if hints.division == "product":
            guards += product_guards(table, [*tests, *(aged(test) for group in hints.partitions for test in group)])
        return cells_of(table, guards)

    def stated_equations(self) -> Iterator[Fact]:
        """What the source computes on each path. One sample is enough to confirm it."""
        for path, guard in self._paths:
            if cell := cell_of(self._table, guard):
                for term in self._open_terms(cell):
                    if (claim := self._stated(path, term)) and cell.holds(claim) and not self._is_vague(claim):
                        yield self._explain(term, claim, cell)

    def observed_equations(self, cell: Cell) -> Iterator[Fact]:
        def is_telling(claim: str) -> bool:
            if not cell.holds(claim) or self._is_vague(claim):
                return False
            return not cell.guard or any(special_to(cell, [claim], ENOUGH / 2))

        if (cell.weight if cell.guard else cell.count) < ENOUGH:
            return
        for term in self._open_terms(cell):
            if not cell.guard or self._changed[term].any():
                claim = next(filter(is_telling, self._simple_equations(cell, term)), None)
                yield from [self._explain(term, claim, cell)] if claim else []
        if targets := [term for term in self._changing_terms(cell) if term in self._open_terms(cell)]:
            for term, claim in list(equations(cell, [*self._inputs, *targets], targets, self._hints)):
                if not all(map(is_field, variables(claim))) and is_telling(claim):  # else it is about invariants
                    yield self._explain(term, claim, cell)

    def descriptions(self, cell: Cell) -> Iterator[str]:
        """How one field stands to another is left to the invariants."""
        parameters = [term for term in self._inputs if not term.startswith("old(")]
        state = [term for term in self._inputs if term.startswith("old(") and self._hints.mentions(term)]
        targets = self._changing_terms(cell)
        for term in targets:
            if variables(term) == ("result",):
                others = [*parameters, *state, *(other for other in targets if variables(other) != ("result",))]
            else:
                others = [other for other in self._inputs if other == aged(term) or other in parameters]
            yield from descriptions(cell, term, others, self._hints, is_input=cell.sort(term) in NUMBERS)

    def transitions(self, cell: Cell, partition: Sequence[str]) -> Iterator[Fact]:
        """The states of a partition that the calls which start in a cell end in."""
        changing = {variables(term)[0] for term in self._changing_terms(cell)}
        tests = literals(test for test in partition if changing.intersection(variables(test)))
        sometimes = [test for test in tests if not cell.holds(test)]
        either = [f"{a} or {b}" for a, b in combinations(sometimes, 2) if variables(a)[0] != variables(b)[0]]
        if cell.guard:
            yield from special_to(cell, [*tests, *either])
        elif cell.weight >= AMPLE:
            yield from map(cell.fact, filter(cell.holds, [*tests, *either]))

    def meaning_of_the_result(self) -> Iterator[Fact]:
        """What a Boolean result, or None, says about the state."""
        table = self._table
        if "result" not in self._open_terms(whole(table)):
            return
        tests = ["result"] * (table.sorts["result"] == "bool") + ["result is None"] * table.is_sometimes_none("result")
        for cell in cells_of(table, ((test,) for test in literals(tests))):
            yield from self.observed_equations(cell)
            yield from special_to(cell, self.descriptions(cell))
            if not self._hints.has_source:
                for place, term in enumerate(self._inputs):
                    claims = descriptions(cell, term, self._inputs[place + 1 :], self._hints, is_input=False)
                    yield from special_to(cell, claims)

    def _where_changed(self, term: str) -> Rows:
        table = self._table
        if aged(term) not in self._inputs:
            return table.everywhere
        if table.sorts.get(term) in ("sized", "object") and table.is_sometimes_none(term):
            return table.differs(f"{term} is None", aged(f"{term} is None"))
        return table.differs(term, aged(term))

    def _is_vague(self, claim: str) -> bool:
        """That a container is unchanged where it happens to be small, or None, is not worth saying."""
        return bool(unchanged_term(claim)) and self._table.rows((claim,)) is None

    def _open_terms(self, cell: Cell) -> list[str]:
        return [term for term in self._outcomes if (self._without_equation[term] & cell.rows).any()]

    def _changing_terms(self, cell: Cell) -> list[str]:
        return [term for term in self._outcomes if (self._unexplained[term] & self._changed[term] & cell.rows).any()]

    def _stated(self, path: Path, term: str) -> str | None:
        value = path.final(term)
        return None if value is None else equation(term, aged(value))

    def _simple_equations(self, cell: Cell, term: str) -> Iterator[str]:
        if aged(term) in self._inputs:
            yield equation(term, aged(term))
        if term not in " ".join(cell.guard).split() and (value := constant(cell, term, self._hints)):
            is_plain = cell.sort(term) not in NUMBERS or cell.column(term)[0] in {
                -1,
                0,
                1,
                *self._hints.uses(term).landmarks,
            }
            yield from [equation(term, value)] if is_plain or cell.weight >= AMPLE else []
        if aged(term) in self._inputs and cell.sort(term) == "bool":
            yield equation(term, negated(aged(term)))
        if aged(term) in self._inputs and cell.sort(term) == cell.sort(aged(term)) == "int":
            step = int(cell.column(term)[0]) - int(cell.column(aged(term))[0])
            yield from [f"{term} == {aged(term)} {'-' if step < 0 else '+'} {abs(step)}"] if step else []
        yield from element_equations(cell, term, self._inputs)

    def _explain(self, term: str, claim: str, cell: Cell) -> Fact:
        def accepts(narrow: Cell, wide: Cell) -> bool:
            if not wide.holds(claim):
                return False
            gained = wide.weight - narrow.weight
            return gained >= ENOUGH or narrow.weight >= AMPLE or self._source_allows(term, claim, narrow, wide)

        widest = cell.widened(accepts)
        others = (other for other in self._changing_terms(widest) if variables(other) != variables(term))
        is_partial = any(variables(other)[0] in variables(claim) for other in others)
        if not is_partial:
            self._without_equation[term] = self._without_equation[term] & ~widest.rows
            if not any(isinstance(node, _UNEXPLAINING) for node in ast.walk(parsed(claim))):
                self._unexplained[term] = self._unexplained[term] & ~widest.rows
        return replace(self._by_its_member(widest).fact(claim), is_equation=True)

    def _by_its_member(self, cell: Cell) -> Cell:
        """Neither the first nor the second member of an Enum of three is the third."""
        subjects = {variables(test)[0] for test in cell.guard}
        for test in map(aged, self._hints.flags if len(cell.guard) > 1 else ()):
            if subjects == {variables(test)[0]} and (self._table.truth(test)[0] == cell.rows).all():
                return Cell(self._table, (test,), cell.rows)
        return cell

    def _source_allows(self, term: str, claim: str, narrow: Cell, wide: Cell) -> bool:
        """Whether each path that the wider guard lets in gives the same equation."""

        def paths_in(guard: Guard) -> list[Path]:
            excluded = set(map(negated, guard))
            return [path for path, _ in self._paths if excluded.isdisjoint(map(aged, path.tests))]

        before = paths_in(narrow.guard)
        added = [path for path in paths_in(wide.guard) if path not in before]
        return bool(before) and all(self._stated(path, term) == claim for path in added)
