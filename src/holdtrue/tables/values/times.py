"""Times, from text and numbers to microseconds since 1970."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from holdtrue.core import UsageError
from holdtrue.tables.columns.column import Column, Kind, from_micros, to_micros
from holdtrue.tables.columns.text import Array, Text
from holdtrue.tables.values.by_hour import read_by_hour
from holdtrue.tables.values.dates import is_likely_date, is_time_of_day, parse_text
from holdtrue.tables.values.offsets import offsets_at
from holdtrue.tables.values.styles import DATE_ORDER, DECIMAL, Style, Unclear, read_as, readings

MICROS_PER_UNIT = {"s": 1_000_000, "ms": 1000, "us": 1, "ns": 0.001}
EARLIEST = to_micros(datetime.min.replace(tzinfo=UTC))
LATEST = to_micros(datetime.max.replace(tzinfo=UTC))
# Beyond the year 5000, a number is far more likely a count of smaller units.
_LATEST_PLAUSIBLE = 10**17
EXCEL = "excel"
CUT_TO_MICROSECONDS = "holds nanoseconds, which are cut to microseconds"
_NUMBERED_DAYS = {
    ("a spreadsheet's count of days", EXCEL): (36_526, 55_153),
    ("YYYYMMDD", "%Y%m%d"): (2000_01_01, 2099_12_31),
}
_DIGITS_OF_A_TIME = range(1970_01_01_000000, 2100_01_01_000000)  # as milliseconds, they would be after the year 2500
# Each part's unit, the one within which it counts, and its first value.
_PARTS: dict[str, tuple[Any, str | None, int]] = {
    "year": ("Y", None, 1970),
    "month": ("M", "Y", 1),
    "day": ("D", "M", 1),
    "hour": ("h", "D", 0),
    "minute": ("m", "h", 0),
    "second": ("s", "m", 0),
    "microsecond": ("us", "s", 0),
}
_YEAR_FIRST = re.compile(r"\d{4}-")
_FINER = re.compile(r"\.\d{7}")
_MINUTE = 60_000_000
_DAY = 24 * 60 * _MINUTE
_LONGEST_IN_MICROS = len("2025-03-10T08:00:00.123456")


class ClockChange(Unclear):
    """A local time that the clocks repeat or skip."""

    def __init__(self, message: str, first: datetime, shift: int) -> None:
        super().__init__(message)
        self.first = first  # with the offset from before the change
        self.shift = shift  # microseconds from there to the other reading; below zero if the time is skipped


@dataclass(frozen=True, slots=True)
class Clock:
    """How a source writes times: the zone of those that name none, and the unit of numbers."""

    zone: tzinfo = field(default=UTC, hash=False)  # dateutil's have no hash
    unit: str = "s"
    format: str | None = None  # for `strptime`, or EXCEL
    is_stated: bool = False  # the unit is not just the default

    def __post_init__(self) -> None:
        try:
            if self.format is not None and self.format != EXCEL:
                datetime.strptime(datetime(2000, 1, 2, tzinfo=UTC).strftime(self.format), self.format)
        except (ValueError, TypeError, re.error) as error:
            raise UsageError(f"time_format must be a format of strptime, or 'excel': {error}") from None

    def read(self, value: Any, style: Style = None) -> datetime:
        """One time, in UTC. Raises ValueError."""
        if self.format and not isinstance(value, date):
            value = self._in_format(str(value).strip())
        if isinstance(value, str):
            value = _date_or_number(value, style)
        if self.unit == "s" and isinstance(value, int) and value in _DIGITS_OF_A_TIME:
            value = datetime.fromisoformat(f"{value // 10**6}T{value % 10**6:06}")
        if isinstance(value, datetime):
            return self.in_utc(value)
        if isinstance(value, date):
            return self.in_utc(datetime(value.year, value.month, value.day))
        if isinstance(value, bool) or not isinstance(value, int | float):
            raise ValueError(value)
        if not abs(value) < _LATEST_PLAUSIBLE / MICROS_PER_UNIT[self.unit]:
            raise Unclear(self._wrong_unit(value))
        exact = self.unit == "ns" and isinstance(value, int)
        micros = value // 1000 if exact else round(value * MICROS_PER_UNIT[self.unit])
        if micros < EARLIEST:
            raise ValueError(value)
        return from_micros(int(micros))

    def _in_format(self, text: str) -> datetime:
        try:
            if self.format == EXCEL:  # it keeps times to the millisecond
                return datetime(1899, 12, 30) + timedelta(
                    milliseconds=round(float(text.replace(",", ".")) * 86_400_000)
                )
            return datetime.strptime(text, str(self.format))
        except (ValueError, OverflowError):
            if _YEAR_FIRST.match(text) and not str(self.format).startswith(
                "%Y-"
            ):  # as the source's other columns may be
                return parse_text(text, "ymd")
            raise Unclear(f"does not fit time_format={self.format!r}") from None

    def _wrong_unit(self, value: float) -> str:
        advice = f'; if it counts {unit}, give the source unit="{unit}"' if (unit := likeliest_unit(value)) else ""
        return f"is plainly not {'seconds' if self.unit == 's' else self.unit} since 1970{advice}"

    def in_utc(self, moment: datetime) -> datetime:
        is_local = moment.tzinfo is None
        moment = moment.replace(tzinfo=self.zone, fold=0) if is_local else moment
        try:
            first = from_micros(to_micros(moment))
        except OverflowError as error:
            raise ValueError(moment) from error
        if is_local and self.zone is not UTC and (shift := to_micros(moment.replace(fold=1)) - to_micros(moment)):
            fate = "occurs twice" if shift > 0 else "does not exist"
            raise ClockChange(f"{fate} in {self.zone}, where the clocks change", first, shift)
        return first

    def read_texts(self, texts: Text, style: Style = None) -> Array | None:
        """The fast way through a column in one layout. None leaves it to `read`."""
        micros = None if self.format else self._read_iso(_with_decimal_points(texts))
        return read_by_hour(texts, partial(_date_in_micros, self, style)) if micros is None and len(texts) else micros

    def _read_iso(self, texts: Text) -> Array | None:
        if texts.sizes().max(initial=0) > _LONGEST_IN_MICROS and _FINER.search(texts.slice(0, 1).tolist()[0]):
            texts = texts.through("replace_substring_regex", pattern=r"(\.\d{6})\d+", replacement=r"\1")
        micros = texts.parsed(pa.timestamp("us", "UTC"), np.int64)
        if micros is not None:
            return micros if in_calendar(micros) else None
        micros = texts.parsed(pa.timestamp("us"), np.int64)
        return None if micros is None else self.from_local(micros)

    def read_numbers(self, numbers: Array) -> Array | None:
        size = MICROS_PER_UNIT[self.unit]
        if self.format or not (np.abs(numbers.astype(float)) < -EARLIEST / size).all():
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

    def nanoseconds(self, cells: Column) -> Array | None:
        """What each cell loses when it is read as a time in microseconds. None if that is nothing."""
        rest = np.zeros(0)
        if cells.kind is Kind.INT and self.unit == "ns":
            rest = cells.array % 1000 * cells.present()
        elif cells.kind is Kind.TEXT and (self.unit == "ns" or _may_be_finer(cells.text)):
            pattern = r"(?s)^(?:\d*(\d{3})|.*:\d\d[.,]\d{6}(\d{1,3}).*|.*)$"
            digits = cells.text.through("replace_substring_regex", pattern=pattern, replacement=r"\1\2")
            parsed = digits.through("ascii_rpad", width=3, padding="0").parsed(pa.int64(), np.int64)
            rest = rest if parsed is None else parsed
        return rest if rest.any() else None


@lru_cache(maxsize=1 << 16)  # the hours of some years, which each batch of an unsorted file may have again
def _date_in_micros(clock: Clock, style: Style, text: str) -> int:
    if not clock.format and (readings(text, DECIMAL) or not is_likely_date(text.strip())):
        raise ValueError(text)
    return to_micros(clock.read(text, style))


def _may_be_finer(texts: Text) -> bool:
    """Whether a time has a digit at the place of the seventh decimal."""
    if texts.sizes().max(initial=0) <= _LONGEST_IN_MICROS:
        return False
    return bool((texts.data.take(texts.offsets[:-1] + _LONGEST_IN_MICROS, mode="clip") - np.uint8(ord("0")) < 10).any())


def _date_or_number(text: str, style: Style) -> Any:
    if _YEAR_FIRST.match(text):  # the usual case, in which no style matters
        return parse_text(text, "ymd")
    if readings(text, DECIMAL):
        number = read_as(text, DECIMAL, style)
        return int(number) if number.lstrip("+-").isdigit() else float(number)
    if is_time_of_day(text):
        raise Unclear('has no date; if another column has it, name both, as in time="Date+Time"')
    return read_as(text, DATE_ORDER, style)


def likeliest_unit(number: float) -> str | None:
    if _DIGITS_OF_A_TIME.start <= number < _DIGITS_OF_A_TIME.stop:
        return None
    return next((unit for unit, size in MICROS_PER_UNIT.items() if abs(number) < _LATEST_PLAUSIBLE / size), None)


def unlike_seconds(micros: Array) -> str | None:
    """The doubt, if as seconds these are all numbers by which a day of this century is also known."""
    for (what, form), (first, last) in _NUMBERED_DAYS.items():
        if micros.min() >= first * 10**6 and micros.max() <= last * 10**6:
            return f'looks like {what}; give the source time_format="{form}" if it is, or unit="s" if it counts seconds'
    return None


def stray_number(micros: Array) -> int | None:
    """The index of a time on the first day of 1970 among much later ones: a count, or a date that lost its format."""
    if micros.min() >= _DAY or micros.max() < 10 * 365 * _DAY:
        return None
    return next(iter(np.flatnonzero((micros >= 0) & (micros < _DAY)).tolist()), None)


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


def time_part(times: Column, part: str) -> Column:
    """The year, the hour or the like of each time, on the clock of the column's zone."""
    micros = times.array if times.zone is UTC else times.array + offsets_at(times.array, times.zone)
    unit, within, first = _PARTS[part]
    moments = micros.view("M8[us]")
    start = moments.astype(f"M8[{within}]") if within else np.datetime64(0, unit)
    return Column(Kind.INT, (moments.astype(f"M8[{unit}]") - start).view(np.int64) + first, times.status)
