"""Errors that the user can fix. A violated rule is a result, never an error."""

from __future__ import annotations

from dataclasses import dataclass

from holdtrue.core.finding import Location
from holdtrue.core.quoting import printable, width_of

_CONTEXT = 200  # characters on each side of a fault; a generated file may be one line
_LONGEST_MESSAGE = 2000


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one line of source text, kept with that line so that it can be shown."""

    location: Location
    excerpt: str
    width: int
    start: int | None = None  # in the excerpt, from 0, if that is not the file's whole line

    def underlined(self) -> str:
        line = self.excerpt.strip()
        indent = len(self.excerpt) - len(self.excerpt.lstrip())
        start = max(((self.location.column or 1) - 1 if self.start is None else self.start) - indent, 0)
        stop = start + min(self.width, _CONTEXT)
        first, last = max(start - _CONTEXT, 0), stop + _CONTEXT
        parts = "..." * (first > 0) + line[first:start], line[start:stop], line[stop:last] + "..." * (last < len(line))
        before, marked, after = (printable(part.replace("\t", " ")) for part in parts)
        gap = width_of(before) + min(max(start - len(line), 0), _CONTEXT)
        return f"  {before}{marked}{after}\n  {' ' * gap}{'^' * max(width_of(marked), 1)}"


class HoldtrueError(Exception):
    """Bad usage or bad input. It has a `message`, and where known a `location` and a `hint`."""

    def __init__(self, message: str, place: Location | Span | None = None, hint: str | None = None) -> None:
        super().__init__(message, place, hint)
        self.message = message
        self.location = place.location if isinstance(place, Span) else place
        self.hint = hint
        self.span = place if isinstance(place, Span) else None

    def __str__(self) -> str:
        lines = [_one_line(f"{self.location}: error: {self.message}" if self.location else f"error: {self.message}")]
        if self.span and self.span.excerpt:
            lines.append(self.span.underlined())
        if self.hint:
            lines.append(_one_line(f"  help: {self.hint}"))
        return "\n".join(lines)


class UsageError(HoldtrueError):
    """An option or argument has a value that makes no sense."""


class SourceError(HoldtrueError):
    """Something that the user wrote, such as a rule, cannot be loaded or compiled."""


class DataError(HoldtrueError):
    """A data file cannot be read, or a record in it is malformed."""


def _one_line(text: str) -> str:
    half = _LONGEST_MESSAGE // 2
    return printable(text if len(text) <= _LONGEST_MESSAGE else f"{text[:half]} ... {text[-half:]}")


def describe_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
