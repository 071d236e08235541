"""Parts of files, which can be read apart and still give the records of the whole."""

from __future__ import annotations

import glob
import io
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np
from msgspec import structs

from holdtrue.core import DataError, Location, UsageError, Workers, replace, without_passwords
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.streams import HEAD_SIZE, explained, open_local
from holdtrue.tables.columns.column import Kind
from holdtrue.tables.formats.inputs import FileInput, text_batches
from holdtrue.tables.formats.parquet import parquet_batches
from holdtrue.tables.formats.raw_batch import File, Input, RawBatch, RawBatchTask, Request
from holdtrue.tables.reading.batch import Batch, Chunk
from holdtrue.tables.reading.reader import BadRecord, Reader
from holdtrue.tables.reading.schema import Schema, TypedBatch
from holdtrue.tables.sources.databases import is_database
from holdtrue.tables.sources.locating import URL, Storage, give_partitions, inputs_named
from holdtrue.tables.values.times import Clock


@dataclass(frozen=True)
class SharedFile(Input):
    """A file that a cluster's workers open themselves."""

    name: str
    index: int  # among its source's files, for one may be given twice
    origin: File = field(compare=False)

    def opened(self) -> BinaryIO:
        assert self.origin.open
        try:
            return io.BufferedReader(self.origin.open())
        except FileNotFoundError:
            hint = "the workers read the files themselves, at the absolute path; a folder's URL must end in /"
            raise DataError("no such file", Location(self.name), hint) from None

    def again(self) -> PartInput:
        return PartInput(Part(self, 0))


def shared_files(names: Iterable[str], clock: Clock) -> list[SharedFile]:
    """Folders and patterns are listed here. A single file need only exist where the workers are."""
    inputs = [each for name in names for each in _inputs_for_workers(os.fspath(name))]
    give_partitions(inputs, clock)
    for each in (each for each in inputs if not URL.match(each.file)):  # a worker may have a copy of its own
        each.origin = structs.replace(each.origin, open=partial(open_local, os.path.abspath(each.file)))
    return [SharedFile(each.file, index, each.origin) for index, each in enumerate(inputs)]


def _inputs_for_workers(name: str) -> list[FileInput]:
    address, is_url = name.partition("?")[0], bool(URL.match(name))
    if is_url and not ("*" in address or address.endswith("/") or is_database(name)):
        return [FileInput(File(without_passwords(address), Storage(name).open))]
    if not (is_url or name in ("", "-") or os.path.exists(name) or glob.has_magic(name)):
        return [FileInput(File(name))]
    inputs = inputs_named(name)
    for each in (each for each in inputs if type(each) is not FileInput):
        hint = "save the data to a file first"
        raise UsageError("a cluster's workers cannot read a pipe or a database", Location(str(each.file)), hint)
    return cast(list[FileInput], inputs)


@dataclass(frozen=True, slots=True)
class Part:
    file: SharedFile
    size: int  # in bytes
    extent: range | None = None  # bytes of text if there is a layout, or else Parquet's row groups; None is all
    layout: Layout | None = None
    following: tuple[SharedFile, ...] = ()  # whole files that cannot be read without it
    rows_before: int = 0  # in its source
    lines_before: int = 0  # in its file


def joined(parts: Iterable[Part]) -> list[Part]:
    """Neighbours as one part, which is read in fewer and larger raw batches."""
    runs: list[Part] = []
    for part in parts:
        last = runs[-1] if runs else None
        if last and last.file == part.file and last.extent and part.extent and last.extent.stop == part.extent.start:
            runs[-1] = replace(last, size=last.size + part.size, extent=range(last.extent.start, part.extent.stop))
        else:
            runs.append(part)
    return runs


class PartReader(Reader):
    """A reader of one part, which numbers rows and lines as in the whole source of `files`."""

    def __init__(
        self, schema: Schema, request: Request, on_bad: Callable[[BadRecord], None], files: Sequence[SharedFile]
    ) -> None:
        super().__init__(schema, request, on_bad)
        self._files = files
        self._input: PartInput | None = None
        self._first_times: dict[str, int] = {}
        self._begins_near_repeated_hour = False
        self._ends_in_repeated_hour: dict[str, bool] = {}

    def read(self, part: Part, workers: Workers) -> Generator[Batch, None, None]:
        self.numbered, self._input = part.rows_before, PartInput(part)
        # In one pass, a file that leaves a column's style in doubt takes that of the last file that showed one.
        at = part.file.index
        self.other_inputs = () if part.following else (*reversed(self._files[:at]), *self._files[at + 1 :])
        inputs = [self._input, *(file.again() for file in part.following)]
        yield from self.batches(inputs, workers, once=False)

    @property
    def line_count(self) -> int:
        return sum(self._input.line_counts) if self._input else 0

    @property
    def bad_header(self) -> bytes:
        """The header that stands above the bad records."""
        return self._last_header.encode()

    @property
    def skipped_hours(self) -> dict[str, str]:
        """By column, the warning about its first time that the clocks skip."""
        return {name: found.warnings["skipped"] for name, found in self.clock_changes.items() if found.warnings}

    @property
    def near_repeated_hour(self) -> bool:
        """Whether records before or after those read may decide which of two times a local time is."""
        is_near = self._begins_near_repeated_hour or any(self._ends_in_repeated_hour.values())
        return is_near and not self.request.conventions.repeated_hour

    def _settle_times(self, typed: TypedBatch, chunk: Chunk, once: bool) -> Chunk:
        for name, column in typed.columns.items() if self._schema.clock.zone is not UTC else ():
            if column.kind is Kind.TIME and len(rows := np.flatnonzero(column.present())):
                first = self._first_times.setdefault(name, int(column.array[rows[0]]))
                cells = typed.at_clock_changes.get(name, ())
                shifts = {cell.index: cell.change.shift for cell in cells if cell.change and cell.change.shift > 0}
                self._begins_near_repeated_hour |= any(abs(column.array[i] - first) <= 2 * shifts[i] for i in shifts)
                self._ends_in_repeated_hour[name] = rows[-1] in shifts
        return super()._settle_times(typed, chunk, once)


class PartInput(FileInput):
    defers = False  # its records may be sent to another worker

    def __init__(self, part: Part) -> None:
        super().__init__(part.file.origin)
        self._part, self.line_counts = part, list[int]()

    def _open(self) -> BinaryIO:
        return self._part.file.opened()

    def again(self) -> PartInput:
        return self._part.file.again()

    def _tasks(self, request: Request) -> Iterator[RawBatchTask]:
        part = self._part
        if part.extent is None:
            yield from super()._tasks(request)
            return
        with explained(self.file), self._open() as stream:
            if part.layout is None:
                yield from parquet_batches([self.origin], request, stream, part.extent)
                return
            text = io.BufferedReader(cast(Any, stream).raw.get_stream(part.extent.start, len(part.extent)))
            above = part.layout.lines_above if part.extent.start == part.layout.start else 0
            shift = part.lines_before
            for task in text_batches(self.file, part.layout, text.read(HEAD_SIZE), text, request, above):
                yield partial(self._moved_down, task, shift)
                shift = 0

    def _moved_down(self, task: RawBatchTask, shift: int) -> RawBatch:
        self.line_counts.append((raw := task()).line_count)
        return raw.moved_down(shift)
