"""`--format junit`. An unknown is an error, because most CI systems show a skipped test as green."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from holdtrue.core import Finding, Found, Page, printable, severity
from holdtrue.report.cases import Case, cases
from holdtrue.report.details import details
from holdtrue.report.evidence import suspect_lines
from holdtrue.report.formats import Context
from holdtrue.report.terminal import PLAIN

_TAGS = {"violated": "failure", "unknown": "error", "untested": "skipped"}
_TOTALS = {"violated": "failures", "unknown": "errors", "untested": "skipped"}
# In characters, which take up to 5 bytes in XML. GitLab refuses a file of 30 MB, and libxml2 a text of 10 MB.
_ALL_TEXT, _LONGEST_TEXT, _LONGEST_MESSAGE = 4_000_000, 100_000, 500
_MOST_FILES, _MOST_SHOWN = 6, 3000


def junit(results: Iterable[Found], context: Context) -> Iterator[bytes]:
    findings = list(_first_of_each(results))
    summary, found = findings[-1], cases(findings)
    verdicts = Counter[str](case.verdict for case in found)
    totals = {"tests": str(len(found))} | {total: str(verdicts[verdict]) for verdict, total in _TOTALS.items()}
    root = Element("testsuites", name="holdtrue")
    # GitLab keeps only the first of the tests that share a name, so runs on different data must differ in it.
    files = [*context.files[:_MOST_FILES], *(["..."] if context.files[_MOST_FILES:] else [])]
    digest = [sha256(ascii(context.files).encode()).hexdigest()[:8]] if context.files[_MOST_FILES:] else []
    title = printable(" ".join(["holdtrue", context.command, *files, *digest]))
    room = min(_LONGEST_TEXT, _ALL_TEXT // (2 * len(found)))
    suite = SubElement(root, "testsuite", {"name": title, **totals})
    suite.extend(_test_case(case, title, room) for case in found)
    names = {case.name for case in found}
    others = [each for each in findings if severity(each) == "warning" and names.isdisjoint(each.subjects)]
    _add_text(suite, "system-out", [*_described(others, room), printable(summary.message)])
    _add_text(suite, "system-err", [f"warning: {printable(text)}" for text in summary.evidence.get("warnings", ())])
    indent(root)
    yield tostring(root, "utf-8", xml_declaration=True) + b"\n"


def _first_of_each(results: Iterable[Found]) -> Iterator[Finding]:
    """Of pages, make no more findings than the text of a test could hold."""
    seen = Counter[tuple[str, ...]]()
    for found in results:
        for finding in (
            found.where(lambda part: seen[part.subjects] < _MOST_SHOWN) if isinstance(found, Page) else [found]
        ):
            seen[finding.subjects] += 1
            yield finding


def _test_case(case: Case, classname: str, room: int) -> Element:
    element = Element("testcase", classname=classname, name=printable(case.name))
    if place := case.location:
        element.attrib |= {"file": printable(place.file)} | ({"line": str(place.line)} if place.line else {})
    causes = [finding for finding in case.findings if severity(finding) == case.verdict]
    lead = [printable(case.remark), *(suspect_lines(case.suspects, PLAIN) if case.suspects else ()), ""]
    if tag := _TAGS.get(case.verdict):
        message = causes[0].message if causes else case.remark
        more = max(len(causes), case.violations if case.verdict == "violated" else 0) - 1
        message = _cut(message, min(room, _LONGEST_MESSAGE)) + (f" (and {more:,} more)" if causes and more else "")
        outcome = SubElement(element, tag, message=printable(message))
        if case.verdict != "untested":
            outcome.set("type", case.verdict)
            outcome.text = "\n".join([*lead, *_described(causes, room)]).strip()
    notes = _described([each for each in case.findings if not tag or severity(each) != case.verdict], room)
    _add_text(element, "system-out", [*(lead if case.remark and not tag else ()), *notes])
    return element


def _described(findings: Sequence[Finding], room: int) -> Iterator[str]:
    """Yield lines with about `room` characters in all."""
    for finding in findings:
        if room <= 0:
            yield "... and more"
            return
        kind = "tolerated" if "tolerated" in finding.evidence else finding.evidence.get("severity", finding.kind)
        head = printable(f"{f'{finding.location}: ' if finding.location else ''}{kind}: {finding.message}")
        text = _cut("\n".join([head, *(f"  {line}".rstrip() for line in details(finding))]), room + _LONGEST_MESSAGE)
        room -= len(text)
        yield from (text, "")


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[:length]}..."


def _add_text(parent: Element, tag: str, lines: list[str]) -> None:
    if lines:
        SubElement(parent, tag).text = "\n".join(lines).strip()
