"""Inferred contracts as findings, and what has to be said about the trace behind them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.expressions import conjuncts, unchanged_term
from holdtrue.contracts.traces.trace import Trace
from holdtrue.core import Finding, UsageError, counted

_MOST_NAMED = 3


def require_calls(trace: Trace) -> None:
    """A run that saw nothing must not look like one that found nothing."""
    if not trace.call_count():
        hint = "calls that a module makes while it is being imported are not recorded" if trace.constants else None
        raise UsageError("; ".join(["no call was recorded", *trace.warnings]), hint=hint)


def trace_warnings(trace: Trace) -> list[str]:
    if not trace.spent:
        return trace.warnings
    names = sorted(key.partition(":")[2] for key in trace.spent)
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    spent = f"not all calls of {', '.join(names[:_MOST_NAMED])}{more} were recorded; the others may break a contract"
    return [*trace.warnings, f"{spent} (--budget 0 records all)"]


def inferred_findings(specification: Specification, trace: Trace) -> list[Finding]:
    findings = [finding for point in specification.points.values() for finding in _of_point(point, specification)]
    counts = Counter(finding.kind for finding in findings)
    calls, functions = trace.call_count(), len(list(trace.called()))
    evidence = {kind: counts[kind] for kind in ("invariant", "pre", "post")}
    message = (
        f"{counted(len(findings), 'likely contract')} from {counted(calls, 'call')} of {counted(functions, 'function')}"
    )
    totals = {"verdict": "holds", "contracts": len(findings), "calls": calls, "functions": functions}
    return [*findings, Finding("summary", (), message, None, {**totals, **evidence, "warnings": trace_warnings(trace)})]


def _of_point(point: Point, specification: Specification) -> Iterator[Finding]:
    bases = [specification.points[key] for key in reversed(point.bases) if key in specification.points]
    for contract in point.contracts:
        evidence = {"module": point.module, "expr": contract.expr, "samples": contract.samples}
        extras = {
            "when": contract.guard,
            "raises": contract.raises,
            "unchanged": _unchanged(contract),
            "inherited_from": next((base.name for base in bases if contract in base.contracts), None),
        }
        extras = {key: value for key, value in extras.items() if value}
        yield Finding(contract.kind, (point.name,), str(contract), point.location, evidence | extras)


def _unchanged(contract: Contract) -> list[str]:
    terms = [term for claim in conjuncts(contract.claim) if (term := unchanged_term(claim))]
    return terms if len(terms) == len(conjuncts(contract.claim)) else []
