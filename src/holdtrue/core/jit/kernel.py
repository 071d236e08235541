"""A program of the loop language, in its two forms."""

from __future__ import annotations

import ctypes
import inspect
import linecache
import re
import struct
import threading
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from importlib.util import find_spec
from itertools import takewhile
from types import FunctionType, ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np

from holdtrue.core.jit.types import ARRAY_LAYOUTS

CompileMode: TypeAlias = Literal["auto", "always", "never"]
NativeCallback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_compiling = threading.Lock()  # also for `ast.parse`, which fails on two threads at once in some Python 3.11 releases
_PARAMETER_TYPE = re.compile(r": (\w+)")
_NUMBERS = frozenset({"int", "float", "bool"})
_first_byte = ctypes.c_char.from_buffer


@cache
def _has_llvm() -> bool:
    return find_spec("llvmlite") is not None


def should_compile(mode: CompileMode, *, large: bool) -> bool:
    return mode == "always" or (mode == "auto" and large and _has_llvm())


class Kernel:
    """`source` is one function; `namespace` holds the routines and numbers that it names."""

    def __init__(self, source: str, namespace: ModuleType) -> None:
        self._source = source
        self._namespace = namespace

    def run(self, *arguments: Any, compiled: bool) -> int:
        """Arrays are NumPy arrays. Machine code runs without the GIL."""
        if not compiled:
            return self.python(*(a.reshape(-1).data if isinstance(a, np.ndarray) else a for a in arguments))
        return self.prepared(*arguments)()

    def prepared(self, *arguments: Any) -> Callable[[], int]:
        """Pack the frame once, for many calls of the machine code. The caller keeps the arrays alive."""
        types, frame = self._frame
        slots = [a if t in _NUMBERS else _address(t, a) for t, a in zip(types, arguments, strict=True)]
        return partial(self._code, frame.pack(*slots))

    @cached_property
    def _code(self) -> Any:
        from holdtrue.core.jit import machine

        with _compiling:
            return machine.load(self._source, self._namespace)

    @property
    def address(self) -> int:
        return ctypes.cast(self._code, ctypes.c_void_p).value or 0

    @cached_property
    def _frame(self) -> tuple[list[str], struct.Struct]:
        """The types of the parameters. The code gets one argument: a frame with eight bytes for each."""
        types = _PARAMETER_TYPE.findall(self._source.partition(") ->")[0])
        return types, struct.Struct("".join("d" if name == "float" else "q" for name in types))

    @cached_property
    def python(self) -> Callable[..., int]:
        defined: dict[str, Callable[..., int]] = {}
        exec(compile(self._source, "<holdtrue kernel>", "exec"), dict(vars(self._namespace)), defined)
        (function,) = defined.values()
        return function


def _address(type_name: str, argument: Any) -> Any:
    if type_name == "Callback":
        return ctypes.cast(argument, ctypes.c_void_p).value
    kinds, size = ARRAY_LAYOUTS[type_name]
    assert argument.dtype.kind in kinds
    assert argument.itemsize == size
    try:  # several times faster than NumPy's way, but only for an array that can be written and is not empty
        return ctypes.addressof(_first_byte(argument))
    except (TypeError, ValueError):
        assert argument.flags.c_contiguous
        return argument.ctypes.data


@lru_cache(maxsize=4096)
def kernel_from(source: str, namespace: ModuleType) -> Kernel:
    """Equal programs share one kernel, so rules of one shape are compiled once."""
    return Kernel(source, namespace)


@cache
def kernel_of(routine: Callable[..., int]) -> Kernel:
    assert isinstance(routine, FunctionType)
    module = inspect.getmodule(routine)
    assert module
    return Kernel(text_of(routine), module)


def text_of(routine: Any) -> str:
    """The source of a module's function. `inspect.getsource` would take milliseconds to find its end."""
    code = routine.__code__
    first, *later = linecache.getlines(code.co_filename, routine.__globals__)[code.co_firstlineno - 1 :]
    return first + "".join(takewhile(lambda line: line[0] in " )\n", later))
