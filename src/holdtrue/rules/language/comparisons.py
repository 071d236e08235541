"""Comparisons, several of which mean more in a rule than Python's operator on two values."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from holdtrue.core import SourceError, Span, replace
from holdtrue.rules.language.operations import (
    OPERATORS,
    Mistake,
    apply,
    as_tuple,
    as_value,
    is_display,
    is_none,
    items_of,
    not_,
    or_empty,
    require_reusable,
)
from holdtrue.rules.language.terms import ROW, And, Apply, Before, Const, IsNone, Or, Same, Term, Whole, Wording
from holdtrue.rules.language.times import lacks_zone, with_zone

_MOST_SPELLED_OUT = 200


def compare(comparison: ast.cmpop, left: Term, right: Term, span: Span) -> Term:
    if isinstance(comparison, ast.Eq | ast.NotEq | ast.In | ast.NotIn) and _has_empty_text(right, comparison):
        left = or_empty(left)
    elif isinstance(comparison, ast.Eq | ast.NotEq) and _has_empty_text(left, comparison):
        right = or_empty(right)
    special = _positive_form(comparison, left, right, span)
    if special is None:
        return apply(*OPERATORS[type(comparison)], (with_zone(left, right), with_zone(right, left)), span)
    return replace(not_(special), span=span) if isinstance(comparison, ast.NotEq | ast.IsNot | ast.NotIn) else special


def equal(left: Term, right: Term, span: Span) -> Term:
    return compare(ast.Eq(), left, right, span)


def _has_empty_text(term: Term, comparison: ast.cmpop) -> bool:
    value = term.value if isinstance(term, Const) else None
    if isinstance(comparison, ast.Eq | ast.NotEq):
        return isinstance(value, str) and not value
    return isinstance(value, tuple | list | set | frozenset) and any(type(item) is str and not item for item in value)


def is_missing(tested: Term, span: Span) -> Term:
    tested = as_value(tested, records_allowed=True)
    if isinstance(tested, Whole):
        row = replace(tested.field(ROW), wording=Wording("{}", (tested,)))
        return IsNone(args=(row,), span=span) if tested.steps else Const(False, span=span)
    return IsNone(args=(tested,), span=span)


def _positive_form(comparison: ast.cmpop, left: Term, right: Term, span: Span) -> Term | None:
    if isinstance(left, Const) and isinstance(right, Const):
        return None
    with_none = is_none(left) or is_none(right)
    match comparison:
        case ast.In() | ast.NotIn():
            require_reusable(right)
            if _is_spelled_out(left, right):
                return Or(args=tuple(compare(ast.Eq(), left, item, span) for item in items_of(right) or ()), span=span)
        case ast.Eq() | ast.NotEq() | ast.Is() | ast.IsNot() if isinstance(left, Whole) and isinstance(right, Whole):
            return Same(args=(left, right), span=span)
        case ast.Is() | ast.IsNot() if with_none:
            return is_missing(right if is_none(left) else left, span)
        case ast.Is() | ast.IsNot():
            if not any(isinstance(side, Const) and isinstance(side.value, bool) for side in (left, right)):
                raise SourceError("`is` compares only with None, True and False", span, "write == or !=")
        case _ if with_none:
            raise Mistake("a comparison with None is never decided", span, "write `x is None` or `x is not None`")
        case ast.Eq() | ast.NotEq() if _is_tuple(left) and _is_tuple(right):
            lefts, rights = items_of(left) or [], items_of(right) or []
            if len(lefts) == len(rights):  # one equality for each part, so that each can be part of an index
                parts = (compare(ast.Eq(), a, b, span) for a, b in zip(lefts, rights, strict=True))
                return And(args=tuple(parts), span=span)
        case ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE() if _is_tuple(left) and _is_tuple(right):
            lefts, rights = items_of(left) or [], items_of(right) or []
            if len(lefts) == len(rights) > 0:
                written = Apply(*OPERATORS[type(comparison)], args=(left, right))
                in_order = _in_order(comparison, list(zip(lefts, rights, strict=True)), span)
                return replace(in_order, wording=Wording("({})", (written,)), written=written)
    return None


def _in_order(comparison: ast.cmpop, pairs: Sequence[tuple[Term, Term]], span: Span) -> Term:
    """Tuples are ordered by their first parts that differ. Written out, that can use an index."""
    if len(pairs) == 1:
        return compare(comparison, *pairs[0], span)
    strict, weak = (ast.Lt(), ast.LtE()) if isinstance(comparison, ast.Lt | ast.LtE) else (ast.Gt(), ast.GtE())
    decided = Or(args=(compare(strict, *pairs[0], span), _in_order(comparison, pairs[1:], span)), span=span)
    return And(args=(compare(weak, *pairs[0], span), decided), span=span)


def _is_tuple(term: Term) -> bool:
    return term.function is as_tuple if isinstance(term, Apply) else type(getattr(term, "value", None)) is tuple


def _is_spelled_out(item: Term, collection: Term) -> bool:
    """Whether `in` must become `==` and `or`. For a plain item and plain constants, Python's `in` agrees."""
    if not isinstance(collection, Const):
        return is_display(collection)
    members = collection.value
    if not isinstance(members, Collection) or isinstance(members, str | range):
        return False
    if len(members) <= (_MOST_SPELLED_OUT if _is_tuple(item) else 0):
        return True
    return any(member is None or member != member or lacks_zone(member) for member in members)


def before(first: Term, second: Term, span: Span) -> Term:
    if not (isinstance(first, Whole) and isinstance(second, Whole)):
        raise SourceError("before() compares two records", span, "write before(a, b), or a.time < b.time")
    sources = {first.variable.source.table, second.variable.source.table}
    if len(sources) == 2 and not all(source.timed for source in sources):
        raise Mistake("before() over two sources needs a time in both", span, "give each source time=")
    return Before(args=(first, second), span=span)
