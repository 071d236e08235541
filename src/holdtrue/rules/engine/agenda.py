"""The times at which a lane's waiting candidates are due, each with the place of its record.

A deadline is mostly no earlier than the one before it, so those form a queue. Only the others need a heap.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from holdtrue.core import Vector
from holdtrue.rules.kernels.writer import Writer
from holdtrue.tables import Array

HEAD, TAIL, HEAP = range(3)  # what it counts


class Agenda:
    def __init__(self) -> None:
        self._counts, self._queue, self._heap = Vector(np.int64, 3), Vector(), Vector()

    def replace(self, ascending_times: Array, places: Array) -> None:
        queue = self._queue.reserve(2 * len(places)).array[: 2 * len(places)]
        queue[::2], queue[1::2] = ascending_times, places
        self._counts.array[:] = 0, len(places), 0

    def add(self, writer: Writer, time: str, place: str) -> None:
        counts, queue, heap = map(writer.bind, (self._counts, self._queue, self._heap))
        writer.write(f"tail = {counts}[{TAIL}]", f"if {counts}[{HEAD}] == tail: tail = {counts}[{HEAD}] = 0")
        with writer.block(f"if not tail or {queue}[2 * tail - 2] <= {time}"):
            writer.reserve("2 * tail + 2", self._queue)
            writer.write(f"{queue}[2 * tail], {queue}[2 * tail + 1], {counts}[{TAIL}] = {time}, {place}, tail + 1")
        with writer.block("else"):
            writer.reserve(f"2 * {counts}[{HEAP}] + 2", self._heap)
            writer.write(f"push_waiting({heap}, {counts}[{HEAP}], {time}, {place})", f"{counts}[{HEAP}] += 1")

    @contextmanager
    def due(self, writer: Writer, goes_on: str) -> Iterator[None]:
        """A loop that takes each `due` time before the horizon, in order, with its `place`."""
        counts, queue, heap = map(writer.bind, (self._counts, self._queue, self._heap))
        with writer.block(f"while {goes_on}"):
            writer.write(f"head, due = {counts}[{HEAD}], horizon")
            writer.write(f"if head < {counts}[{TAIL}]: due = min(due, {queue}[2 * head])")
            with writer.block(f"if {counts}[{HEAP}] and {heap}[0] < due"):
                writer.write(f"due, place = {heap}[0], {heap}[1]", f"{counts}[{HEAP}] -= 1")
                writer.write(f"pop_waiting({heap}, {counts}[{HEAP}])")
            writer.write(
                f"elif due < horizon: place, {counts}[{HEAD}] = {queue}[2 * head + 1], head + 1", "else: break"
            )
            yield
