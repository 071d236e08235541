"""The types of one source's fields: declared, or for CSV inferred as the rows go by."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from holdtrue.tables.columns.column import NUMERIC, Column, Kind, missing_column
from holdtrue.tables.columns.fields import ABSENT, field_of, with_field
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.formats.raw_batch import RawBatch
from holdtrue.tables.reading.dialects import DialectHints, Styles, hints_in
from holdtrue.tables.values.convert import SOME_NUMBER, Misfit, convert, convert_value, guess_from, infer, wider_guess
from holdtrue.tables.values.styles import Style
from holdtrue.tables.values.times import Clock, ClockChange

UNREAD_SAMPLE = 200


@dataclass(frozen=True, slots=True)
class Schema:
    """What the user said about a source. `types` includes the time field."""

    time: str | None = None
    types: Mapping[str, Kind] = field(default_factory=dict)
    clock: Clock = field(default_factory=Clock)
    conventions: Conventions = field(default_factory=Conventions)


@dataclass(slots=True)
class TypedBatch:
    raw: RawBatch
    columns: dict[str, Column] = field(default_factory=dict)
    hints: dict[str, DialectHints | None] = field(default_factory=dict)
    styles: dict[str, Style] = field(default_factory=dict)
    guesses: dict[str, Kind] = field(default_factory=dict)  # from the cells of this raw batch alone
    misfits: dict[int, tuple[str, Misfit]] = field(default_factory=dict)  # the first of each row
    at_clock_changes: dict[str, list[Misfit]] = field(default_factory=dict)
    cut: set[str] = field(default_factory=set)  # the columns whose times have lost digits

    def note(self, name: str, misfits: list[Misfit]) -> None:
        for misfit in misfits:
            if misfit.change:
                self.at_clock_changes.setdefault(name, []).append(misfit)
            else:
                self.misfits.setdefault(misfit.index, (name, misfit))

    def convert(self, name: str, kind: Kind, clock: Clock) -> None:
        given = self.raw.columns.get(name) or missing_column(self.raw.size)
        self.columns[name], misfits = convert(given, kind, clock, self.styles.get(name))
        self.note(name, misfits)

    def good_rows(self) -> Any:
        return np.delete(np.arange(self.raw.size), list(self.misfits))


def type_batch(raw: RawBatch, schema: Schema, styles: Styles) -> TypedBatch:
    """The part of typing that needs no other raw batch, and so can run on any thread."""
    names = raw.columns.keys() if raw.untyped else raw.columns.keys() & schema.types.keys()
    hints = {name: hints_in(raw, name, schema.types.get(name)) for name in names}
    return _in_styles(raw, schema, hints, {name: styles.likely(found) for name, found in hints.items()})


def _in_styles(
    raw: RawBatch, schema: Schema, hints: dict[str, DialectHints | None], styles: dict[str, Style]
) -> TypedBatch:
    typed = TypedBatch(raw, dict(raw.columns), hints, styles)
    for name, kind in schema.types.items():
        typed.convert(name, kind, schema.clock)
    if schema.time is not None:
        untimed = np.flatnonzero(~typed.columns[schema.time].present())
        typed.note(schema.time, [Misfit(index, None, "is missing") for index in untimed.tolist()])
    # A rejected row, such as a repeated header, must not turn the other columns into text.
    good = typed.good_rows() if typed.misfits else None
    for name in raw.columns.keys() - schema.types.keys() if raw.untyped else ():
        cells = typed.columns.pop(name)
        typed.guesses[name], column = infer(cells if good is None else cells.take(good), schema.clock, styles[name])
        if column is not None and good is None:
            typed.columns[name] = column
    times = (name for name, kind in {**schema.types, **typed.guesses}.items() if kind is Kind.TIME)
    typed.cut = {name for name in times if name in raw.columns and schema.clock.cuts_digits(raw.columns[name])}
    return typed


class Inference:
    """The kinds and styles of a source's columns, over all the raw batches so far."""

    def __init__(self, schema: Schema, settled: Mapping[str, Kind], styles: Styles) -> None:
        self._schema, self.styles = schema, styles
        self.kinds = dict(settled)
        self.revised = False  # rows that were already given out would now be read differently
        self.unread: dict[str, tuple[Kind, Style]] = {}

    def in_settled_styles(self, typed: TypedBatch) -> TypedBatch:
        hints = {name: own for name, own in typed.hints.items() if self.kinds.get(name) is not Kind.TEXT}
        styles = self.styles.settle(typed.raw, hints, self._schema.types)
        if styles.items() <= typed.styles.items():
            return typed
        return _in_styles(typed.raw, self._schema, typed.hints, typed.styles | styles)

    def settle(self, typed: TypedBatch, *, may_revise: bool) -> None:
        """Give the raw batch's columns their kinds. If those may not change, cells can become misfits."""
        for name, guess in sorted(typed.guesses.items()):
            before = self.kinds.get(name, Kind.EMPTY)
            kind = wider_guess(before, guess)
            if kind is not before and before is not Kind.EMPTY and not (before is SOME_NUMBER and kind in NUMERIC):
                if may_revise:
                    self.revised = True
                elif kind is not Kind.FLOAT:
                    kind = self._keep_kind(typed, name, before)
            self.kinds[name] = kind
            if kind is not guess or name not in typed.columns:
                typed.convert(name, kind, self._schema.clock)
        raw = typed.raw
        if raw.untyped and raw.header and not self.unread.keys() >= set(raw.header) and raw.size:
            sample = raw.stored.take(typed.good_rows()[:UNREAD_SAMPLE]).decode()
            self.unread = self.styles.at_a_glance(raw, sample) | self.unread

    @staticmethod
    def _keep_kind(typed: TypedBatch, name: str, kind: Kind) -> Kind:
        cells = typed.raw.columns[name].tolist()
        guesses = {cell: wider_guess(kind, guess_from([cell], typed.styles[name])) for cell in set(cells)}
        reason = f"does not fit the type that the first rows of the pipe gave it ({kind.value}); set types="
        typed.note(name, [Misfit(i, cell, reason) for i, cell in enumerate(cells) if guesses[cell] is Kind.TEXT])
        return Kind.FLOAT if Kind.FLOAT in guesses.values() else kind

    def typed_cells(self, styles: Mapping[str, Style], record: dict[str, Any]) -> dict[str, Any]:
        """A CSV record with its types. A column that no rule reads is typed from its first cells."""
        typed = dict(record)
        for name, cell in record.items():
            kind, style = self._schema.types.get(name) or self.kinds.get(name), styles.get(name)
            if cell is not None and kind is None:
                kind, style = self.unread.get(name, (Kind.EMPTY, None))
                kind = kind if kind is Kind.TEXT else wider_guess(kind, guess_from([cell], style))
            if cell is not None and kind not in (None, Kind.TEXT):
                with suppress(ValueError):
                    typed[name] = convert_value(cell, kind or Kind.TEXT, self._schema.clock, style)
        return typed

    def typed_fields(self, styles: Mapping[str, Style], record: dict[str, Any]) -> dict[str, Any]:
        """A record of any other format, with the declared types."""
        for name, kind in self._schema.types.items():
            if (value := field_of(record, name)) is not ABSENT:
                with suppress(ClockChange):  # its chunk knows which time it is
                    record = with_field(record, name, convert_value(value, kind, self._schema.clock, styles.get(name)))
        return record
