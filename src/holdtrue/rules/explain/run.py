"""From rules and data to findings with trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from holdtrue.core import Finding, UsageError, Workers, counted
from holdtrue.expr import show_time
from holdtrue.rules.driver.checker import link_finder
from holdtrue.rules.driver.run import Run
from holdtrue.rules.engine.results import Link
from holdtrue.rules.explain.inspection import Inspection
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.options import Options, instant
from holdtrue.tables import from_micros


def explain_violation(
    rules: RuleSet,
    data: Any,
    options: Options,
    *,
    at: str | None,
    until: str | None,
    on_progress: Callable[[int, int, int], None],
    baseline: Callable[[], Callable[[Finding], bool]] | None = None,
) -> list[Finding]:
    """`rules` has one rule. `baseline` makes a test for known violations. The last finding is the summary."""
    (formula,) = rules.formulas
    wanted = None if at is None else instant(at, rules.clock)
    inspections: list[Inspection] = []  # a run may start again

    def inspection(rules: RuleSet, options: Options, workers: Workers) -> Inspection:
        engine = link_finder(rules, replace(options, limit=None), workers)
        knows, reasons = baseline and baseline(), Reasons(formula)
        is_timed = any(source.timed for source in rules.sources.values())

        def is_known(link: Link) -> bool:
            found = knows and reasons.violation(link, from_micros(link.time) if is_timed else None)
            return bool(knows and found and knows(found))

        inspections[:] = [Inspection(engine, wanted, options.limit or 1, is_known)]
        return inspections[0]

    *findings, summary = Run(rules, data, options, until=until, on_progress=on_progress, finder=inspection).findings()
    first, last, verdict = (summary.evidence[key] for key in ("first_instant", "last_instant", "verdict"))
    moment = None if first is None or inspections[0].at is None else from_micros(inspections[0].at)
    if wanted is not None and (moment is None or not first <= moment <= last):
        span = f"it runs from {show_time(first)} to {show_time(last)}" if first else "it has no record"
        hint = "--until runs the clock on" if moment and moment > last else None
        raise UsageError(f"{show_time(from_micros(wanted))} is outside the data: {span}", hint=hint)
    state = {"violated": "is violated", "unknown": "is unknown", "holds": "holds"}[verdict]
    when = f" at {show_time(moment)}" if moment else " at every instant" if first and verdict == "holds" else ""
    when += f", apart from {counted(known, 'known violation')}" if (known := inspections[0].known) else ""
    evidence = {
        "verdict": verdict,
        "time": moment,
        "violations": summary.evidence["violations"],
        "records": summary.evidence["records"],
        "rules": summary.evidence["rules"],
        "more": inspections[0].has_more,
        "warnings": [*summary.evidence["warnings"], *_warnings(summary)],
    }
    return [*findings, Finding("summary", (), f"{formula.name} {state}{when}", None, evidence)]


def _warnings(summary: Finding) -> Iterator[str]:
    """A tree shows the undecided tests of a violation, but nothing would show those behind a pass."""
    (rule,), sources = summary.evidence["rules"], summary.evidence["sources"]
    if rule["verdict"] != "holds":
        return
    if rule["exceptions"]:
        yield f"{counted(rule['exceptions'], 'exception')} taken as undecided"
    for source in sources:
        for field, count in source["missing"].items():
            if count:
                yield f"{field!r} is missing in {counted(count, 'record')} of {source['name']!r}"
