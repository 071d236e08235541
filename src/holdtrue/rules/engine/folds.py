"""The functions that work out an aggregate at a time, put it in a register, and return when it may next change.

Most aggregates are over a range of one group of an index, and the range slides. Sums, extremes and deviations then
use two stacks: the suffixes of the range as it last was rebuilt, and a running total of what has come since. Nothing
is ever subtracted, so nothing drifts. Distinct values keep a count of each, and quantiles a treap.
The whole groups of reference data are totalled beforehand, and so are the blocks within them.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from holdtrue.core import Vector, replace
from holdtrue.rules.engine.blocks import Blocks, Spans
from holdtrue.rules.engine.index import Index
from holdtrue.rules.engine.running import (
    AFRESH,
    IN_PYTHON,
    RunningTotal,
    consecutive,
    is_native,
    number_at,
    operand_error_at,
    shape_of,
    status_of,
)
from holdtrue.rules.engine.scans import NOTE_FAULT, Loops, Scratch, index_for, share_keys
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.engine.totals import Totals
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import ASK, NONE, UNDECIDED, Fault, Gap
from holdtrue.rules.kernels.typed_code import Typed
from holdtrue.rules.language.aggregates import TOTALS, aggregate_of
from holdtrue.rules.plan.nodes import Fold, Gate
from holdtrue.tables import MISSING, Array, Kind

_FEW = 8  # rows, which are added up afresh
_CURSOR = 8  # cells for each group


class Members(Struct, frozen=True):
    """The values of the latest evaluation are those of `cells` in the rows `arena[low:high]`, with both in `extent`."""

    index: Index
    arena: Vector
    cells: Cells | None
    extent: Vector
    rows: Vector  # the store's rows, for those same slots

    @property
    def store(self) -> Store:
        return self.index.store

    def place(self) -> tuple[int, int]:
        return self.extent.view[0], self.extent.view[1]

    def cell_rows(self) -> Array:
        """Oldest first."""
        rows: Array = self.arena.array[slice(*self.place())]
        return rows if self.arena is self.rows else rows[::-1]

    def latest(self, most: int) -> tuple[int, list[int]]:
        """The number of rows, and the last few of them."""
        rows = self.rows.array[slice(*self.place())]
        if self.arena is not self.rows:
            rows = rows[self.store.numbers.values.array[rows].argsort()] if self.store.view.order else np.sort(rows)
        return len(rows), rows[-most:].tolist()


class WholeGroup(Struct, frozen=True):
    """The same for a fold that has `Totals`. `extent` has the group's place."""

    totals: Totals
    extent: Vector

    @property
    def store(self) -> Store:
        return self.totals.store

    @property
    def cells(self) -> Cells | None:
        return self.totals.cells

    def place(self) -> int:
        place: int = self.extent.view[0]
        return place

    def cell_rows(self) -> Array:
        return np.fromiter(self.totals.rows_back(self.place()), np.int64)[::-1]

    def latest(self, most: int) -> tuple[int, list[int]]:
        return self.totals.size(self.place()), sorted(islice(self.totals.rows_back(self.place()), most))


Taken: TypeAlias = Members | WholeGroup | Spans


def members_of(state: State, scratch: Scratch, fold: Fold) -> Taken:
    """Ask the state for all that the fold uses. It must be called once before any data comes."""
    scan, function = fold.scan, fold.term.function
    store, extent = state.store(scan.view), scratch.vector((fold, "extent"))
    if fold.element:
        arena, rows = (scratch.vector((fold, name), np.int32) for name in ("arena", "rows"))
        return Members(index_for(state, scan), arena, scratch.register((fold, "values")), extent, rows)
    is_constant = function == "count" and fold.column and not fold.column.variables
    cells = None if fold.distinct or is_constant else store.column(fold.column, notes_faults=True)
    if fold.guard:
        blocks = state.blocks.get(fold) or state.blocks.setdefault(fold, Blocks(state, fold, cells))
        return Spans(blocks, scratch.vector((fold, "spans")), extent)
    if function in ("count", *TOTALS) and not (scan.view.timed or scan.bounds):
        share_keys(state, scan)
        totals = state.totals_of(store, scan.equal.own if scan.equal else None, cells, fold.term)
        return WholeGroup(totals, extent)
    index = index_for(state, scan, [store.ids(fold.distinct)] if fold.distinct else [cells] if cells else [])
    return Members(index, index.arena, cells, extent, index.arena)


