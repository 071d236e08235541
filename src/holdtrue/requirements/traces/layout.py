"""Which columns of a trace hold the time, and whether its rows name a tag and a value. Its first rows show that."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from holdtrue.core import DataError, Location, UsageError, name_hint
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.tables import (
    ABSENT,
    MICROS_PER_UNIT,
    Clock,
    Conventions,
    Kind,
    RawBatch,
    convert_value,
    field_names,
    field_of,
    folded,
)

_TAGS = ("tag", "tagname", "tag name", "tag_name", "signal", "variable", "varname", "point", "item", "name", "topic")
_VALUES = ("value", "val", "varvalue", "tagvalue", "tag value", "tag_value", "reading")
_QUALITIES = ("quality", "opc quality", "opcquality", "status", "statuscode", "status code")
_DEVICE = re.compile(r"(?:device|asset|equipment|station|plc)(?:[ _]?(?:id|name))?|machine[ _]?(?:id|name)")
_MILLISECONDS = ("millitm", "ms", "msec", "millis", "millisecond", "milliseconds")
_TIMES = ("time", "timestamp", "datetime", "date", "ts", "t")
_SPELLINGS = {
    "ns": "ns|nsecs?|nanos|nanoseconds?",
    "us": "[uμ]s|[uμ]secs?|micros|microseconds?",
    "ms": "ms|msecs?|millis|millisecs?|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}
LONG_UNITS = {"min": 60, "h": 3600, "d": 86_400}  # in seconds
_SHORT_UNIT = "|".join(spelling for unit, spelling in _SPELLINGS.items() if unit not in LONG_UNITS)
_LONG_UNIT = "|".join(map(_SPELLINGS.__getitem__, LONG_UNITS))
# A long unit needs a word before it, for a column `h` or `min` is seldom a time.
_UNIT = rf"(?:[\W_]*(?:in )?(?:{_SHORT_UNIT}|utc)\W?|[\W_]+(?:in )?(?:{_LONG_UNIT})\W?)?"
_NAMES_A_TIME = re.compile(rf"(?:(?:.*[\W_])?(?:(?:date ?)?time(?: ?stamp)?|epoch|elapsed|uptime|zeit|t|ts))?{_UNIT}")
_ONLY_TIME = re.compile(rf"(?:(?:date[ _]?)?time(?:[ _]?stamp)?|epoch){_UNIT}")
_HINTS_AT_A_TIME = re.compile(
    r"time(?!r|out)|stamp|elapsed|clock|zeit|temps|tiempo|tempo|tijd|czas|время|时间|時間|時刻"
    rf"|(?:^|[\W_])(?:minutes?|hours?|{_SHORT_UNIT})\W?$(?<!/s)(?<!/s\W)"
)
_LIKE_A_STAMP = re.compile(r"\d:\d\d|^\d{8}[T_ ]\d{4}|^\d{4}[-./]\d\d?[-./]\d\d?$|^\d\d?[-./]\d\d?[-./]\d{4}$")
_TIME_OF_DAY = re.compile(r"\s*\d\d?:\d\d(:\d\d([.,]\d+)?)?\s*([AaPp][Mm]\s*)?")
_DATE = re.compile(r"\s*\d{1,4}[-./ ]\w{1,9}[-./ ]\d{1,4}")
_DECIMAL_COMMA = re.compile(r"\s*-?\d+,(\d\d?|\d{4,})\s*")
_SAMPLE = 200
_SINCE_1970 = 10**9  # from here on a number counts from 1970, and below it from the start of the recording
_SPREADSHEET_DAYS = range(36_526, 55_153)
_NO_TIME = "if each row is one cycle, give --no-time"


@dataclass(frozen=True, slots=True)
class TraceOptions:
    said: Conventions = field(default_factory=Conventions)
    time: str | None = None
    no_time: bool = False
    time_unit: str | None = None
    time_zone: str | None = None
    tag: str | None = None
    value: str | None = None

    def __post_init__(self) -> None:
        if self.no_time and (self.time or self.time_unit or self.time_zone):
            raise UsageError("--no-time leaves --time, --time-unit and --time-zone without effect")
        self.zone()

    def zone(self) -> tzinfo:
        try:
            return ZoneInfo(self.time_zone) if self.time_zone else UTC
        except (KeyError, ValueError, OSError):
            raise UsageError(f"there is no time zone {self.time_zone!r}", None, "name it like Europe/Berlin") from None

    def likely_columns(self, sheet: Sheet) -> list[str]:
        """Return the names by which a header can be told from the lines above it."""
        given = [*(self.time or "").split("+"), self.tag, self.value]
        names = [*sheet.given(sheet.calls).logged, *filter(None, given)]
        taken = set(map(folded, names))
        return [*names, *(name for name in (*_TIMES, *_TAGS, *_VALUES) if name not in taken)]


@dataclass(frozen=True, slots=True)
class Layout:
    time: str | None = None  # `Date+Time` joins two columns
    clock: Clock = field(default_factory=Clock)
    is_time_of_day: bool = False  # or a length of time, in a format that has such
    long_unit: str | None = None  # of a time that is a number, if a clock has no such unit
    has_dates: bool = True
    tag_and_value: tuple[str, str] | None = None
    decimal: str | None = None  # of the column of values
    milliseconds: str | None = None  # a column that adds to time stamps in whole seconds
    quality: str | None = None
    calls: frozenset[str] = frozenset()  # those of the sheet for which the trace may have values

    @property
    def columns(self) -> list[str]:
        """The columns that are read, besides the signals' own."""
        return [name for name in (self.time, *(self.tag_and_value or ()), self.milliseconds, self.quality) if name]


