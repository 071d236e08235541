"""A recorded table of signals, read into one array for each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from holdtrue.core import DataError, Location, Workers, available_cores, name_hint
from holdtrue.requirements.language.sheet import Sheet
from holdtrue.requirements.language.signals import Signal
from holdtrue.requirements.traces.columnar import Array, Trace
from holdtrue.tables import BadRecord, Batch, Conventions, FileInput, Kind, Reader, Request, Schema

_KINDS = {"bool": Kind.BOOL, "int": Kind.INT, "real": Kind.FLOAT, "enum": Kind.TEXT}


@dataclass(frozen=True, slots=True)
class Recording:
    trace: Trace
    file: str
    lines: Array | None
    warnings: tuple[str, ...] = ()

    def location(self, step: int) -> Location:
        return Location(self.file, None if self.lines is None else int(self.lines[step]))


def read_recording(path: str, sheet: Sheet, said: Conventions | None = None) -> Recording:
    source = FileInput(path)
    parts: dict[str, list[Array]] = {name: [] for name in sheet.signals}
    lines: list[Array] = []
    size = 0
    reader = signal_reader(sheet, said or Conventions())
    for batch in _batches(reader, source, sheet):
        size += len(batch)
        lines += (chunk.lines for chunk in batch.chunks if chunk.lines is not None)
        for name, signal in sheet.signals.items():
            parts[name].append(signal_values(batch, signal))
    columns = {name: np.concatenate(parts.pop(name) or [np.empty(0, bool)]) for name in sheet.signals}
    trace = Trace(columns.__getitem__, size, sheet.first_step)
    return Recording(trace, source.file, np.concatenate(lines) if lines else None, tuple(reader.statistics.losses))


def signal_reader(sheet: Sheet, said: Conventions) -> Reader:
    schema = Schema(types={name: _KINDS[signal.type] for name, signal in sheet.signals.items()})
    return Reader(schema, Request(list(sheet.signals), False, schema.clock, "auto", said), _refuse)


def _batches(reader: Reader, source: FileInput, sheet: Sheet) -> Iterator[Batch]:
    with (
        closing(Workers(available_cores())) as workers,
        closing(reader.batches([source], workers, once=True)) as batches,
    ):
        for batch in batches:
            for name in sheet.signals:
                if name not in reader.statistics.found:
                    hint = name_hint(name, reader.statistics.names, "columns")
                    raise DataError(f"the trace has no column {name!r}", Location(source.file), hint)
            yield batch


def _refuse(record: BadRecord) -> NoReturn:
    raise DataError(f"row {record.row}: {record.reason}", record.location)


def signal_values(batch: Batch, signal: Signal) -> Array:
    column = batch.columns[signal.name]
    if column.count_missing():
        _refuse_cell(
            batch, ~column.present(), f"{signal.name!r} has no value", "each row is one cycle, with every signal"
        )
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
        _refuse_cell(batch, unfit, f"{signal.name!r} must be {signal.expectation}, not {shown!r}")
    return values


def _refuse_cell(batch: Batch, faulty: Array, message: str, hint: str | None = None) -> NoReturn:
    index = int(faulty.argmax())
    raise DataError(f"row {batch.numbers[index]}: {message}", batch.chunks[0].location(index), hint)
