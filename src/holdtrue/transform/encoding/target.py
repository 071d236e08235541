"""The finished target model, as formulas about the source model.

Each binding writes links. A link is there at the end if some write made it and no later write pushed it out,
by filling a single-valued end with another element, by giving the child another container, or by unsetting the feature.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from holdtrue.transform.encoding.counting import pick, precedes
from holdtrue.transform.encoding.logic import (
    FALSE,
    TRUE,
    Constant,
    Term,
    Variable,
    all_of,
    and_,
    any_of,
    arithmetic,
    boolean,
    equals,
    exists_any,
    named,
    not_,
    or_,
    substitute,
)
from holdtrue.transform.encoding.rules import Rules
from holdtrue.transform.encoding.scalars import converted
from holdtrue.transform.encoding.translator import World
from holdtrue.transform.encoding.values import (
    Given,
    Item,
    Made,
    Option,
    Path,
    Unsupported,
    Value,
    constant,
    same,
    terms_of,
    value_of,
)
from holdtrue.transform.encoding.work import step
from holdtrue.transform.encoding.writes import Feature, Write, Writes
from holdtrue.transform.language.declarations import Output, Rule
from holdtrue.transform.language.expressions import Expression
from holdtrue.transform.models.metamodel import Attribute, Class, Reference


@dataclass(frozen=True, slots=True)
class Link:
    """Seen from one end: the option's item is the other. `terms` stand for the write's variables."""

    option: Option
    write: Write
    terms: tuple[Term, ...]


class TargetTheory:
    is_contract = has_begun = True

    def __init__(self, rules: Rules) -> None:
        self._rules, self._program, self.writes = rules, rules.program, Writes(rules)
        features = (each for metamodel in rules.program.target_metamodels.values() for each in metamodel.features)
        self._containments = [
            each for each in dict.fromkeys(features) if isinstance(each, Reference) and each.containment
        ]
        self._instances: dict[tuple[Class, str | None, int], Value] = {}
        self._mentions = Counter[tuple[Class, str | None]]()
        self._read: dict[tuple[Output, int, Feature], tuple[list[Variable], Value]] = {}
        self._written_links: dict[tuple[Reference, bool], list[tuple[Item, Link]]] = {}
        self._shared: dict[bool, list[Variable]] = {False: [], True: []}  # a link's, and its rivals'

    def begin_formula(self) -> None:
        """Within a formula, each mention of a class's instances needs its own variables. The next may reuse them."""
        self._mentions.clear()

    def instances(self, cls: Class, model: str | None) -> Value:
        self._mentions[cls, model] += 1
        if (key := (cls, model, self._mentions[cls, model])) not in self._instances:
            self._instances[key] = self._new_instances(cls, model)
        return self._instances[key]

    def _new_instances(self, cls: Class, model: str | None) -> Value:
        program = self._program
        if not (models := [name for name in program.targets_of(cls) if model in (None, name)]):
            return self._rules.given(cls, model)
        for reason in (reason for each, reason in self.writes.unknown_classes.items() if each in cls.concrete):
            raise reason
        outputs = (each for each in self._rules.rule_of if program.class_of(each.type) in cls.concrete)
        return value_of(
            (option for each in outputs if program.model_of(each) in models for option in self.elements(each)), "set"
        )

    def elements(self, output: Output) -> Sequence[Option]:
        return self._rules.elements(output)

    def resolve_temp(self, inputs: Mapping[str | None, Given], output: str) -> Value:
        return self._rules.resolve_temp(inputs, output)

    def call(self, rule: Rule, arguments: Sequence[Value], path: Path) -> Value | None:
        raise Unsupported(f"the call of {rule.name} from a contract")

    def leave_open(self, node: Expression, reason: Unsupported) -> None:
        """A contract makes no calls."""

    def for_attribute(self) -> World:
        return self

    def read(self, element: Made, feature: Attribute | Reference) -> Value:
        """Worked out once for any element of the output, and then copied."""
        if (key := (element.output, element.part, feature)) not in self._read:
            variables, rule = [Variable() for _ in element.match], self._rules.pattern(element.rule)
            classes = [
                *(given.classes for given in rule.match),
                *(each.classes for each in element.match[len(rule.match) :]),
            ]
            anyone = replace(element, match=tuple(map(Given, variables, classes)))
            value = (
                self._attribute(anyone, feature) if isinstance(feature, Attribute) else self._reference(anyone, feature)
            )
            self._read[key] = variables, value
        variables, value = self._read[key]
        return value.substituted(dict(zip(variables, terms_of(element), strict=True)))

    def misfits(self, write: Write, feature: Feature) -> Term:
        """The write has a value of a type that its feature cannot hold."""
        fitting = feature.type.concrete if isinstance(feature, Reference) else ()
        options = (
            each for each in self._rules.resolved(write.value, fitting) if self._is_in_reach(each.item, write.owner)
        )
        return any_of(option.some(not_(_fits(option.item, feature))) for option in options)

    def _is_in_reach(self, item: Item, owner: Made) -> bool:
        """No link leads from one model to another."""
        return not isinstance(item, Made) or self._program.model_of(item.output) == self._program.model_of(owner.output)

    def _onto(
        self, element: Made, feature: Feature | None, *, clearing: bool = False
    ) -> Iterator[tuple[Link, dict[Variable, Term]]]:
        """Each write to the element, under its condition, with the terms for its variables."""
        for write in self.writes.of(feature, element.output, clearing=clearing):
            if write.owner.part != element.part or (clearing and write.clears is FALSE):
                continue
            if write.is_own:
                terms = dict(zip(write.variables, terms_of(element), strict=True))
                option = Option((), substitute(write.when, terms), None)
            else:
                option = Option(write.variables, and_(write.condition, same(write.owner, element)), None).substituted(
                    {}
                )
                terms = dict(zip(write.variables, option.variables, strict=True))
            yield Link(option, write, tuple(terms.values())), terms

    def _written(self, element: Made, feature: Feature | None) -> Iterator[Link]:
        """What is written to the element's own feature."""
        for link, terms in self._onto(element, feature):
            assert feature
            for option in self._rules.resolved(link.write.value.substituted(terms)):
                fits = _fits(option.item, feature) if self._is_in_reach(option.item, element) else FALSE
                if (condition := and_(link.option.condition, option.condition, fits)) is not FALSE:
                    yield replace(link, option=Option(link.option.variables + option.variables, condition, option.item))

    def _clearings(self, element: Made, feature: Feature | None) -> Iterator[Link]:
        for link, terms in self._onto(element, feature, clearing=True):
            yield replace(link, option=link.option.where(substitute(link.write.clears, terms)))

    def _attribute(self, element: Made, attribute: Attribute) -> Value:
        default = None if attribute.default is None or attribute.many else constant(attribute.default)
        stores = [replace(link, option=_stored(link.option, attribute)) for link in self._written(element, attribute)]
        clearings = list(self._clearings(element, attribute))
        if attribute.many:
            kept = (each.option.where(not_(self._any_later(clearings, each))) for each in stores)
            return value_of(kept, "set" if attribute.unique else "bag")
        links = [*(replace(link, option=replace(link.option, item=default)) for link in clearings), *stores]
        groups: dict[tuple[tuple[int, ...], bool], list[Option]] = {}
        for link in (link for link in links if link.write.is_own):
            groups.setdefault((link.write.step, link in stores), []).append(link.option)
        current = [Option((), TRUE, default)]
        for _, options in sorted(groups.items(), key=lambda group: group[0]):
            current = _overwritten(current, options)
        if others := [link for link in links if not link.write.is_own]:
            # Of writes in an unknown order, some one is the last.
            last_own = max((link.write.step for link in links if link.write.is_own), default=())
            are_later = all(self._follows(link.write, last_own) for link in others)
            candidates = [link.option for link in others]
            if not are_later:
                is_written = any_of(link.option.some() for link in links if link.write.is_own)
                candidates += [option.where(is_written) for option in current]
            construct = Unsupported(f"the order of the assignments to {attribute}", others[0].write.rule).place
            is_changed = any_of(link.option.some() for link in others)
            last = pick(
                value_of(candidates, "bag"), construct, [each for term in terms_of(element) for each in term.free]
            )
            current = [
                *(each.where(not_(is_changed)) for each in current),
                *(each.where(is_changed) for each in last.options),
            ]
        return value_of(option for option in current if option.item is not None)

    def _follows(self, write: Write, own_step: tuple[int, ...]) -> bool:
        """Whether the write is sure to come after that step of the rule that made its owner."""
        rule, owner = write.rule, write.owner
        if rule is owner.rule:
            return owner.match == self._rules.pattern(rule).match and write.step > own_step
        return rule.is_matched and owner.rule.is_matched and write.step > own_step

    def _reference(self, element: Made, reference: Reference) -> Value:
        links = self._links(element, reference, reference.opposite)
        options = (
            link.option.where(not_(named(self._pushed_out(element, reference, link), is_detail=True))) for link in links
        )
        return value_of(options, "set" if reference.many else "one")

    def _links(
        self, element: Made, outgoing: Reference | None, incoming: Reference | None, after: Write | None = None
    ) -> Iterator[Link]:
        """All that were ever made: by writes of `outgoing` to it, and by any write of it to `incoming`.

        With `after`, these are rivals of a link of that write, and some that come before it are left out.
        """
        yield from self._written(element, outgoing)
        if incoming is None or incoming.type not in element.cls.ancestors:
            return
        for item, link in self._all_links(incoming, are_rivals=after is not None):
            step()
            if after and after.rule.is_matched and link.write.rule.is_matched and link.write.step[0] < after.step[0]:
                continue
            if self._is_in_reach(element, link.write.owner) and (resolves := _resolves_to(item, element)) is not FALSE:
                yield Link(link.option.where(resolves), link.write, link.terms)

    def _all_links(self, reference: Reference, *, are_rivals: bool) -> list[tuple[Item, Link]]:
        """Each link to its owner, with what was bound. They share their variables, so that those alike can merge."""
        if (reference, are_rivals) not in self._written_links:
            found, shared = [], self._shared[are_rivals]
            for write in self.writes.of(reference):
                for option in write.value.options:
                    own = write.variables + option.variables
                    shared += [Variable() for _ in own[len(shared) :]]
                    renamed = dict(zip(own, shared, strict=False))
                    condition = and_(write.condition, option.condition)
                    owner, bound = (
                        Option((), *each).substituted(renamed)
                        for each in ((condition, write.owner), (TRUE, option.item))
                    )
                    link = Link(
                        replace(owner, variables=tuple(renamed.values())), write, tuple(shared[: len(write.variables)])
                    )
                    found.append((bound.item, link))
            self._written_links[reference, are_rivals] = found
        return self._written_links[reference, are_rivals]

    def _pushed_out(self, near: Made, reference: Reference, link: Link) -> Term:
        far, opposite = link.option.item, reference.opposite
        assert isinstance(far, Made)
        # Each is a search for rivals, with the other end at which a rival leaves the link alone.
        searches: list[tuple[Made, Reference | None, Reference | None, Item]] = []
        if not reference.many:
            searches.append((near, reference, opposite, far))
        if opposite and not opposite.many:
            searches.append((far, opposite, reference, near))
        if reference.containment or reference.is_container:
            parent, holding, child = (near, reference, far) if reference.containment else (far, opposite, near)
            for other in self._containments:
                if other is not holding or not (other.opposite and not other.opposite.many):
                    searches.append((child, other.opposite, other, parent if other is holding else None))
        rivals = [
            Link(rival.option.where(not_(same(rival.option.item, harmless))), rival.write, rival.terms)
            for element, outgoing, incoming, harmless in searches
            for rival in self._links(element, outgoing, incoming, after=link.write)
        ]
        return self._any_later([*rivals, *self._clearings(near, reference), *self._clearings(far, opposite)], link)

    def _any_later(self, rivals: Sequence[Link], link: Link) -> Term:
        return exists_any(
            (each.option.variables, and_(each.option.condition, self._later(each, link))) for each in rivals
        )

    def _later(self, one: Link, other: Link) -> Term:
        """The matches of one rule apply in the order of the source file, which may be any."""
        rule, by_step = one.write.rule, boolean(one.write.step > other.write.step)
        if rule is not other.write.rule and rule.is_matched and other.write.rule.is_matched:
            return by_step
        is_plain = rule.is_matched and not any(len(given.models) > 1 for given in rule.inputs)
        is_repeated = one.write.is_repeated or other.write.is_repeated
        if rule is other.write.rule and is_plain and not is_repeated:
            return precedes(other.terms, one.terms, self._rules.source.position, tie=by_step)
        by_time = arithmetic("<", other.write.time(*other.terms), one.write.time(*one.terms))
        if rule is not other.write.rule:
            return by_time
        is_one_element = one.write.is_own and other.write.is_own and one.write.owner.output is other.write.owner.output
        if not is_repeated or (is_one_element and one.write.owner.part == other.write.owner.part):
            together = all_of(map(equals, one.terms, other.terms))
            by_time = or_(and_(together, by_step), and_(not_(together), by_time))
        elif one.write.step[:2] != other.write.step[:2] and not (one.write.owner.output.each and one.write.is_own):
            together = all_of(
                map(equals, *(link.terms[: len(self._rules.pattern(rule).variables)] for link in (one, other)))
            )
            by_time = or_(and_(together, by_step), and_(not_(together), by_time))
        inputs = len(rule.inputs)
        return (
            precedes(other.terms[:inputs], one.terms[:inputs], self._rules.source.position, by_time)
            if is_plain
            else by_time
        )


