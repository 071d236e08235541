"""The formula in one cell, and the numeric terms that it compares."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from fractions import Fraction
from typing import Any, Literal, TypeAlias, TypeVar

from msgspec import Struct, structs

from holdtrue.core import SourceError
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


class Constant(Struct, frozen=True):
    value: bool


class Atom(Struct, frozen=True):
    """A signal compared with a constant. A Boolean signal `p` is `p == True`."""

    signal: str
    operator: str = "=="
    constant: Value = True

    def test(self, value: Any) -> Any:
        """Compare one value of the signal, or a whole column."""
        return COMPARE[self.operator](value, self.constant)

    def text(self, truth: bool = True) -> str:
        if self.constant is True:
            return self.signal if truth else f"not {self.signal}"
        return f"{self.signal} {self.operator if truth else _OPPOSITES[self.operator]} {self.constant!r}"


@dataclass(frozen=True, slots=True)
class Comparison:
    """Any other comparison of numbers. It is false where a side has no value, as after a division by zero."""

    operator: str
    left: Term
    right: Term
    sides: tuple[str, str] = field(default=("", ""), compare=False)  # as typed
    holds_of_ordinary_numbers: bool = False  # so it need be computed only for huge or infinite ones

    def text(self, truth: bool = True) -> str:
        return f" {self.operator if truth else _OPPOSITES[self.operator]} ".join(self.sides)


class Edge(Struct, frozen=True):
    kind: EdgeKind
    operand: Formula  # holds no `Passed`, like all that look back


class Before(Struct, frozen=True):
    """True if the operand was true on the step before. On the first step it is `initially`."""

    operand: Formula
    initially: bool = False


class Since(Struct, frozen=True):
    """The event has occurred, now or earlier, and `hold` was true on each step after that."""

    hold: Formula
    event: Formula


@dataclass(frozen=True, slots=True)
class Length:
    """The length of a timer as it was typed. With both, `cycles` serves where no cycle time is known."""

    time: timedelta | None
    cycles: int | None
    error: Callable[[str, str | None], SourceError] = field(compare=False)


class Passed(Struct, frozen=True):
    """True once the attribute's clock has run for so many steps, which is at least one."""

    steps: int
    length: Length | None = None  # only until `timing` has worked out the steps


class Held(Struct, frozen=True):
    """The operand is true on this step, and was on so many before it, which is at least one."""

    operand: Formula
    steps: int
    length: Length | None = None


class Number(Struct, frozen=True):
    value: Fraction


class Variable(Struct, frozen=True):
    """A signal's value `lag` steps ago. A `Choice` around it keeps it from being read before the first step."""

    signal: str
    lag: int = 0


class Operation(Struct, frozen=True):
    function: str
    operands: tuple[Term, ...]


class Choice(Struct, frozen=True):
    condition: Formula
    then: Term
    otherwise: Term


Formula: TypeAlias = Boolean[Constant | Atom | Comparison | Edge | Before | Since | Passed | Held]
Term: TypeAlias = Number | Variable | Operation | Choice
Node: TypeAlias = Formula | Term
Timer: TypeAlias = Passed | Held
N = TypeVar("N")

_LEAVES = Atom, Constant
TRUE, FALSE = Constant(True), Constant(False)
FIRST = Before(FALSE, initially=True)


def choose(condition: Formula, then: Formula, otherwise: Formula) -> Formula:
    return Or((And((condition, then)), And((Not(condition), otherwise))))


def same(one: Formula, other: Formula) -> Formula:
    return choose(one, other, Not(other))


def operands_of(node: Node) -> tuple[Node, ...]:
    match node:
        case Not(operand) | Edge(_, operand) | Before(operand) | Held(operand):
            return (operand,)
        case And(operands) | Or(operands):
            return operands
        case Operation(_, terms):
            return terms
        case Comparison(_, left, right):
            return left, right
        case Since(hold, event):
            return hold, event
        case Choice(condition, then, otherwise):
            return condition, then, otherwise
    return ()


