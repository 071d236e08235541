"""The pages of `transform run` and `verify`: the sub-goal grid, the rules at fault and the counterexample."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from holdtrue.core import Finding
from holdtrue.report.html.blocks import Block, Cell, Lines, Row, Section, Table, Text
from holdtrue.report.html.view import View, link
from holdtrue.report.transform_text import assumed_line, smallest, subgoal_fate, witness_lines

_Goal: TypeAlias = Mapping[str, Any]
_MARKS = {"refuted": "violated", "unknown": "unknown", "verified": "holds"}


class Run(View):
    noun = "contract"

    def notices(self) -> Iterator[str]:
        yield from super().notices()
        if any(finding.evidence.get("more") for finding in self.results):
            yield "The list is not complete: only the first violations of a contract are shown."


class Verification(View):
    noun = "postcondition"

    def overview(self) -> Iterator[Block]:
        yield from super().overview()
        if assumed := self.summary.evidence.get("assumed"):
            yield Text(assumed_line(assumed), "faint")
        goals: defaultdict[tuple[str, str], list[_Goal]] = defaultdict(list)
        for finding in self.results:
            for goal in finding.evidence.get("subgoals", ()):
                for rule in dict.fromkeys(_rules(goal)):
                    goals[finding.subjects[0], rule].append(goal)
        if goals:
            names, rules = (list(dict.fromkeys(side)) for side in zip(*goals, strict=True))
            rows = [[link(name), *(_tally(goals.get((name, rule), []), name) for rule in rules)] for name in names]
            note = Text("A sub-goal counts under each rule that it names.", "faint")
            yield Section("Sub-goals, by postcondition and rule", [Table(["", *rules], rows, "grid"), note])

    def mark(self, finding: Finding) -> str:
        return "holds" if finding.kind == "verified" else super().mark(finding)

    def explanation(self, finding: Finding) -> Iterator[Block]:
        if not (goals := finding.evidence.get("subgoals")):
            yield from super().explanation(finding)
            return
        yield _grid(goals)
        refuted = [goal for goal in goals if "witness" in goal]
        plainest = smallest(refuted) if refuted else None
        for goal in sorted(refuted, key=lambda goal: goal is not plainest):
            blocks = [
                Text(goal["claim"], "code"),
                Section("Rules at fault", [Lines("\n".join(goal["slice"].values()).expandtabs(4).splitlines())]),
                Section("Counterexample", [Lines(list(witness_lines(goal["witness"])))]),
            ]
            yield Section(f"Sub-goal {goal['name']}", blocks, "violated", folded=goal is not plainest)
        yield from (Text(f"{goal['name']}: {goal['reason']}", "unknown") for goal in goals if "reason" in goal)


def _rules(goal: _Goal) -> list[str]:
    return [case["rule"] or "(none)" for case in goal["cases"]] or ["(whole)"]


def _tally(goals: Sequence[_Goal], subject: str) -> Cell | str:
    for verdict, mark in _MARKS.items():
        if count := sum(goal["verdict"] == verdict for goal in goals):
            return Cell(
                f"{count} of {len(goals)} {verdict}" if count < len(goals) else f"{count} {verdict}", mark, subject
            )
    return ""


def _grid(goals: Sequence[_Goal]) -> Table:
    """The last case of a sub-goal gives its column, and the others its row."""
    cells: defaultdict[str, dict[str, Cell]] = defaultdict(dict)
    for goal in goals:
        *firsts, last = [f"{case['subject']}: {case['rule'] or '(none)'}" for case in goal["cases"]] or ["(whole)"]
        cells[", ".join(firsts) or "sub-goal"][last] = Cell(
            f"{goal['verdict']}{subgoal_fate(goal)}", _MARKS[goal["verdict"]]
        )
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows: list[Row] = [[name, *(row.get(column, "") for column in columns)] for name, row in cells.items()]
    return Table(["", *columns], rows, "grid")
