"""`reach draw`: what a picture of the model shows, in one row of values or with every edge on."""

from __future__ import annotations

from typing import Any

from holdtrue.core import Finding, UsageError, counted
from holdtrue.reach.model.graph import Setting
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import path_to, search
from holdtrue.reach.options import Options
from holdtrue.reach.values.log import read_log


def picture(model: Model, values: Any, options: Options, *, row: int | None, to: str | None) -> Finding:
    """`row` is by default the last. Paths are marked to the state `to`, or else to every bad state."""
    if values is None and (row or options.state_column):
        raise UsageError("a row or a state column needs VALUES")
    if values is None:
        caption, start, on = "every edge on", model.start, model.graph.all_on
    else:
        caption, start, on = _at(model, values, options, row)
    arrivals = search(model.graph, on, [start])
    goals, bad = model.bad if to is None else [model.number_of(to)], set(model.bad)
    marked = {edge for goal in goals if goal in arrivals for edge in path_to(goal, arrivals)}
    states = [
        {"name": name, "bad": state in bad, "reachable": state in arrivals} for state, name in enumerate(model.states)
    ]
    edges = [
        {
            "source": edge.source,
            "target": edge.target,
            "label": model.label_text(edge.switch),
            "on": bool(on[edge.switch]),
            "on_path": edge in marked,
        }
        for edge in model.graph.edges
    ]
    return Finding("picture", (), caption, None, {"start": start, "states": states, "edges": edges})


def _at(model: Model, values: Any, options: Options, row: int | None) -> tuple[str, int, Setting]:
    latest = None
    for latest in read_log(model, values, options):
        if row is not None and row < latest.first_row + len(latest):
            break
    rows = 0 if latest is None else latest.first_row + len(latest) - 1
    if latest is None or (row or rows) > rows:
        raise UsageError(f"there is no row {row or 1}: the values have {counted(rows, 'row')}")
    index = (row or rows) - latest.first_row
    return f"row {row or rows}", int(latest.starts[index]), latest.wiring.setting(latest.values_at(index))
