"""One file, pipe or frame: finding out its format and opening it."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, Protocol

import pyarrow as pa

from holdtrue.core import DataError, Location, UsageError
from holdtrue.tables.bytes.layout import Layout, layout_of, suffix_of
from holdtrue.tables.bytes.lines import blocks, last_line_end
from holdtrue.tables.bytes.streams import (
    PARQUET,
    ZIP,
    Opened,
    as_utf8,
    explained,
    name_of,
    opened,
    raw_stream,
    rejoined,
)
from holdtrue.tables.formats.arrow import arrow_batches
from holdtrue.tables.formats.csv import CsvTable
from holdtrue.tables.formats.frames import is_frame, loaded_frame, record_batches
from holdtrue.tables.formats.parquet import ParquetFile, parquet_batches
from holdtrue.tables.formats.raw_batch import Deferred, Origin, RawBatch, RawBatchTask, Request, Stored

_WORTH_DEFERRING = 1 << 20  # bytes


class MemoryInput:
    file = None
    rereadable = True
    size = 0
    position = 0

    def __init__(self, data: Any) -> None:
        self._data = loaded_frame(data) if is_frame(data) else data

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        if isinstance(self._data, Sequence):
            return record_batches(self._data, request.fields, request.clock)
        return arrow_batches([self._data], request.fields, request.clock)


@dataclass(frozen=True, slots=True)
class _OnDisk:
    """A file from which records can be fetched later, as long as it has at most been appended to."""

    file: str
    path: str
    status: os.stat_result

    def open(self) -> Any:
        now, then = os.stat(self.path), self.status
        if now.st_ino != then.st_ino or (now.st_size <= then.st_size and now.st_mtime_ns != then.st_mtime_ns):
            raise DataError("the file changed while it was being read", Location(self.file))
        return pa.OSFile(self.path)

    def block(self, start: int, size: int) -> bytearray:
        with explained(self.file), self.open() as stream:
            return bytearray(stream.read_at(size - 1, start) + b"\n")  # the last line may have been given its end


class FileInput:
    """A path, or `-` for standard input. A `suffix` names the format in place of the path's own."""

    layout: Layout | None = None  # once reading has begun
    worksheets: Sequence[str] = ()

    def __init__(self, path: str, *, suffix: str | None = None) -> None:
        self._name(name_of(path), suffix)
        self._path = path
        self.rereadable = sys.stdin.buffer.seekable() if path == "-" else os.path.isfile(path)
        self._start = sys.stdin.buffer.tell() if path == "-" and self.rereadable else None
        self.size = os.path.getsize(path) if self.rereadable and path != "-" else 0
        self._place = _OnDisk(self.file, os.path.abspath(path), os.stat(path)) if self.size else None

    def _name(self, file: str, suffix: str | None = None) -> None:
        """All that a subclass with an `_open` of its own has to set up."""
        self.file, self._suffix = file, suffix or suffix_of(file)
        self.rereadable, self.size, self.position = True, 0, 0
        self._place = None

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with raw_stream(self._path) as stream:
            if self._start is not None:
                stream.seek(self._start)
            yield stream

    def again(self) -> FileInput | None:
        """The whole file, with a position of its own."""
        return None if self._path == "-" else FileInput(self._path, suffix=self._suffix)

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        with opened(self.file, self._open) as content:
            for task in self._raw_batches(content, request):
                self.position = content.raw.tell() if self.size else 0
                yield task
            self.position = self.size

    def _raw_batches(self, content: Opened, request: Request) -> Iterator[RawBatchTask]:
        place = self._place if content.rest is content.raw else None
        if content.head.startswith(PARQUET) or self._suffix == ".parquet":
            self.layout = Layout("parquet")
            if place:
                return parquet_batches([ParquetFile(Origin(self.file), place.open)], request)
            return parquet_batches(
                [ParquetFile(Origin(self.file), partial(nullcontext, content.seekable()), False)], request
            )
        if content.head.startswith(ZIP):
            from holdtrue.tables.formats.xlsx import Workbook

            book = Workbook(content.seekable(), self.file, request.conventions.decimal)
            self.layout, self.worksheets = book.layout(request.fields, request.conventions), book.titles
            return book.raw_batches(CsvTable.of(self.file, self.layout, request)) if self.layout.header else iter(())
        self.layout = layout_of(content.head, self.file, request.fields, request.conventions, self._suffix)
        head, rest = as_utf8(content.head, content.rest, self.layout)
        place = None if self.layout.is_recoded or self.size < _WORTH_DEFERRING else place
        start, above = self.layout.start, self.layout.lines_above
        return text_batches(self.file, self.layout, head[start:], rest, request, above, place)


