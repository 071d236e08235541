"""Classes, features and data types. They compare by identity."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from holdtrue.core import Location
from holdtrue.transform.models.numbers import real_text, to_single
from holdtrue.transform.models.standard import ECORE, UML2


@dataclass(frozen=True, slots=True)
class EnumValue:
    """ATL compares enumeration literals by their spelling in XMI alone."""

    name: str


XMI_ID = "__xmiID__"  # ATL binds an element's xmi:id under this name

Scalar: TypeAlias = str | int | float | bool | EnumValue
ScalarKind: TypeAlias = Literal["String", "Integer", "Real", "Boolean", "Enum"]


@dataclass(frozen=True, slots=True)
class Package:
    path: str  # such as "outer::inner"
    uri: str
    prefix: str


@dataclass(frozen=True, slots=True)
class Ocl:
    """An invariant, derivation or operation that a metamodel gives."""

    name: str
    text: str | None  # None: only Java code can work it out
    location: Location
    parameters: tuple[str, ...] = ()


@dataclass(eq=False)
class DataType:
    name: str
    kind: ScalarKind
    default: Scalar | None = None
    literals: dict[str, str] = field(default_factory=dict)  # name -> its spelling in XMI
    bits: int | None = None  # the width of Java's number

    @property
    def limits(self) -> range | None:
        """The integers that it can hold, unless it holds all."""
        return range(-(2 ** (self.bits - 1)), 2 ** (self.bits - 1)) if self.bits and self.kind == "Integer" else None

    def parse(self, text: str) -> Scalar:
        """Raises ValueError."""
        match self.kind:
            case "String":
                return text
            case "Integer" if self.limits is None or int(text) in self.limits:
                return int(text)
            case "Real" if "nan" not in text.lower():  # proofs take every number to equal itself
                return to_single(float(text)) if self.bits == 32 else float(text)
            case "Boolean" if text.strip().lower() in ("true", "false"):
                return text.strip().lower() == "true"
        for name, spelling in self.literals.items():
            if text in (name, spelling):
                return EnumValue(spelling)
        raise ValueError(text)

    def spell(self, value: Scalar) -> str:
        if isinstance(value, EnumValue):
            return value.name
        if isinstance(value, float):
            return real_text(value)
        return str(value).lower() if isinstance(value, bool) else str(value)


@dataclass(frozen=True, slots=True)
class Setter:
    """A derived feature of UML2 is set by putting a new element in `holder`, with the value in its `feature`."""

    holder: Reference
    cls: Class
    feature: Attribute | Reference


@dataclass(eq=False)
class Feature:
    name: str
    owner: Class = field(repr=False)
    lower: int
    upper: int | None
    derivation: Ocl | None = field(default=None, kw_only=True, repr=False)  # with one, no value is stored
    setter: Setter | None = field(default=None, kw_only=True, repr=False)

    @property
    def many(self) -> bool:
        return self.upper is None or self.upper > 1

    def __str__(self) -> str:
        return f"{self.owner.name}.{self.name}"


@dataclass(eq=False)
class Attribute(Feature):
    type: DataType
    default: Scalar | None
    unique: bool
    identifies: bool  # XMI may point to an element by this value

    @property
    def written(self) -> Attribute | None:
        """Itself, unless it is derived and cannot be set."""
        return self if self.derivation is None or self.setter else None


@dataclass(eq=False)
class Reference(Feature):
    type: Class = field(repr=False)
    containment: bool
    opposite: Reference | None = field(default=None, repr=False)
    supersets: list[Reference] = field(default_factory=list, repr=False)  # in UML2, they get what this one gets

    @property
    def written(self) -> Reference | None:
        """What a binding of it sets: itself, or the one superset from which it is derived."""
        if self.derivation is None or self.setter:
            return self
        return self.supersets[0] if len(self.supersets) == 1 else None

    @property
    def loses_children(self) -> bool:
        """Whether unsetting it takes its elements out of the model, as with Ecore's own containments."""
        return self.containment and self.owner.package.uri == ECORE

    @property
    def is_container(self) -> bool:
        return self.opposite is not None and self.opposite.containment


@dataclass(eq=False)
class Class:
    name: str
    package: Package
    abstract: bool
    metamodel: Metamodel = field(repr=False)
    supertypes: list[Class] = field(default_factory=list, repr=False)
    own_features: list[Attribute | Reference] = field(default_factory=list, repr=False)
    invariants: list[Ocl] = field(default_factory=list, repr=False)
    operations: list[Ocl] = field(default_factory=list, repr=False)

    @cached_property
    def ancestors(self) -> tuple[Class, ...]:
        """Itself first, then in the order in which ATL looks for a helper: depth first."""
        return tuple(dict.fromkeys([self, *(above for parent in self.supertypes for above in parent.ancestors)]))

    @cached_property
    def features(self) -> dict[str, Attribute | Reference]:
        return {feature.name: feature for cls in reversed(self.ancestors) for feature in cls.own_features}

    @cached_property
    def stored(self) -> dict[str, Attribute | Reference]:
        """The features that are not derived."""
        return {name: feature for name, feature in self.features.items() if feature.derivation is None}

    @cached_property
    def descendants(self) -> tuple[Class, ...]:
        return tuple(cls for cls in self.metamodel.classes if self in cls.ancestors)

    @cached_property
    def concrete(self) -> frozenset[Class]:
        """The classes that an instance may have."""
        return frozenset(cls for cls in self.descendants if not cls.abstract)

    @cached_property
    def namesakes(self) -> list[Class]:
        """The other classes of its name whose instances are none of its own."""
        same = (cls for cls in self.metamodel.classes if cls.name == self.name and cls.package.uri != ECORE)
        return [cls for cls in same if not cls.concrete <= self.concrete]

    @property
    def full_name(self) -> str:
        return f"{self.package.path}::{self.name}"

    def __str__(self) -> str:
        return f"{self.metamodel.name}!{self.name}"


@dataclass(eq=False)
class Metamodel:
    name: str  # what the transformation calls it
    classes: list[Class] = field(default_factory=list)
    data_types: list[DataType] = field(default_factory=list)

    @cached_property
    def by_name(self) -> dict[str, Class]:
        """By plain name, where the first package wins, and by `package::name`."""
        return {name: cls for cls in reversed(self.classes) for name in (cls.name, cls.full_name)}

    @cached_property
    def features(self) -> list[Attribute | Reference]:
        """The stored features of all its classes."""
        return [feature for cls in self.classes for feature in cls.own_features if feature.derivation is None]

    @cached_property
    def is_uml2(self) -> bool:
        return any(cls.package.uri.startswith(UML2) for cls in self.classes)

    @cached_property
    def is_open(self) -> bool:
        """Whether its models may point to elements that are no input, as Ecore's do to EString."""
        return any(cls.package.uri == ECORE for cls in self.classes)