class FoldWriter:
    def __init__(self, loops: Loops, gate: Callable[[Gate, bool, list[str]], str]) -> None:
        self._loops, self._writer, self._gate = loops, loops.writer, gate
        with self._writer.function("known_change", ["time"], is_unique=True):
            self._writer.write("if time >= horizon: recheck = min(recheck, time)", "return time")

    def function(self, fold: Fold, rows: list[str]) -> str:
        """Define it, and return the start of a call, up to the arguments `time` and `until`."""
        writer, loops = self._writer, self._loops
        members, out = members_of(loops.state, loops.scratch, fold), loops.scratch.register(fold)
        with writer.function("fold", [*rows, "time", "until"]) as name:
            writer.write("change, beyond = FOREVER, False")
            if isinstance(members, WholeGroup):
                self._look_up(fold, members, out)
            elif isinstance(members, Spans):
                assert fold.guard
                passes = self._gate(fold.guard, True, [*rows, loops.row(fold.scan.variable)])
                self._put(fold, members, out, members.blocks.write(loops, f"{passes}time, until) == time", members))
            else:
                self._gather(fold, members, rows)
                if fold.takes_first:
                    self._put_first(fold, members, out)
                else:
                    self._put(fold, members, out, self._reduced(fold, members))
            writer.write(f"if why == {ASK}: {writer.ask(self._in_python(fold, members, out))}")
            for test in fold.provided:
                writer.write(
                    f"known = {loops.verdict([test])}",
                    f"if known != PASSES: {writer.bind(out.status)}[0] = {UNDECIDED}",
                )
                writer.write(NOTE_FAULT)
            writer.write("return change")
        return f"{name}({''.join(f'{row}, ' for row in rows)}"

    def _look_up(self, fold: Fold, members: WholeGroup, out: Cells) -> None:
        writer, results = self._writer, members.totals.results
        writer.write(f"place = {self._loops.key_of(fold.scan.equal) if fold.scan.equal else 0} + 1")
        writer.write(
            f"place *= place < {writer.bind(members.totals.places)}[0]", f"{writer.bind(members.extent)}[0] = place"
        )
        out.reshape(results.shape, 0)
        for part in ("values", "status", *["errors"] * results.shape.is_rounded):
            writer.write(f"{writer.bind(getattr(out, part))}[0] = {writer.bind(getattr(results, part), part)}[place]")
        writer.write(f"why = {writer.bind(out.status)}[0]")

    def _gather(self, fold: Fold, members: Members, rows: list[str]) -> None:
        writer, scan = self._writer, fold.scan
        writer.write("low, high, first, group = 0, 0, 0, 0")
        self._visit(fold, members, rows) if fold.element else self._range(fold, members)
        if scan.view.timed:
            may_come = f"key >= 0 and upper >= horizon - {self._loops.after(scan.variable)}"
            writer.write("change = known_change(change)", f"if {may_come}: change = min(change, horizon)")
        extent = writer.bind(members.extent, "extent")
        writer.write(f"{extent}[0], {extent}[1], count = low, high, high - low")

    def _next_birth(self, fold: Fold, index: Index, slot: str) -> None:
        if fold.scan.view.timed:
            born = self._loops.born(fold.scan.variable, index.store, f"{self._writer.bind(index.arena)}[{slot}]")
            is_beyond = f"is_after({self._loops.order(index)}, {slot}, upper, upper_row)"
            with self._writer.block(
                f"if (latest != upper or latest_row != upper_row) and {slot} < stop and not {is_beyond}"
            ):
                self._writer.write(f"change = min(change, {born})")

    def _death(self, fold: Fold, index: Index, row: str) -> str:
        died = self._loops.died(fold.scan.variable, index.store, row)
        return f"change = min(change, {f'min({died}, horizon)' if index.store.ousted else died})"

    def _range(self, fold: Fold, members: Members) -> None:
        writer, loops, scan, index = self._writer, self._loops, fold.scan, members.index
        with loops.groups(scan, index):
            loops.born_by(scan, index, "high", "time")
            self._next_birth(fold, index, "high")
            loops.alive_at(scan, "time")
            writer.write("low = first")
            if loops.reach(scan.variable) or not all(bound.upper for bound in scan.bounds):
                loops.seek("low", f"seek({loops.order(index)}, first, stop, {{}}, lower, lower_row)", (scan, "lower"))
            if index.store.ousted:
                loops.seek(
                    "slot",
                    f"seek({loops.order(index, index.store.ousted)}, first, stop, {{}}, time, FOREVER)",
                    (scan, "ousted"),
                )
                writer.write("low = max(low, slot)")
            writer.write(
                "low = min(low, high)", f"if low < high: {self._death(fold, index, f'{writer.bind(index.arena)}[low]')}"
            )
        writer.write("beyond = unsure")

    def _visit(self, fold: Fold, members: Members, rows: list[str]) -> None:
        """List the rows that pass, newest first, with their values."""
        writer, loops, scan, index = self._writer, self._loops, fold.scan, members.index
        assert fold.guard
        assert fold.element
        assert members.cells
        inner, cells = [*rows, loops.row(scan.variable)], members.cells
        passes, fails = (self._gate(fold.guard, wanted, inner) for wanted in (True, False))
        nested = [self.function(each, inner) for each in fold.element.inputs if isinstance(each, Fold)]

        def note_fault() -> int:
            value = cells.get(members.extent.view[1])
            return loops.scratch.verdict(value) if isinstance(value, Gap) else 0

        with loops.groups(scan, index):
            loops.born_by(scan, index, "slot", "time")
            self._next_birth(fold, index, "slot")
            with loops.rows_back(scan, index, "time"):
                writer.write(
                    f"found = {passes}time, until)", "change = min(change, FOREVER if found == time else found)"
                )
                writer.write("if found > time: continue", f"change = min(change, {fails}time, until))")
                writer.write(
                    self._death(fold, index, inner[-1]),
                    *(f"change = min(change, {call}time, until))" for call in nested),
                )
                loops.evaluate(fold.element, cells, "high", reshapes=True)
                writer.write(f"why = {writer.bind(cells.status)}[high]")
                with writer.block(f"if why == {ASK}"):
                    writer.write(f"{writer.bind(members.extent)}[1] = high", f"known = {writer.ask(note_fault)}")
                    writer.write(
                        f"why = {UNDECIDED} if known else 0",
                        NOTE_FAULT,
                    )
                writer.write(
                    f"{writer.bind(members.arena)}[high], {writer.bind(members.rows)}[high] = high, {inner[-1]}"
                )
                writer.write(f"high += why < {MISSING}")
                writer.reserve(
                    "high + 1",
                    members.arena,
                    members.rows,
                    cells.values,
                    cells.status,
                    *[cells.errors] * cells.shape.is_rounded,
                )

    def _reduced(self, fold: Fold, members: Members) -> Typed:
        function = fold.term.function
        if function == "count" or fold.distinct:
            return Typed(Kind.INT, self._distinct(fold, members) if fold.distinct else "count")
        if members.cells and is_native(function, members.cells):
            return self._quantile(fold, members) if function == "quantile" else self._total(fold, members)
        return IN_PYTHON

    def _put(self, fold: Fold, members: Taken, out: Cells, value: Typed) -> None:
        out.reshape(shape_of(value, members.cells), 0)
        self._writer.write(f"why = {UNDECIDED} if beyond else {status_of(fold.term, value)}")
        self._writer.store(out, "0", replace(value, status="why"))

    def _put_first(self, fold: Fold, members: Members, out: Cells) -> None:
        writer, cells = self._writer, members.cells
        assert cells
        out.reshape(cells.shape, 0)
        writer.write(f"why = {UNDECIDED} if beyond else {NONE}")
        with writer.block("if count and not beyond"):
            writer.write(f"row = {writer.bind(members.arena)}[{'high - 1' if fold.element else 'low'}]")
            writer.write(f"why = {writer.bind(cells.status)}[row]")
            values, own = writer.bind(cells.values), writer.bind(out.values)
            if cells.kind is Kind.TEXT:
                writer.write(f"size = {values}[row + 1] - {values}[row]")
                writer.reserve("size", out.data)
                copied = f"copy_text({writer.bind(cells.data)}, {values}[row], size, {writer.bind(out.data)}, 0)"
                writer.write(f"{own}[1] = {copied}")
            else:
                writer.write(f"{own}[0] = {values}[row]")
            if cells.shape.is_rounded:
                writer.write(f"{writer.bind(out.errors)}[0] = {writer.bind(cells.errors)}[row]")
        writer.write(f"{writer.bind(out.status)}[0] = why")

    def _in_python(self, fold: Fold, members: Taken, out: Cells) -> Callable[[], int]:
        known: dict[object, Any] = {}  # for reference data, whose ranges stay what they are
        remembers = not (fold.guard or fold.scan.view.timed)

        def take_first() -> int:
            assert members.cells
            out.put(0, members.cells.get(int(members.cell_rows()[0])))
            return 0

        def reduce() -> int:
            assert members.cells
            place, term = members.place(), fold.term
            if (value := known.get(place)) is None:
                rows = members.cell_rows()
                try:
                    value = aggregate_of(term.function, members.cells.take(rows), term.share)
                    value = value if value == value else Gap(ASK, Fault(term, (), None))
                except (ArithmeticError, TypeError, ValueError) as error:
                    value = Gap(ASK, Fault(term, (), error.with_traceback(None)))
                known.update({place: value} if remembers and len(rows) > _FEW else {})
            out.put(0, value)
            return 0

        return take_first if fold.takes_first else reduce

    def _cursor(self, fold: Fold, members: Members, name: str, dtype: Any = np.float64) -> Vector:
        cursor = self._loops.scratch.vector((fold, name), dtype)
        members.index.cursors += [] if cursor in members.index.cursors else [cursor]
        return cursor

    def _total(self, fold: Fold, members: Members) -> Typed:
        assert members.cells
        writer, total = self._writer, RunningTotal(self._writer, fold.term.function, members.cells)
        merge, take, arena = total.merge, total.take, writer.bind(members.arena, "arena")
        writer.write(AFRESH, "start = low")
        if not fold.element:
            cursors, suffixes = (
                self._cursor(fold, members, "totals"),
                self._loops.scratch.vector((fold, "suffixes"), np.float64),
            )
            cursor, suffix = writer.bind(cursors, "cursors"), writer.bind(suffixes, "suffixes")
            if probe := self._loops.probes.get(fold.scan):
                probe.by_group.append((cursors, _CURSOR))
                probe.by_row.append((suffixes, 3))
            with writer.block(f"if count > {_FEW}"):
                writer.reserve(f"{_CURSOR} * (group + 1)", cursors)
                writer.write(
                    f"at = {_CURSOR} * group",
                    f"base, middle, start = {', '.join(f'first + int({cursor}[at + {n}])' for n in range(3))}",
                )
                with writer.block("if start == base or low < base or low > middle or high < start"):
                    writer.reserve(f"3 * {arena}[high - 1] + 3", suffixes)
                    if writer.compiled:
                        rebuilt = [(members.cells.values, 1), (members.cells.status, 1), (suffixes, 3)]
                        with writer.block("for slot in range(max(low, high - GROUP), high)"):
                            writer.write(*(f"prefetch({writer.bind(v)}, {n} * {arena}[slot])" for v, n in rebuilt))
                    with writer.block("for back in range(count)"):
                        writer.write(f"row = {arena}[high - 1 - back]", f"{take}(row)")
                        writer.write(f"{consecutive(suffix, '3 * row', 3)} = major, minor, errors")
                    writer.write("base, middle, start, work = low, high, high, work + count", AFRESH)
                writer.write(f"else: taken, major, minor, errors = start - middle, {consecutive(cursor, 'at + 3', 3)}")
        writer.write(f"for slot in range(start, high): {take}({arena}[slot])")
        if not fold.element:
            with writer.block(f"if count > {_FEW}"):
                saved = ("base - first", "middle - first", "high - first", "major", "minor", "errors")
                writer.write(
                    *(f"{cursor}[at + {offset}] = {value}" for offset, value in enumerate(saved)), f"row = {arena}[low]"
                )
                writer.write(f"if low < middle: {merge}(middle - low, {consecutive(suffix, '3 * row', 3)})")
        return total.result()

    def _sliding(self, fold: Fold, members: Members, add: str, remove: str) -> str:
        """Move the group's cursor to the range. It has both ends, what `add` has `held`, and a count of odd rows."""
        writer, arena = self._writer, self._writer.bind(members.arena, "arena")
        cursors = self._cursor(fold, members, "range", np.int32)
        cursor = writer.bind(cursors, "cursors")
        writer.reserve("4 * (group + 1)", cursors)
        writer.write(
            f"base, top, held, odd = {consecutive(cursor, '4 * group', 4)}", "base, top = first + base, first + top"
        )
        with writer.block("while count and (base != low or top != high)"):
            writer.write("if base == top: base = top = low", "work += 1")
            writer.write(
                "leaves = base < top and (base < low or top > high)", "at_base = base < low if leaves else base > low"
            )
            writer.write(
                "slot = (base if leaves else base - 1) if at_base else (top - 1 if leaves else top)",
                f"row = {arena}[slot]",
            )
            writer.write("if at_base: base += 1 if leaves else -1", "else: top += -1 if leaves else 1")
            with writer.block("if leaves"):
                writer.write(*remove.split("\n"))
            with writer.block("else"):
                writer.write(*add.split("\n"))
        writer.write(f"if count: {consecutive(cursor, '4 * group', 4)} = base - first, top - first, held, odd")
        return "held"

    def _distinct(self, fold: Fold, members: Members) -> str:
        assert fold.distinct
        writer, store = self._writer, members.index.store
        counts = self._cursor(fold, members, "counts", np.int32)
        writer.reserve(f"{writer.bind(store.dictionary_of(fold.distinct).counts, 'entries')}[ENTRIES]", counts)
        seen = f"{writer.bind(counts)}[{writer.bind(store.ids(fold.distinct), 'ids')}[row]]"
        held = self._sliding(fold, members, f"{seen} += 1\nheld += {seen} == 1", f"{seen} -= 1\nheld -= {seen} == 0")
        return f"({held} if count else 0)"

    def _quantile(self, fold: Fold, members: Members) -> Typed:
        writer, scratch, cells = self._writer, self._loops.scratch, members.cells
        assert cells
        key_vector, node_vector = scratch.vector((fold, "keys"), np.float64), scratch.vector((fold, "nodes"), np.int32)
        keys, nodes = writer.bind(key_vector, "keys"), writer.bind(node_vector, "nodes")
        number, _, is_odd = number_at(writer, cells, "row")
        writer.reserve("count + 1" if fold.element else f"{writer.bind(members.index.store.size)}[0] + 1", key_vector)
        writer.write(f"position = {writer.bind(fold.term.share)} * max(count - 1, 0)", "rank = int(position)")
        writer.write("fraction, odd, lesser, greater = position - rank, 0, 1, 1", "next_rank = rank + (fraction > 0)")
        if fold.element or not (fold.scan.view.timed or fold.scan.bounds):
            self._select(fold, members, keys, node_vector)
        else:
            writer.reserve(f"NODE * ({writer.bind(members.index.store.size)}[0] + 1)", node_vector)
            add = f"{keys}[row + 1] = {number}\nheld, odd = insert_node({nodes}, {keys}, held, row + 1), odd + {is_odd}"
            self._sliding(fold, members, add, f"held, odd = remove_node({nodes}, held, row + 1), odd - {is_odd}")
            writer.write(
                f"if count: lesser, greater = node_of_rank({nodes}, held, rank), node_of_rank({nodes}, held, next_rank)"
            )
        writer.write("result, error, is_one = 0.0, 0.0, True")
        with writer.block("if count"):
            writer.write(
                f"result, gap = {keys}[lesser], {keys}[greater] - {keys}[lesser]",
                f"error = {number_at(writer, cells, 'lesser - 1')[1]}",
            )
            with writer.block("if gap != 0 and lesser != greater"):
                writer.write(
                    f"errors = {operand_error_at(writer, cells, 'lesser - 1')}",
                    f"error = errors + {operand_error_at(writer, cells, 'greater - 1')}",
                )
                writer.write("result, is_one = result + gap * fraction, False")
                writer.write("error = errors + (error + 4 * abs(gap) * EPSILON) * fraction + abs(result) * EPSILON")
        is_whole = (
            "False"
            if cells.kind is Kind.FLOAT
            else "(is_one and error == 0 and result == math.floor(min(max(result, -1e15), 1e15)))"
        )
        return Typed(Kind.NUMBER, "result", f"({ASK} if odd or result - result != 0 else 0)", is_whole, "error")

    def _select(self, fold: Fold, members: Members, keys: str, order: Vector) -> None:
        """Choose the two ranks in a range that does not slide. Reference data keeps the answer for each group."""
        assert members.cells
        writer, cursors = self._writer, self._cursor(fold, members, "chosen", np.int32)
        cursor, (number, _, is_odd) = writer.bind(cursors, "cursors"), number_at(writer, members.cells, "row")
        writer.reserve("3 * (group + 1)", cursors)
        with writer.block(f"if count and {'True' if fold.element else f'not {cursor}[3 * group]'}"):
            writer.reserve("count", order)
            with writer.block("for slot in range(count)"):
                writer.write(f"row = {writer.bind(members.arena)}[low + slot]", f"odd += {is_odd}")
                writer.write(f"{keys}[row + 1], {writer.bind(order)}[slot] = {number}, row + 1")
            chosen = ", ".join(
                f"select_node({writer.bind(order)}, {keys}, count, {rank})" for rank in ("rank", "next_rank")
            )
            writer.write(f"{consecutive(cursor, '3 * group', 3)} = {chosen}, odd")
        writer.write(f"if count: lesser, greater, odd = {consecutive(cursor, '3 * group', 3)}")
