"""The batches of a table become records: typed values for the sheet's signals, with their times."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from holdtrue.core import DataError, Location, Workers, replace
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.requirements.language.signals import Signal, signal_name
from holdtrue.requirements.traces.layout import LONG_UNITS, Layout, missing_signal
from holdtrue.requirements.traces.quality import Qualities
from holdtrue.requirements.traces.records import LINES_PER_FILE, Records
from holdtrue.tables import (
    Array,
    BadRecord,
    Batch,
    Chunk,
    Column,
    Conventions,
    Input,
    Kind,
    Reader,
    Request,
    Schema,
    Text,
    column_of,
    convert,
    field_of,
)

_KINDS = {"bool": Kind.BOOL, "int": Kind.INT, "real": Kind.FLOAT, "enum": Kind.TEXT}
_TAGS_REMEMBERED = 10_000
_DAY = 86_400 * 10**6
_LATEST_SECOND = 10**11


class TraceReader:
    def __init__(
        self, sheet: Sheet, layout: Layout, said: Conventions, file: str, *, untyped: bool, is_feed: bool = False
    ) -> None:
        """In an `untyped` table, all cells are text."""
        self._is_feed = is_feed
        self._sheet, self._signals, self._layout, self.file = sheet, sheet.logged, layout, file
        if pair := layout.tag_and_value:
            types, fields = dict.fromkeys(pair[: 1 + untyped], Kind.TEXT), layout.columns
        else:
            types = {name: _KINDS[signal.type] for name, signal in self._signals.items()}
            fields = [*self._signals, *layout.columns]
        if layout.time and layout.long_unit:
            types[layout.time] = Kind.FLOAT
        elif layout.time and (untyped or not layout.is_time_of_day):
            types[layout.time] = Kind.TEXT if layout.is_time_of_day else Kind.TIME
        types |= {layout.milliseconds: Kind.INT} if layout.milliseconds else {}
        types |= {layout.quality: Kind.TEXT} if layout.quality else {}
        schema = Schema(None if layout.is_time_of_day or layout.long_unit else layout.time, types, layout.clock)
        self.reader = Reader(schema, Request(fields, False, layout.clock, "auto", said), _refuse)
        self._by_folded_name = {name.casefold(): name for name in self._signals}
        self._files: dict[str, int] = {}
        self.unreliable: dict[str, int] = {}  # by signal, the first row that gives it a bad quality or NaN
        self._qualities = Qualities()
        self._first_rows: dict[str, int] = {}  # by signal, the first that gives it a value
        self._tags: set[str] = set()
        self._time_of_day = self._days = 0  # of the last row, in a trace without dates

    def records(self, inputs: Iterable[Input], workers: Workers) -> Iterator[Records]:
        with closing(self.reader.batches(inputs, workers, once=self._is_feed)) as batches:
            yield from map(self._records, batches)

    def require_all_signals(self) -> None:
        """Refuse a trace, once it has been read, that has no value at all for some signal. Calls are optional."""
        noun, found = ("tag", self._tags) if self._layout.tag_and_value else ("value for", self.reader.statistics.names)
        needed = {name for row in self._sheet.rows if not row.calls for name in row.logged}
        for name in self._signals if self.reader.statistics.records else ():
            if name in needed and name not in self._first_rows and name not in self.unreliable:
                raise missing_signal(name, noun, found, self._sheet, Location(self.file))

    def _records(self, batch: Batch) -> Records:
        times = self._times_of_day(batch) if self._layout.is_time_of_day else batch.times
        if self._layout.long_unit:
            times = self._times_in(batch, LONG_UNITS[self._layout.long_unit])
        if times is not None and self._layout.milliseconds:
            if (fractions := batch.columns[self._layout.milliseconds]).count_missing():
                self._refuse(batch, int(fractions.present().argmin()), f"{self._layout.milliseconds!r} has no value")
            times = times + 1000 * fractions.array
        values = dict(self._by_tag(batch) if self._layout.tag_and_value else self._by_column(batch))
        for name in values.keys() - self._first_rows.keys():
            self._first_rows[name] = int(batch.numbers[values[name][0][0]])
        if times is not None and ((steps := np.diff(times)) >= 0).all() | (steps <= 0).all():
            values = {name: _ends_of_runs(*own) for name, own in values.items()}
        places = np.concatenate(list(map(self._places, batch.chunks)))
        return Records(tuple(self._files), batch.numbers, places, times, values)

    def _places(self, chunk: Chunk) -> Array:
        index = self._files.setdefault(chunk.file or self.file, len(self._files))
        return index * LINES_PER_FILE + (np.zeros_like(chunk.numbers) if chunk.lines is None else chunk.lines)

    def _by_column(self, batch: Batch) -> Iterator[tuple[str, tuple[Array, Array]]]:
        every_row, is_bad = np.arange(len(batch)), self._of_bad_quality(batch)
        stored = list(map(_AsWritten, batch.chunks))
        for name, signal in self._signals.items():
            column, positions = self._typed(batch, every_row, batch.columns[name], signal), every_row
            if column.count_missing():
                if not self._layout.time:
                    if name not in self.reader.statistics.found:
                        raise missing_signal(
                            name, "column", self.reader.statistics.names, self._sheet, Location(self.file)
                        )
                    hint = "without a column of times, each row is one cycle, with every signal"
                    self._refuse(batch, int(column.present().argmin()), f"{name!r} has no value", hint)
                is_open = signal.type != "enum" and name in self.reader.statistics.found and name not in self.unreliable
                if is_open and (row := _first_nan(stored, name)):
                    self.unreliable[name] = row
                positions = np.flatnonzero(column.present())
                column = column.take(positions)
            if self._layout.quality and (spoilt := is_bad[positions]).any():
                self.unreliable.setdefault(name, int(batch.numbers[positions[spoilt.argmax()]]))
                column, positions = column.take(np.flatnonzero(~spoilt)), positions[~spoilt]
            if len(positions):
                own = positions, self._fitting(batch, positions, column, signal)
                yield name, own if self._layout.time else _ends_of_runs(*own)

    def _by_tag(self, batch: Batch) -> Iterator[tuple[str, tuple[Array, Array]]]:
        tags, cells = (batch.columns[name] for name in self._layout.tag_and_value or ())
        if tags.count_missing():
            self._refuse(batch, int(tags.present().argmin()), "it names no tag")
        distinct, which = tags.text.distinct()
        names = list(map(_tag, distinct.tolist()))
        self._tags.update(names if len(self._tags) < _TAGS_REMEMBERED else ())
        names = [name if name in self._signals else self._by_folded_name.get(name.casefold(), "") for name in names]
        codes = {name: code for code, name in enumerate(dict.fromkeys(["", *names]))}
        by_row = np.array([codes[name] for name in names], np.min_scalar_type(len(codes)))[which]
        groups = np.split(by_row.argsort(kind="stable"), np.bincount(by_row, minlength=len(codes)).cumsum()[:-1])
        is_bad = self._of_bad_quality(batch)
        for name, own in list(zip(codes, groups, strict=True))[1:]:
            signal, positions = self._signals[name], own[~is_bad[own]]
            if len(positions) < len(own):
                self.unreliable.setdefault(name, int(batch.numbers[own[is_bad[own].argmax()]]))
            if not len(positions):
                continue
            column = self._typed(batch, positions, cells.take(positions), signal)
            if column.count_missing():
                self._refuse(batch, positions[column.present().argmin()], f"{name!r} has no value")
            yield name, (positions, self._fitting(batch, positions, column, signal))

    def _of_bad_quality(self, batch: Batch) -> Array:
        if not self._layout.quality:
            return np.zeros(len(batch), bool)
        before = self._qualities.best
        is_bad = self._qualities.are_bad(batch.columns[self._layout.quality])
        if before not in (None, self._qualities.best):  # what passed for good so far was not
            self.unreliable.update(self._first_rows)
        return is_bad

    def _time_cells(self, batch: Batch) -> Column:
        cells = batch.columns[self._layout.time or ""]
        if cells.count_missing():
            self._refuse(batch, int(cells.present().argmin()), "it has no time")
        return cells

    def _times_in(self, batch: Batch, seconds_per_unit: int) -> Array:
        """Round to milliseconds, for a second is no round fraction of an hour, and would miss a deadline by a hair."""
        seconds = self._time_cells(batch).array * seconds_per_unit
        if not (fits := np.abs(seconds) < _LATEST_SECOND).all():
            self._refuse(batch, int(fits.argmin()), "its time is too large for its unit")
        times: Array = np.rint(seconds * 1000).astype(np.int64) * 1000
        return times

    def _times_of_day(self, batch: Batch) -> Array:
        cells = self._time_cells(batch)
        if cells.kind is Kind.SPAN:
            return cells.array
        if cells.kind is not Kind.TEXT:
            cells = column_of(list(map(str, cells.tolist())))
        padded = cells.text.trimmed().through("replace_substring_regex", pattern=r"^(\d):", replacement=r"0\1:")
        dated = padded.through("utf8_replace_slice", start=0, stop=0, replacement="1970-01-01 ")
        column, misfits = convert(
            Column(cells.kind, dated, cells.status), Kind.TIME, replace(self._layout.clock, zone=UTC)
        )
        for misfit in misfits:
            self._refuse(batch, misfit.index, f"{cells.tolist()[misfit.index]!r:.80} is no time of day")
        return self._across_midnight(batch, column.array)

    def _across_midnight(self, batch: Batch, times: Array) -> Array:
        """A step back of over half a day starts the next day. At a new tag it does not, for a log may go tag by tag."""
        is_next_day = np.diff(times, prepend=self._time_of_day) < -_DAY // 2
        if self._layout.tag_and_value and is_next_day.any():
            tags = batch.columns[self._layout.tag_and_value[0]].tolist()
            firsts = {tag: position for position, tag in reversed(list(enumerate(tags)))}
            is_next_day[[position for tag, position in firsts.items() if _tag(tag or "") not in self._tags]] = False
        days = self._days + is_next_day.cumsum()
        self._time_of_day, self._days = int(times[-1]), int(days[-1])
        dated: Array = times + days * _DAY
        return dated

    def _typed(self, batch: Batch, positions: Array, cells: Column, signal: Signal) -> Column:
        column, misfits = convert(cells, _KINDS[signal.type], self._layout.clock, self._layout.decimal)
        for misfit in misfits:
            message = f"field {signal.name!r}: {str(misfit.value)!r:.80} {misfit.reason}"
            self._refuse(batch, positions[misfit.index], message)
        return column

    def _fitting(self, batch: Batch, positions: Array, column: Column, signal: Signal) -> Array:
        values: Array
        if column.kind is Kind.TEXT:
            distinct, which = column.text.distinct()
            texts = [text.strip() for text in distinct.tolist()]
            values, unfit = np.array(texts)[which], ~np.array([signal.admits(text) for text in texts])[which]
        else:
            values = column.array
            unfit = (values < signal.lowest) | (values > signal.highest) if signal.type != "bool" else np.zeros(1, bool)
        if unfit.any():
            shown: Any = values[unfit][:1].tolist()[0]
            self._refuse(
                batch, positions[unfit.argmax()], f"{signal.name!r} must be {signal.expectation}, not {shown!r}"
            )
        return values

    def _refuse(self, batch: Batch, position: int, message: str, hint: str | None = None) -> NoReturn:
        raise DataError(f"row {batch.numbers[position]}: {message}", batch.location(position), hint)


class _AsWritten:
    """A chunk's cells as its file has them. It is read again only on demand, and once for all signals."""

    def __init__(self, chunk: Chunk) -> None:
        self.chunk = chunk

    @cached_property
    def _table(self) -> Any:
        return self.chunk.as_stored()

    @cached_property
    def _records(self) -> list[dict[str, Any]]:
        return self.chunk.stored.decode()

    def cells(self, name: str) -> Text:
        if self._table is not None and name in self._table.schema.names:
            return Text.from_arrow(self._table[name].combine_chunks().cast(pa.large_string()))
        # The records have no one schema, or the field is nested.
        return Text.of([ascii(field_of(record, name)).strip("'") for record in self._records])


def _first_nan(stored: Iterable[_AsWritten], name: str) -> int | None:
    """The row in which a gap is written as NaN. It may be a broken sensor, and so does not keep the old value."""
    for part in stored:
        for index in np.flatnonzero(part.cells(name).matching(r"(?i)^\s*nan\s*$"))[:1]:
            return int(part.chunk.row_numbers[index])
    return None


def _tag(cell: str) -> str:
    return signal_name(cell.strip().strip('"'))


def _ends_of_runs(positions: Array, values: Array) -> tuple[Array, Array]:
    """Drop the repetitions of a value. The last of each run stays too, for the rows may yet be turned round."""
    kept = np.ones(len(values), bool)
    changes = values[1:] != values[:-1]
    np.logical_or(changes[1:], changes[:-1], out=kept[1:-1])
    at = np.flatnonzero(kept)
    return positions[at], values[at]


def _refuse(record: BadRecord) -> NoReturn:
    raise DataError(f"row {record.row}: {record.reason}", record.location)
