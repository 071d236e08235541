"""Every check asks whether some source model shows something. Z3 looks for one, and the interpreter confirms it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal

from holdtrue.core import Undecided
from holdtrue.transform.encoding.logic import FALSE, Term, and_, any_of, exists, not_
from holdtrue.transform.encoding.rules import Phase, Rules
from holdtrue.transform.encoding.target import TargetTheory
from holdtrue.transform.encoding.translator import Translator
from holdtrue.transform.encoding.values import Path, Unsupported
from holdtrue.transform.encoding.work import Work
from holdtrue.transform.encoding.writes import phase_of
from holdtrue.transform.interpreter.checking import Breach, breaches
from holdtrue.transform.interpreter.execution import Conflict, Execution
from holdtrue.transform.interpreter.values import Fault
from holdtrue.transform.language.declarations import Binding, Contract, Helper, Output, Rule
from holdtrue.transform.language.expressions import Expression, Node
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import XMI_ID
from holdtrue.transform.models.model import elements_of


@dataclass(frozen=True, slots=True)
class Witness:
    execution: Execution
    shows: Breach | Conflict | Fault | None  # None: only that the preconditions can be met


@dataclass(frozen=True, slots=True, eq=False)
class Question:
    formula: Term | Undecided  # some source model satisfies it if the answer is yes
    replay: Callable[[Execution], Witness | None]  # given a run that has not begun
    is_likely: bool = False  # then a witness is looked for before a proof


@dataclass(frozen=True, slots=True, eq=False)
class Obligation:
    kind: Literal["conflict", "undefined", "ill-typed"]
    owners: tuple[Rule | Helper, ...]
    site: Node
    question: Question


class Questions:
    def __init__(self, program: Program, seconds: float) -> None:
        """Raises Undecided if nothing can be asked of the module."""
        if program.module.refines:
            raise Unsupported("refining mode", program.module.targets[0])
        self._program, self._seconds = program, seconds
        self._rules = Rules(program)
        with Work(seconds * (1 + len(program.rules))).building():
            self._target = TargetTheory(self._rules)
        self.theory = self._rules.source
        self.assumptions: dict[Contract, Term] = {}
        self.unassumed: list[str] = []  # leaving a precondition out is sound, and a replay still checks it
        for contract in program.preconditions:
            formula = self._encoded(partial(self._holds, contract.claim, is_post=False))
            if isinstance(formula, Undecided):
                self.unassumed.append(f"the precondition {contract.name} is not used in proofs: {formula}")
            else:
                self.assumptions[contract] = formula

    def satisfiable(self) -> Question:
        """The empty model meets every `forAll`, so it does not count."""
        return Question(
            self.theory.is_inhabited(),
            lambda run: Witness(run, None) if elements_of(run.sources) else None,
            is_likely=True,
        )

    def inhabited(self, collection: Expression, *, is_post: bool) -> Term | Undecided:
        """The formula that the collection has an item."""
        return self._encoded(lambda: self._translator(is_post=is_post).value(collection, {}).some())

    def violated(self, claim: Expression) -> Question:
        def replay(run: Execution) -> Witness | None:
            run.run()
            return next((Witness(run, breach) for breach in breaches(claim, run, is_post=True)), None)

        return Question(self._encoded(lambda: not_(self._holds(claim, is_post=True))), replay)

    def conflicts(self) -> Iterator[Obligation]:
        """ATL's trace is keyed on one element, or on the names and values of several."""
        for first, second in combinations((rule for rule in self._rules.matched if rule.is_default), 2):
            names = [{given.name for given in rule.inputs} for rule in (first, second)]
            is_family = first.family is not None and first.family == second.family  # then the first fit wins
            if (names[0] == names[1] or len(names[0]) == len(names[1]) == 1) and not is_family:
                question = Question(
                    self._encoded(partial(self._both_match, first, second)), partial(_clash, first, second)
                )
                yield Obligation("conflict", (first, second), second, question)

    def hazards(self) -> Iterator[Obligation]:
        """The places where ATL's engine could stop."""
        for helper in self._program.module_attributes:
            yield self._hazard("undefined", helper, helper, partial(self._attribute_fails, helper))
        for rule in self._program.rules.values():
            if rule.guard and rule.is_matched:
                yield self._hazard("undefined", rule, rule.guard, partial(self._guard_fails, rule))
            for definition in rule.using:
                yield self._hazard("undefined", rule, definition, partial(self._fails, rule, definition.value, "match"))
            for output in rule.outputs:
                if output.each:
                    yield self._hazard(
                        "undefined", rule, output.each, partial(self._fails, rule, output.each.source, "match")
                    )
                for binding in output.bindings:
                    yield self._hazard("undefined", rule, binding, partial(self._binding_fails, rule, output, binding))
                    yield self._hazard("ill-typed", rule, binding, partial(self._misfits, output, binding))
            for site in (*(reverse for output in rule.outputs for reverse in output.reverse), *rule.action):
                yield self._hazard("undefined", rule, site, partial(self._action_fails, rule, site))

    def _encoded(self, encode: Callable[[], Term]) -> Term | Undecided:
        self._target.begin_formula()
        try:
            with Work(self._seconds).building():
                return encode()
        except Undecided as reason:
            return reason
        except RecursionError:
            return Undecided("the formula is nested too deeply")

    def _hazard(
        self, kind: Literal["undefined", "ill-typed"], owner: Rule | Helper, site: Node, encode: Callable[[], Term]
    ) -> Obligation:
        def replay(run: Execution) -> Witness | None:
            with suppress(Fault):  # it has been noted
                run.run()
            return next((Witness(run, fault) for at, fault in run.faults if at is site and fault.kind == kind), None)

        return Obligation(kind, (owner,), site, Question(self._encoded(encode), replay))

    def _translator(self, *, is_post: bool) -> Translator:
        return self._rules.translator(self._target, Path()) if is_post else self._rules.running("before", Path())

    def _holds(self, claim: Expression, *, is_post: bool) -> Term:
        return self._translator(is_post=is_post).value(claim, {}).true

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
        return self._rules.running("match", Path(), strict=True).value(helper.body, {}).invalid

    def _guard_fails(self, rule: Rule) -> Term:
        candidates = self._rules.candidates(rule)
        return candidates.path.sometimes(self._rules.guard(rule, candidates, strict=True).neither)

    def _fails(self, rule: Rule, node: Expression, phase: Phase) -> Term:
        if (pattern := self._rules.pattern(rule)).condition is FALSE:
            return FALSE
        value = self._rules.running(phase, pattern.path, strict=True).value(node, self._rules.variables(rule))
        return pattern.path.sometimes(value.invalid)

    def _binding_fails(self, rule: Rule, output: Output, binding: Binding) -> Term:
        faults = []
        for _, path, scope in self._target.writes.places(output):
            value = self._rules.running(phase_of(rule, self._rules), path, strict=True).value(binding.value, scope)
            if output.each and value.shape != "one":
                raise Unsupported("the size of a collection that is bound in a foreach", binding)
            faults.append(path.sometimes(value.invalid))
        return any_of(faults)

    def _action_fails(self, rule: Rule, site: Node) -> Term:
        return any_of(self._target.writes.faults(rule).get(site, ()))

    def _misfits(self, output: Output, binding: Binding) -> Term:
        if binding.feature == XMI_ID:
            return FALSE
        writes = self._target.writes.of_binding(output, binding)
        feature = self._program.class_of(output.type).features.get(binding.feature)
        if feature is None or feature.written is None:
            return any_of(exists(each.variables, and_(each.condition, not_(each.value.invalid))) for each in writes)
        return any_of(
            exists(each.variables, and_(each.condition, self._target.misfits(each, feature))) for each in writes
        )


def _clash(first: Rule, second: Rule, run: Execution) -> Witness | None:
    try:
        run.match([first, second])
    except Conflict as conflict:
        return Witness(run, conflict)
    return None
