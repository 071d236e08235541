"""The findings of `contracts check`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from holdtrue.contracts.checking.verdicts import Verdict, Witness, is_recorded_alike, judges
from holdtrue.contracts.findings import trace_warnings
from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.evaluation import EVALUATION_ERRORS, evaluate, is_true
from holdtrue.contracts.language.expressions import aged, conjuncts, unchanged, variables
from holdtrue.contracts.language.values import MISSING, Unrecorded
from holdtrue.contracts.traces.trace import Trace
from holdtrue.core import Finding, counted
from holdtrue.expr import show_value

_MOST_ORIGINS = 10


def check(specification: Specification, trace: Trace) -> list[Finding]:
    findings: list[Finding] = []
    verdicts: Counter[str] = Counter()
    listed: list[dict[str, Any]] = []
    warnings = trace_warnings(trace)
    for point, judge in judges(specification, trace):
        if point.shown and not judge.is_called:
            reason = "was not called" if point.key in trace.routines else "was not seen in the run"
            message = f"{point.name} {reason}, so {counted(len(point.shown), 'contract')} went untested"
            findings.append(Finding("unknown", (point.name,), message, point.location, {"module": point.module}))
            verdicts["untested"] += len(point.shown)
            listed += (_entry(point, contract, complete=False) for contract in point.shown)
            continue
        for contract in point.contracts:
            verdict = judge.verdict(contract)
            if contract.goes_without_saying and not (verdict.broken or verdict.undecided):
                continue
            word = "broken" if verdict.broken else "unknown" if verdict.undecided else "untested"
            verdicts["held" if verdict.holds else word] += 1
            is_decided = verdict.is_tested and not verdict.undecided
            listed.append(_entry(point, contract, complete=is_decided and not warnings))
            findings += _findings(point, contract, verdict)
    is_incomplete = verdicts["unknown"] or verdicts["untested"] or warnings or not verdicts
    outcome = "violated" if verdicts["broken"] else "unknown" if is_incomplete else "holds"
    counts = {word: verdicts[word] for word in ("held", "broken", "untested", "unknown")}
    message = f"{counted(verdicts.total(), 'contract')} against {counted(trace.call_count(), 'call')}: "
    message += ", ".join(f"{count:,} {word}" for word, count in counts.items() if count or word in ("held", "broken"))
    counts["unknown"] += counts["untested"]
    evidence = {"verdict": outcome, **counts, "calls": trace.call_count(), "checked": listed, "warnings": warnings}
    return [*findings, Finding("summary", (), message, None, evidence)]


def _entry(point: Point, contract: Contract, *, complete: bool) -> dict[str, Any]:
    about = {"name": point.name, "module": point.module, "kind": contract.kind, "contract": str(contract)}
    return {**about, "complete": complete}


def _findings(point: Point, contract: Contract, verdict: Verdict) -> Iterator[Finding]:
    evidence = {"module": point.module, "kind": contract.kind, "contract": str(contract), "expr": contract.expr}
    place = contract.location or point.location
    for witness in verdict.broken:
        message = f"{witness} breaks {contract.line}"
        if contract.kind == "raises":
            message = f"{witness} raises {witness.raised}, which its contracts do not allow"
        yield Finding("violation", (point.name,), message, place, evidence | _details(contract, witness))
    if not (verdict.broken or verdict.holds):
        reason = verdict.undecided or f"untested, since no call of {point.name} {_what_it_takes(contract)}"
        evidence_of_doubt = {**evidence, "untested": not verdict.undecided}
        yield Finding("unknown", (point.name,), f"{contract.line}: {reason}", place, evidence_of_doubt)


def _what_it_takes(contract: Contract) -> str:
    endings = {"post": "returned", "raised": "raised", "yield": "yielded"}
    steps = [] if contract.raises or contract.kind not in endings else [endings[contract.kind]]
    return " and ".join([*(["met its condition"] if contract.guard else []), *steps]) or "ran by itself"


def _details(contract: Contract, witness: Witness) -> dict[str, object]:
    shown = aged(contract.guard or "None") if contract.kind == "raises" else contract.expr
    if contract.steady:
        shown = f"({contract.guard}, {unchanged(term for term in contract.steady if _has_changed(term, witness))})"
    elif contract.kind in ("post", "raised", "yield") and not contract.raises:
        parts = [part for part in conjuncts(contract.claim) if _is_false(part, witness)]
        shown = f"({contract.guard}, {', '.join(parts)})"
    known = {
        name: witness.values.get(aged(name) if witness.at == "entry" else name, MISSING) for name in variables(shown)
    }
    values = {name: show_value(value) for name, value in known.items() if value is not MISSING}
    calls = witness.source.calls
    return {
        "call": str(witness),
        "at": witness.at,
        "raised": witness.raised,
        "values": {name: value for name, value in values.items() if name != value},  # not the members of an Enum
        "test": calls.origins[witness.row],
        "tests": list(dict.fromkeys(calls.origins[witness.rows].tolist()))[:_MOST_ORIGINS],
        "calls": int(calls.samples.counts[witness.rows].sum()),
    }


def _has_changed(term: str, witness: Witness) -> bool:
    try:
        return not is_recorded_alike(evaluate(aged(term), witness.values), evaluate(term, witness.values))
    except (Unrecorded, *EVALUATION_ERRORS):
        return True


def _is_false(text: str, witness: Witness) -> bool:
    try:
        return not is_true(text, witness.values)
    except Unrecorded:
        return False
