"""The few steps in which some requirements contradict a trigger, as a puzzle over the truth of their atoms."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

from msgspec import Struct

from holdtrue.core import Budget
from holdtrue.requirements.automata.by_age import latches_by_age
from holdtrue.requirements.automata.circuit import OFF, ON
from holdtrue.requirements.automata.model import Model
from holdtrue.requirements.language.formulas import Atom, Comparison, atoms, edges
from holdtrue.requirements.language.sheet import Requirement, Sheet
from holdtrue.requirements.solving.unrolling import Unrolling

_MOST_AGES = 200
_DEPTHS = (4, 16, 64, 160)


class Demand(Struct, frozen=True, eq=False):
    """What one row asks of the window, or what it takes to trigger it."""

    row: Requirement
    is_trigger: bool
    literals: list[int]
    atoms: list[Atom | Comparison]  # those that it may be said to force


class Window(Struct, frozen=True):
    solver: Unrolling
    demands: list[Demand]  # they cannot all be met; the most natural to reason from come first
    literals: dict[Atom | Comparison, range]  # by step
    trigger_step: int
    size: int
    settled_by: int | None  # where reactions must come at some time, the step that stands in for it


def window_for(sheet: Sheet, triggered: Sequence[Requirement], budget: Budget) -> Window | None:
    """Return None if the contradiction takes too many steps to show."""
    rows, model = sheet.requirements, Model(sheet, leaps=False)
    for row in rows:
        if model[row].lost != OFF and latches_by_age(row) <= _MOST_AGES:
            model.refine([row])
    grace_periods: list[int | None] = [None]
    if any(model[row].fair != ON for row in rows):
        grace_periods.append(len(rows) + sum(max(row.lengths, default=0) for row in rows))
    for grace, depth in product(grace_periods, _DEPTHS):
        solver = Unrolling(model, depth, budget)
        if window := _shortest(model, solver, triggered, grace):
            return window
    return None


def _shortest(model: Model, solver: Unrolling, triggered: Sequence[Requirement], grace: int | None) -> Window | None:
    """Find the shortest window. With `grace`, no reaction may be owed so many steps after the trigger."""
    rows = model.sheet.requirements
    formulas = [formula for row in rows for formula in row.formulas]
    triggers = {row: solver.steps(model[row].trigger) for row in triggered}
    # An edge needs a step before it, and a table is short if it starts early.
    steps = (*range(bool(edges(*formulas)), solver.depth), 0)
    start = next((step for step in steps if solver.solve([trigger[step] for trigger in triggers.values()])), None)
    if start is None or start + (grace or 0) >= solver.depth:
        return None
    settled_by = None if grace is None else start + grace

    def kept(row: Requirement, size: int) -> list[int]:
        settled = [] if settled_by is None else [solver.steps(model[row].fair)[settled_by]]
        return [*solver.steps(model[row].ok)[:size], *settled]

    def can_be_met(size: int) -> bool:
        fired = (trigger[start] for trigger in triggers.values())
        return solver.solve([*fired, *(literal for row in rows for literal in kept(row, size))])

    if can_be_met(solver.depth):
        return None
    size = next(size for size in range((settled_by or start) + 1, solver.depth + 1) if not can_be_met(size))
    demands = [Demand(row, True, [trigger[start]], atoms(row.trigger)) for row, trigger in triggers.items()]
    demands += (Demand(row, False, kept(row, size), atoms(row.invariant, row.reaction)) for row in rows)
    # Only then comes reasoning backwards, as in "its trigger must not occur".
    demands += (Demand(row, False, kept(row, size), atoms(*row.formulas)) for row in rows)
    literals = {atom: solver.steps(model.encoding.wire(atom))[:size] for atom in atoms(*formulas)}
    return Window(solver, demands, literals, start, size, settled_by)
