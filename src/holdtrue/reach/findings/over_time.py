"""The check of a log of Boolean values. An engine finds the rows that matter, and plain search explains them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from holdtrue.core import Finding
from holdtrue.expr import And
from holdtrue.reach.charts.unfolding import Machine, unfold
from holdtrue.reach.cuts.cutting import Situation, cutter_for
from holdtrue.reach.engines.choice import Engines
from holdtrue.reach.findings.summary import bad_names, summary, tallies_for
from holdtrue.reach.findings.ways import Ways
from holdtrue.reach.findings.witness import Paths, reachable_finding, unknown_finding
from holdtrue.reach.model.graph import Edge
from holdtrue.reach.model.guards import ValueOf, holds
from holdtrue.reach.model.model import Model, Part
from holdtrue.reach.options import Options
from holdtrue.reach.values.log import Block, read_log
from holdtrue.reach.values.wiring import Wiring
from holdtrue.tables import Array

_CLEAR, _REACHABLE, _UNKNOWN = range(3)


class _Report(NamedTuple):
    row: int
    path: list[Edge]
    model: Model
    wiring: Wiring

    def now_off(self, value_of: ValueOf) -> Iterator[str]:
        for switch in (edge.switch for edge in self.path):
            guard, label = self.wiring.guards[switch], self.model.labels[switch]
            if not holds(guard, value_of):
                guards = guard.operands if len(label) > 1 and isinstance(guard, And) else [guard]
                failing = [part for part, own in zip(label, guards, strict=True) if not holds(own, value_of)]
                rivals = [part.text for part in failing if isinstance(part, Part) and not part.holds]
                text = self.model.label_text(switch) if len(rivals) < len(failing) else ""
                yield from [text] if text else (f"not ({rival})" for rival in rivals)


class LogCheck:
    def __init__(self, machine: Machine, options: Options) -> None:
        self._machine, self._options = machine, options
        self._tallies = tallies_for(machine)
        self._latest = np.zeros((len(self._tallies), 1), np.int8)  # the answer for the row before the next block
        self._reports = np.zeros((len(self._tallies), 1), np.int64)  # counted only under a limit, and also past it
        self._reported: dict[int, _Report] = {}  # the latest of each bad state
        self._steps_listed = [set[str]() for _ in bad_names(machine)]

    def findings(self, values: Any) -> Iterator[Finding]:
        rows, block, model, engines = 0, None, None, None
        for block in read_log(self._machine, values, self._options):
            if engines is None or block.model is not model:
                model, engines = block.model, self._set_up(block)
            on = block.settings()
            answers = self._answers(model, engines.reachable(on, block.starts))
            self._count(answers, block.first_row)
            listed = self._listed(answers)
            further = [ways.first_uses(on, block.starts) for ways in self._ways]
            for index in sorted({*np.flatnonzero(listed.any(axis=0)).tolist(), *(at for new in further for at in new)}):
                situation = Situation(int(block.starts[index]), on[:, index].tobytes(), block.values_at(index))
                changes = {bad: answers[bad, index] for bad in listed[:, index].nonzero()[0].tolist()}
                yield from self._explained(changes, situation, block, index)
                for ways, new in zip(self._ways, further, strict=True):
                    yield from self._other_ways(ways, new.get(index, []), situation, block, index)
            rows += len(block)
        unlisted = int(np.maximum(self._reports - (self._options.limit or 0), 0).sum())
        warnings = [*(block.warnings if block else ()), *(engines.warnings if engines else ())]
        used = list(engines.used) if engines else []
        yield summary(model or unfold(self._machine), self._tallies, rows, warnings, unlisted=unlisted, engines=used)

    def _set_up(self, block: Block) -> Engines:
        """A statechart is unfolded again when the state column names a new state."""
        model, options = block.model, self._options
        start = None if options.state_column else model.start
        self._cutter = cutter_for(model, block.wiring) if options.cuts else None
        pairs = zip(model.bad, self._steps_listed, strict=True) if options.every_way else ()
        self._ways = [Ways(model, goal, start, listed) for goal, listed in pairs]
        goals = [*model.bad, *(map(model.perhaps, model.bad) if model.doubts else ())]
        return Engines(model.graph, goals, start, options.engine, options.max_gates)

    @staticmethod
    def _answers(model: Model, found: Array) -> Array:
        sure, perhaps = found[: len(model.bad)], found[len(model.bad) :]
        answers: Array = sure.view(np.int8)
        return np.where(perhaps & ~sure, np.int8(_UNKNOWN), answers) if model.doubts else answers

    def _count(self, answers: Array, first_row: int) -> None:
        for bad in np.flatnonzero(answers.any(axis=1)):
            found = answers[bad] == _REACHABLE
            self._tallies[bad].unknown_rows += int(np.count_nonzero(answers[bad] == _UNKNOWN))
            if rows := int(np.count_nonzero(found)):
                self._tallies[bad].count(rows, first_row + int(found.argmax()))

    def _listed(self, answers: Array) -> Array:
        """Tell for each bad state and row whether it gets a finding."""
        changed = answers != np.hstack([self._latest, answers[:, :-1]])
        self._latest = answers[:, -1:]
        listed: Array = answers != _CLEAR if self._options.every_row else changed
        if self._options.limit is not None:
            reports = self._reports + np.cumsum(listed & (answers != _CLEAR), axis=1)
            self._reports = reports[:, -1:]
            listed = listed & (reports <= self._options.limit)
        return listed

    def _explained(self, changes: dict[int, int], situation: Situation, block: Block, index: int) -> Iterator[Finding]:
        model, row, place = block.model, block.first_row + index, block.location(index)
        paths = Paths(model, situation.on, situation.start)
        for bad, answer in changes.items():
            goal = model.bad[bad]
            assert (answer == _REACHABLE) == (goal in paths.arrivals), "the engine disagrees with plain search"
            if answer == _REACHABLE:
                self._reported[bad] = _Report(row, path := paths.to(goal), model, block.wiring)
                more = self._ways[bad].listing(path) if self._ways else {}
                yield reachable_finding(model, situation, path, self._cutter, row, place, **more)
            elif answer == _UNKNOWN:
                yield unknown_finding(model, goal, row, place)
            elif report := self._reported.pop(bad, None):
                off = list(dict.fromkeys(report.now_off(situation.value_of)))
                evidence = {"row": row, "since": report.row, "start": model.states[situation.start], "off": off}
                name = model.states[goal]
                yield Finding("cleared", (name,), f"{name} can no longer be reached", place, evidence)

    @staticmethod
    def _other_ways(ways: Ways, edges: list[Edge], situation: Situation, block: Block, index: int) -> Iterator[Finding]:
        row, place = block.first_row + index, block.location(index)
        for path in ways.paths_through(edges, situation.on, situation.start) if edges else ():
            yield reachable_finding(block.model, situation, path, None, row, place, further=True, **ways.listing(path))
