"""Budgets that count work rather than time, so that no verdict depends on the machine or its load."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from holdtrue.core import Undecided

_SECONDS_PER_STEP = 2e-6


class TooLarge(Undecided):
    """The work ran out while a formula was being built."""


class Work:
    """Measured in seconds of a typical core, into which each user converts its own steps."""

    def __init__(self, seconds: float = math.inf, whole: Work | None = None) -> None:
        self.left, self._whole = seconds, whole

    def part(self, share: float = 1, *, most: float = math.inf) -> Work:
        """Allow an attempt a share of what is left. What the part spends, the whole does too."""
        return Work(min(share * self.left, most), self)

    def spend(self, seconds: float) -> None:
        self.left -= seconds
        if self._whole:
            self._whole.spend(seconds)

    @contextmanager
    def building(self) -> Iterator[None]:
        """Count the steps of building formulas on this thread. They raise TooLarge once nothing is left."""
        token = _building.set(self)
        try:
            yield
        finally:
            _building.reset(token)


_building: ContextVar[Work | None] = ContextVar("building", default=None)


def step(count: int = 1) -> None:
    if work := _building.get():
        work.left -= count * _SECONDS_PER_STEP
        if work.left <= 0:
            raise TooLarge("the formula is too large to build within the timeout")
