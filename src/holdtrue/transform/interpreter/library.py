"""The standard library. Where ATL's engine departs from OCL, this follows the engine."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable
from functools import reduce
from typing import Any

from holdtrue.transform.interpreter.values import (
    BuiltInType,
    Collection,
    Table,
    Value,
    collection,
    flattened,
    to_string,
    type_name,
)
from holdtrue.transform.language.expressions import AS_SET, FLATTENED
from holdtrue.transform.models.metamodel import Class
from holdtrue.transform.models.model import Element

# An operation that cannot take its operands raises one of these.
REFUSALS = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, re.error)

Operations = dict[str, Callable[..., Value]]


def equal(left: Value, right: Value) -> bool:
    return left == right and isinstance(left, bool) == isinstance(right, bool)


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


def _as_set(value: Value) -> Collection:
    return value if isinstance(value, Collection) else collection([] if value is None else [value], "Set")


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
    return left.of(item for item in (*left.items, *right.items) if (item in left.items) != (item in right.items))


def _including(items: Collection, item: Value) -> Collection:
    return items.of([*items, item])


def _aliases(names: list[str], operation: Callable[..., Value]) -> Operations:
    return dict.fromkeys(names, operation)


_ORDER: Operations = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NUMBER: Operations = {
    **_ORDER,
    **{name: getattr(math, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "asin", "acos", "atan")},
    "+": operator.add,
    "-": operator.sub,
    "*": lambda left, right: left * +right,  # the sign refuses a string, which Python would repeat
    "/": operator.truediv,
    "max": max,
    "min": min,
    "abs": abs,
    "negated": operator.neg,
    "floor": math.floor,
    "round": lambda number: math.floor(number + 0.5),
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
    "refImmediateComposite": lambda element: element.container and element.container[0],
    "debug": lambda value, _label: value,
    AS_SET: _as_set,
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
    "toReal": float,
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
    "includes": lambda items, item: item in items.items,
    "excludes": lambda items, item: item not in items.items,
    "includesAll": lambda items, others: set(others.items) <= set(items),
    "excludesAll": lambda items, others: set(items).isdisjoint(others.items),
    "count": lambda items, item: items.items.count(item),
    "indexOf": lambda items, item: items.items.index(item) + 1 if item in items.items else 0,
    "first": lambda items: next(iter(items), None),
    "last": lambda items: next(reversed(items.items), None),
    "at": lambda items, position: _part(items.items, position, position)[0],
    "sum": lambda items: reduce(operator.add, items) if items.items else None,
    "max": lambda items: max(items, default=None),
    "min": lambda items: min(items, default=None),
    "asSet": lambda items: collection(items, "Set"),
    "asOrderedSet": lambda items: collection(items, "OrderedSet"),
    "asBag": lambda items: collection(items, "Bag"),
    "asSequence": collection,
    "reverse": lambda items: items.of(reversed(items.items)),
    "excluding": lambda items, item: items.of(other for other in items if other != item),
    "intersection": lambda items, others: items.of(item for item in items if item in others.items),
    "-": lambda items, others: items.of(item for item in items if item not in others.items),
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
}
