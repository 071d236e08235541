"""The order in which automata are built, which is also the order of the diagrams' variables."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Sequence

from holdtrue.requirements.language.sheet import Requirement

_MANY_SIGNALS = 8


def by_locality(rows: Sequence[Requirement]) -> list[Requirement]:
    """Rows about one part of the plant come together, however the sheet is sorted.

    Next come the readers of the rarest signal seen so far, for one that many read, such as a stop, says little.
    Rows that read many signals come last, or they would tear those from their neighbours.
    """
    narrow = [row for row in rows if len(row.signals) <= _MANY_SIGNALS]
    readers: defaultdict[str, list[Requirement]] = defaultdict(list)
    for row in narrow:
        for signal in row.signals:
            readers[signal].append(row)
    placed: dict[Requirement, None] = {}
    seen: set[str] = set()
    frontier: list[tuple[int, int, str]] = []

    def place(row: Requirement) -> None:
        placed.setdefault(row)
        for signal in row.signals:
            if signal not in seen:
                seen.add(signal)
                heapq.heappush(frontier, (len(readers[signal]), len(seen), signal))

    for first in narrow:
        place(first)
        while frontier:
            for row in readers[heapq.heappop(frontier)[-1]]:
                place(row)
    return [*placed, *(row for row in rows if row not in placed)]
