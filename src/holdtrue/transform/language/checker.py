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
from holdtrue.transform.models.metamodel import XMI_ID, Class


@dataclass(frozen=True, slots=True)
class Checked:
    types: Mapping[Expression, Type]
    mistakes: Sequence[SourceError]  # ATL's engine overlooks them unless the run gets there
    misdeclared: Sequence[SourceError]  # it ignores declared types, and so do the interpreter and the encoding


def with_hint(error: SourceError) -> str:
    return error.message + (f" ({error.hint})" if error.hint else "")


def as_warnings(errors: Iterable[SourceError]) -> list[str]:
    return [f"{each.location}: {with_hint(each)}" for each in errors]


def check(program: Program) -> Checked:
    """Raises SourceError for what ATL's compiler refuses, and for a mistake in the contracts."""
    misdeclared: dict[TypeName, SourceError] = {}
    while True:  # a declaration may have been believed before it was found wrong
        inference = Inference(program, misdeclared)
        _Checker(program, inference).all()
        if len(inference.misdeclared) == len(misdeclared):
            break
        misdeclared = inference.misdeclared
    contract_file = program.contracts_file and program.contracts_file.file
    for mistake in inference.mistakes:
        if mistake.location and mistake.location.file == contract_file:
            raise mistake
    return Checked(inference.types, inference.mistakes, list(misdeclared.values()))


def _refuse_repeats(
    named: Iterable[ast.Rule | ast.Parameter | ast.Output | ast.ModelDeclaration | Definition], what: str
) -> None:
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
        for unit in (program.module, *program.superimposed):
            _refuse_repeats(unit.rules, "rule")
        _refuse_repeats([*program.module.sources, *program.module.targets], "model")
        for helper in program.helpers:
            self.helper(helper)
        for rule in program.rules.values():
            self.rule(rule)
        for contract in (contract for contract in program.contracts if not contract.of_metamodel):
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
        if "drop" in rule.modifiers and not self._program.module.refines:
            raise SourceError("only a module in refining mode can drop an element", rule.span)
        for given in rule.inputs if rule.is_matched else ():
            self._matched(given)
        scope: Scope = self._parameters(rule.inputs)
        if rule.guard:
            self.inference.expect(rule.guard, scope, "Boolean", "a guard")
        for definition in rule.using:
            scope = self.inference.define(definition, scope)
        classes = {output: self._created(output, rule) for output in rule.outputs}
        items = {
            each: self.inference.item_type(each.source, scope, "foreach") for output in classes if (each := output.each)
        }
        scope = {**scope, **{output.name: self.inference.of_output(output) for output in classes}}
        for output, cls in classes.items():
            for reverse in output.reverse:
                self.inference.infer(reverse.owner, scope)
            inner = {**scope, output.each.variable: items[output.each]} if output.each else scope
            for binding in output.bindings:
                self._binding(cls, binding, inner)
        self._statements(rule.action, scope)

    def _parameters(self, parameters: Iterable[ast.Parameter]) -> dict[str, Type]:
        return {parameter.name: self.inference.declared(parameter.type) for parameter in parameters}

    def _matched(self, given: ast.Parameter) -> None:
        cls = self._program.class_of(given.type)
        self._check_models(given, given.models, self._program.sources_of(cls), "source")
        if "::" not in given.type.name and (
            namesakes := [each for each in cls.namesakes if each.package != cls.package]
        ):
            hint = f'write {cls.metamodel.name}!"{cls.full_name}" or {cls.metamodel.name}!"{namesakes[0].full_name}"'
            self.inference.mistake(
                f"{cls.metamodel.name} has several classes named {cls.name!r}", given.type.span, hint
            )

    def _created(self, output: ast.Output, rule: ast.Rule) -> Class:
        program, cls = self._program, self._program.class_of(output.type)
        self._check_models(output, list(filter(None, [output.model])), program.targets_of(cls), "target")
        if cls.abstract and not (program.refines(rule) and output is rule.outputs[0]):
            self.inference.mistake(f"{cls} is abstract, so it cannot be created", output.type.span)
        return cls

    def _check_models(
        self, user: ast.Parameter | ast.Output, named: Sequence[str], usable: list[str], side: str
    ) -> None:
        cls = self._program.class_of(user.type)
        if not usable:
            verb = "match" if side == "source" else "create"
            raise SourceError(f"a rule can {verb} only classes of a {side} metamodel, not {cls}", user.type.span)
        for name in named:
            if name not in usable:
                hint = name_hint(name, usable, "models")
                raise SourceError(f"no {side} model of {cls.metamodel.name} is named {name!r}", user.span, hint)

    def _binding(self, cls: Class, binding: ast.Binding, scope: Scope) -> None:
        feature, actual = cls.features.get(binding.feature), self.inference.infer(binding.value, scope)
        if feature is None:
            if binding.feature != XMI_ID:
                nearest = name_hint(binding.feature, cls.features, "features")
                self.inference.mistake(f"{cls} has no feature {binding.feature!r}", binding.span, nearest)
            return
        if feature.written is None:
            self.inference.mistake(f"{feature} is derived, so it cannot be set", binding.span)
        wanted = innermost(type_of_feature(feature))
        if actual == "OclType":  # modules write `name <- String` for "no value"
            return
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
