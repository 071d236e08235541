"""Calls of Python's functions and of ours, which are never inlined."""

from __future__ import annotations

from typing import Any

from holdtrue.core import SourceError, Span
from holdtrue.rules.language import comparisons, functions, operations
from holdtrue.rules.language.operations import apply, as_tuple, condition, display, items_of
from holdtrue.rules.language.terms import And, Const, Implies, Or, Term, Whole
from holdtrue.rules.language.times import with_zone


def known_call(function: Any, args: list[Term], keywords: tuple[str, ...], span: Span) -> Term | None:
    """None for any other function. `keywords` names the last of the `args`."""
    if not keywords and (special := _special_call(function, args, span)) is not None:
        return special
    if not (name := operations.known_name(function)):
        return None
    beside = display(as_tuple, args, span)
    zoned = [with_zone(arg, beside) for arg in args]
    return apply(name, function, zoned, span, keywords=keywords, takes_none=function is round)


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
