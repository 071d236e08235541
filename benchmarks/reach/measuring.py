"""Timing within one process."""

import statistics
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from benchmarks.reach.peers import Checker

T = TypeVar("T")


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def seconds_per_row(name: str, check: Checker, on: np.ndarray, answers: np.ndarray) -> float:
    """The median over the rows of `on[edge, row]`. Each must give `answers[bad state, row]`."""
    times, results = zip(*(timed(check, row) for row in on.T.tolist()), strict=True)
    if list(results) != answers.T.tolist():
        sys.exit(f"{name} disagrees with holdtrue")
    return statistics.median(times)


def micros(seconds: float) -> str:
    return f"{float(f'{seconds * 1e6:.3g}'):,.10g}"


def print_table(rows: list[dict[str, object]]) -> None:
    print(f"| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
    print("".join(f"| {' | '.join(map(str, row.values()))} |\n" for row in rows), flush=True)
