"""Leaves out whatever follows from the rest. One prover replaces Daikon's table of suppressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import z3

from holdtrue.contracts.language.values import Sort
from holdtrue.contracts.logic.translation import Theory


def irredundant(
    claims: Sequence[str], premises: Iterable[str], sorts: Mapping[str, Sort], constants: Mapping[str, object]
) -> list[str]:
    """Of two claims that say the same, the earlier stays. So does a claim about which Z3 cannot decide."""
    if not claims:
        return []
    theory = Theory(sorts, constants)
    for premise in premises:
        theory.assume(premise)
    kept: dict[str, z3.BoolRef] = {}
    denials: dict[str, z3.BoolRef] = {}

    def follows(claim: str) -> bool:
        others = [switch for other, switch in kept.items() if other != claim]
        # Samples satisfy all claims. But to Z3 a float is a real, so rounding may look like a contradiction.
        return bool(
            theory.solver.check(*others, denials[claim]) == z3.unsat and theory.solver.check(*others) != z3.unsat
        )

    for claim in claims:
        formula = theory.formula(claim)
        denials[claim] = theory.switch(z3.Not(formula))
        if not follows(claim):
            kept[claim] = theory.switch(formula)
    for claim in reversed(list(kept)):
        if follows(claim):
            del kept[claim]
    return list(kept)
