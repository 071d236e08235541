"""Which states a transition leaves and enters, and what history states remember."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from typing import TypeAlias

from holdtrue.reach.charts.chart import Chart, State, Transition
from holdtrue.reach.charts.slicing import domain_of

Histories: TypeAlias = tuple[tuple[State, tuple[State, ...]], ...]  # in document order
Entries: TypeAlias = dict[State, list[Transition]]  # each state, with the default transitions that are taken in it


def is_done(state: State, active: Collection[State]) -> bool:
    if state.kind == "parallel":
        return all(is_done(region, active) for region in state.children)
    return any(each.kind == "final" and each in active for each in state.children or [state])


class Configurations:
    """A region that is not among `regions` counts as one atomic state."""

    def __init__(self, chart: Chart, regions: Collection[State]) -> None:
        self._chart, self._regions = chart, regions
        self._domains: dict[Transition, State] = {}
        self._used = {target for state in chart.states for target in _targets_of(state) if target.is_history}

    def is_leaf(self, state: State) -> bool:
        return not state.children or self.is_left_out(state)

    def is_left_out(self, state: State) -> bool:
        return state.is_region and state not in self._regions

    def domain(
        self, transition: Transition, active: Collection[State], histories: Histories
    ) -> tuple[State, State | None]:
        """Give the state whose descendants are left, and the one region of it that is meant, if not all are."""
        if self._chart.dialect == "pytransitions":  # it leaves only what is in the target's way
            way = list(transition.targets[0].lineage())
            child, domain = next(pair for pair in pairwise(way) if pair[1] in active)
            return domain, child if sum(each in active for each in domain.children) > 1 else None
        if any(target.is_history for target in transition.targets):
            return domain_of(transition, self._effective(transition.targets, histories), self._chart.dialect), None
        if transition not in self._domains:
            self._domains[transition] = domain_of(transition, transition.targets, self._chart.dialect)
        return self._domains[transition], None

    def remembered(self, exits: Iterable[State], active: Collection[State], histories: Histories) -> Histories:
        changes = {}
        for state in exits:
            for history in filter(self._used.__contains__, () if self.is_leaf(state) else state.histories):
                if history.kind == "deep history":
                    held = [each for each in active if state.holds(each) and self.is_leaf(each)]
                else:
                    held = [each for each in active if each.parent is state]
                changes[history] = tuple(sorted(held, key=lambda each: each.number))
        return (
            tuple(sorted((dict(histories) | changes).items(), key=lambda pair: pair[0].number))
            if changes
            else histories
        )

    def entries(
        self, ways: Iterable[tuple[State, Sequence[State]]], histories: Histories, *, is_start: bool = False
    ) -> Entries:
        """Find what is entered, for each domain and the targets in it. The domains themselves are listed too."""
        entries: Entries = {}
        partly = self._chart.dialect == "pytransitions" and not is_start
        for domain, targets in ways:
            self._enter(domain, targets, dict(histories), entries, partly)
        return entries

    def _enter(
        self,
        state: State,
        targets: Sequence[State],
        histories: dict[State, tuple[State, ...]],
        entries: Entries,
        partly: bool,
    ) -> None:
        """Enter `state` and then those of `targets` that it holds, or else its defaults."""
        taken = entries.setdefault(state, [])
        if self.is_leaf(state):
            return
        inner = [target for target in targets if state.holds(target)]
        # A transition from within a history's parent to that history may have its domain below the parent.
        for history in (
            target for target in targets if target.is_history and target.parent and target.parent.holds(state)
        ):
            inner += filter(state.holds, histories.get(history) or _default_of(history))
        if not inner and state.kind != "parallel":
            taken += filter(None, [state.initial])
            inner = list(state.default_targets)
        for history in [target for target in inner if target.is_history and target.parent is state]:
            inner.remove(history)
            taken += filter(None, [None if history in histories else history.initial])
            inner += histories.get(history) or _default_of(history)
        # On the way to a state within one region, pytransitions does not start the others.
        enters_all = state.kind == "parallel" and not (inner and partly)
        for child in state.children if enters_all else [_child_towards(state, inner)]:
            self._enter(child, inner, histories, entries, partly)

    def _effective(self, targets: Sequence[State], histories: Histories) -> list[State]:
        found: list[State] = []
        for target in targets:
            if target.is_history:
                found += dict(histories).get(target) or self._effective(_default_of(target), histories)
            else:
                found.append(target)
        return found


def _targets_of(state: State) -> Iterable[State]:
    return (target for each in (state.initial, *state.transitions) if each for target in each.targets)


def _default_of(history: State) -> Sequence[State]:
    parent = history.parent
    assert parent
    if history.initial or parent.kind == "parallel":
        return history.initial.targets if history.initial else parent.children
    return [
        each for each in parent.default_targets if each.parent is not parent or not each.is_history
    ] or parent.children[:1]


def _child_towards(state: State, targets: Sequence[State]) -> State:
    return next(each for each in targets[0].lineage() if each.parent is state)
