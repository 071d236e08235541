"""The sort of value that each name must have.

The guards decide it, not the data: one stray cell must not turn a column into text, and `level == 3` quietly false.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from holdtrue.reach.model.guards import Comparison, Name, Value, names_in


class Sort(Enum):
    """Each value completes the sentence "it must be ..."."""

    BOOLEAN = "Boolean (0, 1, true or false)"
    PROBABILITY = "a probability (from 0 to 1)"
    NUMBER = "a number"
    TEXT = "text"
    ANY = "a number or text"  # for names that are only ever tested for equality with each other


def infer_sorts(booleans: Iterable[str], comparisons: Sequence[Comparison]) -> dict[str, Sort]:
    """A name takes the sort of what it is compared with. Failing that, those that are ordered are numbers."""
    sorts = dict.fromkeys(booleans, Sort.BOOLEAN)
    partners: dict[str, list[str]] = defaultdict(list)
    clues = []  # the strongest first
    for each in comparisons:
        for side, other in ((each.left, each.right), (each.right, each.left)):
            if isinstance(side, Name) and isinstance(other, Name) and other.text not in sorts:
                partners[side.text].append(other.text)
            elif isinstance(side, Name):
                clues.append((side.text, sort_of(other, sorts)))
    clues += ((name, Sort.NUMBER) for each in comparisons if each.operator[0] in "<>" for name in names_in(each))
    clues += ((name, Sort.ANY) for name in partners)
    for first, sort in clues:
        alike = [first]
        for name in alike:
            if name not in sorts:
                sorts[name] = sort
                alike += partners.get(name, ())
    return sorts


def sort_of(operand: Name | Value, sorts: Mapping[str, Sort]) -> Sort:
    if isinstance(operand, Name):
        return sorts[operand.text]
    return Sort.TEXT if isinstance(operand, str) else Sort.BOOLEAN if isinstance(operand, bool) else Sort.NUMBER


def mismatch(comparison: Comparison, sorts: Mapping[str, Sort]) -> str | None:
    if (sort_of(comparison.left, sorts) is Sort.TEXT) == (sort_of(comparison.right, sorts) is Sort.TEXT):
        return None
    uses = (f"{name!r} is used as {sorts[name].name.lower()}" for name in names_in(comparison))
    return "; ".join(["compares text with what is not text", *uses])
