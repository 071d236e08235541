"""Building terms from terms: what each operator and known function means in a rule."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial, reduce
from itertools import islice
from typing import Any

from holdtrue.core import SourceError, Span, replace
from holdtrue.expr import COMPARE, SYMBOLS
from holdtrue.rules.language import functions
from holdtrue.rules.language.declarations import DeclaredWindow, Source
from holdtrue.rules.language.habits import for_method
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.rounding import COMPARISONS, compared_loosely, without_rounding
from holdtrue.rules.language.terms import (
    ROW,
    Aggregate,
    And,
    Apply,
    Before,
    Const,
    Field,
    If,
    IsNone,
    Lacks,
    Not,
    Or,
    Same,
    Term,
    Whole,
    Wording,
    negation,
    walk,
)
from holdtrue.rules.language.times import is_local_part, on_local_clock, with_zone
from holdtrue.tables import TIME_PARTS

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
    **{node: (symbol, COMPARE[symbol]) for node, symbol in SYMBOLS.items()},
    ast.Is: ("is", operator.is_),
    ast.IsNot: ("is not", operator.is_not),
    ast.In: ("in", lambda item, collection: item in collection),
    ast.NotIn: ("not in", lambda item, collection: item not in collection),
}
DURATIONS = (functions.seconds, functions.minutes, functions.hours, functions.days)
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    f"{prefix}{function.__name__}": function
    for prefix, group in (
        ("", (abs, min, max, len, int, float, round, str, *DURATIONS, functions.distance_km, functions.inside)),
        ("math.", [member for name, member in vars(math).items() if callable(member) and name[0] != "_"]),
    )
    for function in group
}
_KNOWN_FUNCTIONS = {id(function): name for name, function in _FUNCTIONS.items()}
_PYTHONS_OWN = _FUNCTIONS | dict(OPERATORS.values())
TESTS = COMPARISONS | {"is", "is not", "in", "not in", "inside", "found"}
_KEEP_EMPTY = frozenset({".strip", ".lstrip", ".rstrip", ".lower", ".upper", ".casefold", ".title"})
_LONGEST_ITERATOR = 1_000_000


class Mistake(SourceError):
    """It is wrong in plain Python too, so leaving a function to Python would only hide it."""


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


def as_list(*items: Any) -> list[Any]:
    return list(items)


def as_set(*items: Any) -> set[Any]:
    return set(items)


_DISPLAYS = {as_tuple: "(,)", as_list: "[,]", as_set: "{,}"}


def display(kind: Callable[..., Any], items: Sequence[Term], span: Span) -> Term:
    """Its items need not be values yet: it may be unpacked, or iterated by `all`."""
    term = Apply(_DISPLAYS[kind], kind, takes_none=True, args=tuple(items), span=span)
    return _folded(term) or term


def is_display(term: Term) -> bool:
    return isinstance(term, Apply) and term.name in _DISPLAYS.values()


def require_reusable(term: Term) -> None:
    if isinstance(term, Const) and isinstance(term.value, Iterator):
        raise Mistake("an iterator can be read only once", term.span, "make it a list")


def items_of(term: Term) -> list[Term] | None:
    """The items of a display or of a constant collection."""
    if is_display(term):
        return list(term.args)
    if not isinstance(term, Const) or is_window(term) or not hasattr(term.value, "__iter__"):
        return None
    require_reusable(term)
    unordered = isinstance(term.value, set | frozenset)
    return [Const(item, span=term.span) for item in (sorted(term.value, key=repr) if unordered else term.value)]


def unpacked(term: Term, count: int, span: Span) -> list[Term]:
    """The terms for `a, b = term`."""
    if (items := items_of(term)) is not None and len(items) == count:
        return items
    if isinstance(term, If):
        test, yes, no = term.args
        pairs = zip(unpacked(yes, count, span), unpacked(no, count, span), strict=True)
        return [term.with_args(test, *pair) for pair in pairs]
    whole = apply("unpack", _unpack, [term, Const(count)], span)
    return [apply("[]", operator.getitem, [whole, Const(index)], span) for index in range(count)]


def _unpack(items: Any, count: int) -> tuple[Any, ...]:
    if len(unpacked := tuple(items)) != count:
        raise ValueError(f"expected {count} values")
    return unpacked


def apply(name: str, function: Callable[..., Any], args: Sequence[Term], span: Span | None, **options: Any) -> Term:
    if name in COMPARISONS and _is_computed_by_python(args):
        function = _loosely(function)
    elif not options.get("opaque"):
        function = _meaning(name, function)
    term = Apply(name, function, **options, args=tuple(args), span=span)
    return _folded(term) or term.with_args(*(as_value(arg, records_allowed=term.opaque) for arg in args))


# Equal operations must be equal terms.
_meaning = lru_cache(maxsize=1024)(without_rounding)
_loosely = lru_cache(maxsize=16)(partial(partial, compared_loosely))


def dict_of_get(term: Term) -> dict[Any, Any] | None:
    """The dict, if the term is a call such as `LIMITS.get(key)`."""
    if not isinstance(term, Apply):
        return None
    owner = getattr(term.function, "__self__", None)
    is_call = type(owner) is dict and term.function == owner.get and len(term.args) in (1, 2) and not term.keywords
    return owner if is_call else None


def _is_computed_by_python(sides: Sequence[Term]) -> bool:
    """Only about one record: between records, the values of functions are keys, which must be exact."""
    both = And(args=tuple(sides))
    calls = (part for part in walk(both) if isinstance(part, Apply) and part.opaque and not dict_of_get(part))
    return any(calls) and len(both.variables) == 1 and not both.aggregated


def with_plain_rounding(term: Term) -> Term:
    """The term with Python's own arithmetic on floats."""
    if isinstance(term, Const):
        return replace(term, value=float(term.value)) if isinstance(term.value, float) else term
    if isinstance(term, Apply) and not term.opaque:
        term = replace(term, function=_PYTHONS_OWN.get(term.name, term.function), plain=True)
    return term.with_args(*map(with_plain_rounding, term.args)) if term.args else term


