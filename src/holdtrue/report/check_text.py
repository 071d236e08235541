"""The text report of `holdtrue check`: the violations rule by rule, and then a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from holdtrue.core import Finding, counted, printable
from holdtrue.expr import show_time, show_value
from holdtrue.report.terminal import Style, table
from holdtrue.tables import ABSENT, field_of


def check_report(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *results, summary = findings
    by_rule: dict[str, list[Finding]] = {}
    for finding in results:
        by_rule.setdefault(finding.subjects[0], []).append(finding)
    rules = summary.evidence.get("rules")
    totals = dict.fromkeys(by_rule, 0) if rules is None else {rule["name"]: rule["violations"] for rule in rules}
    for name, total in totals.items():
        yield from _rule_section(by_rule.get(name, []), total, style)
    yield from [summary.message] if rules is None else _summary(summary, style)


def live_lines(finding: Finding, style: Style) -> Iterator[str]:
    """One finding of a live check, which cannot wait for the others of its rule."""
    if finding.kind == "summary":
        yield from _summary(finding, style)
    elif finding.kind == "unknown":
        yield from (*unknown_rule(finding, style), "")
    else:
        yield _heading(finding, ": violation", "violated", style)
        yield from (*_description(finding), *_violation(finding, style), "")


def _description(finding: Finding) -> Iterator[str]:
    return (f"  {printable(line)}".rstrip() for line in finding.evidence["description"].splitlines())


def _rule_section(findings: list[Finding], total: int, style: Style) -> Iterator[str]:
    violations = [finding for finding in findings if finding.kind == "violation"]
    if violations:
        yield _heading(violations[0], f": {counted(total, 'violation')}", "violated", style)
        yield from _description(violations[0])
        for finding in violations:
            yield ""
            yield from _violation(finding, style)
        if total > len(violations):
            yield from ("", style.faint(f"  ... and {total - len(violations):,} more (--limit shows them)"))
        yield ""
    for finding in findings:
        if finding.kind == "unknown":
            yield from (*unknown_rule(finding, style), "")
        elif finding.kind == "plan":
            yield _heading(finding, "", "holds", Style(colour=False))
            yield from (*(f"  {printable(line)}" for line in finding.message.split("\n")), "")


def unknown_rule(finding: Finding, style: Style) -> Iterator[str]:
    time = finding.evidence["time"]
    yield _heading(finding, f": unknown from {show_time(time)} on" if time else ": unknown", "unknown", style)
    yield f"  {printable(finding.message)}"
    if advice := finding.evidence["advice"]:
        yield f"  help: {printable(advice)}"


def _heading(finding: Finding, suffix: str, verdict: str, style: Style) -> str:
    place = style.faint(f"({finding.location})")
    return f"{style.verdict(finding.subjects[0] + suffix, verdict)}  {place}"


def _violation(finding: Finding, style: Style) -> Iterator[str]:
    yield from record_lines(finding, style)
    yield from (f"    {printable(reason)}" for reason in finding.evidence["reasons"] or [finding.message])


def record_lines(finding: Finding, style: Style) -> Iterator[str]:
    if time := finding.evidence["time"]:
        yield f"  at {show_time(time)}"
    rows = [
        [printable(name), style.faint(binding_place(binding)), printable(binding_fields(binding))]
        for name, binding in finding.evidence["bindings"].items()
    ]
    yield from (f"    {line}" for line in table(rows))


def binding_place(binding: Mapping[str, Any]) -> str:
    row = f"{binding['source']} row {binding['row']}"
    return f"{row} ({binding['file']}:{binding['line']})" if binding.get("line") is not None else row


def binding_fields(binding: Mapping[str, Any]) -> str:
    record = binding["record"]
    return named_values((name, field_of(record, name)) for name in binding["fields"] or record)


def named_values(values: Iterable[tuple[str, Any]]) -> str:
    return " ".join(
        f"{name}={'missing' if value is None or value is ABSENT or value != value else show_value(value)}"
        for name, value in values
    )


def _summary(summary: Finding, style: Style) -> Iterator[str]:
    evidence = summary.evidence
    rows = [
        [
            printable(rule["name"]),
            style.verdict_on(rule),
            f"{rule['violations']:,}",
            "; ".join(_notes(rule)),
        ]
        for rule in evidence["rules"]
    ]
    yield from table(
        [[style.faint(title) for title in ("rule", "verdict", "violations", "")], *rows], right_aligned={2}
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


def _notes(rule: Mapping[str, Any]) -> Iterator[str]:
    if gaps := rule.get("not_checked"):
        yield printable(f"not checked: {'; '.join(gaps)}")
    elif rule["violations"] and not rule["complete"]:
        yield "not checked to the end"
    if rule["empty_windows"] and rule["complete"]:
        yield printable(f"no rows in {', '.join(rule['empty_windows'])}")
    if rule["open_deadlines"]:
        yield f"{counted(rule['open_deadlines'], 'deadline')} beyond the last instant"
    if rule["exceptions"]:
        yield f"{counted(rule['exceptions'], 'exception')} taken as undecided"
