"""Infers the type of an expression, and finds what is wrong for every model.

What ATL's compiler would refuse is raised. What its engine meets only if the run gets there is noted as a mistake.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias, assert_never

from holdtrue.core import SourceError, Span, name_hint
from holdtrue.transform.language import expressions as ast
from holdtrue.transform.language.declarations import Helper, Output, Parameter
from holdtrue.transform.language.operations import ITERATORS, OPERATIONS
from holdtrue.transform.language.program import COLLECTION_KINDS, Program
from holdtrue.transform.language.types import ANY, Many, Type, innermost, joined, kind_of, may_be, type_of_feature
from holdtrue.transform.models.metamodel import Class, EnumValue

Scope: TypeAlias = Mapping[str, Type]


class Inference:
    def __init__(self, program: Program, misdeclared: Mapping[ast.TypeName, SourceError]) -> None:
        self._program = program
        self.misdeclared = dict(misdeclared)
        self.mistakes: list[SourceError] = []
        enums = (each for metamodel in program.metamodels.values() for each in metamodel.data_types)
        self._literals = [literal for enum in enums for literal in enum.literals.items()]
        self.types: dict[ast.Expression, Type] = {}

    def declared(self, name: ast.TypeName) -> Type:
        """ATL ignores declared types, and working modules name classes there that do not exist."""
        if name in self.misdeclared:
            return ANY
        if name.metamodel:
            try:
                return self._program.class_of(name)
            except SourceError:
                return ANY
        if name.name in COLLECTION_KINDS:
            return Many(self.declared(name.element) if name.element else ANY)
        return name.name if name.name in OPERATIONS else ANY

    def expect(self, node: ast.Expression, scope: Scope, wanted: Type, role: str) -> Type:
        if not may_be(actual := self.infer(node, scope), wanted):
            return self.mistake(f"{role} must be {wanted}, not {actual}", node.span)
        return actual

    def mistake(self, message: str, span: Span, hint: str | None = None) -> Type:
        self.mistakes.append(SourceError(message, span, hint))
        return ANY

    def fill(self, name: str, declaration: ast.TypeName, node: ast.Expression, scope: Scope) -> Type:
        """The type of `name` when it has this value. A declaration that the value belies is believed no more."""
        actual, declared = self.infer(node, scope), self.declared(declaration)
        if not may_be(actual, declared):
            message = f"{name} is declared as {declared}, but gets {actual}"
            self.misdeclared[declaration] = SourceError(message, node.span)
        return actual if self.declared(declaration) == ANY else declared

    def define(self, definition: ast.Definition, scope: Scope) -> Scope:
        name, value = definition.name, definition.value
        found = self.fill(name, definition.type, value, scope) if definition.type else self.infer(value, scope)
        return {**scope, name: found}

    def item_type(self, source: ast.Expression, scope: Scope, user: str) -> Type:
        found = self.infer(source, scope)
        if not may_be(found, Many(ANY)):
            return self.mistake(f"{user} needs a collection, not {found}", source.span)
        return found.item if isinstance(found, Many) else ANY

    def of_output(self, output: Output) -> Type:
        return Many(self.declared(output.type)) if output.each else self.declared(output.type)

    def infer(self, node: ast.Expression, scope: Scope) -> Type:
        self.types[node] = found = self._infer(node, scope)
        return found

    def _infer(self, node: ast.Expression, scope: Scope) -> Type:
        match node:
            case ast.Constant():
                return self._constant(node)
            case ast.Variable(name=name):
                return scope[name] if name in scope else self._unbound(node, scope)
            case ast.TypeName():
                return self._type_name(node)
            case ast.Navigation(source=source):
                if ast.is_this_module(source):
                    return self._module_attribute(node)
                return self._navigate(self.infer(source, scope), node)
            case ast.Call(source=source):
                return self._module_call(node, scope) if ast.is_this_module(source) else self._call(node, scope)
            case ast.Iteration():
                return self._iteration(node, scope)
            case ast.Fold():
                inner = self.define(node.accumulator, scope)
                self.infer(node.body, {**inner, node.variable: self.item_type(node.source, scope, "iterate")})
                return inner[node.accumulator.name]
            case ast.Conditional():
                self.expect(node.condition, scope, "Boolean", "a condition")
                return joined(self.infer(node.then, scope), self.infer(node.otherwise, scope))
            case ast.Let():
                return self.infer(node.body, self.define(node.definition, scope))
            case ast.CollectionLiteral():
                item = joined(*(self.infer(item, scope) for item in node.items))
                return ANY if node.kind == "Map" else Many(item)
            case ast.TupleLiteral():
                for part in node.parts:
                    self.define(part, scope)
                return ANY
            case _:
                assert_never(node)

    def _type_name(self, node: ast.TypeName) -> Type:
        try:
            if node.metamodel:
                self._program.class_of(node)
        except SourceError as error:
            self.mistakes.append(error)
        return "OclType"

    def _constant(self, node: ast.Constant) -> Type:
        if isinstance(node.value, EnumValue):
            known = [word for literal in self._literals for word in literal]
            if node.value.name not in known:
                hint = name_hint(node.value.name, known, "literals")
                return self.mistake(f"no enumeration has the literal {node.value.name!r}", node.span, hint)
        return ANY if node.value is None else kind_of(node.value)

    def _unbound(self, node: ast.Variable, scope: Scope) -> Type:
        if node.name == ast.THIS_MODULE or (node.name == "super" and "self" in scope):
            return ANY
        owners = [name for name, type_ in scope.items() if isinstance(type_, Class) and node.name in type_.features]
        hint = f"write {owners[-1]}.{node.name}" if owners else name_hint(node.name, scope, "variables")
        for metamodel in self._program.metamodels.values():
            if node.name in metamodel.by_name:
                hint = f"write {metamodel.name}!{node.name}"
        raise SourceError(f"no variable is named {node.name!r}", node.span, hint)

    def _helpers(self, receiver: Type, name: str, *, is_call: bool) -> list[Helper]:
        """The helpers that may answer, since the receiver may turn out to be of a subclass."""
        receivers: Sequence[Class | str | None]
        if receiver == ANY:
            receivers = [
                self._program.context_of(helper) for helper in self._program.helpers_named(name, is_call=is_call)
            ]
        elif isinstance(receiver, Class):
            receivers = receiver.descendants
        else:
            receivers = ["Collection" if isinstance(receiver, Many) else receiver]
        found = (self._program.helper(each, name, is_call=is_call) for each in receivers)
        return list(dict.fromkeys(filter(None, found)))

    def _navigate(self, receiver: Type, node: ast.Navigation) -> Type:
        helpers = self._helpers(receiver, node.name, is_call=False)
        results = [self.declared(helper.result) for helper in helpers if helper.feature is None]
        if isinstance(receiver, Class):
            owners = (cls for cls in receiver.descendants if node.name in cls.features)
            results += [type_of_feature(cls.features[node.name]) for cls in owners]
        if receiver in (ANY, "OclType"):
            return ANY
        if results:
            return joined(*results)
        if isinstance(receiver, Many):
            return Many(innermost(self._navigate(receiver.item, node)))
        hint = name_hint(node.name, receiver.features, "features") if isinstance(receiver, Class) else None
        hint = self._missing_library() or hint
        if self._helpers(receiver, node.name, is_call=True):
            hint = f"it is a helper: write {node.name}(...)"
        return self.mistake(f"{receiver} has no feature {node.name!r}", node.span, hint)

    def _module_attribute(self, node: ast.Navigation) -> Type:
        if helper := self._program.helper(None, node.name, is_call=False):
            return self.declared(helper.result)
        raise self._not_in_module(node, "attribute")

    def _module_call(self, node: ast.Call, scope: Scope) -> Type:
        if helper := self._program.helper(None, node.name, is_call=True):
            self._pass(node, scope, helper.parameters or ())
            return self.declared(helper.result)
        if (rule := self._program.rules.get(node.name)) and not rule.is_matched:
            self._pass(node, scope, rule.inputs)
            return self.declared(rule.outputs[0].type) if rule.outputs and "lazy" in rule.modifiers else ANY
        if node.name == "refSetValue":
            self._arguments(node, scope, ["String", ANY])
            return ANY
        if node.name != "resolveTemp":
            raise self._not_in_module(node, "helper, lazy rule or called rule")
        self._arguments(node, scope, [ANY, "String"])
        if not isinstance(name := node.arguments[1], ast.Constant):
            return ANY
        outputs = [output for rule in self._program.rules.values() if rule.is_matched for output in rule.outputs]
        if not (types := [self.of_output(output) for output in outputs if output.name == name.value]):
            hint = name_hint(str(name.value), dict.fromkeys(output.name for output in outputs), "outputs")
            return self.mistake(f"no matched rule has an output named {name.value!r}", name.span, hint)
        return joined(*types)

    def _not_in_module(self, node: ast.Navigation | ast.Call, what: str) -> SourceError:
        names = [helper.name for helper in self._program.helpers if helper.context is None]
        names += [rule.name for rule in self._program.rules.values() if not rule.is_matched]
        hint = name_hint(node.name, [name for name in (*names, "resolveTemp") if name != node.name], "names")
        return SourceError(f"the module has no {what} named {node.name!r}", node.span, self._missing_library() or hint)

    def _missing_library(self) -> str | None:
        units = [self._program.module, *self._program.others]
        for used in (used for unit in units for used in unit.libraries):
            if not any(unit.is_named(used.name) for unit in units):
                return f"the library {used.name} is not beside the module: name its file with --library"
        return None

    def _pass(self, node: ast.Call, scope: Scope, parameters: Sequence[Parameter]) -> None:
        _check_count(node, len(parameters))
        for parameter, argument in zip(parameters, node.arguments, strict=True):
            self.fill(parameter.name, parameter.type, argument, scope)

    def _arguments(self, node: ast.Call, scope: Scope, wanted: Sequence[Type]) -> list[Type]:
        _check_count(node, len(wanted))
        role = f"{'an argument' if node.name.isidentifier() else 'an operand'} of {node.name!r}"
        return [self.expect(given, scope, type_, role) for given, type_ in zip(node.arguments, wanted, strict=True)]

    def _call(self, node: ast.Call, scope: Scope) -> Type:
        receiver = self.infer(node.source, scope)
        if node.name == ast.AS_SET:
            return receiver if isinstance(receiver, Many) or self._has_own(receiver, node) else Many(receiver)
        if node.name == ast.UNREADABLE:
            return ANY
        if node.name == ast.FLATTENED:
            return Many(innermost(receiver))
        helpers = self._helpers(receiver, node.name, is_call=True)
        fitting = [helper for helper in helpers if len(helper.parameters or ()) == len(node.arguments)]
        if fitting or (helpers and receiver != ANY):
            self._pass(node, scope, (fitting or helpers)[0].parameters or ())
            return joined(*(self.declared(helper.result) for helper in helpers)) if receiver != ANY else ANY
        return self._operation(receiver, node, scope)

    def _has_own(self, receiver: Type, node: ast.Call) -> bool:
        """Whether `->` may call an operation of the value itself, rather than of a set of it."""
        match node.arguments:
            case [ast.Constant(value=str(name))]:
                own = isinstance(receiver, str) and self._program.answers_itself(receiver, name)
                return receiver == ANY or own or bool(self._helpers(receiver, name, is_call=True))
        return False

    def _operation(self, receiver: Type, node: ast.Call, scope: Scope) -> Type:
        own = "Collection" if isinstance(receiver, Many) else str(receiver)
        tables = [table for kind, table in OPERATIONS.items() if receiver == ANY or kind in (own, ANY)]
        if isinstance(receiver, Many) and node.name in OPERATIONS[own]:
            tables = [OPERATIONS[own]]
        if not (signatures := [table[node.name] for table in tables if node.name in table]):
            names = [*(name for table in tables for name in table), *(helper.name for helper in self._program.helpers)]
            hint = name_hint(node.name, filter(str.isidentifier, names), "operations")
            if node.name in ITERATORS:
                hint = f"write ->{node.name}(x | ...)"
            elif node.name in names or not node.name.isidentifier():
                hint = ""
            else:
                hint = self._missing_library() or hint
            self.mistake(f"{receiver} has no operation {node.name!r}", node.span, hint)
        if len(set(signatures)) != 1:
            for argument in node.arguments:
                self.infer(argument, scope)
            return ANY
        parameters, result = signatures[0]
        given = self._arguments(node, scope, [ANY if name == "any" else name for name in parameters])
        if node.name in ("=", "<>"):
            self._check_comparison(node, receiver, given[0])
        return self._result(result, receiver, node, given)

    def _check_comparison(self, node: ast.Call, left: Type, right: Type) -> None:
        if not may_be(left, right):
            self.mistake(f"{left} is never equal to {right}", node.span)
        spellings = dict(self._literals)
        match node.arguments[0]:
            case ast.Constant(value=EnumValue(name=name)) as constant if name in spellings.keys() - spellings.values():
                hint = f"ATL compares a literal as XMI spells it: write #{spellings[name]}"
                self.mistake(f"nothing is ever equal to #{name}", constant.span, hint)

    def _result(self, result: str, receiver: Type, node: ast.Call, given: list[Type]) -> Type:
        named = node.source if node.name.startswith("allInstances") else next(iter(node.arguments), None)
        match result:
            case "list" if isinstance(named, ast.TypeName) and node.name.startswith("allInstances"):
                return Many(self.declared(named))
            case "list" if node.name.startswith("as"):
                return Many(receiver)
            case "list":
                return joined(receiver, *given) if node.name == "union" and receiver != ANY else Many(ANY)
            case "any":
                return self.declared(named) if isinstance(named, ast.TypeName) else ANY
            case "same":
                return joined(receiver, *given) if receiver == "Integer" else receiver
            case "item":
                return receiver.item if isinstance(receiver, Many) else ANY
            case "items":
                return Many(innermost(receiver))
        return result

    def _iteration(self, node: ast.Iteration, scope: Scope) -> Type:
        if node.name not in ITERATORS:
            hint = name_hint(node.name, ITERATORS, "iterators")
            raise SourceError(f"no iterator is named {node.name!r}", node.span, hint)
        item = self.item_type(node.source, scope, node.name)
        wanted = ANY if node.name in ("collect", "isUnique", "sortedBy") else "Boolean"
        body = self.expect(node.body, {**scope, node.variable: item}, wanted, f"the body of {node.name}")
        results: dict[str, Type] = dict.fromkeys(["select", "reject", "sortedBy"], Many(item))
        return (results | {"collect": Many(body), "any": item}).get(node.name, "Boolean")


def _check_count(node: ast.Call, wanted: int) -> None:
    if len(node.arguments) != wanted:
        plural = "" if wanted == 1 else "s"
        raise SourceError(f"{node.name} takes {wanted} argument{plural}, not {len(node.arguments)}", node.span)
