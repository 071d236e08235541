import ast
import sys
from pathlib import Path

import numpy as np
import pytest

from holdtrue.core.jit import cache, kernel, machine
from holdtrue.core.jit.kernel import Kernel
from holdtrue.rules.kernels import routines

PROGRAM = """
def run(values: Ints, size: int, divisor: int, out: Floats) -> int:
    total = 0
    def add(amount: int) -> None:
        nonlocal total
        total += amount
    for index in range(size):
        value = values[index]
        if value == 0:
            continue
        if not -100 < value < 100:
            break
        add(value // divisor * 1000 + value % divisor)
        out[index] = math.sqrt(abs(value)) / 2 if value > 0 or divisor < 0 else round(value / 2)
    return total
"""


def run(compiled, divisor=2):
    values, out = np.array([7, -7, 0, -5, 9, 100, 1]), np.zeros(7)
    return Kernel(PROGRAM, routines).run(values, len(values), divisor, out, compiled=compiled), out.tolist()


@pytest.mark.parametrize("divisor", [2, -3])
def test_machine_code_does_what_python_does(divisor):
    assert run(True, divisor) == run(False, divisor)


def test_kernels_parse_only_under_the_lock(cache_folder, monkeypatch):
    """In some releases of Python 3.11, `ast.parse` on two threads at once raises SystemError."""
    held, parse = [], ast.parse
    with monkeypatch.context() as patch:
        patch.setattr(ast, "parse", lambda source: held.append(kernel._compiling.locked()) or parse(source))
        run(False)
        run(True)
    assert set(held) == {True}


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(machine, "_loaded", {})
    return tmp_path / "kernels"


def test_a_cached_kernel_is_not_compiled_again(cache_folder, monkeypatch):
    run(True)
    machine._loaded.clear()
    monkeypatch.setitem(sys.modules, "holdtrue.core.jit.translate", None)
    assert run(True) == run(False)


def test_a_damaged_entry_is_replaced(cache_folder):
    run(True)
    (entry,) = cache_folder.iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(whole[:-9] + bytes([whole[-9] ^ 1]) + whole[-8:])
    machine._loaded.clear()
    assert run(True) == run(False)
    assert entry.read_bytes() == whole


def test_an_unwritable_cache_is_no_error(cache_folder):
    cache_folder.write_text("a file in the way")
    assert run(True) == run(False)


def test_version_1_of_the_cache_format_opens(monkeypatch):
    monkeypatch.setenv("HOLDTRUE_CACHE_DIR", str(Path(__file__).parent / "cache_version_1"))
    assert cache.read("sample") == b"stands in for object code"
