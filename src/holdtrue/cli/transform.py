"""`holdtrue transform`."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from holdtrue.cli.arguments import FILE, INPUT, refuse_overwriting
from holdtrue.cli.output import concluded, destination
from holdtrue.cli.report import Report, report_options
from holdtrue.report import Style

if TYPE_CHECKING:
    from holdtrue.core import Result

Command = TypeVar("Command", bound=Callable[..., int])

_FOLDER = click.Path(file_okay=False, path_type=Path)


def _shared_options(command: Command) -> Command:
    options = [
        click.option("--source", required=True, type=INPUT, metavar="A.ecore", help="The source metamodel."),
        click.option("--target", required=True, type=INPUT, metavar="B.ecore", help="The target metamodel."),
        click.option(
            "--contracts", type=INPUT, metavar="C.ocl", help="Invariants, or helpers under --@pre and --@post."
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group(short_help="Run an ATL transformation, or prove its contracts.")
def transform() -> None:
    """Run an ATL transformation, or prove it against OCL contracts."""


@transform.command(short_help="Transform one model, and check the contracts on it.")
@click.argument("file", type=INPUT, metavar="T.atl")
@click.argument("model", type=INPUT, metavar="MODEL.xmi")
@_shared_options
@report_options("transform run", output=None)
@click.option("-o", "--output", type=FILE, help="Write the target model here, whole or not at all.")
def run(file: str, model: str, *, report: Report, output: Path | None, **files: Any) -> int:
    """Transform MODEL.xmi as ATL's default engine would, and check the contracts on both models.

    Without --output, the target model goes to standard output and the report to standard error.
    With another --format than text, the findings go to standard output, and the model only to --output.
    """
    from holdtrue.report import transform_report
    from holdtrue.transform import MOST_BREACHES, Transformation

    report.about(file, model, *files.values(), also_written=[output])
    result = Transformation(file, **files).run(model, limit=report.limit_for_checker(MOST_BREACHES))
    to_terminal = str(output) == "-" or (output is None and report.form == "text")
    if (output or to_terminal) and (xmi := result.xmi):
        with destination(output) as stream:
            stream.write(xmi.encode())
    if to_terminal:
        summary = report.write(sys.stderr.buffer, Style(colour=False), result.findings, transform_report)
        sys.stderr.buffer.flush()
        return concluded(summary)
    return report(result.findings, transform_report)


@transform.command(short_help="Prove the postconditions, or show a model that breaks one.")
@click.argument("file", type=INPUT, metavar="T.atl")
@_shared_options
@report_options("transform verify")
@click.option("--only", multiple=True, metavar="NAME", help="Prove only this postcondition. May be repeated.")
@click.option(
    "--save-witnesses", "witnesses", type=_FOLDER, metavar="DIR", help="Write each counterexample here, as XMI."
)
@click.option("--subgoals", is_flag=True, help="List every sub-goal: new, gone, reused or solved again.")
@click.option("--cache", type=_FOLDER, metavar="DIR", help="Keep answers here, and solve only formulas that changed.")
@click.option(
    "--reuse",
    type=click.Choice(["formula", "trace"]),
    default="formula",
    show_default=True,
    help="'trace' is the paper's Algorithm 1, which is unsound.",
)
@click.option("--watch", is_flag=True, help="Verify again whenever a file changes, until Ctrl-C.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="For each sub-goal.",
)
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Sub-goals at a time.  [default: all cores]")
def verify(
    file: str,
    *,
    source: str,
    target: str,
    contracts: str | None,
    report: Report,
    witnesses: Path | None,
    subgoals: bool,
    watch: bool,
    cache: Path | None,
    **options: Any,
) -> int:
    """Prove that every source model that meets the preconditions gives a target that meets the postconditions."""
    from holdtrue.cli.transform_watch import watching
    from holdtrue.report import transform_report
    from holdtrue.transform import Transformation

    inputs = [file, source, target, *filter(None, [contracts])]
    report.about(*inputs)
    report.is_partial = bool(options["only"])

    def once(cache: Path | None) -> int:
        with report.opened() as write:
            result = Transformation(file, source=source, target=target, contracts=contracts).verify(
                cache=cache, **options
            )
            summary = write(result.findings, partial(transform_report, list_subgoals=subgoals))
        if witnesses:
            _save_witnesses(result, witnesses, inputs)
        return concluded(summary)

    return watching(inputs, cache, once) if watch else once(cache)


def _save_witnesses(result: Result, folder: Path, inputs: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for words, witness in _witnesses(result):
        path = folder / (re.sub(r"\W+", "-", " ".join(words)).strip("-")[:200] + ".xmi")
        refuse_overwriting([path], inputs)
        with destination(path) as stream:
            stream.write(witness["xmi"].encode())


def _witnesses(result: Result) -> Iterator[tuple[list[str], Mapping[str, Any]]]:
    for finding in result.findings:
        if (witness := finding.evidence.get("witness")) and (place := finding.location):
            yield [finding.kind, *finding.subjects, f"{place.line} {place.column}"], witness
        for goal in finding.evidence.get("subgoals", ()):
            if "witness" in goal:
                yield [*finding.subjects, goal["name"]], goal["witness"]
