"""What holds of every object of a class, and inside each of its abstract states."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from holdtrue.contracts._inference.cells import AMPLE, ENOUGH, Cell, Fact, cells_of, special_to, whole
from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._inference.linear import equations
from holdtrue.contracts._inference.partitions import literals, product_guards, state_guards
from holdtrue.contracts._inference.scalars import scalar_claims
from holdtrue.contracts._inference.sequences import element_equations
from holdtrue.contracts._inference.table import Table
from holdtrue.contracts._inference.templates import relations, terms_of
from holdtrue.contracts._language.expressions import parsed, variables, written

_MOST_SUMMANDS = 8


def invariants(table: Table, hints: Hints) -> Iterator[Fact]:
    everything, terms = whole(table), terms_of(table, table.sorts)
    if everything.weight < ENOUGH:
        return
    yield from map(everything.fact, _claims(everything, terms, hints))
    yield from map(everything.fact, filter(everything.holds, _about_sums(everything, terms, hints)))

    tests = [test for partition in hints.partitions for test in partition]
    counts = [term for term in terms if everything.sort(term) == "int" and table.values(term).min() == 0]
    guards = [*state_guards(hints.partitions), *(product_guards(table, tests) if hints.division == "product" else [])]
    if hints.divides:
        yield from _empty_together(everything, terms, hints)
        guards += ((f"{count} {test}",) for count in counts for test in ("== 0", "> 0"))
    for cell in cells_of(table, guards):
        guarded = {name for test in cell.guard for name in variables(test) if name in table.sorts}
        claims = [*literals(tests), *(_claims(cell, terms, hints) if len(cell.guard) == 1 else [])]
        about_others = (claim for claim in claims if not guarded.issuperset(set(variables(claim)) & table.sorts.keys()))
        yield from special_to(cell, about_others)
    if everything.weight >= AMPLE:
        yield from map(everything.fact, filter(everything.holds, literals(tests)))
    if hints.divides:
        yield from _empty_together(everything, terms, hints)


def _claims(cell: Cell, terms: list[str], hints: Hints) -> Iterator[str]:
    yield from (claim for _, claim in equations(cell, terms, terms, hints))
    for term in terms:  # first, so that the reduction prefers them
        yield from filter(cell.holds, scalar_claims(cell, term, hints, hints.is_given(term)))
    for place, term in enumerate(terms):
        yield from relations(cell, term, terms[place + 1 :], hints, is_input=hints.is_given(term))
        if not cell.guard:
            yield from filter(cell.holds, element_equations(cell, term, terms))
        if (
            not cell.guard
            and cell.sort(term) == "int"
            and not term.startswith("len(")
            and not cell.holds(f"{term} == 0")
        ):
            yield from filter(cell.holds, (f"{term} == sum({other})" for other in terms if cell.sort(other) == "sized"))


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


def _empty_together(everything: Cell, terms: list[str], hints: Hints) -> Iterator[Fact]:
    """A total is often 0 exactly when a container is empty, though no test says so."""
    table = everything.table
    lengths = [term for term in terms if term.startswith("len(")]
    totals = [term for term in terms if everything.sort(term) in ("int", "float") and term not in lengths]
    for length in lengths:
        is_empty, has_items = table.truth(f"{length} == 0")
        if min(table.weight(is_empty), table.weight(has_items)) >= ENOUGH:
            yield from map(
                everything.fact, filter(everything.holds, (f"({t} == 0) == ({length} == 0)" for t in totals))
            )
