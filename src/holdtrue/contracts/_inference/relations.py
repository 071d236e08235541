"""Templates over two values: the orderings, inequality, divides and square."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from holdtrue.contracts._inference.cells import ENOUGH, Cell
from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._language.expressions import aged
from holdtrue.contracts._language.values import NUMBERS
from holdtrue.contracts._traces.columns import Column

_TOUCHES_WITHOUT_A_LINK = 3
_DIFFERENT_VALUES = 5
_GLANCE = 64


def relation_claims(cell: Cell, term: str, other: str, hints: Hints) -> Iterator[str]:
    if cell.weight < ENOUGH or cell.sort(term) not in NUMBERS or cell.sort(other) not in NUMBERS:
        return
    left, right = cell.column(term), cell.column(other)
    is_wanted = other == aged(term) or hints.are_compared(term, other)
    is_linked = hints.are_linked(term, other)
    with np.errstate(all="ignore"):
        for sign, small, large in (("<", left, right), (">", right, left)):
            if not (small <= large).all():
                continue
            equal = small == large
            # Two numbers that are far apart are ordered by accident. A real limit is reached.
            touches = len(np.unique(small[equal if equal.any() else small + 1 == large]))
            overlap = small.max() > large.min() or equal.any()
            if is_wanted or (overlap and touches >= (1 if is_linked else _TOUCHES_WITHOUT_A_LINK)):
                yield f"{term} {sign}{'=' * bool(equal.any())} {other}"
            return
        if cell.sort(term) == cell.sort(other) == "int" and (is_wanted or is_linked):
            if not (left == right).any() and _chance_meetings(left, right) >= ENOUGH:
                yield f"{term} != {other}"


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
