"""The slow, obvious meaning of a formula on one concrete model."""

import math
import operator
from itertools import product

from holdtrue.transform.encoding.logic import (
    HINTED,
    Constant,
    Count,
    Exists,
    Symbol,
    Variable,
    all_of,
    any_of,
    equals,
    for_all,
    implies,
    integer,
)
from holdtrue.transform.encoding.values import constant
from holdtrue.transform.models.metamodel import Attribute, EnumValue

OPERATORS = {
    "not": operator.not_,
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "abs": abs,
    "to_real": float,
    "str.++": operator.add,
    "ite": lambda test, then, otherwise: then if test else otherwise,
    "div": lambda left, right: right and (left - left % abs(right)) // right,
    "mod": lambda left, right: right and left % abs(right),
}
ARBITRARY = {"Object": 0, "Integer": 7, "Real": math.pi, "String": "?", "Enum": "?"}


class Structure:
    """Objects are numbers. The last two are no elements, so that two attribute values always have room."""

    def __init__(self, theory, model, follows_hints):
        self.follows_hints, self.theory, self.model = follows_hints, theory, model
        self.objects = range(len(model.elements) + 2)
        numbers = {element: number for number, element in enumerate(model.elements)}
        self.tables = {theory.kind: {(number,): -1 for number in self.objects}}
        self.tables[theory.position] = {(number,): number for number in self.objects}
        for feature, stored in theory.storage.items():
            present, value = self.tables[stored.present], self.tables[stored.value] = {}, {}
            for element in model.instances(feature.owner):
                for slot, item in enumerate(element.get(feature)):
                    plain = item.name if isinstance(item, EnumValue) else numbers.get(item, item)
                    other = slot if isinstance(feature, Attribute) else plain
                    place = (numbers[element], other) if feature.many else (numbers[element],)
                    present[place], value[place] = True, plain
        self.tables[theory.parent] = {
            (numbers[each],): numbers[each.container[0]] for each in numbers if each.container
        }
        for element, number in numbers.items():
            self.tables[theory.kind][number,] = theory.classes.index(element.cls)

    def description(self):
        """A formula that says that the source is this model, but for its real numbers and its lists of values."""
        theory, x = self.theory, Variable()
        names = {element: Symbol(None, (), "Object")() for element in self.model.elements}
        facts = [
            for_all(
                [x],
                implies(
                    theory.is_one_of(x, frozenset(theory.classes)), any_of(equals(x, each) for each in names.values())
                ),
            )
        ]
        for number, (element, name) in enumerate(names.items()):
            facts += [
                equals(theory.kind(name), integer(theory.classes.index(element.cls))),
                equals(theory.position(name), integer(number)),
            ]
            for feature in (each for each in element.cls.stored.values() if each in theory.storage):
                stored, held = theory.storage[feature], element.get(feature)
                if feature.many and not isinstance(feature, Attribute):
                    facts += [
                        equals(stored.present(name, term), constant(other in held)) for other, term in names.items()
                    ]
                elif not feature.many and not any(isinstance(each, float) for each in held):
                    facts += [equals(stored.present(name), constant(bool(held)))] if stored.present else []
                    facts += [equals(stored.value(name), names.get(each) or constant(each)) for each in held]
        return all_of(facts)

    def value(self, term, bound):
        if isinstance(term, Variable):
            return bound[term]
        if isinstance(term, Constant):
            return term.value
        if isinstance(term, Exists):
            choices = product(self.objects, repeat=len(term.variables))
            cases = (self.value(term.body, bound | dict(zip(term.variables, each, strict=True))) for each in choices)
            return (sum if isinstance(term, Count) else any)(cases)
        if term.function == HINTED:
            return self.value(term.arguments[self.follows_hints], bound)
        arguments = (self.value(argument, bound) for argument in term.arguments)
        if isinstance(term.function, Symbol) and (body := term.function.definition):
            return self.value(body, dict(zip(body.free, arguments, strict=True)))
        if isinstance(term.function, Symbol):
            return self.tables[term.function].get(tuple(arguments), term.sort != "Boolean" and ARBITRARY[term.sort])
        if term.function in ("and", "or"):
            return (all if term.function == "and" else any)(arguments)
        return OPERATORS[term.function](*arguments)
