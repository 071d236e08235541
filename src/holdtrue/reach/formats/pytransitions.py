"""Machines of the `transitions` library, flat or hierarchical. The library is not imported, and no callback is run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from holdtrue.core import SourceError
from holdtrue.reach.charts.chart import ANY_EVENT, STATE_NESTING, Chart, Emission, State, Transition
from holdtrue.reach.formats.callbacks import Callbacks
from holdtrue.reach.model.model import Source, state_name


def read_pytransitions(machine: Any, source: Source) -> Chart:
    return _Reader(machine, source).chart()


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


class _Reader:
    def __init__(self, machine: Any, source: Source) -> None:
        self._machine, self._chart = machine, Chart(source, "pytransitions")
        self._separator = getattr(machine.state_cls, "separator", "_")
        self._scopes: dict[State, Any] = {self._chart.root: machine}  # the library's object for each state
        self._declare_within(self._chart.root, machine, 0)
        events = {trigger for scope in self._scopes.values() for trigger in getattr(scope, "events", ())}
        self._callbacks = Callbacks(self._chart, [*machine.models, machine], events, {machine.model_attribute})
        self._triggered: set[str] = set()  # by callbacks

    def chart(self) -> Chart:
        chart, machine = self._chart.finish(), self._machine
        starts = [chart.declared(self._full_name(each)) for each in _listed(machine.initial)]
        chart.root.initial, chart.has_start = Transition(chart.root, starts) if starts else None, bool(starts)
        self._emit(chart.root, getattr(machine, "on_exception", ()), "that a callback raises an exception")
        for state, own in list(self._scopes.items())[1:]:
            self._add_callbacks(state, own)
        steps, written = list(self._steps()), set()
        for source, _, step, _ in steps:  # first, since only they tell which automatic triggers are used
            self._emit(source, self._early_callbacks(step), "when a callback triggers an event")
            self._emit(source, machine.finalize_event if step.conditions else (), "when a callback triggers an event")
            self._actions(self._late_callbacks(step))
        for source, trigger, step, target in steps:
            if not self._is_shortcut(trigger, step, source):
                self._connect(source, trigger, step, target)
                written.add(trigger)
            elif trigger in self._triggered or ANY_EVENT in self._triggered:
                self._connect(source, trigger, step, target)
                chart.internal_events.add(trigger)
        chart.internal_events -= written
        self._callbacks.connect_jumps()
        return chart.finish().check_targets()

    def _declare_within(self, parent: State, scope: Any, depth: int) -> None:
        STATE_NESTING.check(depth, "the machine", self._chart.source.location())
        inner = {}
        for key, own in getattr(scope, "states", {}).items():
            inner[key] = state = self._chart.add(self._within(parent, key), parent)
            state.bad, self._scopes[state] = "bad" in getattr(own, "tags", ()), own
            if getattr(own, "final", False) and not depth:
                state.end = "active"
            self._declare_within(state, own, depth + 1)
        if inner and depth:
            self._choose_initial(parent, inner, [inner[state_name(each)] for each in _listed(scope.initial)])

    def _choose_initial(self, parent: State, inner: dict[str, State], initial: list[State]) -> None:
        if len(initial) > 1 and len(initial) < len(inner):
            problem = f"state {parent.name!r} starts in several of its children, but not in all"
            raise SourceError(problem, self._chart.source.location(), "put those that run together under `parallel`")
        if len(initial) > 1:
            parent.kind = "parallel"
        else:  # with no initial child, the machine rests in the parent itself
            parent.initial = Transition(parent, initial or [self._chart.add_hidden(parent.name, parent)])

    def _within(self, scope: State, name: str) -> str:
        return f"{scope.name}{self._separator}{name}" if scope.parent else name

    def _full_name(self, name: Any) -> str:
        owners = (state for state, own in self._scopes.items() if getattr(own, "value", None) is name)
        return next(owners).name if isinstance(name, Enum) else str(name)

    def _add_callbacks(self, state: State, own: Any) -> None:
        finals = getattr(own, "final", False) and state.parent
        on_final = [each for scope in state.lineage() for each in getattr(self._scopes[scope], "on_final", ())]
        state.on_entry = [self._actions(own.on_enter), self._actions(getattr(own, "on_final", ()))]
        state.on_exit = [self._actions(own.on_exit)]
        self._emit(state, on_final if finals else (), "that all regions have ended")
        self._emit(state, own.on_exit, "when a callback triggers an event")
        self._emit(state, _listed(getattr(own, "on_failure", None)), f"how often {state.name} was entered")
        if getattr(own, "timeout", 0):
            self._emit(state, own.on_timeout, None)

    def _actions(self, callbacks: Iterable[Any]) -> list[Any]:
        callbacks = list(callbacks)
        self._triggered.update(event for each in callbacks for event in self._callbacks.events_of(each))
        return list(self._callbacks.actions(callbacks))

    def _emit(self, state: State, callbacks: Iterable[Any], guess: str | None) -> None:
        """Note events that may be triggered in a state, before it is left."""
        for callback in callbacks:
            events = self._callbacks.events_of(callback)
            is_sure = guess is None and events == [callback]
            doubt = None if is_sure else guess or f"what the timeout of {state.name} triggers"
            state.emissions = list(dict.fromkeys([*state.emissions, *(Emission(each, doubt) for each in events)]))
            self._triggered.update(events)
            self._chart.scripted.update(self._callbacks.changed_by(callback) if guess is None else ())

    def _steps(self) -> Iterator[tuple[State, str, Any, State | None]]:
        """Yield each transition with its source, trigger and target. Those of an inner scope go first."""
        for scope, own in reversed(self._scopes.items()):
            for trigger, event in getattr(own, "events", {}).items():
                for name, steps in event.transitions.items():
                    source = self._chart.declared(self._within(scope, name))
                    for step in steps:
                        target = None if step.dest is None else self._chart.declared(self._within(scope, step.dest))
                        yield source, trigger, step, target

    def _early_callbacks(self, step: Any) -> list[Any]:
        return [*self._machine.prepare_event, *step.prepare, *self._machine.before_state_change, *step.before]

    def _late_callbacks(self, step: Any) -> list[Any]:
        return [*step.after, *self._machine.after_state_change, *self._machine.finalize_event]

    def _is_shortcut(self, trigger: str, step: Any, source: State) -> bool:
        """The library adds `to_X` from every state, which would make all reachable. The user's own `to_X` stay."""
        machine = self._machine
        is_nested = hasattr(machine.state_cls, "separator")  # that kind leaves the attribute out
        infix = "" if is_nested or machine.model_attribute == "state" else f"{machine.model_attribute}_"
        if not machine.auto_transitions or trigger != f"to_{infix}{step.dest}":
            return False
        steps = machine.events[trigger].transitions[source.name] if trigger in machine.events else []
        return step is next((each for each in steps if not each.conditions and each.dest == step.dest), None)

    def _connect(self, source: State, trigger: str, step: Any, target: State | None) -> None:
        conditions = [self._callbacks.condition(each.func, wanted=each.target) for each in step.conditions]
        actions = self._actions([*self._early_callbacks(step), *self._late_callbacks(step)])
        # A callback that prepares a transition runs before its conditions, and also if they then fail.
        for callback in (*self._machine.prepare_event, *step.prepare, *self._machine.finalize_event):
            self._chart.scripted.update(self._callbacks.changed_by(callback))
        self._chart.connect(Transition(source, [target] if target else [], [trigger], conditions, actions))
