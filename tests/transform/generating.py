"""Random transformations, contracts, edits and models over the metamodels in support.py."""

import math
from random import Random

from holdtrue.transform.models.metamodel import Attribute, EnumValue
from holdtrue.transform.models.model import Model

# type -> the ways to write one. {Type} is a smaller expression, and {x:Item Bool} one in which x is an Item.
SOURCE_FORMS = {
    "Box": ["{Thing}.box", "{Box}.twin", "{Thing}.home()"],
    "Thing": ["{Box}.best", "{Thing}.next", "if {Bool} then {Thing} else {Thing} endif"],
    "Things": [
        "{Box}.things",
        "{Box}.likes",
        "A!Thing.allInstances()",
        "{Things}->select({x:Thing Bool})",
        "{Things}->collect({x:Thing Thing})",
        "{Things}->union({Things})",
        "{Things}->including({Thing})",
        "{Things}->excluding({Thing})",
        "{Things}->collect({x:Thing Things})->flatten()",
    ],
    "Int": ["{Thing}.n", "({Int} + 1)", "({Int} div {Int})", "({Int} mod 2)", "{Thing}.rank", "{Int}.max(0)"],
    "Text": ["{Thing}.name", "{Box}.name", "('a' + {Text})"],
    "Bool": [
        "{Thing}.on",
        "(not {Bool})",
        "({Bool} and {Bool})",
        "({Bool} or {Bool})",
        "({Bool} implies {Bool})",
        "({Bool} xor {Bool})",
        "({Int} < {Int})",
        "({Text} = {Text})",
        "({Thing} <> {Thing})",
        "({Thing}.colour = #red)",
        "{Thing}.oclIsUndefined()",
        "{Box}.oclIsUndefined()",
        "{Thing}.oclIsKindOf(A!Ball)",
        "{Box}.tags->includes({Text})",
        "{Things}->isEmpty()",
        "{Things}->includes({Thing})",
        "({Things}->asSet()->size() > 1)",
        "{Things}->exists({x:Thing Bool})",
        "{Things}->forAll({x:Thing Bool})",
    ],
}
TARGET_FORMS = {
    "Bin": ["{Item}.bin", "{Item}.topOf"],
    "Item": ["{Bin}.top", "{Bin}.spare", "{Item}.next", "{Item}.mate"],
    "Items": ["{Bin}.items", "{Bin}.seen", "B!Item.allInstances()", "{Items}->reject({x:Item Claim})"],
    "Claim": [
        *["{Item}.oclIsUndefined()", "{Bin}.oclIsUndefined()", "{Items}->isEmpty()", "(not {Claim})"] * 2,
        "{Item}.on",
        "({Item}.n >= 0)",
        "({Item}.name = {Item}.name)",
        "({Item}.colour <> #green)",
        "({Item} = {Item})",
        "({Claim} or {Claim})",
        "({Claim} and {Claim})",
        "({Claim} implies {Claim})",
        "{Item}.oclIsTypeOf(B!Toy)",
        "{Item}.seenBy->includes({Bin})",
        "{Bin}.tags->notEmpty()",
        "({Items}->size() <= 1)",
        "(1 < {Items}->size())",
        "{Items}->isUnique(i | i.n)",
        "{Items}->forAll({x:Item Claim})",
        "{Items}->exists({x:Item Claim})",
    ],
}
FORMS = SOURCE_FORMS | TARGET_FORMS
# A formula with one of these allows more than the interpreter does, so only proofs can be compared.
APPROXIMATED = {
    "Thing": [
        "{Things}->first()",
        "{Things}->last()",
        "{Things}->any({x:Thing Bool})",
        "{Things}->at(1)",
        "{Thing}.end(2)",
    ],
    "Things": [
        "{Things}->sortedBy({x:Thing Int})",
        "{Things}->asSet()->asSequence()",
        "{Thing}->asSet()",
        "{Things}->iterate(e; all : OclAny = thisModule.none | all->prepend(e))",
    ],
    "Box": ["{Thing}.refImmediateComposite()"],
    "Int": [
        "{Things}->size()",
        "{Text}.size()",
        "{Things}->collect({x:Thing Int})->sum()",
        "{Things}->indexOf({Thing})",
        "{Things}->iterate(e; total : Integer = 0 | total + 1)",
        "thisModule.count",
        "{Real}.floor()",
    ],
    "Text": ["{Text}.toUpper()", "{Int}.toString()", "{Real}.toString()"],
    "Real": ["({Real} * {Real})", "({Real} - {Real})", "({Int} / 2)", "{Real}.max({Real})"],
    "Bool": ["({Real} <= {Real})"],
    "Claim": [
        "({Item}.name <> '')",
        "({Items}->size() <= {Items}->size())",
        "({Items}->size() = A!Thing.allInstances()->size())",
    ],
    "Item": ["{Items}->first()"],
}
LEAVES = {
    "Real": ["0.5", "0.0", "1.0e308"],
    "Int": ["0", "1"],
    "Text": ["'a'"],
    "Things": ["A!Ball.allInstances()"],
    "Items": ["B!Toy.allInstances()"],
}
BINDINGS = {
    "Bin": {"name": "Text", "items": "Things", "spare": "Thing", "top": "Thing", "seen": "Things", "tags": "Text"},
    "Item": {"name": "Text", "n": "Int", "on": "Bool", "bin": "Box", "topOf": "Box", "seenBy": "Box", "next": "Thing"},
}
BINDINGS["Item"] |= {"mate": "Thing"}
HELPERS = """
helper context A!Thing def: rank : Integer = 1;
helper context A!Ball def: rank : Integer = self.size;
helper context A!Thing def: home() : A!Box = let b : A!Box = self.box in if self.on then b.twin else b endif;
"""
IMPERATIVE = """
helper def: count : Integer = 0;
helper def: none : Sequence(OclAny) = Sequence{};
helper context A!Thing def: end(k : Integer) : A!Thing =
    if k = 0 or self.next.oclIsUndefined() then self else self.next.end(k - 1) endif;
"""
PRECONDITIONS = [
    "A!Thing.allInstances()->forAll(t | not t.box.oclIsUndefined())",
    "A!Thing.allInstances()->forAll(t | t.n >= 0)",
    "A!Box.allInstances()->forAll(b | b.best.oclIsUndefined() or b.things->includes(b.best))",
]
# name, inputs and their types, the class made
RULES = [
    ("Boxes", "b : A!Box", {"b": "Box"}, "Bin"),
    ("Balls", "t : A!Ball", {"t": "Thing"}, "Toy"),
    ("Cubes", "t : A!Cube", {"t": "Thing"}, "Item"),
    ("Pairs", "b : A!Box, t : A!Ball", {"b": "Box", "t": "Thing"}, "Bin"),
]


