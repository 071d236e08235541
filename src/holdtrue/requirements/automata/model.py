"""A sheet's automata, and the goals that can be asked of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, assert_never

from msgspec import Struct

from holdtrue.core import Undecided
from holdtrue.requirements.automata.activations import Activations, as_in_the_paper
from holdtrue.requirements.automata.by_age import by_age, latches_by_age
from holdtrue.requirements.automata.by_stopwatch import by_stopwatch
from holdtrue.requirements.automata.circuit import OFF, ON, Wire, Word
from holdtrue.requirements.automata.encoding import Encoding
from holdtrue.requirements.automata.linear import Unknown
from holdtrue.requirements.automata.ordering import by_locality
from holdtrue.requirements.automata.rough_time import RoughStopwatch, RoughTime
from holdtrue.requirements.automata.stopwatch import Stopwatch
from holdtrue.requirements.language.formulas import timers
from holdtrue.requirements.language.sheet import Requirement, Sheet

_MOST_AGES = 2000
_PRECISIONS = (2, 6, 14, 30, 62)  # the count of ticks goes one higher, and so fills its bits
_FINEST_GRAIN = 8
_WORTH_LEAPING_WITH_NUMBERS = 24  # steps. Only numbers at rest can leap, and the adders slow Z3 down


@dataclass(frozen=True, slots=True, eq=False)
class Automaton:
    """A run that satisfies the requirement has `ok` on every step, and `fair` again and again.

    The converse holds if `lost` is never true. So a proof may rely on `ok`, but a witness must also avoid `lost`.
    """

    trigger: Wire
    ok: Wire
    fair: Wire
    lost: Wire
    overlap: Wire
    reaches_final: Wire
    spares_the_lost: Wire  # a controller that keeps this need not avoid `lost`
    may_leap: Wire  # the leap on this step, if any, skips only steps just like it
    latches: tuple[Wire, ...]
    stopwatches: tuple[Stopwatch, ...]
    queues: tuple[Word, ...]

    @property
    def counters(self) -> list[Word]:
        return [*(watch.bits for watch in self.stopwatches), *self.queues]


class Goal(Struct, frozen=True):
    """What is to happen on some step to all of `rows` at once."""

    event: Literal["trigger", "activation", "final", "violation"]
    rows: tuple[Requirement, ...]


def triggering(*rows: Requirement) -> Goal:
    return Goal("trigger", rows)


class Target(Struct, frozen=True):
    """A goal as wires: it is met on a step with `surely`, and only in a run with `possibly`."""

    surely: Wire
    possibly: Wire
    watched: tuple[Automaton, ...]  # the wires read their latches
    obeyed: tuple[Automaton, ...] = ()  # these must hold too


class Model:
    def __init__(self, sheet: Sheet, *, leaps: bool = True, precision: int | None = None) -> None:
        """With a `precision`, time is rough."""
        self.sheet = sheet
        self.encoding = Encoding(sheet, self._stopwatch)
        self.circuit, self.arithmetic = self.encoding.circuit, self.encoding.arithmetic
        self.reads_earlier_numbers = any(row.earlier_numbers for row in sheet.rows)
        lengths = sorted({length for row in sheet.rows for length in row.lengths})
        self.time = RoughTime(self.circuit, lengths if precision else (), precision or 1)
        longest = max(lengths, default=0) if leaps else 0
        longest *= longest > _WORTH_LEAPING_WITH_NUMBERS or not self.reads_earlier_numbers
        self.leap = [self.circuit.input() for _ in range(max(longest - 1, 0).bit_length())]
        self._leaping = self.circuit.any(*self.leap)
        self._uptimes: dict[Requirement, Stopwatch] = {}
        self._automata = {
            row: self._automaton(row, exact=max(row.lengths, default=0) < 2) for row in by_locality(sheet.rows)
        }
        self._violations: dict[Automaton, Target] = {}

    def __getitem__(self, row: Requirement) -> Automaton:
        return self._automata[row]

    def automata(self, rows: Iterable[Requirement]) -> list[Automaton]:
        return [self._automata[row] for row in rows]

    def rough_models(self, rows: Iterable[Requirement]) -> Iterator[Model]:
        """Yield ever more precise models of these rows, for as long as that is much cheaper than counting cycles."""
        part = replace(self.sheet, requirements=tuple(dict.fromkeys(rows)), assumptions=())
        longest = max((length for row in part.rows for length in row.lengths), default=0)
        for precision in _PRECISIONS:
            if longest >= precision * _FINEST_GRAIN:
                yield Model(part, leaps=False, precision=precision)

    def opaque_terms(self, rows: Iterable[Requirement]) -> list[str]:
        """Return the unknowns that stand for the terms of these rows that are not linear."""
        if not self.arithmetic.applications:
            return []
        unknowns = self.arithmetic.unknowns_in(self.encoding.wire(each) for row in rows for each in row.comparisons)
        return [unknown.name for unknown in unknowns if unknown.name in self.arithmetic.applications]

    def refine(self, rows: Iterable[Requirement]) -> None:
        """Of the automata that can lose an activation, make the cheapest exact."""
        coarse = [row for row in rows if self[row].lost != OFF or self[row].overlap != OFF]
        row = min(coarse, key=lambda row: (self[row].lost == OFF, latches_by_age(row)))
        if latches_by_age(row) > _MOST_AGES:
            raise Undecided(f"the activations of {row.id} overlap, and its timers are too long to follow each one")
        self._automata[row] = self._automaton(row, exact=True)

    def target(self, goal: Goal) -> Target:
        circuit, watched = self.circuit, tuple(self.automata(goal.rows))
        fired = circuit.all(*(automaton.trigger for automaton in watched))
        match goal.event:
            case "trigger":
                return Target(fired, fired, watched)
            case "activation":
                active = circuit.all(fired, *(-self.encoding.wire(row.release) for row in goal.rows))
                return Target(active, active, watched)
            case "final":
                (automaton,) = watched
                return Target(automaton.reaches_final, circuit.any(automaton.reaches_final, automaton.overlap), watched)
            case "violation":
                (automaton,) = watched
                if automaton not in self._violations:
                    self._violations[automaton] = self._violation(automaton)
                return self._violations[automaton]
        assert_never(goal.event)

    def _violation(self, automaton: Automaton) -> Target:
        circuit = self.circuit
        if automaton.fair == ON:
            return Target(-automaton.ok, circuit.any(-automaton.ok, automaton.lost), (automaton,))
        # Waiting for ever happens on no one step, so the run announces it, and is held to its word.
        announced = circuit.latch()
        stuck = circuit.any(announced, circuit.input())
        circuit.feed(announced, stuck)
        ok, latches = circuit.implies(stuck, -automaton.fair), (*automaton.latches, announced)
        promise = replace(automaton, ok=ok, fair=ON, lost=OFF, latches=latches)
        failed = circuit.any(-automaton.ok, stuck)
        return Target(failed, circuit.any(failed, automaton.lost), (automaton,), (promise,))

    def _automaton(self, row: Requirement, *, exact: bool) -> Automaton:
        circuit, semantics = self.circuit, self.sheet.semantics
        for signal in row.signals:  # nodes are also the diagrams' variables, which belong close together
            self.encoding.bits(signal)
        if row not in self._uptimes:  # a refined automaton keeps the trigger's wire, which runs found so far can read
            self._uptimes[row] = self._stopwatch(timers(row.trigger))
            self._uptimes[row].run_while(ON)
        trigger = self.encoding.wire(row.trigger, self._uptimes[row].passed)
        activations = Activations(self.encoding, row, trigger, handover=semantics == "handover")
        if semantics == "paper":
            tracking = as_in_the_paper(activations)
        else:
            tracking = by_age(activations) if exact else by_stopwatch(activations, self._stopwatch)

        fair = -tracking.owing if self.sheet.must_react(row) else ON
        read = (trigger, tracking.ok, fair, tracking.lost, tracking.overlap, tracking.reaches_final)
        latches = [node for node in circuit.cone((*read, self.encoding.wire(row.release))) if node in circuit.latches]
        watches = (
            self._uptimes[row],
            *tracking.stopwatches,
            *(self.encoding.stopwatches.values() if row.timed else ()),
        )
        stopwatches = [watch for watch in watches if set(watch.bits) & set(latches)]
        spares_the_lost, may_leap = (
            activations.spares_the_lost(tracking.lost),
            self._may_leap(row, latches, stopwatches),
        )
        return Automaton(*read, spares_the_lost, may_leap, tuple(latches), tuple(stopwatches), tracking.queues)

    def _stopwatch(self, lengths: Sequence[int]) -> Stopwatch:
        return RoughStopwatch(self.time, lengths) if self.time.ticks else Stopwatch(self.circuit, self.leap, lengths)

    def _may_leap(self, row: Requirement, latches: list[Wire], stopwatches: list[Stopwatch]) -> Wire:
        if not self.leap:
            return ON
        circuit, counting = self.circuit, {bit for watch in stopwatches for bit in watch.bits}
        unchanged = [circuit.same(latch, circuit.latches[latch]) for latch in latches if latch not in counting]
        unchanged.append(self.arithmetic.at_rest(Unknown(part.signal, part.lag) for part in row.earlier_numbers))
        return circuit.implies(self._leaping, circuit.all(*unchanged, *(watch.may_leap for watch in stopwatches)))
