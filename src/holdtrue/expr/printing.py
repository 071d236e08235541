"""Values as people read them in messages."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta

_LONGEST = 80
PLAINLY_SHOWN = _LONGEST - 2  # a text of up to this length is shown whole, in its quotes


def show_time(moment: datetime) -> str:
    """ISO 8601 in UTC."""
    if moment.tzinfo is None:
        return moment.isoformat()
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def show_duration(length: timedelta) -> str:
    if length < timedelta(0):
        return f"-{show_duration(-length)}"
    hours, rest = divmod(length.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    amounts = (length.days, hours, minutes, f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip("."))
    parts = [f"{amount}{unit}" for amount, unit in zip(amounts, "dhms", strict=True) if amount not in (0, "0")]
    return "".join(parts) or "0s"


def show_value(value: object) -> str:
    if isinstance(value, datetime):
        return show_time(value)
    if isinstance(value, timedelta):
        return show_duration(value)
    if isinstance(value, set | frozenset) and value:  # their own order changes from run to run
        text = "{" + ", ".join(sorted(map(repr, value))) + "}"
    elif isinstance(value, int) and value.bit_length() > 4 * _LONGEST:  # repr refuses very long ones
        text = f"<an integer of {value.bit_length()} bits>"
    else:
        text = repr(value)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 3]}..."
