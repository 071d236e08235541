"""What the callbacks of a machine in Python may do to it, as far as their bytecode shows. None of them is run."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from types import CodeType, FunctionType
from typing import Any

from holdtrue.core import SourceError
from holdtrue.reach.charts.chart import (
    ANY_EVENT,
    Action,
    Assign,
    Chart,
    Condition,
    Maybe,
    Raise,
    Send,
    State,
    Transition,
)
from holdtrue.reach.charts.expressions import Expression, Opaque, Operation, Variable
from holdtrue.reach.formats.syntax import read_condition

_LIBRARIES = ("transitions", "statemachine")
_DISPATCHERS = frozenset({"send", "raise_", "trigger", "dispatch", "trigger_event"})
_LOADS = ("LOAD_ATTR", "LOAD_METHOD")
_MACHINES = ("self", "machine", "model")
_MUTATORS = frozenset(
    {"append", "extend", "insert", "pop", "popleft", "remove", "clear", "add", "discard", "update", "put", "set"}
)


@dataclass(slots=True)
class _Effects:
    names: set[str] = field(default_factory=set)  # the attributes and globals that it mentions
    strings: set[str] = field(default_factory=set)
    changes: set[str] = field(default_factory=set)
    own_changes: set[str] = field(default_factory=set)  # those that are attributes of the machine or its model
    computes_event: bool = False


class Callbacks:
    """`owners` are the objects or classes on which a callback that is given by name is looked up."""

    def __init__(
        self, chart: Chart, owners: Sequence[Any], events: Collection[str], state_attributes: set[str]
    ) -> None:
        self._chart, self._source, self._owners, self._events = chart, chart.source, owners, events
        self._state_attributes = state_attributes
        self._jumps: dict[str, State] = {}  # by the event that stands for setting the state
        self._known: dict[tuple[FunctionType, ...], _Effects] = {}

    def exists(self, callback: Any) -> bool:
        return not isinstance(callback, str) or any(self._named(callback))

    def condition(self, callback: Any, *, wanted: bool, is_expression: bool = False) -> Condition:
        """A condition goes by its name. It depends on the attributes that its code mentions."""
        function = getattr(callback, "fget", callback)
        name = function if isinstance(function, str) else getattr(function, "__name__", "<unnamed>")
        if name in ("<lambda>", "<unnamed>"):
            message = f"the condition {callback!r:.80} has no name under which it could be monitored"
            raise SourceError(message, self._source.location(), "make it a named function")
        if is_expression and isinstance(function, str):
            written = read_condition(name, "statemachine", self._source.location())
            text, expression = written.text, self._with_code(written.expression)
        else:
            text, expression = name, Opaque(name, frozenset({name, *self._effects(callback).names}))
        if wanted:
            return Condition(text, expression)
        text = f"not {text}" if text.isidentifier() else f"not ({text})"
        return Condition(text, Operation("not", (expression,), text))

    def _with_code(self, expression: Expression) -> Expression:
        match expression:
            case Variable(name) if read := self._effects(name).names:
                return Variable(name, frozenset(read))
            case Operation(symbol, operands, text):
                return Operation(symbol, tuple(map(self._with_code, operands)), text)
        return expression

    def events_of(self, callback: Any) -> list[str]:
        """List the events that a callback is, or may trigger. ANY_EVENT stands for one whose name is computed."""
        if (own := self._event_named(callback)) is not None:
            return [own]
        effects = self._effects(callback)
        dispatches = not effects.names.isdisjoint(_DISPATCHERS)
        found = effects.names.intersection(self._events)
        if dispatches or "getattr" in effects.names:
            prefixes = tuple(text for text in effects.strings if text.endswith("_"))  # as in "to_" + name
            found.update(event for event in self._events if event in effects.strings or event.startswith(prefixes))
        is_computed = effects.computes_event or (dispatches and not (found or effects.strings))
        return [*sorted(found), *[ANY_EVENT] * is_computed, *self._jumps_of(effects)]

    def _jumps_of(self, effects: _Effects) -> list[str]:
        """A callback may set the state without a transition: to one that it names, or else to any."""
        sets_state = "set_state" in effects.names or not effects.own_changes.isdisjoint(self._state_attributes)
        if not (sets_state or "to" in effects.names):
            return []
        states = [state for state in self._chart.states if state.parent and not state.is_history]
        named = [state for state in states if state.name in effects.strings or state.name in effects.names]
        jumps = {f"set_state({state.name})": state for state in named or states * sets_state}
        self._jumps |= jumps
        return list(jumps)

    def connect_jumps(self) -> None:
        """Add a transition for each state that the callbacks read so far may set."""
        for event, state in self._jumps.items():
            self._chart.internal_events.add(event)
            self._chart.connect(Transition(self._chart.root, [state], [event], internal=True))

    def changed_by(self, callback: Any) -> set[str]:
        return self._effects(callback).changes

    def actions(self, callbacks: Iterable[Any]) -> Iterator[Action]:
        for callback in callbacks:
            if (own := self._event_named(callback)) is not None:
                yield Raise(own)
                continue
            name = callback if isinstance(callback, str) else getattr(callback, "__name__", "a callback")
            effects = self._effects(callback)
            yield from map(Assign, sorted(effects.changes))
            for event in self.events_of(callback):
                is_queued = event == ANY_EVENT or "send" in effects.names  # and perhaps delayed
                guess = f"whether {name} triggers {'an event' if event == ANY_EVENT else event}"
                yield Maybe(guess, [Send(event, delayed=True)] if is_queued else [Raise(event)])
                yield from (
                    [Maybe(guess, [Raise(event)])]
                    if is_queued and "raise_" in effects.names and event != ANY_EVENT
                    else []
                )

    def _event_named(self, callback: Any) -> str | None:
        if isinstance(callback, partial):  # as `transitions` puts a trigger on a model
            event = getattr(getattr(callback.func, "__self__", None), "name", None)
            return next(
                (each for each in (*callback.args, event) if isinstance(each, str) and each in self._events), None
            )
        is_event = isinstance(callback, str) and callback in self._events and not any(self._named(callback))
        return str(callback) if is_event else None

    def _named(self, name: str) -> Iterator[FunctionType]:
        for owner in self._owners:
            yield from _functions_in(inspect.getattr_static(owner, name, None))

    def _effects(self, callback: Any) -> _Effects:
        """Follow the callback into the methods and functions that it names."""
        pending = list(self._named(callback) if isinstance(callback, str) else _functions_in(callback))
        if (key := tuple(pending)) in self._known:
            return self._known[key]
        effects = self._known[key] = _Effects()
        for function in pending:
            before = set(effects.names)
            _scan(function.__code__, effects)
            for name in sorted(effects.names - before):
                beside = _functions_in(function.__globals__.get(name))
                found = [*self._named(name), *(each for each in beside if each.__module__ == function.__module__)]
                pending += (each for each in found if each not in pending)
        return effects


def _functions_in(value: Any) -> Iterator[FunctionType]:
    """Yield the user's own function behind a method, a property, a partial or a decorator, if there is one."""
    for attribute in ("fget", "func", "__func__"):
        if isinstance(value, property | partial | staticmethod | classmethod) or inspect.ismethod(value):
            value = getattr(value, attribute, value)
    while isinstance(value, FunctionType):
        if (value.__module__ or "").partition(".")[0] not in _LIBRARIES:
            yield value
        value = getattr(value, "__wrapped__", None)


