"""What a run has to record for some contracts to be checked."""

from __future__ import annotations

from holdtrue.contracts.language.contract import Specification
from holdtrue.contracts.language.expressions import ageless, variables


def needs_of(specification: Specification) -> dict[str, list[str]]:
    needs = {}
    for key, point in specification.points.items():
        if point.contracts:
            expressions = ((c.guard or "None") if c.kind == "raises" else c.expr for c in point.contracts)
            names = [ageless(name) for expression in expressions for name in variables(expression)]
            needs[key] = list(dict.fromkeys([*names, *["yield"] * bool(point.of_kind("yield"))]))
    return needs
