"""The chance that some path is on, when each name is drawn once and independently of the others."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from holdtrue.core import Undecided
from holdtrue.reach.chances.diagram import Diagram
from holdtrue.reach.chances.odds import Estimate
from holdtrue.reach.engines.batch import BatchEngine
from holdtrue.reach.equations.elimination import circuit_from
from holdtrue.reach.model.guards import Atom, Chance, ValueOf, atoms_in
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import search, states_leading_to
from holdtrue.reach.options import Options
from holdtrue.reach.values.log import rows_per_block
from holdtrue.reach.values.sorts import Sort
from holdtrue.reach.values.wiring import Wiring, label_error

_CONFIDENCE = 0.99


class Reliability:
    def __init__(self, model: Model, wiring: Wiring, options: Options) -> None:
        for switch, guard in enumerate(wiring.guards):
            if isinstance(guard, Chance):
                hint = "give the edge a name and a column: it is the names that say which edges fail together"
                raise label_error(model, switch, "is a number, which reliability cannot use", hint)
        self._model, self._wiring, self._options = model, wiring, options
        self._methods: dict[int, Diagram | _Sampler] = {}  # by start

    def estimates(self, start: int, value_of: ValueOf) -> list[Estimate]:
        if start not in self._methods:
            self._methods[start] = self._method(start)
        method = self._methods[start]
        if isinstance(method, Diagram):
            return [Estimate("decision diagram", chance) for chance in method.chances(value_of)]
        return [_from_hits(hits, self._options.samples, method.reason) for hits in self._hits(method, start, value_of)]

    def _method(self, start: int) -> Diagram | _Sampler:
        graph, goals = self._model.graph, self._model.bad
        try:
            circuit = circuit_from(graph, start, goals, self._options.max_gates)
            return Diagram(circuit, self._wiring.guards, self._atoms_outwards(start), self._options.max_nodes)
        except Undecided as reason:
            return _Sampler(BatchEngine(graph, goals, start), str(reason))

    def _atoms_outwards(self, start: int) -> Sequence[Atom]:
        """Values whose edges lie close together are asked together, which keeps the diagram narrow."""
        graph, guards = self._model.graph, self._wiring.guards
        useful = states_leading_to(graph, graph.all_on, self._model.bad)
        rank = {state: rank for rank, state in enumerate(search(graph, graph.all_on, [start])) if state in useful}
        edges = [edge for state in rank for edge in graph.outgoing[state] if edge.target in rank]
        edges.sort(key=lambda edge: sorted((rank[edge.source], rank[edge.target]), reverse=True))
        return list(dict.fromkeys(atom for edge in edges for atom in atoms_in(guards[edge.switch])))

    def _hits(self, sampler: _Sampler, start: int, value_of: ValueOf) -> list[int]:
        # Every row gets the same random numbers, so an estimate moves only when the values do.
        random = np.random.default_rng(self._options.seed)
        hits = np.zeros(len(self._model.bad), np.int64)
        step = rows_per_block(self._model)
        for done in range(0, self._options.samples, step):
            size = min(step, self._options.samples - done)
            drawn = {
                name: random.random(size) < value_of(name) if sort is Sort.PROBABILITY else value_of(name)
                for name, sort in self._wiring.sorts.items()
            }
            on = self._wiring.settings(drawn.__getitem__, size)
            hits += sampler.engine.reachable(on, np.full(size, start)).sum(axis=1)
        return list(map(int, hits))


@dataclass(frozen=True, slots=True)
class _Sampler:
    engine: BatchEngine
    reason: str  # why there is no diagram


def _from_hits(hits: int, samples: int, reason: str) -> Estimate:
    """With Clopper and Pearson's interval, which also holds when there are few hits or none."""
    tail = (1 - _CONFIDENCE) / 2
    low = float(betaincinv(hits, samples - hits + 1, tail)) if hits else 0.0
    high = float(betaincinv(hits + 1, samples - hits, 1 - tail)) if hits < samples else 1.0
    return Estimate("sampling", hits / samples, (low, high), f"{reason}, so {samples:,} samples were drawn")
