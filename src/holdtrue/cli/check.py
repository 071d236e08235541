"""`holdtrue check`."""

from __future__ import annotations

import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import Any, Literal

import click

from holdtrue.cli.arguments import (
    FILE,
    INPUT,
    file_or_topic_option,
    files_by_source,
    max_pending_option,
    on_error_option,
    until_option,
)
from holdtrue.cli.cluster import cluster_findings, cluster_option
from holdtrue.cli.live import Live, live_options
from holdtrue.cli.output import Progress, concluded, destination
from holdtrue.cli.report import Report, report_options
from holdtrue.cli.settings import CommandWithSettings
from holdtrue.cli.split import split_files, split_options, split_writer
from holdtrue.cli.table_options import table_options
from holdtrue.core import Found, UsageError

_SHOWN_AS_TEXT = 3


@click.command(cls=CommandWithSettings, short_help="Find the records that break your rules.")
@click.argument("rules_file", type=INPUT, metavar="RULES.py")
@click.argument("data", type=INPUT, nargs=-1)
@report_options("check", output=file_or_topic_option)
@click.option(
    "--only",
    "--rule",
    "only",
    metavar="NAME",
    multiple=True,
    help="Check only the rules with this name, tag or pattern. May be repeated.",
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"List at most N violations of each rule; all are counted.  [default: {_SHOWN_AS_TEXT} in text]",
)
@until_option
@click.option("--plan", is_flag=True, help="Show each rule's indexes and what stays in Python, and check nothing.")
@table_options()
@on_error_option
@click.option("--skipped", type=FILE, help="With --on-error skip, write the skipped lines here.")
@split_options
@live_options
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
@cluster_option
@click.option(
    "--compile",
    type=click.Choice(["auto", "always", "never"]),
    help="When to use machine code.  [default: auto, for large inputs]",
)
@max_pending_option
@click.option(
    "--engine",
    type=click.Choice(["compiled", "ecc", "pcc", "conc"]),
    default="compiled",
    show_default=True,
    help="The others are the far slower tree checkers of the link-generation paper. The findings are the same.",
)
@click.option(
    "--links",
    type=click.Choice(["cg", "og", "mg"]),
    default="mg",
    show_default=True,
    help="Which links a tree checker generates: all, those that the formula could use, or the minimum.",
)
@click.option("--stats", is_flag=True, help="Add the links generated, the links used and the time for each step.")
def check(
    rules_file: str,
    data: tuple[str, ...],
    *,
    report: Report,
    only: tuple[str, ...],
    limit: int | None,
    until: str | None,
    plan: bool,
    on_error: Literal["stop", "skip"],
    skipped: Path | None,
    clean: tuple[str, ...],
    held: tuple[str, ...],
    live: Live,
    cluster: str | None,
    **tuning: Any,
) -> int:
    """Check the rules in RULES.py on DATA: CSV, xlsx, JSON, Parquet or Arrow, compressed or not.

    DATA is NAME=FILE, or FILE for the only source or the one of that name. FILE may be - for standard input.
    Several files for one source are read in the order given. FILE may be a folder, a pattern, a URL such as
    s3://BUCKET/PATH, or a database: SQLite, DuckDB or postgresql://USER@HOST/NAME.

    RULES.py, DATA and the options may stand in holdtrue.toml, or in pyproject.toml under [tool.holdtrue].

    FILE may also be a live feed: mqtt://HOST/TOPIC, kafka://HOST/TOPIC, a pipe, or a file with --follow.
    """
    from holdtrue.report import check_report
    from holdtrue.rules import Options, Run, load

    with redirect_stdout(sys.stderr):  # what the user's code prints is not a result
        rules = load(rules_file, only or None)
    files = files_by_source(data, rules.sources)
    to_write = split_files(clean, held, rules.sources)
    written = [skipped, live.late, *(file.path for file in to_write)]
    report.about(rules_file, *(file for group in files.values() for file in group), also_written=written)
    report.is_partial, output = bool(only), report.address or report.output
    if plan and report.baseline:
        raise UsageError("--plan checks nothing, so it takes no --baseline")
    if cluster is not None and live.is_asked_for(files, output):
        raise UsageError("--cluster checks files, and cannot go with a live feed or its options")
    if to_write and (plan or cluster is not None or tuning["engine"] != "compiled" or live.is_asked_for(files, output)):
        raise UsageError("--clean and --held cannot go with --plan, --cluster, --engine or a live feed")
    if not plan and not to_write and cluster is None and live.applies_to(rules, files, report):
        from holdtrue.cli.live_check import check_live

        options = Options.checked(limit=limit, on_error=on_error, **tuning)
        return check_live(rules, files, options, live, report, skipped=skipped, until=until)
    if skipped and on_error != "skip":
        raise UsageError("--skipped needs --on-error skip")
    if cluster is not None:
        tuning["jobs"] = tuning["jobs"] or 1
    if plan:
        report.command += " --plan"
    limit = report.limit_for_checker(_SHOWN_AS_TEXT if limit is None and report.form == "text" else limit)
    options = Options.checked(limit=limit, on_error=on_error, **tuning)
    progress, report.jobs = Progress(), options.jobs
    write_split = split_writer(to_write)
    with ExitStack() as stack:
        write = stack.enter_context(report.opened())
        stack.enter_context(redirect_stdout(sys.stderr))
        stack.callback(progress.close)
        if plan:
            from holdtrue.rules import describe_plans

            write(describe_plans(rules, on_cluster=cluster is not None), check_report)
            return 0
        skipped_lines = stack.enter_context(destination(skipped)) if skipped else None
        if cluster is None:
            run = Run(
                rules,
                files,
                options,
                until=until,
                on_progress=progress.update,
                skipped_lines=skipped_lines,
                to_split=[file.source for file in to_write],
            )
            found: Generator[Found, None, None] = run.pages()
        else:
            found = cluster_findings(cluster, rules, files, options, progress, until=until, skipped_lines=skipped_lines)

        def after_the_bar(findings: Iterable[Found]) -> Iterator[Found]:
            for finding in findings:
                progress.close()
                yield finding

        findings = after_the_bar(stack.enter_context(closing(found)))
        summary = write(findings, check_report)
        if to_write:
            write_split(run, summary)
    return concluded(summary)
