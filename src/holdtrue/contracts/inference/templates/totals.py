"""Templates over the fields of an object together: items, sums, and what is empty at the same time."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import combinations

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import ENOUGH, Cell
from holdtrue.contracts.inference.templates.sequences import element_equations
from holdtrue.contracts.language.expressions import parsed, written

_MOST_SUMMANDS = 8


def about_items(everything: Cell, terms: list[str]) -> Iterator[str]:
    containers = [term for term in terms if everything.sort(term) == "sized"]
    for term in terms:
        yield from element_equations(everything, term, terms)
        if everything.sort(term) == "int" and not term.startswith("len(") and everything.column(term).any():
            yield from (f"{term} == sum({container})" for container in containers)


def about_sums(everything: Cell, terms: list[str], hints: Hints) -> Iterator[str]:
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


def empty_together(everything: Cell, terms: list[str]) -> Iterator[str]:
    """A total is often 0 exactly when a container is empty, though no test says so."""
    table = everything.table
    lengths = [term for term in terms if term.startswith("len(")]
    totals = [term for term in terms if everything.sort(term) in ("int", "float") and term not in lengths]
    for length in lengths:
        if min(map(table.weight, table.truth(f"{length} == 0"))) >= ENOUGH:
            yield from (f"({total} == 0) == ({length} == 0)" for total in totals)
