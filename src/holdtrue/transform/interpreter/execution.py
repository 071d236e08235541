"""One run of a transformation, as by ATL's default engine: match every rule, then apply them in order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from typing import TypeVar, assert_never

from holdtrue.core import SourceError, name_hint
from holdtrue.transform.interpreter.assignment import assign
from holdtrue.transform.interpreter.evaluator import Evaluator, Scope
from holdtrue.transform.interpreter.values import (
    MODULE,
    Collection,
    Fault,
    Overflow,
    Table,
    Value,
    collection,
    flattened,
    key,
    shown,
)
from holdtrue.transform.language import declarations as ast
from holdtrue.transform.language.expressions import Call, Navigation, Node, Variable, is_this_module
from holdtrue.transform.language.printing import printed
from holdtrue.transform.language.program import Program
from holdtrue.transform.models.metamodel import XMI_ID, Attribute, Class, Reference
from holdtrue.transform.models.model import Element, Model, Models, elements_of

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Match:
    rule: ast.Rule
    inputs: tuple[Value, ...]
    scope: dict[str, Value | Fault]
    outputs: dict[str, Element | Collection] = field(default_factory=dict)  # `foreach` makes a collection


class Conflict(Exception):
    """Two rules match the same elements."""

    def __init__(self, first: ast.Rule, second: ast.Rule, elements: Sequence[Value]) -> None:
        super().__init__(first.name, second.name)
        self.first, self.second, self.elements = first, second, elements


class Execution:
    """With `keep_going`, a fault is noted and its guard or binding has OCL's meaning, which is what is proved about.

    Where effects may be half done, as in a `do` block, a fault is noted and still ends the run.
    """

    def __init__(self, program: Program, sources: Models, *, keep_going: bool = False) -> None:
        self.program, self.sources = program, sources
        self.targets = {name: Model(metamodel, name) for name, metamodel in program.target_metamodels.items()}
        self.origins: dict[Element, Match] = {}
        self.faults: list[tuple[Node, Fault]] = []
        self.dropped: dict[Node, list[Element]] = {}  # elements that a binding could not resolve into its own model
        self._keep_going = keep_going
        self._evaluator = Evaluator(program, self, strict=True)
        self.assigned = self._evaluator.assigned
        self._trace: dict[Value, Match] = {}
        self._unique: dict[tuple[str, object], Value] = {}
        self._copies: dict[Element, Element] = {}  # in refining mode
        self._taken_out: list[Element] = []
        self._found: dict[tuple[str, Class], list[Element]] = {}

    def run(self) -> None:
        """Raises Conflict, or SourceError."""
        program = self.program
        if program.module.refines:
            for name, target in self.targets.items():
                if source := program.refined(name):
                    self._copies |= self.sources[source].copy_into(target)
        for helper in program.module_attributes:
            self._attempt(helper, partial(self._evaluator.attribute, helper, None))
        self._call_each("entrypoint")
        matches = self.match(program.rules.values())
        for match in matches:
            self._apply(match)
        self._call_each("endpoint")
        self._discard([match.inputs[0] for match in matches if "drop" in match.rule.modifiers])

    def match(self, rules: Iterable[ast.Rule]) -> list[Match]:
        """Rules that share an ancestor match together, in the order of the source, but apply one after another."""
        found: dict[ast.Rule, list[Match]] = {rule: [] for rule in rules if rule.is_matched}
        families: dict[str, list[ast.Rule]] = {}
        for rule in found:
            families.setdefault(rule.family or rule.name, []).append(rule)
        order = {element: index for index, element in enumerate(elements_of(self.sources))}
        for members in families.values():
            fitting: Iterable[tuple[ast.Rule, tuple[Element, ...]]]
            fitting = ((rule, inputs) for rule in members for inputs in self._fitting(rule))
            if len(members) > 1:
                fitting = sorted(fitting, key=lambda pair: [order[element] for element in pair[1]])
            for rule, inputs in fitting:
                found[rule].append(self._traced(self._instantiate(rule, inputs)))
        return [match for matches in found.values() for match in matches]

    def instances(self, cls: Class, model: Value) -> Iterable[Element]:
        # In refining mode, ATL's engine changes the model only after all rules have been applied.
        targets = [name for name in self.targets if model is not None or not self.program.module.refines]
        found = [self._given(name, cls) for name in self.sources if model in (None, name)]
        found += [self.targets[name].instances(cls) for name in targets if model in (None, name)]
        return [element for elements in found for element in elements]

    def maker(self, element: Element) -> str | None:
        return self.origins[element].rule.name if element in self.origins else None

    def call_module(self, node: Call, arguments: Sequence[Value]) -> Value:
        if node.name == "resolveTemp":
            match = self._trace.get(arguments[0])
            return match.outputs.get(str(arguments[1])) if match else None
        if node.name == "refSetValue":
            return self.change(node, MODULE, arguments)
        rule = self.program.rules[node.name]
        return self._evaluator.nested(rule.name, rule, partial(self._call, rule, tuple(arguments)))

    def change(self, node: Call, receiver: Value, arguments: Sequence[Value]) -> Value:
        """Carry out a reflective operation that has an effect."""
        match node.name, receiver, arguments:
            case "refSetValue", _, [str(name), value] if receiver is MODULE:
                self._evaluator.assign_attribute(name, value, node)
            case "refSetValue", _, [str(name), value]:
                self._store(self._changeable(receiver, node), name, value, node)
            case "refUnsetValue", _, [str(name)]:
                self._store(self._changeable(receiver, node), name, None, node, replaces=True)
            case "newInstance" | "newInstanceIn", Class() as cls, _:
                if names := [name for name in self.program.targets_of(cls) if not arguments or name in arguments]:
                    return self._create(cls, names[0], node)
                raise SourceError(f"no such target model can hold a {cls}", node.span)
            case _:
                raise Fault(f"{node.name!r} cannot be applied to {shown(receiver)}", node.span)
        return receiver

    def _discard(self, dropped: list[Value]) -> None:
        """EMF saves only what a file's roots contain. Other elements that lose their container become roots."""
        contained = [*self._taken_out, *(copy for element, copy in self._copies.items() if element.container)]
        gone = [each for each in contained if each.container is None]
        gone += [self._copies[each] for each in dropped if isinstance(each, Element) and each in self._copies]
        for target in self.targets.values() if gone else ():
            target.remove(gone)

    def _given(self, model: str, cls: Class) -> list[Element]:
        if (model, cls) not in self._found:
            self._found[model, cls] = self.sources[model].instances(cls)
        return self._found[model, cls]

    def _call_each(self, modifier: str) -> None:
        for rule in self.program.rules.values():
            if modifier in rule.modifiers and not rule.inputs:
                self._call(rule, ())

    def _call(self, rule: ast.Rule, arguments: tuple[Value, ...]) -> Value:
        """ATL's engine looks a unique rule's result up by the first argument, among all arguments of earlier calls."""
        if "unique" in rule.modifiers and (rule.name, key(arguments[0])) in self._unique:
            return self._unique[rule.name, key(arguments[0])]
        match = self._instantiate(rule, arguments)
        first = next(iter(match.outputs.values()), None)
        if "unique" in rule.modifiers:
            self._unique |= {(rule.name, key(argument)): first for argument in arguments}
        last = self._apply(match)
        return first if "lazy" in rule.modifiers else last

    def _attempt(self, site: Node, action: Callable[[], T], *, is_vital: bool = False) -> T | Fault:
        try:
            return action()
        except Fault as fault:
            if not self._keep_going or isinstance(fault, Overflow):
                raise
            self.faults.append((site, fault))
            if is_vital or self.program.effects(site):
                raise
        self._evaluator.strict = False
        try:
            return action()
        except Overflow:
            raise
        except Fault as fault:
            return fault
        finally:
            self._evaluator.strict = True

    def _vital(self, site: Node, action: Callable[[], T]) -> T:
        result = self._attempt(site, action, is_vital=True)
        assert not isinstance(result, Fault)
        return result

    def _fitting(self, rule: ast.Rule) -> Iterator[tuple[Element, ...]]:
        names, program = [given.name for given in rule.inputs], self.program
        candidates = (
            [
                element
                for model in program.searched(given)
                for element in self._given(model, program.class_of(given.type))
            ]
            for given in rule.inputs
        )
        for inputs in product(*candidates):
            scope = dict(zip(names, inputs, strict=True))
            if not rule.guard or self._attempt(rule.guard, partial(self._evaluator.truth, rule.guard, scope)) is True:
                yield inputs

    def _traced(self, match: Match) -> Match:
        rule, inputs = match.rule, match.inputs
        source = inputs[0] if len(inputs) == 1 else Table({each.name: match.scope[each.name] for each in rule.inputs})  # type: ignore[misc]
        if rule.is_default and (other := self._trace.setdefault(source, match)) is not match:
            raise Conflict(other.rule, rule, inputs)
        return match

    def _instantiate(self, rule: ast.Rule, inputs: tuple[Value, ...]) -> Match:
        match = Match(rule, inputs, dict(zip((given.name for given in rule.inputs), inputs, strict=True)))
        for definition in rule.using:
            evaluate = partial(self._evaluator.value, definition.value, match.scope)
            match.scope[definition.name] = self._attempt(definition, evaluate)
        for output in rule.outputs:
            create = partial(
                self._create, self.program.class_of(output.type), self.program.model_of(output), output.type
            )
            made: Element | Collection
            if output.each:
                made = collection(create() for _ in self._items(output.each, match.scope))
            elif self.program.refines(rule) and output is rule.outputs[0] and inputs[0] in self._copies:
                made = self._copies[inputs[0]]  # type: ignore[index]
            else:
                made = create()
            match.outputs[output.name] = made
            self.origins |= {element: match for element in flattened(made) if isinstance(element, Element)}
        match.scope.update(match.outputs)
        return match

    def _create(self, cls: Class, model: str, site: Node) -> Element:
        if cls.abstract:
            raise SourceError(f"{cls} is abstract, so it cannot be created", site.span)
        return self.targets[model].create(cls)

    def _items(self, each: ast.ForEach, scope: Scope) -> Collection:
        return self._vital(each, partial(self._evaluator.items, each.source, scope))

    def _apply(self, match: Match) -> Value:
        for output in match.rule.outputs:
            made = match.outputs[output.name]
            if isinstance(made, Element):
                for reverse in output.reverse:
                    self._vital(reverse, partial(self._bind_in_reverse, reverse, made, match.scope))
                self._bind(output, made, match.scope)
            elif output.each:
                items = self._items(output.each, match.scope).items
                for index, element in enumerate(made):
                    assert isinstance(element, Element)
                    item = _at(items, index, output.each)
                    self._bind(output, element, {**match.scope, output.each.variable: item}, index)
        last = None
        for statement in match.rule.action:
            last = self._vital(statement, partial(self._execute, [statement], match.scope))
        return last

    def _bind(self, output: ast.Output, element: Element, scope: Scope, index: int | None = None) -> None:
        """The element at `index` of a `foreach` takes the item at that index of any collection that is bound."""
        for binding in output.bindings:
            value = self._attempt(binding, partial(self._evaluator.value, binding.value, scope))
            if isinstance(value, Collection) and index is not None:
                value = _at(value.items, index, binding)
            if not isinstance(value, Fault):
                self._store(element, binding.feature, self._resolve(value), binding, replaces=binding.replaces)

    def _bind_in_reverse(self, reverse: ast.ReverseBinding, element: Element, scope: Scope) -> None:
        for owner in flattened(self._resolve(self._evaluator.value(reverse.owner, scope))):
            self._store(self._changeable(owner, reverse), reverse.feature, element, reverse)

    def _changeable(self, owner: Value, site: Node) -> Element:
        if isinstance(owner, Element) and owner.model is self.targets.get(owner.model.name):
            return owner
        raise Fault(f"only a target element can be changed, not {shown(owner)}", site.span)

    def _store(self, element: Element, name: str, value: Value, site: Node, *, replaces: bool = False) -> None:
        if name == XMI_ID:
            element.identifier = None if value is None else str(value)
            return
        if isinstance(feature := _feature(element.cls, name, site), Fault):
            self._refuse(feature, site)
            return
        if replaces:
            if isinstance(feature, Reference) and feature.loses_children:
                self._taken_out += element.linked(feature)
            element.clear(feature)
        try:
            misfits = assign(element, feature, self._within(element.model, value, site))
        except OverflowError as error:
            raise Overflow(f"{feature} cannot hold {error}, which is too large for its type", site.span) from None
        for misfit in misfits:
            self._refuse(Fault(f"{feature} cannot hold {shown(misfit)}", site.span, "ill-typed"), site)

    def _refuse(self, fault: Fault, site: Node) -> None:
        if not self._keep_going or not isinstance(site, ast.Binding):
            raise fault
        self.faults.append((site, fault))

    def _resolve(self, value: Value) -> Value:
        if isinstance(value, Collection):
            return collection([self._resolve(item) for item in value])
        if isinstance(value, Element) and value in self._copies:
            return self._copies[value]
        match = self._trace.get(value) if isinstance(value, Element | Table) else None
        return next(iter(match.outputs.values())) if match and match.outputs else value

    def _within(self, model: Model, value: Value, site: Node) -> Value:
        """ATL's engine makes no link from one model to another."""
        if isinstance(value, Collection):
            return collection([self._within(model, item, site) for item in value])
        if isinstance(value, Element) and value.model is not model:
            self.dropped.setdefault(site, []).append(value)
            return None
        return value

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
        if not isinstance(owner := self._evaluator.value(place.source, scope), Element):
            raise Fault(f"{printed(place.source)} is {shown(owner)}, which has no feature {place.name!r}", place.span)
        value = self._resolve(self._evaluator.value(statement.value, scope))
        self._store(self._changeable(owner, place), place.name, value, statement, replaces=statement.replaces)


def _at(items: Sequence[Value], index: int, site: Node) -> Value:
    if index >= len(items):
        raise SourceError(f"foreach makes more elements than the {len(items)} items here", site.span)
    return items[index]


def _feature(cls: Class, name: str, site: Node) -> Attribute | Reference | Fault:
    """The feature that stores what is bound to this name, or why there is none."""
    if (feature := cls.features.get(name)) is None:
        hint = name_hint(name, cls.features, "features")
        return Fault(f"{cls} has no feature {name!r}", site.span, "ill-typed", hint)
    hint = "set the features that it is derived from"
    return feature.written or Fault(f"{feature} is derived, so it cannot be set", site.span, "ill-typed", hint)
