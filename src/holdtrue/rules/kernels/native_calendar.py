"""The dates, hours and other parts of typed times, on the clock of UTC or of a zone."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import date, time, tzinfo
from typing import Any

import numpy as np

from holdtrue.rules.kernels.native_operations import DAY, Operation, constant_of
from holdtrue.rules.kernels.typed_code import Code, Form, NotNative, Typed, require
from holdtrue.rules.language.terms import Apply, Const
from holdtrue.rules.language.times import zone_in
from holdtrue.tables import OFFSET_STEP, Kind, offset_table

_EPOCH = date(1970, 1, 1).toordinal()
# For each part: its unit and how many there are. Those of a date are digits of YYYYMMDD.
_OF_CLOCK = {"hour": (3_600_000_000, 24), "minute": (60_000_000, 60), "second": (10**6, 60), "microsecond": (1, 10**6)}
_OF_DATE = {"year": (10_000, 10_000), "month": (100, 100), "day": (1, 100)}
_DIRECTIVES = {"%Y": ("year", 4), "%y": ("year", 2), "%m": ("month", 2), "%d": ("day", 2), "%H": ("hour", 2)}
_DIRECTIVES |= {"%M": ("minute", 2), "%S": ("second", 2), "%f": ("microsecond", 6)}
_OF_WEEK_DATE = ("attribute year", "attribute week", "attribute weekday")
_PIECE = re.compile(r"%.?|[^%]+", re.DOTALL)


def calendar_constant(code: Code, value: Any) -> Typed | None:
    if type(value) is date:
        return Typed(Kind.OBJECT, code.constant(value.toordinal() - _EPOCH), form=Form.DATE)
    if type(value) is time and value.tzinfo is None:
        micros = sum(getattr(value, name) * unit for name, (unit, _) in _OF_CLOCK.items())
        return Typed(Kind.OBJECT, code.constant(micros), form=Form.TIME_OF_DAY)
    return None


def in_zone(code: Code, value: Typed, zone: tzinfo) -> Typed:
    require([value], {Kind.TIME}, 1)
    table = offset_table(zone)
    steps, step = code.constant(table.reshape(-1)), code.let(f"{value.code} // {OFFSET_STEP}")
    is_listed = code.let(f"({step} >= 0) & ({step} < {len(table)})")
    at = code.let(f"3 * {step} * {is_listed}")
    local = code.let(f"{value.code} + {steps}[{at} + 1 + ({value.code} >= {steps}[{at}])]")
    return Typed(Kind.OBJECT, local, code.asking(code.worst(value), f"not {is_listed}"), form=Form.LOCAL_TIME)


def _is_moment(value: Typed) -> bool:
    return value.kind is Kind.TIME or value.form is Form.LOCAL_TIME


def _days(code: Code, value: Typed) -> str:
    if not (_is_moment(value) or value.form is Form.DATE):
        raise NotNative
    return value.code if value.form is Form.DATE else code.let(f"{value.code} // {DAY}")


def _part(code: Code, value: Typed, name: str) -> str:
    if name in _OF_CLOCK and not (_is_moment(value) or value.form is Form.TIME_OF_DAY):
        raise NotNative
    whole = value.code if name in _OF_CLOCK else f"year_month_day({_days(code, value)})"
    unit, count = (_OF_CLOCK | _OF_DATE)[name]
    return code.let(f"{whole} // {unit} % {count}")


def _attribute(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    return Typed(Kind.INT, _part(code, values[0], term.name.split()[1]), code.worst(*values))


def _date_or_time(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if len(values) > 1 or not _is_moment(values[0]):
        raise NotNative
    symbol, form = ("//", Form.DATE) if term.name == ".date" else ("%", Form.TIME_OF_DAY)
    return Typed(Kind.OBJECT, code.let(f"{values[0].code} {symbol} {DAY}"), code.worst(*values), form=form)


def _day_number(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if len(values) > 1:
        raise NotNative
    # 1 January 1970 was a Thursday.
    number = {".weekday": "({} + 3) % 7", ".isoweekday": "({} + 3) % 7 + 1", ".toordinal": f"{{}} + {_EPOCH}"}
    return Typed(Kind.INT, code.let(number[term.name].format(_days(code, values[0]))), code.worst(*values))


def _week_date(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if len(values) > 1:
        raise NotNative
    return Typed(Kind.OBJECT, _days(code, values[0]), code.worst(*values), form=Form.WEEK_DATE)


def _of_week_date(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    """A week belongs to the year of its Thursday."""
    position = constant_of(term, 1) if term.name == "[]" else _OF_WEEK_DATE.index(term.name)
    if type(position) is not int or not 0 <= position <= 2:
        raise NotNative
    weekday = code.let(f"({values[0].code} + 3) % 7")
    thursday = code.let(f"{values[0].code} - {weekday} + 3")
    year = code.let(f"year_month_day({thursday}) // 10000")
    parts = (year, f"({thursday} - new_year({year})) // 7 + 1", f"{weekday} + 1")
    return Typed(Kind.INT, code.let(parts[position]), code.worst(values[0]))


def _replaced(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    """As in `time.replace(minute=0, second=0)`, which rounds down to the hour."""
    require(values[:1], {Kind.TIME}, len(values) - len(term.keywords))
    micros = values[0].code
    for position, name in enumerate(term.keywords, 1):
        unit, count = _OF_CLOCK.get(name, (0, 0))
        if type(wanted := constant_of(term, position)) is not int or not 0 <= wanted < count:
            raise NotNative
        micros = code.let(f"{micros} + ({values[position].code} - {_part(code, values[0], name)}) * {unit}")
    return Typed(Kind.TIME, micros, code.worst(values[0]))


def pieces_of(term: Apply) -> list[str] | None:
    """The directives and the text between them, if `strftime` or an f-string has a constant format of numbers."""
    match term:
        case Apply(".strftime", args=(_, Const(str(style)))) | Apply("format", args=(_, Const(-1), Const(str(style)))):
            pieces = _PIECE.findall(style)
            is_plain = style.isprintable() and all(piece in _DIRECTIVES or piece[0] != "%" for piece in pieces)
            return pieces if is_plain and "%" in style else None
    return None


def _written(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if not (pieces := pieces_of(term)):
        raise NotNative
    blanks = [b"0" * _DIRECTIVES[piece][1] if piece in _DIRECTIVES else piece.encode() for piece in pieces]
    out, size, status = code.constant(np.frombuffer(b"".join(blanks), np.uint8)), 0, code.worst(values[0])
    for piece, blank in zip(pieces, blanks, strict=True):
        if piece in _DIRECTIVES:
            number = _part(code, values[0], _DIRECTIVES[piece][0])
            code.let(f"write_padded({number}, {out}, {size}, {len(blank)})")
            status = code.asking(status, f"{number} < 1000") if piece == "%Y" else status  # systems differ on those
        size += len(blank)
    return Typed(Kind.TEXT, f"{out}, 0, {size}", status)


def _date_arithmetic(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    (day, other), status = values, code.worst(*values)
    if day.form is other.form is Form.DATE and term.name == "-":
        return Typed(Kind.SPAN, code.let(f"({day.code} - {other.code}) * {DAY}"), status)
    require([other], {Kind.SPAN}, day.form is Form.DATE)
    moved = code.let(f"{day.code} {term.name} {other.code} // {DAY}")
    beyond = f"({moved} < {date.min.toordinal() - _EPOCH}) | ({moved} > {date.max.toordinal() - _EPOCH})"
    return Typed(Kind.OBJECT, moved, code.asking(status, beyond), form=Form.DATE)


# For a first operand that is a time, a date or a time of day. All of these depend on its zone.
CALENDAR_OPERATIONS: dict[str, Operation] = {
    **{f"attribute {name}": _attribute for name in (*_OF_CLOCK, *_OF_DATE)},
    **dict.fromkeys((".date", ".time"), _date_or_time),
    **dict.fromkeys((".weekday", ".isoweekday", ".toordinal"), _day_number),
    **dict.fromkeys((".strftime", "format"), _written),
    ".isocalendar": _week_date,
    ".replace": _replaced,
    "local": lambda code, term, values: in_zone(code, values[0], zone_in(term)),
}
# For a first operand of that form. These come before all others.
FORM_OPERATIONS: dict[Form | None, dict[str, Operation]] = {
    Form.DATE: dict.fromkeys(("+", "-"), _date_arithmetic),
    Form.WEEK_DATE: dict.fromkeys(("[]", *_OF_WEEK_DATE), _of_week_date),
}
