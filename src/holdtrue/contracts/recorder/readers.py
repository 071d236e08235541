"""Generated functions that read some values of a call as a tuple. Two are equal only if the types are the same."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from types import CodeType
from typing import Any

from .layouts import layout_of
from .snapshots import GREATEST, LEAST, MOST_ITEMS, Snapshots

UNSET = ("unset",)
_QUICKLY = (
    f"v if (t := type(v := {{}})) is int or v is None "
    f"else ('dict', n) if (t is dict or t is ordered) and (n := len(v)) > {MOST_ITEMS} "
    f"else ('list', n) if t is list and (n := len(v)) > {MOST_ITEMS} else slowly(v)"
)
_codes: dict[str, CodeType] = {}  # many functions and classes need the same reader


class Readers:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots

    def named(self, names: Sequence[str], values: Sequence[Any]) -> dict[str, Any]:
        """Return what a reader gave, as the trace has it."""
        found = {}
        for name, value in zip(names, values):  # noqa: B905 - a keyword makes the call three times as slow
            if value is not UNSET:
                is_long = type(value) is int and not LEAST <= value <= GREATEST
                found[name] = self._snapshots.value(value) if is_long else value
        return found

    def slowly(self, value: Any) -> Any:
        kind = type(value)
        if kind is bool or kind is float:  # 1, 1.0 and True are equal
            return kind.__name__, str(value)
        return value if value is UNSET else self._snapshots.value(value)

    def reader(self, parameters: Sequence[str], names: Sequence[str]) -> Callable[..., tuple[Any, ...]]:
        places = {name: f"p{place}" for place, name in enumerate(parameters)}
        return self._compiled(", ".join(places.values()), places, names)

    def field_reader(self, kind: type, names: Sequence[str]) -> Callable[[object], tuple[Any, ...]]:
        roots = [name.partition(".")[0] for name in names]

        def read_carefully(instance: object) -> tuple[Any, ...]:
            found, steps = layout_of(type(instance)).attributes(instance), (name.partition(".") for name in names)
            held = ((found.get(root, UNSET), part) for root, _, part in steps)
            return tuple(self.slowly(self._snapshots.parts(v).get(part, UNSET) if part else v) for v, part in held)

        if not (layout := layout_of(kind)).has_plain_attributes(roots):
            return read_carefully
        read = "unhooked(instance, {!r})" if layout.is_hooked else "instance.{}"
        return self._compiled("instance", {root: read.format(root) for root in roots}, names, read_carefully)

    def _compiled(
        self, parameters: str, roots: Mapping[str, str], names: Sequence[str], if_unset: object = None
    ) -> Callable[..., tuple[Any, ...]]:
        steps = (name.partition(".") for name in names)
        reads = (f"parts({roots[root]}).get({part!r}, unset)" if part else roots[root] for root, _, part in steps)
        body = f"return ({''.join(f'({_QUICKLY.format(read)}), ' for read in reads)})"
        if if_unset:
            body = f"try: {body}\n except AttributeError: return if_unset(instance)"
        scope: dict[str, Any] = {"slowly": self.slowly, "parts": self._snapshots.parts}
        scope |= {"unset": UNSET, "if_unset": if_unset, "ordered": OrderedDict, "unhooked": object.__getattribute__}
        if (source := f"def read({parameters}):\n {body}") not in _codes:
            _codes[source] = compile(source, "<holdtrue reader>", "exec")
        exec(_codes[source], scope)
        reader: Callable[..., tuple[Any, ...]] = scope["read"]
        return reader
