"""A sheet of requirements, as every later stage sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, TypeAlias

from holdtrue.core import Location
from holdtrue.requirements.language.formulas import FALSE, TRUE, Formula, atoms, timers
from holdtrue.requirements.language.signals import Signal

Semantics: TypeAlias = Literal["default", "strong", "handover", "paper"]
FirstStep: TypeAlias = Literal["steady", "from-false"]

DEFAULTS = {"trigger": TRUE, "invariant": TRUE, "final": FALSE, "delay": FALSE, "reaction": TRUE, "release": FALSE}


@dataclass(frozen=True, eq=False)
class Requirement:
    """A row of the sheet, which may also be an assumption.

    Timers in the trigger count from the first step, those in the invariant, final and release from the trigger,
    and those in the delay and reaction from the final.
    """

    id: str
    trigger: Formula
    invariant: Formula
    final: Formula
    delay: Formula
    reaction: Formula
    release: Formula
    description: str
    written: Mapping[str, str]  # the attributes that are not at their defaults, as typed
    location: Location
    assumed: bool

    @property
    def formulas(self) -> tuple[Formula, ...]:
        return self.trigger, self.invariant, self.final, self.delay, self.reaction, self.release

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(atom.signal for atom in atoms(*self.formulas)))

    @cached_property
    def timed(self) -> bool:
        return bool(timers(*self.formulas))

    def as_evidence(self) -> dict[str, Any]:
        return {"id": self.id, "description": self.description, "assumed": self.assumed, **self.written}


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

    @property
    def rows(self) -> tuple[Requirement, ...]:
        return *self.requirements, *self.assumptions

    @property
    def reactions_must_come(self) -> bool:
        return self.semantics in ("strong", "paper")

    def has_meaning(self, row: Requirement) -> bool:
        return not (row.timed and self.semantics == "paper")


NO_MEANING = "timers have no meaning under the paper's semantics"
