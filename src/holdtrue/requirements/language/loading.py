"""From files and options to a `Sheet`."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import get_args

from holdtrue.core import Location, SourceError, UsageError, name_hint
from holdtrue.expr import DURATION_HINT, Expression, Snippet, parse_duration, parse_expression
from holdtrue.requirements.language.declarations import SIGNAL_TITLES, read_declarations
from holdtrue.requirements.language.formulas import Value, atoms
from holdtrue.requirements.language.lints import lint
from holdtrue.requirements.language.notation import respellings
from holdtrue.requirements.language.sheet import DEFAULTS, FirstStep, Requirement, Semantics, Sheet
from holdtrue.requirements.language.signals import Signal, signal_name
from holdtrue.requirements.language.tables import Entry, Table, table_in
from holdtrue.requirements.language.translate import Translator, Vocabulary
from holdtrue.tables import WHERE_REQUIRED, Conventions, Grid, read_grids

_TITLES = ("id", *DEFAULTS, "description", "assumption")
_IS_ASSUMED = {**WHERE_REQUIRED, "1": True, "x": True, "0": False, "": False}


def loaded(sheet: Sheet | str | os.PathLike[str]) -> Sheet:
    return sheet if isinstance(sheet, Sheet) else load(sheet)


def load(
    file: str | os.PathLike[str],
    *,
    semantics: Semantics = "default",
    cycle: str | timedelta | None = None,
    inputs: Iterable[str] = (),
    assume: Iterable[str] = (),
    signals: str | os.PathLike[str] | None = None,
    worksheet: str | None = None,
    encoding: str | None = None,
    first_step: FirstStep = "steady",
) -> Sheet:
    """Read a sheet of requirements, in CSV or xlsx, for `check` or a `Monitor`.

    The options are those of `holdtrue requirements check`.
    """
    _require_one_of("semantics", semantics, get_args(Semantics))
    _require_one_of("first_step", first_step, get_args(FirstStep))
    cycle_time, input_names = _cycle_time(cycle), list(map(signal_name, _strings(inputs)))
    said = Conventions(encoding=encoding)
    grids = read_grids(os.fspath(file), _TITLES, said)
    tables = _requirement_tables(grids, worksheet)
    others = [grid for grid in grids if all(grid is not table.grid for table in tables)]
    declared = read_declarations(_signal_tables(others) if signals is None else _signal_file(os.fspath(signals), said))
    names = declared.names.union(input_names)

    entries = [entry for table in tables for entry in _entries(table)]
    entries += [_assumed(number, text) for number, text in enumerate(_strings(assume), 1)]
    _refuse_duplicates(entries)
    parsed = [{title: _parse(cell, names) for title, cell in e.cells.items() if title in DEFAULTS} for e in entries]
    vocabulary = Vocabulary(declared.typed, (expression for cells in parsed for expression in cells.values()))
    rows = [_requirement(entry, cells, vocabulary, cycle_time) for entry, cells in zip(entries, parsed, strict=True)]

    used = _used_signals(rows, vocabulary)
    for name in input_names:
        if name not in used and name not in declared.names:
            raise UsageError(f"no formula reads the input {name!r}", None, name_hint(name, used, "signals"))
    sheet = Sheet(
        requirements=tuple(row for row in rows if not row.assumed),
        assumptions=tuple(row for row in rows if row.assumed),
        signals=used,
        inputs=frozenset(declared.inputs.union(input_names)) or None,
        semantics=semantics,
        first_step=first_step,
        cycle=cycle_time,
    )
    return replace(sheet, warnings=(*_passed_over(tables), *lint(sheet, names)))


def _require_one_of(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def _strings(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _cycle_time(cycle: str | timedelta | None) -> timedelta | None:
    length = parse_duration(cycle) if isinstance(cycle, str) else cycle
    if cycle is not None and not (isinstance(length, timedelta) and length > timedelta()):
        raise UsageError(f"the cycle must be a length of time above zero, not {cycle!r}", None, DURATION_HINT)
    return length


def _requirement_tables(grids: list[Grid], worksheet: str | None) -> list[Table]:
    place = Location(grids[0].file) if grids else None
    chosen = [grid for grid in grids if worksheet in (None, grid.title)]
    if worksheet is not None and not chosen:
        titles = [grid.title for grid in grids if grid.title]
        raise UsageError(f"there is no worksheet {worksheet!r}", place, name_hint(worksheet, titles, "worksheets"))
    tables = [table for grid in chosen if (table := table_in(grid, _TITLES)) and table.columns.keys() & DEFAULTS]
    if not tables:
        hint = f"a header row must name some of the columns id, {', '.join(DEFAULTS)} and description"
        raise SourceError("found no table of requirements", place, hint)
    # A legend or a list of signals may well hold one of the titles.
    return [table for table in tables if len(table.columns) > 1] or tables


def _signal_tables(grids: list[Grid]) -> list[Table]:
    return [table for grid in grids if (table := table_in(grid, SIGNAL_TITLES)) and "signal" in table.columns]


def _signal_file(path: str, said: Conventions) -> list[Table]:
    if tables := _signal_tables(read_grids(path, SIGNAL_TITLES, said)):
        return tables
    raise SourceError("found no table of signals", Location(path), "its columns are signal, type and direction")


def _entries(table: Table) -> Iterator[Entry]:
    table.refuse_misspellings(_TITLES)
    for entry in table.entries():
        if entry.cells.keys() & DEFAULTS:
            if "id" in table.columns and not entry.text("id"):
                raise entry.error("id", "the requirement has no id")
            yield entry


def _passed_over(tables: list[Table]) -> Iterator[str]:
    for table in tables:
        if table.unread:
            yield f"{table.grid.file}: these columns are not read: {', '.join(map(repr, table.unread))}"
        for entry in table.entries():
            if "id" in entry.cells and not entry.cells.keys() & DEFAULTS:
                yield f"{entry.location}: {entry.text('id')!r} has no formula, and is left out"


def _assumed(number: int, text: str) -> Entry:
    name, place = f"assume-{number}", Location("--assume")
    cells = {"id": name, "invariant": text, "assumption": "yes"}
    return Entry({title: Snippet(cell, place, name) for title, cell in cells.items()}, place, name)


def _id(entry: Entry) -> str:
    return " ".join(entry.text("id").split()) or entry.place


def _refuse_duplicates(entries: list[Entry]) -> None:
    first: dict[str, Entry] = {}
    for entry in entries:
        if (earlier := first.setdefault(_id(entry), entry)) is not entry:
            raise entry.error("id", f"duplicate id {_id(entry)!r}", f"it is also the id of {earlier.place}")


def _parse(cell: Snippet, declared: set[str]) -> Expression:
    return parse_expression(cell, respellings(cell.text, declared))


def _requirement(
    entry: Entry, cells: dict[str, Expression], vocabulary: Vocabulary, cycle: timedelta | None
) -> Requirement:
    if (mark := entry.text("assumption").lower()) not in _IS_ASSUMED:
        raise entry.error("assumption", "write yes for an assumption, and no or nothing for a requirement")
    formulas = {title: Translator(cell, vocabulary, cycle).formula(cell.tree) for title, cell in cells.items()}
    return Requirement(
        id=_id(entry),
        **{**DEFAULTS, **formulas},
        description=entry.text("description"),
        written={
            title: entry.text(title) for title, default in DEFAULTS.items() if formulas.get(title, default) != default
        },
        location=entry.location,
        assumed=_IS_ASSUMED[mark],
    )


def _used_signals(rows: list[Requirement], vocabulary: Vocabulary) -> dict[str, Signal]:
    constants: defaultdict[str, list[Value]] = defaultdict(list)
    for atom in atoms(*(formula for row in rows for formula in row.formulas)):
        constants[atom.signal].append(atom.constant)
    return {name: vocabulary.signals[name].compared_with(values) for name, values in constants.items()}
