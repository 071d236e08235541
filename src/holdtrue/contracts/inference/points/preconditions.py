"""What held at the start of every call, including those that raised."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import (
    ENOUGH,
    Cell,
    Fact,
    cell_of,
    cells_of,
    essential,
    special_to,
    whole,
)
from holdtrue.contracts.inference.samples.partitions import literals, value_partitions
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.templates.catalogue import descriptions
from holdtrue.contracts.inference.templates.linear import equations
from holdtrue.contracts.inference.templates.scalars import constant
from holdtrue.contracts.inference.templates.terms import terms_of
from holdtrue.contracts.language.expressions import equation, is_field, negated, variables

_WHEN_NOT_MENTIONED = 4  # times the usual evidence, for a fact about state that the method does not look at


def preconditions(table: Table, states: Table | None, hints: Hints) -> Iterator[Fact]:
    everything = whole(table)
    if everything.weight < ENOUGH:
        return
    names = [name for name in table.sorts if not is_field(name)]
    fields = terms_of(table, (name for name in table.sorts if is_field(name) and hints.mentions(name)))
    yield from map(everything.fact, _about_parameters(everything, terms_of(table, names), fields, hints))
    if states:
        yield from map(everything.fact, _about_the_state(everything, fields, states, hints))
    if hints.divides:
        yield from _disjunctions(table, names, hints)


def initial_values(table: Table, hints: Hints) -> Iterator[Fact]:
    """A constructor's default for a field that methods change is no option, but how its objects start."""
    everything = whole(table)
    for name in hints.arguments if hints.is_constructor and everything.count >= ENOUGH else ():
        is_state = name in table.sorts and hints.writers(f"self.{name}")
        if is_state and (value := constant(everything, name, hints)) and value != "None":
            yield replace(everything.fact(equation(name, value)), is_equation=True)


def assertions(table: Table, hints: Hints) -> Iterator[Fact]:
    """The function's `assert` statements, as far as they are about its start."""
    failing = [path.tests for path in hints.paths if path.has_asserted]
    asserted = {negated(tests[-1]) for tests in failing}
    for *before, last in failing:
        cell = cell_of(table, tuple(test for test in before if test not in asserted))
        if cell and len(essential(table, cell.guard)) <= 1 and cell.holds(negated(last)):
            yield cell.fact(negated(last))


def _about_parameters(cell: Cell, parameters: list[str], fields: list[str], hints: Hints) -> Iterator[str]:
    yield from (claim for _, claim in equations(cell, [*fields, *parameters], parameters, hints))
    parameters = [term for term in parameters if not _is_length_of_text(cell, term)]
    for place, term in enumerate(parameters):
        yield from descriptions(cell, term, [*parameters[place + 1 :], *fields], hints, is_input=True)
    tests = (test for test in hints.tests if not (test.endswith(" None") and is_field(test)))
    yield from filter(cell.holds, literals(tests))


def _is_length_of_text(cell: Cell, term: str) -> bool:
    """That tests seldom pass an empty string says nothing about the function."""
    first = cell.column(variables(term)[0])[0]
    return term.startswith("len(") and (isinstance(first, str) or getattr(first, "kind", "") in ("str", "bytes"))


def _about_the_state(cell: Cell, fields: list[str], states: Table, hints: Hints) -> Iterator[str]:
    """What holds here, though the class's objects are often otherwise."""
    claims = [claim for term in fields for claim in descriptions(cell, term, [], hints, is_input=True)]
    claims += filter(cell.holds, literals(test for partition in hints.partitions for test in partition))
    for claim in claims:
        share_otherwise = states.weight(states.truth(claim)[1]) / states.weight(states.everywhere)
        if cell.weight * share_otherwise >= ENOUGH * (1 if hints.mentions(claim) else _WHEN_NOT_MENTIONED):
            yield claim


def _disjunctions(table: Table, parameters: list[str], hints: Hints) -> Iterator[Fact]:
    """Pairs of states that never start a call together."""
    tests = [*hints.tests, *(test for partition in value_partitions(table, parameters, hints) for test in partition)]
    tests += (test for partition in hints.partitions for test in partition if hints.mentions(test))
    for cell in cells_of(table, ((test,) for test in literals(tests))):
        guarded = set(variables(cell.guard[0])) & table.sorts.keys()
        yield from special_to(cell, (test for test in literals(tests) if guarded.isdisjoint(variables(test))))
