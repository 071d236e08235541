"""What saved contracts say about one moment of one call."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.contracts.language.contract import Kind, Point, Specification
from holdtrue.contracts.language.expressions import aged
from holdtrue.contracts.logic.translation import Theory


def theory_at(specification: Specification, point: Point, kind: Kind) -> Theory:
    owner = specification.points.get(point.owner_key)
    theory = Theory({**(owner.sorts if owner else {}), **point.sorts}, specification.constants.get(point.module, {}))
    for premise in _premises(point, owner, kind):
        theory.assume(premise)
    return theory


def _premises(point: Point, owner: Point | None, kind: Kind) -> Iterator[str]:
    if kind == "invariant":
        yield from (contract.expr for contract in point.of_kind("invariant"))
        return
    invariants = [contract.expr for contract in owner.of_kind("invariant")] if owner else []
    at_entry = [*([] if point.is_constructor else invariants), *(contract.expr for contract in point.of_kind("pre"))]
    if kind == "pre":
        yield from at_entry
    else:
        yield from (*map(aged, at_entry), *invariants, *(contract.expr for contract in point.of_kind("post")))
