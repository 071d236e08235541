"""The other values that are worth trying for a name: one for each way in which its comparisons can come out."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

from holdtrue.reach.model.guards import Comparison, Name, Value, ValueOf, atoms_in, operand_value
from holdtrue.reach.values.sorts import Sort
from holdtrue.reach.values.wiring import Wiring


def alternatives(name: str, wiring: Wiring, value_of: ValueOf) -> list[Value]:
    """The smallest change first."""
    current = value_of(name)
    if wiring.sorts[name] is Sort.BOOLEAN:
        return [not current]
    atoms = (atom for switch in wiring.switches_of[name] for atom in atoms_in(wiring.guards[switch]))
    sides = ((atom.left, atom.right) for atom in atoms if isinstance(atom, Comparison))
    others = (right if left == Name(name) else left for left, right in sides if Name(name) in (left, right))
    rivals = list(dict.fromkeys(operand_value(other, value_of) for other in others))
    if isinstance(current, str) or any(isinstance(rival, str) for rival in rivals):
        unlisted = "other"
        while unlisted in rivals:
            unlisted += "_"
        return [value for value in (*rivals, unlisted) if value != current]
    bounds = sorted(map(float, rivals))
    between = (value for low, high in pairwise(bounds) for value in _inside(low, high))
    candidates = {bounds[0] - 1, *bounds, *between, bounds[-1] + 1}
    usable: list[Any] = sorted(
        value for value in candidates if value != current and math.isfinite(value)
    )  # JSON has no infinity
    return sorted(usable, key=lambda value: abs(value - current))


def _inside(low: float, high: float) -> tuple[float, ...]:
    return (low + 1, high - 1) if high - low > 1 else ((low + high) / 2,)
