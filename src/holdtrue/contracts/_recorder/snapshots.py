"""Values as JSON. A scalar stands for itself; anything else is `[kind, size or name]`, perhaps with its items."""

from __future__ import annotations

from collections import deque
from typing import Any

from .layouts import layout_of

_WORD = 2**63
_MOST_BITS = 1024
_LONGEST_STRING = 64
_MOST_ITEMS = 32


class Snapshots:
    def __init__(self, strings: bool) -> None:
        self._strings = strings

    def fields(self, instance: object) -> dict[str, Any]:
        value = self.value
        attributes = layout_of(type(instance)).attributes(instance)
        return {name: value(held) for name, held in attributes.items() if type(name) is str}

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind is int:
            if -_WORD <= value < _WORD:
                return value
            return ["int", hex(value)] if value.bit_length() <= _MOST_BITS else ["object", "builtins:int"]
        if kind is bool or value is None:
            return value
        if kind is float:
            return value if value - value == 0 else ["float", str(value)]
        if kind is str:
            kept = self._strings and len(value) <= _LONGEST_STRING and (value.isascii() or value.isprintable())
            return value if kept else ["str", len(value)]
        layout = layout_of(kind)
        if layout.is_enum:
            member = layout.attributes(value).get("_name_")
            if type(member) is str and member.isidentifier():  # a union of flags has no such name
                return ["enum", f"{layout.name}.{member}"]
        elif base := layout.container:
            size = base.__len__(value)
            listed = base is dict or kind is list or kind is tuple or kind is set or kind is frozenset or kind is deque
            items = self._items(list(base.__iter__(value))) if listed and size <= _MOST_ITEMS else None
            return [base.__name__, size] if items is None else [base.__name__, len(items), items]
        return ["object", layout.name]

    def _items(self, items: list[Any]) -> list[Any] | None:
        """Only flat containers are copied, so a cycle is never followed."""
        for item in items:
            kind = type(item)
            if kind is int and -_WORD <= item < _WORD:
                continue
            if not (kind is str or kind is float or kind is bool or item is None) or self.value(item) is not item:
                return None
        return items
