"""Reads a model from XMI. A class is found by its name; a namespace only chooses between packages."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from holdtrue.core import DataError, XmlElement, name_hint
from holdtrue.transform.models.documents import NAME_IT, Documents, pointers, tops
from holdtrue.transform.models.metamodel import Attribute, Class, Metamodel, Reference
from holdtrue.transform.models.model import Element, Model, Models
from holdtrue.transform.models.standard import ECORE, UML2

_XML_OWN = ("xmi:", "xsi:", "xmlns:", "xml:")
_GENERIC = {"eGenericType": "eType", "eGenericSuperTypes": "eSuperTypes", "eGenericExceptions": "eExceptions"}


def read_models(files: Mapping[str, tuple[str, Metamodel]], documents: Documents, *, whole: bool = False) -> Models:
    """Read the models of these names. With `whole`, refuse stereotype applications, which no rule could match."""
    shelf = _Shelf(documents, whole)
    readers = [_Reader(file, Model(metamodel, name), shelf) for name, (file, metamodel) in files.items()]
    for reader in shelf.readers:  # the list grows as pointers lead into other files
        reader.link()
    for reader in shelf.readers:
        reader.finish()
    return {reader.model.name: reader.model for reader in readers}


@dataclass(slots=True)
class _Shelf:
    """The files that are read together, and so can point into each other."""

    documents: Documents
    whole: bool
    readers: list[_Reader] = field(default_factory=list)


class _Reader:
    def __init__(self, file: str, model: Model, shelf: _Shelf) -> None:
        self.file, self.model, self._shelf = file, model, shelf
        self._root = shelf.documents.root(file)
        self._by_id: dict[str, Element] = {}
        self._by_step: dict[tuple[Element | None, str], Element] = {}  # from a container, by one step of a path
        self._by_value: dict[str, Element] = {}  # the values of attributes that serve as ids
        self._pointers: dict[tuple[Element, Reference], list[tuple[str, XmlElement]]] = {}
        self._others: dict[str, _Reader | None] = {"": self}
        self._by_package = {(cls.package.uri, cls.name): cls for cls in reversed(model.metamodel.classes)}
        shelf.readers.append(self)
        for index, top in enumerate(top for top in tops(self._root) if not top.tag.startswith(_XML_OWN)):
            if shelf.whole or not self._is_stereotype_application(top):
                self._by_step[None, str(index)] = self._element(top, self._class(top, top.tag))

    def link(self) -> None:
        for (element, reference), written in self._pointers.items():
            others = [self._resolve(pointer, reference, node) for pointer, node in written]
            for other, (_, node) in zip(others, written, strict=True):
                self._link(element, reference, other, node)

    def finish(self) -> None:
        for (element, reference), written in self._pointers.items():
            if reference.opposite or self.model.metamodel.is_uml2:  # it may have been filled from elsewhere first
                element.reorder(reference, [self._resolve(pointer, reference, node) for pointer, node in written])
        ordered = self.model.in_document_order()
        if len(ordered) < len(self.model.elements):
            raise DataError("an element contains itself", self._root.location)
        self.model.elements = ordered
        if self.model.metamodel.is_open:
            for element in ordered:
                _erase_generics(element)

    def _is_stereotype_application(self, node: XmlElement) -> bool:
        uri = self._namespace(node, node.tag)
        is_own = (uri.startswith(UML2) and uri.endswith("/UML")) or uri in ("", ECORE)
        return self.model.metamodel.is_uml2 and not is_own and any(map(_is_base, node.attributes))

    def _namespace(self, node: XmlElement, name: str) -> str:
        declaration = f"xmlns:{name.rpartition(':')[0]}".removesuffix(":")
        return node.attributes.get(declaration) or self._root.attributes.get(declaration, "")

    def _class(self, node: XmlElement, default: str | Class) -> Class:
        written = node.attributes.get("xsi:type") or node.attributes.get("xmi:type") or default
        if isinstance(written, Class):
            cls = written
        else:
            name, metamodel = written.rpartition(":")[2], self.model.metamodel
            if name not in metamodel.by_name:
                hint = name_hint(name, (cls.name for cls in metamodel.classes), "classes")
                raise DataError(f"{metamodel.name} has no class {name!r}", node.location, hint)
            cls = self._by_package.get((self._namespace(node, written), name), metamodel.by_name[name])
        if cls.abstract:
            raise DataError(f"{cls.name} is abstract", node.location, "name a concrete class with xsi:type")
        return cls

    def _element(self, node: XmlElement, cls: Class) -> Element:
        element = self.model.create(cls, node.location)
        if (identifier := node.attributes.get("xmi:id")) and self._by_id.setdefault(identifier, element) != element:
            raise DataError(f"a second element has the id {identifier!r}", node.location)
        element.identifier = identifier
        for name, text in node.attributes.items():
            if not name.startswith(_XML_OWN) and name != "xmlns":
                self._text(element, _feature(cls, name, node), text, node)
        counts: dict[Reference, int] = {}
        for child in node.children:
            if child.tag.startswith(_XML_OWN) or child.attributes.get("xsi:nil") == "true":
                continue
            feature = _feature(cls, child.tag, child)
            if isinstance(feature, Attribute):
                self._store(element, feature, child.text, child)
            elif feature.containment and ("href" not in child.attributes or "href" in feature.type.features):
                index = counts[feature] = counts.get(feature, -1) + 1
                inner = self._element(child, self._class(child, feature.type))
                self._by_step[element, f"@{feature.name}.{index}"] = inner
                if cls.package.uri == ECORE:  # Ecore's paths go by names, and by the sources of annotations
                    step = child.attributes.get("name") or f"%{child.attributes.get('source')}%"
                    self._by_step.setdefault((element, step), inner)
                self._link(element, feature, inner, child)
            else:
                self._text(element, feature, child.attributes.get("xmi:idref") or child.attribute("href"), child)
        return element

    def _text(self, element: Element, feature: Attribute | Reference, text: str, node: XmlElement) -> None:
        if feature.derivation:  # some tools save these too
            return
        if isinstance(feature, Reference):
            self._pointers.setdefault((element, feature), []).extend((word, node) for word in pointers(text))
        else:
            for word in text.split() if feature.many else [text]:
                self._store(element, feature, word, node)

    def _store(self, element: Element, attribute: Attribute, text: str, node: XmlElement) -> None:
        if not attribute.many and element.stored(attribute):
            raise DataError(f"{attribute} holds one value, but here is a second", node.location)
        is_natural = attribute.type.name == "UnlimitedNatural"
        try:
            element.store(attribute, attribute.type.parse("-1" if text == "*" and is_natural else text))
        except ValueError:
            hint = name_hint(text, attribute.type.literals, "literals") if attribute.type.literals else None
            raise DataError(f"{attribute} holds {attribute.type.name}, not {text!r}", node.location, hint) from None
        if attribute.identifies:
            self._by_value.setdefault(text, element)

    def _resolve(self, pointer: str, reference: Reference, node: XmlElement) -> Element:
        document, _, fragment = pointer.rpartition("#")
        if document not in self._others:
            self._others[document] = self._other(document)
        if (reader := self._others[document]) is None:
            hint = NAME_IT if self.model.metamodel.is_open else "nothing is downloaded: make that file a source model"
            raise DataError(f"{reference} points outside this file, to {pointer!r}", node.location, hint)
        if (found := reader._element_at(fragment)) is None:
            raise DataError(f"{reference} points to {pointer!r}, which is not in the file", node.location)
        return found

    def _other(self, document: str) -> _Reader | None:
        shelf, metamodel = self._shelf, self.model.metamodel
        readers = {reader.file: reader for reader in shelf.readers if reader.model.metamodel is metamodel}
        readers[self.file] = self
        if (file := shelf.documents.find(document, self.file, readers)) is None or file in readers:
            return readers.get(file or "")
        # Proofs allow for elements outside the inputs only with such a metamodel.
        return _Reader(file, Model(metamodel, document), shelf) if metamodel.is_open else None

    def _element_at(self, fragment: str) -> Element | None:
        found = self._by_id.get(fragment)
        if fragment.startswith("/"):
            root, *steps = fragment[1:].split("/")
            found = self._by_step.get((None, root or "0"))
            for step in steps:
                is_single = step.startswith("@") and "." not in step
                found = found and self._by_step.get((found, f"{step}.0" if is_single else unquote(step)))
        return found or self._by_value.get(fragment)

    def _link(self, element: Element, reference: Reference, other: Element, node: XmlElement) -> None:
        if reference.type not in other.cls.ancestors:
            raise DataError(f"{reference} holds {reference.type.name}, not {other.cls.name}", node.location)
        if other.model is not element.model and (reference.containment or reference.is_container):
            raise DataError(f"{reference} takes an element of another file", node.location, "save both in one file")
        if reference.is_container and other not in element.linked(reference):
            element.clear(reference)  # as in EMF, the container that an element names wins over the one around it
        # Linking would silently take away a link that the file also states.
        for near, end, far in ((element, reference, other), (other, reference.opposite, element)):
            if end and not end.many and near.linked(end) not in ([], [far]):
                raise DataError(f"{end} holds one element, but here it gets a second", node.location)
            if end and end.containment and far.container not in (None, (near, end)):
                raise DataError(f"{end} takes an element that has another container", node.location)
        element.link(reference, other)


def _is_base(attribute: str) -> bool:
    return attribute.startswith("base_")


def _erase_generics(element: Element) -> None:
    """Ecore saves a type that has arguments as a generic type alone, and gives its classifier for the plain feature."""
    for reference, generic in element.children():
        if reference.owner.package.uri == ECORE and reference.name in _GENERIC:
            plain, named = element.cls.features[_GENERIC[reference.name]], generic.cls.features["eClassifier"]
            assert isinstance(plain, Reference)
            assert isinstance(named, Reference)
            for classifier in generic.linked(named):
                element.link(plain, classifier)


def _feature(cls: Class, name: str, node: XmlElement) -> Attribute | Reference:
    if name not in cls.features:
        raise DataError(f"{cls.name} has no feature {name!r}", node.location, name_hint(name, cls.features, "features"))
    return cls.features[name]
