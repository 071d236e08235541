"""The types of one source's fields: declared, or for CSV inferred as the rows go by."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import Struct, field

from holdtrue.tables.columns.column import Column, Kind, missing_column
from holdtrue.tables.columns.fields import ABSENT, field_of, with_field
from holdtrue.tables.columns.text import Array
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.formats.arrow import column_from, readable
from holdtrue.tables.formats.raw_batch import RawBatch
from holdtrue.tables.reading.dialects import DialectHints, Styles, hints_in, without_missing
from holdtrue.tables.values.convert import (
    LONG_NUMBER,
    NUMBERS,
    SOME_NUMBER,
    Misfit,
    convert,
    convert_value,
    guess_from,
    guess_of,
    infer,
    is_mark,
    numbers_among_dates,
    wider_guess,
    with_accents_joined,
)
from holdtrue.tables.values.numbers import currencies_in
from holdtrue.tables.values.styles import Style
from holdtrue.tables.values.times import Clock, ClockChange

UNREAD_SAMPLE = 200
# From these numbers, a conversion gives what it would from their text.
_AS_FROM_TEXT = {(Kind.INT, kind) for kind in (LONG_NUMBER, Kind.FLOAT, Kind.TIME, Kind.BOOL)} | {
    (Kind.FLOAT, Kind.TIME)
}


class Schema(Struct, frozen=True):
    """What the user said about a source. `types` includes the time field."""

    time: str | None = None
    types: Mapping[str, Kind] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)
    conventions: Conventions = field(default_factory=Conventions)
    in_microseconds: frozenset[str] = frozenset()  # the times whose finer digits are known not to matter


class TypedBatch(Struct):
    raw: RawBatch
    columns: dict[str, Column] = field(default_factory=dict)
    hints: dict[str, DialectHints | None] = field(default_factory=dict)
    styles: dict[str, Style] = field(default_factory=dict)
    guesses: dict[str, Kind] = field(default_factory=dict)  # from the cells of this raw batch alone
    misfits: dict[int, tuple[str, Misfit]] = field(default_factory=dict)  # the first of each row
    at_clock_changes: dict[str, list[Misfit]] = field(default_factory=dict)
    nanoseconds: dict[str, Array] = field(default_factory=dict)  # what columns of times have lost
    currencies: dict[str, str] = field(default_factory=dict)

    def note(self, name: str, misfits: list[Misfit]) -> None:
        for misfit in misfits:
            if misfit.change:
                self.at_clock_changes.setdefault(name, []).append(misfit)
            else:
                self.misfits.setdefault(misfit.index, (name, misfit))

    def convert(self, name: str, kind: Kind, clock: Clock) -> None:
        given = self.raw.columns.get(name) or missing_column(self.raw.size)
        if name in self.raw.parsed:
            if self.keeps_parsed(name) and (given.kind is kind or (given.kind, kind) in _AS_FROM_TEXT):
                self.columns[name], misfits = convert(given, kind, clock)
                if not misfits:
                    return
            given = self.raw.cells(name)
        self.columns[name], misfits = convert(given, kind, clock, self.styles.get(name))
        self.note(name, misfits)

    def keeps_parsed(self, name: str) -> bool:
        """Whether the scanner has read the column, and with the decimal mark that it turned out to have."""
        return name in self.raw.parsed and self.raw.parsed[name] in (None, self.styles.get(name))

    def good_rows(self) -> Any:
        return np.delete(np.arange(self.raw.size), list(self.misfits))


def type_batch(raw: RawBatch, schema: Schema, styles: Styles) -> TypedBatch:
    """The part of typing that needs no other raw batch, and so can run on any thread."""
    raw = without_missing(raw, schema.conventions.missing)
    names = raw.columns.keys() if raw.untyped else raw.columns.keys() & schema.types.keys()
    hints = {name: hints_in(raw, name, schema.types.get(name)) for name in names}
    return _in_styles(raw, schema, hints, {name: styles.likely(found) for name, found in hints.items()})


def _in_styles(
    raw: RawBatch, schema: Schema, hints: dict[str, DialectHints | None], styles: dict[str, Style]
) -> TypedBatch:
    typed = TypedBatch(raw, dict(raw.columns), hints, styles)
    for name, kind in schema.types.items():
        typed.convert(name, kind, schema.clock)
    if schema.time is not None and typed.columns[schema.time].status is not None:
        untimed = np.flatnonzero(~typed.columns[schema.time].present())
        typed.note(schema.time, [Misfit(index, None, "is missing") for index in untimed.tolist()])
    if schema.time is not None and schema.time in raw.columns and raw.columns[schema.time].kind is Kind.TEXT:
        typed.note(schema.time, numbers_among_dates(raw.columns[schema.time], typed.columns[schema.time]))
    # A rejected row, such as a repeated header, must not turn the other columns into text.
    good = typed.good_rows() if typed.misfits else None
    for name in raw.columns.keys() - schema.types.keys() if raw.untyped else ():
        if good is None and typed.keeps_parsed(name):
            typed.guesses[name] = guess_of(raw.columns[name])
            continue
        cells = raw.cells(name)
        del typed.columns[name]
        cells = cells if good is None else cells.take(good)
        typed.guesses[name], column = infer(cells, schema.clock, styles[name])
        if column is None and typed.guesses[name] in NUMBERS:
            typed.currencies[name] = currencies_in(cells.text.used_bytes().tobytes().decode())
        if column is not None and good is None:
            typed.columns[name] = column
    times = (name for name, kind in {**schema.types, **typed.guesses}.items() if kind is Kind.TIME)
    lost = {name: schema.clock.nanoseconds(raw.columns[name]) for name in times if name in raw.columns}
    typed.nanoseconds = {**raw.nanoseconds, **{name: rest for name, rest in lost.items() if rest is not None}}
    return typed


class Inference:
    """The kinds and styles of a source's columns, over all the raw batches so far."""

    def __init__(self, schema: Schema, settled: Mapping[str, Kind], styles: Styles) -> None:
        self.schema, self.styles = schema, styles
        self.kinds = dict(settled)
        self.revised = False  # rows that were already given out would now be read differently
        self.composed: set[str] = set()  # the fields in which accents have been joined to their letters
        self.unread: dict[str, tuple[Kind, Style]] = {}
        self.currencies: dict[str, str] = {}  # the signs beside each column's amounts

    def widen(self, later: Inference) -> None:
        """Take in what a later part of the source has shown."""
        for name, kind in later.kinds.items():
            self.kinds[name] = self._wider(name, kind, later.currencies.get(name, ""))
        self.unread = later.unread | self.unread

    def _wider(self, name: str, guess: Kind, signs: str) -> Kind:
        """Amounts in several currencies do not compare, so they are text."""
        self.currencies[name] = signs = "".join(dict.fromkeys(self.currencies.get(name, "") + signs))
        return Kind.TEXT if len(signs) > 1 else wider_guess(self.kinds.get(name, Kind.EMPTY), guess)

    def in_settled_styles(self, typed: TypedBatch) -> TypedBatch:
        hints = {name: own for name, own in typed.hints.items() if self.kinds.get(name) is not Kind.TEXT}
        styles = self.styles.settle(typed.raw, hints, self.schema.types)
        if styles.items() <= typed.styles.items():
            return typed
        return _in_styles(typed.raw, self.schema, typed.hints, typed.styles | styles)

    def settle(self, typed: TypedBatch, *, may_revise: bool) -> None:
        """Give the raw batch's columns their kinds. If those may not change, cells can become misfits."""
        for name, guess in sorted(typed.guesses.items()):
            before = self.kinds.get(name, Kind.EMPTY)
            kind = self._wider(name, guess, typed.currencies.get(name, ""))
            is_harmless = (before is SOME_NUMBER and kind in NUMBERS) or (before, kind) == (Kind.INT, LONG_NUMBER)
            if kind is not before and before is not Kind.EMPTY and not is_harmless:
                if may_revise:
                    self.revised = True
                elif kind not in NUMBERS:
                    kind = self._keep_kind(typed, name, before)
            self.kinds[name] = kind
            if kind is not guess or name not in typed.columns:
                typed.convert(name, kind, self.schema.clock)
        raw = typed.raw
        if raw.untyped and raw.size and set(raw.header or ()) - raw.columns.keys() - self.unread.keys():
            sample = raw.stored.take(typed.good_rows()[:UNREAD_SAMPLE]).decode()
            self.unread = self.styles.at_a_glance(raw, sample) | self.unread

    def _keep_kind(self, typed: TypedBatch, name: str, kind: Kind) -> Kind:
        cells = typed.raw.cells(name).tolist()
        guesses = {cell: wider_guess(kind, guess_from([cell], typed.styles[name])) for cell in set(cells)}
        self.currencies[name] = own = self.currencies[name][:1]
        guesses |= {cell: Kind.TEXT for cell in guesses if own and currencies_in(cell or "") not in own}
        reason = f"does not fit the type that the first rows of the pipe gave it ({kind.value}); set types="
        typed.note(name, [Misfit(i, cell, reason) for i, cell in enumerate(cells) if guesses[cell] is Kind.TEXT])
        return reduce(wider_guess, set(guesses.values()) - {Kind.TEXT}, kind)


