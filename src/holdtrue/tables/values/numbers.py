"""Numbers as people write them, with either decimal mark and with separators between thousands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from holdtrue.tables.columns.column import EXACT_IN_FLOAT, Column, Kind, column_of
from holdtrue.tables.columns.text import Text

SURE_DIGITS = 15  # a float gives back any decimal with no more
_MOST_DIGITS = 4000  # of an int that is made from a decimal
MARKS = (".", ",")
NO_NUMBER = frozenset(
    {"", "na", "n/a", "null", "nan", "#n/a", "#nv", "#n/d", "#n/b"}
)  # the last are Excel's, by language
# One mark, before three digits: 1.234 is a little over one, or a little over a thousand.
EITHER_WAY = r"^\s*(?:[+-]|\x{2212})?[1-9]\d{0,2}[.,]\d{3}\s*$"
_GAPS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
_NUMBERS = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity"
        rf"|[1-9]\d{{0,2}}(?P<gap>[{other}{_GAPS}])\d{{3}}(?:(?P=gap)\d{{3}})*(?:[{mark}]\d+)?)",
        re.ASCII,
    )
    for mark, other in (MARKS, MARKS[::-1])
}
CURRENCY = re.compile("[$€£¥₹₩₽₺₪₫₴฿]")
_BESIDE_AMOUNT = re.compile(rf"^([+-]?){CURRENCY.pattern}\s?(?=[-+.,]?\d)|(?<=\d)\s?{CURRENCY.pattern}$")
_IP_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)(?:\.|$)){4}")


def plain_number(text: str, mark: str) -> str | None:
    """Rewrite a number with this decimal mark as Python writes it. `text` is stripped and in lower case."""
    text = text.replace("\N{MINUS SIGN}", "-")
    text = _BESIDE_AMOUNT.sub(r"\1", text, count=1) if CURRENCY.search(text) else text
    if not (match := _NUMBERS[mark].fullmatch(text)):
        return None
    if match["gap"]:
        if _IP_ADDRESS.fullmatch(text):
            return None
        text = text.replace(match["gap"], "")
    return text.replace(mark, ".")


def currencies_in(text: str) -> str:
    return "".join(dict.fromkeys(CURRENCY.findall(text)))


def loses_digits(number: str) -> bool:
    """Whether a float would lose what is written. It would not if this is just a float, printed at length."""
    if len(number) <= SURE_DIGITS or (printed := repr(value := float(number))) == number:
        return False
    exact = Decimal(number)
    if "e" not in number.lower() and exact == exact.to_integral_value():
        return abs(value) >= EXACT_IN_FLOAT
    return exact not in (Decimal(printed), Decimal(f"{value:.{len(exact.as_tuple().digits) - 1}e}"))


def any_loses_digits(numbers: Text) -> bool:
    return any(map(loses_digits, numbers.take(np.flatnonzero(numbers.sizes() > SURE_DIGITS)).tolist()))


def exactly(number: str | float | Decimal) -> int | float | Decimal:
    """Return an int if the number is whole, and else a Decimal. Only an infinity is a float."""
    if not (exact := Decimal(str(number))).is_finite():
        return float(exact)
    return int(exact) if exact.adjusted() < _MOST_DIGITS and exact == exact.to_integral_value() else exact


def from_decimal(exact: Decimal) -> int | float | Decimal | None:
    """A decimal with places becomes a float, if that stands for the same number."""
    if exact.is_nan():
        return None
    is_short = abs(value := float(exact)) < EXACT_IN_FLOAT and Decimal(repr(value)) == exact
    return value if is_short and exact.as_tuple().exponent != 0 else exactly(exact)


def exact_column(values: Sequence[Any]) -> Column:
    """Like `column_of`, but numbers that floats cannot hold together are ints and Decimals."""
    column = column_of(values)
    if column.kind is Kind.OBJECT and set(map(type, values)) <= {int, float, Decimal, type(None)}:
        return column_of([exactly(value) if type(value) is float else value for value in values])
    return column


def with_decimal_points(texts: Text) -> Text | None:
    """Strings with decimal commas, for Arrow to read. None if one has a point, which Arrow would mistake."""
    data = texts.used_bytes()
    if (data == ord(".")).any():
        return None
    return Text(texts.offsets - texts.offsets[0], np.where(data == ord(","), np.uint8(ord(".")), data))
