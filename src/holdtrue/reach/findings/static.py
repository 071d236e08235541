"""The check of a model by itself, with every edge on."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.core import Finding
from holdtrue.reach.cuts.cutting import Cutter, Situation
from holdtrue.reach.findings.summary import summary, tallies_for
from holdtrue.reach.findings.witness import reachable_finding
from holdtrue.reach.model.model import Model
from holdtrue.reach.model.search import path_to, search
from holdtrue.reach.options import Options
from holdtrue.reach.values.wiring import wire_as_names


def static_findings(model: Model, options: Options) -> Iterator[Finding]:
    graph, tallies = model.graph, tallies_for(model)
    situation = Situation(model.start, graph.all_on, lambda _: True)
    arrivals = search(graph, situation.on, [situation.start])
    cutter = Cutter(graph, wire_as_names(model)) if options.cuts else None
    for goal, tally in zip(model.bad, tallies, strict=True):
        if goal in arrivals:
            tally.count(1, None)
            if options.limit != 0:
                yield reachable_finding(
                    model, situation, path_to(goal, arrivals), cutter, None, model.location_of(goal)
                )

    def flaws(kind: str, states: list[int], problem: str) -> Iterator[Finding]:
        for state in sorted(states, key=model.states.__getitem__)[: options.limit]:
            name = model.states[state]
            yield Finding(kind, (name,), f"{name} {problem}", model.location_of(state))

    unreachable = [state for state in range(graph.state_count) if state not in arrivals]
    dead_ends = [state for state in arrivals if not graph.outgoing[state] and state not in model.final]
    yield from flaws("unreachable", unreachable, "can never be reached")
    yield from flaws("dead_end", dead_ends, "is a dead end: no edge leaves it")
    yield summary(model, tallies, None, unreachable=len(unreachable), dead_ends=len(dead_ends))
