"""The rows of a store by key. Each group is a block of the arena, in the store's order, and doubles when it is full.

The first rows, and those that stay when others are dropped, are counted before they are placed, so no block moves.
Reference data is placed once it is all there, so its blocks have just their sizes.

Beside the blocks, it may keep what lets a scan pass over many rows at once:
- runs, of rows that are alike in a second key;
- boxes, the minimum of an edge over each aligned block of slots;
- floors, the minimum of an edge over all of a group's earlier or later rows;
- burials, of rows that leave a `last` window no later than the row after them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from holdtrue.core import Stage, Vector
from holdtrue.rules.engine.filling import Dictionary
from holdtrue.rules.engine.selections import Part
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels import codes
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import ASK
from holdtrue.rules.kernels.routines import HORIZON
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.plan.nodes import Key
from holdtrue.tables import MISSING, Kind

INDEXED, USED, GROUPS, BURIED = range(4)  # what an index counts


class Runs(NamedTuple):
    before: Vector  # by row: how many just before it in its group are like it
    last: Vector  # by group: the id that its last row has, and that row's `before`


class Index:
    """A row is left out unless it has a value in each of `needs`, which are cells or ids."""

    def __init__(self, store: Store, key: Key | None, needs: Sequence[Cells | Vector], grid: Sequence[Cells]) -> None:
        self.store, self._key, self._needs, self._grid = store, key, needs, grid
        self._key_ids = key and store.ids(key)
        self.cells = Dictionary()  # of a grid
        self.ids = Vector(np.int32) if grid else self._key_ids
        self.counts, self.arena = Vector(np.int64, 4), Vector(np.int32)
        self.groups = Vector(np.int32, 2)  # the first slot and the size of each
        self.runs: dict[Vector, Runs] = {}
        self.boxes: dict[Cells, Vector] = {}
        self.floors: dict[tuple[Cells, bool], Vector] = {}  # by whether they are over the later rows
        self.burials: Vector | None = None
        self.ranks: Vector | None = None  # each row's place in its group, or -1
        self.ousts = 0  # the `last` of a window whose groups these are
        self.cursors: list[Vector] = []  # what others remember of its groups
        self.summaries: list[Part] = []  # what others work out from it, once reference data is placed

    def reset(self) -> None:
        self.groups.array[: 2 * self.counts.view[GROUPS]] = 0
        self.counts.array[:] = 0
        self.cells.keep(0)
        for cursor in self.cursors:
            cursor.clear()

    def used(self, writer: Writer) -> str:
        return f"{writer.bind(self.counts, 'counts')}[{USED}]"

    def stages(self, compiled: bool) -> list[Stage]:
        if not self._grid:
            return [self._placing(compiled)]
        given, count = Vector(), Vector(np.int64, 1)
        numbering = self.cells.numbering(given, count, self.ids or Vector(), self.counts)
        return [self._locating(given, count, compiled), numbering, self._placing(compiled)]

    def _locating(self, given: Vector, count: Vector, compiled: bool) -> Stage:
        writer = Writer(compiled)
        out = writer.bind(given, "given")
        writer.write(f"first = {writer.bind(self.counts, 'counts')}[{INDEXED}]")
        writer.write(f"count = {writer.bind(count, 'count')}[0] = {writer.bind(self.store.size, 'size')}[0] - first")
        writer.reserve("2 * count", given)
        with writer.block("for index in range(count)"):
            writer.write(
                "row = first + index", f"key = {writer.bind(self._key_ids, 'ids')}[row]" if self._key_ids else "key = 0"
            )
            low, high = cell_code([f"cell_of({writer.bind(cells.values, 'axis')}[row])" for cells in self._grid], "key")
            is_known = " and ".join(
                ["key >= 0", *(f"{writer.bind(cells.status)}[row] < {MISSING}" for cells in self._grid)]
            )
            writer.write(f"{out}[2 * index], {out}[2 * index + 1] = {low}, {high} if {is_known} else NO_CODE")
        return writer.stage()

    def _placing(self, compiled: bool) -> Stage:
        writer, store = Writer(compiled), self.store
        counts, arena, groups = (
            writer.bind(self.counts, "counts"),
            writer.bind(self.arena, "arena"),
            writer.bind(self.groups, "groups"),
        )
        dictionary = self.cells if self._grid else store.dictionary_of(self._key) if self._key else None
        entries = "1" if dictionary is None else f"{writer.bind(dictionary.counts, 'entries')}[{codes.ENTRIES}]"
        writer.write(
            f"size, used = {writer.bind(store.size, 'size')}[0], {counts}[{USED}]", f"{counts}[{GROUPS}] = {entries}"
        )
        writer.reserve(f"2 * {counts}[{GROUPS}]", self.groups, *(runs.last for runs in self.runs.values()))
        writer.reserve("size", *(runs.before for runs in self.runs.values()), *filter(None, [self.ranks]))
        ids = self.ids and writer.bind(self.ids, "ids")
        lacks = " or ".join(["group < 0", *(lacks_value(writer, need) for need in self._needs)])

        def each_row(*ahead: str) -> None:
            writer.write(f"group = {ids}[row]" if ids else "group = 0")
            if ids and compiled:
                writer.write(f"prefetch({groups}, 2 * {ids}[min(row + 2 * AHEAD, size - 1)])", *ahead)
            writer.write(*([f"{writer.bind(self.ranks)}[row] = -1"] if self.ranks else []), f"if {lacks}: continue")

        writer.write(f"if {counts}[{INDEXED}] == size: return 0", f"is_afresh = {counts}[{INDEXED}] == 0")
        with writer.block("if is_afresh"):
            with writer.block("for row in range(size)"):
                each_row()
                writer.write(f"{groups}[2 * group + 1] += 1")
            with writer.block(f"for group in range({counts}[{GROUPS}])"):
                room = f"power_of_two({groups}[2 * group + 1])" if store.view.timed else f"{groups}[2 * group + 1]"
                writer.write(f"{groups}[2 * group], {groups}[2 * group + 1], used = used, 0, used + {room}")
            writer.reserve("used + 1", self.arena)
            writer.reserve("used // 2 + 2", *self.boxes.values())
        with writer.block(f"for row in range({counts}[{INDEXED}], size)"):
            each_row(
                f"soon = 2 * max({ids}[min(row + AHEAD, size - 1)], 0)",
                f"if {counts}[{GROUPS}]: prefetch({arena}, {groups}[soon] + {groups}[soon + 1])",
                *(f"prefetch({writer.bind(runs.last)}, soon)" for runs in self.runs.values()),
            )
            if ids and compiled and self.ousts and store.ousted and store.ousted_by:
                writer.write(f"soon = 2 * max({ids}[min(row + AHEAD // 2, size - 1)], 0)")
                with writer.block(f"if {groups}[soon + 1] >= {writer.bind(self.ousts)}"):
                    oldest = f"{arena}[{groups}[soon] + {groups}[soon + 1] - {writer.bind(self.ousts)}]"
                    writer.write(*(f"prefetch({writer.bind(v)}, {oldest})" for v in (store.ousted, store.ousted_by)))
            writer.write(f"start, count = {groups}[2 * group], {groups}[2 * group + 1]", "fresh = start + count")
            if store.view.timed:
                self._make_room(writer, arena, groups)
            writer.write(f"{arena}[start + count], {groups}[2 * group + 1] = row, count + 1")
            self._beside(writer, arena)
        writer.write(f"{counts}[{INDEXED}], {counts}[{USED}] = size, used")
        return writer.stage()

    def _make_room(self, writer: Writer, arena: str, groups: str) -> None:
        with writer.block("if not (is_afresh or count & (count - 1))"):
            writer.write("fresh = start + count if count and start + count == used else used")
            writer.reserve("used + 2 * count + 1", self.arena)
            writer.reserve("used // 2 + count + 2", *self.boxes.values())
            with writer.block("if not (count and start + count == used)"):
                writer.write(f"for slot in range(count): {arena}[used + slot] = {arena}[start + slot]")
                writer.write(f"start = {groups}[2 * group] = used")
            writer.write("used = start + max(2 * count, 1)")

    def _beside(self, writer: Writer, arena: str) -> None:
        store = self.store
        for other, runs in self.runs.items():
            own, last = f"{writer.bind(other, 'other')}[row]", writer.bind(runs.last, "last_runs")
            writer.write(f"run = ({last}[2 * group + 1] + 1) * ((count > 0) & ({last}[2 * group] == {own}))")
            writer.write(
                f"{writer.bind(runs.before, 'runs')}[row], {last}[2 * group], {last}[2 * group + 1] = run, {own}, run"
            )
        for cells, boxes in self.boxes.items():
            with writer.block("for stop in range(fresh + 1, start + count + 2)"):
                edge = edge_at(writer, cells, f"{arena}[slot]")
                writer.write("if stop % BOX or stop - BOX < start: continue", "least = INFINITY")
                writer.write(f"for slot in range(stop - BOX, stop): least = min(least, {edge})")
                writer.write(f"close_boxes({writer.bind(boxes, 'boxes')}, start, stop, least)")
        if self.ranks:
            writer.write(f"{writer.bind(self.ranks)}[row] = count")
        if self.ousts and store.ousted and store.ousted_by:
            ousted, ousted_by = writer.bind(store.ousted, "ousted"), writer.bind(store.ousted_by, "ousted_by")
            last = writer.bind(self.ousts, "last")
            with writer.block(f"if count >= {last} and {ousted}[{arena}[start + count - {last}]] == FOREVER"):
                writer.write(f"oldest = {arena}[start + count - {last}]")
                writer.write(f"{ousted}[oldest] = {writer.bind(store.times.values, 'times')}[row]")
                writer.write(f"{ousted_by}[oldest] = {writer.bind(store.numbers.values, 'numbers')}[row]")

    def burying(self, clock: Vector, compiled: bool) -> Stage:
        """It comes after every row before the horizon has pushed out what it will."""
        writer, store = Writer(compiled), self.store
        assert self.burials
        assert self.ranks
        assert store.ousted
        counts, arena, ousted = (
            writer.bind(self.counts, "counts"),
            writer.bind(self.arena, "arena"),
            writer.bind(store.ousted, "ousted"),
        )
        burials, times = writer.bind(self.burials, "burials"), writer.bind(store.times.values, "times")
        writer.write(
            f"row, size = {counts}[{BURIED}], {counts}[{INDEXED}]",
            f"horizon = {writer.bind(clock, 'clock')}[{HORIZON}]",
        )
        writer.reserve("size", self.burials)
        with writer.block(f"while row < size and {times}[row] < horizon"):
            writer.write(f"rank, passed = {writer.bind(self.ranks, 'ranks')}[row], 0")
            with writer.block(f"if rank > 0 and {ousted}[row] < horizon"):
                group = f"{writer.bind(self.ids, 'ids')}[row]" if self.ids else "0"
                writer.write(f"slot = {writer.bind(self.groups, 'groups')}[2 * {group}] + rank - 1")
                with writer.block(f"while passed < rank and {ousted}[{arena}[slot - passed]] <= {ousted}[row]"):
                    writer.write(f"passed += 1 + {burials}[{arena}[slot - passed]]")
            writer.write(f"{burials}[row] = passed", "row += 1")
        writer.write(f"{counts}[{BURIED}] = row")
        return writer.stage()

    def floor(self, cells: Cells, of_later: bool) -> Vector:
        """The edge that rows are sorted by becomes its own floor: any edge may be lowered, and this hardly is."""
        return cells.values if of_later and cells.kind is not Kind.EMPTY else self.floors[cells, of_later]

    def flooring(self, cells: Cells, of_later: bool, compiled: bool) -> Stage:
        """For reference data, once it is all there."""
        writer = Writer(compiled)
        groups, floors = writer.bind(self.groups, "groups"), self.floor(cells, of_later)
        writer.reserve(f"{writer.bind(self.store.size, 'size')}[0]", floors)
        with writer.block(f"for group in range({writer.bind(self.counts, 'counts')}[{GROUPS}])"):
            writer.write(f"start, count, least = {groups}[2 * group], {groups}[2 * group + 1], INFINITY")
            with writer.block("for rank in range(count)"):
                writer.write(
                    f"row = {writer.bind(self.arena, 'arena')}[start + {'count - 1 - rank' if of_later else 'rank'}]"
                )
                writer.write(f"least = {writer.bind(floors)}[row] = min(least, {edge_at(writer, cells, 'row')})")
        return writer.stage()


def lacks_value(writer: Writer, need: Cells | Vector) -> str:
    if isinstance(need, Vector):
        return f"{writer.bind(need, 'other')}[row] < 0"
    return f"{MISSING} <= {writer.bind(need.status, 'status')}[row] < {ASK}"


def edge_at(writer: Writer, cells: Cells, row: str) -> str:
    return (
        f"lowest({writer.bind(cells.status, 'edge_status')}[{row}], {writer.bind(cells.values, 'edges')}[{row}], {ASK})"
    )


def cell_code(cells: Sequence[str], key: str) -> tuple[str, str]:
    """The two halves of the code of a cell. Cells that lie 2**31 apart share one, which costs only time."""
    x, y, z = (*(f"({cell} & 0x7FFFFFFF)" for cell in cells), "0", "0")[:3]
    return f"{x} << 32 | {y}", f"HASHED | {z} << 32 | {key} + 1"
