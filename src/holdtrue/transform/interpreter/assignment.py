"""What `feature <- value` does to a target element."""

from __future__ import annotations

from holdtrue.transform.interpreter.values import Collection, Value, flattened
from holdtrue.transform.language.types import kind_of
from holdtrue.transform.models.metamodel import Attribute, DataType, EnumValue, Scalar
from holdtrue.transform.models.model import Element


def assign(element: Element, name: str, value: Value) -> list[Value]:
    """Set or append, and return the values of a wrong type. Undefined changes nothing."""
    feature, items = element.cls.features[name], list(flattened(value))
    if isinstance(value, Collection) and not feature.many:
        if not items:
            element.clear(feature)
        items = items[:1]
    misfits: list[Value] = []
    for item in items:
        if item is None:
            continue
        if isinstance(feature, Attribute):
            if (scalar := _converted(item, feature.type)) is None:
                misfits.append(item)
            else:
                element.store(feature, scalar)
        elif isinstance(item, Element) and feature.type in item.cls.ancestors:
            element.link(feature, item)
        else:
            misfits.append(item)
    return misfits


def _converted(value: Value, type_: DataType) -> Scalar | None:
    if not isinstance(value, Scalar):
        return None
    if type_.kind == "Enum":
        name = value.name if isinstance(value, EnumValue) else value
        return type_.parse(str(name)) if name in (*type_.literals, *type_.literals.values()) else None
    if type_.kind == "Real" and type(value) is int:
        return float(value)
    return value if kind_of(value) == type_.kind else None
