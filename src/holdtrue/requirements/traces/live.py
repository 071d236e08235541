"""`holdtrue requirements monitor` on a feed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from holdtrue.core import DataError, Finding, Location, Workers, name_hint
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.requirements.traces.recording import signal_reader, signal_values
from holdtrue.requirements.traces.stepwise import Monitor
from holdtrue.tables import Conventions, LiveTable, OneBatch, RawBatch

_Cycle: TypeAlias = tuple[dict[str, Any], Location]


def monitor_feed(sheet: Sheet, table: LiveTable, said: Conventions, limit: int | None) -> Iterator[Finding]:
    monitor, reader, workers = Monitor(sheet), signal_reader(sheet, said), Workers(1)

    def cycles_of(raw: RawBatch, origin: str, _first_row: int) -> list[_Cycle]:
        for name in sheet.signals.keys() - raw.columns.keys() if raw.header else ():
            raise DataError(
                f"the trace has no column {name!r}", Location(origin), name_hint(name, raw.header or (), "columns")
            )
        restore = reader.checkpoint()
        try:
            batches = list(reader.batches([OneBatch(raw)], workers, once=True))
            columns = [signal_values(b, signal).tolist() for b in batches for signal in sheet.signals.values()]
        except DataError:
            restore()
            raise
        lines = [None] * raw.size if raw.lines is None else (raw.lines + 1).tolist()
        rows = zip(lines, *columns, strict=True)
        return [(dict(zip(sheet.signals, cells, strict=True)), Location(origin, line)) for line, *cells in rows]

    listed = Counter[tuple[str, ...]]()
    for cycles in table.read(reader.request, cycles_of):
        for values, place in cycles:
            for finding in monitor.step(values):
                listed[finding.subjects] += 1
                if limit is None or listed[finding.subjects] <= limit:
                    yield replace(finding, location=place)
    yield from monitor.status()
