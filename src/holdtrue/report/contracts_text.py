"""The text of `contracts infer`, `check` and `score`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from holdtrue.core import Finding, counted, printable
from holdtrue.report.terminal import Style

_WIDEST = 88  # longer contracts push their counts out of line


def inferred_text(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *contracts, summary = findings
    for names, own in _sections(contracts):
        if not (stated := [found for found in own if "inherited_from" not in found.evidence]):
            continue
        place = style.faint(str(own[0].location or own[0].evidence["module"]))
        title = ", ".join([names[0], *(name.removeprefix(owner_of(name)) for name in names[1:])])
        yield f"{printable(title)}  {place}"
        bases = dict.fromkeys(found.evidence["inherited_from"] for found in own if "inherited_from" in found.evidence)
        if bases:
            yield printable(f"  invariant  those of {', '.join(bases)}")
        indent = max(len(found.kind) for found in own)
        lines = [(found, f"{found.kind:<{indent}}  {printable(found.message)}") for found in stated]
        width = max((len(line) for _, line in lines if len(line) <= _WIDEST), default=0)
        for found, line in lines:
            samples = counted(found.evidence["samples"], "sample")
            yield f"  {line:<{width}}  {style.faint(f'# {samples}')}"
        yield ""
    yield summary.message


def _sections(contracts: Sequence[Finding]) -> Iterable[tuple[list[str], list[Finding]]]:
    """Methods of which we only know that they leave the same fields alone share a section."""
    sections: dict[object, tuple[list[str], list[Finding]]] = {}
    for (module, name), group in groupby(contracts, lambda found: (found.evidence["module"], found.subjects[0])):
        own = list(group)
        only_observes = len(own) == 1 and own[0].kind == "post" and "unchanged" in own[0].evidence
        names, shown = sections.setdefault(
            (module, owner_of(name), own[0].message if only_observes else name), ([], own)
        )
        if names:
            samples = shown[0].evidence["samples"] + own[0].evidence["samples"]
            shown[0] = replace(shown[0], evidence={**shown[0].evidence, "samples": samples})
        names.append(name)
    return sections.values()


def owner_of(name: str) -> str:
    return name.removesuffix(".setter").removesuffix(".deleter").rpartition(".")[0]


def checked_text(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *results, summary = findings
    for finding in results:
        evidence = finding.evidence
        if finding.kind == "violation":
            broken = printable(f"{finding.subjects[0]}: {evidence['kind']} {evidence['contract']}")
            yield f"{_place(finding)}: {style.verdict('broken', 'violated')}: {broken}"
            yield from (*(f"  {printable(line)}" for line in break_lines(finding)), "")
    for finding in results:
        if finding.kind == "unknown":
            yield f"{_place(finding)}: {style.verdict('unknown', 'unknown')}: {printable(finding.message)}"
    yield style.verdict(summary.message, summary.evidence["verdict"])


def break_lines(finding: Finding) -> Iterator[str]:
    evidence = finding.evidence
    ending = f", which raised {evidence['raised']}" if evidence["raised"] else ""
    yield f"{'before' if evidence['at'] == 'entry' else 'by':<6} {evidence['call']}{ending}"
    if evidence["values"]:
        yield f"with   {', '.join(f'{name} = {value}' for name, value in evidence['values'].items())}"
    others = f" (and {counted(evidence['calls'] - 1, 'other call')})" if evidence["calls"] > 1 else ""
    yield f"in     {evidence['test']}{others}"


def _place(finding: Finding) -> str:
    return printable(str(finding.location))


def scored_text(findings: Iterable[Finding], style: Style) -> Iterator[str]:
    *results, summary = findings
    for name, group in groupby(results, lambda finding: finding.subjects[0]):
        shown = [finding for finding in group if finding.evidence["expected"] or finding.kind != "missed"]
        yield from [printable(name)] if shown else []
        for finding in shown:
            evidence = finding.evidence
            is_good = finding.kind == "follows" and evidence["expected"]
            verdict = "holds" if is_good else "unknown" if finding.kind == "unknown" else "violated"
            yield f"  {style.verdict(f'{finding.kind:<7}', verdict)}  {printable(finding.message)}"
            if note := claim_note(finding):
                yield f"           {style.faint(note)}"
    yield from ("", style.verdict(summary.message, summary.evidence["verdict"]))


def claim_note(finding: Finding) -> str:
    evidence = finding.evidence
    example = ", ".join(f"{variable} = {value}" for variable, value in evidence.get("counterexample", {}).items())
    note: str = evidence.get("reason") or (example and f"the contracts allow {example}")
    return note or ("" if evidence["expected"] else "but it is known to be false")
