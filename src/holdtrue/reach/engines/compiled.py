"""The paper's runtime phase: evaluate the equations, here for thousands of rows at once."""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.reach.engines.interface import packed, rows_by_start, unpacked
from holdtrue.reach.equations.elimination import circuit_from, circuit_from_anywhere
from holdtrue.reach.model.graph import Graph
from holdtrue.tables import Array


class CircuitEngine:
    """`start` is None if it changes from row to row. Raises Undecided past `max_gates`."""

    def __init__(self, graph: Graph, goals: Sequence[int], start: int | None, max_gates: int) -> None:
        if start is None:
            self._circuit = circuit_from_anywhere(graph, goals, max_gates)
        else:
            self._circuit = circuit_from(graph, start, goals, max_gates)
        self._start_inputs = range(graph.state_count if start is None else 0)

    def reachable(self, on: Array, starts: Array) -> Array:
        rows_at = rows_by_start(starts) if self._start_inputs else {}
        inputs = [*packed(on), *(rows_at.get(state, 0) for state in self._start_inputs)]
        return unpacked(self._circuit.evaluate(inputs, 0, (1 << len(starts)) - 1), len(starts))
