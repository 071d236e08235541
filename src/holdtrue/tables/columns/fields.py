"""Field names. A nested field is named with dots, so `gps.lat` is also a flat column of that name."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any

ABSENT: Any = object()
TIME_PARTS = frozenset({"year", "month", "day", "hour", "minute", "second", "microsecond"})


@lru_cache(maxsize=4096)
def splits(name: str) -> list[tuple[str, str]]:
    """Each way to read `name` as an outer key and the name below it."""
    return [(name[:dot], name[dot + 1 :]) for dot, letter in enumerate(name) if letter == "."]


def outer_names(names: Iterable[str]) -> set[str]:
    """The columns that these fields could be, or be nested in."""
    return {outer for name in names for outer, _ in [(name, ""), *splits(name)]}


def field_of(record: Any, name: str) -> Any:
    """The value, which may be None, or ABSENT."""
    if type(record) is not dict and not isinstance(record, Mapping):
        return getattr(record, name) if isinstance(record, datetime) and name in TIME_PARTS else ABSENT
    value = record.get(name, ABSENT)
    if value is ABSENT and "." in name:
        for outer, inner in splits(name):
            if outer in record and (value := field_of(record[outer], inner)) is not ABSENT:
                break
    return value


def with_field(record: Mapping[str, Any], name: str, value: Any) -> dict[str, Any]:
    """A copy of a record that has this field, with another value in it."""
    if name not in record:
        for outer, inner in splits(name):
            if field_of(record.get(outer), inner) is not ABSENT:
                return {**record, outer: with_field(record[outer], inner, value)}
    return {**record, name: value}


def field_names(record: Mapping[str, Any]) -> Iterator[str]:
    for name, value in record.items():
        yield str(name)
        if isinstance(value, Mapping):
            yield from (f"{name}.{inner}" for inner in field_names(value))
