"""Straight-line code of the loop language, with a kind and a status for each value."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from msgspec import Struct

from holdtrue.core import replace
from holdtrue.rules.kernels.gaps import ASK, UNDECIDED
from holdtrue.tables import EXACT_IN_FLOAT, Kind

# Two integers below this can be added without overflow.
SAFE_INTEGER = 1 << 62
INTEGERS = frozenset({Kind.BOOL, Kind.INT})
NUMBERS = INTEGERS | {Kind.FLOAT, Kind.NUMBER}
EXACT = "0.0"


class NotNative(Exception):
    """Machine code would not give exactly what Python gives, so this term stays in Python."""


class Form(Enum):
    """An OBJECT that a number stands for. Only the operations that ask for its form take it, and no column does."""

    DATE = auto()  # days since 1970
    WEEK_DATE = auto()  # the same, for what `isocalendar` gives
    TIME_OF_DAY = auto()  # microseconds since midnight
    LOCAL_TIME = auto()  # microseconds since 1970, on a zone's clock
    LIST = auto()  # its size


class Typed(Struct, frozen=True):
    """Each string is code. For text, `code` is three arguments: the bytes, the start and the size."""

    kind: Kind
    code: str
    status: str = "0"  # zero if there is a value
    whole: str = "False"  # whether a NUMBER is an int
    error: str = EXACT  # the bound on the rounding of a computed float
    may_be_nan: bool = False  # NaN survives arithmetic, so one check at the end does for all of it
    form: Form | None = None

    @property
    def text(self) -> list[str]:
        return self.code.split(", ")


class Code:
    """Where 64 bits would give another answer than Python, or Python would raise, a value's status is ASK."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.constants: list[Any] = []  # the values of the parameters k0, k1, ...

    def let(self, code: str) -> str:
        name = f"t{len(self.lines)}"
        self.lines.append(f"{name} = {code}")
        return name

    def constant(self, value: Any) -> str:
        """Constants are parameters, so that rules of one shape share their machine code."""
        self.constants.append(value)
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

    def asking(self, status: str, condition: str) -> str:
        return self.let(f"{status} if {status} else {ASK} if {condition} else 0")

    def checked(self, value: Typed) -> Typed:
        if not value.may_be_nan:
            return value
        return replace(value, status=self.asking(value.status, f"{value.code} != {value.code}"), may_be_nan=False)

    def floats(self, values: Sequence[Typed]) -> tuple[list[str], str]:
        """The values as floats, and their status. Python compares and divides large ints without rounding them."""
        status, codes = self.worst(*values), []
        for value in values:
            if value.kind not in (Kind.FLOAT, Kind.NUMBER):
                status = self.asking(status, beyond(value.code, EXACT_IN_FLOAT))
            codes.append(self.let(f"float({value.code})"))
        return codes, status

    def operand_error(self, value: Typed) -> str:
        if value.kind not in (Kind.FLOAT, Kind.NUMBER):
            return EXACT
        return self.let(f"0.0 if {is_whole(value)} else float_error({value.code}, {value.error})")


def require(values: Sequence[Typed], kinds: frozenset[Kind] | set[Kind], count: int) -> None:
    if len(values) != count or any(value.kind not in kinds for value in values):
        raise NotNative


def beyond(code: str, limit: int) -> str:
    return f"({code} >= {limit}) | ({code} <= -{limit})"


def is_whole(value: Typed) -> str:
    return value.whole if value.kind is Kind.NUMBER else str(value.kind is not Kind.FLOAT)
