"""What `feature <- value` does to a target element."""

from __future__ import annotations

from holdtrue.transform.interpreter.values import BuiltInType, Collection, Value, flattened
from holdtrue.transform.language.types import kind_of
from holdtrue.transform.models.metamodel import Attribute, Class, DataType, EnumValue, Reference, Scalar
from holdtrue.transform.models.model import Element
from holdtrue.transform.models.numbers import to_double, to_single


def assign(element: Element, feature: Attribute | Reference, value: Value) -> list[Value]:
    """Set or append, and return the values of a wrong type. Undefined and types are skipped. Raises OverflowError."""
    items = [None if isinstance(item, Class | BuiltInType) else item for item in flattened(value)]
    if setter := feature.setter:
        misfits = []
        for given in (item for item in items if item is not None):
            held = [] if setter.holder.many else element.linked(setter.holder)
            element.link(
                setter.holder,
                inner := held[0] if held and held[0].cls is setter.cls else element.model.create(setter.cls),
            )
            misfits += assign(inner, setter.feature, given)
        return misfits
    if isinstance(value, Collection) and not feature.many:
        if not items:
            element.clear(feature)
        items = items[:1]
    misfits = []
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
        value = to_double(value)
    if isinstance(value, float) and type_.kind == "Real" and type_.bits == 32:
        return to_single(value)
    if type(value) is int and type_.limits is not None and value not in type_.limits:
        raise OverflowError(value)
    return value if kind_of(value) == type_.kind else None
