"""What an OCL expression stands for when the source model is unknown: the items it may have, each under a condition."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from holdtrue.core import Undecided
from holdtrue.transform.encoding import logic
from holdtrue.transform.encoding.logic import FALSE, TRUE, Term, Variable, all_of, and_, any_of, equals, exists, not_
from holdtrue.transform.language.declarations import Output, Rule
from holdtrue.transform.language.expressions import Node
from holdtrue.transform.language.types import kind_of
from holdtrue.transform.models.metamodel import Class, EnumValue, Scalar

_LAST_CHARACTER = "\U0001ffff"  # Z3's end a plane later, which leaves room for all that sort after this


class Unsupported(Undecided):
    """A construct has no sound encoding. The translator adds its place."""

    def __init__(self, construct: str, node: Node | None = None) -> None:
        super().__init__(construct)
        self.construct, self.node = construct, node

    def __str__(self) -> str:
        return f"{self.place} is outside what can be proved"

    @property
    def place(self) -> str:
        """The construct, and where it stands."""
        return self.construct + (
            f" at {self.node.span.location.file}:{self.node.span.location.line}" if self.node else ""
        )


@dataclass(frozen=True, slots=True)
class Given:
    """A source element, known to be of one of these classes. With none, it stands for a call or an item."""

    term: Term
    classes: frozenset[Class] = frozenset()


@dataclass(frozen=True, slots=True)
class Made:
    """A target element, named by what made it. Whatever condition it comes with implies that the rule did match."""

    rule: Rule
    output: Output
    cls: Class
    match: tuple[Given, ...]  # the rule's inputs or its call, and then the variables of a `foreach`
    part: int = 0  # which option of the collection of a `foreach` it is for


Item: TypeAlias = Term | Given | Made | None  # None is an undefined item in a collection
# In a "set" no item occurs twice. A "nested" collection is held flat, and can only be flattened or bound.
Shape: TypeAlias = Literal["one", "set", "bag", "nested"]


@dataclass(frozen=True, slots=True)
class Option:
    """The value has `item`, for each choice of `variables` that meets `condition`."""

    variables: tuple[Variable, ...]
    condition: Term
    item: Item

    def some(self, test: Term = TRUE) -> Term:
        return exists(self.variables, and_(self.condition, test))

    def where(self, test: Term) -> Option:
        return self if test is TRUE else Option(self.variables, and_(self.condition, test), self.item)

    def substituted(self, replacements: Mapping[Variable, Term]) -> Option:
        """With new variables of its own, so that two copies can stand side by side."""
        renamed = {variable: Variable() for variable in self.variables}
        both = {**replacements, **renamed}
        return Option(tuple(renamed.values()), logic.substitute(self.condition, both), _substituted(self.item, both))


@dataclass(frozen=True, slots=True)
class Path:
    """An expression is evaluated once for each choice of the variables that meets the condition."""

    steps: tuple[Option, ...] = ()

    def within(self, option: Option) -> Path:
        return Path((*self.steps, option))

    def where(self, test: Term) -> Path:
        return self.within(Option((), test, None))

    @property
    def variables(self) -> tuple[Variable, ...]:
        return tuple(variable for step in self.steps for variable in step.variables)

    @property
    def condition(self) -> Term:
        return all_of(step.condition for step in self.steps)

    def sometimes(self, fact: Term) -> Term:
        return FALSE if fact is FALSE else exists(self.variables, and_(self.condition, fact))

    def always(self, fact: Term) -> Term:
        return logic.for_all(self.variables, logic.implies(self.condition, fact))


@dataclass(frozen=True, slots=True)
class Value:
    """Where it is invalid, no option applies. Of shape "one", all that apply agree, and with none it is undefined."""

    options: tuple[Option, ...]
    shape: Shape = "one"
    invalid: Term = FALSE

    def some(self, test: Callable[[Item], Term] = lambda _: TRUE) -> Term:
        return any_of(option.some(test(option.item)) for option in self.options)

    def substituted(self, replacements: Mapping[Variable, Term]) -> Value:
        options = (option.substituted(replacements) for option in self.options)
        return value_of(options, self.shape, logic.substitute(self.invalid, replacements))

    def named(self) -> Value:
        """The same, with a name for each large condition."""
        if all(
            each.size < logic.WORTH_A_NAME for each in (self.invalid, *(option.condition for option in self.options))
        ):
            return self
        options = (replace(option, condition=logic.named(option.condition)) for option in self.options)
        return Value(tuple(options), self.shape, logic.named(self.invalid))

    def copy(self) -> Value:
        return self.substituted({}) if any(option.variables for option in self.options) else self

    def unless(self, invalid: Term) -> Value:
        """Also invalid where `invalid` holds."""
        if invalid is FALSE:
            return self
        options = (option.where(not_(invalid)) for option in self.options)
        return value_of(options, self.shape, logic.or_(self.invalid, invalid))

    @property
    def true(self) -> Term:
        return self.some(lambda item: same(item, TRUE))

    @property
    def false(self) -> Term:
        return self.some(lambda item: same(item, FALSE))

    @property
    def neither(self) -> Term:
        """Not a Boolean: invalid, undefined, or of another type."""
        return not_(self.some(lambda item: logic.boolean(isinstance(item, Term) and item.sort == "Boolean")))

    @property
    def undefined(self) -> Term:
        """Invalid counts as undefined, as for `oclIsUndefined`."""
        return not_(self.some()) if self.shape == "one" else self.invalid


UNDEFINED, INVALID = Value(()), Value((), invalid=TRUE)


def value_of(options: Iterable[Option], shape: Shape = "one", invalid: Term = FALSE) -> Value:
    return Value(tuple(option for option in options if option.condition is not FALSE), shape, invalid)


def single(item: Item) -> Value:
    return UNDEFINED if item is None else Value((Option((), TRUE, item),))


def constant(value: Scalar) -> Term:
    if isinstance(value, str) and max(value, default="") > _LAST_CHARACTER:
        raise Unsupported("a character that the solver lacks")
    if isinstance(value, float) and math.isinf(value):
        raise Unsupported("an infinite default")
    if isinstance(value, bool):
        return logic.boolean(value)
    return logic.Constant(value.name if isinstance(value, EnumValue) else value, kind_of(value))


def any_invalid(values: Iterable[Value]) -> Term:
    return any_of(value.invalid for value in values)


def truth(true: Term, invalid: Term) -> Value:
    return single(true).unless(invalid)


def same(left: Item, right: Item) -> Term:
    if isinstance(left, Term) and isinstance(right, Term):
        return equals(left, right)
    if isinstance(left, Given) and isinstance(right, Given):
        return FALSE if left.classes and left.classes.isdisjoint(right.classes) else equals(left.term, right.term)
    if isinstance(left, Made) and isinstance(right, Made):
        return (
            all_of(map(same, left.match, right.match))
            if left.output is right.output and left.part == right.part
            else FALSE
        )
    return logic.boolean(left is None and right is None)


def merged(parts: Iterable[tuple[Option, Value]]) -> Value:
    """Each value counts where its option applies. The options' own items play no part."""
    parts = [(outer, value) for outer, value in parts if outer.condition is not FALSE]
    shapes = {value.shape for _, value in parts if value.invalid is not TRUE}
    if len(shapes) > 1 and "one" in shapes:
        raise Unsupported("a value that is a collection only in some cases")
    options = (
        Option(outer.variables + inner.variables, and_(outer.condition, inner.condition), inner.item)
        for outer, value in parts
        for inner in value.options
    )
    widest: Shape = next((shape for shape in ("nested", "bag", "set") if shape in shapes), "one")
    return value_of(options, widest, any_of(outer.some(value.invalid) for outer, value in parts))


