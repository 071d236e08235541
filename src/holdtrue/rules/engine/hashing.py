"""Hashes of keys. Values that Python holds equal, such as 1, 1.0 and True, hash alike in any kind of column."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime, timedelta
from numbers import Number
from typing import Any

import numpy as np

from holdtrue.core import kernel_of
from holdtrue.rules.kernels.routines import HASH_MASK, hash_texts
from holdtrue.tables import MICROSECOND, Array, Column, Kind, Text, to_micros

_NO_KEY = -1
_ODD = np.uint64(0x9E3779B97F4A7C15)  # the golden ratio, whose multiples spread most evenly


def key_hashes(parts: Sequence[tuple[int, Column]], size: int, *, compiled: bool) -> Array:
    combined = np.zeros(size, np.uint64)
    for position, column in parts:
        mixed = _codes(column, compiled).view(np.uint64) + np.uint64(position * HASH_MASK // 7919)
        for _ in range(2):
            mixed *= _ODD
            mixed ^= mixed >> np.uint64(32)
        combined ^= mixed
    hashes = combined.view(np.int64)
    hashes &= HASH_MASK
    for _, column in parts:
        if column.status is not None:
            hashes[~column.present()] = _NO_KEY
    return hashes


def _codes(column: Column, compiled: bool) -> Array:
    if column.kind is Kind.TEXT:
        codes = np.empty(len(column), np.int64)
        kernel_of(hash_texts).run(column.text.data, column.text.offsets, len(column), codes, compiled=compiled)
        return codes
    if column.kind is Kind.OBJECT:
        values = column.tolist()
        codes = np.array(list(map(_code, values)), np.int64)
        texts = [index for index, value in enumerate(values) if isinstance(value, str)]
        encodable = Text.of([str.encode(values[index], errors="replace").decode() for index in texts])
        codes[texts] = _codes(Column(Kind.TEXT, encodable), compiled)
        return codes
    if column.array.dtype.kind != "f":
        return column.array.astype(np.int64, copy=False)
    whole = (column.array == np.trunc(column.array)) & (column.array >= -(2.0**63)) & (column.array < 2.0**63)
    return np.where(whole, np.where(whole, column.array, 0).astype(np.int64), column.array.view(np.int64))


def _code(value: Any) -> int:
    try:
        if isinstance(value, Number | np.bool_):
            number: Any = value
            whole = -(2**63) <= number < 2**63 and number == int(number)
            return int(number) if whole else int(np.float64(number).view(np.int64))
        if isinstance(value, datetime):
            return to_micros(value) if value.tzinfo else hash(value)
        return int(np.int64(value // MICROSECOND)) if isinstance(value, timedelta) else hash(value)
    except (TypeError, OverflowError):  # all such keys share one chain, where `==` tells them apart
        return 0
