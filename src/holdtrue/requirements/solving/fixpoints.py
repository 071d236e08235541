"""Whether any run exists, of whatever length. This is the only source of a "never"."""

from __future__ import annotations

from collections.abc import Sequence

from holdtrue.core import Budget
from holdtrue.requirements.automata.circuit import ON, Wire, Word
from holdtrue.requirements.automata.model import Automaton, Model, Target
from holdtrue.requirements.solving.diagrams import Diagram, Diagrams, within_memory

_WORTH_LEAPING = 7  # bits of a stopwatch
_MOST_LEAPING = 4  # counters, each of which then needs an adder


def run_exists(model: Model, obeyed: Sequence[Automaton], target: Target, budget: Budget, *, surely: bool) -> bool:
    """Tell whether some run meets the target. With `surely`, a yes can be trusted, and without it a no.

    For exact automata the two are the same. In rough time, or with terms that are not linear, only a no holds.
    """
    automata = [*obeyed, *target.obeyed]
    involved = list(dict.fromkeys([*obeyed, *target.watched]))
    kept = [automaton.ok for automaton in automata] + [-automaton.lost for automaton in automata if surely]
    recurring = [automaton.fair for automaton in automata if automaton.fair != ON]
    kept += model.time.consistent
    recurring += model.time.ticks.values()
    goal = target.surely if surely else target.possibly
    counters = [*model.time.counters, *(word for automaton in involved for word in automaton.counters)]
    held_low = model.leap
    slow = [watch for automaton in involved for watch in automaton.stopwatches if len(watch.bits) >= _WORTH_LEAPING]
    if slow and len(counters) <= _MOST_LEAPING:
        counters, held_low = [*counters, model.leap], []
        kept += (automaton.may_leap for automaton in involved)
        # In any run a stopwatch rests again and again. Saying so turns its countdown into a search, which can leap.
        recurring += (-watch.advancing for watch in slow)
    with within_memory():
        diagrams = diagrams_for(model, [*kept, *recurring, goal], budget, held_low, counters)
        system = System(diagrams, diagrams.all(kept))
        lasting = system.lasting([diagrams[wire] for wire in recurring], needed=diagrams[goal])
        return system.starts_in(system.reaching(system.before(lasting, diagrams[goal]), until_start=True))


def diagrams_for(
    model: Model, wires: Sequence[Wire], budget: Budget, held_low: Word, counters: Sequence[Word]
) -> Diagrams:
    if not model.arithmetic.unknowns_in(wires):
        return Diagrams(model.circuit, wires, budget, held_low=held_low, counters=counters)
    from holdtrue.requirements.solving.numeric_diagrams import NumericDiagrams  # it loads Z3

    return NumericDiagrams(model.circuit, model.arithmetic, wires, budget, held_low=held_low, counters=counters)


class System:
    """Sets of states, under the steps that are `allowed`."""

    def __init__(self, diagrams: Diagrams, allowed: Diagram) -> None:
        self._diagrams = diagrams
        self._allowed = allowed
        self._inputs = diagrams.scope(diagrams.inputs, diagrams.numbers)

    def starts_in(self, states: Diagram) -> bool:
        return self._diagrams.overlap(states, self._diagrams.start)

    def before(self, states: Diagram, event: Diagram | None = None) -> Diagram:
        """Return where one step, with the `event`, can lead into `states`."""
        steps = self._allowed if event is None else self._allowed & event
        return self._diagrams.some(self._inputs, steps, self._diagrams.entering(states))

    def reaching(self, states: Diagram, *, until_start: bool = False) -> Diagram:
        """Return where some steps can lead into `states`."""
        while not (until_start and self.starts_in(states)):
            states, earlier = self._diagrams.simplified(states | self.before(states)), states
            if self._diagrams.equal(states, earlier):
                break
        return states

    def lasting(self, recurring: Sequence[Diagram], needed: Diagram | None = None) -> Diagram:
        """Return where a run can go on for ever, with each of `recurring` again and again (Emerson and Lei).

        The search may stop once no run with a `needed` step is left, which saves counting down a long timer.
        """
        diagrams = self._diagrams
        states = diagrams.true
        while needed is None or (self.starts_in(states) and diagrams.overlap(self.before(states, needed), states)):
            earlier = states
            states = diagrams.simplified(states & self.before(states))
            for event in recurring:
                states &= self.reaching(self.before(states, event))
            if diagrams.equal(states, earlier):
                return states
        return diagrams.false
