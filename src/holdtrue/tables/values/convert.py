"""Giving cells a type: one value at a time, which defines it, and whole columns, which is fast."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct

from holdtrue.tables.columns.column import EXACT_IN_FLOAT, NUMERIC, Column, Kind, column_of, float_column
from holdtrue.tables.columns.text import Array, Text
from holdtrue.tables.values.dates import is_likely_date
from holdtrue.tables.values.numbers import (
    CURRENCY,
    MARKS,
    NO_NUMBER,
    any_loses_digits,
    exactly,
    loses_digits,
    plain_number,
    with_decimal_points,
)
from holdtrue.tables.values.styles import DATE_ORDER, DECIMAL, UNSETTLED, Style, Unclear, read_as, readings
from holdtrue.tables.values.times import Clock, ClockChange, stray_number

_INT = re.compile(r"[+-]?\d{1,4000}", re.ASCII)
_NO_NUMBER = f"(?i)^(?:{'|'.join(sorted(NO_NUMBER))})$"
_AS_IN_ACCOUNTS = re.compile(r"\((.*\d.*)\)|(\d.*)-")  # a negative number, but only where a number is required
_LEADING_ZERO = re.compile(r"[+-]?0\d")
# Excel saves them in the language of its menus.
BOOLEANS = {
    **dict.fromkeys(["true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"], True),
    **dict.fromkeys(["false", "falsch", "faux", "falso", "onwaar"], False),
}
WHERE_REQUIRED = {
    **BOOLEANS,
    **dict.fromkeys(["yes", "on", "y", "t", "ja", "ein", "oui"], True),
    **dict.fromkeys(["no", "off", "n", "f", "nein", "aus", "non"], False),
}
_NOUNS = {
    Kind.INT: "an int",
    Kind.FLOAT: "a float",
    Kind.OBJECT: "a number",
    Kind.BOOL: "true or false",
    Kind.TIME: "a time (such as 2025-03-10T08:00:00Z) or a number of seconds",
}
SAMPLE = 64
_STARTS_AN_ACCENT = 0xCC  # the first byte of U+0300 to U+033F

# The guess for a column that so far holds only NA and the like: missing if numbers follow, else text.
SOME_NUMBER = Kind.NUMBER
# The guess for numbers with more digits than a float holds. They are read as ints and Decimals.
LONG_NUMBER = Kind.OBJECT
NUMBERS = NUMERIC | {LONG_NUMBER}


class Misfit(Struct, frozen=True):
    index: int
    value: Any
    reason: str  # completes a sentence about the value
    change: ClockChange | None = None  # then the cell is kept, as the first of its readings


def convert_value(value: Any, kind: Kind, clock: Clock, style: Style = None) -> Any:
    """`value` as that kind, or None if it stands for no value. Raises ValueError."""
    if value is None or (isinstance(value, float) and value != value):
        return None
    if kind is Kind.TIME:
        return None if isinstance(value, str) and value.strip().lower() in NO_NUMBER else clock.read(value, style)
    if isinstance(value, str):
        return value if kind is Kind.TEXT else _from_text(value.strip().lower(), kind, style)
    number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
    if kind is Kind.TEXT and (number or isinstance(value, bool)):
        return str(value).lower()
    if kind is Kind.FLOAT and number:
        return float(str(value))  # through text, so that a huge int becomes infinite as it does in CSV
    if kind is Kind.INT and number and value % 1 == 0:
        return int(value)
    if kind is Kind.BOOL and value in (0, 1):
        return bool(value)
    raise ValueError(value)


def why_unfit(error: ValueError, kind: Kind) -> str:
    """Complete a sentence about the value that `convert_value` refused."""
    return str(error) if isinstance(error, Unclear) else f"is not {_NOUNS.get(kind, 'text')}"


def _from_text(text: str, kind: Kind, style: Style) -> Any:
    if text in NO_NUMBER:
        return None
    if kind is Kind.INT and _INT.fullmatch(text):
        return int(text)
    if kind is Kind.BOOL and text in WHERE_REQUIRED:
        return WHERE_REQUIRED[text]
    if negative := _AS_IN_ACCOUNTS.fullmatch(text):
        text = f"-{negative[1] or negative[2]}"
    number = read_as(text, DECIMAL, style)
    if kind is Kind.INT and _INT.fullmatch(whole := re.sub(r"\.0*$", "", number)):
        return int(whole)
    if kind in (Kind.FLOAT, LONG_NUMBER):
        return float(number) if kind is Kind.FLOAT else exactly(number)
    if kind is Kind.INT and "e" in number and abs(float(number)) <= EXACT_IN_FLOAT and float(number).is_integer():
        return int(float(number))
    if kind is Kind.BOOL and float(number) in (0, 1):
        return bool(float(number))
    raise ValueError(text)


def convert(column: Column, kind: Kind, clock: Clock, style: Style = None) -> tuple[Column, list[Misfit]]:
    """The column as that kind. Cells that do not fit become missing, and are listed."""
    if column.kind in (kind, Kind.EMPTY) or (column.kind, kind) == (Kind.INT, LONG_NUMBER):
        return column, []
    present = column.present()
    rows = np.flatnonzero(present)
    values = column if len(rows) == len(column) else column.take(rows)
    if (converted := _convert_around_gaps(values, kind, clock, style)) is not None:
        return converted.spread(present), []
    distinct, which = values.text.distinct() if values.kind is Kind.TEXT else (values, np.arange(len(rows)))
    results, failures = [], {}
    for position, value in enumerate(distinct.tolist()):
        try:
            results.append(convert_value(value, kind, clock, style))
        except ValueError as error:
            change = error.with_traceback(None) if isinstance(error, ClockChange) else None
            results.append(change.first if change else None)
            failures[position] = (value, why_unfit(error, kind), change)
    failed = np.flatnonzero(np.isin(which, list(failures)))
    misfits = [Misfit(int(rows[index]), *failures[which[index]]) for index in failed]
    return column_of(results).take(which).spread(present), misfits


def _convert_around_gaps(values: Column, kind: Kind, clock: Clock, style: Style) -> Column | None:
    """Like `_convert_whole`, with NA and the like among numbers."""
    converted = _convert_whole(values, kind, clock, style)
    if converted is None and values.kind is Kind.TEXT and kind in NUMBERS:
        numbers = ~values.text.matching(_NO_NUMBER)
        if numbers.any() and not numbers.all():
            converted = _convert_whole(values.take(np.flatnonzero(numbers)), kind, clock, style)
            return converted and converted.spread(numbers)
    return converted


def _convert_whole(values: Column, kind: Kind, clock: Clock, style: Style) -> Column | None:
    """Convert a column with no missing cell in one go, or return None."""
    cells: Array | None = None
    match values.kind, kind:
        case Kind.TEXT, Kind.OBJECT:
            return _convert_whole(values, Kind.INT, clock, style)
        case Kind.TEXT, Kind.INT if not _has_letters(values.text):  # Arrow would take hexadecimal
            cells = values.text.parsed(pa.int64(), np.int64)
        case Kind.TEXT, Kind.FLOAT if style != UNSETTLED:
            texts = with_decimal_points(values.text) if style == "," else values.text
            cells = None if texts is None else texts.parsed(pa.float64(), np.float64)
            cells = None if cells is None or np.isnan(cells).any() else cells
        case Kind.TEXT, Kind.TIME:
            cells = clock.read_texts(values.text, style)
            if cells is None:
                numbers = _convert_whole(values, Kind.INT, clock, style)
                numbers = numbers or _convert_whole(values, Kind.FLOAT, clock, style)
                return _convert_whole(numbers, kind, clock, style) if numbers else None
        case Kind.INT | Kind.FLOAT | Kind.NUMBER, Kind.TIME:
            cells = clock.read_numbers(values.array)
        case Kind.INT, Kind.BOOL if not (values.array >> 1).any():
            cells = values.array != 0
        case Kind.INT, Kind.TEXT:
            return Column(kind, Text.of_ints(values.array))
        case Kind.INT | Kind.NUMBER, Kind.FLOAT:
            return float_column(values.array.astype(float))
    return None if cells is None else Column(kind, cells)


def composed(column: Column) -> Column:
    """The column with each accent joined to its letter, as keyboards type it. macOS stores them apart."""
    if column.kind is not Kind.TEXT or (data := column.text.used_bytes()).max(initial=0) < _STARTS_AN_ACCENT:
        return column
    if not (data == _STARTS_AN_ACCENT).any():
        return column
    distinct, which = column.text.distinct()
    return Column(Kind.TEXT, Text.of(list(map(with_accents_joined, distinct.tolist()))).take(which), column.status)


def with_accents_joined(text: str) -> str:
    return unicodedata.normalize("NFC", text) if _STARTS_AN_ACCENT in text.encode(errors="replace") else text


def numbers_among_dates(cells: Column, times: Column) -> list[Misfit]:
    """A small number in a column of dates is a count, or a date that lost its format, and no time in 1970."""
    if times.kind is not Kind.TIME or stray_number(times.array) is None:
        return []
    numbers, texts = cells.text.matching(r"^\s*\d{1,5}(?:[.,]\d+)?\s*$"), cells.text
    if not texts.matching(r"\d[-/:]\d|\.\d+\.").any():
        return []
    rows = np.flatnonzero(numbers & times.present())
    return [
        Misfit(int(row), cell, "is a number among dates")
        for row, cell in zip(rows, texts.take(rows).tolist(), strict=True)
    ]


def without_marks(column: Column, marks: Sequence[str]) -> Column:
    """The column with the cells missing that are one of the user's marks. `-999` also stands for `-999.0`."""
    if column.kind in NUMERIC:
        found = np.isin(
            column.array, [float(mark) for mark in marks if plain_number(mark.lower(), ".") == mark.lower()]
        )
    elif column.kind is Kind.TEXT:
        found = column.text.matching(_pattern_of(tuple(marks)))
    else:
        found = np.array([is_mark(value, marks) for value in column.tolist()], bool)
    kept = column.present() & ~found
    return column.take(np.flatnonzero(kept)).spread(kept) if found.any() else column


