"""Forks and joins. A diagram often leaves out the regions between them, so those are worked out from the arrows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations

from holdtrue.reach.charts.chart import Chart, Condition, State, Transition, common_ancestor
from holdtrue.reach.charts.expressions import In


def connect_forks(chart: Chart, bars: Sequence[State]) -> None:
    """A fork becomes one transition with several targets, and a join one that needs all its sources."""
    pending = [bar for bar in bars if len(bar.transitions) > 1]
    while pending:  # outer ones first, since their branches hold the inner ones
        spans = {fork: _branches(chart, fork) for fork in pending}
        fork = max(pending, key=lambda each: sum(map(len, spans[each])))
        pending.remove(fork)
        if len(spans[fork]) > 1:
            _add_regions(chart, fork, spans[fork])
    for bar in bars:
        _split(chart, bar)
        _merge(chart.finish(), bar)
        chart.finish()


def _are_concurrent(states: Sequence[State]) -> bool:
    pairs = ((common_ancestor(pair), pair) for pair in combinations(states, 2))
    return len(states) > 1 and all(around.kind == "parallel" and around not in pair for around, pair in pairs)


def _branches(chart: Chart, fork: State) -> list[list[State]]:
    """For each arrow from the fork, list the states that only it leads to. There are none if regions are drawn."""
    targets = list(dict.fromkeys(each.targets[0] for each in fork.transitions if each.targets))
    if len(targets) < 2 or _are_concurrent(targets):
        return []
    level = common_ancestor([each.parent or each for each in targets])
    box = {inner: child for child in level.children for inner in chart.states[child.number : child.last + 1]}
    heads = list(dict.fromkeys(box[target] for target in targets if target in box))
    sources: dict[State, set[State | None]] = {child: set() for child in level.children}
    for state in chart.states:
        for transition in filter(None, (state.initial, *state.transitions)):
            for target in filter(box.__contains__, transition.targets):
                sources[box[target]] |= {box.get(state)} - {box[target]}
    others = {*heads, box.get(fork)}
    return [_only_from(head, sources, others) for head in heads]


def _only_from(head: State, sources: dict[State, set[State | None]], others: Collection[State | None]) -> list[State]:
    """Find the states that `head` dominates."""
    inside = {state for state in sources if state not in others and state.kind != "final"} | {head}
    while strays := {state for state in inside - {head} if not sources[state] or not sources[state] <= inside}:
        inside -= strays
    found = [head]
    for state in found:
        found += (each for each in sources if each in inside and state in sources[each] and each not in found)
    return found


def _add_regions(chart: Chart, fork: State, branches: list[list[State]]) -> None:
    level = branches[0][0].parent
    assert level
    if level.initial is None:
        level.initial = Transition(level, level.default_targets)
    parallel = chart.add_hidden(f"after {fork.name}", level, fork.line, "parallel")
    for branch in branches:
        region = chart.add_hidden("branch", parallel, fork.line)
        # An arrow that goes straight into one branch does not start the others.
        region.initial = Transition(region, [chart.add_hidden("idle", region, fork.line)])
        for state in branch:
            state.parent = region
    chart.finish()


def _region_of(state: State, among: Sequence[State]) -> State:
    """Find the outermost state that holds `state` and none of the others."""
    others = [each for each in among if each is not state]
    return [each for each in state.lineage() if not any(each is other or each.holds(other) for other in others)][-1]


def _waiting_place(chart: Chart, about: str, state: State, among: Sequence[State]) -> State:
    region = _region_of(state, among)
    home = next((each for each in list(state.lineage())[1:] if each.kind != "parallel"), region)
    return chart.add_hidden(about, region if region.children and region.kind != "parallel" else home, state.line)


def _split(chart: Chart, fork: State) -> None:
    arrows = [each for each in fork.transitions if each.targets]
    heads = list(dict.fromkeys(each.targets[0] for each in arrows))
    if not _are_concurrent(heads):
        return
    targets = []
    for head in heads:
        own = [each for each in arrows if each.targets[0] is head]
        if any(each.events or each.conditions or each.actions for each in own):  # that branch waits for its label
            head = _waiting_place(chart, fork.name, head, heads)
            for arrow in own:
                arrow.source = head
                head.transitions.append(arrow)
        targets.append(head)
    fork.transitions = [Transition(fork, targets, line=arrows[0].line, label="")]


def _merge(chart: Chart, join: State) -> None:
    arrows = [each for state in chart.named.values() for each in state.transitions if join in each.targets]
    tails = list(dict.fromkeys(each.source for each in arrows))
    branches: list[list[State]] = []  # tails that are never active together are alternatives within one branch
    for tail in tails:
        if own := next((each for each in branches if not _are_concurrent([each[0], tail])), None):
            own.append(tail)
        else:
            branches.append([tail])
    if len(branches) < 2:
        return
    leaders, places = [branch[0] for branch in branches], []
    for branch in branches:
        own_arrows = [each for each in arrows if each.source in branch]
        if len(own_arrows) == 1 and not (own_arrows[0].label or own_arrows[0].conditions):
            branch[0].transitions.remove(own_arrows[0])
            places.append(branch[0])
            continue
        places.append(_waiting_place(chart, f"at {join.name}", branch[0], leaders))
        for arrow in own_arrows:
            arrow.targets = places[-1:]
    arrived = [Condition(f"in {place.name}", In(place.name, text=f"in {place.name}")) for place in places[1:]]
    chart.connect(Transition(places[0], [join], conditions=arrived, line=join.line, label="", joins=places[1:]))
