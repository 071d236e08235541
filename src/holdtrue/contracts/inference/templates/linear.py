"""Equality sets, and linear equations of up to four numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction
from itertools import combinations
from math import comb, lcm

import numpy as np

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import ENOUGH, Cell
from holdtrue.contracts.language.values import NUMBERS, Sort
from holdtrue.contracts.traces.columns import Column

_SPREAD_ROWS = 64
_MOST_SUBSETS = 40_000
_LARGEST_COEFFICIENT = 10_000
_SPARE_POINTS, _SPARE_POINTS_WITHOUT_A_LINK = 2, 5  # beyond those that any line or plane can be put through


def equations(cell: Cell, terms: Sequence[str], targets: Collection[str], hints: Hints) -> Iterator[tuple[str, str]]:
    """Pairs of a target and an equation that gives it in earlier terms. The equations hold in the cell."""
    if cell.weight < ENOUGH:
        return
    leaders: list[str] = []  # only one of the terms that are always equal goes on to the other templates
    for term in terms:
        if cell.sort(term) == "object" or not _varies(cell, term):
            continue
        twin = next((leader for leader in leaders if _are_equal(cell, term, leader)), None)
        if twin is None:
            leaders.append(term)
        elif term in targets:
            yield term, f"{term} == {_namesake(cell, term, terms) or twin}"
    numbers = [term for term in leaders if cell.sort(term) in NUMBERS and _is_tame(cell.column(term))]
    if any(term in targets for term in numbers):
        yield from _linear(cell, numbers, targets, hints)


def _namesake(cell: Cell, term: str, terms: Sequence[str]) -> str | None:
    """Of several equal terms, `result.size` more likely copies `self.size`."""
    name = term.rpartition(".")[2].rstrip(")")
    earlier = (other for other in terms[: terms.index(term)] if other.rstrip(")").endswith(f".{name}"))
    return next((other for other in earlier if _are_equal(cell, term, other)), None)


def _varies(cell: Cell, term: str) -> bool:
    column = cell.column(term)
    if column.dtype == object:
        first = repr(column[0])
        return any(text != first for text in map(repr, column))
    return bool((column != column[0]).any())


def _are_equal(cell: Cell, term: str, other: str) -> bool:
    def family(sort: Sort) -> str:
        return "number" if sort in NUMBERS else sort

    left, right = cell.column(term), cell.column(other)
    if family(cell.sort(term)) != family(cell.sort(other)):
        return False
    if left.dtype != object and right.dtype != object and not np.array_equal(left, right):
        return False
    return cell.holds(f"{term} == {other}")


def _is_tame(column: Column) -> bool:
    return column.dtype != object and bool(np.all(np.abs(column.astype(float)) < 1e15))


def _linear(cell: Cell, terms: list[str], targets: Collection[str], hints: Hints) -> Iterator[tuple[str, str]]:
    """Terms are dependent if their correlation matrix is singular. That is tried on a few rows, and then confirmed."""
    columns = [cell.column(term) for term in terms]
    extremes = [place for column in columns for place in (column.argmin(), column.argmax())]
    rows = np.unique([*np.linspace(0, len(columns[0]) - 1, _SPREAD_ROWS).astype(int), *extremes])
    points = np.column_stack([column[rows] for column in columns]).astype(float)
    correlations = np.atleast_2d(np.corrcoef(points, rowvar=False))
    free = list(range(len(terms)))
    for size in (2, 3, 4):
        if not 0 < comb(len(free), size) <= _MOST_SUBSETS:
            return
        subsets = np.array(list(combinations(free, size)))
        determinants = np.linalg.det(correlations[subsets[:, :, None], subsets[:, None, :]])
        for subset in subsets[np.abs(determinants) < 1e-9].tolist():
            names = [terms[index] for index in subset]
            is_linked = all(hints.are_linked(names[-1], name) for name in names)
            spare = _SPARE_POINTS if is_linked or size == 2 else _SPARE_POINTS_WITHOUT_A_LINK
            if not set(subset) <= set(free) or len(np.unique(points[:, subset], axis=0)) < size + spare:
                continue
            if (claim := _solved(names, points[:, subset])) and cell.holds(claim):
                free.remove(subset[-1])
                if names[-1] in targets:
                    yield names[-1], claim


def _solved(names: list[str], points: Column) -> str | None:
    centred = points - points.mean(axis=0)
    slopes, *_ = np.linalg.lstsq(centred[:, :-1], centred[:, -1])
    ratios = [Fraction(slope).limit_denominator(_LARGEST_COEFFICIENT) for slope in slopes]
    scale = lcm(*(ratio.denominator for ratio in ratios))
    factors = [int(ratio * scale) for ratio in ratios]
    if not all(0 < abs(factor) <= _LARGEST_COEFFICIENT for factor in (scale, *factors)):
        return None
    offset = round(scale * points[0, -1] - float(points[0, :-1] @ factors))
    summands = sorted(zip(factors, names, strict=False), key=lambda summand: summand[0] < 0)
    summands.insert(0 if summands[0][0] < 0 else len(summands), (offset, ""))
    return f"{_sum([(scale, names[-1])])} == {_sum(summands)}"


def _sum(summands: list[tuple[int, str]]) -> str:
    text = ""
    for factor, name in summands:
        if factor:
            product = name if name and abs(factor) == 1 else f"{abs(factor)} * {name}".removesuffix(" * ")
            text += f" {'-' if factor < 0 else '+'} {product}"
    return text[3:] if text.startswith(" +") else f"-{text[3:]}"
