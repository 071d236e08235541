"""What the arithmetic of a formula comes to on recorded numbers, which are floats.

A log's 0.1 + 0.2 is meant to equal its 0.3. So each value carries a bound on its rounding error, and two sides that
differ by no more than that are equal.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from holdtrue.expr import COMPARE, And, Not, Or
from holdtrue.requirements.language.formulas import (
    FALSE,
    Before,
    Choice,
    Comparison,
    Formula,
    Node,
    Number,
    Operation,
    Term,
    Variable,
    operands_of,
    walk,
)

# By name: the number of operands, and the function on numbers and on arrays.
FUNCTIONS: dict[str, tuple[int, Callable[..., Any]]] = {
    "+": (2, np.add),
    "-": (2, np.subtract),
    "*": (2, np.multiply),
    "/": (2, np.divide),
    "%": (2, np.mod),
    "MOD": (2, np.fmod),
    "**": (2, np.power),
    "abs": (1, np.abs),
    "min": (2, np.minimum),
    "max": (2, np.maximum),
    "sqrt": (1, np.sqrt),
    "exp": (1, np.exp),
    "log": (1, np.log),
    "log10": (1, np.log10),
    "sin": (1, np.sin),
    "cos": (1, np.cos),
    "tan": (1, np.tan),
    "asin": (1, np.arcsin),
    "acos": (1, np.arccos),
    "atan": (1, np.arctan),
    "atan2": (2, np.arctan2),
}
_PARTIAL = frozenset({"/", "%", "MOD", "**", "sqrt", "exp", "log", "log10", "asin", "acos"})
_ERRORS_ADD_UP = frozenset({"+", "-", "%", "MOD", "abs", "min", "max"})
_ROUNDING = 2.0**-51
_ORDINARY_BITS, _BITS_OF_A_FLOAT = 50, 1000  # before the point
ORDINARY = 2.0**_ORDINARY_BITS

Leaf: TypeAlias = Callable[[Any], Any]  # the value of a variable, or the truth of a choice's condition


def leaves(node: Node) -> Iterator[Variable | Formula]:
    """Yield the variables and the conditions of a term or a comparison."""
    match node:
        case Variable():
            yield node
        case Choice(condition, then, otherwise):
            yield from (condition, *leaves(then), *leaves(otherwise))
        case _:
            for operand in operands_of(node):
                yield from leaves(operand)


def compared(comparison: Comparison, leaf: Leaf) -> Any:
    with np.errstate(all="ignore"):
        (left, one), (right, other) = _measured(comparison.left, leaf), _measured(comparison.right, leaf)
        gap = np.where(left == right, 0.0, left - right)  # also of two infinities
        return COMPARE[comparison.operator](np.where(np.abs(gap) <= one + other, 0.0, gap), 0)


def computed(term: Term, leaf: Leaf) -> Any:
    with np.errstate(all="ignore"):
        return _measured(term, leaf)[0]


def _measured(term: Term, leaf: Leaf) -> tuple[Any, Any]:
    """Return the value, which is NaN where there is none, and its error."""
    if isinstance(term, Choice):
        condition, then, otherwise = leaf(term.condition), _measured(term.then, leaf), _measured(term.otherwise, leaf)
        return np.where(condition, then[0], otherwise[0]), np.where(condition, then[1], otherwise[1])
    if not isinstance(term, Operation):
        value = np.asarray(float(term.value) if isinstance(term, Number) else leaf(term), float)
        return value, np.where(value == np.rint(value), 0.0, np.abs(value) * _ROUNDING)
    function = FUNCTIONS[term.function][1]
    values, errors = zip(*(_measured(operand, leaf) for operand in term.operands), strict=True)
    value = function(*values)
    if term.function in _ERRORS_ADD_UP:
        error = sum(errors)
    else:
        moved = ((*values[:at], values[at] + own, *values[at + 1 :]) for at, own in enumerate(errors))
        error = sum(np.nan_to_num(np.abs(function(*operands) - value)) for operands in moved)
    if term.function not in _PARTIAL:  # an infinite reading, or an overflow, still has its order
        return value, np.where(np.isfinite(value), error + np.abs(value) * _ROUNDING, 0.0)
    exists = np.isfinite(value) & (np.abs(values[1]) > errors[1] if term.function == "/" else True)
    return np.where(exists, value, np.nan), error + np.abs(value) * _ROUNDING


def undefined(formula: Formula) -> Formula:
    """Return a formula that is true where the truth of this one hangs on a term that has no value (Kleene's logic)."""
    if isinstance(formula, Comparison):
        sides = [side for side in (formula.left, formula.right) if any(map(_may_lack_value, walk(side)))]
        return Or(tuple(Not(_has_value(side)) for side in sides)) if sides else FALSE
    parts: Any = operands_of(formula)
    doubts = list(map(undefined, parts))
    if all(doubt == FALSE for doubt in doubts):
        return FALSE
    some: Formula = Or(tuple(doubts))
    if isinstance(formula, And | Or):
        undecisive = (part if isinstance(formula, And) else Not(part) for part in parts)
        open_parts: list[Formula] = [Or(pair) for pair in zip(undecisive, doubts, strict=True)]
        return And((some, *open_parts))
    return some if isinstance(formula, Not) else Or((some, Before(some)))


def _has_value(term: Term) -> Comparison:
    return Comparison("==", term, term, holds_of_ordinary_numbers=_most_bits(term) < _BITS_OF_A_FLOAT)


def _most_bits(term: Term) -> float:
    """Bound the size of a term and its parts, for ordinary readings. It is infinite if they may leave it no value."""
    match term:
        case Number(value):
            return (int(abs(value)) + 1).bit_length()
        case Variable():
            return _ORDINARY_BITS
        case Choice(_, then, otherwise):
            return max(_most_bits(then), _most_bits(otherwise))
        case Operation("/" | "%" | "MOD", (dividend, Number(value) as divisor)) if value:
            return max(_most_bits(dividend) + _most_bits(Number(1 / value)), _most_bits(divisor))
        case Operation("**", (base, Number(value))) if value.denominator == 1 and 0 < value < _BITS_OF_A_FLOAT:
            return _most_bits(base) * int(value)
        case Operation("*", factors):
            return sum(map(_most_bits, factors))
        case Operation(function, operands) if function not in _PARTIAL:
            return max(map(_most_bits, operands)) + (64 if function == "tan" else 1)
    return math.inf


def _may_lack_value(node: Node) -> bool:
    """A reading may be infinite, so even `x - y` may have none."""
    if not isinstance(node, Operation) or node.function in ("abs", "min", "max", "atan", "atan2"):
        return False
    constants = [each.value for each in node.operands if isinstance(each, Number)]
    return not (any(constants) if node.function == "*" else constants and node.function in ("+", "-"))
