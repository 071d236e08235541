"""Rules as trees. Equal terms mean the same, wherever they were written."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from types import BuiltinMethodType, MethodType
from typing import Any, Generic, Self, TypeAlias, TypeVar

from holdtrue.core import Span
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.extent import Extent

# What a predicate may raise and still be merely undecided.
UNDECIDING = (ArithmeticError, LookupError, ValueError)

# The way to a quantifier through inlined calls and unrolled loops: (line, column, turn) for each.
Route: TypeAlias = tuple[tuple[int, int, int], ...]


T = TypeVar("T")


class _kept(Generic[T]):
    """`functools.cached_property`, without the lock that makes it slow in Python 3.11."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self._function = function

    def __get__(self, node: Any, _: type) -> T:
        value = node.__dict__[self._function.__name__] = self._function(node)
        return value


_EVERYTHING = Extent()


@dataclass(frozen=True)
class Window:
    source: Source
    extent: Extent = _EVERYTHING
    per: Field | None = None  # reads `extent.per`; like `where`, it is about `any_row(source)`
    where: Term | None = None

    @property
    def ends_early(self) -> bool:
        return self.extent.ends_early

    @property
    def dies_in_order(self) -> bool:
        return self.extent.dies_in_order


@dataclass(frozen=True)
class Variable:
    name: str
    window: Window
    origin: Hashable = None  # tells variables of one name apart, until they have their final names
    window_name: str = field(default="", compare=False)

    @property
    def source(self) -> Source:
        return self.window.source

    def __hash__(self) -> int:
        return hash(self.name)  # hashing the window each time would cost more than the rare collision


def any_row(source: Source) -> Variable:
    """The variable of terms about one row. With it, rules share their filters and computed columns."""
    return Variable("r", Window(source))


@dataclass(frozen=True)
class Wording:
    """How the user wrote a term that stands for a named constant or an inlined call."""

    template: str
    parts: tuple[Term, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    args: tuple[Term, ...] = ()
    span: Span | None = field(default=None, repr=False)
    wording: Wording | None = field(default=None, repr=False)

    def identity(self) -> object:
        """What tells this node from others of its class, apart from `args`."""
        return None

    def with_args(self, *args: Term) -> Self:
        return replace(self, args=args)

    @_kept
    def _key(self) -> tuple[int, object]:
        # Terms are dictionary keys in every step, so the hash is kept.
        key = (type(self), self.identity(), self.args)
        return hash(key), key

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node):
            return False
        if self._key is not other._key:
            if self._key != other._key:
                return False
            vars(self)["_key"] = other._key  # so that the next comparison of the two need not walk their trees
        return True

    def __hash__(self) -> int:
        return self._key[0]

    @_kept
    def variables(self) -> frozenset[Variable]:
        """The free ones."""
        inner = frozenset[Variable]().union(*(arg.variables for arg in self.args))
        if isinstance(self, Quantifier):
            return inner - {self.variable}
        return frozenset({self.variable}) if isinstance(self, Field | Whole | Position) else inner

    @_kept
    def quantified(self) -> bool:
        return isinstance(self, Quantifier) or any(arg.quantified for arg in self.args)

    @_kept
    def calls_python(self) -> bool:
        return (isinstance(self, Apply) and self.opaque) or any(arg.calls_python for arg in self.args)

    @_kept
    def needs_guards(self) -> bool:
        """It calls a function or a method, which may fail on a row that the rule's other tests exclude."""
        own = isinstance(self, Apply) and (self.opaque or self.name.startswith("."))
        return own or any(arg.needs_guards for arg in self.args)

    @_kept
    def size(self) -> int:
        return 1 + sum(arg.size for arg in self.args)

    @_kept
    def depth(self) -> int:
        return 1 + max((arg.depth for arg in self.args), default=0)


@dataclass(frozen=True, eq=False)
class Const(Node):
    value: Any

    def identity(self) -> object:
        return _identity(self.value)


@dataclass(frozen=True, eq=False)
class Field(Node):
    variable: Variable
    name: str

    def identity(self) -> object:
        return self.variable, self.name


@dataclass(frozen=True, eq=False)
class Whole(Node):
    """The record itself."""

    variable: Variable

    def identity(self) -> object:
        return self.variable


@dataclass(frozen=True, eq=False)
class Position(Node):
    """The row's place in its source, by time and then arrival. Only plans use it."""

    variable: Variable

    def identity(self) -> object:
        return self.variable


@dataclass(frozen=True, eq=False)
class Input(Node):
    """The value of a kernel's input column. Only kernels use it."""

    index: int

    def identity(self) -> object:
        return self.index


@dataclass(frozen=True, eq=False)
class Apply(Node):
    """An operator, function or method. It is undecided if an operand has no value."""

    name: str
    function: Callable[..., Any]
    keywords: tuple[str, ...] = ()  # the names of the last arguments
    opaque: bool = False  # any Python function: nothing is known of its result or of what it raises
    takes_none: bool = False  # a constant None is an argument, not a missing operand

    def identity(self) -> object:
        return _identity(self.function), self.keywords


class IsNone(Node):
    pass


class Not(Node):
    pass


class And(Node):
    pass


class Or(Node):
    pass


class Implies(Or):
    """Its args are the negated premise and the conclusion, so it is an `or` like any other."""


class If(Node):
    """Its args are the test and the two branches."""


class Before(Node):
    """Its args are two `Whole` records, as are those of `Same`."""


class Same(Node):
    pass


@dataclass(frozen=True, eq=False)
class Quantifier(Node):
    """Its args are the `if` filter and the body."""

    universal: bool
    variable: Variable

    def identity(self) -> object:
        return self.universal, self.variable


Term: TypeAlias = (
    Const | Field | Whole | Position | Input | Apply | IsNone | Not | And | Or | If | Before | Same | Quantifier
)


def _identity(value: Any) -> object:
    """1, 1.0 and True differ, and a value that could be anything is equal only to itself."""
    if type(value) in (bool, int, str, timedelta, MethodType, BuiltinMethodType):
        return type(value), value
    if type(value) is tuple:
        return tuple(map(_identity, value))
    return (float, value.hex()) if type(value) is float else id(value)


def negation(term: Term) -> Not:
    return Not(args=(term,), span=term.span)


def walk(term: Term) -> Iterator[Term]:
    yield term
    for arg in term.args:
        yield from walk(arg)


def renamed(term: Term, names: Mapping[Variable, Variable]) -> Term:
    """`term` with other free variables."""
    wording = term.wording
    if wording and wording.parts:
        term = replace(term, wording=Wording(wording.template, tuple(renamed(p, names) for p in wording.parts)))
    if isinstance(term, Field | Whole | Position):
        return replace(term, variable=names.get(term.variable, term.variable))
    return term.with_args(*(renamed(arg, names) for arg in term.args)) if term.args else term


def about_any_row(term: Term) -> Term:
    """For a term with one variable."""
    (variable,) = term.variables
    return renamed(term, {variable: any_row(variable.source)})
