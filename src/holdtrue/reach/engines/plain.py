"""The reference engine: a new search for each row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from holdtrue.reach.model.graph import Graph
from holdtrue.reach.model.search import search
from holdtrue.tables import Array


@dataclass(frozen=True, slots=True)
class SearchEngine:
    graph: Graph
    goals: Sequence[int]

    def reachable(self, on: Array, starts: Array) -> Array:
        found = np.empty((len(self.goals), len(starts)), bool)
        for row, start in enumerate(starts.tolist()):
            reached = search(self.graph, on[:, row].tobytes(), [start])
            found[:, row] = [goal in reached for goal in self.goals]
        return found
