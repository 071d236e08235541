"""What the reader makes of a whole table, for `holdtrue inspect`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from holdtrue.core import Location, UsageError, Workers, available_cores, name_hint, replace
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.columns.column import NUMERIC, Column, Kind, common_kind, to_micros
from holdtrue.tables.columns.fields import ABSENT, field_names, field_of
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.formats.inputs import FileInput
from holdtrue.tables.formats.raw_batch import Input, Request
from holdtrue.tables.reading.batch import Batch
from holdtrue.tables.reading.partitions import with_partitions
from holdtrue.tables.reading.reader import BadRecord, Reader
from holdtrue.tables.reading.schema import Schema
from holdtrue.tables.values.convert import convert_value, guess_from
from holdtrue.tables.values.date_and_time import joined_cell, likely_joins, parts_of
from holdtrue.tables.values.styles import ADVICE, UNSETTLED, Style
from holdtrue.tables.values.times import Clock, likeliest_unit, unlike_seconds

_GLANCED_AT = 1000  # records
_SAMPLED = 50_000  # records
_BAD_SHOWN = 3
_NAMES_A_TIME = re.compile(r"(?i)(?:^|[\W_])(?:t|ts|(?:date)?time(?:stamp)?|epoch)(?:$|[\W_](?:[mun]?s|utc)\W?$)")


@dataclass(slots=True)
class ColumnProfile:
    name: str
    kind: Kind = Kind.EMPTY
    missing: int = 0
    lowest: Any = None  # of numbers and times
    highest: Any = None
    example: Any = None
    style: Style = None
    ambiguity: str | None = None  # the option that must settle its style

    def note(self, column: Column) -> None:
        self.kind = common_kind(self.kind, column.kind)
        self.missing += column.count_missing()
        if not len(rows := np.flatnonzero(column.present())):
            return
        self.example = column.take(rows[:1]).tolist()[0] if self.example is None else self.example
        if self.kind not in (*NUMERIC, Kind.TIME):
            self.lowest = self.highest = None
            return
        values = column.array[rows]
        ends = column.take(rows[[values.argmin(), values.argmax()]]).tolist()
        ends += [] if self.lowest is None else [self.lowest, self.highest]
        self.lowest, self.highest = min(ends), max(ends)


@dataclass(slots=True)
class Profile:
    file: str
    layout: Layout
    worksheets: list[str]
    schema: Schema  # as `source` should be given it
    columns: dict[str, ColumnProfile]
    records: int = 0
    bad: int = 0
    first_bad: list[BadRecord] = field(default_factory=list)
    longest_gap: int | None = 0  # between times, in microseconds; None if they are not in order
    warnings: list[str] = field(default_factory=list)
    sample: list[Batch] = field(default_factory=list)  # the first records
    _latest: int | None = None

    def note(self, batch: Batch) -> None:
        if self.records < _SAMPLED:
            self.sample.append(batch.take(np.arange(min(len(batch), _SAMPLED - self.records))))
        self.records += len(batch)
        for name, column in batch.columns.items():
            self.columns[name].note(column)
        if batch.times is not None and self.longest_gap is not None:
            gaps = np.diff(batch.times, prepend=batch.times[0] if self._latest is None else self._latest)
            self.longest_gap = None if gaps.min() < 0 else max(self.longest_gap, int(gaps.max()))
            self._latest = int(batch.times[-1])

    def note_bad(self, record: BadRecord) -> None:
        self.bad += 1
        self.first_bad = [*self.first_bad, record][:_BAD_SHOWN]


def profile_of(inputs: Sequence[Any], said: Conventions, time: str | None = None) -> Profile:
    """The files, or the database, are read several times. Without a `time` column, the likeliest is taken."""
    source = inputs[0]
    names, records = _glance(source, said, [time, *parts_of(time)] if time else [])
    said = replace(said, worksheet=source.layout.worksheet) if len(source.worksheets) > 1 else said
    cells = {name: [_cell(record, name) for record in records] for name, count in names.items() if count == 1}
    joins = likely_joins(cells, records[len(records) // 2]) if records and source.layout.header else {}
    if time is not None:
        joins = {time: parts} if time not in cells and (parts := parts_of(time)) and cells.keys() >= set(parts) else {}
    both = {name: list(map(joined_cell, cells[date], cells[hour])) for name, (date, hour) in joins.items()}
    time = time or _likeliest_time(cells | both)
    if time is not None and time in both:
        cells[time] = both[time]
    if time is not None and time not in cells:
        raise UsageError(f"there is no column {time!r}", Location(source.file), name_hint(time, cells, "columns"))
    schema = (
        Schema(time, {time: Kind.TIME}, Clock(unit=_unit_of(cells[time]), is_stated=True), said)
        if time
        else Schema(conventions=said)
    )
    profile, reader = _read(inputs, schema, list(cells))
    styles = reader.inference.styles.settled
    if ambiguous := {name: option for (name, option), style in styles.items() if style == UNSETTLED}:
        schema = Schema(conventions=said) if time in ambiguous else schema
        schema = replace(schema, types={**schema.types, **dict.fromkeys(ambiguous, Kind.TEXT)})
        profile, reader = _read(inputs, schema, list(cells))
    if reader.inference.revised:
        profile, reader = _read(inputs, schema, list(cells), reader)
    for (name, _), style in styles.items():
        column = profile.columns[name]
        column.style, column.ambiguity = style if column.kind is not Kind.TEXT else None, ambiguous.get(name)
    profile.warnings = list(_warnings(profile, reader, names))
    return profile


def _glance(source: Input, said: Conventions, wanted: list[str]) -> tuple[Counter[str], list[dict[str, Any]]]:
    """The names of the columns, and the first records."""
    with closing(
        task() for task in source.raw_batches(Request(wanted, not isinstance(source, FileInput), Clock(), "auto", said))
    ) as raw_batches:
        raw = next(raw_batches, None)
        raw = next(raw_batches, raw) if raw and not raw.size else raw
    if raw is None:
        return Counter(), []
    records = raw.stored.take(np.arange(min(raw.size, _GLANCED_AT))).decode() if raw.size else []
    partition = dict(with_partitions(raw, wanted).shares[0].partition) if raw.shares else {}
    records = [record | partition for record in records]
    if raw.untyped or not records:
        return Counter([*(raw.header or ()), *partition]), records
    leaves = (
        name for record in records for name in field_names(record) if not isinstance(field_of(record, name), Mapping)
    )
    return Counter(dict.fromkeys(leaves, 1)), records


def _cell(record: Mapping[str, Any], name: str) -> Any:
    return None if (value := field_of(record, name)) is ABSENT else value


def _likeliest_time(cells: Mapping[str, list[Any]]) -> str | None:
    """A column of dates with no gaps, or else of numbers under a name for time."""
    ranks = {}
    for name, values in cells.items():
        inner = values[2:-1] or values[:-1] or values  # the first may give units, and the last may sum up
        kind = guess_from(None if value is None else str(value) for value in inner)
        is_named = bool(_NAMES_A_TIME.search(name))
        if inner.count(None) * 10 <= len(inner) and (
            kind is Kind.TIME or (is_named and kind in (Kind.INT, Kind.FLOAT))
        ):
            ranks[name] = None not in inner, kind is Kind.TIME, ":" in str(inner[0]), is_named
    return max(ranks, key=ranks.__getitem__, default=None)


def _unit_of(cells: list[Any]) -> str:
    try:
        size = abs(convert_value(next((cell for cell in cells if cell is not None), 0), Kind.FLOAT, Clock()) or 0)
    except ValueError:
        return "s"
    return likeliest_unit(size) or "s"


def _read(
    inputs: Sequence[Any], schema: Schema, names: list[str], surveyed: Reader | None = None
) -> tuple[Profile, Reader]:
    source = inputs[0]
    columns = {name: ColumnProfile(name) for name in names}
    profile = Profile(source.file, source.layout, list(source.worksheets), schema, columns)
    reader = Reader(schema, Request(names, False, schema.clock, "auto"), profile.note_bad, surveyed)
    with closing(Workers(available_cores())) as workers:
        for batch in reader.batches(inputs, workers, once=False):
            profile.note(batch)
    return profile, reader


def _warnings(profile: Profile, reader: Reader, names: Counter[str]) -> Iterator[str]:
    if profile.layout.header and guess_from(profile.layout.header[:1]) in (Kind.INT, Kind.FLOAT, Kind.TIME):
        yield f"row {profile.layout.header_line} is read as the header, but looks like a record; if it is, set columns="
    if (time := profile.columns.get(profile.schema.time or "")) and time.lowest and time.kind is Kind.TIME:
        doubt = unlike_seconds(np.array([to_micros(time.lowest), to_micros(time.highest)]))
        yield from [f"the time column {time.name!r} {doubt}"] if doubt else []
    for name, count in names.items():
        if count > 1:
            yield f"{count} columns are named {name!r}, so no rule can read them"
    for column in profile.columns.values():
        if column.ambiguity:
            yield f"column {column.name!r} {ADVICE[column.ambiguity]}"
    yield from (cause for kind, cause in reader.statistics.why_text.values() if kind in NUMERIC)
    yield from reader.statistics.warnings(profile.columns)
