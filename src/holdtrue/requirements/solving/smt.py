"""Z3 behind the calls of a SAT solver, for circuits with bounds on numbers. It is fed text, which is quickest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any

import z3

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.arithmetic import Application, Arithmetic, Domain
from holdtrue.requirements.automata.linear import Bound, Form, Sum, Unknown

_CONFLICTS_BETWEEN_CHECKS = 5000
_SHARE_FOR_POLYNOMIALS, _SECONDS_FOR_POLYNOMIALS = 0.03, 2
_MOST_PINS = (2000, 40, 40, 40)  # by effort; more would take seconds, and seldom help
_PLAIN = tuple(map(Fraction, (0, 1)))
_SPREAD = tuple(Fraction(size) * sign for size in ("0.1", "0.5", 1, "1.5", 2, 3, 5, 10, 100) for sign in (1, -1))


def number(value: Fraction | int) -> str:
    size = abs(Fraction(value))
    text = str(size) if size.denominator == 1 else f"(/ {size.numerator} {size.denominator})"
    return f"(- {text})" if value < 0 else text


def form_text(form: Iterable[tuple[Unknown, Fraction | int]], symbol: Callable[[Unknown], str]) -> str:
    terms = [symbol(unknown) if factor == 1 else f"(* {number(factor)} {symbol(unknown)})" for unknown, factor in form]
    return f"(+ 0 {' '.join(terms)})" if len(terms) > 1 else terms[0] if terms else "0"


def bound_text(bound: Bound, symbol: Callable[[Unknown], str]) -> str:
    return f"({'<=' if bound.inclusive else '<'} {form_text(bound.form, symbol)} {number(bound.limit)})"


def declaration(symbol: str, domain: Domain) -> str:
    ends = ((operator, end) for operator, end in ((">=", domain.lowest), ("<=", domain.highest)) if end is not None)
    limits = "".join(f"(assert ({operator} {symbol} {number(end)}))" for operator, end in ends)
    return f"(declare-const {symbol} {'Int' if domain.is_whole else 'Real'}){limits}"


def value_in(model: z3.ModelRef, symbol: str, domain: Domain) -> Fraction:
    value = model.eval((z3.Int if domain.is_whole else z3.Real)(symbol), model_completion=True)
    return Fraction((value.approx(30) if z3.is_algebraic_value(value) else value).as_string())


@cache
def proposition(literal: int) -> z3.BoolRef:
    return z3.Bool(f"v{literal}") if literal > 0 else z3.Not(proposition(-literal))


def new_solver() -> z3.Solver:
    solver = z3.SimpleSolver()
    solver.set(ctrl_c=False)  # or Z3 takes Ctrl-C for itself
    return solver


def checked(solver: z3.Solver, assumed: Iterable[int], budget: Budget) -> bool | None:
    budget.check()
    solver.set(timeout=int(min(budget.seconds_left, 10**6) * 1000) + 1)
    given = [proposition(literal).as_ast() for literal in assumed]
    answer = z3.Z3_solver_check_assumptions(solver.ctx.ref(), solver.solver, len(given), (z3.Ast * len(given))(*given))
    return {z3.Z3_L_TRUE: True, z3.Z3_L_FALSE: False}.get(answer)


def core(solver: z3.Solver, assumed: Iterable[int]) -> list[int]:
    blamed = {each.get_id() for each in solver.unsat_core()}
    return [literal for literal in assumed if proposition(literal).get_id() in blamed]


def _literal(literal: int) -> str:
    return f"v{literal}" if literal > 0 else f"(not v{-literal})"


class Smt:
    """Each numeric signal has a variable for each of `depth` steps, and for as many before them as are read."""

    def __init__(self, arithmetic: Arithmetic, depth: int, budget: Budget) -> None:
        self._arithmetic, self._depth, self._budget = arithmetic, depth, budget
        self._solver = new_solver()
        self._solver.set("smt.max_conflicts", _CONFLICTS_BETWEEN_CHECKS)
        self._text: list[str] = []
        self._numbers: dict[str, int] = {}  # by name, in the order in which each can be computed
        self._earliest: dict[str, int] = {}
        self._returns: Sequence[int] = ()
        self._inside: list[int] = []
        self._assumed: Sequence[int] = ()

    def declare(self, variables: range) -> None:
        self._text += (f"(declare-const v{variable} Bool)" for variable in variables)

    def add_clause(self, literals: Iterable[int]) -> None:
        self._text.append(f"(assert (or false {' '.join(map(_literal, literals))}))")

    def close_loop(self, returns_to: Sequence[int], inside: Sequence[int]) -> None:
        """Have the run repeat from the step that it `returns_to`, before any bound is tied.

        A number may drift by the same amount on each turn, as a counter does, if that takes it away from each limit.
        """
        self._returns, self._inside = returns_to, list(inside)

    def tie(self, literals: Sequence[int], bound: Bound) -> None:
        for unknown in self._arithmetic.unknowns_under(unknown for unknown, _ in bound.form):
            self._introduce(unknown)
        for step, literal in enumerate(literals):
            self._text.append(f"(assert (= v{literal} {bound_text(bound, self._at(step))}))")
        slope = self._slope(bound.form)
        for inside, literal in zip(self._inside, literals, strict=False):
            self._text.append(f"(assert (=> v{inside} (ite v{literal} (<= {slope} 0) (>= {slope} 0))))")

    def _slope(self, form: Form) -> str:
        return form_text(form, lambda unknown: f"d{self._numbers[unknown.name]}")

    def _at(self, step: int) -> Callable[[Unknown], str]:
        return lambda unknown: f"x{self._numbers[unknown.name]}_{step - unknown.lag}"

    def _introduce(self, unknown: Unknown) -> None:
        name, domain = unknown.name, self._arithmetic.domains[unknown.name]
        if name not in self._numbers:
            index = self._numbers[name] = len(self._numbers)
            self._earliest[name] = 0
            self._text += (declaration(f"x{index}_{step}", domain) for step in range(self._depth))
            drifts = (None if end is None else Fraction(0) for end in (domain.lowest, domain.highest))
            self._text.append(declaration(f"d{index}", Domain(domain.is_whole, *drifts)))
            if name in self._arithmetic.applications:
                fixed = self._arithmetic.unknowns_under([unknown])
                self._text += (f"(assert (= d{self._numbers[each.name]} 0))" for each in fixed)
        index = self._numbers[name]
        for lag in range(1 - self._earliest[name], unknown.lag + 1):
            self._earliest[name] = -lag
            self._text.append(declaration(f"x{index}_{-lag}", domain))
            for step, returns in enumerate(self._returns):
                again = f"(= x{index}_{self._depth - lag} (+ x{index}_{step - lag} d{index}))"
                self._text.append(f"(assert (=> v{returns} {again}))")

    def attempt(self, assumed: Sequence[int]) -> bool | None:
        if self._text:
            self._solver.from_string("".join(self._text))
        self._text, self._assumed = [], assumed
        return checked(self._solver, assumed, self._budget)

    def get_core(self) -> list[int]:
        return core(self._solver, self._assumed)

    def solution(self) -> Solution:
        return Solution(self._solver.model(), dict(self._numbers), self._arithmetic)

    def true_solution(self) -> Solution:
        """After a success, find a run without drift if there is one, and with true values for what is not linear."""
        solution, applications = self.solution(), self._arithmetic.applications
        still = [f"(= d{index} 0)" for index in self._numbers.values()]
        if not (opaque := [name for name in self._numbers if name in applications]):
            is_drifting = any(map(solution.drift, self._numbers))
            return (self._also(still, self._budget) if is_drifting else None) or solution
        constant = [
            f"(= x{index}_{step} x{index}_0)"
            for name, index in self._numbers.items()
            for step in range(self._earliest[name], self._depth)
        ]
        is_partial = any(applications[name].function in ("/", "sqrt") for name in opaque)
        for effort, steps in product(range(3 + is_partial), (1, self._depth)):  # numbers that stay are found sooner
            if len(opaque) * steps > _MOST_PINS[effort] and (steps > 1 or effort == 1):
                continue
            pins = [
                self._pin(name, applications[name], step, solution, effort)
                for name, step in product(opaque, range(steps))
            ]
            # Linear attempts end after so many conflicts, but nothing but the clock stops those on polynomials.
            budget = (
                self._budget.part(_SHARE_FOR_POLYNOMIALS, most_seconds=_SECONDS_FOR_POLYNOMIALS)
                if effort > 1
                else self._budget
            )
            found = self._also([*pins, *still, *(constant if steps == 1 else ())], budget)
            if found := found or (self._also(pins, budget) if self._returns and steps > 1 else None):
                return found
        raise Undecided("no run was found with the true values of the terms that are not linear")

    def _also(self, demands: list[str], budget: Budget) -> Solution | None:
        self._budget.check()
        self._solver.push()
        try:
            self._solver.from_string("".join(f"(assert {demand})" for demand in demands))
            return self.solution() if not budget.spent and checked(self._solver, self._assumed, budget) else None
        finally:
            self._solver.pop()

    def _pin(self, name: str, application: Application, step: int, near: Solution, effort: int) -> str:
        """Offer operands at which the value is known, or linear. From effort 2 on, Z3 solves polynomials itself.

        At effort 3 a divisor may be zero, as it may behind a guard. The replay tells whether that does harm.
        """
        result, function = self._at(step)(Unknown(name)), application.function
        texts = [
            f"(+ {number(total.constant)} {form_text(total.terms, self._at(step))})" for total in application.operands
        ]
        one, other = texts[0], texts[-1]
        if effort >= 2 and function in ("*", "/", "sqrt"):
            exactly = {
                "*": f"(= {result} (* {one} {other}))",
                "/": f"(ite (= {other} 0) {'true' if effort > 2 else 'false'} (= (* {result} {other}) {one}))",
                "sqrt": f"(ite (< {one} 0) {'true' if effort > 2 else 'false'} (= (* {result} {result}) {one}))",
            }
            return exactly[function]
        offered = [list(_offered(total, near.total(total, step), effort)) for total in application.operands]
        if function == "*":
            options = [
                f"(and (= {fixed} {number(value)}) (= {result} (* {number(value)} {free})))"
                for fixed, free, values in ((one, other, offered[0]), (other, one, offered[1]))
                for value in values
            ]
        elif function == "/":
            values = filter(None, offered[1])
            options = [f"(and (= {other} {number(v)}) (= (* {number(v)} {result}) {one}))" for v in values]
        else:
            points = ((application.value(point), *point) for point in product(*offered))
            options = [_all_equal([result, *texts], point) for point in points if point[0] is not None]
        return f"(or false {' '.join(options)})"


def _all_equal(texts: Sequence[str], values: Sequence[Any]) -> str:
    return f"(and {' '.join(f'(= {text} {number(value)})' for text, value in zip(texts, values, strict=True))})"


def _offered(operand: Sum, value: Fraction, effort: int) -> Iterator[Fraction]:
    if not operand.terms:
        return iter([value])
    around = (*_SPREAD, *(value + offset for offset in _SPREAD)) if effort else ()
    return iter(dict.fromkeys((value, *_PLAIN, *around)))


class Solution:
    def __init__(self, model: z3.ModelRef, numbers: dict[str, int], arithmetic: Arithmetic) -> None:
        self._model, self._numbers, self._domains = model, numbers, arithmetic.domains

    def __call__(self, literal: int) -> bool:
        return bool(z3.is_true(self._model.eval(proposition(literal), model_completion=True)))

    def value(self, name: str, step: int) -> Fraction:
        if name not in self._numbers:
            return self._domains[name].nearest(Fraction(0))
        return value_in(self._model, f"x{self._numbers[name]}_{step}", self._domains[name])

    def drift(self, name: str) -> Fraction:
        is_read = name in self._numbers
        return value_in(self._model, f"d{self._numbers[name]}", self._domains[name]) if is_read else Fraction(0)

    def total(self, total: Sum, step: int) -> Fraction:
        return total.value({unknown: self.value(unknown.name, step - unknown.lag) for unknown, _ in total.terms})
