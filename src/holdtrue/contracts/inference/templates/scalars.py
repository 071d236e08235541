"""Templates over one value: constant, one of a few, bounds, remainder, non-zero, power of two."""

from __future__ import annotations

from collections.abc import Iterator
from math import gcd
from typing import Any

import numpy as np

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import AMPLE, ENOUGH, SURPRISE, Cell
from holdtrue.contracts.language.expressions import equation, is_field, variables
from holdtrue.contracts.language.values import NUMBERS
from holdtrue.contracts.traces.columns import Column

_MOST_VALUES, _MOST_MEMBERS = 3, 8
_MANY_VALUES = 8
_VALUES_IN_STEP, _BITS_OF_EVIDENCE = 5, 20  # five multiples of 10 or ten even numbers are no accident
_WIDEST_SPREAD = 256  # a wider range without gaps comes from a counting loop
_HITS_ON_A_BOUND = 4
_HITS_ON_EACH_VALUE = 10
_CROWD, _SHARE_OF_A_CROWD = 100, 0.03  # the tail of a number without a limit thins out to far less


def constant(cell: Cell, term: str, hints: Hints) -> str | None:
    """The one value that the term has in the cell, spelt out."""
    column = cell.column(term)
    first, *_ = column[:1].tolist()
    if column.dtype != object:
        return hints.spelt(first) if (column == first).all() else None
    if first is None:
        return "None" if all(value is None for value in column.tolist()) else None
    is_plain = cell.sort(term) in ("str", "enum", *NUMBERS)
    return hints.spelt(first) if is_plain and len(set(column.tolist())) == 1 else None


def scalar_claims(cell: Cell, term: str, hints: Hints, is_input: bool) -> Iterator[str]:
    """An input, unlike an outcome, is often constant or small only because the tests are."""
    sort = cell.sort(term)
    if cell.weight < ENOUGH:
        return
    if value := constant(cell, term, hints):
        is_named = sort in NUMBERS and (value == "0" or cell.column(term)[0] in hints.uses(term).landmarks)
        is_free = is_input or (sort in NUMBERS and hints.run and hints.has_source)
        if not is_free or is_named or (sort in ("bool", "enum", "str") and (cell.guard or is_field(term))):
            yield equation(term, value)
            return
    if sort in ("str", "enum"):
        yield from _one_of_the_names(cell, term, hints, is_input)
    elif sort in NUMBERS:
        values, places = _distinct(cell.column(term))
        if (values == values).all():  # a NaN refutes every ordering
            yield from _numeric(
                term, values.tolist(), np.bincount(places, cell.table.counts[cell.rows]), cell, hints, is_input
            )


def _distinct(column: Column) -> tuple[Column, Column]:
    """The values in order, and each row's place among them. Counting is faster than sorting."""
    if column.dtype.kind != "i" or int(column.max()) - int(column.min()) > 4 * len(column):
        return np.unique(column, return_inverse=True)
    offsets = column - column.min()
    occurs = np.bincount(offsets) > 0
    return np.flatnonzero(occurs) + column.min(), (np.cumsum(occurs) - 1).take(offsets)


def _one_of_the_names(cell: Cell, term: str, hints: Hints, is_input: bool) -> Iterator[str]:
    values = set(cell.column(term).tolist())
    is_enum = cell.sort(term) == "enum"
    is_tested = hints.uses(term).words.issuperset(values)
    if len(values) > (_MOST_MEMBERS if is_enum or is_tested else _MOST_VALUES) or cell.weight < ENOUGH * len(values):
        return
    names = [name for value in values if (name := hints.spelt(value))]
    if len(names) == len(values) > 1 and (is_enum or is_tested or not is_input):
        order = list(hints.constants)
        names.sort(key=lambda name: (order.index(name) if is_enum else 0, name))
        yield f"{term} in ({', '.join(names)})"


