"""The finished target model, as formulas about the source model.

Each binding writes links. A link is there at the end if some write made it and no later write pushed it out,
by filling a single-valued end with another element or by giving the child another container.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass

from holdtrue.core import Budget
from holdtrue.transform.encoding.counting import precedes
from holdtrue.transform.encoding.logic import (
    FALSE,
    TRUE,
    Constant,
    Term,
    and_,
    any_of,
    as_real,
    boolean,
    equals,
    if_,
    not_,
    or_,
)
from holdtrue.transform.encoding.rules import Match, Rules
from holdtrue.transform.encoding.translator import World
from holdtrue.transform.encoding.values import (
    Given,
    Item,
    Made,
    Option,
    Unsupported,
    Value,
    constant,
    same,
    value_of,
)
from holdtrue.transform.language.declarations import Binding, Output, Rule
from holdtrue.transform.models.metamodel import Attribute, Class, DataType, Reference


@dataclass(frozen=True, slots=True)
class Write:
    rule: Rule
    output: Output
    binding: Binding
    feature: Attribute | Reference
    step: int  # rules apply in the order declared, and within one match so do outputs and bindings


@dataclass(frozen=True, slots=True)
class Link:
    """Seen from one end: the option's item is the other."""

    option: Option
    write: Write
    match: Match


class TargetTheory:
    def __init__(self, rules: Rules) -> None:
        self.budget = Budget()
        self._rules = rules
        self._program = program = rules.program
        sites = [
            (rule, output, binding) for rule in rules.matched for output in rule.outputs for binding in output.bindings
        ]
        self.writes = [
            Write(rule, output, binding, program.class_of(output.type).features[binding.feature], step)
            for step, (rule, output, binding) in enumerate(sites)
        ]
        self._writes_of: dict[Attribute | Reference | None, list[Write]] = {}
        for write in self.writes:
            self._writes_of.setdefault(write.feature, []).append(write)
        self._containments = [
            each for each in program.target.features if isinstance(each, Reference) and each.containment
        ]

    def instances(self, cls: Class, model: str | None) -> Value:
        program = self._program
        if cls.metamodel is program.target and model in (None, program.target_model.name):
            return value_of(self._created(cls), "set")
        return self._rules.given(cls, model)

    def resolve_temp(self, inputs: Mapping[str | None, Given], output: str) -> Value:
        return self._rules.resolve_temp(inputs, output)

    def for_attribute(self) -> World:
        return self

    def read(self, element: Made, feature: Attribute | Reference) -> Value:
        if isinstance(feature, Attribute):
            return self._attribute(element, feature)
        links = self._links(element, feature, feature.opposite)
        options = (link.option.where(not_(self._pushed_out(element, feature, link))) for link in links)
        return value_of(options, "set" if feature.many else "one")

    def misfits(self, write: Write, match: Match) -> Term:
        """The write has a value of a type that its feature cannot hold."""
        fitting = write.feature.type.concrete if isinstance(write.feature, Reference) else ()
        options = self._resolved(self._rules.bound(write.rule, write.binding, write.feature, match), ignored=fitting)
        return any_of(option.some(not_(_fits(option.item, write.feature))) for option in options)

    def _created(self, cls: Class) -> Iterator[Option]:
        for rule in self._rules.matched:
            for output in rule.outputs:
                if self._program.class_of(output.type) in cls.concrete:
                    pattern = self._rules.fresh_pattern(rule)
                    yield Option(pattern.variables, pattern.condition, self._rules.made(rule, output, pattern.match))

    def _resolved(self, value: Value, ignored: Container[Class] = ()) -> Iterator[Option]:
        for option in value.options:
            if isinstance(option.item, Given):
                for found in self._rules.resolve_temp({None: option.item}, None, ignored).options:
                    yield Option(option.variables, and_(option.condition, found.condition), found.item)
            elif option.item is not None:
                yield option

    def _written(self, element: Made, feature: Attribute | Reference | None) -> Iterator[tuple[Write, Option]]:
        """By the element's own bindings."""
        for write in self._writes_of.get(feature, ()):
            if write.output is element.output:
                for option in self._resolved(
                    self._rules.bound(write.rule, write.binding, write.feature, element.match)
                ):
                    if (fitting := option.where(_fits(option.item, write.feature))).condition is not FALSE:
                        yield write, fitting

    def _attribute(self, element: Made, attribute: Attribute) -> Value:
        by_write: dict[Write, list[Option]] = {}
        for write, option in self._written(element, attribute):
            assert isinstance(option.item, Term)
            item = _converted(option.item, attribute.type)
            by_write.setdefault(write, []).append(Option(option.variables, option.condition, item))
        if attribute.many:
            return value_of(
                (each for options in by_write.values() for each in options), "set" if attribute.unique else "bag"
            )
        current = [] if attribute.default is None else [Option((), TRUE, constant(attribute.default))]
        for options in by_write.values():
            unchanged = not_(any_of(option.some() for option in options))
            current = [*(option.where(unchanged) for option in current), *options]
        return value_of(current)

    def _links(self, element: Made, outgoing: Reference | None, incoming: Reference | None) -> Iterator[Link]:
        """All that were ever made: by its own bindings of `outgoing`, and by any binding of `incoming` to it."""
        self.budget.check()
        for write, option in self._written(element, outgoing):
            yield Link(option, write, element.match)
        if incoming is None or incoming.type not in element.cls.ancestors:
            return
        for write in self._writes_of.get(incoming, ()):
            pattern = self._rules.fresh_pattern(write.rule)
            owner = self._rules.made(write.rule, write.output, pattern.match)
            for option in self._rules.bound(write.rule, write.binding, incoming, pattern.match).options:
                condition = and_(pattern.condition, option.condition, _resolves_to(option.item, element))
                if condition is not FALSE:
                    yield Link(Option(pattern.variables + option.variables, condition, owner), write, pattern.match)

    def _pushed_out(self, near: Made, reference: Reference, link: Link) -> Term:
        far, opposite = link.option.item, reference.opposite
        assert isinstance(far, Made)
        rivals: list[tuple[Link, Item]] = []  # a rival whose other end is this item leaves the link alone
        if not reference.many:
            rivals += [(rival, far) for rival in self._links(near, reference, opposite)]
        if opposite and not opposite.many:
            rivals += [(rival, near) for rival in self._links(far, opposite, reference)]
        if reference.containment or reference.is_container:
            parent, holding, child = (near, reference, far) if reference.containment else (far, opposite, near)
            for other in self._containments:
                if other is not holding or not (other.opposite and not other.opposite.many):
                    rivals += [
                        (rival, parent if other is holding else None)
                        for rival in self._links(child, other.opposite, other)
                    ]
        return any_of(
            rival.option.some(and_(self._later(rival, link), not_(same(rival.option.item, harmless))))
            for rival, harmless in rivals
        )

    def _later(self, one: Link, other: Link) -> Term:
        """The matches of one rule apply in the order of the source file, which may be any."""
        later = boolean(one.write.step > other.write.step)
        if one.write.rule is not other.write.rule:
            return later
        first, second = ([given.term for given in link.match] for link in (other, one))
        return precedes(first, second, self._rules.source.position, tie=later)