class Dice(Random):
    def __init__(self, seed, *, approximates):
        super().__init__(seed)
        self.approximates = approximates


def expression(random, type_, scope, depth):
    leaves = [name for name, known in scope.items() if known == type_] + LEAVES.get(type_, [])
    if leaves and (depth <= 0 or random.random() < 0.4) and (depth < 0 or type_ not in LEAVES):
        return random.choice(leaves)
    forms = FORMS.get(type_, []) + (APPROXIMATED.get(type_, []) if random.approximates else [])
    form = random.choice(forms if depth > 0 else forms[:2] if type_ != "Bool" else forms[:1])
    text, *holes = form.split("{")
    for hole in holes:
        wanted, _, rest = hole.partition("}")
        if wanted.startswith("x:"):
            item, wanted = wanted[2:].split()
            name = f"x{len(scope)}"
            text += f"{name} | {expression(random, wanted, {**scope, name: item}, depth - 1)}{rest}"
        else:
            text += expression(random, wanted, scope, depth - 1) + rest
    return text


def binding(random, cls, scope):
    feature, type_ = random.choice(list(BINDINGS["Bin" if cls == "Bin" else "Item"].items()))
    if type_ == "Thing" and random.random() < 0.15:
        return (
            feature,
            f"thisModule.resolveTemp({expression(random, random.choice(['Box', 'Thing']), scope, 1)}, 'extra')",
        )
    return feature, expression(random, type_, scope, random.randint(0, 2))


def rules(random):
    text = HELPERS + IMPERATIVE
    for name, inputs, scope, cls in random.sample(RULES, random.randint(3, 4)):
        guard = f" ({expression(random, 'Bool', scope, 1)})" if random.random() < 0.4 else ""
        outputs = []
        for variable, made in (("main", cls), ("extra", "Item"))[: 2 if name == "Boxes" or name == "Cubes" else 1]:
            pairs = [binding(random, made, scope) for _ in range(random.randint(0, 4))]
            if variable == "extra" and random.random() < 0.3:
                pairs.append(("bin" if cls == "Bin" else "next", "main"))
            outputs.append(f"{variable} : B!{made} ({', '.join(' <- '.join(pair) for pair in pairs)})")
        text += f"rule {name} {{ from {inputs}{guard} to {', '.join(outputs)} }}\n"
    return text


def imperative_binding(random, cls, scope, callees):
    feature, value = binding(random, cls, scope)
    type_ = BINDINGS["Bin" if cls == "Bin" else "Item"][feature]
    if callees and type_ in ("Thing", "Things") and random.random() < 0.7:
        call = f"thisModule.{random.choice(callees)}(%s)"
        value = (
            call % value
            if type_ == "Thing" and "resolveTemp" not in value
            else f"{expression(random, 'Things', scope, 1)}->collect(y | {call % 'y'})"
        )
    elif type_ == "Thing" and random.random() < 0.2:
        value = expression(random, "Things", scope, 1)
    return f"{feature} {random.choice(['<-'] * 5 + ['<:='])} {value}"


