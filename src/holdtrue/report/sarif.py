"""`--format sarif`: SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from holdtrue.core import Finding, Location, printable, sarif_text, severity
from holdtrue.report.cases import cases, names_in
from holdtrue.report.details import details, record_places
from holdtrue.report.formats import Context
from holdtrue.report.identity import fingerprint

# An unknown is an error, because code scanning shows a run with only warnings as green.
_LEVELS = {"violated": "error", "unknown": "error", "warning": "warning"}
_KINDS = {"violated": "violation", "unknown": "unknown", "untested": "untriggered"}
_NAMED_BY_SUBJECT = ("violation", "reachable", "refuted")  # the others are flaws that holdtrue itself defines
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif(findings: Iterable[Finding], context: Context) -> Iterator[bytes]:
    findings = list(findings)
    summary, rules, results = findings[-1], dict[str, dict[str, Any]](), []
    occurrences = Counter[str]()
    for finding in _worth_showing(findings):
        rule = _rule(finding, context)
        digest = fingerprint(finding)
        occurrences[digest] += 1
        result = _result(finding, f"{digest}:{occurrences[digest]}", context)
        results.append({"ruleId": rules.setdefault(rule["id"], rule)["id"], **result})
    notes = [{"level": "warning", "message": _message(text)} for text in summary.evidence.get("warnings", ())]
    run = {
        "tool": {"driver": {"name": "holdtrue", "version": version("holdtrue"), "rules": list(rules.values())}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": notes}],
        "columnKind": "unicodeCodePoints",
        "properties": {"verdict": summary.evidence.get("verdict"), "summary": printable(summary.message)},
        "results": results,
    }
    yield json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}).encode() + b"\n"


def _worth_showing(findings: list[Finding]) -> Iterator[Finding]:
    """A run without results reads as a pass, so a verdict that no listed finding bears out gets one."""
    yield from (finding for finding in findings if severity(finding) in _LEVELS)
    for case in cases(findings):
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
        "level": _LEVELS[severity(finding)],
        "message": _message(headline, *details(finding)),
        "locations": [{"physicalLocation": _physical(place)} for place in places],
        "relatedLocations": [
            {"id": number, "physicalLocation": _physical(place), "message": _message(text)}
            for number, (place, text) in enumerate(record_places(finding), 1)
        ],
        # GitHub reads only the second key. Its own hash would be the same for all violations of one rule.
        "partialFingerprints": {"holdtrue/v1": digest, "primaryLocationLineHash": digest},
    }


def _message(*lines: str) -> dict[str, str]:
    return {"text": "\n".join(map(sarif_text, lines))}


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
