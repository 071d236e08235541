"""Where a statechart is meant to end: in a final state at the top, or else within a state that nothing leaves."""

from __future__ import annotations

from collections.abc import Collection

from holdtrue.reach.charts.chart import Chart, State
from holdtrue.reach.charts.configurations import Configurations, is_done


def can_end(chart: Chart) -> bool:
    return has_own_end(chart) or _can_settle(chart.root)


def has_own_end(chart: Chart) -> bool:
    return any(state.end for state in chart.states) or any(state.kind == "final" for state in chart.root.children)


def has_ended(active: Collection[State], configurations: Configurations, *, only_at_top: bool) -> bool:
    """A region that was left out is taken to end if it could."""

    def is_settled(state: State) -> bool:
        if configurations.is_leaf(state):
            return state.kind == "final" or _can_settle(state)
        inner = [child for child in state.children if child in active]
        return all(child.kind == "final" or (not child.transitions and is_settled(child)) for child in inner)

    def is_finished(state: State) -> bool:
        if state.kind == "parallel":
            return all(configurations.is_left_out(each) or is_finished(each) for each in state.children)
        return is_done(state, active)

    marked = any(state.end == "active" or (state.end == "done" and is_finished(state)) for state in active)
    root = min(active, key=lambda state: state.number)
    return marked or (is_done(root, active) if only_at_top else is_settled(root))


def _can_settle(state: State) -> bool:
    ends = [child.kind == "final" or (not child.transitions and _can_settle(child)) for child in state.children]
    return bool(ends) and (all if state.kind == "parallel" else any)(ends)
