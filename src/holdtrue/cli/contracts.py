"""`holdtrue contracts`."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Final

import click

from holdtrue.cli.arguments import FILE, output_option, refuse_overwriting
from holdtrue.cli.output import (
    STATUSES,
    complain,
    concluded,
    destination,
    warn,
    write_lines,
)
from holdtrue.cli.report import Report, report_options
from holdtrue.contracts import DEFAULT_BUDGET
from holdtrue.core import Location, UsageError, counted, is_stream, printable, read_text
from holdtrue.report import checked_text, encoded_lines, inferred_text, scored_text

if TYPE_CHECKING:
    from holdtrue.contracts import Editor, Saved, Specification, Trace

_BUDGET_HELP = "Record N calls of each function, and then a few in each test. 0 records all."
_module_option = click.option(
    "--module", "modules", multiple=True, metavar="NAME...", help="The modules or packages to watch."
)
_strings_option = click.option("--no-strings", is_flag=True, help="Keep only the lengths of strings.")
_budget_option = click.option(
    "--budget", type=click.IntRange(0), default=DEFAULT_BUDGET, show_default=True, metavar="N", help=_BUDGET_HELP
)
_traces_argument = click.argument("traces", metavar="[TRACE]...", nargs=-1, type=FILE)


class _WithProgram(click.Command):
    """What follows `--` is the user's command, and is passed on as `program`."""

    def parse_args(self, context: click.Context, arguments: list[str]) -> list[str]:
        split = arguments.index("--") if "--" in arguments else len(arguments)
        own: list[str] = []
        for word in arguments[:split]:
            is_another_module = own[-2:-1] == ["--module"] and not word.startswith("-") and not Path(word).is_file()
            own += ["--module", word] if is_another_module else [word]
        rest = super().parse_args(context, own)
        context.params["program"] = arguments[split + 1 :]
        return rest

    def collect_usage_pieces(self, context: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(context), "[-- COMMAND...]"]


def _machines(specification: Specification) -> object:
    from holdtrue.contracts import outlines

    return outlines(specification)


def _modules(specification: Specification) -> list[str]:
    """A class may inherit methods from a module that has no contracts."""
    inherited = (key for point in specification.points.values() for key in (*point.bases, *(point.mutators or ())))
    return list(dict.fromkeys([*specification.constants, *(key.partition(":")[0] for key in inherited)]))


def _existing(file: Path) -> Saved | None:
    from holdtrue.contracts import parse_saved

    text = read_text(file) if str(file) != "-" and file.is_file() and not is_stream(file) else ""
    return parse_saved(text, str(file)) if text.strip() else None


def _save(file: Path, specification: Specification, trace: Trace) -> None:
    from holdtrue.contracts import merged, saved_lines

    if not (saved := _existing(file)):  # read now, since the user may have edited it during a long run
        with destination(file) as stream:
            write_lines(saved_lines(specification), stream)
    elif trace.has_failed:
        trace.warn(f"{file} was left as it is, since the run did not end well")
    else:
        _write_changes(file, merged(saved, specification, trace), complain)


def _write_changes(file: Path, editor: Editor, show: Callable[[str], None]) -> None:
    if editor.has_changed():
        ending = b"\r\n" if b"\r" in file.read_bytes() else b"\n"  # or a diff would show every line
        with destination(file) as stream:
            stream.write(b"".join(encoded_lines(editor.lines())).replace(b"\n", ending))
    signs = [change.sign for change in editor.changes]
    for change in editor.changes:
        show(printable(str(change)))
    message = f"{counted(signs.count('+'), 'line')} added, {signs.count('-'):,} removed"
    message += f"; {signs.count('!'):,} of your own no longer fit (see `contracts relax`)" * ("!" in signs)
    show(printable(f"{file}: {message if signs else 'no contract has changed'}"))


@click.group(short_help="Learn the contracts of Python code from its runs.")
def contracts() -> None:
    """Learn likely invariants, preconditions and postconditions from runs, and hold changed code to them."""


