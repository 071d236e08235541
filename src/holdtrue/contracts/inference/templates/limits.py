"""A number that is the smaller or the larger of two others, as after a loop that stops when either runs out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import ENOUGH, Cell, cell_of
from holdtrue.contracts.language.expressions import aged, negated, parsed
from holdtrue.contracts.source.rebuilding import rebuilt

_MOST_INPUTS = 8


def limited_equations(cell: Cell, term: str, inputs: Sequence[str], hints: Hints) -> list[tuple[Cell, str]]:
    """The two halves of the cell, each with the equation that holds in it, or nothing."""
    numbers = [other for other in inputs if cell.sort(other) == "int" and hints.mentions(other)][:_MOST_INPUTS]
    if cell.sort(term) != "int" or not numbers:
        return []
    reached = [limit for limit in _limits(term, numbers, hints) if _weight(cell, f"{term} == {limit}") >= ENOUGH]
    for sign in ("<=", ">="):
        for first, second in combinations([limit for limit in reached if cell.holds(f"{term} {sign} {limit}")], 2):
            test = rebuilt(parsed(f"{first} {sign} {second}"), [], []) or f"{first} {sign} {second}"
            claims = f"{term} == {first}", f"{term} == {second}"
            halves = [cell_of(cell.table, (*cell.guard, side)) for side in (test, negated(test))]
            found = [(half, claim) for half, claim in zip(halves, claims, strict=True) if half and half.holds(claim)]
            if len(found) == 2 and min(_weight(cell, f"{term} != {limit}") for limit in (first, second)) >= ENOUGH:
                return found
    return []


def _limits(term: str, numbers: list[str], hints: Hints) -> Iterator[str]:
    before = aged(term)
    if before in numbers:
        yield from (f"{before} {sign} {step}" for step in numbers if step != before for sign in "+-")
    yield from map(repr, sorted({0, *hints.uses(term).limits}))  # before a variable that happens to equal one
    yield from numbers
    yield from (f"{first} - {second}" for pair in combinations(numbers, 2) for first, second in (pair, pair[::-1]))


def _weight(cell: Cell, test: str) -> float:
    return cell.table.weight(cell.rows & cell.table.truth(test)[0])
