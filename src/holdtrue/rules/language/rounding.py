"""Arithmetic in which binary rounding decides nothing.

A float from the data stands for a decimal, and a computed one carries a bound on how far it may be from the result
on those decimals. Two numbers within their bounds of each other are equal. Kernels compile the functions on plain
floats, so those must stay within the loop language.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal, localcontext
from functools import partial
from typing import Any

from holdtrue.expr import COMPARE

# Twice the rounding of one operation, so that a column that was itself computed in floats also fits in the bound.
EPSILON = 2.0**-52
_WHOLE_FLOATS = 2.0**52
_LARGEST_SHARE = 2.0**-30
_ALL_DIGITS = Context(prec=200)


class Rounded(float):
    """The result of a computation in floats."""

    __slots__ = ("error",)
    error: float


def rounded(value: float, error: float) -> float:
    result = Rounded(value)
    result.error = finite(error)
    return result


def shortest(value: Rounded) -> float:
    """The float with the fewest digits that lies within the error."""
    if abs(value) <= value.error:
        return 0.0
    # Rounding to digits that the error does not reach also finds any float within it that has fewer.
    share = value.error / abs(value)
    sure = min(max(int(-math.log10(share)) - 1, 1), 15) if share > 0 else 15
    candidates = (float(f"{value:.{digits}g}") for digits in range(sure, 17))
    return next((each for each in candidates if abs(each - value) <= value.error), float(value)) + 0.0


def finite(error: float) -> float:
    return error if error - error == 0 else 0.0


def error_of(value: Any) -> float:
    return value.error if type(value) is Rounded else 0.0


def float_error(value: float, error: float) -> float:
    """As an operand, even a float that was never computed is only the nearest to its decimal."""
    return max(error, finite(abs(value) * EPSILON))


def operand_error(value: Any) -> float:
    return float_error(value, error_of(value)) if isinstance(value, float) else 0.0


def sum_error(a: float, a_error: float, b: float, b_error: float, result: float) -> float:
    return finite(a_error + b_error + abs(result) * EPSILON)


def product_error(a: float, a_error: float, b: float, b_error: float, result: float) -> float:
    return finite(abs(a) * b_error + abs(b) * a_error + abs(result) * EPSILON)


def quotient_error(a: float, a_error: float, b: float, b_error: float, result: float) -> float:
    return finite((a_error + abs(result) * b_error) / abs(b) + abs(result) * EPSILON)


def relative_error(value: float, error: float) -> float:
    """The share that a function of `math` passes on. It is capped, since near zero a share says nothing."""
    if error == 0:
        return 0.0
    return min(error / max(abs(value), error), _LARGEST_SHARE) + 2 * EPSILON


def power_error(a: float, a_error: float, b: float, b_error: float, result: float) -> float:
    return finite(abs(result) * (max(abs(b), 1.0) * relative_error(a, a_error) + 2 * EPSILON))


def snapped(value: float, error: float) -> float:
    """The nearest whole number if the value is within its error of one, and else the value."""
    if abs(value) < _WHOLE_FLOATS and error < 0.25 and abs(value - round(value)) <= error:
        return float(round(value))
    return value


def rounded_to(value: float, error: float, scale: float) -> float:
    """Round half to even, as on the decimal. `scale` is a power of ten that a float holds exactly."""
    twice = 2 * value * scale
    if not abs(twice) < _WHOLE_FLOATS:
        return value
    return round(snapped(twice, 2 * scale * float_error(value, error) + abs(twice) * EPSILON) / 2) / scale


def _on_decimals(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    with localcontext(_ALL_DIGITS):
        a, b = (Decimal(repr(side)) if isinstance(side, float) else side for side in (a, b))
        if function in (operator.mod, operator.floordiv):  # Decimal truncates where Python's numbers floor
            whole = a // b - (a % b != 0 and (a < 0) != (b < 0))
            return whole if function is operator.floordiv else a - whole * b
        return function(a, b)


def _as_floats(a: Any, b: Any) -> tuple[Any, Any]:
    return float(a) if type(a) is Decimal else a, float(b) if type(b) is Decimal else b


def _keeps_digits(a: Any, b: Any) -> bool:
    return (type(a) is Decimal and type(b) is not Rounded) or (type(b) is Decimal and type(a) is not Rounded)


def _arithmetic(function: Callable[[Any, Any], Any], error: Callable[..., float], a: Any, b: Any) -> Any:
    if _keeps_digits(a, b) and error in (sum_error, product_error):
        return _on_decimals(function, a, b)
    a, b = _as_floats(a, b)
    if function is operator.truediv and isinstance(b, float) and abs(b) <= error_of(b):
        raise ZeroDivisionError("division by zero")
    result = function(a, b)
    if not isinstance(result, float):
        return result
    if not isinstance(a, int | float):  # a ratio of durations
        return rounded(result, abs(result) * EPSILON)
    return rounded(result, error(a, operand_error(a), b, operand_error(b), result))


def _division(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """`%` and `//` take a quotient within its error of a whole number as that number."""
    if _keeps_digits(a, b) and not isinstance(a, str):
        return _on_decimals(function, a, b)
    a, b = (a, b) if isinstance(a, str) else _as_floats(a, b)
    result = function(a, b)
    if not isinstance(result, float):
        return result
    a_error, b_error, quotient = operand_error(a), operand_error(b), a / b
    whole = snapped(quotient, quotient_error(a, a_error, b, b_error, quotient))
    if whole.is_integer() and abs(whole) < _WHOLE_FLOATS / 8:
        return whole if function is operator.floordiv else 0.0
    return result if function is operator.floordiv else rounded(result, a_error + abs(quotient) * b_error)


def _signed(function: Callable[[Any], Any], value: Any) -> Any:
    with localcontext(_ALL_DIGITS):
        return rounded(function(value), value.error) if type(value) is Rounded else function(value)


def _compared(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    if type(a) is Rounded or type(b) is Rounded:
        a, b = _as_floats(a, b)
        if isinstance(a, int | float) and isinstance(b, int | float) and abs(a - b) <= error_of(a) + error_of(b):
            return function(0, 0)
    elif type(a) is Decimal or type(b) is Decimal:
        return _on_decimals(function, a, b)
    return function(a, b)


def compared_loosely(function: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    """Compare what plain Python has computed. How is not known, so a float is allowed a few roundings."""
    a, b = (rounded(float(x), error_of(x) + 4 * abs(x) * EPSILON) if isinstance(x, float) else x for x in (a, b))
    return _compared(function, a, b)


def _is_in(wanted: bool, item: Any, collection: Any) -> bool:
    if type(item) in (Rounded, Decimal) and not isinstance(collection, str | range):
        return any(_compared(operator.eq, item, member) for member in collection) is wanted
    return (item in collection) is wanted


def _to_whole(function: Callable[..., Any], *args: Any, **keywords: Any) -> Any:
    if len(args) == 1 and type(args[0]) is Rounded:
        return function(snapped(args[0], args[0].error), **keywords)
    return function(*args, **keywords)


def _round(number: Any, ndigits: Any = None) -> Any:
    if not isinstance(number, float) or not (ndigits is None or 0 <= ndigits <= 15):
        with localcontext(_ALL_DIGITS):
            return round(number, ndigits)
    result = rounded_to(number, error_of(number), 10.0 ** (ndigits or 0))
    return int(result) if ndigits is None else float(result)


def _to_float(value: Any) -> float:
    return value if type(value) is Rounded else float(value)


def _of_math(function: Callable[..., Any], *args: Any) -> Any:
    result = function(*args)
    share = sum(relative_error(arg, operand_error(arg)) for arg in args if isinstance(arg, float))
    return rounded(result, abs(result) * (share + 2 * EPSILON))


COMPARISONS = frozenset(COMPARE)
ERRORS = {"+": sum_error, "-": sum_error, "*": product_error, "/": quotient_error, "**": power_error}
ROUNDING_MATH = frozenset(
    f"math.{name}"
    for name in "sqrt exp log log2 log10 sin cos tan asin acos atan atan2 pow hypot radians degrees".split()  # noqa: SIM905
)


def without_rounding(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """What a rule means by one of Python's operators or functions."""
    if name in ERRORS:
        return partial(_arithmetic, function, ERRORS[name])
    if name in ("in", "not in"):
        return partial(_is_in, name == "in")
    for names, meaning in (
        (("%", "//"), _division),
        (("abs", "math.fabs", "unary -", "unary +"), _signed),
        (COMPARISONS, _compared),
        (("int", "math.floor", "math.ceil", "math.trunc", ".is_integer"), _to_whole),
        (ROUNDING_MATH, _of_math),
    ):
        if name in names:
            return partial(meaning, function)
    own: dict[str, Callable[..., Any]] = {"round": _round, "float": _to_float}
    return own.get(name, function)
