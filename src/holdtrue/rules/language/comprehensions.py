"""Comprehensions over rows, keys and the lists in records: they become quantifiers and aggregates."""

from __future__ import annotations

import operator
import statistics
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from holdtrue.core import SourceError, Span, replace
from holdtrue.rules.language import functions
from holdtrue.rules.language.aggregates import total
from holdtrue.rules.language.bounds import conjuncts_of, sides_of_equality
from holdtrue.rules.language.comparisons import equal
from holdtrue.rules.language.declarations import COLUMN_NAME, ITEM
from holdtrue.rules.language.naming import Origin
from holdtrue.rules.language.operations import Mistake, apply, as_tuple, as_value, condition, is_display
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import (
    Aggregate,
    And,
    Apply,
    Const,
    Field,
    Keys,
    Quantifier,
    Term,
    Variable,
    Whole,
    Window,
    Within,
    Wording,
    about_any_row,
    renamed,
)

_STATISTICS: dict[Any, str] = {
    sum: "sum",
    min: "min",
    max: "max",
    statistics.mean: "mean",
    statistics.fmean: "mean",
    statistics.median: "quantile",
    statistics.stdev: "stdev",
    statistics.pstdev: "pstdev",
    functions.quantile: "quantile",
}
_OF_LIBRARIES = {"sum": "sum", "mean": "mean", "median": "quantile", "std": "pstdev", "fsum": "sum"}


class Loop(Struct, frozen=True):
    """What a `for` ranges over. `value` is what its target stands for, and `tests` come before its own `if`."""

    variable: Variable
    value: Term
    tests: tuple[Term, ...] = ()


def over_items(name: str, origin: Origin, collection: Term) -> Loop:
    """The items of a value that is worked out from one record."""
    (parent,) = collection.variables
    variable = Variable(name, Window(parent.source.items_of(about_any_row(collection))), origin, show(collection))
    return Loop(variable, Field(variable, ITEM), (Within(args=(Whole(variable), Whole(parent), collection)),))


def over_values(names: Sequence[str], origin: Origin, values: Aggregate) -> Loop:
    """A list ranges over its rows, and a set over its keys."""
    old, (guard, element) = values.variable, values.args[:2]
    window, tests = old.window, guard.args
    if values.function == "set" and not isinstance(element, Whole) and old.source.role != "items":
        window, tests = _keyed(names, values)
    variable = Variable(names[0], window, origin, old.window_name if window.keys is None else show(values))
    value, *tests_of_it = (renamed(term, {old: variable}) for term in (element, *tests))
    if window.keys and len(names) > 1:
        value = value.with_args(*(replace(a, wording=Wording(n)) for a, n in zip(value.args, names, strict=False)))
    return Loop(variable, replace(value, wording=Wording(names[0])) if len(names) == 1 else value, tuple(tests_of_it))


def _keyed(names: Sequence[str], values: Aggregate) -> tuple[Window, tuple[Term, ...]]:
    """One row stands for each key. An equality with an outer record becomes part of what tells keys apart."""
    row, (guard, element) = values.variable, values.args[:2]

    def is_own(term: Term) -> bool:
        return term.variables == {row} and not (term.quantified or term.aggregated)

    shown = list(element.args) if is_display(element) else [element]
    tests = conjuncts_of(guard)
    outer = [test for test in tests if not is_own(test)]
    sides = [
        next((own for own, other in sides_of_equality(test) if is_own(own) and row not in other.variables), test)
        for test in outer
    ]
    if odd := next((term for term in (*shown, *sides) if not is_own(term)), None):
        hint = "keep only tests of the row itself and equalities in the set, and put the others after it, as an if"
        raise SourceError("the keys of a set must come from its own rows alone", odd.span, hint)
    labels = tuple(names) if len(names) == len(shown) else (names[0],)
    among = And(args=tuple(about_any_row(test) for test in tests if is_own(test)))
    keys = Keys(tuple(map(about_any_row, (*shown, *sides))), len(shown), labels, among)
    return replace(row.window, keys=keys), tuple(outer)


def collection(loop: Loop, tests: Sequence[Term], element: Term, span: Span, *, chained: bool) -> Aggregate:
    """The list that a comprehension gives. If it is `chained`, the element is the list of its further clauses."""
    guard = And(args=(*loop.tests, *tests))
    if element.quantified:
        hint = "to count the rows that pass it, write len([r for r in ... if any(...)])"
        raise SourceError("a quantifier over records is not a value", element.span, hint)
    element = element if chained else as_value(element, records_allowed=True)
    return Aggregate("chain" if chained else "list", loop.variable, args=(guard, element), span=span)


def columns_of(variable: Variable, span: Span) -> Term:
    names = (And(), Field(variable, COLUMN_NAME))
    return Aggregate("set", variable, args=names, span=span, wording=Wording(variable.window_name))


def is_collection(term: Term) -> bool:
    return isinstance(term, Aggregate) and term.function in ("list", "set", "chain")


def as_set(values: Aggregate, span: Span) -> Term:
    if values.function == "chain":
        return apply("set", set, [values], span, opaque=True)
    return replace(values, function="set", span=span)


def quantified(universal: bool, values: Aggregate) -> Term:
    guard, element = values.args
    body = quantified(universal, element) if isinstance(element, Aggregate) and values.function == "chain" else element
    return Quantifier(universal, values.variable, args=(guard, condition(body)), span=values.span)


