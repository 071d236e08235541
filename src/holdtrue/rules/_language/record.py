"""A whole record, as a plain-Python function sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, TypeAlias

Place: TypeAlias = tuple[str, datetime | None, int]  # source, time and row number


class Record(Mapping[str, Any]):
    """Fields are attributes and items. One that is missing is None."""

    # The fields are the instance's own attributes, so one named `items` or `values` hides the method.
    __slots__ = ("__dict__", "_place")

    def __init__(self, fields: Mapping[str, Any], place: Place | None = None) -> None:
        self._place = place
        for name, value in fields.items():
            self.__dict__[name] = None if isinstance(value, float) and value != value else seen_by_python(value)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return None

    def __getitem__(self, name: str) -> Any:
        return self.__dict__.get(name)

    def __contains__(self, name: object) -> bool:
        return name in self.__dict__

    def __iter__(self) -> Iterator[str]:
        return iter(self.__dict__)

    def __len__(self) -> int:
        return len(self.__dict__)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Record):
            return self._place == other._place and (self._place is not None or vars(self) == vars(other))
        return vars(self) == other

    def __hash__(self) -> int:
        return hash(self._place)

    def __repr__(self) -> str:
        return repr(self.__dict__)

    def get(self, name: str, default: Any = None) -> Any:
        return self.__dict__.get(name, default)


def seen_by_python(value: Any) -> Any:
    return Record(value) if isinstance(value, dict) else value
