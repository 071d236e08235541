"""Source that fetches what a search by key will read, some rows before it does.

Each step from a key to its group, to the group's slots and to their rows would otherwise wait for memory in turn.
"""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct, field

from holdtrue.core import Vector
from holdtrue.rules.engine.index import Index
from holdtrue.rules.kernels.writer import Writer

_CACHED = 1 << 16  # rows of a store
_STRIDE = 6  # rows between one step and the next


class Probe(Struct):
    """What one scan reads. A vector comes with its number of cells for each group or row."""

    index: Index
    keys: Vector  # the ids of the outer rows
    fingers: list[Vector] = field(default_factory=list)
    by_group: list[tuple[Vector, int]] = field(default_factory=list)
    by_row: list[tuple[Vector, int]] = field(default_factory=list)  # read where a finger points

    def write(self, writer: Writer, row_ahead: Callable[[int], str]) -> None:
        bind, store = writer.bind, self.index.store
        groups, arena = bind(self.index.groups), bind(self.index.arena)
        with writer.block(f"if {bind(store.size)}[0] > {_CACHED}"):
            writer.write(f"soon = {bind(self.keys)}[{row_ahead(3 * _STRIDE)}]")
            by_group = [(self.index.groups, 2), *self.by_group, *((fingers, 1) for fingers in self.fingers)]
            writer.write(*(f"prefetch({bind(vector)}, {width} * soon)" for vector, width in by_group))
            for steps in (2, 1):
                writer.write(f"soon = {bind(self.keys)}[{row_ahead(steps * _STRIDE)}]")
                with writer.block(f"if soon >= 0 and {groups}[2 * soon + 1]"):
                    writer.reserve("soon + 1", *self.fingers)
                    last = f"{groups}[2 * soon + 1] - 1"
                    for rank in [f"min({bind(fingers)}[soon], {last})" for fingers in self.fingers] or [last]:
                        slot, by_row = f"{groups}[2 * soon] + {rank}", [(store.times.values, 1), *self.by_row]
                        of_row = (f"prefetch({bind(vector)}, {width} * {arena}[{slot}])" for vector, width in by_row)
                        writer.write(*([f"prefetch({arena}, {slot})"] if steps == 2 else of_row))
