"""Values and texts for many rows at once. Code that joins them with `+` serves one row and a million alike."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC
from functools import reduce
from typing import Any, TypeAlias

import msgspec
import numpy as np
import pyarrow as pa
from pyarrow._compute import call_function

from holdtrue.core import PerRow, width_of
from holdtrue.tables.columns.column import EPOCH, MISSING, NUMERIC, Column, Kind
from holdtrue.tables.columns.text import Array, Text, arrow_of, cast, truths_of

_PLAIN_FLOATS = 1e-4, 1e16  # between these, neither `repr` nor JSON uses an exponent
_COMPARISONS = {
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


class Phrases(PerRow):
    """A text for each row, as parts that are joined at the last moment. At least one differs by row."""

    __slots__ = ("parts",)

    def __init__(self, *parts: str | Text) -> None:
        self.parts = parts

    def __add__(self, other: Words) -> Phrases:
        return Phrases(*self.parts, *(other.parts if isinstance(other, Phrases) else [other]))

    def __radd__(self, other: str) -> Phrases:
        return Phrases(other, *self.parts)

    def escaped(self, escape: Callable[[str], str], special: bytes = b"") -> Phrases:
        """`escape` treats each character by itself, and leaves printable ASCII alone unless it is `special`."""

        def of_rows(text: Text) -> Text:
            rows = np.flatnonzero(rows_with(text, special))
            return replaced(text, rows, list(map(escape, text.take(rows).tolist()))) if len(rows) else text

        return Phrases(*(escape(part) if isinstance(part, str) else of_rows(part) for part in self.parts))

    def widths(self) -> Array:
        text = self.whole()
        widths, rows = text.sizes(), np.flatnonzero(rows_with(text, b""))
        widths[rows] = list(map(width_of, text.take(rows).tolist()))
        return widths

    def whole(self) -> Text:
        merged: list[str | Text] = [""]
        for part in self.parts:
            if isinstance(part, str) and isinstance(merged[-1], str):
                merged[-1] += part
            else:
                merged.append(part)
        arrays = [Text.of([p]).to_arrow()[0] if isinstance(p, str) else p.to_arrow() for p in (*merged, "")]
        return Text.from_arrow(call_function("binary_join_element_wise", arrays))

    def tolist(self) -> list[str]:
        return self.whole().tolist()


Words: TypeAlias = str | Phrases


class Values(PerRow):
    __slots__ = ("_digits", "column")

    def __init__(self, column: Column) -> None:
        self.column = column
        self._digits: Text | None = None

    def tolist(self) -> list[Any]:
        return self.column.tolist()

    def shown(self, show: Callable[[Any], str], longest: int | None = None) -> Phrases:
        """Apply `show` to each value, and to None for a missing one.

        It must write ordinary numbers as `repr` does, times in ISO 8601, and plain text of up to `longest`
        characters as it is, perhaps in quotes. Those are written in bulk, and it is called for the rest.
        """
        column, kind, quote = self.column, self.column.kind, ""
        odd = column.statuses() != 0
        if kind is Kind.TEXT:
            text, quote = column.text, show("")[:1]
            odd |= rows_with(text, f"{quote}\\".encode()) | (text.sizes() > (longest or np.inf))
        elif kind in (Kind.INT, Kind.FLOAT) or (kind is Kind.TIME and column.zone is UTC):
            text = self._digits = self._digits or _digits(column)
            quote = show(EPOCH).partition("1970")[0] if kind is Kind.TIME else ""
            if kind is Kind.FLOAT:
                size = np.abs(column.array)
                odd |= (size >= _PLAIN_FLOATS[1]) | ((size < _PLAIN_FLOATS[0]) & (size > 0))
        else:
            return Phrases(Text.of(list(map(show, column.tolist()))))
        phrases = Phrases(quote, text, quote)
        if not len(rows := np.flatnonzero(odd)):
            return phrases
        return Phrases(replaced(phrases.whole(), rows, list(map(show, column.take(rows).tolist()))))


def joined_words(separator: str, words: list[Words]) -> Words:
    if Phrases not in map(type, words):
        return separator.join(words)  # type: ignore[arg-type]
    return reduce(lambda text, more: text + separator + more, words)


def compared(operator: str, left: Column, right: Column) -> Column | None:
    """A column of one row is compared with each row of the other. None if Arrow's answer may differ from Python's."""
    kinds = {left.kind, right.kind}
    if operator not in _COMPARISONS or not (kinds <= NUMERIC or (len(kinds) == 1 and Kind.EMPTY not in kinds)):
        return None
    size = max(len(left), len(right))
    sides = [side.to_arrow() if len(side) == size else side.to_arrow()[0] for side in (left, right)]
    truths = truths_of(call_function(_COMPARISONS[operator], sides))
    return Column(Kind.BOOL, truths, ~(left.present() & right.present()) * np.uint8(MISSING))


def rows_with(text: Text, special: bytes) -> Array:
    """Which strings have one of these bytes, or any that is not printable ASCII."""
    data = text.used_bytes()
    is_odd = data - np.uint8(0x20) > 0x7E - 0x20
    for byte in special:
        is_odd |= data == byte
    found = np.zeros(len(text), bool)
    found[text.offsets.searchsorted(np.flatnonzero(is_odd) + text.offsets[0], "right") - 1] = True
    return found


def replaced(text: Text, rows: Array, strings: list[str]) -> Text:
    order = np.arange(len(text))
    order[rows] = np.arange(len(text), len(text) + len(rows))
    return Text.from_arrow(pa.concat_arrays([text.to_arrow(), Text.of(strings).to_arrow()])).take(order)


def _digits(column: Column) -> Text:
    if column.kind is Kind.INT:
        return Text.of_ints(column.array)
    if column.kind is Kind.FLOAT:  # Arrow would write 100.0 as 100
        data = np.frombuffer(msgspec.json.encode(column.array.tolist()), np.uint8)
        ends = np.append(np.flatnonzero(data == ord(",")), len(data) - 1)
        return Text.between(data, np.append(1, ends[:-1] + 1), ends)
    written = Text.from_arrow(cast(arrow_of(column.array, pa.timestamp("us")), pa.large_string()))
    letters, rows = np.empty((len(column), 27), np.uint8), np.arange(len(column))
    letters[:, :26] = written.used_bytes().reshape(-1, 26)  # 2025-03-10 08:00:00.000000
    sizes = np.where(column.array % 1_000_000, 27, 20)
    letters[:, 10], letters[rows, sizes - 1] = ord("T"), ord("Z")
    return Text.between(letters.reshape(-1), rows * 27, rows * 27 + sizes)
