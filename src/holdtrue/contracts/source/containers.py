"""The usual effects of calls on built-in containers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from holdtrue.contracts.language.expressions import dotted, parsed
from holdtrue.contracts.language.values import Sort
from holdtrue.contracts.source.path import EMPTY, NEW, Path

_READING_FUNCTIONS = re.compile(
    r"all|any|bool|bytearray|bytes|callable|dict|enumerate|format|frozenset|getattr|hasattr|hash|id|isinstance|iter|len"
    r"|list|max|min|range|repr|reversed|set|sorted|str|sum|super|tuple|type|zip"
)
_READING_METHODS = re.compile(
    r"(is|has|to|as)_?\w*|get|copy|__copy__|count|items|keys|values|r?(find|index|split|partition)|[lr]?strip|join|format"
    r"|(starts|ends)with|lower|upper|(full)?match|search"
)
_GROWTH = {"append": "+ 1", "appendleft": "+ 1", "insert": "+ 1", "pop": "- 1", "popleft": "- 1", "remove": "- 1"}


def only_reads(name: str, *, is_method: bool) -> bool:
    """Whether a method, by its name, leaves its object alone, or a function its arguments."""
    return bool((_READING_METHODS if is_method else _READING_FUNCTIONS).fullmatch(name))


def method_called(container: str | None, method: str, argument: str | None, path: Path) -> tuple[Path, str | None]:
    """The path afterwards, and the result."""
    if container in (None, NEW) or only_reads(method, is_method=True):
        return path, None
    if not (container and (dotted(parsed(container)) or container == EMPTY)):
        return path, None
    length = path.length(container)
    index = {"pop": argument or "-1", "popleft": "0"}.get(method)
    result = f"{container}[{index}]" if index and container not in path.lengths else None
    grown = f"{length} {_GROWTH[method]}" if length and method in _GROWTH else None
    return path.resizing(container, "0" if method == "clear" else grown), result


def passed_to(function: str | None, arguments: Iterable[str | None], sorts: Mapping[str, Sort], path: Path) -> Path:
    """A function such as `heappush` changes the container that it is given."""
    is_a_class = (function or "").rpartition(".")[2].lstrip("_")[:1].isupper()
    for argument in () if only_reads(function or "", is_method=False) else arguments:
        if sorts.get(argument or "") == "sized" and not is_a_class:
            path = path.resizing(argument, None)
    return path
