"""Thousands of short random runs at once, one in each bit of an integer.

They settle nearly all questions about one or two requirements whose answer is "such a run exists".
"""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence

from msgspec import Struct

from holdtrue.requirements.automata.circuit import ON, Wire
from holdtrue.requirements.automata.model import Automaton, Model
from holdtrue.requirements.language.sheet import Requirement
from holdtrue.requirements.solving.number_samples import NumberSamples

_RUNS = 4096
_ALL = (1 << _RUNS) - 1
_RANDOM_STEPS = 3  # the values of the last are then held for ever
_MOST_ATTEMPTS = 400
_REPAIRS = 25
_FEW = 256


class _Outcome(Struct, frozen=True):
    """Sets of runs. A run that has not come to rest in time may be in neither of the first two."""

    satisfied: int
    violated: int
    triggered: list[int]  # by step


class Samples:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._random = random.Random(0)
        self._inputs: dict[Wire, list[int]] = {}
        self._numbers = NumberSamples(model.arithmetic, _RUNS, _RANDOM_STEPS)
        allowed = self._obey_assumptions()
        outcomes = {row: self._simulate(model[row]) for row in model.sheet.requirements}
        self._satisfied = {row: outcome.satisfied & allowed for row, outcome in outcomes.items()}
        self._violated = {row: outcome.violated & allowed for row, outcome in outcomes.items()}
        self._triggered = {
            row: sum((runs & self._satisfied[row]) << (step * _RUNS) for step, runs in enumerate(outcome.triggered))
            for row, outcome in outcomes.items()
        }

    def trigger(self, row: Requirement) -> bool:
        """Tell whether some run satisfies the row and triggers it."""
        return bool(self._triggered[row])

    def never_together(self, rows: Sequence[Requirement]) -> Iterator[tuple[Requirement, Requirement]]:
        """Yield the pairs that no run satisfies and triggers on one step."""
        runs = [self._triggered[row] for row in rows]
        return ((rows[one], rows[other]) for one, other in _disjoint(runs, runs, only_later=True))

    def trigger_under(self, row: Requirement, other: Requirement) -> bool:
        """Tell whether some run satisfies both, and triggers the first."""
        return any(self._triggered[row] >> (step * _RUNS) & self._satisfied[other] for step in range(_RANDOM_STEPS))

    def violate(self, row: Requirement) -> bool:
        return bool(self._violated[row])

    def never_apart(self, rows: Sequence[Requirement]) -> Iterator[tuple[Requirement, Requirement]]:
        """Yield the pairs of which no run satisfies the first and violates the second."""
        pairs = _disjoint(
            [self._satisfied[row] for row in rows], [self._violated[row] for row in rows], only_later=False
        )
        return ((rows[one], rows[other]) for one, other in pairs if one != other)

    def _obey_assumptions(self) -> int:
        """Few random runs obey many assumptions, so draw the signals of each broken one again (Moser and Tardos)."""
        model = self._model
        for _ in range(_REPAIRS):
            for row in model.sheet.assumptions:
                broken = _ALL ^ self._simulate(model[row]).satisfied
                for bit in (bit for signal in row.signals for bit in model.encoding.bits(signal)):
                    self._inputs[bit] = [runs ^ (broken & self._random.getrandbits(_RUNS)) for runs in self._drawn(bit)]
                if broken and model.arithmetic.bounds:
                    self._numbers.draw_again(model.circuit.cone([model[row].ok]), broken)
        allowed = _ALL
        for row in model.sheet.assumptions:
            allowed &= self._simulate(model[row]).satisfied
        return allowed

    def _drawn(self, bit: Wire) -> list[int]:
        if bit not in self._inputs:
            self._inputs[bit] = [self._random.getrandbits(_RUNS) for _ in range(_RANDOM_STEPS)]
        return self._inputs[bit]

    def _simulate(self, automaton: Automaton) -> _Outcome:
        circuit = self._model.circuit
        may_leap = automaton.may_leap if automaton.stopwatches else ON
        nodes = circuit.cone([automaton.trigger, automaton.ok, automaton.fair, automaton.lost, may_leap])
        if not self._numbers.cover(nodes):
            return _Outcome(0, 0, [])
        state = {node: 0 for node in nodes if node in circuit.latches}
        failed = lost = resting = fair = leap = step = 0
        triggered: list[int] = []
        for _ in range(_MOST_ATTEMPTS):
            values = self._evaluate(nodes, state, step, leap)
            if leap and values[may_leap] != _ALL:
                leap //= 2
                continue
            failed |= values[-automaton.ok]
            lost |= values[automaton.lost]
            fair, resting = values[automaton.fair], _ALL
            for latch, runs in state.items():
                state[latch] = values[circuit.latches[latch]]
                resting &= ~(runs ^ state[latch])
            step += 1
            if step <= _RANDOM_STEPS + self._numbers.furthest:
                triggered += [values[automaton.trigger]] * (step <= _RANDOM_STEPS)
            elif resting | failed == _ALL:
                break
            elif automaton.stopwatches:
                leap = (2 * leap + 1) % (1 << len(self._model.leap))
        return _Outcome(resting & fair & ~(failed | lost), failed | (resting & ~fair), triggered)

    def _evaluate(self, nodes: list[int], state: dict[int, int], step: int, leap: int) -> dict[Wire, int]:
        gates, bounds = self._model.circuit.gates, self._model.arithmetic.bounds
        given = state | {bit: _ALL * (leap >> position & 1) for position, bit in enumerate(self._model.leap)}
        values: dict[Wire, int] = {}
        for node in nodes:
            if node in gates:
                runs = _ALL
                for wire in gates[node]:
                    runs &= values[wire]
            elif node in given:
                runs = given[node]
            else:
                by_step = self._numbers.truths(node) if node in bounds else self._drawn(node)
                runs = by_step[min(step, len(by_step) - 1)]
            values[node], values[-node] = runs, _ALL ^ runs
        return values


def _disjoint(firsts: list[int], seconds: list[int], *, only_later: bool) -> Iterator[tuple[int, int]]:
    """Yield the indices of the sets that have no run in common. A few runs of each step rule out nearly all pairs."""
    few = [_few_of(runs) for runs in seconds]
    for one, runs in enumerate(firsts):
        own, start = _few_of(runs), (one + 1) * only_later
        others = [other for other in range(start, len(few)) if not own & few[other]]
        yield from ((one, other) for other in others if not runs & seconds[other])


def _few_of(runs: int) -> int:
    return sum((runs >> (step * _RUNS) & ((1 << _FEW) - 1)) << (step * _FEW) for step in range(_RANDOM_STEPS))
