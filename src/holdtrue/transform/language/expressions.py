"""OCL expressions. Nodes compare by identity, so that tables can be keyed on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import TypeAlias

from holdtrue.core import Span
from holdtrue.transform.models.metamodel import Scalar

CONNECTIVES = ("and", "or", "xor", "implies")
THIS_MODULE = "thisModule"
# Operations that only holdtrue writes. The space keeps them apart from every name in a file.
AS_SET = "implicit set"  # OCL's `->` on one value: a set of it, or the empty set
FLATTENED = "implicit flatten"  # OCL's `collect` flattens, and ATL's does not
MADE_BY = "made by"  # the paper's genBy: did one of the named rules create this element?


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    span: Span = field(repr=False)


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
        for part in reversed(fields(node)):
            value = getattr(node, part.name)
            children = reversed(value) if isinstance(value, tuple) else [value]
            waiting.extend(child for child in children if isinstance(child, Node))


def is_this_module(expression: Expression) -> bool:
    return isinstance(expression, Variable) and expression.name == THIS_MODULE
