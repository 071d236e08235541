"""`holdtrue demo`."""

from __future__ import annotations

from contextlib import chdir
from pathlib import Path

import click

from holdtrue.cli.check import check
from holdtrue.cli.output import STATUSES, complain
from holdtrue.core import Location, UsageError

_FOLDER = Path(__file__).parent / "demo_files"
_FILES = _RULES, _DATA, _CREDIT = "rules.py", "flights.csv.gz", "CREDIT.txt"


@click.command()
@click.option(
    "--copy",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy its rules and data to this folder, to try your own changes.",
)
@click.pass_context
def demo(context: click.Context, folder: Path | None) -> int:
    """Check a week of real flight departures."""
    if folder:
        for name in _FILES:
            if (folder / name).exists():
                raise UsageError("the file exists already", Location(str(folder / name)), "name a new folder")
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            (folder / name).write_bytes((_FOLDER / name).read_bytes())
        complain(f"Copied. In {folder}, run: holdtrue check {_RULES} {_DATA}")
        return 0
    complain(f"{(_FOLDER / _CREDIT).read_text('utf-8')}\n$ holdtrue check {_RULES} {_DATA} --limit 1\n")
    with chdir(_FOLDER):
        status: int = context.invoke(check, rules_file=_RULES, data=(_DATA,), limit=1)
    complain("\nTo try your own changes: holdtrue demo --copy FOLDER")
    return 0 if status == STATUSES["violated"] else status  # finding them is what the demo is for
