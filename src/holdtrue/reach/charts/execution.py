"""Guards and executable content, on values that are constant, monitored or not known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple, assert_never

from holdtrue.reach.charts.chart import (
    ANY_EVENT,
    FAILURE,
    Action,
    Assign,
    Block,
    Condition,
    Emission,
    If,
    Maybe,
    MayFail,
    Raise,
    Send,
    State,
    Transition,
    actions_in,
)
from holdtrue.reach.charts.configurations import is_done
from holdtrue.reach.charts.expressions import (
    Constant,
    Expression,
    In,
    Known,
    Opaque,
    Operation,
    Variable,
    leaves,
    simplified,
)
from holdtrue.reach.charts.inputs import Inputs, overlaps
from holdtrue.reach.charts.slicing import Slice, Slicer
from holdtrue.reach.model.guards import FALSE, TRUE
from holdtrue.reach.model.model import Part

MOST_VALUES = 64  # of one variable. Further ones count as not known, so that a counter comes to an end
LONGEST_QUEUE = 64
_MOST_ROUNDS = 2  # of a loop


class Impossible(Exception):
    """The choices of this run lead to no step."""


class Unfollowed(Impossible):
    """The step may be possible, but the machine would have to remember too much, or no row at hand allows it."""


class _Failed(Exception):
    """An action has failed, which ends its block."""


class Sent(NamedTuple):
    event: str
    delayed: bool
    often: bool  # more than once, so that it is never used up


class Memory(NamedTuple):
    values: tuple[Known, ...]
    queue: tuple[str, ...] = ()  # the internal one
    sent: frozenset[Sent] = frozenset()  # the machine's own part of the external queue, in no order
    sent_any: bool = False


class Scope:
    """A slice of a chart, with the variables and events that matter in it.

    With `may_be_on`, only the steps are followed that some row at hand allows.
    """

    def __init__(self, inputs: Inputs, slicer: Slicer, part: Slice, may_be_on: Callable[[Part], bool] | None) -> None:
        self.inputs, self.regions, self.errands, self.exits = inputs, part.regions, part.errands, part.exits
        self.may_be_on = may_be_on
        kept = [slicer.footprints[region] for region in part.regions]
        self.variables = sorted(set().union(*(each.reads for each in kept)))
        self._heard = set().union(*(each.reacts_to for each in kept))
        self._values_seen: dict[str, set[Known]] = defaultdict(set)
        self._emissions: dict[State, list[Emission]] = {}
        self._relevance: dict[int, tuple[Block, list[bool]]] = {}
        self._listeners = defaultdict(list)
        for transition in inputs.transitions:
            for event in inputs.events_taken(transition) if transition.source.region in self.regions else ():
                self._listeners[event].append(transition.source)
        delayed = {each.event for each in inputs.actions if isinstance(each, Send) and each.delayed}
        self.timers = set(filter(self._is_timer, delayed))

    def first_memory(self) -> Memory:
        return Memory(tuple(map(self.inputs.first_value, self.variables)))

    def heard_as(self, event: str) -> str | None:
        """Give the event to try that stands for this one, or None if nothing in the slice reacts to it."""
        standing = self.inputs.standing_for(event)
        return standing if standing in self._heard else None

    def emissions(self, state: State) -> list[Emission]:
        if state not in self._emissions:
            own = [*state.emissions, *map(Emission, self.timers.intersection(_started_on_entry(state)))]
            heard = ((each, each.event if each.event == ANY_EVENT else self.heard_as(each.event)) for each in own)
            self._emissions[state] = [
                Emission(event, each.guess) for each, event in heard if event and state.region in self.regions
            ]
        return self._emissions[state]

    def _is_timer(self, event: str) -> bool:
        """A delayed event needs no memory if each state that takes it has just sent it."""
        listeners = self._listeners.get(self.inputs.standing_for(event), ()) if event != ANY_EVENT else ()
        return bool(listeners) and all(
            any(event in _started_on_entry(each) for each in listener.lineage()) for listener in listeners
        )

    def widened(self, name: str, value: Known) -> Known:
        seen = self._values_seen[name]
        if len(seen) < MOST_VALUES:
            seen.add(value)
        return value if value in seen else None

    def relevance(self, block: Block) -> list[bool]:
        """Tell for each action whether it can change what the slice does."""
        if id(block) not in self._relevance:
            self._relevance[id(block)] = block, list(map(self._matters, block))  # kept, so that its id is not reused
        return self._relevance[id(block)][1]

    def _matters(self, action: Action) -> bool:
        for each in actions_in([[action]]):
            match each:
                case Assign(name) if any(overlaps(name, variable) for variable in self.variables):
                    return True
                case Raise(event) if self.heard_as(event):
                    return True
                case Send(event, delayed) if event == ANY_EVENT or self.heard_as(event):
                    if not (delayed and event in self.timers):
                        return True
                case MayFail(_, events) if any(map(self.heard_as, events)):
                    return True
                case If(branches) if self.heard_as(FAILURE) and any(test and test.may_fail for test, _ in branches):
                    return True
        return False


def _started_on_entry(state: State) -> list[str]:
    return [each.event for block in state.on_entry for each in block if isinstance(each, Send) and each.delayed]


class Trail(NamedTuple):
    """What the runs of one step hand on to the next."""

    choices: list[list[int]]  # each choice that is fixed, with the number of its options
    passed: dict[Hashable, bool]  # the points that some run went on from, and whether it had made a guess


class Execution:
    """One run of a step."""

    def __init__(self, scope: Scope, active: Iterable[State], memory: Memory, trail: Trail) -> None:
        self.scope, self._inputs = scope, scope.inputs
        self.active = set(active)
        self.queue, self._sent, self._sent_any = list(memory.queue), memory.sent, memory.sent_any
        self._values = dict(zip(scope.variables, memory.values, strict=True))
        self._choices, self._passed = trail
        self._made = self._merged = 0
        self._decided: dict[str, bool] = {}
        self.tests = 0  # of guards
        self.parts: list[Part] = []
        self.guesses: list[str] = []

    def memory(self) -> Memory:
        return Memory(tuple(self._values.values()), tuple(self.queue), self._sent, self._sent_any)

    def choose(self, options: int) -> int:
        if options == 1:
            return 0
        if self._made == len(self._choices):
            self._choices.append([0, options])
        self._made += 1
        return self._choices[self._made - 1][0]

    def merge(self, place: object) -> None:
        """End this run if an earlier one stood here just as it does. Else idle guesses would multiply."""
        if self._made > self._merged and self._made == len(self._choices):
            point = id(place), self.progress(), self.memory(), *self.parts
            if point in self._passed and self._passed[point] <= bool(self.guesses):
                raise Impossible
            self._passed[point] = bool(self.guesses)
        self._merged = self._made

    def progress(self) -> Hashable:
        """Give what else decides how the run goes on."""
        raise NotImplementedError

    def guess(self, about: str) -> None:
        if about not in self.guesses:
            self.guesses.append(about)

    def _require(self, part: Part) -> None:
        self.parts.append(part)
        if self.scope.may_be_on and not self.scope.may_be_on(part):
            raise Unfollowed("only what the values allow was explored")

    # The external queue

    def accept_from_outside(self, event: str) -> None:
        for part in self._inputs.from_outside(event) or ():
            self._require(part)
        if self._inputs.columns is None and event != ANY_EVENT and event in self._inputs.own_events:
            self.guess(f"that {event}, which the machine makes itself, also comes from outside")

    def deliver(self, event: str, timers: Collection[str]) -> None:
        """Time is not modelled, so it is a guess that one of several timers is the first."""
        sent = min((each for each in self._sent if each.event == event), default=None)
        if sent and sent.often:
            self.guess(f"how often {event} was sent")
        elif sent:
            self._sent -= {sent}
        if sent and sent.delayed and self._inputs.chart.cancels:
            self.guess(f"that {event} was not cancelled")
        rivals = {*timers, *(each.event for each in self._sent)} - {event}
        if rivals and (not sent or sent.delayed):
            self.guess(f"that {event} comes before {min(rivals)}")

    def check_turn(self, event: str) -> None:
        if waiting := {each.event for each in self._sent if not each.delayed} - {event}:
            self.guess(f"that {event} comes before {min(waiting)}")

    # Guards

    def allows(self, transition: Transition) -> bool:
        return all(map(self._passes, transition.conditions))

    def _passes(self, condition: Condition) -> bool:
        self.tests += 1
        if self._inputs.is_monitored_condition(condition):
            holds = self._monitored(condition.text, condition.expression)
        else:
            holds = self._holds(condition.expression)
        failure = None if holds or not condition.may_fail else self.scope.heard_as(FAILURE)
        if failure and failure not in self.queue and self.choose(2):
            self.guess(f"that {condition.text} fails with an error")
            self.queue.append(failure)
        return holds

    def _holds(self, expression: Expression) -> bool:
        match expression:
            case In(name, done) if state := self._inputs.chart.get(name):
                return is_done(state, self.active) if done else state in self.active
            case _ if self._inputs.is_monitored(expression):
                return self._monitored(expression.text, expression)
            case Operation("not", (operand,)):
                return not self._holds(operand)
            case Operation("and" | "or" as symbol, operands):
                return (all if symbol == "and" else any)(map(self._holds, operands))
        if (rest := self._evaluated(expression)) is not None:
            return bool(rest.value) if isinstance(rest, Constant) else self._monitored(rest.text, rest)
        holds = not self.choose(2)
        self.guess(f"that {expression.text} {'holds' if holds else 'does not hold'}")
        return holds

    def _monitored(self, text: str, expression: Expression) -> bool:
        if text not in self._decided:
            guard = self._inputs.part(text, expression).guard
            if guard in (TRUE, FALSE):
                return guard == TRUE
            self._decided[text] = not self.choose(2)
            self._require(self._inputs.part(text, expression, self._decided[text]))
        return self._decided[text]

    def _evaluated(self, expression: Expression) -> Expression | None:
        """Give what is left to the monitored values, or None if something in it is not known."""
        for leaf in leaves(expression):
            names = list(self._inputs.names_read(leaf))
            if isinstance(leaf, In) or any(map(self._inputs.is_free, names)):
                return None
            hidden = names if isinstance(leaf, Opaque) else names[1:]  # read by code, so no value can be put in
            if any(self._values.get(n, Variable(n)) != Variable(n) for n in hidden):
                return None
        return simplified(expression, self._values)

    # Executable content

    def run(self, state: State, blocks: Iterable[Block]) -> None:
        for block in blocks:
            if block and state.region in self.scope.regions:
                with suppress(_Failed):
                    self.execute(block)
                self.merge(block)

    def execute(self, block: Block, more_follows: bool = False) -> None:
        relevant = self.scope.relevance(block)
        if not (more_follows or any(relevant)):
            return
        for index, action in enumerate(block):
            follows = more_follows or any(relevant[index + 1 :])
            if relevant[index] or (follows and any(isinstance(each, MayFail) for each in actions_in([[action]]))):
                self._perform(action, follows)

    def _perform(self, action: Action, more_follows: bool) -> None:
        match action:
            case Raise(event):
                self.raise_event(event)
            case Send(event, delayed):
                self._send(event, delayed)
            case Assign(name, value):
                self._assign(name, value)
            case If(branches):
                chosen = next((block for test, block in branches if test is None or self._passes(test)), ())
                self.execute(chosen, more_follows)
            case Maybe():
                self._perhaps(action, more_follows)
            case MayFail(guess, events):
                if choice := self.choose(len(events) + 1):
                    self.guess(guess)
                    self.raise_event(events[choice - 1])
                    raise _Failed
            case _:
                assert_never(action)

    def raise_event(self, event: str) -> None:
        self.queue += filter(None, [self.scope.heard_as(event)])
        if len(self.queue) > LONGEST_QUEUE:
            raise Unfollowed(f"more than {LONGEST_QUEUE} raised events may wait at once")

    def _send(self, event: str, delayed: bool) -> None:
        if event == ANY_EVENT:
            self._sent_any = True
        elif heard := self.scope.heard_as(event):
            once, often = Sent(heard, delayed, False), Sent(heard, delayed, True)
            self._sent = self._sent - {once} | {often if once in self._sent or often in self._sent else once}

    def _assign(self, name: str, value: Expression | None) -> None:
        result = (
            Constant(holds := self._holds(value), str(holds))
            if isinstance(value, In)
            else value and self._evaluated(value)
        )
        is_monitored = isinstance(result, Variable) and self._inputs.has_column(result.text)
        known = (
            result
            if isinstance(result, Constant | Variable) and (is_monitored or isinstance(result, Constant))
            else None
        )
        for variable in self._values:
            if overlaps(name, variable):
                self._values[variable] = self.scope.widened(name, known) if variable == name else None

    def _perhaps(self, action: Maybe, more_follows: bool) -> None:
        self.guess(action.guess)
        for _ in range(_MOST_ROUNDS if action.repeats else 1):
            if self.choose(2):
                return
            self.execute(action.block, more_follows or action.repeats)
        if action.repeats and self.choose(2):
            self._repeat(list(actions_in([action.block])))

    def _repeat(self, actions: Sequence[Action]) -> None:
        """Allow for all that any number of further rounds could do."""
        for action in actions:
            match action:
                case Raise(event) if self.scope.heard_as(event):
                    raise Unfollowed("a loop may raise any number of events")
                case Send():
                    self._send(action.event, action.delayed)
                    self._send(action.event, action.delayed)
                case Assign(name):
                    self._assign(name, None)
        for action in actions:
            if isinstance(action, MayFail):
                self._perform(action, more_follows=True)
