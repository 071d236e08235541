"""One rule at work: its branches take a step together, or as much of it as comes before a failure."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from holdtrue.rules.engine.candidates import BranchRun, Candidates, Outcome, Step, too_many_pending
from holdtrue.rules.engine.results import RuleState
from holdtrue.rules.engine.runner import Effort
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.gaps import DueFailure, OverLimit, RuleFailure
from holdtrue.rules.plan.nodes import Branch, Key, View

Found: TypeAlias = list[tuple[BranchRun, Candidates]]
_Task: TypeAlias = tuple[BranchRun, Outcome, Callable[[], None]]


@dataclass(eq=False)
class RuleRun(RuleState):
    limit: int | None = None  # the most links to hand out
    branches: list[BranchRun] = field(default_factory=list)
    stores: dict[View, Store] = field(default_factory=dict)
    uses: dict[tuple[Store, Key | None], None] = field(default_factory=dict)  # an ordered set
    raised_in_kernels: int = 0
    interpreted: int = 0

    @property
    def raised(self) -> int:
        return self.raised_in_kernels + sum(store.raised[key] for store, key in self.uses)

    def add_branch(self, branch: Branch, shared: dict[View, Store]) -> None:
        stores = self.stores
        for view in (*branch.views.values(), *(scan.view for scan in branch.scans())):
            stores[view] = shared.setdefault(view, Store(view))
            self.uses[stores[view], None] = None
        probes = (cell for scan in branch.scans() for cell in scan.probes)
        for cell in (*probes, *(cell for predicate in branch.predicates() for cell in predicate.cells)):
            stores[cell.view].keep_column(cell.column)
            if isinstance(cell.column, Key):
                self.uses[stores[cell.view], cell.column] = None
        for scan in branch.scans():
            if scan.key is not None:
                stores[scan.view].keep_index(scan.key)
                self.uses[stores[scan.view], scan.key] = None
        self.branches.append(BranchRun(branch, stores))

    def start(self, step: Step, effort: Effort) -> Callable[[], Found]:
        """Return what to call for the step's links."""
        own = replace(step, horizon=min(step.horizon, self.due.time)) if self.due else step
        attempt = self._attempt(own, effort) if own.horizon > own.start else list

        def finish() -> Found:
            found: Found = []
            try:
                found = attempt()
            except OverLimit as failure:
                self.failure = failure
            except RuleFailure:
                found = self._up_to_the_failure(own, effort)
            self.fail_if_due_before(step.horizon)
            if sum(len(branch.pending) for branch in self.branches) > step.max_pending:
                self.failure = self.failure or too_many_pending(step.max_pending)
            return found

        return finish

    def _up_to_the_failure(self, step: Step, effort: Effort) -> Found:
        """Take the step in parts, so that batch size does not decide which links are lost.

        A gate looks ahead, and may make a call that no instant needs. So only the failure of a single instant counts.
        """
        times = np.unique(np.concatenate([store[end] for store in self.stores.values() for end in ("born", "died")]))
        ends = np.append(times[(times > step.start) & (times < step.horizon)], step.horizon)
        found: Found = []
        count = (len(ends) + 1) // 2
        while count := min(count, len(ends)):
            part = replace(step, horizon=int(ends[count - 1]), is_last=step.is_last and count == len(ends))
            try:
                found += self._attempt(part, effort)()
                step, ends, count = replace(step, start=part.horizon, is_first=False), ends[count:], 2 * count
            except RuleFailure as failure:
                if not (count := count // 2):
                    self.expect(DueFailure(step.start, failure))
        return found

    def _attempt(self, step: Step, effort: Effort) -> Callable[[], Found]:
        pending = [branch.pending for branch in self.branches]
        tasks: list[_Task] = []
        for branch in self.branches:
            for task, work in branch.tasks(step):
                outcome = Outcome(effort.copy(), None if self.limit is None else self.limit - self.shown)
                # The user's functions need not be thread-safe, so they all run on this thread.
                wait = effort.launch(partial(task, outcome), 0 if branch.calls_python else work)
                tasks.append((branch, outcome, wait))
        return partial(self._gather, tasks, pending)

    def _gather(self, tasks: Sequence[_Task], pending: Sequence[Candidates]) -> Found:
        """If it raises RuleFailure, the branches wait for `pending` again, as they did before the attempt."""
        failure = None
        for branch, _, wait in tasks:
            try:
                if not (failure and branch.calls_python):
                    wait()
            except RuleFailure as error:
                failure = failure or error
        if failure:
            for branch, before in zip(self.branches, pending, strict=True):
                branch.pending = before
            raise failure
        found = []
        for branch in self.branches:
            outcomes = [outcome for owner, outcome, _ in tasks if owner is branch]
            branch.absorb(outcomes)
            for outcome in outcomes:
                self.violations += outcome.count
                self.raised_in_kernels += outcome.effort.raised
                self.compiled |= outcome.effort.ran_compiled
                self.interpreted += outcome.effort.interpreted
            if parts := [links for outcome in outcomes for links in outcome.links]:
                found.append((branch, branch.in_order(parts, outcomes[0].limit)))
        return found
