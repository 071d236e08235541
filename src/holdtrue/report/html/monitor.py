"""The page of `requirements monitor`: violations over the rows, and the signals around each."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from holdtrue.core import Finding
from holdtrue.report.cases import Case
from holdtrue.report.html.blocks import Block, Cell, Text, Timing
from holdtrue.report.html.counting import CountingView
from holdtrue.report.html.requirements import requirement_table
from holdtrue.report.html.timeline import Axis, Span
from holdtrue.report.html.timing import Stretch, timing
from holdtrue.report.requirements_trace import owed_note

_MOST_DIAGRAMS = 100  # for each requirement
_ROWS_AROUND = 3


class Monitor(CountingView):
    noun = "requirement"

    def overview(self) -> Iterator[Block]:
        yield from super().overview()
        if rows := self.evidence["rows"]:
            yield from self.over("Violations over the trace", Axis.of_rows(rows))

    def remark(self, case: Case) -> str:
        return super().remark(case) or owed_note(self.entries.get(case.name, {}))

    def when(self, finding: Finding) -> tuple[str, Span] | None:
        row = finding.evidence.get("failing_row") or finding.evidence.get("trigger_row")
        return (f"row {row:,}", (row, row)) if row else None

    def explanation(self, finding: Finding) -> Iterator[Block]:
        yield requirement_table([self.entries[finding.subjects[0]]])
        if id(finding) in self._drawn:
            yield self._diagram(finding)
        elif finding.kind == "violation":
            yield from super().explanation(finding)
            yield Text(f"Only the first {_MOST_DIAGRAMS} violations of a requirement have a timing diagram.", "faint")

    @cached_property
    def _drawn(self) -> set[int]:
        firsts = (each for case in self.cases for each in case.findings[:_MOST_DIAGRAMS])
        return {id(finding) for finding in firsts if finding.kind == "violation"}

    def _diagram(self, violation: Finding) -> Timing:
        trigger, failure = violation.evidence["trigger_row"], violation.evidence["failing_row"]
        first, last = max(trigger - _ROWS_AROUND, 1), min(failure + _ROWS_AROUND, self.evidence["rows"])
        column_of = self.context.extras["signals"]()
        columns = {name: column_of(name)[first - 1 : last] for name in violation.evidence["values"]}
        changes = np.zeros(last - first, bool)
        for column in columns.values():
            changes |= column[1:] != column[:-1]
        bounds = [0, *(np.flatnonzero(changes) + 1).tolist(), last - first + 1]
        stretches = (
            Stretch(first + start, first + stop - 1, {name: column[start].item() for name, column in columns.items()})
            for start, stop in pairwise(bounds)
        )
        fault = "too late" if violation.evidence["cause"] == "reaction" else "broken"
        events = {trigger: Cell("triggered", "event")}
        events[failure] = Cell(f"triggered and {fault}" if failure == trigger else fault, "violated")
        return timing("row", stretches, events)
