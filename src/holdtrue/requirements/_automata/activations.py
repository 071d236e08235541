"""The memory that a requirement needs of its activations, each of which starts on a step with the trigger.

An activation first awaits the final, and then the reaction. Those that no timer tells apart share a latch.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from holdtrue.requirements._automata.circuit import OFF, Wire
from holdtrue.requirements._automata.encoding import Clock, Encoding, stopped_at
from holdtrue.requirements._automata.stopwatch import Stopwatch
from holdtrue.requirements._language.formulas import FALSE, TRUE, grows_with_time, longest_timer, timers
from holdtrue.requirements._language.sheet import Requirement


@dataclass(frozen=True, slots=True)
class Tracking:
    ok: Wire  # no activation fails on this step
    reaches_final: Wire
    owing: Wire  # after this step, one is still owed what a strong until promises
    lost: Wire = OFF  # an activation is left untracked that could fail while the tracked one does not
    overlap: Wire = OFF  # an activation is left untracked
    stopwatches: tuple[Stopwatch, ...] = ()


def latches_by_age(row: Requirement) -> int:
    """A bound on the latches of `Activations.by_age`."""
    awaiting_reaction = (longest_timer(row.invariant, row.release) + 1) * (longest_timer(row.delay, row.reaction) + 1)
    return longest_timer(row.invariant, row.final, row.release) + awaiting_reaction


class Activations:
    def __init__(self, encoding: Encoding, row: Requirement, trigger: Wire, *, handover: bool) -> None:
        self._circuit, self._wire = encoding.circuit, encoding.wire
        self._row = row
        self._trigger = trigger
        self._handover = handover
        self._may_await_final = row.final != TRUE
        self._may_await_reaction = row.final != FALSE and TRUE not in (row.delay, row.reaction)

    def by_age(self) -> Tracking:
        """Exact, with a latch for each age. Without timers there is one age, and so there are two latches."""
        row, circuit = self._row, self._circuit
        oldest = longest_timer(row.invariant, row.final, row.release)
        oldest_after_final = longest_timer(row.invariant, row.release)
        longest_delay = longest_timer(row.delay, row.reaction)
        oks, finals, owing = [], [], []
        feeds: defaultdict[Wire, list[Wire]] = defaultdict(list)

        waiting = {age: self._latch(self._may_await_final) for age in range(min(1, oldest), oldest + 1)}
        reacting = {
            (age, delay): self._latch(self._may_await_reaction)
            for delay in range(min(1, longest_delay), longest_delay + 1)
            for age in range(min(delay, oldest_after_final), oldest_after_final + 1)
        }
        arriving = defaultdict(list, {ages: [latch] for ages, latch in reacting.items()})
        for age, present in {**waiting, 0: circuit.any(waiting.get(0, OFF), self._trigger)}.items():
            ok, stays, moves_on = self._await_final(present, stopped_at(age))
            oks.append(ok)
            finals.append(moves_on)
            feeds[waiting[min(age + 1, oldest)]].append(stays)
            arriving[min(age, oldest_after_final), 0].append(moves_on)
        for (age, delay), wires in arriving.items():
            ok, stays = self._await_reaction(circuit.any(*wires), stopped_at(age), stopped_at(delay))
            oks.append(ok)
            feeds[reacting[min(age + 1, oldest_after_final), min(delay + 1, longest_delay)]].append(stays)
            if (age, delay) == (oldest_after_final, longest_delay):  # one that waits for ever ends up here
                owing.append(stays)
        for latch, wires in feeds.items():
            circuit.feed(latch, circuit.any(*wires))
        return Tracking(circuit.all(*oks), circuit.any(*finals), circuit.any(*owing))

    def by_stopwatch(self, leap: list[Wire]) -> Tracking:
        """Small, but it times only one activation. That is exact where one is always the first to fail."""
        row, circuit, trigger = self._row, self._circuit, self._trigger
        waiting, reacting = self._latch(self._may_await_final), self._latch(self._may_await_reaction)
        from_trigger = timers(row.invariant, row.final, row.release)
        newest = bool(from_trigger) and self._newest_fails_first()
        age = Stopwatch(circuit, from_trigger, restart=trigger if newest else OFF)
        delay = Stopwatch(circuit, timers(row.delay, row.reaction))

        busy = circuit.any(waiting, reacting) if from_trigger else OFF
        ok_before, waits, moves_on = self._await_final(circuit.any(waiting, circuit.all(trigger, -busy)), age.passed)
        ok_after, owing = self._await_reaction(circuit.any(reacting, moves_on), age.passed, delay.passed)
        circuit.feed(waiting, waits)
        circuit.feed(reacting, owing)
        age.run_while(circuit.any(waits, owing), leap)
        delay.run_while(owing, leap)

        if from_trigger:
            overlap = circuit.all(trigger, busy, -self._wire(row.release))
            lost = OFF if newest else overlap
        else:
            overlap = OFF
            lost = OFF if self._oldest_fails_first() else circuit.all(moves_on, reacting)
        return Tracking(circuit.all(ok_before, ok_after), moves_on, owing, lost, overlap, (age, delay))

    def as_in_the_paper(self) -> Tracking:
        """Definition 5, where any final will do, and the delay says that time remains.

        Each final reopens the window for all activations that have seen one, so they share their latches.
        """
        circuit = self._circuit
        _, invariant, final, delay, reaction, release = map(self._wire, self._row.formulas)
        waiting, past_final, window = circuit.latch(), circuit.latch(), circuit.latch()
        active = circuit.any(waiting, self._trigger)
        waits = circuit.all(active, -final, -release)
        in_window = circuit.any(window, final)
        answered = circuit.all(in_window, circuit.any(release, reaction))
        owing = circuit.all(circuit.any(past_final, circuit.all(active, final)), -answered)
        circuit.feed(waiting, waits)
        circuit.feed(past_final, owing)
        circuit.feed(window, circuit.all(owing, in_window, delay))
        ok = circuit.implies(circuit.any(waits, owing), invariant)
        return Tracking(ok, circuit.all(active, final, -release), owing)

    def _latch(self, needed: bool) -> Wire:
        return self._circuit.latch() if needed else OFF

    def _await_final(self, present: Wire, age: Clock) -> tuple[Wire, Wire, Wire]:
        """Whether all is well, whether the activation goes on waiting, and whether it reaches the final."""
        row, circuit = self._row, self._circuit
        active, final = circuit.all(present, -self._wire(row.release, age)), self._wire(row.final, age)
        stays = circuit.all(active, -final)
        return circuit.implies(stays, self._wire(row.invariant, age)), stays, circuit.all(active, final)

    def _await_reaction(self, present: Wire, age: Clock, delay: Clock) -> tuple[Wire, Wire]:
        """Whether all is well, and whether the activation goes on waiting."""
        row, circuit = self._row, self._circuit
        active = circuit.all(present, -self._wire(row.release, age))
        stays = circuit.all(active, -self._wire(row.reaction, delay))
        holds = circuit.implies(stays if self._handover else active, self._wire(row.invariant, age))
        ok = circuit.all(holds, circuit.implies(stays, -self._wire(row.delay, delay)))
        return ok, stays if self._may_await_reaction else OFF

    def _oldest_fails_first(self) -> bool:
        """A deadline: one reaction answers all, and time is up for the oldest first."""
        return not timers(self._row.reaction) and grows_with_time(self._row.delay)

    def _newest_fails_first(self) -> bool:
        """Holding for a time: nothing but the invariant is owed, and the newest owes it longest."""
        row = self._row
        only_holds = (row.final == FALSE or row.reaction == TRUE) and not timers(row.invariant)
        return only_holds and grows_with_time(row.final) and grows_with_time(row.release)
