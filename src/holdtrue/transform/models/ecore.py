"""Reads `.ecore` files.

Not with pyecore, which downloads unknown URIs, loses line numbers, and cannot type `PrimitiveTypes`.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from holdtrue.core import MODEL_SIZE, NESTING, SourceError, XmlElement, name_hint
from holdtrue.transform.models import uml2
from holdtrue.transform.models.documents import NAME_IT, Documents, pointers, tops
from holdtrue.transform.models.metamodel import (
    Attribute,
    Class,
    DataType,
    Metamodel,
    Ocl,
    Package,
    Reference,
    Scalar,
    ScalarKind,
)
from holdtrue.transform.models.standard import ECORE, UML2, is_ecore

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
_BITS = {"byte": 8, "short": 16, "int": 32, "integer": 32, "long": 64, "float": 32}
_PACKAGES_OF_TYPES = ("Ecore.ecore", "emf/2003/XMLType", "XMLType.ecore", "Types.ecore", "types.ecore", "/Types")

_Part: TypeAlias = Package | Class | DataType | Attribute | Reference


def read_metamodel(file: str, name: str, documents: Documents) -> Metamodel:
    """Read a metamodel with the packages that it points to. The URI of Ecore stands for Ecore itself."""
    return _Reader(name, documents).read(file)


def _data_type(name: str, java_name: str, *, is_bounded: bool = True) -> DataType:
    plain = java_name.rpartition(".")[2].removesuffix("Object").lower()
    bits = _BITS.get(plain) if is_bounded else None
    return DataType(name, _KINDS.get(plain, "String"), _DEFAULTS.get(java_name), bits=bits)


def _standard_type(name: str) -> DataType:
    plain = name.removeprefix("E")
    return _data_type(name, plain if plain.endswith("Object") else plain.lower(), is_bounded=name != "Integer")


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
    words = pointers(element.attributes.get(name, ""))
    words += [child.attribute("href") for child in _children(element, name)]
    for generic in _children(element, {"eType": "eGenericType", "eSuperTypes": "eGenericSuperTypes"}.get(name, "")):
        words += _pointers(generic, "eClassifier")
    return words


def _annotations(element: XmlElement, source: str) -> list[XmlElement]:
    return [each for each in _children(element, "eAnnotations") if each.attributes.get("source") == source]


def _ocl(element: XmlElement) -> Iterator[Ocl]:
    """The expressions that OCLinEcore keeps in annotations, each under a key."""
    for annotation in _children(element, "eAnnotations"):
        if annotation.attributes.get("source", "").startswith(f"{ECORE}/OCL"):
            for detail in _children(annotation, "details"):
                if "$" not in (key := detail.attribute("key")):  # such as the message of an invariant
                    yield Ocl(key, detail.attributes.get("value", ""), detail.location)


def _read_ocl(cls: Class, element: XmlElement) -> None:
    cls.invariants += _ocl(element)
    for operation in _children(element, "eOperations"):
        parameters = _children(operation, "eParameters")
        for body in (each for each in _ocl(operation) if each.name == "body"):
            if any(pointer.endswith("EDiagnosticChain") for each in parameters for pointer in _pointers(each, "eType")):
                cls.invariants.append(Ocl(operation.attribute("name"), body.text, body.location))
            else:
                names = tuple(each.attribute("name") for each in parameters)
                cls.operations.append(Ocl(operation.attribute("name"), body.text, body.location, names))


class _Reader:
    def __init__(self, name: str, documents: Documents) -> None:
        self._documents = documents
        self._metamodel = Metamodel(name)
        self._by_id: dict[str, dict[str, _Part]] = {}  # by file
        self._found: dict[tuple[str, str], str | None] = {}
        # By the step of a path that leads there. A file holds its top packages.
        self._inside: dict[_Part | str, dict[str, _Part]] = defaultdict(dict)
        self._classes: dict[Class, XmlElement] = {}
        self._features: dict[Attribute | Reference, XmlElement] = {}

    def read(self, file: str) -> Metamodel:
        self._open(file)
        for cls in self._metamodel.classes:  # the list grows as pointers lead into other files
            element = self._classes[cls]
            cls.supertypes = [self._class(pointer, element) for pointer in _pointers(element, "eSuperTypes")]
            for index, child in enumerate(_children(element, "eStructuralFeatures")):
                cls.own_features.append(feature := self._feature(child, cls))
                feature.derivation = next((each for each in _ocl(child) if each.name in ("derivation", "derive")), None)
                self._features[feature] = child
                self._register(feature, child, cls, index)
            _read_ocl(cls, element)
        for top in (cls for cls in self._classes if (cls.package.uri, cls.name) == (ECORE, "EObject")):
            for cls in self._classes:
                cls.supertypes = cls.supertypes or ([] if cls is top else [top])
        self._check_inheritance()
        self._join_opposites()
        self._derive_uml2()
        return self._metamodel

    def _open(self, file: str) -> None:
        root = self._documents.root(file)
        if not any(top.tag.endswith("EPackage") for top in tops(root)):
            raise SourceError(f"this is no Ecore metamodel: <{root.tag}> holds no EPackage", root.location)
        self._by_id[file] = {}
        for index, top in enumerate(tops(root)):
            if top.tag.endswith("EPackage"):
                self._inside[file] |= dict.fromkeys([str(index), str(index or "")], self._package(top, ""))

    def _register(self, part: _Part, element: XmlElement, owner: _Part, index: int) -> None:
        for step in (element.attribute("name"), f"@{element.tag}.{index}"):
            self._inside[owner].setdefault(step, part)
        if identifier := element.attributes.get("xmi:id"):
            self._by_id[element.location.file].setdefault(identifier, part)

    def _package(self, element: XmlElement, outer: str) -> Package:
        name = element.attributes.get("name", "")
        package = Package(
            outer + name, element.attributes.get("nsURI") or name, element.attributes.get("nsPrefix") or name
        )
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
                java_name = element.attributes.get("instanceClassName")
                return _data_type(name, java_name or by_name, is_bounded=bool(java_name))
        raise SourceError(f"{name!r} needs an xsi:type of EClass, EEnum or EDataType", element.location)

    def _feature(self, element: XmlElement, owner: Class) -> Attribute | Reference:
        name, upper = element.attribute("name"), _bound(element, "upperBound", 1)
        if name in self._inside[owner]:
            raise SourceError(f"{owner.name} has a second feature {name!r}", element.location)
        common = name, owner, _bound(element, "lowerBound", 0), None if upper < 0 else max(upper, 1)
        if not (types := _pointers(element, "eType")):
            raise SourceError(f"{owner.name}.{name} has no eType", element.location)
        if _kind(element) == "EReference":
            return Reference(*common, self._class(types[0], element), _flag(element, "containment"))
        if not isinstance(type_ := self._resolve(types[0], element, is_type=True), DataType):
            raise SourceError(f"the attribute {owner.name}.{name} needs a data type", element.location)
        default = type_.default
        with suppress(KeyError, ValueError):  # EMF, too, passes over a default that it cannot read
            default = type_.parse(element.attributes["defaultValueLiteral"])
        return Attribute(*common, type_, default, _flag(element, "unique", True), _flag(element, "iD"))

    def _class(self, pointer: str, user: XmlElement) -> Class:
        if not isinstance(found := self._resolve(pointer, user), Class):
            raise SourceError(f"{pointer!r} is not a class of this metamodel", user.location)
        return found

    def _resolve(self, pointer: str, user: XmlElement, *, is_type: bool = False) -> _Part:
        document, _, fragment = pointer.rpartition("#")
        own = user.location.file
        if is_type and (
            is_ecore(document) or (document.endswith(_PACKAGES_OF_TYPES) and not self._file_of(document, own))
        ):
            return _standard_type(fragment.lstrip("/"))
        if (file := self._file_of(document, own) if document else own) is None:
            raise SourceError(f"{pointer!r} points to a file that was not found", user.location, NAME_IT)
        if file not in self._by_id:
            self._open(file)
        if found := self._by_id[file].get(fragment):
            return found
        steps = fragment.split("/")[1:] if fragment.startswith("/") else [f"#{fragment}"]
        for done, step in enumerate(steps):
            inside = self._inside[found or file]
            # EMF writes `name.1` for a feature if an operation has its name.
            if not (found := inside.get(step) or inside.get(re.sub(r"^(\w+)\.\d+$", r"\1", step))):
                nearby = ("/".join(["", *steps[:done], name]) for name in inside if "@" not in name)
                hint = name_hint(fragment, nearby if done else self._by_id[file], "targets")
                raise SourceError(f"{pointer!r} points to nothing", user.location, hint)
        assert found
        return found

    def _file_of(self, document: str, user: str) -> str | None:
        if (document, user) not in self._found:
            self._found[document, user] = self._documents.find(document, user, self._by_id)
        return self._found[document, user]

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
        for one, element in self._features.items():
            for pointer in _pointers(element, "eOpposite"):
                other = self._resolve(pointer, element)
                if not (isinstance(one, Reference) and isinstance(other, Reference) and _can_oppose(one, other)):
                    raise SourceError(f"{pointer!r} cannot be the opposite of {one}", element.location)
                one.opposite, other.opposite = other, one

    def _derive_uml2(self) -> None:
        features = {
            each: element for each, element in self._features.items() if each.owner.package.uri.startswith(UML2)
        }
        supersets = {
            each: list(self._subsetted(element)) for each, element in features.items() if isinstance(each, Reference)
        }
        derived = {each: element.location for each, element in features.items() if _flag(element, "derived")}
        uml2.derive(derived, {each for each in derived if _annotations(features[each], "union")}, supersets)
        for feature in self._features:  # only links that are stored at both ends are kept in step
            if isinstance(feature, Reference) and feature.opposite and feature.opposite.derivation:
                feature.opposite = None

    def _subsetted(self, element: XmlElement) -> Iterator[Reference]:
        for annotation in _annotations(element, "subsets"):
            for pointer in _pointers(annotation, "references"):
                if "%" not in pointer and isinstance(found := self._resolve(pointer, element), Reference):
                    yield found


def _can_oppose(one: Reference, other: Reference) -> bool:
    return all(
        near.opposite in (None, far) and far.owner in near.type.ancestors and not (near.containment and far.containment)
        for near, far in ((one, other), (other, one))
    )
