"""What holds of every object of a class, and inside each of its abstract states."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import AMPLE, ENOUGH, Cell, Fact, cells_of, special_to, whole
from holdtrue.contracts.inference.samples.partitions import literals, product_guards, state_guards
from holdtrue.contracts.inference.samples.table import Guard, Table
from holdtrue.contracts.inference.templates.catalogue import relations
from holdtrue.contracts.inference.templates.linear import equations
from holdtrue.contracts.inference.templates.scalars import scalar_claims
from holdtrue.contracts.inference.templates.terms import terms_of
from holdtrue.contracts.inference.templates.totals import about_items, about_sums, empty_together
from holdtrue.contracts.language.expressions import variables


def invariants(table: Table, hints: Hints) -> Iterator[Fact]:
    everything, terms = whole(table), terms_of(table, table.sorts)
    if everything.weight < ENOUGH:
        return
    tests = [test for partition in hints.partitions for test in partition]
    claims = [
        *_claims(everything, terms, hints),
        *about_items(everything, terms),
        *about_sums(everything, terms, hints),
    ]
    claims += empty_together(everything, terms) if hints.divides else []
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
