"""Strongly connected components: the groups of states that can all reach each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from graphlib import TopologicalSorter

from holdtrue.reach.model.graph import Graph


def components_in_order(graph: Graph, states: Collection[int]) -> list[list[int]]:
    """Find the components among `states`, ordered so that every edge between two of them leads forward."""
    from scipy.sparse import coo_array  # slow to import, and most runs never get here
    from scipy.sparse.csgraph import connected_components

    edges = [edge for edge in graph.edges if edge.source in states and edge.target in states]
    ends = [edge.source for edge in edges], [edge.target for edge in edges]
    adjacency = coo_array(([1.0] * len(edges), ends), shape=(graph.state_count,) * 2)
    component_of = connected_components(adjacency, connection="strong")[1].tolist()
    members = defaultdict(list)
    for state in sorted(states):
        members[component_of[state]].append(state)
    sorter: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(members, ()))
    for edge in edges:
        if component_of[edge.source] != component_of[edge.target]:
            sorter.add(component_of[edge.target], component_of[edge.source])
    return [members[component] for component in sorter.static_order()]
