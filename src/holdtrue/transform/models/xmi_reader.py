"""Reads a model from XMI. A class is found by its name; a namespace only chooses between packages."""

from __future__ import annotations

from pathlib import Path

from holdtrue.core import DataError, XmlElement, name_hint, read_xml
from holdtrue.transform.models.metamodel import Attribute, Class, Metamodel, Reference
from holdtrue.transform.models.model import Element, Model

_XML_OWN = ("xmi:", "xsi:", "xmlns", "xml:")


def read_model(file: str, metamodel: Metamodel) -> Model:
    return _Reader(file, metamodel).read()


class _Reader:
    def __init__(self, file: str, metamodel: Metamodel) -> None:
        self._file = file
        self._root = read_xml(file)
        self._model = Model(metamodel)
        self._by_id: dict[str, Element] = {}
        self._by_step: dict[tuple[Element | None, str], Element] = {}  # from a container, by one step of a path
        self._by_value: dict[str, Element] = {}  # the values of attributes that serve as ids
        self._pointers: dict[tuple[Element, Reference], list[tuple[str, XmlElement]]] = {}
        self._by_package = {(cls.package.uri, cls.name): cls for cls in metamodel.classes}

    def read(self) -> Model:
        tops = self._root.children if self._root.tag.rpartition(":")[2] == "XMI" else [self._root]
        for index, top in enumerate(top for top in tops if not top.tag.startswith(_XML_OWN)):
            self._by_step[None, str(index)] = self._element(top, self._class(top, top.tag))
        for (element, reference), pointers in self._pointers.items():
            others = [self._resolve(pointer, reference, node) for pointer, node in pointers]
            for other, (_, node) in zip(others, pointers, strict=True):
                self._link(element, reference, other, node)
            element.reorder(reference, others)  # the opposite end may have been read first
        ordered = self._model.in_document_order()
        if len(ordered) < len(self._model.elements):
            raise DataError("an element contains itself", self._root.location)
        self._model.elements = ordered
        return self._model

    def _class(self, node: XmlElement, default: str | Class) -> Class:
        written = node.attributes.get("xsi:type") or node.attributes.get("xmi:type") or default
        if isinstance(written, Class):
            cls = written
        else:
            prefix, _, name = written.rpartition(":")
            declaration = f"xmlns:{prefix}" if prefix else "xmlns"
            uri = node.attributes.get(declaration) or self._root.attributes.get(declaration, "")
            metamodel = self._model.metamodel
            if name not in metamodel.by_name:
                hint = name_hint(name, (cls.name for cls in metamodel.classes), "classes")
                raise DataError(f"{metamodel.name} has no class {name!r}", node.location, hint)
            cls = self._by_package.get((uri, name), metamodel.by_name[name])
        if cls.abstract:
            raise DataError(f"{cls.name} is abstract", node.location, "name a concrete class with xsi:type")
        return cls

    def _element(self, node: XmlElement, cls: Class) -> Element:
        element = self._model.create(cls, node.location)
        if (identifier := node.attributes.get("xmi:id")) and self._by_id.setdefault(identifier, element) != element:
            raise DataError(f"a second element has the id {identifier!r}", node.location)
        for name, text in node.attributes.items():
            if not name.startswith(_XML_OWN):
                self._text(element, _feature(cls, name, node), text, node)
        counts: dict[Reference, int] = {}
        for child in node.children:
            if child.tag.startswith(_XML_OWN) or child.attributes.get("xsi:nil") == "true":
                continue
            feature = _feature(cls, child.tag, child)
            if isinstance(feature, Attribute):
                self._store(element, feature, child.text, child)
            elif feature.containment and "href" not in child.attributes:
                index = counts[feature] = counts.get(feature, -1) + 1
                inner = self._element(child, self._class(child, feature.type))
                self._by_step[element, f"@{feature.name}.{index}"] = inner
                self._link(element, feature, inner, child)
            else:
                self._text(element, feature, child.attributes.get("xmi:idref") or child.attribute("href"), child)
        return element

    def _text(self, element: Element, feature: Attribute | Reference, text: str, node: XmlElement) -> None:
        if isinstance(feature, Reference):
            self._pointers.setdefault((element, feature), []).extend((word, node) for word in text.split())
        else:
            for word in text.split() if feature.many else [text]:
                self._store(element, feature, word, node)

    def _store(self, element: Element, attribute: Attribute, text: str, node: XmlElement) -> None:
        if not attribute.many and element.stored(attribute):
            raise DataError(f"{attribute} holds one value, but here is a second", node.location)
        try:
            element.store(attribute, attribute.type.parse(text))
        except ValueError:
            hint = name_hint(text, attribute.type.literals, "literals") if attribute.type.literals else None
            raise DataError(f"{attribute} holds {attribute.type.name}, not {text!r}", node.location, hint) from None
        if attribute.identifies:
            self._by_value.setdefault(text, element)

    def _resolve(self, pointer: str, reference: Reference, node: XmlElement) -> Element:
        document, _, fragment = pointer.rpartition("#")
        if document not in ("", Path(self._file).name):
            hint = "nothing is downloaded, and no other file is read"
            raise DataError(f"{reference} points outside this file, to {pointer!r}", node.location, hint)
        found = self._by_id.get(fragment)
        if fragment.startswith("/"):
            root, *steps = fragment[1:].split("/")
            found = self._by_step.get((None, root or "0"))
            for step in steps:
                found = found and self._by_step.get((found, step if "." in step else f"{step}.0"))
        if (found := found or self._by_value.get(fragment)) is None:
            raise DataError(f"{reference} points to {pointer!r}, which is not in the file", node.location)
        return found

    def _link(self, element: Element, reference: Reference, other: Element, node: XmlElement) -> None:
        if reference.type not in other.cls.ancestors:
            raise DataError(f"{reference} holds {reference.type.name}, not {other.cls.name}", node.location)
        # Linking would silently take away a link that the file also states.
        for near, end, far in ((element, reference, other), (other, reference.opposite, element)):
            if end and not end.many and near.linked(end) not in ([], [far]):
                raise DataError(f"{end} holds one element, but here it gets a second", node.location)
            if end and end.containment and far.container not in (None, (near, end)):
                raise DataError(f"{end} takes an element that has another container", node.location)
        element.link(reference, other)


def _feature(cls: Class, name: str, node: XmlElement) -> Attribute | Reference:
    if name not in cls.features:
        raise DataError(f"{cls.name} has no feature {name!r}", node.location, name_hint(name, cls.features, "features"))
    return cls.features[name]
