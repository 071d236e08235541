"""Building terms from terms: what each operator and known function means in a rule."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Any

from holdtrue.core._errors import SourceError, Span
from holdtrue.rules._language import functions
from holdtrue.rules._language.declarations import DeclaredWindow, Source
from holdtrue.rules._language.terms import (
    And,
    Apply,
    Before,
    Const,
    Field,
    If,
    IsNone,
    Or,
    Same,
    Term,
    Whole,
    negation,
    walk,
)

OPERATORS: dict[type[ast.AST], tuple[str, Callable[..., Any]]] = {
    ast.Add: ("+", operator.add),
    ast.Sub: ("-", operator.sub),
    ast.Mult: ("*", operator.mul),
    ast.Div: ("/", operator.truediv),
    ast.FloorDiv: ("//", operator.floordiv),
    ast.Mod: ("%", operator.mod),
    ast.Pow: ("**", operator.pow),
    ast.LShift: ("<<", operator.lshift),
    ast.RShift: (">>", operator.rshift),
    ast.BitAnd: ("&", operator.and_),
    ast.BitOr: ("|", operator.or_),
    ast.BitXor: ("^", operator.xor),
    ast.MatMult: ("@", operator.matmul),
    ast.USub: ("unary -", operator.neg),
    ast.UAdd: ("unary +", operator.pos),
    ast.Invert: ("unary ~", operator.invert),
    ast.Eq: ("==", operator.eq),
    ast.NotEq: ("!=", operator.ne),
    ast.Lt: ("<", operator.lt),
    ast.LtE: ("<=", operator.le),
    ast.Gt: (">", operator.gt),
    ast.GtE: (">=", operator.ge),
    ast.Is: ("is", operator.is_),
    ast.IsNot: ("is not", operator.is_not),
    ast.In: ("in", lambda item, collection: item in collection),
    ast.NotIn: ("not in", lambda item, collection: item not in collection),
}
COMPARISONS = frozenset({"==", "!=", "<", "<=", ">", ">="})
DURATIONS = (functions.seconds, functions.minutes, functions.hours, functions.days)
_KNOWN_FUNCTIONS = {
    id(function): f"{prefix}{function.__name__}"
    for prefix, group in (
        ("", (abs, min, max, len, int, float, round, str, *DURATIONS, functions.distance_km, functions.inside)),
        ("math.", [member for name, member in vars(math).items() if callable(member) and name[0] != "_"]),
    )
    for function in group
}


def known_name(function: object) -> str | None:
    return _KNOWN_FUNCTIONS.get(id(function))


def is_window(term: Term) -> bool:
    return isinstance(term, Const) and isinstance(term.value, Source | DeclaredWindow)


def is_none(term: Term) -> bool:
    return isinstance(term, Const) and term.value is None


def truth(term: Term) -> Term:
    return negation(negation(term))


def as_tuple(*items: Any) -> tuple[Any, ...]:
    return items


def items_of(term: Term) -> list[Term] | None:
    """The items of a tuple display or of a constant collection."""
    if isinstance(term, Apply) and term.function is as_tuple:
        return list(term.args)
    if not isinstance(term, Const) or is_window(term) or not hasattr(term.value, "__iter__"):
        return None
    unordered = isinstance(term.value, set | frozenset)
    return [Const(item, span=term.span) for item in (sorted(term.value, key=repr) if unordered else term.value)]


def apply(name: str, function: Callable[..., Any], args: Sequence[Term], span: Span, **options: Any) -> Term:
    """Constant operands are worked out now, unless that fails: the term may never be reached."""
    term = Apply(name, function, **options, args=tuple(args), span=span)
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if len(values) == len(args):
        split = len(values) - len(term.keywords)
        with suppress(Exception):  # it is raised again, and reported, if a row gets there
            return Const(function(*values[:split], **dict(zip(term.keywords, values[split:], strict=True))), span=span)
    for arg in args if function is not as_tuple else ():
        _require_value(arg, records_allowed=term.opaque)
    return term


def _require_value(term: Term, *, records_allowed: bool) -> None:
    for part in term.args if isinstance(term, Apply) and term.function is as_tuple else ():
        _require_value(part, records_allowed=records_allowed)
    if term.quantified:
        hint = "combine it with and, or, not, implies or if; counting over a window is not supported"
        raise SourceError("a quantifier over records is not a value", term.span, hint)
    if is_window(term):
        hint = "range over it with all(... for r in window) or any(...); sum and len are not supported"
        raise SourceError("a window is not a value", term.span, hint)
    if isinstance(term, Whole) and not records_allowed:
        hint = f"use one of its fields, as in {term.variable.name}.name, or before(a, b) for the order of records"
        raise SourceError("a record is not a value", term.span, hint)
    if isinstance(term, And | Or) and any(isinstance(a, Const) and type(a.value) is not bool for a in term.args):
        raise connective_as_value(term)


def connective_as_value(term: Term) -> SourceError:
    return SourceError(
        "`and` and `or` give true or false here, not one of their operands",
        term.span,
        "for a default value, write `0 if x is None else x`",
    )


def compare(comparison: ast.cmpop, left: Term, right: Term, span: Span) -> Term:
    negated = isinstance(comparison, ast.NotEq | ast.IsNot | ast.NotIn)
    special = _special_comparison(comparison, left, right, span)
    if special is not None:
        return replace(not_(special), span=span) if negated else special
    return apply(*OPERATORS[type(comparison)], (_in_utc(left, right), _in_utc(right, left)), span)


def _special_comparison(comparison: ast.cmpop, left: Term, right: Term, span: Span) -> Term | None:
    """The positive form of a comparison that is more than Python's operator on two values."""
    constants = isinstance(left, Const) and isinstance(right, Const)
    match comparison:
        case _ if constants:
            return None
        case ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot() if isinstance(left, Whole) and isinstance(right, Whole):
            return Same(args=(left, right), span=span)
        case ast.Is() | ast.IsNot() if is_none(left) or is_none(right):
            tested = right if is_none(left) else left
            _require_value(tested, records_allowed=True)
            return Const(False, span=span) if isinstance(tested, Whole) else IsNone(args=(tested,), span=span)
        case ast.Is() | ast.IsNot() if not any(_is_singleton(side) for side in (left, right)):
            raise SourceError("`is` compares only with None, True and False", span, "write == or !=")
        case ast.Eq() | ast.NotEq() if is_none(left) or is_none(right):
            raise SourceError("a comparison with None is never decided", span, "write `x is None` or `x is not None`")
        case ast.Eq() | ast.NotEq() if _is_tuple(left) and _is_tuple(right):
            lefts, rights = items_of(left) or [], items_of(right) or []
            if len(lefts) == len(rights):
                return And(
                    args=tuple(compare(ast.Eq(), a, b, span) for a, b in zip(lefts, rights, strict=True)), span=span
                )
        case ast.In() | ast.NotIn() if _is_expanded(right):
            return Or(args=tuple(compare(ast.Eq(), left, item, span) for item in items_of(right) or ()), span=span)
    return None


