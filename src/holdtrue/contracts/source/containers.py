"""The usual effects of calls on built-in containers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from holdtrue.contracts.language.expressions import dotted, parsed
from holdtrue.contracts.language.values import Sort
from holdtrue.contracts.source.path import EMPTY, Path

_READING_FUNCTIONS = {"iter", "list", "repr", "sorted", "tuple"}
_READING_METHODS = {"copy", "count", "endswith", "find", "get", "index", "items", "keys", "startswith", "values"}
_GROWTH = {"append": "+ 1", "appendleft": "+ 1", "insert": "+ 1", "pop": "- 1", "popleft": "- 1", "remove": "- 1"}


def method_called(container: str | None, method: str, argument: str | None, path: Path) -> tuple[Path, str | None]:
    """The path afterwards, and the result."""
    if container is None or method in _READING_METHODS or not (dotted(parsed(container)) or container == EMPTY):
        return path, None
    length = path.length(container)
    index = {"pop": argument or "-1", "popleft": "0"}.get(method)
    result = f"{container}[{index}]" if index and container not in path.lengths else None
    grown = f"{length} {_GROWTH[method]}" if length and method in _GROWTH else None
    return path.resizing(container, "0" if method == "clear" else grown), result


def passed_to(function: str | None, arguments: Iterable[str | None], sorts: Mapping[str, Sort], path: Path) -> Path:
    """A function such as `heappush` changes the container that it is given."""
    for argument in () if function in _READING_FUNCTIONS else arguments:
        if sorts.get(argument or "") == "sized":
            path = path.resizing(argument, None)
    return path
