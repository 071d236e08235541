"""Comparisons in one shape, however the user arranged them: a sum of signed terms that lies below zero."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Sequence
from datetime import date, datetime, timedelta
from typing import Any, TypeAlias

from msgspec import Struct

from holdtrue.rules.language import functions
from holdtrue.rules.language.terms import (
    ROW,
    Aggregate,
    And,
    Apply,
    Before,
    Const,
    Field,
    Not,
    Or,
    Same,
    Term,
    Variable,
    Whole,
    Within,
    Wording,
    negation,
)
from holdtrue.tables import MICROSECOND, to_micros

Atoms: TypeAlias = tuple[tuple[int, Term], ...]  # each with its sign
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
PARENT = "\0parent"  # the field of an item that has its record's row number


class Inequality(Struct, frozen=True):
    """The atoms add up to less than zero or, unless it is `strict`, to zero."""

    atoms: Atoms
    strict: bool

    @property
    def opposite(self) -> Inequality:
        return Inequality(tuple((-sign, term) for sign, term in self.atoms), not self.strict)

    def split(self, variable: Variable) -> tuple[Atoms, Atoms] | None:
        """The atoms about the variable alone and those without it, or None if there are others."""
        own = tuple(atom for atom in self.atoms if variable in atom[1].variables)
        if not own or any(len(term.variables) > 1 for _, term in own):
            return None
        return own, tuple(atom for atom in self.atoms if atom not in own)


class TimeBound(Struct, frozen=True):
    """A limit on a row's time, or in a source without one, on its row number."""

    upper: bool
    limit: Term  # a number of microseconds
    strict: bool
    row: Term | None = None  # `before` breaks a tie by this row number
    anchor: tuple[Variable, int] | None = None  # if the limit is that record's time and a constant


def conjuncts_of(term: Term) -> list[Term]:
    match term:
        case And():
            return [part for arg in term.args for part in conjuncts_of(arg)]
        case Not(args=(Or() as inner,)):
            return [part for arg in inner.args for part in conjuncts_of(negation(arg))]
        case Not(args=(Not(args=(inner,)),)):
            return conjuncts_of(inner)
    return [term]


def comparison_in(test: Term) -> tuple[str, Term, Term] | None:
    match test:
        case Apply(name, args=(left, right)) if name in _OPPOSITE and not test.opaque:
            return name, left, right
        case Not(args=(inner,)) if found := comparison_in(inner):
            return _OPPOSITE[found[0]], *found[1:]
    return None


def sides_of_equality(test: Term) -> list[tuple[Term, Term]]:
    found = comparison_in(test)
    return [(found[1], found[2]), (found[2], found[1])] if found and found[0] == "==" else []


def clock_of(record: Whole) -> Field:
    """The field by which a source's rows are in order."""
    return Field(record.variable, record.variable.source.schema.time or ROW, record.steps)


def _is_before(time: Any, row: int, other_time: Any, other_row: int) -> bool:
    return (time, row) < (other_time, other_row)


def without_records(term: Term) -> Term:
    """`before(a, b)`, `a == b` and an item's place in its record, as comparisons of fields. Dates become numbers."""
    match term:
        case Before(args=(Whole() as a, Whole() as b)):
            wording, (time, other) = Wording("before({}, {})", term.args), map(clock_of, (a, b))
            if a.variable.window.counts_changes:  # times may go back
                time, other = a.field(ROW), b.field(ROW)
            if time.name == ROW or a.variable.source.table is not b.variable.source.table:
                return Apply("<", operator.lt, args=(time, other), wording=wording)
            return Apply("before", _is_before, args=(time, a.field(ROW), other, b.field(ROW)), wording=wording)
        case Same(args=(Whole() as a, Whole() as b)):
            if a.variable.source.table is not b.variable.source.table:
                return Const(False)
            return Apply("==", operator.eq, args=(a.field(ROW), b.field(ROW)), wording=Wording("({} == {})", term.args))
        case Within(args=(Whole() as item, Whole() as record, _)):
            pairs = [(item.field(PARENT), record.field(ROW))]
            pairs += [(clock_of(item), clock_of(record))] * item.variable.source.timed
            return And(args=tuple(Apply("==", operator.eq, args=pair) for pair in pairs))
        case Apply(name, args=sides) if name in _OPPOSITE and all(days := list(map(_day_number, sides))):
            return term.with_args(*filter(None, days))
        case Aggregate(args=(guard, *values)):  # its filter is lowered when it is planned
            return term.with_args(guard, *map(without_records, values))
    return term.with_args(*map(without_records, term.args)) if term.args else term


def _day_number(term: Term) -> Term | None:
    if isinstance(term, Const) and type(term.value) is date:
        return Const(term.value.toordinal(), wording=Wording("{}", (term,)))
    is_date = _is_call(term, ".date") and len(term.args) == 1 and not term.aggregated
    return Apply(".toordinal", _ordinal, args=term.args, wording=Wording("{}.date()", term.args)) if is_date else None


def _ordinal(moment: datetime) -> int:
    return moment.date().toordinal()


