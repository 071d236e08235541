"""A worker's share of the survey: what one part of a source holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from holdtrue.core import CompileMode, DataError, Workers, should_compile
from holdtrue.rules.engine.skipped import SkippedRecord
from holdtrue.tables import (
    EARLIEST,
    Array,
    BadRecord,
    Batch,
    ColumnStatistics,
    Inference,
    Part,
    PartReader,
    Request,
    Schema,
    SharedFile,
    field_of,
    to_micros,
)

_TIMES_PER_BATCH = 16
UNPLACED = EARLIEST - 1  # the time of a bad record at the top of a part, until the part before is known


@dataclass(frozen=True)
class Reading:
    """How to read a source."""

    schema: Schema
    request: Request
    files: Sequence[SharedFile]
    jobs: int
    stops: bool = False  # at the first bad record
    types: Inference | None = None  # what other parts have shown

    def reader(self, on_bad: Callable[[BadRecord], None] = lambda _: None) -> PartReader:
        reader = PartReader(self.schema, self.request, on_bad, self.files)
        if self.types:
            reader.inference.widen(self.types)
        return reader


def settled_mode(mode: CompileMode, *, large: bool) -> CompileMode:
    """A worker sees too little of the data to tell whether it is `large`."""
    return "always" if should_compile(mode, large=large) else mode


@dataclass
class Seen:
    part: Part
    statistics: ColumnStatistics
    types: Inference
    rows: int = 0  # with the bad ones
    lines: int = 0
    bad: list[BadRecord] = field(default_factory=list)
    skipped: list[SkippedRecord] = field(default_factory=list)  # the same records, for the engine
    header: bytes = b""  # the text of the first bad record starts with it
    samples: list[Array] = field(default_factory=list)  # of each batch's times, with its earliest and latest
    in_order: bool = True
    near_repeated_hour: bool = False
    skipped_hours: dict[str, str] = field(default_factory=dict)
    error: DataError | None = None

    def place_bad(self, time_field: str | None, batch: Batch | None) -> None:
        """One whose time cannot be read is taken to be as old as the record before it."""
        for record in self.bad[len(self.skipped) :]:
            nearest = int(self.samples[-1][-1]) if self.samples else UNPLACED
            if batch and batch.times is not None and (before := int(batch.numbers.searchsorted(record.row))):
                nearest = int(batch.times[before - 1])
            time = field_of(record.record, time_field or "")
            placed = to_micros(time) if isinstance(time, datetime) else nearest
            self.skipped.append(SkippedRecord(record.row, placed, record.record))

    def note_times(self, times: Array) -> None:
        in_order = bool((times[1:] >= times[:-1]).all())
        self.in_order &= in_order and not (self.samples and self.samples[-1][-1] > times[0])
        chosen = np.linspace(0, len(times) - 1, _TIMES_PER_BATCH).round().astype(np.int64)
        self.samples.append((times if in_order else np.sort(times))[chosen])


class _Stop(Exception):
    pass


def look_at(reading: Reading, part: Part) -> Seen:
    def on_bad(record: BadRecord) -> None:
        seen.bad.append(record)
        if reading.stops:
            raise _Stop

    reader = reading.reader(on_bad)
    seen = Seen(part, reader.statistics, reader.inference)
    try:
        with suppress(_Stop), closing(Workers(reading.jobs)) as workers, closing(reader.read(part, workers)) as batches:
            for batch in batches:
                seen.place_bad(reading.schema.time, batch)
                if batch.times is not None:
                    seen.note_times(batch.times)
    except DataError as error:
        seen.error = error
    seen.place_bad(reading.schema.time, None)
    seen.rows, seen.lines, seen.header = reader.numbered - part.rows_before, reader.line_count, reader.bad_header
    seen.near_repeated_hour, seen.skipped_hours = reader.near_repeated_hour, reader.skipped_hours
    return seen
