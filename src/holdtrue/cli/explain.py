"""`holdtrue explain`."""

from __future__ import annotations

import sys
from contextlib import closing, redirect_stdout
from dataclasses import replace
from typing import Any

import click

from holdtrue.cli.arguments import (
    INPUT,
    files_by_source,
    max_pending_option,
    on_error_option,
    until_option,
)
from holdtrue.cli.check import check
from holdtrue.cli.output import Progress, concluded
from holdtrue.cli.report import Report, report_options
from holdtrue.cli.settings import CommandWithSettings
from holdtrue.cli.table_options import table_options
from holdtrue.core import UsageError, name_hint


@click.command(cls=CommandWithSettings, keys_of=check, short_help="Show why a rule is violated, as a tree.")
@click.argument("rules_file", type=INPUT, metavar="RULES.py")
@click.argument("data", type=INPUT, nargs=-1)
@click.option("--rule", "name", metavar="NAME", help="The rule to explain. Needed if there are several.")
@click.option("--at", metavar="TIME", help="The instant to look at.  [default: that of the first violation]")
@report_options("explain")
@click.option(
    "--limit", type=click.IntRange(1), default=3, show_default=True, metavar="N", help="Explain at most N violations."
)
@until_option
@table_options()
@on_error_option
@max_pending_option
def explain(
    rules_file: str,
    data: tuple[str, ...],
    *,
    name: str | None,
    at: str | None,
    report: Report,
    until: str | None,
    **options: Any,
) -> int:
    """Show the records, comparisons and values that make a rule false at one instant.

    Where an any(...) found no row, it shows the rows that came nearest. DATA is as for `holdtrue check`.
    """
    from holdtrue.report import tree_text
    from holdtrue.rules import Options, explain_violation, load

    if report.updates_baseline:
        raise UsageError("explain sees only one instant, so it cannot update a baseline", hint="use holdtrue check")
    # The search itself passes over known violations, so that it stops at the first new one.
    baseline = (lambda: report.sieve().is_known) if report.baseline else None
    with (
        replace(report, baseline=None, files=(rules_file, *data)).opened() as write,
        redirect_stdout(sys.stderr),
        closing(Progress()) as progress,
    ):
        rules = load(rules_file, None if name is None else [name])
        if len(rules.formulas) > 1:
            hint = name_hint("", (formula.name for formula in rules.formulas), "rules")
            raise UsageError("say which rule to explain, with --rule NAME", hint=hint)
        files = files_by_source(data, rules.sources)
        report.about(rules_file, *(file for group in files.values() for file in group))
        findings = explain_violation(
            rules, files, Options.checked(**options), at=at, until=until, on_progress=progress.update, baseline=baseline
        )
        progress.close()
        summary = write(findings, tree_text)
    return concluded(summary)
