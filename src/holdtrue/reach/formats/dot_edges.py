"""Which ways a DOT edge is drawn, and between which nodes if it ends at a cluster."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

from holdtrue.core import SourceError, name_hint
from holdtrue.reach.formats.dot_tokens import Token
from holdtrue.reach.model.model import Source

START_MARKER = re.compile(r"__start\d*")
_DIRECTIONS = ("forward", "back", "both", "none")


class DotEdge(NamedTuple):
    tail: str
    head: str
    label: Token
    looks: Mapping[str, Token]  # the attributes that can change what it joins


class Arrows:
    """`clusters` holds the nodes of each, by its name."""

    def __init__(self, source: Source, edges: Iterable[DotEdge], clusters: Mapping[str, Sequence[str]]) -> None:
        self._source, self._edges, self._clusters = source, edges, clusters
        self._entries: dict[str, tuple[list[str], bool]] = {}

    def __iter__(self) -> Iterator[tuple[str, str, Token]]:
        """Yield the tail, the head and the label of each arrow that the picture shows."""
        for edge in self._edges:
            if not (edge.looks or self._clusters):
                yield edge[:3]
                continue
            for (tail, around_tail), (head, around_head) in self._directed(edge):
                if tail not in self._inner_markers:
                    ends = product(self._leaving(tail, around_tail), self._entering(head, around_head))
                    yield from ((*pair, edge.label) for pair in ends)

    def _directed(self, edge: DotEdge) -> Iterator[tuple[tuple[str, str | None], tuple[str, str | None]]]:
        def look(key: str) -> str:
            return edge.looks[key].text.strip() if key in edge.looks else ""

        if "invis" in look("style") and not edge.label.text:  # it only moves the nodes about
            return
        if (direction := look("dir") or "forward") not in _DIRECTIONS:
            place = self._source.place(edge.looks["dir"].line, direction)
            raise SourceError(f"there is no dir {direction!r}", place, name_hint(direction, _DIRECTIONS, "directions"))
        if direction == "both" and (look("arrowhead") == "none") != (look("arrowtail") == "none"):
            direction = "back" if look("arrowhead") == "none" else "forward"
        tail, head = self._end(edge, edge.tail, "ltail"), self._end(edge, edge.head, "lhead")
        # A line with no arrow may be meant either way.
        if direction != "back":
            yield tail, head
        if direction == "back" or (direction != "forward" and not START_MARKER.fullmatch(edge.tail)):
            yield head, tail

    def _end(self, edge: DotEdge, node: str, key: str) -> tuple[str, str | None]:
        """Give the node, and the cluster at whose border the edge ends. `fdp` lets an edge name the cluster itself."""
        if key not in edge.looks or not (cluster := edge.looks[key].text):
            return node, node if node in self._clusters else None
        if cluster not in self._clusters:
            place = self._source.place(edge.looks[key].line, cluster)
            raise SourceError(f"there is no cluster {cluster!r}", place, name_hint(cluster, self._clusters, "clusters"))
        # Graphviz ignores the cluster unless it holds this end and not the other, as with a default for many edges.
        members = self._members[cluster]
        return node, cluster if node in members and not {edge.tail, edge.head} <= members else None

    def _leaving(self, node: str, cluster: str | None) -> list[str]:
        return [node] if cluster is None else self._states_in(cluster)

    def _entering(self, node: str, cluster: str | None) -> list[str]:
        """A cluster is entered at its own `__start`. With none, it may be at any node that no other within leads to."""
        if cluster is None:
            return [node]
        if cluster not in self._entries:
            members, states = self._members[cluster], self._states_in(cluster)
            markers = [each for each in self._inner_markers if self._inner_markers[each] == cluster]
            marked = [head for marker in markers for head in self._heads[marker]]
            entered = {head for tail in members for head in self._heads[tail] if head != tail}
            self._entries[cluster] = marked or [each for each in states if each not in entered], bool(marked)
        entries, is_marked = self._entries[cluster]
        if is_marked or node == cluster:
            return entries or self._states_in(cluster)[:1]
        return list(dict.fromkeys([node, *entries]))

    def _states_in(self, cluster: str) -> list[str]:
        return [
            each for each in self._clusters[cluster] if not (START_MARKER.fullmatch(each) or each in self._clusters)
        ]

    @cached_property
    def _members(self) -> dict[str, set[str]]:
        return {name: set(nodes) for name, nodes in self._clusters.items()}

    @cached_property
    def _heads(self) -> dict[str, list[str]]:
        heads = defaultdict(list)
        for edge in self._edges:
            for (tail, _), (head, _) in self._directed(edge):
                heads[tail].append(head)
        return heads

    @cached_property
    def _inner_markers(self) -> dict[str, str]:
        """The start markers of clusters, each with its innermost one. The machine's own lies outside them all."""
        largest_first = sorted(self._clusters, key=lambda name: -len(self._clusters[name]))
        inner = {node: name for name in largest_first for node in self._clusters[name] if START_MARKER.fullmatch(node)}
        has_own = inner and any(START_MARKER.fullmatch(e.tail) and e.tail not in inner for e in self._edges)
        return inner if has_own else {}
