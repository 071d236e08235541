"""Size and order, which first-order logic can only approximate. Each approximation allows the true value."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations_with_replacement

from holdtrue.transform.encoding.logic import (
    FALSE,
    TRUE,
    Apply,
    Count,
    Sort,
    Symbol,
    Term,
    Variable,
    all_of,
    and_,
    any_of,
    arithmetic,
    equals,
    for_all,
    hinted,
    implies,
    integer,
    not_,
    or_,
)
from holdtrue.transform.encoding.values import Item, Option, Unsupported, Value, same, terms_of, value_of

_MOST_COMBINATIONS = 2000


def at_least(collection: Value, count: int) -> Term:
    """It has so many different items."""
    if count > 1 and _is_too_many(collection, count):
        raise Unsupported("counting the elements of so many rules")
    alternatives = []
    for options in combinations_with_replacement(collection.options, count):
        copies = [option.substituted({}) for option in options]
        formula: Term = TRUE
        for index in reversed(range(count)):
            differs = (not_(same(copies[index].item, earlier.item)) for earlier in copies[:index])
            formula = copies[index].some(and_(*differs, formula))
        alternatives.append(formula)
    return any_of(alternatives)


def _is_too_many(collection: Value, count: int) -> bool:
    return bool(len(collection.options) ** count > _MOST_COMBINATIONS)


def size(collection: Value, exact_below: int, construct: str, position: Symbol, *, larger_matter: bool) -> Value:
    """Exact for a set of fewer than `exact_below` items. Otherwise some number no less than its different items."""
    while exact_below > 1 and (collection.shape != "set" or _is_too_many(collection, exact_below)):
        exact_below, larger_matter = exact_below - 1, True
    counted = _counted(collection, position) if larger_matter or exact_below > 1 else integer(exact_below)
    reaches = [at_least(collection, count) for count in range(exact_below + 1)]
    reaches[2:] = [hinted(term, arithmetic("<=", integer(count), counted)) for count, term in enumerate(reaches)][2:]
    options = [
        Option((), and_(reaches[count], not_(reaches[count + 1])), integer(count)) for count in range(exact_below)
    ]
    larger = integer(exact_below)
    if larger_matter:
        free = _free_variables(collection)
        excess = _function_of(free, "Integer", construct)(*free)
        larger = hinted(arithmetic("+", larger, Apply("abs", (excess,), "Integer")), counted)
    return value_of([*options, Option((), reaches[-1], larger)]).unless(collection.invalid)


def embeds(smaller: Value, larger: Value) -> Term:
    """Enough for one set to be no larger than another: each item has a partner there, from the same source."""

    def related(one: Item, other: Item) -> Term:
        mine, theirs = terms_of(one), terms_of(other)
        return all_of(map(equals, mine, theirs)) if len(mine) == len(theirs) else FALSE

    def spoils(item: Item) -> Term:
        has_rival = smaller.copy().some(lambda other: and_(related(item, other), not_(same(item, other))))
        return or_(has_rival, not_(larger.copy().some(lambda other: related(item, other))))

    return not_(smaller.some(spoils))


def _counted(collection: Value, position: Symbol) -> Term:
    """The size in a model of few objects. A set's item counts where it first occurs."""
    total = integer(0)
    for index, option in enumerate(collection.options):
        repeats = []
        if collection.shape == "set":
            alike = (other for other in collection.options[:index] if same(other.item, option.item) is not FALSE)
            earlier = [other.substituted({}) for other in alike]
            if not set(option.variables) <= set(terms_of(option.item)):
                twin = option.substituted({})
                earlier.append(twin.where(precedes(twin.variables, option.variables, position)))
            repeats = [other.some(same(other.item, option.item)) for other in earlier]
        total = arithmetic("+", total, Count(option.variables, and_(option.condition, not_(any_of(repeats)))))
    return total


def precedes(first: Sequence[Term], second: Sequence[Term], position: Symbol, tie: Term = FALSE) -> Term:
    """Tuples of objects, in the order of the file."""
    for mine, theirs in reversed(list(zip(first, second, strict=True))):
        tied = equals(mine, theirs)
        tie = or_(and_(not_(tied), arithmetic("<", position(mine), position(theirs))), and_(tied, tie))
    return tie


def pick(collection: Value, construct: str, deciding: Sequence[Variable] = ()) -> Value:
    """Some item, if there is one, with nothing assumed about order. The choice may also depend on `deciding`."""
    free = list(dict.fromkeys([*_free_variables(collection), *deciding]))
    which = _function_of(free, "Integer", construct)
    options = []
    for index, option in enumerate(collection.options):
        chosen = {variable: _function_of(free, "Object", construct)(*free) for variable in option.variables}
        fixed = Option((), option.condition, option.item).substituted(chosen)
        options.append(fixed.where(equals(which(*free), integer(index))))
    which.axioms.append(for_all(free, implies(collection.some(), or_(*(option.condition for option in options)))))
    return value_of((option for option in options if option.item is not None), "one", collection.invalid)


def _function_of(variables: list[Variable], result: Sort, construct: str) -> Symbol:
    return Symbol(None, tuple(variable.sort for variable in variables), result, construct)


def _free_variables(collection: Value) -> list[Variable]:
    """Given the model, these decide the collection, with its order and repeats."""
    found = (
        variable
        for option in collection.options
        for term in (option.condition, *terms_of(option.item))
        for variable in term.free
        if variable not in option.variables
    )
    return list(dict.fromkeys(found))
