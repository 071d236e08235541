"""Bounds on input, far above real use, so that a wrong file is refused before it takes the machine down.

They are set in the environment, which the command line, the library and a cluster's workers all have.
"""

from __future__ import annotations

import os
from dataclasses import dataclass

from holdtrue.core._errors import DataError, Span, UsageError
from holdtrue.core._finding import Location


@dataclass(frozen=True, slots=True)
class Limit:
    variable: str
    default: int
    unit: str

    @property
    def value(self) -> int:
        text = os.environ.get(self.variable, "").strip()
        if text and not (text.isdecimal() and int(text) > 0):
            raise UsageError(f"{self.variable} must be a whole number of {self.unit}, 1 or more, not {text!r}")
        return int(text) if text else self.default

    def passed_by(self, what: str, place: Location | Span | None = None) -> DataError:
        message = f"{what} has more than {self.value:,} {self.unit}"
        return DataError(message, place, f"if that is meant, set {self.variable} to a higher number")

    def check(self, amount: int, what: str, place: Location | Span | None = None) -> None:
        if amount > self.value:
            raise self.passed_by(what, place)


LINE_LENGTH = Limit("HOLDTRUE_MAX_LINE", 64 << 20, "bytes")
NESTING = Limit("HOLDTRUE_MAX_NESTING", 100, "levels of nesting")
FORMULA_SIZE = Limit("HOLDTRUE_MAX_FORMULA", 100_000, "terms")
UNPACKED_SIZE = Limit("HOLDTRUE_MAX_UNPACKED", 2 << 30, "bytes once unpacked")
MODEL_SIZE = Limit("HOLDTRUE_MAX_MODEL", 20_000_000, "parts")
