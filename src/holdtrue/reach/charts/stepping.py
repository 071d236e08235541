"""One microstep, after the algorithm in appendix D of https://www.w3.org/TR/scxml/.

Where a step depends on a monitored value, or on something that is not known, it makes a choice. The step is run again
for each way in which its choices can come out, and each run notes what it has assumed.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from holdtrue.reach.charts.chart import ANY_EVENT, State, Transition
from holdtrue.reach.charts.configurations import Configurations, Histories, is_done
from holdtrue.reach.charts.execution import Execution, Impossible, Memory, Scope, Trail

_NUMBER = attrgetter("number")


class Situation(NamedTuple):
    """All that decides what the machine can do next."""

    active: frozenset[State]
    histories: Histories
    memory: Memory


class Offer(NamedTuple):
    """An event for a machine that is at rest, and where it comes from."""

    event: str
    origin: str  # "outside", "sent", "timer", or else a guess


class Stepper:
    def __init__(self, scope: Scope) -> None:
        self.scope, self.inputs = scope, scope.inputs
        self.configurations = Configurations(scope.inputs.chart, scope.regions)
        self._rivals: dict[State, dict[str | None, list[Transition]]] = {}
        self._first_states = {region: set(self.configurations.entries([(region, ())], ())) for region in scope.exits}

    def starts(self, targets: Sequence[State] | None) -> Iterator[Step]:
        """Yield each way to enter the machine, at `targets` or else at its initial states."""
        before = Situation(frozenset(), (), self.scope.first_memory())
        return self._runs(before, lambda step: step.start(targets))

    def steps(self, situation: Situation) -> Iterator[Step]:
        """Yield each run of the next step, also those that come to nothing, since they too take time."""
        outlook = Outlook(self, situation)
        return iter(()) if outlook.has_halted else self._runs(situation, lambda step: step.advance(outlook))

    def _runs(self, situation: Situation, run: Callable[[Step], None]) -> Iterator[Step]:
        trail = Trail([], {})
        choices = trail.choices
        while True:
            step = Step(self, situation, trail)
            try:
                run(step)
            except Impossible as reason:
                step.failure = reason
            yield step
            while choices and choices[-1][0] == choices[-1][1] - 1:
                choices.pop()
            if not choices:
                return
            choices[-1][0] += 1

    def rivals(self, state: State) -> dict[str | None, list[Transition]]:
        """Group the transitions of a state by the event that they take, in order of priority."""
        if state not in self._rivals:
            rivals = self._rivals.setdefault(state, {})
            for transition in self.inputs.outgoing[state.number] if state.region in self.scope.regions else ():
                for event in self.inputs.events_taken(transition):
                    rivals.setdefault(event, []).append(transition)
            for event in [event for event, own in rivals.items() if event and self._are_idle(state, event, own)]:
                del rivals[event]
        return self._rivals[state]

    def _are_idle(self, state: State, event: str, own: Sequence[Transition]) -> bool:
        """Transitions that change nothing, and keep the event from no ancestor, need not be tried."""
        if any(map(self.inputs.has_effect, own)):
            return False
        return not any(event in self.rivals(ancestor) for ancestor in list(state.lineage())[1:])

    def waiting(self, active: frozenset[State]) -> set[State]:
        """Find the states of the regions whose turn it is not. `Slice` says why that loses no path."""
        running: dict[State | None, State] = {}
        for region, ends in self.scope.errands:
            if region in active and active.isdisjoint(ends):
                running.setdefault(region.parent, region)
        idle = {region for region, _ in self.scope.errands}.difference(running.values())
        moved = {
            region.parent: region
            for region, first in self._first_states.items()
            if region in active and not first <= active
        }
        idle.update(region for region in self._first_states if moved.get(region.parent, region) is not region)
        return {state for state in active if state.region in idle} if idle else set()


class Outlook:
    """What all the runs of one step have in common."""

    def __init__(self, stepper: Stepper, situation: Situation) -> None:
        states = sorted(situation.active - stepper.waiting(situation.active), key=_NUMBER)
        self.has_halted = any(state.kind == "final" and state.parent is states[0] for state in states)
        self.takers: dict[str | None, list[State]] = {}  # the states that have a transition for each event
        for state in states:
            for event in stepper.rivals(state):
                self.takers.setdefault(event, []).append(state)
        self.states = states
        self.eventless = [each for state in self.takers.get(None, ()) for each in stepper.rivals(state)[None]]
        self.choices = [each for each in self.eventless if each.source.kind == "choice"]
        events = dict.fromkeys(filter(None, self.takers))
        own = [] if situation.memory.queue else list(self._own_offers(stepper.scope, states, situation, events))
        outside = [Offer(event, "outside") for event in events if stepper.inputs.from_outside(event) is not None]
        self.offers = [*own, *outside]
        self.timers = {offer.event for offer in own if offer.origin == "timer"}

    @staticmethod
    def _own_offers(
        scope: Scope, states: Sequence[State], situation: Situation, events: dict[str, None]
    ) -> Iterator[Offer]:
        offers = [Offer(sent.event, "sent") for sent in sorted(situation.memory.sent)]
        for state in states:
            offers += (Offer(each.event, each.guess or "timer") for each in scope.emissions(state))
        for offer in dict.fromkeys(offers):
            if offer.event == ANY_EVENT and offer.origin not in ("sent", "timer"):
                yield from (Offer(event, offer.origin) for event in events)
            elif offer.event in events or offer.origin == "sent":
                yield offer
        if situation.memory.sent_any:
            yield from (Offer(event, "the name of an event that is computed") for event in events)


class Step(Execution):
    def __init__(self, stepper: Stepper, before: Situation, trail: Trail) -> None:
        super().__init__(stepper.scope, before.active, before.memory, trail)
        self._stepper, self._configurations = stepper, stepper.configurations
        self._dialect = stepper.inputs.chart.dialect
        self.histories = before.histories
        self.event: str | None = None
        self.taken: list[Transition] = []
        self._picked: list[Transition] = []
        self.early_guesses = 0  # how many were made in choosing the transitions
        self._microsteps = 0
        self.failure: Impossible | None = None

    def after(self) -> Situation:
        return Situation(frozenset(self.active), self.histories, self.memory())

    def start(self, targets: Sequence[State] | None) -> None:
        root = self.scope.inputs.chart.root
        self._enter(self._configurations.entries([(root, targets or [root])], self.histories, is_start=True))

    def advance(self, outlook: Outlook) -> None:
        if self._dialect == "drawing":
            self.taken = self._alternative(outlook.choices)
            if not self.taken and (choice := self.choose(len(outlook.eventless) + 1)):
                self.taken = [self._required(outlook.eventless[choice - 1])]
        elif outlook.eventless:
            self.taken = self._selected(outlook, None)
            # XState goes on to the events once such a step has changed nothing, where SCXML would loop for ever.
            if self._dialect == "xstate" and self.taken and self._stays() and self.choose(2):
                self.taken = []
        if not self.taken and self.queue:
            self.event = self.queue.pop(0)
            self.taken = self._selected(outlook, self.event)
        elif not self.taken:
            self._take_offer(outlook)
        self.early_guesses = len(self.guesses)
        for together in ([each] for each in self.taken) if self._dialect == "pytransitions" else [self.taken]:
            self._microstep(together)

    def _stays(self) -> bool:
        exits = set().union(*map(self._exits, self.taken))
        histories = self._configurations.remembered(exits, self.active, self.histories)
        return (
            self.active - exits | self._configurations.entries(self._ways(self.taken), histories).keys() == self.active
        )

    def _take_offer(self, outlook: Outlook) -> None:
        if not outlook.offers:
            raise Impossible
        self.event, origin = outlook.offers[self.choose(len(outlook.offers))]
        if origin == "outside":
            self.accept_from_outside(self.event)
        elif origin in ("sent", "timer"):
            self.deliver(self.event, outlook.timers)
        else:
            self.guess(origin)
        self.check_turn(self.event)
        self.taken = self._selected(outlook, self.event)
        if not (self.taken or origin == "sent" or self.queue):
            raise Impossible

    def _selected(self, outlook: Outlook, event: str | None) -> list[Transition]:
        pick = self._alternative if self._dialect == "drawing" else self._first
        takers = outlook.takers.get(event, [])
        if not any(map(State.holds, takers, takers[1:])):  # none hides the event from another
            selected = [each for state in takers for each in pick(self._stepper.rivals(state)[event])]
            return self._without_conflicts(selected) if len(selected) > 1 else selected
        picked: dict[State, list[Transition]] = {}
        for leaf in filter(self._configurations.is_leaf, outlook.states):
            for state in leaf.lineage():
                if state not in picked:
                    rivals = self._stepper.rivals(state).get(event)
                    picked[state] = pick(rivals) if rivals else []
                elif not picked[state]:
                    break  # an earlier leaf has gone on from here
                if picked[state]:
                    break
        selected = [transition for transitions in picked.values() for transition in transitions]
        return self._without_conflicts(selected) if len(selected) > 1 else selected

    def _first(self, rivals: Sequence[Transition]) -> list[Transition]:
        picked = []
        for transition in rivals:
            if self.allows(transition):
                picked.append(transition)
                break
        self._picked += picked
        self.merge(rivals)
        return picked

    def progress(self) -> Hashable:
        return self.event, len(self.active), self._microsteps, *(self.taken or self._picked)

    def _alternative(self, rivals: Sequence[Transition]) -> list[Transition]:
        """Take any one that is enabled, or none if none is."""
        if (choice := self.choose(len(rivals) + 1)) < len(rivals):
            return [self._required(rivals[choice])]
        if any(map(self.allows, rivals)):
            raise Impossible
        return []

    def _required(self, transition: Transition) -> Transition:
        if not self.allows(transition):
            raise Impossible
        return transition

    def _without_conflicts(self, selected: list[Transition]) -> list[Transition]:
        if (
            self._dialect == "pytransitions"
        ):  # it takes them in turn, the deepest first, even from a state that it has left
            innermost = [each for each in selected if not any(each.source.holds(other.source) for other in selected)]
            return sorted(innermost, key=lambda each: -len(list(each.source.lineage())))
        exits = {each: self._exits(each) for each in selected}
        kept: list[Transition] = []
        for new in selected:
            rivals = [old for old in kept if not exits[old].isdisjoint(exits[new]) or self._outranks(old, new)]
            if all(self._wins(new, old) for old in rivals):
                kept = [*(old for old in kept if old not in rivals), new]
        return kept

    def _outranks(self, first: Transition, second: Transition) -> bool:
        """Outside SCXML, a state never gets an event that one of its descendants has taken."""
        return self._dialect != "scxml" and (first.source.holds(second.source) or second.source.holds(first.source))

    def _wins(self, new: Transition, old: Transition) -> bool:
        if old.source.holds(new.source) or new.source.holds(old.source):
            return old.source.holds(new.source)
        return self._dialect == "drawing" and bool(self.choose(2))  # a drawing ranks no regions

    def _exits(self, transition: Transition) -> set[State]:
        if not transition.targets:
            return set()
        domain, only = self._configurations.domain(transition, self.active, self.histories)
        first, last = (only.number, only.last) if only else (domain.number + 1, domain.last)
        return {state for state in self.active if first <= state.number <= last}

    def _ways(self, taken: Sequence[Transition]) -> list[tuple[State, Sequence[State]]]:
        domains = (
            (self._configurations.domain(each, self.active, self.histories), each) for each in taken if each.targets
        )
        return [(only or domain, each.targets) for (domain, only), each in domains]

    def _microstep(self, taken: Sequence[Transition]) -> None:
        self._microsteps += 1
        ways, exits = self._ways(taken), sorted(set().union(*map(self._exits, taken)), key=_NUMBER, reverse=True)
        self.histories = self._configurations.remembered(exits, self.active, self.histories)
        for state in exits:
            if state.on_exit:
                self.run(state, state.on_exit)
            self.active.remove(state)
        for transition in taken:
            self.run(transition.source, [transition.actions])
        self._enter(self._configurations.entries(ways, self.histories))

    def _enter(self, entries: dict[State, list[Transition]]) -> None:
        for state in sorted(entries, key=_NUMBER):
            if state in self.active:  # a domain, of which only the default transition is taken
                self.run(state, [each.actions for each in entries[state]])
                continue
            self.active.add(state)
            if state.on_entry or entries[state]:
                self.run(state, [*state.on_entry, *(each.actions for each in entries[state])])
            if state.kind == "final":
                self._complete(state)

    def _complete(self, final: State) -> None:
        """SCXML raises the done events of the parent and of a parallel state around it. XState goes further up."""
        for depth, state in enumerate(list(final.lineage())[1:-1]):
            is_due = depth == 0 or (state.kind == "parallel" and (depth == 1 or self._dialect == "xstate"))
            if not (is_due and is_done(state, self.active)):
                return
            self.raise_event(f"done.state.{state.name}")
