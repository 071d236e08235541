"""One run of `transform verify`: the preconditions, then conflicts, then hazards, then the postconditions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from holdtrue.core import SourceError, Undecided, Workers
from holdtrue.transform.encoding.logic import FALSE, Term, any_of, not_
from holdtrue.transform.encoding.work import TooLarge
from holdtrue.transform.interpreter.checking import breaches
from holdtrue.transform.language.checker import as_warnings, check
from holdtrue.transform.language.declarations import Contract
from holdtrue.transform.language.expressions import Constant, Iteration
from holdtrue.transform.language.printing import printed
from holdtrue.transform.language.program import Program
from holdtrue.transform.verifier.background import Background
from holdtrue.transform.verifier.cache import Cache
from holdtrue.transform.verifier.history import History
from holdtrue.transform.verifier.prover import Answer, Prover
from holdtrue.transform.verifier.questions import Obligation, Question, Questions
from holdtrue.transform.verifier.subgoals import Splitter, SubGoal

_GLANCE_SECONDS = 0.2
_HAZARD_SECONDS = 2  # they are only warnings, and there are two for each binding
_VACUOUS = "no source model with an element meets the preconditions, so any postcondition could be proved"


@dataclass(slots=True)
class Outcome:
    mistakes: Sequence[SourceError]
    obstacle: str | None = None  # why nothing can be said of any postcondition
    obligations: list[tuple[Obligation, Answer]] = field(default_factory=list)  # those not proved
    goals: dict[SubGoal, Answer] = field(default_factory=dict)
    vacuous: dict[Contract, str] = field(default_factory=dict)  # proved only since there is nothing to range over
    assumed: list[Contract] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    solver_calls: int = 0

    @property
    def has_conflict(self) -> bool:
        return any(obligation.kind == "conflict" and answer.witness for obligation, answer in self.obligations)


@dataclass(frozen=True, slots=True)
class Verification:
    program: Program
    postconditions: list[Contract]
    cache: Cache
    history: History
    reuse_by_trace: bool
    seconds: float
    checks_hazards: bool

    def run(self, workers: Workers) -> Outcome:
        program = self.program
        checked = check(program)
        outcome = Outcome(checked.mistakes, warnings=as_warnings(checked.misdeclared))
        outcome.warnings += _first_of([reason for _, reason in program.unread])
        try:
            questions = Questions(program, self.seconds)
        except Undecided as reason:
            outcome.obstacle = str(reason)
            return outcome
        background = Background(program, questions.theory, questions.assumptions)
        prover = Prover(background, self.cache, workers, self.seconds, self.history.inputs_key)
        outcome.warnings += questions.unassumed
        outcome.assumed = list(questions.assumptions)
        [satisfiable] = prover.answers([questions.satisfiable()])
        if satisfiable.verdict == "verified":
            outcome.obstacle = _VACUOUS
        else:
            if satisfiable.reason:
                outcome.warnings.append("no source model was found that meets the preconditions: proofs may be vacuous")
            outcome.obligations += _conflicts(questions, prover)
        if not outcome.obstacle and not outcome.has_conflict:
            outcome.obligations += (
                hazards := _unproved(questions.hazards() if self.checks_hazards else (), prover, _HAZARD_SECONDS)
            )
            splitter = Splitter(program, checked.types)
            goals = [goal for contract in self.postconditions for goal in splitter.subgoals(contract)]
            outcome.goals = self._prove(goals, questions, prover, _without(hazards))
            if outcome.assumed or outcome.mistakes:
                _check_vacuity(outcome, questions, prover)
        outcome.solver_calls = len(prover.asked)
        return outcome

    def _prove(
        self, goals: list[SubGoal], questions: Questions, prover: Prover, preferred: Term
    ) -> dict[SubGoal, Answer]:
        asked = [goal for goal in goals if not (self.reuse_by_trace and self.history.untouched(goal))]
        found = prover.answers(_encoded(asked, questions), preferred)
        answers = dict.fromkeys(goals, Answer("trace")) | dict(zip(asked, found, strict=True))
        self.history.save({goal: answer.verdict == "verified" for goal, answer in answers.items()})
        return answers


def _encoded(goals: Iterable[SubGoal], questions: Questions) -> Iterator[Question]:
    """Once a sub-goal is too large to build, its postcondition cannot be verified, and its others are as large."""
    too_large: dict[Contract, Question] = {}
    for goal in goals:
        question = too_large.get(goal.contract) or questions.violated(goal.claim)
        if isinstance(question.formula, TooLarge):
            too_large[goal.contract] = question
        yield question


def _check_vacuity(outcome: Outcome, questions: Questions, prover: Prover) -> None:
    """Preconditions that contradict each other for one class, or a mistake in a guard, can leave a class empty."""
    unproved = {goal.contract for goal, answer in outcome.goals.items() if answer.verdict != "verified"}
    proved = (goal.contract for goal in outcome.goals if goal.contract not in unproved)
    runs = [answer.witness.execution for answer in outcome.goals.values() if answer.witness]
    ranges: dict[tuple[str, bool], tuple[Iteration, list[Contract]]] = {}
    for contract in (*(each for each in outcome.assumed if not each.of_metamodel), *dict.fromkeys(proved)):
        if isinstance(claim := contract.claim, Iteration) and claim.name == "forAll":
            nothing = replace(claim, body=Constant(claim.span, False))
            if any(not each.fault for run in runs for each in breaches(nothing, run, is_post=contract.is_post)):
                continue  # a counterexample already has an item there
            ranges.setdefault((printed(claim.source), contract.is_post), (claim, []))[1].append(contract)
    formulas = [questions.inhabited(claim.source, is_post=is_post) for (_, is_post), (claim, _) in ranges.items()]
    for (text, is_post), formula, is_proved in zip(ranges, formulas, prover.impossible(formulas), strict=True):
        is_empty = is_proved or (formula is FALSE and bool(outcome.mistakes))  # else the rules mean to make none
        reason = f"{text} is empty for every source model that meets the preconditions"
        if is_empty and is_post:
            outcome.vacuous |= dict.fromkeys(
                ranges[text, is_post][1], f"{reason}, so any claim about it could be proved"
            )
        elif is_empty:
            outcome.warnings.append(f"{reason}: do they contradict each other?")


def _first_of(warnings: list[str]) -> list[str]:
    return [f"{warnings[0]} (and {len(warnings) - 1} more)"] if len(warnings) > 1 else warnings


def _conflicts(questions: Questions, prover: Prover) -> list[tuple[Obligation, Answer]]:
    """One conflict ends the run, so the hard pairs of rules wait until a quick look has found none."""
    found = _unproved(questions.conflicts(), prover, _GLANCE_SECONDS)
    if not any(answer.witness for _, answer in found) and prover.has_more(_GLANCE_SECONDS):
        found = _unproved((obligation for obligation, _ in found), prover)
    return [each for each in found if each[1].witness] or found


def _unproved(
    obligations: Iterable[Obligation], prover: Prover, most_seconds: float = math.inf
) -> list[tuple[Obligation, Answer]]:
    listed = list(obligations)
    answers = prover.answers((obligation.question for obligation in listed), most_seconds=most_seconds)
    return [(each, answer) for each, answer in zip(listed, answers, strict=True) if answer.verdict != "verified"]


def _without(hazards: list[tuple[Obligation, Answer]]) -> Term:
    """A counterexample is clearer if ATL's engine gets to its end."""
    formulas = (obligation.question.formula for obligation, answer in hazards if answer.witness)
    return not_(any_of(formula for formula in formulas if isinstance(formula, Term)))
