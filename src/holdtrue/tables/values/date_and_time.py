"""A date in one column and the time of day in another, which `time="Date+Time"` joins."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any

from holdtrue.tables.columns.text import Text
from holdtrue.tables.values.dates import is_time_of_day
from holdtrue.tables.values.styles import DATE_ORDER, readings

_PLUS = re.compile(r" *\+ *")


def parts_of(name: str | None) -> list[str]:
    """The two columns that a name would join, or none."""
    parts = _PLUS.split(name or "", maxsplit=1)
    return parts if len(parts) == 2 and all(parts) else []


def joined_cell(date: str | None, time: str | None) -> str | None:
    """Join a date and a time of day. If either is missing, so is the result."""
    parts = (date or "").strip(" \t"), (time or "").strip(" \t")
    return " ".join(parts) if all(parts) else None


def joined_column(dates: Text, times: Text) -> Text:
    import pyarrow.compute

    parts = dates.trimmed(), times.trimmed()
    if not all(part.sizes().all() for part in parts):
        return Text.of([joined_cell(*cells) or "" for cells in zip(dates.tolist(), times.tolist(), strict=True)])
    space = Text.of([" "]).to_arrow()[0]
    return Text.from_arrow(pyarrow.compute.binary_join_element_wise(*(part.to_arrow() for part in parts), space))


def likely_joins(header: Collection[str], record: Mapping[str, Any]) -> dict[str, Sequence[str]]:
    """By joined name, each date without a time that stands next to a time of day."""
    return {
        f"{date}+{time}": (date, time)
        for pair in pairwise(header)
        for date, time in (pair, pair[::-1])
        if is_time_of_day(str(record.get(time)))
        and ":" not in (cell := str(record.get(date)))
        and readings(cell, DATE_ORDER)
        and "+" not in date
    }