def _folded(term: Apply) -> Const | None:
    """Constant operands are worked out now, unless that fails: the term may never be reached."""
    values = [arg.value for arg in term.args if isinstance(arg, Const)]
    if len(values) == len(term.args):
        split = len(values) - len(term.keywords)
        with suppress(Exception):  # it is raised again, and reported, if a row gets there
            result = term.function(*values[:split], **dict(zip(term.keywords, values[split:], strict=True)))
            if isinstance(result, Iterator):  # such as zip(...), which many rows will read
                items = list(islice(result, _LONGEST_ITERATOR))
                result = items if len(items) < _LONGEST_ITERATOR else result
            return Const(result, span=term.span)
    return None


def as_value(term: Term, *, records_allowed: bool) -> Term:
    if term.quantified:
        hint = "combine it with and, or, not, implies or if; to count rows, write len([r for r in window if ...])"
        raise SourceError("a quantifier over records is not a value", term.span, hint)
    if is_window(term):
        hint = "range over it, as in all(r.x > 0 for r in window) or sum(r.x for r in window)"
        raise SourceError("a window is not a value", term.span, hint)
    if isinstance(term, Aggregate) and isinstance(term.args[1], Whole):
        as_value(term.args[1], records_allowed=records_allowed)
    if isinstance(term, Whole) and not records_allowed:
        hint = f"use one of its fields, as in {term.variable.name}.name, or before(a, b) for the order of records"
        raise SourceError("a record is not a value", term.span, hint)
    if isinstance(term, If) or is_display(term):
        kept = term.args[: isinstance(term, If)]
        return term.with_args(*kept, *(as_value(a, records_allowed=records_allowed) for a in term.args[len(kept) :]))
    if isinstance(term, And | Or) and not _is_boolean(term):
        return as_value(_one_of_its_operands(term), records_allowed=records_allowed)
    return term


def _is_boolean(term: Term) -> bool:
    """A field counts, until the types of the data are checked."""
    if isinstance(term, And | Or | If):
        return all(map(_is_boolean, term.args[isinstance(term, If) :]))
    if isinstance(term, Apply):
        return term.name in TESTS
    if isinstance(term, Const):
        return type(term.value) is bool
    return isinstance(term, Field | Not | IsNone | Lacks | Before | Same)


def _is_test(term: Term) -> bool:
    if isinstance(term, Aggregate) and term.function in ("list", "chain"):
        return _is_test(term.args[1])
    return _is_boolean(term) and not isinstance(term, Field | Const)


def _one_of_its_operands(term: And | Or) -> Term:
    """Python's value of `match and match.group(1)`. With `x or 0` the user wants a default, and would get none."""
    if isinstance(term, Or) and any(isinstance(arg, Field | Const) for arg in term.args):
        raise connective_as_value(term)

    def first_unless(rest: Term, first: Term) -> Term:
        return If(args=(first, first, rest) if isinstance(term, Or) else (first, rest, first))

    return replace(reduce(first_unless, reversed(term.args)), span=term.span, wording=term.wording)


def connective_as_value(term: Term) -> SourceError:
    return SourceError(
        "`and` and `or` give true or false here, not one of their operands",
        term.span,
        "for a default value, write `0 if x is None else x`",
    )


def binary(kind: ast.operator, left: Term, right: Term, span: Span) -> Term:
    return apply(*OPERATORS[type(kind)], (with_zone(left, right), with_zone(right, left)), span)


