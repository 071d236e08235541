"""Wires as binary decision diagrams over the latches and inputs of one step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from functools import cache, reduce
from operator import and_
from typing import NamedTuple, TypeAlias

from oxidd.bcdd import BCDDFunction, BCDDManager
from oxidd.util import BooleanOperator, DDMemoryError

from holdtrue.core import Budget, Undecided, shrink_stack
from holdtrue.requirements.automata.circuit import Circuit, Wire, Word
from holdtrue.requirements.automata.linear import Unknown

Diagram: TypeAlias = BCDDFunction

_MOST_NODES = 1 << 23
_CACHE_ENTRIES = 1 << 21
_LARGEST_OPERAND = 200_000  # an operation cannot be interrupted, and on a larger diagram it can take minutes
_MOST_INTERLEAVED = 6
_TOO_LARGE = "a decision diagram grew too large"


@cache
def _manager() -> BCDDManager:
    """One serves all questions, for making it takes longer than most of them. Each numbers the variables anew."""
    shrink_stack()
    return BCDDManager(_MOST_NODES, _CACHE_ENTRIES, 1)


@contextmanager
def within_memory() -> Iterator[None]:
    try:
        yield
    except DDMemoryError:
        raise Undecided(_TOO_LARGE) from None


class Scope(NamedTuple):
    """What one side chooses on a step."""

    bits: Diagram
    numbers: Sequence[str] = ()


class Diagrams:
    """The `wires` and all that they depend on, as diagrams. Inputs that are `held_low` are false."""

    numbers: Sequence[str] = ()  # the numeric unknowns, which only a subclass has

    def __init__(
        self,
        circuit: Circuit,
        wires: Iterable[Wire],
        budget: Budget,
        *,
        held_low: Word = (),
        counters: Sequence[Word] = (),
    ) -> None:
        self._manager = manager = _manager()
        self._budget = budget
        self.true, self.false = manager.true(), manager.false()
        self._of = dict.fromkeys(held_low, self.false)
        cone = circuit.cone(wires, self._of)
        variables = _ordered([node for node in cone if node not in circuit.gates], counters)
        if (missing := len(variables) - manager.num_vars()) > 0:
            manager.add_vars(missing)
        self._numbers = {node: number for number, node in enumerate(variables)}
        self._of |= {node: manager.var(number) for node, number in self._numbers.items()}
        self.checkpoint()
        for node in cone:
            if node in circuit.gates:
                self._of[node] = self.all(circuit.gates[node])
        self.inputs = [node for node in variables if node not in circuit.latches]
        self.feeds = {node: self[circuit.latches[node]] for node in variables if node in circuit.latches}
        self._step = BCDDFunction.make_substitution((self._numbers[node], feed) for node, feed in self.feeds.items())
        self.start = self.all(-latch for latch in self.feeds)

    def __getitem__(self, wire: Wire) -> Diagram:
        return self._of[wire] if wire > 0 else ~self._of[-wire]

    def all(self, wires: Iterable[Wire]) -> Diagram:
        # From the bottom variable up, so that each operand only adds to the top.
        return reduce(and_, map(self.__getitem__, sorted(wires, key=abs, reverse=True)), self.true)

    def scope(self, bits: Iterable[Wire], numbers: Iterable[str] = ()) -> Scope:
        return Scope(self.all(bits), list(numbers))

    def entering(self, states: Diagram) -> Diagram:
        """Return the steps, each a state and inputs, that lead into `states`."""
        return self._substituted(states, [])

    def _substituted(self, states: Diagram, more: list[tuple[int, Diagram]]) -> Diagram:
        self.checkpoint()
        states = _bounded(states)
        if more:
            feeds = ((self._numbers[node], feed) for node, feed in self.feeds.items())
            return states.substitute(BCDDFunction.make_substitution([*feeds, *more]))
        return states.substitute(self._step) if self.feeds else states

    def some(self, scope: Scope, one: Diagram, other: Diagram | None = None) -> Diagram:
        """Return where some choice within the scope makes both true."""
        if other is None:
            return one.exists(scope.bits)
        return _bounded(one).apply_exists(BooleanOperator.AND, _bounded(other), scope.bits)

    def overlap(self, one: Diagram, other: Diagram) -> bool:
        return overlap(one, other)

    def equal(self, one: Diagram, other: Diagram) -> bool:
        return one == other

    def simplified(self, diagram: Diagram) -> Diagram:
        return diagram

    def start_numbers(self) -> dict[Unknown, Fraction]:
        """Return values for the steps before the first."""
        return {}

    def choose_numbers(self, scope: Scope, options: Diagram, known: dict[Unknown, Fraction]) -> Diagram:
        """Add numbers for the scope to those `known`, so that some option is left. Return what all these decide."""
        return self.true

    def checkpoint(self) -> None:
        self._budget.check()
        if self._manager.approx_num_inner_nodes() > _MOST_NODES // 2:
            self._manager.gc()


def overlap(one: Diagram, other: Diagram) -> bool:
    return (one & other).satisfiable()


def _bounded(diagram: Diagram) -> Diagram:
    if diagram.node_count() > _LARGEST_OPERAND:
        raise Undecided(_TOO_LARGE)
    return diagram


def _ordered(nodes: list[int], counters: Sequence[Word]) -> list[int]:
    """Comparing counters is cheap if their bits alternate, highest first, but then many unrelated ones multiply."""
    if len(counters) > _MOST_INTERLEAVED:
        return nodes
    weights = {bit: position for counter in counters for position, bit in enumerate(counter)}
    return sorted(nodes, key=lambda node: (node in weights, -weights.get(node, 0)))
