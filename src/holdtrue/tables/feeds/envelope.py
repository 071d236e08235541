"""The fields that a broker's message has beside its payload: its topic, its key and when it arrived."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from holdtrue.tables.columns.column import from_micros
from holdtrue.tables.feeds.feed import Message

ARRIVAL = "_arrival"
BARE_VALUE = "value"  # the field of a payload that is not an object
_LEVEL = re.compile(r"_level(0|[1-9]\d*)", re.A)
_FIELDS: dict[str, Callable[[Message], Any]] = {
    "_topic": lambda message: message.topic,
    "_key": lambda message: None if message.key is None else message.key.decode(errors="backslashreplace"),
    ARRIVAL: lambda message: None if message.arrival is None else from_micros(message.arrival),
}


def envelope_fields(names: Iterable[str]) -> dict[str, Callable[[Message], Any]]:
    """For those of the names that mean a part of the envelope, how to get it from a message."""
    getters: dict[str, Callable[[Message], Any]] = {}
    for name in names:
        if level := _LEVEL.fullmatch(name):
            getters[name] = partial(_level, int(level[1]))
        elif (outer := name.partition(".")[0]) in _FIELDS:  # such as _arrival.hour
            getters[outer] = _FIELDS[outer]
    return getters


def _level(index: int, message: Message) -> str | None:
    levels = (message.topic or "").split("/")
    return levels[index] if index < len(levels) else None
