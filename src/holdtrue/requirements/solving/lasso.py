"""Runs that end in a loop, and so go on for ever."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from holdtrue.core import Budget
from holdtrue.requirements.automata.arithmetic import shown
from holdtrue.requirements.automata.circuit import ON, Wire
from holdtrue.requirements.automata.model import Automaton, Model, Target
from holdtrue.requirements.language.formulas import Value
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.unrolling import Unrolling

if TYPE_CHECKING:
    from holdtrue.requirements.solving.smt import Solution


class Stretch(Struct, frozen=True):
    steps: int
    values: Mapping[str, Value]


class Lasso(Unrolling):
    """Each automaton and each target has a literal that switches it on."""

    def __init__(self, model: Model, depth: int, budget: Budget) -> None:
        super().__init__(model, depth, budget)
        self._obeying: dict[Automaton, int] = {}
        self._reaching: dict[Target, int] = {}
        self._watched: set[Automaton] = set()
        self.returns_to = [self.fresh() for _ in range(depth)]
        self.add(self.returns_to)
        self._in_loop = [self.fresh() for _ in range(depth)]
        for step, in_loop in enumerate(self._in_loop):
            self.add([-in_loop, self.returns_to[step], *self._in_loop[step - 1 : step]])
        if self.numbers and model.reads_earlier_numbers:
            for earlier, in_loop in (*zip(self.returns_to, self._in_loop, strict=True), *pairwise(self._in_loop)):
                self.add((-earlier, in_loop))
            self.numbers.close_loop(self.returns_to, self._in_loop)

    def run(self) -> Run:
        """After a success, return the run. Raises `Undecided` if it cannot be given true values."""
        if self.numbers:
            solution = self.numbers.true_solution()
            return Run(self, solution, solution)
        return Run(self, self.solution(), None)

    def obeying(self, automaton: Automaton) -> int:
        if automaton not in self._obeying:
            self._obeying[automaton] = switch = self.fresh()
            self._watch(automaton)
            for literal in self.steps(self._circuit.all(automaton.ok, -automaton.lost)):
                self.add((-switch, literal))
            for latch in automaton.latches:
                *earlier, last = self.steps(latch)
                for returns, then in zip(self.returns_to, earlier, strict=True):
                    self.add((-switch, -returns, last, -then))
                    self.add((-switch, -returns, -last, then))
            if automaton.fair != ON:
                self.add([-switch, *self._in_the_loop(automaton.fair)])
        return self._obeying[automaton]

    def reaching(self, target: Target) -> int:
        if target not in self._reaching:
            self._reaching[target] = switch = self.fresh()
            self.add([-switch, *self.steps(target.surely)[: self.depth]])
            for automaton in target.watched:
                self._watch(automaton)
            for automaton in target.obeyed:
                self.add((-switch, self.obeying(automaton)))
        return self._reaching[target]

    def _watch(self, automaton: Automaton) -> None:
        if automaton.may_leap != ON and automaton not in self._watched:
            self._watched.add(automaton)
            for literal in self.steps(automaton.may_leap):
                self.add((literal,))

    def _in_the_loop(self, wire: Wire) -> Iterable[int]:
        for in_loop, literal in zip(self._in_loop, self.steps(wire), strict=False):
            both = self.fresh()
            self.add((-both, in_loop))
            self.add((-both, literal))
            yield both


@dataclass(frozen=True, eq=False)
class Run:
    """A solution of a lasso. It is only spelled out on demand."""

    _lasso: Lasso
    _is_true: Callable[[int], bool]
    _numbers: Solution | None

    def meets(self, target: Target) -> bool:
        return not target.obeyed and any(map(self._is_true, self._lasso.steps(target.surely)[: self._lasso.depth]))

    def triggering(self, row: Requirement) -> int:
        """Return the first of the `stretches` that triggers the row."""
        return [*map(self._is_true, self._lasso.steps(self._lasso.model[row].trigger))].index(True)

    @property
    def loop_start(self) -> int:
        """After the last of the `stretches`, the run goes on with this one."""
        return [*map(self._is_true, self._lasso.returns_to)].index(True)

    @property
    def drift(self) -> dict[str, int | float]:
        """What each turn of the loop adds to the signals that do not simply repeat."""
        model, numbers = self._lasso.model, self._numbers
        names = model.encoding.numeric if model.reads_earlier_numbers else ()
        return {name: shown(drift) for name in names if numbers and (drift := numbers.drift(name))}

    @cached_property
    def stretches(self) -> list[Stretch]:
        return [self._stretch(step) for step in range(self._lasso.depth)]

    def _stretch(self, step: int) -> Stretch:
        model = self._lasso.model

        def is_set(wire: Wire) -> bool:
            return self._is_true(self._lasso.steps(wire)[step])

        leap = sum(is_set(bit) << position for position, bit in enumerate(model.leap))

        def value(name: str) -> Value:
            if self._numbers and name in model.encoding.numeric:
                return shown(self._numbers.value(name, step))
            return model.encoding.value(name, is_set)

        return Stretch(1 + leap, {name: value(name) for name in model.sheet.signals})
