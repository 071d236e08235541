"""How to read the objects of a class without running any of its code, or its metaclass's."""

from __future__ import annotations

import sys
import weakref
from binascii import crc32
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from enum import Enum, Flag
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType, ModuleType, NoneType, WrapperDescriptorType
from typing import Any

ancestors: Callable[[type], tuple[type, ...]] = vars(type)["__mro__"].__get__
namespace: Callable[[type], Mapping[str, Any]] = vars(type)["__dict__"].__get__
qualified_name: Callable[[type], str] = vars(type)["__qualname__"].__get__

_COLLECTIONS = (list, tuple, deque, set, frozenset)
_CONTAINERS = (*_COLLECTIONS, dict, str, bytes, bytearray)
_CONTAINER_METHODS = ("__len__", "__iter__", "__contains__", "__bool__")
_SIMPLE = (int, float, str, NoneType, Enum)


def full_name(kind: type) -> str:
    module = namespace(kind).get("__module__")
    return f"{module if type(module) is str else 'builtins'}:{qualified_name(kind)}"


def _has_own_name(kind: type) -> bool:
    module, _, name = full_name(kind).partition(":")
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        is_class = issubclass(type(found), type)
        found = (namespace(found) if is_class else vars(found) if type(found) is ModuleType else {}).get(part)
    return found is kind or module == "builtins"


def _truth(spaces: list[Mapping[str, Any]]) -> Callable[[object], bool] | bool | None:
    """The truth of an Enum's members, or how to get it. It is None where that would run the program's code."""
    for method in (space[name] for name in ("__bool__", "__len__") for space in spaces if name in space):
        return bool if method is Flag.__bool__ or type(method) is WrapperDescriptorType else None
    return True


class Layout:
    """It must not keep its class alive, so it holds names and positions in the MRO, and no descriptors."""

    def __init__(self, kind: type) -> None:
        spaces = [namespace(ancestor) for ancestor in ancestors(kind)]
        self.lineage = [full_name(ancestor) for ancestor in ancestors(kind)[:-1]]
        # Classes that a function makes share one name, whatever they derive from.
        self.key = full_name(kind) + ("" if _has_own_name(kind) else f"#{crc32(ascii(self.lineage).encode()):x}")
        self._is_a_class = issubclass(kind, type | ModuleType)
        self.is_enum, self.is_scalar = issubclass(kind, Enum), issubclass(kind, int | float | str)
        self.truth = _truth(spaces) if self.is_enum else None
        overridden = any(type(space.get(name)) is FunctionType for space in spaces for name in _CONTAINER_METHODS)
        self.container: Any = (
            None if overridden or self.is_enum else next((c for c in _CONTAINERS if issubclass(kind, c)), None)
        )
        self.has_items = self.container is dict or any(kind is plain for plain in _COLLECTIONS)

        depths = {name: depth for depth, space in reversed(list(enumerate(spaces))) for name in space}
        functions = [value for space in spaces for value in space.values() if type(value) is FunctionType]
        self.used = used = {name for function in functions for name in function.__code__.co_names}
        self._computed = {name for name, depth in depths.items() if not issubclass(type(spaces[depth][name]), _SIMPLE)}
        self.is_hooked = (
            "__getattr__" in depths or type(spaces[depths["__getattribute__"]]["__getattribute__"]) is FunctionType
        )
        names = spaces[depths["_fields"]]["_fields"] if self.container is tuple and "_fields" in depths else ()
        self._tuple_fields = names if type(names) is tuple else ()
        self._dict_depth: int | None = None
        self._slots: list[tuple[str, int]] = []
        self._defaults: list[tuple[str, int]] = []
        for name, depth in depths.items():
            held = type(spaces[depth][name])
            if name == "__dict__" and (held is GetSetDescriptorType or held is MemberDescriptorType):
                self._dict_depth = depth
            elif name.startswith("__"):
                continue
            elif held is MemberDescriptorType and "__slots__" in spaces[depth]:
                self._slots.append((name, depth))
            elif name in used and issubclass(held, _SIMPLE) and not self.is_enum:
                self._defaults.append((name, depth))

    def has_plain_attributes(self, names: Iterable[str]) -> bool:
        """Whether `object.__getattribute__` finds them, and runs none of the program's code."""
        computed = self._computed.difference(name for name, _ in self._slots)
        return not (self._tuple_fields or self._is_a_class) and computed.isdisjoint(names)

    def attributes(self, instance: Any) -> dict[str, Any]:
        """The instance's own attributes, and the simple class attributes that its methods use."""
        line = ancestors(type(instance))
        found = {}
        if self._dict_depth is not None:
            own = namespace(line[self._dict_depth])["__dict__"].__get__(instance)
            found = dict.copy(own) if issubclass(type(own), dict) else {}  # a class has only a proxy
        if self._tuple_fields:
            found.update(zip(self._tuple_fields, tuple.__iter__(instance), strict=False))
        for name, depth in self._slots:
            try:
                found[name] = namespace(line[depth])[name].__get__(instance)
            except AttributeError:
                continue
        for name, depth in self._defaults:
            if name not in found and name in namespace(line[depth]):
                found[name] = namespace(line[depth])[name]
        return found


_layouts: dict[int, tuple[Layout, weakref.ref[type]]] = {}  # by id, since a metaclass may define __hash__


def layout_of(kind: type) -> Layout:
    try:
        return _layouts[id(kind)][0]
    except KeyError:
        return _new_layout(kind)


def _new_layout(kind: type) -> Layout:
    key, layout, forget = id(kind), Layout(kind), _layouts.pop
    _layouts[key] = layout, weakref.ref(kind, lambda _: forget(key, None))
    return layout
