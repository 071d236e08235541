"""Choosing an engine for each block of rows."""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.core import Undecided
from holdtrue.reach.engines.batch import BatchEngine
from holdtrue.reach.engines.compiled import CircuitEngine
from holdtrue.reach.engines.interface import Engine
from holdtrue.reach.engines.plain import SearchEngine
from holdtrue.reach.engines.tree import TreeEngine
from holdtrue.reach.model.graph import Graph
from holdtrue.reach.options import MAX_GATES, EngineName
from holdtrue.tables import Array

_FEW_ROWS = 4  # setting up any other engine costs about so many searches
_WORK_TO_REPAY_A_CIRCUIT = 100_000  # edges times blocks: by then the batches have cost about what building one does
_GATES_PER_EDGE = 8  # a larger circuit is no faster than the batch engine


class Engines:
    """An engine that hands each block to the best one, or to the one that the user named."""

    def __init__(
        self, graph: Graph, goals: Sequence[int], start: int | None, name: EngineName, max_gates: int = MAX_GATES
    ) -> None:
        self._graph, self._goals, self._start = graph, goals, start
        self._name = name
        self._max_gates = min(max_gates, _GATES_PER_EDGE * len(graph.edges)) if name == "auto" else max_gates
        self._work = 0
        self._over_budget = False
        self.used: dict[EngineName, Engine] = {}
        self.warnings: list[str] = []

    def reachable(self, on: Array, starts: Array) -> Array:
        name = self._best(len(starts)) if self._name == "auto" else self._name
        self._work += len(self._graph.edges)
        if name == "circuit" and not self._has_circuit():
            name = "batch"
        if name not in self.used:
            self.used[name] = self._searching_engine(name, int(starts[0]))
        return self.used[name].reachable(on, starts)

    def _best(self, rows: int) -> EngineName:
        """Never the tree, which is for `Monitor`: in a table, finding the changed values costs more than a batch."""
        if rows <= _FEW_ROWS:
            return "search"
        return "circuit" if self._work > _WORK_TO_REPAY_A_CIRCUIT else "batch"

    def _has_circuit(self) -> bool:
        if "circuit" not in self.used and not self._over_budget:
            try:
                self.used["circuit"] = CircuitEngine(self._graph, self._goals, self._start, self._max_gates)
            except Undecided as reason:
                self._over_budget = True
                if self._name == "circuit":
                    self.warnings.append(f"{reason} (--max-gates), so the batch engine answered")
        return not self._over_budget

    def _searching_engine(self, name: EngineName, start: int) -> Engine:
        if name == "batch":
            return BatchEngine(self._graph, self._goals, start)
        return (TreeEngine if name == "tree" else SearchEngine)(self._graph, self._goals)
