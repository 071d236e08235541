"""An aggregate of each whole group of reference data. One pass over the rows works them all out, with no index."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from holdtrue.core import Stage, Vector, replace
from holdtrue.rules.engine.index import lacks_value
from holdtrue.rules.engine.running import IN_PYTHON, RunningTotal, consecutive, is_native, shape_of, status_of
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.typed_code import Typed
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.terms import Aggregate
from holdtrue.rules.plan.nodes import Key
from holdtrue.tables import Kind


class Totals:
    """A group's place is its id plus one. Place 0 is for any key that has no rows."""

    def __init__(self, store: Store, key: Key | None, cells: Cells | None, term: Aggregate) -> None:
        self.store, self.cells, self._key, self._term = store, cells, key, term
        self._ids = key and store.ids(key)
        self.results, self.places = Cells(), Vector(np.int64, 1)
        self._sizes = Vector(np.int32)  # by place: its number of rows, and the last of them plus one
        self._running = Vector(np.float64)
        self._earlier = Vector(np.int32)  # by row: the one before it in its group, plus one

    def size(self, place: int) -> int:
        size: int = self._sizes.view[2 * place]
        return size

    def rows_back(self, place: int) -> Iterator[int]:
        after, earlier = self._sizes.view[2 * place + 1], self._earlier.view
        while after:
            yield after - 1
            after = earlier[after - 1]

    def stage(self, compiled: bool) -> Stage:
        writer, function, cells, results = Writer(compiled), self._term.function, self.cells, self.results
        total = RunningTotal(writer, function, cells) if cells and is_native(function, cells) else None
        places, sizes, running = map(writer.bind, (self.places, self._sizes, self._running))
        saved = consecutive(running, "3 * place", 3)
        entries = f"{writer.bind(self.store.dictionary_of(self._key).counts)}[ENTRIES]" if self._key else "1"
        writer.write(
            f"if {places}[0]: return 0", f"size, {places}[0] = {writer.bind(self.store.size)}[0], {entries} + 1"
        )
        writer.reserve(f"2 * {places}[0]", self._sizes)
        writer.reserve(f"3 * {places}[0]", *[self._running] * bool(total))
        writer.reserve("size", self._earlier)
        with writer.block("for row in range(size)"):
            ids = self._ids and writer.bind(self._ids, "ids")
            writer.write(f"place = {ids}[row] + 1" if ids else "place = 1")
            if ids and compiled:
                writer.write(f"soon = {ids}[min(row + 2 * AHEAD, size - 1)] + 1", f"prefetch({sizes}, 2 * soon)")
                writer.write(*[f"prefetch({running}, 3 * soon)"] * bool(total))
            writer.write(f"if not place{f' or {lacks_value(writer, cells)}' if cells else ''}: continue")
            if total:
                writer.write(f"taken, major, minor, errors = {sizes}[2 * place], {saved}", f"{total.take}(row)")
                writer.write(f"{saved} = major, minor, errors")
            writer.write(f"{writer.bind(self._earlier)}[row] = {sizes}[2 * place + 1]")
            writer.write(f"{consecutive(sizes, '2 * place', 2)} = {sizes}[2 * place] + 1, row + 1")
        with writer.block(f"for place in range({places}[0])"):
            writer.write(f"count = {sizes}[2 * place]", *[f"major, minor, errors = {saved}"] * bool(total))
            value = total.result() if total else Typed(Kind.INT, "count") if function == "count" else IN_PYTHON
            results.reshape(shape_of(value, cells), self.places.view[0])
            writer.reserve(f"{places}[0]", results.values, results.status, *[results.errors] * results.shape.is_rounded)
            writer.write(f"why = {status_of(self._term, value)}")
            writer.store(results, "place", replace(value, status="why"))
        return writer.stage()
