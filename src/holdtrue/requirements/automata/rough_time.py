"""Time in a few ticks, so that a proof about hours need not count cycles.

A timer counts the ticks of a clock that ticks once in so many cycles, its grain. When the clocks tick, and when a timer
runs out within its margin of a tick, are left open as inputs of the circuit. Each real run is one way to make those
choices. So what no choice allows is impossible, and a controller that copes with every choice copes with real time.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from holdtrue.requirements.automata.circuit import OFF, ON, Circuit, Wire, Word
from holdtrue.requirements.automata.stopwatch import Stopwatch


class RoughTime:
    """The longest timer lasts about `precision` ticks. Those shorter than its grain get a finer clock, and so on."""

    def __init__(self, circuit: Circuit, timers: Iterable[int], precision: int) -> None:
        self.circuit = circuit
        self.choices: list[Wire] = []
        self.consistent: list[Wire] = []  # a real run has all of these on every step
        self.ticks: dict[int, Wire] = {}  # by grain; a real run has each again and again
        self.counters: list[Word] = []
        for length in sorted(timers, reverse=True):
            if all(length < grain for grain in self.ticks):
                grain = max(length // precision, 1)
                self.ticks[grain] = self.choice() if grain > 1 else ON

    def choice(self) -> Wire:
        self.choices.append(self.circuit.input())
        return self.choices[-1]


class RoughStopwatch(Stopwatch):
    """It has no count of cycles, and so nothing to leap."""

    def __init__(self, time: RoughTime, timers: Sequence[int]) -> None:
        super().__init__(time.circuit, (), ())
        self._by_length = {length: _Timer(time, length) for length in timers}

    def passed(self, steps: int) -> Wire:
        return self._by_length[steps].passed

    def run_while(self, running: Wire, restart: Wire = OFF) -> None:
        for timer in self._by_length.values():
            timer.run_while(running, restart)


class _Timer:
    def __init__(self, time: RoughTime, length: int) -> None:
        self._circuit = circuit = time.circuit
        grain = max(grain for grain in time.ticks if grain <= length)
        self._tick = time.ticks[grain]
        # After k ticks, more than (k - 1) * grain cycles have passed, and fewer than (k + 1) * grain.
        earliest, latest = length // grain, -(-(length - 1) // grain) + 1
        runs_out = time.choice() if earliest < latest else OFF
        self._done = circuit.latch()
        self._count = [circuit.latch() for _ in range(latest.bit_length())]
        time.counters.append(self._count)
        early = circuit.all(runs_out, circuit.at_least(self._count, earliest))
        self.passed = circuit.any(self._done, early, circuit.at_least(self._count, latest))
        # A clock whose grain is longer than the timer cannot tick twice before the timer runs out.
        self._has_seen = {tick: circuit.latch() for coarser, tick in time.ticks.items() if coarser > length}
        time.consistent += (-circuit.all(tick, seen, -self.passed) for tick, seen in self._has_seen.items())

    def run_while(self, running: Wire, restart: Wire) -> None:
        circuit = self._circuit
        circuit.feed(self._done, circuit.all(running, -restart, self.passed))
        counting = circuit.all(running, circuit.any(restart, -self.passed))
        kept = [circuit.all(bit, -restart) for bit in self._count]
        for bit, before, after in zip(self._count, kept, circuit.sum_and_one(kept, ()), strict=False):
            circuit.feed(bit, circuit.all(counting, circuit.choose(self._tick, after, before)))
        for tick, seen in self._has_seen.items():
            circuit.feed(seen, circuit.all(counting, circuit.any(tick, circuit.all(seen, -restart))))