def cases(*parts: tuple[Term, Value]) -> Value:
    """The conditions exclude each other."""
    return merged((Option((), condition, None), value) for condition, value in parts)


def applied(value: Value, function: Callable[[Item], Value]) -> Value:
    """`function` of a single value. Of undefined, it is invalid."""
    if value.shape != "one":
        raise Unsupported("this operation on a collection")
    parts = [(option, function(option.item)) for option in value.options]
    return merged([*parts, (Option((), value.undefined, None), INVALID)])


def with_undefined(value: Value) -> Value:
    """A single value as a collection of one item, which may be undefined."""
    missing = Option((), and_(value.undefined, not_(value.invalid)), None)
    return value_of([*value.options, missing], "set", value.invalid)


def terms_of(item: Item) -> list[Term]:
    if isinstance(item, Made):
        return [given.term for given in item.match]
    return [] if item is None else [item.term if isinstance(item, Given) else item]


def _substituted(item: Item, replacements: Mapping[Variable, Term]) -> Item:
    def given(element: Given) -> Given:
        return Given(logic.substitute(element.term, replacements), element.classes)

    if isinstance(item, Made):
        return replace(item, match=tuple(map(given, item.match)))
    if isinstance(item, Given):
        return given(item)
    return None if item is None else logic.substitute(item, replacements)
