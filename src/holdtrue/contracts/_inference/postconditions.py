"""What held whenever a function returned.

An outcome (a field at exit, or the result) is *explained* on the samples where an equation gives its value. Weaker
claims are only sought for the rest, since beside an equation they either follow from it or are accidents.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from holdtrue.contracts._inference.cells import ENOUGH, Cell, Fact, cell_of, cells_of, evaluable, special_to, whole
from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._inference.linear import equations
from holdtrue.contracts._inference.partitions import literals, prefixes, product_guards, value_partitions
from holdtrue.contracts._inference.scalars import constant
from holdtrue.contracts._inference.sequences import element_equations
from holdtrue.contracts._inference.table import Guard, Table
from holdtrue.contracts._inference.templates import descriptions, terms_of
from holdtrue.contracts._language.expressions import aged, equation, is_field, negated, parsed, variables
from holdtrue.contracts._source.path import Path

_AMPLE = 30  # samples after which a branch that was never taken no longer counts against a claim
_UNEXPLAINING = (ast.Subscript, ast.Div, ast.FloorDiv, ast.BitAnd, ast.BitOr, ast.BitXor, ast.RShift)


def postconditions(table: Table, hints: Hints, full_product: bool) -> Iterator[Fact]:
    search = _Search(table, hints)
    own, foreign = search.cells(full_product)
    yield from search.stated_equations()
    for cell in [whole(table), *own]:
        yield from search.observed_equations(cell)
    yield from map(whole(table).fact, search.descriptions(whole(table)))
    for cell in own:
        yield from special_to(cell, search.descriptions(cell))
    for cell in [whole(table), *own, *foreign]:
        yield from search.transitions(cell)
    yield from search.meaning_of_the_result()


class _Search:
    def __init__(self, table: Table, hints: Hints) -> None:
        self._table, self._hints = table, hints
        names = [name for name in table.sorts if name != "result" or not whole(table).holds("result is None")]
        self._input_names = [name for name in names if name != "result" and not is_field(name)]
        self._inputs = terms_of(table, self._input_names)
        self._outcomes = terms_of(table, (name for name in names if name not in self._input_names))
        self._unexplained = dict.fromkeys(self._outcomes, table.everywhere)
        self._paths = [
            (path, evaluable(table, map(aged, path.tests))) for path in hints.paths if path.outcome != "raise"
        ]

    def cells(self, full_product: bool) -> tuple[list[Cell], list[Cell]]:
        """Those of the function's own tests, and the class's other states."""
        hints, table = self._hints, self._table
        class_tests = [aged(test) for partition in hints.partitions for test in partition]
        own_tests = [*map(aged, hints.tests), *filter(hints.mentions, class_tests)]
        if hints.partitions or hints.paths:
            parameters = [name for name in self._input_names if name == aged(name) and not name.startswith("old(")]
            own_tests += (test for partition in value_partitions(table, parameters, hints) for test in partition)
        guards = [*((test,) for test in literals(own_tests)), *prefixes(guard for _, guard in self._paths)]
        guards += product_guards(table, [*own_tests, *class_tests]) if full_product else []
        foreign = (test for test in literals(class_tests) if (test,) not in guards)
        return cells_of(table, guards), cells_of(table, ((test,) for test in foreign))

    def stated_equations(self) -> Iterator[Fact]:
        """What the source computes on each path. One sample is enough to confirm it."""
        for path, guard in self._paths:
            if cell := cell_of(self._table, guard):
                for term in self._open_terms(cell):
                    if (claim := self._stated(path, term)) and cell.holds(claim):
                        yield self._explain(term, claim, cell)

    def observed_equations(self, cell: Cell) -> Iterator[Fact]:
        if cell.weight < ENOUGH:
            return
        for term in self._open_terms(cell):
            if claim := next(filter(cell.holds, self._simple_equations(cell, term)), None):
                yield self._explain(term, claim, cell)
        if targets := self._open_terms(cell):
            for term, claim in list(equations(cell, [*self._inputs, *targets], targets, self._hints)):
                yield self._explain(term, claim, cell)

    def descriptions(self, cell: Cell) -> Iterator[str]:
        inputs = [term for term in self._inputs if self._hints.mentions(term)]
        targets = self._open_terms(cell)
        for place, term in enumerate(targets):
            others = dict.fromkeys(
                [*([aged(term)] if aged(term) in self._inputs else []), *inputs, *targets[place + 1 :]]
            )
            yield from descriptions(cell, term, list(others), self._hints, is_input=False)

    def transitions(self, cell: Cell) -> Iterator[Fact]:
        """The states that the calls which start in a cell end in."""
        changing = {variables(term)[0] for term in self._open_terms(cell)}
        for partition in self._hints.partitions:
            tests = literals(test for test in partition if changing.intersection(variables(test)))
            sometimes = [test for test in tests if not cell.holds(test)]
            either = [f"{a} or {b}" for a, b in combinations(sometimes, 2) if variables(a)[0] != variables(b)[0]]
            if cell.guard:
                yield from special_to(cell, [*tests, *either])
            elif cell.weight >= _AMPLE:
                yield from map(cell.fact, filter(cell.holds, [*tests, *either]))

    def meaning_of_the_result(self) -> Iterator[Fact]:
        """What a Boolean result, or None, says about the state."""
        table = self._table
        if "result" not in self._open_terms(whole(table)) or not (self._hints.partitions or self._hints.paths):
            return
        tests = ["result"] * (table.sorts["result"] == "bool") + ["result is None"] * table.is_sometimes_none("result")
        for cell in cells_of(table, ((test,) for test in literals(tests))):
            yield from self.observed_equations(cell)
            yield from special_to(cell, self.descriptions(cell))
            if not self._hints.has_source:
                for place, term in enumerate(self._inputs):
                    claims = descriptions(cell, term, self._inputs[place + 1 :], self._hints, is_input=False)
                    yield from special_to(cell, claims)

    def _open_terms(self, cell: Cell) -> list[str]:
        return [term for term in self._outcomes if (self._unexplained[term] & cell.rows).any()]

    def _stated(self, path: Path, term: str) -> str | None:
        value = path.final(term)
        return None if value is None else equation(term, aged(value))

    def _simple_equations(self, cell: Cell, term: str) -> Iterator[str]:
        if aged(term) in self._inputs:
            yield equation(term, aged(term))
        if term not in " ".join(cell.guard).split() and (value := constant(cell, term, self._hints)):
            yield equation(term, value)
        if aged(term) in self._inputs and cell.sort(term) == "bool":
            yield equation(term, negated(aged(term)))
        if aged(term) in self._inputs and cell.sort(term) == cell.sort(aged(term)) == "int":
            step = int(cell.column(term)[0]) - int(cell.column(aged(term))[0])
            yield f"{term} == {aged(term)} {'-' if step < 0 else '+'} {abs(step)}"
        yield from element_equations(cell, term, self._inputs)

    def _explain(self, term: str, claim: str, cell: Cell) -> Fact:
        def accepts(narrow: Cell, wide: Cell) -> bool:
            if not wide.holds(claim):
                return False
            gained = wide.weight - narrow.weight
            return gained >= ENOUGH or narrow.weight >= _AMPLE or self._source_agrees(term, claim, wide.guard)

        widest = cell.widened(accepts)
        if not any(isinstance(node, _UNEXPLAINING) for node in ast.walk(parsed(claim))):
            self._unexplained[term] = self._unexplained[term] & ~widest.rows
        return widest.fact(claim)

    def _source_agrees(self, term: str, claim: str, guard: Guard) -> bool:
        excluded = set(map(negated, guard))
        possible = [path for path, _ in self._paths if excluded.isdisjoint(map(aged, path.tests))]
        return bool(possible) and all(self._stated(path, term) == claim for path in possible)
