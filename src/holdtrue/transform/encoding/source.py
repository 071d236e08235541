"""The source model as uninterpreted functions, with the axioms that every valid model meets.

An object whose kind is no class is not in the model. So a universe of n objects holds every model of n or fewer.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from holdtrue.transform.encoding.counting import at_least
from holdtrue.transform.encoding.logic import (
    FALSE,
    TRUE,
    Constant,
    Sort,
    Symbol,
    Term,
    Variable,
    all_of,
    and_,
    any_of,
    arithmetic,
    equals,
    for_all,
    implies,
    integer,
    not_,
)
from holdtrue.transform.encoding.scalars import converted
from holdtrue.transform.encoding.values import Given, Option, Value, single, terms_of, value_of
from holdtrue.transform.models.metamodel import Attribute, Class, Metamodel, Reference

_LARGEST_BOUND = 4  # a larger multiplicity is not assumed, which is sound; a replay still checks it


@dataclass(frozen=True, slots=True)
class Storage:
    """A single feature has `present(owner)` and `value(owner)`, and many references have `present(owner, other)`.

    Many attribute values hang on any spare objects: `present(owner, slot)` and `value(owner, slot)`.
    """

    present: Symbol | None  # None: always
    value: Symbol | None


class SourceTheory:
    def __init__(self, models: Mapping[str, Metamodel]) -> None:
        self.models = models
        metamodels = list(dict.fromkeys(models.values()))
        self.features = {
            each: number for number, each in enumerate(each for one in metamodels for each in one.features)
        }
        order = {cls: index for index, cls in enumerate(cls for one in metamodels for cls in one.classes)}
        # Subclasses stay together, so that most type tests are one range.
        concrete = (cls for cls in order if not cls.abstract)
        self.classes = sorted(concrete, key=lambda cls: [order[above] for above in _main_line(cls)])
        self._numbers = {cls: number for number, cls in enumerate(self.classes)}
        self.kind = Symbol("kind", ("Object",), "Integer")
        self.position = Symbol("position", ("Object",), "Integer")  # in the file, and so in the order of matching
        self.model = Symbol("model", ("Object",), "Integer")  # its index, where the class does not tell
        self._tests: dict[frozenset[Class], list[list[Term]]] = {}
        self.parent, self._holder = Symbol("parent", ("Object",), "Object"), Symbol("holder", ("Object",), "Integer")
        x = Variable()
        inverse = Symbol("at", ("Integer",), "Object")
        self.position.axioms.append(for_all([x], equals(inverse(self.position(x)), x)))
        self.storage = {
            feature: _storage(feature, number)
            for feature, number in self.features.items()
            if not _is_derived_from_opposite(feature, self.features)
        }
        for feature, number in self.features.items():
            axioms = [axiom for axiom in self._axioms(feature, number) if axiom is not TRUE]
            stored = self.storage[feature] if feature in self.storage else self.storage[_opposite(feature)]
            for symbol in filter(None, (stored.present, stored.value)):
                symbol.axioms.extend(axioms)

    @property
    def symbols(self) -> list[Symbol]:
        stored = (symbol for each in self.storage.values() for symbol in (each.present, each.value) if symbol)
        return [self.kind, self.position, self.model, *stored]

    def has_only_digits(self) -> Term:
        """Every single-valued integer is from 0 to 9."""
        x = Variable()
        single_values = (each.value for feature, each in self.storage.items() if each.value and not feature.many)
        numbers = (value(x) for value in single_values if value.result == "Integer")
        limits = (and_(arithmetic("<=", integer(0), each), arithmetic("<=", each, integer(9))) for each in numbers)
        return for_all([x], all_of(limits))

    def is_one_of(self, term: Term, classes: frozenset[Class]) -> Term:
        kind, tests = self.kind(term), []
        if classes not in self._tests:
            numbers = sorted(self._numbers[cls] for cls in classes if cls in self._numbers)
            runs = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
            self._tests[classes] = [[integer(number) for _, number in pairs] for _, pairs in runs]
        for run in self._tests[classes]:
            if len(run) > 4:
                tests.append(and_(arithmetic("<=", run[0], kind), arithmetic("<=", kind, run[-1])))
            else:
                tests.extend(equals(kind, number) for number in run)
        return any_of(tests)

    def test(self, given: Given, classes: frozenset[Class]) -> Term:
        return TRUE if given.classes <= classes else self.is_one_of(given.term, given.classes & classes)

    def is_in(self, term: Term, classes: frozenset[Class], models: Sequence[str]) -> Term:
        """It is an element of one of these models, which share a metamodel."""
        indexes = [index for index, name in enumerate(self.models) if name in models]
        if indexes and not self.has_choice(self.models[models[0]]):
            return self.is_one_of(term, classes)
        return and_(self.is_one_of(term, classes), any_of(equals(self.model(term), integer(each)) for each in indexes))

    def has_choice(self, metamodel: Metamodel) -> bool:
        """Whether its elements can be in several models, or outside all."""
        return metamodel.is_open or list(self.models.values()).count(metamodel) > 1

    def instances(self, classes: frozenset[Class], models: Sequence[str] | None) -> Value:
        """In these models or, with None, anywhere."""
        x = Variable()
        condition = self.is_one_of(x, classes) if models is None else self.is_in(x, classes, models)
        return value_of([Option((x,), condition, Given(x, classes))], "set")

    def is_inhabited(self) -> Term:
        everything = ((name, frozenset(each.classes) & set(self.classes)) for name, each in self.models.items())
        return any_of(self.instances(classes, [name]).some() for name, classes in everything)

    def is_self_contained(self) -> Term:
        """Each element is in some model, and links only to that. A witness must be so, but proofs do not assume it."""
        x, facts = Variable(), []
        for metamodel in filter(self.has_choice, dict.fromkeys(self.models.values())):
            classes = frozenset(cls for cls in self.classes if cls.metamodel is metamodel)
            names = [name for name, each in self.models.items() if each is metamodel]
            facts.append(implies(self.is_one_of(x, classes), self.is_in(x, classes, names)))
            for feature in (each for each in metamodel.features if isinstance(each, Reference) and len(names) > 1):
                away = self.read(x, feature).some(lambda item: not_(equals(self.model(*terms_of(item)), self.model(x))))
                facts.append(not_(and_(self.is_one_of(x, feature.owner.concrete), away)))
        return for_all([x], all_of(facts))

    def container(self, child: Given) -> Value:
        parent, features = self.parent(child.term), (each for each in self.features if isinstance(each, Reference))
        holders = [each for each in features if each.containment and not each.type.concrete.isdisjoint(child.classes)]
        holds = (
            and_(self.is_one_of(parent, each.owner.concrete), self._links(parent, each, child.term)) for each in holders
        )
        classes = frozenset(cls for each in holders for cls in each.owner.concrete)
        return value_of([Option((), any_of(holds), Given(parent, classes))])

    def read(self, owner: Term, feature: Attribute | Reference) -> Value:
        """`owner` is known to have the feature."""
        other = Variable()
        if isinstance(feature, Reference) and feature.many:
            linked = and_(self.is_one_of(other, feature.type.concrete), self._links(owner, feature, other))
            return value_of([Option((other,), linked, Given(other, feature.type.concrete))], "set")
        stored = self.storage[feature]
        assert stored.value
        if feature.many:
            assert stored.present
            option = Option((other,), stored.present(owner, other), stored.value(owner, other))
            return Value((option,), "set" if isinstance(feature, Attribute) and feature.unique else "bag")
        term = stored.value(owner)
        item = Given(term, feature.type.concrete) if isinstance(feature, Reference) else term
        return value_of([Option((), stored.present(owner), item)]) if stored.present else single(item)

    def _links(self, owner: Term, reference: Reference, other: Term) -> Term:
        if reference not in self.storage:
            return self._links(other, _opposite(reference), owner)
        stored = self.storage[reference]
        if stored.value is None:
            assert stored.present
            return stored.present(owner, other)
        return and_(stored.present(owner) if stored.present else TRUE, equals(stored.value(owner), other))

    def _axioms(self, feature: Attribute | Reference, number: int) -> Iterable[Term]:
        x = Variable()
        value = self.read(x, feature)
        facts = [not_(option.some(not_(self._fact(x, feature, option, number)))) for option in value.options]
        if feature.many and feature.lower:
            facts.append(at_least(value, min(feature.lower, _LARGEST_BOUND if value.shape == "set" else 1)))
        if feature.many and feature.upper and feature.upper <= _LARGEST_BOUND and value.shape == "set":
            facts.append(not_(at_least(value, feature.upper + 1)))
        is_owner = self.is_one_of(x, feature.owner.concrete)
        return (for_all([x], implies(is_owner, fact)) for fact in facts)

    def _fact(self, owner: Term, feature: Attribute | Reference, option: Option, number: int) -> Term:
        """What holds of each value of the feature."""
        if isinstance(feature, Attribute):
            assert isinstance(option.item, Term)
            literals = (equals(option.item, Constant(spelling, "Enum")) for spelling in feature.type.literals.values())
            if (limits := feature.type.limits) is not None:
                return and_(
                    arithmetic("<=", integer(limits.start), option.item),
                    arithmetic("<", option.item, integer(limits.stop)),
                )
            if feature.type.kind == "Real":  # a 32-bit float needs no more rounding
                return equals(converted(option.item, feature.type), option.item)
            return any_of(literals) if feature.type.kind == "Enum" else TRUE
        assert isinstance(option.item, Given)
        other = option.item.term
        facts = [TRUE if feature.many else self.is_one_of(other, feature.type.concrete)]
        if feature.opposite:
            # An end may be typed more narrowly than the class that owns its opposite.
            back = self._links(other, feature.opposite, owner)
            facts.append(and_(back, self.is_one_of(owner, feature.opposite.type.concrete)))
        if feature.containment:
            facts += [equals(self.parent(other), owner), equals(self._holder(other), integer(number))]
            facts.append(arithmetic("<", self.position(owner), self.position(other)))  # so there is no cycle
        return and_(*facts) if feature.type.concrete else FALSE


def _main_line(cls: Class) -> list[Class]:
    return [*(_main_line(cls.supertypes[0]) if cls.supertypes else ()), cls]


def _opposite(feature: Attribute | Reference) -> Reference:
    assert isinstance(feature, Reference)
    assert feature.opposite
    return feature.opposite


def _is_derived_from_opposite(feature: Attribute | Reference, numbers: Mapping[Attribute | Reference, int]) -> bool:
    """A pair of opposites is stored once, at its single end if it has just one."""
    if not isinstance(feature, Reference) or feature.opposite is None or not feature.many:
        return False
    return not feature.opposite.many or numbers[feature] > numbers[feature.opposite]


def _storage(feature: Attribute | Reference, number: int) -> Storage:
    parameters: tuple[Sort, ...] = ("Object", "Object") if feature.many else ("Object",)
    sort: Sort = feature.type.kind if isinstance(feature, Attribute) else "Object"
    always = not feature.many and (
        feature.lower > 0 or (isinstance(feature, Attribute) and feature.default is not None)
    )
    present = None if always else Symbol(f"has{number}", parameters, "Boolean")
    return Storage(present, None if feature.many and sort == "Object" else Symbol(f"get{number}", parameters, sort))
