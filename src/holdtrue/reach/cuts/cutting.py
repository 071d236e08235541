"""A small set of changes to the values after which a state cannot be reached.

A cut is made of values, not edges: turning off `door` turns on `not door`, so each candidate is put through the
guards and searched again. The smallest is NP-hard to find once labels are shared. The smallest cut of edges gives a
good one, and a search with a budget then looks for a better one.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, product
from typing import TypeAlias

from holdtrue.reach.charts.unfolding import ChartModel
from holdtrue.reach.cuts.alternatives import alternatives
from holdtrue.reach.cuts.flow import smallest_edge_cut
from holdtrue.reach.model.graph import ALWAYS, Edge, Graph, Setting
from holdtrue.reach.model.guards import Name, Value, ValueOf, holds, names_in
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import shortest_path
from holdtrue.reach.values.wiring import Wiring

Changes: TypeAlias = dict[str, Value]

_MOST_TRIES_AT_A_GUARD = 1000
_EDGE_VISITS = 30_000  # the budget of the search for a better cut
_FEWEST_SEARCHES = 16


@dataclass(frozen=True, slots=True)
class Situation:
    """One row of values, and where the machine is."""

    start: int
    on: Setting
    value_of: ValueOf


def cutter_for(model: Model, wiring: Wiring) -> Cutter:
    return Cutter(model.graph, wiring, is_product=isinstance(model, ChartModel))


class Cutter:
    """In the product of a statechart's regions one transition is many edges, so their smallest cut tells little."""

    def __init__(self, graph: Graph, wiring: Wiring, *, is_product: bool = False) -> None:
        self._graph, self._wiring, self._is_product = graph, wiring, is_product
        labelled = [wiring.guards[edge.switch] for edge in graph.edges if edge.switch != ALWAYS]
        self._one_name_per_edge = len({guard.text for guard in labelled if isinstance(guard, Name)}) == len(labelled)

    def cut(self, situation: Situation, goal: int) -> Changes | None:
        """Find new values, of which none can be left out. The result is None if there are none, or none were found."""
        problem = _Problem(self._graph, self._wiring, situation, goal)
        changes = problem.along_paths() if self._is_product else problem.along_edge_cuts()
        if self._is_product or not self._one_name_per_edge:  # otherwise edges are values, and the answer is exact
            changes = problem.improved(changes and problem.pruned(changes))
        return None if changes is None else dict(sorted(changes.items()))


@dataclass(frozen=True, slots=True)
class _Problem:
    graph: Graph
    wiring: Wiring
    situation: Situation
    goal: int

    def along_edge_cuts(self) -> Changes | None:
        """Turn off the edges of a smallest cut, and again if that has opened another way."""
        changes: Changes = {}
        fixed = {ALWAYS}
        while edges := smallest_edge_cut(self.graph, self._setting(changes), fixed, self.situation.start, self.goal):
            for edge in edges:
                more = self._turning_off(edge.switch, changes)
                if more is None:
                    fixed.add(edge.switch)
                else:
                    changes |= more
            if self._path(changes) is None:
                return changes
        return None if edges is None else changes

    def along_paths(self) -> Changes | None:
        """Turn off the last edge of a shortest path that can be, for as long as there is a path."""
        changes: Changes = {}
        while (path := self._path(changes)) is not None:
            if not (more := next(filter(None, (self._turning_off(e.switch, changes) for e in reversed(path))), None)):
                return None
            changes |= more
        return changes

    def pruned(self, changes: Changes) -> Changes:
        size = None
        while size != len(changes):  # leaving out one change can make another needless, if it had opened a way
            size = len(changes)
            for name in list(changes):
                fewer = {other: value for other, value in changes.items() if other != name}
                changes = fewer if self._path(fewer) is None else changes
        return changes

    def improved(self, known: Changes | None) -> Changes | None:
        """Every cut changes a value on each open path, so branching on those of one path misses none."""
        frontier: deque[Changes] = deque([{}])
        for _ in range(max(_EDGE_VISITS // (len(self.graph.edges) + 1), _FEWEST_SEARCHES)):
            if not frontier:
                break
            changes = frontier.pop() if known is None else frontier.popleft()  # any cut soon, or else the smallest
            path = self._path(changes)
            if path is None:
                return self.pruned(changes)
            if known is None or len(changes) + 1 < len(known):
                frontier += self._one_more_change(changes, path)
        return known

    def _one_more_change(self, changes: Changes, path: list[Edge]) -> Iterator[Changes]:
        value_of = self._values(changes)
        for name in dict.fromkeys(name for edge in path for name in names_in(self.wiring.guards[edge.switch])):
            for value in alternatives(name, self.wiring, value_of) if name not in changes else ():
                yield changes | {name: value}

    def _turning_off(self, switch: int, changes: Changes) -> Changes | None:
        """Find the fewest further changes that make the guard of a switch false."""
        guard, value_of = self.wiring.guards[switch], self._values(changes)
        options = {name: alternatives(name, self.wiring, value_of) for name in names_in(guard) if name not in changes}
        candidates = (
            dict(zip(names, values, strict=True))
            for size in range(len(options) + 1)
            for names in combinations(options, size)
            for values in product(*(options[name] for name in names))
        )
        tried = islice(candidates, _MOST_TRIES_AT_A_GUARD)
        return next((more for more in tried if not holds(guard, self._values(changes | more))), None)

    def _values(self, changes: Changes) -> ValueOf:
        return lambda name: changes[name] if name in changes else self.situation.value_of(name)

    def _setting(self, changes: Changes) -> Setting:
        on, value_of = bytearray(self.situation.on), self._values(changes)
        for name in changes:
            for switch in self.wiring.switches_of[name]:
                on[switch] = holds(self.wiring.guards[switch], value_of)
        return on

    def _path(self, changes: Changes) -> list[Edge] | None:
        return shortest_path(self.graph, self._setting(changes), self.situation.start, self.goal)
