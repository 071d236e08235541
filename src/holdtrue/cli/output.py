"""Where results, warnings and progress go."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from holdtrue.core import Finding, Location, UsageError, printable, without_passwords, written_whole
from holdtrue.report import encoded_lines

STATUSES = {"holds": 0, "violated": 1, "unknown": 3}
BAD_INPUT = 2
_BAR_WIDTH = 30


def complain(text: str) -> None:
    click.echo("\n".join(map(printable, without_passwords(text).replace("\t", " ").split("\n"))), err=True)


def warn(warning: str) -> None:
    complain(f"warning: {printable(warning)}")


def concluded(summary: Finding) -> int:
    """Print the warnings, and return the exit status."""
    for warning in summary.evidence["warnings"]:
        warn(warning)
    return STATUSES[summary.evidence["verdict"]]


def write_lines(lines: Iterable[str], stream: BinaryIO) -> None:
    stream.writelines(encoded_lines(lines))


def wants_colour(output: Path | None) -> bool:
    return output is None and sys.stdout is not None and sys.stdout.isatty() and not os.environ.get("NO_COLOR")


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """A file that is written whole or not at all, or else standard output."""
    if path is None or str(path) == "-":
        if sys.stdout is None:
            raise UsageError("standard output is closed")
        stream = sys.stdout.buffer
        yield stream
        stream.flush()
        return
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(written_whole(path))
        except OSError as error:
            raise UsageError(f"cannot write the file: {error.strerror}", Location(str(path))) from None
        yield stream


class Progress:
    """One line on a terminal's standard error. Click's bar cannot start over, or be cleared for results."""

    def __init__(self) -> None:
        self._enabled = sys.stderr is not None and sys.stderr.isatty()
        self._shown = False

    def update(self, done: int, total: int, records: int) -> None:
        if self._enabled:
            share = min(done / total, 1.0) if total else 0.0
            bar = f"[{'#' * round(share * _BAR_WIDTH):-<{_BAR_WIDTH}}] {share:4.0%}  " if total else ""
            self._draw(f"{bar}{records:,} records")

    def close(self) -> None:
        """Clear the line. A later update draws it again."""
        if self._shown:
            self._draw("")

    def _draw(self, line: str) -> None:
        click.echo(f"\r\x1b[K{line}", err=True, nl=False)
        self._shown = bool(line)
