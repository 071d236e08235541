"""One source's messages become typed records. One that has no time, or could stop a rule, is kept out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import groupby, repeat
from typing import Any, NamedTuple

from holdtrue.core import DataError, Location, SourceError, Workers, name_hint
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Field, Variable, any_row
from holdtrue.rules.language.typecheck import check_types
from holdtrue.rules.live.ordering import TimedRecord
from holdtrue.tables import (
    ABSENT,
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


class Refused(NamedTuple):
    row: int
    message: Message
    reason: str


class _Decoded(NamedTuple):
    row: int
    message: Message
    fields: dict[str, Any]


class Screen:
    """`kinds` has the first type of each JSON field, and is shared by the screens of all sources."""

    def __init__(self, source: Source, checker: Checker, kinds: dict[Source, dict[str, Kind]]) -> None:
        assert source.schema.time is not None
        self._source, self._checker, self._kinds, self._time = source, checker, kinds, source.schema.time
        self._reader, self._workers = checker.readers[source], Workers(1)
        self._misfits: list[BadRecord] = []
        self._reader.on_bad = self._misfits.append
        self._numbered = 0  # by the reader
        self.decoder = Decoder(self._reader.request)
        self._valued = valued_fields(source, checker)
        self._undeclared = [name for name in self._valued if name not in source.schema.types]
        self._faults: dict[tuple[type, ...], str | None] = {}  # by the types of the undeclared fields

    def records(self, messages: Iterable[tuple[int, Message]]) -> tuple[list[TimedRecord], list[Refused]]:
        """Each message comes with its row."""
        records: list[TimedRecord] = []
        refused: list[Refused] = []
        for header, run in groupby(messages, lambda numbered: numbered[1].header):
            decoded = []
            for row, message in run:
                try:
                    decoded.append(_Decoded(row, message, self._timed(self.decoder.fields(message), header)))
                except (DataError, ValueError) as error:
                    refused.append(Refused(row, message, _reason(error)))
            if decoded := decoded if header else self._suitable(decoded, refused):
                records += self._typed(decoded, refused)
        return records, sorted(refused)

    def check_header(self, message: Message) -> None:
        """Raises the error that a file with this header would get."""
        try:
            self._read(self.decoder.raw([], [], message))
        except DataError as error:
            raise DataError(error.message, Location(message.origin), error.hint) from None
        self._checker.check_fields(self._source)

    def absent_columns(self, message: Message) -> list[str]:
        """The fields that are read, and that the message's header lacks."""
        columns = self.decoder.raw([], [], message).columns
        return [name for name in self._valued if name not in columns and name.rpartition(".")[0] not in columns]

    def at_time(self, record: TimedRecord, time: int) -> TimedRecord:
        """A local time in a repeated hour was placed by the records around it, which may be gone."""
        if record.time == time:
            return record
        if changes := self._reader.clock_changes.get(self._time):
            changes.note_step_back()
        return record._replace(time=time, whole=partial(_with_times, record.whole, {self._time: from_micros(time)}))

    def uncount(self, record: TimedRecord) -> None:
        statistics = self._reader.statistics
        statistics.records -= 1
        statistics.missing.subtract(
            name for name, value in zip(self._valued, record.values, strict=True) if value is None
        )

    def _timed(self, fields: dict[str, Any], header: bytes | None) -> dict[str, Any]:
        if header is None and field_of(fields, self._time) is ABSENT:
            hint = name_hint(self._time, list(field_names(fields)), "fields")
            raise ValueError(f"the record has no time in {self._time!r}; {hint}")
        return fields

    def _read(self, raw: RawBatch) -> list[Batch]:
        """If it raises, the reader has learnt nothing from the raw batch."""
        restore = self._reader.checkpoint()
        self._misfits.clear()
        try:
            batches = list(self._reader.batches([OneBatch(raw)], self._workers, once=True))
            if raw.untyped:
                self._checker.check_types()
                self._kinds[self._source] |= self._reader.statistics.kinds
        except (DataError, SourceError):
            restore()
            raise
        self._reader.statistics.headers.clear()  # it cannot name a feed's file; see `absent_columns`
        return batches

    def _typed(self, decoded: Sequence[_Decoded], refused: list[Refused]) -> list[TimedRecord]:
        """A record that spoils its whole batch, such as by making a column text, is found by halving."""
        _, messages, fields = zip(*decoded, strict=True)
        try:
            batches = self._read(self.decoder.raw(messages, fields, messages[0]))
        except (DataError, SourceError) as error:
            if middle := len(decoded) // 2:
                return self._typed(decoded[:middle], refused) + self._typed(decoded[middle:], refused)
            refused.append(Refused(*decoded[0][:2], _reason(error)))
            return []
        first, self._numbered = self._numbered + 1, self._numbered + len(decoded)
        refused += (Refused(*decoded[misfit.row - first][:2], misfit.reason) for misfit in self._misfits)
        records = []
        for batch in batches:
            (chunk,) = batch.chunks
            assert batch.times is not None
            whole = partial(_whole, self.decoder, chunk.typed)
            values = (
                zip(*(batch.columns[name].tolist() for name in self._valued), strict=True)
                if self._valued
                else repeat(())
            )
            for number, time, own in zip(batch.numbers.tolist(), batch.times.tolist(), values, strict=False):
                row, message, _ = decoded[number - first]
                placed = partial(_with_times, whole, chunk.settled[number]) if number in chunk.settled else whole
                records.append(TimedRecord(time, self._source.name, row, message, own, placed))
        return records

    def _suitable(self, decoded: list[_Decoded], refused: list[Refused]) -> list[_Decoded]:
        """JSON keeps its own types. Those that most of the first records have are the ones expected."""
        columns = (map(type, map(field_of, (each.fields for each in decoded), repeat(n))) for n in self._undeclared)
        shapes = list(zip(*columns, strict=True)) or [()] * len(decoded)
        self._faults = self._faults if len(self._faults) < _MOST_SHAPES else {}
        for shape, _ in Counter(shapes).most_common():
            if shape not in self._faults:
                self._faults[shape] = self._fault(shape)
        faults = [self._faults[shape] for shape in shapes]
        refused += (Refused(*each[:2], fault) for each, fault in zip(decoded, faults, strict=True) if fault)
        return [each for each, fault in zip(decoded, faults, strict=True) if not fault]

    def _fault(self, shape: tuple[type, ...]) -> str | None:
        """The record may stand for all its source's variables at once, or for one beside earlier records."""
        kinds = {name: _KINDS[of] for name, of in zip(self._undeclared, shape, strict=True) if of in _KINDS}
        known = self._kinds[self._source]
        for name, kind in kinds.items():
            if kind is Kind.OBJECT and known.get(name, kind) is not kind:
                return f"field {name!r} is a list or an object, but earlier records have a single value"
        for formula in self._checker.rules.formulas:
            own = [variable for variable in formula.variables if variable.source is self._source]
            try:
                for chosen in (own, *([variable] for variable in own)):
                    check_types(formula, partial(self._kind_of, chosen, kinds), lambda _: None)
            except SourceError as error:
                return "; ".join(filter(None, [f"it does not suit rule {formula.name!r}: {error.message}", error.hint]))
        self._kinds[self._source] = kinds | known
        return None

    def _kind_of(self, chosen: list[Variable], kinds: Mapping[str, Kind], field: Field) -> Kind:
        source = field.variable.source
        known = source.schema.types.get(field.name) or self._kinds[source].get(field.name)
        in_a_filter = field.variable == any_row(source)
        if (
            source is self._source
            and field.name in kinds
            and (known is None or in_a_filter or field.variable in chosen)
        ):
            return kinds[field.name]
        return known or Kind.EMPTY


def _reason(error: Exception) -> str:
    if isinstance(error, SourceError):
        return f"it does not suit the rules: {error.message}"
    return "; ".join(filter(None, [error.message, error.hint])) if isinstance(error, DataError) else str(error)


def valued_fields(source: Source, checker: Checker) -> list[str]:
    """Those of `TimedRecord.values`."""
    return [name for name in checker.rules.fields(source) if name != source.schema.time]


def _whole(decoder: Decoder, typed: Callable[[dict[str, Any]], dict[str, Any]], message: Message) -> dict[str, Any]:
    return typed(decoder.fields(message))


def _with_times(
    whole: Callable[[Message], dict[str, Any]], times: Mapping[str, datetime], message: Message
) -> dict[str, Any]:
    record = whole(message)
    for name, time in times.items():
        record = with_field(record, name, time)
    return record
