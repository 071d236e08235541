"""State elimination: Gaussian elimination over `and` and `or`.

A state is reached if it is the start, or if some state before it is reached and the edge between them is on.
The paper (section 3.3) solves this by listing every simple path, of which there are exponentially many.
Substituting one state's equation into the others takes at most a cubic number of gates.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence

from holdtrue.reach.equations.circuit import FIRST_INPUT, OFF, ON, Circuit, CircuitBuilder, Wire
from holdtrue.reach.model.components import components_in_order
from holdtrue.reach.model.graph import ALWAYS, Graph
from holdtrue.reach.model.search import search, states_leading_to


def circuit_from(graph: Graph, start: int, goals: Sequence[int], max_gates: int) -> Circuit:
    """The inputs are the switches. There is an output for each goal."""
    return _solve(graph, {start: ON}, goals, CircuitBuilder(graph.switch_count, max_gates))


def circuit_from_anywhere(graph: Graph, goals: Sequence[int], max_gates: int) -> Circuit:
    """After the switches, each state has an input that says whether it is the start."""
    entries = {state: FIRST_INPUT + graph.switch_count + state for state in range(graph.state_count)}
    return _solve(graph, entries, goals, CircuitBuilder(graph.switch_count + graph.state_count, max_gates))


def _solve(graph: Graph, entries: Mapping[int, Wire], goals: Sequence[int], builder: CircuitBuilder) -> Circuit:
    relevant = states_leading_to(graph, graph.all_on, goals).intersection(search(graph, graph.all_on, entries))
    reached: dict[int, Wire] = {}
    for component in components_in_order(graph, relevant):
        system = _System(component, builder)
        for state in component:
            system.entry[state] = entries.get(state, OFF)
            for edge in graph.incoming[state] if system.entry[state] != ON else ():
                switch = ON if edge.switch == ALWAYS else FIRST_INPUT + edge.switch
                if edge.source in reached:
                    system.enter(state, builder.both(reached[edge.source], switch))
                elif edge.source in relevant:
                    system.link(edge.source, state, switch)
        reached |= system.solve()
    return builder.build([reached.get(goal, OFF) for goal in goals])


class _System:
    """The equations of one component: reached[t] = entry[t] or any(reached[s] and link for s, link in into[t])."""

    def __init__(self, states: Sequence[int], builder: CircuitBuilder) -> None:
        self.entry = dict.fromkeys(states, OFF)
        self._into: dict[int, dict[int, Wire]] = {state: {} for state in states}
        self._out_of: dict[int, dict[int, None]] = {state: {} for state in states}
        self._builder = builder

    def enter(self, state: int, wire: Wire) -> None:
        self.entry[state] = self._builder.either(self.entry[state], wire)

    def link(self, source: int, target: int, wire: Wire) -> None:
        # Going round a loop enables nothing that skipping it does not. That is untrue of a Markov chain.
        if source != target:
            self._into[target][source] = self._builder.either(self._into[target].get(source, OFF), wire)
            self._out_of[source][target] = None

    def solve(self) -> dict[int, Wire]:
        order = []
        for state in self._cheapest_first():
            self._eliminate(state)
            order.append(state)
        reached: dict[int, Wire] = {}
        for state in reversed(order):  # its equation names only states that were eliminated after it
            for source, wire in self._into[state].items():
                self.enter(state, self._builder.both(reached[source], wire))
            reached[state] = self.entry[state]
        return reached

    def _cheapest_first(self) -> Iterator[int]:
        """Markowitz's rule: next comes the state whose elimination makes the fewest links."""

        def priced(state: int) -> tuple[int, int]:
            return len(self._into[state]) * len(self._out_of[state]), state

        heap = sorted(map(priced, self.entry))
        while heap:
            cost, state = heapq.heappop(heap)
            if state in self._out_of and (cost, state) == priced(state):
                neighbours = {*self._into[state], *self._out_of[state]}
                yield state
                for neighbour in neighbours:
                    heapq.heappush(heap, priced(neighbour))

    def _eliminate(self, state: int) -> None:
        both, sources = self._builder.both, self._into[state]
        for source in sources:
            del self._out_of[source][state]
        for target in self._out_of.pop(state):
            onward = self._into[target].pop(state)
            self.enter(target, both(self.entry[state], onward))
            for source, wire in sources.items():
                if source != target:
                    self.link(source, target, both(wire, onward))
