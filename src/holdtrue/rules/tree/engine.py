"""The tree checkers as an engine: it replays the changes of the windows, and checks at each instant."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from time import perf_counter

import numpy as np

from holdtrue.rules.engine.intake import Admission, Deaths, Intake, Timekeeper
from holdtrue.rules.engine.results import BareLinks, Link, RuleState, Stats
from holdtrue.rules.kernels.gaps import DueFailure, RuleFailure
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Quantifier, Term, Variable, Window
from holdtrue.rules.tree.checker import Method, TreeChecker
from holdtrue.rules.tree.links import Bindings
from holdtrue.rules.tree.nodes import Quantification
from holdtrue.rules.tree.shapes import (
    NUMBER,
    POSITION,
    Bound,
    Element,
    Pool,
    QuantifierShape,
    Shape,
    has_no_quantifier,
    predicates_of,
    shape_of,
)
from holdtrue.tables import Batch

_SLACK = 64
_Found = tuple[bool, Bindings]


@dataclass(eq=False, kw_only=True)
class _Rule(RuleState):
    checker: TreeChecker
    pools: list[Pool]  # for each variable
    raised_in_filters: int = 0
    reported: set[_Found] = field(default_factory=set)  # those that bind a record with a time
    passing: set[_Found] = field(default_factory=set)  # the others, as of the last check
    next_sweep: int = _SLACK

    @property
    def raised(self) -> int:
        return self.raised_in_filters + sum(predicate.raised for predicate in predicates_of(self.checker.shape))

    def new_links(self, changed: set[Pool]) -> list[_Found]:
        value, links = self.checker.check(changed)
        unreported = {(value, tuple(sorted(link.bindings))) for link in links} - self.reported
        new, variables = unreported - self.passing, self.formula.variables
        self.passing = {found for found in unreported if not any(variables[v].source.timed for v, _ in found[1])}
        self.reported |= new - self.passing
        if len(self.reported) > self.next_sweep:  # a link cannot return once one of its rows has left
            self.reported = {f for f in self.reported if all(row in self.pools[v].rows for v, row in f[1])}
            self.next_sweep = 2 * len(self.reported) + _SLACK
        return [found for found in new if found[1] or self.formula.keeps_empty_links]

    def elements(self, bindings: Bindings) -> dict[Variable, Element]:
        pairs = ((self.formula.variables[v], self.pools[v].rows[position]) for v, position in bindings)
        return dict(sorted(pairs, key=lambda pair: pair[0].name))


class TreeEngine:
    """`limit` is the most links to hand out for each rule. Terms that are `is_predicate` are the leaves."""

    def __init__(
        self,
        formulas: Sequence[Formula],
        timekeeper: Timekeeper,
        method: Method,
        *,
        limit: int | None = None,
        is_predicate: Callable[[Term], bool] = has_no_quantifier,
    ) -> None:
        self._intake, self._limit = Intake(timekeeper), limit
        self._pools = {window: Pool() for window in timekeeper.windows}
        self.stats = Stats(truth_seconds=0, link_seconds=0)
        self.rules: list[_Rule] = []
        for formula in formulas:
            shape = shape_of(formula, lambda variable: self._pools[variable.window], is_predicate)
            checker = TreeChecker(shape, method, self.stats, keeps_empty_links=formula.keeps_empty_links)
            self.rules.append(_Rule(formula, checker=checker, pools=[self._pools[v.window] for v in formula.variables]))
        # A heap of the changes to come. One is an element that enters, or the position of one that leaves.
        self._changes: list[tuple[int, int, Pool, Element | int]] = []
        self._serials = count()
        self._started = False

    def add(self, source: Source, batch: Batch) -> None:
        for window, admission in self._intake.admit(source, batch, compiled=False):
            users = [rule for rule in self.rules if self._pools[window] in rule.pools and not rule.failure]
            for rule in users:
                rule.raised_in_filters += admission.rows.raised
                if admission.rows.failed:
                    rule.expect(admission.due(admission.rows.failed))
            if users:
                self._schedule(window, admission)

    def _schedule(self, window: Window, admission: Admission) -> None:
        pool, born = self._pools[window], admission.born(admission.rows)
        elements = pool.elements(admission.rows) if len(born) else []
        for element, enters, leaves in zip(elements, born.tolist(), admission.died(born).tolist(), strict=True):
            heapq.heappush(self._changes, (enters, next(self._serials), pool, element))
            if leaves < FOREVER:
                heapq.heappush(self._changes, (leaves, next(self._serials), pool, element[POSITION]))
        if admission.deaths:
            self.end({window: admission.deaths})

    def end(self, deaths: Mapping[Window, Deaths]) -> None:
        for window, dying in deaths.items():
            for position, time in zip(dying.positions.tolist(), dying.times.tolist(), strict=True):
                heapq.heappush(self._changes, (time, next(self._serials), self._pools[window], position))

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Link]:
        for time, rule, found in self._checks(start, horizon):
            ranked = [rule.elements(bindings) for _, bindings in found]
            ranked.sort(key=lambda bound: [(variable.name, element[NUMBER]) for variable, element in bound.items()])
            for bound in ranked[: None if self._limit is None else self._limit - rule.shown]:
                rule.shown += 1
                rows = {v: self._intake.archives[v.source].row(element[NUMBER]) for v, element in bound.items()}
                yield Link(time, rule, rows, dict(_found_no_row(rule.checker.shape, (), bound)))

    def bare_links(self, start: int, horizon: int) -> Iterator[BareLinks]:
        for _, rule, found in self._checks(start, horizon):
            for value, bindings in found:
                bound = rule.elements(bindings)
                yield BareLinks(rule, value, list(bound), [tuple(element[NUMBER] for element in bound.values())])

    def _checks(self, start: int, horizon: int) -> Iterator[tuple[int, _Rule, list[_Found]]]:
        while (time := self._next_instant(start)) < horizon:
            changed = self._apply_changes(time)
            self._fail_if_due_before(time + 1)
            due = [r for r in self.rules if not (r.failure or (self._started and changed.isdisjoint(r.pools)))]
            self._started, began = True, perf_counter()
            results = [(rule, _new_links(rule, changed, time)) for rule in due]
            if due:
                self.stats.count_step(perf_counter() - began)
            for pool in changed:
                pool.settle()
            yield from ((time, rule, found) for rule, found in results if found)
        if self._started:
            self._fail_if_due_before(horizon)
        self._thin_archives()

    def _fail_if_due_before(self, horizon: int) -> None:
        for rule in self.rules:
            rule.fail_if_due_before(horizon)

    def _next_instant(self, start: int) -> int:
        return start if not self._started else self._changes[0][0] if self._changes else FOREVER

    def _apply_changes(self, time: int) -> set[Pool]:
        touched = set()
        while self._changes and self._changes[0][0] <= time:
            _, _, pool, change = heapq.heappop(self._changes)
            touched.add(pool)
            if isinstance(change, int):
                pool.remove(change)
            else:
                pool.add(change)
        return {pool for pool in touched if pool.added or pool.removed}

    def _thin_archives(self) -> None:
        held = {pool: list(pool.rows.values()) for pool in self._pools.values()}
        for _, _, pool, change in self._changes:
            held[pool] += [] if isinstance(change, int) else [change]
        for source, archive in self._intake.archives.items():
            pools = (pool for window, pool in self._pools.items() if window.source is source)
            archive.thin([np.array([element[NUMBER] for element in held[pool]], np.int64) for pool in pools])


def _new_links(rule: _Rule, changed: set[Pool], time: int) -> list[_Found]:
    try:
        found = rule.new_links(changed)
    except RuleFailure as failure:
        rule.failure, rule.due = failure, DueFailure(time, failure)
        return []
    rule.violations += len(found)
    return found


def _found_no_row(shape: Shape, above: Bound, link: Mapping[Variable, Element]) -> Iterator[tuple[Quantifier, bool]]:
    """For the wording of a violation. These subtrees are grown again, because ECC and Con-C keep none."""
    if isinstance(shape, QuantifierShape) and isinstance(shape.term, Quantifier):
        if shape.term.variable not in link:
            if (not shape.deciding) in shape.usable:
                yield shape.term, Quantification(shape, above, shape.pool.rows.values()).truth is (not shape.deciding)
            return
        yield shape.term, False
        above = (*above, link[shape.term.variable])
    for part in shape.parts:
        yield from _found_no_row(part, above, link)
