"""The check of a log of Boolean values. An engine finds the rows that matter, and plain search explains them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from holdtrue.core import Finding
from holdtrue.reach.cuts.cutting import Cutter, Situation
from holdtrue.reach.engines.choice import Engines
from holdtrue.reach.findings.summary import summary, tallies_for
from holdtrue.reach.findings.witness import reachable_finding
from holdtrue.reach.model.graph import Edge
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import path_to, search
from holdtrue.reach.options import Options
from holdtrue.reach.values.log import Block, read_log
from holdtrue.tables import Array


class LogCheck:
    def __init__(self, model: Model, options: Options) -> None:
        self._model, self._options = model, options
        start = None if options.state_column else model.start
        self._engines = Engines(model.graph, model.bad, start, options.engine, options.max_gates)
        self._cutter: Cutter | None = None
        self._tallies = tallies_for(model)
        self._latest = np.zeros((len(model.bad), 1), bool)  # the answer for the row before the next block
        self._reports = np.zeros((len(model.bad), 1), np.int64)  # counted only under a limit, and also past it
        self._reported: dict[int, tuple[int, list[Edge]]] = {}  # the row and path of each state's latest report

    def findings(self, values: Any) -> Iterator[Finding]:
        rows, block = 0, None
        for block in read_log(self._model, values, self._options):
            if self._options.cuts and not self._cutter:
                self._cutter = Cutter(self._model.graph, block.wiring)
            on = block.settings()
            found = self._engines.reachable(on, block.starts)
            self._count(found, block.first_row)
            listed = self._listed(found)
            for index in np.flatnonzero(listed.any(axis=0)).tolist():
                situation = Situation(int(block.starts[index]), on[:, index].tobytes(), block.values_at(index))
                answers = {self._model.bad[bad]: found[bad, index] for bad in listed[:, index].nonzero()[0].tolist()}
                yield from self._explained(answers, situation, block, index)
            rows += len(block)
        unlisted = int(np.maximum(self._reports - (self._options.limit or 0), 0).sum())
        warnings = [*(block.warnings if block else ()), *self._engines.warnings]
        yield summary(self._model, self._tallies, rows, warnings, unlisted=unlisted, engines=list(self._engines.used))

    def _count(self, found: Array, first_row: int) -> None:
        for bad in np.flatnonzero(found.any(axis=1)):
            self._tallies[bad].count(int(np.count_nonzero(found[bad])), first_row + int(found[bad].argmax()))

    def _listed(self, found: Array) -> Array:
        """For each bad state and row, whether it gets a finding."""
        changed = found != np.hstack([self._latest, found[:, :-1]])
        self._latest = found[:, -1:]
        listed: Array = found if self._options.every_row else changed
        if self._options.limit is not None:
            reports = self._reports + np.cumsum(listed & found, axis=1)
            self._reports = reports[:, -1:]
            listed = listed & (reports <= self._options.limit)
        return listed

    def _explained(self, answers: dict[int, bool], situation: Situation, block: Block, index: int) -> Iterator[Finding]:
        model, row, place = self._model, block.first_row + index, block.location(index)
        arrivals = search(model.graph, situation.on, [situation.start])
        for goal, reachable in answers.items():
            assert reachable == (goal in arrivals), "the engine disagrees with plain search"
            if reachable:
                path = path_to(goal, arrivals)
                self._reported[goal] = row, path
                yield reachable_finding(model, situation, path, self._cutter, row, place)
            else:
                since, path = self._reported.pop(goal)
                off = dict.fromkeys(model.label_text(edge.switch) for edge in path if not situation.on[edge.switch])
                evidence = {"row": row, "since": since, "start": model.states[situation.start], "off": list(off)}
                name = model.states[goal]
                yield Finding("cleared", (name,), f"{name} can no longer be reached", place, evidence)
