"""Every check asks whether some source model shows something. Z3 looks for one, and the interpreter confirms it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal

from holdtrue.core import Budget, Undecided
from holdtrue.transform.encoding.logic import FALSE, Term, and_, exists, not_
from holdtrue.transform.encoding.rules import Phase, Rules
from holdtrue.transform.encoding.target import TargetTheory, Write
from holdtrue.transform.encoding.values import Unsupported
from holdtrue.transform.interpreter.checking import Breach, breaches
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.interpreter.values import Fault
from holdtrue.transform.language.declarations import Helper, Rule
from holdtrue.transform.language.expressions import Expression, Node
from holdtrue.transform.language.program import Program


@dataclass(frozen=True, slots=True)
class Witness:
    execution: Execution
    shows: Breach | Conflict | Fault | None  # None: only that the preconditions can be met


@dataclass(frozen=True, slots=True, eq=False)
class Question:
    formula: Term | Undecided  # some source model satisfies it if the answer is yes
    replay: Callable[[Execution], Witness | None]  # given a run that has not begun


@dataclass(frozen=True, slots=True, eq=False)
class Obligation:
    kind: Literal["conflict", "undefined", "ill-typed"]
    owners: tuple[Rule | Helper, ...]
    site: Node
    question: Question


class Questions:
    def __init__(self, program: Program, seconds: float) -> None:
        self._program, self._seconds = program, seconds
        self._rules = Rules(program)
        self._target = TargetTheory(self._rules)
        self.theory = self._rules.source
        self.assumptions: list[Term] = []
        self.unassumed: list[str] = []  # leaving a precondition out is sound, and a replay still checks it
        for contract in program.preconditions:
            formula = self._encoded(partial(self._precondition, contract.claim))
            if isinstance(formula, Undecided):
                self.unassumed.append(f"the precondition {contract.name} is not used in proofs: {formula}")
            else:
                self.assumptions.append(formula)

    def satisfiable(self) -> Question:
        """The empty model meets every `forAll`, so it does not count."""
        inhabited = self.theory.instances(frozenset(self.theory.classes)).some()
        return Question(inhabited, lambda run: Witness(run, None) if run.source.elements else None)

    def violated(self, claim: Expression) -> Question:
        def replay(run: Execution) -> Witness | None:
            run.run()
            return next((Witness(run, breach) for breach in breaches(claim, run, is_post=True)), None)

        return Question(self._encoded(lambda: not_(self._rules.translator(self._target).value(claim, {}).true)), replay)

    def conflicts(self) -> Iterator[Obligation]:
        """ATL's trace is keyed on one element, or on the names and values of several."""
        for first, second in combinations((rule for rule in self._rules.matched if rule.is_default), 2):
            names = [{given.name for given in rule.inputs} for rule in (first, second)]
            if names[0] == names[1] or len(names[0]) == len(names[1]) == 1:
                question = Question(
                    self._encoded(partial(self._both_match, first, second)), partial(_clash, first, second)
                )
                yield Obligation("conflict", (first, second), second, question)

    def hazards(self) -> Iterator[Obligation]:
        """The places where ATL's engine could stop."""
        for helper in self._program.module_attributes:
            yield self._hazard("undefined", helper, helper, partial(self._attribute_fails, helper))
        for rule in self._rules.matched:
            if rule.guard:
                yield self._hazard("undefined", rule, rule.guard, partial(self._guard_fails, rule))
            for definition in rule.using:
                yield self._hazard("undefined", rule, definition, partial(self._fails, rule, definition.value, "match"))
        for write in self._target.writes:
            rule, binding = write.rule, write.binding
            yield self._hazard("undefined", rule, binding, partial(self._fails, rule, binding.value, "apply"))
            yield self._hazard("ill-typed", rule, binding, partial(self._misfits, write))

    def _encoded(self, encode: Callable[[], Term]) -> Term | Undecided:
        self._target.budget = Budget(self._seconds)
        try:
            return encode()
        except Unsupported as reason:
            return reason
        except Undecided as reason:
            return Undecided(f"the formula is too large: {reason} while building it")
        except RecursionError:
            return Undecided("the formula is nested too deeply")

    def _hazard(
        self, kind: Literal["undefined", "ill-typed"], owner: Rule | Helper, site: Node, encode: Callable[[], Term]
    ) -> Obligation:
        def replay(run: Execution) -> Witness | None:
            run.run()
            return next((Witness(run, fault) for at, fault in run.faults if at is site and fault.kind == kind), None)

        return Obligation(kind, (owner,), site, Question(self._encoded(encode), replay))

    def _precondition(self, claim: Expression) -> Term:
        return self._rules.evaluate(claim, {}, "before", strict=False).true

    def _both_match(self, first: Rule, second: Rule) -> Term:
        by_name = {given.name: index for index, given in enumerate(first.inputs)}
        order = [by_name.get(given.name, 0) for given in second.inputs]
        candidates = self._rules.candidates(first).match
        if self._rules.matches(second, tuple(candidates[index] for index in order)) is FALSE:
            return FALSE  # so a guard without an encoding matters only where the classes overlap
        pattern = self._rules.pattern(first)
        also = self._rules.matches(second, tuple(pattern.match[index] for index in order))
        return exists(pattern.variables, and_(pattern.condition, also))

    def _attribute_fails(self, helper: Helper) -> Term:
        return self._rules.evaluate(helper.body, {}, "match", strict=True).invalid

    def _guard_fails(self, rule: Rule) -> Term:
        candidates = self._rules.candidates(rule)
        fails = self._rules.guard(rule, candidates.match, strict=True).neither
        return exists(candidates.variables, and_(candidates.condition, fails))

    def _fails(self, rule: Rule, node: Expression, phase: Phase) -> Term:
        if self._rules.pattern(rule).condition is FALSE:
            return FALSE
        return self._at_some_match(
            rule, self._rules.evaluate(node, self._rules.scope(rule), phase, strict=True).invalid
        )

    def _misfits(self, write: Write) -> Term:
        return self._at_some_match(write.rule, self._target.misfits(write, self._rules.pattern(write.rule).match))

    def _at_some_match(self, rule: Rule, formula: Term) -> Term:
        pattern = self._rules.pattern(rule)
        return exists(pattern.variables, and_(pattern.condition, formula))


def _clash(first: Rule, second: Rule, run: Execution) -> Witness | None:
    try:
        run.match([first, second])
    except Conflict as conflict:
        return Witness(run, conflict)
    return None
