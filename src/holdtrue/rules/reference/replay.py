"""Every rule, evaluated from scratch at every instant."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import product
from typing import Any, NamedTuple, TypeAlias

from msgspec import Struct

from holdtrue.rules.language import terms
from holdtrue.rules.language.aggregates import NoRows, aggregate_of
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.questions import aggregates_in, too_low
from holdtrue.rules.language.record import items_in
from holdtrue.rules.language.terms import Aggregate, Closing, Step, Term, Variable, walk
from holdtrue.rules.reference.predicates import NOT_A_NUMBER, RAISED, UNDECIDED, Bindings, Evaluation, NoValue
from holdtrue.rules.reference.tables import Tables, time_of
from holdtrue.tables import MICROSECOND, Row, from_micros, to_micros

Link: TypeAlias = frozenset[tuple[Variable, Hashable]]  # each variable with its row number, or its key
_NO_BINDINGS: Link = frozenset()


class Violation(Struct, frozen=True):
    time: datetime | None
    rule: str
    rows: tuple[tuple[str, int], ...]  # sorted by variable name
    keys: tuple[tuple[str, Any], ...] = ()


class Outcome(NamedTuple):
    truth: bool | None
    links: set[Link]
    possible: frozenset[bool]  # what the truth is, or while it is open, may still become


def _decided(truth: bool | None, links: set[Link] | None = None) -> Outcome:
    if truth is None:
        return Outcome(None, set(), frozenset())
    return Outcome(truth, links or {_NO_BINDINGS}, frozenset({truth}))


_OPEN = Outcome(None, set(), frozenset({True, False}))


def replay(
    formulas: Sequence[Formula], data: Mapping[Source, Sequence[Row]], until: datetime | None = None
) -> Iterator[Violation]:
    tables = Tables(data)
    times = {time_of(source, row) for source, rows in data.items() if source.timed for row in rows}
    first, last = (min(times), max([*times, until] if until else times)) if times else (None, None)
    reported: dict[Formula, set[Link]] = {formula: set() for formula in formulas}
    for instant in _instants(formulas, tables, times, first, last):
        for formula in formulas:
            links = _links(formula, tables, instant, first, last)
            is_warming = first and instant < first + MICROSECOND * formula.options.warmup
            lasting = {link for link in reported[formula] | links if any(variable.timed for variable, _ in link)}
            if not is_warming:
                found = [_violation(instant, formula, link) for link in links - reported[formula]]
                yield from sorted(found, key=lambda violation: (violation.rows, repr(violation.keys)))
            reported[formula] = lasting if is_warming else lasting | links


def _links(formula: Formula, tables: Tables, instant: Any, first: Any, last: Any) -> set[Link]:
    turns: list[int | None] = [None]
    if formula.takes_ties_in_turn:
        window = formula.variables[0].window
        turns += [n for n, row in enumerate(tables.admitted(window), 1) if time_of(window.source, row) == instant]
    outcomes = (Instant(tables, instant, first, last, turn).evaluate(formula.term, {}) for turn in turns)
    return {link for outcome in outcomes if outcome.truth is False for link in outcome.links}


def _violation(instant: Any, formula: Formula, link: Link) -> Violation:
    rows: list[Any] = [(variable.name, row) for variable, row in link if not variable.window.keys]
    keys: list[Any] = [(variable.name, key) for variable, key in link if variable.window.keys]
    return Violation(instant, formula.name, tuple(sorted(rows)), tuple(sorted(keys, key=repr)))


def _instants(formulas: Sequence[Formula], tables: Tables, times: set[Any], first: Any, last: Any) -> list[Any]:
    if not times:
        return [None]
    times = times | {last, *(first + MICROSECOND * formula.options.warmup for formula in formulas)}
    for term in (term for formula in formulas for term in walk(formula.term)):
        if isinstance(term, terms.Quantifier | Aggregate):
            source, extent = term.variable.source, term.variable.window.extent
            for row in tables.rows(source) if extent.length else ():
                times |= {time_of(source, row) + MICROSECOND * (age or 0) for age in (extent.after, extent.reach)}
            times |= {first + MICROSECOND * term.closing.filled} if term.closing and term.closing.filled else set()
            for bound in term.closing.bounds if term.closing else ():
                variables = list(bound.variables)
                for rows in product(*(tables.rows(variable.source) for variable in variables)):
                    limit = Evaluation(dict(zip(variables, rows, strict=True)), tables).value(bound)
                    times |= {from_micros(limit)} if type(limit) is int and limit <= to_micros(last) else set()
    return sorted(time for time in times if first <= time <= last)


class Instant:
    """The truth of formulas at one time, in a run from `first` to `last`."""

    def __init__(self, tables: Tables, time: Any, first: Any, last: Any, arrived: int | None = None) -> None:
        self._tables, self._time, self._first, self._last, self._arrived = tables, time, first, last, arrived
        self._held: dict[terms.Window, list[Row]] = {}
        self.is_text = tables.is_text

    def earlier(self, variable: Variable, row: Row, steps: Sequence[Step]) -> Row | None:
        return self._tables.earlier(variable, row, steps)

    def rows(self, term: terms.Quantifier | Aggregate, bound: Bindings) -> list[Row]:
        """The rows that its window holds. A subclass may leave out some that cannot count."""
        variable = term.variable
        if variable.window not in self._held:
            self._held[variable.window] = self._tables.held(variable.window, self._time, self._arrived)
        return self._held[variable.window]

    def is_open(self, closing: Closing | None, bound: Bindings) -> bool:
        if closing is None or (closing.provided and not Evaluation(bound, self).truth(closing.provided)):
            return False
        if self._time is None:
            return bool(closing.filled)
        if closing.filled:
            return bool(self._time < self._first + MICROSECOND * closing.filled)
        limits = [Evaluation(bound, self).value(limit) for limit in closing.bounds] or [to_micros(self._last)]
        return all(type(limit) is int and to_micros(self._time) < limit for limit in limits)

    def aggregate(self, term: Aggregate, bound: Bindings) -> Any:
        guard, element, *default = term.args
        if (gap := self._without_list(guard, bound)) is not None:
            return gap
        rows = ({**bound, term.variable: row} for row in self.rows(term, bound))
        values = [Evaluation(inner, self).value(element) for inner in rows if self.evaluate(guard, inner).truth]
        try:
            result = aggregate_of(
                term.function, [v for v in values if v is not None and type(v) is not NoValue], term.share
            )
        except NoRows:
            return Evaluation(bound, self).value(default[0]) if default else UNDECIDED
        except (ArithmeticError, TypeError, ValueError):
            return RAISED
        return NOT_A_NUMBER if result != result else result

    def _without_list(self, guard: Term, bound: Bindings) -> NoValue | None:
        """A question about a list that is missing is undecided."""
        for test in guard.args:
            if (
                isinstance(test, terms.Within)
                and items_in(found := Evaluation(bound, self).value(test.args[2])) is None
            ):
                return UNDECIDED if found is None or type(found) is NoValue else RAISED
        return None

    def _has_open_aggregate(self, test: Term, bound: Bindings) -> bool:
        for term in aggregates_in(test):
            if term.closing and not term.closing.filled and self.is_open(term.closing, bound):
                return True
            for inner in ({**bound, term.variable: row} for row in self.rows(term, bound)):
                guard = self.evaluate(term.args[0], inner)
                if guard.truth is None and True in guard.possible:
                    return True
                if guard.truth and self._has_open_aggregate(term.args[1], inner):
                    return True
        return False

    def evaluate(self, term: Term, bound: Bindings) -> Outcome:
        if not (term.quantified or term.aggregated):
            return _decided(Evaluation(bound, self).truth(term))
        match term:
            case terms.Not(args=(operand,)):
                return _negated(self.evaluate(operand, bound))
            case terms.And() | terms.Or():
                return _combined(isinstance(term, terms.Or), [self.evaluate(arg, bound) for arg in term.args])
            case terms.If(args=(test, yes, no)):
                chooser = self.evaluate(test, bound)
                options = [self.evaluate(yes if side else no, bound) for side in chooser.possible]
                if chooser.truth is None:
                    return Outcome(None, set(), frozenset[bool]().union(*(option.possible for option in options)))
                return options[0]._replace(links=_joined([chooser.links, options[0].links]))
            case terms.Quantifier():
                return self._quantified(term, bound)
        evaluation = Evaluation(bound, self)
        if self._has_open_aggregate(term, bound) or any(
            self.is_open(closing, bound) and evaluation.truth(low) for closing, low in too_low(term)
        ):
            return _OPEN
        return _decided(evaluation.truth(term))

    def _quantified(self, term: terms.Quantifier, bound: Bindings) -> Outcome:
        (guard, body), variable, deciding = term.args, term.variable, not term.universal
        if self._without_list(guard, bound) is not None:
            return _decided(None)
        links: set[Link] = set()
        is_open = self.is_open(term.closing, bound)
        for row in self.rows(term, bound):
            inner = {**bound, variable: row}
            if True in (admitted := self.evaluate(guard, inner)).possible:
                outcome = self.evaluate(body, inner)
                is_open |= deciding in outcome.possible
                if admitted.truth and outcome.truth is deciding:
                    binding = frozenset({(variable, self._identity(variable, row))})
                    links |= _joined([{binding}, admitted.links, outcome.links]) if variable.binds else {_NO_BINDINGS}
        return _decided(deciding, links) if links else _OPEN if is_open else _decided(term.universal)

    def _identity(self, variable: Variable, row: Row) -> Hashable:
        if (keys := variable.window.keys) is None:
            return row.number
        values = self._tables.key(variable.source, row, keys.parts[: keys.shown]) or []
        return values[0] if keys.shown == 1 else tuple(values)


def _negated(outcome: Outcome) -> Outcome:
    truth, links, possible = outcome
    return Outcome(None if truth is None else not truth, links, frozenset(not value for value in possible))


def _combined(decisive: bool, outcomes: list[Outcome]) -> Outcome:
    if deciding := [outcome.links for outcome in outcomes if outcome.truth is decisive]:
        return _decided(decisive, set().union(*deciding))
    if all(outcome.truth is not None for outcome in outcomes):
        return _decided(not decisive, _joined([outcome.links for outcome in outcomes]))
    possible = {decisive} if any(decisive in outcome.possible for outcome in outcomes) else set()
    possible |= {not decisive} if all((not decisive) in outcome.possible for outcome in outcomes) else set()
    return Outcome(None, set(), frozenset(possible))


def _joined(choices: list[set[Link]]) -> set[Link]:
    return {_NO_BINDINGS.union(*links) for links in product(*choices)}
