"""The fewest edges that separate two states, by Ford and Fulkerson's augmenting paths.

Written by hand: cuts are small and there is one for each finding, so building SciPy's matrices would cost the most.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from holdtrue.reach._model.graph import Edge, Graph, Setting


def smallest_edge_cut(graph: Graph, on: Setting, fixed: Container[int], start: int, goal: int) -> list[Edge] | None:
    """Of the smallest, the one nearest to `goal`. None if a path has only edges whose switches are `fixed`."""
    flow: Counter[Edge] = Counter()
    for _ in range(len(graph.edges) + 1):  # each path but a fixed one adds an edge to the cut
        onward = _residual_search(graph, on, fixed, flow, start, goal)
        if start not in onward:
            return [edge for edge, used in flow.items() if used and edge.target in onward and edge.source not in onward]
        state, has_limit = start, False
        while edge := onward[state]:
            forward = edge.source == state
            has_limit |= not forward or edge.switch not in fixed
            flow[edge] += 1 if forward else -1
            state = edge.target if forward else edge.source
        if not has_limit:
            break
    return None


def _residual_search(
    graph: Graph, on: Setting, fixed: Container[int], flow: Counter[Edge], start: int, goal: int
) -> dict[int, Edge | None]:
    """The states that could send more to `goal`, each with its first edge: one with room, or one to take flow from."""
    onward: dict[int, Edge | None] = {goal: None}
    carrying = {edge for edge, used in flow.items() if used}
    senders = {edge.source for edge in carrying}
    queue = [goal]
    for state in queue:
        if start in onward:
            break
        for edge in graph.incoming[state]:
            if on[edge.switch] and edge.source not in onward and (edge not in carrying or edge.switch in fixed):
                onward[edge.source] = edge
                queue.append(edge.source)
        for edge in graph.outgoing[state] if state in senders else ():
            if edge in carrying and edge.target not in onward:
                onward[edge.target] = edge
                queue.append(edge.target)
    return onward
