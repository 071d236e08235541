"""The standard operations on symbolic values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from holdtrue.transform.encoding import collections, counting
from holdtrue.transform.encoding.logic import FALSE, TRUE, Constant, Term, and_, boolean, not_, or_
from holdtrue.transform.encoding.scalars import Scalars, overflows
from holdtrue.transform.encoding.source import SourceTheory
from holdtrue.transform.encoding.values import (
    INVALID,
    Given,
    Item,
    Made,
    Option,
    Unsupported,
    Value,
    applied,
    same,
    truth,
)
from holdtrue.transform.language.expressions import FLATTENED
from holdtrue.transform.language.operations import CONTAINER, EFFECTS
from holdtrue.transform.models.metamodel import Class

_EXACT_SIZES = 2
_CONVERSIONS = ("asSet", "asSequence", "asBag", "asOrderedSet")


class Library:
    def __init__(self, source: SourceTheory) -> None:
        self._source = source
        self._scalars = Scalars()

    def operate(self, name: str, receiver: Value, arguments: Sequence[Value], construct: str) -> Value:
        if name in _CONVERSIONS and receiver.shape == "one":
            return replace(receiver, shape="set")
        if name in (*EFFECTS, "refGetValue", "oclType"):
            raise Unsupported(f"{name}()")
        if name == "debug":
            return receiver.unless(arguments[0].invalid)
        if name in ("=", "<>"):
            equal = _equal(receiver, arguments[0])
            return truth(equal if name == "=" else not_(equal), or_(receiver.invalid, arguments[0].invalid))
        if receiver.shape == "one":
            if any(argument.shape != "one" and argument.invalid is not TRUE for argument in arguments):
                raise Unsupported(f"{name}() of a collection")
            receiver = _spelt_if_undefined(receiver) if name == "toString" else receiver
            return applied(receiver, lambda item: self._on_items(name, [item], arguments))
        if name in ("flatten", FLATTENED):
            return replace(receiver, shape="bag") if receiver.shape == "nested" else receiver
        if name == "size":
            return counting.size(
                collections.flat(receiver), _EXACT_SIZES, construct, self._source.position, larger_matter=True
            )
        return collections.operate(name, collections.flat(receiver), arguments, construct)

    def overflows(self, name: str, receiver: Value, arguments: Sequence[Value]) -> Term:
        """When arithmetic on these gives no number."""

        def of(terms: list[Term], rest: Sequence[Value]) -> Term:
            if not rest:
                return overflows(name, terms)
            return rest[0].some(lambda item: of([*terms, item], rest[1:]) if isinstance(item, Term) else FALSE)

        can_overflow = name in ("+", "-", "*", "/", "floor", "round") and receiver.shape == "one"
        return of([], [receiver, *arguments]) if can_overflow else FALSE

    def test_type(self, name: str, receiver: Value, cls: Class) -> Value:
        classes = cls.concrete & {cls} if name == "oclIsTypeOf" else cls.concrete

        def test(item: Item) -> Term:
            if isinstance(item, Given):
                return self._source.test(item, classes)
            return boolean(isinstance(item, Made) and item.cls in classes)

        if name == "oclAsType":
            return receiver.unless(receiver.some(lambda item: not_(test(item))))
        return truth(receiver.some(test), receiver.invalid)

    def _on_items(self, name: str, items: list[Item], arguments: Sequence[Value]) -> Value:
        """`items` are the receiver and the arguments taken apart so far."""
        receiver = items[0]
        if name in CONTAINER and isinstance(receiver, Given):
            return self._source.container(receiver)
        if name in CONTAINER:
            raise Unsupported(f"{name}()")
        if arguments and isinstance(receiver, Term):
            joins_text = receiver.sort == "String" and name in ("+", "concat")
            argument = _spelt_if_undefined(arguments[0]) if joins_text else arguments[0]
            return applied(argument, lambda item: self._on_items(name, [*items, item], arguments[1:]))
        if len(terms := [item for item in items if isinstance(item, Term)]) == len(items):
            return self._scalars.operate(name, terms)
        if name in ("toString", "+", "concat"):
            raise Unsupported("an element as text")
        return INVALID


def _spelt_if_undefined(value: Value) -> Value:
    """In ATL's engine, 'a' + OclUndefined is 'aOclUndefined'."""
    spelt = Option((), and_(value.undefined, not_(value.invalid)), Constant("OclUndefined", "String"))
    return value if spelt.condition is FALSE else replace(value, options=(*value.options, spelt))


def _equal(left: Value, right: Value) -> Term:
    if left.shape != "one" and right.shape != "one":
        raise Unsupported("comparing collections")
    if left.shape != right.shape:
        return FALSE
    both = left.some(lambda item: right.some(lambda other: same(item, other)))
    return or_(both, and_(left.undefined, right.undefined))
