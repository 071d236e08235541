"""What each format hands to the reader: a run of records, not yet typed or numbered."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from operator import itemgetter
from typing import Any, Protocol, TypeAlias

import numpy as np

from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.column import Column, column_of
from holdtrue.tables.columns.fields import ABSENT, field_of
from holdtrue.tables.columns.text import Array


class Stored(Protocol):
    """Whole records in their cheapest form. Only those that a finding shows are ever decoded."""

    def take(self, indices: Array) -> Stored: ...

    def decode(self) -> list[dict[str, Any]]: ...

    def as_written(self) -> list[bytes]: ...


@dataclass(frozen=True, slots=True)
class RawBatch:
    """Ordinals and lines count from 0 within the raw batch. A malformed record takes up an ordinal."""

    stored: Stored
    size: int
    columns: dict[str, Column]  # the fields that were asked for and that some record has
    lines: Array | None = None  # None in a format without lines
    line_count: int = 0
    malformed: list[Malformed] = field(default_factory=list)
    header: tuple[str, ...] | None = None  # all the fields, in a format that declares them
    header_line: int | None = None
    losses: Sequence[str] = ()  # what reading has rounded away, as warnings
    untyped: bool = False  # the cells are text whose type is still to be inferred
    layout: Layout | None = None  # of those cells
    marks: Mapping[str, str] = field(default_factory=dict)  # the decimal marks that the format itself has written

    def ordinals(self) -> Array:
        ordinals = np.arange(self.size + len(self.malformed))
        return np.delete(ordinals, [bad.ordinal for bad in self.malformed]) if self.malformed else ordinals


# Cutting the input is sequential; the tasks that parse the parts may run on any thread.
RawBatchTask: TypeAlias = Callable[[], RawBatch]


def columns_of(records: Sequence[Mapping[str, Any]], names: Iterable[str]) -> dict[str, Column]:
    columns = {}
    dicts = _Dicts.of(records)
    for name in names:
        if dicts and (values := dicts.in_every_one(name)) is not None:
            columns[name] = column_of(values)
            continue
        values = [field_of(record, name) for record in records]
        if any(value is not ABSENT for value in values):
            columns[name] = column_of([None if value is ABSENT else value for value in values])
    return columns


class _Dicts:
    """The fast way to a field that all the records have in the same place."""

    def __init__(self, records: Sequence[Any]) -> None:
        self._records = records
        self._below: dict[str, _Dicts | None] = {}

    @classmethod
    def of(cls, values: Sequence[Any] | None) -> _Dicts | None:
        return cls(values) if values and set(map(type, values)) == {dict} else None

    @cached_property
    def _keys(self) -> set[Any]:
        return set().union(*self._records)

    def in_every_one(self, name: str) -> list[Any] | None:
        with suppress(KeyError):
            return list(map(itemgetter(name), self._records))
        outer, dot, inner = name.partition(".")
        if not dot or name in self._keys:
            return None
        if outer not in self._below:
            self._below[outer] = self.of(self.in_every_one(outer))
        return below.in_every_one(inner) if (below := self._below[outer]) else None
