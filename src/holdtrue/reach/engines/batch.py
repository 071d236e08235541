"""One search for thousands of rows: each state has an integer, with a bit for each row that reaches it."""

from __future__ import annotations

from collections.abc import Sequence
from heapq import heappop, heappush

from holdtrue.reach.engines.interface import packed, rows_by_start, unpacked
from holdtrue.reach.model.graph import Graph
from holdtrue.reach.model.search import search, states_leading_to
from holdtrue.tables import Array


class BatchEngine:
    """States go by their rank in a search from `usual_start`, so that one sweep in order carries most bits."""

    def __init__(self, graph: Graph, goals: Sequence[int], usual_start: int) -> None:
        order = dict.fromkeys([*search(graph, graph.all_on, [usual_start]), *range(graph.state_count)])
        useful = states_leading_to(graph, graph.all_on, goals)
        self._rank = {state: rank for rank, state in enumerate(order)}
        self._goals = [self._rank[goal] for goal in goals]
        self._successors = [
            [(self._rank[edge.target], edge.switch) for edge in graph.outgoing[state] if edge.target in useful]
            for state in order
        ]

    def reachable(self, on: Array, starts: Array) -> Array:
        enabled, successors = packed(on), self._successors
        reached, waiting = [0] * len(successors), [False] * len(successors)
        next_sweep = []
        for start, rows in rows_by_start(starts).items():
            reached[self._rank[start]], waiting[self._rank[start]] = rows, True
            next_sweep.append(self._rank[start])
        while next_sweep:
            sweep, next_sweep = sorted(next_sweep), []
            while sweep:
                state = heappop(sweep)
                rows, waiting[state] = reached[state], False
                for target, switch in successors[state]:
                    grown = reached[target] | rows & enabled[switch]
                    if grown != reached[target]:
                        reached[target] = grown
                        if not waiting[target]:
                            waiting[target] = True
                            heappush(sweep if target > state else next_sweep, target)
        return unpacked([reached[goal] for goal in self._goals], len(starts))
