"""The functions that work out an aggregate at a time, put it in a register, and return when it may next change.

Most aggregates are over a range of one group of an index, and the range slides. Sums, extremes and deviations then
use two stacks: the suffixes of the range as it last was rebuilt, and a running total of what has come since. Nothing
is ever subtracted, so nothing drifts. Distinct values keep a count of each, and quantiles a treap.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from holdtrue.core import Vector
from holdtrue.rules.engine.index import Index
from holdtrue.rules.engine.scans import NOTE_FAULT, Loops, Scratch, index_for
from holdtrue.rules.engine.state import State
from holdtrue.rules.kernels.cells import ANYTHING, Cells, Shape
from holdtrue.rules.kernels.gaps import ASK, UNDECIDED, Fault, Gap
from holdtrue.rules.kernels.typed_code import Typed
from holdtrue.rules.language.aggregates import FEWEST_ROWS, aggregate_of
from holdtrue.rules.plan.nodes import Fold, Gate
from holdtrue.tables import EXACT_IN_FLOAT, MISSING, WHOLE, Array, Kind

_FEW = 8  # rows, which are added up afresh
_FEW_STILL = 48  # the same, where they do not slide: most such groups are asked for only once
_NUMBERS = frozenset({Kind.EMPTY, Kind.BOOL, Kind.INT, Kind.FLOAT, Kind.NUMBER})
_CLOCKS = {"sum": {Kind.SPAN}, "min": {Kind.TIME, Kind.SPAN}, "max": {Kind.TIME, Kind.SPAN}}
_TOTALS = ("sum", "mean", "min", "max", "stdev", "pstdev")
_CURSOR = 8  # cells for each group


class Members(Struct, frozen=True):
    """The values of the latest evaluation are those of `cells` in the rows `arena[low:high]`, with both in `extent`."""

    index: Index
    arena: Vector
    cells: Cells | None
    extent: Vector
    rows: Vector  # the store's rows, for those same slots

    def slots(self) -> slice:
        return slice(self.extent.view[0], self.extent.view[1])


def members_of(state: State, scratch: Scratch, fold: Fold) -> Members:
    """Ask the state for all that the fold uses. It must be called once before any data comes."""
    store, extent = state.store(fold.scan.view), scratch.vector((fold, "extent"))
    if fold.element:
        arena, rows = (scratch.vector((fold, name), np.int32) for name in ("arena", "rows"))
        return Members(index_for(state, fold.scan), arena, scratch.register((fold, "values")), extent, rows)
    is_constant = fold.term.function == "count" and fold.column and not fold.column.variables
    cells = None if fold.distinct or is_constant else store.column(fold.column, notes_faults=True)
    index = index_for(state, fold.scan, [store.ids(fold.distinct)] if fold.distinct else [cells] if cells else [])
    return Members(index, index.arena, cells, extent, index.arena)


def _cells(vector: str, first: str, count: int) -> str:
    return ", ".join(f"{vector}[{first} + {offset}]" for offset in range(count))


class FoldWriter:
    def __init__(self, loops: Loops, gate: Callable[[Gate, bool, list[str]], str]) -> None:
        self._loops, self._writer, self._gate = loops, loops.writer, gate
        with self._writer.function("known_change", ["time"], is_unique=True):
            self._writer.write("if time >= horizon: recheck = min(recheck, time)", "return time")
        # A total: the number of values, two floats whose meaning depends on the function, and the operands' errors.
        for shared, value in (("taken", "0"), ("major", "0.0"), ("minor", "0.0"), ("errors", "0.0")):
            self._writer.share(shared, value)

    def function(self, fold: Fold, rows: list[str]) -> str:
        """Define it, and return the start of a call, up to the arguments `time` and `until`."""
        writer, loops, scan = self._writer, self._loops, fold.scan
        members, out = members_of(loops.state, loops.scratch, fold), loops.scratch.register(fold)
        with writer.function("fold", [*rows, "time", "until"]) as name:
            writer.write("change, low, high, first, group, beyond = FOREVER, 0, 0, 0, 0, False")
            self._visit(fold, members, rows) if fold.element else self._range(fold, members)
            if scan.view.timed:
                may_come = f"key >= 0 and upper >= horizon - {loops.after(scan.variable)}"
                writer.write("change = known_change(change)", f"if {may_come}: change = min(change, horizon)")
            extent = writer.bind(members.extent, "extent")
            writer.write(f"{extent}[0], {extent}[1], count = low, high, high - low")
            self._reduce(fold, members, out)
            for test in fold.provided:
                writer.write(
                    f"known = {loops.verdict([test])}",
                    f"if known != PASSES: {writer.bind(out.status)}[0] = {UNDECIDED}",
                )
                writer.write(NOTE_FAULT)
            writer.write("return change")
        return f"{name}({''.join(f'{row}, ' for row in rows)}"

    def _next_birth(self, fold: Fold, index: Index, slot: str) -> None:
        if fold.scan.view.timed:
            born = self._loops.born(fold.scan.variable, index.store, f"{self._writer.bind(index.arena)}[{slot}]")
            with self._writer.block(
                f"if {slot} < stop and not is_after({self._loops.order(index)}, {slot}, upper, upper_row)"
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

    def _reduce(self, fold: Fold, members: Members, out: Cells) -> None:
        writer, function = self._writer, fold.term.function
        shape = members.cells.shape if members.cells else Shape(Kind.INT)
        is_native = shape.kind in _NUMBERS or shape.kind in _CLOCKS.get(function, ())
        empty = MISSING if len(fold.term.args) > 2 else UNDECIDED
        if function == "count" or fold.distinct:
            out.reshape(Shape(Kind.INT), 0)
            value = Typed(Kind.INT, self._distinct(fold, members) if fold.distinct else "count")
        elif function in (*_TOTALS, "quantile") and is_native:
            value = self._quantile(fold, members) if function == "quantile" else self._total(fold, members)
            out.reshape(Shape(value.kind, value.error != "0.0", shape.zone), 0)
        else:
            out.reshape(ANYTHING, 0)
            value = Typed(ANYTHING.kind, "0", str(ASK))
        writer.write(
            f"why = {UNDECIDED} if beyond else {empty} if count < {FEWEST_ROWS.get(function, 0)} else {value.status}"
        )
        writer.store(out, "0", Typed(value.kind, value.code, "why", value.whole, value.error))
        writer.write(f"if why == {ASK}: {writer.ask(self._in_python(fold, members, out))}")

    def _in_python(self, fold: Fold, members: Members, out: Cells) -> Callable[[], int]:
        known: dict[tuple[int, int], Any] = {}  # for reference data, whose ranges stay what they are
        remembers = not (fold.element or fold.scan.view.timed)

        def reduce() -> int:
            assert members.cells
            slots, term = members.slots(), fold.term
            if (value := known.get((slots.start, slots.stop))) is None:
                rows: Array = members.arena.array[slots]
                try:
                    value = aggregate_of(
                        term.function, members.cells.take(rows[::-1] if fold.element else rows), term.share
                    )
                    value = value if value == value else Gap(ASK, Fault(term, (), None))
                except (ArithmeticError, TypeError, ValueError) as error:
                    value = Gap(ASK, Fault(term, (), error.with_traceback(None)))
                known.update({(slots.start, slots.stop): value} if remembers and len(rows) > _FEW else {})
            out.put(0, value)
            return 0

        return reduce

    def _cursor(self, fold: Fold, members: Members, name: str, dtype: Any = np.float64) -> Vector:
        cursor = self._loops.scratch.vector((fold, name), dtype)
        members.index.cursors += [] if cursor in members.index.cursors else [cursor]
        return cursor

    def _number(self, cells: Cells, row: str) -> tuple[str, str, str]:
        """Code for a cell as a float, for its own error, and for whether only Python can take it."""
        bind = self._writer.bind
        number, status = f"float({bind(cells.values, 'values')}[{row}])", f"{bind(cells.status, 'status')}[{row}]"
        error = f"{bind(cells.errors, 'errors')}[{row}]" if cells.shape.is_rounded else "0.0"
        is_large = "False" if cells.kind in (Kind.FLOAT, Kind.NUMBER) else f"abs({number}) >= {EXACT_IN_FLOAT}"
        return number, error, f"({status} == {ASK} or {is_large})"

    def _operand_error(self, cells: Cells, row: str) -> str:
        number, error, _ = self._number(cells, row)
        is_whole = f"{self._writer.bind(cells.status)}[{row}] == {WHOLE}"
        return (
            f"(0.0 if {is_whole} else float_error({number}, {error}))"
            if cells.kind in (Kind.FLOAT, Kind.NUMBER)
            else "0.0"
        )

    def _merging(self, function: str) -> str:
        writer = self._writer
        with writer.function("merge", ["count", "a: float", "b: float", "error: float"], "None") as name:
            if function in ("sum", "mean"):  # `minor` is what the additions have rounded away
                writer.write("total = major + a", "part = total - major")
                writer.write("major, minor = total, minor + b + ((major - (total - part)) + (a - part))")
            elif function in ("min", "max"):  # `minor` is the error of the value
                writer.write(f"if not taken or a {'<' if function == 'min' else '>'} major: major, minor = a, b")
            else:  # the mean and the sum of squared deviations, merged as Chan, Golub and LeVeque do
                writer.write("step, share = a - major, count / (taken + count)")
                writer.write("major, minor = major + step * share, minor + b + step * step * taken * share")
            writer.write("taken, errors = taken + count, errors + error")
        return name

    def _total(self, fold: Fold, members: Members) -> Typed:
        writer, function, cells = self._writer, fold.term.function, members.cells
        assert cells
        merge, arena, is_extreme = (
            self._merging(function),
            writer.bind(members.arena, "arena"),
            function in ("min", "max"),
        )
        with writer.function("take", ["row"], "None") as take:
            number, error, is_odd = self._number(cells, "row")
            weight = "0.0" if is_extreme else self._operand_error(cells, "row")
            writer.write(f"{merge}(1, {number}, {error if is_extreme else 0.0}, INFINITY if {is_odd} else {weight})")
        afresh = "taken, major, minor, errors = 0, 0.0, 0.0, 0.0"
        writer.write(afresh, "start = low")
        few = _FEW if fold.scan.view.timed or fold.scan.bounds else _FEW_STILL
        if not fold.element:
            cursors, suffixes = (
                self._cursor(fold, members, "totals"),
                self._loops.scratch.vector((fold, "suffixes"), np.float64),
            )
            cursor, suffix = writer.bind(cursors, "cursors"), writer.bind(suffixes, "suffixes")
            with writer.block(f"if count > {few}"):
                writer.reserve(f"{_CURSOR} * (group + 1)", cursors)
                writer.write(
                    f"at = {_CURSOR} * group",
                    f"base, middle, start = {', '.join(f'first + int({cursor}[at + {n}])' for n in range(3))}",
                )
                with writer.block("if low < base or low > middle or high < start"):
                    writer.reserve(f"3 * {arena}[high - 1] + 3", suffixes)
                    with writer.block("for back in range(count)"):
                        writer.write(f"row = {arena}[high - 1 - back]", f"{take}(row)")
                        writer.write(f"{_cells(suffix, '3 * row', 3)} = major, minor, errors")
                    writer.write("base, middle, start, work = low, high, high, work + count", afresh)
                writer.write(f"else: taken, major, minor, errors = start - middle, {_cells(cursor, 'at + 3', 3)}")
        writer.write(f"for slot in range(start, high): {take}({arena}[slot])")
        if not fold.element:
            with writer.block(f"if count > {few}"):
                saved = ("base - first", "middle - first", "high - first", "major", "minor", "errors")
                writer.write(
                    *(f"{cursor}[at + {offset}] = {value}" for offset, value in enumerate(saved)), f"row = {arena}[low]"
                )
                writer.write(f"if low < middle: {merge}(middle - low, {_cells(suffix, '3 * row', 3)})")
        return self._result(function, cells)

    def _result(self, function: str, cells: Cells) -> Typed:
        write, kind = self._writer.write, cells.kind
        is_float, is_mixed = kind in (Kind.FLOAT, Kind.NUMBER), kind is Kind.NUMBER
        if function in ("sum", "mean"):
            write("result = major + minor", "error = total_error(errors, count)")
            if function == "mean":
                write("divisor = float(max(count, 1))", "error = float_error(result, error) if errors else 0.0")
                write("error = quotient_error(result, error, divisor, 0.0, result / divisor)", "result /= divisor")
        elif function in ("min", "max"):
            write("result, error = major, minor")
        else:
            write(f"result = math.sqrt(abs(minor) / max(count - {int(function == 'stdev')}, 1))")
            write("error = deviation_error(errors, max(count, 1), result)")
        keeps_kind = function in ("sum", "min", "max")
        whole = (
            "(errors == 0)"
            if function == "sum"
            else "(result == math.floor(min(max(result, -1e17), 1e17)) and error == 0)"
        )
        is_exact = "True" if not keeps_kind or kind is Kind.FLOAT else f"(abs(result) < {EXACT_IN_FLOAT})"
        write(f"odd = 0 if errors - errors == 0 and result - result == 0 and {is_exact} else {ASK}")
        if keeps_kind and not is_float:
            return Typed(Kind.INT if kind in (Kind.BOOL, Kind.EMPTY) else kind, "int(0.0 if odd else result)", "odd")
        has_error = function not in ("min", "max") or cells.shape.is_rounded
        kind = Kind.NUMBER if keeps_kind and (is_mixed or function == "sum") else Kind.FLOAT
        return Typed(
            kind, "result", "odd", whole if is_mixed or function == "sum" else "False", "error" if has_error else "0.0"
        )

    def _sliding(self, fold: Fold, members: Members, add: str, remove: str) -> str:
        """Move the group's cursor to the range. It has both ends, what `add` has `held`, and a count of odd rows."""
        writer, arena = self._writer, self._writer.bind(members.arena, "arena")
        cursors = self._cursor(fold, members, "range", np.int32)
        cursor = writer.bind(cursors, "cursors")
        writer.reserve("4 * (group + 1)", cursors)
        writer.write(
            f"base, top, held, odd = {_cells(cursor, '4 * group', 4)}", "base, top = first + base, first + top"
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
        writer.write(f"if count: {_cells(cursor, '4 * group', 4)} = base - first, top - first, held, odd")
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
        number, _, is_odd = self._number(cells, "row")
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
                f"error = {self._number(cells, 'lesser - 1')[1]}",
            )
            with writer.block("if gap != 0 and lesser != greater"):
                writer.write(
                    f"errors = {self._operand_error(cells, 'lesser - 1')}",
                    f"error = errors + {self._operand_error(cells, 'greater - 1')}",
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
        cursor, (number, _, is_odd) = writer.bind(cursors, "cursors"), self._number(members.cells, "row")
        writer.reserve("3 * (group + 1)", cursors)
        with writer.block(f"if count and {'True' if fold.element else f'not {cursor}[3 * group]'}"):
            writer.reserve("count", order)
            with writer.block("for slot in range(count)"):
                writer.write(f"row = {writer.bind(members.arena)}[low + slot]", f"odd += {is_odd}")
                writer.write(f"{keys}[row + 1], {writer.bind(order)}[slot] = {number}, row + 1")
            chosen = ", ".join(
                f"select_node({writer.bind(order)}, {keys}, count, {rank})" for rank in ("rank", "next_rank")
            )
            writer.write(f"{_cells(cursor, '3 * group', 3)} = {chosen}, odd")
        writer.write(f"if count: lesser, greater, odd = {_cells(cursor, '3 * group', 3)}")
