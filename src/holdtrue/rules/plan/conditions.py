"""Two-valued conditions, and the split of a rule into branches that each yield one shape of link.

This is the paper's minimised link generation (section III), done before any data is read. A quantifier that
one row decides binds a variable of the branch. One that no single row decides adds no bindings, so it stays
a condition, and no link below it is ever built.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, assert_never

from holdtrue.rules.language import terms
from holdtrue.rules.language.terms import Quantifier, Term, Variable, negation

MOST_BRANCHES = 1024


class TooManyBranches(Exception):
    reason = f"its violations could bind more than {MOST_BRANCHES:,} different sets of variables"
    advice = "split it into several rules"


@dataclass(frozen=True)
class Test:
    """The term is true: neither false nor undecided."""

    term: Term


@dataclass(frozen=True)
class Untrue:
    term: Term


@dataclass(frozen=True)
class AllOf:
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class AnyOf:
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Exists:
    """Some row decides the quantifier or, if not `wanted`, none does."""

    quantifier: Quantifier
    body: Condition
    wanted: bool


Condition: TypeAlias = Test | Untrue | AllOf | AnyOf | Exists
Branches: TypeAlias = dict[frozenset[Variable], Condition]
ALWAYS, NEVER = AllOf(()), AnyOf(())
NO_VARIABLES = frozenset[Variable]()


def conjuncts(condition: Condition) -> tuple[Condition, ...]:
    return condition.parts if isinstance(condition, AllOf) else (condition,)


def all_of(conditions: Iterable[Condition]) -> Condition:
    parts = tuple(dict.fromkeys(part for condition in conditions for part in conjuncts(condition)))
    return NEVER if NEVER in parts else parts[0] if len(parts) == 1 else AllOf(parts)


def any_of(conditions: Iterable[Condition]) -> Condition:
    parts = list(dict.fromkeys(p for c in conditions for p in (c.parts if isinstance(c, AnyOf) else (c,))))
    if len(parts) < 2:
        return parts[0] if parts else NEVER
    if ALWAYS in parts:
        return ALWAYS
    # What all the alternatives require comes out in front, where it can choose an index.
    shared = [part for part in conjuncts(parts[0]) if all(part in conjuncts(other) for other in parts[1:])]
    if shared:
        rests = (all_of(c for c in conjuncts(part) if c not in shared) for part in parts)
        return all_of([*shared, any_of(rests)])
    plain = [term for part in parts if (term := _as_term(part)) is not None]
    return Test(terms.Or(args=tuple(plain))) if len(plain) == len(parts) else AnyOf(tuple(parts))


def _as_term(condition: Condition) -> Term | None:
    tests = [part.term for part in conjuncts(condition) if isinstance(part, Test)]
    if len(tests) < len(conjuncts(condition)):
        return None
    return tests[0] if len(tests) == 1 else terms.And(args=tuple(tests))


def has_value(term: Term, value: bool) -> Condition:
    """When the formula is decided, and is `value`."""
    match term:
        case terms.Const(constant):
            return ALWAYS if bool(constant) is value and not _is_nan(constant) else NEVER
        case terms.Not(args=(operand,)):
            return has_value(operand, not value)
        case terms.And() | terms.Or():
            combine = all_of if isinstance(term, terms.And) is value else any_of
            return combine(has_value(arg, value) for arg in term.args)
        case terms.If(args=(test, yes, no)):
            then, otherwise = has_value(yes, value), has_value(no, value)
            if term.quantified or NEVER in (then, otherwise):
                return any_of([all_of([has_value(test, True), then]), all_of([has_value(test, False), otherwise])])
        case terms.Quantifier(universal, args=(guard, body)):
            deciding = all_of([has_value(guard, True), has_value(body, not universal)])
            if deciding == NEVER:
                return ALWAYS if value is universal else NEVER
            return Exists(term, deciding, wanted=value is not universal)
    plain = without_records(term)
    if isinstance(plain, terms.Const):
        return has_value(plain, value)
    return Test(plain if value else negation(plain))


def _is_nan(constant: object) -> bool:
    return isinstance(constant, float) and constant != constant


def without_records(term: Term) -> Term:
    """`before(a, b)` and `a == b` as comparisons of columns."""
    match term:
        case terms.Before(args=(terms.Whole(a), terms.Whole(b))):
            same_source = a.source is b.source
            sides = (terms.Position(v) if same_source else terms.Field(v, v.source.schema.time or "") for v in (a, b))
            return terms.Apply("<", operator.lt, args=tuple(sides), wording=terms.Wording("before({}, {})", term.args))
        case terms.Same(args=(terms.Whole(a), terms.Whole(b))):
            positions, wording = ((terms.Position(a), terms.Position(b)), terms.Wording("({} == {})", term.args))
            return (
                terms.Apply("==", operator.eq, args=positions, wording=wording)
                if a.source is b.source
                else terms.Const(False)
            )
    return term.with_args(*map(without_records, term.args)) if term.args else term


def branches_of(term: Term, value: bool, *, keeps_empty_links: bool) -> Branches:
    """For each set of variables, when rows bound to them are a link of the formula with that value."""
    below = partial(branches_of, keeps_empty_links=keeps_empty_links)
    match term:
        case _ if not term.quantified:
            pass
        case terms.Not(args=(operand,)):
            return below(operand, not value)
        case terms.And() | terms.Or() if isinstance(term, terms.And) is value:
            return _product([below(arg, value) for arg in term.args])
        case terms.And() | terms.Or():
            branches = _union([below(arg, value) for arg in term.args])
            if not keeps_empty_links and NO_VARIABLES in branches:
                branches[NO_VARIABLES] = all_of([branches[NO_VARIABLES], _opposite(_binds(term, value))])
            return {variables: condition for variables, condition in branches.items() if condition != NEVER}
        case terms.If(args=(test, yes, no)):
            then = _product([below(test, True), below(yes, value)])
            return _union([then, _product([below(test, False), below(no, value)])])
        case terms.Quantifier(universal, variable, args=(guard, body)) if value is not universal:
            binding: Branches = {frozenset({variable}): ALWAYS}
            return _product([binding, below(guard, True), below(body, value)])
    condition = has_value(term, value)
    return {} if condition == NEVER else {NO_VARIABLES: condition}


def _binds(term: Term, value: bool) -> Condition:
    """When one of INFUSE's formulas has that value, and a link of it binds a variable."""
    match term:
        case _ if not term.quantified:
            return NEVER
        case terms.Not(args=(operand,)):
            return _binds(operand, not value)
        case terms.And() | terms.Or():
            some = any_of(_binds(arg, value) for arg in term.args)
            return all_of([has_value(term, value), some]) if isinstance(term, terms.And) is value else some
        case terms.Quantifier(universal):
            return NEVER if value is universal else has_value(term, value)
    raise AssertionError(f"INFUSE has no {term}")


def _opposite(condition: Condition) -> Condition:
    match condition:
        case Test(term):
            return Untrue(term)
        case Untrue(term):
            return Test(term)
        case AllOf(parts):
            return any_of(map(_opposite, parts))
        case AnyOf(parts):
            return all_of(map(_opposite, parts))
        case Exists(quantifier, body, wanted):
            return Exists(quantifier, body, not wanted)
    assert_never(condition)


def _union(alternatives: list[Branches]) -> Branches:
    """Branches with equal variables become one, so no link can be found twice."""
    grouped: dict[frozenset[Variable], list[Condition]] = {}
    for branches in alternatives:
        for variables, condition in branches.items():
            grouped.setdefault(variables, []).append(condition)
    return {variables: any_of(conditions) for variables, conditions in grouped.items()}


def _product(factors: list[Branches]) -> Branches:
    result: Branches = {NO_VARIABLES: ALWAYS}
    for factor in factors:
        if len(result) * len(factor) > MOST_BRANCHES:
            raise TooManyBranches
        result = {v | w: all_of([c, d]) for v, c in result.items() for w, d in factor.items()}
    return result
