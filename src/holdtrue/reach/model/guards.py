"""What a label says about the monitored values."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias, assert_never

from holdtrue.expr import COMPARE, And, Boolean, Not, Or

Value: TypeAlias = bool | float | str
ValueOf: TypeAlias = Callable[[str], Any]  # gives one value, or a whole column of them


@dataclass(frozen=True, slots=True)
class Name:
    text: str


@dataclass(frozen=True, slots=True)
class Comparison:
    left: Name | Value
    operator: str
    right: Name | Value


@dataclass(frozen=True, slots=True)
class Chance:
    """A label that is a fraction, such as 0.25."""

    probability: float


Atom: TypeAlias = Name | Comparison | Chance
Guard: TypeAlias = Boolean[Atom]

TRUE: Guard = And(())
FALSE: Guard = Or(())


def evaluate(guard: Guard, truth_of: Callable[[Atom], Any], true: Any = True) -> Any:
    """In any Boolean algebra that has `&`, `|` and `^`: on bools, on arrays of them, or on decision diagrams."""
    match guard:
        case Name() | Comparison() | Chance():
            return truth_of(guard)
        case Not(operand):
            return evaluate(operand, truth_of, true) ^ true
        case And(operands):
            return reduce(operator.and_, (evaluate(each, truth_of, true) for each in operands), true)
        case Or(operands):
            return reduce(operator.or_, (evaluate(each, truth_of, true) for each in operands), true ^ true)
    assert_never(guard)


def holds(guard: Guard, value_of: ValueOf) -> Any:
    if isinstance(guard, Name):  # by far the most common
        return value_of(guard.text)
    return evaluate(guard, lambda atom: atom_value(atom, value_of))


def atom_value(atom: Atom, value_of: ValueOf) -> Any:
    match atom:
        case Name(text):
            return value_of(text)
        case Comparison(left, symbol, right):
            return COMPARE[symbol](operand_value(left, value_of), operand_value(right, value_of))
        case Chance(probability):
            return probability
    assert_never(atom)


def operand_value(operand: Name | Value, value_of: ValueOf) -> Any:
    return value_of(operand.text) if isinstance(operand, Name) else operand


def atoms_in(guard: Guard) -> Iterator[Atom]:
    match guard:
        case Not(operand):
            yield from atoms_in(operand)
        case And(operands) | Or(operands):
            for operand in operands:
                yield from atoms_in(operand)
        case _:
            yield guard


def names_in(guard: Guard) -> list[str]:
    if isinstance(guard, Name):
        return [guard.text]
    sides = ((atom.left, atom.right) if isinstance(atom, Comparison) else (atom,) for atom in atoms_in(guard))
    return list(dict.fromkeys(side.text for pair in sides for side in pair if isinstance(side, Name)))
