"""The regions that can affect a question: its cone of influence. The others need not be explored.

A region that is left out stays as a single state, in which nothing happens. That changes no answer about the rest, as
long as the region leaves no state outside itself, takes no event from an ancestor, and makes no event, value or state
that the rest reads.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from holdtrue.reach.charts.chart import ANY_EVENT, Assign, State, Transition, common_ancestor
from holdtrue.reach.charts.expressions import In, leaves
from holdtrue.reach.charts.inputs import Inputs, conditions_in, overlaps

_FEWEST_TO_ORDER = 4  # with fewer, sharing one exploration among all bad states saves more


@dataclass(frozen=True, slots=True)
class Slice:
    regions: frozenset[State]  # with the root
    # Regions that only have to get somewhere, each with the states in which it has. They can do so one after another.
    errands: tuple[tuple[State, tuple[State, ...]], ...] = ()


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
        self._needs = {region: self._needed_by(region) for region in list(self.footprints)}

    def cone(self, states: Iterable[State]) -> frozenset[State]:
        pending = [self._chart.root, *(state.region for state in states)]
        found = set(pending)
        for region in pending:
            pending += (more := self._needs[region] - found)
            found |= more
        return frozenset(found)

    def for_goal(self, goal: Sequence[State]) -> Slice:
        """Cut out what decides whether these states can be active together."""
        regions = self.cone(goal)
        return Slice(regions, self._errands(regions, goal, None))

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
            yield domain_of(transition, transition.targets).region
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
        for other, theirs in self.footprints.items():
            is_heard = not own.reacts_to.isdisjoint(theirs.makes) or (own.reacts_to and ANY_EVENT in theirs.makes)
            if is_heard or region in theirs.moves or not own.reads.isdisjoint(theirs.writes):
                needed.add(other)
        return needed

    def _awaited_by(self, region: State) -> set[State]:
        own = self.footprints[region]
        parallels = (state for state in self._chart.states if state.kind == "parallel") if own.reacts_to else ()
        heard = (each for each in parallels if self._inputs.standing_for(f"done.state.{each.name}") in own.reacts_to)
        return own.awaits.union(*map(_regions_to_finish, heard))

    def _errands(
        self, regions: frozenset[State], goal: Sequence[State], focus: State | None
    ) -> tuple[tuple[State, tuple[State, ...]], ...]:
        """A partial-order reduction. The steps of a region that meets no other can be moved to any point of a path."""
        if len(regions) <= _FEWEST_TO_ORDER:
            return ()
        kept = {region: self.footprints[region] for region in sorted(regions, key=lambda each: each.number)}
        awaited = set().union(*map(self._awaited_by, kept))
        shared = self._inputs.own_events | _repeated(each.takes for each in kept.values())
        errands = []
        for region, footprint in kept.items():
            wanted = tuple(state for state in goal if state.region is region)
            if region is not focus and len(wanted) + (region in awaited) == 1 and self._is_alone(region, kept, shared):
                errands.append((region, wanted or tuple(each for each in footprint.states if _ends(each, region))))
        return tuple(errands) if len(errands) >= _FEWEST_TO_ORDER else ()

    def _is_alone(self, region: State, kept: Mapping[State, Footprint], shared: set[str]) -> bool:
        own, outgoing = self.footprints[region], self._inputs.outgoing
        may_wait = self._chart.dialect == "drawing"
        return (
            region.is_region
            and not (own.reads or own.writes or own.watches or own.awaits or own.moves - {region})
            and not (own.takes & shared or ANY_EVENT in shared or ANY_EVENT in own.takes or outgoing[region.number])
            and not any(region in other.watches or own.makes & other.reacts_to for other in kept.values())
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


def domain_of(transition: Transition, targets: Sequence[State]) -> State:
    """Find the state within which all is left and entered: SCXML's getTransitionDomain."""
    source = transition.source
    if transition.internal and all(target is source or source.holds(target) for target in targets):
        return source
    around = common_ancestor([source, *targets])
    candidates = list(around.lineage())[around is source or around in targets :] or [around]
    return next(each for each in candidates if each.kind != "parallel" or not each.parent)
