"""A statechart, whatever it was written in. The words are those of SCXML: https://www.w3.org/TR/scxml/."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias
from unicodedata import normalize

from holdtrue.core import MODEL_SIZE, NESTING, Location, SourceError, UsageError, name_hint
from holdtrue.reach.charts.expressions import Expression, Operation
from holdtrue.reach.model.model import Source, conjunction, state_name

STATE_NESTING = NESTING.at_most(100)  # so that the tree of states may be walked by recursion
ANY_EVENT = "*"
FAILURE = "error.execution"

Kind: TypeAlias = Literal["state", "parallel", "final", "choice", "history", "deep history"]
# In a drawing, the transitions of one state are alternatives, and one without an event may wait.
Dialect: TypeAlias = Literal["scxml", "xstate", "pytransitions", "drawing"]


@dataclass(frozen=True, slots=True, eq=False)
class Condition:
    text: str  # as a report shows it
    expression: Expression
    may_fail: bool = False  # it then counts as false, and raises FAILURE


@dataclass(frozen=True, slots=True)
class Raise:
    event: str


@dataclass(frozen=True, slots=True)
class Send:
    """An event for the machine's own external queue. ANY_EVENT stands for one whose name is computed."""

    event: str
    delayed: bool = False


@dataclass(frozen=True, slots=True)
class Assign:
    name: str
    value: Expression | None = None  # None if it cannot be told


@dataclass(frozen=True, slots=True)
class If:
    branches: Sequence[tuple[Condition | None, Block]]


@dataclass(frozen=True, slots=True)
class Maybe:
    """Actions that code of the user's may or may not take, or with `repeats` may take many times."""

    guess: str
    block: Block
    repeats: bool = False


@dataclass(frozen=True, slots=True)
class MayFail:
    """A point at which one of these events may be raised, and the rest of the block left out."""

    guess: str
    events: Sequence[str] = (FAILURE,)


Action: TypeAlias = Raise | Send | Assign | If | Maybe | MayFail
Block: TypeAlias = Sequence[Action]


@dataclass(frozen=True, slots=True)
class Emission:
    """An event that a timer or a service may bring while a state is active."""

    event: str
    guess: str | None = None  # None for a timer, which is sure to expire


@dataclass(slots=True, eq=False)
class Transition:
    source: State
    targets: Sequence[State]
    events: Sequence[str] = ()  # descriptors: `a` is that event, `a.*` also takes `a.b`, and `*` takes all
    conditions: Sequence[Condition] = ()
    actions: Block = ()
    line: int | None = None
    internal: bool = False  # it does not leave its source, if its targets lie within
    label: str | None = None  # in a drawing, the whole text at the arrow
    joins: Sequence[State] = ()  # the further sources of a join, for pictures. Its conditions already ask for them

    def caption(self, event: str | None = None) -> str:
        """Give the label as written, or else the event, by default all of them, and the conditions."""
        if self.label is not None:
            return self.label
        events = " or ".join(each.removesuffix(".*") for each in ([event] if event else self.events))
        parts = list(filter(None, [events.removeprefix(ANY_EVENT), *(each.text for each in self.conditions)]))
        return conjunction(parts)

    def joint_condition(self) -> tuple[str, Expression]:
        """Give the text and the expression of all the conditions together."""
        expressions = tuple(each.expression for each in self.conditions)
        text = conjunction([each.text for each in self.conditions])
        return text, expressions[0] if len(expressions) == 1 else Operation("and", expressions, text)


