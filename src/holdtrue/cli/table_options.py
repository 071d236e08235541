"""The options that settle what a table leaves in doubt. They have the same names on every command."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from holdtrue.tables import CHOICES

_Command = TypeVar("_Command", bound=Callable[..., Any])
_OPTIONS: dict[str, dict[str, Any]] = {
    "encoding": {"metavar": "NAME", "help": "Of text that is not Unicode, in place of a guess."},
    "separator": {"metavar": "MARK", "help": "What separates the cells of CSV: one character, or tab."},
    "header_row": {"type": click.IntRange(1), "metavar": "N", "help": "The line or row that names the columns."},
    "worksheet": {"metavar": "NAME", "help": "Of a workbook in which several have the columns."},
    "decimal": {"help": "The decimal mark, if no cell shows it (1.234)."},
    "date_order": {"help": "Of day, month and year, if no cell shows it (01/02/2024)."},
    "repeated_hour": {"help": "Which is meant of the two hours when the clocks go back."},
    "quoting": {"help": "Whether a quote in CSV encloses a cell (standard) or is plain text (none)."},
}


def table_options(*, only: tuple[str, ...] = tuple(_OPTIONS)) -> Callable[[_Command], _Command]:
    """Add options for the fields of `Conventions`. A command has `only` those that can have an effect on it."""

    def decorate(command: _Command) -> _Command:
        for name, settings in reversed(_OPTIONS.items()):
            if name in only:
                choices: dict[str, Any] = {"type": click.Choice(CHOICES[name])} if name in CHOICES else {}
                command = click.option(f"--{name.replace('_', '-')}", **settings | choices)(command)
        return command

    return decorate
