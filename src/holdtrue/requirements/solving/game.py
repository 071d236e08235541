"""Can a controller, which sees each step's inputs before it sets the outputs, keep the requirements for ever?

The plant may choose any inputs with which the assumptions can still be kept. The controller must keep them too,
or it could win by breaking one.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction

from msgspec import Struct

from holdtrue.core import Budget, Undecided
from holdtrue.requirements.automata.arithmetic import shown
from holdtrue.requirements.automata.circuit import OFF, ON, Wire
from holdtrue.requirements.automata.linear import Unknown
from holdtrue.requirements.automata.model import Model
from holdtrue.requirements.automata.rough_time import RoughTime
from holdtrue.requirements.language.formulas import Value
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.diagrams import Diagram, Diagrams, Scope, overlap, within_memory
from holdtrue.requirements.solving.fixpoints import System, diagrams_for

_EVENTUALLY = "an assumption promises a reaction at some time, and only its deadlines are decided against inputs"
NOT_LINEAR = "the answer hangs on the values of terms that are not linear"
_SHARE_FOR_ROUGH_TIME = 0.5


class Move(Struct, frozen=True):
    inputs: dict[str, Value]
    outputs: dict[str, Value] | None  # None on the last step, where none will do


def lost_game(model: Model, rows: Sequence[Requirement], assumed: Sequence[Requirement], budget: Budget) -> Game | None:
    """Return None if a controller exists."""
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
            is_tracked = all(model[row].lost == OFF for row in rows)
            if is_tracked and not model.opaque_terms([*rows, *assumed]):
                return None
            if not Game(model, rows, assumed, budget, surely=True).lost:
                return None
            if is_tracked:
                raise Undecided(NOT_LINEAR)
            model.refine(rows)
    return game


def terms_of_outputs(model: Model, rows: Sequence[Requirement]) -> list[str]:
    """Return the terms that are not linear and read this step's outputs. No controller can be built on those."""
    arithmetic, inputs = model.arithmetic, model.sheet.inputs or ()

    def is_output(unknown: Unknown) -> bool:
        return not (unknown.lag or unknown.name in inputs or unknown.name in arithmetic.applications)

    return [
        name for name in model.opaque_terms(rows) if any(map(is_output, arithmetic.unknowns_under([Unknown(name)])))
    ]


def _track_exactly(model: Model, assumed: Sequence[Requirement]) -> None:
    """What the assumptions leave the plant free to do must be known on each step."""
    while coarse := [row for row in assumed if model[row].lost != OFF]:
        model.refine(coarse)
    if any(model[row].fair != ON for row in assumed):
        raise Undecided(_EVENTUALLY)


