"""The text report of `holdtrue requirements check`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from holdtrue.core import Finding, printable, severity
from holdtrue.report.requirements_steps import explanation_lines, play_lines, witness_lines
from holdtrue.report.terminal import Style, table

_ATTRIBUTES = ("trigger", "invariant", "final", "delay", "reaction", "release")
RELATIONS = ("inconsistent", "consistent", "unknown")
_MOST_NAMED = 12


def sheet_report(findings: Iterable[Finding], style: Style, *, limit: int, witnesses: bool) -> Iterator[str]:
    *results, summary = findings
    by_kind: dict[str, list[Finding]] = {}
    for finding in results:
        by_kind.setdefault(finding.kind, []).append(finding)
    for kind, alike in by_kind.items():
        if kind == "witness":
            yield from _witnesses(alike, style, shown=witnesses)
        elif kind == "pairs":
            rows = ([one.subjects[0], *(" ".join(one.evidence[name]) or "-" for name in RELATIONS)] for one in alike)
            yield from _table(("requirement", *RELATIONS), rows, style)
        elif kind in ("comparison", "group"):
            yield from _table((kind, "answer"), ([", ".join(one.subjects), one.message] for one in alike), style)
        else:
            for finding in alike[:limit]:
                yield _heading(finding, style)
                yield from (f"  {printable(line)}".rstrip() for line in (finding.message, *requirement_lines(finding)))
                yield ""
            if len(alike) > limit:
                yield from (style.faint(f"{kind}: {len(alike) - limit:,} more (--limit shows them)"), "")
    yield style.verdict(summary.message, summary.evidence["verdict"])


def attributes(row: Mapping[str, Any]) -> str:
    return "; ".join(f"{name} {' '.join(row[name].split())}" for name in _ATTRIBUTES if name in row)


def _heading(finding: Finding, style: Style) -> str:
    title = printable(f"{finding.kind}: {_named(finding.subjects)}".removesuffix(": "))
    place = f"  {style.faint(f'({finding.location})')}" if finding.location else ""
    return style.verdict(title, "violated" if severity(finding) == "violated" else "unknown") + place


def blocked_lines(finding: Finding) -> Iterator[str]:
    if others := finding.evidence.get("also_blocked"):
        yield f"until that is fixed, {_named(others)} cannot be triggered either"


def requirement_lines(finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    yield from blocked_lines(finding)
    if rows := evidence.get("requirements"):
        yield from ("", *table([cells for row in rows for cells in _described(row)]))
    if (explanation := evidence.get("explanation")) and explanation["cases"]:
        yield from ("", *explanation_lines(explanation))
    if play := evidence.get("play"):
        yield from ("", *play_lines(play))


def _described(row: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    description = " ".join(row["description"].split())
    if description:
        yield row["id"], description
    yield "" if description else row["id"], attributes(row)


def _witnesses(findings: list[Finding], style: Style, *, shown: bool) -> Iterator[str]:
    for finding in findings if shown else ():
        for name in finding.subjects:
            yield style.verdict(f"witness: {name}", "holds")
            yield from (*(f"  {printable(line)}" for line in witness_lines(finding.evidence, name)), "")
    replayed = all(finding.evidence["replayed"] for finding in findings)
    how = "replayed on the monitor" if replayed else "though some are too long to replay on the monitor"
    yield style.faint(f"Each trigger has a witness run, {how}{'' if shown else ' (--witnesses shows them)'}.")


def _table(titles: Sequence[str], rows: Iterable[list[str]], style: Style) -> Iterator[str]:
    yield from table([[*map(style.faint, titles)], *([*map(printable, row)] for row in rows)])
    yield ""


def _named(ids: Sequence[str]) -> str:
    return ", ".join(ids[:_MOST_NAMED]) + (f" and {len(ids) - _MOST_NAMED:,} more" if len(ids) > _MOST_NAMED else "")
