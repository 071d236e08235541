"""Where a rule meets the calendar. Times are kept in UTC, but users think in their source's zone."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, date, datetime, tzinfo
from functools import cache, partial
from typing import Any

from holdtrue.core import replace
from holdtrue.rules.language.terms import Apply, Const, Field, Term, Wording, walk
from holdtrue.tables import TIME_PARTS, Clock

_LOCAL_METHODS = frozenset({"date", "time", "weekday", "isoweekday", "isocalendar", "strftime", "isoformat", "replace"})


def _zone_of(term: Term) -> tzinfo:
    return next((part.variable.source.schema.clock.zone for part in walk(term) if isinstance(part, Field)), UTC)


def lacks_zone(value: object) -> bool:
    return isinstance(value, date) and getattr(value, "tzinfo", None) is None


def with_zone(term: Term, other: Term) -> Term:
    """A date or a time without a zone, beside a time from the data, is read as that source's cells are."""
    if not (isinstance(term, Const) and lacks_zone(term.value) and other.variables):
        return term
    if any(isinstance(part, Apply) and (part.opaque or part.name.startswith(".")) for part in walk(other)):
        return term  # it may well lack a zone too, as `r.time.date()` does
    day = term.value
    moment = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    return replace(term, value=moment.replace(tzinfo=_zone_of(other)).astimezone(UTC))


def is_local_part(owner: Term, name: str) -> bool:
    """Whether `owner.name` could be a part of a time that is not the same as in UTC."""
    return (name in TIME_PARTS or name in _LOCAL_METHODS) and _zone_of(owner) is not UTC


def on_local_clock(owner: Term) -> Term:
    local = _localiser(Clock(_zone_of(owner)))
    return Apply("local", local, args=(owner,), span=owner.span, wording=Wording("{}", (owner,)))


def zone_in(local: Apply) -> tzinfo:
    assert isinstance(local.function, partial)
    zone: tzinfo = local.function.keywords["zone"]
    return zone


@cache
def _localiser(clock: Clock) -> Callable[[Any], Any]:
    return partial(_local, zone=clock.zone)


def _local(value: Any, zone: tzinfo) -> Any:
    return value.astimezone(zone) if isinstance(value, datetime) and value.tzinfo is UTC else value
