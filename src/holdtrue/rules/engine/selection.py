"""The rows of one batch that pass some tests, and the columns worked out for them.

Selections form a tree, so windows that start with the same tests share that work, and a term is evaluated
only on rows that passed the tests written before it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce

import numpy as np
import pyarrow as pa

from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.hashing import key_hashes
from holdtrue.rules.kernels.columns import compiled_column
from holdtrue.rules.kernels.gaps import RAISED, UNDECIDED, RuleFailure, cells_of, column_from, failures_in
from holdtrue.rules.kernels.native_terms import has_native_head
from holdtrue.rules.kernels.python_terms import evaluate_columns
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.record import FieldDict
from holdtrue.rules.language.terms import Apply, Field, Input, Position, Term, Whole, walk
from holdtrue.rules.plan.nodes import Key
from holdtrue.rules.plan.planner import as_test
from holdtrue.tables import Array, Batch, Column, Kind, column_of, float_column

_STORED = (Field, Position, Whole)
_FEW = 4096  # rows, on which an operation costs little more than on one
_as_test = lru_cache(maxsize=4096)(as_test)


@dataclass(frozen=True, slots=True)
class Arrival:
    source: Source
    batch: Batch
    first_position: int
    archive: Archive
    compiled: bool


@dataclass(frozen=True, slots=True)
class FailedRow:
    row: Selection
    failure: RuleFailure


class Selection:
    def __init__(self, arrival: Arrival, parent: Selection | None = None, within: Array | None = None) -> None:
        self._arrival, self._parent, self._within = arrival, parent, within
        self.rows: Array = np.arange(len(arrival.batch)) if parent is None else parent.rows[within]
        self.raised: int = 0 if parent is None else parent.raised  # rows that the tests dropped through an exception
        self.failed: FailedRow | None = None if parent is None else parent.failed  # the first that a test failed on
        self._columns: dict[Term | Key, Column] = {}
        self._narrower: dict[tuple[Term, bool], Selection] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def _own(self, array: Array) -> Array:
        return array if self._parent is None else array[self.rows]

    @cached_property
    def positions(self) -> Array:
        return self.rows + self._arrival.first_position

    @cached_property
    def numbers(self) -> Array:
        return self._own(self._arrival.batch.numbers)

    @cached_property
    def times(self) -> Array:
        assert self._arrival.batch.times is not None
        return self._own(self._arrival.batch.times)

    def where(self, test: Term, *, keep_failures: bool = False) -> Selection:
        """With `keep_failures`, a row on which the test fails stays, until something needs the result."""
        if (test, keep_failures) in self._narrower:
            return self._narrower[test, keep_failures]
        column = self.column(_as_test(test))
        passing = column.array.astype(bool, copy=False)  # a failure is an object, and so is true
        if failures := {} if keep_failures else failures_in(column):
            passing[list(failures)] = False
        narrower = self.only(np.flatnonzero(passing if column.status is None else passing & column.present()))
        if (failed := self.first_of(failures)) and not (self.failed and self.failed.row.rows[0] < failed.row.rows[0]):
            narrower.failed = failed
        narrower.raised += count_raised(column)
        self._narrower[test, keep_failures] = narrower
        return narrower

    def first_of(self, failures: Mapping[int, RuleFailure]) -> FailedRow | None:
        return next((FailedRow(self.only(np.array([row])), failure) for row, failure in failures.items()), None)

    def passing(self, tests: Iterable[Term]) -> Selection:
        return reduce(Selection.where, tests, self)

    def only(self, indices: Array) -> Selection:
        return Selection(self._arrival, self, indices)

    def release(self) -> None:
        """Free the tree now. Its parts refer to each other, so otherwise it waits for the cycle collector."""
        for narrower in self._narrower.values():
            narrower.release()
        self._narrower.clear()

    def column(self, term: Term | Key) -> Column:
        if term not in self._columns:
            inherited = self._inherited(term)
            self._columns[term] = self._computed(term) if inherited is None else inherited
        return self._columns[term]

    def _inherited(self, term: Term | Key) -> Column | None:
        ancestor, indices = self._parent, self._within
        steps = []
        while ancestor is not None and term not in ancestor._columns:
            steps.append(ancestor._within)
            ancestor = ancestor._parent
        if ancestor is None or indices is None:
            return None
        for within in steps:
            assert within is not None
            indices = within[indices]
        return ancestor._columns[term].take(indices)

    def _computed(self, term: Term | Key) -> Column:
        arrival = self._arrival
        match term:
            case Field(_, name):
                if name == arrival.source.schema.time:
                    return Column(Kind.TIME, self.times)
                column = arrival.batch.columns[name]
                return column if self._parent is None else column.take(self.rows)
            case Position():
                return Column(Kind.INT, self.positions)
            case Whole():
                return self._records()
            case Key(parts) if self._parent and len(self._parent) <= _FEW and all(is_stored(p) for _, p in parts):
                assert self._within is not None
                return self._parent.column(term).take(self._within)  # once for all the windows beside this one
            case Key(parts):
                columns = [(position, self.column(part)) for position, part in parts]
                return Column(Kind.INT, key_hashes(columns, len(self), compiled=arrival.compiled))
        return self._compiled(term) or self._interpreted(term)

    def _records(self) -> Column:
        source, rows = self._arrival.source, self._arrival.archive.rows(self.numbers)
        times = Column(Kind.TIME, self.times).tolist() if source.timed else [None] * len(self)
        places = zip(self.numbers.tolist(), times, strict=True)
        return column_of([FieldDict(rows[number].record, (source.name, time, number)) for number, time in places])

    def _compiled(self, term: Term) -> Column | None:
        """Parts that only Python can do, such as string methods, come in as columns of their own."""
        if not self._arrival.compiled or term.calls_python or not len(self):
            return None
        texts = frozenset(part for part in _stored_parts(term) if isinstance(part, Field) and self._is_text(part))
        if _is_foreign(term, texts):
            return self._parsed_floats(term)
        native, parts = _native_part(term, texts)
        return compiled_column(native, [self.column(part) for part in parts], len(self))

    def _is_text(self, field: Field) -> bool:
        column = self._arrival.batch.columns.get(field.name)
        return column is not None and column.kind is Kind.TEXT

    def _parsed_floats(self, term: Term) -> Column | None:
        """`float(text)`: what Arrow can read, it reads as Python does."""
        if not (isinstance(term, Apply) and term.name == "float" and isinstance(term.args[0], Field)):
            return None
        texts = self.column(term.args[0])
        present = texts.present()
        texts = texts if texts.status is None else texts.take(np.flatnonzero(present))
        numbers = texts.text.parsed(pa.float64(), np.float64)
        if numbers is None or np.isnan(numbers).any():
            return None
        column = float_column(numbers).spread(present)
        return column if column.status is None else Column(column.kind, column.cells, ~present * np.uint8(UNDECIDED))

    def _interpreted(self, term: Term) -> Column:
        body, parts = over_inputs(term, is_stored)
        inputs = [self.column(part) for part in parts]
        if len(inputs) == 1 and (distinct := _distinct(inputs[0])):
            values, which = distinct
            return column_from(evaluate_columns(body, [cells_of(values)], len(values))).take(which)
        return column_from(evaluate_columns(body, list(map(cells_of, inputs)), len(self)))


def count_raised(column: Column) -> int:
    return 0 if column.status is None else int(np.count_nonzero(column.status == RAISED))


def is_stored(term: Term) -> bool:
    return isinstance(term, _STORED)


@lru_cache(maxsize=4096)
def _stored_parts(term: Term) -> list[Term]:
    return list(filter(is_stored, walk(term)))


def _is_foreign(term: Term, texts: frozenset[Term]) -> bool:
    if isinstance(term, Apply) and term.name in ("int", "float") and len(term.args) == 1:
        return term.args[0] in texts or not has_native_head(term.args[0])
    return not has_native_head(term)


@lru_cache(maxsize=4096)
def _native_part(term: Term, texts: frozenset[Term]) -> tuple[Term, list[Term]]:
    return over_inputs.__wrapped__(
        term, lambda part: bool(part.variables) and (is_stored(part) or _is_foreign(part, texts))
    )


@lru_cache(maxsize=4096)
def over_inputs(term: Term, is_input: Callable[[Term], bool]) -> tuple[Term, list[Term]]:
    """The term with Input nodes in place of the outermost chosen parts, and those parts."""
    parts: dict[Term, int] = {}

    def replaced(part: Term) -> Term:
        return (
            Input(parts.setdefault(part, len(parts))) if is_input(part) else part.with_args(*map(replaced, part.args))
        )

    return replaced(term), list(parts)


def _distinct(column: Column) -> tuple[Column, Array] | None:
    """The different cells and which one each row has, if a sample shows that values repeat."""
    if column.kind is Kind.OBJECT or len(column) < 64:
        return None
    sample = column.slice(0, min(len(column), 2048))
    if _codes(sample)[1] > 0.95 * len(sample):
        return None
    codes, count = _codes(column)
    if column.status is not None:
        _, codes = np.unique(codes * np.int64(RAISED + 1) + column.status, return_inverse=True)
        count = int(codes.max()) + 1
    examples = np.empty(count, np.int64)
    examples[codes] = np.arange(len(column))
    return column.take(examples), codes


def _codes(column: Column) -> tuple[Array, int]:
    if column.kind is Kind.TEXT:
        values, codes = column.text.distinct()
        return codes, len(values)
    bits = column.array.view(np.int64) if column.array.dtype.kind == "f" else column.array  # 0.0 is not -0.0
    different, codes = np.unique(bits, return_inverse=True)
    return codes, len(different)
