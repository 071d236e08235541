"""The fast way through times in any layout: each hour is read once, and the digits that follow it are added."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

import numpy as np

from holdtrue.tables.columns.text import Array, Text

# The colon before the minutes. In 10/Mar/2025:08:15:30 and in 2025:03:10 08:15, it is not the first.
_BEFORE_MINUTES = re.compile(r"(?<!\d)(?<!\d{4}:(?=\d\d:\d\d ))\d\d?:(?=\d\d)")
_ZERO = np.uint8(ord("0"))
_DECIMALS = 9
# What may come before each part, and for each of its digits: its worth, its highest value, and its value in a trial.
_PARTS = (
    (b":", [(600 * 10**6, 5, 5), (60 * 10**6, 9, 9)]),
    (b":", [(10**7, 5, 4), (10**6, 9, 8)]),
    (b".,", [(10**power // 1000, 9, 7) for power in reversed(range(_DECIMALS))]),
)


def read_by_hour(texts: Text, read: Callable[[str], int]) -> Array | None:
    """`read` gives microseconds. Which digits count minutes is a guess, so each hour is also tried at 59:48.7.

    None if one of those is no time, or is not where the guess puts it, as when the clocks change in between.
    """
    offsets, data = texts.offsets - texts.offsets[0], texts.used_bytes()
    first, last = data.copy(), data.copy()
    into_hour, most = np.zeros((2, len(texts)), np.int64)
    for rows, places, micros, trial in _digits(Text(offsets, data)):
        into_hour[rows] += (data[places] - _ZERO) * np.int64(micros)
        most[rows] += trial * micros
        first[places], last[places] = _ZERO, _ZERO + trial
    hours, which = Text(offsets, first).distinct()
    examples = np.empty(len(hours), np.int64)
    examples[which] = np.arange(len(texts))
    try:
        starts, ends = (
            np.array(list(map(read, each.tolist())), np.int64) for each in (hours, Text(offsets, last).take(examples))
        )
    except ValueError:
        return None
    return starts[which] + into_hour if ((ends - starts)[which] == most).all() else None


def _digits(texts: Text) -> Iterator[tuple[Array | slice, Array, int, int]]:
    """For each digit after the hour: the rows that have it, its places, its worth, and its value in a trial."""
    example, data = texts.slice(0, 1).tolist()[0], np.append(texts.data, np.zeros(_DECIMALS, np.uint8))
    if not (found := _BEFORE_MINUTES.search(example)):
        return
    colons = np.flatnonzero(data == ord(":"))
    places = colons.take(colons.searchsorted(texts.offsets[:-1]) + example.count(":", 0, found.end() - 1), mode="clip")
    has_it, stops = places >= texts.offsets[:-1], texts.offsets[1:]
    for marks, digits in _PARTS:
        has_it &= np.isin(data[places], list(marks))
        for micros, highest, trial in digits:
            places = places + has_it
            has_it &= (places < stops) & (data[places] - _ZERO <= highest)
            if not has_it.any():
                return
            rows = slice(None) if has_it.all() else np.flatnonzero(has_it)
            yield rows, places[rows], micros, trial
        places = places + has_it
