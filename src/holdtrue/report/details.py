"""One finding of any command by itself, in plain lines, for the formats that other programs show."""

from __future__ import annotations

from collections.abc import Iterator
from textwrap import dedent
from typing import Any

from holdtrue.core import Finding, printable
from holdtrue.report.contracts_text import break_lines, claim_note
from holdtrue.report.evidence import binding_fields, evidence_lines, raised_lines, records_in
from holdtrue.report.reach_text import reach_lines
from holdtrue.report.requirements_steps import show_values
from holdtrue.report.requirements_text import requirement_lines
from holdtrue.report.terminal import PLAIN
from holdtrue.report.transform_text import transform_lines


def details(finding: Finding) -> list[str]:
    """The evidence that the text report shows beside the message."""
    return dedent("\n".join(printable(line.expandtabs(4)).rstrip() for line in _lines(finding))).splitlines()


def _lines(finding: Finding) -> Iterator[str]:
    match finding.evidence:
        case {"bindings": _}:
            yield from ("  " * depth + line for depth, line in evidence_lines(finding.evidence, PLAIN))
        case {"raised": list(), "advice": advice}:
            yield from raised_lines(finding.evidence, PLAIN)
            yield from [f"help: {advice}"] if advice else []
        case {"advice": str(advice)}:
            yield f"help: {advice}"
        case {"failing_row": _, "values": values}:
            yield show_values(values)
        case {"requirements": list()}:
            yield from requirement_lines(finding)
        case {"path": _} | {"doubt": _} | {"off": _}:
            yield from reach_lines(finding)
        case {"call": _}:
            yield from break_lines(finding)
        case {"expected": _}:
            yield claim_note(finding)
        case {"witness": _} | {"elements": _} | {"subgoals": list()}:
            yield from transform_lines(finding.evidence, list_subgoals=False)


def record_places(finding: Finding) -> Iterator[tuple[Any, Any, Any]]:
    """Yield the file, the line and the values of each record of a finding that came from a file."""
    evidence = finding.evidence
    places = list(records_in(evidence).items()) if "bindings" in evidence else []
    places += ((each["text"], binding) for each in evidence.get("aggregates", ()) for binding in each["latest"])
    for example in evidence.get("raised", ()) if "advice" in evidence else ():
        places += example["bindings"].items()
    for name, binding in places:
        if "file" in binding:
            yield binding["file"], binding["line"], f"{name}: " + binding_fields(binding)
