"""Values as JSON. A scalar stands for itself; anything else is `(kind, size or name)`, perhaps with its items."""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any
from weakref import ref

from .layouts import Layout, layout_of

LEAST, GREATEST = -(2**63), 2**63 - 1
MOST_ITEMS = 32
_MOST_BITS = 1024
_LONGEST_STRING = 64


class Snapshots:
    def __init__(self, strings: bool, is_watched: Callable[[str], bool], write: Callable[[object], object]) -> None:
        self._strings, self._is_watched, self._write = strings, is_watched, write
        self._has_parts: dict[str, bool] = {}  # for each class that the trace has declared
        self.opaque: dict[int, tuple[str, str]] = {}  # by the id of a class: what is recorded of all its objects
        self._classes: dict[int, ref[type]] = {}

    def class_of(self, kind: type) -> Layout:
        """The trace names a class only after a line with its ancestors."""
        layout = layout_of(kind)
        if layout.key not in self._has_parts:
            self._write(["class", layout.key, layout.lineage])
            is_own = any(self._is_watched(name.partition(":")[0]) for name in layout.lineage)
            self._has_parts[layout.key] = is_own and not layout.is_enum
        return layout

    def fields(self, instance: object) -> dict[str, Any]:
        layout = layout_of(type(instance))
        return self.named(layout.attributes(instance), layout.used)

    def named(self, values: Mapping[str, Any], used: Container[str] | None) -> dict[str, Any]:
        """Each value by its name, and as `name.part` those of its own attributes that are `used`. None is all."""
        found: dict[str, Any] = {}
        for name, held in values.items():
            if type(name) is not str:
                continue
            if held is None or (type(held) is int and LEAST <= held <= GREATEST):
                found[name] = held
                continue
            found[name] = recorded = self.value(held)
            if type(recorded) is tuple and len(recorded) == 2 and recorded[0] in ("object", "tuple"):
                for part, inner in self.parts(held).items():
                    if type(part) is str and (used is None or part in used):
                        found[f"{name}.{part}"] = self.value(inner)
        return found

    def parts(self, value: object) -> dict[str, Any]:
        """The attributes of an object of a watched class. What other libraries keep in theirs is their own affair."""
        layout = self.class_of(type(value))
        return layout.attributes(value) if self._has_parts[layout.key] else {}

    def value(self, value: Any) -> Any:
        kind = type(value)
        if kind is int:
            if LEAST <= value <= GREATEST:
                return value
            return ("int", hex(value)) if value.bit_length() <= _MOST_BITS else ("object", "builtins:int")
        if kind is bool or value is None:
            return value
        if kind is str:
            kept = self._strings and len(value) <= _LONGEST_STRING and (value.isascii() or value.isprintable())
            return value if kept else ("str", len(value))
        if kind is float:
            return value if value - value == 0 else ("float", str(value))
        layout = layout_of(kind)
        if base := layout.container:
            size = base.__len__(value)
            if layout.has_items and size <= MOST_ITEMS and self._are_scalars(items := tuple(base.__iter__(value))):
                return base.__name__, len(items), items
            return base.__name__, size
        if layout.key not in self._has_parts:
            self.class_of(kind)
        if layout.is_enum:
            member = (attributes := layout.attributes(value)).get("_name_")
            if type(member) is str and member.isidentifier():  # a union of flags has no such name
                own = (attributes.get("_value_"),)
                is_its_value = layout.is_scalar and self._are_scalars(own)
                truth = layout.truth(value) if callable(layout.truth) else layout.truth
                return "enum", f"{layout.key}.{member}", own if is_its_value else None, truth
        elif (key := id(kind)) not in self.opaque:
            self._classes[key], self.opaque[key] = ref(kind, partial(self.opaque.pop, key)), ("object", layout.key)
        return "object", layout.key

    def _are_scalars(self, items: tuple[Any, ...]) -> bool:
        """Only flat containers are copied, so a cycle is never followed."""
        for item in items:
            kind = type(item)
            if kind is int and LEAST <= item <= GREATEST:
                continue
            if not (kind is str or kind is float or kind is bool or item is None) or self.value(item) is not item:
                return False
        return True