@contracts.command(cls=_WithProgram, short_help="Run a command, or read traces, and print likely contracts.")
@_traces_argument
@_module_option
@click.option("--dtrace", "dtraces", multiple=True, type=FILE, help="Read a .dtrace or .decls file of Daikon's.")
@click.option("--save", type=FILE, help="Also write the contracts here. A file that exists keeps your edits.")
@click.option("--all", "everything", is_flag=True, help="Also keep the facts that may only describe the run.")
@click.option("--no-partitions", is_flag=True, help="Use no tests of the source: only what Daikon would look for.")
@click.option("--product", is_flag=True, help="Also try every combination of a class's tests.")
@_budget_option
@_strings_option
@report_options("contracts infer")
def infer(
    traces: tuple[Path, ...],
    program: list[str],
    *,
    modules: tuple[str, ...],
    dtraces: tuple[Path, ...],
    save: Path | None,
    everything: bool,
    no_partitions: bool,
    product: bool,
    budget: int,
    no_strings: bool,
    report: Report,
) -> int:
    """Print the likely contracts of the calls that COMMAND makes, or that the traces hold.

    \b
    holdtrue contracts infer --module shop -- pytest -q
    """
    from holdtrue.contracts import (
        Options,
        contracts_of,
        inferred_findings,
        read_dtraces,
        require_calls,
        traced,
    )

    if bool(dtraces) == bool(traces or program):
        raise click.UsageError("give a command after --, or traces; or else give --dtrace")
    if bool(program) != bool(modules):
        raise click.UsageError("--module NAME and a command after -- need each other")
    if no_partitions and product:
        raise click.UsageError("--no-partitions and --product exclude each other")
    report.about(*traces, *dtraces, also_written=[save])
    refuse_overwriting([report.output, save], program)
    if save and not _existing(save) and str(save) != "-" and not (is_stream(save) or os.access(save.parent, os.W_OK)):
        raise UsageError("cannot write the file: its folder does not exist, or is read-only", Location(str(save)))
    with report.opened() as write:
        trace = read_dtraces(dtraces) if dtraces else traced(traces, program, Options(modules, budget, not no_strings))
        require_calls(trace)
        partitions: Final = "none" if no_partitions else "product" if product else "methods"
        specification = contracts_of(trace, partitions, selects=not everything)
        if save:
            _save(save, specification, trace)
        summary = write(
            inferred_findings(specification, trace), inferred_text, machines=partial(_machines, specification)
        )
    return concluded(summary)


@contracts.command(cls=_WithProgram, short_help="Run a command and save its calls as a trace.")
@_module_option
@_budget_option
@_strings_option
@click.option("-o", "--output", type=FILE, required=True, help="Write the trace here.")
def record(program: list[str], *, modules: tuple[str, ...], budget: int, no_strings: bool, output: Path) -> int:
    """Save the calls that COMMAND makes. `infer` and `check` read one trace or several."""
    from holdtrue.contracts import Options, record_command

    if not (program and modules):
        raise click.UsageError("give --module NAME, and a command after --")
    refuse_overwriting([output], program)
    with destination(output) as stream:
        for warning in record_command(program, Options(modules, budget, not no_strings), stream):
            warn(warning)
    return 0


@contracts.command(cls=_WithProgram, short_help="Hold changed code to saved contracts.")
@click.argument("saved", type=FILE)
@_traces_argument
@click.option("--budget", type=click.IntRange(0), default=0, show_default=True, metavar="N", help=_BUDGET_HELP)
@_strings_option
@report_options("contracts check")
def check(
    saved: Path,
    traces: tuple[Path, ...],
    program: list[str],
    *,
    budget: int,
    no_strings: bool,
    report: Report,
) -> int:
    """Report each call of COMMAND, or of the traces, that breaks a contract in SAVED."""
    from holdtrue.contracts import Options, load_saved, needs_of, traced
    from holdtrue.contracts import check as checked

    if not (traces or program):
        raise click.UsageError("give a command after --, or traces")
    report.about(saved, *traces)
    refuse_overwriting([report.output], program)
    specification = load_saved(saved)
    if not any(point.contracts for point in specification.points.values()):
        raise UsageError("this file has no contracts", Location(str(saved)))
    with report.opened() as write:
        options = Options(_modules(specification), budget, not no_strings, None if budget else needs_of(specification))
        trace = traced(traces, program, options, needs_all=False)
        summary = write(checked(specification, trace), checked_text, machines=partial(_machines, specification))
    return concluded(summary)


