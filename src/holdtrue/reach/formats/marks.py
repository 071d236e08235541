"""What the formats have in common: how a bad state is marked, and what is refused."""

from __future__ import annotations

from holdtrue.core import Location, SourceError
from holdtrue.reach.model.model import Source

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def is_marked(value: str, source: Source, line: int | None) -> bool:
    """The value of a `bad` attribute. A misspelt one must not make a bad state harmless."""
    if (truth := _TRUTHS.get(value.strip().lower())) is None:
        raise SourceError(f"bad must be true or false, not {value!r}", source.place(line, value))
    return truth


def not_flat(problem: str, place: Location | None) -> SourceError:
    hint = "flatten the machine: one state for each combination of states that can be active together"
    return SourceError(f"{problem}; nested and parallel states are not supported", place, hint)
