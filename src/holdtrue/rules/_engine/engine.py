"""The engine: it takes batches of rows, and turns the instants that they close into links.

The clock is the records' own, in microseconds. Rows may arrive ahead of it: they simply are not born yet.
So where the input is cut into batches never changes a link.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import itemgetter
from typing import Any, TypeAlias

from holdtrue.core._jit.kernel import CompileMode
from holdtrue.core._workers import Workers
from holdtrue.rules._engine.archive import Archive
from holdtrue.rules._engine.candidates import BranchRun, Candidates, Outcome, Step, too_many_pending
from holdtrue.rules._engine.lifetimes import Lifetimes
from holdtrue.rules._engine.runner import WORTH_COMPILING, Effort
from holdtrue.rules._engine.selection import Arrival, Selection
from holdtrue.rules._engine.store import Store
from holdtrue.rules._kernels.gaps import RuleFailure
from holdtrue.rules._language.declarations import Source
from holdtrue.rules._language.formulas import Formula
from holdtrue.rules._language.terms import Quantifier, Variable, Window
from holdtrue.rules._plan.conditions import TooManyBranches
from holdtrue.rules._plan.nodes import Branch, Key, View
from holdtrue.rules._plan.planner import plan
from holdtrue.tables._batch import Batch, Row
from holdtrue.tables._text import Array

_LARGE_INPUT = 10_000  # rows
_WORTH_A_THREAD = 40_000  # steps of work; shorter tasks spend their time waiting for the GIL
_LINKS_PER_LOOKUP = 4096


@dataclass(frozen=True, slots=True)
class Link:
    time: int
    rule: RuleRun
    rows: dict[Variable, Row]
    found_no_row: Mapping[Quantifier, bool]  # for the quantifiers where the link alone does not tell


@dataclass(eq=False)
class RuleRun:
    formula: Formula
    branches: list[BranchRun] = field(default_factory=list)
    stores: dict[View, Store] = field(default_factory=dict)
    uses: dict[tuple[Store, Key | None], None] = field(default_factory=dict)  # an ordered set
    violations: int = 0
    shown: int = 0
    raised_in_kernels: int = 0
    compiled: bool = False
    failure: RuleFailure | None = None

    @property
    def raised(self) -> int:
        return self.raised_in_kernels + sum(store.raised[key] for store, key in self.uses)


_Task: TypeAlias = tuple[BranchRun, Outcome, Callable[[], None]]
_Ranked: TypeAlias = tuple[Any, Link]


class Engine:
    """`limit` is the most links to hand out for each rule. All are counted."""

    def __init__(
        self, formulas: Sequence[Formula], workers: Workers, *, mode: CompileMode, limit: int | None, max_pending: int
    ) -> None:
        self._workers, self._mode, self._limit, self._max_pending = workers, mode, limit, max_pending
        self.windows = {v.window: Lifetimes(v.window) for formula in formulas for v in formula.variables}
        self._stores: dict[View, Store] = {}
        self._archives = {window.source: Archive() for window in self.windows}
        self._arrived = dict.fromkeys(self._archives, 0)
        self._interpreted = 0
        self._horizon: int | None = None
        self.rules = [self._prepare(formula) for formula in formulas]
        self._stores_of: dict[Window, list[Store]] = {}
        self._drop_unused()

    def _prepare(self, formula: Formula) -> RuleRun:
        rule = RuleRun(formula)
        try:
            branches = plan(formula)
        except TooManyBranches as error:
            rule.failure = RuleFailure(error.reason, None, error.advice)
            return rule
        for branch in branches:
            self._provide_for(branch, rule)
            rule.branches.append(BranchRun(branch, rule.stores))
        return rule

    def _provide_for(self, branch: Branch, rule: RuleRun) -> None:
        stores = rule.stores
        for view in (*branch.views.values(), *(scan.view for scan in branch.scans())):
            stores[view] = self._stores.setdefault(view, Store(view))
            rule.uses[stores[view], None] = None
        probes = (cell for scan in branch.scans() for cell in scan.probes)
        for cell in (*probes, *(cell for predicate in branch.predicates() for cell in predicate.cells)):
            stores[cell.view].keep_column(cell.column)
            if isinstance(cell.column, Key):
                rule.uses[stores[cell.view], cell.column] = None
        for scan in branch.scans():
            if scan.key is not None:
                stores[scan.view].keep_index(scan.key)
                rule.uses[stores[scan.view], scan.key] = None

    def _effort(self) -> Effort:
        large = sum(self._arrived.values()) >= _LARGE_INPUT or self._interpreted > WORTH_COMPILING
        return Effort(self._mode, large, self._workers)

    def add(self, source: Source, batch: Batch) -> None:
        """No row may be earlier than the horizon, or than an earlier row of its source."""
        if source not in self._archives:
            return
        archive, first_position = self._archives[source], self._arrived[source]
        archive.add(batch)
        self._arrived[source] += len(batch)
        everything = Selection(Arrival(source, batch, first_position, archive, self._effort().compiled))
        for window, lifetimes in self.windows.items():
            if window.source is source:
                self._admit(everything, lifetimes, self._stores_of.get(window, []))
        everything.release()
        if any(store.failures for store in self._stores.values()):
            for rule in self._live():
                rule.failure = next((s.failures[key] for s, key in rule.uses if key in s.failures), None)
            self._drop_unused()

    @staticmethod
    def _admit(everything: Selection, lifetimes: Lifetimes, stores: list[Store]) -> None:
        try:
            rows, deaths = lifetimes.admit(everything)
        except RuleFailure as failure:
            for store in stores:
                store.failures.setdefault(None, failure)
        else:
            for store in stores:
                store.append(rows, lifetimes, deaths)

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Link]:
        """Check the instants before `horizon`, which no later row can change. `start` is the first instant.

        Links come by time, then rule, then rows. They must all be taken before the next call.
        """
        if horizon <= (start if self._horizon is None else self._horizon):
            return
        is_first = self._horizon is None
        step = Step(start if self._horizon is None else self._horizon, horizon, is_first, is_last, self._max_pending)
        effort = self._effort()
        updates = [(partial(s.update_indexes, horizon, effort.compiled), s.unindexed) for s in self._stores.values()]
        for wait in [self._launch(update, 2 * rows) for update, rows in updates if rows]:
            wait()
        started = [(rule, self._start(rule, step, effort)) for rule in self._live()]
        streams = [stream for rule, tasks in started for stream in self._finish(rule, tasks, step)]
        for _, link in heapq.merge(*streams, key=itemgetter(0)):
            if self._limit is None or link.rule.shown < self._limit:
                link.rule.shown += 1
                yield link
        self._horizon = horizon
        for lifetimes in self.windows.values():
            lifetimes.advance(horizon)
        if not is_last:
            self._sweep(horizon)

    def _live(self) -> list[RuleRun]:
        return [rule for rule in self.rules if rule.failure is None]

    def _launch(self, task: Callable[[], None], work: float) -> Callable[[], None]:
        """Return what to call for the task to be done."""
        return self._workers.start(task) if work >= _WORTH_A_THREAD else task

    def _start(self, rule: RuleRun, step: Step, effort: Effort) -> list[_Task]:
        room = None if self._limit is None else self._limit - rule.shown
        tasks = []
        for branch in rule.branches:
            for task, work in branch.tasks(step):
                outcome = Outcome(replace(effort), room)
                # The user's functions need not be thread-safe, so they all run on this thread.
                tasks.append(
                    (branch, outcome, self._launch(partial(task, outcome), 0 if branch.calls_python else work))
                )
        return tasks

    def _finish(self, rule: RuleRun, tasks: list[_Task], step: Step) -> list[Iterator[_Ranked]]:
        for branch, _, wait in tasks:
            try:
                if not (rule.failure and branch.calls_python):
                    wait()
            except RuleFailure as failure:
                rule.failure = rule.failure or failure
        if rule.failure:
            return []
        streams = []
        for branch in rule.branches:
            outcomes = [outcome for owner, outcome, _ in tasks if owner is branch]
            branch.absorb(outcomes)
            for outcome in outcomes:
                rule.violations += outcome.count
                rule.raised_in_kernels += outcome.effort.raised
                rule.compiled |= outcome.effort.ran_compiled
                self._interpreted += outcome.effort.interpreted
            if found := [links for outcome in outcomes for links in outcome.links]:
                streams.append(self._links(rule, branch, branch.in_order(found, outcomes[0].limit), step))
        if sum(len(branch.pending) for branch in rule.branches) > step.max_pending:
            rule.failure = too_many_pending(step.max_pending)
        return streams

    def _links(self, rule: RuleRun, branch: BranchRun, links: Candidates, step: Step) -> Iterator[_Ranked]:
        rank, names = self.rules.index(rule), [variable.name for variable in branch.variables]
        for first in range(0, len(links), _LINKS_PER_LOOKUP):
            part = links[first : first + _LINKS_PER_LOOKUP]
            numbers = branch.cells("numbers", part.rows)
            records = [
                self._archives[v.source].rows(column) for v, column in zip(branch.variables, numbers, strict=True)
            ]
            holding = branch.alternatives_that_hold(part, step, self._effort())
            for index, (time, *row_numbers) in enumerate(
                zip(part.times.tolist(), *(n.tolist() for n in numbers), strict=True)
            ):
                rows = {v: known[n] for v, known, n in zip(branch.variables, records, row_numbers, strict=True)}
                link = Link(time, rule, rows, {quantifier: holds[index] for quantifier, holds in holding.items()})
                yield (time, rank, list(zip(names, row_numbers, strict=True))), link

    def _drop_unused(self) -> None:
        used = {store for rule in self._live() for store in rule.stores.values()}
        self._stores = {view: store for view, store in self._stores.items() if store in used}
        self._stores_of = {}
        for view, store in self._stores.items():
            self._stores_of.setdefault(view.window, []).append(store)
        for rule in self.rules:
            rule.branches = [] if rule.failure else rule.branches

    def _sweep(self, horizon: int) -> None:
        if any(rule.failure and rule.branches for rule in self.rules):
            self._drop_unused()
        waiting: dict[Store, list[Array]] = {store: [] for store in self._stores.values()}
        for rule in self._live():
            for branch in rule.branches:
                for at, store in enumerate(branch.stores if len(branch.pending) else ()):
                    waiting[store].append(branch.pending.rows[:, at])
        for store, positions in waiting.items():
            store.sweep(horizon, positions)
        for source, archive in self._archives.items():
            if source.timed:
                archive.thin([store["numbers"] for store in waiting if store.view.window.source is source])
