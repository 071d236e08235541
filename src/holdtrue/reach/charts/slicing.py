"""The regions that can affect a question: its cone of influence. The others need not be explored.

A region that is left out stays as a single state, in which nothing happens. That changes no answer about the rest, as
long as the region leaves no state outside itself, takes no event from an ancestor, and makes no event, value or state
that the rest reads.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from holdtrue.reach.charts.chart import ANY_EVENT, Assign, Dialect, State, Transition, common_ancestor
from holdtrue.reach.charts.expressions import In, leaves
from holdtrue.reach.charts.inputs import Inputs, conditions_in, overlaps

_FEWEST_TO_ORDER = 4  # with fewer, sharing one exploration among all bad states saves more


@dataclass(frozen=True, slots=True)
class Slice:
    regions: frozenset[State]  # with the root
    # Regions that only have to get somewhere, each with the states in which it has. They can do so one after another.
    errands: tuple[tuple[State, tuple[State, ...]], ...] = ()
    # Regions that matter only by leaving their parallel state. Just one of them can do so, so the others need not move.
    exits: tuple[State, ...] = ()


@dataclass(slots=True)
class Footprint:
    """What one region reads and changes, without the regions within it."""

    states: list[State] = field(default_factory=list)
    takes: set[str] = field(default_factory=set)  # events
    reacts_to: set[str] = field(default_factory=set)  # those on which it does more than keep an event from an ancestor
    makes: set[str] = field(default_factory=set)
    reads: set[str] = field(default_factory=set)  # variables
    writes: set[str] = field(default_factory=set)
    watches: set[State] = field(default_factory=set)  # regions, through In()
    awaits: set[State] = field(default_factory=set)  # regions, to be done
    moves: set[State] = field(default_factory=set)  # other regions, whose states it leaves or whose events it takes


class Slicer:
    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self._chart = inputs, inputs.chart
        self.footprints: dict[State, Footprint] = defaultdict(Footprint)
        for state in self._chart.states:
            self._record(state, self.footprints[state.region])
        self._parallels = [state for state in self._chart.states if state.kind == "parallel"]
        self._needs = {region: self._needed_by(region) for region in list(self.footprints)}

    def cone(self, states: Iterable[State]) -> frozenset[State]:
        pending = [self._chart.root, *(state.region for state in states)]
        found = set(pending)
        for region in pending:
            pending += (more := self._needs[region] - found)
            found |= more
        return frozenset(found)

    def for_goal(self, goal: Sequence[State], start: Sequence[State]) -> Slice:
        """Cut out what decides whether these states can be active together."""
        regions = self.cone(goal)
        return Slice(regions, self._errands(regions, goal, None), self._exits(regions, [*goal, *start]))

    def for_region(self, region: State, also: Iterable[State] = ()) -> Slice:
        """Cut out what decides all that one region can do."""
        regions = self.cone([region, *also])
        return Slice(regions, self._errands(regions, (), region))

    def _record(self, state: State, footprint: Footprint) -> None:
        inputs, transitions = self._inputs, self._inputs.outgoing[state.number]
        actions = list(inputs.actions_of(state))
        footprint.states.append(state)
        made = (each if each == ANY_EVENT else inputs.standing_for(each) for each in inputs.made_by(state))
        footprint.makes.update(filter(None, made))
        expressions = [each.expression for each in conditions_in(transitions, actions)]
        for action in actions:
            if isinstance(action, Assign) and (written := {v for v in inputs.variables if overlaps(v, action.name)}):
                footprint.writes |= written
                expressions += [action.value] if action.value else []
        for expression in expressions:
            footprint.reads.update(inputs.variables.intersection(inputs.names_read(expression)))
            for leaf in leaves(expression):
                if isinstance(leaf, In) and (seen := self._chart.get(leaf.state)):
                    footprint.watches.add(seen.region)
                    footprint.awaits.update(_regions_to_finish(seen) if leaf.done else ())
        for transition in transitions:
            events = set(filter(None, inputs.events_taken(transition)))
            footprint.takes |= events
            footprint.reacts_to |= events if inputs.has_effect(transition) else set()
            footprint.moves.update(self._moved_by(transition, events))

    def _moved_by(self, transition: Transition, events: set[str]) -> Iterable[State]:
        source, own = transition.source, transition.source.region
        if transition.targets and self._chart.dialect == "pytransitions":
            if any(target.region is not own for target in transition.targets):
                yield self._chart.root
        elif transition.targets:
            yield domain_of(transition, transition.targets, self._chart.dialect).region
        for ancestor in list(own.lineage())[1:]:
            if any(self._yields_to(rival, source, events) for rival in self._inputs.outgoing[ancestor.number]):
                yield ancestor.region

    def _yields_to(self, outer: Transition, inner: State, events: set[str]) -> bool:
        if not self._inputs.has_effect(outer):
            return False
        if events or outer.events:
            return not events.isdisjoint(self._inputs.events_taken(outer))
        # Without events the outer one is only put off, which shows only to a region that runs beside it.
        return self._chart.dialect != "drawing" and outer.source.region is not self._chart.root

    def _needed_by(self, region: State) -> set[State]:
        own = self.footprints[region]
        needed = own.watches | self._awaited_by(region) | ({region.parent.region} if region.parent else set())
        if self._chart.dialect == "pytransitions" and own.moves - {region}:  # a region that was left may still move
            needed.update(other for other, theirs in self.footprints.items() if own.takes & theirs.takes)
        for other, theirs in self.footprints.items():
            is_heard = not own.reacts_to.isdisjoint(theirs.makes) or (own.reacts_to and ANY_EVENT in theirs.makes)
            if is_heard or region in theirs.moves or not own.reads.isdisjoint(theirs.writes):
                needed.add(other)
        return needed

    def _awaited_by(self, region: State) -> set[State]:
        own = self.footprints[region]
        heard = (
            each for each in self._parallels if self._inputs.standing_for(f"done.state.{each.name}") in own.reacts_to
        )
        return own.awaits.union(*map(_regions_to_finish, heard))

    def _errands(
        self, regions: frozenset[State], goal: Sequence[State], focus: State | None
    ) -> tuple[tuple[State, tuple[State, ...]], ...]:
        """A partial-order reduction. The steps of a region that meets no other can be moved to any point of a path."""
        errands = []
        for region, is_awaited in self._loners(regions).items():
            wanted, own = tuple(state for state in goal if state.region is region), self.footprints[region]
            if region is not focus and len(wanted) + is_awaited == 1 and own.moves <= {region}:
                errands.append((region, wanted or tuple(each for each in own.states if _ends(each, region))))
        return tuple(errands) if len(errands) >= _FEWEST_TO_ORDER else ()

    def _exits(self, regions: frozenset[State], named: Sequence[State]) -> tuple[State, ...]:
        loners = [region for region, is_awaited in self._loners(regions).items() if not is_awaited]
        defaults = (state.initial for state in self._chart.states if state.initial) if loners else ()
        arrows = (*self._inputs.transitions, *defaults) if loners else ()
        entered = (target for each in arrows for target in each.targets if target.region is not each.source.region)
        tied = {state.region for state in (*named, *entered)}
        exits = tuple(region for region in loners if region not in tied and not self._moves_others(region))
        return exits if len(exits) >= _FEWEST_TO_ORDER else ()

    def _moves_others(self, region: State) -> bool:
        """Tell whether the region moves another without leaving its parallel state, as pytransitions lets it."""
        return self._chart.dialect == "pytransitions" or any(
            domain_of(each, each.targets, self._chart.dialect).kind == "parallel"
            for state in self.footprints[region].states
            for each in self._inputs.outgoing[state.number]
            if each.targets
        )

    def _loners(self, regions: frozenset[State]) -> dict[State, bool]:
        """Find the regions that share no event, variable or In() with another, and whether each must finish."""
        if len(regions) <= _FEWEST_TO_ORDER:
            return {}
        kept = {region: self.footprints[region] for region in sorted(regions, key=lambda each: each.number)}
        awaited = set().union(*map(self._awaited_by, kept))
        shared = self._inputs.own_events | _repeated(each.takes for each in kept.values())
        watched, heard = (set[Any]().union(*map(attrgetter(key), kept.values())) for key in ("watches", "reacts_to"))
        return {
            region: region in awaited
            for region, own in kept.items()
            if region.is_region and region not in watched and own.makes.isdisjoint(heard)
            if own.takes.isdisjoint(shared) and ANY_EVENT not in (*shared, *own.takes, *own.makes)
            if self._is_plain(region)
        }

    def _is_plain(self, region: State) -> bool:
        """Tell whether the region remembers nothing but its state, and can wait in each for as long as it likes."""
        own, outgoing = self.footprints[region], self._inputs.outgoing
        may_wait = self._chart.dialect == "drawing"
        return (
            not (own.reads or own.writes or own.watches or own.awaits or outgoing[region.number])
            and not any(state.histories for state in (*own.states, *region.lineage()))
            and not any(state.kind in ("parallel", "choice") for state in own.states)
            and all(may_wait or each.events for state in own.states for each in outgoing[state.number])
        )


def _repeated(groups: Iterable[set[str]]) -> set[str]:
    return {event for event, count in Counter(event for group in groups for event in group).items() if count > 1}


def _ends(state: State, region: State) -> bool:
    return state.kind == "final" and state.parent is region


def _regions_to_finish(state: State) -> set[State]:
    regions = state.children if state.kind == "parallel" else ()
    return set(regions).union(*map(_regions_to_finish, regions))


def domain_of(transition: Transition, targets: Sequence[State], dialect: Dialect) -> State:
    """Find the state within which all is left and entered: SCXML's getTransitionDomain.

    XState stays in a parallel state that SCXML would leave and enter again.
    """
    source = transition.source
    if transition.internal and all(target is source or source.holds(target) for target in targets):
        return source
    around = common_ancestor([source, *targets])
    candidates = list(around.lineage())[around is source or around in targets :] or [around]
    return next(each for each in candidates if each.kind != "parallel" or dialect == "xstate" or not each.parent)
