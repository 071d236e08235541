"""`holdtrue requirements monitor` on a file."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from typing import Any

from holdtrue.core import Finding, Workers, available_cores
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.requirements.traces.blockwise import BlockwiseMonitor, Excerpt
from holdtrue.requirements.traces.layout import Layout, TraceOptions, layout_of
from holdtrue.requirements.traces.ordering import in_time_order
from holdtrue.requirements.traces.reading import TraceReader
from holdtrue.requirements.traces.records import Records, in_large_blocks
from holdtrue.tables import Clock, Input, Request, kept_on_disk

_MOST_EXCERPTS = 100  # for each requirement


def monitor_file(
    sheet: Sheet,
    path: str,
    options: TraceOptions | None = None,
    *,
    limit: int | None = None,
    require_triggers: bool = False,
    excerpts: dict[Any, Excerpt] | None = None,
) -> Iterator[Finding]:
    """List at most `limit` violations of each requirement, and count all. `excerpts` gets the signals around them."""
    options = options or TraceOptions()
    with kept_on_disk(path) as inputs, closing(Workers(available_cores())) as workers:
        layout, untyped = _first_look(inputs, sheet, options)
        sheet = sheet.given(layout.calls)
        name = inputs[0].file if len(inputs) == 1 else None
        reader = TraceReader(sheet, layout, options.said, name or path, untyped=untyped)

        def batches() -> Iterator[Records]:
            yield from reader.records(inputs, workers)
            reader.require_all_signals()

        monitor = None
        for block in (in_time_order if layout.time else in_large_blocks)(batches()):
            monitor = monitor or BlockwiseMonitor(
                sheet,
                is_timed=bool(layout.time),
                has_dates=layout.has_dates,
                limit=limit,
                excerpts=_MOST_EXCERPTS * (excerpts is not None),
            )
            yield from monitor.feed(block)
    monitor = monitor or BlockwiseMonitor(sheet, is_timed=True)
    yield from monitor.finish()
    if excerpts is not None:
        excerpts |= monitor.excerpts
    yield from monitor.status(
        tuple(reader.reader.statistics.losses), reader.unreliable, require_triggers=require_triggers
    )


def _first_look(inputs: list[Input], sheet: Sheet, options: TraceOptions) -> tuple[Layout, bool]:
    request = Request(options.likely_columns(sheet), False, Clock(), "auto", options.said)
    for source in inputs:
        with closing(task() for task in source.raw_batches(request)) as batches:
            for raw in batches:
                layout = layout_of(raw, sheet, options, source.file or "the trace")
                if raw.size:
                    return layout, raw.untyped
    return Layout(), True
