"""A binary counter of steps, so that an hour's timer costs a few bits.

A step of the circuit may stand for `leap` more steps with the same inputs. That is how a short run waits out a long
timer. The leap is faithful only if no timer runs out on the way.
"""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.requirements._automata.circuit import OFF, ON, Circuit, Wire, Word


class Stopwatch:
    """It stops at the longest of its `timers`. On a step with `restart` it reads zero."""

    def __init__(self, circuit: Circuit, timers: Sequence[int], restart: Wire = OFF) -> None:
        self._circuit = circuit
        self._timers = timers
        self._restart = restart
        self.bits = [circuit.latch() for _ in range(max(timers, default=0).bit_length())]
        self.may_leap = ON

    def passed(self, steps: int) -> Wire:
        return self._circuit.all(-self._restart, self._circuit.at_least(self.bits, steps))

    def run_while(self, running: Wire, leap: Word) -> None:
        """It is zero on the step after one on which it is not `running`."""
        if not self.bits:
            return
        circuit = self._circuit
        later = circuit.sum_and_one(self.bits, leap)
        stopped = circuit.at_least(self.bits, max(self._timers))
        for position, bit in enumerate(self.bits):
            counted = circuit.choose(stopped, bit, later[position])
            circuit.feed(bit, circuit.all(running, circuit.choose(self._restart, OFF if position else ON, counted)))
        uneventful = (circuit.any(self.passed(steps), -circuit.at_least(later, steps + 1)) for steps in self._timers)
        unchanged = (circuit.same(bit, circuit.latches[bit]) for bit in self.bits)
        counting = circuit.all(running, -self._restart)
        self.may_leap = circuit.choose(counting, circuit.all(*uneventful), circuit.all(*unchanged))
