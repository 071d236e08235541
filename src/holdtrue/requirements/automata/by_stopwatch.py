"""Tracking with a few counters, however long the timers are.

Counters cannot time any number of overlapping activations. They are exact where one activation is always the first
to fail, or where the overlapping ones are consecutive. Otherwise they say when they have lost one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

from holdtrue.requirements.automata.activations import Activations, Tracking
from holdtrue.requirements.automata.circuit import OFF, Wire
from holdtrue.requirements.automata.encoding import stopped_at
from holdtrue.requirements.automata.stopwatch import Stopwatch
from holdtrue.requirements.language.formulas import FALSE, TRUE, grows_with_time, is_momentary, timers

NewStopwatch: TypeAlias = Callable[[Sequence[int]], Stopwatch]


def by_stopwatch(activations: Activations, stopwatch: NewStopwatch) -> Tracking:
    row = activations.row
    if not timers(row.invariant, row.final, row.release):
        return _then_deadline(activations, _untimed(activations), stopwatch)
    only_holds = (row.final == FALSE or row.reaction == TRUE) and not timers(row.invariant)
    if only_holds and grows_with_time(row.final) and grows_with_time(row.release):
        return _newest(activations, stopwatch)
    if len(timers(row.final)) == 1 and not timers(row.invariant, row.release):
        circuit = activations.circuit
        is_on_delay = circuit.is_plainly_false(circuit.all(-activations.trigger, -activations.wire(row.release)))
        return _then_deadline(activations, (_on_delay if is_on_delay else _burst)(activations, stopwatch), stopwatch)
    return _one_at_a_time(activations, stopwatch)


def _untimed(activations: Activations) -> Tracking:
    """Up to the final."""
    circuit, waiting = activations.circuit, activations.latch_for_final()
    ok, stays, moves_on = activations.await_final(circuit.any(waiting, activations.trigger), stopped_at(0))
    circuit.feed(waiting, stays)
    return Tracking(ok, moves_on, OFF)


def _on_delay(activations: Activations, stopwatch: NewStopwatch) -> Tracking:
    """Up to a final with one timer, where each step triggers or releases. So no age is skipped."""
    circuit, (length,) = activations.circuit, timers(activations.row.final)
    oldest, waiting, of_age = stopwatch([length]), circuit.latch(), circuit.latch()
    young = activations.await_final(activations.trigger, stopped_at(0))
    old = activations.await_final(circuit.any(of_age, circuit.all(waiting, oldest.passed(length))), stopped_at(length))
    circuit.feed(waiting, young.stays)
    circuit.feed(of_age, old.stays)
    oldest.run_while(young.stays)
    return Tracking(
        circuit.all(young.ok, old.ok), circuit.any(young.moves_on, old.moves_on), OFF, stopwatches=(oldest,)
    )


def _burst(activations: Activations, stopwatch: NewStopwatch) -> Tracking:
    """Up to a final with one timer.

    Activations younger than the timer all stay or leave together. While they are from consecutive steps,
    the ages of the first and the last tell when each comes of age.
    """
    circuit, trigger = activations.circuit, activations.trigger
    (length,) = timers(activations.row.final)
    singly = is_momentary(activations.row.trigger)
    first = stopwatch([length])
    last, just_joined = (first, OFF) if singly else (stopwatch([length]), circuit.latch())
    in_burst, of_age = circuit.latch(), circuit.latch()
    # The last is never older than the first, but rough time has to be told so.
    first_is_due = circuit.any(first.passed(length), last.passed(length))
    still_young = circuit.all(in_burst, -last.passed(length))
    joins = circuit.all(trigger, circuit.any(just_joined, -still_young))
    young = activations.await_final(circuit.any(still_young, trigger), stopped_at(0))
    old = activations.await_final(circuit.any(of_age, circuit.all(in_burst, first_is_due)), stopped_at(length))
    circuit.feed(in_burst, young.stays)
    circuit.feed(just_joined, circuit.all(joins, young.stays))
    circuit.feed(of_age, old.stays)
    first.run_while(young.stays, restart=-still_young)
    if not singly:
        last.run_while(young.stays, restart=joins)
    lost = circuit.all(trigger, -joins, young.stays)
    reaches_final = circuit.any(young.moves_on, old.moves_on)
    return Tracking(
        circuit.all(young.ok, old.ok), reaches_final, OFF, lost, lost, (first,) if singly else (first, last)
    )


def _then_deadline(activations: Activations, before: Tracking, stopwatch: NewStopwatch) -> Tracking:
    """From the final on, it times the oldest. If one reaction answers all, time is up for that one first."""
    circuit, row = activations.circuit, activations.row
    reacting, delay = activations.latch_for_reaction(), stopwatch(timers(row.delay, row.reaction))
    ok, owing, _ = activations.await_reaction(circuit.any(reacting, before.reaches_final), stopped_at(0), delay.passed)
    circuit.feed(reacting, owing)
    delay.run_while(owing)
    oldest_fails_first = not timers(row.reaction) and grows_with_time(row.delay)
    lost = circuit.any(before.lost, OFF if oldest_fails_first else circuit.all(before.reaches_final, reacting))
    stopwatches = (*before.stopwatches, delay)
    return Tracking(circuit.all(before.ok, ok), before.reaches_final, owing, lost, before.overlap, stopwatches)


def _newest(activations: Activations, stopwatch: NewStopwatch) -> Tracking:
    """Holding for a time: nothing but the invariant is owed, and the newest activation owes it longest."""
    circuit, row, trigger = activations.circuit, activations.row, activations.trigger
    waiting, age = circuit.latch(), stopwatch(timers(row.final, row.release))

    def passed(steps: int) -> Wire:
        return circuit.all(-trigger, age.passed(steps))

    before = activations.await_final(circuit.any(waiting, trigger), passed)
    after = activations.await_reaction(before.moves_on, passed, stopped_at(0))
    circuit.feed(waiting, before.stays)
    age.run_while(before.stays, restart=trigger)
    return Tracking(circuit.all(before.ok, after.ok), before.moves_on, OFF, OFF, circuit.all(trigger, waiting), (age,))


def _one_at_a_time(activations: Activations, stopwatch: NewStopwatch) -> Tracking:
    circuit, row, trigger = activations.circuit, activations.row, activations.trigger
    waiting, reacting = activations.latch_for_final(), activations.latch_for_reaction()
    age = stopwatch(timers(row.invariant, row.final, row.release))
    delay = stopwatch(timers(row.delay, row.reaction))
    busy = circuit.any(waiting, reacting)
    before = activations.await_final(circuit.any(waiting, circuit.all(trigger, -busy)), age.passed)
    after = activations.await_reaction(circuit.any(reacting, before.moves_on), age.passed, delay.passed)
    circuit.feed(waiting, before.stays)
    circuit.feed(reacting, after.stays)
    age.run_while(circuit.any(before.stays, after.stays))
    delay.run_while(after.stays)
    lost = circuit.all(trigger, busy, -activations.wire(row.release))
    return Tracking(circuit.all(before.ok, after.ok), before.moves_on, after.stays, lost, lost, (age, delay))
