"""The rows and the signals of a sheet in CSV or xlsx."""

from __future__ import annotations

import re
from collections.abc import Iterator

from msgspec.structs import replace

from holdtrue.core import Location, SourceError, UsageError, name_hint
from holdtrue.expr import DURATION_HINT, Snippet
from holdtrue.requirements.language.declarations import SIGNAL_TITLES, Declarations, read_declarations
from holdtrue.requirements.language.sheet import DEFAULTS
from holdtrue.requirements.language.tables import Entry, Table, table_in
from holdtrue.tables import Conventions, Grid, read_grids

_TITLES = ("id", *DEFAULTS, "description", "assumption")
_ALIASES = {
    **dict.fromkeys(("req id", "reqid", "req_id", "req. id", "req-id", "requirement id"), "id"),
    "cause": "trigger",
    "effect": "reaction",
    "within": "delay",
}


def read_spreadsheet(
    file: str, worksheet: str | None, said: Conventions, *, with_signals: bool
) -> tuple[list[Entry], Declarations, list[str]]:
    """Return the rows, the signals of the other worksheets, and warnings about what was passed over."""
    grids = read_grids(file, [*_TITLES, *_ALIASES], said)
    tables = _requirement_tables(grids, worksheet)
    others = [grid for grid in grids if with_signals and all(grid is not table.grid for table in tables)]
    declared = read_declarations(_signal_tables(others))
    entries, warnings = list[Entry](), list[str]()
    for table in tables:
        table.refuse_misspellings(_TITLES, _ALIASES)
        found = list(table.entries())
        entries += _with_formulas(table, found)
        warnings += _passed_over(table, found)
    return entries, declared, warnings


def read_signal_file(path: str, said: Conventions) -> Declarations:
    if tables := _signal_tables(read_grids(path, SIGNAL_TITLES, said)):
        return read_declarations(tables)
    raise SourceError("found no table of signals", Location(path), "its columns are signal, type and direction")


def _requirement_tables(grids: list[Grid], worksheet: str | None) -> list[Table]:
    place = Location(grids[0].file) if grids else None
    chosen = [grid for grid in grids if worksheet in (None, grid.title)]
    if worksheet is not None and not chosen:
        titles = [grid.title for grid in grids if grid.title]
        raise UsageError(f"there is no worksheet {worksheet!r}", place, name_hint(worksheet, titles, "worksheets"))
    found = (table_in(grid, _TITLES, _ALIASES) for grid in chosen)
    tables = [table for table in found if table and table.columns.keys() & DEFAULTS]
    if not tables:
        hint = f"a header row must name some of the columns id, {', '.join(DEFAULTS)} and description"
        raise SourceError("found no table of requirements", place, hint)
    # A legend or a list of signals may well hold one of the titles.
    return [table for table in tables if len(table.columns) > 1] or tables


def _signal_tables(grids: list[Grid]) -> list[Table]:
    return [table for grid in grids if (table := table_in(grid, SIGNAL_TITLES)) and "signal" in table.columns]


def _with_formulas(table: Table, entries: list[Entry]) -> Iterator[Entry]:
    for entry in entries:
        if entry.cells.keys() & DEFAULTS:
            if "id" in table.columns and not entry.text("id"):
                raise entry.error("id", "the requirement has no id")
            yield _completed(entry, table)


def _completed(entry: Entry, table: Table) -> Entry:
    """An effect is due from its cause on, and at once unless a time is given. A delay of 0 leaves no time."""
    implied, delay = {}, entry.text("delay")
    if table.heading("reaction") == "effect":
        if not entry.text("reaction") and not entry.text("invariant"):
            raise entry.error("reaction", "the cause has no effect")
        if entry.text("reaction") and table.heading("trigger") == "cause" and not entry.text("trigger"):
            # CSV keeps a merged cell only in its first row.
            raise entry.error("trigger", "the effect has no cause", "repeat the cause above, or write true for always")
        if entry.text("reaction"):
            implied = {title: "true" for title in ("final", "delay") if title not in entry.cells}
    if re.fullmatch(r"0+([.,]0*)?", delay):
        implied["delay"] = "0s"
    elif re.fullmatch(r"[\d.,]+", delay) and (delay != "1" or table.heading("delay") == "within"):
        raise entry.error("delay", "the delay has no unit", DURATION_HINT)
    cells = {title: Snippet(text, entry.location, entry.place) for title, text in implied.items()}
    return replace(entry, cells={**entry.cells, **cells}) if cells else entry


def _passed_over(table: Table, entries: list[Entry]) -> Iterator[str]:
    if table.unread:
        yield f"{table.grid.file}: these columns are not read: {', '.join(map(repr, table.unread))}"
    for entry in entries:
        if "id" in entry.cells and not entry.cells.keys() & DEFAULTS:
            yield f"{entry.location}: {entry.text('id')!r} has no formula, and is left out"
