"""Python expressions from text, such as a cell or a label, with errors that point at the token."""

from __future__ import annotations

import ast
import re
import warnings
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice

from holdtrue.core import FORMULA_SIZE, NESTING, Limit, LimitError, Location, SourceError, Span

# It takes in a string that is never closed, or each later quote would start another search to the end.
STRING = r"""(?:"(?:[^"\\]++|\\.)*+"?+|'(?:[^'\\]++|\\.)*+'?+)"""
_NESTING = NESTING.at_most(100)  # so that callers may walk a tree by recursion
_STRING_OR_COMMENT = re.compile(rf"{STRING}|(?P<comment>#)")
_TERM = re.compile(rf"{STRING}|\w+|[=!<>]=|[^\s()\[\]{{}},]")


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

    def past(self, limit: Limit) -> LimitError:
        return limit.passed_by(f"{self.context}: the expression" if self.context else "the expression", self.location)

    def check_size(self) -> None:
        """Before it is parsed, which takes hundreds of bytes for each term."""
        most = FORMULA_SIZE.value
        if len(self.text) > most and next(islice(_TERM.finditer(self.text), most, None), None):
            raise self.past(FORMULA_SIZE)


class _Respelled:
    """The Python for a text, and the way back to the text."""

    def __init__(self, text: str, respellings: Iterable[Respelling]) -> None:
        parts: list[str] = []
        self._origins: list[tuple[int, int | None]] = []  # of each part; one that was copied needs no end
        position = 0
        for change in respellings:
            parts += text[position : change.start], change.python
            self._origins += (position, None), (change.start, change.stop)
            position = change.stop
        self._origins.append((position, None))
        whole = "".join([*parts, text[position:]])
        self.python = whole.strip()
        self._starts = list(accumulate(map(len, parts), initial=len(whole.lstrip()) - len(whole)))
        self._byte_ends: Sequence[int] | None = None

    def origin(self, index: int) -> tuple[int, int]:
        """The stretch of text behind one character of the Python."""
        part = bisect_right(self._starts, index) - 1
        start, stop = self._origins[part]
        copied = start + index - self._starts[part]
        return (copied, copied + 1) if stop is None else (start, stop)

    def origin_of_byte(self, offset: int) -> tuple[int, int]:
        if self.python.isascii():
            return self.origin(offset)
        self._byte_ends = self._byte_ends or array("q", accumulate(map(len, map(str.encode, self.python))))
        return self.origin(bisect_right(self._byte_ends, offset))


@dataclass(frozen=True, slots=True)
class Expression:
    tree: ast.expr
    snippet: Snippet
    _respelled: _Respelled

    def written(self, node: ast.expr) -> str:
        return self.snippet.text[slice(*self._stretch(node))]

    def error(self, node: ast.expr, message: str, hint: str | None = None) -> SourceError:
        return self.snippet.error(message, *self._stretch(node), hint)

    def _stretch(self, node: ast.expr) -> tuple[int, int]:
        origin = self._respelled.origin_of_byte  # ast counts columns in bytes
        return origin(node.col_offset)[0], origin((node.end_col_offset or 1) - 1)[1]


def parse_expression(snippet: Snippet, respellings: Iterable[Respelling] = ()) -> Expression:
    """Line breaks count as spaces. `respellings` are in order, and do not overlap."""
    snippet.check_size()
    respelled = _Respelled(_on_one_line(snippet.text), respellings)
    if not (python := respelled.python):
        raise snippet.error("the expression is empty", 0, 1)
    for match in _STRING_OR_COMMENT.finditer(python):
        if match["comment"]:  # Python would drop the rest, and with it the lines that followed
            raise snippet.error("an expression cannot hold '#'", *respelled.origin(match.start()))
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(python, mode="eval").body
    except SyntaxError as error:
        raise _syntax_error(error, snippet, respelled) from None
    except (RecursionError, MemoryError):
        tree = None
    except ValueError as error:  # a null byte, or half a surrogate pair
        raise snippet.error(str(error), 0, len(snippet.text)) from None
    if tree is None or _is_too_deep(tree):
        raise snippet.past(_NESTING)
    return Expression(tree, snippet, respelled)


def _on_one_line(text: str) -> str:
    return re.sub(r"[^\S ]", " ", text)


def _syntax_error(error: SyntaxError, snippet: Snippet, respelled: _Respelled) -> SourceError:
    length, origin = len(respelled.python), respelled.origin
    if error.msg == "too many nested parentheses":
        return snippet.past(_NESTING)
    if not error.offset or not 0 < error.offset <= length:
        return snippet.error("the expression ends too early" if error.lineno else error.msg, *origin(length - 1))
    last = min(max((error.end_offset or 0) - 1, error.offset), length)
    start, stop = origin(error.offset - 1)[0], origin(last - 1)[1]
    unexpected = f"did not expect {snippet.text[start:stop].strip()!r} here"
    message = unexpected if error.msg.startswith("invalid syntax") else error.msg.partition(" (detected")[0]
    return snippet.error(message, start, stop)


def _is_too_deep(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(_NESTING.value):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return False
    return True
