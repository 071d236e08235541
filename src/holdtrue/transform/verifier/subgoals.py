"""Splits a postcondition into the paper's sub-goals: one for each choice of the rules that made its elements.

The cases of a split cover every value, and a split stands only where the claim grows truer with it (under `forAll`,
`and`, `or` and on the right of `implies`). So the claim holds just if all sub-goals do, even where a type is wrong.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import TypeAlias

from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.declarations import Contract
from holdtrue.transform.language.printing import printed
from holdtrue.transform.language.program import Program
from holdtrue.transform.language.types import Many, Type
from holdtrue.transform.models.metamodel import Class

MOST_SUBGOALS = 128  # splits multiply, so beyond this a postcondition is proved whole


@dataclass(frozen=True, slots=True)
class Case:
    subject: str  # a variable, or a navigation
    rule: str | None  # None: none of the candidates
    candidates: tuple[str, ...]


@dataclass(frozen=True, slots=True, eq=False)
class SubGoal:
    contract: Contract
    cases: tuple[Case, ...]
    claim: ast.Expression

    @property
    def name(self) -> str:
        return f"({', '.join(case.rule or 'none' for case in self.cases)})" if self.cases else "(whole)"

    @property
    def trace(self) -> set[str]:
        """The paper's static trace. "None of these" names them all."""
        return {rule for case in self.cases for rule in ([case.rule] if case.rule else case.candidates)}


# Gives the premise under which to consider an expression, which one of the named rules may have made.
Assume: TypeAlias = Callable[[ast.Expression, tuple[str, ...]], ast.Expression]


@dataclass(frozen=True, slots=True)
class Splitter:
    program: Program
    types: Mapping[ast.Expression, Type]

    def subgoals(self, contract: Contract) -> list[SubGoal]:
        choices: list[list[Case]] = []

        def note(subject: ast.Expression, rules: tuple[str, ...]) -> ast.Expression:
            choices.append([Case(printed(subject), rule, rules) for rule in (*rules, None)])
            return subject

        self._rewritten(contract.claim, note)
        if prod(map(len, choices)) > MOST_SUBGOALS:
            return [SubGoal(contract, (), contract.claim)]
        return [self._subgoal(contract, cases) for cases in product(*choices)]

    def _subgoal(self, contract: Contract, cases: tuple[Case, ...]) -> SubGoal:
        remaining = iter(cases)
        claim = self._rewritten(contract.claim, lambda subject, _: _premise(subject, next(remaining)))
        return SubGoal(contract, cases, claim)

    def _rewritten(self, node: ast.Expression, assume: Assume) -> ast.Expression:
        match node:
            case ast.Iteration(name="forAll"):
                items = self.types.get(node.source)
                rules = self._makers(items.item if isinstance(items, Many) else None)
                premise = None if rules is None else assume(ast.Variable(node.span, node.variable), rules)
                body = self._rewritten(node.body, assume)
                return replace(node, body=_implies(premise, body) if premise else body)
            case ast.Call(name="and" | "or" | "implies"):
                left = node.source if node.name == "implies" else self._rewritten(node.source, assume)
                return replace(node, source=left, arguments=(self._rewritten(node.arguments[0], assume),))
        if (end := _tested_for_undefined(node)) and (rules := self._makers(self.types.get(end))) is not None:
            return _implies(assume(end, rules), node)
        return node

    def _makers(self, type_: Type | None) -> tuple[str, ...] | None:
        """None unless this is a class of the target."""
        if not (isinstance(type_, Class) and self.program.targets_of(type_)):
            return None
        return tuple(
            rule.name
            for rule in self.program.rules.values()
            if any(self.program.class_of(output.type) in type_.concrete for output in rule.outputs)
        )


def _tested_for_undefined(node: ast.Expression) -> ast.Navigation | None:
    match node:
        case ast.Call(name="not"):
            return _tested_for_undefined(node.source)
        case ast.Call(name="oclIsUndefined", source=ast.Navigation() as end):
            return end
    return None


def _premise(subject: ast.Expression, case: Case) -> ast.Expression:
    names = tuple(ast.Constant(subject.span, rule) for rule in ([case.rule] if case.rule else case.candidates))
    made = ast.Call(subject.span, subject, ast.MADE_BY, names)
    return made if case.rule else ast.Call(subject.span, made, "not")


def _implies(premise: ast.Expression, conclusion: ast.Expression) -> ast.Expression:
    return ast.Call(conclusion.span, premise, "implies", (conclusion,))
