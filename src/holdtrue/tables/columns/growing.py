"""Arrays and columns that grow at the end, in amortised constant time for each cell."""

from __future__ import annotations

from datetime import UTC

import numpy as np

from holdtrue.tables.columns.column import Column, Kind, common_kind, missing_column
from holdtrue.tables.columns.text import Array, Text


class GrowingArray:
    """An array that grows at its end, and never writes to an array that it was given."""

    def __init__(self, first: Array) -> None:
        self._storage = first
        self.array = first

    def extend(self, more: Array) -> None:
        if not len(self.array):
            self._storage = self.array = more
        elif len(more):
            self.reserve(len(more))[:] = more

    def reserve(self, count: int) -> Array:
        """Grow by `count` cells, and return them to be filled."""
        size = len(self.array)
        if size + count > len(self._storage):
            self._storage = np.empty((max(size + count, 2 * size), *self.array.shape[1:]), self.array.dtype)
            self._storage[:size] = self.array
        self.array = self._storage[: size + count]
        return self.array[size:]


class GrowingColumn:
    """A column that grows at its end, and whose kind widens as the cells require."""

    def __init__(self, first: Column | None = None) -> None:
        self.restart(missing_column(0) if first is None else first)

    def restart(self, column: Column) -> None:
        self.column = column
        self._status = None if column.status is None else GrowingArray(column.status)
        text = column.text if column.kind is Kind.TEXT else column.array
        self._offsets = GrowingArray(text.offsets if isinstance(text, Text) else np.zeros(1, np.int64))
        self._cells = GrowingArray(text.data[: text.offsets[-1]] if isinstance(text, Text) else text)

    def extend(self, more: Column) -> None:
        if not len(more):
            return
        if not len(self.column):
            self.restart(more)
            return
        while more.kind is not self.column.kind:  # widening may overshoot to OBJECT, so ask again
            kind = common_kind(self.column.kind, more.kind)
            more = more.widened(kind)
            if kind is not self.column.kind:
                self.restart(self.column.widened(kind))
        if self._status is None and more.status is not None:
            self._status = GrowingArray(self.column.statuses())
        if self._status:
            self._status.extend(more.statuses())
        cells: Array | Text
        if more.kind is Kind.TEXT:
            self._offsets.extend(more.text.offsets[1:] + (len(self._cells.array) - more.text.offsets[0]))
            self._cells.extend(more.text.used_bytes())
            cells = Text(self._offsets.array, self._cells.array)
        else:
            self._cells.extend(more.array)
            cells = self._cells.array
        zone = self.column.zone if more.zone is UTC else more.zone
        self.column = Column(more.kind, cells, self._status.array if self._status else None, zone)
