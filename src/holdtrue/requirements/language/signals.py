"""The types of signals, and the few values of each that the formulas can tell apart."""

from __future__ import annotations

import math
import unicodedata
from collections.abc import Iterable
from itertools import pairwise
from numbers import Real
from typing import Any, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from holdtrue.core import UsageError
from holdtrue.requirements.language.formulas import Value

SignalType: TypeAlias = Literal["bool", "int", "real", "enum"]
NOUNS: dict[SignalType, str] = {"bool": "true or false", "int": "a whole number", "real": "a number", "enum": "text"}

_FROM_FULL_WIDTH = {ord("\N{FULLWIDTH EXCLAMATION MARK}") + code: ord("!") + code for code in range(94)}


def signal_name(typed: str) -> str:
    """Return one name for the spellings that only differ in the keyboard's mode, or in how an accent is stored."""
    return unicodedata.normalize("NFC", typed).translate(_FROM_FULL_WIDTH)


class Signal(Struct, frozen=True):
    name: str
    type: SignalType
    members: tuple[str, ...] = ()  # of an enumeration that was declared; without any, all text is allowed
    lowest: float = -math.inf
    highest: float = math.inf
    values: tuple[Value, ...] = (False, True)  # one for each way in which the sheet's comparisons can come out

    def compared_with(self, constants: Iterable[Any]) -> Signal:
        if self.type == "bool":
            return self
        if self.type == "enum":
            named = tuple(dict.fromkeys(constants))
            other = next(text for size in range(len(named) + 1) if (text := f"(other{'!' * size})") not in named)
            return replace(self, values=self.members or (*named, other))
        marks = sorted({*constants, *filter(math.isfinite, (self.lowest, self.highest))})
        marks = marks or [0]
        outside = math.floor(marks[0]) - 1, math.ceil(marks[-1]) + 1
        numbers = sorted({*marks, *outside, *(_between(*pair) for pair in pairwise(marks))})
        return replace(self, values=tuple(number for number in numbers if self.admits(number)))

    def admits(self, value: Any) -> bool:
        if self.type == "bool":
            return value in (0, 1)
        if self.type == "enum":
            return isinstance(value, str) and (not self.members or value in self.members)
        is_number = isinstance(value, Real)
        return is_number and self.lowest <= value <= self.highest and (self.type == "real" or value % 1 == 0)

    @property
    def expectation(self) -> str:
        if self.members:
            return f"one of {', '.join(map(repr, self.members))}"
        start = f" from {self.lowest}" if math.isfinite(self.lowest) else ""
        return NOUNS[self.type] + start + (f" to {self.highest}" if math.isfinite(self.highest) else "")


def in_one_trace(signals: Iterable[Signal]) -> dict[str, Signal]:
    """Components are checked one by one, but a trace has one column for all their signals of one name."""
    found: dict[str, Signal] = {}
    for signal in signals:
        if (other := found.setdefault(signal.name, signal)).type != signal.type:
            if {other.type, signal.type} != {"int", "real"}:
                kinds = f"{NOUNS[other.type]} in one component, and {NOUNS[signal.type]} in another"
                raise UsageError(f"{signal.name!r} is {kinds}", None, "choose one with --component")
            found[signal.name] = Signal(signal.name, "real")
    return found


def _between(low: float, high: float) -> float:
    """Return a whole number if there is one, so that integers and reals can share the list."""
    return whole if (whole := math.floor(low) + 1) < high else (low + high) / 2
