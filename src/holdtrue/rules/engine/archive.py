"""The whole records of a source, for as long as a finding may need them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from holdtrue.tables import Array, Batch, Chunk, Row

_SLACK = 4096


class Archive:
    def __init__(self) -> None:
        self._chunks: list[Chunk] = []
        self._size = 0
        self._to_come = 0  # a sorted source brings all its records at once, ahead of their rows

    def add(self, batch: Batch) -> None:
        added = sum(len(chunk.numbers) for chunk in batch.chunks)
        self._chunks += batch.chunks
        self._size += added
        self._to_come += added - len(batch)

    def rows(self, numbers: Array) -> dict[int, Row]:
        chunks = self._only(np.unique(numbers))
        return {number: row for c in chunks for number, row in zip(c.numbers.tolist(), c.rows(), strict=True)}

    def row(self, number: int) -> Row:
        return self.rows(np.array([number]))[number]

    def thin(self, needed: Sequence[Array]) -> None:
        """Forget the rows that no view holds, once they are most of the archive."""
        if self._size > 2 * sum(map(len, needed)) + _SLACK and not self._to_come:
            numbers = np.unique(np.concatenate([np.empty(0, np.int64), *needed]))
            self._chunks, self._size = self._only(numbers), len(numbers)

    def _only(self, numbers: Array) -> list[Chunk]:
        found, done = [], 0
        while done < len(numbers):
            chunk = self._chunks[bisect_right(self._chunks, numbers[done], key=lambda c: c.numbers[0]) - 1]
            stop = int(np.searchsorted(numbers, chunk.numbers[-1], "right"))
            found.append(chunk.take(np.searchsorted(chunk.numbers, numbers[done:stop])))
            done = stop
        return found
