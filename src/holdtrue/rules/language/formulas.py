"""Declared rules, compiled to formulas."""

from __future__ import annotations

import ast
import inspect
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct, field

from holdtrue.core import Location, SourceError, Span, replace
from holdtrue.rules.language.bounds import conjuncts_of, sides_of_equality
from holdtrue.rules.language.captured import Captured
from holdtrue.rules.language.declarations import DeclaredWindow, Rule, RuleOptions, Source
from holdtrue.rules.language.helpers import bound_arguments, inlinable
from holdtrue.rules.language.naming import with_final_names
from holdtrue.rules.language.operations import Mistake, apply, condition, is_none, with_plain_rounding
from holdtrue.rules.language.questions import with_closings
from holdtrue.rules.language.short_windows import refuse_short_windows
from holdtrue.rules.language.strictness import strictly
from holdtrue.rules.language.terms import (
    ROW,
    Aggregate,
    And,
    Apply,
    Before,
    Const,
    Field,
    If,
    Not,
    Quantifier,
    Same,
    Term,
    Variable,
    Whole,
    Window,
    Within,
    any_row,
    walk,
)
from holdtrue.rules.language.translate import RuleContext, Translator

_NO_SOURCE = "write it in a file or a notebook cell: Python keeps no text for exec, -c or the old prompt"


class Formula(Struct, frozen=True, eq=False, dict=True):
    name: str
    description: str
    location: Location
    term: Term
    not_inlined: Mapping[str, SourceError]  # why each of the user's functions stayed in Python
    # INFUSE differs in both: a true formula has links too, and a link without bindings gives way to any other.
    linked_values: tuple[bool, ...] = (False,)
    keeps_empty_links: bool = True
    options: RuleOptions = field(default_factory=RuleOptions)

    @cached_property
    def variables(self) -> list[Variable]:
        """Those of its quantifiers and aggregates, outer ones first."""
        return list(dict.fromkeys(t.variable for t in walk(self.term) if isinstance(t, Quantifier | Aggregate)))

    @cached_property
    def sources(self) -> list[Source]:
        """The declared sources that the rule reads."""
        return list(dict.fromkeys(variable.source.declared for variable in self.variables))

    def roots(self) -> Iterator[Term]:
        """The formula, and the terms of its windows."""
        yield self.term
        for window in dict.fromkeys(variable.window for variable in self.variables):
            yield from window_terms(window)

    @cached_property
    def reads(self) -> list[Field | Whole]:
        """What it takes from the records of the data, with the fields by which `previous` finds one."""
        reads = [term for root in self.roots() for term in walk(root) if isinstance(term, Field | Whole)]
        reads += [
            Field(term.variable, name, span=term.span)
            for term in reads
            for step in term.steps
            for name in (*step.per, *filter(None, [step.order_by]))
        ]
        own = (term for term in reads if term.variable.source.role in ("rows", "whole"))
        return [term for term in own if isinstance(term, Whole) or term.name != ROW]

    @cached_property
    def looks_back(self) -> list[Field | Whole]:
        """What it takes from earlier records, be it only whether there is one."""
        return [term for root in self.roots() for term in walk(root) if isinstance(term, Field | Whole) and term.steps]

    @cached_property
    def records_passed(self) -> list[Whole]:
        """The records that a plain-Python function gets whole."""
        parents = (t for root in self.roots() for t in walk(root) if not isinstance(t, Before | Same | Within))
        return [arg for parent in parents for arg in parent.args if isinstance(arg, Whole)]

    @cached_property
    def sought_values(self) -> list[tuple[Variable, str, str]]:
        """The texts that its filters ask of fields: each with its variable and the field's name."""
        found = []
        for term in (term for term in walk(self.term) if isinstance(term, Quantifier | Aggregate)):
            for test in (*conjuncts_of(term.args[0]), *conjuncts_of(term.variable.window.where or And())):
                is_in = isinstance(test, Apply) and test.name == "in"
                for read, value in [test.args] if is_in else sides_of_equality(test):
                    if (
                        isinstance(read, Field)
                        and isinstance(value, Const)
                        and read.variable.source is term.variable.source
                    ):
                        values = value.value if is_in and isinstance(value.value, tuple | list | set) else [value.value]
                        found += [(term.variable, read.name, each) for each in values if isinstance(each, str)]
        return [each for each in found if each[0].source.role in ("rows", "whole")]

    @cached_property
    def takes_ties_in_turn(self) -> bool:
        """Whether records that share a time enter its one `last` window one by one, with a check after each."""
        windows = {variable.window for variable in self.variables}
        is_one = len(windows) == 1 and all((window.extent.last or 0) > 1 and not window.keys for window in windows)
        return is_one and not self.term.aggregated and _all_bind(self.term, False)


def _all_bind(term: Term, value: bool) -> bool:
    """Whether every quantifier binds its variable when the term has that value."""
    match term:
        case Quantifier(universal, args=(guard, body)):
            return universal is not value and _all_bind(guard, True) and _all_bind(body, value)
        case If(args=(test, yes, no)):
            return not test.quantified and _all_bind(yes, value) and _all_bind(no, value)
    return not term.quantified or all(_all_bind(arg, value is not isinstance(term, Not)) for arg in term.args)


def window_terms(window: Window) -> list[Term]:
    keys = [*window.keys.parts, window.keys.among] if window.keys else []
    return [*filter(None, [window.where]), *window.per, *keys]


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
    term = with_final_names(term)
    refuse_short_windows(term)
    term = with_closings(strictly(term) if rule.options.missing == "violates" else term)
    return Formula(rule.name, rule.description, rule.location, term, context.not_inlined, options=rule.options)


def inlined_call(function: object, args: Sequence[Term], span: Span) -> Term | None:
    """A call that is written in no Python file, as a predicate. None if it has to stay plain Python."""
    if (captured := inlinable(function, span.location.file, anywhere=False)) is None:
        return None
    context: RuleContext = RuleContext(
        lambda declared: _window(declared, context), inlining=[function], iterates_lists=False
    )
    try:
        term = condition(Translator.of(context, captured, bound_arguments(captured.function, args, (), span)).result())
    except Mistake:
        raise
    except (SourceError, RecursionError):
        return None
    return None if term.quantified or term.aggregated else with_plain_rounding(term)


def _may_return_nothing(term: Term) -> bool:
    return any(map(_may_return_nothing, term.args[1:])) if isinstance(term, If) else is_none(term)


def _window(declared: Source | DeclaredWindow, context: RuleContext) -> Window:
    if isinstance(declared, Source):
        return Window(declared)
    row, span = any_row(declared.source), Span(declared.location, "", 0)
    per = tuple(Field(row, name, span=span) for name in declared.extent.per)
    where = (
        None
        if declared.where is None
        else _where(declared, Whole(row, span=span), replace(context, iterates_lists=False))
    )
    if where is not None and (where.quantified or where.aggregated):
        raise SourceError(
            "where= cannot hold a quantifier or an aggregate", where.span, "put it in the rule, as an if filter"
        )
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
