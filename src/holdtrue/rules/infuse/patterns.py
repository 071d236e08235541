"""`patterns.xml`: which records enter each pattern, and for how long."""

from __future__ import annotations

import ast
from collections.abc import Callable

from holdtrue.core import SourceError, Span, XmlElement
from holdtrue.rules.infuse.contexts import CONTEXTS, ENTERS
from holdtrue.rules.infuse.functions import Functions
from holdtrue.rules.language.comparisons import compare
from holdtrue.rules.language.extent import Extent
from holdtrue.rules.language.terms import Const, Field, Term, Window, any_row

_LONGEST = 10**15  # milliseconds: more than any two times differ, and far from overflowing


class Pattern(Window, frozen=True, kw_only=True):
    """Its clock counts changes, so `length` and `last` are unset. `where` is its matcher.

    A context enters it `after` so many ticks of those that its record has reserved.
    """

    name: str
    place: int
    freshness: int | None  # microseconds
    most: int | None  # contexts
    in_order: bool  # nothing but age will remove a context, and times never go back

    @property
    def ends_early(self) -> bool:
        return True

    @property
    def counts_changes(self) -> bool:
        return True

    @property
    def dies_in_order(self) -> bool:
        return self.in_order


def pattern_of(
    element: XmlElement, place: int, functions: Callable[[XmlElement], Functions] | None, *, in_order: bool
) -> Pattern:
    """Without `functions` the input is changes, which need no freshness and no matcher. `place` counts in the file."""
    element.holding_only(["id", "freshness", "matcher"])
    name = element.child("id").word()
    if functions is None:
        enters = compare(ast.Eq(), Field(any_row(CONTEXTS), ENTERS), Const(place), Span(element.location, "", 0))
        return Pattern(CONTEXTS, where=enters, place=place, name=name, freshness=None, most=None, in_order=False)
    freshness, matcher = element.child("freshness"), element.optional("matcher")
    freshness.holding_only(["type", "value"])
    timed, value = _one_of(freshness.child("type"), "time", "number"), freshness.child("value")
    if not (value.word().isascii() and value.word().isdigit() and len(value.word()) < 100):
        raise SourceError(f"a freshness must be a whole number, 0 or more, not {value.word()!r}", value.location)
    amount = min(int(value.word()), _LONGEST)
    return Pattern(
        CONTEXTS,
        Extent(after=2 * place + 1),
        place=place,
        where=None if matcher is None else _matcher(matcher, functions),
        name=name,
        freshness=1000 * amount if timed else None,
        most=None if timed else amount or None,
        in_order=in_order,
    )


def _one_of(element: XmlElement, first: str, second: str) -> bool:
    if element.word() not in (first, second):
        raise SourceError(f"<{element.tag}> must be {first} or {second}, not {element.word()!r}", element.location)
    return element.word() == first


def _matcher(matcher: XmlElement, functions: Callable[[XmlElement], Functions]) -> Term:
    if _one_of(matcher.child("type"), "primaryKey", "function"):
        matcher.holding_only(["type", "primaryKey", "optionalValueList"])
        span = Span(matcher.location, "", 0)
        values = frozenset(value.text for value in matcher.child("optionalValueList").holding_only(["value"]))
        field = Field(any_row(CONTEXTS), matcher.child("primaryKey").word(), span=span)
        return compare(ast.In(), field, Const(tuple(sorted(values))), span)
    matcher.holding_only(["type", "functionName", "extraArgumentList"])
    name, extra = matcher.child("functionName"), matcher.optional("extraArgumentList")
    arguments = tuple(argument.text for argument in extra.holding_only(["argument"])) if extra else ()
    return functions(name).matcher(name.word(), arguments, name.location)
