"""The paper's own method (section 3.3): walk back from a bad state, and list every path that repeats no state."""

from __future__ import annotations

from holdtrue.core import Undecided
from holdtrue.reach.model.graph import Edge, Graph
from holdtrue.reach.model.search import search

_STEPS_PER_PATH = 2000  # a walk can also spend exponential time in blind alleys, and find no path at all


def simple_paths(graph: Graph, start: int, goal: int, max_paths: int) -> list[list[Edge]]:
    """Shortest first. Raises Undecided rather than give some of them, which would not be the equation."""
    if goal == start:
        return [[]]
    ways_in = {
        state: list({(edge.source, edge.switch): edge for edge in graph.incoming[state]}.values())
        for state in search(graph, graph.all_on, [start])
    }
    paths: list[list[Edge]] = []
    trail: dict[int, Edge] = {}  # the edge that leaves each state of the path so far
    untried = [iter(ways_in.get(goal, ()))]
    for _ in range((max_paths + 1) * _STEPS_PER_PATH + 2 * len(graph.edges)):
        edge = next(untried[-1], None)
        if edge is None:
            if not trail:
                return sorted(paths, key=len)
            untried.pop()
            trail.popitem()
        elif edge.source == start:
            paths.append([edge, *reversed(trail.values())])
            if len(paths) > max_paths:
                raise Undecided(f"there are more than {max_paths:,} paths")
        elif edge.source in ways_in and edge.source != goal and edge.source not in trail:
            trail[edge.source] = edge
            untried.append(iter(ways_in[edge.source]))
    raise Undecided(f"the walk for at most {max_paths:,} paths had too many blind alleys")
