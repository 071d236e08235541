"""OCL expressions. Nodes compare by identity, so that tables can be keyed on them."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeAlias, TypeVar

from holdtrue.core import Span
from holdtrue.transform.models.metamodel import Scalar

CONNECTIVES = ("and", "or", "xor", "implies")
THIS_MODULE = "thisModule"
# Operations that only holdtrue writes. The space keeps them apart from every name in a file.
# OCL's `->` on one value: a set of it, or the empty set. With a name, not if the value itself has that operation.
AS_SET = "implicit set"
UNREADABLE = "unreadable derivation"  # called on the reason
FLATTENED = "implicit flatten"  # OCL's `collect` flattens, and ATL's does not
MADE_BY = "made by"  # the paper's genBy: did one of the named rules create this element?


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    span: Span = field(repr=False)


N = TypeVar("N", bound=Node)


@dataclass(frozen=True, slots=True, eq=False)
class Constant(Node):
    value: Scalar | None


@dataclass(frozen=True, slots=True, eq=False)
class Variable(Node):
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class TypeName(Node):
    """`MM!Class`, `String`, or `Sequence(element)`."""

    metamodel: str | None
    name: str
    element: TypeName | None = None


@dataclass(frozen=True, slots=True, eq=False)
class Navigation(Node):
    source: Expression
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Call(Node):
    """An operation, helper, rule or operator: `a + b` calls `+` on `a`."""

    source: Expression
    name: str
    arguments: tuple[Expression, ...] = ()


@dataclass(frozen=True, slots=True, eq=False)
class Iteration(Node):
    source: Expression
    name: str
    variable: str
    body: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Definition(Node):
    name: str
    type: TypeName | None
    value: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Fold(Node):
    """`iterate`."""

    source: Expression
    variable: str
    accumulator: Definition
    body: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Conditional(Node):
    condition: Expression
    then: Expression
    otherwise: Expression


@dataclass(frozen=True, slots=True, eq=False)
class Let(Node):
    definition: Definition
    body: Expression


@dataclass(frozen=True, slots=True, eq=False)
class CollectionLiteral(Node):
    kind: str  # a Map's items are its keys and values in turn
    items: tuple[Expression, ...]


@dataclass(frozen=True, slots=True, eq=False)
class TupleLiteral(Node):
    parts: tuple[Definition, ...]


Expression: TypeAlias = (
    Constant
    | Variable
    | TypeName
    | Navigation
    | Call
    | Iteration
    | Fold
    | Conditional
    | Let
    | CollectionLiteral
    | TupleLiteral
)


def walk(node: Node) -> Iterator[Node]:
    """The node and all below it, in the order written."""
    waiting = [node]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(children(node))


def children(node: Node) -> list[Node]:
    values = (getattr(node, part.name) for part in fields(node))
    return [each for value in values for each in (value if type(value) is tuple else [value]) if isinstance(each, Node)]


def rebuilt(node: N, change: Callable[[Any], Any]) -> N:
    """A copy in which each child is changed."""

    def changed(value: object) -> object:
        return (
            tuple(map(changed, value)) if type(value) is tuple else change(value) if isinstance(value, Node) else value
        )

    parts: dict[str, Any] = {part.name: changed(getattr(node, part.name)) for part in fields(node)}
    return replace(node, **parts)


def is_super(expression: Expression, scope: Container[str]) -> bool:
    return isinstance(expression, Variable) and expression.name == "super" and "super" not in scope


def is_this_module(expression: Expression) -> bool:
    return isinstance(expression, Variable) and expression.name == THIS_MODULE