def with_operands(node: N, change: Callable[[Any], Any]) -> N:
    given: Any = node
    match node:
        case Edge() | Before() | Held():
            given = structs.replace(given, operand=change(given.operand))
        case And() | Or():
            given = type(given)(tuple(map(change, given.operands)))
        case Operation():
            given = Operation(given.function, tuple(map(change, given.operands)))
        case Comparison():
            given = replace(given, left=change(given.left), right=change(given.right))
        case Not() | Since() | Choice():
            given = type(given)(*map(change, operands_of(given)))
    changed: N = given
    return changed


def walk(*nodes: Node) -> Iterator[Node]:
    """Yield all parts of the nodes, from left to right."""
    pending = list(reversed(nodes))
    while pending:
        yield (node := pending.pop())
        if not isinstance(node, _LEAVES):
            pending += reversed(operands_of(node))


def atoms(*formulas: Formula) -> list[Atom | Comparison]:
    return list(dict.fromkeys(part for part in walk(*formulas) if isinstance(part, Atom | Comparison)))


def signals_in(*nodes: Node) -> list[str]:
    return list(dict.fromkeys(part.signal for part in walk(*nodes) if isinstance(part, Atom | Variable)))


def edges(*formulas: Formula) -> list[Edge]:
    return list(dict.fromkeys(part for part in walk(*formulas) if isinstance(part, Edge)))


def look_back(*nodes: Node) -> int:
    """Return how many steps it takes at most for the nodes to settle, once the signals stay as they are."""
    furthest = 0
    for node in nodes:
        match node:
            case Atom() | Constant():
                continue
            case Held(_, steps) | Variable(_, steps):
                own = steps
            case _:
                own = isinstance(node, Edge | Before | Since)
        furthest = max(furthest, own + look_back(*operands_of(node)))
    return furthest


def timers(*formulas: Formula) -> list[int]:
    """Return the lengths of the timers that run on an activation's clock, ascending."""
    found, pending = set(), list[Node](formulas)
    for part in pending:
        if isinstance(part, Passed):
            found.add(part.steps)
        elif not isinstance(part, _LEAVES):
            pending += operands_of(part)
    return sorted(found)


def longest_timer(*formulas: Formula) -> int:
    return max(timers(*formulas), default=0)


def grows_with_time(formula: Formula, negated: bool = False) -> bool:
    """Tell whether a timer that runs out can only turn the formula true."""
    match formula:
        case Not(operand):
            return grows_with_time(operand, not negated)
        case And(operands) | Or(operands):
            return all(grows_with_time(operand, negated) for operand in operands)
    return not (negated and isinstance(formula, Passed))


def is_momentary(formula: Formula) -> bool:
    """Tell whether the form of a formula shows that it is never true on two steps in a row."""
    if isinstance(formula, And):
        parts = formula.operands
        return any(is_momentary(part) or Not(Before(part)) in parts for part in parts)
    return formula == FIRST or (isinstance(formula, Edge) and formula.kind in ("rise", "fall"))


def with_timers(node: N, steps_of: Callable[[Timer, bool], int], negated: bool = False) -> N:
    """Give each timer new steps. `steps_of` is also told whether the timer stands under a negation."""
    changed: Any = with_operands(node, lambda part: with_timers(part, steps_of, negated != isinstance(node, Not)))
    if isinstance(changed, Passed):
        changed = Passed(steps) if (steps := steps_of(changed, negated)) else TRUE
    elif isinstance(changed, Held) and isinstance(node, Held):
        changed = Held(changed.operand, steps) if (steps := steps_of(changed, negated)) else changed.operand
    result: N = changed
    return result


def without_clock(formula: Formula, substitute: Callable[[int], Formula]) -> Formula:
    """Replace each `Passed`, by its steps. Parts without one stay the very objects that they are."""
    if isinstance(formula, Passed):
        return substitute(formula.steps)
    return with_operands(formula, lambda part: without_clock(part, substitute)) if timers(formula) else formula


def at_age(formula: Formula, age: int) -> Formula:
    return without_clock(formula, lambda steps: Constant(age >= steps))


def a_step_earlier(term: Term) -> Term:
    match term:
        case Variable(signal, lag):
            return Variable(signal, lag + 1)
        case Choice(condition, then, otherwise):
            return Choice(Before(condition), a_step_earlier(then), a_step_earlier(otherwise))
    return with_operands(term, a_step_earlier)