def _numeric(term: str, values: list[Any], hits: Column, cell: Cell, hints: Hints, is_input: bool) -> Iterator[str]:
    low, high, uses = values[0], values[-1], hints.uses(term)
    landmarks = uses.limits if is_input else uses.landmarks  # a default value limits no argument
    are_ints = cell.sort(term) == "int"
    if term == "result" and values == [-1, 0, 1] and not cell.guard:  # a three-way comparison
        yield from ("result >= -1", "result <= 1")
        return
    is_varied = len(values) >= _MANY_VALUES or (len(values) > 2 and hits.min() >= AMPLE)
    if hints.has_source and not (uses.is_arithmetic or len(landmarks) > 1 or is_varied):
        return
    has_gaps = are_ints and high - low >= len(values) and "len(" not in term
    is_settled = hits.min() >= _HITS_ON_EACH_VALUE and cell.weight >= ENOUGH * len(values)
    is_listed = len(values) <= _MOST_MEMBERS and landmarks.issuperset(values)
    is_listed &= not (hints.is_suite or (hints.run and uses.edges.issuperset(values)))  # the ends of a range
    most_values = _MOST_MEMBERS if hits.min() >= AMPLE and not is_field(variables(term)[0]) else _MOST_VALUES
    is_wary = hints.run and hints.has_source  # a few numbers that the source does not name are the tests' own
    if has_gaps and is_settled and (is_listed or (len(values) <= most_values and not cell.guard and not is_wary)):
        yield f"{term} in ({', '.join(map(repr, values))})"
        return

    step = gcd(*values) if are_ints and not cell.guard else 1
    if (
        step < 2
        or len(values) < _VALUES_IN_STEP
        or len(values) * step.bit_length() < _BITS_OF_EVIDENCE
        or "len(" in term
    ):
        step = 1
    else:
        yield f"{term} % {step} == 0"

    # Evenly spread over a range, the values would have reached beyond it if they could.
    is_spread = (
        are_ints
        and (_MANY_VALUES if is_wary else 3) <= len(values) <= _WIDEST_SPREAD
        and len(values) / 0.95 > (high - low) // step + 1
        and not cell.guard
    )
    pile = max(_HITS_ON_A_BOUND, min(0.5 * hits.mean(), max(_CROWD, _SHARE_OF_A_CROWD * hits.sum())))

    def bound(sign: str, outwards: int, extreme: Any, count: float) -> str | None:
        is_named = extreme in landmarks or (are_ints and extreme + outwards in landmarks)
        if (is_named and count > 1) or (is_spread and count >= pile):
            return f"{term} {sign}= {extreme!r}"
        near = [limit for limit in uses.limits if limit and 0 <= (limit - extreme) * outwards <= (high - low) / 2]
        if near and is_field(term) and not cell.guard:  # steps of 5, say, stop short of the limit in the source
            limit = min(near, key=lambda limit: limit * outwards)
            return f"{term} {sign}{'' if count >= AMPLE and limit != extreme else '='} {limit!r}"
        return None

    lower = f"{term} >= {low!r}" if low == 0 or (low == -1 and hits[0] > 2) else bound(">", -1, low, hits[0])
    upper = f"{term} <= {high!r}" if low < high == 0 else bound("<", 1, high, hits[-1])
    yield from [f"{term} > 0"] if low > 0 and (not lower or (are_ints and low == 1)) else filter(None, [lower])
    yield from [f"{term} < 0"] if high < 0 and not upper else filter(None, [upper])
    beside_zero = [hits[values.index(value)] if value in values else 0 for value in (-1, 1)]
    skips_zero = are_ints and 0 not in values and min(beside_zero) >= _HITS_ON_A_BOUND
    if skips_zero and not is_field(term) and cell.weight > SURPRISE * (high - low):  # a field repeats its values
        yield f"{term} != 0"
    if are_ints and len(values) > 4 and low > 0 and all(value & (value - 1) == 0 for value in values):
        yield f"{term} & {term} - 1 == 0"
