"""Ratios and percentages between two rows, as comparisons that an access path can serve."""

from __future__ import annotations

import math
import operator

from holdtrue.rules.language.bounds import comparison_in
from holdtrue.rules.language.operations import apply
from holdtrue.rules.language.terms import And, Apply, Const, If, Or, Term, Wording, walk

_SLACK = 1e-9  # of a constant that changes sides; far more than any rounding


def without_ratios(test: Term) -> Term:
    """A test that is true wherever this one is: `a.price / b.price > 2` gives `a.price > b.price * 1.999...`."""
    name, left, right = comparison_in(test) or ("==", test, test)
    if name in ("==", "!="):
        return test
    is_below = name in ("<", "<=")
    for side, other, below in ((left, right, is_below), (right, left, not is_below)):
        if any(map(_is_ratio, walk(side))) and (limit := _number(other)) is not None:
            return _limited(side, limit, is_below=below)
    return test


def _is_ratio(term: Term) -> bool:
    return isinstance(term, Apply) and term.name == "/" and len(term.variables) > 1 and len(term.args[1].variables) == 1


def _number(term: Term) -> float | None:
    match term:
        case Const(int() | float() as value) if abs(value) < 1e100:
            return float(value)
    return None


def _limited(term: Term, limit: float, *, is_below: bool) -> Term:
    def loosened(value: float, beside: float = 0.0) -> float:
        return value + (abs(value) + abs(beside)) * (_SLACK if is_below else -_SLACK)

    def compared(left: Term, right: Term) -> Term:
        return Apply(*(("<=", operator.le) if is_below else (">=", operator.ge)), args=(left, right))

    name, args = (term.name, term.args) if isinstance(term, Apply) and not term.opaque else ("", ())
    if name == "abs":
        sides = (_limited(args[0], limit, is_below=is_below), _limited(args[0], -limit, is_below=not is_below))
        return (And if is_below else Or)(args=sides)
    if name in ("+", "-") and (constant := _number(args[1])) is not None:
        return _limited(
            args[0], loosened(limit - constant if name == "+" else limit + constant, constant), is_below=is_below
        )
    if scaled := _factored(term):
        return _limited(scaled[0], loosened(limit / scaled[1]), is_below=is_below)
    if not _is_ratio(term):
        return compared(term, Const(limit))
    dividend, factor = _factored(args[0]) or (args[0], 1.0)
    product = apply("*", operator.mul, [args[1], Const(loosened(limit / factor))], None)
    # An infinite edge is in every range, so a row whose divisor turns the comparison round, or raises, is visited.
    is_positive = apply(">", operator.gt, [args[1], Const(0)], None)
    return compared(dividend, If(args=(is_positive, product, Const(math.inf)), wording=Wording("{}", args[1:])))


def _factored(term: Term) -> tuple[Term, float] | None:
    """What is multiplied by a positive constant, and that constant."""
    if isinstance(term, Apply) and term.name in ("*", "/") and not term.opaque:
        for rest, constant in (term.args, term.args[::-1])[: 2 if term.name == "*" else 1]:
            if (factor := _number(constant) or 0.0) > 1e-100:
                return rest, factor if term.name == "*" else 1 / factor
    return None
