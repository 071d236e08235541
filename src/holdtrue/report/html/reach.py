"""The pages of `reach check` and `compile`: the model, each path through it, and when a bad state can be reached."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from holdtrue.core import Finding, counted, severity
from holdtrue.report.cases import Case, Entry
from holdtrue.report.html.blocks import Block, Edge, Graph, Lane, Node, Route, Section, Text, machine_graph
from holdtrue.report.html.timeline import Axis, Span
from holdtrue.report.html.view import View


class Reach(View):
    noun = "bad state"

    def overview(self) -> Iterator[Block]:
        yield from super().overview()
        if (rows := self.evidence.get("rows")) and self.entries:
            axis, spans = Axis.of_rows(rows), defaultdict[tuple[str, str], list[Span]](list)
            for finding in self.results:
                if when := self.when(finding):
                    spans[finding.subjects[0], severity(finding)].append(when[1])
            lanes = [
                _lane(axis, state, spans[name, "violated"], spans[name, "unknown"])
                for name, state in self.entries.items()
            ]
            key = Text(f"A bar is {axis.period} wide. It is full if the state can be reached in each.", "faint")
            timeline = axis.timeline("row", lanes, full=axis.step)
            yield Section("When each bad state can be reached", [timeline, key] if axis.step > 1 else [timeline])
        has_paths = any(finding.kind == "reachable" for finding in self.results)
        yield Section("Model", [Route([], [])], folded=has_paths)

    def remark(self, case: Case) -> str:
        state, rows = self.entries.get(case.name), self.evidence.get("rows")
        if not (state and rows and state["rows"]):
            return super().remark(case)
        return f"in {state['rows']:,} of {counted(rows, 'row')}, first in row {state['first_row']:,}"

    def left_out(self) -> int:
        if self.evidence.get("rows", 0) is not None or "baseline" in self.evidence:
            return super().left_out()
        found = sum(self.evidence[key] for key in ("reachable", "unreachable", "dead_ends", "traps"))
        return int(found - sum(finding.kind != "unknown" for finding in self.results))

    def model(self) -> Graph:
        graph = machine_graph(outline := self.context.extras["model"]())
        for node, name in zip(graph.nodes, outline.get("names", ()), strict=False):  # without the parents' names
            node.subject = node.subject and name
        return graph

    def in_order(self) -> list[Finding]:
        return self.results  # by row

    def mark(self, finding: Finding) -> str:
        return "holds" if finding.kind in ("cleared", "within") else severity(finding)

    def when(self, finding: Finding) -> tuple[str, Span] | None:
        if not (row := finding.evidence.get("row")):
            return None
        is_lasting = finding.kind == "reachable" and not finding.evidence.get("further") and self._ends is not None
        last = (self._ends or {}).get((finding.subjects, row), self.evidence["rows"]) if is_lasting else row
        return f"row {row:,}" if last == row else f"rows {row:,} to {last:,}", (row, last)

    def explanation(self, finding: Finding) -> Iterator[Block]:
        yield from super().explanation(finding)
        if "nesting" in finding.evidence or "guesses" in finding.evidence:
            yield _chain(finding.evidence.get("nesting", finding.evidence["path"]), finding.evidence["labels"])
        elif "path" in finding.evidence:
            yield Route(finding.evidence["path"], finding.evidence["labels"])

    @cached_property
    def _ends(self) -> dict[tuple[tuple[str, ...], int], int] | None:
        """The last row of each stretch, by its bad state and first row. None if each row has its own finding."""
        if "meaning" in self.evidence or self.context.extras["every_row"]():
            return None
        cleared = (finding for finding in self.results if finding.kind == "cleared")
        return {(each.subjects, each.evidence["since"]): each.evidence["row"] - 1 for each in cleared}


class Equations(Reach):
    judges = False


def _chain(configurations: list[str], labels: list[str | None]) -> Graph:
    """Draw a statechart's path by itself, since one step of it may move several regions."""
    edges = [Edge(at, at + 1, [label] if label else [], "path") for at, label in enumerate(labels)]
    return Graph([Node(name, "path") for name in configurations], edges, [0])


def _lane(axis: Axis, state: Entry, reachable: list[Span], unknown: list[Span]) -> Lane:
    note, gaps = counted(state["rows"], "row"), []
    note += f", {state['unknown_rows']:,} unknown" if state["unknown_rows"] else ""
    for spans, total in ((reachable, state["rows"]), (unknown, state["unknown_rows"])):
        if sum(last - first + 1 for first, last in spans) < total:
            # What a baseline knows may lie anywhere. What is past the limit comes last.
            gaps.append(spans[-1][1] + 1 if spans and not state.get("known") else axis.start)
    return axis.lane(state["name"], note, reachable, unknown, (min(gaps), "not all listed") if gaps else None)
