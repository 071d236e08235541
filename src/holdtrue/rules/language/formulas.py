"""Declared rules, compiled to formulas."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from holdtrue.core import Location, SourceError, Span
from holdtrue.rules.language.captured import Captured
from holdtrue.rules.language.declarations import DeclaredWindow, Rule, Source
from holdtrue.rules.language.helpers import bound_arguments, inlinable
from holdtrue.rules.language.naming import with_final_names
from holdtrue.rules.language.operations import Mistake, apply, condition, is_none
from holdtrue.rules.language.terms import (
    Before,
    Field,
    If,
    Quantifier,
    Same,
    Term,
    Variable,
    Whole,
    Window,
    any_row,
    walk,
)
from holdtrue.rules.language.translate import RuleContext, Translator

_NO_SOURCE = "write it in a file or a notebook cell: Python keeps no text for exec, -c or the old prompt"


@dataclass(frozen=True, eq=False)
class Formula:
    name: str
    description: str
    location: Location
    term: Term
    not_inlined: Mapping[str, SourceError]  # why each of the user's functions stayed in Python
    # INFUSE differs in both: a true formula has links too, and a link without bindings gives way to any other.
    linked_values: tuple[bool, ...] = (False,)
    keeps_empty_links: bool = True

    @cached_property
    def variables(self) -> list[Variable]:
        return list(dict.fromkeys(t.variable for t in walk(self.term) if isinstance(t, Quantifier)))

    @cached_property
    def sources(self) -> list[Source]:
        return list(dict.fromkeys(variable.source for variable in self.variables))

    def roots(self) -> Iterator[Term]:
        """The formula, and the terms of its windows."""
        yield self.term
        for window in dict.fromkeys(variable.window for variable in self.variables):
            yield from (term for term in (window.where, window.per) if term)

    @cached_property
    def reads(self) -> list[Field | Whole]:
        return [term for root in self.roots() for term in walk(root) if isinstance(term, Field | Whole)]

    @cached_property
    def records_passed(self) -> list[Whole]:
        """The records that a plain-Python function gets whole."""
        parents = (term for root in self.roots() for term in walk(root) if not isinstance(term, Before | Same))
        return [arg for parent in parents for arg in parent.args if isinstance(arg, Whole)]


def compile_rule(rule: Rule) -> Formula:
    function, source = rule.body.function, rule.body.source
    if inspect.iscoroutinefunction(function) or hasattr(function, "__wrapped__"):
        raise SourceError("a rule must be a plain function", rule.location, "remove async and other decorators")
    if source is None:
        raise SourceError(f"the source of rule {rule.name!r} cannot be read", rule.location, _NO_SOURCE)
    span = source.span(source.node)
    if any(parameter.default is parameter.empty for parameter in inspect.signature(function).parameters.values()):
        hint = "name the records inside it: all(... for r in window)"
        raise SourceError("a rule takes no arguments, except ones with defaults", span, hint)
    context: RuleContext = RuleContext(lambda declared: _window(declared, context))
    try:
        term = condition(Translator.of(context, rule.body, bound_arguments(function, (), (), span)).result())
    except RecursionError:
        raise SourceError("the rule is too deeply nested to compile", span, "split it") from None
    if _may_return_nothing(term):
        raise SourceError(f"rule {rule.name!r} can end without returning a condition", span, "add a return")
    return Formula(rule.name, rule.description, rule.location, with_final_names(term), context.not_inlined)


def inlined_call(function: object, args: Sequence[Term], span: Span) -> Term | None:
    """A call that is written in no Python file, as a predicate. None if it has to stay plain Python."""
    if (captured := inlinable(function, span.location.file, anywhere=False)) is None:
        return None
    context: RuleContext = RuleContext(lambda declared: _window(declared, context), inlining=[function])
    try:
        term = condition(Translator.of(context, captured, bound_arguments(captured.function, args, (), span)).result())
    except Mistake:
        raise
    except (SourceError, RecursionError):
        return None
    return None if term.quantified else term


def _may_return_nothing(term: Term) -> bool:
    return any(map(_may_return_nothing, term.args[1:])) if isinstance(term, If) else is_none(term)


def _window(declared: Source | DeclaredWindow, context: RuleContext) -> Window:
    if isinstance(declared, Source):
        return Window(declared)
    row, span = any_row(declared.source), Span(declared.location, "", 0)
    per = None if declared.extent.per is None else Field(row, declared.extent.per, span=span)
    where = None if declared.where is None else _where(declared, Whole(row, span=span), context)
    if where is not None and where.quantified:
        raise SourceError("where= cannot hold a quantifier", where.span, "put it in the rule, as an if filter")
    return Window(declared.source, declared.extent, per, where)


def _where(declared: DeclaredWindow, row: Whole, context: RuleContext) -> Term:
    test = declared.where
    assert test is not None
    assert row.span
    function = test.function if isinstance(test, Captured) else test
    name = getattr(function, "__name__", "where")
    if isinstance(test, Captured) and test.source:
        names = bound_arguments(test.function, [row], (), test.source.span(test.source.node))
        try:
            return condition(Translator.of(context, test, names).result())
        except SourceError as error:
            if isinstance(test.source.node, ast.Lambda) or isinstance(error, Mistake):
                raise
            context.not_inlined[name] = error
    if isinstance(test, Captured):
        function = test.as_declared
    return apply(name, function, [row], row.span, opaque=True)
