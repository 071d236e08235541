"""Why a term has no value. Both forms of a kernel use these statuses, and combine them by maximum."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdtrue.core import Span
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.record import seen_by_python
from holdtrue.rules.language.terms import Apply, walk
from holdtrue.tables import MISSING, Column, Kind, column_of

NONE = MISSING + 1  # Python's None: missing as an operand, but false as a condition
UNDECIDED = NONE + 1
RAISED = UNDECIDED + 1  # undecided because of an exception or a NaN, which the summary counts

# What a test returns.
FAILS, PASSES, FAILS_BY_RAISING = range(3)


class RuleFailure(Exception):
    """The rule cannot be decided, and becomes unknown. The other rules go on."""

    def __init__(self, reason: str, span: Span | None = None, advice: str | None = None, call: str = "") -> None:
        super().__init__(reason)
        self.reason, self.span, self.advice = reason, span, advice
        self.call = call  # the name of the function or operator that raised

    def span_in(self, formula: Formula) -> Span | None:
        """Equal terms are worked out once, so `span` may lie in another rule, or even in another file."""
        calls = (term for root in formula.roots() for term in walk(root) if isinstance(term, Apply))
        own = [term.span for term in calls if term.name == self.call]
        return own[0] if own and self.span not in own else self.span


class OverLimit(RuleFailure):
    """It needs more than the compiled engine allows. No record is to blame."""


@dataclass(frozen=True, slots=True)
class DueFailure:
    """The instants before `time` can still be checked."""

    time: int
    failure: RuleFailure


@dataclass(frozen=True, slots=True, eq=False)
class Gap:
    """Stands for a value in the Python form. A `failure` is raised only when something uses the gap."""

    status: int
    failure: RuleFailure | None = None


GAPS = {status: Gap(status) for status in (MISSING, NONE, UNDECIDED, RAISED)}


def cells_of(column: Column) -> list[Any]:
    cells = column.tolist()
    if column.kind is Kind.OBJECT:
        cells = list(map(seen_by_python, cells))
    if column.status is not None:
        absent = np.flatnonzero(~column.present())
        for index, status in zip(absent.tolist(), column.status[absent].tolist(), strict=True):
            cells[index] = GAPS[status]
    return cells


def column_from(cells: Sequence[Any]) -> Column:
    """A gap with a failure stays in its cell, which makes the column one of objects."""
    if Gap not in set(map(type, cells)):
        return column_of(cells)
    status = np.array([cell.status if type(cell) is Gap and not cell.failure else 0 for cell in cells], np.uint8)
    present = status == 0
    column = column_of([cell for cell, kept in zip(cells, present.tolist(), strict=True) if kept]).spread(present)
    return Column(column.kind, column.cells, np.maximum(column.statuses(), status))


def failures_in(column: Column) -> dict[int, RuleFailure]:
    """By row, ascending."""
    cells = column.tolist() if column.kind is Kind.OBJECT else ()
    return {row: cell.failure for row, cell in enumerate(cells) if type(cell) is Gap and cell.failure}
