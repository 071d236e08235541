"""What held of every value that a generator yielded, also in the calls that were left early."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.contracts.inference.hints import Hints
from holdtrue.contracts.inference.samples.cells import Fact, whole
from holdtrue.contracts.inference.samples.table import Table
from holdtrue.contracts.inference.templates.catalogue import descriptions
from holdtrue.contracts.inference.templates.linear import equations
from holdtrue.contracts.inference.templates.terms import terms_of


def yielded_values(table: Table, hints: Hints) -> Iterator[Fact]:
    everything = whole(table)
    values = terms_of(table, ["result"])
    arguments = terms_of(table, (name for name in table.sorts if name != "result"))
    claims = [claim for _, claim in equations(everything, [*arguments, *values], values, hints)]
    for term in values:
        claims += descriptions(everything, term, arguments, hints, is_input=False)
    return map(everything.fact, claims)