def _resolves_to(item: Item, element: Made) -> Term:
    """The element exists, and no two rules match one input, so there is no need to ask which rule matches."""
    if not isinstance(item, Given):
        return same(item, element)
    is_default = element.rule.is_default and len(element.match) == 1 and element.output is element.rule.outputs[0]
    return same(item, element.match[0]) if is_default else FALSE


def _fits(item: Item, feature: Attribute | Reference) -> Term:
    if isinstance(feature, Reference) or not isinstance(item, Term):
        return boolean(isinstance(item, Made) and feature.type in item.cls.ancestors)
    if feature.type.kind != "Enum":
        return boolean(item.sort == feature.type.kind or (item.sort, feature.type.kind) == ("Integer", "Real"))
    if item.sort == "String":
        raise Unsupported(f"binding a string to the enumeration {feature}")
    words = dict.fromkeys(word for literal in feature.type.literals.items() for word in literal)
    return any_of(equals(item, Constant(word, "Enum")) for word in words)


def _converted(term: Term, type_: DataType) -> Term:
    converted = as_real(term) if type_.kind == "Real" else term
    for name, spelling in reversed(type_.literals.items()):  # the first that has the word wins, as in DataType.parse
        if any(each != spelt for each, spelt in type_.literals.items()):
            named = or_(equals(term, Constant(name, "Enum")), equals(term, Constant(spelling, "Enum")))
            converted = if_(named, Constant(spelling, "Enum"), converted)
    return converted
