"""All that a cluster must do for a check: run pure functions, and shuffle what they give."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")
P = TypeVar("P")

_BATCHES_PER_WORKER = 8
_LARGEST_BATCH = 32


def _shuffled_here(deal: Callable[[Any], Sequence[Any]], deals: Sequence[Any], takers: Sequence[Any]) -> Iterator[Any]:
    for take, parcels in zip(takers, zip(*map(deal, deals), strict=True), strict=True):
        yield take(parcels)


@dataclass(frozen=True)
class Pool:
    size: int  # how many tasks run at once
    # It gives the results in order. Python's own `map` will do, or that of any `concurrent.futures` executor.
    run: Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]] = map
    shuffle: Callable[[Callable[[Any], Sequence[Any]], Sequence[Any], Sequence[Any]], Iterable[Any]] = _shuffled_here

    def map(self, function: Callable[[A], B], items: Sequence[A]) -> Generator[B, None, None]:
        return _closable(self.run(function, items))

    def shuffled(
        self, deal: Callable[[A], Sequence[P]], deals: Sequence[A], takers: Sequence[Callable[[Sequence[P]], B]]
    ) -> Generator[B, None, None]:
        """Each deal gives a parcel for each taker, which is then called with its parcels in the order of the deals."""
        return _closable(self.shuffle(deal, deals, takers))

    def in_batches(self, function: Callable[[A], B], items: Sequence[A]) -> Generator[B, None, None]:
        """Map work that is too short to be a task for each item."""
        size = min(len(items) // (self.size * _BATCHES_PER_WORKER) + 1, _LARGEST_BATCH)
        batches = [items[start : start + size] for start in range(0, len(items), size)]
        with closing(self.map(partial(_on_each, function), batches)) as results:
            for batch in results:
                yield from batch


def _closable(results: Iterable[B]) -> Generator[B, None, None]:
    """The work has been handed out already, so that several calls can keep the workers busy together."""
    yield from results


def _on_each(function: Callable[[A], B], items: Sequence[A]) -> list[B]:
    return list(map(function, items))
