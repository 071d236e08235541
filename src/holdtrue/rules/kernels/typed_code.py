"""Straight-line code of the loop language, with a kind and a status for each value."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from holdtrue.rules.kernels.gaps import RAISED, UNDECIDED
from holdtrue.tables import EXACT_IN_FLOAT, Kind

# Two integers below this can be added without overflow.
SAFE_INTEGER = 1 << 62


class NotNative(Exception):
    """Machine code would not give exactly what Python gives, so this term stays in Python."""


@dataclass(frozen=True, slots=True)
class Typed:
    """Each string is code. For text, `code` is three arguments: the bytes, the start and the size."""

    kind: Kind
    code: str
    status: str = "0"  # zero if there is a value
    whole: str = "False"  # whether a NUMBER is an int
    may_be_nan: bool = False  # NaN survives arithmetic, so one check at the end does for all of it


class Code:
    """There are no branches, so that LLVM can vectorise a loop around it.

    Where 64 bits would give another answer than Python, it sets `inexact`, and the caller uses Python instead.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: list[tuple[str, Any]] = []  # type and value of the parameters k0, k1, ...
        self.vectorises = True

    def let(self, code: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {code}")
        return name

    def constant(self, type_name: str, value: Any) -> str:
        """Constants are parameters, so that rules of one shape share their machine code."""
        self.constants.append((type_name, value))
        return f"k{len(self.constants) - 1}"

    def worst(self, *values: Typed) -> str:
        """The status of a strict operation on these."""
        statuses = list(dict.fromkeys(value.status for value in values if value.status != "0"))
        if not statuses:
            return "0"
        worst = statuses[0]
        for status in statuses[1:]:
            worst = self.let(f"max({worst}, {status})")
        return self.let(f"max({worst}, {UNDECIDED}) if {worst} else 0")

    def raising(self, status: str, condition: str) -> str:
        return self.let(f"{status} if {status} else {RAISED} if {condition} else 0")

    def inexact_if(self, status: str, condition: str) -> None:
        self.lines.append(f"inexact |= ({status} == 0) & ({condition})")

    def checked(self, value: Typed) -> Typed:
        if not value.may_be_nan:
            return value
        return replace(value, status=self.raising(value.status, f"{value.code} != {value.code}"), may_be_nan=False)

    def as_float(self, value: Typed, status: str) -> str:
        """Exactly: Python compares and divides large ints without rounding them first."""
        if value.kind in (Kind.FLOAT, Kind.NUMBER):
            return value.code
        self.inexact_if(status, beyond(value.code, EXACT_IN_FLOAT))
        return self.let(f"float({value.code})")

    def as_int(self, function: str, code: str, status: str) -> str:
        fits = self.let(f"abs({code}) < {SAFE_INTEGER}")
        self.inexact_if(status, f"not {fits}")
        return self.let(f"{function}({code} if {fits} else 0.0)")


def beyond(code: str, limit: int) -> str:
    return f"({code} >= {limit}) | ({code} <= -{limit})"


def is_whole(value: Typed) -> str:
    return value.whole if value.kind is Kind.NUMBER else str(value.kind is not Kind.FLOAT)