def statement(random, cls, scope, callees):
    own = f"main.{imperative_binding(random, cls, scope, callees)};"
    inner, items = {**scope, "z": "Thing"}, expression(random, "Things", scope, 1)
    other = f"thisModule.resolveTemp({expression(random, 'Thing', scope, 0)}, 'main')"
    return random.choice(
        [
            own,
            f"if ({expression(random, 'Bool', scope, 1)}) {{ {own} }}",
            f"for (z in {items}) {{ main.{imperative_binding(random, cls, inner, callees)}; }}",
            f"if (not {other}.oclIsUndefined()) {{ {other}.{imperative_binding(random, 'Item', scope, callees)}; }}",
            "thisModule.count <- thisModule.count - 1;",
        ]
    )


def imperative_rules(random):
    """With lazy and called rules, `do` blocks, `foreach`, `<:=` and inheritance."""

    def body(cls, scope, callees, *, may_repeat=False, last=""):
        def bindings(made, inner):
            return ", ".join(imperative_binding(random, made, inner, callees) for _ in range(random.randint(0, 2)))

        outputs = [f"main : B!{cls} ({bindings(cls, scope)})", "extra : B!Item"]
        if may_repeat and random.random() < 0.4:
            each = (
                f"foreach (w in {expression(random, 'Things', scope, 1)}) ({bindings('Item', {**scope, 'w': 'Thing'})})"
            )
            outputs[1] += f", each : distinct B!Item {each}, holder : B!Bin (items <- each)"
        statements = "".join(statement(random, cls, scope, callees) for _ in range(random.choice([0, 0, 1, 2])))
        return f"to {', '.join(outputs[: 1 if not may_repeat else 2])} do {{ {statements} {last} }}"

    box, thing, callees = {"b": "Box"}, {"t": "Thing"}, random.sample(["Lazy", "Once", "Called"], 2)
    guard = expression(random, "Bool", thing, 0)
    return f"""{HELPERS}{IMPERATIVE}
        rule Boxes {{ from b : A!Box {body("Bin", box, callees, may_repeat=True)} }}
        rule Things {{ from t : A!Thing ({random.choice(["true", "t.on"])}) {body("Item", thing, callees)} }}
        rule Balls extends Things {{ from t : A!Ball ({guard}) {body("Toy", thing, [])} }}
        lazy rule Lazy {{ from t : A!Thing {body("Item", thing, ["Once"])} }}
        unique lazy rule Once {{ from t : A!Thing {body("Toy", thing, ["Once"])} }}
        rule Called(t : A!Thing) {{ {body("Item", thing, [], last="main;")} }}
    """


def contracts(random, count):
    text = "".join(f"context A!Box inv: {claim}\n" for claim in random.sample(PRECONDITIONS, random.randint(0, 2)))
    for number in range(count):
        cls = random.choice(["Bin", "Item"])
        text += f"context B!{cls} inv P{number}: {expression(random, 'Claim', {'self': cls}, random.randint(1, 2))}\n"
    return text


def edited(random, transformation):
    name, _, scope, cls = random.choice(RULES)
    match random.choice(["add", "delete", "filter", "bind", "bind"]):
        case "add":
            return transformation.add("More", "u : A!Cube, v : A!Box", "main : B!Item").filter("More", "u.box = v")
        case "delete" if name not in ("Boxes", "Cubes"):  # resolveTemp names their outputs
            return transformation.delete(name)
        case "filter":
            return transformation.filter(name, expression(random, "Bool", scope, 1))
    return transformation.bind(name, "main", *binding(random, cls, scope))


def models(random, program):
    return {name: model(random, name, metamodel) for name, metamodel in program.source_metamodels.items()}


def model(random, name, metamodel):
    choices = {
        "String": ["a", "b", "aa"],
        "Integer": [-3, 0, 1, 2],
        "Boolean": [True, False],
        "Real": [0.5, -0.0, 1e308, math.inf],
    }
    choices["Enum"] = [EnumValue("red"), EnumValue("green")]
    built = Model(metamodel, name)
    for _ in range(random.randint(1, 6)):
        built.create(metamodel.by_name[random.choice(["Box", "Ball", "Cube"])])
    for element in built.elements:
        for feature in element.cls.features.values():
            for _ in range(random.choice([0, 1, 1, 2])):
                if isinstance(feature, Attribute):
                    element.store(feature, random.choice(choices[feature.type.kind]))
                elif others := built.instances(feature.type):
                    element.link(feature, random.choice(others))
    built.elements = built.in_document_order()
    return built
