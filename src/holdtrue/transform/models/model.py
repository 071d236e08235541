"""Models whose links keep EMF's invariants: opposites agree, and an element has at most one container."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from holdtrue.core import Location
from holdtrue.transform.models.metamodel import Attribute, Class, Feature, Metamodel, Reference, Scalar


@dataclass(eq=False, slots=True)
class Element:
    cls: Class
    model: Model = field(repr=False)
    location: Location | None = None
    container: tuple[Element, Reference] | None = field(default=None, repr=False)
    identifier: str | None = None  # its xmi:id
    _values: dict[Attribute, dict[Scalar, Scalar]] = field(default_factory=dict, repr=False)  # by value if unique
    _links: dict[Reference, dict[Element, None]] = field(default_factory=dict, repr=False)  # ordered sets

    def stored(self, attribute: Attribute) -> list[Scalar]:
        """The values that were set, without the default."""
        return list(self._values[attribute].values()) if attribute in self._values else []

    def values(self, attribute: Attribute) -> list[Scalar]:
        default = [] if attribute.default is None or attribute.many else [attribute.default]
        return self.stored(attribute) or default

    def linked(self, reference: Reference) -> list[Element]:
        return list(self._links.get(reference, ()))

    def get(self, feature: Attribute | Reference) -> list[Scalar] | list[Element]:
        return self.values(feature) if isinstance(feature, Attribute) else self.linked(feature)

    def store(self, attribute: Attribute, value: Scalar) -> None:
        """Set a single value, or append to many."""
        if not attribute.many:
            self._values[attribute] = {0: value}
        else:
            held = self._values.setdefault(attribute, {})
            held.setdefault(value if attribute.unique else len(held), value)

    def link(self, reference: Reference, other: Element) -> None:
        """Set or append, and remove each link that cannot stand beside the new one."""
        if other in self._links.get(reference, ()):
            return
        ends = self._ends(reference, other)
        for near, end, far in ends:
            if not end.many:
                near.clear(end)
            if end.containment and far.container:
                far.container[0].unlink(far.container[1], far)
        for near, end, far in ends:
            near._links.setdefault(end, {})[far] = None
            if end.containment:
                far.container = near, end
        for near, end, far in ends:
            for superset in end.supersets:
                if not (end.containment and superset.containment) and not (end.is_container and superset.is_container):
                    near.link(superset, far)

    def unlink(self, reference: Reference, other: Element) -> None:
        for near, end, far in self._ends(reference, other):
            near._links[end].pop(far, None)
            if end.containment:
                far.container = None

    def clear(self, feature: Attribute | Reference) -> None:
        if isinstance(feature, Attribute):
            self._values.pop(feature, None)
        else:
            for other in self.linked(feature):
                self.unlink(feature, other)

    def reorder(self, reference: Reference, first: list[Element]) -> None:
        links = self._links.get(reference, {})
        self._links[reference] = {other: None for other in [*first, *links] if other in links}

    def children(self) -> Iterator[tuple[Reference, Element]]:
        for feature in self.cls.stored.values():
            if isinstance(feature, Reference) and feature.containment:
                yield from ((feature, child) for child in self._links.get(feature, ()))

    def _ends(self, reference: Reference, other: Element) -> list[tuple[Element, Reference, Element]]:
        return [(self, reference, other), *([(other, reference.opposite, self)] if reference.opposite else [])]


@dataclass(eq=False, slots=True)
class Model:
    metamodel: Metamodel
    name: str = ""  # what the module calls it or, if it is no input, its URI
    elements: list[Element] = field(default_factory=list)  # a source model's are in document order

    def create(self, cls: Class, location: Location | None = None) -> Element:
        self.elements.append(element := Element(cls, self, location))
        return element

    def instances(self, cls: Class) -> list[Element]:
        return [element for element in self.elements if element.cls in cls.concrete]

    def roots(self) -> list[Element]:
        return [element for element in self.elements if element.container is None]

    def in_document_order(self) -> list[Element]:
        """Elements on or under a cycle of containment are missing."""
        ordered, waiting = [], self.roots()[::-1]
        while waiting:
            ordered.append(element := waiting.pop())
            waiting.extend(reversed([child for _, child in element.children()]))
        return ordered

    def copy_into(self, other: Model) -> dict[Element, Element]:
        """Give each element a copy there. Links to other models are kept."""
        copies = {element: other.create(element.cls) for element in self.elements}
        for element, copy in copies.items():
            copy.identifier = element.identifier
            copy._values = {attribute: dict(values) for attribute, values in element._values.items()}
            copy._links = {
                reference: {copies.get(far, far): None for far in links} for reference, links in element._links.items()
            }
            copy.container = element.container and (copies[element.container[0]], element.container[1])
        return copies

    def remove(self, dropped: Collection[Element]) -> None:
        """Take these elements away, with all that they contain and all links to them."""
        gone = set(dropped)
        for element in self.in_document_order():
            if element.container and element.container[0] in gone:
                gone.add(element)
        self.elements = [element for element in self.elements if element not in gone]
        for element in self.elements:
            for reference, links in element._links.items():
                element._links[reference] = {far: None for far in links if far not in gone}

    def out_of_bounds(self) -> Iterator[tuple[Element, Feature, int]]:
        """Each feature that has too few or too many values, with their number."""
        for element in self.elements:
            for feature in element.cls.stored.values():
                count = len(element.get(feature))
                if count < feature.lower or (feature.upper is not None and count > feature.upper):
                    yield element, feature, count


Models: TypeAlias = Mapping[str, Model]  # by the names that the module gives them


def elements_of(models: Models) -> list[Element]:
    return [element for model in models.values() for element in model.elements]
