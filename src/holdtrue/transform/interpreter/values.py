"""OCL's values. Undefined is None."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from holdtrue.core import SourceError, Span
from holdtrue.transform.language.printing import literal
from holdtrue.transform.language.types import kind_of
from holdtrue.transform.models.metamodel import Class, EnumValue, Scalar
from holdtrue.transform.models.model import Element


class Fault(SourceError):
    """ATL's engine stops here. OCL calls the value "invalid", and lets some operations recover from it."""

    def __init__(
        self, message: str, span: Span, kind: Literal["undefined", "ill-typed"] = "undefined", hint: str | None = None
    ) -> None:
        super().__init__(message, span, hint)
        self.kind = kind


class Overflow(Fault):
    """A number has no place: Java would go on with NaN, or wrap around. The run ends here, and no proof covers it."""


@dataclass(frozen=True, slots=True, eq=False)
class Collection:
    kind: str
    items: tuple[Value, ...]

    def __iter__(self) -> Iterator[Value]:
        return iter(self.items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Collection) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self._content())

    def _content(self) -> object:
        if self.kind == "Bag":
            return frozenset(Counter(self.keys).items())
        return self.keys if self.kind == "Sequence" else frozenset(self.keys)

    @property
    def keys(self) -> tuple[object, ...]:
        return tuple(map(key, self.items)) if bool in map(type, self.items) else self.items

    def of(self, items: Iterable[Value]) -> Collection:
        """Make a collection of the same kind from these items."""
        return collection(items, self.kind)


@dataclass(frozen=True, slots=True)
class Table:
    """A Map, or a Tuple, whose keys are the names of its parts."""

    entries: dict[Value, Value]
    is_tuple: bool = field(default=False, compare=False)

    def __hash__(self) -> int:
        return hash(frozenset(self.entries.items()))


@dataclass(frozen=True, slots=True)
class BuiltInType:
    name: str


MODULE = BuiltInType("thisModule")

Value: TypeAlias = Scalar | Element | Collection | Table | Class | BuiltInType | None


def collection(items: Iterable[Value], kind: str = "Sequence") -> Collection:
    if kind not in ("Set", "OrderedSet"):
        return Collection(kind, tuple(items))
    firsts: dict[object, Value] = {}
    for item in items:
        firsts.setdefault(key(item), item)
    return Collection(kind, tuple(firsts.values()))


def key(value: Value) -> object:
    """What equality compares. For Python, but not for OCL, `true` is 1."""
    return (value,) if type(value) is bool else value


def flattened(value: Value) -> Iterator[Value]:
    if isinstance(value, Collection):
        for item in value:
            yield from flattened(item)
    else:
        yield value


def type_name(value: Value) -> str:
    """The key of its operations in the standard library."""
    match value:
        case None:
            return "OclUndefined"
        case Element():
            return value.cls.name
        case Collection():
            return "Collection"
        case Table():
            return "Map"
        case Class() | BuiltInType():
            return "OclType"
    return kind_of(value)


def to_string(value: Value) -> str:
    match value:
        case str():
            return value
        case EnumValue() | BuiltInType():
            return value.name
        case Class():
            return str(value)
        case Element():
            return f"a {value.cls}"
        case Collection():
            return f"{value.kind} {{{', '.join(map(shown, value))}}}"
        case Table(is_tuple=True):
            return f"Tuple {{{', '.join(f'{name} = {shown(item)}' for name, item in value.entries.items())}}}"
        case Table():
            return f"Map {{{', '.join(f'({shown(key)}, {shown(item)})' for key, item in value.entries.items())}}}"
    return literal(abs(value) if value == 0 and isinstance(value, float) else value)  # proofs know only one zero


def shown(value: Value) -> str:
    return literal(value) if isinstance(value, str | EnumValue) else to_string(value)
