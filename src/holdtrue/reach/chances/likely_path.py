"""The path whose edges have the largest product: Dijkstra's search, with -log p as the length of an edge."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from heapq import heappop, heappush

from holdtrue.reach.model.graph import Edge, Graph
from holdtrue.reach.model.search import Arrivals


def likeliest_arrivals(graph: Graph, chances: Sequence[float], start: int) -> Arrivals:
    """`chances` is by switch. Of equally likely paths, the shortest is taken."""
    arrivals: Arrivals = {start: None}
    best = {start: (0.0, 0)}
    heap = [(0.0, 0, start)]
    while heap:
        length, steps, state = heappop(heap)
        if (length, steps) > best[state]:
            continue
        for edge in graph.outgoing[state]:
            if chances[edge.switch] > 0:
                offer = length - math.log(chances[edge.switch]), steps + 1
                if edge.target not in best or offer < best[edge.target]:
                    best[edge.target], arrivals[edge.target] = offer, edge
                    heappush(heap, (*offer, edge.target))
    return arrivals


def chance_along(path: Sequence[Edge], chances: Sequence[float]) -> float:
    product = math.prod((chances[edge.switch] for edge in path), start=1.0)
    return product if product >= sys.float_info.min else 0.0  # below that, rounding stops it from shrinking
