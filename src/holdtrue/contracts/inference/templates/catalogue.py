"""The templates that describe a term without giving its value, and where each is tried."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import Cell
from holdtrue.contracts.inference.templates.relations import multiple_claims, relation_claims, step_claims
from holdtrue.contracts.inference.templates.scalars import scalar_claims
from holdtrue.contracts.inference.templates.sequences import selection_claims, sequence_claims


def descriptions(cell: Cell, term: str, others: Sequence[str], hints: Hints, *, is_input: bool) -> Iterator[str]:
    """Claims that hold in the cell, about `term` alone or with one of the `others`."""
    yield from filter(cell.holds, scalar_claims(cell, term, hints, is_input))
    yield from relations(cell, term, others, hints, is_input=is_input)


def relations(cell: Cell, term: str, others: Sequence[str], hints: Hints, *, is_input: bool) -> Iterator[str]:
    claims: list[str] = []
    for other in others:
        claims += [*step_claims(cell, term, other), *relation_claims(cell, term, other, hints)]
        if not cell.guard:
            claims += [*multiple_claims(cell, term, other, hints), *multiple_claims(cell, other, term, hints)]
    if not cell.guard or not is_input:
        claims += sequence_claims(cell, term, others, hints)
    if term == "result":
        claims += selection_claims(cell, term, others, hints)
    return filter(cell.holds, claims)
