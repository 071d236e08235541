"""`--format csv`: a row for each finding, with the same columns for every command."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Iterator
from io import StringIO

from holdtrue.core import Finding, csv_text, severity
from holdtrue.expr import show_time
from holdtrue.report.details import details
from holdtrue.report.identity import fingerprint

_COLUMNS = ("kind", "severity", "subjects", "message", "file", "line", "time", "row", "details", "fingerprint")


def csv_rows(findings: Iterable[Finding], _context: object) -> Iterator[bytes]:
    opening = [_COLUMNS]
    for finding in findings:
        csv.writer(text := StringIO()).writerows([*opening, map(csv_text, _cells(finding))])
        yield text.getvalue().encode()
        opening = []


def _cells(finding: Finding) -> list[str]:
    evidence, place, is_summary = finding.evidence, finding.location, finding.kind == "summary"
    time = None if is_summary else evidence.get("time")
    return [
        finding.kind,
        evidence.get("verdict", "info") if is_summary else severity(finding),
        ", ".join(finding.subjects),
        finding.message,
        place.file if place else "",
        str((place and place.line) or ""),
        show_time(time) if time else "",
        str(evidence.get("row") or evidence.get("failing_row") or ""),
        " | ".join(filter(None, map(str.strip, evidence.get("warnings", ()) if is_summary else details(finding)))),
        fingerprint(finding) if severity(finding) == "violated" else "",
    ]
