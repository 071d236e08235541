"""The value of a term without quantifiers, on given records."""

from __future__ import annotations

from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeAlias

from holdtrue.rules._language import terms
from holdtrue.rules._language.record import Record, seen_by_python
from holdtrue.rules._language.terms import UNDECIDING, Term, Variable
from holdtrue.tables._batch import Row
from holdtrue.tables._fields import ABSENT, field_of

Bindings: TypeAlias = Mapping[Variable, Row]


class NoValue(Enum):
    MISSING = "missing"
    UNDECIDED = "undecided"


def truth(term: Term, bound: Bindings) -> bool | None:
    """None is undecided."""
    result = value(term, bound)
    return None if isinstance(result, NoValue) else bool(result)


def value(term: Term, bound: Bindings) -> Any:
    match term:
        case terms.Const(constant):
            return NoValue.MISSING if isinstance(constant, float) and constant != constant else constant
        case terms.Field(variable, name):
            found = field_of(bound[variable].record, name)
            absent = found is None or found is ABSENT or (isinstance(found, float) and found != found)
            return NoValue.MISSING if absent else seen_by_python(found)
        case terms.Whole(variable):
            return Record(
                bound[variable].record, (variable.source.name, _time(variable, bound), bound[variable].number)
            )
        case terms.Apply():
            return _applied(term, bound)
        case terms.IsNone(args=(tested,)):
            found = value(tested, bound)
            return found if found is NoValue.UNDECIDED else found is None or found is NoValue.MISSING
        case terms.Not(args=(operand,)):
            known = truth(operand, bound)
            return NoValue.UNDECIDED if known is None else not known
        case terms.And() | terms.Or():
            decisive, undecided = isinstance(term, terms.Or), False
            for operand in term.args:
                known = truth(operand, bound)
                if known is decisive:
                    return decisive
                undecided = undecided or known is None
            return NoValue.UNDECIDED if undecided else not decisive
        case terms.If(args=(test, yes, no)):
            known = truth(test, bound)
            return NoValue.UNDECIDED if known is None else value(yes if known else no, bound)
        case terms.Same(args=(terms.Whole(first), terms.Whole(second))):
            return first.source is second.source and bound[first].number == bound[second].number
        case terms.Before(args=(terms.Whole(first), terms.Whole(second))):
            if first.source is second.source and _time(first, bound) == _time(second, bound):
                return bound[first].number < bound[second].number
            return _time(first, bound) < _time(second, bound)
    raise AssertionError(f"{term} is not a predicate")


def _time(variable: Variable, bound: Bindings) -> Any:
    name = variable.source.schema.time
    return None if name is None else field_of(bound[variable].record, name)


def _applied(term: terms.Apply, bound: Bindings) -> Any:
    operands = [value(arg, bound) for arg in term.args]
    for arg, operand in zip(term.args, operands, strict=True):
        if isinstance(operand, NoValue) or (operand is None and not (term.takes_none and isinstance(arg, terms.Const))):
            return NoValue.UNDECIDED
    split = len(operands) - len(term.keywords)
    try:
        result = term.function(*operands[:split], **dict(zip(term.keywords, operands[split:], strict=True)))
    except UNDECIDING:
        return NoValue.UNDECIDED
    return NoValue.UNDECIDED if isinstance(result, float) and result != result else result
