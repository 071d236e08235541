"""What saved contracts say about one moment of one call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from holdtrue.contracts.language.contract import Kind, Point, Specification
from holdtrue.contracts.language.expressions import aged
from holdtrue.contracts.logic.translation import Theory


def theory_at(specification: Specification, point: Point, kind: Kind, owner: Point | None = None) -> Theory:
    """`owner` is the class of the object, which for an inherited method is not the method's own."""
    owner = point if kind == "invariant" else owner or specification.points.get(point.owner_key)
    modules = [*(key.partition(":")[0] for key in (owner.bases if owner else ())), point.module]
    constants = {name: value for each in modules for name, value in specification.constants.get(each, {}).items()}
    theory = Theory({**(owner.sorts if owner else {}), **point.sorts}, constants)
    for premise in _premises(point, invariants_of(specification, owner) if owner else [], kind):
        theory.assume(premise)
    return theory


def invariants_of(specification: Specification, owner: Point) -> list[str]:
    return [*domains(owner.members), *(contract.expr for _, contract in specification.invariants(owner))]


def domains(enums: Mapping[str, Sequence[str]]) -> Iterator[str]:
    return (f"{name} in ({', '.join(members)},)" for name, members in enums.items())


def _premises(point: Point, invariants: list[str], kind: Kind) -> Iterator[str]:
    if kind == "invariant":
        yield from invariants
        return
    own = [*domains(point.members), *(contract.expr for contract in point.of_kind("pre"))]
    at_entry = [*([] if point.is_constructor else invariants), *own]
    if kind in ("pre", "raises"):
        yield from at_entry
        return
    yield from (*map(aged, at_entry), *invariants)
    for contract in point.contracts:
        is_frame = kind == "raised" and contract.changes is not None
        yield from [contract.expr] if contract.kind == kind or is_frame else []
        yield from [aged(contract.guard)] if (kind, contract.kind) == ("raised", "raises") and contract.guard else []
