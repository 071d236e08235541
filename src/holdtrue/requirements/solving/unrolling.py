"""The first steps of a circuit, in a SAT solver, or in Z3 if the circuit compares numbers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from pysat.solvers import Glucose4

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.circuit import Wire
from holdtrue.requirements.automata.model import Model

if TYPE_CHECKING:
    from holdtrue.requirements.solving.smt import Smt

_CONFLICTS_BETWEEN_CHECKS = 2000
_MOST_VARIABLES, _MOST_WITH_NUMBERS = 2_500_000, 400_000  # about 1 GB


class Unrolling:
    """Nodes are encoded when first asked for. Each has a variable for every step, and a latch has one more."""

    def __init__(self, model: Model, depth: int, budget: Budget) -> None:
        self.model, self.depth = model, depth
        self._circuit, self._bounds = model.circuit, model.arithmetic.bounds
        self._budget = budget
        self.numbers: Smt | None = None
        if self._bounds:
            from holdtrue.requirements.solving import smt

            self.numbers = smt.Smt(model.arithmetic, depth, budget)
        self._solver: Any = self.numbers or Glucose4()
        self._first_variable: dict[int, int] = {}
        self._variables = 0
        self.add = self._solver.add_clause

    def fresh(self, count: int = 1) -> int:
        """Return the first of so many new variables."""
        first, self._variables = self._variables + 1, self._variables + count
        if self.numbers:
            self.numbers.declare(range(first, first + count))
        return first

    def steps(self, wire: Wire) -> range:
        """Return the wire's literals, by step."""
        if abs(wire) not in self._first_variable:
            self._encode(self._circuit.cone([wire], self._first_variable))
        first, sign = self._first_variable[abs(wire)], 1 if wire > 0 else -1
        return range(sign * first, sign * (first + self.depth + (abs(wire) in self._circuit.latches)), sign)

    def solve(self, assumed: Sequence[int]) -> bool:
        while (answer := self.attempt(assumed)) is None:
            pass
        return answer

    def attempt(self, assumed: Sequence[int]) -> bool | None:
        """Return None if the answer does not come quickly."""
        self._budget.check()
        if self.numbers:
            return self.numbers.attempt(assumed)
        self._solver.conf_budget(_CONFLICTS_BETWEEN_CHECKS)
        # Unless it expects an interrupt, PySAT takes Ctrl-C for itself.
        answer: bool | None = self._solver.solve_limited(assumed, expect_interrupt=True)
        return answer

    def blamed(self) -> set[int]:
        """After a failure, return assumed literals that are enough to cause it."""
        return set(self._solver.get_core() or ())

    def minimal(self, fixed: Sequence[int], literals: Sequence[int]) -> list[int]:
        """Shrink `literals`, which contradict `fixed`, until there is none to spare. Later ones go first."""
        needed: list[int] = []
        candidates = list(literals)
        while candidates:
            tried = candidates.pop()
            if self.solve([*fixed, *needed, *candidates]):
                needed.insert(0, tried)
            else:
                candidates = list(filter(self.blamed().__contains__, candidates))
        return needed

    def solution(self) -> Callable[[int], bool]:
        """After a success, return the truth of each literal. A variable in no clause is false."""
        if self.numbers:
            return self.numbers.solution()
        values = self._solver.get_model()
        return lambda literal: values[abs(literal) - 1] == literal if abs(literal) <= len(values) else literal < 0

    def _encode(self, nodes: list[int]) -> None:
        if self._variables + len(nodes) * self.depth > (_MOST_WITH_NUMBERS if self.numbers else _MOST_VARIABLES):
            raise Undecided(f"a run would need more than {self.depth // 2} steps, which is too many to search")
        self._budget.check()
        add, gates, latches = self.add, self._circuit.gates, self._circuit.latches
        for node in nodes:
            self._first_variable[node] = self.fresh(self.depth + (node in latches))
        for node in nodes:
            if node in gates:
                for gate, *negated in zip(self.steps(node), *(self.steps(-wire) for wire in gates[node]), strict=False):
                    add([gate, *negated])
                    for operand in negated:
                        add((-gate, -operand))
            elif node in latches:
                start, *later = self.steps(node)
                add((-start,))
                for latch, value in zip(later, self.steps(latches[node]), strict=False):
                    add((latch, -value))
                    add((-latch, value))
            elif self.numbers and node in self._bounds:
                self.numbers.tie(self.steps(node), self._bounds[node])
