"""What held whenever a function returned: equations first, then weaker claims, then transitions between states."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.points.equations import Equations
from holdtrue.contracts.inference.points.outcomes import Outcomes
from holdtrue.contracts.inference.samples.cells import AMPLE, Cell, Fact, cells_of, special_to, whole
from holdtrue.contracts.inference.samples.partitions import (
    literals,
    prefixes,
    product_guards,
    state_guards,
    value_partitions,
)
from holdtrue.contracts.inference.samples.table import Guard, Table
from holdtrue.contracts.inference.selection.proofs import Proofs
from holdtrue.contracts.inference.templates.catalogue import descriptions
from holdtrue.contracts.language.expressions import aged, ageless, is_field, is_outcome, variables
from holdtrue.contracts.language.values import NUMBERS

_MOST_REFINEMENTS = 64


def postconditions(table: Table, hints: Hints, proofs: Proofs) -> Iterator[Fact]:
    outcomes, everything = Outcomes(table), whole(table)
    equations = Equations(outcomes, hints, proofs)
    cells = cells_of(table, _guards(table, equations.path_guards, hints)) if hints.divides else []
    yield from equations.stated()
    for cell in [everything, *cells]:
        yield from equations.observed(cell)
    yield from map(everything.fact, _descriptions(everything, outcomes, hints))
    for cell in [] if hints.is_suite else cells:
        yield from special_to(cell, _descriptions(cell, outcomes, hints))
    for partition in hints.partitions:
        sources = cells_of(table, ((aged(test),) for test in literals(partition)))
        for cell in [everything, *sources, *cells]:
            yield from _transitions(cell, partition, outcomes)
    if hints.divides and not hints.is_suite and "result" in outcomes.without_equation(everything):
        yield from _meaning_of_the_result(outcomes, equations, hints)
    for cell in [everything, *cells] if hints.divides and not hints.is_suite else ():
        yield from equations.limited(cell)


def _guards(table: Table, path_guards: list[Guard], hints: Hints) -> Iterator[Guard]:
    """The function's own tests and paths, and the flags and Enums that it uses."""
    parameters = [name for name in table.sorts if not is_outcome(ageless(name))]
    flags = [aged(flag) for flag in hints.flags if hints.mentions(flag)]
    tests = [*map(aged, hints.tests), *flags]
    tests += (test for partition in value_partitions(table, parameters, hints) for test in partition)
    partitions = [list(map(aged, partition)) for partition in hints.partitions]
    yield from ((test,) for test in literals(tests))
    yield from prefixes(path_guards)
    refined = ((*guard, flag) for guard in path_guards for flag in flags if flag not in guard)
    yield from islice(refined, _MOST_REFINEMENTS)
    if not hints.has_source:
        yield from state_guards(partitions)
    if hints.division == "product":
        yield from product_guards(table, [*tests, *(test for partition in partitions for test in partition)])


def _descriptions(cell: Cell, outcomes: Outcomes, hints: Hints) -> Iterator[str]:
    """How one field stands to another is left to the invariants."""
    parameters = [term for term in outcomes.inputs if not term.startswith("old(")]
    state = [term for term in outcomes.inputs if term.startswith("old(") and hints.mentions(term)]
    targets = outcomes.unexplained_changes(cell)
    fields = [term for term in targets if is_field(variables(term)[0])]
    for term in targets:
        if term in fields:
            others = [other for other in outcomes.inputs if other == aged(term) or other in parameters]
        else:
            others = [*parameters, *state, *fields]
        yield from descriptions(cell, term, others, hints, is_input=cell.sort(term) in NUMBERS)


def _transitions(cell: Cell, partition: Sequence[str], outcomes: Outcomes) -> Iterator[Fact]:
    """The states of a partition that the calls which start in a cell end in."""
    changing = {variables(term)[0] for term in outcomes.unexplained_changes(cell)}
    tests = literals(test for test in partition if changing.intersection(variables(test)))
    sometimes = [test for test in tests if not cell.holds(test)]
    either = [f"{a} or {b}" for a, b in combinations(sometimes, 2) if variables(a)[0] != variables(b)[0]]
    if cell.guard:
        yield from special_to(cell, [*tests, *either])
    elif cell.weight >= AMPLE:
        yield from map(cell.fact, filter(cell.holds, [*tests, *either]))


def _meaning_of_the_result(outcomes: Outcomes, equations: Equations, hints: Hints) -> Iterator[Fact]:
    """What a Boolean result, or None, says about the state."""
    table, inputs = outcomes.table, outcomes.inputs
    tests = ["result"] if table.sorts["result"] == "bool" else []
    tests += ["result is None"] if table.is_sometimes_none("result") else []
    for cell in cells_of(table, ((test,) for test in literals(tests))):
        yield from equations.observed(cell)
        yield from special_to(cell, _descriptions(cell, outcomes, hints))
        for place, term in enumerate([] if hints.has_source else inputs):
            yield from special_to(cell, descriptions(cell, term, inputs[place + 1 :], hints, is_input=False))
