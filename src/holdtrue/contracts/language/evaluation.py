"""Expressions evaluated by Python itself, one sample at a time.

`contracts check` uses this, and it is the reference for the inference's operations on whole columns.
"""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from holdtrue.contracts.language.expressions import FUNCTIONS, parsed, substituted, variables, written
from holdtrue.contracts.language.values import MISSING, Member, Opaque, Unrecorded, is_identical
from holdtrue.expr import links

EVALUATION_ERRORS = (ArithmeticError, LookupError, NameError, TypeError, ValueError)
_IDENTITY = re.compile(r" is (?!(not )?None\b)")


class _Identities(ast.NodeTransformer):
    """Recorded values are copies, so Python's own `is` would be false of them all."""

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        steps: list[ast.expr] = []
        for left, test, right in links(node):
            if isinstance(test, ast.Is | ast.IsNot) and written(right) != "None":
                call = ast.Call(ast.Name("__identical"), [left, right], [])
                steps.append(call if isinstance(test, ast.Is) else ast.UnaryOp(ast.Not(), call))
            else:
                steps.append(ast.Compare(left, [test], [right]))
        return ast.BoolOp(ast.And(), steps) if len(steps) > 1 else steps[0]


def _function(parameters: str, body: str) -> Callable[..., Any]:
    body = ast.unparse(_Identities().visit(ast.parse(body))) if _IDENTITY.search(body) else body
    scope = {"__builtins__": FUNCTIONS, "__identical": is_identical}
    with warnings.catch_warnings(action="ignore"):  # such as for `None[0]`, which raises in due course
        function: Callable[..., Any] = eval(f"lambda {parameters}: ({body})", scope)
    return function


@lru_cache(maxsize=1 << 12)
def _reading(text: str) -> Callable[[Callable[[str], Any]], Any]:
    return _function("__read", substituted(text, lambda name: f"__read({name!r})"))


@lru_cache(maxsize=1 << 12)
def function_of(text: str) -> Callable[..., Any]:
    """It takes the values of the expression's variables in order, none of which may be MISSING."""
    places = {name: f"__{place}" for place, name in enumerate(variables(text))}
    return _function(", ".join(places.values()), substituted(text, places.__getitem__))


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """Raises `Unrecorded` if the answer is not known, and one of `EVALUATION_ERRORS` if Python would."""

    def read(name: str) -> Any:
        if (value := values.get(name, MISSING)) is MISSING:
            raise Unrecorded(f"{name} has no recorded value")
        return value

    try:
        return _reading(text)(read)
    except TypeError:
        for name in variables(text):
            if isinstance(values.get(name), Opaque | Member):  # the real object might have had the operation
                raise Unrecorded(f"the contents of {name} are not recorded") from None
        raise


def is_true(text: str, values: Mapping[str, Any]) -> bool:
    """What raises is not true. Raises `Unrecorded` only if the values that are missing could decide either way."""
    try:
        return bool(evaluate(text, values))
    except EVALUATION_ERRORS:
        return False
    except Unrecorded:
        possible = _possible(parsed(text), values)
        if True in possible and len(possible) > 1:
            raise
        return True in possible


def _possible(node: ast.expr, values: Mapping[str, Any]) -> set[bool | None]:
    """The truth values that an expression may have, with None for an exception."""
    match node:
        case ast.UnaryOp(ast.Not(), operand):
            return {None if truth is None else not truth for truth in _possible(operand, values)}
        case ast.BoolOp(connective, parts):
            goes_on = isinstance(connective, ast.And)
            found: set[bool | None] = {goes_on}
            for part in parts:
                found = (found - {goes_on}) | _possible(part, values) if goes_on in found else found
            return found
        case ast.Compare(ops=[_, _, *_]):
            steps: list[ast.expr] = [ast.Compare(left, [test], [right]) for left, test, right in links(node)]
            return _possible(ast.BoolOp(ast.And(), steps), values)
        case ast.IfExp(test, yes, no):
            sides = ({None} if t is None else _possible(yes if t else no, values) for t in _possible(test, values))
            return {truth for side in sides for truth in side}
    try:
        return {bool(evaluate(written(node), values))}
    except EVALUATION_ERRORS:
        return {None}
    except Unrecorded:
        return {True, False}
