"""Conditions that a format writes with operators of its own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import pairwise

from holdtrue.core import Location
from holdtrue.expr import STRING, Snippet
from holdtrue.reach.values.parsing import parse_guard

_TOKEN = re.compile(rf"{STRING}|[\d.]+[eE][-+]\d+|[\w.]+|[=!<>]=+|&&|\|\||\S")


def in_python(condition: str, spellings: Mapping[str, str], place: Location | None) -> str:
    """The condition as a guard, if it is one in Python's spelling. Otherwise it stays as written, and is a name."""
    Snippet(condition, place or Location("<model>")).check_size()
    words = _TOKEN.findall(condition)
    if not spellings.keys() & words:
        return condition
    # `!` binds tighter than a comparison and `not` looser, which only an ordering can tell apart.
    if re.search(r"!\s*(?:[\w.]+|\([^()]*\))\s*[<>]", condition):
        return condition
    python = "".join(
        ("" if before in ("", "(", "-") or word == ")" else " ") + spellings.get(word, word)
        for before, word in pairwise(["", *words])
    )
    return python if parse_guard(python, place) else condition
