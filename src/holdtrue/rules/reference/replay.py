"""Every rule, evaluated from scratch at every instant."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Any, TypeAlias

from holdtrue.rules.language import terms
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Term, Window, any_row
from holdtrue.rules.reference.predicates import Bindings, Evaluation, NoValue
from holdtrue.tables import MICROSECOND, Row, field_of

Link: TypeAlias = frozenset[tuple[terms.Variable, int]]
Outcome: TypeAlias = tuple[bool | None, set[Link]]
_NO_BINDINGS: Link = frozenset()


@dataclass(frozen=True, slots=True)
class Violation:
    time: datetime | None
    rule: str
    rows: tuple[tuple[str, int], ...]  # sorted by variable name


def replay(
    formulas: Sequence[Formula], data: Mapping[Source, Sequence[Row]], until: datetime | None = None
) -> Iterator[Violation]:
    windows = {variable.window for formula in formulas for variable in formula.variables}
    admitted = {window: _admitted(window, data[window.source]) for window in windows}
    reported: dict[Formula, set[Link]] = {formula: set() for formula in formulas}
    for instant in _instants(windows, data, until):
        held = {window: _held(window, rows, instant) for window, rows in admitted.items()}
        for formula in formulas:
            holds, links = _evaluate(formula.term, {}, held)
            links = links if holds is False else set()
            new = (tuple(sorted((v.name, row) for v, row in link)) for link in links - reported[formula])
            yield from (Violation(instant, formula.name, rows) for rows in sorted(new))
            lasting = {link for link in reported[formula] if any(variable.source.timed for variable, _ in link)}
            reported[formula] = lasting | links


def _time(source: Source, row: Row) -> Any:
    return field_of(row.record, source.schema.time or "")


def _instants(windows: set[Window], data: Mapping[Source, Sequence[Row]], until: datetime | None) -> list[Any]:
    if not any(source.timed for source in data):
        return [None]
    times = {_time(source, row) for source, rows in data.items() if source.timed for row in rows}
    if not times:
        return []
    first, last = min(times), max([*times, until] if until else times)
    for window in windows:
        for row in data[window.source] if window.extent.length else ():
            entry = _time(window.source, row) + MICROSECOND * window.extent.after
            times |= {entry, entry + MICROSECOND * (window.extent.length or 0)}
    return sorted(time for time in times if first <= time <= last)


def _about(window: Window, row: Row) -> Evaluation:
    return Evaluation({any_row(window.source): row})


def _admitted(window: Window, rows: Sequence[Row]) -> list[Row]:
    """Those that pass `where`, by time and then by arrival."""
    passed = [row for row in rows if window.where is None or _about(window, row).truth(window.where)]
    return sorted(passed, key=lambda row: _time(window.source, row)) if window.source.timed else passed


def _held(window: Window, rows: list[Row], instant: Any) -> list[Row]:
    if not window.source.timed:
        return rows
    delay = MICROSECOND * window.extent.after
    rows = [row for row in rows if _time(window.source, row) + delay <= instant]
    if window.extent.last:
        keys = [_about(window, row).value(window.per) if window.per else 0 for row in rows]
        rows = [
            row
            for index, (row, key) in enumerate(zip(rows, keys, strict=True))
            if not isinstance(key, NoValue) and keys[index:].count(key) <= window.extent.last
        ]
    if window.extent.length:
        rows = [row for row in rows if instant < _time(window.source, row) + delay + MICROSECOND * window.extent.length]
    return rows


def _evaluate(term: Term, bound: Bindings, held: Mapping[Window, list[Row]]) -> Outcome:
    if not term.quantified:
        known = Evaluation(bound).truth(term)
        return known, set() if known is None else {_NO_BINDINGS}
    match term:
        case terms.Not(args=(operand,)):
            return _negated(_evaluate(operand, bound, held))
        case terms.And() | terms.Or():
            return _combined(isinstance(term, terms.Or), [_evaluate(arg, bound, held) for arg in term.args])
        case terms.If(args=(test, yes, no)):
            chosen, reasons = _evaluate(test, bound, held)
            known, links = (None, set()) if chosen is None else _evaluate(yes if chosen else no, bound, held)
            return known, _joined([reasons, links])
        case terms.Quantifier(universal, variable, args=(guard, body)):
            links = set()
            for row in held[variable.window]:
                inner = {**bound, variable: row}
                admitted = _evaluate(guard, inner, held)
                if admitted[0] and (outcome := _evaluate(body, inner, held))[0] is (not universal):
                    links |= _joined([{frozenset({(variable, row.number)})}, admitted[1], outcome[1]])
            return (not universal, links) if links else (universal, {_NO_BINDINGS})
    raise AssertionError(f"{term} is not a formula")


def _negated(outcome: Outcome) -> Outcome:
    known, links = outcome
    return None if known is None else not known, links


def _combined(decisive: bool, outcomes: list[Outcome]) -> Outcome:
    deciding = [links for known, links in outcomes if known is decisive]
    if deciding:
        return decisive, set().union(*deciding)
    if any(known is None for known, _ in outcomes):
        return None, set()
    return not decisive, _joined([links for _, links in outcomes])


def _joined(choices: list[set[Link]]) -> set[Link]:
    return {_NO_BINDINGS.union(*links) for links in product(*choices)}
