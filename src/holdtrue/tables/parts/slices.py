"""Parts of files, which can be read apart and still give the records of the whole."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC
from functools import partial
from typing import Any, BinaryIO, cast

import numpy as np
import pyarrow as pa

from holdtrue.core import DataError, Location, UsageError, Workers
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.bytes.streams import HEAD_SIZE
from holdtrue.tables.columns.column import Kind
from holdtrue.tables.formats.inputs import FileInput, text_batches
from holdtrue.tables.formats.parquet import ParquetFile, parquet_batches
from holdtrue.tables.formats.raw_batch import Origin, RawBatch, RawBatchTask, Request
from holdtrue.tables.reading.batch import Batch, Chunk
from holdtrue.tables.reading.reader import BadRecord, Reader
from holdtrue.tables.reading.schema import Schema, TypedBatch


@dataclass(frozen=True, slots=True)
class File:
    name: str  # as the user gave it
    address: str  # an absolute path, or an fsspec URL
    position: int  # among its source's files, for one may be given twice

    @classmethod
    def named(cls, name: str, position: int) -> File:
        if not name:
            raise UsageError("the name of a data file is empty")
        is_url = "://" in name
        if name == "-" or not (is_url or os.path.isfile(name) or os.path.isdir(name) or not os.path.exists(name)):
            raise UsageError("a cluster's workers cannot read a pipe", Location(name), "save the data to a file first")
        return cls(name, name if is_url else os.path.abspath(name), position)

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        try:
            with self._opener() as stream:
                yield stream
        except (FileNotFoundError, IsADirectoryError) as error:
            if isinstance(error, IsADirectoryError):
                raise DataError("this is a folder", Location(self.name)) from None
            hint = f"the workers read the files themselves, and looked for {self.address}"
            raise DataError("no such file", Location(self.name), hint) from None
        except (OSError, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or error
            raise DataError(f"cannot read the file: {reason}", Location(self.name)) from error

    def _opener(self) -> Any:
        if "://" not in self.address:
            return open(self.address, "rb")
        from fsspec.core import OpenFile, url_to_fs

        try:
            system, path = url_to_fs(self.address)
        except (ImportError, ValueError) as error:  # fsspec names the package that the scheme needs
            raise DataError(f"cannot read the file: {error}", Location(self.name)) from None
        return OpenFile(system, path, "rb")


@dataclass(frozen=True, slots=True)
class Part:
    file: File
    size: int  # in bytes
    extent: range | None = None  # bytes of text if there is a layout, or else Parquet's row groups; None is all
    layout: Layout | None = None
    following: tuple[File, ...] = ()  # whole files that cannot be read without it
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
        self, schema: Schema, request: Request, on_bad: Callable[[BadRecord], None], files: Sequence[File]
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
        at = part.file.position
        others = () if part.following else (*reversed(self._files[:at]), *self._files[at + 1 :])
        self.other_inputs = [PartInput(Part(file, 0)) for file in others]
        inputs = [self._input, *(PartInput(Part(file, 0)) for file in part.following)]
        yield from self.batches(inputs, workers, once=False)

    @property
    def line_count(self) -> int:
        return self._input.line_count if self._input else 0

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
    def __init__(self, part: Part) -> None:
        self._name(part.file.name)
        self._part = part
        self._line_counts: list[int] = []

    @property
    def line_count(self) -> int:
        """The number of lines that have been read."""
        return sum(self._line_counts)

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with self._part.file.opened() as stream:
            yield stream

    def again(self) -> FileInput:
        return PartInput(Part(self._part.file, self._part.size))

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        part = self._part
        if part.extent is None:
            yield from super().raw_batches(request)
            return
        with self._open() as stream:
            if part.layout is None:
                yield from parquet_batches(
                    [ParquetFile(Origin(self.file), lambda: stream, False, part.extent)], request
                )
                return
            text = cast(BinaryIO, io.BufferedReader(_Excerpt(stream, part.extent)))
            above = part.layout.lines_above if part.extent.start == part.layout.start else 0
            shift = part.lines_before
            for task in text_batches(self.file, part.layout, text.read(HEAD_SIZE), text, request, above):
                yield partial(self._moved_down, task, shift)
                shift = 0

    def _moved_down(self, task: RawBatchTask, shift: int) -> RawBatch:
        raw = task()
        self._line_counts.append(raw.line_count)
        return raw.moved_down(shift)


class _Excerpt(io.RawIOBase):
    def __init__(self, stream: BinaryIO, extent: range) -> None:
        stream.seek(extent.start)
        self._stream, self._left = stream, len(extent)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(memoryview(buffer)[: self._left])  # type: ignore[attr-defined]
        self._left -= count
        return count
