"""A model without its names: numbered states, and edges that numbered switches turn on and off."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TypeAlias

ALWAYS = 0  # the switch of the edges that have no label

Setting: TypeAlias = bytes | bytearray  # for each switch, 1 if it is on


@dataclass(slots=True, eq=False)  # not frozen, which would make it three times as slow to create
class Edge:
    source: int
    target: int
    switch: int  # shared by all edges with the same label


@dataclass(frozen=True)
class Graph:
    state_count: int
    switch_count: int
    edges: Sequence[Edge]

    @cached_property
    def outgoing(self) -> list[list[Edge]]:
        return self._grouped(self.state_count, map(attrgetter("source"), self.edges))

    @cached_property
    def incoming(self) -> list[list[Edge]]:
        return self._grouped(self.state_count, map(attrgetter("target"), self.edges))

    @cached_property
    def switched_by(self) -> list[list[Edge]]:
        return self._grouped(self.switch_count, map(attrgetter("switch"), self.edges))

    @cached_property
    def all_on(self) -> Setting:
        return b"\1" * self.switch_count

    def _grouped(self, size: int, keys: Iterable[int]) -> list[list[Edge]]:
        groups: list[list[Edge]] = [[] for _ in range(size)]
        for key, edge in zip(keys, self.edges, strict=True):
            groups[key].append(edge)
        return groups
