"""The terms of a table, which templates are filled with."""

from __future__ import annotations

from collections.abc import Iterable

from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.language.expressions import aged, ageless


def terms_of(table: Table, names: Iterable[str]) -> list[str]:
    """The variables, and the lengths of those that are containers or strings."""
    terms = []
    for name in names:
        terms.append(name)
        if table.sorts[name] in ("sized", "str") and _has_a_telling_length(table, name):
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
