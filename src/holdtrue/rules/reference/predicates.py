"""The value of a term without quantifiers, on given records.

Each term becomes a closure once, because every listed violation is evaluated again.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, Protocol, TypeAlias

from msgspec import Struct

from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import PARENT
from holdtrue.rules.language.record import FieldDict, seen_by_python
from holdtrue.rules.language.terms import ROW, Aggregate, Step, Term, Variable
from holdtrue.tables import ABSENT, Row, field_of

Bindings: TypeAlias = Mapping[Variable, Row]


class NoValue(Struct, frozen=True):
    name: str
    raised: bool = False


MISSING, UNDECIDED = NoValue("missing"), NoValue("undecided")
NOT_A_NUMBER, RAISED = NoValue("undecided", raised=True), NoValue("undecided", raised=True)


class World(Protocol):
    """What a predicate may need besides the records that are bound."""

    def earlier(self, variable: Variable, row: Row, steps: Sequence[Step]) -> Row | None: ...

    def aggregate(self, term: Aggregate, bound: Bindings) -> Any: ...

    def is_text(self, field: terms.Field) -> bool: ...


class Evaluation:
    """It remembers results, because an explanation asks for a comparison and then for its operands."""

    __slots__ = ("bound", "known", "world")

    def __init__(self, bound: Bindings, world: World) -> None:
        self.bound, self.world = bound, world
        self.known: dict[_Meaning, Any] = {}

    def truth(self, term: Term) -> bool | None:
        """None is undecided."""
        known = self.condition(term)
        return None if type(known) is NoValue else known

    def condition(self, term: Term) -> Any:
        """True, False, or why it is neither."""
        return _meaning_of_object(id(term), term, _condition)(self)

    def value(self, term: Term) -> Any:
        return _meaning_of_object(id(term), term, _meaning)(self)

    def row(self, read: terms.Field | terms.Whole) -> Row | None:
        row = self.bound[read.variable]
        return self.world.earlier(read.variable, row, read.steps) if read.steps else row


_Meaning: TypeAlias = Callable[[Evaluation], Any]


@lru_cache(maxsize=16384)
def _meaning_of_object(_: int, term: Term, read: Callable[[Term], _Meaning]) -> _Meaning:
    """With the id in the key, a lookup never has to compare two equal trees."""
    return read(term)


@lru_cache(maxsize=16384)
def _meaning(term: Term) -> _Meaning:
    match term:
        case terms.Const(value):
            constant = MISSING if _is_nan(value) else value
            return lambda _: constant
        case terms.Field():
            return partial(_field, term)
        case terms.Whole():
            return partial(_record, term)
        case terms.Apply():
            return _application(term, [_meaning(arg) for arg in term.args])
        case terms.IsNone() | terms.Lacks():
            return partial(_is_none if isinstance(term, terms.IsNone) else _lacks, _meaning(term.args[0]))
        case terms.Not():
            return partial(_negation, _condition(term.args[0]))
        case terms.Sure():
            sure = _condition(term.args[0])
            return lambda on: sure(on) is True
        case terms.And() | terms.Or():
            return partial(_connective, isinstance(term, terms.Or), [_condition(arg) for arg in term.args])
        case terms.If(args=(test, yes, no)):
            return partial(_choice, _condition(test), _meaning(yes), _meaning(no))
        case terms.Same(args=(terms.Whole() as first, terms.Whole() as second)):
            return partial(_of_places, _is_same, first, second)
        case terms.Before(args=(terms.Whole() as first, terms.Whole() as second)):
            return partial(_of_places, _is_before, first, second)
        case terms.Within(args=(terms.Whole(item), terms.Whole(record), _)):
            return lambda on: on.bound[item].record[PARENT] == on.bound[record].number
        case Aggregate():
            return lambda on: on.world.aggregate(term, on.bound)
    raise AssertionError(f"{term} is not a predicate")


@lru_cache(maxsize=16384)
def _condition(term: Term) -> _Meaning:
    if isinstance(term, terms.If):
        test, yes, no = map(_condition, term.args)
        return partial(_choice, test, yes, no)
    meaning = _meaning(term)

    def truth(on: Evaluation) -> Any:
        value = meaning(on)
        if value is MISSING:
            return False if isinstance(term, terms.Field) and on.world.is_text(term) else UNDECIDED
        try:
            return value if type(value) is NoValue else bool(value)
        except Exception:  # noqa: BLE001 - an array, say
            return RAISED

    return truth


def _is_nan(value: object) -> bool:
    return isinstance(value, float) and value != value


def _field(field: terms.Field, on: Evaluation) -> Any:
    if (row := on.row(field)) is None:
        return MISSING
    found = row.number if field.name == ROW else field_of(row.record, field.name)
    if type(found) is str:
        return found
    return MISSING if found is None or found is ABSENT or _is_nan(found) else seen_by_python(found)


def _record(whole: terms.Whole, on: Evaluation) -> Any:
    row = on.row(whole)
    return MISSING if row is None else FieldDict(row.record, _place(whole.variable, row))


def _place(variable: Variable, row: Row) -> tuple[str, Any, int]:
    time = variable.source.schema.time
    return variable.source.name, field_of(row.record, time) if time else None, row.number


def _of_places(test: Callable[[Any, Any], bool], first: terms.Whole, second: terms.Whole, on: Evaluation) -> Any:
    row, other = on.row(first), on.row(second)
    return test(_place(first.variable, row), _place(second.variable, other)) if row and other else UNDECIDED


def _is_same(place: Any, other: Any) -> bool:
    return bool(place == other)


def _is_before(place: Any, other: Any) -> bool:
    (source, time, row), (other_source, other_time, other_row) = place, other
    return bool(row < other_row if source == other_source and time == other_time else time < other_time)


def _why_not(operands: Sequence[Any]) -> NoValue:
    return next((operand for operand in operands if type(operand) is NoValue and operand.raised), UNDECIDED)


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
        if not decided:
            return _why_not(operands)
        named = {name: operands.pop() for name in keywords} if keywords else {}
        try:
            value = function(*operands, **named)
        except (Exception, SystemExit):  # noqa: BLE001 - the engine says what it was
            value = RAISED
        on.known[result] = value = NOT_A_NUMBER if _is_nan(value) else value
        return value

    return result


def _is_none(tested: _Meaning, on: Evaluation) -> Any:
    found = tested(on)
    return found if type(found) is NoValue and found is not MISSING else found is None or found is MISSING


def _lacks(tested: _Meaning, on: Evaluation) -> Any:
    found = tested(on)
    return found if found is RAISED else found is None or type(found) is NoValue


def _negation(operand: _Meaning, on: Evaluation) -> Any:
    known = operand(on)
    return known if type(known) is NoValue else not known


def _connective(decisive: bool, operands: list[_Meaning], on: Evaluation) -> Any:
    undecided = []
    for operand in operands:
        if (known := operand(on)) is decisive:
            return decisive
        if type(known) is NoValue:
            undecided.append(known)
    return _why_not(undecided) if undecided else not decisive


def _choice(test: _Meaning, yes: _Meaning, no: _Meaning, on: Evaluation) -> Any:
    known = test(on)
    return known if type(known) is NoValue else (yes if known else no)(on)
