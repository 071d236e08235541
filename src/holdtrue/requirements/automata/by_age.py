"""Exact tracking, with a latch for each age. Without timers there is one age, and so there are two latches."""

from __future__ import annotations

from collections import defaultdict

from holdtrue.requirements.automata.activations import Activations, Tracking
from holdtrue.requirements.automata.circuit import OFF, Wire
from holdtrue.requirements.automata.encoding import stopped_at
from holdtrue.requirements.language.formulas import longest_timer
from holdtrue.requirements.language.sheet import Requirement


def latches_by_age(row: Requirement) -> int:
    """An upper bound."""
    oldest, oldest_after_final, longest_delay = _horizons(row)
    return oldest + (oldest_after_final + 1) * (longest_delay + 1)


def by_age(activations: Activations) -> Tracking:
    circuit = activations.circuit
    oldest, oldest_after_final, longest_delay = _horizons(activations.row)
    waiting = {age: activations.latch_for_final() for age in range(min(1, oldest), oldest + 1)}
    reacting = {
        (age, delay): activations.latch_for_reaction()
        for delay in range(min(1, longest_delay), longest_delay + 1)
        for age in range(min(delay, oldest_after_final), oldest_after_final + 1)
    }
    oks, finals, owing = [], [], OFF
    feeds: defaultdict[Wire, list[Wire]] = defaultdict(list)
    arriving = defaultdict(list, {ages: [latch] for ages, latch in reacting.items()})
    for age, present in {**waiting, 0: circuit.any(waiting.get(0, OFF), activations.trigger)}.items():
        ok, stays, moves_on = activations.await_final(present, stopped_at(age))
        oks.append(ok)
        finals.append(moves_on)
        feeds[waiting[min(age + 1, oldest)]].append(stays)
        arriving[min(age, oldest_after_final), 0].append(moves_on)
    for (age, delay), wires in arriving.items():
        ok, stays, _ = activations.await_reaction(circuit.any(*wires), stopped_at(age), stopped_at(delay))
        oks.append(ok)
        feeds[reacting[min(age + 1, oldest_after_final), min(delay + 1, longest_delay)]].append(stays)
        if (age, delay) == (oldest_after_final, longest_delay):  # one that waits for ever ends up here
            owing = stays
    for latch, wires in feeds.items():
        circuit.feed(latch, circuit.any(*wires))
    queues = tuple(list(latches) for latches in (waiting.values(), reacting.values()) if len(set(latches)) > 1)
    return Tracking(circuit.all(*oks), circuit.any(*finals), owing, queues=queues)


def _horizons(row: Requirement) -> tuple[int, int, int]:
    """How long the age matters before the final and after it, and how long the time since the final does."""
    after_final = longest_timer(row.invariant, row.release)
    return max(after_final, longest_timer(row.final)), after_final, longest_timer(row.delay, row.reaction)
