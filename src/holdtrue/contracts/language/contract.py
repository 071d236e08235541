"""Contracts, and the classes and functions that they are about."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from holdtrue.contracts.language.expressions import aged, is_field, is_part, negated, parsed, unchanged
from holdtrue.contracts.language.values import Sort
from holdtrue.core import Location

Kind: TypeAlias = Literal["invariant", "pre", "post", "raised", "yield", "raises"]
NOTHING = "nothing"
CONSTRUCTORS = ("__init__", "__post_init__", "__setstate__")  # the object has no state before them


@dataclass(frozen=True, slots=True)
class Contract:
    """`claim` holds whenever `guard` does.

    With `raises`, a call that starts where `guard` holds raises that exception. Such a contract is a postcondition
    too: the call that returns did not start there.

    The claim of the kind `raises` lists the exceptions that the function may raise, and only where `guard` holds.
    """

    kind: Kind
    claim: str
    guard: str | None = None
    raises: str | None = None
    samples: int = field(default=0, compare=False)
    location: Location | None = field(default=None, compare=False)
    steady: tuple[str, ...] = ()  # the claim is that these terms keep their values
    changes: tuple[str, ...] | None = None  # it is written as a list of the fields that do not
    is_upper_bound: bool = False  # it lists exceptions that only the source suggests

    @property
    def exceptions(self) -> list[str]:
        return self.claim.split(", ") if self.kind == "raises" and self.claim != NOTHING else []

    @property
    def goes_without_saying(self) -> bool:
        """A list of exceptions that only serves to notice new ones is checked, but neither shown nor counted."""
        return self.kind == "raises" and (self.claim == NOTHING or self.guard is not None or self.is_upper_bound)

    @property
    def line(self) -> str:
        return f"{self.kind} {self}"

    @property
    def expr(self) -> str:
        if self.guard is None or self.kind == "raises":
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
        if self.kind == "raises":
            return "at most " * self.is_upper_bound + self.claim + (f" if {self.guard}" if self.guard else "")
        if self.changes is not None:
            claim = f"changes only {', '.join(self.changes)}" if self.changes else "changes nothing"
        elif self.steady:
            claim = f"unchanged {', '.join(self.steady)}"
        else:
            claim = f"raise {self.raises}" if self.raises else self.claim
        return f"if {self.guard}: {claim}" if self.guard else claim

    def keeping(self, terms: Iterable[str]) -> Contract:
        """The contract that says instead that these terms are unchanged."""
        steady = tuple(terms)
        return replace(self, claim=unchanged(steady), steady=steady)

    def changing(self, changes: Iterable[str], fields: Iterable[str]) -> Contract:
        """The contract that says instead that, of these fields, only some change."""
        listed = tuple(changes)
        return replace(self.keeping(name for name in fields if name not in listed), changes=listed)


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
    members: dict[str, tuple[str, ...]] = field(default_factory=dict)  # all that a variable's Enum has
    mutators: tuple[str, ...] | None = None  # the methods that may change a class's fields, if they are known
    is_class: bool = False
    is_concurrent: bool = False  # other calls used the object while one of these was under way
    obvious: list[Contract] = field(default_factory=list, compare=False)  # those that `infer` does not print

    @staticmethod
    def named(key: str) -> Point:
        module, _, name = key.partition(":")
        return Point(module, name)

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
    def class_name(self) -> str:
        """The class in whose body its private names are mangled."""
        return self.function_path[-1] if self.is_class else ["", *self.function_path][-2]

    @property
    def fields(self) -> list[str]:
        return [name for name in self.sorts if is_field(name) and not is_part(name)]

    @property
    def is_private(self) -> bool:
        return self.function_path[-1].startswith("_") and not self.function_path[-1].endswith("__")

    @property
    def is_constructor(self) -> bool:
        return self.function_path[-1] in CONSTRUCTORS

    @property
    def shown(self) -> list[Contract]:
        return [contract for contract in self.contracts if not contract.goes_without_saying]

    def of_kind(self, kind: Kind) -> list[Contract]:
        return [contract for contract in self.contracts if contract.kind == kind]


@dataclass(slots=True)
class Specification:
    points: dict[str, Point] = field(default_factory=dict)  # by key
    constants: dict[str, dict[str, object]] = field(default_factory=dict)  # by module

    def classes(self) -> list[Point]:
        """With those that have no section, of which only the methods are saved."""
        classes = {key: point for key, point in self.points.items() if point.is_class}
        for point in self.points.values():
            if len(point.function_path) > 1 and point.owner_key not in classes and not point.is_class:
                fields = {name: sort for name, sort in point.sorts.items() if is_field(name)}
                name = ".".join(point.function_path[:-1])
                classes[point.owner_key] = Point(point.module, name, sorts=fields, is_class=True)
        return list(classes.values())

    def invariants(self, owner: Point) -> list[tuple[Point, Contract]]:
        """Those of a class and of its ancestors, each with the class that states it."""
        line = [*(self.points[key] for key in reversed(owner.bases) if key in self.points), owner]
        return [(point, contract) for point in line for contract in point.of_kind("invariant")]
