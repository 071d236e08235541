"""A column that kernels read and write in place, and that Python can stand in for cell by cell."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple

import numpy as np

from holdtrue.core import Vector
from holdtrue.rules.kernels.gaps import ASK, GAPS, NONE, Gap
from holdtrue.rules.kernels.items import INTS, NO_ITEMS, OTHER_ITEMS, TEXTS
from holdtrue.rules.kernels.kept import Kept
from holdtrue.rules.language.record import seen_by_python
from holdtrue.rules.language.rounding import Rounded, error_of, rounded
from holdtrue.tables import (
    EXACT_IN_FLOAT,
    MICROSECOND,
    MISSING,
    WHOLE,
    Array,
    Column,
    Kind,
    Lists,
    Text,
    from_micros,
    missing_column,
    to_micros,
)

_DTYPES = {Kind.EMPTY: np.uint8, Kind.BOOL: np.uint8, Kind.FLOAT: np.float64, Kind.NUMBER: np.float64}
_PLAIN = {Kind.BOOL: bool, Kind.FLOAT: float, Kind.NUMBER: float}
_FEW = 8  # cells, which are quicker one by one


class Shape(NamedTuple):
    kind: Kind
    is_rounded: bool = False  # each cell has a bound on its error
    zone: tzinfo = UTC  # in which times have their hours and dates


ANYTHING = Shape(Kind.NUMBER)  # for values of unknown types: numbers are stored, and the others are boxed
LISTS = Shape(Kind.OBJECT)  # only for a column of a batch: the sizes are stored, and Python gets the lists on demand


class Items:
    """The items of a column of lists, end to end, as kernels search them."""

    def __init__(self) -> None:
        self.sort, self.starts, self.values = Vector(np.int64, 1), Vector(), Vector()  # for text, `values` are offsets
        self.status, self.data = Vector(np.uint8), Vector(np.uint8)

    def hold(self, column: Column | None) -> None:
        lists = column.cells if column and isinstance(column.cells, Lists) else Lists.of([[]] * len(column or ()))
        self.starts.hold(np.append(0, lists.sizes.cumsum()))
        items = lists.items([""])[""] if lists.sizes.any() else missing_column(0)
        self.sort.view[0] = {Kind.EMPTY: NO_ITEMS, Kind.TEXT: TEXTS, Kind.INT: INTS}.get(items.kind, OTHER_ITEMS)
        if items.kind in (Kind.TEXT, Kind.INT):
            self.status.hold((~items.present()).view(np.uint8))
            self.values.hold(items.text.offsets if items.kind is Kind.TEXT else items.array)
        if items.kind is Kind.TEXT:
            self.data.hold(items.text.data)


class Cells:
    """A value that does not fit the kind is boxed: its status is ASK, and only Python can read it."""

    def __init__(self, kind: Kind = Kind.EMPTY) -> None:
        self._become(Shape(kind))
        self.is_small = False  # it is a column of a batch, whose whole numbers have all had room in 32 bits

    def _become(self, shape: Shape) -> None:
        self.shape, self.kind = shape, shape.kind
        self.values = Vector(_DTYPES.get(shape.kind, np.int64), 2)  # for text, the offsets into `data`
        self.status, self.data, self.errors = Vector(np.uint8, 2), Vector(np.uint8), Vector(np.float64, 2)
        self.boxes: dict[int, Any] = {}
        self.lists: Column | None = None
        self._items: Items | None = None

    @property
    def items(self) -> Items:
        """The lists are taken apart only once a kernel has asked for that."""
        if self._items is None:
            self._items = Items()
            self._items.hold(self.lists)
        return self._items

    def reshape(self, shape: Shape, size: int) -> None:
        """Keep the first `size` cells."""
        if shape != self.shape:
            rows = np.arange(size)
            values = self.take(rows)
            self._become(shape)
            self.reserve(size)
            self.put_all(rows, values)

    def narrow(self, is_small: bool) -> None:
        """Whole numbers take half the memory for as long as they are small."""
        dtype = np.int32 if is_small else np.int64
        if self.kind is Kind.INT and self.values.array.dtype != dtype:
            self.values = Vector.of(self.values.array.astype(dtype))

    def reserve(self, size: int) -> None:
        for vector in (self.values, self.status, *[self.errors] * self.shape.is_rounded):
            vector.reserve(size + 1)

    def get(self, row: int) -> Any:
        status, kind = self.status.view[row], self.kind
        if status >= MISSING:
            # Missing text is false as a condition, as None is.
            return (
                self.boxes[row] if status == ASK else GAPS[NONE if status == MISSING and kind is Kind.TEXT else status]
            )
        value = self.values.view[row]
        if kind is Kind.INT:
            return value
        if kind is Kind.FLOAT or kind is Kind.NUMBER:
            error = self.shape.is_rounded and self.errors.view[row]
            return int(value) if status == WHOLE else rounded(value, error) if error else value
        if self.lists:
            self.boxes = self.boxes or dict(enumerate(map(seen_by_python, self.lists.tolist())))
            return self.boxes[row]
        if kind is Kind.TEXT:
            return str(self.data.view[value : self.values.view[row + 1]], "utf-8")
        if kind is Kind.TIME:
            moment, zone = from_micros(value), self.shape.zone
            return (
                moment
                if zone is UTC
                else moment.astimezone(timezone(moment.astimezone(zone).utcoffset() or timedelta()))
            )
        return MICROSECOND * value if kind is Kind.SPAN else value != 0

    def take(self, rows: Array) -> list[Any]:
        if len(rows) <= _FEW or self.shape.is_rounded or self.kind in (Kind.EMPTY, Kind.TIME, Kind.SPAN, Kind.OBJECT):
            return list(map(self.get, rows.tolist()))
        if self.kind is Kind.TEXT:
            values = (
                Text(self.values.array[: int(rows.max()) + 2], self.data.array).take(rows.astype(np.int64)).tolist()
            )
        else:
            values = self.values.array[rows].astype(_PLAIN.get(self.kind, np.int64), copy=False).tolist()
        odd = np.flatnonzero(self.status.array[rows])
        for index, row in zip(odd.tolist(), rows[odd].tolist(), strict=True):
            values[index] = self.get(row)
        return values

    def put(self, row: int, value: Any) -> None:
        """Text is always boxed, for its cell has no room."""
        kind, given, status = self.kind, type(value), 0
        stored: Any = None
        if given is Gap and not value.fault:
            stored, status = 0, value.status
        elif given is int and (kind is Kind.INT or kind is Kind.NUMBER):
            limit = 1 << 63 if kind is Kind.INT else EXACT_IN_FLOAT
            stored, status = value if -limit <= value < limit else None, WHOLE * (kind is Kind.NUMBER)
        elif given is _PLAIN.get(kind) or (given is Rounded and self.shape.is_rounded):
            stored = value
        elif (
            given is datetime
            and kind is Kind.TIME
            and value.tzinfo
            and (value.tzinfo is UTC) is (self.shape.zone is UTC)
        ):
            stored = to_micros(value)
        elif given is timedelta and kind is Kind.SPAN and abs(value.days) < 10**8:
            stored = value // MICROSECOND
        if stored is None:
            self.boxes[row], stored, status = value, 0, ASK
        if kind is not Kind.TEXT:
            self.values.view[row] = stored
        if self.shape.is_rounded:
            self.errors.view[row] = error_of(value)
        self.status.view[row] = status

    def put_all(self, rows: Array, values: Sequence[Any]) -> None:
        if len(rows) > _FEW and set(map(type, values)) == {_PLAIN.get(self.kind)} and not self.shape.is_rounded:
            self.values.array[rows], self.status.array[rows] = values, 0
            return
        for row, value in zip(rows.tolist(), values, strict=True):
            self.put(row, value)

    def append_texts(self, first: int, count: int, indices: Array, values: Sequence[Any]) -> None:
        """Fill `count` cells of text from `first` on: those at the `indices` with the values, the others empty."""
        encoded, sizes = [], np.zeros(count, np.int64)
        for index, value in zip(indices.tolist(), values, strict=True):
            if type(value) is str and (value.isascii() or value.isprintable()):  # half a surrogate pair is neither
                encoded.append(value.encode())
                sizes[index], self.status.view[first + index] = len(encoded[-1]), 0
            else:
                self.put(first + index, value)
        start, data = self.values.view[first], b"".join(encoded)
        self.values.array[first + 1 : first + count + 1] = start + sizes.cumsum()
        self.data.reserve(start + len(data)).view[start : start + len(data)] = data

    def hold(self, column: Column, no_gaps: Array) -> None:
        """Stand for a column of a batch, without a copy if it has the same kind. `no_gaps` is as long, and all zero."""
        self.boxes = {}
        if self.shape == LISTS:
            self.lists = column
            if self._items:
                self._items.hold(column)
            sizes = column.cells.sizes if isinstance(column.cells, Lists) else np.zeros(len(column), np.int64)
            self.values.hold(sizes)
            self.status.hold(no_gaps if column.status is None else column.status)
            return
        if (
            column.kind is Kind.EMPTY
            or (column.kind is Kind.INT and self.kind is Kind.NUMBER)
            or column.kind is Kind.FLOAT
        ):
            column = column.widened(self.kind)
        if column.kind is not self.kind:
            self.values.hold(np.zeros(len(column) + 1, self.values.array.dtype))
            self.status.hold(np.zeros(len(column), np.uint8))
            values = [GAPS[MISSING] if value is None else seen_by_python(value) for value in column.tolist()]
            self.put_all(np.arange(len(column)), values)
            return
        if column.kind is Kind.TEXT:
            self.data.hold(column.text.data)
        self.values.hold(
            column.text.offsets if column.kind is Kind.TEXT else column.array.view(self.values.array.dtype)
        )
        self.status.hold(no_gaps if column.status is None else column.status)

    def keep(self, kept: Kept) -> None:
        """Only these cells stay, in this order."""
        size = max(kept.rest.stop, int(kept.some.max(initial=-1)) + 1)
        if self.kind is Kind.TEXT:
            text = Text(self.values.array[: max(size, 1) + 1], self.data.array).take(kept.rows())
            self.values.hold(np.array(text.offsets))
            self.data.hold(np.array(text.data))
        else:
            kept.move_up(self.values)
        for vector in (self.status, *[self.errors] * self.shape.is_rounded):
            if vector.array[:size].any():
                kept.move_up(vector)
        if self.boxes:
            boxed = np.flatnonzero(self.status.array[: len(kept)] == ASK)
            pairs = zip(boxed.tolist(), kept.rows()[boxed].tolist(), strict=True)
            self.boxes = {new: self.boxes[old] for new, old in pairs}
