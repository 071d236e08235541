"""The rows of every source, those that are made from others too, and what each window holds at an instant."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from holdtrue.rules.language.bounds import PARENT
from holdtrue.rules.language.declarations import COLUMN_NAME, ITEM, Source
from holdtrue.rules.language.record import items_in
from holdtrue.rules.language.terms import Aggregate, Field, Step, Term, Variable, Window, any_row
from holdtrue.rules.reference.predicates import Bindings, Evaluation, NoValue
from holdtrue.tables import MICROSECOND, Row, field_names, field_of


def time_of(source: Source, row: Row) -> Any:
    return field_of(row.record, source.schema.time or "")


def item_rows(source: Source, parent: Row, collection: Any, first_number: int) -> list[Row]:
    assert source.base
    shared = {PARENT: parent.number} | (
        {source.schema.time: time_of(source.base, parent)} if source.schema.time else {}
    )
    items = [] if type(collection) is NoValue else items_in(collection) or []
    return [Row(number, {**shared, ITEM: item}, None) for number, item in enumerate(items, first_number)]


class Tables:
    def __init__(self, data: Mapping[Source, Sequence[Row]]) -> None:
        self._data = data
        self.rows, self.admitted = cache(self._rows), cache(self._admitted)

    def _rows(self, source: Source) -> list[Row]:
        """By time, and then by arrival."""
        if source.base and source.role == "columns":
            names = dict.fromkeys(name for row in self.rows(source.base) for name in field_names(row.record))
            return [Row(number, {COLUMN_NAME: name}, None) for number, name in enumerate(names, 1)]
        if source.base and source.role == "items":
            items: list[Row] = []
            for row in self.rows(source.base):
                items += item_rows(source, row, self.about(source.base, row).value(source.collection), len(items) + 1)
            return items
        rows = self._data[source.table]
        return sorted(rows, key=lambda row: time_of(source, row)) if source.schema.time else list(rows)

    def about(self, source: Source, row: Row) -> Evaluation:
        return Evaluation({any_row(source): row}, self)

    def key(self, source: Source, row: Row, parts: Sequence[Term]) -> list[Any] | None:
        values = [self.about(source, row).value(part) for part in parts]
        return None if any(value is None or type(value) is NoValue for value in values) else values

    def _admitted(self, window: Window) -> list[Row]:
        rows, source = self.rows(window.source), window.source
        passed = [row for row in rows if window.where is None or self.about(source, row).truth(window.where)]
        return [row for row in passed if self.key(source, row, window.per) is not None]

    def held(self, window: Window, instant: Any, arrived: int | None = None) -> list[Row]:
        """Only the first `arrived` of the window's rows count, if that is given."""
        source, extent, rows = window.source, window.extent, self.admitted(window)[:arrived]
        if source.timed:
            delay = MICROSECOND * extent.after
            rows = [row for row in rows if instant is not None and time_of(source, row) + delay <= instant]
            if extent.last:
                keys = [self.key(source, row, window.per) for row in rows]
                rows = [row for index, row in enumerate(rows) if keys[index:].count(keys[index]) <= extent.last]
            if extent.length:
                rows = [row for row in rows if instant < time_of(source, row) + delay + MICROSECOND * extent.length]
        if window.keys:
            rows = [row for row in rows if self.about(source, row).truth(window.keys.among)]
            keys = [self.key(source, row, window.keys.parts) for row in rows]
            rows = [row for index, row in enumerate(rows) if keys[index] and keys.index(keys[index]) == index]
        return rows

    def earlier(self, variable: Variable, row: Row, steps: Sequence[Step]) -> Row | None:
        source, (step, *further) = variable.source, steps
        per = [Field(any_row(source), name) for name in step.per]
        key = self.key(source, row, per)
        peers = [other for other in self.rows(source) if key is not None and self.key(source, other, per) == key]
        if step.order_by:
            order = [Field(any_row(source), step.order_by)]
            peers = [other for other in peers if self.key(source, other, order)]
            peers.sort(key=lambda other: self.key(source, other, order) or [])
        place = [other.number for other in peers].index(row.number) if row in peers else 0
        if not place:
            return None
        return self.earlier(variable, peers[place - 1], further) if further else peers[place - 1]

    def is_text(self, field: Field) -> bool:
        values = {type(field_of(row.record, field.name)) for row in self.rows(field.variable.source)}
        return values - {type(None), object} == {str}

    def aggregate(self, term: Aggregate, bound: Bindings) -> Any:
        raise AssertionError("an aggregate has a value only at an instant")
