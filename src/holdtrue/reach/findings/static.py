"""The check of a model by itself, with every edge on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from holdtrue.core import Finding, Verdict, counted
from holdtrue.reach.charts.unfolding import ChartModel, Machine, unfold, without_bad
from holdtrue.reach.cuts.cutting import Situation, cutter_for
from holdtrue.reach.findings.flaws import Flaws, flaws_of
from holdtrue.reach.findings.summary import Tally, bad_names, summary, tallies_for
from holdtrue.reach.findings.ways import Ways
from holdtrue.reach.findings.witness import Paths, reachable_finding, unknown_finding
from holdtrue.reach.model.model import Model
from holdtrue.reach.options import Options
from holdtrue.reach.values.wiring import wire_all_on

_EFFORT_BESIDE_BAD_STATES = 0.1  # flaws are then only warnings


def static_findings(machine: Machine, options: Options, *, has_values: bool = False) -> Iterator[Finding]:
    """With no bad state the flaws decide the verdict. Values are then of no use, so that the run cannot pass."""
    tallies = tallies_for(machine)
    model = unfold(machine, whole=not bad_names(machine))
    paths = Paths(model, model.graph.all_on, model.start)
    yield from _bad_states(model, paths, tallies, options)
    if tallies and isinstance(model, ChartModel):
        whole = unfold(without_bad(machine), whole=True, effort=_EFFORT_BESIDE_BAD_STATES)
        flaws = flaws_of(whole, Paths(whole, whole.graph.all_on, whole.start))
    else:
        flaws = flaws_of(model, paths)
    fails = flaws.has_finals and not tallies
    listed: Counter[str] = Counter()
    for flaw in flaws.found:
        listed[flaw.kind] += 1
        if options.limit is None or listed[flaw.kind] <= options.limit:
            yield replace(flaw, evidence={**flaw.evidence, "fails": True}) if fails else flaw
    if flaws.doubt and not tallies:
        yield Finding("unknown", (), "there may be more flaws", model.source.location(), {"doubt": flaws.doubt})
    counts = {"unreachable": listed["unreachable"], "dead_ends": listed["dead_end"], "traps": listed["trap"]}
    warnings = [f"not all flaws may be listed: {flaws.doubt}"] if flaws.doubt and tallies else []
    last = summary(model, tallies, None, warnings, **counts)
    yield last if tallies else _judged(last, flaws, has_values)


def _bad_states(model: Model, paths: Paths, tallies: list[Tally], options: Options) -> Iterator[Finding]:
    situation = Situation(model.start, model.graph.all_on, lambda _: True)
    needs_cuts = options.cuts and any(goal in paths.arrivals for goal in model.bad)
    cutter = cutter_for(model, wire_all_on(model)) if needs_cuts else None
    for goal, tally in zip(model.bad, tallies, strict=True):
        place = model.location_of(goal)
        if goal not in paths.arrivals:
            tally.unknown_rows = int(model.perhaps(goal) in paths.arrivals)
            yield from [unknown_finding(model, goal, None, place)] if tally.unknown_rows else []
            continue
        tally.count(1, None)
        if not options.every_way:
            yield from [reachable_finding(model, situation, paths.to(goal), cutter, None, place)] * (options.limit != 0)
            continue
        ways, path = Ways(model, goal, model.start, set()), paths.to(goal)
        yield reachable_finding(model, situation, path, cutter, None, place, **ways.listing(path))
        edges = ways.first_uses(np.ones((model.graph.switch_count, 1), bool), np.array([model.start]))[0]
        for path in ways.paths_through(edges, situation.on, situation.start):
            yield reachable_finding(model, situation, path, None, None, place, further=True, **ways.listing(path))


def _judged(last: Finding, flaws: Flaws, has_values: bool) -> Finding:
    is_violated = flaws.has_finals and flaws.found
    verdict: Verdict = "violated" if is_violated else "unknown" if flaws.doubt or has_values else "holds"
    message = f"no state is bad, and the model has {counted(len(flaws.found), 'flaw') if flaws.found else 'no flaw'}"
    message += " as far as it was explored" if flaws.doubt else ""
    warnings = list(last.evidence["warnings"])
    if has_values:
        warnings.append("no state is bad, so the values were not checked; name some with --bad")
    elif not flaws.has_finals:
        warnings.append("no state is bad or final, so no flaw can fail the check; name some with --bad")
    return replace(last, message=message, evidence={**last.evidence, "verdict": verdict, "warnings": warnings})
