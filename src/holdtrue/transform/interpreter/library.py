"""The standard library. Where ATL's engine departs from OCL, this follows the engine."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Any

from holdtrue.transform.interpreter.values import (
    BuiltInType,
    Collection,
    Table,
    Value,
    collection,
    flattened,
    key,
    to_string,
    type_name,
)
from holdtrue.transform.language.expressions import FLATTENED
from holdtrue.transform.language.operations import CONTAINER
from holdtrue.transform.models.metamodel import Class
from holdtrue.transform.models.model import Element
from holdtrue.transform.models.numbers import to_double

# An operation that cannot take its operands raises one of these.
REFUSALS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, re.error)

Operations = dict[str, Callable[..., Value]]


def equal(left: Value, right: Value) -> bool:
    return key(left) == key(right)


def _type_of(value: Value) -> Class | BuiltInType:
    if isinstance(value, Element):
        return value.cls
    return BuiltInType(value.kind if isinstance(value, Collection) else type_name(value))


def _is_kind_of(value: Value, type_: Value) -> bool:
    if isinstance(value, Element) and isinstance(type_, Class):
        return type_ in value.cls.ancestors
    general = ["OclAny", type_name(value), *(["Real"] if type_name(value) == "Integer" else [])]
    return type_ == _type_of(value) or (isinstance(type_, BuiltInType) and type_.name in general)


def _as_type(value: Value, type_: Value) -> Value:
    if value is not None and not _is_kind_of(value, type_):
        raise TypeError
    return value


def as_collection(value: Value, kind: str = "Set") -> Collection:
    return value if isinstance(value, Collection) else collection([] if value is None else [value], kind)


def _arithmetic(operation: Callable[[Any, Any], float], *, is_exact: bool = True) -> Callable[[float, float], float]:
    """Two integers stay exact. Otherwise both become doubles first."""

    def apply(left: float, right: float) -> float:
        whole = is_exact and type(left) is int and type(right) is int
        return operation(left, right) if whole else _number(operation(to_double(left), to_double(right)))

    return apply


def _number(value: float) -> float:
    if math.isnan(value):
        raise OverflowError
    return value


def _sum(items: Collection) -> Value:
    kinds = set(map(type_name, items))
    if not (kinds <= {"Integer", "Real"} or type_name(items.items[0]) == "String"):
        raise TypeError
    add = _STRING["+"] if "String" in kinds else _NUMBER["+"]
    return reduce(add, items) if items.items else None


def _filtered(items: Collection, others: Iterable[Value], *, keep: bool) -> Collection:
    keys = set(map(key, others))
    return items.of(item for item in items if (key(item) in keys) == keep)


def _conforms(type_: Value, other: Value) -> bool:
    return other in type_.ancestors if isinstance(type_, Class) else other in (type_, BuiltInType("OclAny"))


def _quotient(left: int, right: int) -> int:
    """Java rounds towards zero."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def _part(whole: Any, first: int, last: int) -> Any:
    if not 1 <= first <= last + 1 <= len(whole) + 1:
        raise IndexError
    return whole[first - 1 : last]


def _split(text: str, pattern: str) -> Collection:
    parts = re.split(pattern, text)[:: re.compile(pattern).groups + 1]
    while text and parts and not parts[-1]:
        parts.pop()
    return collection(parts)


def _replace_pattern(text: str, pattern: str, replacement: str) -> str:
    def expand(found: re.Match[str]) -> str:
        return re.sub(r"\$(\d)|\\(.)", lambda mark: mark[2] or found[int(mark[1])] or "", replacement)

    return re.sub(pattern, expand, text)


def _symmetric_difference(left: Collection, right: Collection) -> Collection:
    return left.of([*_filtered(left, right.items, keep=False), *_filtered(right, left.items, keep=False)])


def _including(items: Collection, item: Value) -> Collection:
    return items.of([*items, item])


def _aliases(names: Iterable[str], operation: Callable[..., Value]) -> Operations:
    return dict.fromkeys(names, operation)


