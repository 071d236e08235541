"""What each aggregate makes of the values that a comprehension gives."""

from __future__ import annotations

import math
import operator
import statistics
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import reduce
from typing import Any

from holdtrue.rules.language.rounding import EPSILON, finite, operand_error, rounded, without_rounding

_add, _subtract = without_rounding("+", operator.add), without_rounding("-", operator.sub)
_multiply, _divide = without_rounding("*", operator.mul), without_rounding("/", operator.truediv)


class NoRows(Exception):
    """There are too few values for the aggregate to have one."""


def total_error(operand_errors: float, count: float) -> float:
    """The bound also covers another program's sum of the same floats, whose error grows as a random walk does."""
    return finite(operand_errors * (2 + 2 * math.sqrt(count)))


def deviation_error(operand_errors: float, count: float, deviation: float) -> float:
    return 2 * total_error(operand_errors / count + deviation * EPSILON, count)


def total(values: Sequence[Any]) -> Any:
    if not all(isinstance(value, int | float) for value in values):
        return reduce(_add, values, timedelta() if isinstance(values[0], timedelta) else 0)
    if not any(isinstance(value, float) for value in values):
        return sum(values)
    return rounded(math.fsum(values), total_error(sum(map(operand_error, values)), len(values)))


def quantile_of(values: Sequence[Any], share: float) -> Any:
    ordered, position = sorted(values), share * (len(values) - 1)
    low, fraction = ordered[int(position)], position - int(position)
    if not fraction or low == (high := ordered[int(position) + 1]):
        return low
    return _add(low, _multiply(_subtract(high, low), fraction))


def _deviation(function: Callable[[Any], float], values: Sequence[Any]) -> float:
    if not all(map(math.isfinite, values)):
        return math.nan
    deviation = function([value if isinstance(value, int) else float(value) for value in values])
    return rounded(deviation, deviation_error(sum(map(operand_error, values)), len(values), deviation))


def _distinct(values: Sequence[Any]) -> int:
    return len({repr(value) if isinstance(value, list | dict) else value for value in values})


_MEANINGS: dict[str, Callable[[Sequence[Any]], Any]] = {
    "sum": total,
    "count": len,
    "distinct": _distinct,
    "min": min,
    "max": max,
    "mean": lambda values: _divide(total(values), len(values)),
    "stdev": lambda values: _deviation(statistics.stdev, values),
    "pstdev": lambda values: _deviation(statistics.pstdev, values),
    "list": list,
    "set": set,
    "chain": lambda lists: [value for values in lists for value in values],
}
TOTALS = ("sum", "mean", "min", "max", "stdev", "pstdev")  # those of two sets of rows merge into that of both
FEWEST_ROWS = {"min": 1, "max": 1, "mean": 1, "quantile": 1, "pstdev": 1, "stdev": 2}


def aggregate_of(function: str, values: Sequence[Any], share: float) -> Any:
    """Raises NoRows, or whatever Python raises on such values."""
    if len(values) < FEWEST_ROWS.get(function, 0):
        raise NoRows
    return quantile_of(values, share) if function == "quantile" else _MEANINGS[function](values)
