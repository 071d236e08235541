"""Two-valued conditions, and the split of a rule into branches that each yield one shape of link.

This is the paper's minimised link generation (section III), done before any data is read. A quantifier that
one row decides binds a variable of the branch. One that no single row decides adds no bindings, so it stays
a condition, and no link below it is ever built.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, assert_never

from msgspec import Struct

from holdtrue.core import replace
from holdtrue.rules.language import terms
from holdtrue.rules.language.bounds import without_records
from holdtrue.rules.language.questions import aggregates_in, too_low
from holdtrue.rules.language.terms import Closing, Quantifier, Term, Variable, any_row, negation, renamed

MOST_BRANCHES = 1024


class TooManyBranches(Exception):
    reason = f"its violations could bind more than {MOST_BRANCHES:,} different sets of variables"
    advice = "split it into several rules"


class Test(Struct, frozen=True):
    """The term is true: neither false nor undecided."""

    term: Term


class Untrue(Struct, frozen=True):
    term: Term


class AllOf(Struct, frozen=True):
    parts: tuple[Condition, ...]


class AnyOf(Struct, frozen=True):
    parts: tuple[Condition, ...]


@dataclass(frozen=True)
class Exists:
    """Some row passes the body or, if not `wanted`, none does."""

    variable: Variable
    body: Condition
    wanted: bool
    written: Term | None = field(default=None, compare=False)


class Closed(Struct, frozen=True):
    """No row that is still to come can answer a question or, if not `wanted`, one can."""

    closing: Closing
    wanted: bool = True


Condition: TypeAlias = Test | Untrue | AllOf | AnyOf | Exists | Closed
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


def has_value(term: Term, value: bool, *, surely: bool = True) -> Condition:
    """When the formula is decided and is `value`; or, unless `surely`, when it is open and may still become that."""
    below = partial(has_value, surely=surely)
    match term:
        case terms.Const(constant):
            return ALWAYS if bool(constant) is value and not _is_nan(constant) else NEVER
        case terms.Not(args=(operand,)):
            return below(operand, not value)
        case terms.And() | terms.Or():
            combine = all_of if isinstance(term, terms.And) is value else any_of
            return combine(below(arg, value) for arg in term.args)
        case terms.If(args=(test, yes, no)):
            then, otherwise = below(yes, value), below(no, value)
            if term.quantified or term.aggregated or NEVER in (then, otherwise):
                return any_of([all_of([below(test, True), then]), all_of([below(test, False), otherwise])])
        case Quantifier(universal, variable, closing, args=(guard, body)):
            # To be sure that no row decides it, none may be able to; and the other way round.
            certain = surely is (value is not universal)
            deciding = all_of(
                [passing(variable, guard, surely=certain), has_value(body, not universal, surely=certain)]
            )
            settled = ALWAYS if closing is None or closing.is_past or certain else Closed(closing)
            none = all_of([settled, ALWAYS if deciding == NEVER else Exists(variable, deciding, False, term)])
            return all_of([*map(Test, list_tests(guard)), none if value is universal else opposite(none)])
    plain = without_records(term)
    if isinstance(plain, terms.Const | terms.And):
        return has_value(plain, value)
    check = Test(plain if value else negation(plain))
    if not term.aggregated:
        return check
    filled = (any_of([Closed(closing), Untrue(without_records(low))]) for closing, low in too_low(term))
    has_values = all_of([_settled(term), *filled])
    return all_of([has_values, check]) if surely else any_of([opposite(has_values), check])


def _settled(test: Term) -> Condition:
    """When every aggregate in it has its value."""
    parts: list[Condition] = []
    for term in aggregates_in(test):
        parts += [Closed(term.closing)] if term.closing and not (term.closing.filled or term.closing.is_past) else []
        sure, possible = (passing(term.variable, term.args[0], surely=surely) for surely in (True, False))
        unsettled = any_of([NEVER if sure == possible else opposite(sure), opposite(_settled(term.args[1]))])
        parts += [] if unsettled == NEVER else [Exists(term.variable, all_of([possible, unsettled]), wanted=False)]
    return all_of(parts)


def passing(variable: Variable, guard: Term, *, surely: bool = True) -> Condition:
    return all_of([has_value(guard, True, surely=surely), _present(variable)])


def holder_of(key: Variable) -> Variable:
    """It ranges over the rows from which a variable takes its keys."""
    return Variable(f"{key.name}'", replace(key.window, keys=None), key, key.window_name)


def _present(variable: Variable) -> Condition:
    """The first row with a key stands for it for good, so it must be asked whether the window still has one."""
    if (keys := variable.window.keys) is None or not variable.source.timed:
        return ALWAYS
    holder, row = holder_of(variable), any_row(variable.source)
    sides = (tuple(without_records(renamed(part, {row: v})) for v in (holder, variable)) for part in keys.parts)
    same = [Test(terms.Apply("==", operator.eq, plain=True, args=pair)) for pair in sides]
    return Exists(holder, all_of([has_value(renamed(keys.among, {row: holder}), True), *same]), wanted=True)


def list_tests(guard: Term) -> list[Term]:
    """A question about a list is undecided unless the record has one."""
    lists = (without_records(test.args[2]) for test in guard.args if isinstance(test, terms.Within))
    return [
        terms.Apply("is list", _is_list, args=(each,), wording=terms.Wording("list({})", (each,))) for each in lists
    ]


def _is_list(value: Iterable[object]) -> bool:
    return iter(value) is not None


def _is_nan(constant: object) -> bool:
    return isinstance(constant, float) and constant != constant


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
                branches[NO_VARIABLES] = all_of([branches[NO_VARIABLES], opposite(_binds(term, value))])
            return {variables: condition for variables, condition in branches.items() if condition != NEVER}
        case terms.If(args=(test, yes, no)):
            then = _product([below(test, True), below(yes, value)])
            return _union([then, _product([below(test, False), below(no, value)])])
        case terms.Quantifier(universal, variable, args=(guard, body)) if value is not universal and variable.binds:
            binding: Branches = {frozenset({variable}): _present(variable)}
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


def opposite(condition: Condition) -> Condition:
    match condition:
        case Test(term):
            return Untrue(term)
        case Untrue(term):
            return Test(term)
        case AllOf(parts):
            return any_of(map(opposite, parts))
        case AnyOf(parts):
            return all_of(map(opposite, parts))
        case Exists() | Closed():
            return replace(condition, wanted=not condition.wanted)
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
