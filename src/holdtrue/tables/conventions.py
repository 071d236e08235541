"""What a user may say about how a table is written. What is left unsaid is worked out from the file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from holdtrue.core import UsageError

CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "repeated_hour": ("first", "second"),
    "quoting": ("standard", "none"),
}
_SPELT_OUT = {"tab": "\t", "\\t": "\t"}


@dataclass(frozen=True, slots=True)
class Conventions:
    """The fields are the options of every command that reads tables, and the arguments of `source`."""

    encoding: str | None = None
    separator: str | None = None
    header_row: int | None = None  # a line of the file, or a row of the worksheet
    worksheet: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    repeated_hour: str | None = None
    quoting: str | None = None
    columns: Sequence[str] | None = None  # for a file without a header
    missing: Sequence[Any] | None = None  # the user's own marks for no value
    table: str | None = None
    query: str | None = None

    def __post_init__(self) -> None:
        for option, choices in CHOICES.items():
            self._require(option, getattr(self, option) in choices, " or ".join(map(repr, choices)))
        mark = _SPELT_OUT.get(self.separator, self.separator) if isinstance(self.separator, str) else ""
        self._require("separator", len(mark.encode()) == 1 and mark not in '"\r\n\0', "one ASCII character, or 'tab'")
        object.__setattr__(self, "separator", mark or None)
        self._require("header_row", isinstance(self.header_row, int) and self.header_row > 0, "1 or more")
        for option in ("worksheet", "table", "query"):
            self._require(option, isinstance(getattr(self, option), str), "a string")
        self._require("query", self.table is None, "left out if there is a table")
        for option, types in (("columns", str), ("missing", str | int | float)):
            items = getattr(self, option)
            is_list = isinstance(items, list | tuple) and all(isinstance(item, types) for item in items)
            self._require(option, is_list, "a list of strings")
            object.__setattr__(self, option, tuple(map(str, items)) if items else None)
        self._require("encoding", _is_encoding(self.encoding), "the name of an encoding, such as 'cp1251'")

    def _require(self, option: str, is_valid: bool, expected: str) -> None:
        if not is_valid and (given := getattr(self, option)) is not None:
            raise UsageError(f"{option} must be {expected}, not {given!r}")

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> Conventions:
        """Take the conventions out of a command's options."""
        return cls(**{name: options.pop(name) for name in cls.__slots__ if name in options})

    def said(self) -> Mapping[str, Any]:
        return {option: value for option, value in asdict(self).items() if value is not None}

    def over(self, defaults: Conventions) -> Conventions:
        return Conventions(**{**defaults.said(), **self.said()})


def _is_encoding(name: Any) -> bool:
    try:
        return bool("a".encode(name))  # unlike a look-up, this refuses codecs such as zlib
    except (LookupError, TypeError, ValueError):
        return False


def how_to_say(option: str, *values: str) -> str:
    """The end of a hint, for users of the command line and of Python alike."""
    flags = (f"--{option.replace('_', '-')} {value if value.isalnum() else repr(value)}" for value in values)
    return f"{' or '.join(flags)} ({option}= in Python)"
