"""Functions that the compiler replaces by machine instructions. These definitions serve the Python form."""

from __future__ import annotations

import struct
from typing import Any, TypeVar

from holdtrue.core.jit.types import Bytes

T = TypeVar("T")
_ALL = (1 << 64) - 1


def mix(first: int, second: int) -> int:
    """Multiply as unsigned numbers, and fold the two halves of the product by exclusive or."""
    product = (first & _ALL) * (second & _ALL)
    folded = (product >> 64) ^ (product & _ALL)
    return folded - (folded >> 63 << 64)


def trailing_zeros(word: int) -> int:
    """The word must not be zero."""
    return (word & -word).bit_length() - 1


def load64(data: Bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 8], "little", signed=True)


def load32(data: Bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 4], "little")


def float_bits(number: float) -> int:
    return int.from_bytes(struct.pack("<d", number), "little", signed=True)


def prefetch(array: Any, at: int) -> None:
    """Say that a cell will soon be read. The index may be out of range."""


def reserve(array: T, size: int) -> T:
    """In a stage, `x = reserve(x, n)` grows the vector behind the parameter `x` to at least n cells."""
    view: Any = array
    grown: T = view if size <= len(view) else view.obj.owner().reserve(size).view
    return grown


def call_stage(code: int, frame: int) -> int:
    raise NotImplementedError("only machine code calls machine code")
