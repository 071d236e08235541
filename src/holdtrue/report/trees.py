"""The trees of `holdtrue explain`: for a terminal, for Graphviz and for Mermaid."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import count
from typing import Any, TypeAlias

from holdtrue.core import (
    DOT_BOXES,
    Finding,
    digraph,
    dot_edge,
    dot_node,
    flowchart,
    mermaid_edge,
    mermaid_node,
    printable,
)
from holdtrue.expr import show_time, show_value
from holdtrue.report.check_text import unknown_rule
from holdtrue.report.evidence import binding_fields, binding_place
from holdtrue.report.terminal import Style, encoded_lines

_Entry: TypeAlias = Mapping[str, Any]
_TRUTHS = {True: "true", False: "false", None: "undecided"}
_VERDICTS = {"true": "holds", "false": "violated", "undecided": "unknown", "open": "unknown"}
_FILLS = {"true": "#d9f2d9", "false": "#fbd9d9", "undecided": "#fdf3cf", "open": "#fdf3cf", "row": "#eeeeee"}


def entry_class(entry: _Entry) -> str:
    if "binding" in entry or "value" in entry or entry["kind"] == "aggregate":
        return "row"
    return "open" if entry.get("open") else _TRUTHS[entry["truth"]]


def entry_lines(entry: _Entry) -> list[str]:
    miss = f"nearest miss, {entry['detail']}: " if entry["kind"] == "miss" else ""
    if "binding" in entry:
        lines = [f"{miss}{entry['text']} = {binding_place(entry['binding'])}", binding_fields(entry["binding"])]
    elif "value" in entry:
        lines = [f"{miss}{entry['text']} = {show_value(entry['value'])}"]
    elif entry["kind"] == "aggregate":
        lines = [f"{entry['text']} = {entry['detail']}"]
    else:
        lines = [entry["text"], entry["detail"]]
    return [printable(line) for line in lines if line]


def tree_text(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *results, summary = findings
    place = f"  {style.faint(f'({results[0].location})')}" if results else ""
    yield style.verdict(summary.message, summary.evidence["rules"][0]["verdict"]) + place
    for finding in results:
        if finding.kind == "unknown":
            yield from ("", *unknown_rule(finding, style))
            continue
        if finding is results[0]:
            yield from (f"  {printable(line)}".rstrip() for line in finding.evidence["description"].splitlines())
        yield ""
        if finding.evidence["time"] != summary.evidence["time"]:
            yield style.faint(f"first reported at {show_time(finding.evidence['time'])}")
        yield from _drawn(finding.evidence["tree"], "", "", style)
    if "tree" in summary.evidence:
        yield from ("", *_drawn(summary.evidence["tree"], "", "", style))
    if summary.evidence["more"]:
        yield from ("", style.faint("There are more violations at this instant (--limit shows them)."))


def _drawn(entry: _Entry, first: str, rest: str, style: Style) -> Iterator[str]:
    kind, (text, *details) = entry_class(entry), entry_lines(entry)
    truth = "" if kind == "row" else f"{style.verdict(kind, _VERDICTS[kind])}  "
    yield f"{style.faint(first)}{truth}{('  ' if kind == 'row' else ': ').join([text, *details])}"
    for child in entry["children"]:
        corner, below = ("└─ ", "   ") if child is entry["children"][-1] else ("├─ ", "│  ")
        yield from _drawn(child, rest + corner, rest + below, style)


def _boxes(findings: Iterable[Finding]) -> Iterator[tuple[int, list[str], str, int | None, bool]]:
    """For each box: its number, its lines, its class, its parent, and whether it is a miss. The summary is the root."""
    *results, summary = findings
    numbers = count(1)

    def below(entry: _Entry, parent: int) -> Iterator[tuple[int, list[str], str, int | None, bool]]:
        number, kind, lines = next(numbers), entry_class(entry), entry_lines(entry)
        yield number, lines if kind == "row" else [*lines, kind], kind, parent, entry["kind"] == "miss"
        for child in entry["children"]:
            yield from below(child, number)

    reasons = [finding.message for finding in results if finding.kind == "unknown"]
    more = ["there are more violations at this instant"] if summary.evidence["more"] else []
    kind = next(kind for kind, verdict in _VERDICTS.items() if verdict == summary.evidence["verdict"])
    yield 0, list(map(printable, [summary.message, *reasons, *more])), kind, None, False
    for finding in (*results, summary):
        yield from below(finding.evidence["tree"], 0) if "tree" in finding.evidence else ()


def tree_dot(findings: Iterable[Finding], _context: object) -> Iterator[bytes]:
    return encoded_lines(digraph("explanation", _dot_statements(findings)))


def tree_mermaid(findings: Iterable[Finding], _context: object) -> Iterator[bytes]:
    return encoded_lines(flowchart("TD", _mermaid_statements(findings)))


def _dot_statements(findings: Iterable[Finding]) -> Iterator[str]:
    yield DOT_BOXES
    for number, lines, kind, parent, miss in _boxes(findings):
        yield dot_node(f"n{number}", lines, f'fillcolor="{_FILLS[kind]}"')
        if parent is not None:
            yield dot_edge(f"n{parent}", f"n{number}", style="style=dashed" if miss else "")


def _mermaid_statements(findings: Iterable[Finding]) -> Iterator[str]:
    for number, lines, kind, parent, miss in _boxes(findings):
        yield mermaid_node(f"n{number}", lines, f"is_{kind}")
        if parent is not None:
            yield mermaid_edge(f"n{parent}", f"n{number}", "-.->" if miss else "-->")
    yield from (f"classDef is_{kind} fill:{fill},color:#000" for kind, fill in _FILLS.items())
