"""The text report of `holdtrue requirements monitor`: violations by requirement, and then a table."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from holdtrue.core import Finding, counted, printable
from holdtrue.expr import show_time
from holdtrue.report.requirements_steps import show_values
from holdtrue.report.requirements_text import attributes
from holdtrue.report.terminal import Style, table


def trace_report(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *results, summary = findings
    rows = summary.evidence["requirements"]
    violations: dict[str, list[Finding]] = {row["id"]: [] for row in rows}
    for finding in results:
        if finding.kind == "violation":
            violations[finding.subjects[0]].append(finding)
    for row in rows:
        if violations[row["id"]]:
            yield from _section(row, violations[row["id"]], style)
    yield from _conclusion([finding for finding in results if finding.kind != "violation"], summary, style)


def live_trace_report(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    """Show each violation as it comes."""
    remarks: list[Finding] = []
    for finding in findings:
        if finding.kind == "violation":
            yield from (style.verdict(f"{finding.subjects[0]}: violation", "violated"), *_violation(finding, style), "")
        elif finding.kind == "summary":
            yield from _conclusion(remarks, finding, style)
        else:
            remarks.append(finding)


def _conclusion(others: Iterable[Finding], summary: Finding, style: Style) -> Iterator[str]:
    rows, remarks = summary.evidence["requirements"], {finding.subjects[0]: finding.message for finding in others}
    titles = [style.faint(title) for title in ("requirement", "verdict", "triggers", "violations", "")]
    cells = (
        [
            printable(_name(row)),
            style.verdict_on(row) if row["triggers"] or row["verdict"] != "holds" else style.faint("untested"),
            f"{row['triggers']:,}",
            f"{row['violations']:,}",
            printable(remarks.get(row["id"]) or owed_note(row)),
        ]
        for row in rows
    )
    yield from (*table([titles, *cells], right_aligned={2, 3}), "")
    yield style.verdict(summary.message, summary.evidence["verdict"])


def owed_note(row: Mapping[str, Any]) -> str:
    if "owed_since_time" in row:
        return f"a reaction is owed since {show_moment(row['owed_since_time'])}"
    return f"a reaction to row {row['owed_since']} is owed" if row.get("owed_since") else ""


def show_moment(time: datetime | float) -> str:
    return show_time(time) if isinstance(time, datetime) else f"{time:.15g} s"


def _section(row: Mapping[str, Any], shown: list[Finding], style: Style) -> Iterator[str]:
    yield style.verdict(f"{_name(row)}: {counted(row['violations'], 'violation')}", "violated")
    yield from (f"  {printable(line)}" for line in (*row["description"].splitlines(), attributes(row)))
    for finding in shown:
        yield from ("", *_violation(finding, style))
    if more := row["violations"] - len(shown):
        yield from ("", style.faint(f"  ... and {more:,} more (--limit shows them)"))
    yield ""


def _violation(finding: Finding, style: Style) -> Iterator[str]:
    yield f"  {printable(finding.message)}  {style.faint(f'({finding.location})')}"
    yield f"    {printable(show_values(finding.evidence['values']))}"


def _name(row: Mapping[str, Any]) -> str:
    return f"{row['id']} (assumption)" if row["assumed"] else str(row["id"])
