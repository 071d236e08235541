"""What an engine is, and the packing of rows into bits that two of them share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from holdtrue.tables import Array


class Engine(Protocol):
    def reachable(self, on: Array, starts: Array) -> Array:
        """`on[switch, row]` and `starts[row]` give the result `[goal, row]`. Blocks come in the log's order."""


def packed(on: Array) -> list[int]:
    """Each line as one integer, with a bit for each row."""
    return [int.from_bytes(line, "little") for line in np.packbits(on, axis=1, bitorder="little")]


def unpacked(masks: Sequence[int], rows: int) -> Array:
    width = -(-rows // 8)
    octets = np.frombuffer(b"".join(mask.to_bytes(width, "little") for mask in masks), np.uint8)
    return np.unpackbits(octets.reshape(len(masks), width), axis=1, count=rows, bitorder="little").view(bool)


def rows_by_start(starts: Array) -> dict[int, int]:
    """For each state that is a start, the packed rows in which it is."""
    states = np.unique(starts) if (starts != starts[0]).any() else starts[:1]
    return dict(zip(states.tolist(), packed(states[:, None] == starts), strict=True))