def inequalities(test: Term) -> tuple[list[list[Inequality]], bool]:
    """Clauses that a true test implies, each with alternatives; and whether they also imply it."""
    if isinstance(test, Or):
        alternatives = [inequalities(arg)[0] for arg in test.args]
        return [[each for clauses in alternatives for each in clauses[0]]] if all(alternatives) else [], False
    if isinstance(test, And):
        return [clause for arg in test.args for clause in inequalities(arg)[0]], False
    if (found := comparison_in(test)) is None or found[0] == "!=" or test.aggregated:
        return [], False
    name, left, right = found
    if name in (">", ">="):
        left, right = right, left
    left, right, exact = _as_durations(left, right)
    strict = name in ("<", ">")
    if name == "==":
        return [[Inequality((*_atoms(left, sign), *_atoms(right, -sign)), False)] for sign in (1, -1)], exact
    if _is_extreme(left, "max") or _is_extreme(right, "min"):
        lows, highs = (side.args if _is_extreme(side, n) else [side] for side, n in ((left, "max"), (right, "min")))
        return [[Inequality((*_atoms(low, 1), *_atoms(high, -1)), strict)] for low in lows for high in highs], False
    if _is_call(left, "abs"):
        return [[Inequality((*_atoms(left.args[0], sign), *_atoms(right, -1)), strict)] for sign in (1, -1)], exact
    if _is_call(right, "abs"):
        return [[Inequality((*_atoms(left, 1), *_atoms(right.args[0], sign)), strict) for sign in (1, -1)]], exact
    return [[Inequality((*_atoms(left, 1), *_atoms(right, -1)), strict)]], exact


def _is_call(term: Term, name: str) -> bool:
    return isinstance(term, Apply) and term.name == name and not term.opaque


def _is_extreme(term: Term, name: str) -> bool:
    return _is_call(term, name) and isinstance(term, Apply) and len(term.args) > 1 and not term.keywords


def _atoms(term: Term, sign: int) -> Iterator[tuple[int, Term]]:
    if _is_call(term, "+") or _is_call(term, "-"):
        yield from _atoms(term.args[0], sign)
        yield from _atoms(term.args[1], sign if _is_call(term, "+") else -sign)
    elif _is_call(term, "unary -"):
        yield from _atoms(term.args[0], -sign)
    else:
        yield sign, term


def _in_units(term: Term) -> tuple[Term, float] | None:
    """The duration that a number counts, and the seconds in one of its units."""
    if _is_call(term, ".total_seconds"):
        return term.args[0], 1
    if _is_call(term, "-") and all(_is_call(arg, ".timestamp") for arg in term.args):
        return term.with_args(*(arg.args[0] for arg in term.args)), 1
    if _is_call(term, "abs") and isinstance(term, Apply) and (inner := _in_units(term.args[0])):
        return term.with_args(inner[0]), inner[1]
    if _is_call(term, "/") and isinstance(unit := term.args[1], Const):
        if isinstance(unit.value, timedelta) and unit.value > timedelta():
            return term.args[0], unit.value.total_seconds()
        if isinstance(unit.value, int | float) and unit.value > 0 and (inner := _in_units(term.args[0])):
            return inner[0], inner[1] * unit.value
    return None


def _as_durations(left: Term, right: Term) -> tuple[Term, Term, bool]:
    """`(b.time - a.time).total_seconds() <= 600` is a comparison of durations."""
    for counted, number, is_left in ((left, right, True), (right, left, False)):
        if (found := _in_units(counted)) is None or _in_units(number):
            continue
        duration, unit = found
        other: Term = Apply("seconds", functions.seconds, args=(Apply("*", operator.mul, args=(number, Const(unit))),))
        if isinstance(number, Const):
            if not (isinstance(number.value, int | float) and abs(number.value * unit) < 1e12):
                break
            other = Const(timedelta(seconds=number.value * unit))
        return (duration, other, isinstance(other, Const)) if is_left else (other, duration, isinstance(other, Const))
    return left, right, True


def _microseconds(signs: Sequence[int], *values: Any) -> int:
    def count(value: Any) -> int:
        if isinstance(value, datetime):
            return to_micros(value)
        return value // MICROSECOND if isinstance(value, timedelta) else operator.index(value)

    return max(min(sum(sign * count(value) for sign, value in zip(signs, values, strict=True)), 1 << 61), -(1 << 61))


def moment(atoms: Atoms) -> Term:
    signs = Const(tuple(sign for sign, _ in atoms))
    return Apply("moment", _microseconds, args=(signs, *(term for _, term in atoms)))


def anchor_of(atoms: Atoms) -> tuple[Variable, int] | None:
    """The record and the offset, if the atoms add up to a record's time and constant durations."""
    constants = [(sign, t.value) for sign, t in atoms if isinstance(t, Const) and isinstance(t.value, timedelta)]
    match [atom for atom in atoms if not (isinstance(atom[1], Const) and isinstance(atom[1].value, timedelta))]:
        case [(1, Field(variable, name, ()))] if name == variable.source.schema.time:
            return variable, sum(sign * (value // MICROSECOND) for sign, value in constants)
    return None


def time_bounds(test: Term, variable: Variable) -> tuple[list[TimeBound], bool]:
    """What a true test without records says of the variable's time; and whether that is all that it says."""
    clock = clock_of(Whole(variable))
    is_negated = isinstance(test, Not)
    if _is_call(order := test.args[0] if is_negated else test, "before"):
        first, first_row, second, second_row = order.args
        if (first == clock) == (second == clock) or len(order.variables) < 2:
            return [], False
        other = ((1, second if first == clock else first),)
        row = second_row if first == clock else first_row
        return [
            TimeBound((first == clock) is not is_negated, moment(other), not is_negated, row, anchor_of(other))
        ], True
    clauses, exact = inequalities(test)
    bounds = []
    for inequality, *alternatives in clauses:
        own, others = inequality.split(variable) or ((), ())
        if not alternatives and len(own) == 1 and own[0][1] == clock and others:
            limit = tuple((-sign * own[0][0], term) for sign, term in others)
            bounds.append(TimeBound(own[0][0] > 0, moment(limit), inequality.strict, None, anchor_of(limit)))
    return bounds, exact and len(bounds) == len(clauses) > 0
