"""Telling a guard from a name. A label is parsed, and never run."""

from __future__ import annotations

import ast
import sys
from functools import partial

from holdtrue.core import LimitError, Location, SourceError
from holdtrue.expr import SYMBOLS, Expression, Not, Or, Snippet, joined, parse_expression, read_boolean
from holdtrue.reach.model.guards import FALSE, TRUE, Chance, Comparison, Guard, Name, Value

_IDENTITY_SYMBOLS = {ast.Is: "==", ast.IsNot: "!="}


class _NoGuard(Exception):
    pass


def parse_guard(label: str, place: Location | None = None) -> Guard | None:
    """None unless the label is built from names, constants, comparisons, `and`, `or` and `not`."""
    if label.isidentifier() and label not in ("True", "False"):
        return Name(label)
    try:
        expression = parse_expression(Snippet(label, place or Location("<model>")))
        match expression.tree:
            case ast.Constant(float(number)) if 0 < number < 1:
                return Chance(number)
        return read_boolean(expression.tree, partial(_atom, expression), partial(_comparison, expression))
    except LimitError:
        raise
    except (SourceError, _NoGuard):
        return None


def _atom(expression: Expression, node: ast.expr) -> Guard:
    operand_alone = _operand(node, expression)
    if isinstance(operand_alone, Name):
        return operand_alone
    if operand_alone in (0, 1):
        return TRUE if operand_alone else FALSE
    raise _NoGuard


def _comparison(
    expression: Expression, _chain: ast.Compare, left: ast.expr, operator: ast.cmpop, right: ast.expr
) -> Guard:
    subject = _operand(left, expression)
    match operator, right:
        case ast.In() | ast.NotIn(), ast.Tuple(options) | ast.List(options) | ast.Set(options):
            is_among: Guard = joined(Or, (Comparison(subject, "==", _operand(each, expression)) for each in options))
            return is_among if isinstance(operator, ast.In) else Not(is_among)
        case ast.Is() | ast.IsNot(), ast.Constant(bool(truth)):
            return Comparison(subject, _IDENTITY_SYMBOLS[type(operator)], truth)
    if type(operator) not in SYMBOLS:
        raise _NoGuard
    return Comparison(subject, SYMBOLS[type(operator)], _operand(right, expression))


def _operand(node: ast.expr, expression: Expression) -> Name | Value:
    match node:
        case ast.Name() | ast.Attribute() if all(map(str.isidentifier, expression.written(node).split("."))):
            return Name(expression.written(node))  # as written, because Python would make the micro sign a mu
        case ast.Constant(bool(constant) | str(constant)):
            return constant
        case ast.Constant(int(number) | float(number)):
            return _finite(number)
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, ast.Constant(int(number) | float(number))):
            return -_finite(number) if isinstance(sign, ast.USub) else _finite(number)
    raise _NoGuard


def _finite(number: float) -> float:
    if number > sys.float_info.max:
        raise _NoGuard
    return float(number)