def membership(item: Term, values: Aggregate, span: Span) -> Term:
    """`item in values` counts the rows with that value, so that it can use an index."""
    wording = Wording("{} in {}", (item, values))
    return Apply("found", _is_found, args=_item_and_count(item, values, span), span=span, wording=wording)


def occurrences(item: Term, values: Aggregate, span: Span) -> Term:
    """The same for `values.count(item)`."""
    wording = Wording("{}.count({})", (values, item))
    operand, count = _item_and_count(item, values, span)
    return Apply("counted", _counted, args=(operand, replace(count, wording=wording)), span=span, wording=wording)


def _item_and_count(item: Term, values: Aggregate, span: Span) -> tuple[Term, Aggregate]:
    """The item is an operand too, so that a missing one leaves the answer undecided."""

    def matching(each: Aggregate) -> Aggregate:
        guard, element = each.args
        if isinstance(element, Aggregate) and each.function == "chain":
            return replace(each, function="sum", args=(guard, matching(element)))
        guard = guard.with_args(*guard.args, equal(element, item, span))
        return replace(
            each, function="count", args=(guard, Const(1)), wording=values.wording or Wording("{}", (values,))
        )

    return Const(0) if isinstance(item, Whole) else as_value(item, records_allowed=False), matching(values)


def _is_found(_item: Any, count: int) -> bool:
    return count > 0


def _counted(_item: Any, count: int) -> int:
    return count


def aggregate_call(function: Any, args: list[Term], keywords: tuple[str, ...], span: Span) -> Term | None:
    """None unless it is a function that the engine works out by itself over a comprehension."""
    values, rest = args[0], args[1:]
    assert isinstance(values, Aggregate)
    if function in (all, any) and not rest:
        return quantified(function is all, values)
    if function in (set, frozenset) and not rest:
        return as_set(values, span)
    if function is list and not rest and (values.function != "set" or values.variable.source.role == "columns"):
        return (
            values
            if values.function != "set"
            else replace(values, function="list", wording=Wording("list({})", (values,)))
        )
    if function is next and not keywords:
        return apply("next", _first, args, span, opaque=True, takes_none=True)
    name = "count" if function is len else _name_of(function)
    if name == "count" and values.function == "set" and not isinstance(values.args[1], Whole):
        name = "distinct"
    elif name is None or (values.function == "set" and name not in ("count", "min", "max")):
        return None
    share = _share(rest, span) if function is functions.quantile else 0.5
    has_default = name in ("min", "max") and keywords == ("default",) and len(rest) == 1
    has_start = name == "sum" and len(rest) == 1 and keywords in ((), ("start",))
    if rest and not (has_default or has_start or function is functions.quantile):
        return None
    if (result := _aggregated(name, values, share)) is None:
        return None
    shown = ", ".join(["{}"] * (len(args) - len(keywords)) + [f"{keyword}={{}}" for keyword in keywords])
    bare = values if values.wording else replace(values, wording=_without_brackets(values, function))
    wording = Wording(f"{function.__name__}({shown})", (bare, *rest))
    if has_default:
        result = result.with_args(*result.args, as_value(rest[0], records_allowed=False))
    elif has_start:
        result = apply("started", _started, [result, rest[0]], span)
    return replace(result, span=span, wording=wording)


def _first(values: Iterable[Any], *default: Any) -> Any:
    """With no value and no default it is missing, as a failed look-up in SQL is."""
    return next(iter(values), *default or [None])


def looked_up_in(term: Term) -> Aggregate | None:
    """The list, if the term is `next` of one, with no default or a constant one."""
    match term:
        case Apply(args=(Aggregate("list") as values,) | (Aggregate("list") as values, Const())):
            return values if term.function is _first else None
    return None


def _without_brackets(values: Aggregate, function: Any) -> Wording | None:
    text = show(values).replace("{", "{{").replace("}", "}}")
    return Wording(text[1:-1]) if values.function != "set" and function not in (len, functions.quantile) else None


def _started(result: Any, start: Any) -> Any:
    return start if type(result) is int and not result else total([result, start])


def _name_of(function: Callable[..., Any]) -> str | None:
    if getattr(function, "__module__", None) in ("numpy", "math"):
        return _OF_LIBRARIES.get(function.__name__)
    return next((name for known, name in _STATISTICS.items() if known is function), None)


def _share(rest: list[Term], span: Span) -> float:
    match rest:
        case [Const(int() | float() as share)] if 0 <= share <= 1:
            return float(share)
    raise Mistake("quantile() takes the values and a constant share from 0 to 1", span, "as in quantile(values, 0.95)")


def _aggregated(name: str, values: Aggregate, share: float) -> Term | None:
    guard, element = values.args
    if isinstance(element, Aggregate) and values.function == "chain":
        if name == "mean":
            summed, count = (_aggregated(part, values, share) for part in ("sum", "count"))
            return summed and count and apply("/", operator.truediv, [summed, count], values.span)
        inner = _aggregated(name, element, share) if name in ("sum", "count", "min", "max") else None
        return inner and replace(values, function="sum" if name == "count" else name, args=(guard, inner))
    if isinstance(element, Whole) and name == "count":
        element = Const(1)
    elif not (name == "distinct" and is_display(element)):
        element = as_value(element, records_allowed=False)
    elif isinstance(element, Apply):
        element = replace(element, name="(,)", function=as_tuple)
    return replace(values, function=name, share=share, args=(guard, element))
