"""Rules as trees. Equal terms mean the same, wherever they were written."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from types import BuiltinMethodType, MethodType
from typing import Any, Generic, Self, TypeAlias, TypeVar

from msgspec import Struct

from holdtrue.core import Span, replace
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.extent import Extent

# What a predicate may raise and still be merely undecided.
UNDECIDING = (ArithmeticError, LookupError, ValueError)

# The way to a quantifier through inlined calls and unrolled loops: (line, column, turn) for each.
Route: TypeAlias = tuple[tuple[int, int, int], ...]

# Names that no field of the data can have.
ROW, RECORD = "\0row", "\0record"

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
class Keys:
    """The distinct values of some terms, among the rows that pass a test. All are about `any_row`."""

    parts: tuple[Term, ...]
    shown: int  # the first so many are the user's key, and the others tie it to outer records
    labels: tuple[str, ...] = field(compare=False)
    among: Term


class Window(Struct, frozen=True):
    source: Source
    extent: Extent = _EVERYTHING
    per: tuple[Field, ...] = ()  # they read `extent.per`; like `where`, they are about `any_row(source)`
    where: Term | None = None
    keys: Keys | None = None  # it holds one row for each

    @property
    def ends_early(self) -> bool:
        return self.extent.ends_early

    @property
    def counts_changes(self) -> bool:
        """Whether its rows enter and leave when the caller says so, as in INFUSE's patterns, and not by their times."""
        return False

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

    @property
    def timed(self) -> bool:
        """Whether it stands for a record with a time. A key does not."""
        return self.source.timed and self.window.keys is None

    @property
    def binds(self) -> bool:
        """Whether a link can name it. The items of a list belong to their record."""
        return self.source.role != "items"

    def __hash__(self) -> int:
        return hash(self.name)  # hashing the window each time would cost more than the rare collision


def any_row(source: Source) -> Variable:
    """The variable of terms about one row. With it, rules share their filters and computed columns."""
    return Variable("r", Window(source))


class Step(Struct, frozen=True):
    """One call of `previous`."""

    per: tuple[str, ...]
    order_by: str | None


class Closing(Struct, frozen=True):
    """When no row that is still to come can answer a question. Just one of the three ways is given."""

    filled: int | None = None  # this long after the first instant
    bounds: tuple[Term, ...] = ()  # at the earliest of these moments
    at_end: bool = False  # at the last instant
    provided: Term | None = None  # unless this is true, it is never open
    is_past: bool = False  # one of the bounds is no later than a record outside, so it is never open


class Wording(Struct, frozen=True):
    """How the user wrote a term that stands for a named constant or an inlined call."""

    template: str
    parts: tuple[Term, ...] = ()


class Node(Struct, frozen=True, eq=False, kw_only=True, dict=True):
    args: tuple[Term, ...] = ()
    span: Span | None = None
    wording: Wording | None = None
    written: Term | None = None  # the call or comparison that it spells out, by which a saved state knows its rule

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
            self.__dict__["_key"] = other._key  # so that the next comparison of the two need not walk their trees
        return True

    def __ne__(self, other: object) -> bool:
        return not self == other  # a struct's own would compare identities

    def __hash__(self) -> int:
        return self._key[0]

    @_kept
    def variables(self) -> frozenset[Variable]:
        """The free ones."""
        inner = frozenset[Variable]().union(*(arg.variables for arg in self.args))
        if isinstance(self, Quantifier | Aggregate):
            return inner - {self.variable}
        return frozenset({self.variable}) if isinstance(self, Field | Whole) else inner

    @_kept
    def quantified(self) -> bool:
        """It is a formula with links of its own. What is inside an aggregate has none."""
        inner = not isinstance(self, Aggregate) and any(arg.quantified for arg in self.args)
        return inner or isinstance(self, Quantifier)

    @_kept
    def aggregated(self) -> bool:
        return isinstance(self, Aggregate) or any(arg.aggregated for arg in self.args)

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


class Const(Node, frozen=True):
    value: Any

    def identity(self) -> object:
        return _identity(self.value)


