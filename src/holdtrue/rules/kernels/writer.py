"""The source of a generated stage, and the vectors, constants and Python functions that it is linked to."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from holdtrue.core import Stage, Vector, kernel_from
from holdtrue.rules.kernels import routines
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.native_terms import Lowered, vector_name
from holdtrue.rules.kernels.typed_code import Typed, is_whole
from holdtrue.tables import WHOLE, Kind

_TYPES = {"int64": "Ints", "int32": "Int32s", "uint8": "Bytes", "float64": "Floats"}
_ASSIGNED = re.compile(r"(?:^\s*|: )([\w, ]+?) [-+|*]?= ")


class Writer:
    """Unless it is `compiled`, no term becomes typed code, and Python works them all out. The loops are the same."""

    def __init__(self, compiled: bool) -> None:
        self.compiled = compiled
        self._parameters: list[str] = ["ask: Callback"]
        self._arguments: list[Any] = []
        self._names: dict[int, str] = {}
        self._questions: list[Callable[[], int]] = []
        self._shared: dict[str, str] = {}
        self._functions: list[str] = []
        self._lines: list[str] = []
        self._depth = 1
        self._serials = count()

    def name(self, stem: str) -> str:
        return f"{stem}_{next(self._serials)}"

    def bind(self, value: Vector | int | float, stem: str = "constant") -> str:
        """The name of a parameter. A vector has just one, so that `reserve` is seen wherever it is used."""
        if isinstance(value, Vector) and id(value) in self._names:
            return self._names[id(value)]
        name = f"{stem}_p{len(self._arguments)}"
        if isinstance(value, Vector):
            self._names[id(value)] = name
        type_name = (
            _TYPES[value.array.dtype.name]
            if isinstance(value, Vector)
            else "float"
            if isinstance(value, float)
            else "int"
        )
        self._parameters.append(f"{name}: {type_name}")
        self._arguments.append(value)
        return name

    def uses(self, vector: Vector) -> bool:
        return id(vector) in self._names

    def ask(self, question: Callable[[], int]) -> str:
        self._questions.append(question)
        return f"ask({len(self._questions) - 1})"

    def share(self, name: str, first_value: str) -> str:
        """A variable that every nested function may set."""
        self._shared[name] = first_value
        return name

    def write(self, *lines: str) -> None:
        self._lines += ["    " * self._depth + line for line in lines]

    def reserve(self, size: str, *vectors: Vector) -> None:
        self.write(*(f"{self.bind(vector)} = reserve({self.bind(vector)}, {size})" for vector in vectors))

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.write(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def function(
        self, stem: str, parameters: Sequence[str], returns: str = "int", *, is_unique: bool = False
    ) -> Iterator[str]:
        """Write a nested function, and then go on where the writer was. Parameters without a type are ints."""
        name, interrupted = stem if is_unique else self.name(stem), (self._lines, self._depth)
        self._lines, self._depth = [], 2
        yield name
        assigned = {
            target.strip() for line in self._lines for found in _ASSIGNED.findall(line) for target in found.split(",")
        }
        outer = sorted(assigned & {*self._shared, *self._names.values()})
        typed = ", ".join(each if ":" in each else f"{each}: int" for each in parameters)
        self._functions += [
            f"    def {name}({typed}) -> {returns}:",
            *[f"        nonlocal {', '.join(outer)}"] * bool(outer),
        ]
        self._functions += self._lines
        self._lines, self._depth = interrupted

    def typed(self, lowered: Lowered, inputs: Sequence[Cells], places: Sequence[str]) -> Typed:
        """Write the lines of a term, whose input i is at `places[i]`. A function takes only one."""
        self.write(*(f"at{index} = {place}" for index, place in enumerate(places)))
        for index, path in lowered.vectors:
            name = vector_name(path)
            self.write(f"{name}{index} = {self.bind(attrgetter(path)(inputs[index]), name)}")
        for index, value in enumerate(lowered.constants):
            is_scratch = isinstance(value, np.ndarray) and value.dtype == np.uint8
            constant = Vector.of(value.copy() if is_scratch else value) if isinstance(value, np.ndarray) else value
            self.write(f"k{index} = {self.bind(constant)}")
        self.write(*lowered.lines)
        return lowered.result

    def store(self, cells: Cells, place: str, value: Typed, status: str | None = None) -> None:
        """Write a value that is no text into cells of its shape. Its `status` may go elsewhere."""
        whole = f"{WHOLE} if {is_whole(value)} else 0" if cells.kind is Kind.NUMBER else "0"
        self.write(f"{self.bind(cells.values, 'out')}[{place}] = 0 if {value.status} else {value.code}")
        status = status or f"{self.bind(cells.status, 'out_status')}[{place}]"
        self.write(f"{status} = {value.status} if {value.status} else {whole}")
        if cells.shape.is_rounded:
            self.write(f"{self.bind(cells.errors, 'out_errors')}[{place}] = {value.error}")

    def stage(self) -> Stage:
        shared = [f"    {name} = {value}" for name, value in self._shared.items()]
        lines = [
            f"def run({', '.join(self._parameters)}) -> int:",
            *shared,
            *self._functions,
            *self._lines,
            "    return 0",
        ]
        return Stage(kernel_from("\n".join(lines), routines), self._arguments, self._questions)
