"""The state machine that a class's contracts allow. A state is a truth value for each of some tests."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import z3

from holdtrue.contracts.language.contract import Point, Specification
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
from holdtrue.contracts.logic.premises import theory_at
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
    methods = [point for point in specification.points.values() if point.owner_key == owner.key]
    for name in (name for test in (*tests, *bad) for name in variables(test)):
        if not theory_at(specification, owner, "invariant").knows(name):
            raise UsageError(f"the contracts of {owner.name} do not know {name}")
    if not (tests := tests or _telling_tests(specification, owner, methods)):
        raise UsageError(f"{owner.name} has no flag, Enum or test that divides it into states", hint=_FEWER_TESTS)
    starts, moves = [], []
    for method in methods:
        name = method.function_path[-1]
        if name == "__init__":
            starts = _possible(theory_at(specification, method, "post"), tests)
        elif (
            not method.is_constructor
            and (name.endswith("__") or not name.startswith("_"))
            and any(map(is_field, method.sorts))
        ):
            pairs = _possible(theory_at(specification, method, "post"), [*map(aged, tests), *tests])
            own = [(pair[: len(tests)], method, pair[len(tests) :]) for pair in pairs]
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


def _telling_tests(specification: Specification, owner: Point, methods: list[Point]) -> list[str]:
    """An Enum is a class's own idea of its states. Without one, flags and the guards of its contracts stand in."""
    contracts = [contract for point in (owner, *methods) for contract in point.contracts]
    if members := [test for contract in contracts for test in _member_tests(contract.expr, owner)]:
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
    invariants = [contract.expr for contract in owner.contracts]
    kept = irredundant([*true, *false], invariants, owner.sorts, specification.constants[owner.module])
    # In the order of the tests, so that a user can tell a state's name without looking it up.
    return [part for test in tests for part in (test, negated(test)) if part in (kept or true or false)]
