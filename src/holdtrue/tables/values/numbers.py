"""Numbers as people write them, with either decimal mark and with separators between thousands."""

from __future__ import annotations

import re

import numpy as np

from holdtrue.tables.columns.text import Text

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
_IP_ADDRESS = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|[01]?\d?\d)(?:\.|$)){4}")


def plain_number(text: str, mark: str) -> str | None:
    """As Python writes it, if it is a number with this decimal mark. `text` is stripped and in lower case."""
    if not (match := _NUMBERS[mark].fullmatch(text := text.replace("\N{MINUS SIGN}", "-"))):
        return None
    if match["gap"]:
        if _IP_ADDRESS.fullmatch(text):
            return None
        text = text.replace(match["gap"], "")
    return text.replace(mark, ".")


def with_decimal_points(texts: Text) -> Text | None:
    """Strings with decimal commas, for Arrow to read. None if one has a point, which Arrow would mistake."""
    data = texts.used_bytes()
    if (data == ord(".")).any():
        return None
    return Text(texts.offsets - texts.offsets[0], np.where(data == ord(","), np.uint8(ord(".")), data))
