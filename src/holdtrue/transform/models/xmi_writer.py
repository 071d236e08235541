"""Writes a model as EMF would."""

from __future__ import annotations

import re
from xml.etree import ElementTree

from holdtrue.core import DataError, inert_xml
from holdtrue.transform.models.metamodel import Attribute, Class, Package
from holdtrue.transform.models.model import Element, Model
from holdtrue.transform.models.standard import ECORE

_NAMESPACES = {"xmi": "http://www.omg.org/XMI", "xsi": "http://www.w3.org/2001/XMLSchema-instance"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def fragments(model: Model) -> dict[Element, str]:
    """The path by which XMI points to each element."""
    roots = model.roots()
    paths = {root: f"/{index}" if len(roots) > 1 else "/" for index, root in enumerate(roots)}
    for element in model.in_document_order():
        counts: dict[str, int] = {}
        for reference, child in element.children():
            index = counts[reference.name] = counts.get(reference.name, -1) + 1
            step = f"@{reference.name}" + (f".{index}" if reference.many else "")
            if child.cls.package.uri == ECORE and (name := _plain_name(child)) and name not in counts:
                step, counts[name] = name, 0
            paths[child] = f"{paths[element]}/{step}"
    return paths


def _plain_name(element: Element) -> str | None:
    names = element.get(element.cls.features["name"]) if "name" in element.cls.features else []
    return next((name for name in names if isinstance(name, str) and name.isidentifier()), None)


class _Pointers:
    """How a file points to its own elements, and to those of other files."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.paths = {model: fragments(model)}

    def to(self, element: Element) -> str:
        if element.model not in self.paths:
            self.paths[element.model] = fragments(element.model)
        fragment = element.identifier or self.paths[element.model][element]
        if element.model is not self._model:
            return f"{element.model.name}#{fragment}"
        return f"#{fragment}" if element.cls.package.uri == ECORE else fragment


def xmi_text(model: Model) -> str:
    """Raises DataError for a model that XML cannot hold."""
    pointers = _Pointers(model)
    if lost := [element for element in model.elements if element not in pointers.paths[model]]:
        raise DataError(f"the model cannot be written: the containers of a {lost[0].cls.name} form a cycle")
    namespaces = dict(_NAMESPACES)
    document = ElementTree.Element("xmi:XMI")
    nodes: dict[Element, ElementTree.Element] = {}
    for element in model.in_document_order():
        if element.container is None:
            node = ElementTree.SubElement(document, _qualified(element.cls, namespaces))
        else:
            parent, reference = element.container
            node = ElementTree.SubElement(nodes[parent], _name(reference.name))
            if element.cls is not reference.type:
                node.set("xsi:type", _qualified(element.cls, namespaces))
        _fill(node, element, pointers, namespaces)
        nodes[element] = node
    top = document[0] if len(document) == 1 else document
    top.attrib = {"xmi:version": "2.0", **{f"xmlns:{prefix}": uri for prefix, uri in namespaces.items()}, **top.attrib}
    ElementTree.indent(top)
    text = inert_xml(ElementTree.tostring(top, encoding="unicode"))
    if bad := _NOT_IN_XML.search(text):
        raise DataError(f"the model cannot be written: XML cannot hold the character {bad[0]!r}")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _qualified(cls: Class, namespaces: dict[str, str]) -> str:
    return f"{_prefix(cls.package, namespaces)}:{_name(cls.name)}"


def _name(name: str) -> str:
    """Nothing can be escaped in the name of an element or an attribute."""
    if name == "xmlns" or not re.fullmatch(r"[^\W\d][\w.-]*", name):
        raise DataError(f"the model cannot be written: XML cannot hold the name {name!r}")
    return name


def _prefix(package: Package, namespaces: dict[str, str]) -> str:
    prefix = re.sub(r"^(?=[\d.-])|^(?=(?i:xml)(?:ns)?$)|[^\w.-]", "_", package.prefix) or "model"
    while namespaces.setdefault(prefix, package.uri) != package.uri:
        prefix += "_"
    return prefix


def _fill(node: ElementTree.Element, element: Element, pointers: _Pointers, namespaces: dict[str, str]) -> None:
    if element.identifier:
        node.set("xmi:id", element.identifier)
    for name, feature in element.cls.stored.items():
        if isinstance(feature, Attribute):
            for value in element.stored(feature):
                if feature.many:
                    ElementTree.SubElement(node, _name(name)).text = feature.type.spell(value)
                elif value != feature.default:
                    node.set(_name(name), feature.type.spell(value))
        elif not (feature.containment or feature.is_container) and (others := element.linked(feature)):
            if all(other.model is element.model for other in others):
                node.set(_name(name), " ".join(map(pointers.to, others)))
                continue
            for other in others:
                pointer = pointers.to(other)
                link = {
                    "xsi:type": _qualified(other.cls, namespaces),
                    "href": pointer if "#" in pointer else f"#{pointer}",
                }
                ElementTree.SubElement(node, _name(name), link)
