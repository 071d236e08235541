"""Runs a transformation between its contracts, and gives the findings of `transform run`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from holdtrue.core import Finding, SourceError
from holdtrue.transform.findings.describing import Describer
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.interpreter.values import Fault
from holdtrue.transform.language.checker import Checked
from holdtrue.transform.language.contracts import Contract

MOST_BREACHES = 20


def checked_run(execution: Execution, checked: Checked, limit: int | None) -> tuple[list[Finding], bool]:
    """The findings, with the summary last, and whether the run got to its end."""
    program = execution.program
    found = list(_violations(program.preconditions, execution, limit))
    finished = True
    try:
        execution.run()
    except Conflict as conflict:
        subjects, message = (conflict.first.name, conflict.second.name), Describer(execution).conflict(conflict)
        found.append(Finding("conflict", subjects, message, conflict.second.span.location))
        finished = False
    except Fault as fault:
        raise _likely_cause(fault, checked) from None
    else:
        found += _violations(program.postconditions, execution, limit)
    broken = len({(finding.subjects, finding.location) for finding in found if finding.kind == "violation"})
    message = f"{len(execution.target.elements)} target elements from {len(execution.source.elements)} source elements"
    message += f"; {broken} of {len(program.contracts)} contracts violated" if program.contracts else "; no contracts"
    evidence = {
        "verdict": "violated" if found else "holds",
        "source_elements": len(execution.source.elements),
        "target_elements": len(execution.target.elements) if finished else 0,
        "contracts": len(program.contracts),
        "violated": broken,
        "complete": finished,
        "checked": [{"name": each.name, "complete": finished or not each.is_post} for each in program.contracts],
        "warnings": [*checked.warnings, *_warnings(execution)],
    }
    return [
        *found,
        Finding("summary", (), message if finished else "stopped: rules conflict", None, evidence),
    ], finished


def _likely_cause(fault: Fault, checked: Checked) -> SourceError:
    """The checker words a mistake on that line better, and has a suggestion."""
    place = fault.location
    for mistake in checked.mistakes:
        if place and mistake.location and (mistake.location.file, mistake.location.line) == (place.file, place.line):
            return mistake
    return fault


def _violations(contracts: list[Contract], execution: Execution, limit: int | None) -> Iterator[Finding]:
    describer = Describer(execution)
    for contract in contracts:
        role = "postcondition" if contract.is_post else "precondition"
        found = list(islice(breaches(contract.claim, execution, is_post=contract.is_post), limit and limit + 1))
        for breach in found[:limit]:
            names = ", ".join(f"{name} = {describer.label(value)}" for name, value in breach.variables.items())
            message = f"the {role} does not hold" + (f" for {names}" if names else "")
            evidence = {"contract": role, **describer.breach(breach), "more": len(found) > len(found[:limit])}
            yield Finding("violation", (contract.name,), message, contract.span.location, evidence)


def _warnings(execution: Execution) -> Iterator[str]:
    describer = Describer(execution)
    if misfits := list(execution.source.out_of_bounds()):
        element, feature, count = misfits[0]
        bounds = f"{feature.lower}..{feature.upper or '*'}"
        yield f"{describer.located(element)} has {count} values of {feature} [{bounds}]{_others(len(misfits))}"
    for site, elements in execution.dropped.items():
        dropped = f"{describer.located(elements[0])}{_others(len(set(elements)))}"
        yield f"{site.span.location}: no rule matches {dropped}, so the binding drops it"


def _others(count: int) -> str:
    return f" (and {count - 1} more)" if count > 1 else ""
