"""`holdtrue check`."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import Any, BinaryIO, Literal

import click

from holdtrue.cli._output import STATUSES, Progress, complain, destination, wants_colour
from holdtrue.core._errors import UsageError
from holdtrue.core._finding import Finding, Location
from holdtrue.report._terminal import Style

_SHOWN_AS_TEXT = 3
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command(short_help="Find the records that break your rules.")
@click.argument("rules_file", metavar="RULES.py")
@click.argument("data", nargs=-1)
@click.option("--format", "form", type=click.Choice(["text", "json", "jsonl"]), default="text", show_default=True)
@click.option("-o", "--output", type=_FILE, help="Write the results here, whole or not at all.")
@click.option("--rule", "only", metavar="NAME", multiple=True, help="Check only this rule. May be repeated.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"List at most N violations of each rule; all are counted.  [default: {_SHOWN_AS_TEXT} in text, else all]",
)
@click.option("--until", metavar="TIME", help="After the last record, run the clock on to TIME.")
@click.option("--plan", is_flag=True, help="Show each rule's indexes and what stays in Python, and check nothing.")
@click.option(
    "--on-error", type=click.Choice(["stop", "skip"]), default="stop", show_default=True, help="What a bad record does."
)
@click.option("--skipped", type=_FILE, help="With --on-error skip, write the skipped lines here.")
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Threads to use.  [default: one for each core]")
@click.option(
    "--compile",
    type=click.Choice(["auto", "always", "never"]),
    help="When to use machine code.  [default: auto, for large inputs]",
)
@click.option(
    "--max-pending",
    type=click.IntRange(0),
    metavar="N",
    help="A rule with more undecided combinations of records becomes unknown.  [default: 5000000]",
)
def check(
    rules_file: str,
    data: tuple[str, ...],
    *,
    form: str,
    output: Path | None,
    only: tuple[str, ...],
    limit: int | None,
    until: str | None,
    plan: bool,
    on_error: Literal["stop", "skip"],
    skipped: Path | None,
    **tuning: Any,
) -> int:
    """Check the rules in RULES.py on DATA: CSV, JSON Lines or Parquet, gzipped or not.

    DATA is FILE, or NAME=FILE if the rules declare several sources. FILE may be - for standard input.
    Several files for one source are read in the order given.
    """
    from holdtrue.rules._language.loading import load
    from holdtrue.rules._options import Options
    from holdtrue.rules._run import Run

    if skipped and on_error != "skip":
        raise UsageError("--skipped needs --on-error skip")
    options = Options.checked(
        limit=_SHOWN_AS_TEXT if limit is None and form == "text" else limit, on_error=on_error, **tuning
    )
    style, progress = Style(wants_colour(output)), Progress()
    with ExitStack() as stack:
        stream = stack.enter_context(destination(output))
        stack.enter_context(redirect_stdout(sys.stderr))  # what the user's code prints is not a result
        stack.callback(progress.clear)
        rules = load(rules_file, only or None)
        files = _files_by_source(data, rules.sources)
        _refuse_overwriting([output, skipped], [rules_file, *(file for group in files.values() for file in group)])
        if plan:
            from holdtrue.rules._describe import describe_plans

            _write(describe_plans(rules), form, style, stream)
            return 0
        skipped_lines = stack.enter_context(destination(skipped)) if skipped else None
        run = Run(rules, files, options, until=until, on_progress=progress.update, skipped_lines=skipped_lines)
        summaries: list[Finding] = []

        def watched(findings: Iterable[Finding]) -> Iterator[Finding]:
            for finding in findings:
                progress.clear()
                if finding.kind == "summary":
                    summaries.append(finding)
                yield finding

        _write(watched(stack.enter_context(closing(run.findings()))), form, style, stream)
    for warning in summaries[0].evidence["warnings"]:
        complain(f"warning: {warning}")
    return STATUSES[summaries[0].evidence["verdict"]]


def _files_by_source(data: Iterable[str], sources: Collection[str]) -> dict[str | None, list[str]]:
    files: dict[str | None, list[str]] = {}
    only_source = next(iter(sources)) if len(sources) == 1 else None
    for argument in data:
        name, equals, file = argument.partition("=")
        # Paths such as year=2013/part.parquet are common, so a name is one that is declared, or no path.
        if equals and (name in sources or not (os.path.exists(argument) or os.sep in name)):
            files.setdefault(name, []).append(file)
        else:
            files.setdefault(only_source, []).append(argument)
    return files


def _refuse_overwriting(outputs: list[Path | None], inputs: list[str]) -> None:
    taken = [_identity("/dev/stdin" if name == "-" else name) for name in inputs]
    for path in filter(None, outputs):
        if _identity(path) in taken and (path.is_file() or not path.exists()):
            raise UsageError("this file is already in use in the same command, and would be lost", Location(str(path)))
        taken.append(_identity(path))


def _identity(path: str | Path) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def _write(findings: Iterable[Finding], form: str, style: Style, stream: BinaryIO) -> None:
    if form == "text":
        from holdtrue.report._check_text import check_report

        stream.writelines(f"{line}\n".encode() for line in check_report(findings, style))
    else:
        from holdtrue.report._json import json_document, json_lines

        stream.writelines((json_lines if form == "jsonl" else json_document)(findings))
