"""How a file marks a bad state."""

from __future__ import annotations

from holdtrue.core import SourceError
from holdtrue.reach.model.model import Source

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False, "": False}


def is_marked(value: str, source: Source, line: int | None) -> bool:
    """Read the value of a `bad` attribute. A misspelt one must not make a bad state harmless."""
    if (truth := _TRUTHS.get(value.strip().lower())) is None:
        raise SourceError(f"bad must be true or false, not {value!r}", source.place(line, value))
    return truth