def layout_of(raw: RawBatch, sheet: Sheet, options: TraceOptions, file: str) -> Layout:
    """Work out the layout from the first rows. A batch without rows can only show that a column is missing."""
    records, place = raw.stored.take(np.arange(min(raw.size, _SAMPLE))).decode(), Location(file)
    names = list(raw.header or dict.fromkeys(name for record in records for name in field_names(record)))
    cells = {name: [cell for record in records if (cell := cell_of(record, name)) is not None] for name in names}
    for name in filter(None, (*(options.time or "").split("+"), options.tag, options.value)):
        if names and name not in names and options.time not in names:
            raise DataError(f"the trace has no column {name!r}", place, name_hint(name, names, "columns"))
    possible, titles = sheet.calls, set(map(folded, names))
    calls = frozenset(name for name in possible if folded(name) in titles)
    sheet = sheet.given(calls)
    pair = _tag_and_value(names, sheet.logged, options)
    for name in sheet.logged if raw.header and not pair else ():
        if name not in raw.columns:
            raise missing_signal(name, "column", names, sheet, place)
    if not records:
        return Layout()
    others = {name: own for name, own in cells.items() if own and name not in (pair or sheet.logged)}
    if options.no_time or not (time := options.time or _time_column(others)):
        if pair:
            raise DataError("a trace of tags and values needs a column of times", place, "name it with --time")
        if not options.no_time and any(row.in_time for row in sheet.rows):
            untitled = [cell for record in records if (cell := record.get(""))]  # as pandas writes its index
            _refuse_a_possible_time({"": untitled, **others}, place)
        return Layout(calls=calls)
    if not options.time:
        _refuse_several_devices(records, names, pair[0] if pair else None, sheet, place)
    if not (options.time or pair):
        _refuse_several_times(time, names, others, sheet.logged, place)
    if time in sheet.logged:
        raise UsageError(f"{time!r} is a signal, so it cannot also be the column of times", place)
    stamps = cells.get(time) or cells.get(time.rpartition("+")[2]) or [None]
    is_full = not pair and all(len(cells.get(name, ())) == len(records) for name in sheet.logged)
    is_stamp = not _numbers(stamps) and not any(re.search(r":\d\d[.,]\d*[1-9]", str(stamp)) for stamp in stamps)
    milliseconds = _titled(others, _MILLISECONDS) if is_stamp else None
    if (
        milliseconds
        and not 0 <= min(_numbers(cells[milliseconds]) or [-1]) <= max(_numbers(cells[milliseconds])) < 1000
    ):
        milliseconds = None
    is_full &= not milliseconds
    if is_full and 2 * len(set(stamps)) < len(stamps) - 2 and any(row.timed for row in sheet.rows) and not options.time:
        hint = f"{_NO_TIME}; to go by these times all the same, give --time {time!r}"
        raise DataError(f"most rows share their time in {time!r} with others, so it is too coarse", place, hint)
    numbers = _numbers(stamps)
    unit = options.time_unit or (_unit(time, numbers, sheet, place) if numbers else "s")
    is_time_of_day = "+" not in time and (
        isinstance(stamps[0], timedelta) or bool(_TIME_OF_DAY.fullmatch(str(stamps[0])))
    )
    long_unit, unit = (unit if numbers else None, "s") if unit in LONG_UNITS else (None, unit)
    is_since_1970 = not numbers or numbers[0] * MICROS_PER_UNIT[unit] >= _SINCE_1970 * 10**6
    has_dates = is_since_1970 and not (is_time_of_day or long_unit)
    has_comma = pair and any(_DECIMAL_COMMA.fullmatch(str(cell)) for cell in cells[pair[1]])
    decimal = options.said.decimal or ("," if has_comma else None)
    # Beside a column for each signal, `status` is more likely the machine's than the values'.
    quality = _titled(names, _QUALITIES) if pair else _titled(others, _QUALITIES[:3])
    clock, calls = Clock(options.zone(), unit), calls if raw.header and not pair else possible
    return Layout(time, clock, is_time_of_day, long_unit, has_dates, pair, decimal, milliseconds, quality, calls)


