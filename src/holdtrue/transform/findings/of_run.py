"""Runs a transformation between its contracts, and gives the findings of `transform run`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from holdtrue.core import Finding, SourceError
from holdtrue.transform.findings.describing import Describer
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.interpreter.values import Fault
from holdtrue.transform.language.checker import Checked, as_warnings
from holdtrue.transform.language.declarations import Contract
from holdtrue.transform.models.model import elements_of

MOST_BREACHES = 20


def checked_run(execution: Execution, checked: Checked, limit: int | None) -> tuple[list[Finding], bool]:
    """The findings, with the summary last, and whether the run got to its end."""
    program = execution.program
    _refuse_namesakes(execution)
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
    made, given = len(elements_of(execution.targets)), len(elements_of(execution.sources))
    message = f"{made} target elements from {given} source elements"
    message += f"; {broken} of {len(program.contracts)} contracts violated" if program.contracts else "; no contracts"
    evidence = {
        "verdict": "violated" if found else "holds",
        "source_elements": given,
        "target_elements": made if finished else 0,
        "contracts": len(program.contracts),
        "violated": broken,
        "complete": finished,
        "checked": [{"name": each.name, "complete": finished or not each.is_post} for each in program.contracts],
        "warnings": [*as_warnings([*checked.mistakes, *checked.misdeclared]), *_warnings(execution)],
    }
    return [
        *found,
        Finding("summary", (), message if finished else "stopped: rules conflict", None, evidence),
    ], finished


def _refuse_namesakes(execution: Execution) -> None:
    """An element would be lost if a rule names its class, but that name stands for another class."""
    program, classes = execution.program, {element.cls: element for element in elements_of(execution.sources)}
    inputs = [given.type for rule in program.rules.values() if rule.is_matched for given in rule.inputs]
    matched = {cls for name in inputs for cls in program.class_of(name).concrete}
    for name in (name for name in inputs if "::" not in name.name):
        for other in program.class_of(name).namesakes:
            if lost := [element for cls, element in classes.items() if cls in other.concrete - matched]:
                message = f"{name.name} means the first class of that name, {program.class_of(name).full_name}"
                message += f", so no rule would match the {other.full_name} at {lost[0].location}"
                raise SourceError(
                    message, name.span, 'name each class with its package, as in MM!"package::Class", or rename one'
                )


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
    yield from (reason for _, reason in execution.program.unread)
    if misfits := [misfit for model in execution.sources.values() for misfit in model.out_of_bounds()]:
        element, feature, count = misfits[0]
        bounds = f"{feature.lower}..{feature.upper or '*'}"
        yield f"{describer.located(element)} has {count} values of {feature} [{bounds}]{_others(len(misfits))}"
    for site, elements in execution.dropped.items():
        dropped = f"{describer.located(elements[0])}{_others(len(set(elements)))}"
        cause = (
            f"no rule matches {dropped}"
            if elements[0].model.name in execution.sources
            else f"{dropped} is in another model"
        )
        yield f"{site.span.location}: {cause}, so the binding drops it"


def _others(count: int) -> str:
    return f" (and {count - 1} more)" if count > 1 else ""