@dataclass(slots=True, eq=False)
class State:
    name: str
    parent: State | None
    line: int | None = None
    kind: Kind = "state"
    children: Sequence[State] = ()  # without the history states
    histories: Sequence[State] = ()
    transitions: list[Transition] = field(default_factory=list)
    initial: Transition | None = None  # of a compound state, or the default of a history state
    on_entry: Sequence[Block] = ()
    on_exit: Sequence[Block] = ()
    emissions: Sequence[Emission] = ()
    bad: bool = False
    end: Literal["active", "done"] | None = None  # when the machine may end here, if this is no final state at the top
    hidden: bool = False  # a reader made it up, and reports leave it out
    # States are numbered in document order, so the descendants of one are those up to its `last`.
    number: int = 0
    last: int = 0
    region: State = field(init=False, repr=False)  # the innermost region that holds it, or else the root

    def holds(self, other: State) -> bool:
        """Tell whether `other` is a proper descendant."""
        return self.number < other.number <= self.last

    def lineage(self) -> Iterator[State]:
        """Yield the state and then its ancestors, up to the root."""
        state: State | None = self
        while state:
            yield state
            state = state.parent

    @property
    def is_history(self) -> bool:
        return self.kind in ("history", "deep history")

    @property
    def is_region(self) -> bool:
        return self.parent is not None and self.parent.kind == "parallel" and not self.is_history

    @property
    def default_targets(self) -> Sequence[State]:
        return self.initial.targets if self.initial else self.children[:1]

    def blocks(self) -> Iterator[Block]:
        """Yield all the executable content of the state and its transitions."""
        yield from (*self.on_entry, *self.on_exit)
        yield from (each.actions for each in (self.initial, *self.transitions) if each and each.actions)


@dataclass(frozen=True, slots=True)
class Combination:
    """One state, or several that are active together."""

    name: str
    states: tuple[State, ...]


@dataclass(eq=False)
class Chart:
    """A reader adds states and transitions, and then calls `finish`."""

    source: Source
    dialect: Dialect
    root: State = field(default_factory=lambda: State("", None, hidden=True))
    named: dict[str, State] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)  # by number, from the root on
    has_start: bool = True
    guessed_start: bool = False  # none is marked, but only one state could be meant
    data: dict[str, Expression | None] = field(default_factory=dict)  # first values; None where one is not known
    scripted: set[str] = field(default_factory=set)  # names that code may change at any time
    read_by_calls: set[str] = field(default_factory=set)  # names that a call in a guard may read
    internal_events: set[str] = field(default_factory=set)  # those that nothing outside can send
    cancels: bool = False  # an event that was sent may be withdrawn
    warnings: list[str] = field(default_factory=list)
    _size: int = 0
    _most_parts: int = field(default_factory=lambda: MODEL_SIZE.value)

    def add(self, name: str, parent: State, line: int | None = None, kind: Kind = "state") -> State:
        if (key := _key(name)) in self.named:
            raise SourceError(f"there is already a state {name!r}", self.source.location(line))
        self.grow(line)
        self.named[key] = state = State(name, parent, line, kind)
        return state

    def add_hidden(self, about: str, parent: State, line: int | None = None, kind: Kind = "state") -> State:
        state = self.add(f"{about} #{len(self.named)}", parent, line, kind)
        state.hidden = True
        return state

    def connect(self, transition: Transition) -> Transition:
        self.grow(transition.line)
        transition.source.transitions.append(transition)
        return transition

    def grow(self, line: int | None) -> None:
        self._size += 1
        if self._size > self._most_parts:
            raise MODEL_SIZE.passed_by("the model", self.source.location(line))

    def get(self, name: str) -> State | None:
        return self.named.get(_key(name))

    def declared(self, name: str, line: int | None = None) -> State:
        """Find a state, in a place where a new name can only be a mistake."""
        if (state := self.get(name)) is None:
            hint = name_hint(name, self._own_names(), "states")
            raise SourceError(f"there is no state {name!r}", self.source.place(line, name), hint)
        return state

    def finish(self) -> Chart:
        """Put the states under their parents, and number them. It may be called again after a change."""
        members: dict[State | None, list[State]] = {}
        for state in self.named.values():
            members.setdefault(state.parent, []).append(state)
        self.states, deepest = [], STATE_NESTING.value

        def visit(state: State, depth: int) -> None:
            if depth > deepest:
                raise STATE_NESTING.passed_by("the statechart", self.source.location(state.line))
            state.number = len(self.states)
            state.region = state if state.is_region or not state.parent else state.parent.region
            self.states.append(state)
            if inner := members.get(state):
                state.children = [each for each in inner if not each.is_history]
                state.histories = [each for each in inner if each.is_history]
                for each in inner:
                    visit(each, depth + 1)
            state.last = len(self.states) - 1

        visit(self.root, 0)
        return self

    def check_targets(self) -> Chart:
        """Refuse what no configuration could satisfy, and a history state that has nothing to remember."""
        for state in self.states:
            if state.is_history and not (state.parent and state.parent.children):
                raise SourceError(f"the history {state.name!r} has no states to remember", self.location_of(state))
            for each in filter(None, (state.initial, *state.transitions)):
                if len(each.targets) > 1 and (problem := _exclusion(each.targets)):
                    raise SourceError(problem, self.source.location(each.line))
            home = state.parent if state.is_history else state
            for target in state.initial.targets if state.initial and home else ():
                if not (home and home.holds(target)) or (target.is_history and target.parent is state.parent):
                    message = f"{state.name!r} cannot start in {target.name!r}, which is not one of its states"
                    raise SourceError(message, self.location_of(state))
        return self

    def location_of(self, state: State) -> Location | None:
        return self.source.location(state.line)

    @cached_property
    def transitions(self) -> list[Transition]:
        return [transition for state in self.states for transition in state.transitions]

    @cached_property
    def own_states(self) -> list[State]:
        """The states that the user wrote, and that the machine can be in."""
        return [state for state in self.states if not (state.hidden or state.is_history)]

    def combination(self, given: object, place: Location | None = None) -> Combination:
        """Find the states in a name such as `ajar`, `door.ajar` or `ajar & moving`."""
        name, place = state_name(given), place or self.source.location()
        words = [name] if self._find(name) else [word.strip() for word in name.replace(",", "&").split("&")]
        states: dict[State, None] = {}
        for word in words:
            if (state := self._find(word)) is None:
                raise UsageError(
                    f"the model has no state {word!r}", place, name_hint(word, self._own_names(), "states")
                )
            if state.is_history:
                raise UsageError(f"{word!r} is a history state, in which the machine never stays", place)
            states[state] = None
        if problem := _exclusion(list(states)):
            raise UsageError(problem, place, "a combination takes its states from different regions")
        return Combination(" & ".join(state.name for state in states), tuple(states))

    def _find(self, name: str) -> State | None:
        if (state := self.get(name)) is None and ("." in name or "/" in name):
            wanted = name.replace("/", ".")
            found = [each for each in self.own_states if f".{_dotted(each)}".endswith(f".{wanted}")]
            return found[0] if len(found) == 1 else None
        return state

    def _own_names(self) -> list[str]:
        return [state.name for state in self.named.values() if not state.hidden]


