"""The few steps in which some requirements contradict a trigger, as a puzzle over the truth of their atoms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from holdtrue.core._budget import Budget
from holdtrue.requirements._automata.activations import latches_by_age
from holdtrue.requirements._automata.circuit import OFF, ON
from holdtrue.requirements._automata.model import Model
from holdtrue.requirements._language.formulas import Atom, Passed, atoms, edges, timers, with_timers
from holdtrue.requirements._language.sheet import DEFAULTS, Requirement, Sheet
from holdtrue.requirements._solving.unrolling import Unrolling

_LONGEST_TIMER = 40
_MOST_AGES = 200
_DEPTHS = (4, 16, 64, 160)


@dataclass(frozen=True, slots=True, eq=False)
class Demand:
    """What one row asks of the window, or what it takes to trigger it."""

    row: Requirement
    is_trigger: bool
    literals: list[int]
    atoms: list[Atom]


@dataclass(frozen=True, slots=True)
class Window:
    solver: Unrolling
    demands: list[Demand]  # they cannot all be met; the triggers come first
    literals: dict[Atom, range]  # by step
    trigger_step: int
    size: int
    cycles_per_step: int
    endless: bool  # nothing fails in the window, but a reaction that must come does not


def window_for(
    sheet: Sheet, rows: Sequence[Requirement], triggered: Sequence[Requirement], budget: Budget
) -> Window | None:
    """None if the contradiction takes too many steps to show."""
    cycles_per_step = _coarseness(timers(*(formula for row in rows for formula in row.formulas)))
    shown = {row: _coarsened(row, cycles_per_step) for row in rows}
    model = Model(replace(sheet, requirements=tuple(shown.values()), assumptions=()), leaps=False)
    for row in shown.values():
        if model[row].lost != OFF and latches_by_age(row) <= _MOST_AGES:
            model.refine([row])
    may_be_endless = any(model[row].fair != ON for row in shown.values())
    for endless in (False, True)[: 1 + may_be_endless]:
        for depth in _DEPTHS:
            solver = Unrolling(model.circuit, depth, budget)
            if window := _shortest(model, solver, [shown[row] for row in triggered], endless):
                return replace(window, cycles_per_step=cycles_per_step)
    return None


def _coarseness(lengths: list[int]) -> int:
    """Long timers are shown in longer steps, which divide them all if they can."""
    if not lengths or lengths[-1] <= _LONGEST_TIMER:
        return 1
    needed, common = math.ceil(lengths[-1] / _LONGEST_TIMER), math.gcd(*lengths)
    return max(needed, common)


def _coarsened(row: Requirement, cycles_per_step: int) -> Requirement:
    def shorter(steps: int) -> Passed:
        return Passed(math.ceil(steps / cycles_per_step))

    formulas: dict[str, Any] = {name: with_timers(getattr(row, name), shorter) for name in DEFAULTS}
    return replace(row, **formulas)


def _shortest(model: Model, solver: Unrolling, triggered: list[Requirement], endless: bool) -> Window | None:
    rows = model.sheet.requirements
    formulas = [formula for row in rows for formula in row.formulas]
    # An edge needs a step before it, and a table is short if it starts early.
    steps = range(bool(edges(*formulas)), solver.depth)
    triggers = [solver.steps(model[row].trigger) for row in triggered]
    start = next((step for step in (*steps, 0) if solver.solve([trigger[step] for trigger in triggers])), None)
    if start is None:
        return None

    def demands(size: int) -> list[Demand]:
        firing = zip(triggered, triggers, strict=True)
        return [
            *(Demand(row, True, [trigger[start]], atoms(row.trigger)) for row, trigger in firing),
            *(Demand(row, False, _kept(model, solver, row, size, endless), atoms(*row.formulas)) for row in rows),
        ]

    def can_be_met(size: int) -> bool:
        return solver.solve([literal for demand in demands(size) for literal in demand.literals])

    if can_be_met(solver.depth):
        return None
    size = solver.depth if endless else next(n for n in range(start + 1, solver.depth + 1) if not can_be_met(n))
    literals = {atom: solver.steps(model.encoding.wire(atom))[:size] for atom in atoms(*formulas)}
    return Window(solver, demands(size), literals, start, size, 1, endless)


def _kept(model: Model, solver: Unrolling, row: Requirement, size: int, endless: bool) -> list[int]:
    literals = list(solver.steps(model[row].ok)[:size])
    if endless and model[row].fair != ON:
        literals.append(answered := solver.fresh())
        solver.add([-answered, *solver.steps(model[row].fair)[size // 2 : size]])
    return literals
