"""`holdtrue requirements monitor` on a feed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from holdtrue.core._errors import DataError
from holdtrue.core._finding import Finding, Location
from holdtrue.core._hints import name_hint
from holdtrue.core._workers import Workers
from holdtrue.requirements._language.sheet import Sheet
from holdtrue.requirements._traces.recording import signal_reader, signal_values
from holdtrue.requirements._traces.stepwise import Monitor
from holdtrue.tables._conventions import Conventions
from holdtrue.tables._feeds.decoding import OnePiece
from holdtrue.tables._feeds.table import LiveTable
from holdtrue.tables._piece import Piece

_Cycle: TypeAlias = tuple[dict[str, Any], Location]


def monitor_feed(sheet: Sheet, table: LiveTable, said: Conventions, limit: int | None) -> Iterator[Finding]:
    monitor, reader, workers = Monitor(sheet), signal_reader(sheet, said), Workers(1)

    def cycles_of(piece: Piece, origin: str, _first_row: int) -> list[_Cycle]:
        for name in sheet.signals.keys() - piece.columns.keys() if piece.header else ():
            raise DataError(
                f"the trace has no column {name!r}", Location(origin), name_hint(name, piece.header or (), "columns")
            )
        restore = reader.checkpoint()
        try:
            batches = list(reader.batches([OnePiece(piece)], workers, once=True))
            columns = [signal_values(b, signal).tolist() for b in batches for signal in sheet.signals.values()]
        except DataError:
            restore()
            raise
        lines = [None] * piece.size if piece.lines is None else (piece.lines + 1).tolist()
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
