"""What a rules file declares: sources, windows and rules. Nothing is compiled until a check starts."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from fractions import Fraction
from functools import partial
from inspect import cleandoc
from itertools import count
from numbers import Integral
from types import FrameType, FunctionType
from typing import Any, Literal, overload

from msgspec import Struct

from holdtrue.core import Location, SourceError, UsageError, replace
from holdtrue.expr import DURATION_HINT, parse_duration, short_path
from holdtrue.rules.language.captured import Captured
from holdtrue.rules.language.extent import Extent
from holdtrue.tables import MICROS_PER_UNIT, MICROSECOND, Clock, Conventions, Kind, Schema

DECLARED = "__holdtrue_declared__"  # the list, in a module's globals, of what its import declared
LOADED_BY_PATH = "__holdtrue_rules_file__"
_KINDS = {int: Kind.INT, float: Kind.FLOAT, bool: Kind.BOOL, datetime: Kind.TIME, str: Kind.TEXT}
_LONGEST = timedelta(days=4_000_000)  # more than any two times differ, and far from overflowing
_serials = count()
_SHARE = re.compile(r"(\d+(?:\.\d*)?|\.\d+) ?%")
ITEM, COLUMN_NAME = "item", "name"  # the one field of an item of a list, and of a row of `columns`


class _Rows:
    def __iter__(self) -> Iterator[Any]:
        raise SourceError(
            "a source or window can be iterated only by a comprehension in a rule",
            _caller(),
            "a function that iterates one may hold only assignments, if and return",
        )


@dataclass(frozen=True, eq=False)
class Source(_Rows):
    """A named table or feed. Iterated in a rule, it holds all its rows so far."""

    name: str
    schema: Schema = field(repr=False)
    location: Location = field(repr=False)
    may_be_empty: bool = field(default=False, repr=False)
    # All but "rows" are made from a `base`: its rows all at once, the names of its fields, or the items of a term.
    role: Literal["rows", "whole", "columns", "items"] = field(default="rows", repr=False)
    base: Source | None = field(default=None, repr=False)
    collection: Any = field(default=None, repr=False)
    derived: list[Source] = field(default_factory=list, repr=False)

    @property
    def timed(self) -> bool:
        """Whether its rows arrive as the clock runs."""
        if self.role == "items" and self.base:
            return self.base.timed
        return self.schema.time is not None and self.role == "rows"

    @property
    def table(self) -> Source:
        """The source whose records its rows are."""
        return self.base if self.base and self.role == "whole" else self

    @property
    def declared(self) -> Source:
        """The source that the user gives data for."""
        return self.base.declared if self.base else self

    def _derive(self, role: Any, schema: Schema, collection: Hashable = None) -> Source:
        for source in self.derived:
            if (source.role, source.collection) == (role, collection):
                return source
        self.derived.append(replace(self, schema=schema, role=role, base=self, collection=collection, derived=[]))
        return self.derived[-1]

    def whole(self) -> Source:
        """All the rows of a file or frame at every instant, like reference data."""
        return self._derive("whole", self.schema) if self.timed else self

    @property
    def columns(self) -> Source:
        """In a rule, the set of the source's field names."""
        return self.declared._derive("columns", Schema())

    def items_of(self, collection: Hashable) -> Source:
        return self._derive("items", Schema("\0time" if self.timed else None, clock=self.schema.clock), collection)

    def window(
        self,
        length: str | timedelta | None = None,
        *,
        after: str | timedelta | None = None,
        last: int | None = None,
        per: str | Sequence[str] | None = None,
        where: Callable[[Any], object] | None = None,
    ) -> DeclaredWindow:
        """The rows that are younger than `length`, or the `last` few, that pass `where`.

        `after` delays each row's entry, which states a deadline. `per` counts `last` for each value of some fields.
        """
        timed = any(option is not None for option in (length, after, last, per))
        _require(timed or where is not None, "a window needs a length, last= or where=")
        _require(self.timed or not timed, f"source {self.name!r} has no time=, so its windows take only where=")
        _require(after is None or length is not None, 'after= needs a length, as in window("5m", after="10m")')
        _require(after is None or last is None, "after= cannot go with last=")
        _require(per is None or last is not None, 'per= needs last=, as in window(last=1, per="device")')
        fields = field_names(per)
        _require(fields is not None, f"per= takes the name of a field, or several in a tuple, not {per!r}")
        _require(last is None or (isinstance(last, Integral) and last > 0), f"last= must be 1 or more, not {last!r}")
        _require(where is None or callable(where), f"where= takes a function of a record, not {where!r}")
        micros = None if length is None else _micros(length)
        _require(micros != 0, "a window of length zero never holds a row")
        test = Captured.now(where) if isinstance(where, FunctionType) else where
        extent = Extent(micros, 0 if after is None else _micros(after), last and int(last), fields or ())
        return DeclaredWindow(self, extent, test, _caller())


