"""Rows that have nothing in common can be solved apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from holdtrue.requirements.language.sheet import Requirement


def groups(rows: Sequence[Requirement], links: Callable[[Requirement], Iterable[str]]) -> list[list[Requirement]]:
    """Rows that share a link, directly or through others, are in one group. Each keeps the order of `rows`."""
    linked: defaultdict[str, list[Requirement]] = defaultdict(list)
    for row in rows:
        for link in links(row):
            linked[link].append(row)
    leaders: dict[Requirement, Requirement] = {}
    found: defaultdict[Requirement, list[Requirement]] = defaultdict(list)
    for first in rows:
        pending = [first]
        while pending:
            if (row := pending.pop()) not in leaders:
                leaders[row] = first
                pending += (other for link in links(row) for other in linked.pop(link, ()))
        found[leaders[first]].append(first)
    return list(found.values())