def _is_singleton(term: Term) -> bool:
    return isinstance(term, Const) and isinstance(term.value, bool)


def _is_tuple(term: Term) -> bool:
    return (isinstance(term, Apply) and term.function is as_tuple) or (
        isinstance(term, Const) and type(term.value) is tuple
    )


def _is_expanded(collection: Term) -> bool:
    """Whether `x in collection` must be spelled out with `==`. For plain constants, Python's `in` agrees."""
    if not isinstance(collection, Const):
        return _is_tuple(collection)
    items = collection.value
    if not isinstance(items, Collection) or isinstance(items, str | range):
        return False
    return len(items) == 0 or any(item is None or item != item or _is_naive(item) for item in items)


def _is_naive(value: object) -> bool:
    return isinstance(value, datetime) and value.tzinfo is None


def _in_utc(term: Term, other: Term) -> Term:
    """Times in the data have a zone, and Python will not compare them with a constant that has none."""
    calls = any(isinstance(part, Apply) and part.name not in ("+", "-") for part in walk(other))
    if isinstance(term, Const) and _is_naive(term.value) and other.variables and not calls:
        return replace(term, value=term.value.replace(tzinfo=UTC))
    return term


def binary(kind: ast.operator, left: Term, right: Term, span: Span) -> Term:
    return apply(*OPERATORS[type(kind)], (_in_utc(left, right), _in_utc(right, left)), span)


def not_(term: Term) -> Term:
    return Const(not term.value, span=term.span) if isinstance(term, Const) else negation(condition(term))


def condition(term: Term) -> Term:
    if is_window(term):
        raise SourceError("a window is not true or false", term.span, "write any(True for r in window)")
    return term


def before(first: Term, second: Term, span: Span) -> Term:
    if not (isinstance(first, Whole) and isinstance(second, Whole)):
        raise SourceError("before() compares two records", span, "write before(a, b), or a.time < b.time")
    sources = {first.variable.source, second.variable.source}
    if len(sources) == 2 and not all(source.timed for source in sources):
        raise SourceError("before() over two sources needs a time in both", span, "give each source time=")
    return Before(args=(first, second), span=span)


def member(owner: Term, name: str, span: Span, *, attribute: bool) -> Term:
    """`owner.name` or `owner["name"]`."""
    match owner:
        case Whole(variable):
            return Field(variable, name, span=span)
        case Field(variable, outer):
            return Field(variable, f"{outer}.{name}", span=span)
        case If(args=(test, yes, no)) if not any(map(is_none, (yes, no))):
            branches = (member(branch, name, span, attribute=attribute) for branch in (yes, no))
            return If(args=(test, *branches), span=span)
    if attribute:
        return apply(f"attribute {name}", _attribute(name), [owner], span)
    return apply("[]", operator.getitem, [owner, Const(name)], span)


@cache
def _attribute(name: str) -> Callable[[Any], Any]:
    return operator.attrgetter(name)


@cache
def method(name: str) -> Callable[..., Any]:
    return lambda owner, /, *args, **keywords: getattr(owner, name)(*args, **keywords)


def sliced(value: Any, start: Any, stop: Any, step: Any) -> Any:
    return value[start:stop:step]


def formatted(value: Any, conversion: int, specification: str) -> str:
    """One `{...}` of an f-string."""
    conversions: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
    return format(conversions[conversion](value) if conversion in conversions else value, specification)
