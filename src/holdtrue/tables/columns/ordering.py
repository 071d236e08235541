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


def distinct(values: Array) -> Array:
    """In ascending order. NumPy's functions for sets are slower, and import its masked arrays."""
    ordered = np.sort(values)
    found: Array = ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
    return found


def is_among(values: Array, ascending: Array) -> Array:
    found: Array = ascending.searchsorted(values) < ascending.searchsorted(values, "right")
    return found
