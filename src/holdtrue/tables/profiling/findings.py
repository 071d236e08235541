"""A profile as findings: one for each column and for the first bad records, and last a summary."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from holdtrue.core import Finding, Location
from holdtrue.tables.bytes.csv_records import ONE_COLUMN
from holdtrue.tables.columns.column import Kind
from holdtrue.tables.profiling.profile import ColumnProfile, Profile
from holdtrue.tables.values.numbers import MARKS

_TYPE_NAMES = {Kind.TEXT: "str", Kind.OBJECT: "mixed"}


def profile_findings(profile: Profile) -> Iterator[Finding]:
    place = Location(profile.file, profile.layout.header_line)
    for column in profile.columns.values():
        evidence = _column(column)
        yield Finding("column", (column.name,), f"{evidence['type']}, {column.missing:,} missing", place, evidence)
    for record in profile.first_bad:
        yield Finding("bad_record", (), record.reason, record.location, {"row": record.row})
    is_clear = not (profile.bad or any(column.ambiguity for column in profile.columns.values()))
    evidence = {
        "verdict": "holds" if is_clear else "unknown",
        **_layout(profile),
        "records": profile.records,
        "bad_records": profile.bad,
        "time": _time(profile),
        "warnings": profile.warnings,
    }
    message = f"{profile.records:,} records in {len(profile.columns):,} columns"
    yield Finding("summary", (), message, Location(profile.file), evidence)


def _column(column: ColumnProfile) -> dict[str, Any]:
    return {
        "type": "unknown" if column.ambiguity else _TYPE_NAMES.get(column.kind, column.kind.value),
        "missing": column.missing,
        "lowest": column.lowest,
        "highest": column.highest,
        "example": column.example,
        "decimal": column.style if column.style in MARKS else None,
        "date_order": None if column.style in MARKS else column.style,
    }


def _layout(profile: Profile) -> dict[str, Any]:
    layout = profile.layout
    is_text, separator = layout.format in ("csv", "jsonl", "json"), layout.dialect.separator
    return {
        "format": layout.format,
        "encoding": layout.encoding.replace("cp12", "windows-12") if is_text else None,
        "line_end": layout.line_end if is_text else None,
        "separator": separator if layout.format == "csv" and separator != ONE_COLUMN else None,
        "header_row": layout.header_line,
        "worksheet": layout.worksheet,
        "worksheets": profile.worksheets,
    }


def _time(profile: Profile) -> dict[str, Any] | None:
    if profile.schema.time is None:
        return None
    column = profile.columns[profile.schema.time]
    return {
        "column": column.name,
        "unit": profile.schema.clock.unit,
        "first": column.lowest,
        "last": column.highest,
        "in_order": profile.longest_gap is not None,
    }
