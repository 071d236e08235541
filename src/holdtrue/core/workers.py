"""Threads for work that releases the GIL. Results always come back in the order asked."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from itertools import islice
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
        return self._pool.submit(self._unless_closed, task).result if self._pool else task

    def _unless_closed(self, task: Callable[[], T]) -> T:
        if self.closed:
            raise CancelledError
        return task()

    def ahead(self, tasks: Iterator[Callable[[], T]], *, may_block: bool) -> Generator[T, None, None]:
        """The results of `tasks`, worked out a few ahead of the consumer.

        The workers also take turns to make the tasks, unless that `may_block`: only this thread can be interrupted.
        """
        if self._pool is None:
            yield from (task() for task in tasks)
            return
        running: deque[Future[list[T]]] = deque()
        turn = threading.Event()
        turn.set()
        abandoned = False

        def make_and_run(made: Iterator[Callable[[], T]], earlier: threading.Event, own: threading.Event) -> list[T]:
            earlier.wait()
            try:
                task = None if abandoned else self._unless_closed(lambda: next(made, None))
            finally:
                own.set()
            return [task()] if task else []

        try:
            while True:
                while len(running) <= min(self._jobs, self.MOST_AHEAD):
                    made = iter(list(islice(tasks, 1))) if may_block else tasks
                    turn, earlier = threading.Event(), turn
                    running.append(self._pool.submit(make_and_run, made, earlier, turn))
                if not (results := running.popleft().result()):
                    return
                yield results.pop()
        finally:
            abandoned = True
            wait(running)

    def close(self) -> None:
        """Queued tasks end by themselves. If one were cancelled, the next could wait for its turn for ever."""
        self.closed = True
        if self._pool:
            self._pool.shutdown()
