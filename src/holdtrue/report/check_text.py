"""The text report of `holdtrue check`: the violations rule by rule, and then a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from holdtrue.core import Finding, Found, Page, counted, only, printable, shapes, size_of
from holdtrue.expr import show_time
from holdtrue.report.evidence import evidence_lines, inert, raised_lines, rule_notes, rule_verdict, suspect_lines
from holdtrue.report.pages import written
from holdtrue.report.terminal import PLAIN, Style, known_note, table
from holdtrue.tables import joined_words


def check_report(findings: Iterable[Found], style: Style) -> Iterator[Any]:
    """Yield lines, and for a page of findings its bytes."""
    *results, summary = findings
    assert isinstance(summary, Finding)
    by_rule: dict[str, list[Found]] = {}
    for found in results:
        for name in dict.fromkeys(each.subjects[0] for each in shapes([found])):
            by_rule.setdefault(name, []).extend(only([found], lambda each, name=name: each.subjects[0] == name))  # type: ignore[misc]
    rules, suspects = (
        summary.evidence.get("rules"),
        {each["rule"]: each for each in summary.evidence.get("suspects", ())},
    )
    totals = dict.fromkeys(by_rule, 0) if rules is None else {rule["name"]: rule["violations"] for rule in rules}
    for name, total in totals.items():
        yield from _rule_section(by_rule.get(name, []), total, suspects.get(name), style)
    yield from [summary.message] if rules is None else _summary(summary, style)


def live_lines(finding: Finding, style: Style) -> Iterator[str]:
    """One finding of a live check, which cannot wait for the others of its rule."""
    if finding.kind == "summary":
        yield from _summary(finding, style)
    elif finding.kind == "unknown":
        yield from (*unknown_rule(finding, style), "")
    else:
        yield _graded_heading(finding, "violation", style)
        yield from (*_description(finding), *_violation(finding, style), "")


def _description(finding: Finding) -> Iterator[str]:
    return (f"  {printable(line)}".rstrip() for line in finding.evidence["description"].splitlines())


def _rule_section(found: list[Found], total: int, suspects: Mapping[str, Any] | None, style: Style) -> Iterator[Any]:
    violations = only(found, lambda finding: finding.kind == "violation")
    if first := next(shapes(violations), None):
        yield _graded_heading(first, counted(total, "violation"), style)
        yield from _description(first)
    if suspects:
        yield "" if first else style.verdict(suspects["rule"], "violated")
        yield from (f"  {line}" for line in suspect_lines(suspects, style))
    for each in violations:
        if isinstance(each, Page):
            yield written(each, lambda part: "\n" + joined_words("\n", list(_violation(part, style))) + "\n")
        else:
            yield from ("", *_violation(each, style))
    if first and (more := total - sum(map(size_of, shapes(violations)))) > 0:
        yield from ("", style.faint(f"  ... and {more:,} more (--limit shows them)"))
    yield from [""] if first or suspects else []
    for finding in shapes(found):
        if finding.kind == "unknown":
            yield from (*unknown_rule(finding, style), "")
        elif finding.kind == "plan":
            yield _heading(finding, "", "holds", PLAIN)
            yield from (*(f"  {printable(line)}" for line in finding.message.split("\n")), "")


def unknown_rule(finding: Finding, style: Style) -> Iterator[str]:
    time = finding.evidence["time"]
    yield _heading(finding, f": unknown from {show_time(time)} on" if time else ": unknown", "unknown", style)
    yield f"  {printable(finding.message)}"
    yield from (f"    {line}" for line in raised_lines(finding.evidence, style))
    if advice := finding.evidence["advice"]:
        yield f"  help: {printable(advice)}"


def _heading(finding: Finding, suffix: str, verdict: str, style: Style) -> str:
    place = style.faint(f"({finding.location})")
    return f"{style.verdict(finding.subjects[0] + suffix, verdict)}  {place}"


def _graded_heading(violation: Finding, count: str, style: Style) -> str:
    evidence = violation.evidence
    grade = ", tolerated" if "tolerated" in evidence else ", as a warning" if "severity" in evidence else ""
    return _heading(violation, f": {count}{grade}", "warning" if grade else "violated", style)


def _violation(finding: Finding, style: Style) -> Iterator[Any]:
    yield from ("  " * depth + line for depth, line in evidence_lines(finding.evidence, style))
    yield from ("    " + inert(reason) for reason in finding.evidence["reasons"] or [finding.message])


def _summary(summary: Finding, style: Style) -> Iterator[str]:
    evidence, counts = summary.evidence, ("violations", "checked", "undecided")
    rows = [
        [
            printable(rule["name"]),
            style.verdict(rule_verdict(rule) + known_note(rule), rule_verdict(rule)),
            *(f"{rule[key]:,}" for key in counts),
            printable("; ".join(rule_notes(rule))),
        ]
        for rule in evidence["rules"]
    ]
    yield from table(
        [[style.faint(title) for title in ("rule", "verdict", *counts, "")], *rows], right_aligned={2, 3, 4}
    )
    yield ""
    yield from data_lines(summary)
    yield style.verdict(summary.message, evidence["verdict"])
    if "stats" in evidence:
        yield from ("", *stats_lines(evidence["stats"]))


def data_lines(summary: Finding) -> Iterator[str]:
    evidence = summary.evidence
    for source in evidence["sources"]:
        missing = ", ".join(f"{name} {count:,}" for name, count in source["missing"].items() if count)
        skipped = "".join(f", {source[key]:,} {key}" for key in ("skipped", "late", "ahead", "lost") if source.get(key))
        gaps = f"; missing values: {missing}" if missing else ""
        yield printable(f"{source['name']}: {counted(source['records'], 'record')}{skipped}{gaps}")
    if evidence["first_instant"]:
        form = " in machine code" if any(rule["compiled"] for rule in evidence["rules"]) else ""
        yield f"checked from {show_time(evidence['first_instant'])} to {show_time(evidence['last_instant'])}{form}"


def stats_lines(stats: Mapping[str, Any]) -> Iterator[str]:
    def total(seconds: float) -> str:
        return f"{seconds:.3f} s, {1000 * seconds / max(stats['steps'], 1):.3f} ms a step"

    share = f" ({stats['links_used'] / stats['links_generated']:.2%})" if stats["links_generated"] else ""
    phases = (("truth values", stats["truth_seconds"]), ("link generation", stats["link_seconds"]))
    yield from table(
        [
            ["engine", f"{stats['engine']} with {stats['links']}"],
            ["links generated", f"{stats['links_generated']:,}"],
            ["links used", f"{stats['links_used']:,}{share}"],
            ["steps", f"{stats['steps']:,}"],
            *([name, total(seconds)] for name, seconds in phases if seconds is not None),
            [
                "checking in all",
                f"{total(stats['seconds'])}, the longest {1000 * stats['longest_step_seconds']:.3f} ms",
            ],
        ]
    )
