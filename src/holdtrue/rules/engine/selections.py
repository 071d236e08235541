"""The rows of one batch that pass some tests.

Selections form a tree, so rules that start with the same tests share that work. A row that a test leaves undecided
stays, with a flag, until a later test is false for it: so the outcome is that of the three-valued `and`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np
from msgspec import Struct, field

from holdtrue.core import Stage, Vector
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import ASK, Fault, Gap
from holdtrue.rules.kernels.native_terms import Lowered, Use, lower
from holdtrue.rules.kernels.python_terms import evaluate_columns
from holdtrue.rules.kernels.routines import ROOM
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.terms import Input, Term
from holdtrue.tables import MISSING, Array, Kind

Part: TypeAlias = Callable[[bool], Stage]  # it writes its stage, as machine code or not, for the kinds as they are now
COUNT, FLAGS, TOTAL, UNDECIDED_TOTAL = range(4)  # what a selection counts
IS_UNDECIDED, HAS_RAISED, IS_ASKED = 1, 2, 4


@lru_cache(maxsize=4096)
def over_inputs(term: Term, is_input: Callable[[Term], bool]) -> tuple[Term, list[Term]]:
    """The term with Input nodes in place of the outermost chosen parts, and those parts."""
    parts: dict[Term, int] = {}

    def replaced(part: Term) -> Term:
        if is_input(part):
            return Input(parts.setdefault(part, len(parts)))
        return part.with_args(*map(replaced, part.args)) if part.args else part

    return replaced(term), list(parts)


class OverRows(Struct, frozen=True):
    """A term about one row, with the cells that its inputs stand for."""

    term: Term
    inputs: Sequence[Cells]

    def lowered(self, use: Use) -> Lowered | None:
        return lower(self.term, tuple(cells.shape for cells in self.inputs), use)

    def in_python(self, rows: Array, *, as_condition: bool = False) -> list[object]:
        inputs = [cells.take(rows) for cells in self.inputs]
        if len(inputs) == 1 and self.inputs[0].kind in (Kind.TEXT, Kind.INT) and not self.inputs[0].boxes:
            distinct = list(set(inputs[0]))  # values of other kinds can be equal and yet differ, as 0.0 and -0.0 do
            known = dict(
                zip(distinct, evaluate_columns(self.term, [distinct], len(distinct), as_condition), strict=True)
            )
            return list(map(known.__getitem__, inputs[0]))
        return evaluate_columns(self.term, inputs, len(rows), as_condition)


class Faults(Struct, eq=False):
    """The records on which something raised that every rule with that part needs. The engine hands them on."""

    clock: Vector
    numbers: Cells
    times: Cells | None
    found: list[tuple[int, int | None, Fault]] = field(default_factory=list)  # row number, time and fault

    def note(self, row: int, fault: Fault) -> None:
        self.found.append((self.numbers.values.view[row], self.times.values.view[row] if self.times else None, fault))
        self.clock.view[ROOM] = -1


class Selection:
    def __init__(self, numbers: Cells, parent: Selection | None = None) -> None:
        self._numbers, self._parent = numbers, parent
        self.counts = Vector(np.int64, 4)
        self.rows, self.flags = Vector(np.int32), Vector(np.uint8)
        self.is_dense = parent is None  # it has all the rows, and so needs neither vector
        self.narrower: dict[object, Selection] = {}
        self._faults: dict[int, Fault] = {}  # by row number, for the latest batch in which there were any
        self._batch = -1

    def indices(self) -> Array:
        count = self.counts.view[COUNT]
        indices: Array = np.arange(count) if self.is_dense else self.rows.array[:count]
        return indices

    def row(self, writer: Writer, index: str) -> str:
        return index if self.is_dense else f"{writer.bind(self.rows, 'rows')}[{index}]"

    def flag(self, writer: Writer, index: str) -> str:
        return "0" if self.is_dense else f"{writer.bind(self.flags, 'flags')}[{index}]"

    def count(self, writer: Writer, what: int = COUNT) -> str:
        return f"{writer.bind(self.counts, 'counts')}[{what}]"

    def raised(self) -> list[tuple[int, int, Fault]]:
        """The index, the row and the fault of each row on which a test raised."""
        indices = np.flatnonzero(self.flags.array[: self.counts.view[COUNT]] & HAS_RAISED).tolist()
        return [(index, row, self._fault(row)) for index in indices for row in [self.rows.view[index]]]

    def _fault(self, row: int) -> Fault:
        numbers, here, faults = self._numbers.values.view, self, []
        while here._parent:
            faults += [here._faults[numbers[row]]] if numbers[row] in here._faults else []
            here = here._parent
        return max(reversed(faults), key=lambda fault: fault.stops)

    def passing(self, test: OverRows) -> tuple[Selection, Part]:
        narrower = Selection(self._numbers, self)
        return narrower, partial(narrower._testing, self, test)

    def _testing(self, parent: Selection, test: OverRows, compiled: bool) -> Stage:
        writer = Writer(compiled)
        rows, flags = writer.bind(self.rows, "out"), writer.bind(self.flags, "out_flags")
        writer.write(f"count = {parent.count(writer)}", "kept = seen = 0")
        writer.reserve("count + 1", self.rows, self.flags)
        if compiled and (lowered := test.lowered("condition")):
            with writer.block("for index in range(count)"):
                writer.write(f"row = {parent.row(writer, 'index')}")
                known = writer.typed(lowered, test.inputs, ["row"] * len(test.inputs))
                own = f"{IS_ASKED} if {known.status} == {ASK} else {IS_UNDECIDED} if {known.status} else 0"
                writer.write(
                    f"flag = {parent.flag(writer, 'index')} | ({own})", f"stays = ({known.status} != 0) | {known.code}"
                )
                writer.write(f"{rows}[kept], {flags}[kept] = row, flag", "kept += stays", "seen |= flag * stays")
            writer.write(f"{self.count(writer)}, {self.count(writer, FLAGS)} = kept, seen")
            writer.write(f"if seen & {IS_ASKED}: {writer.ask(partial(self._resolve, test))}")
        else:
            writer.write(f"{self.count(writer)} = {self.count(writer, FLAGS)} = 0")
            writer.write(f"if count: {writer.ask(partial(self._resolve, test, parent))}")
        writer.write(f"{self.count(writer, TOTAL)} += {self.count(writer)}")
        return writer.stage()

    def _resolve(self, test: OverRows, everything_of: Selection | None = None) -> int:
        """Let Python decide the rows that machine code could not, or all those of the parent."""
        given = everything_of or self
        rows = given.indices()
        flags = np.zeros(len(rows), np.uint8) if given.is_dense else given.flags.array[: len(rows)].copy()
        asked = np.arange(len(rows)) if everything_of else np.flatnonzero(flags & IS_ASKED)
        results = test.in_python(rows[asked], as_condition=True)
        stays = np.ones(len(rows), bool)
        stays[asked] = [result is not False for result in results]
        flags &= IS_UNDECIDED | HAS_RAISED
        numbers = self._numbers.values.view
        if self._batch != numbers[0]:
            self._batch, self._faults = numbers[0], {}
        for index, result in zip(asked.tolist(), results, strict=True) if Gap in set(map(type, results)) else ():
            if isinstance(result, Gap):
                flags[index] |= HAS_RAISED if result.fault else IS_UNDECIDED
                self._faults |= {numbers[rows[index]]: result.fault} if result.fault else {}
        kept = self.counts.view[COUNT] = int(np.count_nonzero(stays))
        self.rows.array[:kept], self.flags.array[:kept] = rows[stays], flags[stays]
        self.counts.view[FLAGS] = int(np.bitwise_or.reduce(self.flags.array[:kept]))
        return 0

    def settled(self, faults: Faults | None) -> tuple[Selection, Part]:
        """Drop the undecided rows. Those on which a test raised stay, unless they are noted in `faults`."""
        narrower = Selection(self._numbers, self)
        return narrower, partial(narrower._settling, self, faults)

    def _settling(self, parent: Selection, faults: Faults | None, compiled: bool) -> Stage:
        def note() -> int:
            assert faults
            for _, row, fault in parent.raised():
                faults.note(row, fault)
            return 0

        writer = Writer(compiled)
        rows, flags = writer.bind(self.rows, "out"), writer.bind(self.flags, "out_flags")
        writer.write(f"count = {parent.count(writer)}", "kept = 0")
        writer.reserve("count + 1", self.rows, self.flags)
        with writer.block("for index in range(count)"):
            writer.write(
                f"flag = {parent.flag(writer, 'index')}",
                f"{rows}[kept], {flags}[kept] = {parent.row(writer, 'index')}, flag",
            )
            writer.write("kept += flag == 0" if faults else f"kept += flag != {IS_UNDECIDED}")
        writer.write(f"{self.count(writer)} = kept", f"{self.count(writer, TOTAL)} += kept")
        writer.write(
            f"{self.count(writer, UNDECIDED_TOTAL)} += count - kept",
            f"raised = {parent.count(writer, FLAGS)} & {HAS_RAISED}",
        )
        writer.write(f"if raised: {writer.ask(note)}" if faults else f"{self.count(writer, FLAGS)} = raised")
        return writer.stage()

    def undecided(self, needs: Sequence[Cells], total: Vector) -> Part:
        """Add to `total` the rows that have a flag, or that lack one of these values."""

        def stage(compiled: bool) -> Stage:
            writer = Writer(compiled)
            statuses = [f"{writer.bind(cells.status, 'status')}[row]" for cells in needs]
            lacking = "".join(f" | ({status} >= {MISSING}) & ({status} != {ASK})" for status in statuses)
            writer.write("found = 0")
            with writer.block(f"for index in range({self.count(writer)})"):
                writer.write(
                    f"row = {self.row(writer, 'index')}", f"found += ({self.flag(writer, 'index')} != 0){lacking}"
                )
            writer.write(f"{writer.bind(total, 'total')}[0] += found")
            return writer.stage()

        return stage
