"""Violations as a flat table."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa

from holdtrue.core import Finding, FindingColumns, Found, Page, encodable, severity
from holdtrue.tables import Kind, Phrases, Values

_FIRST = pa.schema([("rule", pa.string()), ("time", pa.timestamp("us", "UTC")), ("message", pa.string())])


def violation_table(violations: Iterable[Found], rules: Sequence[Mapping[str, Any]]) -> Any:
    """`rules` are the summary's. There is a column `severity` or `tags` if the options of one of them call for it."""
    is_graded = any(rule["severity"] != "error" or "allowance" in rule for rule in rules)
    tags = {rule["name"]: ", ".join(rule["tags"]) for rule in rules if rule["tags"]}

    def cells(finding: Finding) -> dict[str, Any]:
        own = {"rule": finding.subjects[0], "time": finding.evidence["time"], "message": finding.message}
        own |= {"severity": "tolerated" if "tolerated" in finding.evidence else severity(finding)} if is_graded else {}
        return own | ({"tags": tags.get(finding.subjects[0])} if tags else {}) | _evidence_cells(finding.evidence)

    def of_page(page: Page) -> Any:
        parts = sorted(page.parts, key=lambda part: not isinstance(part[0], FindingColumns))
        bulk = [_of_columns(cells(part), part.size) for part, _ in parts if isinstance(part, FindingColumns)]
        table = stacked([*bulk, table_of([cells(part) for part, _ in parts[len(bulk) :]])])
        return table.take(np.concatenate([ranks for _, ranks in parts]).argsort()) if len(parts) > 1 else table

    tables = [_FIRST.empty_table()]
    for _, run in groupby(violations, type):
        found = list(run)
        tables += map(of_page, found) if isinstance(found[0], Page) else [table_of(list(map(cells, found)))]  # type: ignore[arg-type]
    return stacked(tables)


def _evidence_cells(evidence: Mapping[str, Any]) -> dict[str, Any]:
    cells = {f"keys.{name}": value for name, value in evidence.get("keys", {}).items()}
    for variable, binding in (evidence["bindings"] | evidence.get("previous", {})).items():
        cells[f"{variable}.row"] = binding["row"]
        for name, cell in binding["record"].items():
            cells[f"{variable}.record.row" if name == "row" else f"{variable}.{name}"] = cell
    for each in evidence.get("aggregates", ()):
        cells[f"{each['text']}.value"], cells[f"{each['text']}.count"] = each["value"], each["count"]
    return cells


def table_of(rows: Sequence[Mapping[str, Any]]) -> Any:
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: _array([row.get(name) for row in rows]) for name in names})


def _of_columns(cells: Mapping[str, Any], size: int) -> Any:
    def array(cell: Any) -> Any:
        if isinstance(cell, Values) and cell.column.kind in (Kind.OBJECT, Kind.NUMBER):
            return _array(cell.tolist())
        if not isinstance(cell, Values | Phrases):
            return pa.repeat(cell, size)
        found = (cell.column if isinstance(cell, Values) else cell.whole()).to_arrow()
        return found.cast(pa.string()) if found.type == pa.large_string() else found

    return pa.table({name: array(cell) for name, cell in cells.items()})


def _array(cells: list[Any]) -> Any:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError, UnicodeError):  # the field's type differs between records
        return pa.array([None if cell is None else encodable(str(cell)) for cell in cells], pa.string())


def stacked(tables: Sequence[Any]) -> Any:
    """One below the other. A column becomes text if no other type holds all its values."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.schema.names):
        parts = [t.select([name]) if name in t.schema.names else pa.table({name: pa.nulls(len(t))}) for t in tables]
        try:
            columns[name] = pa.concat_tables(parts, promote_options="permissive")[0]
        except pa.ArrowException:
            columns[name] = _array([cell for part in parts for cell in part[0].to_pylist()])
    return pa.table(columns)
