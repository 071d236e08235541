"""A model as plain data, for findings and the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec

from holdtrue.transform.models.metamodel import Attribute, Metamodel, Reference
from holdtrue.transform.models.model import Element, Model, Models, elements_of


class SavedElement(msgspec.Struct, frozen=True, omit_defaults=True):
    """One element. Values are spelt as in XMI, and links are indexes into the list of records."""

    cls: str
    values: dict[str, list[str]]
    links: dict[str, list[int]]
    model: int = 0  # which of the source models it is in


def models_of(records: Sequence[SavedElement], metamodels: Mapping[str, Metamodel]) -> Models:
    """Build the models that have these names. Raises LookupError or ValueError if the records do not fit them."""
    models = [Model(metamodel, name) for name, metamodel in metamodels.items()]
    elements = [models[record.model].create(models[record.model].metamodel.by_name[record.cls]) for record in records]
    for element, record in zip(elements, records, strict=True):
        for name, feature in element.cls.stored.items():
            if isinstance(feature, Attribute):
                for text in record.values.get(name, ()):
                    element.store(feature, feature.type.parse(text))
            else:
                for other in (elements[index] for index in record.links.get(name, ())):
                    if feature.type not in other.cls.ancestors or other.model is not element.model:
                        raise ValueError(f"{feature} cannot hold this {other.cls.name}")
                    element.link(feature, other)
    for model in models:
        model.elements = model.in_document_order()
    if sum(len(model.elements) for model in models) < len(records) or any(each.cls.abstract for each in elements):
        raise ValueError("no XMI file could hold these records")
    return {model.name: model for model in models}


def records_of(models: Models) -> list[SavedElement]:
    indexes = {element: index for index, element in enumerate(elements_of(models))}
    records = []
    for element in indexes:
        records.append(record := SavedElement(element.cls.full_name, {}, {}, list(models).index(element.model.name)))
        for name, feature in element.cls.stored.items():
            if isinstance(feature, Attribute) and element.stored(feature):
                record.values[name] = [feature.type.spell(value) for value in element.stored(feature)]
            elif isinstance(feature, Reference) and element.linked(feature):
                record.links[name] = [indexes[other] for other in element.linked(feature)]
    return records


def labels(models: Models) -> dict[Element, str]:
    """Names such as `Song#2`: the second Song of the models."""
    counts: Counter[str] = Counter()
    names = {}
    for element in elements_of(models):
        counts[element.cls.name] += 1
        names[element] = f"{element.cls.name}#{counts[element.cls.name]}"
    return names
