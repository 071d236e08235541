"""The one way in which commands report findings: their options, and what these ask for."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

import click

from holdtrue.cli._arguments import output_option, refuse_overwriting
from holdtrue.cli._output import concluded, destination, wants_colour
from holdtrue.core._finding import Finding
from holdtrue.report._formats import FORMATS, AsText, Context
from holdtrue.report._terminal import Style

Command: TypeAlias = Callable[..., int]


@dataclass(slots=True)
class Report:
    command: str
    form: str
    output: Path | None
    address: str | None = None  # of a topic, in place of a file
    files: tuple[str, ...] = ()

    def about(self, *files: str | Path | None, also_written: Sequence[Path | None] = ()) -> None:
        """Name the files that the command reads, the main one first, so that none is overwritten."""
        self.files += tuple(str(file) for file in files if file)
        refuse_overwriting([self.output, *also_written], list(self.files))

    def __call__(self, findings: Iterable[Finding], as_text: AsText, **extras: Callable[[], Any]) -> int:
        """Write the findings as they come, and return the exit status."""
        with self.opened() as write:
            summary = write(findings, as_text, **extras)
        return concluded(summary)

    @contextmanager
    def opened(self) -> Iterator[Callable[..., Finding]]:
        """Gives `write`. Open it before long work, so that a bad path fails early."""
        with destination(self.output) as stream:
            yield partial(self.write, stream, Style(wants_colour(self.output)))

    def write(
        self, stream: BinaryIO, style: Style, findings: Iterable[Finding], as_text: AsText, **extras: Callable[[], Any]
    ) -> Finding:
        """Return the last finding, which is the summary."""
        last: deque[Finding] = deque(maxlen=1)

        def watched() -> Iterator[Finding]:
            for finding in findings:
                last.append(finding)
                yield finding

        context = Context(self.command, as_text, style, self.files, extras)
        stream.writelines(FORMATS[self.form].write(watched(), context))
        return last[0]


def report_options(
    name: str, *, output: Callable[[Command], Command] | None = output_option, exports: Mapping[str, str] | None = None
) -> Callable[[Command], Command]:
    """Give the command `name` the options of a report, which it gets as `report`.

    `output` is None if its -o is something else. `exports` are formats that it writes itself, by their suffixes.
    """
    formats = {form: entry.suffix for form, entry in FORMATS.items() if entry.command in (None, name)}
    by_suffix = {suffix: form for form, suffix in formats.items() if suffix} | dict(exports or {})
    format_option = click.option(
        "--format",
        "form",
        type=click.Choice(list(dict.fromkeys([*formats, *by_suffix.values()]))),
        help=f"[default: {'by the suffix of --output, else ' if output else ''}text]",
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_report(*, form: str | None, **others: Any) -> int:
            place = others.pop("output") if output else None
            path, address = (None, place) if isinstance(place, str) else (place, None)
            form = form or by_suffix.get(path.suffix.lower() if path else "", "text")
            return command(report=Report(name, form, path, address), **others)

        return format_option(output(with_report) if output else with_report)

    return decorate
