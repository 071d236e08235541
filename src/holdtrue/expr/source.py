"""The syntax tree of a live function, with the places of its nodes."""

from __future__ import annotations

import ast
import linecache
import os
from functools import lru_cache
from types import CodeType, FunctionType

from msgspec import Struct

from holdtrue.core import Location, SourceError, Span


class FunctionSource(Struct, frozen=True):
    node: ast.FunctionDef | ast.Lambda
    file: str
    lines: tuple[str, ...]

    def span(self, node: ast.expr | ast.stmt) -> Span:
        line = self.lines[node.lineno - 1]
        start = _column(line, node.col_offset)
        stop = _column(line, node.end_col_offset or 0) if node.end_lineno == node.lineno else len(line)
        return Span(Location(self.file, node.lineno, start + 1), line, stop - start)


def _column(line: str, offset: int) -> int:
    """ast counts columns in bytes."""
    return offset if line.isascii() else len(line.encode()[:offset].decode())


def short_path(file: str) -> str:
    """`file` as the user would type it: relative, if it lies below the working directory."""
    return file.removeprefix(os.getcwd() + os.sep)


def source_of(function: FunctionType) -> FunctionSource | None:
    """None if Python did not keep the text, as for `exec`. Notebooks keep theirs in `linecache`."""
    code = function.__code__
    linecache.checkcache(code.co_filename)
    lines, functions = _functions_in(_Lines(linecache.getlines(code.co_filename, function.__globals__)))
    candidates = functions.get((code.co_name, code.co_firstlineno), [])
    if len(candidates) > 1:  # several lambdas on one line: the innermost that holds all the code
        candidates = [node for node in candidates if _holds(node, code)][-1:]
    return FunctionSource(candidates[0], short_path(code.co_filename), lines) if candidates else None


class _Lines(Struct, frozen=True):
    """`linecache` hands out one list for a file, which need not be read through again for each of its functions."""

    lines: list[str]

    def __hash__(self) -> int:
        return id(self.lines)


@lru_cache(maxsize=64)
def _functions_in(file: _Lines) -> tuple[tuple[str, ...], dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]]]:
    """Its lines, and its functions by name and first line, as their code objects give them, outermost first."""
    lines = tuple(line.rstrip("\r\n") for line in file.lines)
    found: dict[tuple[str, int], list[ast.FunctionDef | ast.Lambda]] = {}
    try:
        tree = ast.parse("".join(file.lines))
    except SyntaxError:
        return lines, found
    except RecursionError:  # making objects of a tree takes more stack than compiling it
        raise SourceError("a function's file is nested too deeply for Python", None, "split it") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found.setdefault(("<lambda>", node.lineno), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            found.setdefault((node.name, first_line), []).append(node)
    return lines, found


def _holds(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    body = node.body if isinstance(node, ast.Lambda) else node
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    return all(
        start <= (line, column or 0) and (end_line, end_column) <= end
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and end_column  # the compiler's own instructions have no width
    )
