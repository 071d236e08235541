"""The pages of `contracts infer`, `check` and `score`: a section for each class, with its state diagram."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from holdtrue.core import Finding
from holdtrue.report.cases import name_of
from holdtrue.report.contracts_text import owner_of
from holdtrue.report.html.blocks import Block, Cell, Row, Section, Table, Text, machine_graph
from holdtrue.report.html.view import GRAVEST_FIRST, View
from holdtrue.report.terminal import known_note

_MOST_UNFOLDED = 3


class _Contract(NamedTuple):
    module: str
    point: str
    kind: str
    text: str
    outcome: Cell | int


class Contracts(View):
    outcome = "verdict"

    def overview(self) -> Iterator[Block]:
        by_class: defaultdict[tuple[str, str], list[_Contract]] = defaultdict(list)
        for contract in self._contracts():
            owner = contract.point if contract.kind == "invariant" else owner_of(contract.point)
            by_class[contract.module, owner].append(contract)
        machines = self.context.extras["machines"]()
        marks = {key: _gravest(contracts) for key, contracts in by_class.items()}
        for at, key in enumerate(sorted(by_class, key=lambda key: GRAVEST_FIRST.index(marks[key] or "info"))):
            blocks: list[Block] = []
            if isinstance(machine := machines.get(key), str):
                blocks.append(Text(f"No state diagram: {machine}.", "faint"))
            elif machine:
                blocks += (Text("The states and moves that the contracts allow:"), machine_graph(machine))
            blocks.append(Table(["", "kind", "contract", self.outcome], list(_rows(by_class[key]))))
            title = ".".join(key) if key[1] else f"The functions of {key[0]}"
            yield Section(title, blocks, marks[key], folded=at >= _MOST_UNFOLDED)

    def _contracts(self) -> Iterator[_Contract]:
        verdicts = {case.name: case.verdict for case in self.cases}
        for entry in self.entries.values():
            verdict = verdicts[name_of(entry)]
            outcome = Cell(verdict + known_note(entry), verdict)
            yield _Contract(entry["module"], entry["name"], entry["kind"], entry["contract"], outcome)


class Inferred(Contracts):
    judges = False
    outcome = "samples"

    def headline(self, finding: Finding) -> str:
        return finding.message

    def explanation(self, finding: Finding) -> Iterator[Block]:
        keys = {"expr": "in Python", "samples": "samples", "inherited_from": "inherited from"}
        facts = (
            (Cell(words, "faint"), str(finding.evidence[key])) for key, words in keys.items() if key in finding.evidence
        )
        yield Table([], list(facts), "code")

    def _contracts(self) -> Iterator[_Contract]:
        for each in self.results:
            module, samples = each.evidence["module"], each.evidence["samples"]
            yield _Contract(module, each.subjects[0], each.kind, each.message, samples)


class Scored(Contracts):
    def mark(self, finding: Finding) -> str:
        mark = super().mark(finding)
        return "holds" if mark == "info" else mark

    def _contracts(self) -> Iterator[_Contract]:
        for each in self.results:
            kind = each.evidence["kind"]
            outcome = Cell(each.kind if each.evidence["expected"] else f"{each.kind}, and is false", self.mark(each))
            yield _Contract(
                each.evidence["module"], each.subjects[0], kind, each.message.removeprefix(f"{kind} "), outcome
            )


def _gravest(contracts: list[_Contract]) -> str | None:
    marks = (each.outcome.mark for each in contracts if isinstance(each.outcome, Cell))
    return min(filter(None, marks), key=GRAVEST_FIRST.index, default=None)


def _rows(contracts: list[_Contract]) -> Iterator[Row]:
    """What is broken comes first."""
    for each in sorted(contracts, key=lambda each: GRAVEST_FIRST.index(_gravest([each]) or "info")):
        yield Cell(each.point, subject=each.point), each.kind, Cell(each.text, "code"), each.outcome
