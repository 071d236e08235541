"""The value of a term without quantifiers, on given records.

Each term becomes a closure once, because every listed violation is evaluated again.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from enum import Enum
from functools import lru_cache, partial
from typing import Any, TypeAlias

from holdtrue.rules.language import terms
from holdtrue.rules.language.record import FieldDict, seen_by_python
from holdtrue.rules.language.terms import UNDECIDING, Term, Variable
from holdtrue.tables import ABSENT, Row, field_of

Bindings: TypeAlias = Mapping[Variable, Row]


class NoValue(Enum):
    MISSING = "missing"
    UNDECIDED = "undecided"


MISSING, UNDECIDED = NoValue.MISSING, NoValue.UNDECIDED


class Evaluation:
    """It remembers results, because an explanation asks for a comparison and then for its operands."""

    __slots__ = ("bound", "known")

    def __init__(self, bound: Bindings) -> None:
        self.bound = bound
        self.known: dict[_Meaning, Any] = {}

    def truth(self, term: Term) -> bool | None:
        """None is undecided."""
        return _truth(self.value(term))

    def value(self, term: Term) -> Any:
        return _meaning_of_object(id(term), term)(self)


_Meaning: TypeAlias = Callable[[Evaluation], Any]


@lru_cache(maxsize=16384)
def _meaning_of_object(_: int, term: Term) -> _Meaning:
    """With the id in the key, a lookup never has to compare two equal trees."""
    return _meaning(term)


@lru_cache(maxsize=16384)
def _meaning(term: Term) -> _Meaning:
    parts = [_meaning(arg) for arg in term.args]
    match term:
        case terms.Const(value):
            constant = MISSING if _is_nan(value) else value
            return lambda _: constant
        case terms.Field(variable, name):
            return partial(_field, variable, name)
        case terms.Whole(variable):
            return lambda on: FieldDict(on.bound[variable].record, _place(variable, on))
        case terms.Apply():
            return _application(term, parts)
        case terms.IsNone():
            return partial(_is_none, parts[0])
        case terms.Not():
            return partial(_negation, parts[0])
        case terms.And() | terms.Or():
            return partial(_connective, isinstance(term, terms.Or), parts)
        case terms.If():
            return partial(_choice, parts[0], parts[1], parts[2])
        case terms.Same(args=(terms.Whole(first), terms.Whole(second))):
            return lambda on: _place(first, on) == _place(second, on)
        case terms.Before(args=(terms.Whole(first), terms.Whole(second))):
            return partial(_before, first, second)
    raise AssertionError(f"{term} is not a predicate")


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value


def _truth(value: Any) -> bool | None:
    return None if type(value) is NoValue else bool(value)


def _field(variable: Variable, name: str, on: Evaluation) -> Any:
    found = field_of(on.bound[variable].record, name)
    if type(found) is str:
        return found
    return MISSING if found is None or found is ABSENT or _is_nan(found) else seen_by_python(found)


def _place(variable: Variable, on: Evaluation) -> tuple[str, Any, int]:
    source, row = variable.source, on.bound[variable]
    return source.name, field_of(row.record, source.schema.time or "") if source.timed else None, row.number


def _application(term: terms.Apply, parts: list[_Meaning]) -> _Meaning:
    may_be_none = [term.takes_none and isinstance(arg, terms.Const) for arg in term.args]
    arguments, function, keywords = list(zip(parts, may_be_none, strict=True)), term.function, term.keywords[::-1]

    def result(on: Evaluation) -> Any:
        if result in on.known:
            return on.known[result]
        operands, decided = [], True
        for part, none_is_a_value in arguments:
            operands.append(operand := part(on))
            if type(operand) is NoValue or (operand is None and not none_is_a_value):
                decided = False
        named = {name: operands.pop() for name in keywords} if keywords else {}
        try:
            value = function(*operands, **named) if decided else UNDECIDED
        except UNDECIDING:
            value = UNDECIDED
        on.known[result] = value = UNDECIDED if _is_nan(value) else value
        return value

    return result


def _is_none(tested: _Meaning, on: Evaluation) -> Any:
    found = tested(on)
    return found if found is UNDECIDED else found is None or found is MISSING


def _negation(operand: _Meaning, on: Evaluation) -> Any:
    known = _truth(operand(on))
    return UNDECIDED if known is None else not known


def _connective(decisive: bool, operands: list[_Meaning], on: Evaluation) -> Any:
    undecided = False
    for operand in operands:
        known = _truth(operand(on))
        if known is decisive:
            return decisive
        undecided = undecided or known is None
    return UNDECIDED if undecided else not decisive


def _choice(test: _Meaning, yes: _Meaning, no: _Meaning, on: Evaluation) -> Any:
    known = _truth(test(on))
    return UNDECIDED if known is None else (yes if known else no)(on)


def _before(first: Variable, second: Variable, on: Evaluation) -> bool:
    (source, time, row), (other_source, other_time, other_row) = _place(first, on), _place(second, on)
    return row < other_row if source == other_source and time == other_time else bool(time < other_time)
