"""The page of `requirements check`: the conflict graph, and timing diagrams of collisions, plays and witnesses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from holdtrue.core import Finding, severity
from holdtrue.report.cases import Case
from holdtrue.report.html.blocks import (
    Block,
    Cell,
    Edge,
    Gallery,
    Graph,
    Lines,
    Node,
    Row,
    Section,
    Table,
    Text,
    Timing,
)
from holdtrue.report.html.timing import Stretch, timing
from holdtrue.report.html.view import View, link
from holdtrue.report.requirements_steps import drift_lines, explanation_lines, scale_lines
from holdtrue.report.requirements_text import RELATIONS, attributes, blocked_lines

_BEFORE_OPERATOR = re.compile(r" (?=[=!<>]=? )")
_LINKS = ("dead", "conflict", "unrealizable", "clash", "redundant")


class Sheet(View):
    noun = "requirement"

    def overview(self) -> Iterator[Block]:
        links = [each for each in self.in_order() if each.kind in _LINKS or severity(each) == "violated"]
        if links:
            verdicts = {case.name: case.verdict for case in self.cases if case.verdict != "holds"}
            yield Section("Conflict graph", [Gallery([_graph(group, verdicts) for group in _connected(links)])])
        yield from super().overview()

    def row(self, case: Case) -> Row:
        if case.verdict == "holds" and case.name in self._blocked:
            return link(case.name), Cell("blocked", "warning"), "it cannot be triggered until a conflict is fixed"
        return super().row(case)

    def mark(self, finding: Finding) -> str:
        return "unknown" if finding.evidence.get("answer") == "unknown" else severity(finding)

    def explanation(self, finding: Finding) -> Iterator[Block]:
        evidence = finding.evidence
        yield from map(Text, blocked_lines(finding))
        if rows := evidence.get("requirements"):
            yield requirement_table(rows)
        if (explanation := evidence.get("explanation")) and explanation["cases"]:
            yield Lines(list(explanation_lines(explanation)))
            cases = explanation["cases"]
            for number, case in enumerate(cases, 1):
                diagram = _collision(case, explanation)
                yield Section(f"Case {number}", [diagram]) if len(cases) > 1 else diagram
        if play := evidence.get("play"):
            yield from (*map(Text, scale_lines(play)), _play(play["moves"]))
        if finding.kind == "witness":
            yield from () if evidence["replayed"] else [Text("It is too long to replay on the monitor.")]
            for at, name in enumerate(finding.subjects):
                drift = map(Text, drift_lines(evidence, evidence["triggers"][name]["signals"]))
                yield Section(name, [_witness(evidence, name), *drift], folded=at > 2)
        if finding.kind == "pairs":
            yield Table([], [[relation, ", ".join(evidence[relation])] for relation in RELATIONS])

    @cached_property
    def _blocked(self) -> set[str]:
        return {name for finding in self.results for name in finding.evidence.get("also_blocked", ())}


def _connected(links: Sequence[Finding]) -> Iterator[list[Finding]]:
    """Yield the groups that have no requirement in common."""
    naming: dict[str, list[int]] = {}
    for at, finding in enumerate(links):
        for name in finding.subjects:
            naming.setdefault(name, []).append(at)
    for finding in links:
        names, members = list(finding.subjects), set[int]()
        while names:
            for at in set(naming.pop(names.pop(), ())) - members:
                members.add(at)
                names += links[at].subjects
        yield from [[links[at] for at in sorted(members)]] if members else ()


def _graph(links: Sequence[Finding], verdicts: Mapping[str, str]) -> Graph:
    """One requirement gets a loop and two get an edge. More meet at a node of their own."""
    names = {name: at for at, name in enumerate(dict.fromkeys(name for each in links for name in each.subjects))}
    nodes, edges = [Node(name, verdicts.get(name), name) for name in names], list[Edge]()
    for finding in links:
        ends, mark = [names[name] for name in finding.subjects], severity(finding)
        label = "implies" if finding.kind == "redundant" else finding.evidence.get("answer", finding.kind)
        if len(ends) > 2:
            nodes.append(Node(label, "hub"))
            edges += (Edge(len(nodes) - 1, end, [""], mark, has_arrow=False) for end in ends)
        else:
            edges.append(Edge(ends[0], ends[-1], [label], mark, has_arrow=finding.kind == "redundant"))
    return Graph(nodes, edges)


def requirement_table(rows: Sequence[Mapping[str, Any]]) -> Table:
    cells = [(link(row["id"]), " ".join(row["description"].split()), Cell(attributes(row), "code")) for row in rows]
    return Table([], cells)


def _collision(case: Mapping[str, Any], explanation: Mapping[str, Any]) -> Timing:
    """Draw a line for what each requirement says of each signal."""
    needs, start = case["needs"], explanation["trigger_step"]
    said: dict[int, dict[str, Any]] = {start: {}}
    for fact in filter(None, [*case["facts"], needs]):
        signal, test = [*_BEFORE_OPERATOR.split(fact["fact"].removeprefix("not "), maxsplit=1), ""][:2]
        values, name = said.setdefault(fact["step"], {}), f"{fact['by'] or 'supposed'}: {signal}"
        if isinstance(values.get(name), str):
            values[name] += f", {test}"
        else:  # a requirement that contradicts itself gets a second line
            values[name if name not in values else f"{name} "] = test or fact["fact"] == signal
    events = {start: Cell("triggered", "event")}
    events |= {needs["step"]: Cell("collision", "violated")} if needs else {}
    return timing("step", (Stretch(step, step, said.get(step, {})) for step in range(min(said), max(said) + 1)), events)


def _play(moves: Sequence[Mapping[str, Any]]) -> Timing:
    def values(move: Mapping[str, Any]) -> dict[str, object]:
        sides = {"plant": move["inputs"], "controller": move["outputs"] or {}}
        return {f"{side}: {name}": value for side, signals in sides.items() for name, value in signals.items()}

    events = {move["last_step"]: Cell("nothing will do", "violated") for move in moves if move["outputs"] is None}
    return timing("step", (Stretch(move["first_step"], move["last_step"], values(move)) for move in moves), events)


def _witness(witness: Mapping[str, Any], requirement: str) -> Timing:
    step, signals = (witness["triggers"][requirement][key] for key in ("step", "signals"))
    events = {witness["loop_from"]: Cell("repeats from here", "event")}
    events[step] = Cell("triggered; repeats from here" if step in events else "triggered", "event")
    stretches = (
        Stretch(each["first_step"], each["last_step"], {name: each["values"][name] for name in signals})
        for each in witness["run"]
    )
    return timing("step", stretches, events)
