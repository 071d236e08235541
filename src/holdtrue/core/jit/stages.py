"""Kernels that keep their state between calls, and run one after another without a return to Python.

A stage is a kernel whose first parameter is `ask: Callback`. Its arrays are vectors, which it may `reserve` and share
with other stages. It returns 0 when it is done, or 1 to pause; the next call goes on from the state that it left.
What it writes through one parameter, it must not touch through another.
"""

from __future__ import annotations

import ctypes
import mmap
import weakref
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from holdtrue.core.jit.intrinsics import call_stage, float_bits
from holdtrue.core.jit.kernel import Kernel, NativeCallback, kernel_of
from holdtrue.core.jit.types import Ints

_ADDRESS, _CAPACITY, _WANTED = range(3)
_FAILED = -1
# From a length on, by what factor a vector grows. Pages that are never written cost nothing, and copies do.
_GROWTH = ((1 << 25, 2), (1 << 21, 4), (1 << 19, 16), (0, 4))
_HUGE_PAGE = 1 << 21  # bytes


def _zeros(size: int, dtype: np.dtype[Any]) -> Any:
    """Page faults are most of what a large vector costs, and NumPy asks for huge pages only in `empty`."""
    if size * dtype.itemsize < 2 * _HUGE_PAGE or not hasattr(mmap, "MADV_HUGEPAGE"):
        return np.zeros(size, dtype)
    pages = mmap.mmap(-1, size * dtype.itemsize, mmap.MAP_PRIVATE)
    with suppress(OSError):  # a kernel without them
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype)


class _Owned(np.ndarray[Any, Any]):
    owner: Callable[[], Vector | None]


class Vector:
    """An array that can be replaced or grow while stages refer to it. New cells are zero."""

    __slots__ = ("__weakref__", "array", "header", "view")
    array: Any
    view: Any  # for reading single cells quickly

    def __init__(self, dtype: Any = np.int64, size: int = 0) -> None:
        self.header = (ctypes.c_int64 * 3)()
        self.hold(_zeros(size, np.dtype(dtype)))

    @classmethod
    def of(cls, array: Any) -> Vector:
        vector = cls(array.dtype)
        vector.hold(array)
        return vector

    def hold(self, array: Any) -> None:
        self.array = np.ascontiguousarray(array)
        owned = self.array.view(_Owned)
        owned.owner = weakref.ref(self)
        self.view = owned.data
        self.header[_ADDRESS], self.header[_CAPACITY] = self.array.__array_interface__["data"][0], len(array)

    def reserve(self, size: int) -> Vector:
        old = self.array
        if size > len(old):
            factor = next(factor for length, factor in _GROWTH if len(old) >= length)
            grown = _zeros(max(size, 16, len(old) * factor), old.dtype)
            grown[: len(old)] = old
            self.hold(grown)
        return self

    def clear(self) -> None:
        """Memory that has been touched is cheaper to wipe than to get again, unless most of it never was."""
        if self.array.nbytes <= 4 * _HUGE_PAGE:
            self.array.fill(0)
        else:
            self.hold(np.zeros(0, self.array.dtype))


class Stage:
    """`ask(n)` in the kernel calls `questions[n]`, which returns a number that is not negative."""

    def __init__(
        self, kernel: Kernel, arguments: Sequence[Vector | int | float], questions: Sequence[Callable[[], int]] = ()
    ) -> None:
        self._kernel, self._arguments, self._questions = kernel, arguments, questions
        self.errors: list[BaseException] = []
        self._linked: tuple[int, Any, Any] | None = None

    def interpret(self) -> int:
        questions = self._questions
        arguments = [argument.view if type(argument) is Vector else argument for argument in self._arguments]
        return self._kernel.python(lambda question: questions[question](), *arguments)

    def link(self) -> tuple[int, int]:
        """Return the addresses of its machine code and of its frame."""
        if self._linked is None:
            answers = _answers(self._arguments, self._questions, self.errors)
            next(answers)
            callback = NativeCallback(answers.send)
            slots = [ctypes.cast(callback, ctypes.c_void_p).value or 0, *map(_slot, self._arguments)]
            self._linked = self._kernel.address, (ctypes.c_int64 * len(slots))(*slots), callback
        return self._linked[0], ctypes.addressof(self._linked[1])


def _slot(argument: Vector | int | float) -> int:
    if isinstance(argument, Vector):
        return ctypes.addressof(argument.header)
    return float_bits(argument) if isinstance(argument, float) else argument


def _answers(
    arguments: Sequence[Any], questions: Sequence[Callable[[], int]], errors: list[BaseException]
) -> Generator[int, int, None]:
    """A generator resumes inside its `try`. A function would take a pending Ctrl-C on entry, where ctypes drops it."""
    answer = 0
    while True:
        try:
            while True:
                question = yield answer
                if question >= 0:
                    answer = questions[question]()
                else:  # the position of a vector that must grow
                    vector, answer = arguments[-question - 1], 0
                    vector.reserve(vector.header[_WANTED])
        except GeneratorExit:
            raise
        except BaseException as error:  # noqa: BLE001 - it cannot cross machine code, so it is raised afterwards
            errors.append(error)
            answer = _FAILED


def _run_stages(table: Ints, first: int, stop: int) -> int:
    for stage in range(first, stop):
        if call_stage(table[2 * stage], table[2 * stage + 1]):
            return stage + 1
    return 0


class Pipeline:
    """Stages in order. As machine code, all of them take one call, which releases the GIL."""

    def __init__(self, stages: Sequence[Stage], *, compiled: bool) -> None:
        self._stages = stages
        self._table = np.array([stage.link() for stage in stages], np.int64) if compiled else None
        # Both run the stages, and return 0, or 1 more than the position of one that paused or failed.
        self.start = self._from(0)

    def _from(self, first: int) -> Callable[[], int]:
        if self._table is None:
            return partial(_interpret, self._stages, first)
        return kernel_of(_run_stages).prepared(self._table, first, len(self._stages))

    def run(self, first: int = 0) -> int | None:
        """Return the position of a stage that paused, from which the next run must go on."""
        return self.paused_at((self._from(first) if first else self.start)())

    def paused_at(self, result: int) -> int | None:
        if result and (errors := self._stages[result - 1].errors):
            raise errors.pop()
        return result - 1 if result else None


def _interpret(stages: Sequence[Stage], first: int) -> int:
    return next((position + 1 for position in range(first, len(stages)) if stages[position].interpret()), 0)