@dataclass(frozen=True, eq=False)
class DeclaredWindow(_Rows):
    """The result of `source(...).window(...)`."""

    source: Source
    extent: Extent
    where: Captured | Callable[[Any], object] | None = field(repr=False)
    location: Location = field(repr=False)


class RuleOptions(Struct, frozen=True):
    severity: Literal["error", "warning"] = "error"
    tolerate: int | Fraction | None = None  # a number of violations, or a share of the checked records
    missing: Literal["undecided", "violates"] = "undecided"
    warmup: int = 0  # microseconds
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Rule:
    """The result of `@rule`."""

    name: str
    description: str
    location: Location = field(repr=False)
    body: Captured = field(repr=False)
    serial: int = field(repr=False)
    options: RuleOptions = field(repr=False)

    def __call__(self) -> bool:
        raise SourceError(f"rule {self.name!r} is not run by calling it", _caller(), "use holdtrue.check")


def source(
    name: str,
    *,
    time: str | None = None,
    types: Mapping[str, type] | None = None,
    tz: str | tzinfo | None = None,
    unit: str | None = None,
    time_format: str | None = None,
    columns: Sequence[str] | None = None,
    missing: Sequence[str | float] | None = None,
    table: str | None = None,
    query: str | None = None,
    quoting: Literal["standard", "none"] | None = None,
    may_be_empty: bool = False,
    encoding: str | None = None,
    separator: str | None = None,
    header_row: int | None = None,
    worksheet: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    repeated_hour: Literal["first", "second"] | None = None,
) -> Source:
    """Declare a table or feed. Without a `time` field it is reference data, present at every instant.

    `types` fixes the types of fields, `tz` is the zone of times that name none (UTC by default),
    and `unit` is what a numeric time counts since 1970: "s", "ms", "us" or "ns". `time_format` is a format of
    `strptime`, or "excel" for its count of days. `columns` names those of a file without a header, and `missing` lists
    the marks that stand for no value. From a database it reads the `table` of its name, another one, or a `query`.
    A source with no records makes its rules unknown, unless it `may_be_empty`.
    The others settle what a file leaves in doubt, and override the command line's options of the same names.
    """
    _require(isinstance(name, str) and name != "" and "=" not in name, f"{name!r} cannot name a source")
    _require(time is None or isinstance(time, str), f"time= takes the name of a field, not {time!r}")
    _require(unit is None or unit in MICROS_PER_UNIT, f'unit= must be "s", "ms", "us" or "ns", not {unit!r}')
    _require(types is None or isinstance(types, Mapping), f"types= takes a dict of fields, not {types!r}")
    kinds = {} if time is None else {time: Kind.TIME}
    for column, given in (types or {}).items():
        _require(given in list(_KINDS), f"types= takes int, float, bool, datetime and str, not {given!r}")
        _require(column != time or given is datetime, f"the time field {time!r} is always a datetime")
        kinds[column] = _KINDS[given]
    as_times = frozenset(column for column, given in (types or {}).items() if given is datetime)
    try:
        said = (encoding, separator, header_row, worksheet, decimal, date_order, repeated_hour, quoting)
        conventions = Conventions(*said, columns, missing, table, query)
        clock = Clock(_zone(tz), unit or "s", time_format, is_stated=unit is not None)
    except UsageError as error:
        raise SourceError(error.message, _caller()) from None
    declared = Source(name, Schema(time, kinds, clock, conventions, as_times), _caller(), bool(may_be_empty))
    _announce(declared)
    return declared


