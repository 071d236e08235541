"""`holdtrue infuse`, with INFUSE's own flags and exit statuses."""

from __future__ import annotations

import signal
import sys
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from holdtrue.cli.arguments import FILE, INPUT, max_pending_option, refuse_overwriting
from holdtrue.cli.output import Progress, complain, destination, warn, write_lines
from holdtrue.core import UsageError

if TYPE_CHECKING:
    from holdtrue.rules import Listener

FAILED = 1
# GEAS batches changes, and loses links by it. Here those names check every change.
_APPROACHES = {
    **{f"{name}+{schedule}": name.lower() for schedule in ("IMD", "GEAS_ori") for name in ("ECC", "PCC", "ConC")},
    "INFUSE": "compiled",
}


@click.command(
    short_help="Check INFUSE's rule, pattern and data files.",
    context_settings={"help_option_names": ["-help", "--help", "-h"]},
)
@click.option("-mode", type=click.Choice(["offline", "online"], case_sensitive=False), required=True)
@click.option(
    "-approach",
    type=click.Choice(list(_APPROACHES)),
    metavar="NAME",
    required=True,
    help="INFUSE is the compiled engine. ECC+IMD, PCC+IMD and ConC+IMD are the tree checkers; "
    "with GEAS_ori in place of IMD they do the same.",
)
@click.option("-rules", type=INPUT, metavar="FILE", required=True, help="The rules, in XML.")
@click.option("-patterns", type=INPUT, metavar="FILE", required=True, help="The patterns, in XML.")
@click.option("-bfuncs", type=INPUT, metavar="FILE", required=True, help="The predicates, in Python.")
@click.option("-mfuncs", type=INPUT, metavar="FILE", help="The function matchers, in Python.")
@click.option("-data", type=INPUT, metavar="FILE", help="The input, offline.")
@click.option("-datatype", "-dataType", "datatype", type=click.Choice(["rawData", "change"]), required=True)
@click.option("-mg", is_flag=True, help="A tree checker generates only the links that it needs.")
@click.option("-incs", type=FILE, default="inconsistencies.txt", show_default=True, help="Where the links go.")
@click.option("-host", default="127.0.0.1", show_default=True, help="The address to listen on, online.")
@click.option("-port", type=click.IntRange(0, 65535), default=6244, show_default=True, help="0 takes a free one.")
@click.option(
    "-idle",
    type=click.FloatRange(0, 1e6),
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The silence that ends the input, online. With 0, only Ctrl-C or SIGTERM does.",
)
@max_pending_option
def infuse(*, mode: str, approach: str, data: str | None, datatype: str, mg: bool, incs: Path, **given: Any) -> int:
    """Check contexts as INFUSE does, after every single change, and write the same links.

    The exit status is 0 whether or not there are links, and 1 for an error.
    """
    from holdtrue.core import counted
    from holdtrue.rules import ConstraintFiles, Options, check_file

    if (data is None) is (mode == "offline"):
        raise UsageError("-mode offline needs -data FILE" if data is None else "-mode online takes no -data")
    engine, changes = _APPROACHES[approach], datatype == "change"
    links = "mg" if mg or engine == "compiled" else "cg"
    options = Options.checked(engine=engine, links=links, max_pending=given["max_pending"])
    sources = [given[name] for name in ("rules", "patterns", "bfuncs", "mfuncs")]
    refuse_overwriting([incs], [file for file in (*sources, data) if file])
    with destination(incs) as stream, redirect_stdout(sys.stderr), ExitStack() as stack:
        files = ConstraintFiles(*sources)
        if data is not None:
            progress = stack.enter_context(closing(Progress()))
            report = check_file(files, data, options, changes=changes, on_progress=progress.update)
        else:
            from holdtrue.rules import check_datagrams

            report = check_datagrams(
                files,
                options,
                (given["host"], given["port"]),
                changes=changes,
                idle=given["idle"] or None,
                on_listening=lambda listener: _announce(listener, stack),
            )
        write_lines(report.lines, stream)
    for warning in report.warnings:
        warn(warning)
    for error in report.errors:
        complain(str(error))
    found = f"{counted(len(report.lines), 'link')} in {counted(report.records, 'change' if changes else 'record')}"
    place = "" if str(incs) == "-" else f"; written to {incs}"
    complain(f"{found}{', which may not be all' if report.errors else ''}{place}")
    return FAILED if report.errors else 0


def _announce(listener: Listener, stack: ExitStack) -> None:
    """The first Ctrl-C, SIGTERM or SIGHUP ends the input, and so keeps the links. A second ends the run at once."""

    def stop(number: int, _frame: object) -> None:
        if listener.stopping:
            raise KeyboardInterrupt(number)
        listener.stopping = True

    for number in (getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            stack.callback(signal.signal, number, signal.signal(number, stop))
    complain(f"listening on {listener.host}, UDP port {listener.port}")
