"""Exact reliability. In a binary decision diagram no path asks about a value twice, so chances can be multiplied."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager
from oxidd.util import DDMemoryError

from holdtrue.core import Undecided, shrink_stack
from holdtrue.reach.equations.circuit import Circuit
from holdtrue.reach.model.guards import Atom, Guard, ValueOf, atom_value, evaluate

_MOST_VARIABLES = 10_000  # OxiDD recurses once for each
_LARGEST_CACHE = 1 << 20


class Diagram:
    """The circuit's outputs as functions of `atoms`, the last of which is asked first. Raises Undecided."""

    def __init__(self, circuit: Circuit, guards: Sequence[Guard], atoms: Sequence[Atom], max_nodes: int) -> None:
        if len(atoms) > _MOST_VARIABLES:
            raise Undecided(f"the decision diagram would have more than {_MOST_VARIABLES:,} variables")
        shrink_stack()
        manager = BDDManager(max_nodes, min(max_nodes, _LARGEST_CACHE), 1)
        false, true = manager.false(), manager.true()
        try:
            variables = dict(zip(reversed(atoms), map(manager.var, manager.add_vars(len(atoms))), strict=True))
            # An atom that is not among them guards no edge on the way to a bad state.
            switches = [evaluate(guard, lambda atom: variables.get(atom, false), true) for guard in guards]
            roots = circuit.evaluate(switches, false, true)
        except DDMemoryError:
            raise Undecided(f"the decision diagram needs more than {max_nodes:,} nodes") from None
        numbers = {false: 0, true: 1}
        levels = _numbered_levels(roots, numbers)
        self._size = len(numbers)
        self._roots = [numbers[root] for root in roots]
        self._levels = [(atoms[-1 - level], np.array(levels[level]).T) for level in sorted(levels, reverse=True)]

    def chances(self, value_of: ValueOf) -> list[float]:
        chance = np.zeros(self._size)
        chance[1] = 1
        for atom, (nodes, if_true, if_false) in self._levels:
            weight = float(atom_value(atom, value_of))
            chance[nodes] = weight * chance[if_true] + (1 - weight) * chance[if_false]
        return [min(float(chance[root]), 1.0) for root in self._roots]


def _numbered_levels(roots: Sequence[BDDFunction], numbers: dict[BDDFunction, int]) -> dict[int, list[list[int]]]:
    """By variable: each node's number, and those of its two children. `numbers` starts with the leaves."""
    pending: list[BDDFunction] = []

    def number(node: BDDFunction) -> int:
        if node not in numbers:
            numbers[node] = len(numbers)
            pending.append(node)
        return numbers[node]

    for root in roots:
        number(root)
    levels = defaultdict(list)
    for node in pending:
        variable, children = node.node_var(), node.cofactors()
        assert variable is not None
        assert children is not None
        levels[variable].append([numbers[node], *map(number, children)])
    return levels
