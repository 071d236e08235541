"""Plain breadth-first search. It gives the witnesses, and is the reference for every engine."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

from holdtrue.reach.model.graph import Edge, Graph, Setting

Arrivals: TypeAlias = dict[int, Edge | None]  # the edge by which each state was first reached; None for a start


def search(graph: Graph, on: Setting, starts: Iterable[int], goal: int | None = None) -> Arrivals:
    """The states that can be reached, nearest first. With a `goal`, it stops once that is among them."""
    arrivals: Arrivals = dict.fromkeys(starts)
    queue, outgoing = list(arrivals), graph.outgoing
    for state in queue:
        if state == goal:
            break
        for edge in outgoing[state]:
            if on[edge.switch] and edge.target not in arrivals:
                arrivals[edge.target] = edge
                queue.append(edge.target)
    return arrivals


def path_to(goal: int, arrivals: Arrivals) -> list[Edge]:
    path = []
    while edge := arrivals[goal]:
        path.append(edge)
        goal = edge.source
    return path[::-1]


def shortest_path(graph: Graph, on: Setting, start: int, goal: int) -> list[Edge] | None:
    arrivals = search(graph, on, [start], goal)
    return path_to(goal, arrivals) if goal in arrivals else None


def states_leading_to(graph: Graph, on: Setting, goals: Iterable[int]) -> set[int]:
    found = set(goals)
    queue = list(found)
    for state in queue:
        for edge in graph.incoming[state]:
            if on[edge.switch] and edge.source not in found:
                found.add(edge.source)
                queue.append(edge.source)
    return found
