"""An aggregate of reference data whose rows are chosen by inequalities and inequations, as a running balance is.

Each aligned block of 8, 16, 32... slots of the index has its total, and the least and the greatest of what is compared.
Those mostly show that all its rows pass, or that none does, so only the rows near a limit are tested.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from holdtrue.core import Stage, Vector
from holdtrue.rules.engine.index import edge_at
from holdtrue.rules.engine.running import AFRESH, RunningTotal, consecutive, result_of, total_for
from holdtrue.rules.engine.scans import Loops, below, index_for
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import ASK
from holdtrue.rules.kernels.typed_code import Typed
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.plan.nodes import Cell, Expression, Fold, parts_of
from holdtrue.tables import Array

LEAF = 8  # slots, in the smallest block


class Blocks:
    """A block's cells are two minima for each comparison, of an edge and of its opposite, and then its total."""

    def __init__(self, state: State, fold: Fold, cells: Cells | None) -> None:
        store, self._fold, self.cells = state.store(fold.scan.view), fold, cells
        pairs = (pair for clause in fold.clauses for pair in clause)
        self._edges = [(store.column(limit.edge), store.column(opposite.edge)) for limit, opposite in pairs]
        self._ids = [store.ids(match.own) for match in fold.scan.unequal]
        inputs = (each for part in parts_of(fold.guard) if isinstance(part, Expression) for each in part.inputs)
        self._compared = [
            store.column(c.column) for c in inputs if isinstance(c, Cell) and c.variable == fold.scan.variable
        ]
        self.index = index_for(state, fold.scan, [*filter(None, [cells]), *(edge for edge, _ in self._edges)])
        self.index.summaries.append(self._stage)
        self._minima = 2 * (len(self._edges) + len(self._ids))
        self._width, self._summaries = self._minima + 3 * bool(cells), Vector(np.float64)

    def _place(self, stop: str, size: str) -> str:
        return f"{self._width} * ((2 * {stop} - {size}) // {LEAF})"

    def _of_row(self, writer: Writer) -> Iterator[str]:
        # A value that only Python can read may not compare at all, so its block is never taken whole.
        is_boxed = " or ".join(f"{writer.bind(cells.status)}[row] == {ASK}" for cells in self._compared) or "False"
        for edge, opposite in self._edges:
            yield from (
                edge_at(writer, edge, "row"),
                f"-INFINITY if {is_boxed} else {edge_at(writer, opposite, 'row')}",
            )
        for ids in self._ids:
            yield from (f"float({sign}{writer.bind(ids)}[row])" for sign in ("", "-"))

    def _stage(self, compiled: bool) -> Stage:
        writer = Writer(compiled)
        total, out = total_for(writer, self._fold.term.function, self.cells), writer.bind(self._summaries, "summaries")
        minima = [f"least_{at}" for at in range(self._minima)]
        writer.write(f"used, size = {self.index.used(writer)}, {LEAF}")
        writer.reserve(f"{self._place('used', '0')} + {self._width}", self._summaries)
        with writer.block("while size <= used"):
            with writer.block("for block in range(used // size)"):
                writer.write(
                    "stop = (block + 1) * size", *(f"{least} = INFINITY" for least in minima), *[AFRESH] * bool(total)
                )
                with writer.block(f"for slot in range(stop - size, stop if size == {LEAF} else 0)"):
                    writer.write(
                        f"row = {writer.bind(self.index.arena)}[slot]", *([f"{total.take}(row)"] if total else [])
                    )
                    writer.write(*(f"{a} = min({a}, {b})" for a, b in zip(minima, self._of_row(writer), strict=True)))
                with writer.block(f"for half in range(0 if size == {LEAF} else 2)"):
                    writer.write(f"at = {self._place('(stop - half * size // 2)', 'size // 2')}")
                    writer.write(*(f"{least} = min({least}, {out}[at + {n}])" for n, least in enumerate(minima)))
                    writer.write(*([self._merging(total, out, "size // 2")] if total else []))
                saved = [*minima, *["major", "minor", "errors"] * bool(total)]
                writer.write(
                    f"at = {self._place('stop', 'size')}", f"{consecutive(out, 'at', len(saved))} = {', '.join(saved)}"
                )
            writer.write("size *= 2")
        return writer.stage()

    def _merging(self, total: RunningTotal, summaries: str, size: str) -> str:
        return f"{total.merge}({size}, {consecutive(summaries, f'at + {self._minima}', 3)})"

    def _verdicts(self, loops: Loops, summaries: str) -> tuple[str, str]:
        """Code for whether some row of the block at `at` may pass, and for whether all do."""
        minima, some, every = (f"{summaries}[at + {n}]" for n in range(self._minima)), [], []
        for clause in self._fold.clauses:
            tests = [f"{next(minima)} {below(loops.limit(limit), limit.strict)}" for pair in clause for limit in pair]
            some.append(" or ".join(tests[::2]))
            every.append(f"not ({' and '.join(tests[1::2])})")
        for other in loops.others(self._fold.scan, self.index):
            least, greatest = next(minima), f"-{next(minima)}"
            some.append(f"{least} != {other} or {greatest} != {other}")
            every.append(f"{least} > {other} or {greatest} < {other}")
        return f"({') and ('.join(some)})", f"({') and ('.join(every)})"

    def write(self, loops: Loops, passes: str, spans: Spans) -> Typed:
        """Write the lines that set `count`, and return the aggregate. `passes` is code for the test of one row."""
        writer, scan, write = loops.writer, self._fold.scan, loops.writer.write
        total, summaries, listed = (
            total_for(writer, self._fold.term.function, self.cells),
            writer.bind(self._summaries, "summaries"),
            writer.bind(spans.slots),
        )
        row = loops.row(scan.variable)
        write("count, ends = 0, 0", *[AFRESH] * bool(total))
        with loops.groups(scan, self.index):
            some, every = self._verdicts(loops, summaries)
            write("slot = stop")
            with writer.block("while slot > first"):
                write("work, size, may_pass = work + 1, slot & -slot, True", "while slot - size < first: size >>= 1")
                with writer.block(f"while size >= {LEAF}"):
                    # Until one row has passed, the outer value may be missing, or of a type that does not compare.
                    write(f"at = {self._place('slot', 'size')}", f"may_pass = {some}")
                    write(f"if not may_pass or (count > 0 and {every}): break", "size >>= 1")
                with writer.block(f"if size < {LEAF}"):
                    differs = (
                        f"{writer.bind(ids)}[{row}] != {name}" for name, ids in loops.others(scan, self.index).items()
                    )
                    write(f"size, {row} = 1, {writer.bind(self.index.arena)}[slot - 1]")
                    write(f"may_pass = {' and '.join([*differs, passes])}")
                    write(*([f"if may_pass: {total.take}({row})"] if total else []))
                write(*([f"elif may_pass: {self._merging(total, summaries, 'size')}"] if total else []))
                with writer.block("if may_pass"):
                    with writer.block(f"if not ends or {listed}[ends - 1] != slot"):
                        writer.reserve("ends + 2", spans.slots)
                        write(f"{listed}[ends], ends = slot, ends + 2")
                    write(f"{listed}[ends - 1], count = slot - size, count + size")
                write("slot -= size")
        write(f"{writer.bind(spans.extent)}[0] = ends")
        return result_of(self._fold.term.function, total)


class Spans(Struct, frozen=True):
    """The rows of the latest evaluation. `slots` has the stop and the start of each run, and `extent` their number."""

    blocks: Blocks
    slots: Vector
    extent: Vector

    @property
    def store(self) -> Store:
        return self.blocks.index.store

    @property
    def cells(self) -> Cells | None:
        return self.blocks.cells

    def place(self) -> tuple[int, ...]:
        return tuple(self.slots.view[: self.extent.view[0]])

    def _rows(self) -> tuple[Array, Array]:
        arena, ends = self.blocks.index.arena.array, self.place()
        rows = np.concatenate(
            [arena[:0], *(arena[start:stop] for stop, start in zip(ends[::2], ends[1::2], strict=True))]
        )
        return rows, self.store.numbers.values.array[rows]

    def cell_rows(self) -> Array:
        rows, numbers = self._rows()
        return rows.take(numbers.argsort())

    def latest(self, most: int) -> tuple[int, list[int]]:
        rows, numbers = self._rows()
        last = numbers.argpartition(-most)[-most:] if len(rows) > most else np.arange(len(rows))
        return len(rows), rows[last[numbers[last].argsort()]].tolist()
