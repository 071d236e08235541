"""What one step does to an activation, which starts on a step with the trigger.

It first awaits the final, and then the reaction. Activations that no timer tells apart can share a latch.
"""

from __future__ import annotations

from typing import NamedTuple

from msgspec import Struct

from holdtrue.requirements.automata.circuit import OFF, ON, Wire, Word
from holdtrue.requirements.automata.encoding import Clock, Encoding, stopped_at
from holdtrue.requirements.automata.stopwatch import Stopwatch
from holdtrue.requirements.language.formulas import FALSE, TRUE, timers
from holdtrue.requirements.language.sheet import Requirement


class Tracking(Struct, frozen=True):
    """What a circuit that remembers a requirement's activations says of each step."""

    ok: Wire  # no activation fails
    reaches_final: Wire
    owing: Wire  # after this step, one is still owed what a strong until promises
    lost: Wire = OFF  # an activation is left untracked, and could fail while the tracked ones do not
    overlap: Wire = OFF  # an activation is left untracked before its final
    stopwatches: tuple[Stopwatch, ...] = ()
    queues: tuple[Word, ...] = ()  # latches by age


class Progress(NamedTuple):
    ok: Wire
    stays: Wire
    moves_on: Wire = OFF


class Activations:
    def __init__(self, encoding: Encoding, row: Requirement, trigger: Wire, *, handover: bool) -> None:
        self.circuit, self.wire = encoding.circuit, encoding.wire
        self.row = row
        self.trigger = trigger
        self._handover = handover
        self._may_await_reaction = row.final != FALSE and TRUE not in (row.delay, row.reaction)

    def latch_for_final(self) -> Wire:
        return OFF if self.row.final == TRUE else self.circuit.latch()

    def latch_for_reaction(self) -> Wire:
        return self.circuit.latch() if self._may_await_reaction else OFF

    def await_final(self, present: Wire, age: Clock) -> Progress:
        row, circuit = self.row, self.circuit
        active, final = circuit.all(present, -self.wire(row.release, age)), self.wire(row.final, age)
        stays = circuit.all(active, -final)
        return Progress(circuit.implies(stays, self.wire(row.invariant, age)), stays, circuit.all(active, final))

    def await_reaction(self, present: Wire, age: Clock, delay: Clock) -> Progress:
        row, circuit = self.row, self.circuit
        active = circuit.all(present, -self.wire(row.release, age))
        stays = circuit.all(active, -self.wire(row.reaction, delay))
        holds = circuit.implies(stays if self._handover else active, self.wire(row.invariant, age))
        ok = circuit.all(holds, circuit.implies(stays, -self.wire(row.delay, delay)))
        return Progress(ok, stays if self._may_await_reaction else OFF)

    def spares_the_lost(self, lost: Wire) -> Wire:
        """From a step with `lost` until a release, no activation of any age could fail, or be left owed a reaction."""
        if lost == OFF:
            return ON
        row, circuit = self.row, self.circuit
        ages = [stopped_at(age) for age in (0, *timers(row.invariant, row.final, row.release))]
        earlier = circuit.latch()
        untracked = circuit.all(
            circuit.any(earlier, lost), -circuit.all(*(self.wire(row.release, age) for age in ages))
        )
        circuit.feed(earlier, untracked)
        harmless = (
            circuit.all(
                self.wire(row.invariant, age), circuit.implies(self.wire(row.final, age), self.wire(row.reaction))
            )
            for age in ages
        )
        return circuit.implies(untracked, circuit.all(*harmless))


def as_in_the_paper(activations: Activations) -> Tracking:
    """Definition 5, where any final will do, and the delay says that time remains.

    Each final reopens the window for all activations that have seen one, so they share their latches.
    """
    circuit = activations.circuit
    _, invariant, final, delay, reaction, release = map(activations.wire, activations.row.formulas)
    waiting, past_final, window = circuit.latch(), OFF if final == OFF else circuit.latch(), circuit.latch()
    active = circuit.any(waiting, activations.trigger)
    waits = circuit.all(active, -final, -release)
    in_window = circuit.any(window, final)
    answered = circuit.all(in_window, circuit.any(release, reaction))
    owing = circuit.all(circuit.any(past_final, circuit.all(active, final)), -answered)
    circuit.feed(waiting, waits)
    circuit.feed(past_final, owing)
    circuit.feed(window, circuit.all(owing, in_window, delay))
    ok = circuit.implies(circuit.any(waits, owing), invariant)
    return Tracking(ok, circuit.all(active, final, -release), owing)
