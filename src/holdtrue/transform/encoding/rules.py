"""When each rule applies, which elements it makes, and what its variables hold."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from holdtrue.core import Undecided
from holdtrue.transform.encoding.calls import Calls
from holdtrue.transform.encoding.collections import flat, occurrences
from holdtrue.transform.encoding.library import Library
from holdtrue.transform.encoding.logic import FALSE, Term, Variable, all_of, and_, any_of, named, not_, substitute
from holdtrue.transform.encoding.opaque import Opaque, Request
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.encoding.translator import Scope, Translator, World
from holdtrue.transform.encoding.values import (
    UNDEFINED,
    Given,
    Made,
    Option,
    Path,
    Unsupported,
    Value,
    any_invalid,
    cases,
    single,
)
from holdtrue.transform.language.declarations import Evaluation, Output, Rule
from holdtrue.transform.language.expressions import Call, Expression, Node
from holdtrue.transform.language.expressions import Variable as Name
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import Attribute, Class, Reference

Match = tuple[Given, ...]
Phase = Literal["before", "guard", "match", "apply"]


@dataclass(frozen=True, slots=True)
class Pattern:
    """Any match of a rule, or any call of it."""

    variables: tuple[Variable, ...]
    match: Match
    condition: Term

    def at(self, match: Match) -> dict[Variable, Term]:
        return {variable: given.term for variable, given in zip(self.variables, match, strict=False)}

    @property
    def path(self) -> Path:
        return Path((Option(self.variables, self.condition, None),))


class Rules:
    """Each guard and variable is translated once, for a pattern's variables, and then copied."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.source = SourceTheory(program.source_metamodels)
        self.opaque = Opaque(program, self.source)
        self.matched = [rule for rule in program.rules.values() if rule.is_matched]
        self.calls = {rule: Calls(rule) for rule in program.rules.values() if not rule.is_matched}
        self.rule_of = {output: rule for rule in program.rules.values() for output in rule.outputs}
        self._library = Library(self.source)
        self._patterns: dict[Rule, Pattern | Undecided] = {}
        self._variables: dict[Rule, Scope] = {}
        self._arguments: dict[Rule, Scope] = {}
        self._items: dict[Output, Value | Unsupported] = {}
        self._scopes: dict[Rule, Scope] = {}
        self._resolved: dict[tuple[object, ...], list[tuple[Rule, Output]]] = {}

    def translator(self, world: World, path: Path, *, strict: bool = False) -> Translator:
        return Translator(self.program, self.source, self._library, self.opaque, world, strict, path)

    def running(self, phase: Phase, path: Path, *, strict: bool = False) -> Translator:
        """Only a tolerant translation counts the calls that it meets, so each place needs just one."""
        return self.translator(_Running(self, phase, not strict), path, strict=strict)

    def given(self, cls: Class, model: str | None) -> Value:
        """The instances of a class in the source models, or in the one that is asked for."""
        return self.source.instances(
            cls.concrete, [each for each in self.program.sources_of(cls) if model in (None, each)]
        )

    def candidates(self, rule: Rule) -> Pattern:
        """The rule's pattern, without its guard."""
        variables = tuple(Variable() for _ in rule.inputs)
        classes = (self.program.class_of(given.type).concrete for given in rule.inputs)
        return self._typed(rule, variables, tuple(map(Given, variables, classes)))

    def guard(self, rule: Rule, pattern: Pattern, *, strict: bool) -> Value:
        assert rule.guard
        return self.running("guard", pattern.path, strict=strict).value(rule.guard, _inputs(rule, pattern.match))

    def pattern(self, rule: Rule) -> Pattern:
        if calls := self.calls.get(rule):
            return Pattern((calls.variable,), (Given(calls.variable),), calls.happens(calls.variable))
        if rule not in self._patterns:
            pattern = self.candidates(rule)
            if rule.guard:
                # This stays if the work runs out, so that not every question spends its own on the guard.
                self._patterns[rule] = Undecided(f"the guard of {rule.name} is too large to build within the timeout")
                pattern = self._narrowed(rule, pattern)
                pattern = replace(
                    pattern, condition=and_(pattern.condition, named(self.guard(rule, pattern, strict=False).true))
                )
            self._patterns[rule] = pattern
        if isinstance(found := self._patterns[rule], Undecided):
            raise found
        return found

    def matches(self, rule: Rule, match: Match) -> Term:
        declared = (self.program.class_of(given.type).concrete for given in rule.inputs)
        if any(given.classes.isdisjoint(classes) for given, classes in zip(match, declared, strict=True)):
            return FALSE  # without a look at the guard, which may have no encoding
        pattern = self.pattern(rule)
        if any(given.classes.isdisjoint(wanted.classes) for given, wanted in zip(match, pattern.match, strict=True)):
            return FALSE
        return substitute(pattern.condition, pattern.at(match))

    def made(self, output: Output, match: Match) -> Value:
        """What the output's variable holds for this match."""
        rule, cls = self.rule_of[output], self.program.class_of(output.type)
        if not output.each:
            return single(Made(rule, output, cls, match))
        options = (
            replace(
                option, item=Made(rule, output, cls, (*self.pattern(rule).match, *map(Given, option.variables)), part)
            )
            for part, option in enumerate(self.items(output).options)
        )
        return Value(tuple(options), "set").substituted(self.pattern(rule).at(match))

    def elements(self, output: Output) -> list[Option]:
        """All that the output makes."""
        pattern = self.pattern(self.rule_of[output])
        if pattern.condition is FALSE:
            return []
        made = self.made(output, pattern.match).options
        return [
            Option(pattern.variables + each.variables, and_(pattern.condition, each.condition), each.item).substituted(
                {}
            )
            for each in made
        ]

    def items(self, output: Output) -> Value:
        """The collection of a `foreach`, with one choice of option and variables for each element that is made."""
        assert output.each
        if output not in self._items:
            rule, source = self.rule_of[output], output.each.source
            self._items[output] = Unsupported("a foreach that depends on its own elements", output)
            try:
                if self.program.effects(source):  # it is evaluated twice
                    raise Unsupported("a foreach over the results of a rule", output)
                translator = self.running("match", path := self.pattern(rule).path)
                self._items[output] = occurrences(flat(translator.value(source, self.variables(rule))), path)
            except Unsupported as reason:
                self._items[output] = reason
            except BaseException:
                del self._items[output]
                raise
        if isinstance(found := self._items[output], Unsupported):
            raise found
        return found

    def variables(self, rule: Rule) -> Scope:
        """The values of the rule's inputs and `using` variables, for the variables of `pattern(rule)`."""
        pattern = self.pattern(rule)
        scope = _inputs(rule, pattern.match) if rule.is_matched else dict(self.parameters(rule))
        if rule not in self._variables:
            for definition in rule.using:
                try:
                    scope[definition.name] = self.running("match", pattern.path).value(definition.value, scope)
                except Unsupported as reason:
                    scope[definition.name] = reason
                    self.leave_open(definition, reason)
            self._variables[rule] = scope
        return self._variables[rule]

    def scope(self, rule: Rule) -> Scope:
        """The values of all the rule's variables, with its outputs."""
        if rule not in self._scopes:
            scope = dict(self.variables(rule))
            for output in rule.outputs:
                try:
                    scope[output.name] = self.made(output, self.pattern(rule).match)
                except Unsupported as reason:
                    scope[output.name] = reason
            self._scopes[rule] = scope
        return self._scopes[rule]

    def leave_open(self, node: Node, reason: Unsupported) -> None:
        """Note that the calls which `node` may make are not encoded."""
        for call in self.program.effects(node):
            if rule := self.program.called(call):
                self.calls[rule].leave_open(reason.place)

    def resolve_temp(self, inputs: Mapping[str | None, Given], output_name: str | None) -> Value:
        """A single input has no name. Without `output_name`, this is implicit resolution, to the first output."""
        parts = list(self._resolutions(inputs, output_name))
        return cases(*parts, (not_(any_of(condition for condition, _ in parts)), UNDEFINED))

    def _resolutions(
        self, inputs: Mapping[str | None, Given], output_name: str | None, ignored: Container[Class] = ()
    ) -> Iterator[tuple[Term, Value]]:
        for rule, output in self._resolving(inputs, output_name):
            if self.program.class_of(output.type) not in ignored:
                match = tuple(inputs[name] for name in _key(rule))
                if (condition := self.matches(rule, match)) is not FALSE:
                    yield condition, self.made(output, match)

    def _resolving(self, inputs: Mapping[str | None, Given], output_name: str | None) -> list[tuple[Rule, Output]]:
        key = output_name, *((name, given.classes) for name, given in inputs.items())
        if key not in self._resolved:
            self._resolved[key] = [
                (rule, output)
                for rule in self.matched
                if rule.is_default and set(_key(rule)) == set(inputs)
                if not any(
                    inputs[name].classes.isdisjoint(self.program.class_of(given.type).concrete)
                    for name, given in zip(_key(rule), rule.inputs, strict=True)
                )
                for output in [each for each in rule.outputs if output_name in (None, each.name)][:1]
            ]
        return self._resolved[key]

    def parameters(self, rule: Rule) -> Scope:
        """The arguments of any call of the rule."""
        if rule not in self._arguments:
            self._arguments[rule] = dict(self._parameters(rule))
        return self._arguments[rule]

    def resolved(self, value: Value, ignored: Container[Class] = ()) -> Iterator[Option]:
        """A binding's value, with each source element replaced by what its rule made first."""
        for option in value.options:
            if isinstance(option.item, Given):
                for condition, made in self._resolutions({None: option.item}, None, ignored):
                    for each in made.options:
                        yield Option(
                            option.variables + each.variables,
                            and_(option.condition, condition, each.condition),
                            each.item,
                        )
            elif option.item is not None:
                yield option

    def _parameters(self, rule: Rule) -> Iterator[tuple[str, Value | Unsupported]]:
        for given in rule.inputs:
            reason = Unsupported(f"the argument {given.name} of {rule.name}", given)
            request = Request(self.pattern(rule).path, reason, self.elements, may_fail=False)
            try:
                yield given.name, self.opaque.of_kinds(self.opaque.flow.of[given], request, is_rough=False)
            except Unsupported:
                yield given.name, reason

    def _typed(self, rule: Rule, variables: tuple[Variable, ...], match: Match) -> Pattern:
        pairs = zip(match, rule.inputs, strict=True)
        tests = (self.source.is_in(each.term, each.classes, self.program.searched(given)) for each, given in pairs)
        return Pattern(variables, match, all_of(tests))

    def _narrowed(self, rule: Rule, pattern: Pattern) -> Pattern:
        """Leave out the classes that the guard refuses outright, so that the rules of a copier fold apart."""
        assert rule.guard
        tests = (
            node
            for node in self.program.reached(rule.guard)
            if isinstance(node, Call) and isinstance(node.source, Name)
        )
        if len(pattern.match) > 1 or not any(node.name in ("oclIsKindOf", "oclIsTypeOf") for node in tests):
            return pattern
        [given] = pattern.match
        alone = ((cls, replace(pattern, match=(Given(given.term, frozenset([cls])),))) for cls in given.classes)
        kept = frozenset(cls for cls, each in alone if self.guard(rule, each, strict=False).true is not FALSE)
        return self._typed(rule, pattern.variables, (Given(given.term, kept),))


