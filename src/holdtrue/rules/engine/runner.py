"""Running a generated program on the stores, in whichever form suits."""

from __future__ import annotations

from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdtrue.core import CompileMode, NativeCallback, Workers, should_compile
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels import routines
from holdtrue.rules.kernels.gaps import FAILS
from holdtrue.rules.kernels.native_terms import shape_of
from holdtrue.rules.kernels.program import Program, ProgramWriter, Resource
from holdtrue.rules.kernels.python_terms import row_test
from holdtrue.rules.plan.nodes import Predicate, View

# Steps of work. Loading LLVM takes about as long as Python needs for WORTH_COMPILING of them.
WORTH_COMPILING = 50_000
_WORTH_A_THREAD = 40_000  # shorter tasks spend their time waiting for the GIL
# A kernel comes back after so many, so that it can be interrupted or compiled.
_BUDGETS = {False: 20_000, True: 20_000_000}


class Cancelled(Exception):
    """The run has ended, and nobody waits for this task."""


@dataclass(slots=True)
class Effort:
    """What one task has done. It starts from the engine's own state, and is added to it afterwards."""

    mode: CompileMode
    large: bool
    workers: Workers
    work: int = 0
    interpreted: int = 0
    raised: int = 0
    ran_compiled: bool = False
    overflowed: bool = False

    @property
    def compiled(self) -> bool:
        return not self.overflowed and should_compile(self.mode, large=self.large or self.interpreted > WORTH_COMPILING)

    def copy(self) -> Effort:
        return Effort(self.mode, self.large, self.workers)

    def launch(self, task: Callable[[], None], work: float) -> Callable[[], None]:
        """Return what to call for the task to be done."""
        return self.workers.start(task) if work >= _WORTH_A_THREAD else task


class Runner:
    def __init__(
        self, write: Callable[[ProgramWriter], Program], predicates: Sequence[Predicate], stores: Mapping[View, Store]
    ) -> None:
        self._write = write
        self._cells = {cell: stores[cell.view] for predicate in predicates for cell in predicate.cells}
        self._columns = [store.growing(cell.column) for cell, store in self._cells.items()]
        self._stores = stores
        self._programs: dict[object, tuple[Program, list[Callable[[], Any]]]] = {}

    def run(self, effort: Effort, first: int, stop: int, *arguments: Any) -> tuple[int, int]:
        """Deal with some of the inputs from `first` on. Returns the next one, and the kernel's FOUND."""
        if effort.workers.closed:
            raise Cancelled
        program, getters = self._program(effort.compiled)
        parameters = [get() for get in getters]
        tests: list[Any] = list(map(self._python_test, program.python_tests))
        errors: list[BaseException] = []
        budget = _BUDGETS[program.compiled] // (20 if program.compiled and tests else 1)
        if program.compiled and tests:
            tests = _callback(tests, program.python_tests, errors)
        report = np.zeros(routines.REPORT_SIZE, np.int64)
        reached = program.kernel.run(
            first, stop, budget, *arguments, report, *parameters, *tests, compiled=program.compiled
        )
        if report[routines.INEXACT] and not any(isinstance(error, KeyboardInterrupt) for error in errors):
            effort.overflowed = True  # Python takes over, for the rest of this task
            return self.run(effort, first, stop, *arguments)
        if errors:
            raise errors[0]
        effort.raised += int(report[routines.RAISED_COUNT])
        effort.work += int(report[routines.WORK])
        effort.ran_compiled |= program.compiled
        effort.interpreted += 0 if program.compiled else int(report[routines.WORK])
        return reached, int(report[routines.FOUND])

    def _program(self, compiled: bool) -> tuple[Program, list[Callable[[], Any]]]:
        """With what gives each of its parameters."""
        shapes = tuple([shape_of(growing.column) for growing in self._columns]) if compiled else None
        if shapes not in self._programs:
            program = self._write(
                ProgramWriter(None if shapes is None else dict(zip(self._cells, shapes, strict=True)))
            )
            self._programs[shapes] = program, list(map(self._getter, program.parameters))
        return self._programs[shapes]

    def _getter(self, parameter: Any) -> Callable[[], Any]:
        if isinstance(parameter, Resource):
            return self._stores[parameter.view].getter(parameter.part, parameter.of)
        return lambda: parameter

    def _python_test(self, predicate: Predicate) -> Callable[..., int]:
        inputs = [self._cells[cell].python_cells(cell.column) for cell in predicate.cells]
        return row_test(
            predicate.term, inputs, tuple(predicate.variables.index(cell.variable) for cell in predicate.cells)
        )


def _callback(tests: list[Callable[..., int]], predicates: list[Predicate], errors: list[BaseException]) -> list[Any]:
    """The two arguments through which machine code asks for a Python test."""
    counts = [len(predicate.variables) for predicate in predicates]
    asked_rows = np.zeros(max(counts), np.int64)
    rows = asked_rows.data

    # A generator resumes inside its `try`. A function would take a pending Ctrl-C on entry, where ctypes drops it.
    def answers() -> Generator[int, int, None]:
        try:
            verdict = FAILS
            while True:
                index = yield verdict
                verdict = tests[index](*rows[: counts[index]])
        except GeneratorExit:
            raise
        except BaseException as error:  # noqa: BLE001 - it cannot cross machine code, so it is raised afterwards
            errors.append(error)
        while True:
            yield FAILS

    answering = answers()
    next(answering)
    return [asked_rows, NativeCallback(answering.send)]