def not_(term: Term) -> Term:
    return Const(not term.value, span=term.span) if isinstance(term, Const) else negation(condition(term))


def condition(term: Term) -> Term:
    """Refuse what is always true, or has no truth, for that is never what was meant."""
    if is_window(term):
        raise Mistake("a window is not true or false", term.span, "write any(True for r in window)")
    if is_display(term):
        raise Mistake("a tuple or list is always true", term.span, "join conditions with `and`, not with a comma")
    if isinstance(term, Aggregate) and term.function in ("list", "set", "chain") and _is_test(term.args[1]):
        hint = "put all(...) or any(...) around it"
        raise Mistake("a comprehension of conditions is true whenever it has a row", term.span, hint)
    if isinstance(term, Const) and callable(term.value):
        raise Mistake("a function is always true", term.span, "call it, as in f(r)")
    for part in term.args[1:] if isinstance(term, If) else term.args if isinstance(term, And | Or) else ():
        if not (isinstance(term, And) and isinstance(part, Const) and part is term.args[0]):  # `f and f(r)`
            condition(part)
    if isinstance(term, And | Or):
        return term.with_args(*map(_as_condition, term.args))
    return _as_condition(term)


def _as_condition(term: Term) -> Term:
    if isinstance(term, Whole) and term.steps:
        row = replace(term.field(ROW), wording=Wording("{}", (term,)))
        return negation(IsNone(args=(row,), span=term.span))
    if isinstance(term, Aggregate) and term.function in ("list", "set"):  # it is true if it has a row
        element = Const(1) if isinstance(term.args[1], Whole) else term.args[1]
        return replace(term, function="count", args=(term.args[0], element), wording=Wording("len({})", (term,)))
    if isinstance(term, And | Or):
        return term.with_args(*map(_as_condition, term.args))
    return or_empty(term) if isinstance(term, Apply) else term


def or_empty(text: Term) -> Term:
    """The text with a missing field taken as the empty string, also below methods such as `strip`."""
    if isinstance(text, Field):
        args = (IsNone(args=(text,)), Const(""), text)
        return If(args=args, span=text.span, wording=Wording("{}", (text,)), written=text)
    if isinstance(text, Apply) and text.name in _KEEP_EMPTY:
        return text.with_args(or_empty(text.args[0]), *text.args[1:])
    return text


def member(owner: Term, name: str, span: Span, *, attribute: bool) -> Term:
    """`owner.name` or `owner["name"]`."""
    match owner:
        case Whole(variable, steps):
            return Field(variable, name, steps, span=span, wording=_below(owner, name))
        case If(args=(test, yes, no)) if not any(map(is_none, (yes, no))):
            branches = (member(branch, name, span, attribute=attribute) for branch in (yes, no))
            return If(args=(test, *branches), span=span)
        case _ if attribute and name in TIME_PARTS and is_local_part(owner, name):
            owner = on_local_clock(owner)
        case Field(variable, outer, steps):
            return Field(variable, f"{outer}.{name}", steps, span=span, wording=_below(owner, name))
    if attribute:
        return apply(f"attribute {name}", _attribute(name), [owner], span)
    return apply("[]", operator.getitem, [owner, Const(name)], span)


def _below(owner: Whole | Field, name: str) -> Wording | None:
    """A field of `previous(...)` is shown under the name that the user gave that record."""
    return Wording(f"{{}}.{name}", (owner,)) if owner.steps and owner.wording and name.isidentifier() else None


def method_call(owner: Term, name: str, args: Sequence[Term], keywords: tuple[str, ...], span: Span) -> Term:
    if isinstance(owner, Whole):
        raise SourceError("a record has no methods", span, 'read a field as r.name or r["name"]')
    if isinstance(owner, Field) and (hint := for_method(name, show(owner))):
        raise Mistake(f"{show(owner)} is one value, and has no method {name!r}", span, hint)
    owner = on_local_clock(as_value(owner, records_allowed=False)) if is_local_part(owner, name) else owner
    return apply(f".{name}", _method(name), [owner, *args], span, keywords=keywords, takes_none=True)


@cache
def _attribute(name: str) -> Callable[[Any], Any]:
    return operator.attrgetter(name)


@cache
def _method(name: str) -> Callable[..., Any]:
    return lambda owner, /, *args, **keywords: getattr(owner, name)(*args, **keywords)


def sliced(value: Any, start: Any, stop: Any, step: Any) -> Any:
    return value[start:stop:step]


def formatted(value: Any, conversion: int, specification: str) -> str:
    """One `{...}` of an f-string."""
    conversions: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
    return format(conversions[conversion](value) if conversion in conversions else value, specification)
