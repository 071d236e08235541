"""Sorting numbers with their places."""

from __future__ import annotations

import numpy as np

from holdtrue.tables.columns.text import Array


def stable_order(values: Array) -> Array:
    """Like a stable `argsort`, and several times faster where a value and its index fit in one word."""
    bits = len(values).bit_length()
    if values.dtype.kind not in "iu" or not len(values) or (int(values.max()) - int(values.min())) >> (63 - bits):
        return np.argsort(values, kind="stable")
    words: Array = values - np.int64(values.min())
    words <<= bits
    words |= np.arange(len(values))
    words.sort()
    words &= (1 << bits) - 1
    return words
