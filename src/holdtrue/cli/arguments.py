"""What the commands over rules and data share."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import click

from holdtrue.core import Location, UsageError

FILE = click.Path(dir_okay=False, path_type=Path)
INPUT = click.Path(readable=False)  # text that a shell completes as a path; its reader says what is wrong with it


class _FileOrTopic(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """A topic stays text."""
        from holdtrue.tables import is_address

        return value if is_address(str(value)) else super().convert(value, param, ctx)


file_or_topic_option = click.option(
    "-o",
    "--output",
    type=_FileOrTopic(dir_okay=False, path_type=Path),
    help="Write the results here, whole or not at all. A live check appends, or publishes to an address.",
)
output_option = click.option("-o", "--output", type=FILE, help="Write the results here, whole or not at all.")
until_option = click.option("--until", metavar="TIME", help="After the last record, run the clock on to TIME.")
on_error_option = click.option(
    "--on-error",
    type=click.Choice(["stop", "skip"]),
    default="stop",
    help="What a bad or late record does.  [default: stop; a live check goes on, and its rules are then unknown]",
)
max_pending_option = click.option(
    "--max-pending",
    type=click.IntRange(0),
    metavar="N",
    help="A rule with more undecided combinations of records becomes unknown.  [default: 5000000]",
)


def files_by_source(data: Iterable[str], sources: Collection[str]) -> dict[str | None, list[str]]:
    files: dict[str | None, list[str]] = {}
    only_source = next(iter(sources)) if len(sources) == 1 else None
    for argument in data:
        name, equals, file = argument.partition("=")
        # Paths such as year=2013/part.parquet are common, so a name is one that is declared, or no path.
        if equals and (name in sources or not (os.path.exists(argument) or os.sep in name or glob.glob(argument))):
            files.setdefault(name, []).append(file)
        else:
            stem = Path(argument).name.partition(".")[0]
            files.setdefault(only_source or (stem if stem in sources else None), []).append(argument)
    return files


def refuse_overwriting(outputs: list[Path | None], inputs: list[str]) -> None:
    taken = [_identity("/dev/stdin" if name == "-" else name) for name in inputs]
    for path in filter(None, outputs):
        if path.is_file() or not path.exists():
            _refuse_among(path, inputs)
        if _identity(path) in taken and (path.is_file() or not path.exists()):
            raise UsageError("this file is already in use in the same command, and would be lost", Location(str(path)))
        taken.append(_identity(path))


def _refuse_among(path: Path, inputs: list[str]) -> None:
    """In a folder of data, or under a pattern, a result would replace a data file, or be read as one next time."""
    place = os.path.realpath(path)
    for name in inputs:
        is_inside = os.path.isdir(name) and place.startswith(os.path.join(os.path.realpath(name), ""))
        if is_inside or ("*" in name and Path(place).match(os.path.realpath(name))):
            raise UsageError(f"this file would be among the data of {name}", Location(str(path)), "write it elsewhere")


def _identity(path: str | Path) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
