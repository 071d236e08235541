"""A model as plain data, for findings and the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

import msgspec

from holdtrue.transform.models.metamodel import Attribute, Metamodel, Reference
from holdtrue.transform.models.model import Element, Model


class SavedElement(msgspec.Struct, frozen=True):
    """One element. Values are spelt as in XMI, and links are indexes into the list of records."""

    cls: str
    values: dict[str, list[str]]
    links: dict[str, list[int]]


def model_of(records: Sequence[SavedElement], metamodel: Metamodel) -> Model:
    """Raises LookupError or ValueError if the records are not of this metamodel."""
    model = Model(metamodel)
    elements = [model.create(metamodel.by_name[record.cls]) for record in records]
    for element, record in zip(elements, records, strict=True):
        for name, feature in element.cls.features.items():
            if isinstance(feature, Attribute):
                for text in record.values.get(name, ()):
                    element.store(feature, feature.type.parse(text))
            else:
                for index in record.links.get(name, ()):
                    if feature.type not in elements[index].cls.ancestors:
                        raise ValueError(f"{feature} cannot hold a {elements[index].cls.name}")
                    element.link(feature, elements[index])
    model.elements = model.in_document_order()
    if len(model.elements) < len(records) or any(element.cls.abstract for element in elements):
        raise ValueError("no XMI file could hold these records")
    return model


def records_of(model: Model) -> list[SavedElement]:
    indexes = {element: index for index, element in enumerate(model.elements)}
    records = []
    for element in model.elements:
        records.append(record := SavedElement(element.cls.full_name, {}, {}))
        for name, feature in element.cls.features.items():
            if isinstance(feature, Attribute) and element.stored(feature):
                record.values[name] = [feature.type.spell(value) for value in element.stored(feature)]
            elif isinstance(feature, Reference) and element.linked(feature):
                record.links[name] = [indexes[other] for other in element.linked(feature)]
    return records


def labels(model: Model) -> dict[Element, str]:
    """Names such as `Song#2`: the second Song of the model."""
    counts: Counter[str] = Counter()
    names = {}
    for element in model.elements:
        counts[element.cls.name] += 1
        names[element] = f"{element.cls.name}#{counts[element.cls.name]}"
    return names
