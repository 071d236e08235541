"""Bounds on input, far above real use, so that a wrong file is refused before it takes the machine down.

They are set in the environment, which the command line, the library and a cluster's workers all have.
"""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass, replace

from holdtrue.core.errors import DataError, SourceError, Span, UsageError
from holdtrue.core.finding import Location


class LimitError(SourceError, DataError):
    """One limit holds for what users write and for their data, so a caller may catch either."""


@dataclass(frozen=True, slots=True)
class Limit:
    variable: str
    default: int
    unit: str
    ceiling: int = sys.maxsize

    def at_most(self, ceiling: int) -> Limit:
        """For a reader that can go no further, whatever is set."""
        return replace(self, ceiling=ceiling)

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable, "").strip()
        if text and not (text.isdecimal() and len(text) < 100 and int(text) > 0):
            raise UsageError(f"{self.variable} must be a whole number, 1 or more, not {text!r}")
        return min(int(text) if text else self.default, self.ceiling)

    def passed_by(self, what: str, place: Location | Span | None = None, advice: str | None = None) -> LimitError:
        raising = f"if that is meant, set {self.variable} to a higher number" if self.value < self.ceiling else None
        hint = "; ".join(filter(None, [advice, raising])) or "split it"
        return LimitError(f"{what} has more than {self.value:,} {self.unit}", place, hint)

    def check(self, amount: int, what: str, place: Location | Span | None = None) -> None:
        if amount > self.value:
            raise self.passed_by(what, place)


LINE_LENGTH = Limit("HOLDTRUE_MAX_LINE", 64 << 20, "bytes")
NESTING = Limit("HOLDTRUE_MAX_NESTING", 1000, "levels of nesting")
FORMULA_SIZE = Limit("HOLDTRUE_MAX_FORMULA", 20_000, "terms")
UNPACKED_SIZE = Limit("HOLDTRUE_MAX_UNPACKED", 2 << 30, "bytes once unpacked")
MODEL_SIZE = Limit("HOLDTRUE_MAX_MODEL", 5_000_000, "parts")
MESSAGE_SIZE = Limit("HOLDTRUE_MAX_MESSAGE", 1 << 20, "bytes")
WAITING_RECORDS = Limit("HOLDTRUE_MAX_WAITING", 2_000_000, "records")