def _key(rule: Rule) -> list[str | None]:
    """ATL's trace is keyed on one element, or on the names and values of several."""
    return [given.name for given in rule.inputs] if len(rule.inputs) > 1 else [None]


def _inputs(rule: Rule, match: Match) -> dict[str, Value | Unsupported]:
    return {declared.name: single(given) for declared, given in zip(rule.inputs, match, strict=True)}


@dataclass(frozen=True, slots=True)
class _Running:
    """During the run the target model is half built, so whatever looks at it is opaque."""

    rules: Rules
    phase: Phase
    counts_calls: bool
    in_attribute: bool = False

    @property
    def is_contract(self) -> bool:
        return self.phase == "before"

    @property
    def has_begun(self) -> bool:
        return self.phase != "before"

    def instances(self, cls: Class, model: str | None) -> Value:
        if self.has_begun and any(model in (None, name) for name in self.rules.program.targets_of(cls)):
            raise Unsupported("allInstances of the target model in a rule")
        return self.rules.given(cls, model)

    def elements(self, output: Output) -> Sequence[Option]:
        if self.phase == "before":
            return ()
        if self.phase != "apply" and (self.rules.rule_of[output].is_matched or output.each):
            raise Unsupported("a target element before all rules have matched")
        return self.rules.elements(output)

    def read(self, element: Made, feature: Attribute | Reference) -> Value:
        raise Unsupported(f"reading {feature} of a target element in a rule")

    def resolve_temp(self, inputs: Mapping[str | None, Given], output: str) -> Value:
        if self.phase != "apply":
            raise Unsupported("resolveTemp before all rules have matched")
        return self.rules.resolve_temp(inputs, output)

    def call(self, rule: Rule, arguments: Sequence[Value], path: Path) -> Value | None:
        if self.phase in ("before", "guard") or self.in_attribute:
            raise Unsupported(f"the call of {rule.name} from a guard or an attribute")
        call = (Given(self.rules.calls[rule].at(path, arguments, is_new=self.counts_calls)),)
        returned = _returned(rule)
        if returned is None or returned.each:
            return UNDEFINED if not rule.outputs and "lazy" in rule.modifiers else None
        return self.rules.made(returned, call).unless(any_invalid(arguments))

    def leave_open(self, node: Expression, reason: Unsupported) -> None:
        self.rules.leave_open(node, reason)

    def for_attribute(self) -> World:
        # ATL keeps an attribute's first value, which may date from matching.
        return replace(self, phase="match" if self.phase == "apply" else self.phase, in_attribute=True)


def _returned(rule: Rule) -> Output | None:
    """The output that a call is sure to give."""
    if "lazy" in rule.modifiers:
        return next(iter(rule.outputs), None)
    match rule.action:
        case [*_, Evaluation(expression=Name(name=name))] if name not in rule.assigned:
            return next((output for output in rule.outputs if output.name == name), None)
    return None
