"""Templates over two values: the orderings, inequality, divides and square."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import AMPLE, ENOUGH, Cell
from holdtrue.contracts.language.expressions import aged, is_field, variables
from holdtrue.contracts.language.values import NUMBERS
from holdtrue.contracts.traces.columns import Column

_TOUCHES = 3  # different values at which two numbers meet
_CROSSINGS = 20  # samples that would refute an ordering if the two were independent
_DIFFERENT_VALUES = 5
_GLANCE = 64


def relation_claims(cell: Cell, term: str, other: str, hints: Hints) -> Iterator[str]:
    if cell.weight < ENOUGH or cell.sort(term) not in NUMBERS or cell.sort(other) not in NUMBERS:
        return
    left, right = cell.column(term), cell.column(other)
    is_wanted = other == aged(term) or hints.are_compared(term, other)
    is_linked = is_wanted or hints.are_linked(term, other)
    for sign, small, large in (("<", left, right), (">", right, left)):
        if (small <= large).all():
            # Two numbers that are far apart are ordered by accident. A real limit is reached, or is often in the way.
            is_strict = not (small == large).any()
            touches = len(np.unique(small[small + 1 == large if is_strict else small == large]))
            crossings = cell.weight * np.searchsorted(np.sort(large), small).mean() / len(large)
            if is_linked:
                is_real = is_wanted or crossings >= _CROSSINGS or (touches > 0 and crossings > 0)
            else:
                is_state = not hints.has_source or all(is_field(variables(side)[0]) for side in (term, other))
                is_real = is_state and touches >= _TOUCHES and crossings >= ENOUGH
            if is_real:
                yield f"{term} {sign}{'' if is_strict and (touches or is_wanted) else '='} {other}"
            return
    are_ints = cell.sort(term) == cell.sort(other) == "int"
    is_plausible = is_wanted or (is_linked and not cell.guard)
    if are_ints and is_plausible and not (left == right).any() and _chance_meetings(left, right) >= ENOUGH:
        yield f"{term} != {other}"


def step_claims(cell: Cell, term: str, other: str) -> Iterator[str]:
    """A count that changes by one at most."""
    if other == aged(term) and cell.weight >= AMPLE and cell.sort(term) == cell.sort(other) == "int":
        low = other if cell.holds(f"{term} >= {other}") else f"{other} - 1"
        high = other if cell.holds(f"{term} <= {other}") else f"{other} + 1"
        yield f"{low} <= {term} <= {high}"


def multiple_claims(cell: Cell, term: str, other: str, hints: Hints) -> Iterator[str]:
    if (
        cell.sort(term) != "int"
        or cell.sort(other) != "int"
        or (hints.has_source and not hints.are_linked(term, other))
    ):
        return
    pairs = set(zip(cell.column(term)[:_GLANCE].tolist(), cell.column(other)[:_GLANCE].tolist(), strict=True))
    telling = {(a, b) for a, b in pairs if abs(b) > 1 and a not in (0, b)}
    if len({b for _, b in telling}) >= _DIFFERENT_VALUES:
        if all(a == b * b for a, b in pairs):
            yield f"{term} == {other} * {other}"
        elif all(b and a % b == 0 for a, b in pairs):
            yield f"{term} % {other} == 0"


def _chance_meetings(left: Column, right: Column) -> float:
    """How often the two would be equal if they were independent."""
    (left_values, left_hits), (right_values, right_hits) = (
        np.unique(side, return_counts=True) for side in (left, right)
    )
    _, in_left, in_right = np.intersect1d(left_values, right_values, return_indices=True)
    return float(left_hits[in_left] @ right_hits[in_right]) / len(left)
