"""What has been counted for one rule. The tallies of slices, partitions and earlier processes add up."""

from __future__ import annotations

import operator
from collections.abc import Callable
from datetime import datetime
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from holdtrue.core import Location, replace
from holdtrue.rules.engine.gates import UNDECIDED
from holdtrue.rules.engine.results import RAISED_SHOWN, Met, RuleState
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.language.formulas import Formula


class RaisedExample(Struct, frozen=True):
    message: str
    advice: str | None
    location: Location | None
    time: datetime | None
    bindings: dict[str, Any]


class Tally(Struct, frozen=True):
    met: tuple[Met, ...]  # for each of the formula's variables
    violations: int = 0
    at_fault: int = 0  # records
    exceptions: int = 0
    doubted: int = 0
    open_questions: int = 0
    compiled: bool = False
    failed: bool = False
    answers: int = 0
    examples: tuple[RaisedExample, ...] = ()

    @classmethod
    def of(cls, rule: RuleState, reasons: Reasons, moment: Callable[[int], datetime | None]) -> Tally:
        met, formula, examples = rule.met(), rule.formula, []
        for raised in rule.first_raised:
            place = span.location if (span := raised.failure.span_in(formula)) else None
            bindings = {variable.name: reasons.binding(variable, row) for variable, row in raised.rows.items()}
            time = moment(raised.time) if any(variable.source.timed for variable in raised.rows) else None
            examples.append(RaisedExample(raised.failure.reason, raised.failure.advice, place, time, bindings))
        counts = (rule.violations, rule.at_fault(), rule.raised, rule.doubted, rule.open_questions)
        flags = (rule.compiled, rule.failure is not None, rule.answers)
        return cls(tuple(met.get(variable, Met()) for variable in formula.variables), *counts, *flags, tuple(examples))

    def __add__(self, other: Tally) -> Tally:
        examples = (*self.examples, *(each for each in other.examples if each not in self.examples))
        return replace(self._with(other, operator.add), examples=examples[:RAISED_SHOWN])

    def __sub__(self, earlier: Tally) -> Tally:
        return replace(
            self._with(earlier, operator.sub), examples=tuple(e for e in self.examples if e not in earlier.examples)
        )

    def _with(self, other: Tally, combine: Callable[[int, int], int]) -> Tally:
        met = (Met(*map(combine, astuple(own), astuple(more))) for own, more in zip(self.met, other.met, strict=True))
        fields: dict[str, Any] = {name: combine(getattr(self, name), getattr(other, name)) for name in _COUNTS}
        fields |= {n: getattr(self, n) | getattr(other, n) for n in ("compiled", "failed", "answers")}
        return Tally(tuple(met), **fields)

    @property
    def is_never_decided(self) -> bool:
        """Whether its aggregates never had values."""
        return self.answers == UNDECIDED

    @property
    def open_deadlines(self) -> int:
        return self.open_questions + max((met.not_yet_due for met in self.met), default=0)

    @property
    def records(self) -> Met:
        """The records of the rule's first variable stand for the rule's."""
        return self.met[0] if self.met else Met()

    @property
    def checked(self) -> int:
        return max(self.records.meant - self.records.undecided - self.open_deadlines, 0)

    def is_tolerated(self, formula: Formula) -> bool:
        allowance = formula.options.tolerate or 0
        return self.violations <= allowance if isinstance(allowance, int) else self.at_fault <= allowance * self.checked


_COUNTS = ("violations", "at_fault", "exceptions", "doubted", "open_questions")
