"""Findings over time or over rows, counted in periods of equal length."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

import numpy as np

from holdtrue.core import counted
from holdtrue.expr import show_duration, show_time
from holdtrue.report.html.blocks import Lane, Timeline

Span: TypeAlias = tuple[float, float]  # the first and the last, in rows or in seconds

_MOST_PERIODS = 96
_ROUND_NUMBERS = [digit * 10**power for power in range(12) for digit in (1, 2, 5)]
_ROUND_SECONDS = [
    *(number / 1000 for number in _ROUND_NUMBERS[:9]),
    *(unit * count for unit in (1, 60) for count in (1, 2, 5, 10, 15, 30)),
    *(3600 * hours for hours in (1, 2, 3, 6, 12)),
    *(86400 * days for days in (1, 2, 4, 7, 14, 30, *_ROUND_NUMBERS[5:])),
]
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def seconds(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


@dataclass(frozen=True, slots=True)
class Axis:
    start: float
    step: float
    size: int
    period: str  # its length in words
    name_of: Callable[[float], str]  # a period, by its start

    @classmethod
    def of_rows(cls, rows: int) -> Axis:
        step = next(step for step in _ROUND_NUMBERS if rows <= step * _MOST_PERIODS)

        def name_of(first: float) -> str:
            last = min(first + step - 1, rows)
            return f"row {first:,}" if first == last else f"rows {first:,} to {last:,}"

        return cls(1, step, math.ceil(rows / step), counted(step, "row"), name_of)

    @classmethod
    def of_time(cls, first: datetime, last: datetime) -> Axis:
        low, high = seconds(first), seconds(last)
        step = next(step for step in _ROUND_SECONDS if high - low < step * (_MOST_PERIODS - 1))
        start = min(low, low // step * step)

        def name_of(at: float) -> str:
            try:
                return show_time(first + timedelta(seconds=round(at, 3) - low))
            except OverflowError:  # the first period starts before the year 1
                return show_time(first)

        return cls(start, step, int((high - start) // step) + 1, show_duration(timedelta(seconds=step)), name_of)

    def index(self, at: float) -> int:
        return min(max(math.floor((at - self.start) / self.step), 0), self.size - 1)

    def counts(self, spans: Iterable[Span]) -> list[int]:
        """A stretch of rows counts once for each."""
        bounds = np.array(list(spans), float).reshape(-1, 2)
        is_instant = bounds[:, 0] == bounds[:, 1]
        periods = np.clip(np.floor((bounds[is_instant, 0] - self.start) / self.step), 0, self.size - 1)
        counts: list[int] = np.bincount(periods.astype(int), minlength=self.size).tolist()
        for first, last in bounds[~is_instant].tolist():
            for index in range(self.index(first), self.index(last) + 1):
                opening = self.start + index * self.step
                counts[index] += int(min(last + 1, opening + self.step) - max(first, opening))
        return counts

    def lane(
        self,
        subject: str,
        note: str,
        violated: Iterable[Span],
        unknown: Iterable[Span] = (),
        gap: tuple[float, str] | None = None,
    ) -> Lane:
        return Lane(subject, note, self.counts(violated), self.counts(unknown), gap and (self.index(gap[0]), gap[1]))

    def timeline(self, noun: str, lanes: Sequence[Lane], full: float | None = None) -> Timeline:
        periods = [self.name_of(self.start + index * self.step) for index in range(self.size)]
        return Timeline(noun, self.start, self.step, periods, lanes, full)
