"""The fewest edges that separate two states, by Ford and Fulkerson's augmenting paths.

Written by hand: cuts are small and there is one for each finding, so SciPy's set-up would cost the most.
"""

from __future__ import annotations

from collections.abc import Collection

from holdtrue.reach.model.graph import Edge, Graph, Setting
from holdtrue.reach.model.search import search


def smallest_edge_cut(graph: Graph, on: Setting, fixed: Collection[int], start: int, goal: int) -> list[Edge] | None:
    """Of the smallest, the one nearest to `goal`. None if a path has only edges whose switches are `fixed`."""
    only_fixed = bytearray(len(on))
    for switch in fixed:
        only_fixed[switch] = on[switch]
    if goal in search(graph, only_fixed, [start], goal):
        return None
    flow: dict[Edge, int] = {}  # only the edges that carry some
    while start in (onward := _residual_search(graph, on, fixed, flow, start, goal)):
        state = start
        while edge := onward[state]:
            forward = edge.source == state
            if amount := flow.pop(edge, 0) + (1 if forward else -1):
                flow[edge] = amount
            state = edge.target if forward else edge.source
    return [edge for edge in flow if edge.target in onward and edge.source not in onward]


def _residual_search(
    graph: Graph, on: Setting, fixed: Collection[int], carrying: Collection[Edge], start: int, goal: int
) -> dict[int, Edge | None]:
    """The states that could send more to `goal`, each with its first edge: one with room, or one to take flow from."""
    onward: dict[int, Edge | None] = {goal: None}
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
