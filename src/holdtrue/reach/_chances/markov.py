"""The chance that a random walk ever gets to a state, as the solution of a sparse linear system."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from holdtrue.reach._chances.odds import Estimate
from holdtrue.reach._model.graph import Graph
from holdtrue.reach._model.search import search, states_leading_to

_TOLERANCE = 1e-6
_LARGEST_COMPONENT = 10_000  # the factors of one with no structure are nearly dense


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
    index = {state: position for position, state in enumerate(sorted(hopeful))}
    cells = [(index[goal], index[goal], 1.0)]
    for state in sorted(hopeful - {goal}):
        # Staying put only delays the walk. Adding up the ways out is more exact than taking it from 1.
        leaving = [edge for edge in graph.outgoing[state] if edge.target != state and on[edge.switch]]
        total = math.fsum(chances[edge.switch] for edge in leaving)
        cells.append((index[state], index[state], 1.0))
        cells += ((index[state], index[e.target], -chances[e.switch] / total) for e in leaving if e.target in index)
    rows, columns, entries = zip(*cells, strict=True)
    system = coo_array((entries, (rows, columns))).tocsc()
    if np.bincount(connected_components(system, connection="strong")[1]).max() > _LARGEST_COMPONENT:
        return Estimate("none", None, (0.0, 1.0), f"over {_LARGEST_COMPONENT:,} states can all reach each other")
    arrived = np.zeros(len(index))
    arrived[index[goal]] = 1
    try:
        # The diagonal dominates, so no pivoting is needed, and the order can be chosen for little fill-in.
        factors = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:
        return Estimate("none", None, (0.0, 1.0), "a loop is left so rarely that the equations cannot be solved")
    return Estimate("linear solve", min(max(float(factors.solve(arrived)[index[start]]), 0.0), 1.0))
