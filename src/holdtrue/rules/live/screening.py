"""One source's messages become typed records. One that has no time, or could stop a rule, is kept out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import groupby, repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from holdtrue.core import DataError, Location, SourceError, Workers, name_hint, replace
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Field, Variable, any_row
from holdtrue.rules.language.text_misuse import check_uses_of_text
from holdtrue.rules.language.typecheck import check_types
from holdtrue.rules.live.engines import Engines
from holdtrue.rules.live.records import Records, joined, objects
from holdtrue.tables import (
    ABSENT,
    ARRIVAL,
    Array,
    BadRecord,
    Batch,
    Decoder,
    Kind,
    Message,
    OneBatch,
    RawBatch,
    field_names,
    field_of,
    from_micros,
    with_field,
)

_KINDS = {bool: Kind.BOOL, int: Kind.INT, float: Kind.FLOAT, str: Kind.TEXT, list: Kind.OBJECT, dict: Kind.OBJECT}
_MOST_SHAPES = 10_000
_UNSUITED, _WITNESSES = "it does not suit", 2


class BadMessage(NamedTuple):
    row: int
    message: Message
    reason: str
    fields: Mapping[str, Any]  # as far as they could be read


class _Decoded(NamedTuple):
    """Messages with the same header, and for each its row and its fields."""

    rows: Array
    messages: Sequence[Message]
    fields: Sequence[dict[str, Any]]

    def part(self, positions: Sequence[int]) -> _Decoded:
        messages, fields = ([items[position] for position in positions] for items in (self.messages, self.fields))
        return _Decoded(self.rows[list(positions)], messages, fields)  # type: ignore[arg-type]

    def bad(self, position: int, reason: str, typed: Mapping[str, Any] | None = None) -> BadMessage:
        is_json = self.fields and self.messages[position].header is None
        fields = typed or (self.fields[position] if is_json else {})
        return BadMessage(int(self.rows[position]), self.messages[position], reason, fields)


class Screen:
    """`kinds` has the first type of each JSON field, and is shared by the screens of all sources."""

    def __init__(self, source: Source, engines: Engines, kinds: dict[Source, dict[str, Kind]]) -> None:
        assert source.schema.time is not None
        checker = engines.stage.checker
        self._source, self._engines, self._kinds, self._time = source, engines, kinds, source.schema.time
        self._reader, self._workers = checker.readers[source], Workers(1)
        self._misfits: list[BadRecord] = []
        self._reader.on_bad = self._misfits.append
        self._unsuited, self._is_lenient = 0, False
        self.decoder = Decoder(self._reader.request)
        self._valued = [name for name in checker.rules.fields(source) if name != self._time]
        self._undeclared = [name for name in self._valued if name not in source.schema.types]
        self._faults: dict[tuple[type, ...], str | None] = {}  # by the types of the undeclared fields
        self._looks = Counter[str]()  # by field: its texts that look like numbers or truth values, less the others

    @property
    def _checker(self) -> Checker:
        return self._engines.stage.checker

    def records(self, rows: Array, messages: Sequence[Message]) -> tuple[Records | None, list[BadMessage]]:
        """If the very first records all do not suit a rule, it is the rule that is set aside, and the others go on."""
        records, bad = self._records(rows, messages)
        self._unsuited += sum(_UNSUITED in each.reason for each in bad)
        if not self._reader.statistics.records and self._unsuited >= _WITNESSES:
            self._is_lenient, self._unsuited, self._faults = True, 0, {}
            records, bad = self._records(rows, messages)
            self._is_lenient, self._faults = False, {}
            self._checker.check_fitness()
        if max(self._looks.values(), default=0) >= _WITNESSES:
            self._stop_misuses_of_text()
        return records, bad

    def _stop_misuses_of_text(self) -> None:
        """Such a rule cannot wait for the summary to be unknown: it would report that '10' is less than '9'."""
        for rule in (rule for rule in self._checker.engine.rules if not rule.failure):
            try:
                check_uses_of_text(rule.formula, self._checker.statistics)
            except SourceError as error:
                rule.failure = RuleFailure(error.message, error.span, error.hint)

    def _records(self, rows: Array, messages: Sequence[Message]) -> tuple[Records | None, list[BadMessage]]:
        parts: list[Records] = []
        bad: list[BadMessage] = []
        start = 0
        for _, group in groupby(messages, attrgetter("header")):
            run = list(group)
            parts += self._under_one_header(rows[start : start + len(run)], run, bad)
            start += len(run)
        return joined(parts) if parts else None, sorted(bad, key=attrgetter("row"))

    def check_header(self, message: Message) -> None:
        """Raises the error that a file with this header would get."""
        try:
            self._read(self.decoder.raw([], [], message))
        except DataError as error:
            raise DataError(error.message, Location(message.origin), error.hint) from None
        self._checker.check_fitness([self._source])

    def absent_columns(self, message: Message) -> list[str]:
        """The fields that are read, and that the message's header lacks."""
        columns = self.decoder.raw([], [], message).columns
        return [name for name in self._valued if name not in columns and name.rpartition(".")[0] not in columns]

    def at_times(self, records: Records, times: Array) -> Records:
        """A local time in a repeated hour was placed by the records around it, which may be gone."""
        moved = np.flatnonzero(records.times != times).tolist()
        if moved and (changes := self._reader.clock_changes.get(self._time)):
            changes.note_step_back()
        wholes = records.wholes.copy()
        for position in moved:
            wholes[position] = partial(_with_times, wholes[position], {self._time: from_micros(int(times[position]))})
        return replace(records, times=times, wholes=wholes)

    def uncount(self, records: Records) -> None:
        statistics = self._reader.statistics
        statistics.records -= len(records)
        statistics.missing.subtract({name: column.count_missing() for name, column in records.columns.items()})

    def _read(self, raw: RawBatch) -> list[Batch]:
        """If it raises, the reader has learnt nothing from the raw batch."""
        restore = self._reader.checkpoint()
        self._misfits.clear()
        earlier, self._reader.statistics.lookalikes = self._reader.statistics.lookalikes, {}
        try:
            batches = list(self._reader.batches([OneBatch(raw)], self._workers, once=True))
            looks, latest = self._looks_with(batches), self._reader.statistics.lookalikes
            self._reader.statistics.lookalikes = {
                name: how for name, how in (latest | earlier).items() if looks[name] > 0
            }
            if raw.untyped:
                misfits = self._checker.misfits()
                for formula in self._formulas() if misfits else ():
                    if formula.name in misfits:
                        raise misfits[formula.name]
                self._kinds[self._source] |= self._reader.statistics.kinds
        except (DataError, SourceError):
            restore()
            raise
        self._reader.statistics.headers.clear()  # it cannot name a feed's file; see `absent_columns`
        self._looks = looks
        return batches

    def _looks_with(self, batches: Sequence[Batch]) -> Counter[str]:
        """The reader judges each batch alone, and a feed's batch may be one stray record."""
        looks, alike = self._looks.copy(), self._reader.statistics.lookalikes
        for name, column in (each for batch in batches for each in batch.columns.items()):
            if column.kind is Kind.TEXT:
                looks[name] += (len(column) - column.count_missing()) * (1 if name in alike else -1)
        return looks

    def _under_one_header(self, rows: Array, messages: Sequence[Message], bad: list[BadMessage]) -> list[Records]:
        with suppress(DataError, SourceError):  # then each row is looked at
            if raw := self.decoder.whole_rows(messages):
                return self._typed(_Decoded(rows, messages, ()), raw, bad)
        fields, errors = self.decoder.fields_of_each(messages)
        decoded = _without(_Decoded(rows, messages, fields), {at: _reason(error) for at, error in errors.items()}, bad)
        if decoded.messages and messages[0].header is None:
            decoded = _without(decoded, self._unsuitable(decoded), bad)
        return self._in_halves(decoded, bad) if decoded.messages else []

    def _in_halves(self, decoded: _Decoded, bad: list[BadMessage]) -> list[Records]:
        """A record that spoils its whole batch, such as by making a column text, is found by halving."""
        try:
            return self._typed(decoded, self.decoder.raw(decoded.messages, decoded.fields, decoded.messages[0]), bad)
        except (DataError, SourceError) as error:
            if (size := len(decoded.messages)) == 1:
                bad.append(decoded.bad(0, _reason(error)))
                return []
        halves = range(size // 2), range(size // 2, size)
        return [records for half in halves for records in self._in_halves(decoded.part(half), bad)]

    def _typed(self, decoded: _Decoded, raw: RawBatch, bad: list[BadMessage]) -> list[Records]:
        first, size = self._reader.numbered + 1, raw.size
        batches = self._read(raw)
        bad += (decoded.bad(misfit.row - first, misfit.reason, misfit.record) for misfit in self._misfits)
        parts = []
        for batch in batches:
            (chunk,), positions = batch.chunks, batch.numbers - first
            assert batch.times is not None
            wholes = np.full(size, whole := partial(_whole, self.decoder, chunk.typed), object)
            for number, times in chunk.settled.items():
                wholes[number - first] = partial(_with_times, whole, times)
            rows, messages = decoded.rows[positions], objects(decoded.messages)[positions]
            columns = {name: batch.columns[name] for name in self._valued}
            parts.append(Records(self._source.name, rows, batch.times, columns, messages, wholes[positions]))
        return parts

    def _unsuitable(self, decoded: _Decoded) -> dict[int, str]:
        """JSON keeps its own types. Those that most of the first records have are the ones expected."""
        records = decoded.fields
        untimed = {
            position: self._lack_of_time(records[position], decoded.messages[position])
            for position, time in enumerate(_values(records, self._time))
            if time is ABSENT
        }
        types = (map(type, _values(records, name)) for name in self._undeclared)
        shapes = list(zip(*types, strict=True)) or [()] * len(records)
        counts = Counter(shapes)
        counts -= Counter(shapes[position] for position in untimed)
        self._faults = self._faults if len(self._faults) < _MOST_SHAPES else {}
        for shape, _ in counts.most_common():
            if shape not in self._faults:
                self._faults[shape] = self._fault(shape)
        if not any(map(self._faults.get, counts)):
            return untimed
        return {
            position: fault for position, shape in enumerate(shapes) if (fault := self._faults.get(shape))
        } | untimed

    def _lack_of_time(self, record: dict[str, Any], message: Message) -> str:
        hint = name_hint(self._time, list(field_names(record)), "fields")
        hint += f"; with time={ARRIVAL!r}, its arrival is its time" if message.arrival else ""
        return f"the record has no time in {self._time!r}; {hint}"

    def _fault(self, shape: tuple[type, ...]) -> str | None:
        """The record may stand for all its source's variables at once, or for one beside earlier records."""
        kinds = {name: _KINDS[of] for name, of in zip(self._undeclared, shape, strict=True) if of in _KINDS}
        known = self._kinds[self._source]
        for name, kind in kinds.items():
            if kind is Kind.OBJECT and known.get(name, kind) is not kind:
                return f"field {name!r} is a list or an object, but earlier records have a single value"
        for formula in self._formulas():
            own = [variable for variable in formula.variables if variable.source is self._source]
            try:
                for chosen in (own, *([variable] for variable in own)):
                    check_types(formula, partial(self._kind_of, chosen, kinds), lambda _: None)
            except SourceError as error:
                return "; ".join(filter(None, [f"{_UNSUITED} rule {formula.name!r}: {error.message}", error.hint]))
        self._kinds[self._source] = kinds | known
        return None

    def _formulas(self) -> list[Formula]:
        """The rules that a record has to suit."""
        return [] if self._is_lenient else [rule.formula for rule in self._checker.engine.rules if not rule.failure]

    def _kind_of(self, chosen: list[Variable], kinds: Mapping[str, Kind], field: Field) -> Kind:
        source = field.variable.source
        known = source.schema.types.get(field.name) or self._kinds.get(source, {}).get(field.name)
        in_a_filter = field.variable == any_row(source)
        if (
            source is self._source
            and field.name in kinds
            and (known is None or in_a_filter or field.variable in chosen)
        ):
            return kinds[field.name]
        return known or Kind.EMPTY


def _values(records: Sequence[dict[str, Any]], name: str) -> Iterable[Any]:
    if "." in name:
        return map(field_of, records, repeat(name))
    return map(dict.get, records, repeat(name), repeat(ABSENT))


def _without(decoded: _Decoded, reasons: Mapping[int, str], bad: list[BadMessage]) -> _Decoded:
    """Move the messages at those positions to `bad`."""
    bad += (decoded.bad(position, reason) for position, reason in reasons.items())
    return decoded.part([at for at in range(len(decoded.messages)) if at not in reasons]) if reasons else decoded


def _reason(error: Exception) -> str:
    if isinstance(error, SourceError):
        return f"{_UNSUITED} the rules: {error.message}"
    return "; ".join(filter(None, [error.message, error.hint])) if isinstance(error, DataError) else str(error)


def _whole(decoder: Decoder, typed: Callable[[dict[str, Any]], dict[str, Any]], message: Message) -> dict[str, Any]:
    return typed(decoder.fields(message))


def _with_times(
    whole: Callable[[Message], dict[str, Any]], times: Mapping[str, datetime], message: Message
) -> dict[str, Any]:
    record = whole(message)
    for name, time in times.items():
        record = with_field(record, name, time)
    return record
