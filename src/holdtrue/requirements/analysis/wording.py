"""The findings of the exact check, in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from holdtrue.core import Finding, counted
from holdtrue.requirements.analysis.conflicts import Conflict
from holdtrue.requirements.language.sheet import DEFINITION, Requirement, Sheet

if TYPE_CHECKING:
    from holdtrue.requirements.analysis.realizability import Defeat

VIOLATIONS = ("dead", "conflict", "unrealizable")
KINDS = (*VIOLATIONS, "clash", "trivial", "redundant", "vacuous")
_NOUNS = {"conflict": "conflicts", "clash": "clashes"}
_NOT_MINIMAL = "; a smaller set may do the same"


def dead(row: Requirement, assumed: Sequence[Requirement], *, can_fire: bool, explanation: Any) -> Finding:
    why = "every run that triggers it also breaks it" if can_fire else "its trigger is never true"
    message = f"{row.id} can never be triggered{_given(assumed)}: {why}"
    return _finding("dead", [row], message, assumed, explanation=explanation)


def conflict(found: Conflict, assumed: Sequence[Requirement], explanation: Any) -> Finding:
    blocked = [row for row in found.rows if row in found.blocked]
    message = f"while {_listed(found.rows)} {'both' if len(found.rows) == 2 else 'all'} hold{_given(assumed)},"
    message += f" {_listed(blocked)} can never be triggered"
    message += "" if found.minimal else _NOT_MINIMAL
    evidence = {"blocked": _ids(blocked), "also_blocked": _ids(found.also_blocked), "minimal": found.minimal}
    return _finding("conflict", found.rows, message, assumed, **evidence, explanation=explanation)


def unrealizable(found: Defeat) -> Finding:
    message = f"no controller can keep {_listed(found.rows)} for all inputs{_given(found.assumed)}"
    message += "" if found.minimal else _NOT_MINIMAL
    return _finding("unrealizable", found.rows, message, found.assumed, minimal=found.minimal, play=found.play)


def assumed_outputs(defeats: Sequence[Defeat], sheet: Sheet) -> Iterator[str]:
    for row in dict.fromkeys(row for defeat in defeats for row in defeat.assumed):
        outputs = [name for name in row.signals if name not in (sheet.inputs or ())]
        if outputs and not row.id.startswith(DEFINITION):
            yield (
                f"{row.location}: {row.id} reads the output {outputs[0]!r}, but the plant moves first:"
                " where this step's outputs can keep an assumption, the controller has to"
            )


def clash(pair: Sequence[Requirement], assumed: Sequence[Requirement], explanation: Any) -> Finding:
    message = f"{_listed(pair)} cannot both hold if they are triggered on the same step"
    return _finding("clash", pair, message, assumed, explanation=explanation)


def trivial(row: Requirement) -> Finding:
    return _finding("trivial", [row], f"{row.id} asks for nothing: every run satisfies it")


def redundant(stronger: Requirement, weaker: Requirement) -> Finding:
    return _finding("redundant", [stronger, weaker], f"every run that satisfies {stronger.id} satisfies {weaker.id}")


def vacuous(row: Requirement, missing: str, causes: Sequence[Requirement]) -> Finding:
    what = "is released on every step that triggers it" if missing == "activation" else "never reaches its final"
    others = [cause for cause in causes if cause is not row]
    message = f"{row.id} {what}" + (f", because of {_listed(others)}" if others else "")
    return _finding("vacuous", [row], message, missing=missing, because_of=_ids(others))


def summary(
    sheet: Sheet, findings: Sequence[Finding], checked: Collection[str], warnings: Sequence[str], *, capped: bool
) -> Finding:
    counts = Counter(finding.kind for finding in findings)
    violated = any(counts[kind] for kind in VIOLATIONS)
    verdict = "violated" if violated else "unknown" if counts["unknown"] or not sheet.requirements else "holds"
    parts = [_count(kind, counts[kind]) for kind in (*KINDS, "unknown") if counts[kind]]
    if verdict == "holds":
        whole = "conflict" in checked
        parts.insert(0, "consistent" if whole else f"only checked for {', '.join(k for k in KINDS if k in checked)}")
        parts[0] += " and realizable" if whole and "unrealizable" in checked else ""
    message = f"{counted(len(sheet.requirements), 'requirement')}: {', '.join(parts) or 'nothing was checked'}"
    message += "; the search for more conflicts was capped" if capped else ""
    evidence = {
        "verdict": verdict,
        "requirements": len(sheet.requirements),
        "assumptions": len(sheet.assumptions),
        "semantics": sheet.semantics,
        "counts": {kind: counts[kind] for kind in (*KINDS, "unknown") if kind in checked or counts[kind]},
        "capped": capped,
        "checked": [{"name": row.id, "complete": not capped} for row in sheet.requirements],
        "warnings": [*sheet.warnings, *warnings],
    }
    return Finding("summary", (), message, None, evidence)


def _count(kind: str, number: int) -> str:
    return f"{number:,} {kind if number == 1 else _NOUNS.get(kind, kind)}"


def _finding(
    kind: str, rows: Sequence[Requirement], message: str, assumed: Sequence[Requirement] = (), **evidence: Any
) -> Finding:
    shown = [row.as_evidence() for row in (*rows, *assumed)]
    return Finding(kind, tuple(_ids(rows)), message, rows[0].location, {"requirements": shown, **evidence})


def _ids(rows: Sequence[Requirement]) -> list[str]:
    return [row.id for row in rows]


def _listed(rows: Sequence[Requirement]) -> str:
    *most, last = _ids(rows)
    return f"{', '.join(most)} and {last}" if most else last


def _given(assumed: Sequence[Requirement]) -> str:
    return f" (assuming {_listed(assumed)})" if assumed else ""
