"""Text for a terminal: colour, tables, and users' text made harmless."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import click

from holdtrue.core import printable, width_of

_STYLES = {"violated": "red", "unknown": "yellow", "warning": "yellow", "holds": "green"}
_OWN_CODES = re.compile(r"(\x1b\[(?:[012]|3[123])m)")  # those that `Style` writes


def guarded(line: str) -> str:
    """`printable` for a line that may be in colour already."""
    if line.isprintable():
        return line
    return "".join(part if at % 2 else printable(part) for at, part in enumerate(_OWN_CODES.split(line)))


def encoded_lines(lines: Iterable[str | memoryview]) -> Iterator[bytes]:
    """In UTF-8, whatever the locale. Should a name reach here unquoted, it still cannot end its line or act.

    A view of memory holds whole lines that are ready to be written.
    """
    return (f"{guarded(line)}\n".encode() if isinstance(line, str) else cast("bytes", line) for line in lines)


def known_note(entry: Mapping[str, Any]) -> str:
    """For the verdict in a row of a summary: how many of its violations a baseline knows."""
    return f" ({entry['known']:,} known)" if entry.get("known") else ""


@dataclass(frozen=True, slots=True)
class Style:
    colour: bool

    def verdict(self, text: str, verdict: str) -> str:
        return click.style(printable(text), fg=_STYLES[verdict], bold=True) if self.colour else printable(text)

    def verdict_on(self, entry: Mapping[str, Any]) -> str:
        return self.verdict(entry["verdict"] + known_note(entry), entry["verdict"])

    def faint(self, text: str) -> str:
        return click.style(printable(text), dim=True) if self.colour else printable(text)


PLAIN = Style(colour=False)


def table(rows: Sequence[Sequence[str]], right_aligned: Container[int] = ()) -> Iterator[str]:
    rows = [list(map(guarded, row)) for row in rows]
    widths = [max(_width(cell) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        paddings = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        cells = (
            pad + cell if at in right_aligned else cell + pad
            for at, (cell, pad) in enumerate(zip(row, paddings, strict=True))
        )
        yield "  ".join(cells).rstrip()


def _width(cell: str) -> int:
    return width_of(click.unstyle(cell))
