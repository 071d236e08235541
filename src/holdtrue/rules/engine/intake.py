"""The batch of one source that is on its way into the windows, and the stages that take it there."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import Any

import numpy as np

from holdtrue.core import Stage, Vector
from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.filling import Fill
from holdtrue.rules.engine.selections import COUNT, TOTAL, Faults, OverRows, Part, Selection, over_inputs
from holdtrue.rules.kernels.cells import ANYTHING, LISTS, Cells, Shape
from holdtrue.rules.kernels.gaps import ASK
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.record import FieldDict
from holdtrue.rules.language.terms import RECORD, ROW, Field, Term, Whole, Window
from holdtrue.rules.plan.planner import admission_tests
from holdtrue.tables import Array, Batch, Column, Kind, Lists, common_kind, missing_column

TICK = "\0tick"  # for windows that count changes, the field that stands in for the time


def in_python(action: Callable[[], int]) -> Part:
    def stage(compiled: bool) -> Stage:
        writer = Writer(compiled)
        writer.write(writer.ask(action))
        return writer.stage()

    return stage


class _Records(Cells):
    """Whole records, for plain-Python functions. Each is decoded only if one asks for it."""

    def __init__(self, inbox: Inbox) -> None:
        super().__init__(ANYTHING.kind)
        self._inbox = inbox

    def get(self, row: int) -> Any:
        return self.take(np.array([row]))[0]

    def take(self, rows: Array) -> list[Any]:
        inbox, source = self._inbox, self._inbox.source
        numbers = inbox.numbers.values.array[rows]
        records, times = inbox.archive.rows(numbers), inbox.times.take(rows) if inbox.times else [None] * len(rows)
        inbox.names_passed.update(*(row.record for row in records.values()))
        return [
            FieldDict(records[n].record, (source.name, time, n))
            for n, time in zip(numbers.tolist(), times, strict=True)
        ]


class Inbox:
    """`shared` are the terms to work out once for all rows. `earlier` makes the column of a field of `previous`."""

    def __init__(
        self, source: Source, clock: Vector, shared: Collection[Term], earlier: Callable[[Inbox, Field], Cells]
    ) -> None:
        self.source, self.archive, self._clock = source, Archive(), clock
        self._shared, self._earlier = shared, earlier
        self.numbers, self.times = Cells(Kind.INT), Cells(Kind.TIME) if source.schema.time else None
        self.ticks = Cells(Kind.INT)
        self.fields: dict[str, Cells] = {}
        self._own = {ROW: self.numbers, TICK: self.ticks} | ({source.schema.time: self.times} if self.times else {})
        self._derived: dict[Term, Cells] = {}
        self.everything = Selection(self.numbers)
        self.parts: list[Part] = []
        self.closing_parts: list[Part] = []  # they come after all the others
        self.window_faults: dict[Selection, Faults] = {}
        self.start, self.codes = Vector(np.int64, 1), Vector()
        self.kinds: dict[str, Kind] = {}
        self.names_passed: set[str] = set()  # of the records that plain-Python functions have got
        self._no_gaps = np.zeros(0, np.uint8)

    def faults(self) -> Faults:
        return Faults(self._clock, self.numbers, self.times)

    def tick_of(self, number: int) -> int:
        tick: int = self.ticks.values.view[int(self.numbers.values.array.searchsorted(number))]
        return tick

    def _is_input(self, term: Term) -> bool:
        return isinstance(term, Field | Whole) or term in self._shared

    def over_rows(self, term: Term) -> OverRows:
        body, parts = over_inputs.__wrapped__(term, self._is_input) if self._shared else over_inputs(term, is_stored)
        return OverRows(body, list(map(self.cells, parts)))

    def cells(self, term: Term) -> Cells:
        term = term.field(RECORD) if isinstance(term, Whole) else term
        if isinstance(term, Field) and not term.steps:
            if term.name == RECORD:
                return self._own.get(RECORD) or self._own.setdefault(RECORD, _Records(self))
            return self._own.get(term.name) or self.fields.setdefault(term.name, Cells())
        if term not in self._derived:
            self._derived[term] = self._earlier(self, term) if isinstance(term, Field) else self._computed(term)
        return self._derived[term]

    def _computed(self, term: Term) -> Cells:
        body, parts = over_inputs(term, is_stored)
        fill = Fill(OverRows(body, list(map(self.cells, parts))), self.everything, Cells(), self.start)
        self.parts.append(fill.stage)
        return fill.out

    def passing(self, tests: Iterable[Term], among: Selection | None = None) -> Selection:
        """The rows that pass the tests, and those that the tests leave undecided."""
        selection = among or self.everything
        for test in tests:
            selection = self._narrowed(selection, test, lambda: selection.passing(self.over_rows(test)))  # noqa: B023
        return selection

    def settled(self, selection: Selection, *, keeps_raised: bool) -> Selection:
        faults = None if keeps_raised else self.faults()
        narrower = self._narrowed(selection, keeps_raised, partial(selection.settled, faults))
        if faults:
            self.window_faults.setdefault(narrower, faults)
        return narrower

    def _narrowed(self, selection: Selection, key: object, make: Callable[[], tuple[Selection, Part]]) -> Selection:
        if key not in selection.narrower:
            selection.narrower[key], part = make()
            self.parts.append(part)
        return selection.narrower[key]

    def admitted(self, window: Window) -> Selection:
        tests = admission_tests(window)
        return self.settled(self.passing(tests), keeps_raised=False) if tests else self.everything

    def load(self, batch: Batch) -> bool:
        """Return whether a column has changed its kind, so that the stages must be written again."""
        size, changed = len(batch), False
        if size > len(self._no_gaps):
            self._no_gaps = np.zeros(size, np.uint8)
        for name, cells in self.fields.items():
            column = batch.columns.get(name) or missing_column(size)
            kind = self.kinds[name] = common_kind(self.kinds.get(name, Kind.EMPTY), column.kind)
            zone = column.zone if column.kind is Kind.TIME else cells.shape.zone
            fits_lists = isinstance(column.cells, Lists) or column.kind is Kind.EMPTY
            of_objects = LISTS if fits_lists and cells.kind in (Kind.EMPTY, LISTS.kind) else ANYTHING
            if (shape := of_objects if kind is Kind.OBJECT else Shape(kind, zone=zone)) != cells.shape:
                cells.reshape(shape, 0)
                changed = True
            cells.hold(column, self._no_gaps)
        self.numbers.hold(Column(Kind.INT, batch.numbers), self._no_gaps)
        for cells in () if self.source.timed else (self.numbers, *self.fields.values()):
            may_be_small = cells.is_small or not self.everything.counts.view[TOTAL]
            is_small = may_be_small and cells.kind is Kind.INT and _is_small(cells.values.array)
            changed, cells.is_small = changed or is_small != cells.is_small, is_small
        self.ticks.status.hold(self._no_gaps)
        if self.times and batch.times is not None:
            time = batch.columns.get(self.source.schema.time or "")
            if time and time.zone != self.times.shape.zone:
                self.times.reshape(Shape(Kind.TIME, zone=time.zone), 0)
                changed = True
            self.times.hold(Column(Kind.TIME, batch.times), self._no_gaps)
        if records := self._own.get(RECORD):
            records.values.reserve(size)
            records.status.hold(np.full(size, ASK, np.uint8))
        self.archive.add(batch)
        self.everything.counts.view[COUNT] = size
        self.everything.counts.view[TOTAL] += size
        return changed


def _is_small(numbers: Array) -> bool:
    return bool(numbers.min() >= -(1 << 31) and numbers.max() < 1 << 31)


def is_stored(term: Term) -> bool:
    return isinstance(term, Field | Whole)
