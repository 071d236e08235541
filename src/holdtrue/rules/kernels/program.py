"""The frame of a generated program: its parameters, its tests, and the loops over a view."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from holdtrue.core import Kernel, kernel_from
from holdtrue.rules.kernels import routines
from holdtrue.rules.kernels.gaps import FAILS, FAILS_BY_RAISING, PASSES, RAISED
from holdtrue.rules.kernels.native_terms import Lowered, Shape, lower
from holdtrue.rules.language.terms import Term, Variable
from holdtrue.rules.plan.nodes import Cell, Key, Predicate, Scan, View

_TYPES = {"size": "int", "mask": "int", "table": "Int32s", "links": "Int32s", "survivors": "Int32s"}


@dataclass(frozen=True)
class Resource:
    """Something that the engine keeps for a view: `part` of its column or index on `of`, or of itself."""

    view: View
    part: str
    of: Term | Key | None = None


@dataclass(frozen=True)
class Program:
    """Its arguments are its own, then `report`, then `parameters`, then what runs `python_tests`."""

    kernel: Kernel
    parameters: list[Any]  # resources and constants
    python_tests: list[Predicate]
    compiled: bool


class ProgramWriter:
    """With `shapes`, tests are typed code where they can be, and call back into Python where not.

    Without, they are all Python functions. The loops are the same either way.
    """

    def __init__(self, shapes: Mapping[Cell, Shape] | None) -> None:
        self._shapes = shapes
        self._parameters: dict[Hashable, tuple[str, str, Any]] = {}
        self._python_tests: list[Predicate] = []
        self._tests: dict[Predicate, str] = {}
        self._rows: dict[Variable, str] = {}
        self._functions: list[str] = []
        self._lines: list[str] = []
        self._depth = 1

    def write(self, *lines: str) -> None:
        self._lines += ["    " * self._depth + line for line in lines]

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.write(f"{header}:")
        self._depth += 1
        yield
        self._depth -= 1

    @contextmanager
    def function(self, name: str, parameters: list[str], returns: str, shared: str = "") -> Iterator[None]:
        """A nested function, whatever is being written when it starts."""
        interrupted = self._lines, self._depth
        self._lines, self._depth = [], 1
        with self.block(f"def {name}({', '.join(f'{p}: int' for p in parameters)}) -> {returns}"):
            self.write(*([f"nonlocal {shared}"] if shared else []))
            yield
        self._functions += self._lines
        self._lines, self._depth = interrupted

    def finish(self, own_parameters: str, state: list[str]) -> Program:
        """The lines so far are the body. It must set `stop` to the first input that it has not dealt with."""
        with self.function("passes", ["verdict"], "bool", "raised"):
            self.write(f"raised += verdict == {FAILS_BY_RAISING}", f"return verdict == {PASSES}")
        parameters = [own_parameters, "report: Ints", *(f"{n}: {t}" for n, t, _ in self._parameters.values())]
        if self._shapes is None:
            parameters += [f"python_{index}: Callback" for index in range(len(self._python_tests))]
        elif self._python_tests:
            parameters += ["asked_rows: Ints", "ask: Callback"]
        reported = {"FOUND": "found", "RAISED_COUNT": "raised", "INEXACT": "inexact", "WORK": "work"}
        self.write(*(f"report[{slot}] = {name}" for slot, name in reported.items()), "return stop")
        start = [f"def run({', '.join(parameters)}) -> int:", "    found = raised = work = 0", "    inexact = False"]
        source = "\n".join([*start, *(f"    {line}" for line in state), *self._functions, *self._lines])
        values = [value for _, _, value in self._parameters.values()]
        return Program(kernel_from(source, routines), values, self._python_tests, self._shapes is not None)

    def row(self, variable: Variable) -> str:
        return self._rows.setdefault(variable, f"row_{len(self._rows)}")

    def resource(self, view: View, part: str, of: Term | Key | None = None, type_name: str = "Ints") -> str:
        resource = Resource(view, part, of)
        return self._parameter(resource, part, _TYPES.get(part, type_name), resource)

    def _parameter(self, key: Hashable, stem: str, type_name: str, value: Any) -> str:
        return self._parameters.setdefault(key, (f"{stem}_{len(self._parameters)}", type_name, value))[0]

    def lowered(self, predicate: Predicate) -> Lowered | None:
        if self._shapes is None:
            return None
        return lower(predicate.term, tuple(self._shapes[cell] for cell in predicate.cells), as_condition=True)

    def verdict(self, predicate: Predicate) -> str:
        """Code that gives FAILS, PASSES or FAILS_BY_RAISING."""
        rows = [self.row(variable) for variable in predicate.variables]
        if predicate not in self._tests:
            self._tests[predicate] = self._define_test(predicate, rows)
        return f"{self._tests[predicate]}({', '.join(rows)})"

    def passes(self, predicates: tuple[Predicate, ...]) -> str:
        return " and ".join(f"passes({self.verdict(predicate)})" for predicate in predicates) or "True"

    def _define_test(self, predicate: Predicate, rows: list[str]) -> str:
        name, lowered = f"test_{len(self._tests)}", self.lowered(predicate)
        if lowered is None:
            self._python_tests.append(predicate)
            if self._shapes is None:
                return f"python_{len(self._python_tests) - 1}"
        with self.function(name, rows, "int", "inexact"):
            if lowered is None:
                self.write(*(f"asked_rows[{index}] = {row}" for index, row in enumerate(rows)))
                self.write(f"return ask({len(self._python_tests) - 1})")
            else:
                self._typed_test(predicate, lowered)
        return name

    def _typed_test(self, predicate: Predicate, lowered: Lowered) -> None:
        for index, cell in enumerate(predicate.cells):
            self.write(f"at{index} = {self.row(cell.variable)}")
        for type_name, index, part in lowered.arrays:
            cell = predicate.cells[index]
            self.write(f"{part}{index} = {self.resource(cell.view, part, cell.column, type_name)}")
        for index, (type_name, value) in enumerate(lowered.constants):
            self.write(f"k{index} = {self._parameter((predicate, index), 'constant', type_name, value)}")
        status, truth = lowered.result.status, lowered.result.code
        self.write(*lowered.lines)
        self.write(
            f"return {FAILS_BY_RAISING} if {status} == {RAISED} else {PASSES} if ({status} == 0) & {truth} else {FAILS}"
        )

    def born(self, scan: Scan) -> str:
        return f"{self.resource(scan.view, 'born')}[{self.row(scan.variable)}]"

    def died(self, scan: Scan) -> str:
        return f"{self.resource(scan.view, 'died')}[{self.row(scan.variable)}]"

    def look_up(self, scan: Scan) -> None:
        """Set `newest` to the head of the scan's chain, if it has an index."""
        if scan.key is None:
            return
        hashes = [f"{self.resource(c.view, 'cells', c.column)}[{self.row(c.variable)}]" for c in scan.probes] or ["0"]
        table, mask, own = (self.resource(scan.view, part, scan.key) for part in ("table", "mask", "cells"))
        self.write("newest = -1")
        with self.block(f"if ({' | '.join(hashes)}) >= 0"):
            self.write(f"newest = {table}[slot_of({table}, {mask}, {own}, {' ^ '.join(hashes)})]")

    @contextmanager
    def rows_alive(self, scan: Scan, born_by: str, alive_at: str) -> Iterator[None]:
        """A loop from the newest row back. Its body must not `continue`."""
        row, born = self.row(scan.variable), self.resource(scan.view, "born")
        if scan.key is None:
            self.write(f"{row} = count_up_to({born}, {self.resource(scan.view, 'size')}, {born_by}) - 1")
            previous = f"{row} - 1"
        else:
            links = self.resource(scan.view, "links", scan.key)
            self.write(f"{row} = last_born_by({links}, {born}, newest, {born_by})")
            previous = f"{links}[{row} * LINK_SIZE + PREVIOUS]"
        with self.block(f"while {row} >= 0"):
            self.write("work += 1")
            with self.block(f"if {self.died(scan)} <= {alive_at}"):
                if scan.view.window.dies_in_order:
                    self.write("break")
                else:
                    self.write(f"{row} = {self.resource(scan.view, 'survivors', scan.key)}[{row}]", "continue")
            yield
            self.write(f"{row} = {previous}")

    @contextmanager
    def rows_born_between(self, scan: Scan, after: str, before: str) -> Iterator[None]:
        row, born = self.row(scan.variable), self.resource(scan.view, "born")
        if scan.key is None:
            size = self.resource(scan.view, "size")
            self.write(f"{row} = count_up_to({born}, {size}, {after})")
            exists, following = f"{row} < {size}", f"{row} + 1"
        else:
            links = self.resource(scan.view, "links", scan.key)
            self.write(f"{row} = first_born_after({links}, {born}, newest, {after})")
            exists, following = f"{row} >= 0", f"{links}[{row} * LINK_SIZE + NEXT]"
        with self.block(f"while {exists} and {self.born(scan)} < {before}"):
            self.write("work += 1")
            yield
            self.write(f"{row} = {following}")