def _titled(names: Iterable[str], titles: Sequence[str]) -> str | None:
    by_title = {folded(name): name for name in names}
    return next((by_title[title] for title in titles if title in by_title), None)


def missing_signal(name: str, noun: str, found: Collection[str], sheet: Sheet, place: Location) -> DataError:
    hint = "a trace of one component needs --component" if sheet.components else name_hint(name, found, f"{noun}s")
    return DataError(f"the trace has no {noun} {name!r}", place, hint)


def cell_of(record: Mapping[str, Any], name: str) -> Any:
    cell = field_of(record, name)
    return None if cell is ABSENT or cell == "" or isinstance(cell, Mapping | list) else cell


def _tag_and_value(names: Sequence[str], signals: Collection[str], options: TraceOptions) -> tuple[str, str] | None:
    tag, value = options.tag or _titled(names, _TAGS), options.value or _titled(names, _VALUES)
    if options.tag or options.value:
        if not (tag and value) and names:
            raise UsageError("--tag and --value name two columns, so give both")
    elif any(name in names and name not in (tag, value) for name in signals) or set() < set(signals) <= set(names):
        return None
    return (tag, value) if tag and value else None


def _time_column(cells: Mapping[str, list[Any]]) -> str | None:
    """Other columns, such as `start_time` or `t`, may look like one. They count only if they rise as times do."""
    ranks = {}
    dates = [name for name, own in cells.items() if _DATE.match(str(own[0])) and ":" not in str(own[0])]
    for name, own in ((name, own) for name, own in cells.items() if name):
        is_named, is_plain = (bool(pattern.fullmatch(folded(name))) for pattern in (_NAMES_A_TIME, _ONLY_TIME))
        is_stamp = isinstance(own[0], datetime) or bool(_DATE.match(str(own[0])) and ":" in str(own[0]))
        if is_stamp and (is_plain or len(set(own)) > 1 or len(own) == 1):
            ranks[name] = 2, is_plain, is_named
        elif _TIME_OF_DAY.fullmatch(str(own[0])) and (is_named or dates):
            ranks[f"{dates[0]}+{name}" if dates else name] = 1, is_plain, is_named
        elif is_named and (numbers := _numbers(own)):
            if is_plain or _rise(numbers) or len(numbers) == 1:
                ranks[name] = 0, is_plain, is_named
        elif is_plain:
            ranks[name] = -1, is_plain, is_named  # the reader will say what is wrong with it
    return max(ranks, key=ranks.__getitem__, default=None)


def _rise(numbers: list[float]) -> bool:
    return bool(numbers) and numbers == sorted(numbers) and numbers[0] < numbers[-1]


