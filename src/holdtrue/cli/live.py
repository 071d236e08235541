"""The options of a live check, and what every command needs to run on a feed."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from datetime import timedelta
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdtrue.cli.arguments import FILE
from holdtrue.cli.output import complain
from holdtrue.cli.report import Report
from holdtrue.core import printable
from holdtrue.expr import DURATION_HINT, parse_duration

if TYPE_CHECKING:
    from holdtrue.rules import RuleSet

NEVER = timedelta.max
_LONGEST = timedelta(days=365_000)


def _duration(_context: click.Context, option: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    if text == "never" and option.name == "idle":
        return NEVER
    if (length := timedelta() if text == "0" else parse_duration(text)) is None:
        raise click.BadParameter(f"{text!r} is not a length of time; {DURATION_HINT}")
    return min(length, _LONGEST)


_duration_option = partial(click.option, callback=_duration, metavar="LENGTH")

follow_option = click.option("--follow", is_flag=True, help="Go on reading as the file grows, and through rotation.")
_OPTIONS = (
    follow_option,
    _duration_option("--lateness", help="How far a live record may be out of order.  [default: 5s]"),
    click.option("--late", type=FILE, help="Write the live records here that came too late, or far too early."),
    _duration_option(
        "--idle",
        help="After so long a silence, the clock runs on by itself; or never.  [default: 5s]",
    ),
    _duration_option("--max-jump", help="How far one record may be ahead of those after it.  [default: 30m]"),
    click.option(
        "--state",
        type=click.Path(file_okay=False, path_type=Path),
        help="Keep a live check's state here, so that it resumes and loses nothing.",
    ),
    click.option("--accept-changes", is_flag=True, help="Go on from a state that was kept for other rules or feeds."),
    click.option(
        "--metrics", type=click.IntRange(0, 65535), metavar="PORT", help="Serve Prometheus counters on 127.0.0.1."
    ),
)


@dataclass(frozen=True)
class Live:
    follow: bool
    lateness: timedelta | None
    late: Path | None
    idle: timedelta | None
    max_jump: timedelta | None
    state: Path | None
    accept_changes: bool
    metrics: int | None

    def is_asked_for(self, files: Mapping[str | None, list[str]], output: Path | str | None) -> bool:
        from holdtrue.tables import is_address

        given = any(value is not None and value is not False for value in vars(self).values())
        return given or isinstance(output, str) or any(is_address(file) for group in files.values() for file in group)

    def applies_to(self, rules: RuleSet, files: Mapping[str | None, list[str]], report: Report) -> bool:
        """Without being asked, a check is live if its only data with a time trickles in on standard input."""
        from holdtrue.tables import standard_input_trickles

        if self.is_asked_for(files, report.address):
            report.require_streaming()
            return True
        timed = [file for name, source in rules.sources.items() if source.timed for file in files.get(name, ())]
        return timed == ["-"] and report.streams and standard_input_trickles()


def is_feed(given: str, report: Report, *, follow: bool) -> bool:
    """Whether the one table that a command reads is a live feed."""
    from holdtrue.tables import is_address, standard_input_trickles

    if follow or is_address(given):
        report.require_streaming()
        return True
    return given == "-" and report.streams and standard_input_trickles()


def live_options(command: Callable[..., int]) -> Callable[..., int]:
    """The command gets them as one argument, `live`."""

    @wraps(command)
    def gathered(*arguments: Any, **options: Any) -> int:
        live = Live(**{field.name: options.pop(field.name) for field in fields(Live)})
        return command(*arguments, live=live, **options)

    for add in reversed(_OPTIONS):
        gathered = add(gathered)
    return gathered


def notify(text: str) -> None:
    complain(f"note: {printable(text)}")


@contextmanager
def stopping_on_signals() -> Iterator[Callable[[], bool]]:
    """The first SIGTERM or Ctrl-C asks the run to stop. A second one kills it, as its output may be blocked."""
    asked: list[int] = []
    names = ("SIGINT", "SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = (getattr(signal, name) for name in names if hasattr(signal, name))
    before = {number: handler for number in numbers if (handler := signal.getsignal(number)) is not signal.SIG_IGN}

    def ask(first: int, _frame: object) -> None:
        asked.append(first)
        for number in before:
            signal.signal(number, signal.SIG_DFL)

    for number in before:
        signal.signal(number, ask)
    try:
        yield lambda: bool(asked)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
