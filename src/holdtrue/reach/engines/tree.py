"""A search tree that is repaired when a switch flips, instead of being grown again."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import count

import numpy as np

from holdtrue.reach.model.graph import Edge, Graph, Setting
from holdtrue.tables import Array

_UNREACHED = 0


class LiveTree:
    """It spans the reachable states. Its paths are not the shortest, so witnesses come from a new search."""

    def __init__(self, graph: Graph, goals: Collection[int], on: Setting, start: int) -> None:
        self.on = bytearray(on)
        self._outgoing, self._incoming, self._switched_by = graph.outgoing, graph.incoming, graph.switched_by
        self._goals = frozenset(goals)
        self.reached_goals: set[int] = set()
        self.revision = 0  # goes up whenever `reached_goals` is touched
        self._stamps = count(1)
        self.restart(start)

    def restart(self, start: int) -> None:
        self.start = start
        self._parent: list[Edge | None] = [None] * len(self._outgoing)
        # A state's stamp is above its parent's, so a state with a lower stamp is not among its descendants.
        self._stamp = [_UNREACHED] * len(self._outgoing)
        self.reached_goals.clear()
        self.revision += 1
        self._grow(start, None)

    def turn(self, switch: int, on: bool) -> None:
        if self.on[switch] == on:
            return
        self.on[switch] = on
        for edge in self._switched_by[switch]:
            if on and self._stamp[edge.source] and not self._stamp[edge.target]:
                self._grow(edge.target, edge)
            elif not on and self._parent[edge.target] is edge:
                self._mend(edge.target)

    def _grow(self, root: int, entry: Edge | None) -> None:
        on, parent, stamp, stamps = self.on, self._parent, self._stamp, self._stamps
        parent[root], stamp[root] = entry, next(stamps)
        queue = [root]
        for state in queue:
            for edge in self._outgoing[state]:
                if on[edge.switch] and not stamp[edge.target]:
                    parent[edge.target], stamp[edge.target] = edge, next(stamps)
                    queue.append(edge.target)
        if gained := self._goals.intersection(queue):
            self.reached_goals |= gained
            self.revision += 1

    def _mend(self, orphan: int) -> None:
        """The edge into `orphan` has gone. Detach what hangs from it, and attach what has another way in."""
        if self._adopt(orphan):
            return
        parent, stamp = self._parent, self._stamp
        detached = [orphan]
        for state in detached:
            parent[state], stamp[state] = None, _UNREACHED
            detached += [edge.target for edge in self._outgoing[state] if parent[edge.target] is edge]
        if lost := self._goals.intersection(detached):
            self.reached_goals -= lost
            self.revision += 1
        for state in detached:
            for edge in self._incoming[state]:
                if not stamp[state] and stamp[edge.source] and self.on[edge.switch]:
                    self._grow(state, edge)

    def _adopt(self, orphan: int) -> bool:
        for edge in self._incoming[orphan]:
            if self.on[edge.switch] and _UNREACHED < self._stamp[edge.source] < self._stamp[orphan]:
                self._parent[orphan] = edge
                return True
        return False


class TreeEngine:
    """Follows a log from row to row. A new start needs a new tree."""

    def __init__(self, graph: Graph, goals: Sequence[int]) -> None:
        self._graph = graph
        self._goals = goals
        self._tree: LiveTree | None = None

    def reachable(self, on: Array, starts: Array) -> Array:
        found = np.empty((len(self._goals), len(starts)), bool)
        for row, (setting, start) in enumerate(zip(np.ascontiguousarray(on.T), starts.tolist(), strict=True)):
            self._tree = self._tree or LiveTree(self._graph, self._goals, setting.tobytes(), start)
            if self._tree.start != start:
                self._tree.restart(start)
            for switch in np.flatnonzero(setting != np.frombuffer(self._tree.on, bool)).tolist():
                self._tree.turn(switch, not self._tree.on[switch])
            found[:, row] = [goal in self._tree.reached_goals for goal in self._goals]
        return found
