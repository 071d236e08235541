"""Tables show long timers in longer steps. That only illustrates a verdict, which was proved in cycles."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from holdtrue.expr import show_duration
from holdtrue.requirements.language.formulas import with_timers
from holdtrue.requirements.language.sheet import DEFAULTS, Requirement, Sheet

_LONGEST_TIMER = 40


class Scale:
    """Its step divides all the timers of the rows if it can, and otherwise they are rounded up."""

    def __init__(self, sheet: Sheet, rows: Sequence[Requirement], *, in_cycles: bool = False) -> None:
        in_cycles |= any(row.earlier_numbers for row in rows)  # what a number may change by is said of a cycle
        lengths = [] if in_cycles else [length for row in rows for length in row.lengths]
        needed = math.ceil(max(lengths, default=1) / _LONGEST_TIMER)
        self.cycles = max(needed, math.gcd(*lengths)) if needed > 1 else 1
        self._rounded = any(length % self.cycles for length in lengths)
        self.shown = {row: self._shortened(row) for row in rows}
        self.sheet = replace(sheet, requirements=tuple(self.shown.values()), assumptions=())

    def as_evidence(self) -> dict[str, Any]:
        length = self.sheet.cycle and show_duration(self.sheet.cycle * self.cycles)
        return {"cycles_per_step": self.cycles, "step_length": length, "rounded": self._rounded}

    def _shortened(self, row: Requirement) -> Requirement:
        formulas: dict[str, Any] = {
            name: with_timers(getattr(row, name), lambda timer, _: math.ceil(timer.steps / self.cycles))
            for name in DEFAULTS
        }
        return replace(row, **formulas)
