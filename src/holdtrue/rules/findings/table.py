"""Violations as a flat table."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from holdtrue.core import Finding, encodable


def violation_table(violations: Sequence[Finding]) -> Any:
    columns = {
        "rule": pa.array([finding.subjects[0] for finding in violations], pa.string()),
        "time": pa.array([finding.evidence["time"] for finding in violations], pa.timestamp("us", "UTC")),
        "message": pa.array([finding.message for finding in violations], pa.string()),
    }
    rows = list(map(_bound_cells, violations))
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [row.get(name) for row in rows]
        try:
            columns[name] = pa.array(cells)
        except (pa.ArrowException, OverflowError, UnicodeError):  # the field's type differs between records
            columns[name] = pa.array([None if cell is None else encodable(str(cell)) for cell in cells], pa.string())
    return pa.table(columns)


def _bound_cells(finding: Finding) -> dict[str, Any]:
    cells = {}
    for variable, binding in finding.evidence["bindings"].items():
        cells[f"{variable}.row"] = binding["row"]
        for name, cell in binding["record"].items():
            cells[f"{variable}.record.row" if name == "row" else f"{variable}.{name}"] = cell
    return cells
