"""Limits on a search. A spent budget makes a verdict unknown, never a pass."""

from __future__ import annotations

import copy
import math
import time


class Undecided(Exception):
    """A question was given up. The text says why, and the checker reports it as "unknown"."""


class Budget:
    """Wall time from now on. None is no limit."""

    def __init__(self, seconds: float | None = None) -> None:
        self._seconds = math.inf if seconds is None else seconds
        self._deadline = time.monotonic() + self._seconds

    @property
    def spent(self) -> bool:
        return time.monotonic() >= self._deadline

    @property
    def seconds_left(self) -> float:
        """The time that is left, for a solver that keeps its own clock."""
        return max(self._deadline - time.monotonic(), 0)

    def part(self, share: float = 1, *, most_seconds: float = math.inf) -> Budget:
        """A `share` of what is left, for an attempt that must leave time for others."""
        part, now = copy.copy(self), time.monotonic()
        part._deadline = now + min(share * (self._deadline - now), most_seconds)
        return part

    def check(self) -> None:
        if self.spent:
            raise Undecided(f"the time limit of {self._seconds:g} s was reached")
