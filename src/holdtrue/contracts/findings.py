"""Inferred contracts as findings, and what has to be said about the trace behind them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import get_args

from holdtrue.contracts.language.contract import Kind, Point, Specification
from holdtrue.contracts.language.expressions import unmangled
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
    counts = Counter(finding.kind for finding in findings if "inherited_from" not in finding.evidence)
    calls, functions = trace.call_count(), len(list(trace.called()))
    message = f"{counted(counts.total(), 'likely contract')} from {counted(calls, 'call')}"
    message += f" of {counted(functions, 'function')}"
    obvious = sum(len(point.obvious) for point in specification.points.values())
    if obvious:
        message += f", and {counted(obvious, 'obvious one')} that only --save and --all show"
    verdict = "unknown" if trace.has_failed else "holds"
    totals = {
        "verdict": verdict,
        "contracts": counts.total(),
        "obvious": obvious,
        "calls": calls,
        "functions": functions,
    }
    evidence = {**totals, **{kind: counts[kind] for kind in get_args(Kind)}, "warnings": trace_warnings(trace)}
    return [*findings, Finding("summary", (), message, None, evidence)]


def _of_point(point: Point, specification: Specification) -> Iterator[Finding]:
    stated = specification.invariants(point) if point.is_class else [(point, contract) for contract in point.shown]
    for owner, contract in stated:
        if contract in owner.obvious:
            continue
        evidence = {"module": point.module, "expr": contract.expr, "samples": contract.samples}
        extras = {
            "when": contract.guard,
            "raises": contract.raises,
            "unchanged": list(contract.steady),
            "inherited_from": owner is not point and owner.name,
        }
        extras = {key: value for key, value in extras.items() if value}
        text = unmangled(str(contract), point.class_name)
        yield Finding(contract.kind, (point.name,), text, point.location, evidence | extras)
