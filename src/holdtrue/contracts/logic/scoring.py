"""`contracts score`: which claims follow from saved contracts. It is the paper's evaluation, with Z3 for Alloy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import z3

from holdtrue.contracts.language.contract import Point, Specification
from holdtrue.contracts.language.expressions import variables
from holdtrue.contracts.language.saved import framed
from holdtrue.contracts.logic.claims import Claim
from holdtrue.contracts.logic.premises import theory_at
from holdtrue.core import Finding, SourceError, name_hint


def score(saved: Specification, claims: Sequence[Claim], declared: Specification) -> list[Finding]:
    constants = {module: {**declared.constants.get(module, {}), **known} for module, known in saved.constants.items()}
    specification = Specification(saved.points, constants)
    findings = [_scored(specification, _point_of(claim, saved, declared), claim) for claim in claims]
    true = [finding.kind for finding in findings if finding.evidence["expected"]]
    false = [finding.kind for finding in findings if not finding.evidence["expected"]]
    counts = {"claims": len(true), "follow": true.count("follows"), "false_claims": len(false)}
    counts |= {"false_follow": false.count("follows"), "unknown": [*true, *false].count("unknown")}
    counts["contracts"] = sum(len(point.shown) for point in saved.points.values())
    message = f"{counts['follow']} of {len(true)} claims follow from {counts['contracts']} contracts"
    message += f", and {counts['false_follow']} of {len(false)} false ones" if false else ""
    verdict = "violated" if "missed" in true or "follows" in false else "unknown" if counts["unknown"] else "holds"
    return [*findings, Finding("summary", (), message, None, {"verdict": verdict, **counts, "warnings": []})]


def _point_of(claim: Claim, saved: Specification, declared: Specification) -> Point:
    """A class without invariants still has its methods, and a method without contracts its class's invariants."""
    classes = saved.classes()
    points = {point.key: point for point in (*saved.points.values(), *classes)}.values()
    owner, _, method = claim.point.rpartition(".")
    found = [point for point in points if claim.point in (point.key, point.name)]
    found = found or [Point(kind.module, f"{kind.name}.{method}") for kind in classes if owner in (kind.key, kind.name)]
    if len(found) > 1:
        raise SourceError(f"{claim.point} is in several modules", claim.contract.location, f"write {found[0].key}")
    if not found:
        hint = name_hint(claim.point, (p.key if ":" in claim.point else p.name for p in points), "names")
        raise SourceError(f"there are no contracts for {claim.point}", claim.contract.location, hint)
    own = declared.points.get(claim.point)
    return replace(found[0], sorts={**(own.sorts if own else {}), **found[0].sorts})


def _scored(specification: Specification, point: Point, claim: Claim) -> Finding:
    contract = framed(claim.contract, point, specification)
    evidence = {"module": point.module, "kind": contract.kind, "expr": contract.expr, "expected": claim.is_true}

    def finding(kind: str, **details: object) -> Finding:
        return Finding(kind, (point.name,), f"{contract.kind} {contract}", contract.location, {**evidence, **details})

    if contract.kind == "raises":
        lists = (each for each in point.of_kind("raises") if contract.guard in (None, each.guard))
        follows = any(set(each.exceptions) <= set(contract.exceptions) for each in lists)
        return finding("follows") if follows else finding("missed", reason="the contracts allow other exceptions")
    theory = theory_at(specification, point, contract.kind)
    goal = theory.formula(contract.expr)
    if (consistency := theory.solver.check()) != z3.sat:
        reason = "the contracts contradict each other" if consistency == z3.unsat else "Z3 gave up on the contracts"
        return finding("unknown", reason=reason)
    if (answer := theory.solver.check(theory.switch(z3.Not(goal)))) == z3.unsat:
        return finding("follows")
    if answer != z3.sat:
        return finding("unknown", reason="Z3 gave up on the claim")
    if strangers := [name for name in variables(contract.expr) if not theory.knows(name)]:
        return finding("missed", reason=f"no contract knows {strangers[0]}")
    return finding("missed", counterexample=theory.example(contract.expr))
