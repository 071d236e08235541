"""All the ways to a bad state, for a baseline: a known path must not cover for a second one.

There can be exponentially many paths, so what is listed are the steps that they take. A step counts in a row if it is
on, and leads from a state that the start reaches to one that reaches the bad state.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from holdtrue.reach.engines.batch import BatchEngine
from holdtrue.reach.engines.interface import packed
from holdtrue.reach.model.graph import Edge, Graph, Setting
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import path_to, search
from holdtrue.tables import Array


class Ways:
    """The steps towards one bad state. `listed` holds the names of those that some finding has had."""

    def __init__(self, model: Model, goal: int, start: int | None, listed: set[str]) -> None:
        graph, self._model, self._goal, self._listed = model.graph, model, goal, listed
        is_bad = {goal} | {edge.source for edge in graph.incoming[goal] if model.step_name(edge) is None}
        # No way needs to come back to its start, or to go on from the bad state.
        edges = [
            edge
            for edge in graph.edges
            if edge.target not in (start, edge.source)
            and (edge.source not in is_bad or (edge.target == goal and edge.source != goal))
        ]
        self._original = {Edge(edge.target, edge.source, edge.switch): edge for edge in edges}
        self._forward = replace(graph, edges=edges)
        self._backward = Graph(graph.state_count, graph.switch_count, list(self._original))
        states = range(graph.state_count)
        self._engines = BatchEngine(self._forward, states, start or 0), BatchEngine(self._backward, states, goal)
        self._unlisted = [(edge, name) for edge in edges if (name := model.step_name(edge))]

    def first_uses(self, on: Array, starts: Array) -> dict[int, list[Edge]]:
        """For rows of a block, find the steps that count there for the first time."""
        self._unlisted = [(edge, name) for edge, name in self._unlisted if name not in self._listed]
        reached = packed(self._engines[0].reachable(on, starts))
        leading = packed(self._engines[1].reachable(on, np.full(len(starts), self._goal)))
        enabled, found = packed(on), defaultdict(list)
        for edge, _ in self._unlisted:
            if rows := reached[edge.source] & enabled[edge.switch] & leading[edge.target]:
                found[(rows & -rows).bit_length() - 1].append(edge)
        return found

    def paths_through(self, edges: Iterable[Edge], on: Setting, start: int) -> Iterator[list[Edge]]:
        """Yield a shortest path through each of the edges that has not been listed by then."""
        before, after = search(self._forward, on, [start]), search(self._backward, on, [self._goal])
        for edge in edges:
            if self._model.step_name(edge) not in self._listed:
                rest = [self._original[each] for each in reversed(path_to(edge.target, after))]
                yield [*path_to(edge.source, before), edge, *rest]

    def listing(self, path: Sequence[Edge]) -> dict[str, Any]:
        """Give the evidence for a baseline: the path's steps that are new. They count as listed from now on."""
        names = dict.fromkeys(name for edge in path if (name := self._model.step_name(edge)))
        new = [name for name in names if name not in self._listed]
        self._listed.update(new)
        return {"steps": new} if self._model.is_plain else {"steps": new, "statechart": True}