class Game:
    """With `surely`, a win can be trusted, and without it a loss.

    So the choices of rough time are the plant's with `surely`, and otherwise the controller's, who may not stop time.
    So are the values of terms that are not linear.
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
        if surely and terms_of_outputs(model, [*rows, *assumed]):
            raise Undecided(NOT_LINEAR)
        diagrams = self._diagrams = diagrams_for(model, wires, budget, model.leap, [*counters, *time.counters])

        input_bits = {bit for name in self._signals if self._is_input(name) for bit in model.encoding.bits(name)}
        input_bits.update(time.choices if surely else ())
        self._inputs = [bit for bit in diagrams.inputs if bit in input_bits]
        self._outputs = [bit for bit in diagrams.inputs if bit not in input_bits]
        opaque = model.arithmetic.applications if surely else ()
        given = [name for name in diagrams.numbers if self._is_input(name) or name in opaque]
        self._plant = diagrams.scope(self._inputs, given)
        self._controller = diagrams.scope(self._outputs, (name for name in diagrams.numbers if name not in given))
        own = diagrams.scope((bit for bit in self._outputs if bit not in time.choices), self._controller.numbers)
        self._legal, plausible = _left_by_assumptions(diagrams, diagrams.all(promised), time, own, surely=surely)
        self._safe = plausible & diagrams.all(kept)

        self._holding_out = [diagrams.true]  # at n, the states from which the controller lasts n steps
        while diagrams.overlap(states := self._holding_out[-1], diagrams.start):
            if diagrams.equal(fewer := diagrams.simplified(states & self._can_take(diagrams.entering(states))), states):
                break
            self._holding_out.append(fewer)
        self.has_play = not (time.ticks or diagrams.overlap(states, diagrams.start))
        self.lost = not self._can_last(states, [diagrams[wire] for wire in recurring if wire != ON])
        if self.lost and not surely and model.opaque_terms(assumed):  # the plant may have made moves that it cannot
            raise Undecided(NOT_LINEAR)

    def play(self) -> Iterator[Move]:
        """Yield the plant's quickest win, against a controller that holds out longest. It needs `has_play`."""
        diagrams = self._diagrams
        state, numbers = diagrams.start, diagrams.start_numbers()
        earlier, chosen = list(numbers), dict.fromkeys(diagrams.inputs, False)
        for left in reversed(range(len(self._holding_out) - 1)):
            winning = state & self._unanswerable(diagrams.entering(self._holding_out[left]))
            step = state & diagrams.choose_numbers(self._plant, winning, numbers)
            step &= self._choose(self._inputs, step & winning, chosen)
            inputs, outputs = self._values(chosen, numbers, inputs=True), None
            if left:
                best = step & self._safe & diagrams.entering(self._holding_out[left - 1])
                step &= diagrams.choose_numbers(self._controller, best, numbers)
                step &= self._choose(self._outputs, step & best, chosen)
                outputs = self._values(chosen, numbers, inputs=False)
                state = diagrams.all(latch if overlap(step, feed) else -latch for latch, feed in diagrams.feeds.items())
                numbers = {unknown: numbers[Unknown(unknown.name, unknown.lag - 1)] for unknown in earlier}
            yield Move(inputs, outputs)

    def _is_input(self, signal: str) -> bool:
        return signal in (self._model.sheet.inputs or ())

    def _can_last(self, states: Diagram, recurring: Sequence[Diagram]) -> bool:
        """Tell whether the controller can stay in the safe `states`, with each of `recurring` again and again."""
        diagrams = self._diagrams
        while diagrams.overlap(states, diagrams.start):
            earlier = states
            for event in recurring:
                arriving = event & diagrams.entering(states)
                near = diagrams.false
                while not diagrams.equal(nearer := states & self._can_take(arriving | diagrams.entering(near)), near):
                    near = nearer
                states = near
            if diagrams.equal(states, earlier):
                return True
        return False

    def _can_take(self, steps: Diagram) -> Diagram:
        """Return the states in which the controller can safely take one of the `steps`, whatever the inputs."""
        return ~self._diagrams.some(self._plant, self._unanswerable(steps))

    def _unanswerable(self, steps: Diagram) -> Diagram:
        """Return the states and inputs for which no outputs make a safe one of the `steps`."""
        return self._legal & ~self._diagrams.some(self._controller, self._safe, steps)

    def _choose(self, bits: list[Wire], options: Diagram, chosen: dict[Wire, bool]) -> Diagram:
        """Update `chosen` to one of the `options`, changing few bits."""
        for bit in bits:
            if not overlap(options, self._diagrams[bit if chosen[bit] else -bit]):
                chosen[bit] = not chosen[bit]
            options &= self._diagrams[bit if chosen[bit] else -bit]
        return self._diagrams.all(bit if chosen[bit] else -bit for bit in bits)

    def _values(self, chosen: dict[Wire, bool], numbers: dict[Unknown, Fraction], *, inputs: bool) -> dict[str, Value]:
        encoding, domains = self._model.encoding, self._model.arithmetic.domains

        def value(name: str) -> Value:
            if name in encoding.numeric:
                return shown(numbers.get(Unknown(name), domains[name].nearest(Fraction(0))))
            return encoding.value(name, lambda bit: chosen.get(bit, False))

        return {name: value(name) for name in self._signals if self._is_input(name) == inputs}


def _left_by_assumptions(
    diagrams: Diagrams, promised: Diagram, time: RoughTime, outputs: Scope, *, surely: bool
) -> tuple[Diagram, Diagram]:
    """Return the plant's legal moves, and the steps that keep the assumptions and leave them a future.

    In rough time there may be a future for some choices only. With `surely`, the doubt goes against the controller.
    """
    consistent, is_choice = diagrams.all(time.consistent), set(time.choices).__contains__
    choices = diagrams.scope(filter(is_choice, diagrams.inputs))
    signals = diagrams.scope((bit for bit in diagrams.inputs if not is_choice(bit)), diagrams.numbers)

    def for_every_choice(steps: Diagram, free: Scope) -> Diagram:
        return ~diagrams.some(choices, consistent, ~diagrams.some(free, steps))

    certainly = perhaps = consistent & promised & diagrams.entering(System(diagrams, promised).lasting([]))
    while time.choices:
        certainly, earlier = certainly & diagrams.entering(for_every_choice(certainly, signals)), certainly
        if diagrams.equal(certainly, earlier):
            break
    return (diagrams.some(outputs, perhaps), certainly) if surely else (for_every_choice(certainly, outputs), perhaps)
