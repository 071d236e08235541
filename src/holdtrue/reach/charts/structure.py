"""What the arrows alone allow. Past the limit of an exploration, that still rules out some states."""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.reach.charts.chart import ANY_EVENT, State
from holdtrue.reach.charts.inputs import Inputs
from holdtrue.reach.model.model import ModelBuilder


def add_structure(builder: ModelBuilder, inputs: Inputs, starts: Sequence[State]) -> tuple[int, dict[State, int]]:
    """Add a graph that knows no priority, memory or In(). Return its entry, and the node of each state."""
    states = inputs.chart.states
    entry, active = builder.node(), {state: builder.node() for state in states}
    targeted = {state: builder.node() if state.children or state.is_history else active[state] for state in states}
    for state in starts:
        builder.add_edge(entry, targeted[state])
    for state in states:
        builder.add_edge(targeted[state], active[state])
        builder.add_edge(active[state], active[state.parent or state])
        for region in state.children if state.kind == "parallel" else ():
            builder.add_edge(active[state], targeted[region])
        remembered = state.parent.children if state.is_history and state.parent else ()
        for inner in (*state.default_targets, *remembered):
            builder.add_edge(targeted[state], targeted[inner])
    for transition in inputs.transitions:
        for event in inputs.events_taken(transition):
            is_own = event in inputs.own_events or ANY_EVENT in inputs.own_events
            switch = builder.switch(tuple(inputs.parts_of(transition, None if is_own else event)), transition.line)
            for target in transition.targets:
                builder.add_edge(active[transition.source], targeted[target], switch)
    return entry, active
