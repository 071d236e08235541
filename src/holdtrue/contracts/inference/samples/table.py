"""The samples of one program point, and what expressions come to on them."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from holdtrue.contracts.inference.samples.vectors import NeedsPython, computed
from holdtrue.contracts.language.evaluation import EVALUATION_ERRORS, evaluate
from holdtrue.contracts.language.expressions import parsed, variables, with_old_on_fields, written
from holdtrue.contracts.language.values import MISSING, Sort, Unrecorded
from holdtrue.contracts.traces.columns import Column, Rows, column_of, differing, equal_rows, objects, sort_of, where_is
from holdtrue.contracts.traces.trace import Samples

Guard: TypeAlias = tuple[str, ...]  # tests that all hold, evaluated in order


class Table:
    """Equal samples share a row.

    A row's weight, in the confidence tests, grows more slowly than its count: repeating a call is some evidence, but
    less than a new call.
    """

    def __init__(self, samples: Samples, constants: Mapping[str, object]) -> None:
        columns = {name: column for name, column in samples.columns.items() if not where_is(column, MISSING).any()}
        chosen, groups = equal_rows(list(columns.values()), len(samples))
        self.counts: Column = np.bincount(groups, samples.counts)
        self.weights: Column = self.counts ** (2 / 3)
        self.everywhere: Rows = np.ones(len(chosen), bool)
        self._values = {name: column[chosen] for name, column in columns.items()}
        self.constants = constants
        self._groups, self._tests = groups, samples.tests
        self._truths: dict[str, tuple[Rows, Rows]] = {}
        self.sorts: dict[str, Sort] = {name: sort_of(self._values[name], ignoring_none=True) for name in columns}

    def weight(self, rows: Rows) -> float:
        return float(np.einsum("i,i", self.weights, rows))  # `@` would wake the threads of BLAS

    def knows(self, text: str) -> bool:
        return all(name in self.sorts or name in self.constants for name in variables(text))

    def is_sometimes_none(self, name: str) -> bool:
        return bool(where_is(self._values[name], None).any())

    def differs(self, name: str, other: str) -> Rows:
        return differing(self.values(name), self.values(other))

    @cached_property
    def tests(self) -> Column:
        """For each row, a bit for each test that made such a call."""
        merged = np.zeros(len(self.everywhere), object)
        if self._tests is not None:
            np.bitwise_or.at(merged, self._groups, self._tests)
        return merged

    def values(self, text: str) -> Column:
        """MISSING where the expression has no value."""
        if (column := self._on_columns(text)) is None:
            column = self._values[text] = column_of(list(self._row_by_row(text, self.everywhere)))
        return column

    def truth(self, text: str) -> tuple[Rows, Rows]:
        """Where it is true, and where it is false."""
        if text not in self._truths:
            if text not in self._values and not self.knows(text):
                return ~self.everywhere, ~self.everywhere
            column = self.values(text)
            if column.dtype == object:
                truths = objects(map(_truth, column.tolist()))
                self._truths[text] = where_is(truths, True), where_is(truths, False)
            else:
                self._truths[text] = column != 0, column == 0
        return self._truths[text]

    def rows(self, guard: Guard) -> Rows | None:
        """None if evaluating the guard fails for some sample."""
        rows = self.everywhere
        for test in guard:
            true, false = self.truth(test)
            if (rows & ~(true | false)).any():
                return None
            rows = rows & true
        return rows

    def holds(self, claim: str, rows: Rows) -> bool:
        if self._on_columns(claim) is None:  # most claims fail within a few rows
            return all(map(_truth, self._row_by_row(claim, rows)))
        return not (rows & ~self.truth(claim)[0]).any()

    def _on_columns(self, text: str) -> Column | None:
        if text not in self._values:
            if not self.knows(text):
                return objects([MISSING]).repeat(len(self.everywhere))
            if not any(name in self.sorts for name in variables(text)):
                value = _value(text, self.constants)
                return np.broadcast_to(column_of([value]), len(self.everywhere))
            try:
                self._values[text] = self._computed(parsed(text))
            except NeedsPython:
                return None
        return self._values[text]

    def _computed(self, node: ast.expr) -> Column:
        """`len` and `is None` work on objects, but are frequent enough to deserve loops of their own."""
        match node:
            case ast.Call(ast.Name("old"), [ast.Call(ast.Name("len"))]):
                return self.values(with_old_on_fields(written(node)))
            case ast.Call(ast.Name("len"), [inner]) if sort_of(containers := self.values(written(inner))) in (
                "sized",
                "str",
            ):
                return np.array(list(map(len, containers.tolist())), np.int64)
            case ast.Compare(inner, [ast.Is() | ast.IsNot() as test], [ast.Constant(None)]) if (
                written(inner) in self.sorts
            ):
                is_none = where_is(self._values[written(inner)], None)
                return is_none if isinstance(test, ast.Is) else ~is_none
        return computed(node, self._operand)

    def _operand(self, node: ast.expr) -> Column:
        column = self.values(written(node))
        if column.dtype == object:
            raise NeedsPython
        return column

    def _row_by_row(self, text: str, rows: Rows) -> Iterator[Any]:
        names = [name for name in variables(text) if name in self.sorts]
        values = {name: self.constants[name] for name in variables(text) if name not in names}
        for row in zip(*(self._values[name][rows].tolist() for name in names), strict=True):
            values.update(zip(names, row, strict=True))
            yield _value(text, values)


def _value(text: str, values: Mapping[str, Any]) -> Any:
    try:
        return evaluate(text, values)
    except (Unrecorded, *EVALUATION_ERRORS):
        return MISSING


def _truth(value: Any) -> bool | None:
    try:
        return bool(value)
    except Unrecorded:
        return None
