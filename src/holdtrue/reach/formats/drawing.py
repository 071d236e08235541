"""What Mermaid and PlantUML have in common: boxes, arrows and `[*]`, and the statechart that they stand for."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from holdtrue.core import SourceError
from holdtrue.reach.charts.chart import STATE_NESTING, Chart, Condition, Kind, Send, State, Transition
from holdtrue.reach.charts.expressions import In, Opaque, Operation, Variable, leaves
from holdtrue.reach.formats.forks import connect_forks
from holdtrue.reach.formats.uml_labels import NO_EVENTS, UmlLabel, Vocabulary, read_label
from holdtrue.reach.model.model import Source

EDGE_OF_DIAGRAM = "[*]"
_KINDS: dict[str, Kind] = {"choice": "choice", "end": "final", "history": "history", "history*": "deep history"}
_BEHAVIOUR = re.compile(r"(?is)(?:on\s*)?(entry|enter|entering|exit|leaving|do)\s*[/:](.*)")


@dataclass(slots=True, eq=False)
class _Box:
    """A composite state. Each of its regions is a hidden state, which is dissolved again if it is the only one."""

    state: State
    regions: list[State]


@dataclass(slots=True)
class Drawing:
    source: Source
    chart: Chart = field(init=False)
    _bars: list[State] = field(default_factory=list)  # forks and joins, which look alike and are told apart by arrows
    _open: list[_Box] = field(default_factory=list)
    _boxes: dict[State, _Box] = field(default_factory=dict)
    _placed: set[State] = field(default_factory=set)  # by a declaration, which no mention overrides
    _starts: dict[State, list[tuple[State, str, int]]] = field(default_factory=lambda: defaultdict(list))
    _ends: list[tuple[State, str]] = field(default_factory=list)
    _specials: dict[tuple[State, Kind], State] = field(default_factory=dict)
    _descriptions: list[tuple[State, str, int]] = field(default_factory=list)
    _labels: dict[str, UmlLabel] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.chart = Chart(self.source, "drawing")
        self._open.append(top := _Box(self.chart.root, [self.chart.root]))
        self._boxes[self.chart.root] = top

    @property
    def scope(self) -> State:
        return self._open[-1].regions[-1]

    def mention(self, name: str, line: int, *, moves: bool = False) -> State:
        """Find or add a state. With `moves`, one that was never declared goes where it is mentioned."""
        state = self.chart.named.get(name) or self.chart.get(name) or self.chart.add(name, self.scope, line)
        if moves and len(self._open) > 1 and state not in self._placed:
            self._move(state)
        return state

    def declare(self, name: str, line: int) -> State:
        """Find or add a state, and put it into the box that is open."""
        state = self.mention(name, line, moves=True)
        if len(self._open) > 1:
            self._placed.add(state)
        return state

    def _move(self, state: State) -> None:
        if state not in self.scope.lineage():
            state.parent = self.scope

    def open(self, state: State, line: int) -> None:
        STATE_NESTING.check(2 * len(self._open), "the diagram", self.source.location(line))
        self._placed.add(state)
        self._open.append(self._box(state, line))

    def _box(self, state: State, line: int) -> _Box:
        if state not in self._boxes:
            self._boxes[state] = _Box(state, [self.chart.add_hidden("region", state, line)])
        return self._boxes[state]

    def next_region(self, line: int) -> None:
        box = self._open[-1]
        if box.state is self.chart.root:
            raise SourceError("regions must lie within a state", self.source.location(line), "write state NAME { ... }")
        box.regions.append(self.chart.add_hidden("region", box.state, line))

    def close(self, line: int) -> None:
        if len(self._open) == 1:
            raise SourceError("this '}' closes nothing", self.source.location(line))
        self._open.pop()

    def history(self, owner: State | None, line: int, *, deep: bool) -> State:
        """Give the history state of `owner`, or else of the region that is open."""
        parent = owner or self.scope
        if parent is self.chart.root:
            raise SourceError("a history state must lie within a state", self.source.location(line))
        return self._special(parent, "deep history" if deep else "history", "[H*]" if deep else "[H]", line)

    def _special(self, parent: State, kind: Kind, about: str, line: int) -> State:
        if (parent, kind) not in self._specials:
            self._specials[parent, kind] = self.chart.add_hidden(about, parent, line, kind)
        return self._specials[parent, kind]

    def arrow(self, tail: State | None, head: State | None, label: str, line: int) -> None:
        """An end that is None is the `[*]` of the region that is open."""
        if tail and head:
            self.chart.connect(Transition(tail, [head], line=line, label=label))
        elif head:
            self._starts[self.scope].append((head, label, line))
        elif tail and self.scope is self.chart.root:
            self._ends.append((tail, label))
        elif tail:
            self.arrow(tail, self._special(self.scope, "final", EDGE_OF_DIAGRAM, line), label, line)

    def mark(self, state: State, stereotype: str, line: int) -> None:
        """Apply a stereotype such as `choice`. One that is not known only changes the state's looks."""
        state.kind = _KINDS.get(stereotype, state.kind)
        state.bad |= stereotype == "bad"
        if stereotype == "start":
            self.arrow(None, state, "", line)
        elif stereotype in ("fork", "join"):
            self._bars.append(state)

    def describe(self, state: State, text: str, line: int) -> None:
        if "/" in text or ":" in text:
            self._descriptions.append((state, text.strip(), line))

    def finished(self) -> Chart:
        if len(self._open) > 1:
            state = self._open[-1].state
            raise SourceError(f"the state {state.name!r} is never closed", self.chart.location_of(state), "add '}'")
        self._settle_regions()
        self._add_starts()
        self._read_labels()
        if self._bars:
            connect_forks(self.chart, self._bars)
        for state in self.chart.states:
            if state.is_history and state.transitions:
                state.initial, state.transitions = state.transitions[0], []
        for tail, label in self._ends:
            tail.end = "done" if not label and _can_finish(tail) and tail.end != "active" else "active"
        return self.chart.check_targets()

    def _settle_regions(self) -> None:
        chart = self.chart
        if len(self._boxes) > 1:
            used = {state.parent for state in chart.named.values()}
            dissolved: dict[State | None, State] = {}
            for box in list(self._boxes.values())[1:]:
                regions = [region for region in box.regions if region in used]
                box.state.kind = "parallel" if len(regions) > 1 else box.state.kind
                dissolved |= {each: box.state for each in box.regions if len(regions) < 2 or each not in regions}
            chart.named = {key: state for key, state in chart.named.items() if state not in dissolved}
            for state in chart.named.values():
                state.parent = dissolved.get(state.parent, state.parent)
            for region in [each for each in self._starts if each in dissolved]:
                self._starts[dissolved[region]] += self._starts.pop(region)
        chart.finish()

    def _add_starts(self) -> None:
        chart, changed = self.chart, False
        for state in [each for each in chart.states if each.children and each.kind != "parallel"]:
            starts = self._starts.get(state) or self._unmarked_starts(state)
            if len({head for head, _, _ in starts}) == 1 and state.holds(head := starts[0][0]):
                action = starts[0][1].partition("/")[2]
                state.initial = Transition(state, [head], line=starts[0][2], label=f"/{action}" if action else "")
            elif starts:
                choice = chart.add_hidden(EDGE_OF_DIAGRAM, state, starts[0][2], "choice")
                state.initial, changed = Transition(state, [choice]), True
                for head, label, line in starts:
                    chart.connect(Transition(choice, [head], line=line, label=label))
        if changed:
            chart.finish()

    def _unmarked_starts(self, parent: State) -> list[tuple[State, str, int]]:
        """Without a `[*]`, a start is a state that no arrow from beside it enters. The top must have just one."""
        inner = parent.children
        entered = {each for state in inner for transition in state.transitions for each in transition.targets}
        sources = [state for state in inner if state not in entered and state.kind != "final"]
        if parent is self.chart.root:
            arrows = (each for state in self.chart.states for each in state.transitions)
            from_outside = {box for each in arrows for box in each.targets[0].lineage() if not box.holds(each.source)}
            sources = [state for state in sources if state not in from_outside] or sources
            self.chart.has_start = len(sources) == 1
            if not self.chart.has_start:
                return []
            self.chart.guessed_start = True
        return [(state, "", state.line or 0) for state in sources or inner[:1]]

    def _label(self, text: str, line: int | None) -> UmlLabel:
        if text not in self._labels:
            self._labels[text] = read_label(text, self.source.location(line))
        return self._labels[text]

    def _read_labels(self) -> None:
        arrows = [each for state in self.chart.states for each in (state.initial, *state.transitions) if each]
        composite = []  # of more than a name
        for arrow in arrows:
            if (text := arrow.label or "").isidentifier() and text.lower() not in NO_EVENTS:
                arrow.events = (text,)
            elif text:
                composite.append((arrow, label := self._label(text, arrow.line)))
                arrow.events, arrow.conditions = label.events, label.conditions
        otherwise = {arrow for arrow, label in composite if label.is_else}
        sources = {arrow.source for arrow in otherwise}
        for state in self.chart.states:
            if state.kind == "choice" or state.children or state in sources:
                self._complete_guards(state, otherwise)
        acting = [(arrow, label.action) for arrow, label in composite if label.action]
        if acting or self._descriptions:
            self._read_actions(arrows, acting)

    def _complete_guards(self, state: State, with_else: set[Transition]) -> None:
        others = [each for each in state.transitions if each not in with_else]
        otherwise = [each for each in state.transitions if each in with_else]
        # Nothing waits at a choice, nor beside a bare `else` with no guard to negate, so a name there is a guard.
        bare_else = any(not each.events for each in otherwise) and not any(each.conditions for each in others)
        for each in others if state.kind == "choice" or bare_else else ():
            names = [] if state.hidden else [Condition(event, Variable(event)) for event in each.events]
            each.conditions, each.events = [*([_any_of(names)] if names else []), *each.conditions], ()
        for each in otherwise:
            rivals = [
                Condition(*other.joint_condition()) for other in others if other.conditions and _meet(each, other)
            ]
            unless = [
                Operation("not", (any_rival.expression,), f"not ({any_rival.text})")
                for any_rival in map(_any_of, filter(None, [rivals]))
            ]
            each.conditions = [*each.conditions, *(Condition(guard.text, guard) for guard in unless)]
        for each in state.transitions:
            if not each.label and _can_finish(state):  # UML's completion transition
                each.conditions = [Condition(f"{state.name} is done", In(state.name, True, f"{state.name} is done"))]

    def _read_actions(self, arrows: Sequence[Transition], acting: Sequence[tuple[Transition, str]]) -> None:
        operands = (leaf for each in arrows for condition in each.conditions for leaf in leaves(condition.expression))
        names = (name for leaf in operands for name in (leaf.names if isinstance(leaf, Opaque) else [leaf.text]))
        has_regions = bool(self._bars) or any(state.kind == "parallel" for state in self.chart.states)
        words = Vocabulary(
            {event for each in arrows for event in each.events}, {n.partition(".")[0] for n in names}, has_regions
        )
        for arrow, action in acting:
            arrow.actions = words.actions(action, self.source.location(arrow.line))
        for state, text, line in self._descriptions:
            for each in text.split("\n"):
                self._add_behaviour(state, each.strip(), line, words)

    def _add_behaviour(self, state: State, text: str, line: int, words: Vocabulary) -> None:
        """Read `entry / action`, or an internal transition. Any other description is only for people."""
        place = self.source.location(line)
        if behaviour := _BEHAVIOUR.fullmatch(text):
            block = words.actions(behaviour[2], place)
            if behaviour[1].lower() in ("exit", "leaving"):
                state.on_exit = [*state.on_exit, block]
            else:
                state.on_entry = [*state.on_entry, block]
            if behaviour[1].lower() == "do" and block:  # an activity goes on for as long as the state lasts
                self.chart.connect(Transition(state, [], actions=block, line=line, label=text))
            return
        label = read_label(re.sub(r"^(?:on|event)\s+", "", text), place)
        if label.events == ["comment"]:
            return
        block = [*map(Send, label.events)] if label.action == "defer" else words.actions(label.action, place)
        above = (each for ancestor in list(state.lineage())[1:] for each in ancestor.transitions)
        matters = any(getattr(action, "name", "").partition(".")[0] in {"", *words.variables} for action in block)
        if matters or (label.action and any(set(label.events) & set(each.events) for each in above)):
            self.chart.connect(Transition(state, [], label.events, label.conditions, block, line, label=text))


def _any_of(conditions: Sequence[Condition]) -> Condition:
    if len(conditions) == 1:
        return conditions[0]
    text = " or ".join(each.text for each in conditions)
    return Condition(text, Operation("or", tuple(each.expression for each in conditions), text))


def _meet(otherwise: Transition, other: Transition) -> bool:
    """An `else` gives way to the transitions that take all of its events."""
    return set(otherwise.events) <= set(other.events) and bool(otherwise.events) == bool(other.events)


def _can_finish(state: State) -> bool:
    if state.kind == "parallel":
        return all(map(_can_finish, state.children))
    return any(child.kind == "final" for child in state.children)
