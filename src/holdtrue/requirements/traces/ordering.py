"""The rows of a file in order of time, through a temporary file, so that memory does not grow with the log.

Historians also export tag by tag, or newest first. But if one signal's own times turn round, the clock was set back
or rows were mixed up, and no order can be trusted.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from holdtrue.core import DataError
from holdtrue.requirements.traces.records import LINES_PER_FILE, Records, in_large_blocks, joined
from holdtrue.tables import Array

_ROWS_PER_PAGE = 1 << 13


def in_time_order(batches: Iterable[Records]) -> Iterator[Records]:
    """All rows are read before the first is given, so a bad row is found before anything is reported."""
    order = _Order()
    with TemporaryFile() as spool:
        places = [_write(spool, block) for block in in_large_blocks(map(order.noted, batches))]
        stored: Iterator[Records] = (_read(spool, place) for place in places)
        if not order.is_ascending:
            stored = in_large_blocks(_merged(stored, spool, newest_first=order.direction < 0))
        yield from stored


def _times(block: Records) -> Array:
    assert block.times is not None
    return block.times


class _Order:
    def __init__(self) -> None:
        self.is_ascending = True
        self.direction = 0  # of each signal's own times
        self._file = 0
        self._latest: dict[str | None, int] = {}

    def noted(self, block: Records) -> Records:
        """Files may come in any order, so only within each must a signal's times go one way."""
        if (file := block.places[0] // LINES_PER_FILE) != self._file:
            self._file, self._latest = file, {None: self._latest[None]}
        self.is_ascending &= bool((self._steps(None, _times(block)) >= 0).all())
        turns = []
        for name, (positions, _) in block.values.items():
            steps = np.sign(self._steps(name, _times(block)[positions]))
            turns += [
                (int(positions[at]), int(steps[at]), name) for at in (steps.argmax(), steps.argmin()) if steps[at]
            ]
        for position, direction, name in sorted(turns):
            self.direction = self.direction or direction
            if direction != self.direction:
                message = f"row {block.rows[position]}: the times of {name!r} go back and forth"
                hint = "if the clocks went back, give --time-zone; if these are no time stamps, give --no-time"
                raise DataError(message, block.location(position), hint)
        return block

    def _steps(self, name: str | None, times: Array) -> Array:
        before, self._latest[name] = self._latest.get(name, times[0]), int(times[-1])
        return np.diff(times, prepend=before)


def _merged(blocks: Iterable[Records], spool: IO[bytes], *, newest_first: bool) -> Iterator[Records]:
    """Sort each block and cut it into pages. A row is due once no unread page starts at or before its time."""

    def ordered(block: Records) -> Array:
        return np.lexsort((-block.rows if newest_first else block.rows, _times(block)))

    pages = []
    for block in blocks:
        for chosen in np.array_split(ordered(block), -(-len(block.rows) // _ROWS_PER_PAGE)):
            pages.append((int(_times(block)[chosen[0]]), _write(spool, block.take(chosen))))
    pages.sort()
    held: list[Records] = []
    left = 0
    for index, (_, place) in enumerate(pages, 1):
        held.append(_read(spool, place))
        if index < len(pages) and sum(len(page.rows) for page in held) < 2 * left:
            continue  # sorting what is left over again for each page would take the square of the time
        block = joined(held)
        order = ordered(block)
        due = int(_times(block)[order].searchsorted(pages[index][0])) if index < len(pages) else len(order)
        yield from [block.take(order[:due])] if due else ()
        left = len(order) - due
        held = [block.take(order[due:])] if left else []


def _write(spool: IO[bytes], block: Records) -> int:
    place = spool.seek(0, 2)
    pickle.dump(block, spool, pickle.HIGHEST_PROTOCOL)
    return place


def _read(spool: IO[bytes], place: int) -> Records:
    spool.seek(place)
    block: Records = pickle.load(spool)
    return block
