"""`holdtrue reach` and its subcommands."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from holdtrue.cli.arguments import INPUT, output_option, refuse_overwriting
from holdtrue.cli.live import follow_option, is_feed
from holdtrue.cli.output import (
    STATUSES,
    complain,
    concluded,
    destination,
    write_lines,
)
from holdtrue.cli.report import Report, report_options
from holdtrue.cli.table_options import table_options
from holdtrue.core import Location, UsageError
from holdtrue.reach import MAX_GATES, MAX_NODES, MAX_PATHS, SAMPLES, EngineName, Meaning, Options
from holdtrue.tables import Conventions

_Command = TypeVar("_Command", bound=Callable[..., int])
_MOST_NODES = 10**8  # OxiDD reserves all its nodes at once, and aborts if it cannot
_SOURCES = {".py": "python", ".c": "c", ".h": "c"}
_PICTURES = {".svg": "svg", ".mmd": "mermaid", ".mermaid": "mermaid"}


def _model_options(command: _Command) -> _Command:
    for add in (
        click.option("--from", "start", metavar="STATE", help="The start state, in place of the model's own."),
        click.option(
            "--bad", metavar="STATE", multiple=True, help="A bad state, or 'A & B' for two at once. May be repeated."
        ),
        click.argument("model", type=INPUT),
    ):
        command = add(command)
    return command


def _values_options(command: _Command) -> _Command:
    for add in (
        table_options(only=("encoding", "separator", "header_row", "worksheet", "decimal")),
        click.option("--assume-on", is_flag=True, help="A label that has no column is on, instead of an error."),
        click.option("--state-column", metavar="NAME", help="The column that holds the current state."),
        click.argument("values", type=INPUT, required=False),
    ):
        command = add(command)
    return command


def _count_option(
    flag: str, default: int, meaning: str, least: int = 1, most: int | None = None
) -> Callable[[_Command], _Command]:
    kind = click.IntRange(least, most)
    return click.option(flag, type=kind, default=default, show_default=True, metavar="N", help=meaning)


def _options(given: dict[str, Any]) -> Options:
    conventions = Conventions.taken_from(given)
    return Options(conventions=conventions, **given)


def _files(model: str, values: str | None = None) -> list[str]:
    """A model may be FILE.py:NAME."""
    script = model.rpartition(":")[0]
    return [script if script.endswith(".py") else model, *filter(None, [values])]


@click.group(short_help="Find the bad states that a state machine can reach now.")
def reach() -> None:
    """Which bad states can be reached right now, by which path, and what to switch off.

    MODEL is SCXML, a Mermaid or PlantUML state diagram, XState's JSON, DOT, Aldebaran (.aut), or FILE.py:NAME for a
    machine of transitions or python-statemachine. States may be nested and parallel. A label is a monitored name, a
    guard such as "battery < 20 and not charging", or in a diagram "event [guard] / action".
    """


@reach.command(short_help="Report when each bad state can be reached.")
@_model_options
@_values_options
@follow_option
@click.option("--every-row", is_flag=True, help="Report each row in which a state can be reached, not only changes.")
@click.option("--cuts/--no-cuts", default=True, help="Whether to work out what to switch off.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="List each bad state at most N times.")
@report_options("reach check")
@click.option(
    "--engine", type=click.Choice(get_args(EngineName)), default="auto", help="Force one. The findings are the same."
)
@click.option("--meaning", type=click.Choice(get_args(Meaning)), help="What values between 0 and 1 stand for.")
@click.option("--threshold", type=float, default=0.0, metavar="P", help="The highest probability that still passes.")
@_count_option("--max-gates", MAX_GATES, "Past this, search takes the circuit's place.")
@_count_option(
    "--max-nodes", MAX_NODES, "Past this size of decision diagram, reliability is sampled.", most=_MOST_NODES
)
@_count_option("--samples", SAMPLES, "How many samples to draw for each row.")
@_count_option("--seed", 0, "Where the random numbers start.", least=0)
def check(
    model: str,
    values: str | None,
    *,
    bad: tuple[str, ...],
    start: str | None,
    report: Report,
    follow: bool,
    **options: Any,
) -> int:
    """Report when each bad state of MODEL becomes reachable under VALUES, and when it stops being so.

    VALUES is CSV, xlsx, JSON or Parquet with a column for each name, or - for standard input.
    It may be a live feed: mqtt://HOST/TOPIC, kafka://HOST/TOPIC, a pipe, or a file with --follow.
    Without it every edge is on, and unreachable states, dead ends and traps are listed too. If no state is bad and
    some are final, these fail the check.
    """
    from holdtrue.reach import check_findings, load, outline
    from holdtrue.report import reach_report

    report.about(*_files(model, values))
    options["limit"] = report.limit_for_checker(options["limit"])
    options["every_way"] = bool(report.baseline)
    machine, chosen = load(model, bad=bad, start=start), _options(options)
    findings_in = partial(check_findings, machine, options=chosen, bad=(), start=start)
    if values is None and follow:
        raise UsageError("--follow needs VALUES")
    if values is not None and is_feed(values, report, follow=follow):
        from holdtrue.cli.live_table import report_live

        return report_live(findings_in, reach_report, ("values", values), report, follow=follow)
    return report(
        findings_in(values), reach_report, model=partial(outline, machine), every_row=lambda: chosen.every_row
    )


@reach.command("compile", short_help="Print one equation for each bad state, or export them.")
@_model_options
@report_options("reach compile", exports=_SOURCES)
@click.option("--function", default="reachable", metavar="NAME", show_default=True, help="The exported function.")
@click.option("--names", is_flag=True, help="Take every label as a name, even one that reads as a guard.")
@click.option("--paths", is_flag=True, help="Give the paper's sum of products: one product for each simple path.")
@_count_option("--max-paths", MAX_PATHS, "Give up on a bad state with more paths.")
@_count_option("--max-gates", MAX_GATES, "Give up on a larger circuit.")
def compile_(
    model: str,
    *,
    bad: tuple[str, ...],
    start: str | None,
    report: Report,
    function: str,
    names: bool,
    paths: bool,
    max_paths: int,
    max_gates: int,
) -> int:
    """Turn MODEL into equations that are true exactly when a bad state can be reached.

    The formats python and c give a stand-alone function.
    """
    from holdtrue.reach import compile_circuit, compile_paths, load, outline
    from holdtrue.report import equations_report

    report.about(*_files(model))
    machine = load(model, bad=bad, start=start)
    if paths:
        compilation = compile_paths(machine, names=names, max_paths=max_paths)
    else:
        compilation = compile_circuit(machine, names=names, max_gates=max_gates)
    if report.form not in _SOURCES.values():
        return report(compilation.findings(), equations_report, model=partial(outline, machine))
    if report.baseline:
        raise UsageError(f"--format {report.form} is no report, so it takes no --baseline")
    if compilation.undecided:
        complain(f"nothing was exported: {next(iter(compilation.undecided.values()))}")
        return STATUSES["unknown"]
    with destination(report.output) as stream:
        write_lines(compilation.source(report.form, function), stream)
    return concluded(compilation.summary())


@reach.command(short_help="Draw the model, with the path to each bad state.")
@_model_options
@_values_options
@click.option("--row", type=click.IntRange(1), metavar="N", help="The row of VALUES to show.  [default: the last]")
@click.option("--path-to", "to", metavar="STATE", help="Mark only the path to this state.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["dot", "mermaid", "svg"]),
    help="svg needs Graphviz.  [default: by the output's suffix, else dot]",
)
@output_option
def draw(
    model: str,
    values: str | None,
    *,
    bad: tuple[str, ...],
    start: str | None,
    row: int | None,
    to: str | None,
    form: str | None,
    output: Path | None,
    **options: Any,
) -> int:
    """Draw MODEL with its bad states, the edges that VALUES switch off, and a shortest path to each bad state."""
    from holdtrue.reach import load, picture
    from holdtrue.report import picture_dot, picture_mermaid, picture_svg

    refuse_overwriting([output], _files(model, values))
    if form is None and output and output.suffix.lower() in (".png", ".pdf", ".jpg"):
        hint = f"write .svg, or pipe the output into: dot -T{output.suffix.lower()[1:]}"
        raise UsageError("only DOT, Mermaid and SVG can be written", Location(str(output)), hint)
    shown = picture(load(model, bad=bad, start=start), values, _options(options), row=row, to=to)
    writers = {"dot": picture_dot, "mermaid": picture_mermaid, "svg": picture_svg}
    with destination(output) as stream:
        write_lines(writers[form or _PICTURES.get(output.suffix.lower() if output else "", "dot")](shown), stream)
    return 0
