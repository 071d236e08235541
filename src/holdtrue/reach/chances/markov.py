"""The chance that a random walk ever gets to a state."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from holdtrue.reach.chances.linear import NEGLIGIBLE_ERROR, solved_chance
from holdtrue.reach.chances.odds import Estimate
from holdtrue.reach.chances.walk import Steps, eliminated_chance, on_leaving
from holdtrue.reach.model.graph import Graph
from holdtrue.reach.model.search import search, states_leading_to

_TOLERANCE = 1e-6
_ASTRAY = -1  # stands for all states from which the goal cannot be reached


def unbalanced_state(graph: Graph, chances: Sequence[float], states: Iterable[int]) -> tuple[int, float] | None:
    """The first whose edges do not add up to 1, and their sum. Where they are all 0, the walk ends."""
    for state in states:
        total = math.fsum(chances[edge.switch] for edge in graph.outgoing[state])
        if total and abs(total - 1) > _TOLERANCE:
            return state, total
    return None


def hitting_chance(graph: Graph, chances: Sequence[float], start: int, goal: int) -> Estimate:
    on = bytes(chance > 0 for chance in chances)
    # The states that cannot get there have chance 0. Among the others the system has exactly one solution.
    hopeful = states_leading_to(graph, on, [goal]).intersection(search(graph, on, [start]))
    if start == goal or start not in hopeful:
        return Estimate("linear solve", float(start == goal))
    if all(edge.target in hopeful for state in hopeful - {goal} for edge in graph.outgoing[state] if on[edge.switch]):
        return Estimate("linear solve", 1.0)  # no walk can go astray
    steps: Steps = {}
    for state in sorted(hopeful - {goal}):
        onward: dict[int, float] = defaultdict(float)
        for edge in graph.outgoing[state]:
            if on[edge.switch]:
                onward[edge.target if edge.target in hopeful else _ASTRAY] += chances[edge.switch]
        steps[state] = on_leaving(state, onward)
    estimate = solved_chance(steps, start, goal)
    if estimate.spread > NEGLIGIBLE_ERROR and (chance := eliminated_chance(steps, start, goal)) is not None:
        return Estimate("state elimination", chance)
    return estimate
