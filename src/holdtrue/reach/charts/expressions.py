"""The expressions in a statechart's guards and assignments, and what can be said of them without running anything."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from holdtrue.expr import COMPARE, And, Not, Or, joined
from holdtrue.reach.model.guards import FALSE, TRUE, Chance, Comparison, Guard, Name, Value

CONNECTIVES = ("and", "or", "not")
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": operator.mod}
_EXACT_INTEGERS = 2**53


@dataclass(frozen=True, slots=True)
class Constant:
    value: Value
    text: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Variable:
    text: str
    reads: frozenset[str] = field(default=frozenset(), compare=False)  # if it is computed, as a property is


@dataclass(frozen=True, slots=True)
class In:
    """True while the state is active or, with `done`, while all its regions are in final states."""

    state: str
    done: bool = False
    text: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Operation:
    symbol: str
    operands: tuple[Expression, ...]
    text: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class Opaque:
    """A call, an index or anything else that is not modelled. It can still be monitored, under its text."""

    text: str
    names: frozenset[str]
    calls: bool = False


Expression: TypeAlias = Constant | Variable | In | Operation | Opaque
# What a variable holds: a constant, a monitored value, or None once it is no longer known.
Known: TypeAlias = Constant | Variable | None


def leaves(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from leaves(operand)
    else:
        yield expression


def atoms(expression: Expression) -> Iterator[Expression]:
    """Yield the parts that `and`, `or` and `not` connect."""
    if isinstance(expression, Operation) and expression.symbol in CONNECTIVES:
        for operand in expression.operands:
            yield from atoms(operand)
    else:
        yield expression


def is_truth(expression: Expression) -> bool:
    """Tell whether the expression gives true or false, whatever its variables hold."""
    if isinstance(expression, Operation):
        return expression.symbol in COMPARE or expression.symbol in CONNECTIVES
    return isinstance(expression, In)


def simplified(expression: Expression, values: Mapping[str, Known]) -> Expression | None:
    """Put `values` in, and work out what is then constant. The result is None if it depends on what is not known."""
    match expression:
        case Variable(name):
            return values.get(name, expression)
        case Operation(symbol, operands):
            known = [each for operand in operands if (each := simplified(operand, values)) is not None]
            if len(known) < len(operands):
                return None
            if len(constants := [each.value for each in known if isinstance(each, Constant)]) == len(known):
                value = _computed(symbol, constants)
                return None if value is None else Constant(value, repr(value).removesuffix(".0"))
            return expression if tuple(known) == operands else _rewritten(symbol, known)
    return expression


def _rewritten(symbol: str, operands: list[Expression]) -> Operation | None:
    """Only a plain comparison can still be read from columns once a value has been put in."""
    if symbol not in COMPARE or not all(isinstance(each, Constant | Variable) for each in operands):
        return None
    return Operation(symbol, tuple(operands), f" {symbol} ".join(each.text for each in operands))


def _computed(symbol: str, values: list[Value]) -> Value | None:
    """The result is None wherever ECMAScript, Python and C could differ."""
    if symbol == "not":
        return not values[0]
    if symbol in CONNECTIVES:
        return (all if symbol == "and" else any)(values) if all(isinstance(each, bool) for each in values) else None
    left, right = values
    if symbol in COMPARE:
        is_clear = type(left) is type(right) or (symbol[0] in "<>" and not any(isinstance(v, str) for v in values))
        return bool(COMPARE[symbol](left, right)) if is_clear else None
    if not (isinstance(left, float) and isinstance(right, float)):
        return None
    if symbol in "/%" and (left < 0 or right <= 0 or (symbol == "/" and left % right)):
        return None
    result: float = _ARITHMETIC[symbol](left, right)
    return result if math.isfinite(result) and abs(result) < _EXACT_INTEGERS else None


def as_guard(expression: Expression) -> Guard:
    """Translate an expression over monitored values. What a guard cannot say becomes a name, spelt as written."""
    match expression:
        case Constant(float(number)) if 0 < number < 1:
            return Chance(number)
        case Constant(value):
            return TRUE if value else FALSE
        case Operation("not", (operand,)):
            return Not(as_guard(operand))
        case Operation("and" | "or" as symbol, operands):
            return joined(And if symbol == "and" else Or, map(as_guard, operands))
        case Operation(symbol, (left, right)) if symbol in COMPARE:
            return _comparison(left, symbol, right) or Name(expression.text)
    return Name(expression.text)


def _comparison(left: Expression, symbol: str, right: Expression) -> Guard | None:
    """A truth that is compared counts as 0 or 1, so in ECMAScript `0 < x < 5` always holds."""
    if is_truth(left) and not is_truth(right):
        cases = [_comparison(Constant(number), symbol, right) for number in (1.0, 0.0)]
        return _either(as_guard(left), *cases)
    if is_truth(right):
        cases = [_comparison(left, symbol, Constant(number)) for number in (1.0, 0.0)]
        return None if is_truth(left) else _either(as_guard(right), *cases)
    match left, right:
        case Constant(first), Constant(second):
            comparable = isinstance(first, str) == isinstance(second, str)
            return (TRUE if COMPARE[symbol](first, second) else FALSE) if comparable else None
        case Constant() | Variable(), Constant() | Variable():
            return Comparison(_operand(left), symbol, _operand(right))
    return None


def _either(truth: Guard, if_true: Guard | None, if_false: Guard | None) -> Guard | None:
    """Only constant cases are taken, so that a long chain of comparisons cannot double the guard at each link."""
    if if_true not in (TRUE, FALSE) or if_false not in (TRUE, FALSE):
        return None
    return if_true if if_true == if_false else truth if if_true == TRUE else Not(truth)


def _operand(operand: Constant | Variable) -> Name | Value:
    return operand.value if isinstance(operand, Constant) else Name(operand.text)
