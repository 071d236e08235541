"""The terms of a table, and all the templates that describe a term without giving its value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._inference.samples.cells import Cell
from holdtrue.contracts._inference.samples.table import Table
from holdtrue.contracts._inference.templates.relations import multiple_claims, relation_claims, step_claims
from holdtrue.contracts._inference.templates.scalars import scalar_claims
from holdtrue.contracts._inference.templates.sequences import selection_claims, sequence_claims
from holdtrue.contracts._language.expressions import aged, ageless


def terms_of(table: Table, names: Iterable[str]) -> list[str]:
    """The variables, and the lengths of those that are containers."""
    terms = []
    for name in names:
        terms.append(name)
        if table.sorts[name] == "sized" and _has_a_telling_length(table, name):
            terms.append(f"len({name})" if name == ageless(name) else aged(f"len({ageless(name)})"))
    return terms


def _has_a_telling_length(table: Table, name: str) -> bool:
    """The length of a returned tuple is part of its type."""
    if name == "result":
        return not all(
            value is None or isinstance(value, tuple) or getattr(value, "kind", "") == "tuple"
            for value in table.values(name).tolist()
        )
    return not table.is_sometimes_none(name)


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
