"""Threads for work that releases the GIL. Results always come back in the order asked."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """With one job, everything runs on the calling thread."""

    # Each task ahead holds a block of input, so many cores must not mean much memory.
    MOST_AHEAD = 6

    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._pool = ThreadPoolExecutor(jobs, thread_name_prefix="holdtrue") if jobs > 1 else None
        self.closed = False  # long tasks poll this, so that Ctrl-C does not wait for them

    def start(self, task: Callable[[], T]) -> Callable[[], T]:
        """Start `task`, and return a function that waits for its result."""
        return self._pool.submit(task).result if self._pool else task

    def ahead(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """The results of `tasks`, worked out a few ahead of the consumer."""
        if self._pool is None:
            yield from (task() for task in tasks)
            return
        running: deque[Future[T]] = deque()
        for task in tasks:
            running.append(self._pool.submit(task))
            if len(running) > min(self._jobs, self.MOST_AHEAD):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    def close(self) -> None:
        self.closed = True
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
