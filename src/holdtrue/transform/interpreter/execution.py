"""One run of a transformation, as by ATL's default engine: match every rule, then apply them in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TypeVar, assert_never

from holdtrue.core import SourceError
from holdtrue.transform.interpreter.assignment import assign
from holdtrue.transform.interpreter.evaluator import Evaluator
from holdtrue.transform.interpreter.values import MODULE, Collection, Fault, Table, Value, collection, shown
from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language.expressions import Call, Navigation, Node, Variable, is_this_module
from holdtrue.transform.language.printing import printed
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Class
from holdtrue.transform.models.model import Element, Model

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Match:
    rule: ast.Rule
    inputs: tuple[Value, ...]
    outputs: dict[str, Element]
    scope: dict[str, Value | Fault]


class Conflict(Exception):
    """Two rules match the same elements."""

    def __init__(self, first: ast.Rule, second: ast.Rule, elements: Sequence[Element]) -> None:
        super().__init__(first.name, second.name)
        self.first, self.second, self.elements = first, second, elements


class Execution:
    """With `keep_going`, a fault is noted and its guard or binding has OCL's meaning, which is what is proved about."""

    def __init__(self, program: Program, source: Model, *, keep_going: bool = False) -> None:
        self.program = program
        self.source, self.target = source, Model(program.target)
        self.origins: dict[Element, Match] = {}
        self.faults: list[tuple[Node, Fault]] = []
        self.dropped: dict[Node, list[Element]] = {}  # source elements that a binding could not resolve
        self._keep_going = keep_going
        self._evaluator = Evaluator(program, self, strict=True)
        self._trace: dict[Value, Match] = {}
        self._unique: dict[tuple[ast.Rule, tuple[Value, ...]], Value] = {}

    def run(self) -> None:
        """Raises Conflict, or SourceError."""
        for helper in self.program.module_attributes:
            self._attempt(helper, partial(self._evaluator.attribute, helper, None))
        self._call_each("entrypoint")
        for match in self.match(self.program.module.rules):
            self._apply(match)
        self._call_each("endpoint")

    def match(self, rules: Iterable[ast.Rule]) -> list[Match]:
        return [match for rule in rules if rule.is_matched for match in self._matches(rule)]

    def instances(self, cls: Class, model: Value) -> Iterable[Element]:
        models = {self.program.source_model.name: self.source, self.program.target_model.name: self.target}
        return [element for name in models if model in (None, name) for element in models[name].instances(cls)]

    def maker(self, element: Element) -> str | None:
        return self.origins[element].rule.name if element in self.origins else None

    def call_module(self, node: Call, arguments: Sequence[Value]) -> Value:
        if node.name == "resolveTemp":
            match = self._trace.get(arguments[0])
            return match.outputs.get(str(arguments[1])) if match else None
        if node.name == "refSetValue":
            self._evaluator.assign_attribute(str(arguments[0]), arguments[1], node)
            return MODULE
        rule = self.program.rules[node.name]
        return self._evaluator.nested(rule.name, rule, partial(self._call, rule, tuple(arguments)))

    def _call_each(self, modifier: str) -> None:
        for rule in self.program.module.rules:
            if modifier in rule.modifiers and not rule.inputs:
                self._call(rule, ())

    def _call(self, rule: ast.Rule, arguments: tuple[Value, ...]) -> Value:
        if (rule, arguments) in self._unique:
            return self._unique[rule, arguments]
        match = self._instantiate(rule, arguments)
        first = next(iter(match.outputs.values()), None)
        if "unique" in rule.modifiers:
            self._unique[rule, arguments] = first
        last = self._apply(match)
        return first if "lazy" in rule.modifiers else last

    def _attempt(self, site: Node, action: Callable[[], T]) -> T | Fault:
        try:
            return action()
        except Fault as fault:
            if not self._keep_going:
                raise
            self.faults.append((site, fault))
        self._evaluator.strict = False
        try:
            return action()
        except Fault as fault:
            return fault
        finally:
            self._evaluator.strict = True

    def _matches(self, rule: ast.Rule) -> Iterable[Match]:
        names = [given.name for given in rule.inputs]
        for inputs in product(*(self.source.instances(self.program.class_of(given.type)) for given in rule.inputs)):
            scope = dict(zip(names, inputs, strict=True))
            if rule.guard and self._attempt(rule.guard, partial(self._evaluator.truth, rule.guard, scope)) is not True:
                continue
            match = self._instantiate(rule, inputs)
            key = inputs[0] if len(inputs) == 1 else Table(dict(zip(names, inputs, strict=True)))
            if rule.is_default and (other := self._trace.setdefault(key, match)) is not match:
                raise Conflict(other.rule, rule, inputs)
            yield match

    def _instantiate(self, rule: ast.Rule, inputs: tuple[Value, ...]) -> Match:
        match = Match(rule, inputs, {}, dict(zip((given.name for given in rule.inputs), inputs, strict=True)))
        for definition in rule.using:
            evaluate = partial(self._evaluator.value, definition.value, match.scope)
            match.scope[definition.name] = self._attempt(definition, evaluate)
        for output in rule.outputs:
            element = self.target.create(self.program.class_of(output.type))
            match.scope[output.name] = match.outputs[output.name] = element
            self.origins[element] = match
        return match

    def _apply(self, match: Match) -> Value:
        for output in match.rule.outputs:
            for binding in output.bindings:
                value = self._attempt(binding, partial(self._evaluator.value, binding.value, match.scope))
                if not isinstance(value, Fault):
                    self._set(match.outputs[output.name], binding.feature, value, binding)
        return self._execute(match.rule.action, match.scope)

    def _set(self, element: Element, name: str, value: Value, site: Node) -> None:
        for misfit in assign(element, name, self._resolve(value, site)):
            fault = Fault(f"{element.cls.features[name]} cannot hold {shown(misfit)}", site.span, "ill-typed")
            if not self._keep_going:
                raise fault
            self.faults.append((site, fault))

    def _resolve(self, value: Value, site: Node) -> Value:
        if isinstance(value, Collection):
            return collection([self._resolve(item, site) for item in value])
        if not (isinstance(value, Element) and value.model is self.source):
            return value
        if (match := self._trace.get(value)) and match.outputs:
            return next(iter(match.outputs.values()))
        self.dropped.setdefault(site, []).append(value)
        return None

    def _execute(self, statements: Iterable[ast.Statement], scope: dict[str, Value | Fault]) -> Value:
        """A called rule returns the value of its last statement."""
        last = None
        for statement in statements:
            last = None
            match statement:
                case ast.Evaluation():
                    last = self._evaluator.value(statement.expression, scope)
                case ast.Assignment():
                    self._assign(statement, scope)
                case ast.Choice():
                    holds = self._evaluator.truth(statement.condition, scope)
                    last = self._execute(statement.then if holds else statement.otherwise, scope)
                case ast.Loop():
                    hidden = scope.get(statement.variable)
                    for item in self._evaluator.items(statement.source, scope):
                        scope[statement.variable] = item
                        self._execute(statement.body, scope)
                    scope[statement.variable] = hidden
                case _:
                    assert_never(statement)
        return last

    def _assign(self, statement: ast.Assignment, scope: dict[str, Value | Fault]) -> None:
        place = statement.place
        if isinstance(place, Variable):
            scope[place.name] = self._evaluator.value(statement.value, scope)
            return
        assert isinstance(place, Navigation)
        if is_this_module(place.source):
            self._evaluator.assign_attribute(place.name, self._evaluator.value(statement.value, scope), place)
            return
        owner = self._evaluator.value(place.source, scope)
        if not (isinstance(owner, Element) and owner.model is self.target and place.name in owner.cls.features):
            message = f"{printed(place.source)} is {shown(owner)}, not a target element with {place.name!r}"
            raise SourceError(message, place.span)
        self._set(owner, place.name, self._evaluator.value(statement.value, scope), statement)
