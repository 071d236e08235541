"""The options of a check, shared by the library and the command line."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args

from holdtrue.core import UsageError, name_hint
from holdtrue.tables import Conventions

EngineName: TypeAlias = Literal["auto", "circuit", "batch", "tree", "search"]
Meaning: TypeAlias = Literal["likely-path", "markov", "reliability"]

MAX_GATES = 600_000
MAX_NODES = 4_000_000
MAX_PATHS = 1000
SAMPLES = 20_000


@dataclass(frozen=True, slots=True)
class Options:
    state_column: str | None = None
    assume_on: bool = False
    every_row: bool = False
    every_way: bool = False  # for a baseline, report a path through each step that leads to a bad state
    cuts: bool = True
    limit: int | None = None
    engine: EngineName = "auto"
    max_gates: int = MAX_GATES
    meaning: Meaning | None = None
    threshold: float = 0.0
    max_nodes: int = MAX_NODES
    samples: int = SAMPLES
    seed: int = 0
    conventions: Conventions = field(default_factory=Conventions)

    def __post_init__(self) -> None:
        _require_among("engine", self.engine, get_args(EngineName))
        if self.meaning is not None:
            _require_among("meaning", self.meaning, get_args(Meaning))
        if self.limit is not None and not (isinstance(self.limit, int) and self.limit >= 0):
            raise UsageError(f"limit must be 0 or more, not {self.limit!r}")
        if not (isinstance(self.threshold, int | float) and 0 <= self.threshold <= 1):
            raise UsageError(f"threshold must be from 0 to 1, not {self.threshold!r}")
        if self.threshold and self.meaning is None:
            raise UsageError("a threshold is for probabilities", None, "say what they mean with --meaning")
        if self.meaning and self.engine != "auto":
            raise UsageError("an engine can be chosen only for Boolean values, and not together with a meaning")


def _require_among(option: str, given: object, allowed: tuple[str, ...]) -> None:
    if given not in allowed:
        raise UsageError(f"there is no {option} {given!r}", None, name_hint(str(given), allowed, f"{option}s"))
