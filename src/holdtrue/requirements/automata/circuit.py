"""A sequential Boolean circuit, which the SAT solver, the decision diagrams and the sampler all read."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from functools import reduce
from itertools import zip_longest
from operator import and_
from typing import TypeAlias

Wire: TypeAlias = int  # the number of a node, or its negative for the node's negation
Word: TypeAlias = Sequence[Wire]  # an unsigned number, least significant bit first

ON: Wire = 1
OFF: Wire = -1

_MOST_TABULATED = 16


class Circuit:
    """A node is an AND gate, a latch, or else an input. A gate's operands have lower numbers than the gate."""

    def __init__(self) -> None:
        self.gates: dict[int, tuple[Wire, ...]] = {ON: ()}
        self.latches: dict[int, Wire] = {}  # the value on the next step; all start false
        self._known: dict[tuple[Wire, ...], int] = {}
        self._last = ON

    def input(self) -> Wire:
        self._last += 1
        return self._last

    def latch(self) -> Wire:
        node = self.input()
        self.latches[node] = OFF
        return node

    def feed(self, latch: Wire, value: Wire) -> None:
        """`latch` may be OFF, in place of one that could never be set."""
        if latch != OFF:
            self.latches[latch] = value

    def all(self, *wires: Wire) -> Wire:
        operands = set(wires) - {ON}
        if OFF in operands or any(-wire in operands for wire in operands):
            return OFF
        if len(operands) < 2:
            return operands.pop() if operands else ON
        key = tuple(sorted(operands))
        if key not in self._known:
            self._known[key] = node = self.input()
            self.gates[node] = key
        return self._known[key]

    def any(self, *wires: Wire) -> Wire:
        return -self.all(*(-wire for wire in wires))

    def implies(self, condition: Wire, consequence: Wire) -> Wire:
        return -self.all(condition, -consequence)

    def choose(self, condition: Wire, then: Wire, otherwise: Wire) -> Wire:
        return self.any(self.all(condition, then), self.all(-condition, otherwise))

    def same(self, one: Wire, other: Wire) -> Wire:
        return self.choose(one, other, -other)

    def at_least(self, word: Word, bound: int) -> Wire:
        if bound >> len(word):
            return OFF
        result = ON
        for position, bit in enumerate(word):
            result = self.all(bit, result) if bound >> position & 1 else self.any(bit, result)
        return result

    def sum_and_one(self, one: Word, other: Word) -> Word:
        carry, total = ON, []
        for left, right in zip_longest(one, other, fillvalue=OFF):
            agree = self.same(left, right)
            total.append(self.same(agree, carry))
            carry = self.choose(agree, left, carry)
        return [*total, carry]

    def is_plainly_false(self, wire: Wire) -> bool:
        """Whether a small truth table shows it false, whatever the inputs and the latches are."""
        gates = [node for node in self.cone([wire], self.latches) if node in self.gates]
        leaves = {abs(wire), *(abs(operand) for gate in gates for operand in self.gates[gate])}.difference(gates)
        if len(leaves) > _MOST_TABULATED:
            return False
        every_row = (1 << (1 << len(leaves))) - 1
        columns = {leaf: every_row // ((1 << (1 << position)) + 1) for position, leaf in enumerate(leaves)}

        def column(wire: Wire) -> int:
            return columns[wire] if wire > 0 else every_row ^ columns[-wire]

        for gate in gates:
            columns[gate] = reduce(and_, map(column, self.gates[gate]), every_row)
        return not column(wire)

    def cone(self, wires: Iterable[Wire], known: Container[int] = ()) -> list[int]:
        """The nodes, ascending, on which the wires depend now or through latches, up to those already `known`."""
        found: set[int] = set()
        pending = list(wires)
        while pending:
            node = abs(pending.pop())
            if node not in found and node not in known:
                found.add(node)
                pending += (self.latches[node],) if node in self.latches else self.gates.get(node, ())
        return sorted(found)
