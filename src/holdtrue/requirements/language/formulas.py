"""The formula in one cell."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from holdtrue.expr import COMPARE, And, Boolean, Not, Or

Value: TypeAlias = bool | int | float | str
EdgeKind: TypeAlias = Literal["rise", "fall", "high", "low"]

# The operand's truth on the step before, and on this one.
EDGES: dict[EdgeKind, tuple[bool, bool]] = {
    "rise": (False, True),
    "fall": (True, False),
    "high": (True, True),
    "low": (False, False),
}
_OPPOSITES = {"==": "!=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


@dataclass(frozen=True, slots=True)
class Constant:
    value: bool


@dataclass(frozen=True, slots=True)
class Atom:
    """A signal compared with a constant. A Boolean signal `p` is `p == True`."""

    signal: str
    operator: str = "=="
    constant: Value = True

    def test(self, value: Any) -> Any:
        """`value` may be a whole column."""
        return COMPARE[self.operator](value, self.constant)

    def text(self, truth: bool = True) -> str:
        if self.constant is True:
            return self.signal if truth else f"not {self.signal}"
        return f"{self.signal} {self.operator if truth else _OPPOSITES[self.operator]} {self.constant!r}"


@dataclass(frozen=True, slots=True)
class Edge:
    kind: EdgeKind
    operand: Formula  # holds no timer


@dataclass(frozen=True, slots=True)
class Passed:
    """True once the attribute's clock has run for so many steps, which is at least one."""

    steps: int


Formula: TypeAlias = Boolean[Constant | Atom | Edge | Passed]
TRUE, FALSE = Constant(True), Constant(False)


def walk(*formulas: Formula) -> Iterator[Formula]:
    """Operands come before the formula that holds them."""
    for formula in formulas:
        match formula:
            case Not(operand) | Edge(_, operand):
                yield from walk(operand)
            case And(operands) | Or(operands):
                yield from walk(*operands)
        yield formula


def atoms(*formulas: Formula) -> list[Atom]:
    return list(dict.fromkeys(part for part in walk(*formulas) if isinstance(part, Atom)))


def edges(*formulas: Formula) -> list[Edge]:
    return list(dict.fromkeys(part for part in walk(*formulas) if isinstance(part, Edge)))


def timers(*formulas: Formula) -> list[int]:
    """The lengths of the timers, ascending."""
    return sorted({part.steps for part in walk(*formulas) if isinstance(part, Passed)})


def longest_timer(*formulas: Formula) -> int:
    return max(timers(*formulas), default=0)


def grows_with_time(formula: Formula, negated: bool = False) -> bool:
    """Whether a timer that runs out can only turn the formula true."""
    match formula:
        case Not(operand):
            return grows_with_time(operand, not negated)
        case And(operands) | Or(operands):
            return all(grows_with_time(operand, negated) for operand in operands)
    return not (negated and isinstance(formula, Passed))


def is_momentary(formula: Formula) -> bool:
    """Whether its form shows that it is never true on two steps in a row."""
    if isinstance(formula, And):
        return any(map(is_momentary, formula.operands))
    return isinstance(formula, Edge) and formula.kind in ("rise", "fall")


def with_timers(formula: Formula, substitute: Callable[[int], Formula]) -> Formula:
    match formula:
        case Passed(steps):
            return substitute(steps)
        case Not(operand):
            return Not(with_timers(operand, substitute))
        case And(operands) | Or(operands):
            return replace(formula, operands=tuple(with_timers(operand, substitute) for operand in operands))
    return formula