def text_batches(
    file: str,
    layout: Layout,
    head: bytes,
    rest: BinaryIO,
    request: Request,
    lines_above: int = 0,
    place: _OnDisk | None = None,
) -> Iterator[RawBatchTask]:
    """The records in `head` and then `rest`, which are UTF-8 and start with a record, anywhere below the header."""
    if layout.format == "json":
        from holdtrue.tables.formats.json_array import json_array_batches

        yield from json_array_batches(file, rejoined(head, rest), request.fields)
        return
    read: Callable[[bytearray], RawBatch]
    stored: Callable[[bytearray], Stored]
    if layout.format == "jsonl":
        from holdtrue.tables.formats.jsonl import jsonl_block

        read, cut = partial(jsonl_block, file, request.compile, wanted=request.fields), last_line_end
        stored = lambda block: jsonl_block(file, request.compile, block, ()).stored  # noqa: E731
    elif layout.header:
        table = CsvTable.of(file, layout, request)
        read, stored, cut = table.raw, table.stored, layout.dialect.last_record_end
    else:
        return

    def batch(block: bytearray, start: int, above: int) -> RawBatch:
        size = len(block)
        return replace(
            read(block).moved_down(above), lasting=Deferred(lambda: stored(place.block(start, size))) if place else None
        )

    parts, start = blocks(head, rest, cut), layout.start
    for block in chain([next(parts, bytearray())], parts):
        yield partial(batch, block, start, lines_above)
        start, lines_above = start + len(block), 0


class LinesInput:
    """JSON Lines that have been received, each without its line feed."""

    file = None
    rereadable = True
    size = 0
    position = 0

    def __init__(self, lines: Sequence[bytes]) -> None:
        self._lines = lines

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        from holdtrue.tables.formats.jsonl import decoded_batch

        yield partial(decoded_batch, bytearray(b"\n").join([*self._lines, b""]), list(request.fields))


class Input(Protocol):
    @property
    def file(self) -> str | None: ...

    @property
    def rereadable(self) -> bool: ...

    @property
    def size(self) -> int:
        """In bytes, like `position`; zero if it is unknown."""

    @property
    def position(self) -> int: ...

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]: ...


@contextmanager
def kept_on_disk(path: str) -> Iterator[FileInput]:
    """An input that can be read again and again, even if `path` is a pipe."""
    if (given := FileInput(path)).rereadable and path != "-":
        yield given
        return
    from tempfile import NamedTemporaryFile

    with NamedTemporaryFile() as copy, raw_stream(path) as pipe:
        shutil.copyfileobj(pipe, copy)
        copy.flush()
        source = FileInput(copy.name)
        source.file = given.file
        yield source


def read_again(source: Input) -> Input | None:
    """The same records, to be read while `source` is. None if that cannot be done."""
    if not source.rereadable:
        return None
    return source.again() if isinstance(source, FileInput) else source


def inputs_of(data: Any) -> list[Input]:
    """`data` is a path, a frame, a list of records, or a list of paths and frames."""
    if isinstance(data, str | os.PathLike):
        return [FileInput(os.fspath(data))]
    if is_frame(data):
        return [MemoryInput(data)]
    if not isinstance(data, Sequence | Iterator) or isinstance(data, bytes | io.IOBase):
        raise UsageError(f"data must be a path, a data frame or a list of dicts, not {type(data).__name__}")
    items = list(data)
    if items and all(isinstance(item, str | os.PathLike) or is_frame(item) for item in items):
        return [part for item in items for part in inputs_of(item)]
    return [MemoryInput(items)]
