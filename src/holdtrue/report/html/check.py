"""The pages of `check`, `explain` and `inspect`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from holdtrue.core import Finding
from holdtrue.expr import show_time
from holdtrue.report.check_text import binding_fields, binding_place, data_lines, stats_lines
from holdtrue.report.html.blocks import Block, Cell, Lines, Section, Table, Text, Tree
from holdtrue.report.html.counting import CountingView
from holdtrue.report.html.timeline import Axis, Span, seconds
from holdtrue.report.html.view import View
from holdtrue.report.inspect_text import column_cells, file_facts
from holdtrue.report.trees import entry_class, entry_lines


class Check(CountingView):
    noun = "rule"

    def overview(self) -> Iterator[Block]:
        yield from super().overview()
        if first := self.evidence["first_instant"]:
            yield from self.over("Violations over time", Axis.of_time(first, self.evidence["last_instant"]))
        stats = stats_lines(self.evidence["stats"]) if "stats" in self.evidence else ()
        yield Section("Data", [Lines([*data_lines(self.summary), *stats])], folded=True)

    def when(self, finding: Finding) -> tuple[str, Span] | None:
        time = finding.evidence.get("time")
        return (show_time(time), (seconds(time),) * 2) if time else None

    def explanation(self, finding: Finding) -> Iterator[Block]:
        evidence = finding.evidence
        if finding.kind != "violation":
            yield from super().explanation(finding)
        else:
            yield from [Text(" ".join(evidence["description"].split()))] if evidence["description"] else ()
            yield from self._reasons(finding)
            if rows := [_record(name, binding) for name, binding in evidence["bindings"].items()]:
                others = "other fields" if any(row[-1].text for row in rows) else ""
                yield Table(["", "record", "what the rule reads", others], rows, "code")

    def _reasons(self, violation: Finding) -> Iterator[Block]:
        if len(reasons := violation.evidence["reasons"]) > 1:  # one alone is the headline
            yield Lines(reasons)


class Plan(View):
    judges = False

    def headline(self, finding: Finding) -> str:
        return finding.message.split("\n")[0]

    def explanation(self, finding: Finding) -> Iterator[Block]:
        yield from [Lines(finding.message.split("\n"))] if finding.kind == "plan" else super().explanation(finding)


class Explain(Check):
    def overview(self) -> Iterator[Block]:
        return iter(())

    def left_out(self) -> int:
        return 0

    def notices(self) -> Iterator[str]:
        if self.evidence["more"]:
            yield "The list is not complete: there are more violations at this instant. A higher --limit lists them."

    def _reasons(self, violation: Finding) -> Iterator[Block]:
        yield _tree(violation.evidence["tree"])


class Inspect(View):
    judges = False

    def overview(self) -> Iterator[Block]:
        yield Section(
            "File", [Table([], [[Cell(key, "faint"), text] for key, text in file_facts(self.summary) if text])]
        )
        if columns := [column_cells(finding) for finding in self.results if finding.kind == "column"]:
            yield Section("Columns", [Table(["column", "type", "missing", "values"], columns, "grid")])


def _record(name: str, binding: Mapping[str, Any]) -> tuple[str, str, str, Cell]:
    others = [field for field in binding["record"] if field not in (binding["fields"] or binding["record"])]
    rest = binding_fields({**binding, "fields": others}) if others else ""
    return name, binding_place(binding), binding_fields(binding), Cell(rest, "faint")


def _tree(entry: Mapping[str, Any]) -> Tree:
    kind = entry_class(entry)
    return Tree(entry_lines(entry), list(map(_tree, entry["children"])), None if kind == "row" else kind)
