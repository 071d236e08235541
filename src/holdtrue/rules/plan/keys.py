"""Whether a rule can be checked one key at a time.

Deal out the records of each source that has a time by the value of one field, and give every share all the
reference data and the global clock. That is exact if each link, and each row that could bear on it, lies in one share.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from fractions import Fraction
from itertools import product
from typing import TypeAlias

from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import sides_of_equality
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.questions import aggregates_in
from holdtrue.rules.language.terms import ROW, Field, Term, Variable, any_row
from holdtrue.rules.plan.conditions import (
    AllOf,
    AnyOf,
    Condition,
    Exists,
    Test,
    TooManyBranches,
    Untrue,
    all_of,
    branches_of,
    conjuncts,
    has_value,
    passing,
)

Key: TypeAlias = Mapping[Source, str]  # the records of a source that it leaves out may be dealt out in any way


def tying_key(*formulas: Formula, reference_too: bool = False) -> Key | str:
    """The field of each source that ties all these rules to one key, or else why there is none.

    Records whose fields are equal must go to the same share. One whose field is missing may go to any, but only one.
    With `reference_too`, the sources without a time are dealt out as well.
    """
    dealt = {source for formula in formulas for source in formula.sources if source.timed or reference_too}
    nearest: list[str] | None = None
    for key in _candidates(formulas, dealt):
        obstacles = [obstacle for formula in formulas for obstacle in _obstacles(formula, key, dealt)]
        if not obstacles:
            return key
        nearest = obstacles if nearest is None or len(obstacles) < len(nearest) else nearest
    assert nearest
    if len(formulas) == 1:
        return nearest[0]
    alone = {formula.name: tying_key(formula, reference_too=reference_too) for formula in formulas}
    for name, found in alone.items():
        if isinstance(found, str):
            return f"in rule {name!r}, {found}"
    needs = (f"{name!r} by {show_key(found)}" for name, found in alone.items() if found and not isinstance(found, str))
    return f"no one key suits all the rules: {'; '.join(needs)}"


def whole_run_form(formula: Formula) -> str | None:
    """What the rule has that only a run over all its records can work out."""
    roles = {role for variable in formula.variables for role in _roles(variable.source)}
    return "whole()" if "whole" in roles else "a source's columns" if "columns" in roles else None


def _roles(source: Source) -> list[str]:
    return [source.role, *(_roles(source.base) if source.base else ())]


def show_key(key: Key) -> str:
    return ", ".join(f"{source.name}.{field}" for source, field in sorted(key.items(), key=lambda item: item[0].name))


def _candidates(formulas: Iterable[Formula], dealt: Set[Source]) -> Iterator[Key]:
    fields: dict[Source, dict[str | None, None]] = {}
    for formula in formulas:
        compared = (
            side
            for term in terms.walk(formula.term)
            if isinstance(term, terms.Apply) and term.name in ("==", "!=") and len(term.variables) == 2
            for side in term.args
        )
        grouped = (field for variable in formula.variables for field in _grouping(variable))
        earlier = (Field(t.variable, name) for t in formula.looks_back for step in t.steps for name in step.per)
        for term in (*grouped, *earlier, *compared):
            if isinstance(term, Field) and term.variable.source in dealt:
                fields.setdefault(term.variable.source, {None: None})[term.name] = None
    for names in product(*fields.values()):
        yield {source: name for source, name in zip(fields, names, strict=True) if name is not None}


def _grouping(variable: Variable) -> list[Term]:
    return [*variable.window.per, *(variable.window.keys.parts if variable.window.keys else ())]


def _obstacles(formula: Formula, key: Key, dealt: Set[Source]) -> Iterator[str]:
    if form := whole_run_form(formula):
        yield f"it has {form}"
        return
    try:
        branches = branches_of(formula.term, False, keeps_empty_links=True)
    except TooManyBranches as error:
        yield error.reason
        return
    for read in formula.looks_back:
        if read.variable.source in dealt and any(key.get(read.variable.source) not in s.per for s in read.steps):
            yield f"previous({read.variable.name}) is not taken per the field that ties the records"
    if isinstance(formula.options.tolerate, Fraction) and formula.variables[0].source not in dealt:
        yield "it tolerates a share of records that are not dealt out"
    for variable in formula.variables:
        if (keys := variable.window.keys) and variable.source in dealt:
            own = _share_of(any_row(variable.source), key)
            yield from () if own in keys.parts else [f"the values of {variable.name} are not what ties the records"]
        per = variable.window.per
        if variable.window.extent.last and key.get(variable.source) not in [field.name for field in per]:
            counted = (
                f"for each {' and '.join(field.name for field in per)}, which is not what ties the records"
                if per
                else "of all keys together"
            )
            yield f"{variable.window_name} counts the last rows {counted}"
    for variables, condition in branches.items():
        if bound := [variable for variable in formula.variables if variable in variables and variable.source in dealt]:
            yield from _loose(bound[0], bound[1:], condition, [], key, dealt)
        else:
            record = "a record that has a time" if any(source.timed for source in dealt) else "any record"
            yield f"it can be violated without {record}, so no one key's records show that"


def _loose(
    anchor: Variable,
    variables: Sequence[Variable],
    condition: Condition,
    given: Sequence[Term],
    key: Key,
    dealt: Set[Source],
) -> Iterator[str]:
    """Of `variables`, and those in `condition`, the ones that could lie outside the share of `anchor`."""
    variables, tests, others = list(variables), list(given), list[Condition]()
    required = list(conjuncts(condition))
    while required:
        match required.pop(0):
            case Test(term) | Untrue(term) if term.aggregated:
                others += map(_rows_of, aggregates_in(term))
            case Test(term):
                tests.append(term)
            case Exists(inner, body, wanted=True):  # what its row must pass is required too
                variables.append(inner)
                required += conjuncts(body)
            case other:
                others.append(other)
    equal = _equal_to(_share_of(anchor, key), tests, key)
    for variable in variables:
        if variable.source in dealt and _share_of(variable, key) not in equal:
            yield f"no equality of key fields ties {variable.name} in {variable.window_name} to {anchor.name}"
    for other in others:
        if isinstance(other, Exists):
            yield from _loose(anchor, [other.variable], other.body, tests, key, dealt)
        elif isinstance(other, AnyOf | AllOf):
            for part in other.parts:
                yield from _loose(anchor, [], part, tests, key, dealt)


def _rows_of(aggregate: terms.Aggregate) -> Exists:
    """The rows that it takes, and all that its element looks at."""
    guard, element = aggregate.args[:2]
    looks = AnyOf((has_value(element, True), has_value(element, False)))
    return Exists(aggregate.variable, all_of([passing(aggregate.variable, guard), looks]), wanted=False)


def _share_of(variable: Variable, key: Key) -> Term:
    return Field(variable, key.get(variable.source, ROW))


def _equal_to(start: Term, tests: Sequence[Term], key: Key) -> set[Term]:
    pairs = [
        tuple(_share_of(side.variable, key) if isinstance(side, Field) and side.name == ROW else side for side in sides)
        for test in tests
        for sides in sides_of_equality(test)
    ]
    equal = {start}
    while more := {right for left, right in pairs if left in equal} - equal:
        equal |= more
    return equal
