"""Python expressions from text, such as a cell or a label, with errors that point at the token."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace

from holdtrue.core._errors import SourceError, Span
from holdtrue.core._finding import Location

_DEEPEST = 100  # so that callers may walk a tree by recursion
_STRING_OR_COMMENT = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?P<comment>#)""")


@dataclass(frozen=True, slots=True)
class Respelling:
    """Python for `text[start:stop]`, which is in some other notation."""

    start: int
    stop: int
    python: str


@dataclass(frozen=True, slots=True)
class Snippet:
    """Text as the user wrote it.

    If `location` has a column, the text starts there. `context`, such as "column 'trigger'", opens each message.
    """

    text: str
    location: Location
    context: str = ""

    def error(self, message: str, start: int, stop: int, hint: str | None = None) -> SourceError:
        place = self.location
        if place.column is not None and "\n" not in self.text[:start]:
            place = replace(place, column=place.column + start)
        span = Span(place, _on_one_line(self.text), stop - start, start)
        return SourceError(f"{self.context}: {message}" if self.context else message, span, hint)


@dataclass(frozen=True, slots=True)
class Expression:
    tree: ast.expr
    snippet: Snippet
    origins: tuple[tuple[int, int], ...]  # for each byte that Python parsed, the stretch of text behind it

    def written(self, node: ast.expr) -> str:
        return self.snippet.text[slice(*self._stretch(node))]

    def error(self, node: ast.expr, message: str, hint: str | None = None) -> SourceError:
        return self.snippet.error(message, *self._stretch(node), hint)

    def _stretch(self, node: ast.expr) -> tuple[int, int]:
        return self.origins[node.col_offset][0], self.origins[(node.end_col_offset or 1) - 1][1]


def parse_expression(snippet: Snippet, respellings: Iterable[Respelling] = ()) -> Expression:
    """Line breaks count as spaces. `respellings` are in order, and do not overlap."""
    python, origins = _respelled(_on_one_line(snippet.text), respellings)
    if not python:
        raise snippet.error("the expression is empty", 0, 1)
    for match in _STRING_OR_COMMENT.finditer(python):
        if match["comment"]:  # Python would drop the rest, and with it the lines that followed
            raise snippet.error("an expression cannot hold '#'", *origins[match.start()])
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(python, mode="eval").body
    except SyntaxError as error:
        raise _syntax_error(error, snippet, origins) from None
    except (RecursionError, MemoryError):
        tree = None
    except ValueError as error:  # a null byte, or half a surrogate pair
        raise snippet.error(str(error), 0, len(snippet.text)) from None
    if tree is None or _is_too_deep(tree):
        raise snippet.error("the expression is nested too deeply", 0, len(snippet.text))
    if not python.isascii():
        origins = [origin for origin, character in zip(origins, python, strict=True) for _ in character.encode()]
    return Expression(tree, snippet, tuple(origins))


def _on_one_line(text: str) -> str:
    return re.sub(r"\s", " ", text)


def _respelled(text: str, respellings: Iterable[Respelling]) -> tuple[str, list[tuple[int, int]]]:
    python, position = "", 0
    origins: list[tuple[int, int]] = []
    for change in (*respellings, Respelling(len(text), len(text), "")):
        python += text[position : change.start] + change.python
        origins += ((index, index + 1) for index in range(position, change.start))
        origins += [(change.start, change.stop)] * len(change.python)
        position = change.stop
    indent = len(python) - len(python.lstrip())
    return python.strip(), origins[indent : len(python.rstrip())]


def _syntax_error(error: SyntaxError, snippet: Snippet, origins: list[tuple[int, int]]) -> SourceError:
    if not error.offset or error.offset > len(origins):
        return snippet.error("the expression ends too early" if error.lineno else error.msg, *origins[-1])
    last = min(max((error.end_offset or 0) - 1, error.offset), len(origins))
    start, stop = origins[error.offset - 1][0], origins[last - 1][1]
    unexpected = f"did not expect {snippet.text[start:stop].strip()!r} here"
    message = unexpected if error.msg.startswith("invalid syntax") else error.msg.partition(" (detected")[0]
    return snippet.error(message, start, stop)


def _is_too_deep(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return False
    return True