def _refuse_a_possible_time(cells: Mapping[str, list[Any]], place: Location) -> None:
    """To take rows as cycles when they do have times would pass a late reaction."""
    for name, own in cells.items():
        are_stamps = len(set(map(str, own))) > 1 and all(_LIKE_A_STAMP.search(str(cell)) for cell in own)
        if are_stamps or (_HINTS_AT_A_TIME.search(folded(name)) and _rise(_numbers(own))):
            column = f"the column {name!r}" if name else "a column without a title"
            remedy = "name it with --time" if name else "give it the title time"
            raise DataError(f"{column} may hold times", place, f"if so, {remedy}; {_NO_TIME}")


def _refuse_several_devices(
    records: Sequence[Mapping[str, Any]], names: Sequence[str], tag: str | None, sheet: Sheet, place: Location
) -> None:
    """Taken as one trace, one device's reaction would answer another's trigger."""
    for column in (name for name in names if _DEVICE.fullmatch(folded(name)) and name not in sheet.logged):
        first_devices: dict[str, Any] = {}
        for record in (record for record in records if cell_of(record, column) is not None):
            given = [str(cell_of(record, tag))] if tag else [n for n in names if cell_of(record, n) is not None]
            for signal in filter(sheet.logged.__contains__, given):
                if first_devices.setdefault(signal, device := cell_of(record, column)) != device:
                    hint = "monitor each on its own; to take them as one all the same, name the times with --time"
                    raise DataError(f"{signal!r} comes from several devices, by the column {column!r}", place, hint)


def _refuse_several_times(
    time: str, names: Sequence[str], cells: Mapping[str, list[Any]], signals: Collection[str], place: Location
) -> None:
    if re.fullmatch(_SPELLINGS["s"], folded(time)) and (minutes := _titled(cells, ("min", "minute", "minutes"))):
        hint = f"join them in one column; if {time!r} is the whole time, name it with --time"
        raise DataError(f"the time is spread over columns such as {minutes!r} and {time!r}", place, hint)
    # A trend's export may give each signal a column of times, just before its own.
    before_signals = [name for name, after in pairwise(names) if after in signals and name in cells]
    for name in before_signals if time in before_signals else ():
        if cells[name] != cells[time] and _time_column({name: cells[name]}):
            hint = "write a row for each change, as time, tag and value; if one column is for all, name it with --time"
            raise DataError(f"the signals have different times, in {time!r} and {name!r}", place, hint)


def _numbers(cells: list[Any]) -> list[float]:
    with suppress(ValueError):
        plain = (cell.replace(",", ".") if isinstance(cell, str) else cell for cell in cells)
        numbers = (convert_value(cell, Kind.FLOAT, Clock()) for cell in plain)
        return [number for number in numbers if number is not None and math.isfinite(number)]
    return []


def _unit(name: str, numbers: list[float], sheet: Sheet, place: Location) -> str:
    for unit, spelling in _SPELLINGS.items():
        if re.search(rf"(?:^|[\W_]|(?:time|stamp|epoch|elapsed|zeit|^ts?)(?=\w\w))(?:{spelling})\W?$", folded(name)):
            return unit
    if numbers[0] >= _SINCE_1970:
        if str(int(numbers[0]))[:2] in ("19", "20") and len(str(int(numbers[0]))) == len("20250310080000"):
            return "s"  # the reader takes these digits as a date
        fitting = (unit for unit, size in MICROS_PER_UNIT.items() if numbers[0] * size < 100 * _SINCE_1970 * 10**6)
        return next(fitting, "ns")
    if any(row.in_time for row in sheet.rows):
        hint = f"name its unit with --time-unit; {_NO_TIME}"
        if int(numbers[0]) in _SPREADSHEET_DAYS and max(numbers) - min(numbers) < 1:
            raise DataError(f"the column {name!r} may count seconds, or days as a spreadsheet does", place, hint)
        steps = {later - earlier for earlier, later in pairwise(numbers)}
        if sheet.cycle and all(number.is_integer() for number in numbers) and steps - {sheet.cycle.total_seconds()}:
            raise DataError(f"the column {name!r} may count seconds, milliseconds or cycles", place, hint)
    return "s"
