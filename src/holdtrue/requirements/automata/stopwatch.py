"""A binary counter of steps, so that an hour's timer costs a few bits.

A step of the circuit may stand for `leap` more steps with the same inputs. That is how a short run waits out a long
timer. The leap is faithful only if no timer runs out on the way.
"""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.requirements.automata.circuit import OFF, ON, Circuit, Wire, Word


class Stopwatch:
    """It stops at the longest of its `timers`."""

    def __init__(self, circuit: Circuit, leap: Word, timers: Sequence[int]) -> None:
        self._circuit = circuit
        self._leap = leap
        self._timers = timers
        self.bits = [circuit.latch() for _ in range(max(timers, default=0).bit_length())]
        self.advancing = OFF
        self.may_leap = ON

    def passed(self, steps: int) -> Wire:
        return self._circuit.at_least(self.bits, steps)

    def run_while(self, running: Wire, restart: Wire = OFF) -> None:
        """It reads zero after a step on which it is not `running`, and one after a step with `restart`."""
        if not self.bits:
            return
        circuit = self._circuit
        later = circuit.sum_and_one(self.bits, self._leap)
        stopped = self.passed(max(self._timers))
        for position, bit in enumerate(self.bits):
            counted = circuit.choose(stopped, bit, later[position])
            circuit.feed(bit, circuit.all(running, circuit.choose(restart, OFF if position else ON, counted)))
        uneventful = (circuit.any(self.passed(steps), -circuit.at_least(later, steps + 1)) for steps in self._timers)
        unchanged = (circuit.same(bit, circuit.latches[bit]) for bit in self.bits)
        self.advancing = circuit.all(running, -restart, -stopped)
        self.may_leap = circuit.choose(self.advancing, circuit.all(*uneventful), circuit.all(*unchanged))
