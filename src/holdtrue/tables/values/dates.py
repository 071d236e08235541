"""Dates and times as people write them.

dateutil and pandas swap day and month, cell by cell, where the first reading fails, and `strptime` follows the locale.
"""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

ORDERS = ("dmy", "mdy")
_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar märz april mai juni juli august september oktober november dezember",
    "janvier février mars avril mai juin juillet août septembre octobre novembre décembre",
)
_MONTHS = {
    name[:size]: month
    for names in _MONTH_NAMES
    for month, name in enumerate(names.split(), 1)
    for size in (3, 4, None)
    if name[:size] != "jui"  # June or July
} | {"mrz": 3}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
# Three numbers whose order does not show in their form.
UNORDERED = rf"(?i)^[\s\pC]*{_WEEKDAY}(\d\d?[-/.][ \pC]?\d\d?[-/.][ \pC]?(?:\d{{4}}|\d\d?))\b"
# `fromisoformat` alone would pass over what follows a fraction, such as PM.
_ISO = re.compile(
    r"(?:\d{4}-\d\d-\d\d(?:$|[t ])|\d{8}t)(?:\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:z|[+-]\d\d(?::?\d\d){0,2})?)?",
    re.ASCII,
)
_DAY, _MONTH, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<m>[a-zäéû]{3,9})\.?", r"(?P<y>\d{4}|\d\d)"
_SECONDS = r"(?P<second>\d\d?)(?:[.,](?P<fraction>\d+)|:(?P<ms>\d{1,3}))?"
_TIME = rf"(?P<hour>\d\d?)(?:(?P<colon>[:.])(?P<minute>\d\d?)(?:(?P=colon){_SECONDS})?)?"
_ZONE_NAME = r"(?: [a-z]{3,5}| \([^()]+\)|\[[^\[\]]+\])?"  # after an offset, it adds nothing
_OFFSET = rf"(?:(?P<offset>[+-]\d\d?(?::?\d\d)?){_ZONE_NAME})?"
_HALF_AND_ZONE = rf" ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?P<utc>z|utc|gmt)? ?{_OFFSET}"
# After a bare hyphen, a time needs its seconds: 2025-03-10-05:00 is a date and its offset.
_BEFORE_TIME = r"(?:(?:,? |t|:|_| at | - )(?=\d\d?(?::| ?[ap]|\.\d\d\.\d\d))|-(?=\d\d[:.]\d\d[:.]\d\d))"
_THEN_TIME = rf"(?:{_BEFORE_TIME}{_TIME}{_HALF_AND_ZONE})?"
_PLC_TYPE = r"(?:(?:l?dt|dtl|d|date|date_and_time)#)?"  # as in IEC 61131-3
_FORMS = [  # most files need none, so they are compiled on first use
    _WEEKDAY + form
    for form in (
        rf"{_PLC_TYPE}(?P<y>\d{{4}})(?P<mark>[-/.])(?P<m>\d\d?)(?P=mark)(?P<d>\d\d?){_THEN_TIME}",
        r"(?P<one>\d\d?)(?P<mark>[-/]|\. ?)(?P<two>\d\d?)(?P=mark)(?P<three>\d{4}|\d\d)" + _THEN_TIME,
        rf"{_DAY}[-/. ]{{0,2}}{_MONTH}[-/, ]{{0,2}}{_YEAR}{_THEN_TIME}",
        rf"{_MONTH}[-/ ]{_DAY}(?:[-/ ]|, ?){_YEAR}{_THEN_TIME}",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}{_THEN_TIME}",
        rf"{_MONTH} {_DAY} (?=\d\d:){_TIME}{_HALF_AND_ZONE} ?(?P<y>\d{{4}})",  # as C's asctime and `date` write it
    )
]
_TIME_OF_DAY = rf"(?=\d\d?:\d\d){_TIME}{_HALF_AND_ZONE}"
_TWO_NUMBERS = re.compile(r"\d\D+\d", re.ASCII)
_DOT_NET = re.compile(r"/date\((-?\d{1,14})(?:[+-]\d{4})?\)/", re.ASCII)  # milliseconds in UTC, in PowerShell's JSON
_LONGEST = 100
_LAST_SHORT_YEAR = 68  # as in POSIX


def parse_text(text: str, order: str) -> datetime:
    """`order` is that of day, month and year where the form leaves it open. The result may have no zone."""
    text = " ".join(text.lower().split()) if len(text) <= _LONGEST else text.strip().lower()
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text.upper())
    # Windows puts marks of direction around the parts of a date that it shows.
    text = text.replace("\N{LEFT-TO-RIGHT MARK}", "").replace("\N{RIGHT-TO-LEFT MARK}", "")
    for form in _FORMS if len(text) <= _LONGEST and _TWO_NUMBERS.search(text) else ():
        if match := re.fullmatch(form, text, re.ASCII):
            try:
                return _moment({name: part for name, part in match.groupdict().items() if part}, order)
            except (KeyError, OverflowError):
                break
    if match := _DOT_NET.fullmatch(text):
        with suppress(OverflowError):
            return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=int(match[1]))
    raise ValueError(text)


def _moment(parts: dict[str, str], order: str) -> datetime:
    if "one" in parts:
        if order == "ymd" and len(parts["three"]) == 4:
            raise ValueError(parts)
        parts |= zip(order, (parts["one"], parts["two"], parts["three"]), strict=True)
    year, month = int(parts["y"]), _MONTHS[parts["m"]] if parts["m"].isalpha() else int(parts["m"])
    if len(parts["y"]) <= 2:
        year += 2000 if year <= _LAST_SHORT_YEAR else 1900
    hour, minute, second = (int(parts.get(name, 0)) for name in ("hour", "minute", "second"))
    if "half" in parts:
        if hour > 12:
            raise ValueError(parts)
        hour = hour % 12 + 12 * (parts["half"] == "p")
    # Milliseconds after a colon are a count, so `:5` is `.005`.
    micros = int(parts.get("fraction", "")[:6].ljust(6, "0")) + 1000 * int(parts.get("ms", 0))
    ends_the_day = (hour, minute, second, micros) == (24, 0, 0, 0)
    moment = datetime(year, month, int(parts["d"]), 0 if ends_the_day else hour, minute, second, micros)
    moment += timedelta(days=ends_the_day)
    if "offset" not in parts and "utc" not in parts:
        return moment
    offset = re.sub(r"(?<=[+-])(?=\d(?::?\d\d)?$)", "0", parts.get("offset", "+00"))
    return datetime.fromisoformat(moment.isoformat() + offset)


def is_time_of_day(text: str) -> bool:
    return ":" in text and bool(re.fullmatch(_TIME_OF_DAY, text.strip().lower(), re.ASCII))


def is_likely_date(text: str) -> bool:
    """In a column that is not declared as times, 1.2.10 and 10-11-12 are more often a version and a code."""
    return not re.fullmatch(r"\d\d?[-.]\d\d?[-.]\d\d", text)
