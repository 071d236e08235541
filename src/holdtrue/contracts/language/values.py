"""Recorded values. Scalars and small flat containers are themselves; these classes stand in for the rest."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NoReturn, TypeAlias

Sort: TypeAlias = Literal["bool", "int", "float", "str", "enum", "sized", "object"]
NUMBERS = ("int", "float")


class Unrecorded(Exception):
    """An expression needs more than the trace holds."""


@dataclass(frozen=True, slots=True, eq=False)
class Member:
    """A member of an Enum. One that is also a number or a string, as in an IntEnum, equals its `value`."""

    name: str  # module:Class.MEMBER
    value: object = None
    truth: bool | None = None  # None if only the program's own code could tell, or the trace does not say

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Member):
            return self.name == other.name or (self.value is not None and self.value == other.value)
        return NotImplemented if self.value is None else self.value == other

    def __hash__(self) -> int:
        return hash(self.name if self.value is None else self.value)

    def __bool__(self) -> bool:
        if self.truth is None:
            raise Unrecorded(f"the truth of {self!r} is not recorded")
        return self.truth

    def __repr__(self) -> str:
        return self.name.rpartition(":")[2]


@dataclass(frozen=True, slots=True)
class Class:
    """A class that a module can name, for `isinstance`."""

    name: str  # module:Class
    family: frozenset[str] = field(compare=False)  # it and its subclasses
    is_container: bool = field(default=False, compare=False)  # its objects are recorded as a built-in's are

    def __repr__(self) -> str:
        return self.name.rpartition(":")[2]


class Opaque:
    """An object of which only the type is known."""

    __slots__ = ("kind",)

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __repr__(self) -> str:
        return f"<{self.kind.rpartition(':')[2].partition('#')[0]}>"

    def _refuse(self) -> NoReturn:
        raise Unrecorded(f"the contents of {self!r} are not recorded")

    def __eq__(self, other: object) -> bool:
        self._refuse()

    def __hash__(self) -> int:
        self._refuse()

    def __str__(self) -> str:
        self._refuse()

    def __bool__(self) -> bool:
        self._refuse()


class Sized(Opaque):
    """A container or string of which the length is known, and for a small dict the keys."""

    __slots__ = ("_keys", "_size")

    def __init__(self, kind: str, size: int, keys: Sequence[object] | None = None) -> None:
        self.kind, self._size, self._keys = kind, size, keys

    def __repr__(self) -> str:
        return f"<{self.kind} with keys {self._keys}>" if self._keys else f"<{self.kind} of length {self._size}>"

    def __eq__(self, other: object) -> bool:
        is_sized = isinstance(other, str | list | tuple | deque | set | frozenset | Sized)
        if (is_sized and len(other) != self._size) or other is None or isinstance(other, int | float):  # type: ignore[arg-type]
            return False
        return self._refuse()

    __hash__ = Opaque.__hash__

    def __len__(self) -> int:
        return self._size

    def __bool__(self) -> bool:
        return self._size > 0

    def __iter__(self) -> Iterator[object]:
        return self._refuse() if self._keys is None else iter(self._keys)


MISSING = Opaque("no value")  # an attribute that is not set, or an expression that cannot be evaluated

_SORTS: dict[type, Sort] = {bool: "bool", int: "int", float: "float", str: "str", Member: "enum"}
_SORTS |= dict.fromkeys((list, tuple, deque, set, frozenset, Sized), "sized")


def is_identical(one: object, other: object) -> bool:
    """Only of None, True, False and the members of Enums does a trace show the identity."""
    if isinstance(one, Member) or isinstance(other, Member):
        return isinstance(one, Member) and isinstance(other, Member) and one.name == other.name
    if isinstance(one, bool | None) or isinstance(other, bool | None):
        return one is other
    raise Unrecorded("the identity of an object is not recorded")


def is_instance(value: object, kinds: object) -> bool:
    if isinstance(kinds, tuple):
        return any(is_instance(value, kind) for kind in kinds)
    if not isinstance(kinds, Class):
        raise Unrecorded(f"{kinds!r} is not a recorded class")
    if isinstance(value, Member):
        return value.name.rpartition(".")[0] in kinds.family
    if type(value) is Opaque:
        return value.kind in kinds.family
    name = value.kind if isinstance(value, Sized) else type(value).__name__
    if kinds.is_container and not isinstance(value, int | float | None):
        raise Unrecorded("the class of a container is not recorded")
    return f"{'collections' if name == 'deque' else 'builtins'}:{name}" in kinds.family


def common_sort(types: Iterable[type]) -> Sort:
    sorts = {_SORTS.get(kind, "object") for kind in types}
    if len(sorts) == 1:
        return sorts.pop()
    return "float" if sorts == {"int", "float"} else "sized" if sorts == {"str", "sized"} else "object"
