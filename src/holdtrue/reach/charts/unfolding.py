"""A statechart as a graph, so that every engine can work on it. The nodes are its situations, slice by slice."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TypeAlias

from holdtrue.reach.charts.chart import Chart, Combination, State, Statechart, Transition
from holdtrue.reach.charts.execution import Scope
from holdtrue.reach.charts.exploring import BEYOND, STEPS, Exploration, Move
from holdtrue.reach.charts.flat import flat_model, is_flat
from holdtrue.reach.charts.inputs import Inputs
from holdtrue.reach.charts.naming import innermost, nested, shown_name, start_name
from holdtrue.reach.charts.slicing import Slice, Slicer
from holdtrue.reach.charts.stepping import Stepper
from holdtrue.reach.charts.structure import add_structure
from holdtrue.reach.model.graph import Edge
from holdtrue.reach.model.model import Model, ModelBuilder, Part, Route, step_text

Machine: TypeAlias = Model | Statechart

_PSEUDOSTATE = "[*]"
_STEPS_PER_TRANSITION = 4  # on top of the limit, so that a large chart without regions is still explored whole


@dataclass(frozen=True, slots=True)
class Unfolded:
    """One slice, and the nodes of its situations."""

    exploration: Exploration
    nodes: range
    beyond: int  # the node for all that was not explored
    subjects: Sequence[State]  # the regions that it was explored for, if not for bad states


@dataclass(frozen=True, slots=True)
class ChartModel(Model):
    """Only its starts and bad states have names. Paths speak of the states that are active in the other nodes."""

    chart: Chart
    active: Mapping[int, frozenset[State]]
    moves: Mapping[Edge, Move]
    switches: Mapping[Transition, Sequence[int]]  # those of a transition's own label, one for each of its events
    slices: Sequence[Unfolded]
    may_enter: Mapping[State, int]  # if a slice was cut short: the node that is reached whenever the state may be

    def route(self, start: int, path: Sequence[Edge]) -> Route:
        configurations: list[frozenset[State]] = []
        labels: list[str | None] = []
        for edge in path:
            if (active := self.active.get(edge.target)) is None:
                continue
            label = self.label_text(edge.switch)
            if not configurations or (not label and innermost(active) in ("", innermost(configurations[-1]))):
                configurations[-1:] = [active]  # a step that the user would not see
            elif not label and not innermost(configurations[-1]):
                configurations[-1] = active
            else:
                configurations.append(active)
                labels.append(label or None)
        states = [innermost(active) or _PSEUDOSTATE for active in configurations]
        if path and path[-1].target not in self.active:
            states[-1] = self.states[path[-1].target]
        guesses = dict.fromkeys(guess for edge in path for guess in self.guesses.get(edge.switch, ()))
        return Route(states, labels, [nested(active) or _PSEUDOSTATE for active in configurations], list(guesses))

    def step_name(self, edge: Edge) -> str | None:
        taken = self.moves[edge].taken if edge in self.moves else ()
        return "; ".join(step_text(shown_name(each.source), each.caption(), _targets(each)) for each in taken) or None

    def size(self) -> dict[str, int]:
        return {"states": len(self.chart.own_states), "edges": len(self.chart.transitions)}


def _targets(transition: Transition) -> str:
    return " & ".join(map(shown_name, transition.targets or [transition.source]))


def without_bad(machine: Machine) -> Machine:
    return replace(machine, bad=()) if isinstance(machine, Model) else Statechart(machine.chart, (), machine.start)


def unfold(
    machine: Machine,
    columns: Collection[str] | None = None,
    *,
    at: Iterable[str] | None = None,
    whole: bool = False,
    by_priority: bool = True,
    effort: float = 1,
    may_be_on: Callable[[Part], bool] | None = None,
) -> Model:
    """Give the graph of a machine, for values with these `columns`.

    `at` names the states in which the machine may be found, which the model's `numbers` then lists as starts.
    With `whole` it explores what each region can do, and not only the way to the bad states. `effort` is a share of the
    limit. Without `by_priority`, the transitions of a flat machine are alternatives, as their chances need.
    A step that needs a part for which `may_be_on` is false is left unexplored.
    """
    if isinstance(machine, Model):
        return machine
    inputs = Inputs(machine.chart, columns)
    if is_flat(inputs):
        return flat_model(machine, inputs, by_priority=by_priority)
    return _Unfolder(machine, inputs, at, may_be_on).model(int(effort * STEPS.value), whole=whole)


class _Unfolder:
    def __init__(
        self, machine: Statechart, inputs: Inputs, at: Iterable[str] | None, may_be_on: Callable[[Part], bool] | None
    ) -> None:
        self._may_be_on = may_be_on
        self._machine, self._chart, self._inputs = machine, machine.chart, inputs
        self._slicer, self._builder = Slicer(inputs), ModelBuilder(machine.source)
        self._at = None if at is None else {name: self._chart.combination(name) for name in at}
        self._builder.is_plain = False
        self._active: dict[int, frozenset[State]] = {}
        self._moves: dict[Edge, Move] = {}
        self._start = self._builder.node(machine.start.name if machine.start else start_name(self._chart.root))
        self._builder.starts = [self._start] if machine.start or self._chart.has_start else []
        self._builder.numbers = {name: self._builder.node(name) for name in self._at or ()}
        # Whatever the slices leave out, the same columns are needed, and a missing one is shown at its first use.
        self._switches = {
            each: [
                self._builder.switch(tuple(inputs.parts_of(each, event)), each.line, each.label)
                for event in inputs.events_taken(each)
            ]
            for each in inputs.transitions
        }

    def model(self, budget: int, *, whole: bool) -> ChartModel:
        start = self._machine.start
        goals: dict[Slice, list[Combination]] = defaultdict(list)
        for goal in self._machine.bad:
            goals[self._plain(self._slicer.for_goal(goal.states, start.states if start else ()))].append(goal)
        subjects: dict[Slice, list[State]] = defaultdict(list)
        ends = [state for state in self._chart.states if state.end]
        for region in list(self._slicer.footprints) if whole else ():
            subjects[self._plain(self._slicer.for_region(region, ends))].append(region)
        parts = sorted(dict.fromkeys([*goals, *subjects]), key=lambda part: len(part.regions))
        budget, slices = budget + _STEPS_PER_TRANSITION * len(self._inputs.transitions), []
        for done, part in enumerate(parts):
            share = budget // (len(parts) - done)
            slices.append(self._add_slice(part, share, subjects[part], goals[part]))
            budget -= share - max(slices[-1].exploration.budget, 0)
        may_enter = self._add_structure([each for each in slices if each.exploration.doubt])
        for part, unfolded in zip(parts, slices, strict=True):
            for goal in goals[part]:
                self._add_goal(goal, unfolded, may_enter)
        plain = self._builder.build(self._machine.warnings)
        shared = {each.name: getattr(plain, each.name) for each in fields(plain)}
        return ChartModel(
            **shared,
            chart=self._chart,
            active=self._active,
            moves=self._moves,
            switches=self._switches,
            slices=slices,
            may_enter=may_enter,
        )

    def _plain(self, part: Slice) -> Slice:
        """A machine that may be found anywhere has not run its errands in order."""
        return part if self._at is None else Slice(part.regions)

    def _add_slice(self, part: Slice, budget: int, subjects: Sequence[State], goals: Sequence[Combination]) -> Unfolded:
        builder, start = self._builder, self._machine.start
        scope = Scope(self._inputs, self._slicer, part, self._may_be_on)
        exploration = Exploration(Stepper(scope), budget, [frozenset(each.states) for each in goals if each.states[1:]])
        entries = {self._start: exploration.enter(start.states if start else None)}
        entries |= {builder.numbers[name]: exploration.resume(each.states) for name, each in (self._at or {}).items()}
        beyond = builder.node()
        for situation in exploration.situations:
            self._active[builder.node()] = situation.active
        for node, moves in entries.items():
            for move in moves:
                self._add_move(node, move, beyond)
        for move in exploration.moves:
            self._add_move(beyond + 1 + move.source, move, beyond)
        return Unfolded(exploration, range(beyond + 1, next(reversed(self._active), beyond) + 1), beyond, subjects)

    def _add_move(self, source: int, move: Move, beyond: int) -> None:
        caption = ", ".join(dict.fromkeys(filter(None, (each.caption(move.event) for each in move.taken))))
        switch = self._builder.switch(move.parts, move.taken[0].line if move.taken else None, caption, move.guesses)
        target = beyond if move.target == BEYOND else beyond + 1 + move.target
        if move.later_guesses:
            self._active[entered := self._builder.node()] = self._active[target]
            self._builder.add_edge(entered, target, self._builder.switch((), None, "", move.later_guesses))
            target = entered
        self._moves[self._builder.add_edge(source, target, switch)] = move

    def _add_structure(self, cut_short: Sequence[Unfolded]) -> dict[State, int]:
        if not cut_short:
            return {}
        start = self._machine.start.states if self._machine.start else [self._chart.root]
        entry, may_enter = add_structure(self._builder, self._inputs, start if self._at is None else self._chart.states)
        for unfolded in cut_short:
            self._builder.add_edge(unfolded.beyond, entry)
        return may_enter

    def _add_goal(self, goal: Combination, unfolded: Unfolded, may_enter: Mapping[State, int]) -> None:
        builder, wanted = self._builder, frozenset(goal.states)
        builder.bad.add(node := builder.node(goal.name, goal.states[0].line))
        for number in unfolded.nodes:
            if wanted <= self._active[number]:
                builder.add_edge(number, node)
        if doubt := unfolded.exploration.doubt:
            builder.doubts[node] = (perhaps := builder.node(), doubt)
            builder.add_edge(node, perhaps)
            builder.add_edge(may_enter[goal.states[0]], perhaps)
