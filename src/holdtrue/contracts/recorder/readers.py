"""Generated functions that read some values of a call as a tuple. Two are equal only if the types are the same."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from types import CodeType
from typing import Any

from .layouts import layout_of
from .snapshots import GREATEST, LEAST, MOST_ITEMS, Snapshots

Read = Callable[..., tuple[Any, ...]]
Expecting = Callable[[tuple[Any, ...] | None], Read]  # makes a reader of fields for the values that are likely, if any

UNSET = ("unset",)
_QUICKLY = (
    f"v if (t := type(v := {{}})) is int or v is None "
    f"else ('dict', n) if (t is dict or t is ordered) and (n := len(v)) > {MOST_ITEMS} "
    f"else ('list', n) if t is list and (n := len(v)) > {MOST_ITEMS} else slowly(v)"
)
_EXPECTING = """
def read(general, values, {}):
    def read(instance):
        try:
            if {}:
                return values
        except AttributeError:
            pass
        return general(instance)
    return read
"""
_SCOPE = {"ordered": OrderedDict, "unhooked": object.__getattribute__}
_codes: dict[str, CodeType] = {}  # many functions and classes need the same reader


class Readers:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots, self._opaque = snapshots, snapshots.opaque

    def named(self, names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
        """Return what a reader gave, as the trace has it."""
        found = {}
        for name, value in zip(names, values):  # noqa: B905 - a keyword slows the call down
            if value is not UNSET:
                is_long = type(value) is int and not LEAST <= value <= GREATEST
                found[name] = self._snapshots.value(value) if is_long else value
        return found

    def slowly(self, value: Any) -> Any:
        kind = type(value)
        if known := self._opaque.get(id(kind)):
            return known
        if kind is bool or kind is float:  # 1, 1.0 and True are equal
            return kind.__name__, str(value)
        return value if value is UNSET else self._snapshots.value(value)

    def reader(self, parameters: Sequence[str], names: Sequence[str]) -> Read:
        places = {name: f"p{place}" for place, name in enumerate(parameters)}
        return self._compiled(", ".join(places.values()), places, names)

    def field_reader(self, kind: type, names: Sequence[str]) -> Expecting:
        roots = [name.partition(".")[0] for name in names]

        def read_carefully(instance: object) -> tuple[Any, ...]:
            found, steps = layout_of(type(instance)).attributes(instance), (name.partition(".") for name in names)
            held = ((found.get(root, UNSET), part) for root, _, part in steps)
            return tuple(self.slowly(self._snapshots.parts(v).get(part, UNSET) if part else v) for v, part in held)

        if not (layout := layout_of(kind)).has_plain_attributes(roots):
            return lambda _: read_carefully
        read = "unhooked(instance, {!r})" if layout.is_hooked else "instance.{}"
        general = self._compiled("instance", {root: read.format(root) for root in roots}, names, read_carefully)
        return partial(_expecting, general, list(map(read.format, roots)) if roots == list(names) else None)

    def _compiled(
        self, parameters: str, roots: Mapping[str, str], names: Sequence[str], if_unset: object = None
    ) -> Read:
        steps = (name.partition(".") for name in names)
        reads = (f"parts({roots[root]}).get({part!r}, unset)" if part else roots[root] for root, _, part in steps)
        body = f"return ({''.join(f'({_QUICKLY.format(read)}), ' for read in reads)})"
        if if_unset:
            body = f"try: {body}\n except AttributeError: return if_unset(instance)"
        scope: dict[str, Any] = {"slowly": self.slowly, "parts": self._snapshots.parts}
        scope |= {**_SCOPE, "unset": UNSET, "if_unset": if_unset}
        reader: Read = _defined(f"def read({parameters}):\n {body}", scope)
        return reader


def _expecting(general: Read, fields: Sequence[str] | None, values: tuple[Any, ...] | None) -> Read:
    """Return a reader that gives these very values while the fields stay as they were, which is quicker to see."""
    if fields is None or values is None:
        return general
    tests, known = [], []
    for place, (field, value) in enumerate(zip(fields, values, strict=True)):
        match value:
            case int() | str() | None:
                tests.append(f"{field} is k{place}")
                known.append(value)
            case (("dict" | "list") as kind, int(size)) if size > MOST_ITEMS:
                tests.append(f"((t := type(v := {field})) is {kind}{' or t is ordered' * (kind == 'dict')})")
                tests.append(f"len(v) == k{place}")
                known.append(size)
            case _:
                return general
    source = _EXPECTING.format(", ".join(f"k{place}" for place in range(len(known))), " and ".join(tests) or "True")
    return _factory(source)(general, values, *known)


@cache
def _factory(source: str) -> Callable[..., Read]:
    factory: Callable[..., Read] = _defined(source, dict(_SCOPE))
    return factory


def _defined(source: str, scope: dict[str, Any]) -> Any:
    if source not in _codes:
        _codes[source] = compile(source, "<holdtrue reader>", "exec")
    exec(_codes[source], scope, defined := dict[str, Any]())
    return defined["read"]
