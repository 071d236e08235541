"""The signatures of the standard library, which the type checker and the prover share."""

from __future__ import annotations

from typing import NamedTuple


class Signature(NamedTuple):
    """A type is a primitive's name, or "any", "same" (as the receiver), "item" (of it), "items" or "list"."""

    parameters: tuple[str, ...]
    result: str


def _signatures(*rows: tuple[str, str, str]) -> dict[str, Signature]:
    return {name: Signature(tuple(taken.split()), result) for names, taken, result in rows for name in names.split()}


CONTAINER = ("refImmediateComposite", "eContainer", "oclContainer")
_NUMBER = _signatures(
    ("+ - * max min", "Real", "same"),
    ("/", "Real", "Real"),
    ("< <= > >=", "Real", "Boolean"),
    ("abs negated", "", "same"),
    ("floor round", "", "Integer"),
    ("sqrt exp log sin cos tan asin acos atan toDegrees toRadians", "", "Real"),
)

OPERATIONS: dict[str, dict[str, Signature]] = {
    "OclAny": _signatures(
        ("= <> oclIsKindOf oclIsTypeOf", "any", "Boolean"),
        ("oclIsUndefined", "", "Boolean"),
        ("toString", "", "String"),
        (" ".join(["oclType", *CONTAINER]), "", "any"),
        ("oclAsType", "any", "any"),
        ("refGetValue", "String", "any"),
        ("refSetValue", "String any", "same"),
        ("refUnsetValue", "String", "same"),
        ("asSet asSequence asBag asOrderedSet", "", "list"),
        ("debug", "String", "same"),
    ),
    "Boolean": _signatures(("not", "", "Boolean"), ("and or xor implies", "Boolean", "Boolean")),
    "Real": _NUMBER,
    "Integer": _NUMBER | _signatures(("div mod", "Integer", "Integer")),
    "String": _signatures(
        ("+ concat", "any", "String"),
        ("< <= > >= startsWith endsWith", "String", "Boolean"),
        ("size toInteger", "", "Integer"),
        ("toReal", "", "Real"),
        ("toUpper toLower toUpperCase toLowerCase trim", "", "String"),
        ("substring", "Integer Integer", "String"),
        ("indexOf lastIndexOf", "String", "Integer"),
        ("replaceAll regexReplaceAll", "String String", "String"),
        ("split", "String", "list"),
        ("toSequence", "", "list"),
        ("println", "", "any"),
    ),
    "Collection": _signatures(
        ("size", "", "Integer"),
        ("isEmpty notEmpty", "", "Boolean"),
        ("includes excludes includesAll excludesAll", "any", "Boolean"),
        ("count indexOf", "any", "Integer"),
        ("first last sum max min", "", "item"),
        ("at", "Integer", "item"),
        ("asSet asSequence asBag asOrderedSet reverse", "", "same"),
        ("excluding intersection -", "any", "same"),
        ("subSequence subOrderedSet", "Integer Integer", "same"),
        ("flatten", "", "items"),
        ("including append prepend union symetricDifference symmetricDifference", "any", "list"),
        ("insertAt", "Integer any", "list"),
    ),
    "Map": _signatures(
        ("get union", "any", "any"),
        ("including", "any any", "any"),
        ("getKeys getValues", "", "list"),
    ),
    "OclType": _signatures(
        ("allInstances", "", "list"),
        ("allInstancesFrom", "String", "list"),
        ("newInstance", "", "any"),
        ("newInstanceIn", "String", "any"),
        ("conformsTo", "any", "Boolean"),
    ),
}

ITERATORS = ("forAll", "exists", "select", "reject", "collect", "any", "one", "isUnique", "sortedBy")
EFFECTS = ("refSetValue", "refUnsetValue", "newInstance", "newInstanceIn")


def fits(kind: str, wanted: str) -> bool:
    """Whether a value of this kind may be passed for such a parameter."""
    return wanted in ("any", kind) or (kind, wanted) == ("Integer", "Real")
