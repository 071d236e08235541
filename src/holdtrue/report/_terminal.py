"""Text for a terminal: colour, tables, and users' text made harmless."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

import click

_STYLES = {"violated": "red", "unknown": "yellow", "holds": "green"}


def printable(text: str) -> str:
    """Control characters in data must not act on the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


@dataclass(frozen=True, slots=True)
class Style:
    colour: bool

    def verdict(self, text: str, verdict: str) -> str:
        return click.style(text, fg=_STYLES[verdict], bold=True) if self.colour else text

    def faint(self, text: str) -> str:
        return click.style(text, dim=True) if self.colour else text


def table(rows: Sequence[Sequence[str]], right_aligned: Container[int] = ()) -> Iterator[str]:
    widths = [max(len(click.unstyle(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        paddings = (" " * (width - len(click.unstyle(cell))) for cell, width in zip(row, widths, strict=True))
        cells = (
            pad + cell if at in right_aligned else cell + pad
            for at, (cell, pad) in enumerate(zip(row, paddings, strict=True))
        )
        yield "  ".join(cells).rstrip()
