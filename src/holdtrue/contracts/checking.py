"""`contracts check`: saved contracts against the calls of a new run, by Python's own evaluation."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from holdtrue.contracts.findings import trace_warnings
from holdtrue.contracts.language.contract import Contract, Point, Specification
from holdtrue.contracts.language.evaluation import EVALUATION_ERRORS, evaluate
from holdtrue.contracts.language.expressions import aged, ageless, conjuncts, is_field, variables
from holdtrue.contracts.language.values import MISSING, Unrecorded
from holdtrue.contracts.traces.columns import Rows
from holdtrue.contracts.traces.trace import Calls, Routine, Trace
from holdtrue.core import Finding, counted
from holdtrue.expr import show_value

_MOST_ORIGINS = 10


@dataclass(frozen=True, slots=True)
class _Call:
    routine: Routine
    values: Mapping[str, Any]  # with the module's constants
    parameters: list[str]
    raised: str | None
    origin: str
    count: int

    def __str__(self) -> str:
        arguments = ", ".join(f"{name}={show_value(self.values[name])}" for name in self.parameters)
        return f"{self.routine.name}({arguments})"


def check(specification: Specification, trace: Trace) -> list[Finding]:
    findings: list[Finding] = []
    verdicts: Counter[str] = Counter()
    listed: list[dict[str, Any]] = []
    warnings = trace_warnings(trace)
    for point in specification.points.values():
        constants = {**specification.constants[point.module], **trace.constants.get(point.module, {})}
        calls = list(_calls_at(point, trace, constants))
        if point.contracts and not calls:
            reason = "was not called" if point.key in trace.routines else "was not seen in the run"
            message = f"{point.name} {reason}, so {counted(len(point.contracts), 'contract')} went unchecked"
            findings.append(Finding("unknown", (point.name,), message, point.location, {"module": point.module}))
            verdicts["unknown"] += len(point.contracts)
            listed += (_entry(point, contract, complete=False) for contract in point.contracts)
            continue
        for contract in point.contracts:
            found, is_decided = _checked(point, contract, calls)
            listed.append(_entry(point, contract, complete=is_decided and not warnings))
            verdicts[found[0].kind if found else "holds"] += 1
            findings += found
    is_incomplete = verdicts["unknown"] or warnings or not verdicts
    verdict = "violated" if verdicts["violation"] else "unknown" if is_incomplete else "holds"
    counts = {"held": verdicts["holds"], "broken": verdicts["violation"], "unknown": verdicts["unknown"]}
    message = f"{counted(verdicts.total(), 'contract')} against {counted(trace.call_count(), 'call')}: "
    message += ", ".join(f"{count:,} {word}" for word, count in counts.items())
    evidence = {"verdict": verdict, **counts, "calls": trace.call_count(), "checked": listed, "warnings": warnings}
    return [*findings, Finding("summary", (), message, None, evidence)]


def _entry(point: Point, contract: Contract, *, complete: bool) -> dict[str, Any]:
    about = {"name": point.name, "module": point.module, "kind": contract.kind, "contract": str(contract)}
    return {**about, "complete": complete}


def _calls_at(point: Point, trace: Trace, constants: Mapping[str, object]) -> Iterator[_Call]:
    if (routine := trace.routines.get(point.key)) and routine.calls:
        yield from _rows(routine, routine.calls, np.ones(len(routine.calls.samples), bool), constants)
    for method, calls, rows in trace.calls_on(point.key):
        yield from _rows(method, calls, rows, constants)


def _rows(routine: Routine, calls: Calls, rows: Rows, constants: Mapping[str, object]) -> Iterator[_Call]:
    columns = {name: column.tolist() for name, column in calls.samples.columns.items()}
    parameters = [name for name in columns if name != "result" and not is_field(ageless(name))]
    for row in np.flatnonzero(rows).tolist():
        values = ChainMap({name: column[row] for name, column in columns.items()}, constants)  # type: ignore[arg-type]
        yield _Call(routine, values, parameters, calls.raised[row], calls.origins[row], int(calls.samples.counts[row]))


def _checked(point: Point, contract: Contract, calls: list[_Call]) -> tuple[list[Finding], bool]:
    """A finding for each function that breaks it, or else one if a call is undecided; and whether none is."""
    breaks: dict[tuple[bool, str], list[_Call]] = {}
    undecided: str | None = None
    for call in calls:
        try:
            if (at_entry := _broken_at_entry(contract, call)) is not None:
                breaks.setdefault((at_entry, call.routine.name), []).append(call)
        except Unrecorded as reason:
            undecided = undecided or f"{reason} in {call}"
    # Once a method has broken an invariant, the calls that merely find it broken add nothing.
    culprits = {key: broken for key, broken in breaks.items() if not key[0]} or breaks
    evidence = {"module": point.module, "kind": contract.kind, "contract": str(contract), "expr": contract.expr}
    found = [_violation(point, contract, broken, at_entry, evidence) for (at_entry, _), broken in culprits.items()]
    if undecided and not breaks:
        message = f"{contract.kind} {contract}: {undecided}"
        found.append(Finding("unknown", (point.name,), message, contract.location, evidence))
    return found, not undecided


def _broken_at_entry(contract: Contract, call: _Call) -> bool | None:
    """True if it is false when the call starts, False if the call makes it false, and None if it holds."""
    if contract.raises and contract.guard:
        has_raised = (call.raised or "").rpartition(".")[2] == contract.raises
        return None if has_raised or _is_true(aged(f"not ({contract.guard})"), call) else False
    has_entry = contract.kind == "pre" or (contract.kind == "invariant" and not call.routine.point().is_constructor)
    if has_entry and not _is_true(aged(contract.expr), call):
        return True
    has_exit = contract.kind == "invariant" or (contract.kind == "post" and not call.raised)
    return False if has_exit and not _is_true(contract.expr, call) else None


def _is_true(text: str, call: _Call) -> bool:
    try:
        return bool(evaluate(text, call.values))
    except EVALUATION_ERRORS:  # `x >= 0` does not hold of None
        return False


def _violation(
    point: Point, contract: Contract, broken: list[_Call], at_entry: bool, evidence: dict[str, str]
) -> Finding:
    call = broken[0]
    shown = contract.expr
    if contract.kind == "post" and not contract.raises:
        parts = [part for part in conjuncts(contract.claim) if not _is_true_or_unknown(part, call)]
        shown = f"({contract.guard}, {', '.join(parts)})"
    names = [name for name in variables(shown) if call.values.get(name, MISSING) is not MISSING]
    values = {name: show_value(call.values[aged(name) if at_entry else name]) for name in names}
    values = {name: value for name, value in values.items() if name != value}  # a member of an Enum
    details = {
        "call": str(call),
        "at": "entry" if at_entry else "exit",
        "raised": call.raised,
        "values": values,
        "test": call.origin,
        "tests": list(dict.fromkeys(other.origin for other in broken))[:_MOST_ORIGINS],
        "calls": sum(other.count for other in broken),
    }
    message = f"{call} breaks {contract.kind} {contract}"
    return Finding("violation", (point.name,), message, contract.location, {**evidence, **details})


def _is_true_or_unknown(text: str, call: _Call) -> bool:
    try:
        return _is_true(text, call)
    except Unrecorded:
        return True
