"""A chart beside the columns of a table: which events come from outside, and which names the machine changes itself."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

from holdtrue.expr import Or, joined
from holdtrue.reach.charts.chart import (
    ANY_EVENT,
    FAILURE,
    Action,
    Assign,
    Chart,
    Condition,
    If,
    MayFail,
    Raise,
    Send,
    State,
    Transition,
    actions_in,
)
from holdtrue.reach.charts.events import descriptors_of, representative
from holdtrue.reach.charts.expressions import (
    Constant,
    Expression,
    In,
    Known,
    Opaque,
    Variable,
    as_guard,
    atoms,
    leaves,
    simplified,
)
from holdtrue.reach.model.guards import Name, names_in
from holdtrue.reach.model.model import Part

_ACTIONS = attrgetter("actions")
_SYSTEM_VARIABLES = ("_event", "_sessionid", "_name", "_ioprocessors", "_x")


def possible_columns(chart: Chart) -> dict[str, None]:
    """List the names that the chart could read, except those of events that only a prefix matches."""
    names = [text for each in chart.transitions for text in (each.label, *map(_stem, each.events)) if text]
    actions = list(actions_in(block for state in chart.states for block in state.blocks()))
    for condition in {each.text: each for each in conditions_in(chart.transitions, actions)}.values():
        names += condition.text, *names_in(as_guard(condition.expression))
        names += (leaf.text for leaf in leaves(condition.expression) if isinstance(leaf, Variable))
    for action in actions:
        if isinstance(action, Assign) and action.value:
            names += (leaf.text for leaf in leaves(action.value) if isinstance(leaf, Variable))
    return dict.fromkeys(filter(None, names))


def conditions_in(transitions: Iterable[Transition], actions: Iterable[Action]) -> Iterator[Condition]:
    yield from (condition for transition in transitions for condition in transition.conditions)
    yield from (test for action in actions if isinstance(action, If) for test, _ in action.branches if test)


def overlaps(first: str, second: str) -> bool:
    """Tell whether a change to one of the two names can change the other, as with `pump` and `pump.on`."""
    return f"{first}.".startswith(f"{second}.") or second.startswith(f"{first}.")


def _stem(descriptor: str) -> str:
    return descriptor.removesuffix(".*").removeprefix(ANY_EVENT)


class Inputs:
    """`columns` is None if there are no values, and any event and any monitored value is then possible."""

    def __init__(self, chart: Chart, columns: Collection[str] | None) -> None:
        self.chart, self.columns = chart, columns
        self._parts: dict[tuple[str, bool], Part] = {}
        self._monitored: dict[str, bool] = {}
        self._standing: dict[str, str | None] = {}
        self._outside: dict[str, Sequence[Part] | None] = {ANY_EVENT: ()}
        self.outgoing: list[Sequence[Transition]] = [state.transitions for state in chart.states]
        if columns and chart.dialect == "drawing":
            self.outgoing = [list(map(self._as_named, transitions)) for transitions in self.outgoing]
        self.transitions = [transition for transitions in self.outgoing for transition in transitions]
        self.descriptors = dict.fromkeys(event for transition in self.transitions for event in transition.events)
        self.actions = [action for state in chart.states for action in self.actions_of(state)]
        self.conditions = list(conditions_in(self.transitions, self.actions))

    def _as_named(self, transition: Transition) -> Transition:
        """A label that equals a column's name is that name, however else it could be read."""
        label = transition.label
        if not label or label not in (self.columns or ()) or label in transition.events:
            return transition
        return replace(transition, events=(), conditions=[Condition(label, Variable(label))], actions=())

    def actions_of(self, state: State) -> Iterable[Action]:
        if not (state.on_entry or state.on_exit or state.initial or any(map(_ACTIONS, state.transitions))):
            return ()
        transitions = filter(None, [state.initial, *self.outgoing[state.number]])
        return actions_in([*state.on_entry, *state.on_exit, *(each.actions for each in transitions)])

    def has_column(self, name: str) -> bool:
        return self.columns is not None and name in self.columns

    # Events

    @cached_property
    def events_of(self) -> dict[str, list[str]]:
        """For each descriptor, the events to try that match it, its own first."""
        own = {descriptor: representative(descriptor, self.descriptors) for descriptor in self.descriptors}
        events = {descriptor: {event: None} for descriptor, event in own.items()}
        for event in own.values():
            for descriptor in filter(events.__contains__, descriptors_of(event)):
                events[descriptor][event] = None
        return {descriptor: list(matching) for descriptor, matching in events.items()}

    @cached_property
    def special_events(self) -> set[str]:
        """The events that are not simply a column of the same name: with more specific ones, or internal."""
        dotted = (name for name in (*self.descriptors, *(self.columns or ())) if "." in name.removesuffix(".*"))
        return {"True", "False", *self.chart.internal_events, *(name.partition(".")[0] for name in dotted)}

    def standing_for(self, event: str) -> str | None:
        """Give the event to try that has the same effect as this one, or None if no transition takes it."""
        if event not in self._standing:
            descriptor = next(filter(self.descriptors.__contains__, descriptors_of(event)), None)
            self._standing[event] = descriptor and representative(descriptor, self.descriptors)
        return self._standing[event]

    def made_by(self, state: State) -> Iterator[str]:
        """Yield the events that the machine itself may bring about in this state."""
        actions = list(self.actions_of(state))
        for action in actions:
            if isinstance(action, Raise | Send):
                yield action.event
            elif isinstance(action, MayFail):
                yield from action.events
        yield from (emission.event for emission in state.emissions)
        if any(each.may_fail for each in conditions_in(self.outgoing[state.number], actions)):
            yield FAILURE
        if state.kind == "final" and state.parent and state.parent.parent:
            yield f"done.state.{state.parent.name}"

    @cached_property
    def own_events(self) -> set[str]:
        """The events to try that the machine may bring about itself. ANY_EVENT is among them if it could be any."""
        states = self.chart.states
        if not (self.actions or any(each.may_fail for each in self.conditions)):
            states = [state for state in states if state.emissions or state.kind == "final"]
        made = {event for state in states for event in self.made_by(state)}
        return {event for each in made if (event := each if each == ANY_EVENT else self.standing_for(each))}

    def from_outside(self, event: str) -> Sequence[Part] | None:
        """Give what must be on for the event to come from outside, or None if it never does."""
        if event not in self._outside:
            self._outside[event] = self._from_outside(event)
        return self._outside[event]

    def _from_outside(self, event: str) -> Sequence[Part] | None:
        name = _stem(event)
        if names := self._event_columns.get(event):
            return [Part(name, joined(Or, map(Name, names)))]
        if event in self.chart.internal_events or f"{event}.".startswith("done.state."):
            return None
        if self.columns is not None and (event in self.own_events or ANY_EVENT in self.own_events):
            return None
        return [Part(name, Name(name))]

    @cached_property
    def _event_columns(self) -> dict[str, list[str]]:
        read = {name for each in self.conditions for name in self.names_read(each.expression)}
        columns = defaultdict(list)
        for column in self.columns or ():
            event = self.standing_for(column)
            if event and event != ANY_EVENT and (column == _stem(event) or column not in read):
                columns[event].append(column)
        return columns

    # Variables

    def names_read(self, expression: Expression) -> Iterator[str]:
        for leaf in leaves(expression):
            if isinstance(leaf, Variable):
                yield from (leaf.text, *leaf.reads)
            elif isinstance(leaf, Opaque):
                yield from (*leaf.names, *(self.chart.read_by_calls if leaf.calls else ()))

    def is_free(self, name: str) -> bool:
        """Tell whether the name may hold anything at any time, whatever the values say."""
        root, scripted = name.partition(".")[0], self.chart.scripted
        if root in _SYSTEM_VARIABLES:
            return not self.has_column(name)
        return root in scripted or ANY_EVENT in scripted or name == "In"

    @cached_property
    def variables(self) -> set[str]:
        """The names that a guard depends on and the machine assigns, and the declared constants beside them."""
        assignments = defaultdict(list)
        for action in self.actions:
            if isinstance(action, Assign):
                assignments[action.name.partition(".")[0]].append(action)
        pending = [atom for each in self.conditions for atom in atoms(each.expression)] if assignments else []
        found: set[str] = set()
        seen: set[str] = set()
        for expression in pending:
            names = set(self.names_read(expression))
            for name in names - seen:
                for each in assignments.get(name.partition(".")[0], ()):
                    if overlaps(name, each.name):
                        found.add(name)
                        pending += [each.value] if each.value else []
            seen |= names
        constants = {name for name in self.chart.data if not self.has_column(name) and self._declared(name)}
        for expression in pending:
            if (names := set(self.names_read(expression))) & found:
                found |= names & constants
        return {name for name in found if not self.is_free(name)}

    def is_given(self, name: str) -> bool:
        """Tell whether a row says what the variable holds, if only through a condition whose code reads it."""
        return self.has_column(name) or name not in self._read_directly

    @cached_property
    def _read_directly(self) -> set[str]:
        values = (action.value for action in self.actions if isinstance(action, Assign) and action.value)
        expressions = [*(each.expression for each in self.conditions), *values]
        return {leaf.text for each in expressions for leaf in leaves(each) if isinstance(leaf, Variable)}

    def first_value(self, name: str) -> Known:
        if self.is_given(name):
            return Variable(name)
        if name.partition(".")[0] in self.chart.data:
            return self._declared(name)
        return Variable(name) if self.columns is None else None

    def _declared(self, name: str) -> Constant | None:
        value = self.chart.data.get(name)
        value = value and simplified(value, {})
        return value if isinstance(value, Constant) else None

    def has_effect(self, transition: Transition) -> bool:
        """Tell whether a transition does more than keep its event from others, as one that only logs does not."""
        return self._changes(transition) or (self._failures_matter and self._may_fail(transition))

    def _changes(self, transition: Transition) -> bool:
        return bool(transition.targets) or any(map(self._is_felt, actions_in([transition.actions])))

    def _is_felt(self, action: Action) -> bool:
        if isinstance(action, Raise | Send):
            return action.event == ANY_EVENT or self.standing_for(action.event) is not None
        return isinstance(action, Assign) and any(overlaps(action.name, name) for name in self.variables)

    @staticmethod
    def _may_fail(transition: Transition) -> bool:
        actions = list(actions_in([transition.actions]))
        tests = conditions_in([transition], actions)
        return any(isinstance(each, MayFail) for each in actions) or any(each.may_fail for each in tests)

    @cached_property
    def _failures_matter(self) -> bool:
        raised = (event for action in self.actions if isinstance(action, MayFail) for event in action.events)
        failures = set(map(self.standing_for, {FAILURE, *raised})) - {None}
        return any(
            self._changes(each) and not failures.isdisjoint(self.events_taken(each)) for each in self.transitions
        )

    # Guards

    def is_monitored(self, expression: Expression) -> bool:
        """Tell whether the expression depends on monitored values alone, and so stays the same throughout a row."""
        if (known := self._monitored.get(expression.text)) is None:
            changes = (name in self.variables or self.is_free(name) for name in self.names_read(expression))
            known = not (any(isinstance(leaf, In) for leaf in leaves(expression)) or any(changes))
            self._monitored[expression.text] = known
        return known

    def is_monitored_condition(self, condition: Condition) -> bool:
        return self.is_monitored(condition.expression)

    def part(self, text: str, expression: Expression, holds: bool = True) -> Part:
        """Give the requirement that a monitored expression holds, or that it does not."""
        if (text, holds) not in self._parts:
            guard = Name(text) if self.has_column(text) else as_guard(expression)
            self._parts[text, holds] = Part(text, guard, holds)
        return self._parts[text, holds]

    def parts_of(self, transition: Transition, event: str | None) -> list[Part]:
        """List what the values must allow for the transition, leaving aside all that the machine decides."""
        outside = self.from_outside(event) if event else None
        conditions = filter(self.is_monitored_condition, transition.conditions)
        return [*(outside or ()), *(self.part(each.text, each.expression) for each in conditions)]

    def events_taken(self, transition: Transition) -> Sequence[str | None]:
        """List the events to try that match the transition, or just None if it needs none."""
        if len(transition.events) == 1:
            return self.events_of[transition.events[0]]
        return list(dict.fromkeys(event for each in transition.events for event in self.events_of[each])) or [None]
