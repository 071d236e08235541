"""`--format junit`. An unknown is an error, because most CI systems show a skipped test as green."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from holdtrue.core import Finding, printable, severity
from holdtrue.report.cases import Case, cases
from holdtrue.report.details import details
from holdtrue.report.formats import Context

_TAGS = {"violated": "failure", "unknown": "error", "untested": "skipped"}
_TOTALS = {"violated": "failures", "unknown": "errors", "untested": "skipped"}


def junit(findings: Iterable[Finding], context: Context) -> Iterator[bytes]:
    findings = list(findings)
    summary, found = findings[-1], cases(findings)
    verdicts = Counter[str](case.verdict for case in found)
    totals = {"tests": str(len(found))} | {total: str(verdicts[verdict]) for verdict, total in _TOTALS.items()}
    root = Element("testsuites", name="holdtrue")
    title = printable(" ".join(["holdtrue", context.command, *context.files[:1]]))
    suite = SubElement(root, "testsuite", {"name": title, **totals})
    suite.extend(_test_case(case, title) for case in found)
    names = {case.name for case in found}
    others = [each for each in findings if severity(each) == "warning" and names.isdisjoint(each.subjects)]
    _add_text(suite, "system-out", [*_described(others), printable(summary.message)])
    _add_text(suite, "system-err", [f"warning: {printable(text)}" for text in summary.evidence.get("warnings", ())])
    indent(root)
    yield tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _test_case(case: Case, classname: str) -> Element:
    element = Element("testcase", classname=classname, name=printable(case.name))
    if place := case.location:
        element.attrib |= {"file": printable(place.file)} | ({"line": str(place.line)} if place.line else {})
    causes = [finding for finding in case.findings if severity(finding) == case.verdict]
    if case.verdict != "holds":
        message = causes[0].message if causes else case.remark
        message += f" (and {len(causes) - 1:,} more)" if len(causes) > 1 else ""
        outcome = SubElement(element, _TAGS[case.verdict], message=printable(message))
        if case.verdict != "untested":
            outcome.set("type", case.verdict)
            outcome.text = "\n".join([*_described(causes), printable(case.remark)]).strip()
    notes = list(_described(finding for finding in case.findings if severity(finding) != case.verdict))
    _add_text(element, "system-out", [*notes, case.remark] if case.verdict == "holds" and case.remark else notes)
    return element


def _described(findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        yield printable(f"{f'{finding.location}: ' if finding.location else ''}{finding.kind}: {finding.message}")
        yield from (*(f"  {line}".rstrip() for line in details(finding)), "")


def _add_text(parent: Element, tag: str, lines: list[str]) -> None:
    if lines:
        SubElement(parent, tag).text = "\n".join(lines).strip()
