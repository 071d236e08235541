"""A record or nested object, as a plain-Python function sees it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, TypeAlias

Place: TypeAlias = tuple[str, datetime | None, int]  # source, time and row number


class FieldDict(dict[str, Any]):
    """Fields are items and attributes. One that is missing is None."""

    __slots__ = ("_place",)

    def __init__(self, fields: Mapping[str, Any], place: Place | None = None) -> None:
        super().__init__((name, seen_by_python(fields[name])) for name in fields)
        self._place = place

    def __getattribute__(self, name: str) -> Any:
        # A field named `items` or `values` hides the method, as it does in a rule.
        return self[name] if name in self else super().__getattribute__(name)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return None

    def __missing__(self, name: str) -> Any:
        return None

    def __eq__(self, other: object) -> bool:
        if self._place is not None and isinstance(other, FieldDict):
            return self._place == other._place
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._place)  # so that functools.cache works on functions of records


def seen_by_python(value: Any) -> Any:
    if type(value) is list:
        return list(map(seen_by_python, value))
    if type(value) is dict:
        return FieldDict(value)
    return None if type(value) is float and value != value else value


def items_in(collection: Any) -> list[Any] | None:
    """None for a value that cannot be iterated."""
    return list(collection) if isinstance(collection, Iterable) else None
