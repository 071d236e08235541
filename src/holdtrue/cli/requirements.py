"""`holdtrue requirements` and its subcommands."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import click
from click.core import ParameterSource

from holdtrue.cli.arguments import INPUT, output_option, refuse_overwriting
from holdtrue.cli.live import follow_option, is_feed
from holdtrue.cli.output import destination, warn, write_lines
from holdtrue.cli.report import Report, report_options
from holdtrue.cli.table_options import table_options
from holdtrue.core import Finding, UsageError
from holdtrue.tables import Conventions

if TYPE_CHECKING:
    from holdtrue.requirements import Sheet

Command = TypeVar("Command", bound=Callable[..., Any])

_FINDINGS_AS_TEXT, _VIOLATIONS_AS_TEXT = 10, 3
_OF_THE_TRACE = ("separator", "header_row", "decimal", "date_order", "repeated_hour", "quoting")
_LISTED_NAME = r"(?:\[[^]]*\]|[^\s,])+"
_KINDS = ("dead", "conflict", "unrealizable", "clash", "trivial", "redundant", "vacuous")
_ONLY_WITH = {"exact": ("semantics", "only", "max_conflicts", "witnesses", "overlapping"), "paper": ("reading",)}

_SHEET_OPTIONS = (
    click.option(
        "--semantics",
        type=click.Choice(["default", "strong", "handover", "paper"]),
        default="default",
        show_default=True,
        help="strong: the reaction must come at some time. handover: it frees the invariant on its step.",
    ),
    click.option("--cycle", metavar="LENGTH", help='The length of one step, such as 100ms, for passed("2s").'),
    click.option(
        "--assume", metavar="FORMULA", multiple=True, help="True of the plant on every step. May be repeated."
    ),
    click.option(
        "--define", metavar="NAME=FORMULA", multiple=True, help="A named constant or formula. May be repeated."
    ),
    click.option("--skip", metavar="ID", multiple=True, help="Leave out these rows; * is a wildcard. May be repeated."),
    click.option("--inputs", metavar="A,B,...", multiple=True, help="The signals that the controller cannot set."),
    click.option(
        "--signals", type=INPUT, metavar="FILE", help="A table with the columns signal, type, direction, definition."
    ),
    click.option("--worksheet", metavar="NAME", help="Read the requirements of this worksheet.  [default: all]"),
    click.option("--component", metavar="NAME", help="Read only this component of FRET's export.  [default: all]"),
    table_options(only=("encoding",)),
    click.option(
        "--first-step",
        type=click.Choice(["steady", "from-false"]),
        default="steady",
        show_default=True,
        help="Whether the first step has no edges, or every value before it was false.",
    ),
)


_TRACE_OPTIONS = (
    table_options(only=_OF_THE_TRACE),
    click.option("--trace-worksheet", metavar="NAME", help="What --worksheet is for FILE."),
    click.option("--time", metavar="COLUMN", help="The column of time stamps, or Date+Time.  [default: the likeliest]"),
    click.option("--no-time", is_flag=True, help="Take each row as one cycle, whatever its time stamp."),
    click.option(
        "--time-unit",
        type=click.Choice(["d", "h", "min", "s", "ms", "us", "ns"]),
        help="Of time stamps that are numbers.",
    ),
    click.option("--time-zone", metavar="NAME", help="Of local time stamps, such as Europe/Berlin.  [default: UTC]"),
    click.option("--tag", metavar="COLUMN", help="In a trace with a row for each change, the column of signal names."),
    click.option("--value", metavar="COLUMN", help="In such a trace, the column of values."),
)


def _with(options: Sequence[Callable[[Any], Any]]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


@click.group(short_help="Find the EDTL requirements that contradict each other.")
def requirements() -> None:
    """Check a sheet of requirements in Event-Driven Temporal Logic (EDTL).

    The sheet is CSV or xlsx, with the columns id, trigger, invariant, final, delay, reaction, release and description.
    It may also be the JSON that NASA's FRET exports.
    """


@requirements.command(short_help="Find dead requirements, conflicts and other flaws.")
@click.argument("file", type=INPUT)
@_with(_SHEET_OPTIONS)
@report_options("requirements check")
@click.option("--only", type=click.Choice(_KINDS), multiple=True, help="Look only for this. May be repeated.")
@click.option("--witnesses", is_flag=True, help="If the sheet is consistent, show a run for each trigger.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=_FINDINGS_AS_TEXT,
    show_default=True,
    metavar="N",
    help="In text, show at most N findings of each kind.",
)
@click.option(
    "--max-conflicts",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    metavar="N",
    help="Stop looking at N conflicts, once each blocked trigger has one.",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=60,
    show_default=True,
    metavar="SECONDS",
    help="What is not decided by then is unknown.",
)
@click.option(
    "--overlapping",
    is_flag=True,
    help="Also list the unrealizable sets that share a member with another, as a --baseline always does.",
)
@click.option("--pairs", is_flag=True, help="Add each requirement's inconsistent, consistent and unknown partners.")
@click.option(
    "--method",
    type=click.Choice(["exact", "paper"]),
    default="exact",
    show_default=True,
    help="paper is the pairwise Compare of Garanina and Koznov, which is often wrong.",
)
@click.option(
    "--reading",
    type=click.Choice(["prose", "pseudo-code"]),
    default="prose",
    show_default=True,
    help="With --method paper: where the paper says two things, which to follow.",
)
def check(
    file: str,
    *,
    report: Report,
    only: tuple[str, ...],
    witnesses: bool,
    limit: int,
    max_conflicts: int,
    timeout: float,
    overlapping: bool,
    pairs: bool,
    method: str,
    reading: Literal["prose", "pseudo-code"],
    **sheet_options: Any,
) -> int:
    """Decide exactly whether the requirements in FILE can all hold, and each be triggered."""
    from holdtrue.report import sheet_report
    from holdtrue.requirements import check as check_exactly

    _refuse_unused_options(method, sheet_options["semantics"])
    report.about(file, sheet_options["signals"])
    report.is_partial = bool(only) or _leaves_rows_out(sheet_options)
    sheet = _load(file, **sheet_options)

    def findings() -> Iterator[Finding]:
        if method == "paper":
            from holdtrue.requirements import check_as_in_the_paper

            yield from check_as_in_the_paper(sheet, reading, timeout)
        else:
            yield from check_exactly(
                sheet,
                only=only,
                max_conflicts=max_conflicts,
                timeout=timeout,
                overlapping=overlapping or bool(report.baseline),
                pairs=pairs,
            ).findings

    return report(findings(), partial(sheet_report, limit=limit, witnesses=witnesses))


@requirements.command(short_help="Check a recorded trace against the requirements.")
@click.argument("file", type=INPUT)
@click.argument("trace", type=INPUT)
@_with(_SHEET_OPTIONS)
@_with(_TRACE_OPTIONS)
@click.option("--require-triggers", is_flag=True, help="A requirement that the trace never triggers is unknown.")
@report_options("requirements monitor")
@click.option(
    "--limit",
    type=click.IntRange(0),
    metavar="N",
    help=f"List at most N violations of each requirement; all are counted.  [default: {_VIOLATIONS_AS_TEXT} in text]",
)
@follow_option
def monitor(
    file: str, trace: str, *, report: Report, limit: int | None, follow: bool, require_triggers: bool, **options: Any
) -> int:
    """Check the requirements in FILE on TRACE.

    TRACE has a column for each signal, or the columns tag and value. With a column of time stamps it is judged by
    those, and a value holds until the next. Without one, each row is one cycle.

    TRACE is CSV, xlsx, JSON or Parquet, gzipped or not, or - for standard input.
    It may be a live feed: mqtt://HOST/TOPIC, kafka://HOST/TOPIC, a pipe, or a file with --follow.
    --separator, --header-row, --decimal, --date-order, --repeated-hour and --quoting are about TRACE.
    """
    from holdtrue.report import live_trace_report, trace_report
    from holdtrue.requirements import TraceOptions, monitor_file

    report.about(file, trace, options["signals"])
    report.is_partial = _leaves_rows_out(options)
    said = Conventions(
        encoding=options["encoding"],
        worksheet=options.pop("trace_worksheet"),
        **{name: options.pop(name) for name in _OF_THE_TRACE},
    )
    layout = {name: options.pop(name) for name in ("time", "no_time", "time_unit", "time_zone", "tag", "value")}
    of_the_trace, sheet = TraceOptions(said, **layout), _load(file, **options)
    if is_feed(trace, report, follow=follow):
        from holdtrue.cli.live_table import report_live
        from holdtrue.requirements import monitor_feed

        findings_in = partial(monitor_feed, sheet, options=of_the_trace, limit=limit, require_triggers=require_triggers)
        return report_live(findings_in, live_trace_report, ("trace", trace), report, follow=follow)
    limit = report.limit_for_checker(_VIOLATIONS_AS_TEXT if limit is None and report.form == "text" else limit)
    excerpts: dict[Any, Any] | None = {} if report.form == "html" else None
    findings = monitor_file(
        sheet, trace, of_the_trace, limit=limit, require_triggers=require_triggers, excerpts=excerpts
    )
    return report(findings, trace_report, excerpts=lambda: excerpts)


@requirements.command(short_help="Write the requirements as LTL for Spot or NuSMV.")
@click.argument("file", type=INPUT)
@click.option("--to", "language", type=click.Choice(["ltl", "smv"]), required=True, help="Spot's LTL, or NuSMV.")
@_with(_SHEET_OPTIONS)
@output_option
def export(file: str, *, language: str, output: Path | None, **sheet_options: Any) -> int:
    """Write the requirements in FILE as formulas of linear temporal logic."""
    from holdtrue.requirements import ltl_lines, smv_lines

    refuse_overwriting([output], [file, *filter(None, [sheet_options["signals"]])])
    sheet = _load(file, **sheet_options).in_cycles()
    lines = list((ltl_lines if language == "ltl" else smv_lines)(sheet))
    with destination(output) as stream:
        write_lines(lines, stream)
    for warning in sheet.warnings:
        warn(warning)
    return 0


def _refuse_unused_options(method: str, semantics: str) -> None:
    context = click.get_current_context()
    for needed, names in _ONLY_WITH.items():
        for name in names if needed != method else ():
            is_given = context.get_parameter_source(name) is not ParameterSource.DEFAULT
            if is_given and (name, semantics) != ("semantics", "paper"):
                raise UsageError(f"--{name.replace('_', '-')} has no effect with --method {method}")


def _leaves_rows_out(options: dict[str, Any]) -> bool:
    return bool(options["skip"] or options["component"])


def _load(file: str, *, inputs: tuple[str, ...], **options: Any) -> Sheet:
    from holdtrue.requirements import load

    return load(file, inputs=[name for names in inputs for name in re.findall(_LISTED_NAME, names)], **options)
