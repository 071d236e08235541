"""Machines of the `transitions` and `python-statemachine` libraries. Neither is imported, and no callback is run."""

from __future__ import annotations

from enum import Enum
from typing import Any

from holdtrue.core import SourceError, UsageError
from holdtrue.reach.formats.marks import not_flat
from holdtrue.reach.formats.scripts import in_python
from holdtrue.reach.model.model import Model, ModelBuilder, Source

_STATEMACHINE_OPERATORS = {"^": "and", "v": "or", "!": "not"}


def read_object(machine: Any, source: Source) -> Model:
    ancestors = (machine if isinstance(machine, type) else type(machine)).__mro__
    libraries = {ancestor.__module__.partition(".")[0] for ancestor in ancestors}
    builder = ModelBuilder(source)
    if "transitions" in libraries and hasattr(machine, "events"):
        _add_transitions_machine(builder, machine)
    elif "statemachine" in libraries and hasattr(machine, "states_map"):
        _add_statemachine(builder, machine)
    else:
        message = f"a model is a path, or a machine of transitions or python-statemachine, not {machine!r:.60}"
        raise UsageError(message, source.location())
    return builder.build()


def _add_transitions_machine(builder: ModelBuilder, machine: Any) -> None:
    for name, state in machine.states.items():
        if getattr(state, "states", None):
            raise not_flat(f"state {name!r} holds other states", builder.source.location())
        number = builder.state(name)
        if "bad" in getattr(state, "tags", ()):
            builder.bad.add(number)
        if getattr(state, "final", False):
            builder.final.add(number)
    starts = machine.initial if isinstance(machine.initial, list) else [machine.initial]
    builder.starts = [
        builder.declared(start.name if isinstance(start, Enum) else start) for start in starts if start is not None
    ]
    infix = "" if machine.model_attribute == "state" else f"{machine.model_attribute}_"
    automatic = {f"to_{infix}{name}" for name in machine.states} if machine.auto_transitions else set()
    for trigger, event in machine.events.items():
        for name, steps in event.transitions.items():
            for step in _without_shortcut(steps, trigger) if trigger in automatic else steps:
                conditions = [_condition(builder, each.func, wanted=each.target) for each in step.conditions]
                builder.edge(builder.declared(name), builder.declared(step.dest or name), [trigger, *conditions])


def _without_shortcut(steps: list[Any], trigger: str) -> list[Any]:
    """The library adds `to_X` from every state, which would make all reachable. The user's own `to_X` stay."""
    added = next((step for step in steps if not step.conditions and trigger.endswith(f"_{step.dest}")), None)
    return [step for step in steps if step is not added]


def _add_statemachine(builder: ModelBuilder, machine: Any) -> None:
    for state in machine.states:
        if getattr(state, "parallel", False) or list(getattr(state, "states", ())):
            raise not_flat(f"state {state.id!r} holds other states", builder.source.location())
        number = builder.state(state.id)
        if state.initial:
            builder.starts.append(number)
        if state.final:
            builder.final.add(number)
    for state in machine.states:
        for step in state.transitions:
            conditions = [_condition(builder, each.func, wanted=each.expected_value) for each in step.cond]
            conditions = [in_python(condition, _STATEMACHINE_OPERATORS, None) for condition in conditions]
            ends = builder.declared(state.id), builder.declared((step.target or state).id)
            for event in [str(event.id) for event in step.events] or [""]:
                builder.edge(*ends, [event, *conditions])


def _condition(builder: ModelBuilder, callback: Any, *, wanted: bool) -> str:
    callback = getattr(callback, "fget", callback)
    name = callback if isinstance(callback, str) else getattr(callback, "__name__", "<unnamed>")
    if name in ("<lambda>", "<unnamed>"):
        message = f"the condition {callback!r:.80} has no name under which it could be monitored"
        raise SourceError(message, builder.source.location(), "make it a named function")
    return name if wanted else f"not {name}" if name.isidentifier() else f"not ({name})"
