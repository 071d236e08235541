"""All that a cluster must do for a check: run pure functions."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")

_BATCHES_PER_WORKER = 8
_LARGEST_BATCH = 32


@dataclass(frozen=True)
class Pool:
    size: int  # how many tasks run at once
    # It gives the results in order. Python's own `map` will do, or that of any `concurrent.futures` executor.
    run: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map

    def map(self, function: Callable[[A], B], items: Sequence[A]) -> Generator[B, None, None]:
        yield from self.run(function, items)

    def in_batches(self, function: Callable[[A], B], items: Sequence[A]) -> Generator[B, None, None]:
        """For work that is too short to be a task for each item."""
        size = min(len(items) // (self.size * _BATCHES_PER_WORKER) + 1, _LARGEST_BATCH)
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        with closing(self.map(partial(_on_each, function), batches)) as results:
            for batch in results:
                yield from batch


def _on_each(function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    return list(map(function, items))
