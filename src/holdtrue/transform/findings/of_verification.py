"""The findings of `transform verify`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from holdtrue.core import Finding, SourceError
from holdtrue.transform.findings.describing import Describer
from holdtrue.transform.interpreter.checking import Breach
from holdtrue.transform.interpreter.execution import Conflict
from holdtrue.transform.interpreter.values import Fault
from holdtrue.transform.language.checker import with_hint
from holdtrue.transform.language.declarations import Contract
from holdtrue.transform.language.printing import printed
from holdtrue.transform.models.model import elements_of
from holdtrue.transform.models.xmi_writer import xmi_text
from holdtrue.transform.verifier.prover import Answer
from holdtrue.transform.verifier.questions import Witness
from holdtrue.transform.verifier.subgoals import SubGoal
from holdtrue.transform.verifier.verification import Outcome, Verification

UNSOUND = "--reuse trace is unsound: an edit can break a sub-goal whose trace does not name the edited rule"
_RISKS = {"conflict": "a conflict", "undefined": "an undefined value", "ill-typed": "a value of the wrong type"}


def findings(verification: Verification, outcome: Outcome) -> list[Finding]:
    """The summary comes last."""
    found = [*map(_mistake, outcome.mistakes), *_obligations(outcome)]
    if not outcome.has_conflict:
        found += [_postcondition(contract, verification, outcome) for contract in verification.postconditions]
    return [*found, _summary(found, verification, outcome)]


def _mistake(error: SourceError) -> Finding:
    return Finding("mistake", (), with_hint(error), error.location)


def _obligations(outcome: Outcome) -> Iterator[Finding]:
    reported = set()
    for obligation, answer in outcome.obligations:
        subjects, location = tuple(owner.name for owner in obligation.owners), obligation.site.span.location
        if answer.witness:
            message = _what_it_shows(answer.witness)
            yield Finding(obligation.kind, subjects, message, location, {"witness": _witness(answer.witness)})
        elif (key := (subjects, answer.reason)) not in reported:
            reported.add(key)
            message = f"cannot rule out {_RISKS[obligation.kind]}: {answer.reason}"
            yield Finding("undecided", subjects, message, location, {"obligation": obligation.kind})


def _what_it_shows(witness: Witness) -> str:
    if isinstance(witness.shows, Conflict):
        return Describer(witness.execution).conflict(witness.shows)
    assert isinstance(witness.shows, Fault)
    return f"ATL would stop here: {witness.shows.message}"


def _witness(witness: Witness) -> dict[str, Any]:
    run, describer = witness.execution, Describer(witness.execution)
    models = {name: xmi_text(model) for name, model in run.sources.items()}
    evidence: dict[str, Any] = {"source": describer.models(run.sources)}
    evidence |= {"models": models} if len(models) > 1 else {"xmi": next(iter(models.values()))}
    if isinstance(witness.shows, Breach):
        stops = [f"{fault.location}: {fault.message}" for _, fault in run.faults[:1]]
        evidence |= {"target": describer.models(run.targets), "stops": next(iter(stops), None)}
        evidence["elements"] = {name: describer.label(value) for name, value in witness.shows.variables.items()}
        evidence["fault"] = witness.shows.fault and witness.shows.fault.message
    return evidence


def _slice(goal: SubGoal, witness: Witness) -> dict[str, str]:
    """The paper's slice has the rules that the cases name.

    Another can be at fault, by taking a child or by refusing an element. So the rules that ran on the witness join
    them, as do those whose guard left one of its elements unmatched. The witness is small, so they are few.
    """
    run, program = witness.execution, witness.execution.program
    names = {case.rule for case in goal.cases} | {match.rule.name for match in run.origins.values()}
    matched = {match.inputs for match in run.origins.values()}
    unmatched = {element.cls for element in elements_of(run.sources) if (element,) not in matched}
    for rule in program.rules.values():
        if rule.is_matched and len(rule.inputs) == 1 and unmatched & program.class_of(rule.inputs[0].type).concrete:
            names.add(rule.name)
    return {rule.name: rule.text for rule in program.rules.values() if rule.name in names}


def _subgoal(goal: SubGoal, answer: Answer, verification: Verification) -> dict[str, Any]:
    evidence: dict[str, Any] = {
        "name": goal.name,
        "cases": [{"subject": case.subject, "rule": case.rule} for case in goal.cases],
        "verdict": answer.verdict,
        "answered_by": answer.by,
        "new": verification.history.is_new(goal),
    }
    if answer.witness:
        details = {"claim": printed(goal.claim), "slice": _slice(goal, answer.witness)}
        return evidence | details | {"witness": _witness(answer.witness)}
    return evidence | ({"reason": answer.reason} if answer.reason else {})


def _reasons(contract: Contract, outcome: Outcome) -> list[str]:
    """Why some of it is undecided."""
    own = (answer.reason for goal, answer in outcome.goals.items() if goal.contract is contract)
    return [reason for reason in (outcome.obstacle, outcome.vacuous.get(contract), *own) if reason]


def _postcondition(contract: Contract, verification: Verification, outcome: Outcome) -> Finding:
    answers = {goal: answer for goal, answer in outcome.goals.items() if goal.contract is contract}
    refuted = [goal.name for goal, answer in answers.items() if answer.witness]
    reasons = _reasons(contract, outcome)
    total = f"{len(answers)} sub-goal{'' if len(answers) == 1 else 's'}"
    if refuted:
        kind, message = "refuted", f"fails in {len(refuted)} of {total}"
    elif reasons:
        kind, message = "unknown", reasons[0]
    else:
        kind, message = "verified", f"{total} proved"
    if verification.reuse_by_trace:
        message += f" (unsound: {sum(answer.by == 'trace' for answer in answers.values())} reused by trace)"
    evidence = {
        "subgoals": [_subgoal(goal, answer, verification) for goal, answer in answers.items()],
        "gone": verification.history.gone(contract.name, answers) if answers else [],
        "sound": not verification.reuse_by_trace,
    }
    return Finding(kind, (contract.name,), message, contract.span.location, evidence)


def _summary(found: list[Finding], verification: Verification, outcome: Outcome) -> Finding:
    kinds, history = Counter(finding.kind for finding in found), verification.history
    sources = Counter(answer.by for answer in outcome.goals.values())
    removed = set(history.postconditions) - {contract.name for contract in verification.program.postconditions}
    gone = sum(len(finding.evidence.get("gone", ())) for finding in found) + sum(
        len(history.gone(name)) for name in removed
    )
    may_conflict = any(obligation.kind == "conflict" for obligation, _ in outcome.obligations)
    warnings = [*outcome.warnings, *filter(None, [verification.cache.problem])]
    if not verification.postconditions:
        warnings.append(outcome.obstacle or "there is no postcondition, so only the rules themselves were checked")
    if verification.reuse_by_trace:
        warnings.append(UNSOUND)
    is_open = kinds["unknown"] or kinds["mistake"] or may_conflict or not verification.postconditions
    counts = {kind: kinds[kind] for kind in ("verified", "refuted", "unknown")}
    message = ", ".join(f"{count} {kind}" for kind, count in counts.items())
    if count := kinds["mistake"]:
        message += f"; the module has {count} mistake{'s' * (count > 1)}"
    if outcome.has_conflict:
        message = "stopped: rules conflict, so no postcondition was checked"
    evidence = {
        "verdict": "violated" if kinds["refuted"] or outcome.has_conflict else "unknown" if is_open else "holds",
        **counts,
        "subgoals": {
            "total": len(outcome.goals),
            "new": sum(map(history.is_new, outcome.goals)),
            "gone": gone,
            "trivial": sources["simplifier"],
            "reused": sources["cache"] + sources["trace"],
            "solved": sources["solver"],
            "proved_again": sum(
                answer.by == "solver" and not history.is_new(goal) for goal, answer in outcome.goals.items()
            ),
        },
        "complete": not is_open and not outcome.has_conflict,
        "checked": [
            {"name": contract.name, "complete": not (outcome.has_conflict or _reasons(contract, outcome))}
            for contract in verification.postconditions
        ],
        "assumed": [contract.name for contract in outcome.assumed],
        "solver_calls": outcome.solver_calls,
        "sound": not verification.reuse_by_trace,
        "warnings": warnings,
    }
    return Finding("summary", (), message + (" (unsound)" if verification.reuse_by_trace else ""), None, evidence)
