"""Reads `.ecore` files.

Not with pyecore, which downloads unknown URIs, loses line numbers, and cannot type `PrimitiveTypes`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import TypeAlias

from holdtrue.core import MODEL_SIZE, NESTING, SourceError, XmlElement, name_hint, read_xml
from holdtrue.transform.models.metamodel import (
    Attribute,
    Class,
    DataType,
    Metamodel,
    Package,
    Reference,
    Scalar,
    ScalarKind,
)

_KINDS: dict[str, ScalarKind] = {
    **dict.fromkeys(["int", "integer", "long", "short", "byte", "biginteger", "unlimitednatural"], "Integer"),
    **dict.fromkeys(["double", "float", "real", "bigdecimal"], "Real"),
    "boolean": "Boolean",
}
# Java's primitives have no null.
_DEFAULTS: dict[str, Scalar] = {
    "int": 0,
    "long": 0,
    "short": 0,
    "byte": 0,
    "double": 0.0,
    "float": 0.0,
    "boolean": False,
}
_STANDARD_PACKAGES = ("emf/2002/Ecore", "Ecore.ecore", "emf/2003/XMLType", "Types.ecore", "types.ecore", "/Types")

_Part: TypeAlias = Package | Class | DataType | Attribute | Reference


def read_metamodel(file: str, name: str) -> Metamodel:
    return _Reader(file, name).read()


def _data_type(name: str, java_name: str) -> DataType:
    plain = java_name.rpartition(".")[2].removesuffix("Object").lower()
    return DataType(name, _KINDS.get(plain, "String"), _DEFAULTS.get(java_name))


def _standard_type(name: str) -> DataType:
    plain = name.removeprefix("E")
    return _data_type(name, plain.lower() if not plain.endswith("Object") else plain)


def _kind(element: XmlElement) -> str:
    return (element.attributes.get("xsi:type") or element.attributes.get("xmi:type", "")).rpartition(":")[2]


def _children(element: XmlElement, tag: str) -> list[XmlElement]:
    return [child for child in element.children if child.tag == tag]


def _flag(element: XmlElement, name: str, default: bool = False) -> bool:
    return element.attributes.get(name, str(default)).strip().lower() == "true"


def _bound(element: XmlElement, name: str, default: int) -> int:
    try:
        return int(element.attributes.get(name, default))
    except ValueError:
        raise SourceError(f"{name} must be a number, not {element.attributes[name]!r}", element.location) from None


def _pointers(element: XmlElement, name: str) -> list[str]:
    """EMF writes a pointer as an attribute, perhaps after its type, or as a child with `href`."""
    words = [word for word in element.attributes.get(name, "").split() if not word.startswith("ecore:")]
    words += [child.attribute("href") for child in _children(element, name)]
    for generic in _children(element, {"eType": "eGenericType", "eSuperTypes": "eGenericSuperTypes"}.get(name, "")):
        words += _pointers(generic, "eClassifier")
    return words


class _Reader:
    def __init__(self, file: str, name: str) -> None:
        self._file = file
        self._metamodel = Metamodel(name)
        self._own_names = {"", Path(file).name}
        self._by_id: dict[str, _Part] = {}
        self._inside: dict[_Part | None, dict[str, _Part]] = defaultdict(dict)  # by the step of a path that leads there
        self._classes: dict[Class, XmlElement] = {}
        self._references: dict[Reference, XmlElement] = {}

    def read(self) -> Metamodel:
        root = read_xml(self._file)
        tops = root.children if root.tag.endswith("XMI") else [root]
        if not any(top.tag.endswith("EPackage") for top in tops):
            raise SourceError(f"this is no Ecore metamodel: <{root.tag}> holds no EPackage", root.location)
        for index, top in enumerate(tops):
            if top.tag.endswith("EPackage"):
                self._inside[None] |= dict.fromkeys([str(index), str(index or "")], self._package(top, ""))
        for cls, element in self._classes.items():
            cls.supertypes = [self._class(pointer, element) for pointer in _pointers(element, "eSuperTypes")]
            for index, child in enumerate(_children(element, "eStructuralFeatures")):
                cls.own_features.append(feature := self._feature(child, cls))
                self._register(feature, child, cls, index)
        self._check_inheritance()
        self._join_opposites()
        return self._metamodel

    def _register(self, part: _Part, element: XmlElement, owner: _Part, index: int) -> None:
        for step in (element.attribute("name"), f"@{element.tag}.{index}"):
            self._inside[owner].setdefault(step, part)
        if identifier := element.attributes.get("xmi:id"):
            self._by_id.setdefault(identifier, part)

    def _package(self, element: XmlElement, outer: str) -> Package:
        name = element.attributes.get("name", "")
        package = Package(
            outer + name, element.attributes.get("nsURI") or name, element.attributes.get("nsPrefix") or name
        )
        self._own_names.add(package.uri)
        for index, child in enumerate(_children(element, "eClassifiers")):
            classifier = self._classifier(child, package)
            self._register(classifier, child, package, index)
            if isinstance(classifier, Class):
                self._metamodel.classes.append(classifier)
                self._classes[classifier] = child
            else:
                self._metamodel.data_types.append(classifier)
        for index, child in enumerate(_children(element, "eSubpackages")):
            self._register(self._package(child, f"{package.path}::"), child, package, index)
        return package

    def _classifier(self, element: XmlElement, package: Package) -> Class | DataType:
        name = element.attribute("name")
        match _kind(element):
            case "EClass":
                return Class(name, package, _flag(element, "abstract") or _flag(element, "interface"), self._metamodel)
            case "EEnum":
                names = ((child.attribute("name"), child) for child in _children(element, "eLiterals"))
                literals = {literal: child.attributes.get("literal", literal) for literal, child in names}
                enum = DataType(name, "Enum", literals=literals)
                enum.default = next(map(enum.parse, literals), None)
                return enum
            case "EDataType":
                # ATL maps `PrimitiveTypes` by name, and only its Boolean to a Java primitive.
                by_name = "boolean" if name == "Boolean" else name.capitalize()
                return _data_type(name, element.attributes.get("instanceClassName", by_name))
        raise SourceError(f"{name!r} needs an xsi:type of EClass, EEnum or EDataType", element.location)

    def _feature(self, element: XmlElement, owner: Class) -> Attribute | Reference:
        name, upper = element.attribute("name"), _bound(element, "upperBound", 1)
        if name in self._inside[owner]:
            raise SourceError(f"{owner.name} has a second feature {name!r}", element.location)
        common = name, owner, _bound(element, "lowerBound", 0), None if upper < 0 else max(upper, 1)
        if not (pointers := _pointers(element, "eType")):
            raise SourceError(f"{owner.name}.{name} has no eType", element.location)
        if _kind(element) == "EReference":
            reference = Reference(*common, self._class(pointers[0], element), _flag(element, "containment"))
            self._references[reference] = element
            return reference
        if not isinstance(type_ := self._resolve(pointers[0], element), DataType):
            raise SourceError(f"the attribute {owner.name}.{name} needs a data type", element.location)
        default = type_.default
        with suppress(KeyError, ValueError):  # EMF, too, passes over a default that it cannot read
            default = type_.parse(element.attributes["defaultValueLiteral"])
        return Attribute(*common, type_, default, _flag(element, "unique", True), _flag(element, "iD"))

    def _class(self, pointer: str, user: XmlElement) -> Class:
        if not isinstance(found := self._resolve(pointer, user), Class):
            raise SourceError(f"{pointer!r} is not a class of this metamodel", user.location)
        return found

    def _resolve(self, pointer: str, user: XmlElement) -> _Part:
        document, _, fragment = pointer.rpartition("#")
        if document not in self._own_names:
            if document.endswith(_STANDARD_PACKAGES):
                return _standard_type(fragment.lstrip("/"))
            hint = "nothing is downloaded, and no other file is read: copy that package into this file"
            raise SourceError(f"{pointer!r} points outside this file", user.location, hint)
        if found := self._by_id.get(fragment):
            return found
        steps = fragment.split("/")[1:] if fragment.startswith("/") else [f"#{fragment}"]
        for done, step in enumerate(steps):
            inside = self._inside[found]
            # EMF writes `name.1` for a feature if an operation has its name.
            if not (found := inside.get(step) or inside.get(re.sub(r"^(\w+)\.\d+$", r"\1", step))):
                nearby = ("/".join(["", *steps[:done], name]) for name in inside if "@" not in name)
                hint = name_hint(fragment, nearby if done else self._by_id, "targets")
                raise SourceError(f"{pointer!r} points to nothing", user.location, hint)
        assert found
        return found

    def _check_inheritance(self) -> None:
        try:
            parents_first = list(TopologicalSorter({cls: cls.supertypes for cls in self._classes}).static_order())
        except CycleError as error:
            cls = error.args[1][0]
            raise SourceError(f"{cls.name} inherits from itself", self._classes[cls].location) from None
        depths: dict[Class, int] = {}
        inherited = 0
        for cls in parents_first:  # in this order, `ancestors` never recurses
            depths[cls] = 1 + max((depths[parent] for parent in cls.supertypes), default=0)
            NESTING.check(depths[cls], f"the inheritance of {cls.name}", place := self._classes[cls].location)
            MODEL_SIZE.check(inherited := inherited + len(cls.ancestors), "the metamodel with what is inherited", place)

    def _join_opposites(self) -> None:
        for reference, element in self._references.items():
            for pointer in _pointers(element, "eOpposite"):
                other = self._resolve(pointer, element)
                if not isinstance(other, Reference) or not _can_oppose(reference, other):
                    raise SourceError(f"{pointer!r} cannot be the opposite of {reference}", element.location)
                reference.opposite, other.opposite = other, reference


def _can_oppose(one: Reference, other: Reference) -> bool:
    return all(
        near.opposite in (None, far) and far.owner in near.type.ancestors and not (near.containment and far.containment)
        for near, far in ((one, other), (other, one))
    )
