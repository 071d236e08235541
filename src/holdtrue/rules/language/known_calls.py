"""Calls of Python's functions and of ours, which are never inlined."""

from __future__ import annotations

import ast
import math
from functools import reduce
from statistics import fmean, mean
from typing import Any

from holdtrue.core import SourceError, Span, replace
from holdtrue.rules.language import comparisons, functions, operations
from holdtrue.rules.language.declarations import field_names
from holdtrue.rules.language.helpers import bound_arguments
from holdtrue.rules.language.operations import Mistake, apply, as_tuple, condition, display, items_of
from holdtrue.rules.language.terms import And, Apply, Const, Implies, Lacks, Or, Step, Term, Whole, Wording, negation
from holdtrue.rules.language.times import with_zone

_ARITHMETIC = (sum, math.fsum, math.prod, mean, fmean)  # written out, so that their rounding is known
_NULL_TESTS = frozenset({"isnan", "isnat", "isna", "isnull", "notna", "notnull", "isfinite"})


def known_call(spelling: str, function: Any, args: list[Term], keywords: tuple[str, ...], span: Span) -> Term | None:
    """None for any other function. `keywords` names the last of the `args`."""
    if function is functions.previous:
        return _previous(args, keywords, span)
    if function is next and args and isinstance(args[0], Whole):
        raise Mistake("there is no next record", span, "say it from the later record, with previous(r)")
    name = operations.known_name(function)
    if not keywords and (spelled_out := _spelled_out(function, args, span)) is not None:
        written = Apply(name or spelling, function, opaque=not name, args=tuple(args))
        return spelled_out if isinstance(spelled_out, Const) else replace(spelled_out, written=written)
    if not keywords and (special := _special_call(function, args, span)) is not None:
        return special
    if not name:
        return None
    beside = display(as_tuple, args, span)
    zoned = [with_zone(arg, beside) for arg in args]
    return apply(name, function, zoned, span, keywords=keywords, takes_none=function is round)


def _previous(args: list[Term], keywords: tuple[str, ...], span: Span) -> Term:
    given = bound_arguments(functions.previous, args, keywords, span)
    record, per, order_by = given["record"], given["per"], given["order_by"]
    if not isinstance(record, Whole) or record.variable.window.keys:
        raise SourceError("previous() takes a record", span, 'as in previous(r, per="device").value')
    fields = field_names(per.value) if isinstance(per, Const) else None
    if fields is None or not (isinstance(order_by, Const) and isinstance(order_by.value, str | None)):
        raise Mistake("per= and order_by= take the names of fields", span, 'as in previous(r, per="device")')
    source = record.variable.source
    order = None if order_by.value == source.schema.time else order_by.value
    if order is not None and source.timed:
        hint = f"leave order_by= out, or range over {source.name}.whole()"
        raise Mistake(f"the records of {source.name!r} are in order of time, so they take no order_by=", span, hint)
    return Whole(record.variable, (*record.steps, Step(fields, order)), span=span)


def _test_for_missing(function: Any, value: Term, span: Span) -> Term | None:
    """NaN is a missing value, so the tests for one that other libraries have are tests for the other."""
    name = getattr(function, "__name__", "")
    library = (getattr(function, "__module__", None) or type(function).__module__).partition(".")[0]
    if library not in ("math", "numpy", "pandas") or name not in _NULL_TESTS or isinstance(value, Const):
        return None
    wording = Wording(f"{library}.{name}({{}})", (value,))
    lacks = Lacks(args=(operations.as_value(value, records_allowed=False),), span=span)
    if name == "isfinite":
        finite = apply("math.isfinite", math.isfinite, [value], span)
        return And(args=(negation(lacks), finite), span=span, wording=wording)
    return replace(negation(lacks) if name.startswith("not") else lacks, wording=wording)


def _spelled_out(function: Any, args: list[Term], span: Span) -> Term | None:
    """The calls that mean more in a rule than in Python."""
    match args:
        case [first, second] if function is divmod:
            return display(
                as_tuple, [operations.binary(op, first, second, span) for op in (ast.FloorDiv(), ast.Mod())], span
            )
        case [value] if function in _ARITHMETIC and value.args and (items := items_of(value)):
            operator = ast.Mult() if function is math.prod else ast.Add()
            total = reduce(lambda total, item: operations.binary(operator, total, item, span), items)
            return operations.binary(ast.Div(), total, Const(len(items)), span) if function in (mean, fmean) else total
        case [value]:
            return _test_for_missing(function, value, span)
    return None


def _special_call(function: Any, args: list[Term], span: Span) -> Term | None:
    """The calls that are not strict operations on values."""
    match args:
        case [premise, conclusion] if function is functions.implies:
            kind = Or if isinstance(premise, Const) else Implies
            return kind(args=(operations.not_(condition(premise)), condition(conclusion)), span=span)
        case [first, second] if function is functions.before:
            return comparisons.before(first, second, span)
        case _ if function in (functions.implies, functions.before):
            raise SourceError(f"{function.__name__}() takes two arguments, not {len(args)}", span)
        case [Whole() as record, Const(str() as name)] if function is getattr:
            return operations.member(record, name, span, attribute=True)
        case [value] if function is bool and not isinstance(value, Const):
            return operations.truth(value)
        case [value] if function in (all, any, min, max) and value.args and (items := items_of(value)):
            if function in (all, any):
                return (And if function is all else Or)(args=tuple(items), span=span)
            return apply(function.__name__, function, items, span) if len(items) > 1 else items[0]
    return None
