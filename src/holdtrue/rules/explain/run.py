"""From rules and data to findings with trees."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from holdtrue.core import Finding, UsageError, Workers, counted, replace
from holdtrue.expr import show_time
from holdtrue.rules.driver.run import Run
from holdtrue.rules.engine.results import Link
from holdtrue.rules.explain.inspection import Inspection
from holdtrue.rules.explain.outline import Outline
from holdtrue.rules.explain.world import TooLarge, World
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.options import Options, instant
from holdtrue.tables import from_micros, to_micros

_STATES = {"violated": "is violated", "unknown": "is unknown", "holds": "holds"}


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
        knows = baseline and baseline()
        reasons = Reasons(formula, lambda field: inspections[0].held.is_text(field))
        is_timed = any(source.timed for source in rules.sources.values())

        def is_known(link: Link) -> bool:
            found = reasons.violation(link, from_micros(link.time) if is_timed else None)
            return bool(knows and found and knows(found))

        inspections[:] = [Inspection(formula, workers, options, wanted, is_known if knows else None)]
        return inspections[0]

    *unknown, summary = Run(rules, data, options, until=until, on_progress=on_progress, finder=inspection).findings()
    (seen,), (rule,), limit = inspections, summary.evidence["rules"], options.limit or 1
    first, last = summary.evidence["first_instant"], summary.evidence["last_instant"]
    moment = None if first is None or seen.at is None else from_micros(seen.at)
    if wanted is not None:
        _require_in_the_data(from_micros(wanted), first, last)
        unknown = [each for each in unknown if not each.evidence["time"] or to_micros(each.evidence["time"]) <= wanted]
    seen.held.fix(seen.at if seen.at is not None else to_micros(last) if last else 0)
    outline = Outline(formula, World(seen.held, moment or last, first, last))
    found = list(islice(_violations(formula, seen, outline, moment), limit + 1))
    violations = [_graded(each, rule) for each in found if each.kind == "violation"]
    unknown += [each for each in found if each.kind == "unknown"]
    is_asked = not violations and (unknown or (wanted is not None and not _asks_of_each_record(formula.term)))
    tree = outline.of_the_rule() if is_asked and not seen.rules[0].failure else None
    if tree and tree.get("open") and not unknown:
        unknown = [_unknown(formula, "it is still open at that instant", "a later instant may decide it")]
    is_violated = bool(violations) and rule["verdict"] == "violated"
    verdict = "violated" if is_violated else "unknown" if unknown else "holds"
    if violations and not is_violated:
        when = f", and tolerates {counted(rule['violations'], 'violation')}"
        when += f"; this is at {show_time(moment)}" if moment else ""
    else:
        when = f" at {show_time(moment)}" if moment else " at every instant" if first and verdict == "holds" else ""
    when += f", apart from {counted(seen.known, 'known violation')}" if seen.known else ""
    rule = {**rule, "verdict": verdict, "violations": len(violations[:limit])}
    evidence = {
        "verdict": "holds" if is_violated and rule["severity"] == "warning" else verdict,
        "time": moment,
        "violations": rule["violations"],
        "records": summary.evidence["records"],
        "rules": [rule],
        "more": len(violations) > limit,
        "warnings": [*summary.evidence["warnings"], *_warnings(summary)],
        **({"tree": tree} if tree and unknown else {}),
    }
    message = f"{formula.name} {_STATES[verdict]}{when}"
    return [*violations[:limit], *unknown, Finding("summary", (), message, None, evidence)]


def _require_in_the_data(time: datetime, first: datetime | None, last: datetime | None) -> None:
    if not (first and last and first <= time <= last):
        span = f"it runs from {show_time(first)} to {show_time(last)}" if first and last else "it has no record"
        hint = "--until runs the clock on" if last and time > last else None
        raise UsageError(f"{show_time(time)} is outside the data: {span}", hint=hint)


def _violations(formula: Formula, seen: Inspection, outline: Outline, moment: datetime | None) -> Iterator[Finding]:
    """An unknown finding ends them, if a tree is too large."""
    for link in seen.links():
        time = moment and from_micros(link.time)
        try:
            tree = outline.of(link, is_new=link.time == seen.at)
        except TooLarge:
            advice = f"try when it was reported: --at {show_time(time)}" if time and time != moment else None
            yield _unknown(formula, "too many rows bear on a violation to draw its tree", advice)
            return
        if tree and (finding := outline.reasons.violation(link, time)):
            yield replace(finding, evidence={**finding.evidence, "tree": tree})
        elif link.time == seen.at:
            advice = "a function that a rule calls must always give the same answer for the same arguments"
            yield _unknown(formula, "a violation did not stand up when its records were evaluated again", advice)
            return


def _unknown(formula: Formula, reason: str, advice: str | None) -> Finding:
    return Finding("unknown", (formula.name,), reason, formula.location, {"time": None, "advice": advice})


def _graded(violation: Finding, rule: dict[str, Any]) -> Finding:
    grades = {"severity": "warning"} if rule["severity"] == "warning" else {}
    tolerated = {"tolerated": True} if rule["verdict"] != "violated" else {}
    return replace(violation, evidence={**violation.evidence, **grades, **tolerated})


def _asks_of_each_record(term: terms.Term, wanted: bool = True) -> bool:
    """Such a rule holds so far if no record breaks it, although more may come."""
    if isinstance(term, terms.Not | terms.And | terms.Or):
        return all(_asks_of_each_record(arg, wanted is not isinstance(term, terms.Not)) for arg in term.args)
    return isinstance(term, terms.Quantifier) and term.universal is wanted


def _warnings(summary: Finding) -> Iterator[str]:
    """A tree shows the undecided tests of a violation, but nothing would show those behind a pass."""
    (rule,), sources = summary.evidence["rules"], summary.evidence["sources"]
    if rule["verdict"] != "holds":
        return
    for source in sources:
        for field, count in source["missing"].items():
            if count:
                yield f"{field!r} is missing in {counted(count, 'record')} of {source['name']!r}"
