"""Columns: arrays of bool, int64 or float64 where that loses nothing, and else of Python objects."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from holdtrue.contracts.language.values import MISSING, Sort, common_sort

Column: TypeAlias = NDArray[Any]
Rows: TypeAlias = NDArray[np.bool_]

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_NATIVE: dict[type, type] = {bool: np.bool_, int: np.int64, float: np.float64}
_SORTS: dict[str, Sort] = {"b": "bool", "i": "int", "f": "float"}


def objects(values: Iterable[Any]) -> Column:
    return np.fromiter(values, dtype=object)


def column_of(values: Sequence[Any]) -> Column:
    types = set(map(type, values))
    if len(types) == 1 and (native := _NATIVE.get(types.pop())):
        try:
            return np.array(values, dtype=native)
        except OverflowError:
            pass
    return objects(values)


def selected(column: Column, rows: Rows) -> Column:
    """Without its Nones, say, a column of objects may become one of numbers."""
    return column_of(column[rows].tolist()) if column.dtype == object else column[rows]


def stacked(parts: Sequence[tuple[int, Mapping[str, Column]]]) -> dict[str, Column]:
    """Tables, each with its length, one below the other."""
    columns = {}
    for name in dict.fromkeys(name for _, table in parts for name in table):
        pieces = [table[name] if name in table else objects([MISSING] * size) for size, table in parts if size]
        if len({piece.dtype for piece in pieces}) == 1 and pieces[0].dtype != object:
            columns[name] = np.concatenate(pieces)
        else:
            columns[name] = column_of([value for piece in pieces for value in piece.tolist()])
    return columns


def sort_of(column: Column, *, ignoring_none: bool = False) -> Sort:
    if column.dtype != object:
        return _SORTS[column.dtype.kind]
    return common_sort(set(map(type, column.tolist())) - ({NoneType} if ignoring_none else set()))


def where_is(column: Column, wanted: object) -> Rows:
    """The rows that hold None, or those that hold MISSING."""
    if column.dtype != object:
        return np.zeros(len(column), bool)
    return np.array([value is wanted for value in column.tolist()], bool)


def equal_rows(columns: list[Column], size: int) -> tuple[Column, Column]:
    """One row of each group, and each row's group."""
    codes = list(map(codes_of, columns))
    hashes = np.zeros(size, np.uint64)
    for code in codes:
        hashes ^= hashes >> np.uint64(29)
        hashes ^= code
        hashes *= _MIXER
        hashes += _MIXER
    # With the row's number in the low bits, a sort of values does the work of a much slower argsort.
    low_bits = np.uint64((1 << size.bit_length()) - 1)
    ordered = np.sort((hashes & ~low_bits) | np.arange(size, dtype=np.uint64))
    is_first = np.ones(size, bool)
    is_first[1:] = (ordered[1:] ^ ordered[:-1]) > low_bits
    groups = np.empty(size, np.int64)
    groups[(ordered & low_bits).view(np.int64)] = np.cumsum(is_first) - 1
    chosen = np.empty(np.count_nonzero(is_first), np.int64)
    chosen[groups] = np.arange(size)
    leaders = chosen.take(groups)
    if all(np.array_equal(code.take(leaders), code) for code in codes):
        return chosen, groups
    return np.arange(size), np.arange(size)


def differing(left: Column, right: Column) -> Rows:
    """Where two columns were recorded differently. Unlike `!=`, it has an answer for every object."""
    are_alike = left.dtype == right.dtype
    codes = codes_of(np.concatenate([left, right] if are_alike else [left.astype(object), right.astype(object)]))
    different: Rows = codes[: len(left)] != codes[len(left) :]
    return different


def codes_of(column: Column) -> Column:
    if column.dtype != object:
        return column.astype(np.uint64) if column.dtype == bool else column.view(np.uint64)
    numbers: dict[str, int] = {}  # by repr, since 1, 1.0 and True are equal
    return np.array([numbers.setdefault(text, len(numbers)) for text in map(repr, column.tolist())], np.uint64)
