"""Records on their way from a feed to the engine. They are made into columns once, and stay so."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from holdtrue.tables import LATEST, Array, Column, GrowingColumn, Message

Whole: TypeAlias = Callable[[Message], dict[str, Any]]  # gives all of a record's fields, for evidence


class StoredRecords(NamedTuple):
    """All that a state keeps of some records."""

    source: str
    rows: Array
    times: Array
    messages: Sequence[Message]


@dataclass(frozen=True, slots=True)
class Records:
    """Some records of one source."""

    source: str
    rows: Array
    times: Array
    columns: Mapping[str, Column]  # the fields that the rules read
    messages: Array  # of Message
    wholes: Array  # of Whole

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, indices: Array | Sequence[int]) -> Records:
        at = np.asarray(indices, np.int64)
        columns = {name: column.take(at) for name, column in self.columns.items()}
        return Records(self.source, self.rows[at], self.times[at], columns, self.messages[at], self.wholes[at])

    def where(self, wanted: Array) -> Records:
        return self if wanted.all() else self.take(np.flatnonzero(wanted))

    def slice(self, start: int, stop: int) -> Records:
        at, columns = slice(start, stop), {name: column.slice(start, stop) for name, column in self.columns.items()}
        return Records(self.source, self.rows[at], self.times[at], columns, self.messages[at], self.wholes[at])

    def in_time_order(self) -> Records:
        """Records that share a time go by arrival."""
        gaps = np.diff(self.times)
        if ((gaps > 0) | ((gaps == 0) & (np.diff(self.rows) > 0))).all():
            return self
        return self.take(np.lexsort((self.rows, self.times)))

    def stored(self) -> StoredRecords:
        return StoredRecords(self.source, self.rows, self.times, self.messages.tolist())


def objects(items: Sequence[Any]) -> Array:
    return np.fromiter(items, object, len(items))


def joined(parts: Sequence[Records]) -> Records:
    first, *others = parts
    if not others:
        return first
    columns = {name: GrowingColumn() for name in first.columns}
    for part in parts:
        for name, column in columns.items():
            column.extend(part.columns[name])
    rows, times, messages, wholes = (
        np.concatenate([getattr(part, name) for part in parts]) for name in ("rows", "times", "messages", "wholes")
    )
    return Records(first.source, rows, times, {name: c.column for name, c in columns.items()}, messages, wholes)


class Queue:
    """Records that wait for their instant to close."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, Records]] = []  # each in order of time, under its earliest
        self._serials, self._size = count(), 0

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Records]:
        return (records for _, _, records in self._heap)

    @property
    def earliest(self) -> int:
        return self._heap[0][0] if self._heap else LATEST + 1

    def add(self, records: Records) -> None:
        if len(records):
            self._size += len(records)
            self._push(records.in_time_order())

    def take_before(self, horizon: int) -> list[Records]:
        """One run for each source that has any, in order of time."""
        parts: dict[str, list[Records]] = {}
        while self._heap and self._heap[0][0] < horizon:
            _, _, records = heapq.heappop(self._heap)
            if (due := int(records.times.searchsorted(horizon))) < len(records):
                self._push(records.slice(due, len(records)))
                records = records.slice(0, due)
            self._size -= due
            parts.setdefault(records.source, []).append(records)
        return [joined(own).in_time_order() for own in parts.values()]

    def _push(self, records: Records) -> None:
        heapq.heappush(self._heap, (int(records.times[0]), next(self._serials), records))
