"""The evidence that a bad state can be reached."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from holdtrue.core import Finding, Location
from holdtrue.reach.cuts.cutting import Cutter, Situation
from holdtrue.reach.model.graph import Edge, Setting
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import path_to, search


class Paths:
    """The shortest paths from one start. A path that rests on no guess goes before any that does."""

    def __init__(self, model: Model, on: Setting, start: int, goal: int | None = None) -> None:
        self.arrivals = search(model.graph, on, [start], goal)
        self._sure = self.arrivals
        if model.guesses:
            sure = bytearray(on)
            for switch in model.guesses:
                sure[switch] = False
            self._sure = search(model.graph, sure, [start], goal)

    def is_sure(self, state: int) -> bool:
        return state in self._sure

    def to(self, state: int) -> list[Edge]:
        return path_to(state, self._sure if state in self._sure else self.arrivals)


def path_evidence(model: Model, start: int, path: Sequence[Edge]) -> dict[str, Any]:
    route = model.route(start, path)
    evidence: dict[str, Any] = {"path": route.states, "labels": route.labels}
    if route.nesting and route.nesting != route.states:
        evidence["nesting"] = route.nesting
    return evidence | ({"guesses": route.guesses} if route.guesses else {})


def reachable_finding(
    model: Model,
    situation: Situation,
    path: Sequence[Edge],
    cutter: Cutter | None,
    row: int | None,
    at: Location | None,
    **more: Any,
) -> Finding:
    goal = path[-1].target if path else situation.start
    evidence = {"row": row, **path_evidence(model, situation.start, path), **more}
    if cutter:
        evidence["cut"] = cutter.cut(situation, model.perhaps(goal))
    name = model.states[goal]
    how = " in another way" if more.get("further") else ""
    return Finding("reachable", (name,), f"{name} can be reached{how}", at, evidence)


def unknown_finding(model: Model, goal: int, row: int | None, at: Location | None) -> Finding:
    name = model.states[goal]
    return Finding("unknown", (name,), f"{name} may be reachable", at, {"row": row, "doubt": model.doubts[goal][1]})