def is_mark(value: Any, marks: Sequence[str]) -> bool:
    return type(value) in (str, int, float) and bool(re.search(_pattern_of(tuple(marks)), str(value)))


@cache
def _pattern_of(marks: tuple[str, ...]) -> str:
    forms = []
    for mark in map(str.strip, marks):
        whole, _, fraction = mark.replace(",", ".").partition(".")
        if re.fullmatch(r"-?\d+(?:[.,]\d+)?", mark):
            forms.append(f"{whole}[.,]{fraction.rstrip('0')}0*" if fraction.strip("0") else f"{whole}(?:[.,]0*)?")
        else:
            forms.append(re.escape(mark))
    return f"^ *(?:{'|'.join(forms)}) *$"


def wider_guess(first: Kind, second: Kind) -> Kind:
    """The first kind that fits the CSV cells that each of these fits."""
    if first is second or second is Kind.EMPTY:
        return first
    if first is Kind.EMPTY:
        return second
    if first in NUMBERS and second in NUMBERS:
        return next(kind for kind in (LONG_NUMBER, Kind.FLOAT, Kind.INT) if kind in (first, second))
    return Kind.TEXT


def guess_from(cells: Iterable[str | None], style: Style = None) -> Kind:
    """Guess the kind of CSV cells. Without a style, a cell may be in any."""
    guess = Kind.EMPTY
    for cell in (cell for cell in dict.fromkeys(cells) if cell is not None):
        if (guess := wider_guess(guess, _guess_one(cell.strip().lower(), style))) is Kind.TEXT:
            break
    return guess


