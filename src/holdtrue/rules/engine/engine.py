"""The engine: it takes batches of rows, and turns the instants that they close into links.

Rows may arrive ahead of the clock: they simply are not born yet. So where the input is cut into batches
never changes a link.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

from holdtrue.core import Pipeline, Stage, Workers
from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.lanes import MUTED_BEFORE, RECORDS, WORK, Lane
from holdtrue.rules.engine.results import Links, Stats, Violations
from holdtrue.rules.engine.retention import Retention, oldest_birth, still_waiting
from holdtrue.rules.engine.rule_run import BranchRun, RuleRun, too_many_pending
from holdtrue.rules.engine.skipped import Skipped
from holdtrue.rules.engine.state import SLACK, State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.gaps import OverLimit
from holdtrue.rules.kernels.kept import Kept
from holdtrue.rules.kernels.routines import (
    ALL_CLOSED,
    BEGIN,
    BUDGET,
    FAULT,
    FIRST,
    FOREVER,
    GROWN,
    HOLDING,
    HORIZON,
    LAST,
    ROOM,
    TIME,
)
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.options import Options
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.nodes import Branch, Deadline, parts_of
from holdtrue.rules.plan.planner import plan
from holdtrue.tables import Array, Batch

_MOST_LANES = 4
_WORTH_A_THREAD = 20_000  # rows; with fewer, a thread spends its time waiting for the GIL
# A lane pauses after so many steps, so that it can be interrupted or compiled.
_BUDGETS = {False: 20_000, True: 20_000_000}
_GROWTH_BETWEEN_TIDYINGS = 1  # times what stayed


class Cancelled(Exception):
    """The run has ended, and nobody waits for this task."""


class Task(NamedTuple):
    rule: RuleRun
    run: BranchRun
    lane: Lane


class Engine:
    """`options.limit` is the most links to hand out for each rule. All are counted."""

    def __init__(
        self,
        formulas: Sequence[Formula],
        workers: Workers,
        options: Options,
        state: State | None = None,
        *,
        replayable: bool = False,
    ) -> None:
        self._workers, self._options = workers, options
        self.state = state or State(formulas, options.compile, workers)
        self._retention = Retention(self.state, replayable=replayable)
        self.skipped, self.stats = Skipped(), Stats()
        settings = {
            "state": self.state,
            "limit": options.limit,
            "max_pending": options.max_pending,
            "skipped": self.skipped,
        }
        self.rules = [RuleRun(formula, **settings) for formula in formulas]  # type: ignore[arg-type]
        plans = {rule: _planned(rule) for rule in self.rules}
        lanes = min(options.jobs, _MOST_LANES) if sum(map(len, plans.values())) < 2 * options.jobs else 1
        for rule, branches in plans.items():
            for branch in branches:
                rule.add_branch(branch, lanes)
        self._written: tuple[object, Pipeline, list[tuple[list[Task], Pipeline]]] | None = None
        self._begin: int | None = None
        self._arrived = 0  # rows since the last step
        self._room = SLACK  # rows and candidates that may come before the next tidying

    def add(self, source: Source, batch: Batch) -> None:
        self._arrived += len(batch)
        self.state.clock.view[GROWN] += len(batch) * source.timed
        self.state.add(source, batch)
        self._hand_on_faults()

    def _hand_on_faults(self) -> None:
        if self.state.clock.view[ROOM] < 0:
            for rule in self.rules:
                rule.take_faults(rule.faults, self.state)
            self.state.forget_faults()
            self.state.clock.view[ROOM] = self._room

    def resume(self, instant: int, decided_before: Mapping[str, int]) -> None:
        """Check from `instant` on, with the rows of an earlier engine. By rule, older combinations are decided."""
        self._begin = instant
        for task in self.tasks():
            task.lane.counts.view[MUTED_BEFORE] = decided_before.get(task.rule.formula.name, -FOREVER)

    def tasks(self) -> list[Task]:
        live = (rule for rule in self.rules if rule.failure is None)
        return [Task(rule, run, lane) for rule in live for run in rule.branches for lane in run.lanes]

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Violations:
        return self.with_records(self.step(start, horizon, is_last=is_last))

    def step(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Links]:
        """The links point into the archives, which are thinned when the last has been taken."""
        state, clock, began = self.state, self.state.clock.view, perf_counter()
        if state.is_started and horizon <= clock[HORIZON] and not is_last:
            return
        if not state.is_started:
            state.start()
            self._hand_on_faults()
            clock[FIRST], clock[BEGIN] = start, start if self._begin is None else self._begin
        clock[HORIZON] = horizon
        if is_last:
            clock[LAST] = horizon - 1
            self._wake_all(horizon - 1, lambda deadline: deadline.closing.at_end)
        self._run()
        self.stats.count_step(perf_counter() - began)
        yield from self.found()
        if is_last:
            self._count_open_questions(horizon - 1)
        else:
            self.tidy()

    def found(self) -> Iterator[Links]:
        self._hand_on_faults()
        for rule in self.rules:
            if rule.failure is None or any(run.found for run in rule.branches):
                yield from rule.links(self.state.clock.view[HORIZON])
        # It makes no link below the root, so there is none to waste.
        self.stats.links_generated = self.stats.links_used = sum(rule.violations for rule in self.rules)

    def with_records(self, found: Iterator[Links]) -> Violations:
        inboxes = self.state.inboxes
        return Violations(
            [
                (links, {s: Archive(inboxes[s].archive.only(n)) for s, n in links.records_needed().items()})
                for links in found
            ]
        )

    def stages(self, tasks: Sequence[Task]) -> list[Stage]:
        for task in tasks:
            task.rule.compiled |= self.state.compiled
        self.state.clock.view[BUDGET] = _BUDGETS[self.state.compiled]
        return [task.lane.stage(self.state.compiled) for task in tasks]

    @property
    def version(self) -> object:
        """It changes when the stages must be written again."""
        return self.state.version, sum(rule.failure is not None for rule in self.rules)

    def _pipelines(self) -> tuple[Pipeline, list[tuple[list[Task], Pipeline]]]:
        if self._written is None or self._written[0] != self.version:
            indexing, compiled = self.state.indexing(), self.state.compiled
            shares: list[list[Task]] = [[] for _ in range(self._options.jobs)]
            for position, task in enumerate(self.tasks()):
                # The user's functions need not be thread-safe, so they all run on this thread.
                shares[0 if task.run.calls_python else position % len(shares)].append(task)
            pipelines = [
                (tasks, Pipeline(self.stages(tasks), compiled=compiled))
                for tasks in shares
                if tasks or tasks is shares[0]
            ]
            self._written = self.version, Pipeline(indexing, compiled=compiled), pipelines
        return self._written[1:]

    def _run(self) -> None:
        state = self.state
        for rule in self.rules:
            rule.prepare_step()
        is_done = False
        while not is_done:
            indexing, (own, *others) = self._pipelines()
            indexing.run()
            is_large = state.compiled and self._arrived >= _WORTH_A_THREAD
            tasks = [partial(self.drive, *share) for share in others]
            waits = list(map(self._workers.start, tasks)) if is_large else tasks
            is_done = all([self.drive(*own), *(wait() for wait in waits)])
        self._arrived = 0

    def drive(self, tasks: Sequence[Task], pipeline: Pipeline, first: int = 0, paused: int | None = None) -> bool:
        """Run the stages to their end; the tasks' own start at `first`. False means that they must be written again."""
        state, version = self.state, self.state.version
        paused = pipeline.run() if paused is None else paused
        while paused is not None and paused - first < len(tasks):
            if self._workers.closed:
                raise Cancelled
            rule, run, lane = tasks[paused - first]
            goes_on = rule.drain(run, lane)
            if not state.compiled:
                state.spend(lane.counts.view[WORK])
                lane.counts.view[WORK] = 0
            if state.version != version:
                return False
            paused = pipeline.run(paused + (not goes_on))
        return True

    def _wake_all(self, time: int, concerns: Callable[[Deadline], bool]) -> list[Task]:
        tasks = [
            t for t in self.tasks() if any(isinstance(p, Deadline) and concerns(p) for p in parts_of(t.run.branch.gate))
        ]
        for task in tasks:
            records = still_waiting(task.lane, time)
            records[:, TIME] = np.minimum(records[:, TIME], time)
            task.lane.wait_with(records)
        return tasks

    def _count_open_questions(self, last: int) -> None:
        """They are the links that there would be if every question closed now."""
        if tasks := self._wake_all(last, lambda deadline: not deadline.closing.at_end):
            self.state.clock.view[ALL_CLOSED] = 1
            for rule, run, lane in tasks:
                records = lane.waiting()
                lane.wait_with(records[records[:, HOLDING] == 0])
                pipeline = Pipeline(self.stages([Task(rule, run, lane)]), compiled=self.state.compiled)
                while pipeline.run() is not None:
                    rule.open_questions += int(np.count_nonzero(lane.take_found()[:, FAULT] == 0))
                rule.take_answers()  # they are not those of any real instant

    def _needed(self) -> tuple[dict[Lane, Array], dict[Store, Kept]]:
        now = self.state.clock.view[HORIZON] - 1
        waiting = {task.lane: still_waiting(task.lane, now) for task in self.tasks()}
        return waiting, self._retention.rows(waiting, now)

    def tidy(self) -> None:
        """Once the stores have grown by as much as they held, drop the rows that nothing needs."""
        state, clock = self.state, self.state.clock.view
        crowded = [rule for rule in self.rules if rule.failure is None and rule.is_crowded()]
        if clock[GROWN] <= self._room and not crowded:
            return
        waiting, kept = self._needed()
        staying = sum(map(len, kept.values())) + sum(map(len, waiting.values()))
        held = sum(map(len, kept)) + sum(lane.counts.view[RECORDS] for lane in waiting)
        if crowded or 4 * (held - staying) > staying:
            for lane, records in waiting.items():
                lane.renumber(records, kept, clock[HORIZON])
            state.keep(kept)
            self._retention.commit()
        else:
            state.thin_archives()
        clock[GROWN] = 0
        self._room = clock[ROOM] = max(_GROWTH_BETWEEN_TIDYINGS * (staying + self._reference_keys()), SLACK)
        for rule in crowded:
            rule.failure = too_many_pending(rule.max_pending) if rule.is_crowded() else None

    def _reference_keys(self) -> int:
        """A dictionary is built again as a whole, so the keys of reference data count towards the cost of that."""
        return sum(len(store) for store in self.state.all_stores if store.keys and not store.view.timed)

    def needed_for_replay(self) -> tuple[dict[Source, Array], dict[str, int]]:
        """The row numbers with which a new engine can `resume` at the last instant, and what it must be told."""
        now, (waiting, kept) = self.state.clock.view[HORIZON] - 1, self._needed()
        decided: dict[str, int] = {}
        for rule, _, lane in self.tasks():
            decided[rule.formula.name] = min(
                decided.get(rule.formula.name, now), oldest_birth(lane, waiting[lane], now)
            )
        sources = (source for source in self.state.inboxes if source.timed and source.role == "rows")
        return {s: np.concatenate([np.empty(0, np.int64), *self.state.numbers_held(s, kept)]) for s in sources}, decided


def _planned(rule: RuleRun) -> list[Branch]:
    try:
        return plan(rule.formula)
    except TooManyBranches as error:
        rule.failure = OverLimit(error.reason, None, error.advice)
        return []
