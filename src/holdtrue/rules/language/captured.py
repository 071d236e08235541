"""A function as it was when it was declared."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import CellType, CodeType, FunctionType
from typing import Any

from holdtrue.expr import FunctionSource, source_of


@dataclass(frozen=True, eq=False)
class Captured:
    """A function, with its text and the values that its outer names had when it was declared."""

    function: FunctionType
    source: FunctionSource | None
    outer: Mapping[str, Any]

    @classmethod
    def now(cls, function: FunctionType) -> Captured:
        # A loop may as well change a list or dict as bind a new one.
        outer = {n: v.copy() if type(v) in (list, dict, set) else v for n, v in outer_names(function).items()}
        return cls(function, source_of(function), outer)

    @cached_property
    def as_declared(self) -> FunctionType:
        """The function with those values, for calling it as plain Python."""
        old = self.function
        cells = zip(old.__code__.co_freevars, old.__closure__ or (), strict=True)
        closure = tuple(CellType(self.outer[name]) if name in self.outer else cell for name, cell in cells)
        outer = {name: value for name, value in self.outer.items() if name not in old.__code__.co_freevars}
        function = FunctionType(old.__code__, old.__globals__ | outer, old.__name__, old.__defaults__, closure)
        function.__kwdefaults__ = old.__kwdefaults__
        return function


def outer_names(function: FunctionType) -> dict[str, Any]:
    """The global and enclosing names that the function mentions, and that are bound by now."""

    def mentioned(code: CodeType) -> Iterator[str]:
        yield from code.co_names
        for constant in code.co_consts:
            yield from mentioned(constant) if isinstance(constant, CodeType) else ()

    code, names = function.__code__, function.__globals__
    outer = {name: names[name] for name in mentioned(code) if name in names and name not in code.co_freevars}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the cell is still empty
            outer[name] = cell.cell_contents
    return outer
