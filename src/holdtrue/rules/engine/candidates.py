"""One branch at work: joins find candidates, and its gate makes each a link, drops it, or lets it wait."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from holdtrue.rules.engine.runner import Effort, Runner
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.gaps import OverLimit, RuleFailure
from holdtrue.rules.kernels.gates import gate_program
from holdtrue.rules.kernels.joins import join_program
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.terms import Quantifier
from holdtrue.rules.plan.nodes import Branch, Either, Gate, Search, View, gate_parts
from holdtrue.tables import Array

_ROWS_PER_TASK = 1 << 18
_FIRST_ROOM = 1 << 12
_USUAL_ROOM = 1 << 18
_MOST_UNSORTED = 1 << 20


@dataclass(frozen=True, slots=True)
class Step:
    """The instants from `start` up to, but not at, `horizon`."""

    start: int
    horizon: int
    is_first: bool
    is_last: bool
    max_pending: int


@dataclass(frozen=True, slots=True)
class Candidates:
    rows: Array  # one column for each variable: indexes into the stores, or positions while they wait
    times: Array  # of a link, when it appears; otherwise the time before which the gate cannot change
    holding: Array  # a repeating link that is already reported, and waits for its gate to fail

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, chosen: Array | slice) -> Candidates:
        return Candidates(self.rows[chosen], self.times[chosen], self.holding[chosen])

    @classmethod
    def fresh(cls, rows: Array, times: Array) -> Candidates:
        return cls(rows, times, np.zeros(len(times), bool))

    @classmethod
    def joined(cls, parts: Sequence[Candidates]) -> Candidates:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in ("rows", "times", "holding")))


@dataclass(slots=True)
class Outcome:
    """What one task found. Of its `count` links, only the first `limit` need to be kept."""

    effort: Effort
    limit: int | None
    count: int = 0
    links: list[Candidates] = field(default_factory=list)
    waiting: list[Candidates] = field(default_factory=list)


def too_many_pending(limit: int) -> OverLimit:
    advice = "tie its variables together with an equality, shorten its windows, or raise --max-pending"
    return OverLimit(f"more than {limit:,} combinations of records are waiting to be decided", None, advice)


class BranchRun:
    def __init__(self, branch: Branch, stores: Mapping[View, Store]) -> None:
        self.variables, self.value = list(branch.views), branch.value
        self.stores = [stores[view] for view in branch.views.values()]
        self.calls_python = any(predicate.term.calls_python for predicate in branch.predicates())
        self._repeats, self._gate_changes = branch.repeats, branch.gate_changes
        self._rows_done, self._work_done, self._work_per_row = 0, 0, 10.0
        self._dies_early = any(view.window.ends_early for view in branch.views.values())
        self.pending = self._none = Candidates.fresh(
            np.empty((0, len(self.variables)), np.int64), np.empty(0, np.int64)
        )
        runner = partial(Runner, predicates=list(branch.predicates()), stores=stores)

        def gate_runner(gate: Gate, wanted: bool) -> Runner:
            return runner(partial(gate_program, gate=gate, wanted=wanted, variables=self.variables))

        self._joins = [
            (stores[join.levels[0].scan.view], runner(partial(join_program, join=join, output=self.variables)))
            for join in branch.joins
        ]
        self._gates = {wanted: gate_runner(branch.gate, wanted) for wanted in (True, False)} if branch.gate else {}
        outer = list(gate_parts(branch.gate, nested=False))
        in_doubt = any(isinstance(part, Either) for part in outer)
        self._alternatives = {
            part.quantifier: gate_runner(part, True) for part in outer if in_doubt and isinstance(part, Search)
        }

    def tasks(self, step: Step) -> Iterator[tuple[Callable[[Outcome], None], float]]:
        """Each with a guess at its work. They are independent, and cut the same for any number of jobs."""
        if step.is_first and not self.variables:
            self.pending = Candidates.fresh(np.empty((1, 0), np.int64), np.array([step.start]))
        if (due := self.pending.times < step.horizon).any():
            woken, self.pending = self.pending[due], self.pending[~due]
            for first in range(0, len(woken), _ROWS_PER_TASK):
                part = woken[first : first + _ROWS_PER_TASK]
                yield partial(self._resume, step, part), self._expect(len(part))
        if all(store.size for store in self.stores):
            for seeds, join in self._joins:
                seeded, stop = 0 if step.is_first else seeds.born_before(step.start), seeds.born_before(step.horizon)
                # A row costs a whole range where there is no index, so even a few thousand are worth sharing.
                share = min(max((stop - seeded) // 2 + 1, 1 << 14), _ROWS_PER_TASK)
                for first in range(seeded, stop, share):
                    end = min(first + share, stop)
                    yield partial(self._join, step, join, first, end), self._expect(end - first)

    def _expect(self, rows: int) -> float:
        self._rows_done += rows
        return rows * self._work_per_row

    def absorb(self, outcomes: Sequence[Outcome]) -> None:
        self._work_done += sum(outcome.effort.work for outcome in outcomes)
        self._work_per_row = self._work_done / self._rows_done if self._rows_done else self._work_per_row
        if waiting := [part for outcome in outcomes for part in outcome.waiting]:
            self.pending = Candidates.joined([self.pending, *waiting])

    def in_order(self, parts: Sequence[Candidates], limit: int | None) -> Candidates:
        """Links by time, and then by the row numbers of the variables."""
        links = Candidates.joined([self._none, *parts])
        return links[np.lexsort([*reversed(self.cells("numbers", links.rows)), links.times])[:limit]]

    def cells(self, name: str, rows: Array) -> list[Array]:
        return [store[name][rows[:, at]] for at, store in enumerate(self.stores)]

    def alternatives_that_hold(self, links: Candidates, step: Step, effort: Effort) -> dict[Quantifier, list[bool]]:
        """Where a gate can hold in several ways, which of its quantifiers found no row for each link."""

        def holds(gate: Runner, part: Candidates) -> list[bool]:
            try:
                found: list[bool] = (self._earliest(gate, part, part.times + 1, step, effort) == part.times).tolist()
                return found
            except RuleFailure:  # the link was found without this quantifier, so it is only left out as a reason
                middle = len(part) // 2
                return holds(gate, part[:middle]) + holds(gate, part[middle:]) if middle else [False]

        return {quantifier: holds(gate, links) for quantifier, gate in self._alternatives.items()}

    def _resume(self, step: Step, woken: Candidates, outcome: Outcome) -> None:
        rows = np.empty_like(woken.rows)
        for at, store in enumerate(self.stores):
            rows[:, at] = store["positions"].searchsorted(woken.rows[:, at])
        self._decide(step, Candidates(rows, woken.times, woken.holding), outcome)

    def _join(self, step: Step, join: Runner, first: int, stop: int, outcome: Outcome) -> None:
        room = _FIRST_ROOM
        while first < stop:
            out = np.empty((room, len(self.stores)), np.int64)
            first, found = join.run(outcome.effort, first, stop, out, room)
            if found > max(room, step.max_pending, *(store.size for store in self.stores)):
                raise too_many_pending(step.max_pending)  # all from one record, so they cannot be taken in turns
            if 0 < found <= room:
                since = np.maximum(np.maximum.reduce(self.cells("born", out[:found])), step.start)
                self._decide(step, Candidates.fresh(out[:found].copy(), since), outcome)
            room = max(found, _USUAL_ROOM, room) if 2 * found > room or first < stop else room

    def _decide(self, step: Step, candidates: Candidates, outcome: Outcome) -> None:
        if not self._gates:
            self._report(candidates, outcome)
            return
        while len(candidates):
            ends = np.minimum.reduce([np.full(len(candidates), FOREVER), *self.cells("died", candidates.rows)])
            untils = np.minimum(ends, step.horizon)
            times = self._next_changes(candidates, untils, step, outcome.effort)
            changed = times < untils
            candidates = Candidates(candidates.rows, times, candidates.holding ^ changed)
            self._report(candidates[changed & candidates.holding], outcome)
            if self._gate_changes and not step.is_last:
                self._wait(candidates[~changed & (times < ends)], step, outcome)
            candidates = candidates[changed] if self._repeats else self._none

    def _next_changes(self, candidates: Candidates, untils: Array, step: Step, effort: Effort) -> Array:
        if not candidates.holding.any():
            return self._earliest(self._gates[True], candidates, untils, step, effort)
        times = np.empty(len(candidates), np.int64)
        for wanted, gate in self._gates.items():
            chosen = candidates.holding != wanted
            times[chosen] = self._earliest(gate, candidates[chosen], untils[chosen], step, effort)
        return times

    @staticmethod
    def _earliest(gate: Runner, candidates: Candidates, untils: Array, step: Step, effort: Effort) -> Array:
        times, done = np.empty(len(candidates), np.int64), 0
        while done < len(candidates):
            done, _ = gate.run(
                effort, done, len(candidates), candidates.rows, candidates.times, untils, step.horizon, times
            )
        return times

    def _report(self, links: Candidates, outcome: Outcome) -> None:
        outcome.count += len(links)
        if len(links) and outcome.limit != 0:
            outcome.links.append(links)
            if outcome.limit is not None and sum(map(len, outcome.links)) > outcome.limit + _MOST_UNSORTED:
                outcome.links = [self.in_order(outcome.links, outcome.limit)]

    def _wait(self, candidates: Candidates, step: Step, outcome: Outcome) -> None:
        if not len(candidates):
            return
        positions = np.empty_like(candidates.rows)
        for at, column in enumerate(self.cells("positions", candidates.rows)):
            positions[:, at] = column
        # A row that can end early may die at any step, and must leave the candidates before it leaves its store.
        wake = np.minimum(candidates.times, step.horizon) if self._dies_early else candidates.times
        outcome.waiting.append(Candidates(positions, wake, candidates.holding))
        if sum(map(len, outcome.waiting)) > step.max_pending:
            raise too_many_pending(step.max_pending)
