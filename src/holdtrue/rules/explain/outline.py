"""The nodes that give a rule its value at one instant, as plain data with the records and values filled in."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from functools import reduce
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from holdtrue.core import counted
from holdtrue.expr import show_time, show_value
from holdtrue.rules.engine.results import Link
from holdtrue.rules.engine.witnesses import LATEST_ROWS
from holdtrue.rules.explain.world import TooLarge, World
from holdtrue.rules.findings.reasons import Reasons, Sentence, plain
from holdtrue.rules.language import terms
from holdtrue.rules.language.declarations import ITEM
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.questions import aggregates_in
from holdtrue.rules.language.terms import Aggregate, Quantifier, Term, Variable
from holdtrue.rules.reference.predicates import Bindings, Evaluation, NoValue
from holdtrue.tables import MICROSECOND, Row, from_micros

Entry: TypeAlias = dict[str, Any]
# The ways in which a formula has a value: for each set of a link's variables that it binds, the nodes that show it.
_Supports: TypeAlias = dict[frozenset[Variable], list[Entry]]
_UNBOUND = frozenset[Variable]()
_MOST_ROWS = 3
_USUAL_ROWS = 30_000  # about a second's work
_MOST_VISITS = 2_000_000  # where the engine cannot vouch for the answer
_MISSES_AMONG = 1000
_WORDS = {terms.Not: "not", terms.And: "and", terms.Or: "or", terms.Implies: "implies", terms.If: "if"}


class Outline:
    def __init__(self, formula: Formula, world: World) -> None:
        self._formula, self._world, self.reasons = formula, world, Reasons(formula, world.is_text)
        self._link: Link | None = None
        self._is_new = False
        self._spare = self._left = _MOST_VISITS  # rows: for all later evaluations, and what the last one left

    def of(self, link: Link, *, is_new: bool) -> Entry | None:
        """None if the rule no longer has that link. The engine vouches for a new one. Raises TooLarge."""
        if not (is_new or all(self._world.tables.has(variable, row) for variable, row in link.rows.items())):
            return None
        self._link, self._is_new, self._world.given = link, is_new, {}
        return next(iter(self._supports(self._formula.term, False, {}).get(frozenset(link.rows), ())), None)

    def of_the_rule(self) -> Entry | None:
        """The whole rule with examples of what is open or undecided, or None if that would take long."""
        self._link, self._world.given, self._world.budget = None, {}, 3 * _USUAL_ROWS
        with suppress(TooLarge):
            return self._entry(self._formula.term, {})
        return None

    def _supports(self, term: Term, wanted: bool, bound: Bindings) -> _Supports:
        assert self._link
        if isinstance(term, Quantifier) and wanted is not term.universal and term.variable.binds:
            if (row := self._link.rows.get(term.variable)) is None:
                return {}
            inner, (guard, body) = {**bound, term.variable: row}, term.args
            admitted = self._supports(guard, True, inner) if guard.args else {_UNBOUND: []}
            below = _together(admitted, self._supports(body, wanted, inner)) if admitted else {}
            return {
                variables | {term.variable}: [
                    _quantifier(term, wanted, None, [self._row(term, "binding", inner, each)])
                ]
                for variables, each in below.items()
            }
        if isinstance(term, Quantifier) or _is_leaf(term):
            return {_UNBOUND: [entry]} if (entry := self._unbound(term, wanted, bound)) else {}
        if isinstance(term, terms.If):
            test, *branches = term.args
            tests = [self._supports(test, side, bound) for side in (True, False)]
            chosen = ((each, branch) for each, branch in zip(tests, branches, strict=True) if each)
            found = _either(_together(each, self._supports(branch, wanted, bound)) for each, branch in chosen)
        else:
            options = [self._supports(arg, wanted is not isinstance(term, terms.Not), bound) for arg in term.args]
            needs_all = isinstance(term, terms.And | terms.Or) and isinstance(term, terms.And) is wanted
            found = reduce(_together, options, {_UNBOUND: []}) if needs_all else _either(options)
        return {variables: [_connective(term, wanted, children)] for variables, children in found.items()}

    def _unbound(self, term: Term, wanted: bool, bound: Bindings) -> Entry | None:
        """The node of a part that binds nothing, if it has the wanted value."""
        assert self._link
        world, witness = self._world, self._link.witness
        if self._is_new:
            world.budget = _USUAL_ROWS
            with suppress(TooLarge):
                return self._if_it_is(wanted, term, bound)
            if isinstance(term, Quantifier) and term.variable.binds:
                return self._searched(term, wanted, bound) if witness.found_no_row.get(term, True) else None
            if not term.quantified and all(part in witness.aggregates for part in aggregates_in(term)):
                world.given |= {part: witness.aggregates[part].value for part in aggregates_in(term)}
        world.budget = self._spare
        try:
            return self._if_it_is(wanted, term, bound)
        finally:
            self._spare = min(self._spare, self._left)

    def _if_it_is(self, wanted: bool, term: Term, bound: Bindings) -> Entry | None:
        try:
            truth = self._world.evaluate(term, bound).truth
        finally:
            self._left = self._world.budget
        if truth is not wanted:
            return None
        self._world.budget = _MOST_VISITS  # showing it takes no more than finding it did, apart from the misses
        return self._entry(term, bound)

    def _entry(self, term: Term, bound: Bindings) -> Entry:
        truth, _, possible = self._world.evaluate(term, bound)
        if isinstance(term, Quantifier):
            entry = self._searched(term, truth, bound) if truth is term.universal else self._found(term, truth, bound)
        elif _is_leaf(term):
            entry = self._predicate(term, truth, bound, is_open=truth is None and bool(possible))
        else:
            parts = [self._entry(arg, bound) for arg in term.args]
            if truth is not None and isinstance(term, terms.If):
                parts = [parts[0], parts[1 if parts[0]["truth"] else 2]]
            elif truth is not None and not isinstance(term, terms.Not):
                parts = [part for part in parts if part["truth"] is truth]
            entry = _connective(term, truth, parts)
        return entry | {"open": True} if truth is None and possible else entry

    def _found(self, term: Quantifier, truth: bool | None, bound: Bindings) -> Entry:
        """With the first rows that decide it or, if none does, that keep it open."""
        examples = []
        for inner in self._each(term, bound):
            outcomes = [self._world.evaluate(arg, inner) for arg in term.args]
            if truth is None:
                shows = True in outcomes[0].possible and (not term.universal) in outcomes[1].possible
            else:
                shows = outcomes[0].truth is True and outcomes[1].truth is truth
            examples += [inner] * shows
        notes = [f"and {len(examples) - _MOST_ROWS:,} more"] * (len(examples) > _MOST_ROWS)
        if truth is None:
            notes += self._until(term, bound) or ["its list is missing"] * (not (examples or term.variable.binds))
        children = [self._example(term, inner) for inner in examples[:_MOST_ROWS]]
        return _quantifier(term, truth, ", ".join(notes), children)

    def _example(self, term: Quantifier, inner: Bindings) -> Entry:
        return self._row(term, "binding", inner, [self._entry(part, inner) for part in _conditions(term)])

    def _each(self, term: Quantifier | Aggregate, bound: Bindings) -> Iterator[Bindings]:
        return ({**bound, term.variable: row} for row in self._world.rows(term, bound))

    def _until(self, term: Quantifier | Aggregate, bound: Bindings) -> list[str]:
        world, closing = self._world, term.closing
        if closing is None or not world.is_open(closing, bound):
            return []
        if closing.filled:
            return [f"its window fills until {show_time(world.first + MICROSECOND * closing.filled)}"] * bool(
                world.time
            )
        return [f"rows may come until {show_time(end) if (end := self._deadline(term, bound)) else 'the data ends'}"]

    def _deadline(self, term: Quantifier | Aggregate, bound: Bindings) -> datetime | None:
        limits = [Evaluation(bound, self._world).value(limit) for limit in term.closing.bounds] if term.closing else []
        with suppress(OverflowError):
            return from_micros(min(limits)) if limits and all(type(limit) is int for limit in limits) else None
        return None

    def _searched(self, term: Quantifier, truth: bool | None, bound: Bindings) -> Entry:
        """The node of a quantifier that no row decides."""
        world, window = self._world, term.variable.window
        if term.variable.binds:
            held = world.tables.positions(window)
            near = world.tables.with_equal_keys(term, Evaluation(bound, world))
            size, rows = len(held), world.tables.at(window, np.union1d(held[-_MISSES_AMONG:], near[-_MISSES_AMONG:]))
        else:
            size = len(rows := world.rows(term, bound))
        noun = "key" if window.keys else "row" if term.variable.binds else "item"
        if not size:
            return _quantifier(term, truth, f"{term.variable.window_name} is empty", [])
        each, budget, children = [{**bound, term.variable: row} for row in rows], world.budget, []
        note = f"no {'exception' if term.universal else 'match'} in {counted(size, noun)}"
        world.budget = min(budget, _USUAL_ROWS)
        with suppress(TooLarge):
            children = self._undecided(term, each) if term.universal else self._nearest_misses(term, each)
            note += f"; misses sought in {len(rows):,}" * (size > len(rows) and not term.universal)
        world.budget = budget
        return _quantifier(term, truth, note, children)

    def _undecided(self, term: Quantifier, each: Sequence[Bindings]) -> list[Entry]:
        """Where the whole rule is shown, the first rows that `all` has passed over for a missing value."""

        def is_undecided(inner: Bindings) -> bool:
            truths = [self._world.evaluate(arg, inner).truth for arg in term.args]
            return truths[0] is not False and truths[1] is not True

        return (
            []
            if self._link
            else [self._example(term, inner) for inner in islice(filter(is_undecided, each), _MOST_ROWS)]
        )

    def _nearest_misses(self, term: Quantifier, each: Sequence[Bindings]) -> list[Entry]:
        scores = [(*self._nearness(term, inner), index) for index, inner in enumerate(each)]
        nearest, entries = heapq.nlargest(_MOST_ROWS, scores), []
        for *_, index in [score for score in nearest if score[0]] or nearest[:1]:
            conditions = [self._entry(part, each[index]) for part in _conditions(term)]
            passed = sum(condition["truth"] is True for condition in conditions)
            detail = f"passes {passed} of {counted(len(conditions), 'condition')}"
            if [condition["kind"] for condition in conditions] == ["any"]:
                detail = "with the rows below"
            entries.append(self._row(term, "miss", each[index], conditions) | {"detail": detail})
        return entries

    def _nearness(self, term: Quantifier, inner: Bindings) -> tuple[float, list[float]]:
        """Among equals, an earlier condition counts for more, for it is usually the key."""
        passed = [self._share_passed(condition, inner) for condition in _conditions(term)]
        return sum(passed), passed

    def _share_passed(self, condition: Term, bound: Bindings) -> float:
        """An inner `any` that found no row counts for as much of itself as its nearest miss passes."""
        truth = self._world.evaluate(condition, bound).truth
        if isinstance(condition, Quantifier) and not condition.universal and truth is False:
            scores = (self._nearness(condition, inner) for inner in self._each(condition, bound))
            return max((total / max(len(each), 1) for total, each in scores), default=0)
        return truth is True

    def _predicate(self, term: Term, truth: bool | None, bound: Bindings, *, is_open: bool) -> Entry:
        on = Evaluation(bound, self._world)
        values = Sentence(term, None).on(on, None) if term.variables or term.aggregated else None
        earlier = [
            self._record(show(record), record.variable, row)
            for record in _earlier_records(term)
            if record.variable.binds and (row := on.row(record))
        ]
        is_look_up = isinstance(term, terms.Apply) and term.name == "found"  # its count is no value of the user's
        aggregates = [
            self._aggregate(each, bound, is_open) for each in aggregates_in(term.args[0] if is_look_up else term)
        ]
        return _node("predicate", show(term), truth, f"so far {values}" if is_open else values, [*earlier, *aggregates])

    def _aggregate(self, term: Aggregate, bound: Bindings, is_open: bool) -> Entry:
        world, variable = self._world, term.variable
        if self._link and term in world.given:
            summed = self._link.witness.aggregates[term]
            size, rows = summed.count, [row for n in summed.latest if (row := self._link.others[variable.source, n])]
        else:
            admitted = (inner for inner in self._each(term, bound) if world.evaluate(term.args[0], inner).truth)
            valued = ((inner[variable], Evaluation(inner, world).value(term.args[1])) for inner in admitted)
            rows = [row for row, value in valued if value is not None and type(value) is not NoValue]
            size = len(rows)
        value = world.aggregate(term, bound)
        shown = value.name if type(value) is NoValue else show_value(plain(value))
        notes = [f"{shown}, from {counted(size, 'row' if variable.binds else 'item')}"]
        notes += self._until(term, bound) if is_open else []
        has_records = variable.binds and not variable.window.keys and variable.source.role != "columns"
        notes += [f"the latest {LATEST_ROWS} are"] * (has_records and size > LATEST_ROWS)
        latest = [self._record(variable.name, variable, row) for row in rows[-LATEST_ROWS:] if has_records]
        return _node("aggregate", show(term), None, "; ".join(notes), latest)

    def _record(self, text: str, variable: Variable, row: Row) -> Entry:
        return _node("record", text, None, None, []) | {"binding": self.reasons.binding(variable, row)}

    def _row(self, term: Quantifier, kind: str, inner: Bindings, children: list[Entry]) -> Entry:
        variable, row = term.variable, inner[term.variable]
        entry = _node(kind, variable.name, None, None, children)
        if keys := variable.window.keys:
            values = list(map(plain, self._world.tables.key(variable.source, row, keys.parts[: keys.shown]) or ()))
            return entry | {"text": ", ".join(keys.labels), "value": values[0] if len(values) == 1 else tuple(values)}
        return entry | (
            {"binding": self.reasons.binding(variable, row)} if variable.binds else {"value": row.record[ITEM]}
        )


def _is_leaf(term: Term) -> bool:
    """Any other term is a node with its operands below it, so that the tree shows which comparison failed."""
    if type(term) not in _WORDS:
        return True
    if isinstance(term, terms.Not) and isinstance(term.args[0], terms.IsNone | terms.Same | terms.Lacks):
        return True
    return isinstance(term, terms.If) and not term.quantified and isinstance(term.args[2], terms.Field)


def _conditions(term: Quantifier) -> Iterator[Term]:
    def parts(each: Term) -> Iterator[Term]:
        if type(each) is terms.And:
            yield from (part for arg in each.args for part in parts(arg))
        elif not isinstance(each, terms.Within):
            yield each

    return (part for arg in term.args for part in parts(arg))


def _earlier_records(term: Term) -> list[terms.Whole]:
    """Those that `previous` gives it, outside its aggregates."""
    if isinstance(term, terms.Field | terms.Whole):
        named = term.wording.parts[0] if term.wording and term.wording.parts else term
        return [named if isinstance(named, terms.Whole) else terms.Whole(term.variable, term.steps)] * bool(term.steps)
    inner = () if isinstance(term, Aggregate) else term.args
    return list(dict.fromkeys(record for arg in inner for record in _earlier_records(arg)))


def _together(first: _Supports, second: _Supports) -> _Supports:
    return {a | b: [*nodes, *more] for a, nodes in first.items() for b, more in second.items()}


def _either(options: Iterable[_Supports]) -> _Supports:
    merged: _Supports = {}
    for supports in options:
        for variables, nodes in supports.items():
            merged[variables] = [*merged.get(variables, ()), *nodes]
    return merged


def _call(term: Term) -> str | None:
    return f"in {show(term)}" if term.wording else None


def _connective(term: Term, truth: bool | None, children: list[Entry]) -> Entry:
    if type(term) is terms.And and len(term.args) == 1 and not term.wording:
        return children[0]
    return _node(_WORDS[type(term)], _WORDS[type(term)], truth, _call(term), children)


def _quantifier(term: Quantifier, truth: bool | None, note: str | None, children: list[Entry]) -> Entry:
    kind, variable = "all" if term.universal else "any", term.variable
    names = ", ".join(variable.window.keys.labels) if variable.window.keys else variable.name
    detail = ", ".join(filter(None, [_call(term), note]))
    return _node(kind, f"{kind}(... for {names} in {variable.window_name})", truth, detail or None, children)


def _node(kind: str, text: str, truth: bool | None, detail: str | None, children: list[Entry]) -> Entry:
    return {"kind": kind, "text": text, "truth": truth, "detail": detail, "children": children}
