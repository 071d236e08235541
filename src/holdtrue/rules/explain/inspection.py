"""Finding the violations of one instant, and growing a tree for each.

The compiled engine finds the links. A tree then binds each variable of a link to that link's row alone, so only the
quantifiers that no row decides range over whole windows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from holdtrue.core import Workers
from holdtrue.expr import show_time
from holdtrue.rules.engine.results import Link, LinkFinder, Met, RuleState
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.windows import WindowRows
from holdtrue.rules.explain.outline import Outline, is_condition
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Quantifier, Variable
from holdtrue.rules.tree.links import LinkMaker
from holdtrue.rules.tree.nodes import grow
from holdtrue.rules.tree.paper_language import refuse_new_forms
from holdtrue.rules.tree.policies import POLICIES
from holdtrue.rules.tree.shapes import NUMBER, POSITION, Element, Pool, QuantifierShape, Shape, shape_of, tree_size
from holdtrue.tables import Batch, Row, from_micros

_USUAL_NODES = 300_000  # about a second's work
_MOST_NODES = 5_000_000


@dataclass(eq=False, kw_only=True)
class _Inspected(RuleState):
    checked: RuleState

    def met(self) -> dict[Variable, Met]:
        return self.checked.met()


class Inspection:
    """It wraps an engine with one rule. Without an instant `at`, it takes that of the first new violation."""

    def __init__(self, engine: LinkFinder, at: int | None, limit: int, is_known: Callable[[Link], bool]) -> None:
        self._engine, self.at, self._limit, self._is_known = engine, at, limit, is_known
        self.known = 0
        self._formula = engine.rules[0].formula
        self.rules, self.stats = [_Inspected(self._formula, checked=engine.rules[0])], engine.stats
        self.has_more = False
        refuse_new_forms(self._formula)
        self._windows = WindowRows(State((), "auto", Workers(1)))
        self._candidates: list[Link] = []  # whatever is false at `at` has been reported by then
        self._done = False
        self._pools = {variable: Pool() for variable in self._formula.variables}
        self._shape = shape_of(self._formula, self._pools.__getitem__, is_condition)
        for variable, pool in self._pools.items():
            self._windows.declare(variable.window, pool.columns)
        self._whole_windows: dict[Variable, dict[int, Element]] = {}

    def add(self, source: Source, batch: Batch) -> None:
        if self._done:
            return
        self._engine.add(source, batch)
        self._windows.state.add(source, batch)

    def resume(self, instant: int, decided_before: Mapping[str, int]) -> None:
        self._engine.resume(instant, decided_before)

    def advance(self, start: int, horizon: int, *, is_last: bool = False) -> Iterator[Link]:
        if self._done:
            return
        for link in self._engine.advance(
            start,
            horizon if self.at is None else min(horizon, self.at + 1),
            is_last=is_last and (self.at is None or horizon <= self.at + 1),
        ):
            if self._is_known(link):
                self.known += 1
                continue
            self.at = link.time if self.at is None else self.at
            if link.time > self.at:
                break
            self._candidates.append(link)
        rule, checked = self.rules[0], self._engine.rules[0]
        rule.raised, rule.first_raised, rule.open_questions = (
            checked.raised,
            checked.first_raised,
            checked.open_questions,
        )
        if self.at is None or checked.failed_at is None or checked.failed_at <= self.at:
            rule.failure, rule.due = checked.failure, checked.due
        self._done = self.at is not None and self.at < horizon
        self._forget_the_dead(horizon if self.at is None else min(horizon, self.at))
        if self._done:
            trees = self._trees()
            for link in islice(trees, self._limit):
                rule.violations += 1
                yield link
            self.has_more = next(trees, None) is not None

    def _forget_the_dead(self, time: int) -> None:
        self._windows.settle()
        self._windows.forget_the_dead(time)
        stores = self._windows.stores.items()
        needed = {
            window: store.cells(store.numbers)[self._windows.lifetimes(window)[1] > time] for window, store in stores
        }
        for variable in self._formula.variables if self._candidates else ():
            numbers = [link.rows[variable].number for link in self._candidates if variable in link.rows]
            alive = iter(np.isin(numbers, needed[variable.window]).tolist())
            self._candidates = [link for link in self._candidates if variable not in link.rows or next(alive)]

    def _trees(self) -> Iterator[Link]:
        """The latest violations come first."""
        distinct = {tuple((v.name, row.number) for v, row in link.rows.items()): link for link in self._candidates}
        rule, inboxes = self.rules[0], self._windows.state.inboxes

        def row_of(variable: Variable, element: Element) -> Row:
            return inboxes[variable.source].archive.row(element[NUMBER])

        for link in sorted(distinct.values(), key=lambda link: -link.time):
            for variable, pool in self._pools.items():
                own = variable in link.rows
                pool.rows = self._rows(variable, link.rows[variable].number) if own else self._whole_window(variable)
            left_out = self._cut_down(link) if link.time == self.at else {}
            if tree_size(self._shape) > _MOST_NODES:
                rule.failure = rule.failure or _too_large(link, self.at)
                continue
            root = grow(self._shape)
            if isinstance(root.truth, RuleFailure):
                rule.failure = rule.failure or root.truth
            elif root.truth is False:
                POLICIES["mg"].generate([root], LinkMaker(keeps_empty_links=True))
                for found in root.links or ():
                    if {self._formula.variables[index] for index, _ in found.bindings} == link.rows.keys():
                        yield replace(link, rule=rule, tree=Outline(link, row_of, left_out).of(root, found))
                        break

    def _cut_down(self, link: Link) -> dict[Variable, int]:
        """Where the engine has just found no row, the tree needs only enough of them to show misses."""
        left_out = {}
        for shape, quantifier in _unbound(self._shape, link):
            rows = shape.pool.rows
            room = _USUAL_NODES // (1 + sum(map(tree_size, shape.parts)))
            if len(rows) > room and link.witness.found_no_row.get(quantifier, True):
                shape.pool.rows = dict(islice(rows.items(), len(rows) - room, None))
                left_out[quantifier.variable] = len(rows) - room
        return left_out

    def _whole_window(self, variable: Variable) -> dict[int, Element]:
        if variable not in self._whole_windows:
            self._whole_windows[variable] = self._rows(variable, None)
        return self._whole_windows[variable]

    def _rows(self, variable: Variable, number: int | None) -> dict[int, Element]:
        (born, died), store = self._windows.lifetimes(variable.window), self._windows.stores[variable.window]
        held = (born <= self.at) & (died > self.at) & (number is None or store.cells(store.numbers) == number)
        numbers, *cells = self._windows.cells(variable.window, np.flatnonzero(held), self._pools[variable].columns)
        return {element[POSITION]: element for element in zip(numbers, numbers, *cells, strict=True)}


def _unbound(shape: Shape, link: Link) -> Iterator[tuple[QuantifierShape, Quantifier]]:
    """The outermost quantifiers whose variables the link does not bind."""
    term = shape.term
    if isinstance(shape, QuantifierShape) and isinstance(term, Quantifier) and term.variable not in link.rows:
        yield shape, term
    else:
        yield from (found for part in shape.parts for found in _unbound(part, link))


def _too_large(link: Link, at: int | None) -> RuleFailure:
    advice = None if link.time == at else f"try when it was reported: --at {show_time(from_micros(link.time))}"
    return RuleFailure(f"the tree of a violation would have more than {_MOST_NODES:,} nodes", None, advice)
