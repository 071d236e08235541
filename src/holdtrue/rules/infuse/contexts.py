"""INFUSE's input lines, as batches of flat records in which every field is a string."""

from __future__ import annotations

import re
from collections.abc import Collection, Generator, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import msgspec
import numpy as np

from holdtrue.core import CompileMode, DataError, Location, Workers, replace
from holdtrue.rules.language.declarations import Source
from holdtrue.tables import BadRecord, Batch, Column, Input, Kind, Reader, Request, Schema, column_of, field_of

# Columns beside the fields. No function can name them.
IDENTITY, CHANGE, PATTERN = "<identity>", "<change>", "<pattern>"
ENTERS = "<enters>"  # the place of the pattern that a change adds a context to
CONTEXT_ID = "ctx_id"
CONTEXTS = Source("contexts", Schema(time="<time>"), Location("<contexts>"))
_CHANGE_KEYS = {CHANGE: "changeType", PATTERN: "patternId", IDENTITY: "context.contextId"}
_CONTEXT_ID = re.compile(r".{4}[+-]?\d{1,18}", re.ASCII | re.DOTALL)


class ContextReader:
    """`fields` are those that functions read by name."""

    def __init__(self, fields: Collection[str], mode: CompileMode, *, changes: bool) -> None:
        self._fields, self._changes = fields, changes
        self._holder = "context.fields" if changes else "fields"
        schema = Schema() if changes else Schema("timestamp", {"timestamp": Kind.TIME})
        wanted = [*(f"{self._holder}.{name}" for name in fields), *(_CHANGE_KEYS.values() if changes else ())]
        self._bad: list[BadRecord] = []
        self._reader = Reader(schema, Request(wanted, False, schema.clock, mode), self._bad.append)
        self.count = 0

    def has_seen(self, field: str) -> bool:
        return f"{self._holder}.{field}" in self._reader.statistics.found

    def warnings(self) -> list[str]:
        """Without their advice, for INFUSE's command line has no options on how to read."""
        return [loss.partition("; ")[0] for loss in self._reader.statistics.losses]

    def field_names(self) -> list[str]:
        prefix = f"{self._holder}."
        return [name.removeprefix(prefix) for name in self._reader.statistics.names if name.startswith(prefix)]

    def up_to_a_bad_line(self, data: Input, workers: Workers) -> Generator[Batch, None, None]:
        """Raises DataError, once every line before the bad one has been given out."""
        with closing(self._reader.batches([data], workers, once=True)) as batches:
            for batch in batches:
                self._bad += self._faults(batch)
                if self._bad:
                    yield from self._contexts(batch, batch.numbers < min(bad.row for bad in self._bad))
                    break
                yield from self._contexts(batch, None)
        if self._bad:
            first = min(self._bad, key=lambda bad: bad.row)
            raise DataError(first.reason, first.location, self._hint(first))

    def _hint(self, bad: BadRecord) -> str | None:
        if bad.reason.startswith("field 'timestamp'"):
            return "INFUSE's own form is read too: 2025-03-10 08:00:00:000"
        other_type = "rawData" if self._changes else "change"
        return f"if the file is of the other type, write -datatype {other_type}" if bad.row == 1 else None

    def without_bad_ones(self, data: Input, workers: Workers) -> tuple[list[Batch], list[str]]:
        """The good records, and why each of the others was left out."""
        good: list[Batch] = []
        for batch in self._reader.batches([data], workers, once=True):
            self._bad += self._faults(batch)
            good += self._contexts(batch, ~np.isin(batch.numbers, [bad.row for bad in self._bad]))
        reasons = list({bad.row: bad.reason for bad in self._bad}.values())
        self._bad.clear()
        return good, reasons

    def _faults(self, batch: Batch) -> Iterator[BadRecord]:
        (chunk,) = batch.chunks
        for index, reason in self._faulty_changes(batch) if self._changes else ():
            yield BadRecord(reason, int(batch.numbers[index]), chunk.location(index), b"")
        # Only a record that shows none of the wanted fields has to be decoded.
        suspect = np.ones(len(batch), bool)
        for name in self._fields:
            suspect &= ~batch.columns[f"{self._holder}.{name}"].present()
        for row in chunk.take(np.flatnonzero(suspect)).rows():
            is_deletion = self._changes and row.record.get("changeType") != "+"
            if not is_deletion and not isinstance(field_of(row.record, self._holder), Mapping):
                yield BadRecord(f"the record has no object {self._holder!r}", row.number, row.location, b"")

    @staticmethod
    def _faulty_changes(batch: Batch) -> Iterator[tuple[int, str]]:
        columns = (batch.columns[key].tolist() for key in _CHANGE_KEYS.values())
        for index, (change, pattern, identity) in enumerate(zip(*columns, strict=True)):
            if change not in ("+", "-", "u"):
                yield index, f'changeType must be "+" or "-", not {change!r:.40}'
            elif not isinstance(pattern, str):
                yield index, f"patternId must be a string, not {pattern!r:.40}"
            elif not (isinstance(identity, str) and _CONTEXT_ID.fullmatch(identity)):
                yield index, f"contextId must be four characters and an integer, like ctx_7, not {identity!r:.40}"

    def _contexts(self, batch: Batch, good: Any) -> Iterator[Batch]:
        (chunk,) = batch.chunks
        if good is not None:
            batch, chunk = batch.take(np.flatnonzero(good)), chunk.take(np.flatnonzero(good))
        if not len(batch):
            return
        numbers = np.arange(self.count + 1, self.count + len(batch) + 1)
        self.count += len(batch)
        columns = {name: _as_text(batch.columns[f"{self._holder}.{name}"]) for name in self._fields}
        columns[IDENTITY] = Column(Kind.INT, numbers)
        columns |= {name: batch.columns[key] for name, key in _CHANGE_KEYS.items() if self._changes}
        if CONTEXT_ID in columns:  # a real field of that name wins
            ids = columns[IDENTITY].tolist() if self._changes else [f"ctx_{number - 1}" for number in numbers.tolist()]
            pairs = zip(columns[CONTEXT_ID].tolist(), ids, strict=True)
            columns[CONTEXT_ID] = column_of([given if real is None else real for real, given in pairs])
        times = np.zeros(len(batch), np.int64) if batch.times is None else batch.times
        yield Batch(numbers, times, columns, (replace(chunk, row_numbers=numbers, typed=partial(_flat, self._holder)),))


def printed_number(context_id: str) -> int:
    return int(context_id[4:]) + 1


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else msgspec.json.encode(value).decode()


def _as_text(column: Column) -> Column:
    return column if column.kind in (Kind.TEXT, Kind.EMPTY) else column_of(list(map(_text, column.tolist())))


def _flat(holder: str, record: dict[str, Any]) -> dict[str, Any]:
    fields = field_of(record, holder)
    pairs = fields.items() if isinstance(fields, Mapping) else ()
    return {name: _text(value) for name, value in pairs if value is not None and value == value}
