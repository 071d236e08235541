"""What holds of every object of a class, and inside each of its abstract states."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._inference.samples.cells import AMPLE, ENOUGH, Cell, Fact, cells_of, special_to, whole
from holdtrue.contracts._inference.samples.partitions import literals, product_guards, state_guards
from holdtrue.contracts._inference.samples.table import Guard, Table
from holdtrue.contracts._inference.templates.linear import equations
from holdtrue.contracts._inference.templates.scalars import scalar_claims
from holdtrue.contracts._inference.templates.sequences import element_equations
from holdtrue.contracts._inference.templates.terms import relations, terms_of
from holdtrue.contracts._language.expressions import parsed, variables, written

_MOST_SUMMANDS = 8


def invariants(table: Table, hints: Hints) -> Iterator[Fact]:
    everything, terms = whole(table), terms_of(table, table.sorts)
    if everything.weight < ENOUGH:
        return
    tests = [test for partition in hints.partitions for test in partition]
    claims = [
        *_claims(everything, terms, hints),
        *_about_items(everything, terms),
        *_about_sums(everything, terms, hints),
    ]
    claims += _empty_together(everything, terms) if hints.divides else []
    yield from map(everything.fact, filter(everything.holds, claims))
    positive_first = sorted(literals(tests), key=lambda test: " != " in test)  # the reduction prefers the earlier
    for cell in cells_of(table, _guards(everything, terms, tests, hints)) if hints.divides else ():
        guarded = {name for test in cell.guard for name in variables(test)}
        claims = [*positive_first, *(_claims(cell, terms, hints) if len(cell.guard) == 1 else [])]
        about_others = (claim for claim in claims if not guarded.issuperset(table.sorts.keys() & variables(claim)))
        yield from special_to(cell, about_others)
    if everything.weight >= AMPLE:  # a test that never went the other way
        yield from map(everything.fact, filter(everything.holds, literals(tests)))


def _guards(everything: Cell, terms: list[str], tests: list[str], hints: Hints) -> Iterator[Guard]:
    yield from state_guards(hints.partitions)
    if hints.division == "product":
        yield from product_guards(everything.table, tests)
    for term in terms:  # an object that has counted nothing yet is in a state of its own
        if everything.sort(term) == "int" and everything.column(term).min() == 0:
            yield from ((f"{term} == 0",), (f"{term} > 0",))


def _claims(cell: Cell, terms: list[str], hints: Hints) -> Iterator[str]:
    yield from (claim for _, claim in equations(cell, terms, terms, hints))
    for term in terms:  # before the relations, so that the reduction prefers them
        yield from scalar_claims(cell, term, hints, hints.is_given(term))
    for place, term in enumerate(terms):
        yield from relations(cell, term, terms[place + 1 :], hints, is_input=hints.is_given(term))


def _about_items(everything: Cell, terms: list[str]) -> Iterator[str]:
    containers = [term for term in terms if everything.sort(term) == "sized"]
    for term in terms:
        yield from element_equations(everything, term, terms)
        if everything.sort(term) == "int" and not term.startswith("len(") and everything.column(term).any():
            yield from (f"{term} == sum({container})" for container in containers)


def _about_sums(everything: Cell, terms: list[str], hints: Hints) -> Iterator[str]:
    """Two parts share a limit, or one covers the other's debt. A test such as `a + b >= 10` also watches an edge."""
    table = everything.table
    numbers = [term for term in terms if everything.sort(term) == "int"][:_MOST_SUMMANDS]
    for first, second in combinations(numbers, 2):
        if hints.are_linked(first, second):
            total = f"{first} + {second}"
            yield from [] if everything.holds(f"{first} >= 0 and {second} >= 0") else [f"{total} >= 0"]
            for limit in numbers:
                shared = table.truth(f"{total} == {limit} and {first} > 0 and {second} > 0")[0]
                yield from [f"{total} <= {limit}"] if table.weight(shared) >= ENOUGH else []
    for test in hints.tests:
        match parsed(test):
            case ast.Compare(ast.BinOp() as left, _, [right]) | ast.Compare(right, _, [ast.BinOp() as left]):
                if table.truth(f"{written(left)} == ({written(right)})")[0].any():
                    yield from (f"{written(left)} {sign} {written(right)}" for sign in ("<=", ">="))


def _empty_together(everything: Cell, terms: list[str]) -> Iterator[str]:
    """A total is often 0 exactly when a container is empty, though no test says so."""
    table = everything.table
    lengths = [term for term in terms if term.startswith("len(")]
    totals = [term for term in terms if everything.sort(term) in ("int", "float") and term not in lengths]
    for length in lengths:
        if min(map(table.weight, table.truth(f"{length} == 0"))) >= ENOUGH:
            yield from (f"({total} == 0) == ({length} == 0)" for total in totals)
