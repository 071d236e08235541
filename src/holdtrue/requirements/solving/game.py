"""Can a controller, which sees each step's inputs before it sets the outputs, keep the requirements for ever?

The plant may choose any inputs with which the assumptions can still be kept. The controller must keep them too,
or it could win by breaking one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.circuit import OFF, ON, Wire
from holdtrue.requirements.automata.model import Model
from holdtrue.requirements.automata.rough_time import RoughTime
from holdtrue.requirements.language.formulas import Value
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.diagrams import Diagram, Diagrams, overlap, within_memory
from holdtrue.requirements.solving.fixpoints import System

_EVENTUALLY = "an assumption promises a reaction at some time, and only its deadlines are decided against inputs"
_SHARE_FOR_ROUGH_TIME = 0.5


@dataclass(frozen=True, slots=True)
class Move:
    inputs: dict[str, Value]
    outputs: dict[str, Value] | None  # None on the last step, where none will do


def lost_game(model: Model, rows: Sequence[Requirement], assumed: Sequence[Requirement], budget: Budget) -> Game | None:
    """None if a controller exists."""
    part = budget.part(_SHARE_FOR_ROUGH_TIME)
    with suppress(Undecided), within_memory():
        for rough in model.rough_models([*rows, *assumed]):
            _track_exactly(rough, assumed)
            if not Game(rough, rows, assumed, part, surely=True).lost:
                return None
            if (game := Game(rough, rows, assumed, part, surely=False)).lost:
                return game
    return lost_in_cycles(model, rows, assumed, budget)


def lost_in_cycles(
    model: Model, rows: Sequence[Requirement], assumed: Sequence[Requirement], budget: Budget
) -> Game | None:
    _track_exactly(model, assumed)
    with within_memory():
        while not (game := Game(model, rows, assumed, budget, surely=False)).lost:
            if all(model[row].lost == OFF for row in rows) or not Game(model, rows, assumed, budget, surely=True).lost:
                return None
            model.refine(rows)
    return game


def _track_exactly(model: Model, assumed: Sequence[Requirement]) -> None:
    """What the assumptions leave the plant free to do must be known on each step."""
    while coarse := [row for row in assumed if model[row].lost != OFF]:
        model.refine(coarse)
    if any(model[row].fair != ON for row in assumed):
        raise Undecided(_EVENTUALLY)


class Game:
    """With `surely`, a win can be trusted, and without it a loss.

    So the choices of rough time are the plant's with `surely`, and otherwise the controller's, who may not stop time.
    """

    def __init__(
        self, model: Model, rows: Sequence[Requirement], assumed: Sequence[Requirement], budget: Budget, *, surely: bool
    ) -> None:
        self.rows, self.assumed = rows, assumed
        self._model = model
        self._signals = list(dict.fromkeys(signal for row in (*rows, *assumed) for signal in row.signals))
        automata, assumptions, time = model.automata(rows), model.automata(assumed), model.time
        kept = [automaton.ok for automaton in automata] + [
            automaton.spares_the_lost for automaton in automata if surely
        ]
        promised = [automaton.ok for automaton in assumptions]
        counters = [counter for automaton in (*automata, *assumptions) for counter in automaton.counters]
        recurring = [automaton.fair for automaton in automata] + [tick for tick in time.ticks.values() if not surely]
        wires = [*kept, *promised, *recurring, *time.consistent]
        diagrams = Diagrams(model.circuit, wires, budget, held_low=model.leap, counters=[*counters, *time.counters])
        self._diagrams = diagrams

        input_bits = {bit for name in self._signals if self._is_input(name) for bit in model.encoding.bits(name)}
        input_bits.update(time.choices if surely else ())
        self._inputs = [bit for bit in diagrams.inputs if bit in input_bits]
        self._outputs = [bit for bit in diagrams.inputs if bit not in input_bits]
        self._input_set, self._output_set = diagrams.all(self._inputs), diagrams.all(self._outputs)
        self._legal, plausible = _left_by_assumptions(
            diagrams, diagrams.all(promised), time, self._outputs, surely=surely
        )
        self._safe = plausible & diagrams.all(kept)

        self._holding_out = [diagrams.true]  # at n, the states from which the controller lasts n steps
        while overlap(states := self._holding_out[-1], diagrams.start):
            if (fewer := states & self._can_take(diagrams.entering(states))) == states:
                break
            self._holding_out.append(fewer)
        self.has_play = not (time.ticks or overlap(states, diagrams.start))
        self.lost = not self._can_last(states, [diagrams[wire] for wire in recurring if wire != ON])

    def play(self) -> Iterator[Move]:
        """The plant's quickest win, against a controller that holds out as long as any can. It needs `has_play`."""
        diagrams = self._diagrams
        state = diagrams.start
        chosen = dict.fromkeys(diagrams.inputs, False)
        for left in reversed(range(len(self._holding_out) - 1)):
            unanswerable = self._unanswerable(diagrams.entering(self._holding_out[left]))
            step = state & self._choose(self._inputs, state & unanswerable, chosen)
            if left:
                best = step & self._safe & diagrams.entering(self._holding_out[left - 1])
                step &= self._choose(self._outputs, best, chosen)
                state = diagrams.all(latch if overlap(step, feed) else -latch for latch, feed in diagrams.feeds.items())
            yield Move(self._values(chosen, inputs=True), self._values(chosen, inputs=False) if left else None)

    def _is_input(self, signal: str) -> bool:
        return signal in (self._model.sheet.inputs or ())

    def _can_last(self, states: Diagram, recurring: Sequence[Diagram]) -> bool:
        """Whether the controller can stay in the safe `states`, and bring about each of `recurring` again and again."""
        diagrams, earlier = self._diagrams, None
        while states != earlier and overlap(states, diagrams.start):
            earlier = states
            for event in recurring:
                arriving = event & diagrams.entering(states)
                near = diagrams.false
                while (nearer := states & self._can_take(arriving | diagrams.entering(near))) != near:
                    near = nearer
                states = near
        return overlap(states, diagrams.start)

    def _can_take(self, steps: Diagram) -> Diagram:
        """The states in which the controller can safely take one of the `steps`, whatever the inputs."""
        return ~self._unanswerable(steps).exists(self._input_set)

    def _unanswerable(self, steps: Diagram) -> Diagram:
        """The states and inputs for which no outputs make a safe one of the `steps`."""
        return self._legal & ~self._diagrams.some(self._output_set, self._safe, steps)

    def _choose(self, bits: list[Wire], options: Diagram, chosen: dict[Wire, bool]) -> Diagram:
        """Update `chosen` to one of the `options`, changing few bits."""
        for bit in bits:
            if not overlap(options, self._diagrams[bit if chosen[bit] else -bit]):
                chosen[bit] = not chosen[bit]
            options &= self._diagrams[bit if chosen[bit] else -bit]
        return self._diagrams.all(bit if chosen[bit] else -bit for bit in bits)

    def _values(self, chosen: dict[Wire, bool], *, inputs: bool) -> dict[str, Value]:
        names = (name for name in self._signals if self._is_input(name) == inputs)
        return {name: self._model.encoding.value(name, lambda bit: chosen.get(bit, False)) for name in names}


def _left_by_assumptions(
    diagrams: Diagrams, promised: Diagram, time: RoughTime, outputs: Sequence[Wire], *, surely: bool
) -> tuple[Diagram, Diagram]:
    """The plant's legal moves, and the steps that keep the assumptions and leave them a future.

    In rough time there may be a future for some choices only. With `surely`, the doubt goes against the controller.
    """
    consistent, is_choice = diagrams.all(time.consistent), set(time.choices).__contains__
    choices, signals = (
        diagrams.all(bit for bit in diagrams.inputs if is_choice(bit) == wanted) for wanted in (True, False)
    )

    def for_every_choice(steps: Diagram, free: Diagram) -> Diagram:
        return ~diagrams.some(choices, consistent, ~steps.exists(free))

    perhaps = consistent & promised & diagrams.entering(System(diagrams, promised).lasting([]))
    certainly, earlier = perhaps, None
    while time.choices and certainly != earlier:
        certainly, earlier = certainly & diagrams.entering(for_every_choice(certainly, signals)), certainly
    output_set = diagrams.all(bit for bit in outputs if not is_choice(bit))
    return (perhaps.exists(output_set), certainly) if surely else (for_every_choice(certainly, output_set), perhaps)
