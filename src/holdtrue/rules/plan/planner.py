"""From a formula to branches with views, indexes and an order of loops."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import assert_never

from holdtrue.rules.language import terms
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.operations import truth
from holdtrue.rules.language.terms import Term, Variable, Window, about_any_row
from holdtrue.rules.plan.conditions import (
    NEVER,
    AllOf,
    AnyOf,
    Condition,
    Exists,
    Test,
    Untrue,
    branches_of,
    conjuncts,
    has_value,
)
from holdtrue.rules.plan.nodes import (
    Branch,
    Cell,
    Either,
    Every,
    Gate,
    Join,
    Key,
    Level,
    Predicate,
    Scan,
    Search,
    Unless,
    View,
)

_CONNECTIVES = (terms.Not, terms.And, terms.Or)


def plan(formula: Formula) -> list[Branch]:
    """Raises TooManyBranches."""
    keeps_empty_links = formula.keeps_empty_links
    return [
        _branch([variable for variable in formula.variables if variable in variables], conjuncts(condition), value)
        for value in formula.linked_values
        for variables, condition in branches_of(formula.term, value, keeps_empty_links=keeps_empty_links).items()
        if variables or keeps_empty_links
    ]


def admission_tests(window: Window) -> list[Term]:
    """What a row must pass to enter the window, split up so that windows can share the first few."""
    required = [window.where] if window.where else []
    required += [terms.negation(terms.IsNone(args=(window.per,)))] if window.per else []
    condition = has_value(terms.And(args=tuple(required)), True)
    return [terms.Const(False)] if condition == NEVER else _tests(conjuncts(condition))


def _tests(conditions: Sequence[Condition]) -> list[Term]:
    return [condition.term for condition in conditions if isinstance(condition, Test)]


def _branch(variables: list[Variable], conditions: Sequence[Condition], value: bool) -> Branch:
    timed = [variable for variable in variables if variable.source.timed]
    views = {v: replace(_view(v, conditions), transient=timed == [v]) for v in variables}
    remaining = [condition for condition in conditions if not _is_settled_by_view(condition, variables)]
    # A Python function may rely on a quantifier that is written before it.
    leading = list(takewhile(lambda condition: isinstance(condition, Test), remaining))
    in_join: list[Condition] = [
        c for c in remaining if isinstance(c, Test) and variables and (c in leading or not c.term.needs_guards)
    ]
    tests = _tests(in_join)
    seeds = [seed for seed in timed or variables[-1:] if not _is_never_newest(seed, variables, tests)]
    gates = [_gate(condition, views) for condition in remaining if condition not in in_join]
    return Branch(
        dict(sorted(views.items(), key=lambda item: item[0].name)),
        tuple(_join(seed, views, tests) for seed in seeds),
        _every(gates) if gates else None,
        value,
    )


def _view(variable: Variable, conditions: Sequence[Condition]) -> View:
    own = (test for test in _tests(conditions) if test.variables == {variable})
    return View(variable.window, tuple(map(about_any_row, own)))


def _is_settled_by_view(condition: Condition, variables: Collection[Variable]) -> bool:
    """A view keeps the rows on which a Python function failed, so that the failure counts only if reached."""
    if not isinstance(condition, Test) or condition.term.needs_guards:
        return False
    return len(condition.term.variables) == 1 and condition.term.variables <= set(variables)


def _is_never_newest(seed: Variable, variables: list[Variable], tests: list[Term]) -> bool:
    """Under `before(seed, other)`, with equal delays, the other row cannot be born earlier."""
    for test in tests:
        match test:
            case terms.Apply("<", args=(terms.Position(first), terms.Position(other))) if first == seed:
                if (
                    variables.index(other) > variables.index(seed)
                    and other.window.extent.after == seed.window.extent.after
                ):
                    return True
    return False


def _join(seed: Variable, views: Mapping[Variable, View], tests: list[Term]) -> Join:
    variables = list(views)
    bound: dict[Variable, View] = {}
    waiting = sorted(tests, key=lambda test: test.needs_guards)
    levels = []
    while len(bound) < len(views):
        scans = (_scan(variable, views[variable], tests, bound) for variable in variables if variable not in bound)
        scan = max(scans, key=lambda option: len(option.equalities)) if bound else Scan(seed, views[seed])
        bound[scan.variable] = scan.view
        innermost = len(bound) == len(views)
        ready = [t for t in waiting if t.variables <= bound.keys() and (innermost or not t.needs_guards)]
        waiting = [test for test in waiting if test not in ready]
        older = variables.index(scan.variable) > variables.index(seed)
        levels.append(Level(scan, tuple(_predicate(test, bound) for test in ready), older))
    return Join(tuple(levels))


def _scan(variable: Variable, view: View, tests: list[Term], bound: Mapping[Variable, View]) -> Scan:
    """An index only narrows the rows by hash: the equalities are still tested."""
    own: list[tuple[int, Term]] = []
    probes: dict[Variable, list[tuple[int, Term]]] = {}
    equalities = []
    for test in tests:
        for mine, theirs in sides_of_equality(test):
            if mine.variables == {variable} and len(theirs.variables) == 1 and theirs.variables <= bound.keys():
                guards = [guard for guard in tests[: tests.index(test)] if guard.variables == theirs.variables]
                if guards and theirs.needs_guards:
                    theirs = terms.If(args=(terms.And(args=tuple(guards)), theirs, terms.Const(None)))
                probes.setdefault(next(iter(theirs.variables)), []).append((len(own), about_any_row(theirs)))
                own.append((len(own), about_any_row(mine)))
                equalities.append(test)
    if not own and view.window.dies_in_order:
        return Scan(variable, view)
    cells = tuple(Cell(other, bound[other], Key(tuple(parts))) for other, parts in probes.items())
    return Scan(variable, view, Key(tuple(own)), cells, tuple(equalities))


def sides_of_equality(test: Term) -> list[tuple[Term, Term]]:
    match test:
        case terms.Apply("==", args=(left, right)) | terms.Not(args=(terms.Apply("!=", args=(left, right)),)):
            return [(left, right), (right, left)]
    return []


def _every(gates: list[Gate]) -> Gate:
    return gates[0] if len(gates) == 1 else Every(tuple(gates))


def _gate(condition: Condition, bound: Mapping[Variable, View]) -> Gate:
    match condition:
        case Test(term):
            return _predicate(term, bound)
        case Untrue(term):
            return Unless(_predicate(term, bound))
        case AllOf(parts):
            return Every(tuple(_gate(part, bound) for part in parts))
        case AnyOf(parts):
            return Either(tuple(_gate(part, bound) for part in parts))
        case Exists(quantifier, body, wanted):
            variable = quantifier.variable
            view = _view(variable, conjuncts(body))
            rest = [part for part in conjuncts(body) if not _is_settled_by_view(part, [variable])]
            outer = [test for test in _tests(rest) if variable not in test.variables and not test.needs_guards]
            inner = [_gate(part, {**bound, variable: view}) for part in rest if part not in [*map(Test, outer)]]
            provided = tuple(_predicate(test, bound) for test in outer)
            return Search(_scan(variable, view, _tests(rest), bound), provided, _every(inner), wanted, quantifier)
    assert_never(condition)


def _predicate(test: Term, views: Mapping[Variable, View]) -> Predicate:
    """Each largest part that is about one row becomes a column, worked out once for that row."""
    cells: dict[Cell, int] = {}

    def split(term: Term, as_condition: bool) -> Term:
        if len(term.variables) == 1:
            (variable,) = term.variables
            column = about_any_row(term)
            cell = Cell(variable, views[variable], as_test(column) if as_condition else column)
            return terms.Input(cells.setdefault(cell, len(cells)))
        if isinstance(term, terms.If):
            return term.with_args(split(term.args[0], True), *(split(arg, as_condition) for arg in term.args[1:]))
        return term.with_args(*(split(arg, isinstance(term, _CONNECTIVES)) for arg in term.args))

    return Predicate(split(test, True), tuple(cells), test)


def as_test(term: Term) -> Term:
    """A term whose values are Booleans."""
    return term if isinstance(term, (*_CONNECTIVES, terms.IsNone)) else truth(term)
