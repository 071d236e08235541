"""What a page shows of any command. Each command's view adds to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from holdtrue.core import Finding, severity, size_of
from holdtrue.report.cases import Case, cases, listed, name_of
from holdtrue.report.details import details
from holdtrue.report.formats import Context
from holdtrue.report.html.blocks import Block, Cell, Graph, Lines, Row, Section, Table
from holdtrue.report.html.timeline import Span
from holdtrue.report.terminal import known_note

GRAVEST_FIRST = ("violated", "unknown", "untested", "warning", "holds", "info")


class View:
    noun = "subject"  # what gets a verdict
    judges = True  # False if status 0 only means that the command finished

    def __init__(self, findings: Sequence[Finding], context: Context) -> None:
        *self.results, self.summary = findings
        self.context = context
        self.evidence: Mapping[str, Any] = self.summary.evidence
        self.entries = {name_of(entry): entry for entry in listed(self.summary)[1]}
        self.cases = cases(findings)

    def verdict(self) -> str:
        verdict: str = self.evidence.get("verdict", "holds")
        if verdict != "holds":
            return verdict
        if not self.judges:
            return "done"
        return "untested" if all(case.verdict == "untested" for case in self.cases) else verdict

    def overview(self) -> Iterator[Block]:
        """What stands above the list."""
        if self.judges:
            by_gravity = sorted(self.cases, key=lambda case: GRAVEST_FIRST.index(case.verdict))
            yield Section("Verdicts", [Table([self.noun, "verdict", ""], list(map(self.row, by_gravity)))])

    def row(self, case: Case) -> Row:
        verdict = Cell(case.verdict + known_note(self.entries.get(case.name, {})), case.verdict)
        return link(case.name), verdict, self.remark(case)

    def remark(self, case: Case) -> str:
        kinds = dict.fromkeys(finding.kind for finding in case.findings)
        return case.findings[0].message if len(case.findings) == 1 else ", ".join(kinds) or case.remark

    def left_out(self) -> int:
        """How many findings were counted but not listed."""
        counted = sum(entry.get("violations", 0) for entry in self.entries.values())
        given = sum(size_of(finding) for finding in self.results if finding.kind == "violation")
        return int(self.evidence.get("unlisted") or max(counted - given, 0))

    def notices(self) -> Iterator[str]:
        """What the reader must know before trusting the list."""
        if left_out := self.left_out():
            yield f"The list is not complete: {left_out:,} more were counted. A higher --limit lists them."
        if known := self.evidence.get("baseline", {}).get("known"):
            yield f"The list and the pictures leave out what the baseline knows: {known:,} known."

    def model(self) -> Graph | None:
        """What a `Route` runs through."""
        return None

    def in_order(self) -> list[Finding]:
        return sorted(self.results, key=lambda finding: GRAVEST_FIRST.index(self.mark(finding)))

    def mark(self, finding: Finding) -> str:
        return severity(finding)

    def headline(self, finding: Finding) -> str:
        """It follows the subjects."""
        return finding.message.removeprefix(f"{', '.join(finding.subjects)} ")

    def when(self, finding: Finding) -> tuple[str, Span] | None:
        """In words, and on the axis of the timeline."""
        return None

    def explanation(self, finding: Finding) -> Iterator[Block]:
        if lines := details(finding):
            yield Lines(lines[not lines[0] :])


def link(subject: str) -> Cell:
    return Cell(subject, subject=subject)
