"""The page of `requirements monitor`: violations over the trace, and the signals around each."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from holdtrue.core import Finding, counted
from holdtrue.expr import show_duration
from holdtrue.report.cases import Case
from holdtrue.report.html.blocks import Block, Cell, Text, Timing
from holdtrue.report.html.counting import CountingView
from holdtrue.report.html.requirements import requirement_table
from holdtrue.report.html.timeline import Axis, Span, seconds
from holdtrue.report.html.timing import Stretch, timing
from holdtrue.report.requirements_trace import owed_note, show_moment
from holdtrue.tables import to_micros


class Monitor(CountingView):
    noun = "requirement"

    def overview(self) -> Iterator[Block]:
        yield from super().overview()
        if isinstance(first := self.evidence.get("first_time"), datetime):
            yield from self.over("Violations over time", Axis.of_time(first, self.evidence["last_time"]))
        elif rows := self.evidence["rows"]:
            yield from self.over("Violations over the trace", Axis.of_rows(rows))

    def remark(self, case: Case) -> str:
        entry = self.entries.get(case.name, {})
        triggers = counted(entry["triggers"], "trigger") if entry.get("triggers") else ""
        return "; ".join(filter(None, [super().remark(case) or owed_note(entry), triggers]))

    def when(self, finding: Finding) -> tuple[str, Span] | None:
        row = finding.evidence.get("failing_row") or finding.evidence.get("trigger_row")
        if (time := finding.evidence.get("time", finding.evidence.get("trigger_time"))) is None:
            return (f"row {row:,}", (row, row)) if row else None
        place = seconds(time) if isinstance(time, datetime) else float(row or 0)
        return show_moment(time), (place, place)

    def explanation(self, finding: Finding) -> Iterator[Block]:
        yield requirement_table([self.entries[finding.subjects[0]]])
        if finding.kind != "violation":
            return
        key = finding.subjects[0], finding.evidence["failing_row"], finding.evidence.get("time")
        if excerpt := self.context.extras["excerpts"]().get(key):
            yield _diagram(finding, [Stretch(*each) for each in excerpt])
        else:
            yield from super().explanation(finding)
            yield Text("Only the first 100 violations of a requirement have a timing diagram.", "faint")


def _diagram(violation: Finding, stretches: list[Stretch]) -> Timing:
    evidence = violation.evidence
    trigger, failure = evidence["trigger_row"], evidence["failing_row"]
    if "time" in evidence:
        trigger, failure = _micros(evidence["trigger_time"]), _micros(evidence["time"])
    fault = "too late" if evidence["cause"] == "reaction" else "broken"
    events = {trigger: Cell("triggered", "event")}
    events[failure] = Cell(f"triggered and {fault}" if failure == trigger else fault, "violated")
    if "time" in evidence:
        return timing("from the trigger", stretches, events, partial(_since, trigger, events))
    return timing("row", stretches, events)


def _micros(time: Any) -> int:
    return to_micros(time) if isinstance(time, datetime) else round(time * 10**6)


def _since(trigger: int, events: dict[int, Cell], stretch: Stretch) -> str:
    if stretch.last == trigger - 1:
        return "before"
    if stretch.first - 1 in events and stretch.first not in events:
        return "then"
    return show_duration(timedelta(microseconds=stretch.first - trigger))
