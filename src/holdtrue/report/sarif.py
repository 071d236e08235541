"""`--format sarif`: SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import gzip
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from holdtrue.core import Finding, Location, printable, sarif_text, severity
from holdtrue.report.cases import Case, cases, listed, name_of, names_in
from holdtrue.report.details import details, record_places
from holdtrue.report.evidence import suspect_lines
from holdtrue.report.formats import Context
from holdtrue.report.identity import fingerprint
from holdtrue.report.json import encoded
from holdtrue.report.terminal import PLAIN

# An unknown is an error, because code scanning shows a run with only warnings as green.
_LEVELS = {"violated": "error", "unknown": "error", "warning": "warning"}
_KINDS = {"violated": "violation", "unknown": "unknown", "untested": "untriggered"}
_NAMED_BY_SUBJECT = ("violation", "reachable", "refuted")  # the others are flaws that holdtrue itself defines
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub shows 5,000 results of a run, and refuses a file of more than 10 MB after gzip.
_MOST_RESULTS, _MOST_BYTES = 5000, 9_500_000
_LONGEST_LINE = 2000


def sarif(findings: Iterable[Finding], context: Context) -> Iterator[bytes]:
    """With --limit, the user has chosen how many results there are."""
    findings = list(findings)
    found = cases(findings)
    shown = list(_worth_showing(findings, found))
    room = len(shown) if context.limit is not None else min(len(shown), _MOST_RESULTS)
    while True:
        document = _document(_fair_share(shown, room), found, findings[-1], context)
        if context.limit is not None or len(document) < _MOST_BYTES or len(gzip.compress(document)) < _MOST_BYTES:
            yield document
            return
        room //= 2


def _fair_share(findings: list[Finding], room: int) -> list[Finding]:
    """Take the first finding of each subject, then the second, and so on. They keep their order."""
    seen, turns = Counter[object](), list[tuple[int, bool, int]]()
    for finding in findings:
        turns.append((seen[finding.kind, finding.subjects], severity(finding) == "warning", len(turns)))
        seen[finding.kind, finding.subjects] += 1
    return [findings[at] for at in sorted(at for _, _, at in sorted(turns)[:room])]


def _document(findings: list[Finding], found: list[Case], summary: Finding, context: Context) -> bytes:
    rules, results, occurrences = dict[str, dict[str, Any]](), [], Counter[str]()
    by_name = {case.name: case for case in found}
    entries = {name_of(entry): entry for entry in listed(summary)[1]} if "sources" in summary.evidence else {}
    for finding in findings:
        rule, digest = _rule(finding, context), fingerprint(finding)
        occurrences[digest] += 1
        result = _result(finding, f"{digest}:{occurrences[digest]}", context)
        if rule["id"] not in rules and finding.kind == "violation" and (entry := entries.get(finding.subjects[0])):
            case = by_name[finding.subjects[0]]
            lines = [case.remark, *(suspect_lines(case.suspects, PLAIN) if case.suspects else ())]
            rule["help"] = {"text": "\n".join([rule["help"]["text"], *map(sarif_text, lines)])}
            rule["properties"] = {"tags": list(map(printable, entry["tags"][:10]))}  # GitHub takes no more
        results.append({"ruleId": rules.setdefault(rule["id"], rule)["id"], **result})
    counts = Counter(finding.subjects[0] for finding in findings if finding.kind == "violation")
    notes = [
        f"{case.name}: {counts[case.name]:,} of {case.violations:,} violations are listed"
        for case in found
        if case.violations > counts[case.name]
    ]
    notes += summary.evidence.get("warnings", ())
    properties = {"verdict": summary.evidence.get("verdict"), "summary": printable(summary.message)}
    run = {
        "tool": {"driver": {"name": "holdtrue", "version": version("holdtrue"), "rules": list(rules.values())}},
        "invocations": [
            {
                "executionSuccessful": True,
                "toolExecutionNotifications": [{"level": "warning", "message": _message(text)} for text in notes],
            }
        ],
        "columnKind": "unicodeCodePoints",
        "properties": properties | ({"rules": list(entries.values())} if entries else {}),
        "results": results,
    }
    return encoded({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + b"\n"


def _worth_showing(findings: list[Finding], found: list[Case]) -> Iterator[Finding]:
    """A run without results reads as a pass, so a verdict that no listed finding bears out gets one."""
    yield from (finding for finding in findings if severity(finding) in _LEVELS)
    for case in found:
        if kind := _KINDS.get(case.verdict):
            stand_in = Finding(kind, (case.name,), f"{case.verdict}: {case.remark}", case.location)
            if severity(stand_in) not in map(severity, case.findings):
                yield stand_in


def _rule(finding: Finding, context: Context) -> dict[str, Any]:
    is_users = finding.kind in _NAMED_BY_SUBJECT
    name = printable(names_in(finding)[0]) if is_users else finding.kind
    title = name if is_users else f"holdtrue {context.command}: {name}"
    description = " ".join(finding.evidence.get("description", "").split()) or title
    return {
        "id": name,
        "shortDescription": _message(title),
        "fullDescription": _message(description),
        "help": _message(description),
        "defaultConfiguration": {"level": _LEVELS[severity(finding)]},
    }


def _result(finding: Finding, digest: str, context: Context) -> dict[str, Any]:
    subjects, message = ", ".join(finding.subjects), finding.message
    headline = message if not subjects or message.startswith(f"{subjects} ") else f"{subjects}: {message}"
    places = [finding.location] if finding.location else map(Location, context.files[:1])
    return {
        "level": "note" if "tolerated" in finding.evidence else _LEVELS[severity(finding)],
        "message": _message(headline, *details(finding)),
        "locations": [{"physicalLocation": _physical(place)} for place in places],
        "relatedLocations": [
            {"id": number, "physicalLocation": _physical(place), "message": _message(text)}
            for number, (place, text) in enumerate(record_places(finding), 1)
        ],
        # GitHub's upload works out `primaryLocationLineHash` itself, and warns of each result that has another.
        "partialFingerprints": {"holdtrue/v2": digest},
    }


def _message(*lines: str) -> dict[str, str]:
    return {"text": "\n".join(sarif_text(line[:_LONGEST_LINE]) for line in lines)}


def _physical(place: Location) -> dict[str, Any]:
    region = {"startLine": place.line or 1} | ({"startColumn": place.column} if place.column else {})
    return {"artifactLocation": _artifact(place.file, os.getcwd()), "region": region}


@lru_cache(maxsize=1024)
def _artifact(file: str, root: str) -> dict[str, str]:
    """Relative to the working directory, which in CI is the root of the checkout."""
    path = Path(os.path.abspath(file))
    if not path.is_relative_to(root):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(root).as_posix())), "uriBaseId": "%SRCROOT%"}
