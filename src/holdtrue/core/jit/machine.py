"""From a program to a callable: LLVM's optimiser, the disk cache and the loader. Not thread-safe."""

from __future__ import annotations

import ctypes
import hashlib
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from holdtrue.core.jit import cache as disk

_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_char_p)
_loaded: dict[str, Callable[[bytes], int]] = {}


def load(source: str, namespace: ModuleType) -> Callable[[bytes], int]:
    key = hashlib.sha256("\0".join((source, _fingerprint(namespace), _toolchain())).encode()).hexdigest()[:40]
    if key not in _loaded:
        symbol = f"kernel_{key}"
        code = disk.read(key)
        if code is None:
            code = _object_code(source, namespace, symbol)
            disk.write(key, code)
        loader = _loader()
        loader.add_object_file(llvm.ObjectFileRef.from_data(code))
        loader.finalize_object()
        _loaded[key] = _Entry(loader.get_function_address(symbol))
    return _loaded[key]


def _object_code(source: str, namespace: ModuleType, symbol: str) -> bytes:
    from holdtrue.core.jit.translate import translate

    machine = _new_machine()
    module = llvm.parse_assembly(translate(source, vars(namespace), symbol))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = True
    options.loop_unrolling = False  # it doubles the compile time and gains nothing on short ranges
    builder = llvm.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)
    return bytes(machine.emit_object(module))


@cache
def _processor() -> tuple[str, str]:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list them on every platform
        features = ""
    return llvm.get_host_cpu_name(), features


def _new_machine() -> Any:
    name, features = _processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(cpu=name, features=features, opt=2, jit=True)


@cache
def _loader() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _new_machine())


@cache
def _toolchain() -> str:
    """All that decides the object code, apart from the program and its namespace."""
    compiler = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    versions = (llvmlite.__version__, llvm.llvm_version_info, llvm.get_process_triple(), _processor())
    return f"{versions} {hashlib.sha256(compiler).hexdigest()}"


@cache
def _fingerprint(namespace: ModuleType) -> str:
    """The source and the numbers of `namespace`, and of the modules of its package whose functions it imports."""
    digest, modules, package = hashlib.sha256(), [namespace], namespace.__name__.partition(".")[0]
    for module in modules:
        digest.update(Path(module.__file__ or "").read_bytes())
        for name, value in sorted(vars(module).items()):
            if isinstance(value, int | float):
                digest.update(f"{name}={value!r}".encode())
            elif isinstance(value, FunctionType) and value.__module__.startswith(package):
                modules += {sys.modules[value.__module__]}.difference(modules)
    return digest.hexdigest()
