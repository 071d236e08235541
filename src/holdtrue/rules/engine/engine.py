"""The engine: it takes batches of rows, and turns the instants that they close into links.

Rows may arrive ahead of the clock: they simply are not born yet. So where the input is cut into batches
never changes a link.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import itemgetter
from time import perf_counter
from typing import Any, TypeAlias

from holdtrue.core import Workers
from holdtrue.rules.engine.candidates import BranchRun, Candidates, Step
from holdtrue.rules.engine.intake import Deaths, Intake, Timekeeper
from holdtrue.rules.engine.results import BareLinks, Link, Stats
from holdtrue.rules.engine.rule_run import RuleRun
from holdtrue.rules.engine.runner import WORTH_COMPILING, Effort
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.gaps import OverLimit
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Window
from holdtrue.rules.options import Options
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.nodes import View
from holdtrue.rules.plan.planner import plan
from holdtrue.tables import Array, Batch

LARGE_INPUT = 10_000  # rows
_LINKS_PER_LOOKUP = 4096


_Found: TypeAlias = tuple[RuleRun, BranchRun, Candidates]
_Ranked: TypeAlias = tuple[Any, Link]


class Engine:
    """`options.limit` is the most links to hand out for each rule. All are counted."""

    def __init__(self, formulas: Sequence[Formula], timekeeper: Timekeeper, workers: Workers, options: Options) -> None:
        self._workers, self._mode = workers, options.compile
        self._limit, self._max_pending = options.limit, options.max_pending
        self._intake = Intake(timekeeper)
        self._stores: dict[View, Store] = {}
        self.stats = Stats()
        self._horizon: int | None = None
        self.rules = [self._prepare(formula) for formula in formulas]
        self._stores_of: dict[Window, list[Store]] = {}
        self._drop_unused()

    def _prepare(self, formula: Formula) -> RuleRun:
        rule = RuleRun(formula, limit=self._limit)
        try:
            branches = plan(formula)
        except TooManyBranches as error:
            rule.failure = OverLimit(error.reason, None, error.advice)
            return rule
        for branch in branches:
            rule.add_branch(branch, self._stores)
        return rule

    def _effort(self, arriving: int = 0) -> Effort:
        interpreted = sum(rule.interpreted for rule in self.rules)
        large = self._intake.rows + arriving >= LARGE_INPUT or interpreted > WORTH_COMPILING
        return Effort(self._mode, large, self._workers)

    def add(self, source: Source, batch: Batch) -> None:
        for window, admission in self._intake.admit(source, batch, compiled=self._effort(len(batch)).compiled):
            for store in self.stores(window):
                for key, due in store.append(admission):
                    for rule in self.rules:
                        if (store, key) in rule.uses:
                            rule.expect(due)

    def stores(self, window: Window) -> Sequence[Store]:
        return self._stores_of.get(window, ())

    def end(self, deaths: Mapping[Window, Deaths]) -> None:
        """Let rows leave without a new batch."""
        for window, dying in deaths.items():
            for store in self.stores(window):
                store.end(dying)

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Link]:
        if step := self._next_step(start, horizon, is_last):
            with self._taking(step) as found:
                for _, link in heapq.merge(*(self._links(*links, step) for links in found), key=itemgetter(0)):
                    if self._limit is None or link.rule.shown < self._limit:
                        link.rule.shown += 1
                        yield link

    def bare_links(self, start: int, horizon: int) -> Iterator[BareLinks]:
        """Like `advance`, in no order."""
        if step := self._next_step(start, horizon, is_last=False):
            with self._taking(step) as found:
                for rule, branch, links in found:
                    columns = (numbers.tolist() for numbers in branch.cells("numbers", links.rows))
                    yield BareLinks(rule, branch.value, branch.variables, zip(*columns, strict=True))

    def _next_step(self, start: int, horizon: int, is_last: bool) -> Step | None:
        since = start if self._horizon is None else self._horizon
        return Step(since, horizon, self._horizon is None, is_last, self._max_pending) if horizon > since else None

    @contextmanager
    def _taking(self, step: Step) -> Iterator[list[_Found]]:
        """The links point into the stores, which are compacted when the block ends."""
        effort, began = self._effort(), perf_counter()
        stores = self._stores.values()
        updates = [(partial(store.update_indexes, step.horizon, effort.compiled), store.unindexed) for store in stores]
        for wait in [effort.launch(update, 2 * rows) for update, rows in updates if rows]:
            wait()
        started = [(rule, rule.start(step, effort)) for rule in self._live()]
        found = [(rule, *links) for rule, finish in started for links in finish()]
        self.stats.count_step(perf_counter() - began)
        # It makes no link below the root, so there is none to waste.
        self.stats.links_generated = self.stats.links_used = sum(rule.violations for rule in self.rules)
        yield found
        self._horizon = step.horizon
        if not step.is_last:
            self._sweep(step.horizon)

    def _live(self) -> list[RuleRun]:
        return [rule for rule in self.rules if rule.failure is None]

    def _links(self, rule: RuleRun, branch: BranchRun, links: Candidates, step: Step) -> Iterator[_Ranked]:
        rank, names = self.rules.index(rule), [variable.name for variable in branch.variables]
        archives = self._intake.archives
        for first in range(0, len(links), _LINKS_PER_LOOKUP):
            part = links[first : first + _LINKS_PER_LOOKUP]
            numbers = branch.cells("numbers", part.rows)
            records = [archives[v.source].rows(column) for v, column in zip(branch.variables, numbers, strict=True)]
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
        for source, archive in self._intake.archives.items():
            if source.timed:
                archive.thin([store["numbers"] for store in waiting if store.view.window.source is source])