def _key(name: str) -> str:
    """An accent may be typed apart from its letter."""
    return name if name.isascii() else normalize("NFC", name)


def _dotted(state: State) -> str:
    return ".".join(each.name.rpartition(".")[2] for each in reversed(list(state.lineage())) if not each.hidden)


def common_ancestor(states: Sequence[State]) -> State:
    """Find the innermost state that is or holds each of them."""
    return next(each for each in states[0].lineage() if all(each is other or each.holds(other) for other in states))


def _exclusion(states: Sequence[State]) -> str | None:
    entered: dict[State, State] = {}  # for each compound state, the first of `states` within it
    through: dict[State, State] = {}
    for state in states:
        for each in state.lineage():
            if each.parent and each.parent.kind != "parallel":
                first = entered.setdefault(each.parent, state)
                if through.setdefault(each.parent, each) is not each:
                    return f"{first.name!r} and {state.name!r} are never active together"
    return None


def actions_in(blocks: Iterable[Block]) -> Iterator[Action]:
    """Yield every action, also those within others."""
    for block in blocks:
        for action in block:
            yield action
            if isinstance(action, If):
                yield from actions_in(branch for _, branch in action.branches)
            elif isinstance(action, Maybe):
                yield from actions_in([action.block])


@dataclass(frozen=True, slots=True)
class Statechart:
    """A chart, with the user's choice of bad states and start."""

    chart: Chart
    bad: Sequence[Combination]  # sorted by name
    start: Combination | None = None

    @property
    def source(self) -> Source:
        return self.chart.source

    @property
    def warnings(self) -> list[str]:
        guessed = self.chart.root.default_targets[0].name if self.chart.guessed_start and not self.start else None
        note = f"no start is marked, so it is taken to be {guessed!r}, the one state that no arrow enters"
        return [*self.chart.warnings, *[note] * bool(guessed)]
