"""Values as JSON. A scalar stands for itself; anything else is `[kind, size or name]`, perhaps with its items."""

from __future__ import annotations

from typing import Any

from .layouts import layout_of

_LEAST, _GREATEST = -(2**63), 2**63 - 1
_MOST_BITS = 1024
_LONGEST_STRING = 64
_MOST_ITEMS = 32


class Snapshots:
    def __init__(self, strings: bool) -> None:
        self._strings = strings

    def fields(self, instance: object) -> dict[str, Any]:
        return {
            name: held if held is None or (type(held) is int and _LEAST <= held <= _GREATEST) else self.value(held)
            for name, held in layout_of(type(instance)).attributes(instance).items()
            if type(name) is str
        }

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind is int:
            if _LEAST <= value <= _GREATEST:
                return value
            return ["int", hex(value)] if value.bit_length() <= _MOST_BITS else ["object", "builtins:int"]
        if kind is bool or value is None:
            return value
        if kind is str:
            kept = self._strings and len(value) <= _LONGEST_STRING and (value.isascii() or value.isprintable())
            return value if kept else ["str", len(value)]
        if kind is float:
            return value if value - value == 0 else ["float", str(value)]
        layout = layout_of(kind)
        if base := layout.container:
            size = base.__len__(value)
            if layout.has_items and size <= _MOST_ITEMS and self._are_scalars(items := list(base.__iter__(value))):
                return [base.__name__, len(items), items]
            return [base.__name__, size]
        if layout.is_enum:
            member = layout.attributes(value).get("_name_")
            if type(member) is str and member.isidentifier():  # a union of flags has no such name
                return ["enum", f"{layout.name}.{member}"]
        return ["object", layout.name]

    def _are_scalars(self, items: list[Any]) -> bool:
        """Only flat containers are copied, so a cycle is never followed."""
        for item in items:
            kind = type(item)
            if kind is int and _LEAST <= item <= _GREATEST:
                continue
            if not (kind is str or kind is float or kind is bool or item is None) or self.value(item) is not item:
                return False
        return True
