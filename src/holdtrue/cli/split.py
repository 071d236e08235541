"""`holdtrue check --clean FILE --held FILE`."""

from __future__ import annotations

from collections.abc import Callable, Collection
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from holdtrue.cli.arguments import files_by_source
from holdtrue.cli.output import destination, warn
from holdtrue.core import DataError, Finding, Location, UsageError, name_hint

if TYPE_CHECKING:
    from holdtrue.rules import Run

_HELP = {
    "--clean": "Write a source's rows without the suspects here: .csv, .parquet or .jsonl.",
    "--held": "Write its suspects here, with the rules that they break.",
}


class SplitFile(NamedTuple):
    source: str
    path: Path
    is_held: bool


def split_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for name, text in reversed(_HELP.items()):
        command = click.option(name, metavar="[NAME=]FILE", multiple=True, help=text)(command)
    return command


def split_files(clean: tuple[str, ...], held: tuple[str, ...], sources: Collection[str]) -> list[SplitFile]:
    files = []
    for given, is_held in ((clean, False), (held, True)):
        for argument in given:
            ((source, (path,)),) = files_by_source([argument], sources).items()
            if source not in sources or source is None:
                raise UsageError(
                    f"say which source {path} is for, as NAME={path}", hint=name_hint(source or "", sources, "sources")
                )
            files.append(SplitFile(source, Path(path), is_held))
    return files


def split_writer(files: list[SplitFile]) -> Callable[[Run, Finding], None]:
    """Return the function that writes the files after a run. A bad name fails before the run does its work."""
    if not files:
        return lambda *_: None
    from holdtrue.rules import SPLIT_WRITERS

    for file in files:
        if file.path.suffix.lower() not in SPLIT_WRITERS or not file.path.parent.is_dir():
            hint = f"name a file in a folder that exists, and end it in {', '.join(SPLIT_WRITERS)}"
            raise UsageError("rows cannot be written to this file", Location(str(file.path)), hint)

    def write(run: Run, summary: Finding) -> None:
        try:
            splits = {name: run.split(name, summary) for name in dict.fromkeys(file.source for file in files)}
        except DataError as error:
            warn(f"{error.message}; not written: {', '.join(str(file.path) for file in files)}")
            return
        with ExitStack() as stack:
            for source, path, is_held in files:
                stream = stack.enter_context(destination(path))
                for warning in SPLIT_WRITERS[path.suffix.lower()](splits[source], stream, is_held):
                    warn(f"{path}: {warning}")

    return write
