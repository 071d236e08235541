"""One rule at work: what its lanes find becomes its counts and its links."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction

import numpy as np
from msgspec import field

from holdtrue.core import Vector, replace
from holdtrue.rules.engine.lanes import ANSWERS, MOST, OVERFLOWED, UNANSWERED, WAITING, Lane, can_be_shared, declare
from holdtrue.rules.engine.results import RAISED_SHOWN, Earlier, Links, Met, RuleState
from holdtrue.rules.engine.selections import TOTAL, UNDECIDED_TOTAL, Faults, Selection
from holdtrue.rules.engine.skipped import Skipped
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.witnesses import Witnesses
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import OverLimit
from holdtrue.rules.kernels.routines import FAULT, FIRST, HORIZON, ROWS, STOPPING, TIME
from holdtrue.rules.language.terms import ROW, Field, Variable, Whole, any_row, walk
from holdtrue.rules.plan.nodes import Branch, Fold, Key, Tally, parts_of
from holdtrue.tables import Array, distinct

_MOST_UNSORTED = 1 << 21  # links beyond a limit
_MOST_FAULTS = 10_000


def too_many_pending(limit: int) -> OverLimit:
    advice = "tie its variables together with an equality, shorten its windows, or raise --max-pending"
    return OverLimit(f"more than {limit:,} combinations of records are waiting to be decided", None, advice)


class Counter:
    """It counts the records that a variable meets."""

    def __init__(self, state: State, tally: Tally) -> None:
        self.variable, inbox = tally.variable, state.inbox(tally.variable.source)
        self._admitted: Selection = inbox.admitted(tally.variable.window)
        self._meant = inbox.passing(tally.tests[: tally.filters], self._admitted)
        self._undecided = Vector(np.int64, 1)
        if tally.tests or tally.needs:
            needs = list(map(inbox.cells, tally.needs))
            inbox.parts.append(inbox.passing(tally.tests, self._admitted).undecided(needs, self._undecided))

    def met(self, not_yet_due: int) -> Met:
        admitted, unsure = self._admitted.counts.view[TOTAL], self._admitted.counts.view[UNDECIDED_TOTAL]
        return Met(admitted, self._meant.counts.view[TOTAL] + unsure, self._undecided.view[0] + unsure, not_yet_due, 1)


def met_by(counters: Sequence[Counter], not_yet_due: Callable[[Variable], int]) -> dict[Variable, Met]:
    """A variable may be in several branches. The one that leaves most records undecided counts."""
    found: dict[Variable, Met] = {}
    for counter in counters:
        met, before = counter.met(not_yet_due(counter.variable)), found.get(counter.variable)
        found[counter.variable] = met if before is None or met.undecided > before.undecided else before
    return found


class BranchRun:
    def __init__(self, branch: Branch, rule: RuleRun, state: State, lanes: int) -> None:
        declare(state, branch)
        self.branch, self._state = branch, state
        self.calls_python = any(expression.term.calls_python for expression in branch.expressions())
        lanes = lanes if can_be_shared(branch) and not self.calls_python else 1
        self.lanes = [Lane(branch, state, number, lanes) for number in range(lanes)]
        self.stores = dict(zip(branch.views, self.lanes[0].stores, strict=True))
        self.witnesses = Witnesses(self.lanes[0])
        reads = (
            term for term in walk(rule.formula.term) if isinstance(term, Field | Whole) and term.variable in self.stores
        )
        self.earlier: dict[Earlier, Cells] = {
            (read.variable, steps): self.stores[read.variable].column(Field(any_row(read.variable.source), ROW, steps))
            for read in reads
            for steps in (read.steps[: depth + 1] for depth in range(len(read.steps)))
        }
        self.found: list[Array] = []
        self.uncounted = 0  # links that were dropped from `found` for the limit
        self.raised: list[tuple[Lane, Array]] = []

    def numbers(self, links: Array) -> dict[Variable, Array]:
        stores = enumerate(self.stores.items(), ROWS)
        return {
            variable: store.numbers.values.array[links[:, column]].astype(np.int64, copy=False)
            for column, (variable, store) in stores
        }

    def in_order(self, links: Array, limit: int | None) -> Array:
        bound = sorted(self.numbers(links).items(), key=lambda item: bool(item[0].window.keys))
        columns = [links[:, TIME], *(numbers for _, numbers in bound)]
        if limit is not None and len(links) > 4 * limit + 100:  # most are out by their time or first row alone
            first = next((cells for cells in columns if cells.min() < cells.max()), columns[0])
            chosen = first <= np.partition(first, limit)[limit]
            links, columns = links[chosen], [cells[chosen] for cells in columns]
        is_sorted = len(links) < 2 or (
            len(columns) == 2 and (np.diff(columns[0]) >= 0).all() and (np.diff(columns[1]) > 0).all()
        )
        return links[:limit] if is_sorted else links[np.lexsort(columns[::-1])[:limit]]

    def columns(self, rule: RuleState, links: Array) -> Links:
        rows = {variable: links[:, column] for column, variable in enumerate(self.stores, ROWS)}
        earlier = {name: cells.values.array[rows[name[0]]] for name, cells in self.earlier.items()}
        return Links(
            rule, self.branch.value, links[:, TIME].copy(), self.numbers(links), earlier, self.witnesses.of(links)
        )


class RuleRun(RuleState, eq=False, kw_only=True):
    state: State
    limit: int | None  # the most links to hand out
    max_pending: int
    skipped: Skipped
    branches: list[BranchRun] = field(default_factory=list)
    counters: list[Counter] = field(default_factory=list)
    culprits: list[Array] = field(default_factory=list)  # rows of the first variable, if a share is tolerated
    on_links: Callable[[dict[Variable, Array]], None] | None = None  # it hears of all, whatever the limit
    lock: threading.Lock = field(default_factory=threading.Lock)
    faults: list[tuple[Variable, Faults]] = field(default_factory=list)

    def add_branch(self, branch: Branch, lanes: int) -> None:
        state = self.state
        self.counters += [Counter(state, tally) for tally in branch.tallies]
        self.branches.append(BranchRun(branch, self, state, lanes))
        needs = set(_needs(branch))
        for variable, view in (*branch.views.items(), *((scan.variable, scan.view) for scan in branch.scans())):
            # The rows that hold a key are asked for by a variable of the planner's, which the rule does not name.
            named = variable.origin if isinstance(variable.origin, Variable) else variable
            noted = state.store(view).faults.items()
            self.faults += [(named, f) for name, f in noted if isinstance(name, Selection) or (variable, name) in needs]

    def met(self) -> dict[Variable, Met]:
        met = met_by(self.counters, self._not_yet_due)
        for run in self.branches:
            unanswered = sum(lane.counts.view[UNANSWERED] for lane in run.lanes)
            for variable in run.stores.keys() & met.keys():
                met[variable] = replace(met[variable], undecided=met[variable].undecided + unanswered)
        return met

    def _not_yet_due(self, variable: Variable) -> int:
        """Which rows stand for keys depends on what was dropped, so keys count only until the first can be due."""
        clock, window = self.state.clock.view, variable.window
        since = clock[HORIZON] - window.extent.after
        if not window.extent.after or (window.keys and since > clock[FIRST]):
            return 0
        stores = [run.stores[variable] for run in self.branches if variable in run.stores]
        if window.keys:
            return max((len(self.state.successions[store.view].last_rows()) for store in stores), default=0)
        return max((len(store) - int(store.cells(store.times).searchsorted(since)) for store in stores), default=0)

    def at_fault(self) -> int:
        if not self.culprits:
            return self.violations
        self.culprits = [distinct(np.concatenate(self.culprits))]
        return len(self.culprits[0])

    def prepare_step(self) -> None:
        for run in self.branches:
            for lane in run.lanes:
                lane.counts.view[MOST] = max(self.max_pending, 1 << 12, *map(len, lane.stores))

    def drain(self, run: BranchRun, lane: Lane) -> bool:
        """Take what the lane has found. It may be on any thread. Return whether the lane can go on."""
        found, warmup = lane.take_found(), self.formula.options.warmup
        if warmup:
            found = found[found[:, TIME] >= self.state.clock.view[FIRST] + warmup]
        if len(found) and found[:, FAULT].any():
            run.raised.append((lane, found[found[:, FAULT] != 0]))
            found = found[found[:, FAULT] == 0]
        with self.lock:
            if self.skipped.records and len(found):
                doubted = self.skipped.doubts(lane, run.earlier, found)
                found, self.doubted = found[~doubted], self.doubted + int(doubted.sum())
            first = next(iter(self.formula.variables), None)
            if isinstance(self.formula.options.tolerate, Fraction) and first in run.stores and len(found):
                self.culprits.append(run.numbers(found)[first])
            if self.on_links and len(found):
                self.on_links(run.numbers(found))
            run.found += [found.copy()] if len(found) else []
            if self.limit is not None and sum(map(len, run.found)) > self.limit + _MOST_UNSORTED:
                links = np.concatenate(run.found)
                run.found = [run.in_order(links, self.limit)]
                run.uncounted += len(links) - len(run.found[0])
        is_over = lane.counts.view[OVERFLOWED] or (
            len(run.stores) > 1 and lane.counts.view[WAITING] > 2 * self.max_pending + (1 << 16)
        )
        self.failure = self.failure or (too_many_pending(self.max_pending) if is_over else None)
        return self.failure is None

    def is_crowded(self) -> bool:
        """Combinations count, and not single records, of which there are no more than the stores hold anyway."""
        waiting = (lane.counts.view[WAITING] for run in self.branches if len(run.stores) > 1 for lane in run.lanes)
        return bool(sum(waiting) > self.max_pending)

    def links(self, horizon: int) -> Iterator[Links]:
        """End a step: count what the lanes have found, and give the links that are to be listed."""
        for run in self.branches:
            self._take_raised(run)
        self.answers |= self.take_answers()
        self.fail_if_due_before(horizon)
        room = None if self.limit is None else self.limit - self.shown
        chosen: list[tuple[BranchRun, Array]] = []
        for run in (run for run in self.branches if run.found):
            links, run.found = run.found[0] if len(run.found) == 1 else np.concatenate(run.found), []
            links = links[links[:, TIME] < self.due.time] if self.due else links
            self.violations, run.uncounted = self.violations + len(links) + run.uncounted, 0
            chosen += [(run, run.in_order(links, room))] if room != 0 and len(links) else []
        for run, links in chosen if room is None or len(chosen) < 2 else _first_of_all(chosen, room):
            self.shown += len(links)
            yield run.columns(self, links)

    def _take_raised(self, run: BranchRun) -> None:
        for lane, found in run.raised:
            stopping = found[found[:, FAULT] >= STOPPING]
            samples = run.in_order(found[found[:, FAULT] < STOPPING], RAISED_SHOWN)
            self.raised += len(found) - len(stopping) - len(samples)
            for row in (*samples, *run.in_order(stopping, 1)):
                numbers = {variable: int(cells[0]) for variable, cells in run.numbers(row[None]).items()}
                self.note_fault(lane.scratch.faults[int(row[FAULT])], int(row[TIME]), numbers, self.state)
        run.raised = []
        for lane in (lane for lane in run.lanes if len(lane.scratch.faults) > _MOST_FAULTS):
            lane.scratch.faults = {
                code: lane.scratch.faults[code] for code in lane.waiting()[:, FAULT].tolist() if code
            }

    def take_answers(self) -> int:
        answers = 0
        for lane in (lane for run in self.branches for lane in run.lanes):
            answers, lane.counts.view[ANSWERS] = answers | lane.counts.view[ANSWERS], 0
        return answers


def _needs(branch: Branch) -> Iterator[tuple[Variable, object]]:
    """The keys and columns under which stores note faults, each with the variable that needs it."""
    for variable, view in branch.views.items():
        if keys := view.window.keys:
            yield variable, Key(view.window.source, keys.parts)
    for scan in branch.scans():
        for match in scan.matches:
            yield from ((scan.variable, match.own), (match.variable, match.other))
        if scan.grid:
            yield from ((scan.variable, (term, True)) for term in scan.grid.coordinates)
            yield from ((cell.variable, (cell.column, True)) for cell in scan.grid.centre)
    for fold in (part for part in parts_of(branch.gate) if isinstance(part, Fold)):
        yield from ((fold.scan.variable, fold.distinct), (fold.scan.variable, (fold.column, True)))


def _first_of_all(chosen: Sequence[tuple[BranchRun, Array]], room: int) -> list[tuple[BranchRun, Array]]:
    places = []
    for position, (run, links) in enumerate(chosen):
        columns = [
            [(v.name, n) for n in cells.tolist()] for v, cells in run.numbers(links).items() if not v.window.keys
        ]
        places += [(time, rows, position) for time, *rows in zip(links[:, TIME].tolist(), *columns, strict=True)]
    firsts = [position for _, _, position in sorted(places)[:room]]
    return [(run, links[: firsts.count(at)]) for at, (run, links) in enumerate(chosen) if at in firsts]
