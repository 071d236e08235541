"""A chart with no nesting and no memory is a graph already. Only the priority of its transitions must be added."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from holdtrue.reach.charts.chart import Statechart, Transition
from holdtrue.reach.charts.inputs import Inputs
from holdtrue.reach.model.model import Model, ModelBuilder, Part

_MOST_RIVALS = 200  # each edge lists the guards before it, so their number grows with the square


def is_flat(inputs: Inputs) -> bool:
    chart = inputs.chart
    return (
        len(chart.states) == len(chart.root.children) + 1
        and chart.root.kind == "state"
        and not any(state.hidden for state in chart.root.children)
        and not (chart.root.transitions or inputs.own_events)
        and all(map(inputs.is_monitored_condition, inputs.conditions))
        and all(len(rivals) <= _MOST_RIVALS or not _are_exclusive(inputs, rivals) for rivals in inputs.outgoing)
    )


def _are_exclusive(inputs: Inputs, transitions: Sequence[Transition]) -> bool:
    return inputs.chart.dialect != "drawing" and sum(bool(each.conditions) for each in transitions) > _MOST_RIVALS


def flat_model(machine: Statechart, inputs: Inputs, *, by_priority: bool) -> Model:
    chart, builder = machine.chart, ModelBuilder(machine.source)
    for state in chart.root.children:
        number = builder.state(state.name, state.line)
        if state.kind == "final" or state.end:
            builder.final.add(number)
    for source, transitions in enumerate(inputs.outgoing[1:]):
        if (names := _plain_names(inputs, transitions)) is not None:
            for name, each in zip(names, transitions, strict=True):
                builder.add_edge(source, each.targets[0].number - 1, builder.switch((name,), each.line))
            continue
        ranked = by_priority and chart.dialect != "drawing" and len(transitions) > 1
        alternatives = list(_alternatives(inputs, transitions))
        ways = list(_ranked(inputs, transitions)) if ranked else alternatives
        builder.is_plain &= len(ways) == len(alternatives) and not any(unless for _, _, unless in ways)
        for transition, event, unless in ways:
            if event is None or inputs.from_outside(event) is not None:
                target = transition.targets[0].number - 1 if transition.targets else source
                label = (*inputs.parts_of(transition, event), *unless)
                builder.add_edge(source, target, builder.switch(label, transition.line, transition.label))
    starts = machine.start.states if machine.start else chart.root.default_targets if chart.has_start else ()
    builder.starts = [state.number - 1 for state in starts]
    builder.bad = {goal.states[0].number - 1 for goal in machine.bad}
    return builder.build(machine.warnings)


def _plain_names(inputs: Inputs, transitions: Sequence[Transition]) -> list[str] | None:
    """Most states of a large machine have nothing but one event for each transition. That needs no ranking."""
    names = [
        name
        for each in transitions
        if len(each.events) == 1 and each.targets and not each.conditions
        if (name := each.events[0].removesuffix(".*")).isidentifier() and each.label in (None, name)
    ]
    is_plain = len(set(names)) == len(transitions) and inputs.special_events.isdisjoint(names)
    return names if is_plain else None


def _alternatives(
    inputs: Inputs, transitions: Sequence[Transition]
) -> Iterator[tuple[Transition, str | None, Sequence[Part]]]:
    return ((transition, event, ()) for transition in transitions for event in inputs.events_taken(transition))


def _ranked(
    inputs: Inputs, transitions: Sequence[Transition]
) -> Iterator[tuple[Transition, str | None, Sequence[Part]]]:
    """Yield each way to leave a state, with the guards that must fail first: a transition without an event goes before
    all that have one, and otherwise the earlier goes first."""
    # XState goes on to the events after a step that changes nothing.
    stays = {each for each in transitions if inputs.chart.dialect == "xstate" and set(each.targets) <= {each.source}}
    eventless = [each for each in transitions if not each.events and each not in stays]
    earlier: dict[str | None, list[Transition]] = defaultdict(list)
    for transition, event, _ in _alternatives(inputs, transitions):
        rivals = [*(eventless if event else ()), *earlier[event]]
        if all(rival.conditions for rival in rivals):
            guards = map(Transition.joint_condition, rivals)
            yield transition, event, [inputs.part(text, test, holds=False) for text, test in guards]
            earlier[event].append(transition)
