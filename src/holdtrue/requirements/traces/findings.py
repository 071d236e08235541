"""What both monitors report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from holdtrue.core import Finding, Location, counted
from holdtrue.expr import show_time
from holdtrue.requirements.language.sheet import Requirement, Sheet


@dataclass(frozen=True, slots=True)
class Moment:
    """An instant of a trace. With time stamps it may lie between two rows, and then has the number of the earlier."""

    row: int  # from 1
    time: datetime | float | None = None  # a number counts seconds, where the trace has no dates

    def __str__(self) -> str:
        if self.time is None:
            return f"in row {self.row}"
        return f"at {show_time(self.time) if isinstance(self.time, datetime) else f'{self.time:.15g} s'}"

    def as_evidence(self, row: str, time: str) -> dict[str, Any]:
        return {row: self.row} | ({} if self.time is None else {time: self.time})


@dataclass(frozen=True, slots=True)
class Violation:
    """The activations of one requirement that fail on one row, or with time stamps in one unbroken stretch of time."""

    requirement: Requirement
    trigger: Moment  # of the first of them
    failure: Moment
    late: bool
    activations: int | None  # a stretch of time has no number of them
    values: Mapping[str, Any]
    location: Location | None = None

    def finding(self) -> Finding:
        fault = "the reaction had not come in time" if self.late else "the invariant was broken"
        evidence = {
            **self.trigger.as_evidence("trigger_row", "trigger_time"),
            **self.failure.as_evidence("failing_row", "time"),
            "cause": "reaction" if self.late else "invariant",
            **({} if self.activations is None else {"activations": self.activations}),
            "values": self.values,
        }
        message = f"triggered {self.trigger}, and {self.failure} {fault}"
        return Finding("violation", (self.requirement.id,), message, self.location, evidence)


@dataclass(frozen=True, slots=True)
class Tally:
    requirement: Requirement
    triggers: int = 0
    violations: int = 0
    pending: int = 0  # activations that are open after the last row
    owed_since: Moment | None = None  # the trigger of the first of them that awaits its reaction
    first_doubt: Moment | None = None  # where a term without a value first mattered
    may_end: bool = True
    unchecked: str | None = None  # why the start of the trace could not be judged


def closing_findings(
    sheet: Sheet,
    tallies: Sequence[Tally],
    rows: int,
    span: tuple[Moment, Moment] | None = None,
    *,
    require_triggers: bool,
) -> list[Finding]:
    remarks = [finding for tally in tallies for finding in _remarks(sheet, tally, require_triggers)] if rows else []
    undecided = {finding.subjects[0] for finding in remarks if finding.kind == "unknown"}
    is_untested = not any(tally.triggers for tally in tallies if not tally.requirement.assumed)
    listed = [
        {
            **tally.requirement.as_evidence(),
            "verdict": _verdict(tally.violations, not rows or tally.requirement.id in undecided),
            "triggers": tally.triggers,
            "violations": tally.violations,
            "pending": tally.pending,
            **(
                tally.owed_since.as_evidence("owed_since", "owed_since_time")
                if tally.owed_since
                else {"owed_since": None}
            ),
        }
        for tally in tallies
    ]
    violations = sum(tally.violations for tally in tallies)
    if not (rows and tallies):
        message = f"nothing was checked: there are no {'requirements' if rows else 'rows'}"
    elif is_untested and not (violations or undecided):
        message = f"nothing was tested: {counted(rows, 'row')}, and no requirement was triggered"
    else:
        untriggered = sum(finding.kind == "untriggered" for finding in remarks)
        message = f"{counted(violations, 'violation')} of {counted(len(tallies), 'requirement')}"
        message += f" in {counted(rows, 'row')}" + (f"; {len(undecided):,} unknown" if undecided else "")
        message += f"; {untriggered:,} never triggered" if untriggered else ""
    evidence = {
        "verdict": _verdict(violations, bool(undecided) or is_untested),
        "rows": rows,
        **({"first_time": span[0].time, "last_time": span[1].time} if span else {}),
        "violations": violations,
        "semantics": sheet.semantics,
        "requirements": listed,
        "complete": not is_untested,
        "warnings": list(sheet.warnings),
    }
    return [*remarks, Finding("summary", (), message, None, evidence)]


def _verdict(violations: int, undecided: bool) -> str:
    return "violated" if violations else "unknown" if undecided else "holds"


def _remarks(sheet: Sheet, tally: Tally, require_triggers: bool) -> Iterator[Finding]:
    row = tally.requirement

    def unknown(message: str, evidence: Mapping[str, Any] | None = None) -> Finding:
        return Finding("unknown", (row.id,), message, row.location, evidence or {})

    if reason := sheet.why_unknown(row) or tally.unchecked:
        yield unknown(reason)
    elif doubt := tally.first_doubt:
        message = f"{doubt} a term has no value, as after a division by zero"
        yield unknown(message, doubt.as_evidence("failing_row", "time"))
    elif not tally.triggers:
        kind = "unknown" if require_triggers and not row.assumed else "untriggered"
        yield Finding(kind, (row.id,), "never triggered, so the trace does not test it", row.location)
    elif (owed := tally.owed_since) and sheet.must_react(row):
        message = f"triggered {owed}, and the reaction is still owed when the trace ends"
        yield unknown(message, owed.as_evidence("trigger_row", "trigger_time"))
    elif not tally.may_end:
        yield unknown("what it asks for at the end is false on the last row, so it fails if the run ended there")
