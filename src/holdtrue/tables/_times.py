"""Times, from text and numbers to microseconds since 1970."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from typing import Any

import numpy as np
import pyarrow as pa

from holdtrue.tables._column import from_micros, to_micros
from holdtrue.tables._text import Array, Text

MICROS_PER_UNIT = {"s": 1_000_000, "ms": 1000, "us": 1, "ns": 0.001}
EARLIEST = to_micros(datetime.min.replace(tzinfo=UTC))
LATEST = to_micros(datetime.max.replace(tzinfo=UTC))
# Beyond the year 5000, a number is far more likely a count of smaller units.
_LATEST_PLAUSIBLE = 10**17
_DATE = re.compile(r"\d{4}-\d\d-\d\d(?:$|[Tt ]\d)", re.ASCII)
_COLON_MILLISECONDS = re.compile(r"(?<=\d\d:\d\d:\d\d):(\d+)")
_MINUTE = 60_000_000


class UnclearTime(ValueError):
    """It is a time, but which one is in doubt. The message says why."""


def parse_text(text: str) -> datetime:
    """ISO 8601, also with a colon before the milliseconds. The result may have no zone."""
    text = text.strip()
    if not _DATE.match(text):
        raise ValueError(text)
    return datetime.fromisoformat(_COLON_MILLISECONDS.sub(_as_fraction, text).upper())


def _as_fraction(milliseconds: re.Match[str]) -> str:
    """They are a count, so `:5` is `.005`."""
    if len(milliseconds[1]) > 3:
        raise ValueError(milliseconds.string)
    return f".{milliseconds[1]:0>3}"


@dataclass(frozen=True, slots=True)
class Clock:
    """How a source writes times: the zone of those that name none, and the unit of numbers."""

    zone: tzinfo = UTC
    unit: str = "s"

    def read(self, value: Any) -> datetime:
        """One time, in UTC. Raises ValueError."""
        if isinstance(value, str):
            try:
                value = parse_text(value)
            except ValueError:
                value = int(value) if value.strip().isdigit() else float(value)
        if isinstance(value, datetime):
            return self.in_utc(value)
        if isinstance(value, date):
            return self.in_utc(datetime(value.year, value.month, value.day))
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(value)
        if not abs(value) < _LATEST_PLAUSIBLE / MICROS_PER_UNIT[self.unit]:
            raise UnclearTime(self._wrong_unit(value))
        exact = self.unit == "ns" and isinstance(value, int)
        micros = value // 1000 if exact else round(value * MICROS_PER_UNIT[self.unit])
        if micros < EARLIEST:
            raise ValueError(value)
        return from_micros(int(micros))

    def _wrong_unit(self, value: float) -> str:
        likely = [unit for unit, size in MICROS_PER_UNIT.items() if abs(value) < _LATEST_PLAUSIBLE / size]
        advice = f'; if it counts {likely[0]}, give the source unit="{likely[0]}"' if likely else ""
        return f"is plainly not {'seconds' if self.unit == 's' else self.unit} since 1970{advice}"

    def in_utc(self, moment: datetime) -> datetime:
        if moment.tzinfo is None:
            moment = moment.replace(tzinfo=self.zone, fold=0)
            earlier, later = moment.utcoffset(), moment.replace(fold=1).utcoffset()
            if earlier is not None and later is not None and earlier != later:
                fate = "occurs twice" if earlier > later else "does not exist"
                raise UnclearTime(f"{fate} in {self.zone}, where the clocks change; write it with its offset")
        try:
            return from_micros(to_micros(moment))
        except OverflowError as error:
            raise ValueError(moment) from error

    def read_texts(self, texts: Text) -> Array | None:
        """The fast way through a column in one layout. None leaves it to `read`."""
        texts = _with_decimal_points(texts)
        micros = texts.parsed(pa.timestamp("us", "UTC"), np.int64)
        if micros is not None:
            return micros if in_calendar(micros) else None
        micros = texts.parsed(pa.timestamp("us"), np.int64)
        return None if micros is None else self.from_local(micros)

    def read_numbers(self, numbers: Array) -> Array | None:
        size = MICROS_PER_UNIT[self.unit]
        if not (np.abs(numbers.astype(float)) < -EARLIEST / size).all():
            return None
        if numbers.dtype.kind == "f":
            return np.rint(numbers * size).astype(np.int64)
        return numbers // 1000 if self.unit == "ns" else numbers * int(size)

    def from_local(self, micros: Array) -> Array | None:
        """Times on the zone's wall clock, in UTC. None if one of them is unclear."""
        if not in_calendar(micros):
            return None
        if self.zone is UTC:
            return micros
        minutes, which = np.unique(micros // _MINUTE * _MINUTE, return_inverse=True)
        try:
            utc = [to_micros(self.in_utc(from_micros(m).replace(tzinfo=None))) for m in minutes.tolist()]
        except ValueError:
            return None
        shifted: Array = micros + (np.array(utc, np.int64) - minutes)[which]
        return shifted


def in_calendar(micros: Array) -> bool:
    return not len(micros) or bool(micros.min() >= EARLIEST and micros.max() <= LATEST)


def _with_decimal_points(texts: Text) -> Text:
    layout = "2011-04-08 04:00:00:087"
    colon = layout.rindex(":")
    if not (texts.sizes() == len(layout)).all():
        return texts
    grid = texts.used_bytes().reshape(-1, len(layout)).copy()
    grid[grid[:, colon] == ord(":"), colon] = ord(".")
    return Text(texts.offsets - texts.offsets[0], grid.reshape(-1))
