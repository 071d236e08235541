"""What each rule matches, and what its bindings evaluate to."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Literal

from holdtrue.transform.encoding.library import Library
from holdtrue.transform.encoding.logic import FALSE, Term, Variable, all_of, and_, substitute
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.encoding.translator import Scope, Translator, World
from holdtrue.transform.encoding.values import UNDEFINED, Given, Made, Option, Unsupported, Value, single, value_of
from holdtrue.transform.language.declarations import Binding, Output, Rule
from holdtrue.transform.language.expressions import Expression
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Attribute, Class, Reference

Match = tuple[Given, ...]
Phase = Literal["before", "match", "apply"]


@dataclass(frozen=True, slots=True)
class Pattern:
    """Any match of a rule."""

    variables: tuple[Variable, ...]
    match: Match
    condition: Term

    def at(self, match: Match) -> dict[Variable, Term]:
        return {variable: given.term for variable, given in zip(self.variables, match, strict=True)}


class Rules:
    """Each guard and binding is translated once, for a pattern's variables, and then copied."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.source = SourceTheory(program.source)
        self.matched = [rule for rule in program.module.rules if rule.is_matched]
        self._library = Library(self.source)
        self._patterns: dict[Rule, Pattern] = {}
        self._scopes: dict[Rule, Scope] = {}
        self._bindings: dict[Binding, Value] = {}

    def translator(self, world: World, *, strict: bool = False) -> Translator:
        return Translator(self.program, self.source, self._library, world, strict)

    def evaluate(self, node: Expression, scope: Scope, phase: Phase, *, strict: bool) -> Value:
        return self.translator(_Running(self, phase), strict=strict).value(node, scope)

    def given(self, cls: Class, model: str | None) -> Value:
        """Its instances in the source model, unless another model is asked for."""
        is_there = cls.metamodel is self.program.source and model in (None, self.program.source_model.name)
        return self.source.instances(cls.concrete if is_there else frozenset())

    def candidates(self, rule: Rule) -> Pattern:
        """Its inputs, before the guard."""
        variables = tuple(Variable() for _ in rule.inputs)
        classes = (self.program.class_of(given.type).concrete for given in rule.inputs)
        return self._typed(variables, tuple(map(Given, variables, classes)))

    def guard(self, rule: Rule, match: Match, *, strict: bool) -> Value:
        assert rule.guard
        return self.evaluate(rule.guard, _inputs(rule, match), "match", strict=strict)

    def pattern(self, rule: Rule) -> Pattern:
        if rule not in self._patterns:
            pattern = self.candidates(rule)
            if rule.guard:
                pattern = self._typed(pattern.variables, self._narrowed(rule, pattern.match))
                guard = self.guard(rule, pattern.match, strict=False).true
                pattern = Pattern(pattern.variables, pattern.match, and_(pattern.condition, guard))
            self._patterns[rule] = pattern
        return self._patterns[rule]

    def fresh_pattern(self, rule: Rule) -> Pattern:
        pattern = self.pattern(rule)
        variables = tuple(Variable() for _ in pattern.variables)
        match = tuple(Given(variable, given.classes) for variable, given in zip(variables, pattern.match, strict=True))
        return Pattern(variables, match, substitute(pattern.condition, pattern.at(match)))

    def matches(self, rule: Rule, match: Match) -> Term:
        declared = (self.program.class_of(given.type).concrete for given in rule.inputs)
        if any(given.classes.isdisjoint(classes) for given, classes in zip(match, declared, strict=True)):
            return FALSE  # without a look at the guard, which may have no encoding
        pattern = self.pattern(rule)
        if any(given.classes.isdisjoint(wanted.classes) for given, wanted in zip(match, pattern.match, strict=True)):
            return FALSE
        return substitute(pattern.condition, pattern.at(match))

    def made(self, rule: Rule, output: Output, match: Match) -> Made:
        return Made(rule, output, self.program.class_of(output.type), match)

    def scope(self, rule: Rule) -> Scope:
        """For the variables of `pattern(rule)`."""
        if rule not in self._scopes:
            match = self.pattern(rule).match
            scope = _inputs(rule, match)
            for definition in rule.using:
                scope[definition.name] = self.evaluate(definition.value, scope, "match", strict=False)
            outputs = {output.name: single(self.made(rule, output, match)) for output in rule.outputs}
            self._scopes[rule] = scope | outputs
        return self._scopes[rule]

    def bound(self, rule: Rule, binding: Binding, feature: Attribute | Reference, match: Match) -> Value:
        """Before resolution."""
        if self.pattern(rule).condition is FALSE:
            return UNDEFINED  # without a look at the binding, which may have no encoding
        if binding not in self._bindings:
            value = self.evaluate(binding.value, self.scope(rule), "apply", strict=False)
            if value.shape != "one" and not feature.many:
                raise Unsupported(f"binding a collection to the single-valued {feature}", binding)
            self._bindings[binding] = value
        return self._bindings[binding].substituted(self.pattern(rule).at(match))

    def resolve_temp(
        self, inputs: Mapping[str | None, Given], output_name: str | None, ignored: Container[Class] = ()
    ) -> Value:
        """A single input has no name. Without `output_name`, this is implicit resolution, to the first output."""
        options = []
        for rule in self.matched:
            output = next((output for output in rule.outputs if output_name in (None, output.name)), None)
            if output is None or self.program.class_of(output.type) in ignored:
                continue
            names = [given.name for given in rule.inputs] if len(rule.inputs) > 1 else [None]
            if rule.is_default and set(names) == set(inputs):
                match = tuple(inputs[name] for name in names)
                if (condition := self.matches(rule, match)) is not FALSE:
                    options.append(Option((), condition, self.made(rule, output, match)))
        return value_of(options)

    def _typed(self, variables: tuple[Variable, ...], match: Match) -> Pattern:
        return Pattern(variables, match, all_of(self.source.is_one_of(given.term, given.classes) for given in match))

    def _narrowed(self, rule: Rule, match: Match) -> Match:
        """Leave out the classes that the guard refuses outright, so that the rules of a copier fold apart."""
        if len(match) > 1:
            return match
        term, classes = match[0].term, match[0].classes
        alone = ((cls, (Given(term, frozenset([cls])),)) for cls in self.source.classes if cls in classes)
        kept = (cls for cls, candidate in alone if self.guard(rule, candidate, strict=False).true is not FALSE)
        return (Given(term, frozenset(kept)),)


def _inputs(rule: Rule, match: Match) -> dict[str, Value]:
    return {declared.name: single(given) for declared, given in zip(rule.inputs, match, strict=True)}


@dataclass(frozen=True, slots=True)
class _Running:
    """During the run the target model is half built, so whatever looks at it is refused."""

    rules: Rules
    phase: Phase

    def instances(self, cls: Class, model: str | None) -> Value:
        program = self.rules.program
        if self.phase != "before" and cls.metamodel is program.target and model != program.source_model.name:
            raise Unsupported("allInstances of the target model in a rule")
        return self.rules.given(cls, model)

    def read(self, element: Made, feature: Attribute | Reference) -> Value:
        raise Unsupported(f"reading {feature} of a target element in a rule")

    def resolve_temp(self, inputs: Mapping[str | None, Given], output: str) -> Value:
        if self.phase != "apply":
            raise Unsupported("resolveTemp before all rules have matched")
        return self.rules.resolve_temp(inputs, output)

    def for_attribute(self) -> World:
        # ATL keeps an attribute's first value, which may date from matching.
        return _Running(self.rules, "match") if self.phase == "apply" else self
