"""One file, pipe or frame: finding out its format and opening it."""

from __future__ import annotations

import io
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any, BinaryIO, Protocol

from holdtrue.core import CompileMode, UsageError
from holdtrue.tables.bytes.layout import Layout, layout_of, suffix_of
from holdtrue.tables.bytes.lines import ROWS_PER_BATCH, blocks
from holdtrue.tables.bytes.streams import PARQUET, ZIP, Opened, as_utf8, name_of, opened, raw_stream, rejoined
from holdtrue.tables.conventions import Conventions
from holdtrue.tables.formats.frames import arrow_batches, is_frame, loaded_frame, record_batches
from holdtrue.tables.formats.raw_batch import RawBatchTask
from holdtrue.tables.values.times import Clock

if TYPE_CHECKING:
    from holdtrue.tables.formats.csv import CsvTable


@dataclass(frozen=True, slots=True)
class Request:
    """What to take from the input."""

    fields: Collection[str]
    whole_records: bool  # every CSV column needs its type, because a function gets to see them all
    clock: Clock
    compile: CompileMode
    conventions: Conventions = field(default_factory=Conventions)
    gaps_allowed: bool = False  # a record could lack every value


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

    def _name(self, file: str, suffix: str | None = None) -> None:
        """All that a subclass with an `_open` of its own has to set up."""
        self.file, self._suffix = file, suffix or suffix_of(file)
        self.rereadable, self.size, self.position = True, 0, 0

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
        if content.head.startswith(PARQUET) or self._suffix == ".parquet":
            self.layout = Layout("parquet")
            return parquet_batches(content.seekable(), request)
        if content.head.startswith(ZIP):
            from holdtrue.tables.formats.xlsx import Workbook

            book = Workbook(content.seekable(), self.file, request.conventions.decimal)
            self.layout, self.worksheets = book.layout(request.fields, request.conventions), book.titles
            return book.raw_batches(_table(self.file, self.layout, request)) if self.layout.header else iter(())
        self.layout = layout_of(content.head, self.file, request.fields, request.conventions, self._suffix)
        head, rest = as_utf8(content.head, content.rest, self.layout)
        return text_batches(self.file, self.layout, head[self.layout.start :], rest, request, self.layout.lines_above)


def text_batches(
    file: str, layout: Layout, head: bytes, rest: BinaryIO, request: Request, lines_above: int = 0
) -> Iterator[RawBatchTask]:
    """The records in `head` and then `rest`, which are UTF-8 and start with a record, anywhere below the header."""
    if layout.format == "jsonl":
        from holdtrue.tables.formats.jsonl import jsonl_batches

        yield from jsonl_batches(file, head, rest, request.fields, request.compile)
    elif layout.format == "json":
        from holdtrue.tables.formats.json_array import json_array_batches

        yield from json_array_batches(file, rejoined(head, rest), request.fields)
    elif layout.header:
        table, parts = _table(file, layout, request), blocks(head, rest, layout.dialect.last_record_end)
        yield partial(table.raw, next(parts, bytearray()), lines_above)
        yield from (partial(table.raw, block, 0) for block in parts)


def _table(file: str, layout: Layout, request: Request) -> CsvTable:
    from holdtrue.tables.formats.csv import CsvTable

    return CsvTable.of(
        file, layout, request.fields, every_column=request.whole_records, gaps_allowed=request.gaps_allowed
    )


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


def parquet_batches(stream: BinaryIO, request: Request, row_groups: range | None = None) -> Iterator[RawBatchTask]:
    from pyarrow.parquet import ParquetFile

    batches = ParquetFile(stream, pre_buffer=False).iter_batches(ROWS_PER_BATCH, row_groups, use_threads=False)
    return arrow_batches(batches, request.fields, request.clock)
