"""Templates over the items of small containers. They propose claims, which the caller tries on the samples."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import ENOUGH, Cell
from holdtrue.contracts.language.expressions import aged
from holdtrue.contracts.language.values import NUMBERS, common_sort

_GLANCE = 200
_MOST_VALUES = 3


def sequence_claims(cell: Cell, term: str, others: Sequence[str], hints: Hints) -> Iterator[str]:
    containers = _containers(cell, term)
    items = [item for container in containers for item in container]
    if sum(map(bool, containers)) < ENOUGH or "each" in cell.table.sorts:
        return
    sort, distinct = common_sort(set(map(type, items))), set(items)
    is_ordered = not isinstance(containers[0], set | frozenset)
    is_long = is_ordered and sum(len(container) > 1 for container in containers) >= ENOUGH

    def every(test: str) -> str:
        return f"all(each {test} for each in {term})"

    if len(distinct) <= _MOST_VALUES and len(containers) >= ENOUGH * len(distinct) and sort in ("int", "str"):
        yield every(f"in ({', '.join(map(repr, sorted(distinct)))})" if len(distinct) > 1 else f"== {items[0]!r}")
    elif sort in NUMBERS:
        low, high = min(distinct), max(distinct)
        yield from [every("> 0" if low > 0 else ">= 0")] if low >= 0 else []
        yield from [every(f"<= {high!r}")] if high in hints.uses(term).landmarks else []
        yield from [every("!= 0")] if low < 0 < high and len(items) > 5 * (high - low) else []
    if is_long and len(distinct) > 1 and sort in ("str", *NUMBERS):
        if all(len(set(container)) <= 1 for container in containers):
            yield f"len(set({term})) <= 1"
        else:
            yield from (f"list({term}) == sorted({term})", f"list(reversed({term})) == sorted({term})")
    for other in others:
        if (
            sort in ("str", *NUMBERS)
            and cell.sort(other) == sort
            and len(set(cell.column(other)[:_GLANCE].tolist())) > _MOST_VALUES
        ):
            yield from _with_scalar(cell, term, other, is_ordered, sort in NUMBERS, hints)
        elif is_long and other != aged(term) and _containers(cell, other):
            yield from _with_sequence(cell, term, other)


def selection_claims(cell: Cell, term: str, others: Sequence[str], hints: Hints) -> Iterator[str]:
    """How a result stands to the items of the containers that it may have been picked from."""
    if cell.sort(term) in ("str", *NUMBERS) and len(set(cell.column(term)[:_GLANCE].tolist())) > _MOST_VALUES:
        for container in others:
            if len(_containers(cell, container)) >= ENOUGH:
                yield from _with_scalar(cell, container, term, False, cell.sort(term) in NUMBERS, hints)


def element_equations(cell: Cell, term: str, others: Sequence[str]) -> Iterator[str]:
    """The derived variables `a[i]` and `a[i - 1]`."""
    if cell.sort(term) in ("bool", "sized", "object") or len(set(cell.column(term)[:_GLANCE].tolist())) <= _MOST_VALUES:
        return
    indexes = [other for other in others if cell.sort(other) == "int" and not other.startswith("len(")]
    for container in others:
        if _containers(cell, container):
            for index in ("0", "-1", *indexes, *(f"{index} - 1" for index in indexes)):
                yield f"{term} == {container}[{index}]"


def _containers(cell: Cell, term: str) -> list[Any]:
    """Some of the term's different values, if the items of all of them are known."""
    values = cell.column(term).tolist() if cell.sort(term) == "sized" else []
    if not all(isinstance(value, list | tuple | deque | set | frozenset) for value in values):
        return []
    return list({repr(value): value for value in values[:_GLANCE]}.values())


def _with_scalar(cell: Cell, term: str, scalar: str, is_ordered: bool, is_number: bool, hints: Hints) -> Iterator[str]:
    if scalar.startswith("len("):
        return
    indexes = [name for name in cell.table.sorts if name.startswith("self.") and cell.sort(name) == "int"]
    ends = ("-1", "0", *indexes, *(f"{index} - 1" for index in indexes)) if is_ordered else ()
    places = [*(f"{term}[{index}] == {scalar}" for index in ends), f"{scalar} in {term}"]
    yield from [claim] if (claim := next(filter(cell.holds, places), None)) else []
    if is_number and (hints.are_linked(term, scalar) or claim):
        for strict, loose in (("<", "<="), (">", ">=")):
            bounds = (f"all(each {sign} {scalar} for each in {term})" for sign in (strict, loose))
            yield from [bound] if (bound := next(filter(cell.holds, bounds), None)) else []


def _with_sequence(cell: Cell, term: str, other: str) -> Iterator[str]:
    if cell.holds(f"{term} == {other}"):
        return
    yield f"list({term}) == list(reversed({other}))"
    yield f"list({term}) == sorted({other})"
    if cell.holds(f"len({term}) == len({other})"):
        yield from (f"all(a {sign} b for a, b in zip({term}, {other}))" for sign in ("<=", ">="))
    yield from (f"list({term}) {sign} list({other})" for sign in ("<=", ">="))
