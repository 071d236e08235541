"""The pages of `check`, `explain` and `inspect`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from holdtrue.core import Finding
from holdtrue.expr import show_time
from holdtrue.report.check_text import data_lines, stats_lines
from holdtrue.report.evidence import (
    aggregate_line,
    binding_fields,
    binding_place,
    in_full,
    named_values,
    records_in,
    shown,
    suspect_note,
    suspects_heading,
)
from holdtrue.report.html.blocks import Block, Cell, Lines, Section, Table, Text, Tree
from holdtrue.report.html.counting import CountingView
from holdtrue.report.html.timeline import Axis, Span, seconds
from holdtrue.report.html.view import View, link
from holdtrue.report.inspect_text import column_cells, file_facts
from holdtrue.report.trees import entry_class, entry_lines
from holdtrue.tables import Column, Kind, Values


class Check(CountingView):
    noun = "rule"

    def overview(self) -> Iterator[Block]:
        if suspects := self.evidence.get("suspects"):
            yield Section("Suspects", [block for each in suspects for block in _suspects(each)])
        yield from super().overview()
        if first := self.evidence["first_instant"]:
            yield from self.over("Violations over time", Axis.of_time(first, self.evidence["last_instant"]))
        stats = stats_lines(self.evidence["stats"]) if "stats" in self.evidence else ()
        yield Section("Data", [Lines([*data_lines(self.summary), *stats])], folded=True)

    def when(self, finding: Finding) -> tuple[str, Span] | None:
        if not (time := finding.evidence.get("time")):
            return None
        at: Any = Values(Column(Kind.FLOAT, time.column.array / 1e6)) if isinstance(time, Values) else seconds(time)
        return shown(time, show_time), (at, at)

    def headline(self, finding: Finding) -> str:
        keys = finding.evidence.get("keys")
        return cast("str", "for " + named_values(keys.items()) + ": " + finding.message) if keys else finding.message

    def explanation(self, finding: Finding) -> Iterator[Block]:
        evidence = finding.evidence
        if finding.kind != "violation":
            for example in evidence.get("raised", ()):
                yield from (Text(example["message"]), *_records(example["bindings"].items()))
            yield from [Text(f"help: {evidence['advice']}")] if evidence.get("advice") else ()
            return
        yield from [Text(" ".join(evidence["description"].split()))] if evidence["description"] else ()
        yield from [Text("It is within the rule's allowance.", "faint")] if "tolerated" in evidence else ()
        yield from self._reasons(finding)
        yield from _records(records_in(evidence).items())
        for aggregate in evidence.get("aggregates", ()):
            yield Text(aggregate_line(aggregate), "code")
            yield from _records(("", binding) for binding in aggregate["latest"])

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


def _suspects(suspects: Mapping[str, Any]) -> Iterator[Block]:
    yield Text(f"{suspects['rule']}: {suspects_heading(suspects)}.")
    rows = [[link(suspects["rule"]), binding_place(s), binding_fields(s), suspect_note(s)] for s in suspects["first"]]
    yield Table(["rule", "record", "what the rule reads", ""], rows, "code")


def _records(bindings: Iterable[tuple[str, Mapping[str, Any]]]) -> Iterator[Block]:
    """No value is cut short, so that the search finds it."""
    rows = []
    for name, binding in bindings:
        others = [field for field in binding["record"] if field not in (binding["fields"] or binding["record"])]
        rest = binding_fields({**binding, "fields": others}, in_full) if others else ""
        rows.append((name, binding_place(binding), binding_fields(binding, in_full), Cell(rest, "faint")))
    if rows:
        yield Table(["", "record", "what the rule reads", "other fields" * any(r[-1].text for r in rows)], rows, "code")


def _tree(entry: Mapping[str, Any]) -> Tree:
    kind = entry_class(entry)
    return Tree(entry_lines(entry), list(map(_tree, entry["children"])), None if kind == "row" else kind)
