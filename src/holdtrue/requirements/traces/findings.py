"""What both monitors report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from holdtrue.core import Finding, Location, counted
from holdtrue.requirements.language.sheet import NO_MEANING, Requirement, Sheet


@dataclass(frozen=True, slots=True)
class Violation:
    """All the activations of one requirement that fail on one row. Rows count from 1."""

    requirement: Requirement
    trigger_row: int  # of the first of them
    failing_row: int
    late: bool
    activations: int
    values: Mapping[str, Any]
    location: Location | None = None

    def finding(self) -> Finding:
        fault = "the reaction had not come in time" if self.late else "the invariant was broken"
        evidence = {
            "trigger_row": self.trigger_row,
            "failing_row": self.failing_row,
            "cause": "reaction" if self.late else "invariant",
            "activations": self.activations,
            "values": self.values,
        }
        message = f"triggered in row {self.trigger_row}, and in row {self.failing_row} {fault}"
        return Finding("violation", (self.requirement.id,), message, self.location, evidence)


@dataclass(frozen=True, slots=True)
class Tally:
    requirement: Requirement
    triggers: int = 0
    violations: int = 0
    pending: int = 0  # activations that are open after the last row
    owed_since: int | None = None  # the trigger row of the first of them that awaits its reaction


def closing_findings(sheet: Sheet, tallies: Sequence[Tally], rows: int) -> list[Finding]:
    remarks = [finding for tally in tallies for finding in _remarks(sheet, tally)] if rows else []
    undecided = {finding.subjects[0] for finding in remarks if finding.kind == "unknown"}
    listed = [
        {
            **tally.requirement.as_evidence(),
            "verdict": _verdict(tally.violations, not rows or tally.requirement.id in undecided),
            "triggers": tally.triggers,
            "violations": tally.violations,
            "pending": tally.pending,
            "owed_since": tally.owed_since,
        }
        for tally in tallies
    ]
    violations, checked = sum(tally.violations for tally in tallies), bool(rows and tallies)
    if checked:
        message = (
            f"{counted(violations, 'violation')} of {counted(len(tallies), 'requirement')} in {counted(rows, 'row')}"
        )
        message += f"; {len(undecided):,} unknown" if undecided else ""
    else:
        message = f"nothing was checked: there are no {'requirements' if rows else 'rows'}"
    evidence = {
        "verdict": _verdict(violations, bool(undecided) or not checked),
        "rows": rows,
        "violations": violations,
        "semantics": sheet.semantics,
        "requirements": listed,
        "warnings": list(sheet.warnings),
    }
    return [*remarks, Finding("summary", (), message, None, evidence)]


def _verdict(violations: int, undecided: bool) -> str:
    return "violated" if violations else "unknown" if undecided else "holds"


def _remarks(sheet: Sheet, tally: Tally) -> Iterator[Finding]:
    row = tally.requirement
    if not sheet.has_meaning(row):
        yield Finding("unknown", (row.id,), NO_MEANING, row.location)
    elif not tally.triggers:
        yield Finding("untriggered", (row.id,), "never triggered, so the trace does not test it", row.location)
    elif tally.owed_since is not None and sheet.reactions_must_come:
        message = f"triggered in row {tally.owed_since}, and the reaction is still owed when the trace ends"
        yield Finding("unknown", (row.id,), message, row.location, {"trigger_row": tally.owed_since})
