"""What each format hands to the reader: a run of records, not yet typed or numbered."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, Protocol, TypeAlias

import numpy as np
from msgspec import Struct, field

from holdtrue.core import CompileMode, replace
from holdtrue.tables.bytes.encodings import GuessedEncoding
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.column import Column
from holdtrue.tables.columns.fields import ABSENT, field_of
from holdtrue.tables.columns.text import Array
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.values.numbers import exact_column
from holdtrue.tables.values.times import Clock

_MOST_PICKED = 2000  # records


class Request(Struct, frozen=True):
    """What to take from the input."""

    fields: Collection[str]
    whole_records: bool  # every column is needed, because a function gets to see them all
    clock: Clock
    compile: CompileMode
    conventions: Conventions = field(default_factory=Conventions)
    gaps_allowed: bool = False  # a record could lack every value
    takes_parsed: bool = False  # columns of CSV may come as numbers and times, and not only as text


class File(Struct, frozen=True):
    """A file, and the columns that Hive's folders in its path give it."""

    name: str  # as messages show it
    open: Callable[[], Any] | None = None  # gives it as an Arrow file, at any time; a pipe has none
    size: int = 0
    is_listed: bool = False  # it was found in a folder or by a pattern, so its records show all those columns
    cells: Mapping[str, str | None] = {}
    values: Mapping[str, Any] = {}  # the same with types


class Stored(Protocol):
    """Whole records in their cheapest form. Only those that a finding shows are ever decoded."""

    def take(self, indices: Array) -> Stored: ...

    def decode(self) -> list[dict[str, Any]]: ...

    def as_written(self) -> list[bytes]: ...


def stored_table(stored: Stored) -> Any:
    """Return the records as a table with the values that they came with, or None if they have no one schema."""
    return stored.to_arrow() if hasattr(stored, "to_arrow") else None


class Share(Struct, frozen=True):
    """The records of a batch that come from one file, or from one of its row groups."""

    file: File
    count: int
    stored: Stored
    partition: Mapping[str, Any] = {}  # the fields that they gain from its path


class Deferred(Struct, frozen=True):
    """Records that stay in their file until they are asked for."""

    load: Callable[[], Stored]
    pick: Callable[[Array], Stored] | None = None  # fetches a few of them without the others
    indices: Array | None = None

    def take(self, indices: Array) -> Deferred:
        return replace(self, indices=indices if self.indices is None else self.indices[indices])

    def loaded(self) -> Stored:
        if self.indices is None:
            return _load(self.load)
        is_few = 0 < len(self.indices) <= _MOST_PICKED
        return self.pick(self.indices) if self.pick and is_few else _load(self.load).take(self.indices)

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


class RawBatch(Struct, frozen=True):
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
    shares: Sequence[Share] = ()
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


class Input:
    """A file, table or frame. `position` counts up to `size`, which is in bytes, or zero if it is unknown."""

    file: str | None = None
    rereadable = True
    size = position = 0

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        raise NotImplementedError

    def again(self) -> Input | None:
        """Return the same records, to be read while these are, or None if that cannot be done."""
        return copy(self) if self.rereadable else None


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
