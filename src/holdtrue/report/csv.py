"""`--format csv`: a row for each finding, with the same columns for every command."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from holdtrue.core import Finding, FindingColumns, Found, Page, csv_cell, csv_text, severity
from holdtrue.expr import show_time
from holdtrue.report.cases import cases
from holdtrue.report.details import details
from holdtrue.report.evidence import evidence_lines, shown, suspect_lines
from holdtrue.report.identity import fingerprint, fingerprints
from holdtrue.report.pages import written
from holdtrue.report.terminal import PLAIN
from holdtrue.tables import Phrases, Text, Words, joined_words

_HEADER = b"kind,severity,subjects,message,file,line,time,row,details,fingerprint\r\n"


def csv_rows(findings: Iterable[Found], _context: object) -> Iterator[bytes]:
    for at, found in enumerate(findings):
        rows = written(found, _row) if isinstance(found, Page) else _row(found).encode()
        yield rows if at else _HEADER + rows


def _row(finding: Finding) -> Any:
    return joined_words(",", list(map(_cell, _cells(finding)))) + "\r\n"


def _cell(words: Words) -> Words:
    if isinstance(words, str):
        return words and csv_cell(csv_text(words))
    return Phrases(Text.of([csv_cell(csv_text(each)) for each in words.tolist()]))


def _cells(finding: Finding) -> list[Words]:
    evidence, place, is_summary = finding.evidence, finding.location, finding.kind == "summary"
    time = None if is_summary else evidence.get("time")
    if isinstance(finding, FindingColumns):
        lines, digest = [line for _, line in evidence_lines(evidence, PLAIN)], Phrases(Text.of(fingerprints(finding)))
    else:
        lines = list(filter(None, map(str.strip, _summary_lines(finding) if is_summary else details(finding))))
        digest = fingerprint(finding) if finding.kind == "violation" or severity(finding) == "violated" else ""  # type: ignore[assignment]
    return [
        finding.kind,
        evidence.get("verdict", "info")
        if is_summary
        else "tolerated"
        if "tolerated" in evidence
        else severity(finding),
        ", ".join(finding.subjects),
        finding.message,
        place.file if place else "",
        str((place and place.line) or ""),
        shown(time, show_time) if time else "",
        str(evidence.get("row") or evidence.get("failing_row") or ""),
        joined_words(" | ", lines),
        digest,
    ]


def _summary_lines(summary: Finding) -> Iterator[str]:
    for case in cases([summary]) if "sources" in summary.evidence else ():
        yield f"{case.name}: {case.verdict} ({case.remark})"
        yield from suspect_lines(case.suspects, PLAIN) if case.suspects else ()
    yield from summary.evidence.get("warnings", ())
