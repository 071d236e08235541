"""Equations as one circuit of `and` and `or` gates, so that what they have in common exists once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from holdtrue.core import Undecided

# Wires are numbered: the two constants, then the inputs, then the gates.
Wire: TypeAlias = int
Gate: TypeAlias = tuple[bool, Wire, Wire]  # whether it is an `and`, and its operands
OFF, ON, FIRST_INPUT = 0, 1, 2


@dataclass(frozen=True, slots=True)
class Circuit:
    input_count: int
    gates: Sequence[Gate]  # operands precede their gate, so one forward pass evaluates all
    outputs: Sequence[Wire]

    @property
    def first_gate(self) -> Wire:
        return FIRST_INPUT + self.input_count

    def evaluate(self, inputs: Iterable[Any], off: Any, on: Any) -> list[Any]:
        """On anything with a Boolean `&` and `|`. Never on probabilities: numbers lack the laws that shaped it."""
        wires = [off, on, *inputs]
        for is_and, left, right in self.gates:
            wires.append(wires[left] & wires[right] if is_and else wires[left] | wires[right])
        return [wires[output] for output in self.outputs]


class CircuitBuilder:
    """Raises Undecided rather than make more than `max_gates`."""

    def __init__(self, input_count: int, max_gates: int) -> None:
        self._input_count = input_count
        self._first_gate = FIRST_INPUT + input_count
        self._max_gates = max_gates
        self._wires: dict[Gate, Wire] = {}

    def both(self, left: Wire, right: Wire) -> Wire:
        left, right = (left, right) if left < right else (right, left)
        return OFF if left == OFF else right if left in (ON, right) else self._wire((True, left, right))

    def either(self, left: Wire, right: Wire) -> Wire:
        left, right = (left, right) if left < right else (right, left)
        return ON if left == ON else right if left in (OFF, right) else self._wire((False, left, right))

    def _wire(self, gate: Gate) -> Wire:
        wire = self._wires.setdefault(gate, self._first_gate + len(self._wires))
        if len(self._wires) > self._max_gates:
            raise Undecided(f"the equations need more than {self._max_gates:,} gates")
        return wire

    def build(self, outputs: Sequence[Wire]) -> Circuit:
        """Build only the gates that the outputs depend on."""
        used = set(outputs)
        for (_, left, right), wire in reversed(self._wires.items()):
            if wire in used:
                used.update((left, right))
        renumbered = {wire: wire for wire in range(self._first_gate)}
        gates = []
        for (is_and, left, right), wire in self._wires.items():
            if wire in used:
                renumbered[wire] = len(renumbered)
                gates.append((is_and, renumbered[left], renumbered[right]))
        return Circuit(self._input_count, gates, [renumbered[output] for output in outputs])
