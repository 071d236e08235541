"""Source that fetches what a search by key will read, some rows before it does.

Each step from a key to its group, to the group's slots and to their rows would otherwise wait for memory in turn.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from msgspec import Struct, field

from holdtrue.core import Vector
from holdtrue.rules.engine.index import Index
from holdtrue.rules.kernels.writer import Writer

_CACHED = 1 << 16  # rows of a store
_STRIDE = 12  # rows between one step and the next
_NEAR = (-1, 0, 1, 2)  # slots beside a finger, which a search from there mostly reads


class Probe(Struct):
    """What one scan reads. A vector comes with its number of cells for each group or row."""

    index: Index
    keys: Vector  # the ids of the outer rows
    ranks: Vector | None  # their places, if they are in the groups themselves
    visits_rows: bool = False  # it does more than find the ends of a range
    fingers: list[Vector] = field(default_factory=list)
    by_group: list[tuple[Vector, int]] = field(default_factory=list)
    by_row: list[tuple[Vector, int]] = field(default_factory=list)  # read where a finger points

    def write(self, writer: Writer, row_ahead: Callable[[int], str]) -> None:
        bind, index = writer.bind, self.index
        groups, arena = bind(index.groups), bind(index.arena)
        with writer.block(f"if {bind(index.store.size)}[0] > {_CACHED}"):
            writer.write(f"soon = {bind(self.keys)}[{row_ahead(3 * _STRIDE)}]")
            by_group = [(index.groups, 2), *self.by_group, *((fingers, 1) for fingers in self.fingers)]
            writer.write(*(f"prefetch({bind(vector)}, {width} * soon)" for vector, width in by_group))
            for steps in (2, 1) if self.fingers or self.visits_rows or self.ranks else ():
                writer.write(f"outer = {row_ahead(steps * _STRIDE)}", f"soon = {bind(self.keys)}[outer]")
                with writer.block(f"if soon >= 0 and {groups}[2 * soon + 1]"):
                    writer.reserve("soon + 1", *self.fingers)
                    for rank, vectors in self._reads(writer, is_near=steps == 1):
                        writer.write(f"spot = {groups}[2 * soon] + max(min({rank}, {groups}[2 * soon + 1] - 1), 0)")
                        of_row = (f"prefetch({bind(vector)}, {width} * {arena}[spot])" for vector, width in vectors)
                        writer.write(*(of_row if steps == 1 else [f"prefetch({arena}, spot)"]))

    def _reads(self, writer: Writer, *, is_near: bool) -> Iterator[tuple[str, list[tuple[Vector, int]]]]:
        """Places in the group, each with what is read of its row."""
        store = self.index.store
        for fingers in self.fingers:
            for offset in _NEAR if is_near else (0,):
                yield f"{writer.bind(fingers)}[soon] + {offset}", [(store.times.values, 1), *self.by_row]
        columns = (vector for cells in store.columns.values() for vector in (cells.values, cells.status))
        read = [(each, 1) for each in (*columns, store.ousted, store.ousted_by) if each and writer.uses(each)]
        if self.ranks:
            yield f"{writer.bind(self.ranks)}[outer] - {int(self.visits_rows)}", read
        elif self.visits_rows:
            yield f"{writer.bind(self.fingers[0])}[soon] - 1" if self.fingers else "FOREVER", read
