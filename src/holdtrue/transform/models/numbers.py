"""Java's numbers, where they differ from Python's."""

from __future__ import annotations

import math
import struct
from decimal import Decimal

ROUNDS_TO_INFINITY = 2**1024 - 2**970  # and so does every larger number


def to_double(number: float) -> float:
    """Python refuses an integer that is too large, and Java makes it infinite."""
    if abs(number) >= ROUNDS_TO_INFINITY:
        return math.inf if number > 0 else -math.inf
    return float(number)


def to_single(number: float) -> float:
    """Round to a 32-bit float, and give the shortest decimal that stands for it."""
    try:
        packed = struct.pack("<f", number)
        shorter = (float(f"{struct.unpack('<f', packed)[0]:.{digits}g}") for digits in range(1, 10))
        return next(each for each in shorter if abs(each) < 3.40282356e38 and struct.pack("<f", each) == packed)
    except (OverflowError, StopIteration):
        return math.copysign(math.inf, number)


def real_text(number: float) -> str:
    """Spell a number as Java's `Double.toString` does."""
    if math.isinf(number):
        return "Infinity" if number > 0 else "-Infinity"
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    exact = Decimal(repr(abs(number)))
    digits = "".join(map(str, exact.as_tuple().digits)).rstrip("0")
    return f"{'-' if number < 0 else ''}{digits[0]}.{digits[1:] or '0'}E{exact.adjusted()}"
