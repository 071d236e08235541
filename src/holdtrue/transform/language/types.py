"""Static types. ATL itself checks none, so they are loose: ANY stands for whatever is not known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from holdtrue.transform.models.metamodel import Attribute, Class, EnumValue, Reference, Scalar, ScalarKind

ANY = "OclAny"
_NUMBERS = ("Integer", "Real")


@dataclass(frozen=True, slots=True)
class Many:
    item: Type

    def __str__(self) -> str:
        return f"a collection of {self.item}"


Type: TypeAlias = str | Class | Many


def kind_of(value: Scalar) -> ScalarKind:
    kinds: dict[type, ScalarKind] = {str: "String", int: "Integer", float: "Real", bool: "Boolean", EnumValue: "Enum"}
    return kinds[type(value)]


def type_of_feature(feature: Attribute | Reference) -> Type:
    single = feature.type if isinstance(feature, Reference) else feature.type.kind
    return Many(single) if feature.many else single


def innermost(type_: Type) -> Type:
    return innermost(type_.item) if isinstance(type_, Many) else type_


def joined(*types: Type) -> Type:
    """A type that covers them all."""
    if len(set(types)) == 1:
        return types[0]
    if types and all(type_ in _NUMBERS for type_ in types):
        return "Real"
    if (collections := [type_ for type_ in types if isinstance(type_, Many)]) and len(collections) == len(types):
        return Many(joined(*(collection.item for collection in collections)))
    if (classes := [type_ for type_ in types if isinstance(type_, Class)]) and len(classes) == len(types):
        return next((above for above in classes[0].ancestors if all(above in cls.ancestors for cls in classes)), ANY)
    return ANY


def may_be(actual: Type, wanted: Type) -> bool:
    """False only if no value has both types. Any two classes pass, since resolution turns one into the other."""
    if ANY in (actual, wanted) or (actual in _NUMBERS and wanted in _NUMBERS):
        return True
    return actual == wanted if isinstance(actual, str) else type(actual) is type(wanted)
