"""One way through a function. All its expressions are about the state and the arguments at entry."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

from holdtrue.contracts.language.expressions import is_field, negated, parsed

EMPTY = "[]"  # any new container


@dataclass(frozen=True, slots=True)
class Path:
    tests: tuple[str, ...] = ()
    values: Mapping[str, str | None] = field(default_factory=dict)  # of locals and fields; None if not known
    lengths: Mapping[str, str | None] = field(default_factory=dict)  # of the containers that were changed in place
    outcome: Literal["return", "raise"] | None = None
    result: str | None = "None"
    lost_track: bool = False  # unknown code had the object, and may have changed any field

    def value(self, name: str) -> str | None:
        return self.values.get(name, None if self.lost_track and is_field(name) else name)

    def length(self, container: str | None) -> str | None:
        if container is None or container in self.lengths:
            return self.lengths.get(container or "")
        node = parsed(container)
        return str(len(node.elts)) if isinstance(node, ast.List | ast.Tuple) else f"len({container})"

    def final(self, term: str) -> str | None:
        """What a field or `result`, or the length of one, is at the end."""
        if term.startswith("len("):
            inner = term[4:-1]
            return self.length(self.result if inner == "result" else self.value(inner))
        value = self.result if term == "result" else self.value(term)
        return None if value == EMPTY or value in self.lengths else value

    def assuming(self, test: str) -> Path | None:
        if negated(test) in self.tests:
            return None
        return self if test in self.tests else replace(self, tests=(*self.tests, test))

    def assigning(self, name: str, value: str | None) -> Path:
        return replace(self, values={**self.values, name: value})

    def resizing(self, container: str | None, length: str | None) -> Path:
        return self if container is None else replace(self, lengths={**self.lengths, container: length})

    def losing_track(self) -> Path:
        local = {name: value for name, value in self.values.items() if not is_field(name)}
        return replace(self, values=local, lost_track=True)


def merged(paths: Sequence[Path]) -> Path:
    """What the paths agree on."""

    def agreed(candidates: set[str | None]) -> str | None:
        return candidates.pop() if len(candidates) == 1 else None

    steps = takewhile(lambda tests: len(set(tests)) == 1, zip(*(path.tests for path in paths), strict=False))
    names = dict.fromkeys(name for path in paths for name in path.values)
    containers = dict.fromkeys(container for path in paths for container in path.lengths)
    return Path(
        tuple(tests[0] for tests in steps),
        {name: agreed({path.value(name) for path in paths}) for name in names},
        {container: agreed({path.length(container) for path in paths}) for container in containers},
        lost_track=any(path.lost_track for path in paths),
    )
