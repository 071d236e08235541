"""`holdtrue requirements monitor` on a feed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from holdtrue.core import DataError, Finding, Workers, replace
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.requirements.traces.blockwise import BlockwiseMonitor
from holdtrue.requirements.traces.layout import Layout, TraceOptions, cell_of, layout_of
from holdtrue.requirements.traces.reading import TraceReader
from holdtrue.requirements.traces.records import Records
from holdtrue.requirements.traces.stepwise import StepwiseMonitor
from holdtrue.requirements.traces.waves import Wave
from holdtrue.tables import Clock, LiveTable, OneBatch, RawBatch, Request, column_of


def monitor_feed(
    sheet: Sheet, table: LiveTable, options: TraceOptions, limit: int | None, *, require_triggers: bool = False
) -> Iterator[Finding]:
    feed, listed = _Feed(sheet, options), Counter[tuple[str, ...]]()
    by_cycle: StepwiseMonitor | None = None
    by_time: BlockwiseMonitor | None = None
    for blocks in table.read(Request(options.likely_columns(sheet), False, Clock(), "never", options.said), feed.read):
        for records in blocks:
            if records.times is None:  # a few rows are quicker one by one
                by_cycle = by_cycle or StepwiseMonitor(feed.sheet)
                for finding in _row_by_row(by_cycle, records):
                    listed[finding.subjects] += 1
                    yield from [finding] if limit is None or listed[finding.subjects] <= limit else ()
            else:
                by_time = by_time or BlockwiseMonitor(feed.sheet, is_timed=True, has_dates=feed.has_dates, limit=limit)
                yield from by_time.feed(records)
    if by_cycle:
        yield from by_cycle.status(require_triggers=require_triggers)
    else:
        by_time = by_time or BlockwiseMonitor(sheet, is_timed=True)
        yield from by_time.finish()
        yield from by_time.status((), feed.unreliable, require_triggers=require_triggers)


def _row_by_row(monitor: StepwiseMonitor, records: Records) -> Iterator[Finding]:
    positions = np.arange(len(records.rows))
    columns = [Wave(*own).at(positions).tolist() for own in records.values.values()]
    for position, *cells in zip(positions.tolist(), *columns, strict=True):
        for finding in monitor.step(dict(zip(records.values, cells, strict=True))):
            yield replace(finding, location=records.location(position))


class _Feed:
    """Reads the batches of a feed, whose first good message shows the layout of all."""

    def __init__(self, sheet: Sheet, options: TraceOptions) -> None:
        self.sheet, self._options, self._workers = sheet, options, Workers(1)
        self._known: tuple[Layout, TraceReader] | None = None
        self._latest: int | None = None
        self.has_dates = True
        self.unreliable: dict[str, int] = {}

    def read(self, raw: RawBatch, origin: str, _first_row: int) -> list[Records]:
        if not raw.size:
            layout_of(raw, self.sheet, self._options, origin)
            return []
        layout, reader = self._known or self._first_look(raw, origin)
        restore, reader.file = reader.reader.checkpoint(), origin
        try:
            blocks = list(reader.records([OneBatch(_with_columns(raw, layout))], self._workers))
            for records in blocks:
                self._require_order(records)
        except DataError:
            restore()
            raise
        if not self._known:
            self.sheet = self.sheet.given(layout.calls)
        self._known, self.has_dates, self.unreliable = (layout, reader), layout.has_dates, reader.unreliable
        return blocks

    def _first_look(self, raw: RawBatch, origin: str) -> tuple[Layout, TraceReader]:
        layout = layout_of(raw, self.sheet, self._options, origin)
        sheet = self.sheet.given(layout.calls)
        return layout, TraceReader(sheet, layout, self._options.said, origin, untyped=raw.untyped, is_feed=True)

    def _require_order(self, records: Records) -> None:
        if records.times is not None:
            if (np.diff(records.times, prepend=records.times[0] if self._latest is None else self._latest) < 0).any():
                raise DataError("it is late: its time is before that of an earlier row")
            self._latest = int(records.times[-1])


def _with_columns(raw: RawBatch, layout: Layout) -> RawBatch:
    """The feed was opened before the layout was known, and so may not have been asked for its columns."""
    if not (missing := [name for name in layout.columns if name not in raw.columns]):
        return raw
    records = raw.stored.decode()

    def cell(record: dict[str, Any], name: str) -> Any:
        parts = [cell_of(record, part) for part in ([name] if name in record else name.split("+"))]
        return parts[0] if len(parts) == 1 else None if None in parts else " ".join(map(str, parts))

    added = {name: column_of([cell(record, name) for record in records]) for name in missing}
    return replace(raw, columns={**raw.columns, **added})