class Field(Node, frozen=True):
    variable: Variable
    name: str
    steps: tuple[Step, ...] = ()  # back from the variable's record to the one that is read

    def identity(self) -> object:
        return self.variable, self.name, self.steps


class Whole(Node, frozen=True):
    """The record itself."""

    variable: Variable
    steps: tuple[Step, ...] = ()

    def identity(self) -> object:
        return self.variable, self.steps

    def field(self, name: str) -> Field:
        return Field(self.variable, name, self.steps)


class Input(Node, frozen=True):
    """The value of a kernel's input column. Only kernels use it."""

    index: int

    def identity(self) -> object:
        return self.index


class Apply(Node, frozen=True):
    """An operator, function or method. It is undecided if an operand has no value."""

    name: str
    function: Callable[..., Any]
    keywords: tuple[str, ...] = ()  # the names of the last arguments
    opaque: bool = False  # any Python function: nothing is known of its result or of what it raises
    takes_none: bool = False  # a constant None is an argument, not a missing operand
    plain: bool = False  # it has Python's own rounding, as INFUSE's predicates need

    def identity(self) -> object:
        return _identity(self.function), self.keywords


class IsNone(Node, frozen=True):
    pass


class Lacks(Node, frozen=True):
    """Its operand is missing, NaN, or undecided for a missing value."""


class Sure(Node, frozen=True):
    """It is true if its operand is, and false otherwise."""


class OrBlank(Node, frozen=True):
    """A part of a key in which having no value counts as one more value. Only plans use it."""


class Not(Node, frozen=True):
    pass


class And(Node, frozen=True):
    pass


class Or(Node, frozen=True):
    pass


class Implies(Or, frozen=True):
    """Its args are the negated premise and the conclusion, so it is an `or` like any other."""


class If(Node, frozen=True):
    """Its args are the test and the two branches."""


class Before(Node, frozen=True):
    """Its args are two `Whole` records, as are those of `Same`."""


class Same(Node, frozen=True):
    pass


class Within(Node, frozen=True):
    """Its args are a `Whole` item, the `Whole` record whose list has it, and that list."""


class Quantifier(Node, frozen=True):
    """Its args are the `if` filter and the body."""

    universal: bool
    variable: Variable
    closing: Closing | None = None

    def identity(self) -> object:
        return self.universal, self.variable, self.closing


class Aggregate(Node, frozen=True):
    """Its args are the `if` filter, the element, and perhaps the default. `function` is named in `aggregates.py`."""

    function: str
    variable: Variable
    share: float = 0.5
    closing: Closing | None = None

    def identity(self) -> object:
        return self.function, self.variable, self.share, self.closing


_Leaf: TypeAlias = Const | Field | Whole | Input
Term: TypeAlias = (
    _Leaf
    | Apply
    | IsNone
    | Lacks
    | Sure
    | OrBlank
    | Not
    | And
    | Or
    | If
    | Before
    | Same
    | Within
    | Quantifier
    | Aggregate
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


def strict_operands(term: Term) -> Iterator[Term]:
    """The innermost parts without which the term has no value."""
    if isinstance(term, Apply | Not):
        yield from (operand for arg in term.args for operand in strict_operands(arg))
    else:
        yield term


def renamed(term: Term, names: Mapping[Variable, Variable]) -> Term:
    """`term` with other free variables."""
    wording = term.wording
    if wording and wording.parts:
        term = replace(term, wording=Wording(wording.template, tuple(renamed(p, names) for p in wording.parts)))
    if term.written:
        term = replace(term, written=renamed(term.written, names))
    if isinstance(term, Field | Whole):
        return replace(term, variable=names.get(term.variable, term.variable))
    return term.with_args(*(renamed(arg, names) for arg in term.args)) if term.args else term


def about_any_row(term: Term) -> Term:
    """Rewrite a term with one variable, so that equal terms of other rules are recognised."""
    return renamed(term, {variable: any_row(variable.source) for variable in term.variables})
