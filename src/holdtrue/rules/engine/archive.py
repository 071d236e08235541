"""The whole records of a source, for as long as a finding may need them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from holdtrue.tables import Array, Batch, Chunk, Row, distinct

_SLACK = 4096


class Archive:
    def __init__(self, chunks: Iterable[Chunk] = ()) -> None:
        self._chunks = list(chunks)
        # A batch that was parted, or a sorted source, brings its records at once, ahead of some of their rows.
        self._to_come = self._latest = 0  # rows, and the chunks that they are in
        self.take_in: Callable[[], None] = lambda: None  # it adds the records that were pushed one by one

    @property
    def chunks(self) -> Sequence[Chunk]:
        return self._chunks

    def loading(self) -> list[Callable[[], Chunk]]:
        """Independent tasks, each of which fetches one chunk's records from their file."""
        return [chunk.loaded for chunk in self._chunks]

    def add(self, batch: Batch) -> None:
        self._chunks += batch.chunks
        self._latest = len(batch.chunks) or self._latest
        self._to_come += sum(len(chunk.row_numbers) for chunk in batch.chunks) - len(batch)

    def add_chunk(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)

    def rows(self, numbers: Array) -> dict[int, Row]:
        chunks = self.only(numbers)
        return {number: row for c in chunks for number, row in zip(c.numbers.tolist(), c.rows(), strict=True)}

    def row(self, number: int) -> Row:
        return self.rows(np.array([number]))[number]

    def thin(self, needed: Sequence[Array]) -> None:
        """Forget the rows that no store holds: whole chunks at once, and single rows when they are most of the rest."""
        self.take_in()
        staying = self._chunks[-self._latest :] if self._to_come else []
        if len(staying) == len(self._chunks):
            return
        oldest = min((int(numbers.min()) for numbers in needed if len(numbers)), default=1 << 62)
        older = [c for c in self._chunks[: len(self._chunks) - len(staying)] if c.row_numbers[-1] >= oldest]
        sizes = [len(chunk.row_numbers) for chunk in older]
        if older and sum(sizes) > 2 * sum(map(len, needed)) + 2 * max(sizes) + _SLACK:
            numbers = np.concatenate([np.empty(0, np.int64), *needed])
            older = self.only(numbers[numbers <= older[-1].row_numbers[-1]])
        self._chunks = older + staying

    def only(self, numbers: Array) -> list[Chunk]:
        """The records with these numbers, in ascending order and each once."""
        self.take_in()
        if len(numbers) > 1 and not (numbers[1:] > numbers[:-1]).all():
            numbers = distinct(numbers)
        found, done = [], 0
        while done < len(numbers):
            chunk = self._chunks[bisect_right(self._chunks, numbers[done], key=lambda c: c.row_numbers[0]) - 1]
            stop, own = int(numbers.searchsorted(chunk.row_numbers[-1], "right")), chunk.row_numbers
            wanted = numbers[done:stop]
            found.append(chunk.take(wanted - own.start if isinstance(own, range) else own.searchsorted(wanted)))
            done = stop
        return found