def _overwritten(current: list[Option], options: list[Option]) -> list[Option]:
    unchanged = not_(any_of(option.some() for option in options))
    return [*(option.where(unchanged) for option in current), *options]


def _stored(option: Option, attribute: Attribute) -> Option:
    assert isinstance(option.item, Term)
    return replace(option, item=converted(option.item, attribute.type))


def _resolves_to(item: Item, element: Made) -> Term:
    """The element exists, and no two rules match one input, so there is no need to ask which rule matches."""
    if not isinstance(item, Given):
        return same(item, element)
    is_default = element.rule.is_default and len(element.rule.inputs) == 1 and element.output is element.rule.outputs[0]
    return same(item, element.match[0]) if is_default else FALSE


def _fits(item: Item, feature: Attribute | Reference) -> Term:
    if isinstance(feature, Reference) or not isinstance(item, Term):
        return boolean(isinstance(item, Made) and feature.type in item.cls.ancestors)
    if feature.type.kind != "Enum" or item.sort not in ("Enum", "String"):
        return boolean(item.sort == feature.type.kind or (item.sort, feature.type.kind) == ("Integer", "Real"))
    words = dict.fromkeys(word for literal in feature.type.literals.items() for word in literal)
    return any_of(equals(item, Constant(word, item.sort)) for word in words)
