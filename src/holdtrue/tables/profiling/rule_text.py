"""The pieces of a rules file as Python text. A name from the data never becomes code."""

from __future__ import annotations

import json
import keyword
import math
import re
import unicodedata
from typing import NamedTuple

_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


class Proposal(NamedTuple):
    name: str
    description: str
    formula: str
    imports: tuple[str, ...] = ()  # from holdtrue
    before: tuple[str, ...] = ()  # statements above the return


def field(name: str, record: str = "r") -> str:
    is_plain = all(
        re.fullmatch(r"[A-Za-z]\w*", part, re.ASCII) and not keyword.iskeyword(part) for part in name.split(".")
    )
    return f"{record}.{name}" if is_plain else f"{record}[{literal(name)}]"


def identifier(text: str, default: str = "column") -> str:
    letters = unicodedata.normalize("NFKD", text.casefold()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9]+", "_", letters).lstrip("_0123456789").rstrip("_") or default


def literal(text: str) -> str:
    """Write text as a Python literal, in double quotes where that is simple."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def rounded_length(seconds: float) -> tuple[int, str]:
    """Round a length of time up to a whole number of its largest unit."""
    unit = next((unit for unit, size in _SECONDS.items() if size <= seconds), "seconds")
    return math.ceil(seconds / _SECONDS[unit]), unit
