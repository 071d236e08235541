"""How grave a finding is, whichever checker made it."""

from __future__ import annotations

from typing import Literal, TypeAlias

from holdtrue.core.finding import Finding

Severity: TypeAlias = Literal["violated", "unknown", "warning", "info"]

_SEVERITIES: dict[Severity, tuple[str, ...]] = {
    "violated": ("violation", "dead", "conflict", "unrealizable", "reachable", "refuted"),
    "unknown": ("unknown", "bad_record", "mistake"),
    "warning": (
        *("clash", "trivial", "redundant", "vacuous", "untriggered"),
        *("unreachable", "dead_end", "trap", "undefined", "ill-typed", "undecided"),
    ),
}
_SEVERITY_OF = {kind: severity for severity, kinds in _SEVERITIES.items() for kind in kinds}


def severity(finding: Finding) -> Severity:
    match finding.kind, finding.evidence:
        case ("missed", {"expected": True}) | ("follows", {"expected": False}):
            return "violated"
        case ("violation", {"severity": "warning"}) | ("violation", {"tolerated": True}):
            return "warning"
        case "comparison", {"answer": "inconsistent"}:
            return "violated"
        case ("undecided", {"obligation": "conflict"}) | ("column", {"type": "unknown"}):
            return "unknown"
        case "unreachable" | "dead_end" | "trap", {"fails": True}:
            return "violated"
        case "pairs", {"unknown": [_, *_]}:
            return "unknown"
    return _SEVERITY_OF.get(finding.kind, "info")
