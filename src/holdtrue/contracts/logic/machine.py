"""The state machine that a class's contracts allow. A state is a truth value for each of some tests."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import z3

from holdtrue.contracts.language.contract import NOTHING, Point, Specification
from holdtrue.contracts.language.expressions import (
    aged,
    ageless,
    conjuncts,
    dotted,
    is_field,
    negated,
    parsed,
    substituted,
    variables,
)
from holdtrue.contracts.logic.premises import invariants_of, theory_at
from holdtrue.contracts.logic.reduction import irredundant
from holdtrue.contracts.logic.translation import Theory
from holdtrue.core import UsageError

State: TypeAlias = tuple[bool, ...]

_MOST_TESTS = 6
_MOST_MOVES = 2000
_FEWER_TESTS = "choose the tests that make a state with --state-test EXPR"


@dataclass(frozen=True, slots=True)
class Machine:
    states: dict[State, list[str]]  # each with the few tests that describe it
    starts: list[State]
    moves: list[tuple[State, Point, State]]
    bad: dict[str, list[State]]  # for each bad test, the states in which it can hold


def machine_of(specification: Specification, owner: Point, tests: Sequence[str], bad: Sequence[str]) -> Machine:
    methods = _methods(specification, owner)
    for name in (name for test in (*tests, *bad) for name in variables(test)):
        if not theory_at(specification, owner, "invariant").knows(name):
            raise UsageError(f"the contracts of {owner.name} do not know {name}")
    if not (tests := tests or _telling_tests(specification, owner, methods)):
        raise UsageError(f"{owner.name} has no flag, Enum or test that divides it into states", hint=_FEWER_TESTS)
    starts, moves = [], []
    for method in methods:
        if method.key == f"{owner.key}.__init__":
            starts = _possible(theory_at(specification, method, "post"), tests)
        elif not method.is_constructor:
            own = list(_moves(specification, owner, method, tests))
            moves += own if any(source != target for source, _, target in own) else []  # the others only observe
    starts = starts or _possible(theory_at(specification, owner, "invariant"), tests)
    reached = list(starts)
    for state in reached:
        reached += dict.fromkeys(target for source, _, target in moves if source == state and target not in reached)
    states = {state: _described(specification, owner, tests, state) for state in reached}
    theory = theory_at(specification, owner, "invariant")
    allowed = {test: _possible(theory, [*tests, test]) for test in bad}
    bad_states = {test: [state for state in states if (*state, True) in allowed[test]] for test in bad}
    return Machine(states, starts, [move for move in moves if move[0] in states], bad_states)


def _methods(specification: Specification, owner: Point) -> list[Point]:
    """The methods that make or may change an object. One without contracts may move it anywhere."""
    own = [point for point in specification.points.values() if point.owner_key == owner.key and not point.is_class]
    if owner.mutators is None:
        return [p for p in own if p.is_constructor or (not p.is_private and (p.fields or not p.sorts))]
    listed = (specification.points.get(key) or Point.named(key) for key in owner.mutators)
    return [*(point for point in own if point.is_constructor), *listed]


def _moves(
    specification: Specification, owner: Point, method: Point, tests: Sequence[str]
) -> Iterator[tuple[State, Point, State]]:
    """Those of the calls that return, and of the calls that raise after they have changed the state."""
    steps, size = [*map(aged, tests), *tests], len(tests)
    pairs = _possible(theory_at(specification, method, "post", owner), steps)
    # A file without `mutators` is older than the contracts about raising, and has only the moves of returning.
    if owner.mutators is not None and not any(each.claim == NOTHING for each in method.of_kind("raises")):
        failing = _possible(theory_at(specification, method, "raised", owner), steps)
        pairs += (pair for pair in failing if pair[:size] != pair[size:] and pair not in pairs)
    return ((pair[:size], method, pair[size:]) for pair in pairs)


def _telling_tests(specification: Specification, owner: Point, methods: list[Point]) -> list[str]:
    """An Enum is a class's own idea of its states. Without one, flags and the guards of its contracts stand in."""
    contracts = [contract for point in (owner, *methods) for contract in point.contracts]
    members = [f"{name} == {member}" for name, listed in owner.members.items() for member in listed]
    if members := members + [test for contract in contracts for test in _member_tests(contract.expr, owner)]:
        return list(dict.fromkeys(members))
    guards = (substituted(test, ageless) for c in contracts if c.guard for test in conjuncts(c.guard))
    constants = specification.constants[owner.module]
    candidates = [name for name, sort in owner.sorts.items() if sort == "bool"]
    candidates += (test for test in guards if all(is_field(name) or name in constants for name in variables(test)))
    theory, tests = theory_at(specification, owner, "invariant"), list[str]()
    for candidate in dict.fromkeys(candidates):
        if len(tests) < _MOST_TESTS and len(_possible(theory, [*tests, candidate])) > len(_possible(theory, tests)):
            tests.append(candidate)
    return tests


def _member_tests(expression: str, owner: Point) -> Iterator[str]:
    for node in ast.walk(parsed(substituted(expression, ageless))):
        match node:
            case ast.Compare(left, _, [right]) if owner.sorts.get(name := dotted(left) or "") == "enum":
                members = (dotted(item) or "" for item in (right.elts if isinstance(right, ast.Tuple) else [right]))
                yield from (f"{name} == {member}" for member in members if "." in member and not is_field(member))


def _possible(theory: Theory, tests: Sequence[str]) -> list[State]:
    formulas, found = list(map(theory.formula, tests)), list[State]()
    theory.solver.push()
    while (answer := theory.solver.check()) == z3.sat and len(found) <= _MOST_MOVES:
        model = theory.solver.model()
        found.append(tuple(z3.is_true(model.eval(formula, model_completion=True)) for formula in formulas))
        theory.solver.add(z3.Or([formula != truth for formula, truth in zip(formulas, found[-1], strict=True)]))
    theory.solver.pop()
    if answer != z3.unsat:
        raise UsageError("the state machine is too large, or its arithmetic too hard for Z3", hint=_FEWER_TESTS)
    return sorted(found, reverse=True)


def _described(specification: Specification, owner: Point, tests: Sequence[str], state: State) -> list[str]:
    true = [test for test, truth in zip(tests, state, strict=True) if truth]
    false = [negated(test) for test in tests if test not in true]
    invariants = invariants_of(specification, owner)
    kept = irredundant([*true, *false], invariants, owner.sorts, specification.constants[owner.module])
    # In the order of the tests, so that a user can tell a state's name without looking it up.
    return [part for test in tests for part in (test, negated(test)) if part in (kept or true or false)]
