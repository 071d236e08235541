"""`holdtrue transform`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from holdtrue.cli.arguments import INPUT, refuse_overwriting
from holdtrue.cli.output import concluded, destination
from holdtrue.cli.report import Report, report_options
from holdtrue.core import UsageError
from holdtrue.report import Style

if TYPE_CHECKING:
    from holdtrue.core import Result
    from holdtrue.transform import Transformation

Command = TypeVar("Command", bound=Callable[..., int])

_FOLDER = click.Path(file_okay=False, path_type=Path)
_NAMED = re.compile(r"(\w+)=(.+)")
_SHARED = ("source", "target", "contracts", "library", "superimpose", "include")


def _files_option(name: str, metavar: str, text: str, *, required: bool = False) -> Callable[[Command], Command]:
    return click.option(name, required=required, multiple=True, type=INPUT, metavar=metavar, help=text)


def _named(arguments: Sequence[str]) -> list[str] | dict[str, str]:
    """Files in order, or by name if each is written NAME=FILE. A path may have = in it."""
    pairs = [
        (found[1], found[2]) for each in arguments if not os.path.exists(each) and (found := _NAMED.fullmatch(each))
    ]
    if pairs and len(dict(pairs)) < len(arguments):
        raise UsageError(f"give each of these a name of its own, or none: {' '.join(arguments)}")
    return dict(pairs) or list(arguments)


def _load(file: str, files: Mapping[str, Any]) -> Transformation:
    from holdtrue.transform import Transformation

    return Transformation(file, **{**files, "source": _named(files["source"]), "target": _named(files["target"])})


def _paths(*arguments: str | Sequence[str] | None) -> list[str]:
    """The files of these arguments, without their names."""
    groups = (_named([each] if isinstance(each, str) else each) for each in arguments if each)
    return [path for group in groups for path in (group.values() if isinstance(group, dict) else group)]


def _shared_options(command: Command) -> Command:
    options = [
        _files_option(
            "--source", "[NAME=]A.ecore", "The source metamodel, or the word Ecore. One for each.", required=True
        ),
        _files_option(
            "--target", "[NAME=]B.ecore", "The target metamodel, or the word Ecore. One for each.", required=True
        ),
        click.option(
            "--contracts", type=INPUT, metavar="C.ocl", help="Invariants, or helpers under --@pre and --@post."
        ),
        _files_option("--library", "L.atl", "A library that is not beside the module."),
        _files_option("--superimpose", "S.atl", "A module whose rules and helpers replace those of the same name."),
        _files_option("--include", "FILE", "A further file that a metamodel or model points to by URI."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.group(short_help="Run an ATL transformation, or prove its contracts.")
def transform() -> None:
    """Run an ATL transformation, or prove it against OCL contracts."""


@transform.command(short_help="Transform one model, and check the contracts on it.")
@click.argument("file", type=INPUT, metavar="T.atl")
@click.argument("models", type=INPUT, nargs=-1, required=True, metavar="[NAME=]MODEL.xmi...")
@_shared_options
@report_options("transform run", output=None)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False),
    multiple=True,
    metavar="[NAME=]FILE",
    help="Write the target model here, whole or not at all. One for each.",
)
def run(file: str, models: Sequence[str], *, report: Report, output: Sequence[str], **files: Any) -> int:
    """Transform MODEL.xmi as ATL's default engine would, and check the contracts on both models.

    Without --output, the target model goes to standard output and the report to standard error.
    With another --format than text, the findings go to standard output, and the model only to --output.
    Several models or metamodels come in the order of the module's header, or by the names there.
    """
    from holdtrue.report import transform_report
    from holdtrue.transform import MOST_BREACHES, by_name

    written: list[Path | None] = [Path(path) for path in _paths(output)]
    report.about(file, *_paths(models, *files.values()), also_written=written)
    transformation = _load(file, files)
    refuse_overwriting([report.baseline, *written], transformation.files)
    to_terminal = Path("-") in written or (not output and report.form == "text")
    if to_terminal and not output and len(transformation.targets) > 1:
        raise UsageError(
            "the module has several target models", hint=f"give -o for each of {', '.join(transformation.targets)}"
        )
    named = by_name(_named(output or ["-"]), transformation.targets, "target model") if output or to_terminal else {}
    result = transformation.run(_named(models), limit=report.limit_for_checker(MOST_BREACHES))
    for name, xmi in result.models.items() if named else ():
        with destination(Path(named[name])) as stream:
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
@click.option("--hazards/--no-hazards", default=True, help="Warn of the places where ATL's engine can stop.")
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
    help="The work allowed for each sub-goal, as seconds of a typical core. The clock plays no part.",
)
@click.option("-j", "--jobs", type=click.IntRange(1), metavar="N", help="Sub-goals at a time.  [default: all cores]")
def verify(
    file: str,
    *,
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

    files = {name: options.pop(name) for name in _SHARED}
    inputs = [file, *_paths(*files.values())]
    report.about(*inputs)
    report.is_partial = bool(options["only"])

    def once(cache: Path | None) -> int:
        transformation = _load(file, files)
        inputs.extend(each for each in transformation.files if each not in inputs)  # so that they are watched too
        refuse_overwriting([report.baseline, report.output], inputs)
        with report.opened() as write:
            result = transformation.verify(cache=cache, **options)
            summary = write(result.findings, partial(transform_report, list_subgoals=subgoals))
        if witnesses:
            _save_witnesses(result, witnesses, inputs)
        return concluded(summary)

    return watching(inputs, cache, once) if watch else once(cache)


def _save_witnesses(result: Result, folder: Path, inputs: list[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for words, witness in _witnesses(result):
        for model, xmi in (witness.get("models") or {"": witness["xmi"]}).items():
            stem = re.sub(r"\W+", "-", " ".join(words)).strip("-")[:200]
            path = folder / (".".join(filter(None, [stem, re.sub(r"\W+", "-", model)[:40], "xmi"])))
            refuse_overwriting([path], inputs)
            with destination(path) as stream:
                stream.write(xmi.encode())


def _witnesses(result: Result) -> Iterator[tuple[list[str], Mapping[str, Any]]]:
    for finding in result.findings:
        if (witness := finding.evidence.get("witness")) and (place := finding.location):
            yield [finding.kind, *finding.subjects, f"{place.line} {place.column}"], witness
        for goal in finding.evidence.get("subgoals", ()):
            if "witness" in goal:
                yield [*finding.subjects, goal["name"]], goal["witness"]
