"""What the findings of any command come to: the verdict on each thing that was checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from holdtrue.core import Finding, Location, counted, severity
from holdtrue.report.evidence import rule_counts, rule_notes, rule_verdict

Entry: TypeAlias = Mapping[str, Any]

_PASSES = (
    "invariant",
    "pre",
    "post",
    "raised",
    "raises",
    "yield",
    "column",
    "equation",
    "follows",
    "missed",
)  # of things that the summary does not list
_CAVEATS = {
    "known": "known violations",
}
_LISTS = ("rules", "requirements", "bad_states", "checked")


def listed(summary: Finding) -> tuple[str, Sequence[Entry]]:
    """The key under which a summary lists what was checked, and that list."""
    lists = ((key, entries) for key in _LISTS if isinstance(entries := summary.evidence.get(key), list))
    return next(lists, ("", []))


def name_of(entry: Entry) -> str:
    """The name of an entry in a summary's list. A contract's is that of its class or function, with the contract."""
    name = entry["id"] if "id" in entry else entry["name"]
    return _contract_name(entry["module"], name, entry["kind"], entry["contract"]) if "contract" in entry else str(name)


def names_in(finding: Finding) -> tuple[str, ...]:
    """The finding's subjects, as `name_of` has them."""
    evidence = finding.evidence
    if "module" in evidence and "expr" in evidence:
        kind = evidence.get("kind", finding.kind)
        contract = evidence.get("contract") or finding.message.removeprefix(f"{kind} ")
        return (_contract_name(evidence["module"], finding.subjects[0], kind, contract),)
    return finding.subjects


def _contract_name(module: str, point: str, kind: str, contract: str) -> str:
    return f"{module}.{point}: {kind} {contract}"


@dataclass(slots=True)
class Case:
    """One rule, requirement, bad state, contract or postcondition. "untested" means that the data never tried it."""

    name: str
    verdict: Literal["violated", "unknown", "untested", "warning", "holds"]
    remark: str = ""  # what the summary adds to the findings
    location: Location | None = None
    findings: list[Finding] = field(default_factory=list)  # without the mere information
    suspects: Entry | None = None
    violations: int = 0  # listed or not

    def add(self, finding: Finding) -> None:
        self.location = self.location or finding.location
        grave = severity(finding)
        if grave != "info":
            self.findings.append(finding)
        if grave == "violated" or (grave == "unknown" and self.verdict != "violated"):
            self.verdict = grave


def cases(findings: Iterable[Finding]) -> list[Case]:
    """There is at least one, and none is better than the run as a whole allows."""
    *results, summary = findings
    by_name: dict[str, Case] = {}
    within: dict[tuple[str | None, str], list[str]] = {}  # the contracts of each class or function
    for entry in listed(summary)[1]:
        by_name[name_of(entry)] = _case(entry, summary)
        if "contract" in entry:
            within.setdefault((entry["module"], entry["name"]), []).append(name_of(entry))
    for finding in results:
        names = names_in(finding) or (finding.kind,)
        for name in within.get((finding.evidence.get("module"), names[0]), names):
            if name in by_name or severity(finding) in ("violated", "unknown") or finding.kind in _PASSES:
                by_name.setdefault(name, Case(name, "holds")).add(finding)
    found, verdict = list(by_name.values()), summary.evidence.get("verdict", "holds")
    if verdict != "holds" and all(case.verdict != verdict for case in found):
        found.append(Case("the whole run", verdict, summary.message))
    return found or [Case("the whole run", "untested", summary.message)]


def _case(entry: Entry, summary: Finding) -> Case:
    name, verdict = name_of(entry), entry.get("verdict", "holds")
    if "sources" in summary.evidence:  # a rule of `check`
        remark = "; ".join(
            [rule_counts(entry), *([f"{entry['known']:,} known"] if entry.get("known") else []), *rule_notes(entry)]
        )
        suspects = next((each for each in summary.evidence.get("suspects", ()) if each["rule"] == name), None)
        graded: Any = "unknown" if rule_verdict(entry) == "warning" and not entry["complete"] else rule_verdict(entry)
        return Case(name, graded, remark, suspects=suspects, violations=entry["violations"])
    if verdict == "violated":
        return Case(
            name, verdict, counted(entry["violations"], "violation") if "violations" in entry else "it is violated"
        )
    if verdict == "unknown" or not entry.get("complete", True):
        return Case(name, "unknown", "it was not checked to the end")
    if 0 in (summary.evidence.get("records"), summary.evidence.get("rows")):
        return Case(name, "untested", "there are no records")
    if entry.get("triggers") == 0:
        return Case(name, "untested", "never triggered")
    return Case(
        name, "holds", "; ".join(f"{words}: {entry[key]:,}" for key, words in _CAVEATS.items() if entry.get(key))
    )
