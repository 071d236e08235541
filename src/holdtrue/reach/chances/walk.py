"""A Markov chain by state elimination. Nothing is subtracted, so it stays exact where a loop is left very rarely."""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Mapping
from heapq import heappop, heappush
from typing import TypeAlias

# For each state in which the walk goes on, the chance of each next state. No state leads to itself.
Steps: TypeAlias = dict[int, dict[int, float]]

_MOST_WORK = 3_000_000  # multiplications


def on_leaving(state: int, onward: Mapping[int, float]) -> dict[int, float]:
    """Staying put only delays the walk. Adding up the ways out is more exact than taking it from 1."""
    total = math.fsum(chance for target, chance in onward.items() if target != state)
    return {target: chance / total for target, chance in onward.items() if target != state}


def eliminated_chance(steps: Steps, start: int, goal: int) -> float | None:
    """It uses `steps` up. None if it takes too long, or a chance gets too small for a float."""
    sources: dict[int, set[int]] = defaultdict(set)
    for state, onward in steps.items():
        for target in onward:
            sources[target].add(state)

    def priced(state: int) -> tuple[int, int]:
        return len(sources[state]) * len(steps[state]), state

    heap, work = sorted(map(priced, steps.keys() - {start})), 0
    while heap:
        cost, state = heappop(heap)
        if priced(state)[0] > cost:
            heappush(heap, priced(state))
            continue
        work += cost
        onward = on_leaving(state, steps.pop(state))
        for target in onward:
            sources[target].discard(state)
        for source in sources.pop(state) - {state}:
            chance = steps[source].pop(state)
            if work > _MOST_WORK or chance * min(onward.values()) < sys.float_info.min:
                return None
            for target, further in onward.items():
                steps[source][target] = steps[source].get(target, 0.0) + chance * further
                sources[target].add(source)
    return on_leaving(start, steps[start])[goal]
