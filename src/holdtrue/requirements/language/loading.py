"""From files and options to a `Sheet`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from fnmatch import fnmatchcase
from typing import get_args

from holdtrue.core import Location, UsageError, name_hint
from holdtrue.expr import DURATION_HINT, Snippet, parse_duration
from holdtrue.requirements.language.declarations import Declarations
from holdtrue.requirements.language.lints import lint
from holdtrue.requirements.language.rows import Rows, id_of
from holdtrue.requirements.language.sheet import FirstStep, Semantics, Sheet
from holdtrue.requirements.language.signals import in_one_trace, signal_name
from holdtrue.requirements.language.spreadsheets import read_signal_file, read_spreadsheet
from holdtrue.requirements.language.tables import Entry
from holdtrue.tables import Conventions

_Components = Mapping[str, tuple[list[Entry], Declarations]]


def loaded(sheet: Sheet | str | os.PathLike[str]) -> Sheet:
    return sheet if isinstance(sheet, Sheet) else load(sheet)


def load(
    file: str | os.PathLike[str],
    *,
    semantics: Semantics = "default",
    cycle: str | timedelta | None = None,
    inputs: Iterable[str] = (),
    assume: Iterable[str] = (),
    define: Iterable[str] = (),
    skip: Iterable[str] = (),
    signals: str | os.PathLike[str] | None = None,
    worksheet: str | None = None,
    component: str | None = None,
    encoding: str | None = None,
    first_step: FirstStep = "steady",
) -> Sheet:
    """Read a sheet of requirements in CSV or xlsx, or FRET's export in JSON, for `check` or a `Monitor`.

    The options are those of `holdtrue requirements check`.
    """
    _require_one_of("semantics", semantics, get_args(Semantics))
    _require_one_of("first_step", first_step, get_args(FirstStep))
    empty = Sheet((), (), {}, None, semantics, first_step, _cycle_time(cycle))
    path, said, warnings = os.fspath(file), Conventions(encoding=encoding), list[str]()
    if is_export := path.lower().endswith(".json"):
        components = _export(path, component, empty, worksheet)
    elif component is not None:
        raise UsageError("only an export of FRET has components", Location(path))
    else:
        entries, declared, warnings = read_spreadsheet(path, worksheet, said, with_signals=signals is None)
        components = {"": (entries, declared)}

    given = Declarations() if signals is None else read_signal_file(os.fspath(signals), said)
    for text in _strings(define):
        given.define_by_option(text)
    known = given.names.union(*(declared.names for _, declared in components.values()))
    input_names = list(map(signal_name, _strings(inputs)))
    given.names.update(input_names)
    given.inputs.update(input_names)
    assumed = [_assumed(number, text) for number, text in enumerate(_strings(assume), 1)]
    sheets = {
        name: _sheet([*entries, *assumed], given.over(declared), empty, is_export=is_export)
        for name, (entries, declared) in _without(components, _strings(skip)).items()
    }
    sheet = _joined(sheets) if len(sheets) > 1 else next(iter(sheets.values()))
    for name in input_names:
        if name not in sheet.signals and name not in known:
            raise UsageError(f"no formula reads the input {name!r}", None, name_hint(name, sheet.signals, "signals"))
    return replace(sheet, warnings=(*warnings, *sheet.warnings))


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


def _export(path: str, component: str | None, options: Sheet, worksheet: str | None) -> _Components:
    from holdtrue.requirements.language.fret import read_export

    if (options.semantics, options.first_step, worksheet) != ("default", "steady", None):
        raise UsageError("an export of FRET takes no --semantics, --first-step or --worksheet", Location(path))
    components = read_export(path)
    if component is not None and component not in components:
        hint = name_hint(component, components, "components")
        raise UsageError(f"there is no component {component!r}", Location(path), hint)
    return components if component is None else {component: components[component]}


def _without(components: _Components, patterns: list[str]) -> _Components:
    ids, skipped = [id_of(entry) for entries, _ in components.values() for entry in entries], set[str]()
    for pattern in patterns:
        if not (matching := [name for name in ids if name == pattern or fnmatchcase(name, pattern)]):
            raise UsageError(f"there is no requirement {pattern!r} to skip", None, name_hint(pattern, ids, "ids"))
        skipped.update(matching)
    kept = {
        name: ([entry for entry in entries if id_of(entry) not in skipped], declared)
        for name, (entries, declared) in components.items()
    }
    return {name: each for name, each in kept.items() if each[0]} or {"": ([], Declarations())}


def _assumed(number: int, text: str) -> Entry:
    name, place = f"assume-{number}", Location("--assume")
    cells = {"id": name, "invariant": text, "assumption": "yes"}
    return Entry({title: Snippet(cell, place, name) for title, cell in cells.items()}, place, name)


def _sheet(entries: list[Entry], declared: Declarations, empty: Sheet, *, is_export: bool) -> Sheet:
    first: dict[str, Entry] = {}
    for entry in entries:
        if (earlier := first.setdefault(id_of(entry), entry)) is not entry:
            raise entry.error("id", f"duplicate id {id_of(entry)!r}", f"it is also the id of {earlier.place}")
    read = Rows(entries, declared, empty.semantics, empty.first_step, empty.cycle, is_typed=not is_export)
    signals, inputs = read.signals(read.rows), frozenset(declared.inputs) or None
    warnings = list(read.vocabulary.warnings)
    if is_export:
        unmapped = sorted(signals.keys() - declared.inputs - declared.outputs - declared.definitions.keys())
        inputs = frozenset(declared.inputs) if declared.inputs or not unmapped else None
        if unmapped and inputs is not None:
            warnings.append(f"these variables have no role in the export, and count as outputs: {', '.join(unmapped)}")
    sheet = replace(
        empty,
        requirements=tuple(row for row in read.rows if not row.assumed),
        assumptions=tuple(row for row in read.rows if row.assumed),
        signals=signals,
        inputs=inputs,
    )
    return replace(sheet, warnings=(*warnings, *lint(sheet, declared.names)))


def _joined(sheets: Mapping[str, Sheet]) -> Sheet:
    parts = list(sheets.values())
    declared = [sheet.inputs for sheet in parts if sheet.inputs is not None]
    return replace(
        parts[0],
        requirements=tuple(row for sheet in parts for row in sheet.requirements),
        assumptions=tuple({row.id: row for sheet in parts for row in sheet.assumptions}.values()),
        signals=in_one_trace(signal for sheet in parts for signal in sheet.signals.values()),
        inputs=frozenset().union(*declared) if declared else None,
        warnings=tuple(dict.fromkeys(warning for sheet in parts for warning in sheet.warnings)),
        components=sheets,
    )