@overload
def rule(function: Callable[..., object], /, *, name: str | None = None) -> Rule: ...
@overload
def rule(
    *,
    name: str | None = None,
    severity: Literal["error", "warning"] = "error",
    tolerate: int | str | None = None,
    missing: Literal["undecided", "violates"] = "undecided",
    warmup: str | timedelta | None = None,
    tags: str | Iterable[str] = (),
) -> Callable[[Callable[..., object]], Rule]: ...
def rule(
    function: Callable[..., object] | None = None,
    /,
    *,
    name: str | None = None,
    severity: Literal["error", "warning"] = "error",
    tolerate: int | str | None = None,
    missing: Literal["undecided", "violates"] = "undecided",
    warmup: str | timedelta | None = None,
    tags: str | Iterable[str] = (),
) -> Rule | Callable[[Callable[..., object]], Rule]:
    """Declare a rule. The function is never called: its source is read and compiled.

    The violations of a `severity="warning"` are listed, and do not fail the check. `tolerate` allows a number of
    violations, or a share of the records such as "0.1%". `missing="violates"` reports a record that is undecided.
    Nothing is reported within `warmup` of the first instant. `tags` are for choosing rules with `only`.
    """
    _require(name is None or (isinstance(name, str) and name != ""), f"{name!r} cannot name a rule")
    _require(severity in ("error", "warning"), f'severity= must be "error" or "warning", not {severity!r}')
    _require(missing in ("undecided", "violates"), f'missing= must be "undecided" or "violates", not {missing!r}')
    labels = field_names(tags if isinstance(tags, str) or not isinstance(tags, Iterable) else list(tags))
    _require(labels is not None, f"tags= takes a list of words, not {tags!r}")
    options = RuleOptions(severity, _allowance(tolerate), missing, _micros(warmup) if warmup else 0, labels or ())
    return partial(_declare, name, options) if function is None else _declare(name, options, function)


def _allowance(tolerate: object) -> int | Fraction | None:
    if isinstance(tolerate, str) and (share := _SHARE.fullmatch(tolerate.strip())) and Fraction(share[1]) <= 100:
        return Fraction(share[1]) / 100
    is_count = isinstance(tolerate, Integral) and not isinstance(tolerate, bool) and int(tolerate) >= 0
    _require(tolerate is None or is_count, f'tolerate= takes a count, or a share such as "0.1%", not {tolerate!r}')
    return int(tolerate) if isinstance(tolerate, Integral) else None


def field_names(given: object) -> tuple[str, ...] | None:
    """One name, several, or none for None. Anything else gives None."""
    names = () if given is None else (given,) if isinstance(given, str) else given
    return tuple(names) if isinstance(names, tuple | list) and all(isinstance(name, str) for name in names) else None


def _declare(name: str | None, options: RuleOptions, function: Callable[..., object]) -> Rule:
    _require(isinstance(function, FunctionType), 'write @rule or @rule(name="...") directly above a function')
    assert isinstance(function, FunctionType)
    place = Location(short_path(function.__code__.co_filename), function.__code__.co_firstlineno)
    description = cleandoc(function.__doc__ or "")
    declared = Rule(name or function.__name__, description, place, Captured.now(function), next(_serials), options)
    _announce(declared)
    return declared


def _micros(duration: str | timedelta) -> int:
    length = parse_duration(duration) if isinstance(duration, str) else duration
    if not isinstance(length, timedelta) or length < timedelta():
        raise SourceError(f"{duration!r} is not a length of time", _caller(), f"{DURATION_HINT}, or give a timedelta")
    return min(length, _LONGEST) // MICROSECOND


def _zone(zone: str | tzinfo | None) -> tzinfo:
    if zone is None or zone == "UTC":
        return UTC
    if isinstance(zone, tzinfo):
        return zone
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(zone)
    except (KeyError, OSError, TypeError, ValueError):
        raise SourceError(f"unknown time zone {zone!r}", _caller(), 'use a name like "Europe/Berlin"') from None


def _require(condition: bool, message: str) -> None:
    if not condition:
        raise SourceError(message, _caller())


def _users_frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _caller() -> Location:
    frame = next(_users_frames())
    return Location(short_path(frame.f_code.co_filename), frame.f_lineno)


def _announce(declared: Source | Rule) -> None:
    """Tell each module being imported, so that it also gets what its loops, factories and imports declare."""
    for frame in _users_frames():
        if frame.f_code.co_name == "<module>":
            earlier = frame.f_globals.setdefault(DECLARED, [])
            if "__file__" not in frame.f_globals:  # in a notebook, running a cell again replaces what it declared
                earlier[:] = (old for old in earlier if (type(old), old.name) != (type(declared), declared.name))
            earlier.append(declared)
            if LOADED_BY_PATH in frame.f_globals:
                return
