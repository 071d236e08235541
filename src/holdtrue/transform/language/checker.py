"""Checks the names and types in helpers, rules and contracts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import assert_never

from holdtrue.core import SourceError, name_hint
from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language.expression_types import Inference, Scope
from holdtrue.transform.language.expressions import Definition, Expression, Navigation, TypeName, Variable
from holdtrue.transform.language.program import Program
from holdtrue.transform.language.types import Many, Type, innermost, may_be, type_of_feature
from holdtrue.transform.models.metamodel import Class, Metamodel


@dataclass(frozen=True, slots=True)
class Checked:
    types: Mapping[Expression, Type]
    mistakes: Sequence[SourceError]  # ATL's engine overlooks them unless the run gets there
    misdeclared: Sequence[SourceError]  # it ignores declared types, and so do the interpreter and the encoding

    @property
    def warnings(self) -> list[str]:
        return [
            f"{each.location}: {each.message}" + (f" ({each.hint})" if each.hint else "")
            for each in (*self.mistakes, *self.misdeclared)
        ]


def check(program: Program, *, tolerant: bool = False) -> Checked:
    """Raises SourceError, but if `tolerant`, not for a mistake outside the contracts."""
    misdeclared: dict[TypeName, SourceError] = {}
    while True:  # a declaration may have been believed before it was found wrong
        inference = Inference(program, misdeclared)
        _Checker(program, inference).all()
        if len(inference.misdeclared) == len(misdeclared):
            break
        misdeclared = inference.misdeclared
    contract_files = {contract.span.location.file for contract in program.contracts}
    for mistake in inference.mistakes:
        if not tolerant or (mistake.location and mistake.location.file in contract_files):
            raise mistake
    return Checked(inference.types, inference.mistakes, list(misdeclared.values()))


def _refuse_repeats(named: Iterable[ast.Rule | ast.Parameter | ast.Output | Definition], what: str) -> None:
    seen = set()
    for node in named:
        if node.name in seen:
            raise SourceError(f"a second {what} is named {node.name!r}", node.span)
        seen.add(node.name)


class _Checker:
    def __init__(self, program: Program, inference: Inference) -> None:
        self._program, self.inference = program, inference

    def all(self) -> None:
        program = self._program
        _refuse_repeats(program.module.rules, "rule")
        for helper in program.helpers:
            self.helper(helper)
        for rule in program.module.rules:
            self.rule(rule)
        for contract in program.contracts:
            # With `self` in scope, a bare feature gets the right hint. A claim that uses it has bound it.
            scope = {"self": program.class_of(contract.context)} if contract.context else {}
            self.inference.expect(contract.claim, scope, "Boolean", "a contract")

    def helper(self, helper: ast.Helper) -> None:
        scope = self._parameters(helper.parameters or ())
        if helper.context:
            self._program.context_of(helper)
            scope["self"] = self.inference.declared(helper.context)
        self.inference.fill(helper.name, helper.result, helper.body, scope)

    def rule(self, rule: ast.Rule) -> None:
        _refuse_repeats([*rule.inputs, *rule.using, *rule.outputs], f"variable of {rule.name}")
        if rule.is_matched:
            for given in rule.inputs:
                self._class_in(self._program.source, given, "match")
        scope: Scope = self._parameters(rule.inputs)
        if rule.guard:
            self.inference.expect(rule.guard, scope, "Boolean", "a guard")
        for definition in rule.using:
            scope = self.inference.define(definition, scope)
        classes = {output: self._class_in(self._program.target, output, "create") for output in rule.outputs}
        scope = {**scope, **{output.name: cls for output, cls in classes.items()}}
        for output, cls in classes.items():
            if cls.abstract:
                raise SourceError(f"{cls} is abstract, so it cannot be created", output.type.span)
            for binding in output.bindings:
                self._binding(cls, binding, scope)
        self._statements(rule.action, scope)

    def _parameters(self, parameters: Iterable[ast.Parameter]) -> dict[str, Type]:
        return {parameter.name: self.inference.declared(parameter.type) for parameter in parameters}

    def _class_in(self, metamodel: Metamodel, variable: ast.Parameter | ast.Output, verb: str) -> Class:
        if (cls := self._program.class_of(variable.type)).metamodel is not metamodel:
            raise SourceError(f"a rule can {verb} only classes of {metamodel.name}, not {cls}", variable.type.span)
        return cls

    def _binding(self, cls: Class, binding: ast.Binding, scope: Scope) -> None:
        if binding.feature not in cls.features:
            nearest = name_hint(binding.feature, cls.features, "features")
            raise SourceError(f"{cls} has no feature {binding.feature!r}", binding.span, nearest)
        feature, actual = cls.features[binding.feature], self.inference.infer(binding.value, scope)
        wanted = innermost(type_of_feature(feature))
        if not may_be(innermost(actual), wanted) and (innermost(actual), wanted) != ("String", "Enum"):
            hint = "convert it with .toString()" if wanted == "String" and not isinstance(actual, Many) else None
            self.inference.mistake(f"{feature} holds {wanted}, not {actual}", binding.span, hint)

    def _statements(self, statements: Iterable[ast.Statement], scope: Scope) -> None:
        for statement in statements:
            match statement:
                case ast.Evaluation():
                    self.inference.infer(statement.expression, scope)
                case ast.Assignment():
                    if not isinstance(statement.place, Variable | Navigation):
                        raise SourceError("only a variable or a feature can be assigned to", statement.place.span)
                    self.inference.infer(statement.place, scope)
                    self.inference.infer(statement.value, scope)
                case ast.Choice():
                    self.inference.expect(statement.condition, scope, "Boolean", "a condition")
                    self._statements((*statement.then, *statement.otherwise), scope)
                case ast.Loop():
                    item = self.inference.item_type(statement.source, scope, "for")
                    self._statements(statement.body, {**scope, statement.variable: item})
                case _:
                    assert_never(statement)
