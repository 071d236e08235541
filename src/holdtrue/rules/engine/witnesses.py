"""What a finding says beyond its records: which searches found no row, and what each aggregate was."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct, field

from holdtrue.core import Pipeline, Vector
from holdtrue.rules.engine.folds import Taken, members_of
from holdtrue.rules.engine.gates import Gates
from holdtrue.rules.engine.lanes import Lane
from holdtrue.rules.engine.scans import Loops
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import GAPS, NONE, Gap
from holdtrue.rules.kernels.routines import ROWS
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.terms import Aggregate, Term
from holdtrue.rules.plan.nodes import Either, Fold, Search, parts_of
from holdtrue.tables import Array

LATEST_ROWS = 3


class Summed(Struct, frozen=True):
    value: Any  # None if it has none
    count: int
    latest: list[int]  # row numbers, ascending


class Witness(Struct, frozen=True):
    found_no_row: dict[Term, bool] = field(default_factory=dict)  # only where the link alone does not tell
    aggregates: dict[Aggregate, Summed] = field(default_factory=dict)


class Witnesses:
    def __init__(self, lane: Lane) -> None:
        self._lane = lane
        outer = list(parts_of(lane.branch.gate, nested=False))
        has_alternatives = any(isinstance(part, Either) for part in outer)
        self._searches = [p for p in outer if has_alternatives and isinstance(p, Search) and p.written and not p.wanted]
        self._folds = list(dict.fromkeys(part for part in outer if isinstance(part, Fold)))
        self._links, self._count = Vector(), Vector(np.int64, 2)
        self._found: list[Witness] = []
        self._pipeline: tuple[int, Pipeline] | None = None

    def of(self, links: Array) -> list[Witness] | None:
        """For links of the step that was just taken, before any row is dropped."""
        if not (self._searches or self._folds):
            return None
        state = self._lane.state
        if self._pipeline is None or self._pipeline[0] != state.version:
            self._pipeline = state.version, self._written(state.compiled)
        self._links.hold(links.reshape(-1))
        self._count.view[0], self._found = len(links), [Witness() for _ in links]
        self._pipeline[1].run()
        return self._found

    def _written(self, compiled: bool) -> Pipeline:
        writer, lane = Writer(compiled), self._lane
        loops, links, count = (
            Loops(writer, lane.state, lane.scratch),
            writer.bind(self._links),
            writer.bind(self._count),
        )
        writer.share("horizon", f"{writer.bind(lane.state.clock)}[HORIZON]")
        rows, gates = list(map(loops.row, lane.branch.views)), Gates(loops)
        with writer.block(f"for link in range({count}[0])"):
            writer.write(*(f"{row} = {links}[link * {lane.width} + {at}]" for at, row in enumerate(rows, ROWS)))
            writer.write(f"time, {count}[1] = {links}[link * {lane.width} + TIME], link")
            for search in self._searches:
                writer.write(
                    "fault = 0",
                    f"holds = {gates.function(search, True, rows)}time, time + 1) == time and fault < STOPPING",
                )
                writer.write(f"if not holds: {writer.ask(partial(self._note_row, search))}")
            for fold in self._folds:
                call = f"{gates.folds.function(fold, rows)}time, time + 1)"
                members, register = members_of(lane.state, lane.scratch, fold), lane.scratch.register(fold)
                writer.write(call, writer.ask(partial(self._note_value, fold, members, register)))
        return Pipeline([writer.stage()], compiled=compiled)

    def _note_row(self, search: Search) -> int:
        assert search.written
        self._found[self._count.view[1]].found_no_row[search.written] = False
        return 0

    def _note_value(self, fold: Fold, members: Taken, register: Cells) -> int:
        value = register.get(0)
        (count, latest), numbers = members.latest(LATEST_ROWS), members.store.numbers.values.view
        aggregates = self._found[self._count.view[1]].aggregates
        if fold.takes_first:
            if fold.term in aggregates:  # the rule may use the whole list too
                return 0
            value = [] if value is GAPS[NONE] else value if isinstance(value, Gap) else [value]
        is_shown = fold.term.variable.binds and not fold.term.variable.window.keys
        summed = Summed(None if isinstance(value, Gap) else value, count, [numbers[row] for row in latest] * is_shown)
        aggregates[fold.term] = summed
        return 0
