"""A breadth-first exploration of one slice, for all monitored values at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

from holdtrue.core import Limit
from holdtrue.reach.charts.chart import State, Transition
from holdtrue.reach.charts.execution import Unfollowed
from holdtrue.reach.charts.expressions import Variable
from holdtrue.reach.charts.stepping import Situation, Step, Stepper
from holdtrue.reach.model.model import Part

STEPS = Limit("HOLDTRUE_MAX_STEPS", 100_000, "steps to explore")
# A step counts once more for so many active states or guards, since it takes that much longer.
_STATES_PER_STEP, _TESTS_PER_STEP = 12, 3
ENTRY = -1  # the source of the moves that start the machine
BEYOND = -2  # the target of those that were not followed


class Move(NamedTuple):
    source: int
    target: int
    parts: tuple[Part, ...] = ()
    guesses: tuple[str, ...] = ()
    taken: tuple[Transition, ...] = ()
    event: str | None = None
    later_guesses: tuple[str, ...] = ()  # of its actions, which cannot change the states that it enters


@dataclass(slots=True)
class Exploration:
    stepper: Stepper
    budget: int  # runs of a step that are left
    sought: Sequence[frozenset[State]] = ()  # the bad combinations that have not yet been seen
    situations: list[Situation] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    doubt: str | None = None  # why some moves were not followed
    _numbers: dict[Situation, int] = field(default_factory=dict)
    _waiting: list[tuple[int, int, int]] = field(default_factory=list)
    _sightings: Counter[State] = field(default_factory=Counter)
    _from_start: int | None = None  # how many situations follow from the machine's own start

    def enter(self, targets: Sequence[State] | None) -> list[Move]:
        """Explore all that follows a start at `targets`, and return the moves that make that start."""
        moves = self._moves(ENTRY, self.stepper.starts(targets))
        self._explore()
        return moves

    def resume(self, states: Sequence[State]) -> list[Move]:
        """Start wherever the machine can be while these states are active, with the variables as monitored."""
        scope = self.stepper.scope
        wanted = {next(each for each in state.lineage() if self._is_shown(each)) for state in states}
        self._from_start = self._from_start or len(self.situations)
        matches = [each for each in self.situations[: self._from_start] if wanted <= each.active]
        if not matches and not self.doubt:
            entered = [move.target for move in self.enter(states) if move.target != BEYOND]
            matches = [self.situations[number] for number in entered]
        starts: dict[Situation, None] = {}
        for match in matches:
            known = zip(scope.variables, match.memory.values, strict=True)
            values = tuple(Variable(name) if scope.inputs.is_given(name) else value for name, value in known)
            starts[match._replace(memory=match.memory._replace(values=values))] = None
        # What the machine still has to do on arriving is no guess, but which of several pasts it has is one.
        pasts = {(each.active, each.histories, each.memory._replace(queue=())) for each in starts}
        guesses = ("where the machine is, and what it remembers, beyond the state that was given",) * (len(pasts) > 1)
        moves = [Move(ENTRY, self._number(start), guesses=guesses) for start in starts]
        moves += [Move(ENTRY, BEYOND)] if self.doubt else []
        self._explore()
        return moves

    def _is_shown(self, state: State) -> bool:
        return state.parent is None or state.parent.region in self.stepper.scope.regions

    def _explore(self) -> None:
        while self._waiting:
            *_, number = heappop(self._waiting)
            if self.budget > 0:
                self.moves += self._moves(number, self.stepper.steps(self.situations[number]))
            else:
                self.moves.append(self._give_up(number))

    def _moves(self, source: int, steps: Iterable[Step]) -> list[Move]:
        moves: dict[Move, None] = {}
        for step in steps:
            self.budget -= 1 + len(step.active) // _STATES_PER_STEP + step.tests // _TESTS_PER_STEP
            if isinstance(step.failure, Unfollowed):
                self.doubt = self.doubt or str(step.failure)
                moves[Move(source, BEYOND, tuple(step.parts))] = None
            elif step.failure is None:
                early, late = tuple(step.guesses[: step.early_guesses]), tuple(step.guesses[step.early_guesses :])
                target = self._number(step.after())
                moves[Move(source, target, tuple(step.parts), early, tuple(step.taken), step.event, late)] = None
            if self.budget < 0:
                return [*moves, self._give_up(source)]
        return list(moves)

    def _give_up(self, source: int) -> Move:
        self.doubt = f"the statechart has more than {STEPS.value:,} {STEPS.unit} ({STEPS.variable})"
        return Move(source, BEYOND)

    def _number(self, situation: Situation) -> int:
        """So that a limit cuts off the least, what is nearest to a combination goes first, and then what is new."""
        if (number := self._numbers.setdefault(situation, len(self.situations))) == len(self.situations):
            self.situations.append(situation)
            self._sightings.update(situation.active)
            rarity = min(map(self._sightings.__getitem__, situation.active))
            self.sought = [states for states in self.sought if not states <= situation.active]
            nearness = max((len(states & situation.active) for states in self.sought), default=0)
            heappush(self._waiting, (-nearness, rarity, number))
        return number
