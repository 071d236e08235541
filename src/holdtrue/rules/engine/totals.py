"""An aggregate of each whole group of reference data. One pass over the rows works them all out, with no index."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from holdtrue.core import Stage, Vector, replace
from holdtrue.rules.engine.index import lacks_value
from holdtrue.rules.engine.running import consecutive, result_of, shape_of, status_of, total_for
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.terms import Aggregate
from holdtrue.rules.plan.nodes import Key


class Totals:
    """A group's place is its id plus one. Place 0 is for any key that has no rows."""

    def __init__(self, store: Store, key: Key | None, cells: Cells | None, term: Aggregate) -> None:
        self.store, self.cells, self._key, self._term = store, cells, key, term
        self._ids = key and store.ids(key)
        self.results, self.places = Cells(), Vector(np.int64, 1)
        self._sizes = np.empty((0, 2), np.int32)  # by place: its number of rows, and the last of them plus one
        self._earlier = Vector(np.int32)  # by row: the one before it in its group, plus one

    def size(self, place: int) -> int:
        return int(self._sizes[place, 0])

    def rows_back(self, place: int) -> Iterator[int]:
        after, earlier = int(self._sizes[place, 1]), self._earlier.view
        while after:
            yield after - 1
            after = earlier[after - 1]

    def stage(self, compiled: bool) -> Stage:
        """For when all the rows are there."""
        writer, function, cells, results = Writer(compiled), self._term.function, self.cells, self.results
        total = total_for(writer, function, cells)
        count = self.places.view[0] = 1 + (len(self.store.dictionary_of(self._key)) if self._key else 1)
        # A group's total follows its sizes, so that a row waits for memory only once.
        width = 4 if total else 1
        floats = Vector(np.float64, width * count)
        ints = Vector.of(floats.array.view(np.int32))
        self._sizes = ints.array.reshape(count, -1)
        places, sizes, at = writer.bind(self.places), writer.bind(ints), f"{2 * width} * place"
        saved = consecutive(writer.bind(floats), "4 * place + 1", 3)
        writer.write(f"size = {writer.bind(self.store.size)}[0]")
        writer.reserve("size", self._earlier)
        with writer.block("for row in range(size)"):
            ids = self._ids and writer.bind(self._ids, "ids")
            writer.write(f"place = {ids}[row] + 1" if ids else "place = 1")
            if ids and compiled:
                writer.write(f"prefetch({sizes}, {2 * width} * ({ids}[min(row + 2 * AHEAD, size - 1)] + 1))")
            writer.write(f"if not place{f' or {lacks_value(writer, cells)}' if cells else ''}: continue")
            if total:
                writer.write(f"taken, major, minor, errors = {sizes}[{at}], {saved}", f"{total.take}(row)")
                writer.write(f"{saved} = major, minor, errors")
            writer.write(f"{writer.bind(self._earlier)}[row] = {sizes}[{at} + 1]")
            writer.write(f"{consecutive(sizes, at, 2)} = {sizes}[{at}] + 1, row + 1")
        with writer.block(f"for place in range({places}[0])"):
            writer.write(f"count = {sizes}[{at}]", *[f"major, minor, errors = {saved}"] * bool(total))
            value = result_of(function, total)
            results.reshape(shape_of(value, cells), 0)
            writer.reserve(f"{places}[0]", results.values, results.status, *[results.errors] * results.shape.is_rounded)
            writer.write(f"why = {status_of(self._term, value)}")
            writer.store(results, "place", replace(value, status="why"))
        return writer.stage()
