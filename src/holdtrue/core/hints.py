"""Suggestions for a name that does not exist."""

from __future__ import annotations

from collections.abc import Iterable

_MOST_LISTED = 12
_LONGEST_COMPARED = 200  # comparing takes the square of the length


def nearest_name(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    from difflib import get_close_matches

    folded = {candidate.casefold(): candidate for candidate in known}
    # A nested field is often asked for by its last part alone.
    matches = [candidate for candidate in folded if candidate.endswith(f".{name.casefold()}")]
    if not matches and len(name) <= _LONGEST_COMPARED:
        matches = get_close_matches(name.casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    nearest = nearest_name(name, known, cutoff)
    return f"did you mean {nearest!r}?" if nearest else None


def name_hint(name: str, known: Iterable[str], plural: str) -> str:
    """The nearest of the `known` names, or else a list of them."""
    names = list(known)
    if hint := did_you_mean(name, names):
        return hint
    if not names:
        return f"there are no {plural}"
    more = ", ..." if len(names) > _MOST_LISTED else ""
    return f"the {plural} are {', '.join(map(repr, names[:_MOST_LISTED]))}{more}"
