"""Typed columns with missing values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from enum import Enum
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct

from holdtrue.core import replace
from holdtrue.tables.columns.fields import ABSENT, field_of
from holdtrue.tables.columns.text import Array, Text, arrow_of

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
EXACT_IN_FLOAT = 2**53

# A cell's status. Checkers may give further reasons for having no value, with higher numbers.
PRESENT = 0
WHOLE = 1  # present, and an int in a column of kind NUMBER
MISSING = 2


class Kind(Enum):
    EMPTY = "empty"  # no cell has a value
    BOOL = "bool"
    INT = "int"
    FLOAT = "float"
    NUMBER = "number"  # floats, and ints that a float holds exactly
    TIME = "datetime"  # microseconds since 1970, in UTC
    SPAN = "duration"  # microseconds
    TEXT = "text"
    OBJECT = "object"  # any Python values


NUMERIC = frozenset({Kind.INT, Kind.FLOAT, Kind.NUMBER})
_DTYPES = {Kind.EMPTY: bool, Kind.BOOL: bool, Kind.FLOAT: float, Kind.NUMBER: float, Kind.OBJECT: object}
_ARROW_TYPES = {Kind.BOOL: pa.bool_(), Kind.INT: pa.int64(), Kind.SPAN: pa.duration("us"), Kind.TEXT: pa.large_string()}
_KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, str: Kind.TEXT, timedelta: Kind.SPAN}


def dtype_of(kind: Kind) -> Any:
    return _DTYPES.get(kind, np.int64)


def common_kind(first: Kind, second: Kind) -> Kind:
    """The narrowest kind that keeps the values of both as they are."""
    if first is second or second is Kind.EMPTY:
        return first
    if first is Kind.EMPTY:
        return second
    return Kind.NUMBER if first in NUMERIC and second in NUMERIC else Kind.OBJECT


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def from_micros(micros: int) -> datetime:
    return EPOCH + MICROSECOND * micros


class Lists(Struct, frozen=True):
    """Cells that are all lists. Formats keep them as they were read, since rules mostly need only their items."""

    sizes: Array
    stored: Any

    def __len__(self) -> int:
        return len(self.sizes)

    def take(self, indices: Array) -> Lists:
        return replace(self, sizes=self.sizes.take(indices), stored=self.stored.take(indices))

    def tolist(self) -> list[Any]:
        lists: list[Any] = self.stored.tolist()
        return lists

    def items(self, paths: Iterable[str]) -> dict[str, Column]:
        """Columns with a cell for each item. The path "" is the item itself, and ".price" one of its fields."""
        records = [{"": item} for items in self.tolist() for item in items]
        values = {path: [field_of(record, path) for record in records] for path in paths}
        return {path: column_of([None if v is ABSENT else v for v in cells]) for path, cells in values.items()}

    @staticmethod
    def of(lists: Sequence[Sequence[Any]]) -> Lists:
        return Lists(np.fromiter(map(len, lists), np.int64, len(lists)), _objects(lists))


class Column(Struct, frozen=True):
    kind: Kind
    cells: Array | Text | Lists  # a cell with no value holds any valid value of the kind, but never NaN
    status: Array | None = None  # uint8; None if every cell is PRESENT
    zone: tzinfo = UTC  # in which times have their hours and dates

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def array(self) -> Array:
        assert not isinstance(self.cells, Text)
        return _objects(self.cells.tolist()) if isinstance(self.cells, Lists) else self.cells

    @property
    def text(self) -> Text:
        assert isinstance(self.cells, Text)
        return self.cells

    def statuses(self) -> Array:
        return np.zeros(len(self), np.uint8) if self.status is None else self.status

    def present(self) -> Array:
        return self.statuses() < MISSING

    def count_missing(self) -> int:
        return 0 if self.status is None else int(np.count_nonzero(self.status >= MISSING))

    def take(self, indices: Array) -> Column:
        status = None if self.status is None else self.status.take(indices)
        return Column(self.kind, self.cells.take(indices), status, self.zone)

    def slice(self, start: int, stop: int) -> Column:
        if isinstance(self.cells, Lists):
            return self.take(np.arange(start, min(stop, len(self))))
        cells = self.cells.slice(start, stop) if isinstance(self.cells, Text) else self.cells[start:stop]
        return Column(self.kind, cells, None if self.status is None else self.status[start:stop], self.zone)

    def spread(self, present: Array) -> Column:
        """A longer column with these cells where `present` is true, and missing ones elsewhere."""
        if len(self) == len(present):
            return self
        if not len(self):
            return missing_column(len(present))
        status = np.full(len(present), MISSING, np.uint8)
        status[present] = self.statuses()
        return Column(self.kind, self.cells.take(np.maximum(np.cumsum(present) - 1, 0)), status, self.zone)

    def tolist(self) -> list[Any]:
        """Python values, with None where there is none."""
        values: list[Any] = self.cells.tolist()
        if self.kind is Kind.TIME:
            values = list(map(from_micros, values))
            if self.zone is not UTC:  # with fixed offsets, or Python would subtract times by the wall clock
                local = (value.astimezone(self.zone) for value in values)
                values = [value.replace(tzinfo=timezone(value.utcoffset())) for value in local]
        elif self.kind is Kind.SPAN:
            values = [MICROSECOND * micros for micros in values]
        if self.status is not None:
            for index in np.flatnonzero(self.status >= MISSING).tolist():
                values[index] = None
            for index in np.flatnonzero(self.status == WHOLE).tolist():
                values[index] = int(values[index])
        return values

    def to_arrow(self) -> Any:
        """Raises ArrowException or OverflowError if the values have no one type."""
        if self.kind is Kind.OBJECT or isinstance(self.cells, Lists):
            return pa.array(self.tolist())
        if self.kind is Kind.EMPTY:
            return pa.nulls(len(self))
        arrow_type = (
            pa.timestamp("us", self.zone) if self.kind is Kind.TIME else _ARROW_TYPES.get(self.kind, pa.float64())
        )
        return arrow_of(self.cells, arrow_type, None if self.status is None else self.present())

    def widened(self, kind: Kind) -> Column:
        """The same values in a wider kind, or as objects if that would round them."""
        if kind is self.kind:
            return self
        if self.kind is Kind.EMPTY:
            size = len(self)
            blank = Text.of([""] * size) if kind is Kind.TEXT else np.zeros(size, dtype_of(kind))
            return Column(kind, blank, self.status)
        if kind is Kind.NUMBER and self.kind is Kind.FLOAT:
            return Column(kind, self.cells, self.status)
        if kind is Kind.NUMBER and ((self.array >= -EXACT_IN_FLOAT) & (self.array <= EXACT_IN_FLOAT)).all():
            return Column(kind, self.array.astype(float), np.maximum(self.statuses(), WHOLE))
        status = None if self.status is None else np.where(self.present(), np.uint8(PRESENT), self.status)
        return Column(Kind.OBJECT, _objects(self.tolist()), status)


def missing_column(size: int) -> Column:
    return Column(Kind.EMPTY, np.zeros(size, bool), np.full(size, MISSING, np.uint8))


def float_column(values: Array, status: Array | None = None) -> Column:
    """Make a column of floats, in which NaN is missing."""
    if not np.isnan(values.min(initial=0)):
        return Column(Kind.FLOAT, values, status)
    gaps = np.isnan(values)
    status = gaps * np.uint8(MISSING) | (0 if status is None else status)
    return missing_column(len(values)) if status.all() else Column(Kind.FLOAT, np.where(gaps, 0.0, values), status)


def column_of(values: Sequence[Any]) -> Column:
    """The narrowest column that gives these very values back. None and NaN are missing."""
    types = set(map(type, values))
    if types == {float}:
        return float_column(np.array(values, float))
    if type(None) in types or (float in types and any(type(v) is float and v != v for v in values)):
        present = [value is not None and (type(value) is not float or value == value) for value in values]
        kept = [value for value, has_value in zip(values, present, strict=True) if has_value]
        return column_of(kept).spread(np.array(present))
    try:
        return _typed(values, types)
    except (OverflowError, UnicodeEncodeError):  # an int beyond 64 bits, or half a surrogate pair
        return Column(Kind.OBJECT, _objects(values))


def _typed(values: Sequence[Any], types: set[type]) -> Column:
    if not types:
        return missing_column(0)
    if types == {int, float} and all(type(v) is float or abs(v) <= EXACT_IN_FLOAT for v in values):
        status = np.array([WHOLE if type(value) is int else PRESENT for value in values], np.uint8)
        return Column(Kind.NUMBER, np.array(values, float), status)
    if types == {datetime} and all(value.tzinfo is UTC for value in values):
        return Column(Kind.TIME, np.array(list(map(to_micros, values)), np.int64))
    kind = _KINDS.get(next(iter(types)), Kind.OBJECT) if len(types) == 1 else Kind.OBJECT
    match kind:
        case Kind.TEXT:
            return Column(kind, Text.of(values))
        case Kind.SPAN:
            return Column(kind, np.array([value // MICROSECOND for value in values], np.int64))
        case Kind.OBJECT:
            return Column(kind, Lists.of(values) if types == {list} else _objects(values))
    return Column(kind, np.array(values, dtype_of(kind)))


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))
