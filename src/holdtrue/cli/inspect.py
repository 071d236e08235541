"""`holdtrue inspect`."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from holdtrue.cli.arguments import FILE, INPUT
from holdtrue.cli.output import complain, destination, write_lines
from holdtrue.cli.report import Report, report_options
from holdtrue.cli.table_options import table_options
from holdtrue.core import Location, UsageError, without_passwords
from holdtrue.tables import Conventions


@click.command(short_help="Show how a data file is understood, and write rules to start from.")
@click.argument("file", type=INPUT)
@click.option("--starter", type=FILE, metavar="RULES.py", help="Write a first rules file for FILE here.")
@click.option("--time", metavar="COLUMN", help="The time column.  [default: the likeliest]")
@click.option("--table", metavar="NAME", help="Of a database that has several.")
@table_options(only=("encoding", "separator", "header_row", "worksheet", "decimal", "date_order", "quoting"))
@report_options("inspect")
def inspect(file: str, *, starter: Path | None, time: str | None, report: Report, **said: Any) -> int:
    """Show the encoding, separator, header row, types, times and missing values of FILE, as every command reads it.

    FILE may be a folder, a pattern, a URL, a database, or - for standard input.
    The status is 3 if it has bad records, or a column is in doubt.
    """
    from holdtrue.report import inspect_report
    from holdtrue.tables import kept_on_disk, profile_findings, profile_of, starter_lines

    report.about(file, also_written=[starter])
    if starter and starter.is_file():
        raise UsageError("this file exists, and its rules would be lost", Location(str(starter)), "name another")
    with kept_on_disk(file) as inputs:
        profile = profile_of(inputs, Conventions(**said), time)
        profile.file = profile.file if len(inputs) == 1 else without_passwords(file)
        if starter and not (profile.records or profile.bad):
            raise UsageError("the file has no record to make rules from", Location(profile.file))
        lines = starter_lines(profile, partial(_holding, inputs)) if starter else []
    status = report(profile_findings(profile), inspect_report)
    if starter:
        with destination(starter) as stream:
            write_lines(lines, stream)
        command = shlex.join(["holdtrue", "check", str(starter), file, *["--on-error=skip"] * bool(profile.bad)])
        complain(f"wrote {starter}; run it with: {command}")
    return status


def _holding(inputs: Sequence[Any], lines: list[str]) -> list[str]:
    from tempfile import TemporaryDirectory

    from holdtrue.rules import check

    with TemporaryDirectory() as folder:
        rules = Path(folder, "rules.py")
        rules.write_text("\n".join(lines), "utf-8")
        summary = check(rules, list(inputs), limit=0, on_error="skip").summary
    return [rule["name"] for rule in summary.evidence["rules"] if rule["verdict"] == "holds"]
