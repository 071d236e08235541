"""The declarations of Daikon's trace format 2.0, with its names and values turned into Python's."""

from __future__ import annotations

import keyword
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from holdtrue.contracts.language.values import MISSING, Opaque, Sized

_ABSENT = (b"nonsensical", b"uninit", b"missing")
_TRUTHS = {b"0": False, b"1": True, b"false": False, b"true": True}
_ITEM = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|\S+')
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_POINTER = Opaque("pointer")


@dataclass
class Variable:
    declared: bytes
    representation: str = "int"
    comparability: str = "-1"
    is_constant: bool = False

    @cached_property
    def name(self) -> str | None:
        """None for what has no counterpart, such as `a[..].b` or `x.getClass()`."""
        text = re.sub(r"(\[\.*\]|\.toString)+$", "", self.declared.decode()).replace("->", ".")
        if text.startswith("this."):
            parts = ["self", *text.split(".")[1:]]
        elif static := re.fullmatch(r"(?:.*(?:::|/)|(?:[a-z]\w*\.)*(?:[A-Z][\w$]*\.)+)([\w.]+)", text):
            parts = ["self", *static[1].split(".")]  # a global has a value before and after a call, as a field has
        elif text == "return":
            return "result"
        else:
            parts = text.split(".")
            if parts[0] in ("this", "return", "self", "result"):
                return None
        parts = [f"{part}_" if keyword.iskeyword(part) else part for part in parts]
        return ".".join(parts) if all(map(str.isidentifier, parts)) else None

    def value(self, text: bytes) -> Any:
        """Raises ValueError if the text is not of the variable's type."""
        text, base = text.strip(), self.representation.removesuffix("[]")
        if text == b"null" or (text in _ABSENT and (base != self.representation or _READERS[base] is _string)):
            return None  # the contents of a null array or string are nonsensical
        if text in _ABSENT:
            return MISSING
        if base == self.representation:
            return _READERS[base](text)
        if not (text.startswith(b"[") and text.endswith(b"]")):
            raise ValueError(text)
        items = _ITEM.findall(text[1:-1])
        if base == "hashcode" or any(item in _ABSENT for item in items):
            return Sized("array", len(items))
        return [None if item == b"null" else _READERS[base](item) for item in items]


def _boolean(text: bytes) -> bool:
    if text not in _TRUTHS:
        raise ValueError(text)
    return _TRUTHS[text]


def _string(text: bytes) -> str:
    inner = text.decode(errors="replace").removeprefix('"').removesuffix('"')
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), inner)


_READERS: dict[str, Callable[[bytes], Any]] = {
    "int": int,
    "double": float,
    "boolean": _boolean,
    "hashcode": lambda text: None if text in (b"0", b"0x0") else _POINTER,
    "string": _string,
    "java.lang.String": _string,
}


@dataclass(slots=True)
class ProgramPoint:
    name: str
    variables: list[Variable] = field(default_factory=list)  # those that samples have
    has_object_parent: bool = False

    @property
    def function(self) -> str:
        return self.name.partition(":::")[0]

    @property
    def is_exit(self) -> bool:
        return self.name.partition(":::")[2].startswith("EXIT")

    @property
    def is_entry(self) -> bool:
        return self.name.endswith(":::ENTER")

    def comparable(self) -> list[list[str]]:
        groups = defaultdict(list)
        for variable in self.variables:
            if variable.name and not variable.comparability.startswith("-"):
                groups[variable.comparability.partition("[")[0]].append(variable.name)
        return list(groups.values()) if len(groups) > 1 else []  # one group for all is a front end's default


def unescaped(name: bytes) -> bytes:
    return name.strip().replace(b"\\_", b" ").replace(b"\\\\", b"\\")


def program_point(record: Sequence[bytes]) -> ProgramPoint:
    """Raises ValueError, with the cause."""
    first, *lines = record
    point = ProgramPoint(unescaped(first.removeprefix(b"ppt")).decode())
    for line in lines:
        match line.decode().split(maxsplit=1), point.variables:
            case ["variable", name], _:
                point.variables.append(Variable(unescaped(name.encode())))
            case ["parent", relation], []:
                point.has_object_parent |= ":::OBJECT" in relation
            case ["rep-type", kind], [*_, variable]:
                variable.representation = kind.strip()
                if variable.representation.removesuffix("[]") not in _READERS:
                    raise ValueError(f"{kind!r} is not a rep-type")
            case ["comparability", key], [*_, variable]:
                variable.comparability = key.strip()
            case ["constant", _], [*_, variable]:
                variable.is_constant = True
    point.variables = [variable for variable in point.variables if not variable.is_constant]
    return point
