"""Rows, or bounds, that have nothing in common can be solved apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def groups(members: Sequence[T], links: Callable[[T], Iterable[str]]) -> list[list[T]]:
    """Members that share a link, directly or through others, are in one group. Each group keeps their order."""
    linked: defaultdict[str, list[T]] = defaultdict(list)
    for member in members:
        for link in links(member):
            linked[link].append(member)
    leaders: dict[T, T] = {}
    found: defaultdict[T, list[T]] = defaultdict(list)
    for first in members:
        pending = [first]
        while pending:
            if (member := pending.pop()) not in leaders:
                leaders[member] = first
                pending += (other for link in links(member) for other in linked.pop(link, ()))
        found[leaders[first]].append(first)
    return list(found.values())
