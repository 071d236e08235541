"""Tracking with a few counters, however long the timers are.

Counters cannot time any number of overlapping activations. They are exact where one activation is always the first
to fail, or where the overlapping ones are consecutive. Otherwise they say when they have lost one.
"""

from __future__ import annotations

from holdtrue.requirements._automata.activations import Activations, Tracking
from holdtrue.requirements._automata.circuit import OFF, Wire, Word
from holdtrue.requirements._automata.encoding import stopped_at
from holdtrue.requirements._automata.stopwatch import Stopwatch
from holdtrue.requirements._language.formulas import FALSE, TRUE, grows_with_time, timers


def by_stopwatch(activations: Activations, leap: Word) -> Tracking:
    row = activations.row
    if not timers(row.invariant, row.final, row.release):
        return _then_deadline(activations, _untimed(activations), leap)
    only_holds = (row.final == FALSE or row.reaction == TRUE) and not timers(row.invariant)
    if only_holds and grows_with_time(row.final) and grows_with_time(row.release):
        return _newest(activations, leap)
    if len(timers(row.final)) == 1 and not timers(row.invariant, row.release):
        return _then_deadline(activations, _burst(activations, leap), leap)
    return _one_at_a_time(activations, leap)


def _untimed(activations: Activations) -> Tracking:
    """Up to the final."""
    circuit, waiting = activations.circuit, activations.latch_for_final()
    ok, stays, moves_on = activations.await_final(circuit.any(waiting, activations.trigger), stopped_at(0))
    circuit.feed(waiting, stays)
    return Tracking(ok, moves_on, OFF)


def _burst(activations: Activations, leap: Word) -> Tracking:
    """Up to a final with one timer, as in an on-delay.

    Activations younger than the timer all stay or leave together. While they are from consecutive steps,
    the ages of the first and the last tell when each comes of age.
    """
    circuit, trigger = activations.circuit, activations.trigger
    (length,) = timers(activations.row.final)
    first, last = Stopwatch(circuit, [length]), Stopwatch(circuit, [length])
    in_burst, just_joined, of_age = circuit.latch(), circuit.latch(), circuit.latch()
    still_young = circuit.all(in_burst, -last.passed(length))
    joins = circuit.all(trigger, circuit.any(just_joined, -still_young))
    young = activations.await_final(circuit.any(still_young, trigger), stopped_at(0))
    old = activations.await_final(circuit.any(of_age, circuit.all(in_burst, first.passed(length))), stopped_at(length))
    circuit.feed(in_burst, young.stays)
    circuit.feed(just_joined, circuit.all(joins, young.stays))
    circuit.feed(of_age, old.stays)
    first.run_while(young.stays, leap, restart=-still_young)
    last.run_while(young.stays, leap, restart=joins)
    lost = circuit.all(trigger, -joins, young.stays)
    reaches_final = circuit.any(young.moves_on, old.moves_on)
    return Tracking(circuit.all(young.ok, old.ok), reaches_final, OFF, lost, lost, (first, last))


def _then_deadline(activations: Activations, before: Tracking, leap: Word) -> Tracking:
    """From the final on, it times the oldest. If one reaction answers all, time is up for that one first."""
    circuit, row = activations.circuit, activations.row
    reacting, delay = activations.latch_for_reaction(), Stopwatch(circuit, timers(row.delay, row.reaction))
    ok, owing, _ = activations.await_reaction(circuit.any(reacting, before.reaches_final), stopped_at(0), delay.passed)
    circuit.feed(reacting, owing)
    delay.run_while(owing, leap)
    oldest_fails_first = not timers(row.reaction) and grows_with_time(row.delay)
    lost = circuit.any(before.lost, OFF if oldest_fails_first else circuit.all(before.reaches_final, reacting))
    stopwatches = (*before.stopwatches, delay)
    return Tracking(circuit.all(before.ok, ok), before.reaches_final, owing, lost, before.overlap, stopwatches)


def _newest(activations: Activations, leap: Word) -> Tracking:
    """Holding for a time: nothing but the invariant is owed, and the newest activation owes it longest."""
    circuit, row, trigger = activations.circuit, activations.row, activations.trigger
    waiting, age = circuit.latch(), Stopwatch(circuit, timers(row.final, row.release))

    def passed(steps: int) -> Wire:
        return circuit.all(-trigger, age.passed(steps))

    before = activations.await_final(circuit.any(waiting, trigger), passed)
    after = activations.await_reaction(before.moves_on, passed, stopped_at(0))
    circuit.feed(waiting, before.stays)
    age.run_while(before.stays, leap, restart=trigger)
    return Tracking(circuit.all(before.ok, after.ok), before.moves_on, OFF, OFF, circuit.all(trigger, waiting), (age,))


def _one_at_a_time(activations: Activations, leap: Word) -> Tracking:
    circuit, row, trigger = activations.circuit, activations.row, activations.trigger
    waiting, reacting = activations.latch_for_final(), activations.latch_for_reaction()
    age = Stopwatch(circuit, timers(row.invariant, row.final, row.release))
    delay = Stopwatch(circuit, timers(row.delay, row.reaction))
    busy = circuit.any(waiting, reacting)
    before = activations.await_final(circuit.any(waiting, circuit.all(trigger, -busy)), age.passed)
    after = activations.await_reaction(circuit.any(reacting, before.moves_on), age.passed, delay.passed)
    circuit.feed(waiting, before.stays)
    circuit.feed(reacting, after.stays)
    age.run_while(circuit.any(before.stays, after.stays), leap)
    delay.run_while(after.stays, leap)
    lost = circuit.all(trigger, busy, -activations.wire(row.release))
    return Tracking(circuit.all(before.ok, after.ok), before.moves_on, after.stays, lost, lost, (age, delay))