def _without_marks(value: Any, marks: Sequence[str]) -> Any:
    if isinstance(value, dict):
        return {name: _without_marks(inner, marks) for name, inner in value.items()}
    return None if is_mark(value, marks) else value


class Typing(Struct, frozen=True):
    """A function that gives the whole records of one batch the types that their source has."""

    inference: Inference
    styles: Mapping[str, Style]
    untyped: bool

    def __call__(self, record: dict[str, Any]) -> dict[str, Any]:
        """A field that does not fit its type becomes ABSENT, which only happens in a bad record."""
        schema = self.inference.schema
        record = _without_marks(record, schema.conventions.missing) if schema.conventions.missing else record
        for name in self.inference.composed:
            if isinstance(cell := field_of(record, name), str) and not cell.isascii():
                record = with_field(record, name, with_accents_joined(cell))
        typed = dict(record)
        for name in record if self.untyped else schema.types:
            cell = field_of(record, name)
            kind, style, is_read = self._type_of(name)
            if cell is ABSENT or cell is None or (kind is Kind.TIME and getattr(cell, "tzinfo", None)):
                continue
            kind = kind if is_read or kind is Kind.TEXT else wider_guess(kind, guess_from([cell], style))
            try:
                value = convert_value(cell, kind, schema.clock, style)
            except ClockChange:  # its chunk knows which time it is
                continue
            except ValueError:
                value = ABSENT if is_read else cell
            typed.update({name: value} if name in typed else with_field(typed, name, value))
        return typed

    def _type_of(self, name: str) -> tuple[Kind, Style, bool]:
        """A column of CSV that no rule reads is typed from its first cells."""
        if kind := self.inference.schema.types.get(name) or self.inference.kinds.get(name):
            return kind, self.styles.get(name), True
        return *self.inference.unread.get(name, (Kind.EMPTY, None)), False

    def array(self, name: str, cells: Any) -> Any:
        """Give a stored Arrow column its type, or return None if its records must be typed one by one."""
        schema = self.inference.schema
        if schema.conventions.missing or self.inference.composed:
            return None
        if not (self.untyped or name in schema.types or pa.types.is_temporal(cells.type)):
            is_declared = any(field.startswith(f"{name}.") for field in schema.types)
            return None if is_declared or "timestamp" in str(cells.type) else readable(cells)
        column, (kind, style, is_read) = column_from(cells, schema.clock), self._type_of(name)
        if self.untyped and not is_read and kind is not Kind.TEXT:
            guess, converted = infer(column, schema.clock, style)
            if (kind := wider_guess(kind, guess)) is Kind.TEXT:
                return None
            column = converted if converted and kind is guess else column
        column, misfits = convert(column, kind, schema.clock, style) if is_read or self.untyped else (column, [])
        return None if misfits else column.to_arrow()
