"""What each format hands to the reader: a run of records, not yet typed or numbered."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from msgspec import Struct

from holdtrue.core import CompileMode
from holdtrue.tables.bytes.encodings import GuessedEncoding
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.column import Column
from holdtrue.tables.columns.fields import ABSENT, field_of
from holdtrue.tables.columns.text import Array
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.values.numbers import exact_column
from holdtrue.tables.values.times import Clock


@dataclass(frozen=True, slots=True)
class Request:
    """What to take from the input."""

    fields: Collection[str]
    whole_records: bool  # every column is needed, because a function gets to see them all
    clock: Clock
    compile: CompileMode
    conventions: Conventions = field(default_factory=Conventions)
    gaps_allowed: bool = False  # a record could lack every value
    takes_parsed: bool = False  # columns of CSV may come as numbers and times, and not only as text


@dataclass(frozen=True, slots=True)
class Origin:
    """A file, and the columns that Hive's folders in its path give it."""

    file: str
    cells: Mapping[str, str | None] = field(default_factory=dict)
    values: Mapping[str, Any] = field(default_factory=dict)  # the same with types
    is_listed: bool = False  # it was found in a folder or by a pattern, so its records show all those columns


class Stored(Protocol):
    """Whole records in their cheapest form. Only those that a finding shows are ever decoded."""

    def take(self, indices: Array) -> Stored: ...

    def decode(self) -> list[dict[str, Any]]: ...

    def as_written(self) -> list[bytes]: ...


@runtime_checkable
class Tabular(Protocol):
    def to_arrow(self) -> Any:
        """Stored records as a table with the values that they came with, or None if they have no one schema."""


def stored_table(stored: Stored) -> Any:
    return stored.to_arrow() if isinstance(stored, Tabular) else None


class Deferred(Struct, frozen=True):
    """Records that stay in their file until they are asked for."""

    load: Callable[[], Stored]
    indices: Array | range | None = None
    load_piece: Callable[[int, int], tuple[int, Stored] | None] | None = None  # with the rows before it

    def take(self, indices: Array | range) -> Deferred:
        if isinstance(self.indices, range):
            return Deferred(self.load, as_array(indices) + self.indices.start, self.load_piece)
        return Deferred(
            self.load, indices if self.indices is None else self.indices[as_array(indices)], self.load_piece
        )

    def loaded(self) -> Stored:
        if self.indices is None:
            return _load(self.load)
        indices = as_array(self.indices)
        piece = self.load_piece(indices.min(), indices.max()) if self.load_piece and len(indices) else None
        before, stored = piece or (0, _load(self.load))
        return stored.take(indices - before)

    def decode(self) -> list[dict[str, Any]]:
        return self.loaded().decode()

    def as_written(self) -> list[bytes]:
        return self.loaded().as_written()

    def to_arrow(self) -> Any:
        return stored_table(self.loaded())


@lru_cache(maxsize=4)  # findings that follow each other mostly show records of the same few batches
def _load(load: Callable[[], Stored]) -> Stored:
    return load()


def as_array(numbers: Array | range) -> Array:
    return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers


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
    nested: Sequence[str] = ()  # further names for hints: those with dots, and partitions
    header_line: int | None = None
    losses: Sequence[str] = ()  # warnings
    guessed: GuessedEncoding | None = None
    untyped: bool = False  # the cells are text whose type is still to be inferred
    layout: Layout | None = None  # of those cells
    marks: Mapping[str, str] = field(default_factory=dict)  # the decimal marks that the format itself has written

    parsed: Mapping[str, str | None] = field(default_factory=dict)  # the untyped columns that are not text, with marks
    as_text: Callable[[str], Column] | None = None  # reads one of those again
    nanoseconds: Mapping[str, Array] = field(default_factory=dict)  # what columns of times have lost
    origins: Sequence[tuple[Origin, int]] = ()  # with their numbers of records, if there may be several
    partitions: frozenset[str] = frozenset()  # the columns that come from the paths of those
    lasting: Stored | None = None  # `stored` in a form that takes no memory

    def moved_down(self, count: int) -> RawBatch:
        """The same batch, with `count` more lines above its first."""
        if not count or self.lines is None:
            return self
        malformed = [replace(bad, line=bad.line + count) for bad in self.malformed]
        return replace(self, lines=self.lines + count, line_count=self.line_count + count, malformed=malformed)

    def cells(self, name: str) -> Column:
        """A column as it is written."""
        return self.as_text(name) if self.as_text and name in self.parsed else self.columns[name]


# Cutting the input is sequential; the tasks that parse the parts may run on any thread.
RawBatchTask: TypeAlias = Callable[[], RawBatch]


def columns_of(records: Sequence[Mapping[str, Any]], names: Iterable[str]) -> dict[str, Column]:
    columns = {}
    dicts = _Dicts.of(records)
    for name in names:
        if dicts and (values := dicts.in_every_one(name)) is not None:
            columns[name] = exact_column(values)
            continue
        values = [field_of(record, name) for record in records]
        if any(value is not ABSENT for value in values):
            columns[name] = exact_column([None if value is ABSENT else value for value in values])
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
