"""Why a term has no value. Both forms of a kernel use these statuses, and combine them by maximum."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from holdtrue.core import HoldtrueError, Span, describe_exception, replace
from holdtrue.expr import show_value
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.printing import show
from holdtrue.rules.language.terms import UNDECIDING, Apply, Const, Term, walk
from holdtrue.tables import MISSING

NONE = MISSING + 1  # Python's None: missing as an operand, but false as a condition
UNDECIDED = NONE + 1
ASK = UNDECIDED + 1  # only Python knows: the value does not fit its column, or working it out raises

_MIXED_TYPES = "if the field's type differs between records, give its source types=, which converts or names each"
_GUARD_IT = 'guard the test, as in `r.n == 0 or r.total / r.n < 10`, or report such records with missing="violates"'


class RuleFailure(Exception):
    """The rule cannot be decided, and becomes unknown. The other rules go on."""

    def __init__(self, reason: str, span: Span | None = None, advice: str | None = None, call: str = "") -> None:
        super().__init__(reason)
        self.reason, self.span, self.advice = reason, span, advice
        self.call = call  # the name of the function or operator that raised

    def span_in(self, formula: Formula) -> Span | None:
        """Equal terms are worked out once, so `span` may lie in another rule, or even in another file."""
        calls = (term for root in formula.roots() for term in walk(root) if isinstance(term, Apply))
        own = [term.span for term in calls if term.name == self.call]
        return own[0] if own and self.span not in own else self.span


class OverLimit(RuleFailure):
    """It needs more than the compiled engine allows. No record is to blame."""


class DueFailure(Struct, frozen=True):
    """The instants before `time` can still be checked."""

    time: int
    failure: RuleFailure


class Fault(Struct, frozen=True, eq=False):
    """An operation that raised, or gave NaN, on values that were all present."""

    term: Term | None  # None if it was the test of a value's truth
    operands: tuple[Any, ...]
    error: BaseException | None

    @property
    def stops(self) -> bool:
        """Whether it shows that the rule itself is broken, and not just a record."""
        return not (self.error is None or (self.term and isinstance(self.error, UNDECIDING)))

    def failure(self) -> RuleFailure:
        term, error = self.term, self.error
        if term is None:
            assert error
            return RuleFailure(f"{show_value(self.operands[0])} is neither true nor false: {describe_exception(error)}")
        call = term.name if isinstance(term, Apply) else ""
        shown = show(replace(term, args=tuple(map(Const, self.operands)), wording=None) if call else term)
        if isinstance(error, HoldtrueError):
            return RuleFailure(f"{shown} raised {error.message}", term.span, error.hint, call)
        what = "is not a number" if error is None else f"raised {describe_exception(error)}"
        advice = _GUARD_IT if not self.stops else None if term.calls_python else _MIXED_TYPES
        return RuleFailure(f"{shown} {what}", term.span, advice, call)


class Gap(Struct, frozen=True, eq=False):
    """Stands for a value in the Python form."""

    status: int
    fault: Fault | None = None


GAPS = {status: Gap(status) for status in (MISSING, NONE, UNDECIDED)}
