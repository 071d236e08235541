"""A column's style: its decimal mark, or the order of day and month. One cell seldom shows it, so it is per column."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeAlias

from holdtrue.tables.conventions import how_to_say
from holdtrue.tables.values.dates import ORDERS, parse_text
from holdtrue.tables.values.numbers import MARKS, plain_number

# A mark or an order. Without one, each cell must be clear on its own, and 1.234 and 01.02.2024 are read as is usual.
Style: TypeAlias = str | None
UNSETTLED = "?"  # the same, but nothing is usual
DECIMAL, DATE_ORDER = "decimal", "date_order"  # the options that state a style
ADVICE = {
    DECIMAL: f"may have a decimal mark or a separator of thousands, and no cell shows which; "
    f"name the decimal mark with {how_to_say(DECIMAL, *MARKS)}",
    DATE_ORDER: f"may have the day or the month first, and no cell shows which; give {how_to_say(DATE_ORDER, *ORDERS)}",
}


class Unclear(ValueError):
    """A cell is a value, but which one is in doubt. The message says why."""


def readings(text: str, option: str, styles: Iterable[str] = ()) -> dict[str, Any]:
    """For each style that fits the text, what it says: a number as Python writes it, or a datetime."""
    if option == DECIMAL:
        text = text.strip().lower()
        return {mark: plain for mark in styles or MARKS if (plain := plain_number(text, mark))}
    found = {}
    for order in styles or ORDERS:
        with suppress(ValueError):
            found[order] = parse_text(text, order)
    return found


def usual_style(text: str, option: str) -> Style:
    """The usual style of a text that reads two ways. No country puts the month first in a date with points."""
    if option == DECIMAL:
        return "." if "." in text else None
    return "dmy" if "." in text.lstrip()[:3] else None


def read_as(text: str, option: str, style: Style) -> Any:
    """Read a number or a time in the style of its column. Raises ValueError."""
    is_stated = style not in (None, UNSETTLED) and (style in MARKS) == (option == DECIMAL)
    found = readings(text, option, [style] if style and is_stated else ())
    if len(set(found.values())) == 1:
        return next(iter(found.values()))
    if not found and not (is_stated and readings(text, option)):
        raise ValueError(text)
    if not found:
        what = f"the decimal mark {style!r}" if option == DECIMAL else f"the order {style}"
        raise Unclear(f"does not fit {what}, which its column has; see {how_to_say(option, *readings(text, option))}")
    if style != UNSETTLED and (usual := usual_style(text, option)):
        return found[usual]
    raise Unclear(ADVICE[option])
