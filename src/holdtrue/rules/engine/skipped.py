"""Records that were skipped as bad must not make others look wrong.

Such a record might have answered a search, changed an aggregate, or been the one before. So the links are held back
that it could bear on, as far as its place and the fields that could be read show.
"""

from __future__ import annotations

from bisect import bisect_right, insort
from collections.abc import Mapping
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct, field

from holdtrue.rules.engine.lanes import Lane
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.codes import code_of, paired
from holdtrue.rules.kernels.routines import FOREVER, ROWS, TIME
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Field, Step, Term, Variable, any_row
from holdtrue.rules.plan.nodes import Key, Scan
from holdtrue.tables import ABSENT, Array, field_of

_Code: TypeAlias = tuple[int, int] | None  # None stands for any key


class SkippedRecord(Struct, frozen=True):
    number: int
    time: int  # its own, or that of a record beside it
    fields: Mapping[str, object]


class Skipped(Struct, eq=False):
    records: dict[Source, list[SkippedRecord]] = field(default_factory=dict)
    _sorted: dict[object, tuple[int, dict[_Code, list[int]]]] = field(default_factory=dict)

    def doubts(self, lane: Lane, earlier: Mapping[tuple[Variable, tuple[Step, ...]], Cells], links: Array) -> Array:
        doubted: Array = np.zeros(len(links), bool)
        for scan in lane.branch.gate_scans():
            if scan.variable.source.declared in self.records and scan.variable.source.role in ("rows", "whole"):
                doubted |= self._of_scan(lane, scan, links)
        for (variable, steps), cells in earlier.items():
            if variable.source.declared in self.records:
                doubted |= self._between(lane, variable, steps[0], cells, links)
        return doubted

    def _by_key(self, source: Source, parts: tuple[Term, ...], attribute: str) -> dict[_Code, list[int]]:
        """The times or the numbers of the skipped records, ascending."""
        records = self.records[source.declared]
        done, by_key = self._sorted.get((source, parts, attribute), (0, {}))
        for record in records[done:]:
            values = [
                field_of(record.fields, p.name) if isinstance(p, Field) and not p.steps else ABSENT for p in parts
            ]
            code = reduce(paired, map(code_of, values)) if parts and ABSENT not in values else None
            insort(by_key.setdefault(code, []), getattr(record, attribute))
        self._sorted[source, parts, attribute] = len(records), by_key
        return by_key

    def _of_scan(self, lane: Lane, scan: Scan, links: Array) -> Any:
        match, variables = scan.equal, list(lane.branch.views)
        match = match if match and match.variable in variables else None
        times = self._by_key(scan.variable.source, match.own.parts if match else (), "time")
        codes: list[_Code] = [None] * len(links)
        if match:
            store = lane.state.store(match.view)
            ids = store.ids(match.other).array[links[:, ROWS + variables.index(match.variable)]].tolist()
            known = store.dictionary_of(match.other).codes.view
            codes = [(known[2 * each], known[2 * each + 1]) if each >= 0 else (0, 0) for each in ids]
        ends = links[:, TIME].tolist() if scan.view.timed else [FOREVER] * len(links)
        reach = scan.variable.window.extent.reach or 4 * FOREVER
        return [_has(times, code, end - reach, end) for code, end in zip(codes, ends, strict=True)]

    def _between(self, lane: Lane, variable: Variable, step: Step, earlier: Cells, links: Array) -> Any:
        column, row = ROWS + list(lane.branch.views).index(variable), any_row(variable.source)
        store, key = lane.stores[column - ROWS], Key(variable.source, tuple(Field(row, name) for name in step.per))
        numbers, own = self._by_key(variable.source, key.parts, "number"), store.numbers.values.array[links[:, column]]
        before = earlier.values.array[links[:, column]]
        first, last = (
            (0 * own, 0 * own + FOREVER) if step.order_by else (np.minimum(before, own), np.maximum(before, own))
        )
        records = store.inbox.archive.rows(own)
        values = ([field_of(records[number].record, name) for name in step.per] for number in own.tolist())
        codes = (reduce(paired, map(code_of, each)) if each else None for each in values)
        return [_has(numbers, *each) for each in zip(codes, first.tolist(), last.tolist(), strict=True)]


def _has(by_key: Mapping[_Code, list[int]], code: _Code, after: int, up_to: int) -> bool:
    return any(
        bisect_right(each, after) < bisect_right(each, up_to) for each in (by_key.get(code, []), by_key.get(None, []))
    )
