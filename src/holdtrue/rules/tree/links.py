"""Links, each of which remembers what it was made from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TypeAlias

Bindings: TypeAlias = tuple[tuple[int, int], ...]  # a variable's index, and its row's position


@dataclass(eq=False, slots=True)
class TreeLink:
    bindings: Bindings
    parts: tuple[TreeLink, ...]
    used: bool = False


Links: TypeAlias = Sequence[TreeLink]


@dataclass(slots=True)
class LinkMaker:
    """The paper's operations on sets of links. Every link that it makes counts as generated."""

    keeps_empty_links: bool
    generated: int = 0

    def product(self, factors: Iterable[Links], bindings: Bindings = ()) -> Links:
        """With no factor, this is the one link that has no bindings."""
        links = [TreeLink(sum([p.bindings for p in parts], bindings), parts) for parts in product(*factors)]
        self.generated += len(links)
        return links

    def union(self, alternatives: Iterable[Links]) -> Links:
        """Operands bind different variables, so only the link without bindings can come twice."""
        given = [link for links in alternatives for link in links]
        links = [TreeLink(link.bindings, (link,)) for link in given if link.bindings]
        if len(links) < len(given) and (self.keeps_empty_links or not links):
            links.append(TreeLink((), tuple(link for link in given if not link.bindings)))
        self.generated += len(links)
        return links


def trace(reported: Links) -> int:
    """Mark the links that went into those reported, and count the ones that were not marked before."""
    waiting, count = list(reported), 0
    while waiting:
        if not (link := waiting.pop()).used:
            link.used = True
            count += 1
            waiting += link.parts
    return count
