"""One way through a function. All its expressions are about the state and the arguments at entry."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal

from holdtrue.contracts.language.expressions import dotted, is_field, is_result, negated, parsed, written

EMPTY = "[]"  # any new container
NEW = "__new"  # any other new object, of which we only know that it is not None


@dataclass(frozen=True, slots=True)
class Path:
    tests: tuple[str, ...] = ()
    values: Mapping[str, str | None] = field(default_factory=dict)  # of locals and fields; None if not known
    lengths: Mapping[str, str | None] = field(default_factory=dict)  # of the containers that were changed in place
    outcome: Literal["return", "raise"] | None = None
    result: str | None = "None"
    has_asserted: bool = False  # it raises since its last test is the opposite of an `assert`
    lost_track: bool = False  # unknown code had the object, and may have changed any field

    def value(self, name: str) -> str | None:
        if name in self.values:
            return self.values[name]
        owner, _, part = name.rpartition(".")
        if owner in ("", "self"):
            return None if self.lost_track and owner else name
        whole = self.value(owner)
        is_as_it_was = whole and whole != NEW and whole not in self.lengths and dotted(parsed(whole))
        return f"{whole}.{part}" if is_as_it_was else None

    def length(self, container: str | None) -> str | None:
        if container in (None, NEW) or container in self.lengths:
            return self.lengths.get(container or "")
        node = parsed(container or "")
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            left, right = (self.length(written(side)) for side in (node.left, node.right))
            return left and right and f"{left} + {right}"
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return str(len(node.value))
        return str(len(node.elts)) if isinstance(node, ast.List | ast.Tuple) else f"len({container})"

    def final(self, term: str) -> str | None:
        """What a field or `result`, or the length of one, is at the end."""
        if term.startswith("len("):
            return self.length(self._at_the_end(term[4:-1]))
        value = self._at_the_end(term)
        return None if value in (EMPTY, NEW) or value in self.lengths else value

    def is_new(self, name: str) -> bool:
        """Whether a field or `result` ends as an object that was made on the way."""
        return self._at_the_end(name) in (EMPTY, NEW)

    def is_not_none(self, name: str) -> bool:
        return self.is_new(name) or self._at_the_end(name) in self.lengths

    def _at_the_end(self, name: str) -> str | None:
        return self.assigning("result", self.result).value(name) if is_result(name) else self.value(name)

    def assuming(self, test: str) -> Path | None:
        if negated(test) in self.tests:
            return None
        return self if test in self.tests else replace(self, tests=(*self.tests, test))

    def assigning(self, name: str, value: str | None) -> Path:
        others = {other: held for other, held in self.values.items() if not other.startswith(f"{name}.")}
        return replace(self, values={**others, name: value})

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
