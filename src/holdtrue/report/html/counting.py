"""The view of a command that counts violations for each subject, and may list fewer."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.core import counted, size_of, spread_each
from holdtrue.report.cases import Case
from holdtrue.report.html.blocks import Block, Lane, Section, Text
from holdtrue.report.html.timeline import Axis, Span
from holdtrue.report.html.view import View


class CountingView(View):
    def over(self, title: str, axis: Axis) -> Iterator[Block]:
        lanes = [lane for case in self.cases if (lane := self._lane(case, axis))]
        if lanes:
            scale = Text(f"A bar is {axis.period} wide. Each lane has its own scale.", "faint")
            yield Section(title, [axis.timeline("violation", lanes), scale])

    def remark(self, case: Case) -> str:
        """A subject that is violated may be unknown as well."""
        unknowns = [f"unknown: {finding.message}" for finding in case.findings if finding.kind == "unknown"]
        return "; ".join(filter(None, [case.remark, *unknowns]))

    def _lane(self, case: Case, axis: Axis) -> Lane | None:
        total = self.entries.get(case.name, {}).get("violations", 0)
        spans: dict[str, list[Span]] = {"violation": [], "unknown": []}
        for finding in case.findings:
            if finding.kind in spans and (when := self.when(finding)):
                spans[finding.kind] += spread_each(when[1], size_of(finding))
        drawn = spans["violation"]
        if total > len(drawn):
            gap = max(drawn)[0] if drawn else axis.start, "not listed"
            return axis.lane(case.name, f"only the first {len(drawn):,} of {total:,}", drawn, gap=gap)
        if any(finding.kind == "unknown" for finding in case.findings):
            gap = min(spans["unknown"])[0] if spans["unknown"] else axis.start, "unknown"
            return axis.lane(case.name, f"{counted(total, 'violation')}, and unknown", drawn, gap=gap)
        return axis.lane(case.name, counted(total, "violation"), drawn) if total else None
