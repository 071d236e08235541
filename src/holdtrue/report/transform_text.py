"""The text form of `transform run` and `transform verify`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from holdtrue.core import Finding, printable
from holdtrue.report.terminal import Style

_COLOURS = {"verified": "holds", "refuted": "violated", "violation": "violated", "conflict": "violated"}
_WARNINGS = ("undefined", "ill-typed")
_MOST_NAMED = 60


def transform_report(findings: Iterable[Finding], style: Style, *, list_subgoals: bool = False) -> Iterator[str]:
    *results, summary = findings
    spaced = True
    for finding in results:
        details = [f"  {line}" for line in transform_lines(finding.evidence, list_subgoals)]
        if details and not spaced:
            yield ""
        yield _headline(finding, style)
        yield from (printable(line.expandtabs(4)).rstrip() for line in details)
        if spaced := bool(details):
            yield ""
    if not spaced:
        yield ""
    if any(finding.evidence.get("more") for finding in results):
        yield "Only the first violations of a contract are shown."
    if assumed := summary.evidence.get("assumed"):
        yield printable(assumed_line(assumed))
    yield style.verdict(summary.message, summary.evidence["verdict"])
    if (counts := summary.evidence.get("subgoals")) and counts["total"]:
        solved = f"{counts['solved']} solved" + (f" ({counts['proved_again']} again)" if counts["proved_again"] else "")
        parts = f"{counts['trivial']} trivial, {counts['reused']} reused, {solved}"
        changes = (
            f"; {counts['new']} new, {counts['gone']} gone" if counts["new"] < counts["total"] or counts["gone"] else ""
        )
        yield style.faint(f"sub-goals: {parts}{changes}")


def assumed_line(names: Sequence[str]) -> str:
    """Name the preconditions, on which every proof rests."""
    more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return f"assumed: {', '.join(names[:_MOST_NAMED])}{more}"


def _headline(finding: Finding, style: Style) -> str:
    word = "warning" if finding.kind in _WARNINGS else finding.kind
    label = style.verdict(f"{word:<9}", _COLOURS.get(finding.kind, "unknown"))
    text = printable(": ".join(filter(None, [", ".join(finding.subjects), finding.message])))
    return f"{label} {text}  {style.faint(f'[{finding.location}]')}"


def transform_lines(evidence: Mapping[str, Any], list_subgoals: bool) -> Iterator[str]:
    if "witness" in evidence:
        yield from witness_lines(evidence["witness"])
    yield from (f"{name}: {element}" for name, element in evidence.get("elements", {}).items())
    if evidence.get("fault"):
        yield f"it has no value there: {evidence['fault']}"
    goals = evidence.get("subgoals", ())
    for goal in goals:
        if list_subgoals or (goal["verdict"] != "verified" and len(goals) > 1):
            yield f"{goal['verdict']:<9} {goal['name']}{subgoal_fate(goal) if list_subgoals else ''}"
    if list_subgoals:
        yield from (f"{'gone':<9} {name}" for name in evidence.get("gone", ()))
    if refuted := [goal for goal in goals if "witness" in goal]:
        goal = smallest(refuted)
        yield from _section(f"the claim of {goal['name']}", [goal["claim"]])
        yield from _section("rules at fault", "\n".join(goal["slice"].values()).splitlines())
        yield from witness_lines(goal["witness"])


def smallest(goals: Iterable[Mapping[str, Any]]) -> Mapping[str, Any]:
    """The refuted sub-goal to show."""
    return min(goals, key=lambda goal: (goal["witness"]["stops"] is not None, len(goal["witness"]["source"])))


def subgoal_fate(goal: Mapping[str, Any]) -> str:
    fates = {"simplifier": "trivial", "cache": "reused", "trace": "reused by trace, unsound", "nothing": "not encoded"}
    fate = fates.get(goal["answered_by"], "solved" if goal["new"] else "solved again")
    return f": {'new, ' if goal['new'] else ''}{fate}"


def witness_lines(witness: Mapping[str, Any]) -> Iterator[str]:
    yield from _section("on this source model", witness["source"] or ["(empty)"])
    if witness.get("stops"):
        yield f"ATL would stop, at {witness['stops']}"
    if "target" in witness:
        yield from _section("going on gives" if witness["stops"] else "the run gives", witness["target"] or ["(empty)"])
    if elements := witness.get("elements"):
        yield f"which breaks it for {', '.join(f'{name} = {label}' for name, label in elements.items())}"
    if witness.get("fault"):
        yield f"it has no value there: {witness['fault']}"


def _section(title: str, lines: Iterable[str]) -> Iterator[str]:
    yield f"{title}:"
    yield from (f"  {line}" for line in lines)
