"""A sheet of requirements, as every later stage sees it."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, TypeAlias

from holdtrue.core import Location, SourceError
from holdtrue.expr import And, Not, Or
from holdtrue.requirements.language.formulas import (
    FALSE,
    TRUE,
    Atom,
    Comparison,
    Formula,
    Held,
    Node,
    Passed,
    Term,
    Variable,
    at_age,
    same,
    signals_in,
    timers,
    walk,
)
from holdtrue.requirements.language.functions import undefined
from holdtrue.requirements.language.signals import Signal, in_one_trace

Semantics: TypeAlias = Literal["default", "strong", "handover", "paper"]
FirstStep: TypeAlias = Literal["steady", "from-false"]

DEFAULTS = {"trigger": TRUE, "invariant": TRUE, "final": FALSE, "delay": FALSE, "reaction": TRUE, "release": FALSE}
DEFINITION = "the definition of "
_NO_MEANING = "timers have no meaning under the paper's semantics"


@dataclass(frozen=True, eq=False)
class Requirement:
    """A row of the sheet, which may also be an assumption.

    Timers in the trigger count from the first step, those in the invariant, final and release from the trigger,
    and those in the delay and reaction from the final.
    """

    id: str
    location: Location
    trigger: Formula = TRUE
    invariant: Formula = TRUE
    final: Formula = FALSE
    delay: Formula = FALSE
    reaction: Formula = TRUE
    release: Formula = FALSE
    description: str = ""
    written: Mapping[str, str] = field(default_factory=dict)  # the attributes that are not at their defaults, as typed
    assumed: bool = False
    must_react: bool = False  # as under the strong semantics
    at_end: Formula = TRUE  # what an open activation needs on the last step of a trace
    derived: Mapping[str, Any] = field(default_factory=dict)  # the signals that it computes step by step, in order
    unsupported: str | None = None  # why it could not be read. Then it has no formulas
    calls: Mapping[str, str] = field(default_factory=dict)  # the signals that stand for calls, with their functions
    given_calls: tuple[Requirement, Mapping[str, Signal]] | None = None  # the row and its signals, if a trace has those
    in_time: Requirement | None = None  # with microseconds for steps, if it has lengths of time
    refusal: SourceError | None = None  # why its timers cannot be counted in cycles. Then it only serves `in_time`
    roundings: tuple[str, ...] = ()  # warnings that hold where its timers are counted in cycles

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return self.trigger, self.invariant, self.final, self.delay, self.reaction, self.release

    @cached_property
    def parts(self) -> tuple[Node, ...]:
        return tuple(walk(*self.formulas, self.at_end))

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.signal for part in self.parts if isinstance(part, Atom | Variable)))

    @cached_property
    def logged(self) -> tuple[str, ...]:
        """The signals that a trace must have for it."""
        read = dict.fromkeys([*self.signals, *signals_in(*self.derived.values())])
        return tuple(name for name in read if name not in self.derived)

    @cached_property
    def lengths(self) -> list[int]:
        """The steps of all its timers, ascending."""
        return sorted({part.steps for part in self.parts if isinstance(part, Passed | Held)})

    @property
    def timed(self) -> bool:
        return bool(self.lengths)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [part for part in self.parts if isinstance(part, Comparison)]

    @cached_property
    def earlier_numbers(self) -> list[Variable]:
        return [part for part in self.parts if isinstance(part, Variable) and part.lag]

    @cached_property
    def doubts(self) -> tuple[Formula, Formula]:
        """Where a term without a value leaves the trigger in doubt, and where it does so to an open activation."""
        numbers = (Variable(name) for name, value in self.derived.items() if isinstance(value, Term))
        when_open: list[Formula] = [Not(Comparison("==", number, number)) for number in numbers]
        owed = map(undefined, (self.invariant, self.final, self.delay, self.reaction))
        when_open += (And((doubt, Not(self.release))) for doubt in owed if doubt != FALSE)
        return _at_any_age([undefined(self.trigger)]), _at_any_age([undefined(self.release), *when_open])

    def without(self, calls: Sequence[str]) -> str:
        """Say why the requirement is unknown while these calls have no values, and how to supply them."""
        functions = " or ".join(dict.fromkeys(repr(self.calls[name]) for name in calls))
        ways = f"give --define 'NAME(a, b) = FORMULA', or monitor a trace with values for {', '.join(map(repr, calls))}"
        return f"the export does not define {functions}; {ways}"

    def as_evidence(self) -> dict[str, Any]:
        return {"id": self.id, "description": self.description, "assumed": self.assumed, **self.written}


def _at_any_age(formulas: list[Formula]) -> Formula:
    found = tuple(at_age(each, age) for each in formulas if each != FALSE for age in (0, *timers(each)))
    return Or(found) if found else FALSE


@dataclass(frozen=True, slots=True)
class Sheet:
    requirements: tuple[Requirement, ...]
    assumptions: tuple[Requirement, ...]
    signals: Mapping[str, Signal]  # those that some formula reads, in order of appearance
    inputs: frozenset[str] | None  # None if none were declared
    semantics: Semantics
    first_step: FirstStep
    cycle: timedelta | None
    warnings: tuple[str, ...] = ()
    components: Mapping[str, Sheet] = field(default_factory=dict)  # if there are several, each with its own signals

    @property
    def rows(self) -> tuple[Requirement, ...]:
        return *self.requirements, *self.assumptions

    @property
    def logged(self) -> dict[str, Signal]:
        """The signals that a trace must have."""
        needed = {name for row in self.rows for name in row.logged}
        return {name: signal for name, signal in self.signals.items() if name in needed}

    @property
    def calls(self) -> frozenset[str]:
        """The calls of functions that the export does not define. A trace may give their values."""
        return frozenset(name for row in self.rows if row.given_calls for name in row.given_calls[0].calls)

    def given(self, names: Container[str]) -> Sheet:
        """Return the sheet for a trace that has values for these calls."""
        known = {row: row.given_calls for row in self.rows if row.given_calls}
        known = {row: given for row, given in known.items() if all(name in names for name in given[0].calls)}
        further = (signal for _, signals in known.values() for signal in signals.values())
        return replace(
            self,
            requirements=tuple(known[row][0] if row in known else row for row in self.requirements),
            assumptions=tuple(known[row][0] if row in known else row for row in self.assumptions),
            signals=in_one_trace([*self.signals.values(), *further]),
        )

    def must_react(self, row: Requirement) -> bool:
        return row.must_react or self.semantics in ("strong", "paper")

    def why_unknown(self, row: Requirement) -> str | None:
        """Return why nothing can be said about the row, if that is so."""
        has_timer = self.semantics == "paper" and any(isinstance(part, Passed) for part in row.parts)
        return row.unsupported or (_NO_MEANING if has_timer else None)

    def in_cycles(self) -> Sheet:
        """Return the sheet for work that counts cycles. Raises if its timers cannot be counted so."""
        for row in self.rows:
            if row.refusal:
                raise row.refusal
        roundings = (warning for row in self.rows for warning in row.roundings)
        return replace(self, warnings=tuple(dict.fromkeys([*self.warnings, *roundings])))

    def with_definitions_assumed(self) -> Sheet:
        """Return the sheet with each derived signal as an output, and an assumption that defines it."""
        defining = {}
        for row in self.rows:
            for name, value in row.derived.items():
                is_boolean = self.signals[name].type == "bool"
                sides = name, "its definition"
                equation = same(Atom(name), value) if is_boolean else Comparison("==", Variable(name), value, sides)
                defining[name] = Requirement(f"{DEFINITION}{name}", row.location, TRUE, equation, assumed=True)
        return replace(self, assumptions=(*self.assumptions, *defining.values()))
