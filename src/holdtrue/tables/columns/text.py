"""A column of strings, laid out so that both Arrow and machine code can read it in place.

Conversions go through raw buffers: `pyarrow.array` and `to_numpy` import pandas wherever it is installed,
which takes longer than a small check.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
from msgspec import Struct
from numpy.typing import DTypeLike, NDArray
from pyarrow._compute import CastOptions, call_function  # `pyarrow.compute` takes 40 ms to wrap every function

Array: TypeAlias = NDArray[Any]
_FEW, _FEW_BYTES = 256, 4096  # up to here, calling Arrow takes longer than the work


def numbers_of(array: Any, dtype: DTypeLike) -> Array:
    """The fixed-width values of an Arrow array. Those under a null are arbitrary."""
    if not len(array):
        return np.empty(0, dtype)
    return np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]


def unwritten(shape: tuple[int, ...], dtype: DTypeLike = np.int64) -> Array:
    """Like `numpy.empty`, from Arrow's pool, which does not ask the system for fresh pages each time."""
    return np.frombuffer(pa.allocate_buffer(math.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(shape)


def truths_of(array: Any) -> Array:
    bits = np.unpackbits(np.frombuffer(array.buffers()[1] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)


def arrow_of(cells: Array | Text, arrow_type: Any, present: Array | None = None) -> Any:
    """An Arrow array over the same memory."""
    parts = [cells.offsets, cells.data] if isinstance(cells, Text) else [np.ascontiguousarray(cells)]
    parts = [np.packbits(parts[0], bitorder="little")] if arrow_type == pa.bool_() else parts
    validity = None if present is None else pa.py_buffer(np.packbits(present, bitorder="little"))
    return pa.Array.from_buffers(arrow_type, len(cells), [validity, *map(pa.py_buffer, parts)])


def cast(array: Any, arrow_type: Any) -> Any:
    """Raises ArrowInvalid if a value would change by more than a part of a microsecond."""
    if array.type == arrow_type:
        return array
    return call_function("cast", [array], CastOptions(arrow_type, allow_time_truncate=True))


def taken(data: Any, indices: Any) -> Any:
    return call_function("take", [data, indices])


class Text(Struct, frozen=True):
    offsets: Array  # int64; string i is data[offsets[i]:offsets[i + 1]]
    data: Array  # UTF-8

    @classmethod
    def of(cls, strings: Sequence[str]) -> Text:
        joined = "".join(strings)
        sizes = map(len, strings if joined.isascii() else map(str.encode, strings))
        offsets = np.zeros(len(strings) + 1, np.int64)
        np.cumsum(np.fromiter(sizes, np.int64, len(strings)), out=offsets[1:])
        return cls(offsets, np.frombuffer(joined.encode(), np.uint8))

    @classmethod
    def from_arrow(cls, array: Any) -> Text:
        if not len(array):
            return cls.of([])
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, "i4" if array.type == pa.string() else "i8", array.offset + len(array) + 1)
        return cls(bounds[array.offset :].astype(np.int64, copy=False), np.frombuffer(data or b"", np.uint8))

    @classmethod
    def of_ints(cls, numbers: Array) -> Text:
        return cls.from_arrow(cast(arrow_of(numbers, pa.int64()), pa.large_string()))

    @classmethod
    def between(cls, data: Array, starts: Array, stops: Array) -> Text:
        """Copy strings out of `data`. Arrow takes them from between any offsets, even if those are out of order."""
        return cls(np.append(np.column_stack([starts, stops]), len(data)), data).take(np.arange(0, 2 * len(starts), 2))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def to_arrow(self) -> Any:
        return arrow_of(self, pa.large_string())

    def tolist(self) -> list[str]:
        strings: list[str] = self.to_arrow().to_pylist()
        return strings

    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    def used_bytes(self) -> Array:
        return self.data[self.offsets[0] : self.offsets[-1]]

    def take(self, indices: Array) -> Text:
        if len(indices) <= _FEW:
            starts, offsets = self.offsets[indices], np.zeros(len(indices) + 1, np.int64)
            sizes = self.offsets[indices + 1] - starts
            sizes.cumsum(out=offsets[1:])
            if offsets[-1] <= _FEW_BYTES:
                return Text(offsets, self.data[(starts - offsets[:-1]).repeat(sizes) + np.arange(offsets[-1])])
        return Text.from_arrow(taken(self.to_arrow(), arrow_of(indices.astype(np.int64, copy=False), pa.int64())))

    def slice(self, start: int, stop: int) -> Text:
        return Text(self.offsets[start : stop + 1], self.data)

    def through(self, function: str, **options: Any) -> Text:
        """Each string after one of Arrow's compute functions."""
        return Text.from_arrow(self._computed(function, options))

    def trimmed(self) -> Text:
        return self.through("ascii_trim", characters=" \t")

    def matching(self, pattern: str) -> Array:
        """For each string, whether the regular expression is found in it."""
        return truths_of(self._computed("match_substring_regex", {"pattern": pattern}))

    def _computed(self, function: str, options: dict[str, Any]) -> Any:
        import pyarrow.compute

        return getattr(pyarrow.compute, function)(self.to_arrow(), **options)

    def distinct(self) -> tuple[Text, Array]:
        """The different strings, and for each row the position of its string among them."""
        encoded = call_function("dictionary_encode", [self.to_arrow()])
        return Text.from_arrow(encoded.dictionary), numbers_of(encoded.indices, np.int32)

    def parsed(self, arrow_type: Any, dtype: DTypeLike) -> Array | None:
        """All the strings as Arrow reads them, or None if it cannot read one."""
        array = self.to_arrow()
        try:
            cast(array[:1], arrow_type)  # failing is slow, so fail on one string where that is enough
            return numbers_of(cast(array, arrow_type), dtype)
        except pa.ArrowInvalid:
            return None
