"""Classes and objects of `python-statemachine`. The library is not imported, and no callback is run."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from holdtrue.reach.charts.chart import (
    FAILURE,
    STATE_NESTING,
    Block,
    Chart,
    Emission,
    Kind,
    MayFail,
    State,
    Transition,
)
from holdtrue.reach.formats.callbacks import Callbacks
from holdtrue.reach.model.model import Source


def read_statemachine(machine: Any, source: Source) -> Chart:
    return _Reader(machine, source).chart()


class _Reader:
    def __init__(self, machine: Any, source: Source) -> None:
        self._machine, self._chart = machine, Chart(source, "scxml")
        is_class = isinstance(machine, type)
        self._states: dict[State, Any] = {}
        self._declare((machine if is_class else type(machine)).states, self._chart.root, 1)
        listeners = [] if is_class else [machine.model, *getattr(machine, "active_listeners", ())]
        events = {str(e.id) for own in self._states.values() for step in own.transitions for e in step.events}
        attributes = {"current_state", "current_state_value", "configuration", getattr(machine, "state_field", "state")}
        self._callbacks = Callbacks(self._chart, [machine, *listeners], events, attributes)

    def chart(self) -> Chart:
        chart = self._chart.finish()
        starts = [state for state in chart.root.children if self._states[state].initial]
        chart.root.initial = Transition(chart.root, starts[:1]) if starts else None
        for state, own in self._states.items():
            state.on_entry, state.on_exit = [self._block(own.enter)], [self._block(own.exit)]
            self._invoke(state, self._present(getattr(own, "invoke", ())))
            for step in own.transitions:
                self._connect(state, step)
        self._callbacks.connect_jumps()
        return chart.finish().check_targets()

    def _declare(self, states: Iterable[Any], parent: State, depth: int) -> None:
        STATE_NESTING.check(depth, "the machine", self._chart.source.location())
        for own in states:
            self._states[state := self._chart.add(own.id, parent, None, _kind(own))] = own
            if inner := [*getattr(own, "states", ()), *getattr(own, "history", ())]:
                self._declare(inner, state, depth + 1)

    def _present(self, specs: Iterable[Any]) -> list[Any]:
        """The library lists each name that a callback could have by convention, whether or not there is one."""
        return [each.func for each in specs if not each.is_convention or self._callbacks.exists(each.func)]

    def _block(self, *groups: Iterable[Any]) -> Block:
        callbacks = [callback for group in groups for callback in self._present(group)]
        actions = list(self._callbacks.actions(callbacks))
        if callbacks and getattr(self._machine, "catch_errors_as_events", False):
            name = callbacks[0] if isinstance(callbacks[0], str) else getattr(callbacks[0], "__name__", "a callback")
            actions.append(MayFail(f"that {name} raises an exception"))
        return actions

    def _invoke(self, state: State, services: list[Any]) -> None:
        """A service runs beside the machine, so what it does can happen at any time in its state."""
        events = [event for each in services for event in self._callbacks.events_of(each)]
        events += [f"done.invoke.{state.name}", FAILURE] if services else []
        state.emissions = [Emission(event, f"what the service of {state.name} does") for event in events]
        self._chart.scripted.update(name for each in services for name in self._callbacks.changed_by(each))

    def _connect(self, state: State, step: Any) -> None:
        targets = [self._chart.declared(each.id) for each in getattr(step, "targets", [step.target]) if each]
        if state.is_history or getattr(step, "initial", False):
            if state.kind != "parallel" and targets:
                state.initial = Transition(state, targets, actions=self._block(step.on))
            return
        stays = step.internal and targets == [state] and not state.children
        conditions = [
            self._callbacks.condition(each.func, wanted=each.expected_value, is_expression=True) for each in step.cond
        ]
        actions = self._block(
            step.validators, step.before, step.on, step.after, self._states[state].enter if stays else ()
        )
        is_internal = step.internal and state.kind != "parallel" and all(map(state.holds, targets))
        events = _descriptors([str(event.id) for event in step.events])
        self._chart.connect(Transition(state, [] if stays else targets, events, conditions, actions, None, is_internal))


def _kind(state: Any) -> Kind:
    if getattr(state, "is_history", False):
        return "deep history" if state.type == "deep" else "history"
    return "parallel" if getattr(state, "parallel", False) else "final" if state.final else "state"


def _descriptors(events: list[str]) -> list[str]:
    """The library gives `done.state.x` a second name, `done_state_x`, only so that it can be an attribute."""
    aliases = {event.replace(".", "_") for event in events if event.startswith("done.") or event == FAILURE}
    return [event if event.endswith("*") else f"{event.rstrip('.')}.*" for event in events if event not in aliases]