@contracts.command(cls=_WithProgram, short_help="Weaken or drop the contracts that a trusted run breaks.")
@click.argument("saved", type=FILE)
@_traces_argument
@click.option("--untested", is_flag=True, help="Also drop the contracts that the run does not test, or cannot decide.")
@_strings_option
def relax(saved: Path, traces: tuple[Path, ...], program: list[str], *, untested: bool, no_strings: bool) -> int:
    """Change SAVED so that COMMAND, or the traces, break no contract in it. What is weakened keeps its true parts."""
    from holdtrue.contracts import Options, needs_of, parse_saved, relaxed, require_calls, traced

    if not (traces or program):
        raise click.UsageError("give a command after --, or traces")
    specification = parse_saved(read_text(saved), str(saved)).specification
    if not any(point.contracts for point in specification.points.values()):
        raise UsageError("this file has no contracts", Location(str(saved)))
    options = Options(_modules(specification), 0, not no_strings, needs_of(specification))
    trace = traced(traces, program, options, needs_all=False)
    require_calls(trace)
    for warning in trace.warnings:
        warn(warning)
    if trace.has_failed:
        warn(f"{saved} was left as it is, since only a run that ends well can be trusted")
        return STATUSES["unknown"]
    editor = relaxed(parse_saved(read_text(saved), str(saved)), trace, drops_untested=untested)
    _write_changes(saved, editor, click.echo)
    return 0


@contracts.command(short_help="Say which of your own claims follow from saved contracts.")
@click.argument("saved", type=FILE)
@click.argument("spec", type=FILE)
@report_options("contracts score")
def score(saved: Path, spec: Path, *, report: Report) -> int:
    """Say which claims in SPEC follow from the contracts in SAVED. SPEC has the format of SAVED, or is JSON."""
    from holdtrue.contracts import load_claims, load_saved
    from holdtrue.contracts import score as scored

    report.about(spec, saved)
    specification = load_saved(saved)
    return report(scored(specification, *load_claims(spec)), scored_text, machines=partial(_machines, specification))


@contracts.command(short_help="Write saved contracts as decorators, or as a state machine.")
@click.argument("saved", type=FILE)
@click.option("--to", "target", type=click.Choice(["icontract", "deal", "dot"]), required=True)
@click.option(
    "--apply",
    "folder",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Put the decorators into the source files in FOLDER, in place of those that were put there before.",
)
@click.option("--class", "name", metavar="NAME", help="For dot: the class to draw. Needed if there are several.")
@click.option("--state-test", "tests", multiple=True, metavar="EXPR", help="For dot: a test that tells states apart.")
@click.option("--bad-test", "bad", multiple=True, metavar="EXPR", help="For dot: a test that marks bad states.")
@output_option
def export(
    saved: Path,
    *,
    target: str,
    folder: Path | None,
    name: str | None,
    tests: tuple[str, ...],
    bad: tuple[str, ...],
    output: Path | None,
) -> int:
    """Write the contracts in SAVED as decorators, or a class's state machine as DOT for `holdtrue reach`."""
    from holdtrue.contracts import class_named, decorated_sources, dot_lines, load_saved, outline_lines

    if target != "dot" and (name or tests or bad):
        raise click.UsageError("--class, --state-test and --bad-test are for --to dot")
    if folder and target == "dot":
        raise click.UsageError("--apply is for --to icontract and --to deal")
    refuse_overwriting([output], [str(saved)])
    specification = load_saved(saved)
    with destination(output) as stream:
        if folder:
            sources, notes = decorated_sources(specification, target, folder)
            for file, source in sources.items():
                with destination(file) as rewritten:
                    rewritten.write(source)
            write_lines(map(printable, notes), stream)
        elif target == "dot":
            owner = class_named(specification, name)
            write_lines(dot_lines(specification, owner, tests, bad), stream)
            if owner.mutators is None:
                warn(f"{owner.name} has no `mutators` line, so only its methods with contracts are drawn; infer again")
        else:
            write_lines(outline_lines(specification, target), stream)
    return 0