@lru_cache(maxsize=4096)
def _guess_one(cell: str, style: Style) -> Kind:
    if cell in NO_NUMBER:
        return SOME_NUMBER
    marks = [style] if style in MARKS else []
    cell = cell[1:-1] if cell.startswith("(") and cell.endswith(")") and CURRENCY.search(cell) else cell
    for number in readings(cell, DECIMAL, marks).values():
        if _LEADING_ZERO.match(number):
            return Kind.TEXT
        return LONG_NUMBER if loses_digits(number) else Kind.INT if _INT.fullmatch(number) else Kind.FLOAT
    if cell in BOOLEANS:
        return Kind.BOOL
    orders = [] if marks or style in (None, UNSETTLED) else [str(style)]
    return Kind.TIME if is_likely_date(cell) and readings(cell, DATE_ORDER, orders) else Kind.TEXT


def infer(cells: Column, clock: Clock, style: Style = None) -> tuple[Kind, Column | None]:
    """The first kind that fits all these CSV cells, and the converted column if that came with it."""
    present = cells.present()
    values = cells if present.all() else cells.take(np.flatnonzero(present))
    if not len(values):
        return Kind.EMPTY, None
    guess = guess_from(values.slice(0, SAMPLE).tolist(), style)
    if guess is Kind.TEXT:
        return guess, cells
    if guess in NUMBERS and not _may_have_leading_zero(values.text):
        if guess is not Kind.FLOAT and (ints := _convert_around_gaps(values, Kind.INT, clock, style)):
            return guess_of(ints), ints.spread(present)
        floats = _convert_around_gaps(values, Kind.FLOAT, clock, style)
        # Whole numbers that only fail as int64, such as +5 or 2**70, are still ints.
        if floats and (guess is Kind.FLOAT or (floats.array != np.trunc(floats.array)).any()):
            is_long = any_loses_digits((style == "," and with_decimal_points(values.text)) or values.text)
            return (LONG_NUMBER, None) if is_long else (Kind.FLOAT, floats.spread(present))
    if guess is Kind.TIME and (micros := clock.read_texts(values.text, style)) is not None:
        return guess, Column(guess, micros).spread(present)
    distinct, which = values.text.distinct()
    if (guess := guess_from(distinct.tolist(), style)) is Kind.BOOL:
        return guess, convert(Column(Kind.TEXT, distinct), guess, clock)[0].take(which).spread(present)
    return guess, None


def guess_of(column: Column) -> Kind:
    """The guess that CSV cells give, if they have been read as this column."""
    is_long = column.kind is Kind.INT and max(-int(column.array.min()), column.array.max()) >= EXACT_IN_FLOAT
    return LONG_NUMBER if is_long else column.kind


def _has_letters(texts: Text) -> bool:
    return bool(texts.used_bytes().max(initial=0) > ord("9"))


def _may_have_leading_zero(texts: Text) -> bool:
    """Look for a leading zero in strings that are not empty, and that Arrow reads as numbers."""
    starts, stops = texts.offsets[:-1], texts.offsets[1:]
    first = texts.data[starts]
    suspects = np.flatnonzero(first <= ord("0"))  # a zero, a sign or a point
    digit = starts[suspects] + np.isin(first[suspects], (ord("+"), ord("-")))
    digit = digit[digit + 1 < stops[suspects]]
    following = texts.data[digit + 1]
    return bool(((texts.data[digit] == ord("0")) & (following >= ord("0")) & (following <= ord("9"))).any())
