"""`reach draw`: what a picture of the model shows, in one row of values or with every edge on."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from holdtrue.core import Finding, UsageError, counted
from holdtrue.reach.charts.chart import State, Statechart
from holdtrue.reach.charts.flat import is_flat
from holdtrue.reach.charts.inputs import Inputs
from holdtrue.reach.charts.naming import path_of, shown_name
from holdtrue.reach.charts.unfolding import ChartModel, Machine, unfold, without_bad
from holdtrue.reach.findings.summary import bad_names
from holdtrue.reach.findings.witness import Paths
from holdtrue.reach.formats.loading import load
from holdtrue.reach.model.graph import Edge, Setting
from holdtrue.reach.model.model import Model
from holdtrue.reach.options import Options
from holdtrue.reach.values.log import read_log


def picture(machine: Machine, values: Any, options: Options, *, row: int | None, to: str | None) -> Finding:
    """`row` is by default the last. Paths are marked to the state `to`, or else to every bad state."""
    if values is None and (row or options.state_column):
        raise UsageError("a row or a state column needs VALUES")
    asked = load(machine, bad=to)
    if values is None:
        model = unfold(asked, whole=True)
        caption, start, on = "every edge on", model.start, model.graph.all_on
    else:
        caption, model, start, on = _at(asked, values, options, row)
    paths, bad = Paths(model, on, start), set(bad_names(machine))
    wanted = bad if to is None else set(bad_names(load(without_bad(machine), bad=to)))
    goals = (goal for goal in model.bad if model.states[goal] in wanted and goal in paths.arrivals)
    marked = {edge for goal in goals for edge in paths.to(goal)}
    if isinstance(model, ChartModel) and isinstance(machine, Statechart):
        return Finding("picture", (), caption, None, _of_chart(machine, model, paths, on, marked, start))
    states = [
        {"name": name, "bad": name in bad, "reachable": state in paths.arrivals}
        for state, name in enumerate(model.states)
    ]
    edges = [
        _arrow(edge.source, edge.target, model.label_text(edge.switch), bool(on[edge.switch]), edge in marked)
        for edge in model.graph.edges
    ]
    return Finding("picture", (), caption, None, {"starts": [start], "states": states, "edges": edges})


def _arrow(source: int, target: int, label: str, on: bool, on_path: bool) -> dict[str, Any]:
    return {"source": source, "target": target, "label": label, "on": on, "on_path": on_path}


def _of_chart(
    machine: Statechart, model: ChartModel, paths: Paths, on: Setting, marked: Collection[Edge], start: int
) -> dict[str, Any]:
    """A state has the number of its `parent`, and `reachable` is None where the exploration was cut short."""
    chart = model.chart
    entered = set[State]().union(*(active for node, active in model.active.items() if node in paths.arrivals))
    taken = {transition for edge in marked if edge in model.moves for transition in model.moves[edge].taken}
    is_open = {each for part in model.slices if part.beyond in paths.arrivals for each in part.subjects}
    bad = {goal.states[0] for goal in machine.bad if len(goal.states) == 1}
    targeted = {target for each in chart.transitions for target in each.targets}

    def is_reachable(state: State) -> bool | None:
        if state in entered or (state.is_history and state.parent in entered):
            return True
        return None if state.region in is_open and model.may_enter[state] in paths.arrivals else False

    states = [
        {
            "name": "" if state.hidden and state.children else shown_name(state),
            "bad": state in bad,
            "reachable": is_reachable(state),
            "parent": state.parent and state.parent.number,
            "kind": "unseen" if _is_unseen(state, targeted) else state.kind,
            "initial": [
                each.number
                for each in state.default_targets
                if state.kind != "parallel" and not _is_unseen(each, targeted)
            ],
        }
        for state in chart.states
    ]
    edges = [
        _arrow(source.number, target.number, each.caption(), any(on[at] for at in switches), each in taken)
        for each, switches in model.switches.items()
        for source in (each.source, *each.joins)
        for target in each.targets or [each.source]
    ]
    for goal in (goal for goal in machine.bad if len(goal.states) > 1):
        reached = any(model.states[node] == goal.name and node in paths.arrivals for node in model.bad)
        edges += (_arrow(state.number, len(states), "together", reached, reached) for state in goal.states)
        states.append({"name": goal.name, "bad": True, "reachable": reached, "parent": 0, "kind": "state"})
    given = machine.start if start in model.starts else chart.combination(model.states[start])
    starts = [state.number for state in (given.states if given else chart.root.default_targets)]
    return {"starts": starts if given or chart.root.kind != "parallel" else [], "states": states, "edges": edges}


def _is_unseen(state: State, targeted: Collection[State]) -> bool:
    """Tell whether a state only stands for being in its parent and in none of the parent's own states."""
    return state.hidden and not (state.children or state.transitions or state in targeted)


def _at(machine: Machine, values: Any, options: Options, row: int | None) -> tuple[str, Model, int, Setting]:
    latest = None
    for latest in read_log(machine, values, options, whole=True):
        if row is not None and row < latest.first_row + len(latest):
            break
    rows = 0 if latest is None else latest.first_row + len(latest) - 1
    if latest is None or (row or rows) > rows:
        raise UsageError(f"there is no row {row or 1}: the values have {counted(rows, 'row')}")
    index = (row or rows) - latest.first_row
    return f"row {row or rows}", latest.model, int(latest.starts[index]), latest.wiring.setting(latest.values_at(index))


def outline(machine: Machine) -> dict[str, object]:
    """Give the model as plain data, for a report to draw. A nested state is named with its parents."""
    if isinstance(machine, Model) or is_flat(Inputs(machine.chart, None)):
        return unfold(machine).outline()
    chart = machine.chart
    starts = machine.start.states if machine.start else _entered_first(chart.root)
    shown = [state for state in chart.states if not (state.hidden and state.children) or state.transitions]
    numbers = {state: number for number, state in enumerate(shown)}
    edges = [(state, inner, "starts in") for state in shown if state.children for inner in _entered_first(state)]
    edges += (
        (source, to, each.caption())
        for each in chart.transitions
        for source in (each.source, *each.joins)
        for to in each.targets or [each.source]
    )
    return {
        "states": [path_of(state) or "the machine" for state in shown],
        "names": [state.name for state in shown],
        "starts": [numbers[state] for state in starts],
        "bad": [numbers[goal.states[0]] for goal in machine.bad if len(goal.states) == 1],
        "edges": [(numbers[source], numbers[target], label) for source, target, label in edges],
    }


def _entered_first(state: State) -> Iterator[State]:
    for inner in state.children if state.kind == "parallel" else state.default_targets:
        yield from _entered_first(inner) if inner.hidden and inner.children else [inner]