def _scan(code: CodeType, effects: _Effects) -> None:
    effects.names.update(code.co_names)
    loaded: list[str] = []  # the attributes and globals of the statement so far
    instructions = list(dis.get_instructions(code))
    for before, instruction, after in zip(instructions, instructions[1:], instructions[2:], strict=False):
        receiver = before.argval[-1] if isinstance(before.argval, tuple) and before.argval else before.argval
        if receiver in _MACHINES and instruction.opname == "STORE_ATTR":
            effects.own_changes.add(instruction.argval)
        elif receiver in _MACHINES and instruction.opname in _LOADS and instruction.argval in _DISPATCHERS:
            effects.computes_event |= after.opname != "LOAD_CONST"
    for instruction in instructions:
        operation, argument = instruction.opname, instruction.argval
        if operation in ("STORE_ATTR", "STORE_GLOBAL", "DELETE_ATTR"):
            effects.changes.add(argument)
        elif operation in ("STORE_SUBSCR", "DELETE_SUBSCR"):
            effects.changes.update(loaded)
        elif operation in (*_LOADS, "LOAD_GLOBAL"):
            effects.changes.update(loaded[-1:] if argument in _MUTATORS else ())
            loaded.append(argument)
        loaded = [] if operation.startswith(("STORE_", "POP_")) else loaded
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _scan(constant, effects)
        effects.strings.update(
            each for each in (constant if isinstance(constant, tuple) else [constant]) if isinstance(each, str)
        )
    if "setattr" in code.co_names:
        effects.changes |= effects.strings
