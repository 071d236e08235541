"""Errors that the user can mend. A violated rule is a result, never an error."""

from __future__ import annotations

from dataclasses import dataclass

from holdtrue.core._finding import Location


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of one line of source text, kept with that line so that it can be shown."""

    location: Location
    excerpt: str
    width: int
    start: int | None = None  # in the excerpt, from 0, if that is not the file's whole line

    def underlined(self) -> str:
        shown = self.excerpt.strip()
        indent = len(self.excerpt) - len(self.excerpt.lstrip())
        start = max(((self.location.column or 1) - 1 if self.start is None else self.start) - indent, 0)
        return f"  {shown}\n  {' ' * start}{'^' * max(min(self.width, len(shown) - start), 1)}"


class HoldtrueError(Exception):
    """Bad usage or bad input. It has a `message`, and where known a `location` and a `hint`."""

    def __init__(self, message: str, place: Location | Span | None = None, hint: str | None = None) -> None:
        super().__init__(message, place, hint)
        self.message = message
        self.location = place.location if isinstance(place, Span) else place
        self.hint = hint
        self._span = place if isinstance(place, Span) else None

    def __str__(self) -> str:
        lines = [f"{self.location}: error: {self.message}" if self.location else f"error: {self.message}"]
        if self._span and self._span.excerpt:
            lines.append(self._span.underlined())
        if self.hint:
            lines.append(f"  help: {self.hint}")
        return "\n".join(lines)


class UsageError(HoldtrueError):
    """An option or argument has a value that makes no sense."""


class SourceError(HoldtrueError):
    """Something that the user wrote, such as a rule, cannot be loaded or compiled."""


class DataError(HoldtrueError):
    """A data file cannot be read, or a record in it is malformed."""


def describe_exception(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
