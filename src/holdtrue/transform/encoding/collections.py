"""Iterators and operations on collections."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from holdtrue.transform.encoding.counting import at_least, pick
from holdtrue.transform.encoding.logic import (
    FALSE,
    TRUE,
    Term,
    all_of,
    and_,
    any_of,
    equals,
    hinted,
    not_,
    on_objects,
    or_,
)
from holdtrue.transform.encoding.values import (
    Item,
    Option,
    Path,
    Unsupported,
    Value,
    merged,
    same,
    terms_of,
    truth,
    value_of,
    with_undefined,
)


def flat(value: Value) -> Value:
    """A value that is always invalid has no telling shape."""
    if value.shape in ("one", "nested") and value.invalid is not TRUE:
        raise Unsupported(
            "a collection of collections" if value.shape == "nested" else "a single value as a collection"
        )
    if {"Integer", "Real"} <= {option.item.sort for option in value.options if isinstance(option.item, Term)}:
        raise Unsupported("a collection of both integers and reals")  # a set keeps just one of 1 and 1.0
    return value


def some_item(collection: Value, construct: str, path: Path) -> Value:
    return pick(collection, construct, path.variables)


def occurrences(value: Value, path: Path) -> Value:
    """The same value, in which just one choice of option and variables stands for each item that a run visits.

    Otherwise several may, and each would be taken to make elements of its own.
    """
    options = value.options
    if len(options) == 1 and set(options[0].variables) <= set(terms_of(options[0].item)):
        return value
    if not any(option.variables for option in options) and value.shape == "one":
        earlier = (any_of(each.condition for each in options[:index]) for index in range(len(options)))
        return value_of(
            (option.where(not_(other)) for option, other in zip(options, earlier, strict=True)), "one", value.invalid
        )
    chosen, symbols = [], []
    for option in options:
        variables = (*path.variables, *option.variables)
        symbols.append(on_objects(len(variables), "Boolean"))
        chosen.append(option.where(hinted(symbols[-1](*variables), TRUE)))
    result = value_of(chosen, value.shape, value.invalid)
    facts = [not_(value.copy().some(lambda item: not_(_has(result, item))))]
    for index, one in enumerate(chosen if value.shape in ("one", "set") else ()):
        twin = one.substituted({})
        rivals = [
            twin.where(not_(all_of(map(equals, one.variables, twin.variables)))),
            *(each.substituted({}) for each in chosen[index + 1 :]),
        ]
        facts += [not_(one.some(rival.some(same(one.item, rival.item)))) for rival in rivals]
    for symbol in symbols:
        symbol.axioms.append(hinted(path.always(all_of(facts)), TRUE))
    return result


def as_items(value: Value) -> Value:
    """What the value adds to a collection in which it is put."""
    return with_undefined(value) if value.shape == "one" else replace(value, shape="nested")


def joined(parts: Sequence[Value]) -> Value:
    options = (option for part in parts for option in part.options)
    nested = any(part.shape == "nested" for part in parts)
    return value_of(options, "nested" if nested else "bag").unless(any_of(part.invalid for part in parts))


def collected(source: Value, body: Callable[[Option], Value]) -> Value:
    each = merged((option, as_items(body(option))) for option in source.options)
    return value_of(each.options, "nested" if each.shape == "nested" else "bag").unless(
        or_(source.invalid, each.invalid)
    )


def iterate(name: str, source: Value, body: Callable[[Option], Value], construct: str, *, strict: bool) -> Value:
    if name == "collect":
        return collected(source, body)
    if name == "isUnique":
        return _is_unique(source, body)
    if name == "sortedBy":
        raise Unsupported("sortedBy")
    tests = [(option, body(option)) for option in source.options]
    faulty = any_of(option.some(test.neither) for option, test in tests)
    if name in ("forAll", "exists"):
        decided = any_of(option.some(test.true if name == "exists" else test.false) for option, test in tests)
        invalid = or_(source.invalid, faulty if strict else and_(faulty, not_(decided)))
        return truth(decided if name == "exists" else not_(decided), invalid)
    options = (option.where(test.false if name == "reject" else test.true) for option, test in tests)
    kept = value_of(options, source.shape).unless(or_(source.invalid, faulty))
    if name == "one":
        _need_set(source, "one")
        return truth(and_(kept.some(), not_(at_least(kept, 2))), kept.invalid)
    return pick(kept, construct) if name == "any" else kept


def operate(name: str, source: Value, arguments: Sequence[Value], construct: str) -> Value:
    invalid = or_(source.invalid, *(argument.invalid for argument in arguments))
    match name, arguments:
        case "isEmpty" | "notEmpty", []:
            return truth(source.some() if name == "notEmpty" else not_(source.some()), invalid)
        case "first" | "last", []:
            return pick(source, construct)
        case "asSet" | "asOrderedSet", []:
            return replace(source, shape="set")
        case "asSequence" | "asBag" | "reverse", []:
            return source
        case "includes" | "excludes", [item]:
            # A flat collection holds no collection.
            found = as_items(item).some(lambda wanted: _has(source, wanted)) if item.shape == "one" else FALSE
            return truth(found if name == "includes" else not_(found), invalid)
        case "includesAll", [others]:
            return truth(not_(flat(others).some(lambda wanted: not_(_has(source, wanted)))), invalid)
        case "excludesAll", [others]:
            return truth(not_(flat(others).some(lambda wanted: _has(source, wanted))), invalid)
        case "union", [others]:
            return joined([source, flat(others)])
        case "including" | "append" | "prepend", [item]:
            return joined([source, as_items(item)])
        case "excluding" | "intersection" | "-", [other]:
            others = flat(as_items(other) if name == "excluding" else other)
            tests = ((option, _has(others, option.item)) for option in source.options)
            options = (option.where(test if name == "intersection" else not_(test)) for option, test in tests)
            return value_of(options, source.shape).unless(invalid)
    raise Unsupported(f"{name}() on a collection")


def _has(collection: Value, wanted: Item) -> Term:
    return collection.some(lambda item: same(item, wanted))


def _need_set(source: Value, name: str) -> None:
    if source.shape == "bag":
        raise Unsupported(f"{name} on a collection that may hold an item twice")


def _is_unique(source: Value, body: Callable[[Option], Value]) -> Value:
    _need_set(source, "isUnique")

    def keyed(options: Sequence[Option]) -> list[tuple[Option, Value]]:
        return [(option, flat(as_items(body(option)))) for option in options]

    firsts, seconds, clash = keyed(source.options), keyed(source.copy().options), FALSE
    for first, key in firsts:
        for second, other_key in seconds:
            equal = any_of(option.some(_has(other_key, option.item)) for option in key.options)
            clash = or_(clash, first.some(second.some(and_(not_(same(first.item, second.item)), equal))))
    return truth(not_(clash), or_(source.invalid, *(option.some(key.invalid) for option, key in firsts)))
