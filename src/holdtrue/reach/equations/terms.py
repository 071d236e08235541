"""Equations for people and compilers to read. What is used twice gets a name, or the text would be exponential."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from holdtrue.expr import And, Junction, Or, joined
from holdtrue.reach.equations.circuit import Circuit
from holdtrue.reach.model.graph import ALWAYS, Edge
from holdtrue.reach.model.guards import FALSE, TRUE, Guard, Name
from holdtrue.reach.values.wiring import Wiring

_MOST_OPERANDS = 8  # a longer term gets a name too, which also bounds the nesting


@dataclass(frozen=True, slots=True)
class Equations:
    """A `Name` in them is a monitored value or an earlier term. No term is named like a value."""

    terms: Mapping[str, Guard]
    by_state: Mapping[str, Guard]


def named_terms(circuit: Circuit, wiring: Wiring, bad_states: Sequence[str]) -> Equations:
    prefix = _unused_prefix([*wiring.sorts, *bad_states])
    uses = Counter([*circuit.outputs, *(wire for gate in circuit.gates for wire in gate[1:])])
    outputs = set(circuit.outputs)
    terms: dict[str, Guard] = {}
    written: list[Guard] = []  # by wire
    sizes: list[int] = []

    def add(guard: Guard, size: int) -> None:
        wire = len(written)
        is_shared = uses[wire] > 1 and not isinstance(guard, Name) and guard not in (TRUE, FALSE)
        if is_shared or (size > _MOST_OPERANDS and wire not in outputs):
            name = f"{prefix}{len(terms) + 1}"
            terms[name], guard, size = guard, Name(name), 1
        written.append(guard)
        sizes.append(size)

    for guard in (FALSE, TRUE, *wiring.guards):
        add(guard, 1)
    for is_and, left, right in circuit.gates:
        # The later wire is usually the way so far, and reads best before the edge that extends it.
        operands = (left, right) if right < circuit.first_gate or not is_and else (right, left)
        add(_flattened(And if is_and else Or, (written[wire] for wire in operands)), sizes[left] + sizes[right])
    return Equations(terms, {state: written[wire] for state, wire in zip(bad_states, circuit.outputs, strict=True)})


def sum_of_products(paths: Iterable[Sequence[Edge]], wiring: Wiring) -> Guard:
    products = (_flattened(And, (wiring.guards[e.switch] for e in path if e.switch != ALWAYS)) for path in paths)
    return joined(Or, products)


def _flattened(kind: type[Junction], guards: Iterable[Guard]) -> Guard:
    return joined(kind, (each for guard in guards for each in (guard.operands if type(guard) is kind else [guard])))


def _unused_prefix(names: Collection[str]) -> str:
    prefix = "t"
    while any(re.fullmatch(rf"{prefix}\d+", name) for name in names):
        prefix += "t"
    return prefix
