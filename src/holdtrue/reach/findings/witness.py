"""The evidence that a bad state can be reached."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from holdtrue.core import Finding, Location
from holdtrue.reach.cuts.cutting import Cutter, Situation
from holdtrue.reach.model.graph import Edge
from holdtrue.reach.model.model import Model


def states_along(model: Model, start: int, path: Sequence[Edge]) -> list[str]:
    return [model.states[start], *(model.states[edge.target] for edge in path)]


def path_evidence(model: Model, start: int, path: Sequence[Edge]) -> dict[str, Any]:
    return {
        "path": states_along(model, start, path),
        "labels": [model.label_text(edge.switch) or None for edge in path],
    }


def reachable_finding(
    model: Model,
    situation: Situation,
    path: Sequence[Edge],
    cutter: Cutter | None,
    row: int | None,
    at: Location | None,
) -> Finding:
    goal = path[-1].target if path else situation.start
    evidence = {"row": row, **path_evidence(model, situation.start, path)}
    if cutter:
        evidence["cut"] = cutter.cut(situation, goal)
    name = model.states[goal]
    return Finding("reachable", (name,), f"{name} can be reached", at, evidence)
