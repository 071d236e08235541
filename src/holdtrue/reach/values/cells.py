"""Values as the sort that the guards need: one at a time, which defines it, and whole columns, which is fast."""

from __future__ import annotations

from contextlib import suppress
from enum import Enum
from typing import Any

import numpy as np

from holdtrue.reach.model.guards import Value
from holdtrue.reach.values.sorts import Sort
from holdtrue.tables import (
    BOOLEANS,
    DECIMAL,
    Array,
    Clock,
    Column,
    Kind,
    Style,
    Unclear,
    convert,
    convert_value,
    read_as,
)

_CLOCK = Clock()


def as_sort(given: Any, sort: Sort, style: Style = None) -> Value | None:
    """One value as that sort, or None if it is missing or does not fit."""
    if sort is Sort.BOOLEAN and type(given) in (bool, int):
        return bool(given) if given in (0, 1) else None
    given = given.item() if isinstance(given, np.generic) else given.name if isinstance(given, Enum) else given
    given = given.strip() if isinstance(given, str) else given
    if sort is Sort.TEXT:
        return _converted(given, Kind.TEXT)
    number = _converted(given, Kind.FLOAT, style)
    if sort is Sort.NUMBER:
        return number
    if sort is Sort.ANY and number is None and isinstance(given, str):  # `on` and `yes` are two different words here
        return BOOLEANS.get(given.lower(), given)
    number = _converted(given, Kind.BOOL) if number is None else number
    if sort is Sort.ANY or not isinstance(number, bool | float):
        return number
    if sort is Sort.BOOLEAN:
        return bool(number) if number in (0, 1) else None
    return float(number) if 0 <= number <= 1 else None


def _converted(given: Any, kind: Kind, style: Style = None) -> Value | None:
    with suppress(ValueError):
        value: Value | None = convert_value(given, kind, _CLOCK, style)
        return value
    return None


def misfit_message(name: str, given: Any, sort: Sort, style: Style = None) -> str:
    if isinstance(given, str) and sort is not Sort.TEXT:
        try:
            read_as(given, DECIMAL, style)
        except ValueError as error:
            if isinstance(error, Unclear):
                return f"{name!r}: {given!r} {error}"
    problem = "but it is missing" if given is None else f"not {given!r:.60}"
    return f"{name!r} must be {sort.value}, {problem}"


def column_as_sort(column: Column, sort: Sort, style: Style = None) -> Array | None:
    """What `as_sort` gives for each cell, or None if one of them does not fit."""
    if column.count_missing():
        return None
    if (whole := _converted_at_once(column, sort, style)) is not None:
        return whole
    cells, positions = column.text.distinct() if column.kind is Kind.TEXT else (column, slice(None))
    values = [as_sort(cell, sort, style) for cell in cells.tolist()]
    dtype = bool if sort is Sort.BOOLEAN else object if sort in (Sort.TEXT, Sort.ANY) else float
    return None if None in values else np.array(values, dtype)[positions]


def _converted_at_once(column: Column, sort: Sort, style: Style) -> Array | None:
    if sort is Sort.BOOLEAN and column.kind is Kind.TEXT and (column.text.sizes() == 1).all():
        digits = column.text.used_bytes() - np.uint8(ord("0"))
        return digits.view(bool) if digits.max() <= 1 else None
    if sort is Sort.BOOLEAN and column.kind in (Kind.BOOL, Kind.INT, Kind.FLOAT):
        truths = column.array.astype(bool)
        return truths if (truths == column.array).all() else None
    if sort in (Sort.NUMBER, Sort.PROBABILITY):
        numbers, _ = convert(column, Kind.FLOAT, _CLOCK, style)
        if not numbers.count_missing() and (
            sort is Sort.NUMBER or 0 <= numbers.array.min() <= numbers.array.max() <= 1
        ):
            return numbers.array
    return None
