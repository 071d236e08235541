"""One row of probabilities, and the form of an answer."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from holdtrue.expr import And, Not, Or, joined
from holdtrue.reach.model.guards import FALSE, TRUE, Atom, Guard, Name, ValueOf, atom_value, atoms_in


@dataclass(frozen=True, slots=True)
class Estimate:
    method: Literal["path", "linear solve", "state elimination", "decision diagram", "sampling", "none"]
    probability: float | None
    interval: tuple[float, float] | None = None  # None if it is exact
    doubt: str | None = None  # why it is not

    @property
    def spread(self) -> float:
        return self.interval[1] - self.interval[0] if self.interval else 0.0


def chance_of(guard: Guard, value_of: ValueOf) -> float:
    """The probability that it holds, if different names are independent."""
    if isinstance(guard, Name):
        return float(value_of(guard.text))
    uses = Counter(atoms_in(guard))
    chances = {atom: float(atom_value(atom, value_of)) for atom in uses}
    # An atom is not independent of itself, so each that is repeated is taken as true and as false. Cases that leave
    # the same guard are merged, or their number would double with every atom.
    cases: dict[Guard, float] = {guard: 1.0}
    for atom in (atom for atom in uses if uses[atom] > 1):
        split: dict[Guard, float] = defaultdict(float)
        for rest, weight in cases.items():
            for truth, chance in ((TRUE, chances[atom]), (FALSE, 1 - chances[atom])):
                if chance:
                    split[_given(rest, atom, truth)] += weight * chance
        cases = split
    return min(math.fsum(weight * _multiplied(rest, chances) for rest, weight in cases.items()), 1.0)


def _given(guard: Guard, atom: Atom, truth: Guard) -> Guard:
    """What is left of the guard once the atom is known to be TRUE or FALSE."""
    match guard:
        case Not(operand):
            rest = _given(operand, atom, truth)
            return FALSE if rest == TRUE else TRUE if rest == FALSE else Not(rest)
        case And(operands) | Or(operands):
            neutral, deciding = (TRUE, FALSE) if isinstance(guard, And) else (FALSE, TRUE)
            rests = dict.fromkeys(_given(each, atom, truth) for each in operands)
            return deciding if deciding in rests else joined(type(guard), (each for each in rests if each != neutral))
        case _:
            return truth if guard == atom else guard


def _multiplied(guard: Guard, chances: Mapping[Atom, float]) -> float:
    match guard:
        case Not(operand):
            return 1 - _multiplied(operand, chances)
        case And(operands):
            return float(math.prod(_multiplied(each, chances) for each in operands))
        case Or(operands):
            so_far = 0.0
            for each in operands:  # and not 1 - product, which would round small chances to 0
                so_far += (1 - so_far) * _multiplied(each, chances)
            return so_far
        case _:
            return chances[guard]
