"""Arithmetic and comparisons on whole columns, wherever NumPy gives exactly Python's answer."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from holdtrue.contracts.traces.columns import Column
from holdtrue.expr import COMPARE, SYMBOLS

_ARITHMETIC: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitAnd: operator.and_,
}
_DIVISIONS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_EXACT_IN_FLOAT = 2**53
_SAFE_IN_INT = 2**62


class NeedsPython(Exception):
    """NumPy would wrap, round, or not know the operation."""


def computed(node: ast.expr, operand: Callable[[ast.expr], Column]) -> Column:
    """The top operation of `node`. `operand` gives the column of a part, which is not one of objects."""
    match node:
        case ast.UnaryOp(ast.Not(), inner):
            return ~operand(inner).astype(bool)
        case ast.UnaryOp(ast.USub(), inner) if _magnitude(number := _number(operand(inner))) < _SAFE_IN_INT:
            return -number
        case ast.BoolOp(connective, parts) if all(operand(part).dtype == bool for part in parts):
            return reduce(operator.and_ if isinstance(connective, ast.And) else operator.or_, map(operand, parts))
        case ast.BinOp(left, operation, right):
            return _arithmetic(type(operation), operand(left), operand(right))
        case ast.Compare(left, [ast.In() | ast.NotIn() as test], [ast.Tuple([_, *_] as items)]):
            found: Column = reduce(operator.or_, (_compared(ast.Eq, operand(left), operand(item)) for item in items))
            return found if isinstance(test, ast.In) else ~found
        case ast.Compare(left, tests, others):
            steps = zip(tests, pairwise(map(operand, [left, *others])), strict=True)
            return reduce(operator.and_, (_compared(type(test), *pair) for test, pair in steps))
    raise NeedsPython


def _number(column: Column) -> Column:
    return column.astype(np.int64) if column.dtype == bool else column


def _magnitude(column: Column) -> int:
    return max(-int(column.min()), int(column.max())) if column.dtype.kind == "i" else 0


def _refuse_rounding(left: Column, right: Column) -> None:
    if left.dtype != right.dtype and max(_magnitude(left), _magnitude(right)) > _EXACT_IN_FLOAT:
        raise NeedsPython


def _compared(test: type[ast.cmpop], left: Column, right: Column) -> Column:
    if test not in SYMBOLS:
        raise NeedsPython
    _refuse_rounding(left, right)
    result: Column = COMPARE[SYMBOLS[test]](left, right)
    return result


def _arithmetic(operation: type[ast.operator], left: Column, right: Column) -> Column:
    are_ints = left.dtype.kind == right.dtype.kind == "i"
    function = _DIVISIONS.get(operation) if are_ints and right.all() else None
    function = function or _ARITHMETIC.get(operation)
    if function is None or (operation is ast.BitAnd and not are_ints):
        raise NeedsPython
    left, right = _number(left), _number(right)
    _refuse_rounding(left, right)
    if (operator.mul if operation is ast.Mult else operator.add)(_magnitude(left), _magnitude(right)) >= _SAFE_IN_INT:
        raise NeedsPython
    with np.errstate(all="ignore"):
        result: Column = function(left, right)
    return result
