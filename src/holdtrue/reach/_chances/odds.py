"""One row of probabilities, and the form of an answer."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from holdtrue.reach._values.guards import All, Atom, Guard, Name, Not, Some, ValueOf, atom_value, atoms_in


@dataclass(frozen=True, slots=True)
class Estimate:
    method: Literal["path", "linear solve", "decision diagram", "sampling", "none"]
    probability: float | None
    interval: tuple[float, float] | None = None  # None if it is exact
    doubt: str | None = None  # why it is not


def chance_of(guard: Guard, value_of: ValueOf) -> float:
    """The probability that it holds, if different names are independent."""
    if isinstance(guard, Name):
        return float(value_of(guard.text))
    uses = Counter(atoms_in(guard))
    chances = {atom: float(atom_value(atom, value_of)) for atom in uses}
    return _conditioned(guard, chances, [atom for atom in uses if uses[atom] > 1 and 0 < chances[atom] < 1])


def _conditioned(guard: Guard, chances: dict[Atom, float], repeated: list[Atom]) -> float:
    """An atom is not independent of itself, so each that is repeated is taken as true and as false in turn."""
    if not repeated:
        return _multiplied(guard, chances)
    atom, *rest = repeated
    if_true, if_false = (_conditioned(guard, chances | {atom: truth}, rest) for truth in (1.0, 0.0))
    return if_false + chances[atom] * (if_true - if_false)


def _multiplied(guard: Guard, chances: Mapping[Atom, float]) -> float:
    match guard:
        case Not(operand):
            return 1 - _multiplied(operand, chances)
        case All(operands):
            return float(math.prod(_multiplied(each, chances) for each in operands))
        case Some(operands):
            so_far = 0.0
            for each in operands:  # and not 1 - product, which would round small chances to 0
                so_far += (1 - so_far) * _multiplied(each, chances)
            return so_far
        case _:
            return chances[guard]
