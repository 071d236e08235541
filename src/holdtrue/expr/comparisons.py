"""Python's six comparisons, for every checker that reads them."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

SYMBOLS: dict[type[ast.AST], str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
# They serve for single values, for columns and for a solver's terms.
COMPARE: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def links(chain: ast.Compare) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    """`a < b <= c` is `a < b` and `b <= c`."""
    for test, (left, right) in zip(chain.ops, pairwise([chain.left, *chain.comparators]), strict=True):
        yield left, test, right
