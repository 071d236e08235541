"""The rows that a rule's windows hold at one instant, with look-ups that spare the reference evaluator most of them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from holdtrue.core import CompileMode, Workers, replace
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.windows import WindowRows
from holdtrue.rules.kernels.gaps import Gap
from holdtrue.rules.language.bounds import conjuncts_of, sides_of_equality, time_bounds, without_records
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.operations import truth
from holdtrue.rules.language.terms import (
    ROW,
    Aggregate,
    Field,
    Quantifier,
    Step,
    Term,
    Variable,
    Whole,
    Window,
    about_any_row,
    any_row,
    walk,
)
from holdtrue.rules.reference.predicates import Evaluation, NoValue
from holdtrue.rules.reference.tables import Tables
from holdtrue.tables import Array, Batch, Kind, Row

_NONE = np.empty(0, np.int64)


class HeldRows(Tables):
    """It takes batches until it is `fixed` at an instant. Positions are indexes into a window's store."""

    def __init__(self, formula: Formula, mode: CompileMode) -> None:
        super().__init__({})
        self._windows, self._instant = WindowRows(State((), mode, Workers(1))), 0
        self._texts: set[tuple[Source, str]] = set()
        self._decoded: dict[Source, dict[int, Row]] = {}
        self.positions, self._index = cache(self._positions), cache(self._make_index)
        for term in (term for root in formula.roots() for term in walk(root)):
            if isinstance(term, Quantifier | Aggregate) and term.variable.binds:
                keys = term.variable.window.keys
                columns = [*keys.parts, *map(truth, keys.among.args)] if keys else []
                self._windows.declare(_of_rows(term.variable.window), columns + [own for own, _ in _equalities(term)])
            elif isinstance(term, Field | Whole) and term.steps and term.variable.binds:
                source = term.variable.source
                self._windows.declare(Window(source), [Field(any_row(source), ROW, term.steps)])

    def add(self, source: Source, batch: Batch) -> None:
        self._texts |= {(source, name) for name, column in batch.columns.items() if column.kind is Kind.TEXT}
        self._windows.state.add(source, batch)

    def forget_before(self, time: int) -> None:
        self._windows.settle()
        self._windows.forget_the_dead(time)

    def fix(self, instant: int) -> None:
        self._windows.settle()
        self._instant = instant

    def is_text(self, field: Field) -> bool:
        return not field.variable.binds or (field.variable.source, field.name) in self._texts

    def earlier(self, variable: Variable, row: Row, steps: Sequence[Step]) -> Row | None:
        if not variable.binds:
            return None
        source, window = variable.source, Window(variable.source)
        own = any_row(source)
        position = self._with_value(window, Field(own, ROW), row.number, everywhere=True)
        _, (number,) = self._windows.cells(window, position, [Field(own, ROW, tuple(steps))])
        return None if type(number) is Gap else self._numbered(source, [number])[0]

    def at(self, window: Window, positions: Array) -> list[Row]:
        return self._numbered(window.source, self._windows.cells(_of_rows(window), positions, ())[0])

    def _numbered(self, source: Source, numbers: list[int]) -> list[Row]:
        known = self._decoded.setdefault(source, {})
        if new := [number for number in numbers if number not in known]:
            known |= self._windows.state.inboxes[source].archive.rows(np.array(new))
        return [known[number] for number in numbers]

    def has(self, variable: Variable, row: Row) -> bool:
        """Whether the variable's window holds that record, or its key."""
        window, parts = variable.window, variable.window.keys and variable.window.keys.parts
        if not parts:
            return bool(len(self._with_value(window, Field(any_row(window.source), ROW), row.number)))
        key = self.key(window.source, row, parts) or [None]
        others = self.at(window, self._with_value(window, parts[0], key[0]))
        return any(self.key(window.source, other, parts) == key for other in others)

    def _positions(self, window: Window) -> Array:
        born, died = self._windows.lifetimes(_of_rows(window))
        held = np.flatnonzero((born <= self._instant) & (died > self._instant))
        if window.keys is None:
            return held
        parts, tests = window.keys.parts, [truth(test) for test in window.keys.among.args]
        _, *columns = self._windows.cells(_of_rows(window), held, [*parts, *tests])
        firsts: dict[object, int] = {}
        for position, *values in zip(held.tolist(), *columns, strict=True):
            if not any(type(value) is Gap or value is None for value in values) and all(values[len(parts) :]):
                firsts.setdefault(tuple(map(_hashable, values)), position)
        return np.array(list(firsts.values()), np.int64)

    def _make_index(self, window: Window, own: Term, everywhere: bool) -> tuple[Array, Array]:
        """The hashes of a term's values in ascending order, and the position of each."""
        store = self._windows.stores[_of_rows(window)]
        positions = np.arange(len(store)) if everywhere else self.positions(window)
        if isinstance(own, Field) and own.name == ROW and not own.steps:
            hashes = store.cells(store.numbers)[positions]
        else:
            _, values = self._windows.cells(_of_rows(window), positions, [own])
            hashes = np.fromiter((hash(_hashable(value)) for value in values), np.int64, len(values))
        order = hashes.argsort(kind="stable")
        return hashes[order], positions[order]

    def _with_value(self, window: Window, own: Term, value: Any, *, everywhere: bool = False) -> Array:
        hashes, positions = self._index(window, own, everywhere)
        sought = hash(_hashable(value))
        found: Array = positions[hashes.searchsorted(sought) : hashes.searchsorted(sought, "right")]
        return found

    def with_equal_keys(self, term: Quantifier | Aggregate, on: Evaluation) -> Array:
        """The held rows, less some that fail one of the term's equalities with outer records."""
        window = term.variable.window
        found = [self.positions(window)]
        for own, other in _equalities(term):
            value = on.value(other)
            if type(value) is NoValue or value is None:
                return _NONE
            # A computed number also equals those within its rounding error.
            if isinstance(value, str) or (isinstance(own, Field) and type(value) is int):
                found.append(self._with_value(window, own, value))
        return min(found, key=len)

    def relevant(self, term: Quantifier | Aggregate, on: Evaluation) -> Array:
        """The held rows, less some that cannot count for the term."""
        variable, positions = term.variable, self.with_equal_keys(term, on)
        if not variable.timed or len(positions) < 2:
            return positions
        store = self._windows.stores[variable.window]
        times = store.cells(store.times)
        for test in _required(term):
            for bound in time_bounds(without_records(test), variable)[0]:
                if type(limit := on.value(bound.limit)) is int:
                    edge = positions.searchsorted(times.searchsorted(limit, "right" if bound.upper else "left"))
                    positions = positions[:edge] if bound.upper else positions[edge:]
        return positions


def _of_rows(window: Window) -> Window:
    return replace(window, keys=None) if window.keys else window


def _hashable(value: Any) -> Hashable:
    return repr(value) if isinstance(value, list | dict) else value


def _required(term: Quantifier | Aggregate) -> Iterator[Term]:
    """The plain tests that a row must pass to count."""
    guard, body = term.args[:2]
    is_any = isinstance(term, Quantifier) and not term.universal
    tests = (*conjuncts_of(guard), *(conjuncts_of(body) if is_any else ()))
    return (test for test in tests if not (test.quantified or test.aggregated))


def _equalities(term: Quantifier | Aggregate) -> list[tuple[Term, Term]]:
    """Each has a side about the term's own row, and one without it."""
    return [
        (about_any_row(own), other)
        for test in _required(term)
        for own, other in sides_of_equality(test)
        if own.variables == {term.variable} and term.variable not in other.variables and not own.calls_python
    ]
