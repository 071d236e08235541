"""The slow, obvious meaning of a formula on one concrete model."""

import math
import operator
from itertools import product

from holdtrue.transform.encoding.logic import HINTED, Constant, Count, Exists, Symbol, Variable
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
        self.follows_hints = follows_hints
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
        for element, number in numbers.items():
            self.tables[theory.kind][number,] = theory.classes.index(element.cls)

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
        if isinstance(term.function, Symbol):
            return self.tables[term.function].get(tuple(arguments), term.sort != "Boolean" and ARBITRARY[term.sort])
        if term.function in ("and", "or"):
            return (all if term.function == "and" else any)(arguments)
        return OPERATORS[term.function](*arguments)
