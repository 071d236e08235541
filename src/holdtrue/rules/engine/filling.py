"""Stages that work a term or a key out for the rows of a selection, and append the results to a column."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from msgspec import Struct

from holdtrue.core import Stage, Vector, kernel_of, replace
from holdtrue.rules.engine.selections import Faults, OverRows, Selection, over_inputs
from holdtrue.rules.kernels import codes
from holdtrue.rules.kernels.cells import ANYTHING, Cells, Shape
from holdtrue.rules.kernels.gaps import ASK, GAPS, UNDECIDED, Gap
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language import terms
from holdtrue.tables import MISSING, Array, Kind

_TESTS = (terms.Not, terms.And, terms.Or, terms.IsNone, terms.Lacks, terms.Sure)


class Fill(Struct, frozen=True):
    """The cells go from `base[0]` on. If the selection has `holes`, a negative row stands for no record."""

    value: OverRows
    selection: Selection
    out: Cells
    base: Vector
    faults: Faults | None = None  # with these, a fault is noted, and leaves its cell undecided
    holes: bool = False
    is_stored: bool = False

    def stage(self, compiled: bool) -> Stage:
        writer, out, lowered = Writer(compiled), self.out, self.value.lowered("value")
        unknown = Shape(Kind.BOOL) if isinstance(self.value.term, _TESTS) else ANYTHING
        out.reshape(lowered.shape if lowered else unknown, self.base.view[0])
        if self.is_stored and isinstance(self.value.term, terms.Input):
            out.narrow(self.value.inputs[0].is_small)
        writer.write(f"count, first = {self.selection.count(writer)}, {writer.bind(self.base, 'base')}[0]")
        writer.reserve("first + count + 1", out.values, out.status, *[out.errors] * out.shape.is_rounded)
        if not (compiled and lowered):
            writer.write(f"if count: {writer.ask(partial(self._in_python, everything=True))}")
            return writer.stage()
        # Statuses are written only where they change, so those of a column with no gaps take no memory.
        fresh, statuses = writer.bind(new := Vector(np.uint8), "fresh"), writer.bind(out.status, "statuses")
        writer.reserve("count", new)
        writer.write("asked, changes = False, 0")
        with writer.block("for index in range(count)"):
            writer.write(f"row = {self.selection.row(writer, 'index')}")
            place = "max(row, 0)" if self.holes else "row"
            value = writer.typed(lowered, self.value.inputs, [place] * len(self.value.inputs))
            writer.write(f"why = {MISSING} if row < 0 else {value.status}" if self.holes else f"why = {value.status}")
            writer.write(f"asked |= why == {ASK}")
            if out.kind is Kind.TEXT:
                offsets, (data, start, size) = writer.bind(out.values), value.text
                writer.write(f"end, size = {offsets}[first + index], 0 if why else {size}")
                writer.reserve("end + size", out.data)
                writer.write(
                    f"{offsets}[first + index + 1] = copy_text({data}, {start}, size, {writer.bind(out.data)}, end)"
                )
                writer.write(f"{fresh}[index] = why")
            else:
                writer.store(out, "first + index", replace(value, status="why"), f"{fresh}[index]")
            writer.write(f"changes |= {fresh}[index] ^ {statuses}[first + index]")
        writer.write(f"for index in range(count if changes else 0): {statuses}[first + index] = {fresh}[index]")
        writer.write(f"if asked: {writer.ask(partial(self._in_python, everything=False))}")
        return writer.stage()

    def _in_python(self, *, everything: bool) -> int:
        rows, first, out = self.selection.indices(), self.base.view[0], self.out
        asked = (
            np.arange(len(rows)) if everything else np.flatnonzero(out.status.array[first : first + len(rows)] == ASK)
        )
        if self.holes:
            holes, asked = asked[rows[asked] < 0], asked[rows[asked] >= 0]
            out.put_all(first + holes, [GAPS[MISSING]] * len(holes))
        values = self.value.in_python(rows[asked])
        if self.faults:
            values = _noted(values, rows[asked], self.faults)
        if everything and out.kind is Kind.TEXT:
            out.append_texts(first, len(rows), asked, values)
        else:
            out.put_all(first + asked, values)
        return 0


def _noted(values: list[object], rows: Array, faults: Faults) -> list[object]:
    for index, value in enumerate(values):
        if type(value) is Gap and value.fault:
            faults.note(int(rows[index]), value.fault)
            values[index] = GAPS[UNDECIDED]
    return values


class Dictionary:
    """It numbers the codes of keys from 0, in the order in which it meets them."""

    def __init__(self) -> None:
        self.counts, self.codes = Vector(np.int64, codes.COUNTED), Vector()
        self.table, self._direct = Vector(np.int32), Vector(np.int32)

    def __len__(self) -> int:
        size: int = self.counts.view[codes.ENTRIES]
        return size

    def numbering(self, given: Vector, count: Vector, ids: Vector, base: Vector) -> Stage:
        own = (self.counts, self.table, self._direct, self.codes, Vector(np.int64, codes.GROUP))
        return Stage(kernel_of(codes.number_codes), (given, count, ids, base, *own, Vector.of(codes.SECRETS)))

    def keep(self, entries: int) -> None:
        self.counts.view[codes.ENTRIES], self.counts.view[codes.PLACED] = entries, -1

    def forget_unused(self, columns: Sequence[Array], staying: int, compiled: bool) -> None:
        """If most ids from `staying` on are in none of the columns, number the others anew, there too."""
        marks = np.zeros(len(self) + 1, np.int32)
        marks[1 : staying + 1] = 1
        for ids in columns:
            kernel_of(codes.mark_ids).run(ids, len(ids), marks, compiled=compiled)
        if 2 * np.count_nonzero(marks[1:]) < len(self):
            self.keep(kernel_of(codes.keep_marked).run(marks, self.codes.array, len(self), compiled=compiled))
            for ids in columns:
                kernel_of(codes.renumber_ids).run(ids, len(ids), marks, compiled=compiled)


class Encode(Struct, frozen=True):
    """The term of `value` is a display of a key's parts. `given` gets their codes, or why there is none and NO_CODE."""

    value: OverRows
    selection: Selection
    given: Vector
    faults: Faults

    def stage(self, compiled: bool) -> Stage:
        writer = Writer(compiled)
        given = writer.bind(self.given, "given")
        writer.write(f"count = {self.selection.count(writer)}", "asked = False")
        writer.reserve("2 * count", self.given)
        if not (compiled and (lowered := self.value.lowered("key"))):
            writer.write(f"if count: {writer.ask(partial(self._in_python, everything=True))}")
            return writer.stage()
        with writer.block("for index in range(count)"):
            writer.write(f"row = {self.selection.row(writer, 'index')}")
            code = writer.typed(lowered, self.value.inputs, ["row"] * len(self.value.inputs))
            low, high = code.text
            writer.write(f"why = {code.status}", f"asked |= why == {ASK}")
            writer.write(
                f"{given}[2 * index], {given}[2 * index + 1] = why if why else {low}, NO_CODE if why else {high}"
            )
        writer.write(f"if asked: {writer.ask(partial(self._in_python, everything=False))}")
        return writer.stage()

    def _in_python(self, *, everything: bool) -> int:
        rows = self.selection.indices()
        given = self.given.array[: 2 * len(rows)].reshape(-1, 2)
        asked = np.arange(len(rows)) if everything else np.flatnonzero((given == (ASK, codes.NO_CODE)).all(axis=1))
        columns = [self._codes(part, rows[asked]) for part in self.value.term.args]
        keys = list(zip(*columns, strict=True)) if columns else [((0, codes.BLANK),)] * len(asked)
        known = {key: (0, codes.NO_CODE) if None in key else reduce(codes.paired, key) for key in set(keys)}
        given[asked] = list(map(known.__getitem__, keys))
        return 0

    def _codes(self, part: terms.Term, rows: Array) -> list[Any]:
        body, used = over_inputs(part, _is_input)
        values = OverRows(
            body, [self.value.inputs[each.index] for each in used if isinstance(each, terms.Input)]
        ).in_python(rows)
        lacking = (0, codes.BLANK) if isinstance(part, terms.OrBlank) else None
        values = values if lacking else _noted(values, rows, self.faults)
        texts = {value: codes.code_of(value) for value in {value for value in values if type(value) is str}}
        return [lacking if type(v) is Gap else texts[v] if type(v) is str else codes.code_of(v) for v in values]


def _is_input(term: terms.Term) -> bool:
    return isinstance(term, terms.Input)
