"""One source's inputs, as numbered batches of typed columns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from copy import deepcopy
from datetime import UTC, datetime
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from holdtrue.core import DataError, Location, Workers, name_hint, replace
from holdtrue.tables.columns.column import Column, Kind, from_micros, missing_column
from holdtrue.tables.columns.fields import ABSENT, TIME_PARTS
from holdtrue.tables.columns.text import Array
from holdtrue.tables.formats.frames import StoredRecords
from holdtrue.tables.formats.inputs import with_lakes
from holdtrue.tables.formats.raw_batch import Input, RawBatch, RawBatchTask, Request, as_array
from holdtrue.tables.reading.batch import Batch, Chunk
from holdtrue.tables.reading.dialects import Styles
from holdtrue.tables.reading.partitions import by_file, with_partitions
from holdtrue.tables.reading.schema import Inference, Schema, TypedBatch, Typing, type_batch
from holdtrue.tables.reading.statistics import ColumnStatistics
from holdtrue.tables.reading.time_checks import MergedTimes, first_time_warnings
from holdtrue.tables.values.clock_changes import ClockChanges
from holdtrue.tables.values.convert import SOME_NUMBER, Misfit, composed
from holdtrue.tables.values.date_and_time import parts_of
from holdtrue.tables.values.times import CUT_TO_MICROSECONDS, stray_number, time_part


class BadRecord(Struct, frozen=True):
    reason: str
    row: int
    location: Location | None
    text: bytes
    record: Mapping[str, Any] = field(default_factory=dict)  # the fields that could be read, with their types


class Reader:
    """`on_bad` hears of each record that is left out, in order, and may raise to stop the reading.

    `surveyed` is a reader that has been through the same inputs, and so knows their final types.
    """

    def __init__(
        self, schema: Schema, request: Request, on_bad: Callable[[BadRecord], None], surveyed: Reader | None = None
    ) -> None:
        conventions = schema.conventions.over(request.conventions)
        self._schema = schema = replace(schema, conventions=conventions)
        self.asked = request
        self._fields: Collection[str] = request.fields
        # `due.year` is a nested field, or a part of the time in `due`: only the data can tell.
        self._time_parts = [n for n in request.fields if "." in n and n.rpartition(".")[2] in TIME_PARTS]
        wanted = [*schema.types, *request.fields, *(name.rpartition(".")[0] for name in self._time_parts)]
        wanted += parts_of(schema.time)
        self.request = replace(
            request,
            fields=list(dict.fromkeys(wanted)),
            conventions=conventions,
            gaps_allowed=schema.time is None,
            takes_parsed=not (conventions.missing or schema.clock.format),
        )
        self.on_bad = on_bad
        self.numbered = 0
        self._last_header = ""
        self.inference: Inference = Inference(
            schema, surveyed.inference.kinds if surveyed else {}, Styles(self.request)
        )
        self.clock_changes: dict[str, ClockChanges] = {}
        self._merged_times = MergedTimes(schema.time, set(request.fields) - schema.in_microseconds)
        self.other_inputs: Sequence[Input] = ()  # of the same source: they may settle a doubt, but others read them
        self.earliest_allowed: int | None = None  # a record before this time is late
        self.statistics = ColumnStatistics()
        if surveyed:
            # A CSV column's earlier guesses say nothing of its final kind.
            kinds = {name: kind for name, kind in surveyed.statistics.kinds.items() if name not in self.inference.kinds}
            self.statistics = ColumnStatistics(kinds=kinds, why_text=surveyed.statistics.why_text)
            self._merged_times.keeps_all = surveyed._merged_times.keeps_all

    def checkpoint(self) -> Callable[[], None]:
        """Return a function that makes the reader forget what it reads from now on."""
        numbered, statistics, csv_kinds = self.numbered, self.statistics.copy(), self.inference.kinds.copy()
        styles, clock_changes = self.inference.styles.copy(), deepcopy(self.clock_changes)
        currencies, merged_times = self.inference.currencies.copy(), replace(self._merged_times)

        def restore() -> None:
            self.inference.styles, self.clock_changes = styles, clock_changes
            self.inference.currencies, self._merged_times = currencies, merged_times
            self.numbered, self.statistics, self.inference.kinds = numbered, statistics, csv_kinds

        return restore

    def batches(self, inputs: Iterable[Input], workers: Workers, *, once: bool) -> Generator[Batch, None, None]:
        """Rows are in the order of the input. If they can be read only `once`, types are never revised."""
        inputs = list(with_lakes(inputs))
        for source in inputs:
            self.inference.styles.begin(source, [*inputs, *self.other_inputs], goes_on=once and source.file is None)
            first_line = 1
            tasks = (partial(self._typed, task) for task in source.raw_batches(self.request))
            with closing(tasks), closing(workers.ahead(tasks, may_block=not source.rereadable)) as raw_batches:
                for typed in raw_batches:
                    if fatal := next((line for line in typed.raw.malformed if line.refusal), None):
                        raise fatal.error(source.file, first_line)
                    file = typed.raw.shares[0].file.name if typed.raw.shares else source.file
                    self._note_names(typed.raw, file)
                    batch = self._batch(self.inference.in_settled_styles(typed), file, first_line, once)
                    first_line += typed.raw.line_count
                    if batch:
                        yield batch
        if not once:  # sorting and indexing may follow, and cannot use that memory
            pa.default_memory_pool().release_unused()
        self.inference.styles.end()
        self._merged_times.end()
        for changes in self.clock_changes.values():
            changes.end_run()

    def adopt(self, records: list[dict[str, Any]], missing: Mapping[str, int]) -> Chunk:
        """Number and count some records whose values have the types that their fields had so far."""
        numbers, self.numbered = (
            range(self.numbered + 1, self.numbered + len(records) + 1),
            self.numbered + len(records),
        )
        self.statistics.records += len(records)
        self.statistics.missing.update(missing)
        return Chunk(numbers, None, None, StoredRecords(records), Typing(self.inference, {}, False))

    def _typed(self, task: RawBatchTask) -> TypedBatch:
        return type_batch(with_partitions(task(), self.request.fields), self._schema, self.inference.styles)

    def _note_names(self, raw: RawBatch, file: str | None) -> None:
        self.statistics.note_batch(raw, file or "a data frame")
        if not raw.size:  # no row can show that these are not times
            self.statistics.found.update(name for name in self._time_parts if name.rpartition(".")[0] in raw.columns)
        if raw.header is not None and (time := self._schema.time) is not None and time not in raw.columns:
            place = None if file is None else Location(file, raw.header_line)
            raise DataError(f"there is no time column {time!r}", place, name_hint(time, raw.header, "columns"))

    def _batch(self, typed: TypedBatch, file: str | None, first_line: int, once: bool) -> Batch | None:
        raw, first_row = typed.raw, self.numbered + 1
        numbers: Array | range = range(first_row, first_row + raw.size + len(raw.malformed))
        numbers = np.delete(as_array(numbers), [bad.ordinal for bad in raw.malformed]) if raw.malformed else numbers
        lines = None if raw.lines is None else _shifted(raw.lines, first_line)
        partition = raw.shares[0].partition if raw.shares else {}
        typing = Typing(self.inference, typed.styles, raw.untyped)
        chunk = Chunk(numbers, lines, file, raw.stored, typing, partition=partition)
        self._settle_kinds(typed, chunk, once)
        chunk = self._settle_times(typed, chunk, once)
        self._reject_late(typed)
        bad = list(_misfit_records(typed, by_file(chunk, raw.shares, first_row)))
        for line in raw.malformed:
            place, legible = Location(file or "", first_line + line.line), _legible(typing(dict(line.fields)))
            bad.append(BadRecord(line.reason, first_row + line.ordinal, place, line.text, legible))
        for record in sorted(bad, key=attrgetter("row")):
            self.on_bad(self._under_its_header(record, raw))
        self.numbered += raw.size + len(raw.malformed)
        columns, chunk = typed.columns, replace(chunk, stored=raw.lasting or raw.stored)
        if typed.misfits:
            good = typed.good_rows()
            chunk, columns = chunk.take(good), {name: column.take(good) for name, column in columns.items()}
        size = len(chunk.row_numbers)
        if not size:
            return None
        times = None if self._schema.time is None else columns[self._schema.time].array
        if times is not None and not self.statistics.records:
            self.statistics.losses |= dict.fromkeys(first_time_warnings(raw, times, self._schema, chunk.location(0)))
        if times is not None and (stray := stray_number(times)) is not None:
            self.statistics.note_stray_time(str(self._schema.time), chunk.location(stray))
        self.statistics.records += size
        fields = {name: self._field(name, columns, size) for name in self._fields}
        return Batch(chunk.numbers, times, fields, tuple(by_file(chunk, raw.shares, first_row)))

    def _settle_kinds(self, typed: TypedBatch, chunk: Chunk, once: bool) -> None:
        earlier = self.inference.kinds.copy()
        self.inference.settle(typed, may_revise=not once)
        for name in sorted(typed.guesses):
            if self.inference.kinds[name] is SOME_NUMBER:
                self.statistics.numberless.add(name)
            elif self.inference.kinds[name] is Kind.TEXT is not (kind := earlier.get(name, Kind.EMPTY)):
                self.statistics.note_text(name, kind, typed.raw.cells(name), typed.styles[name], chunk)
                self.statistics.note_currencies(name, self.inference.currencies.get(name, ()))
                self.statistics.note_looks(name, typed.raw.cells(name))

    def _settle_times(self, typed: TypedBatch, chunk: Chunk, once: bool) -> Chunk:
        self.statistics.losses |= dict.fromkeys(
            f"column {name!r} {CUT_TO_MICROSECONDS}" for name in sorted(typed.nanoseconds)
        )
        self._merged_times.note(typed, chunk, once)
        if self._schema.clock.zone is UTC:
            return chunk
        settled: dict[int, dict[str, datetime]] = {}
        for name in [name for name, column in typed.columns.items() if column.kind is Kind.TIME]:
            stated = self.request.conventions.repeated_hour
            changes = self.clock_changes.setdefault(name, ClockChanges(name, stated, is_feed=once))
            cells = typed.at_clock_changes.get(name, [])
            typed.columns[name] = column = changes.settle(typed.columns[name], cells, chunk.location)
            for cell in cells:
                time = from_micros(int(column.array[cell.index]))
                settled.setdefault(int(chunk.row_numbers[cell.index]), {})[name] = time
            self.statistics.losses |= dict.fromkeys(changes.warnings.values())
        return replace(chunk, settled=settled)

    def _under_its_header(self, record: BadRecord, raw: RawBatch) -> BadRecord:
        """The texts of the bad records, one after another, make a file that can be fixed and read."""
        header, before = raw.layout.header_text if raw.layout else "", self._last_header
        self._last_header = header
        return record if header == before else replace(record, text=header.encode() + record.text)

    def _reject_late(self, typed: TypedBatch) -> None:
        if self.earliest_allowed is None or self._schema.time is None:
            return
        times = typed.columns[self._schema.time]
        reason = f"is late: the clock has passed it, and stands at {from_micros(self.earliest_allowed).isoformat()}"
        late = np.flatnonzero((times.array < self.earliest_allowed) & times.present()).tolist()
        typed.note(self._schema.time, [Misfit(i, from_micros(int(times.array[i])).isoformat(), reason) for i in late])

    def _field(self, name: str, columns: Mapping[str, Column], size: int) -> Column:
        column = columns.get(name) or missing_column(size)
        if name not in self._schema.types and (joined := composed(column)) is not column:
            column = joined
            self.inference.composed.add(name)
        base, _, part = name.rpartition(".")
        if name in self._time_parts and base in columns and columns[base].kind is Kind.TIME:
            column = time_part(columns[base], part)
            self.statistics.found.add(name)
        self.statistics.note_column(name, column)
        if self.statistics.records == size:  # typed formats quote their text on purpose, so one look will do
            self.statistics.note_looks(name, column)
        return column


def _misfit_records(typed: TypedBatch, chunks: Iterable[Chunk]) -> Iterator[BadRecord]:
    before = 0
    for chunk in chunks if typed.misfits else ():
        size = len(chunk.row_numbers)
        indices = [index for index in sorted(typed.misfits) if before <= index < before + size]
        bad, before = chunk.take(np.array(indices, np.int64) - before), before + size
        for index, text, row in zip(indices, bad.stored.as_written(), bad.rows(), strict=True) if indices else ():
            name, misfit = typed.misfits[index]
            value = "" if misfit.value is None else f" {misfit.value!r:.80}"
            reason = f"field {name!r}:{value} {misfit.reason}" if value else f"the record has no time in {name!r}"
            yield BadRecord(reason, row.number, row.location, text, _legible(row.record))


def _legible(record: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: _legible(value) if type(value) is dict else value for name, value in record.items() if value is not ABSENT
    }


def _shifted(lines: Array, count: int) -> Array | range:
    is_unbroken = len(lines) and lines[-1] - lines[0] == len(lines) - 1 and (lines[1:] > lines[:-1]).all()
    return range(int(lines[0]) + count, int(lines[-1]) + count + 1) if is_unbroken else lines + count
