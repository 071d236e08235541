"""`--format sarif`: SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import gzip
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

from holdtrue.core import (
    Finding,
    FindingColumns,
    Found,
    Location,
    Page,
    one_by_one,
    only,
    printable,
    sarif_text,
    severity,
    shapes,
    size_of,
)
from holdtrue.report.cases import Case, cases, listed, name_of, names_in
from holdtrue.report.details import details, record_places
from holdtrue.report.evidence import evidence_lines, suspect_lines
from holdtrue.report.formats import Context
from holdtrue.report.identity import fingerprint, fingerprints
from holdtrue.report.json import encoded, json_words
from holdtrue.report.pages import written
from holdtrue.report.terminal import PLAIN
from holdtrue.tables import Phrases, Text, Values, Words, column_of, joined_words, replaced, rows_with

# An unknown is an error, because code scanning shows a run with only warnings as green.
_LEVELS = {"violated": "error", "unknown": "error", "warning": "warning"}
_KINDS = {"violated": "violation", "unknown": "unknown", "untested": "untriggered"}
_NAMED_BY_SUBJECT = ("violation", "reachable", "refuted")  # the others are flaws that holdtrue itself defines
_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
# GitHub shows 5,000 results of a run, and refuses a file of more than 10 MB after gzip.
_MOST_RESULTS, _MOST_BYTES = 5000, 9_500_000
_LONGEST_LINE = 2000


def sarif(findings: Iterable[Found], context: Context) -> Iterator[bytes]:
    """With --limit, the user has chosen how many results there are."""
    *results, summary = findings
    assert isinstance(summary, Finding)
    found = cases([*shapes(results), summary])
    shown = [*only(results, lambda finding: severity(finding) in _LEVELS), *_stand_ins(found)]
    if context.limit is not None:
        yield from _document(shown, found, summary, context)
        return
    for room in (_MOST_RESULTS >> halvings for halvings in count()):
        document = b"".join(_document(_fair_share(shown, room), found, summary, context))
        if len(document) < _MOST_BYTES or len(gzip.compress(document)) < _MOST_BYTES:
            yield document
            return


def _fair_share(found: list[Found], room: int) -> list[Finding]:
    """Take the first finding of each subject, then the second, and so on. They keep their order."""
    findings = list(one_by_one(found))
    seen, turns = Counter[object](), list[tuple[int, bool, int]]()
    for finding in findings:
        turns.append((seen[finding.kind, finding.subjects], severity(finding) == "warning", len(turns)))
        seen[finding.kind, finding.subjects] += 1
    return [findings[at] for at in sorted(at for _, _, at in sorted(turns)[:room])]


def _document(shown: Sequence[Found], found: list[Case], summary: Finding, context: Context) -> Iterator[bytes]:
    rules, counts = dict[str, dict[str, Any]](), Counter[str]()
    by_name = {case.name: case for case in found}
    entries = {name_of(entry): entry for entry in listed(summary)[1]} if "sources" in summary.evidence else {}
    for finding in shapes(shown):
        rule = _rule(finding, context)
        if rule["id"] not in rules and finding.kind == "violation" and (entry := entries.get(finding.subjects[0])):
            case = by_name[finding.subjects[0]]
            lines = [case.remark, *(suspect_lines(case.suspects, PLAIN) if case.suspects else ())]
            rule["help"] = {"text": "\n".join([rule["help"]["text"], *map(sarif_text, lines)])}
            rule["properties"] = {"tags": list(map(printable, entry["tags"][:10]))}  # GitHub takes no more
        rules.setdefault(rule["id"], rule)
        if finding.kind == "violation":
            counts[finding.subjects[0]] += size_of(finding)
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
        "results": [],
    }
    opening, _, closing = encoded({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}).rpartition(b"[]")
    yield opening + b"["
    for at, results in enumerate(filter(len, _results(shown, context))):
        yield results if at else results[1:]
    yield b"]" + closing + b"\n"


def _results(shown: Iterable[Found], context: Context) -> Iterator[bytes]:
    """Each has a comma before it."""
    occurrences = Counter[str]()

    def numbered(digest: str) -> str:
        occurrences[digest] += 1
        return f"{digest}:{occurrences[digest]}"

    def result(finding: Finding) -> Any:
        if isinstance(finding, FindingColumns):
            return "," + json_words(
                _result(finding, Phrases(Text.of(list(map(numbered, fingerprints(finding))))), context)
            )
        return "," + encoded(_result(finding, numbered(fingerprint(finding)), context)).decode()

    return (written(each, result) if isinstance(each, Page) else result(each).encode() for each in shown)


def _stand_ins(found: list[Case]) -> Iterator[Finding]:
    """A run without results reads as a pass, so a verdict that no listed finding bears out gets one."""
    for case in found:
        if kind := _KINDS.get(case.verdict):
            stand_in = Finding(kind, (case.name,), f"{case.verdict}: {case.remark}", case.location)
            if severity(stand_in) not in map(severity, case.findings):
                yield stand_in


def _rule_id(finding: Finding) -> str:
    return printable(names_in(finding)[0]) if finding.kind in _NAMED_BY_SUBJECT else finding.kind


def _rule(finding: Finding, context: Context) -> dict[str, Any]:
    is_users, name = finding.kind in _NAMED_BY_SUBJECT, _rule_id(finding)
    title = name if is_users else f"holdtrue {context.command}: {name}"
    description = " ".join(finding.evidence.get("description", "").split()) or title
    return {
        "id": name,
        "shortDescription": _message(title),
        "fullDescription": _message(description),
        "help": _message(description),
        "defaultConfiguration": {"level": _LEVELS[severity(finding)]},
    }


def _result(finding: Finding, digest: Words, context: Context) -> dict[str, Any]:
    subjects, message = ", ".join(finding.subjects), finding.message
    is_of_a_rule = "bindings" in finding.evidence
    has_subjects = not subjects or (not is_of_a_rule and message.startswith(f"{subjects} "))
    lines = (
        ["  " * (depth - 1) + line for depth, line in evidence_lines(finding.evidence, PLAIN)]
        if is_of_a_rule
        else details(finding)
    )
    places = [finding.location] if finding.location else map(Location, context.files[:1])
    return {
        "ruleId": _rule_id(finding),
        "level": "note" if "tolerated" in finding.evidence else _LEVELS[severity(finding)],
        "message": _message(message if has_subjects else f"{subjects}: " + message, *lines),
        "locations": [{"physicalLocation": _physical(place.file, place.line, place.column)} for place in places],
        "relatedLocations": [
            {"id": number, "physicalLocation": _physical(file, line), "message": _message(text)}
            for number, (file, line, text) in enumerate(record_places(finding), 1)
        ],
        # GitHub's upload works out `primaryLocationLineHash` itself, and warns of each result that has another.
        "partialFingerprints": {"holdtrue/v2": digest},
    }


def _message(*lines: Words) -> dict[str, Any]:
    return {"text": joined_words("\n", list(map(_line, lines)))}


def _line(words: Words) -> Words:
    if isinstance(words, str):
        return sarif_text(words[:_LONGEST_LINE])
    text = words.whole()
    (rows,) = (rows_with(text, b"{}]") | (text.sizes() > _LONGEST_LINE)).nonzero()
    return Phrases(replaced(text, rows, [sarif_text(each[:_LONGEST_LINE]) for each in text.take(rows).tolist()]))


def _physical(file: Any, line: Any, column: int | None = None) -> dict[str, Any]:
    region = {"startLine": line or 1} | ({"startColumn": column} if column else {})
    if not isinstance(file, Values):
        return {"artifactLocation": _artifact(file, os.getcwd()), "region": region}
    artifacts = {name: _artifact(name, os.getcwd()) for name in set(file.tolist())}
    each = artifacts.popitem()[1] if len(artifacts) == 1 else Values(column_of(list(map(artifacts.get, file.tolist()))))
    return {"artifactLocation": each, "region": region}


@lru_cache(maxsize=1024)
def _artifact(file: str, root: str) -> dict[str, str]:
    """Relative to the working directory, which in CI is the root of the checkout."""
    path = Path(os.path.abspath(file))
    if not path.is_relative_to(root):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(root).as_posix())), "uriBaseId": "%SRCROOT%"}
