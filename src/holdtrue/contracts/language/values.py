"""Recorded values. Scalars and small flat containers are themselves; these classes stand in for the rest."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn, TypeAlias

Sort: TypeAlias = Literal["bool", "int", "float", "str", "enum", "sized", "object"]
NUMBERS = ("int", "float")


class Unrecorded(Exception):
    """An expression needs more than the trace holds."""


@dataclass(frozen=True, slots=True)
class Member:
    """A member of an Enum."""

    name: str  # module:Class.MEMBER

    def __repr__(self) -> str:
        return self.name.rpartition(":")[2]


class Opaque:
    """An object of which only the type is known."""

    def __init__(self, kind: str) -> None:
        self.kind = kind

    def __repr__(self) -> str:
        return f"<{self.kind.rpartition(':')[2]}>"

    def _refuse(self, *_: object) -> NoReturn:
        raise Unrecorded(f"the contents of {self!r} are not recorded")

    __eq__ = __ne__ = __hash__ = _refuse

    def __bool__(self) -> bool:
        self._refuse()


class Sized(Opaque):
    """A container or string of which the length is known, and for a small dict the keys."""

    def __init__(self, kind: str, size: int, keys: Sequence[object] | None = None) -> None:
        super().__init__(kind)
        self._size, self._keys = size, keys

    def __repr__(self) -> str:
        return f"<{self.kind} with keys {self._keys}>" if self._keys else f"<{self.kind} of length {self._size}>"

    def __len__(self) -> int:
        return self._size

    def __bool__(self) -> bool:
        return self._size > 0

    def __iter__(self) -> Iterator[object]:
        return self._refuse() if self._keys is None else iter(self._keys)


MISSING = Opaque("no value")  # an attribute that is not set, or an expression that cannot be evaluated

_SORTS: dict[type, Sort] = {bool: "bool", int: "int", float: "float", str: "str", Member: "enum"}
_SORTS |= dict.fromkeys((list, tuple, deque, set, frozenset, Sized), "sized")


def common_sort(types: Iterable[type]) -> Sort:
    sorts = {_SORTS.get(kind, "object") for kind in types}
    if len(sorts) == 1:
        return sorts.pop()
    return "float" if sorts == {"int", "float"} else "sized" if sorts == {"str", "sized"} else "object"
