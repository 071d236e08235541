"""The text reports of `holdtrue reach`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Mapping
from textwrap import wrap
from typing import Any

from holdtrue.core import Finding, counted, printable, severity
from holdtrue.expr import show_value
from holdtrue.report.terminal import Style, table

_VERDICTS = {"reachable": "violated", "cleared": "holds", "within": "holds"}
_WIDTH = 100
_MOST_GUESSES = 5
_STEPS_AT_EACH_END = 8


def reach_report(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    gap: list[str] = []
    for finding in findings:
        if finding.kind == "summary":
            yield from (*gap, *_summary(finding, style))
            continue
        row = f"row {finding.evidence['row']}: " if finding.evidence.get("row") else ""
        place = f"  {style.faint(f'({finding.location})')}" if finding.location else ""
        yield row + style.verdict(finding.message, _VERDICTS.get(finding.kind) or _grade(finding)) + place
        yield from (f"    {printable(line)}" for line in reach_lines(finding))
        gap = [""]


def _grade(finding: Finding) -> str:
    return "violated" if severity(finding) == "violated" else "unknown"


def reach_lines(finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    if "path" in evidence and finding.kind != "within":
        yield from _path(evidence.get("nesting", evidence["path"]), evidence["labels"])
        yield from _guesses(evidence.get("guesses", []))
    if evidence.get("cut"):
        advice = f"to cut it off: {_changes(evidence['cut'])}"
        yield from wrap(advice, _WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
    elif "cut" in evidence and evidence["labels"]:
        is_guarded = any(evidence["labels"])
        yield "no change of values was found that cuts it off" if is_guarded else "no value guards this path"
    if finding.kind == "cleared":
        yield f"now off: {_listed(evidence['off'])}" if evidence["off"] else f"now at {evidence['start']}"
    if finding.kind == "unknown":
        yield f"undecided: {evidence['doubt']}"


def _guesses(guesses: list[str]) -> Iterator[str]:
    yield from (f"this rests on a guess: {guess}" for guess in guesses[:_MOST_GUESSES])
    if len(guesses) > _MOST_GUESSES:
        yield f"... and on {len(guesses) - _MOST_GUESSES:,} more (--format json has them)"


def _path(states: list[str], labels: list[str | None]) -> list[str]:
    start, *others = states
    if not others:
        return [f"it is the start: {start}" if "/" in start else "it is the start"]
    steps = [f"{_arrow(label)} {state}" for label, state in zip(labels, others, strict=True)]
    if len(whole := " ".join([start, *steps])) <= _WIDTH:
        return [whole]
    if (hidden := len(steps) - 2 * _STEPS_AT_EACH_END) > 1:
        steps[_STEPS_AT_EACH_END:-_STEPS_AT_EACH_END] = [f"... {hidden:,} more steps (--format json has them)"]
    return [start, *(f"  {step}" for step in steps)]


def _arrow(label: str | None) -> str:
    return f"--{_bracketed(label)}-->" if label else "-->"


def _bracketed(label: str) -> str:
    """A diagram's guard may have its brackets already."""
    return label if label.startswith("[") and label.find("]") == len(label) - 1 else f"[{label}]"


def _listed(labels: Iterable[str]) -> str:
    return ", ".join(_bracketed(label) if " " in label or "," in label else label for label in labels)


def _changes(cut: Mapping[str, Any]) -> str:
    switched = {word: [name for name in cut if cut[name] is truth] for word, truth in (("off", False), ("on", True))}
    parts = [f"switch {word} {_listed(names)}" for word, names in switched.items() if names]
    others = ((name, value) for name, value in cut.items() if not isinstance(value, bool))
    return "; ".join([*parts, *(f"set {name} to {show_value(value).removesuffix('.0')}" for name, value in others)])


def _summary(summary: Finding, style: Style) -> Iterator[str]:
    evidence = summary.evidence
    if evidence.get("unlisted"):
        yield from (style.faint(f"... and {evidence['unlisted']:,} more past --limit"), "")
    if evidence["rows"] and evidence["bad_states"]:
        titles = [style.faint(title) for title in ("bad state", "verdict", "rows", "first row")]
        rows = [
            [
                printable(state["name"]),
                style.verdict_on(state),
                f"{state['rows']:,}",
                str(state["first_row"] or ""),
            ]
            for state in evidence["bad_states"]
        ]
        yield from (*table([titles, *rows], right_aligned={2, 3}), "")
    size = f"{counted(evidence['states'], 'state')}, {counted(evidence['edges'], 'edge')}"
    if evidence["rows"] is None:
        flaws = [f"{evidence['unreachable']:,} unreachable", counted(evidence["dead_ends"], "dead end")]
        flaws += [counted(evidence["traps"], "trap")] if evidence["traps"] else []
        yield f"{size}, all on; {', '.join(flaws)}"
    else:
        yield f"{size}, {counted(evidence['rows'], 'row')}"
    yield style.verdict(summary.message, evidence["verdict"])


def equations_report(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    previous = None
    for finding in findings:
        if previous not in (None, finding.kind):
            yield ""
        previous, text = finding.kind, printable(finding.message)
        if finding.kind == "term":
            yield text
        elif finding.kind == "equation":
            yield from map(printable, _folded(finding.message, finding.evidence["expr"]))
        else:
            yield style.faint(f"# {text}") if finding.kind == "summary" else style.verdict(f"# {text}", "unknown")


def _folded(equation: str, expr: str) -> Iterator[str]:
    """A long equation gets a line for each alternative, which in a sum of products is a path."""
    tree = ast.parse(expr, mode="eval").body if len(equation) > _WIDTH else None
    if not (isinstance(tree, ast.BoolOp) and isinstance(tree.op, ast.Or)):
        yield equation
        return
    encoded = expr.encode()
    first, *others = (encoded[each.col_offset : each.end_col_offset].decode() for each in tree.values)
    yield from (f"{equation.removesuffix(expr)}(", f"    {first}", *(f"    or {each}" for each in others), ")")