_ORDER: Operations = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER: Operations = {
    **_ORDER,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan")},
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv, is_exact=False),
    "max": max,
    "min": min,
    "abs": abs,
    "negated": operator.neg,
    "floor": math.floor,
    "round": lambda number: number if type(number) is int else math.floor(number + 0.5),
    "toDegrees": math.degrees,
    "toRadians": math.radians,
}
_INTEGER: Operations = {**_NUMBER, "div": _quotient, "mod": lambda left, right: left - right * _quotient(left, right)}
_ANY: Operations = {
    "=": equal,
    "<>": lambda left, right: not equal(left, right),
    "oclIsKindOf": _is_kind_of,
    "oclIsTypeOf": lambda value, type_: _type_of(value) == type_,
    "oclAsType": _as_type,
    "oclType": _type_of,
    "toString": to_string,
    **_aliases(CONTAINER, lambda each: each.container and each.container[0]),
    **{f"as{kind}": partial(as_collection, kind=kind) for kind in ("Set", "Sequence", "Bag", "OrderedSet")},
    "debug": lambda value, _label: value,
}
_STRING: Operations = {
    **_ORDER,
    **_aliases(["+", "concat"], lambda text, more: text + to_string(more)),
    **_aliases(["toUpper", "toUpperCase"], str.upper),
    **_aliases(["toLower", "toLowerCase"], str.lower),
    "size": len,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "toInteger": int,
    "toReal": lambda text: _number(float(text)),
    "trim": str.strip,
    "substring": _part,
    "indexOf": str.find,  # from 0, unlike every other position in OCL
    "lastIndexOf": str.rfind,
    "replaceAll": lambda text, old, new: text.replace(old[0], new[0]),
    "regexReplaceAll": _replace_pattern,
    "split": _split,
    "toSequence": collection,
    "println": lambda _: None,
}
_COLLECTION: Operations = {
    **_aliases(["including", "append"], _including),
    **_aliases(["symetricDifference", "symmetricDifference"], _symmetric_difference),
    **_aliases(["flatten", FLATTENED], lambda items: items.of(flattened(items))),
    **_aliases(
        ["subSequence", "subOrderedSet"],
        lambda items, first, last: items.of(_part(items.items, first, last) if last >= first else ()),
    ),
    "size": lambda items: len(items.items),
    "isEmpty": lambda items: not items.items,
    "notEmpty": lambda items: bool(items.items),
    "includes": lambda items, item: key(item) in items.keys,
    "excludes": lambda items, item: key(item) not in items.keys,
    "includesAll": lambda items, others: set(others.keys) <= set(items.keys),
    "excludesAll": lambda items, others: set(items.keys).isdisjoint(others.keys),
    "count": lambda items, item: items.keys.count(key(item)),
    "indexOf": lambda items, item: items.keys.index(key(item)) + 1 if key(item) in items.keys else 0,
    "first": lambda items: next(iter(items), None),
    "last": lambda items: next(reversed(items.items), None),
    "at": lambda items, position: _part(items.items, position, position)[0],
    "sum": _sum,
    "max": lambda items: max(items, default=None),
    "min": lambda items: min(items, default=None),
    "asSet": lambda items: collection(items, "Set"),
    "asOrderedSet": lambda items: collection(items, "OrderedSet"),
    "asBag": lambda items: collection(items, "Bag"),
    "asSequence": collection,
    "reverse": lambda items: items.of(reversed(items.items)),
    "excluding": lambda items, item: _filtered(items, [item], keep=False),
    "intersection": lambda items, others: _filtered(items, others.items, keep=True),
    "-": lambda items, others: _filtered(items, others.items, keep=False),
    "union": lambda items, others: items.of([*items, *others.items]),
    "prepend": lambda items, item: items.of([item, *items]),
    "insertAt": lambda items, at, item: items.of([*_part(items.items, 1, at - 1), item, *items.items[at - 1 :]]),
}
_MAP: Operations = {
    "get": lambda table, key: table.entries.get(key),
    "including": lambda table, key, value: Table({**table.entries, key: value}),
    "union": lambda table, other: Table(table.entries | other.entries),
    "getKeys": lambda table: collection(table.entries, "Set"),
    "getValues": lambda table: collection(table.entries.values(), "Bag"),
}

LIBRARY: dict[str, Operations] = {
    "OclAny": _ANY,
    "Real": _NUMBER,
    "Integer": _INTEGER,
    "String": _STRING,
    "Collection": _COLLECTION,
    "Map": _MAP,
    "OclType": {"conformsTo": _conforms},
}
