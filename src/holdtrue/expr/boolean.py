"""`and`, `or` and `not` over atoms of a checker's own kind."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from holdtrue.expr.comparisons import links

A = TypeVar("A")
F = TypeVar("F")


@dataclass(frozen=True, slots=True)
class Not(Generic[A]):
    operand: Boolean[A]


@dataclass(frozen=True, slots=True)
class And(Generic[A]):
    operands: tuple[Boolean[A], ...]


@dataclass(frozen=True, slots=True)
class Or(Generic[A]):
    operands: tuple[Boolean[A], ...]


Boolean: TypeAlias = A | Not[A] | And[A] | Or[A]
Junction: TypeAlias = And[Any] | Or[Any]


def joined(kind: type[Junction], parts: Iterable[F]) -> F | Junction:
    """One part stands alone."""
    operands: tuple[Any, ...] = tuple(parts)
    return operands[0] if len(operands) == 1 else kind(operands)


def read_boolean(
    node: ast.expr,
    atom: Callable[[ast.expr], Boolean[A]],
    comparison: Callable[[ast.Compare, ast.expr, ast.cmpop, ast.expr], Boolean[A]],
) -> Boolean[A]:
    """`comparison` reads one link of a chain, and `atom` all else that is no connective."""
    match node:
        case ast.BoolOp(connective, operands):
            parts = (read_boolean(operand, atom, comparison) for operand in operands)
            return joined(And if isinstance(connective, ast.And) else Or, parts)
        case ast.UnaryOp(ast.Not(), operand):
            return Not(read_boolean(operand, atom, comparison))
        case ast.Compare():
            return joined(And, (comparison(node, *link) for link in links(node)))
    return atom(node)
