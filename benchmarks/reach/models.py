"""Seeded models and values. Each edge has a name of its own, as in the paper."""

import math
import random
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

SHARE_ON = 2 / 3


@dataclass(frozen=True)
class Machine:
    """State 0 is the start, and edge i is labelled `e{i}`."""

    shape: str
    size: int
    edges: list[tuple[int, int]]
    bad: list[int]

    @cached_property
    def names(self) -> list[str]:
        return [f"e{number}" for number in range(len(self.edges))]

    def save(self, folder: Path) -> Path:
        lines = [f"{state} [bad=true]" if state in self.bad else str(state) for state in range(self.size)]
        lines += [f"{a} -> {b} [label={name}]" for (a, b), name in zip(self.edges, self.names, strict=True)]
        path = folder / f"{self.shape}-{self.size}.dot"
        path.write_text("digraph {\n__start0 -> 0\n" + "\n".join(lines) + "\n}\n")
        return path

    def valuations(self, rows: int, seed: int = 0) -> np.ndarray:
        """[edge, row], all independent. The start's own edges are on, so that a search has work to do."""
        on = np.random.default_rng(seed).integers(0, 255, (len(self.edges), rows), np.uint8) < 255 * SHARE_ON
        on[[source == 0 for source, _ in self.edges]] = True
        return on


def sparse(size: int, seed: int = 0) -> Machine:
    """Three edges from each state to random ones."""
    chance = random.Random(seed)
    edges = [(state, chance.randrange(size)) for state in range(size) for _ in range(3)]
    return Machine("sparse", size, edges, chance.sample(range(1, size), 3))


def grid(size: int) -> Machine:
    """Rows of states, with edges both ways between neighbours."""
    width = math.isqrt(size)
    pairs = [(s, s + 1) for s in range(size - 1) if (s + 1) % width] + [(s, s + width) for s in range(size - width)]
    return Machine("grid", size, [*pairs, *((b, a) for a, b in pairs)], [size // 3, size // 2, size - 1])


def like_the_papers(size: int, seed: int) -> Machine:
    """Each state has a way in and a way out, and the end state one way in.

    The paper gives no number of edges. Here a chain is crossed by as many random edges again.
    """
    chance = random.Random(seed)
    chain = [(state, state + 1) for state in range(size - 1)]
    crossing = [(chance.randrange(size - 1), chance.randrange(1, size - 1)) for _ in chain]
    return Machine("paper", size, chain + crossing, [size - 1])
