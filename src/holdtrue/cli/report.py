"""The one way in which commands report findings: their options, and what these ask for."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import click

from holdtrue.cli.arguments import FILE, output_option, refuse_overwriting
from holdtrue.cli.output import concluded, destination, wants_colour, write_lines
from holdtrue.core import Finding, Found, UsageError, one_by_one, without_passwords
from holdtrue.report import FORMATS, AsText, Context, Style

if TYPE_CHECKING:
    from holdtrue.report import Sieve

Command: TypeAlias = Callable[..., int]

_BASELINE_OPTIONS = (
    click.option("--baseline", type=FILE, help="Leave out the violations that this file knows, and fail on new ones."),
    click.option("--update-baseline", is_flag=True, help="Write this run's violations to the --baseline file."),
)


@dataclass(slots=True)
class Report:
    command: str
    form: str
    output: Path | None
    address: str | None = None  # of a topic, in place of a file
    baseline: Path | None = None
    updates_baseline: bool = False
    files: tuple[str, ...] = ()
    is_partial: bool = False  # some rules or questions were left out, so their known violations are not gone
    jobs: int = 1  # the cores that writing may use
    _limit: int | None = None
    _stated_limit: int | None = None

    def about(self, *files: str | Path | None, also_written: Sequence[Path | None] = ()) -> None:
        """Name the files that the command reads, the main one first, so that none is overwritten."""
        self.files += tuple(without_passwords(str(file)) for file in files if file)
        refuse_overwriting([self.baseline, self.output, *also_written], list(self.files))

    def limit_for_checker(self, limit: int | None) -> int | None:
        """A baseline must see every violation, or new ones could hide behind known ones. Then `write` limits them."""
        self._stated_limit = limit
        self._limit = FORMATS[self.form].limit if limit is None else limit
        return None if self.baseline else self._limit

    @property
    def streams(self) -> bool:
        return FORMATS[self.form].streams and not self.baseline

    def require_streaming(self) -> None:
        if self.baseline:
            raise UsageError("a live run takes no --baseline", hint="check a recording of the feed instead")
        if not self.streams:
            usable = ", ".join(form for form, entry in FORMATS.items() if entry.streams)
            raise UsageError(f"{self.form} is written at the end, so a live run cannot use it", hint=f"use {usable}")

    def sieve(self) -> Sieve:
        """Read the baseline anew, for one run."""
        from holdtrue.report import Sieve

        assert self.baseline
        return Sieve(str(self.baseline), self.command, updating=self.updates_baseline)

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
        self, stream: BinaryIO, style: Style, findings: Iterable[Found], as_text: AsText, **extras: Callable[[], Any]
    ) -> Finding:
        """Return the last finding, which is the summary."""
        last: deque[Finding] = deque(maxlen=1)
        sieve = self.sieve() if self.baseline else None

        def watched() -> Iterator[Found]:
            sifted = sieve and sieve.sifted(one_by_one(findings), self._limit, is_partial=self.is_partial)
            for finding in sifted or findings:
                if isinstance(finding, Finding):
                    last.append(finding)
                yield finding

        context = Context(self.command, as_text, style, self.files, extras, self._stated_limit, self.jobs)
        # Opened first, so that no report tells of an update that then fails.
        with destination(self.baseline) if self.updates_baseline else nullcontext() as updated:
            stream.writelines(FORMATS[self.form].write(watched(), context))
            if sieve and updated:
                write_lines(sieve.updated_lines(), updated)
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
        def with_report(*, form: str | None, baseline: Path | None, update_baseline: bool, **others: Any) -> int:
            if update_baseline and not baseline:
                raise UsageError("--update-baseline needs --baseline FILE")
            place = others.pop("output") if output else None
            path, address = (None, place) if isinstance(place, str) else (place, None)
            form = form or by_suffix.get(path.suffix.lower() if path else "", "text")
            report = Report(name, form, path, address, baseline, update_baseline)
            if baseline:
                report.sieve()  # so that a bad one fails before long work
            return command(report=report, **others)

        decorated: Command = with_report
        for option in filter(None, reversed([format_option, output, *_BASELINE_OPTIONS])):
            decorated = option(decorated)
        return decorated

    return decorate
