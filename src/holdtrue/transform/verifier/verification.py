"""One run of `transform verify`: the preconditions, then conflicts, then hazards, then the postconditions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from holdtrue.core import Workers
from holdtrue.transform.encoding.logic import Term, any_of, not_
from holdtrue.transform.encoding.values import Unsupported
from holdtrue.transform.language.checker import Checked, check
from holdtrue.transform.language.contracts import Contract
from holdtrue.transform.language.declarations import Construct
from holdtrue.transform.language.expressions import Call, is_this_module, walk
from holdtrue.transform.language.program import Program
from holdtrue.transform.verifier.background import Background
from holdtrue.transform.verifier.cache import Cache
from holdtrue.transform.verifier.history import History
from holdtrue.transform.verifier.prover import Answer, Prover
from holdtrue.transform.verifier.questions import Obligation, Questions
from holdtrue.transform.verifier.subgoals import Splitter, SubGoal

_VACUOUS = "no source model with an element meets the preconditions, so any postcondition could be proved"


@dataclass(slots=True)
class Outcome:
    obstacle: str | None = None  # why nothing can be said of any postcondition
    obligations: list[tuple[Obligation, Answer]] = field(default_factory=list)  # those not proved
    goals: dict[SubGoal, Answer] = field(default_factory=dict)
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

    def run(self, workers: Workers) -> Outcome:
        program = self.program
        # The checker knows nothing of inheritance and the like, and would find errors where there are none.
        checked = Checked({}, (), ()) if program.module.unsupported else check(program)
        if construct := next(iter(_beyond_proof(program)), None):
            return Outcome(str(Unsupported(construct.description, construct)), warnings=checked.warnings)
        questions = Questions(program, self.seconds)
        background = Background(program, questions.theory, questions.assumptions)
        prover = Prover(background, self.cache, workers, self.seconds, self.history.inputs_key)
        outcome = Outcome(warnings=[*checked.warnings, *questions.unassumed])
        [satisfiable] = prover.answers([questions.satisfiable()])
        if satisfiable.verdict == "verified":
            outcome.obstacle = _VACUOUS
        else:
            if satisfiable.reason:
                outcome.warnings.append("no source model was found that meets the preconditions: proofs may be vacuous")
            outcome.obligations += _unproved(questions.conflicts(), prover)
        if not outcome.obstacle and not outcome.has_conflict:
            outcome.obligations += (hazards := _unproved(questions.hazards(), prover))
            splitter = Splitter(program, checked.types)
            goals = [goal for contract in self.postconditions for goal in splitter.subgoals(contract)]
            outcome.goals = self._prove(goals, questions, prover, _without(hazards))
        outcome.solver_calls = prover.solver_calls
        return outcome

    def _prove(
        self, goals: list[SubGoal], questions: Questions, prover: Prover, preferred: Term
    ) -> dict[SubGoal, Answer]:
        asked = [goal for goal in goals if not (self.reuse_by_trace and self.history.untouched(goal))]
        found = prover.answers((questions.violated(goal.claim) for goal in asked), preferred)
        answers = dict.fromkeys(goals, Answer("trace")) | dict(zip(asked, found, strict=True))
        self.history.save({goal: answer.verdict == "verified" for goal, answer in answers.items()})
        return answers


def _beyond_proof(program: Program) -> Iterable[Construct]:
    """These can create or change any element, so no sub-goal is safe from them."""
    yield from program.module.unsupported
    for rule in program.module.rules:
        if rule.modifiers & {"entrypoint", "endpoint"}:
            yield Construct(rule.span, f"the called rule {rule.name}")
        if rule.is_matched and rule.action:
            yield Construct(rule.action[0].span, "a do block")
    called = {rule.name: rule for rule in program.module.rules if not rule.is_matched}
    for owner in (*program.module.rules, *program.helpers):
        for call in (node for node in walk(owner) if isinstance(node, Call) and is_this_module(node.source)):
            if call.name in called:
                kind = "lazy" if "lazy" in called[call.name].modifiers else "called"
                yield Construct(call.span, f"the call of the {kind} rule {call.name}")
            elif call.name == "refSetValue":
                yield Construct(call.span, "refSetValue")


def _unproved(obligations: Iterable[Obligation], prover: Prover) -> list[tuple[Obligation, Answer]]:
    listed = list(obligations)
    answers = prover.answers(obligation.question for obligation in listed)
    return [(each, answer) for each, answer in zip(listed, answers, strict=True) if answer.verdict != "verified"]


def _without(hazards: list[tuple[Obligation, Answer]]) -> Term:
    """A counterexample is clearer if ATL's engine gets to its end."""
    formulas = (obligation.question.formula for obligation, answer in hazards if answer.witness)
    return not_(any_of(formula for formula in formulas if isinstance(formula, Term)))
