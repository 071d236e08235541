"""What is wrong with a model whatever its bad states are: states that cannot be entered, dead ends and traps."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from holdtrue.core import Finding, Location
from holdtrue.reach.charts.chart import State
from holdtrue.reach.charts.endings import can_end, has_ended, has_own_end
from holdtrue.reach.charts.naming import own_leaves, shown_name
from holdtrue.reach.charts.unfolding import ChartModel, Unfolded
from holdtrue.reach.findings.witness import Paths, path_evidence
from holdtrue.reach.model.components import components_in_order
from holdtrue.reach.model.graph import Edge
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import states_leading_to

_MOST_NAMED = 5

_Place = tuple[str, int | None]  # a state's name and line


@dataclass(frozen=True, slots=True)
class Flaws:
    found: Sequence[Finding]
    has_finals: bool
    doubt: str | None = None  # why there may be more


def flaws_of(model: Model, paths: Paths) -> Flaws:
    if isinstance(model, ChartModel):
        return _of_chart(model, paths)

    def place(state: int) -> _Place:
        return model.states[state], model.state_lines[state]

    unreachable = (place(state) for state in range(model.graph.state_count) if state not in paths.arrivals)
    dead_ends = {state for state in paths.arrivals if not model.graph.outgoing[state] and state not in model.final}
    traps = _traps(model, paths.arrivals, {*model.final, *dead_ends}) if model.final else []
    found = [
        *_unreachable(model, unreachable),
        *_stuck(model, paths, "dead_end", ([state] for state in dead_ends), lambda group: [place(group[0])]),
        *_stuck(model, paths, "trap", traps, lambda group: sorted(map(place, group)), has_path=True),
    ]
    return Flaws(found, bool(model.final))


def _of_chart(model: ChartModel, paths: Paths) -> Flaws:
    chart, graph, has_finals = model.chart, model.graph, can_end(model.chart)
    only_at_top = has_own_end(chart)
    dead_ends: list[list[int]] = []
    traps: list[list[int]] = []
    culprits: dict[int, list[State]] = {}
    subjects: dict[frozenset[State], set[State]] = {}
    for part in model.slices:
        subjects.setdefault(part.exploration.stepper.scope.regions, set()).update(part.subjects)
    for part in model.slices:
        if regions := subjects.pop(part.exploration.stepper.scope.regions, None):
            own = {
                node: _culprits(model, part, node, regions, has_finals) for node in part.nodes if node in paths.arrivals
            }
            ends = {
                node
                for node in own
                if has_ended(model.active[node], part.exploration.stepper.configurations, only_at_top=only_at_top)
            }
            still = {node for node in own.keys() - ends if not any(_is_a_step(model, e) for e in graph.outgoing[node])}
            dead_ends += ([node] for node in still)
            traps += _traps(model, own, {*ends, *still, part.beyond}) if has_finals else []
            culprits |= own

    def places(group: list[int]) -> list[_Place]:
        return sorted({(shown_name(state), state.line or 0) for node in group for state in culprits[node]})

    entered = set[State]().union(*(active for node, active in model.active.items() if node in paths.arrivals))
    is_open = {region for part in model.slices if part.exploration.doubt for region in part.subjects}
    unreachable = (
        (state.name, state.line)
        for state in chart.own_states
        if state not in entered and not (state.region in is_open and model.may_enter[state] in paths.arrivals)
    )
    found = [
        *_unreachable(model, unreachable),
        *_stuck(model, paths, "dead_end", dead_ends, places, has_path=True),
        *_stuck(model, paths, "trap", traps, places, has_path=True),
    ]
    return Flaws(found, has_finals, next(filter(None, (part.exploration.doubt for part in model.slices)), None))


def _is_a_step(model: ChartModel, edge: Edge) -> bool:
    return edge.target != edge.source or bool(edge in model.moves and model.moves[edge].taken)


def _culprits(model: ChartModel, part: Unfolded, node: int, regions: Collection[State], must_end: bool) -> list[State]:
    """List the states to name if the machine is stuck here. The other regions are judged in slices of their own."""
    active, stepper = model.active[node], part.exploration.stepper
    leaves = [state for state in active - stepper.waiting(active) if not state.children and state.region in regions]
    named = [next(iter(own_leaves(set(leaf.lineage()))), leaf) if leaf.kind == "final" else leaf for leaf in leaves]
    moving = [leaf for leaf in leaves if leaf.kind != "final" and not leaf.hidden and not leaf.is_region]
    # A machine can also be stuck in final states, if what holds them has a way on that never opens.
    return moving or (named if must_end or len(leaves) == sum(map(stepper.configurations.is_leaf, active)) else [])


def _traps(model: Model, states: Iterable[int], exits: Collection[int]) -> list[list[int]]:
    """Find the loops that the machine cannot leave. What only leads into one, or into a dead end, is not listed."""
    graph = model.graph
    doomed = set(states) - states_leading_to(graph, graph.all_on, exits)
    groups = components_in_order(graph, doomed) if doomed else []
    return [
        group
        for group, members in zip(groups, map(set, groups), strict=True)
        if all(edge.target in members for state in group for edge in graph.outgoing[state])
    ]


def _unreachable(model: Model, places: Iterable[_Place]) -> Iterator[Finding]:
    for name, line in sorted(places):
        yield Finding("unreachable", (name,), f"{name} can never be reached", model.source.location(line))


def _stuck(
    model: Model,
    paths: Paths,
    kind: str,
    groups: Iterable[list[int]],
    places: Callable[[list[int]], list[_Place]],
    *,
    has_path: bool = False,
) -> Iterator[Finding]:
    """Report each set of states once, by the shortest way into it."""
    named = [(tuple(found), group) for group in groups if (found := places(group))]
    rank = (
        {state: (not paths.is_sure(state), at) for at, state in enumerate(paths.arrivals)} if has_path and named else {}
    )
    nearest: dict[tuple[_Place, ...], int] = {}
    for own, group in named:
        nearest[own] = min([nearest.get(own, group[0]), *group], key=lambda state: rank.get(state, (False, 0)))
    for own in sorted(nearest):
        names = [name for name, _ in own]
        place: Location | None = model.source.location(own[0][1] or None)
        evidence = path_evidence(model, model.start, paths.to(nearest[own])) if has_path else {}
        if kind == "dead_end":
            name = " & ".join(names)
            problem = "no transition can leave it" if isinstance(model, ChartModel) else "no edge leaves it"
            yield Finding(kind, (name,), f"{name} is a dead end: {problem}", place, evidence)
        else:
            some = ", ".join(names[:_MOST_NAMED]) + (
                f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
            )
            message = f"{some} {'is' if len(names) == 1 else 'are'} a trap: no final state can be reached from there"
            yield Finding(kind, (names[0],), message, place, {"states": names, **evidence})
