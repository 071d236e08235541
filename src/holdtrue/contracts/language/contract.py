"""Contracts, and the classes and functions that they are about."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from holdtrue.contracts.language.expressions import aged, is_field, negated, parsed
from holdtrue.contracts.language.values import Sort
from holdtrue.core import Location

Kind: TypeAlias = Literal["invariant", "pre", "post"]
CONSTRUCTORS = ("__init__", "__post_init__", "__setstate__")  # the object has no state before them


@dataclass(frozen=True, slots=True)
class Contract:
    """`claim` holds whenever `guard` does.

    With `raises`, a call that starts where `guard` holds raises that exception. Such a contract is a postcondition
    too: the call that returns did not start there.
    """

    kind: Kind
    claim: str
    guard: str | None = None
    raises: str | None = None
    samples: int = field(default=0, compare=False)
    location: Location | None = field(default=None, compare=False)

    @property
    def expr(self) -> str:
        if self.guard is None:
            return self.claim
        guard = aged(self.guard) if self.raises else self.guard
        match parsed(guard):
            case ast.Compare(_, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE(), *_] | [_, _, *_]):
                otherwise = f"not ({guard})"  # with a NaN, the opposite ordering is false too
            case _:
                otherwise = negated(guard)
        if self.raises:
            return otherwise
        parts = (f"({part})" if isinstance(parsed(part), ast.IfExp) else part for part in (otherwise, self.claim))
        return " or ".join(parts)

    def __str__(self) -> str:
        claim = f"raise {self.raises}" if self.raises else self.claim
        return f"if {self.guard}: {claim}" if self.guard else claim


@dataclass(slots=True)
class Point:
    """A class, which has invariants, or a function, which has pre- and postconditions."""

    module: str
    name: str
    contracts: list[Contract] = field(default_factory=list)
    sorts: dict[str, Sort] = field(default_factory=dict)  # of its variables, without `old`
    location: Location | None = None
    samples: int = 0
    bases: tuple[str, ...] = ()  # as module:name

    @property
    def key(self) -> str:
        return f"{self.module}:{self.name}"

    @property
    def function_path(self) -> list[str]:
        return self.name.removesuffix(".setter").removesuffix(".deleter").split(".")

    @property
    def owner_key(self) -> str:
        return f"{self.module}:{'.'.join(self.function_path[:-1])}"

    @property
    def is_constructor(self) -> bool:
        return self.function_path[-1] in CONSTRUCTORS

    def of_kind(self, kind: Kind) -> list[Contract]:
        return [contract for contract in self.contracts if contract.kind == kind]


@dataclass(slots=True)
class Specification:
    points: dict[str, Point] = field(default_factory=dict)  # by key
    constants: dict[str, dict[str, object]] = field(default_factory=dict)  # by module

    def classes(self) -> list[Point]:
        """With those that have no invariants, of which only the methods are saved."""
        classes = {key: point for key, point in self.points.items() if point.of_kind("invariant")}
        for point in self.points.values():
            if len(point.function_path) > 1 and point.owner_key not in classes:
                fields = {name: sort for name, sort in point.sorts.items() if is_field(name)}
                classes[point.owner_key] = Point(point.module, ".".join(point.function_path[:-1]), sorts=fields)
        return list(classes.values())
