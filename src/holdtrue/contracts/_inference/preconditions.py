"""What held at the start of every call, including those that raised."""

from __future__ import annotations

from collections.abc import Iterator

from holdtrue.contracts._inference.cells import ENOUGH, Fact, cells_of, special_to, whole
from holdtrue.contracts._inference.hints import Hints
from holdtrue.contracts._inference.linear import equations
from holdtrue.contracts._inference.partitions import literals, state_guards, value_partitions
from holdtrue.contracts._inference.table import Table
from holdtrue.contracts._inference.templates import descriptions, terms_of
from holdtrue.contracts._language.expressions import is_field, variables

_WHEN_NOT_MENTIONED = 4  # times the usual evidence, for a fact about state that the method does not look at


def preconditions(table: Table, states: Table | None, hints: Hints) -> Iterator[Fact]:
    everything = whole(table)
    if everything.weight < ENOUGH:
        return
    names = [name for name in table.sorts if not is_field(name)]
    parameters = terms_of(table, names)
    fields = terms_of(table, (name for name in table.sorts if is_field(name) and hints.mentions(name)))
    claims = [claim for _, claim in equations(everything, [*fields, *parameters], parameters, hints)]
    for place, term in enumerate(parameters):
        claims += descriptions(everything, term, [*parameters[place + 1 :], *fields], hints, is_input=True)
    claims += filter(everything.holds, literals(hints.tests))

    if states:
        state_tests = literals(test for partition in hints.partitions for test in partition)
        described = (
            descriptions(everything, term, fields[at + 1 :], hints, is_input=True) for at, term in enumerate(fields)
        )
        for claim in [*filter(everything.holds, state_tests), *(claim for group in described for claim in group)]:
            share_elsewhere = states.weight(states.truth(claim)[1]) / states.weight(states.everywhere)
            if everything.weight * share_elsewhere >= ENOUGH * (1 if hints.mentions(claim) else _WHEN_NOT_MENTIONED):
                claims.append(claim)
    yield from map(everything.fact, claims)

    if hints.partitions or hints.tests:
        own = [hints.tests, *value_partitions(table, names, hints)]
        related = [[test for test in partition if hints.mentions(test)] for partition in hints.partitions]
        tests = [test for partition in (*own, *related) for test in partition]
        for cell in cells_of(table, (guard for guard in state_guards([tests]) if len(guard) == 1)):
            others = (test for test in literals(tests) if set(variables(test)) != set(variables(cell.guard[0])))
            yield from special_to(cell, others, 2 * ENOUGH)
