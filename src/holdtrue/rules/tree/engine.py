"""The tree checkers as an engine: it replays the changes of the windows, and checks at each instant."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from time import perf_counter
from typing import TypeAlias

import numpy as np
from msgspec import field

from holdtrue.core import Workers
from holdtrue.rules.engine.results import Link, Links, Met, Raised, RuleState, Stats
from holdtrue.rules.engine.rule_run import Counter, met_by
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.windows import WindowRows
from holdtrue.rules.engine.witnesses import Witness
from holdtrue.rules.kernels.gaps import DueFailure, RuleFailure
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Closing, Quantifier, Term, Variable, Window
from holdtrue.rules.plan.conditions import TooManyBranches
from holdtrue.rules.plan.planner import plan
from holdtrue.rules.tree.checker import Method, TreeChecker
from holdtrue.rules.tree.links import Bindings
from holdtrue.rules.tree.nodes import Quantification
from holdtrue.rules.tree.paper_language import in_paper_language
from holdtrue.rules.tree.shapes import (
    NUMBER,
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
_Found: TypeAlias = tuple[bool, Bindings]
# Its time, the number of the row whose arrival causes it, the pool, and an element that enters or a row that leaves.
_Change: TypeAlias = tuple[int, int, Pool, Element | int]


class _Rule(RuleState, eq=False, kw_only=True):
    checker: TreeChecker
    variables: list[Variable]  # the formula's, and those that stand for open questions
    pools: list[Pool]  # for each variable
    counters: list[Counter]
    reported: set[_Found] = field(default_factory=set)  # those that bind a record with a time
    passing: set[_Found] = field(default_factory=set)  # the others, as of the last check
    next_sweep: int = _SLACK
    not_yet_due: dict[Variable, int] = field(default_factory=dict)

    def met(self) -> dict[Variable, Met]:
        return met_by(self.counters, lambda variable: self.not_yet_due.get(variable, 0))

    def new_links(self, changed: set[Pool]) -> list[_Found]:
        value, links = self.checker.check(changed)
        unreported = {(value, tuple(sorted(link.bindings))) for link in links} - self.reported
        new, variables = unreported - self.passing, self.variables
        self.passing = {found for found in unreported if not any(variables[v].source.timed for v, _ in found[1])}
        self.reported |= new - self.passing
        if len(self.reported) > self.next_sweep:  # a link cannot return once one of its rows has left
            self.reported = {f for f in self.reported if all(row in self.pools[v].rows for v, row in f[1])}
            self.next_sweep = 2 * len(self.reported) + _SLACK
        return [found for found in new if found[1] or self.formula.keeps_empty_links]

    def elements(self, bindings: Bindings) -> dict[Variable, Element]:
        pairs = ((self.variables[v], self.pools[v].rows[number]) for v, number in bindings)
        return dict(sorted(pairs, key=lambda pair: pair[0].name))


class TreeEngine:
    """`limit` is the most links to hand out for each rule. Terms that are `is_predicate` are the leaves."""

    def __init__(
        self,
        formulas: Sequence[Formula],
        method: Method,
        state: State | None = None,
        *,
        limit: int | None = None,
        is_predicate: Callable[[Term], bool] = has_no_quantifier,
    ) -> None:
        self.state = state or State((), "never", Workers(1))
        self._windows, self._limit = WindowRows(self.state), limit
        self._pools: dict[tuple[Window, bool], Pool] = {}  # by whether ties enter in turn
        self._open: dict[Closing, Pool] = {}  # each holds one row for as long as its question is open
        self.stats = Stats(truth_seconds=0, link_seconds=0)
        self.rules = [self._rule(formula, method, is_predicate) for formula in formulas]
        for (window, _), pool in self._pools.items():
            self._windows.declare(window, pool.columns)
        self._horizon: int | None = None
        self._begin = -FOREVER

    def _rule(self, formula: Formula, method: Method, is_predicate: Callable[[Term], bool]) -> _Rule:
        def pool_of(variable: Variable) -> Pool:
            if isinstance(variable.origin, Closing):
                return self._open.setdefault(variable.origin, Pool())
            return self._pools.setdefault((variable.window, formula.takes_ties_in_turn), Pool())

        plain = in_paper_language(formula)
        checker = TreeChecker(
            shape_of(plain, pool_of, is_predicate), method, self.stats, keeps_empty_links=plain.keeps_empty_links
        )
        try:
            tallies = (
                [tally for branch in plan(formula) for tally in branch.tallies] if formula.keeps_empty_links else []
            )
        except TooManyBranches:
            tallies = []
        counters = [Counter(self.state, tally) for tally in tallies]
        return _Rule(
            formula,
            checker=checker,
            variables=plain.variables,
            pools=list(map(pool_of, plain.variables)),
            counters=counters,
        )

    def add(self, source: Source, batch: Batch) -> None:
        self.state.add(source, batch)
        for rule in self.rules:
            windows = {v.window: v for v in rule.formula.variables if v.window in self._windows.stores}
            rule.take_faults(
                [(v, each) for w, v in windows.items() for each in self._windows.stores[w].faults.values()], self.state
            )
        self.state.forget_faults()

    def resume(self, instant: int, decided_before: Mapping[str, int]) -> None:
        self._begin = instant

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Link]:
        for time, rule, found in self._checks(start, horizon, is_last):
            found.sort(key=lambda each: [(variable.name, element[NUMBER]) for variable, element in each[1].items()])
            for _, bound, witness in found[: None if self._limit is None else self._limit - rule.shown]:
                rule.shown += 1
                rows = {v: self.state.inboxes[v.source].archive.row(element[NUMBER]) for v, element in bound.items()}
                yield Link(time, rule, rows, witness)

    def step(self, start: int, horizon: int) -> Iterator[Links]:
        for time, rule, found in self._checks(start, horizon, is_last=False):
            for value, bound, _ in found:
                yield Links(
                    rule, value, np.array([time]), {v: np.array([element[NUMBER]]) for v, element in bound.items()}
                )

    def _checks(
        self, start: int, horizon: int, is_last: bool
    ) -> Iterator[tuple[int, _Rule, list[tuple[bool, dict[Variable, Element], Witness]]]]:
        if self._horizon is not None and horizon <= self._horizon and not is_last:
            return
        is_first, first, start = self._horizon is None, start, max(start, self._begin)
        if horizon <= start:
            return
        changes = sorted(self._changes(first, horizon, is_last), key=itemgetter(0, 1))
        changes = [(max(time, start), *rest) for time, *rest in changes]  # type: ignore[misc]
        instants = {time: list(own) for time, own in groupby(changes, itemgetter(0))}
        for time, own in ({start: instants.get(start, []), **instants} if is_first else instants).items():
            for rule in self.rules:
                rule.fail_if_due_before(time + 1)
            found = self._check(time, own, everything=is_first and time == start)
            yield from ((time, rule, links) for rule, links in found.items() if links)
        self._horizon = horizon
        for rule in self.rules:
            rule.fail_if_due_before(horizon)
            self._count(rule, horizon, is_last)
        self._windows.forget_the_dead(horizon - 1)

    def _count(self, rule: _Rule, horizon: int, is_last: bool) -> None:
        for variable in (v for v in rule.formula.variables if v.window.extent.after and not v.window.counts_changes):
            rule.not_yet_due[variable] = int((self._windows.lifetimes(variable.window)[0] >= horizon).sum())
        for predicate in predicates_of(rule.checker.shape):
            for fault in predicate.faults:
                rule.note_raised(Raised(0, {}, fault.failure()))
            rule.raised += predicate.raised
            predicate.raised, predicate.faults = 0, []
        if (
            is_last
            and not rule.failure
            and (filling := {pool for pool in self._open.values() if pool.rows} & set(rule.pools))
        ):
            held = {pool: pool.rows.copy() for pool in filling}
            for pool in filling:
                pool.remove(0)
            rule.open_questions = len(_new_links(rule, filling, horizon - 1))
            for pool, rows in held.items():
                pool.settle()
                pool.rows = rows

    def _changes(self, start: int, horizon: int, is_last: bool) -> Iterator[_Change]:
        since = -FOREVER if self._horizon is None else self._horizon
        self._windows.settle()
        for closing, pool in self._open.items():
            closes = start + closing.filled if closing.filled else horizon - 1 if is_last else FOREVER
            yield from [(start, 0, pool, (0, 0))] * (self._horizon is None and closes > start)
            yield from [(closes, 0, pool, 0)] * (min(since, horizon - 1) <= closes < horizon)
        for (window, _), pool in self._pools.items():
            store, (born, died) = self._windows.stores[window], self._windows.lifetimes(window)
            entering = np.flatnonzero((born >= since) & (born < horizon))
            numbers, *cells = self._windows.cells(window, entering, pool.columns)
            for time, element in zip(born[entering].tolist(), zip(numbers, numbers, *cells, strict=True), strict=True):
                yield max(time, start), element[NUMBER], pool, element
            for row in np.flatnonzero((died >= since) & (died < horizon)).tolist():
                is_ousted = store.ousted and store.ousted_by and store.ousted.view[row] == died[row]
                cause = (
                    store.ousted_by.view[row] if is_ousted and store.ousted_by else FOREVER * (died[row] == born[row])
                )
                yield int(died[row]), cause, pool, store.numbers.values.view[row]

    def _check(
        self, time: int, changes: list[_Change], *, everything: bool
    ) -> dict[_Rule, list[tuple[bool, dict[Variable, Element], Witness]]]:
        found: dict[_Rule, list[tuple[bool, dict[Variable, Element], Witness]]] = {rule: [] for rule in self.rules}
        in_turn = {pool for (_, turns), pool in self._pools.items() if turns}
        own = (change for change in changes if change[2] in in_turn)
        rounds = [list(turn) for _, turn in groupby(own, itemgetter(1))]
        began, is_due = perf_counter(), False
        for number, part in enumerate([[change for change in changes if change[2] not in in_turn], *rounds]):
            for _, _, pool, change in part:
                pool.remove(change) if isinstance(change, int) else pool.add(change)
            changed = {pool for _, _, pool, _ in part if pool.added or pool.removed}
            for rule in self.rules:
                if not rule.failure and ((everything and not number) or not changed.isdisjoint(rule.pools)):
                    links, is_due = _new_links(rule, changed, time), True
                    rule.violations += len(links)
                    for value, bound in ((value, rule.elements(bindings)) for value, bindings in links):
                        no_row = (
                            dict(_found_no_row(rule.checker.shape, (), bound)) if rule.formula.keeps_empty_links else {}
                        )
                        found[rule].append((value, bound, Witness(no_row)))
            for pool in changed:
                pool.settle()
        if is_due:
            self.stats.count_step(perf_counter() - began)
        return found


def _new_links(rule: _Rule, changed: set[Pool], time: int) -> list[_Found]:
    try:
        return rule.new_links(changed)
    except RuleFailure as failure:
        rule.failure, rule.due = failure, DueFailure(time, failure)
        return []


def _found_no_row(shape: Shape, above: Bound, link: Mapping[Variable, Element]) -> Iterator[tuple[Term, bool]]:
    """Which quantifiers found no row, for a reason. These subtrees are grown again, because ECC and Con-C keep none."""
    if isinstance(shape, QuantifierShape) and isinstance(shape.term, Quantifier):
        written = (
            shape.term.wording.parts[0] if shape.term.wording and shape.term.wording.template == "{0}" else shape.term
        )
        if shape.term.variable not in link:
            if (not shape.deciding) in shape.usable:
                yield written, Quantification(shape, above, shape.pool.rows.values()).truth is (not shape.deciding)
            return
        yield written, False
        above = (*above, link[shape.term.variable])
    for part in shape.parts:
        yield from _found_no_row(part, above, link)
