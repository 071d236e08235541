"""One file, pipe or frame: finding out its format and opening it."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import Any, BinaryIO, Protocol

import pyarrow as pa

from holdtrue.core import DataError, Location
from holdtrue.tables.bytes.encodings import GuessedEncoding, Recoder
from holdtrue.tables.bytes.layout import Layout, layout_of
from holdtrue.tables.bytes.lines import blocks, last_line_end
from holdtrue.tables.bytes.streams import (
    ARROW,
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
from holdtrue.tables.formats.arrow import arrow_batches, file_reader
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
        return arrow_batches(self._data, request.fields, request.clock)


def _unchanged(file: str, path: str, then: os.stat_result) -> Any:
    """Open a file again, as long as it has at most been appended to."""
    now = os.stat(path)
    if now.st_ino != then.st_ino or (now.st_size <= then.st_size and now.st_mtime_ns != then.st_mtime_ns):
        raise DataError("the file changed while it was being read", Location(file))
    return pa.OSFile(path)


class FileInput:
    """A path, or `-` for standard input. A `suffix` names the format in place of the path's own."""

    layout: Layout | None = None  # once reading has begun
    worksheets: Sequence[str] = ()
    _start: int | None = None  # of standard input, if that is a file
    _reopen: Callable[[], Any] | None = None  # gives an Arrow file, from which records can be fetched later

    def __init__(self, path: str, *, suffix: str | None = None, is_listed: bool = False) -> None:
        self._name(path if is_listed else name_of(path), suffix, is_listed)
        self._path = path
        if path == "-":
            self.rereadable = sys.stdin.buffer.seekable()
            self._start = sys.stdin.buffer.tell() if self.rereadable else None
            return
        try:
            status = os.stat(path)
        except OSError as error:  # a link that leads nowhere
            raise DataError(f"cannot read the file: {error.strerror}", Location(path)) from None
        self.rereadable = stat.S_ISREG(status.st_mode)
        self.size = status.st_size if self.rereadable else 0
        self._reopen = partial(_unchanged, path, os.path.abspath(path), status) if self.size else None

    def _name(self, file: str, suffix: str | None = None, is_listed: bool = False) -> None:
        """All that a subclass with an `_open` of its own has to set up."""
        self.file, self._suffix, self.origin = file, suffix, Origin(file, is_listed=is_listed)
        self.rereadable, self.size, self.position = True, 0, 0

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with raw_stream(self._path) as stream:
            if self._start is not None:
                stream.seek(self._start)
            yield stream

    def again(self) -> FileInput | None:
        """The whole file, with a position of its own."""
        return None if self._start is not None else copy(self)

    def as_parquet(self) -> ParquetFile | None:
        """A file whose name shows that it is Parquet can share batches with its neighbours."""
        return ParquetFile(self.origin, self._reopen) if self._reopen and self.file.endswith(".parquet") else None

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        with opened(self.file, self._open) as content:
            for task in self._raw_batches(content, request):
                self.position = content.raw.tell() if self.size else 0
                yield partial(self._with_origin, task)
            self.position = self.size

    def _with_origin(self, task: RawBatchTask) -> RawBatch:
        raw = task()
        return replace(raw, origins=[(self.origin, raw.size + len(raw.malformed))])

    def _raw_batches(self, content: Opened, request: Request) -> Iterator[RawBatchTask]:
        reopen, suffix = self._reopen if content.rest is content.raw else None, self._suffix or content.suffix
        if content.head.startswith(ARROW):
            self.layout = Layout("arrow")
            return arrow_batches(file_reader(content), request.fields, request.clock)
        if content.head.startswith(PARQUET) or suffix == ".parquet":
            self.layout = Layout("parquet")
            stream = None if reopen else content.seekable()
            return parquet_batches([ParquetFile(self.origin, reopen or (lambda: stream), bool(reopen))], request)
        if content.head.startswith(ZIP):
            from holdtrue.tables.formats.xlsx import Workbook

            book = Workbook(content.seekable(), self.file, request.conventions.decimal)
            self.layout, self.worksheets = book.layout(request.fields, request.conventions), book.titles
            return book.raw_batches(CsvTable.of(self.file, self.layout, request)) if self.layout.header else iter(())
        self.layout = layout_of(content.head, self.file, request.fields, request.conventions, suffix)
        head, rest = as_utf8(content.head, content.rest, self.layout)
        reopen = None if self.layout.is_recoded or self.size < _WORTH_DEFERRING else reopen
        start, above = self.layout.start, self.layout.lines_above
        return text_batches(self.file, self.layout, head[start:], rest, request, above, reopen)


class RemoteInput(FileInput):
    """A file in object storage."""

    def __init__(self, url: str, open_file: Callable[[], Any], size: int, is_listed: bool = False) -> None:
        self._name(url, is_listed=is_listed)
        self._open_file, self._reopen, self.size = open_file, open_file, size

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with io.BufferedReader(self._open_file()) as stream:
            yield stream


class Lake:
    """Parquet files that are read as one, so that a thousand small ones cost little more than one large one."""

    rereadable = True

    def __init__(self, files: Sequence[FileInput]) -> None:
        self._files, self.file, self.size, self.position = files, files[0].file, 0, 0
        self._by_name = {file.origin.file: file for file in files}

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        for task in parquet_batches(list(filter(None, (file.as_parquet() for file in self._files))), request):
            yield partial(self._noting_progress, task)

    def _noting_progress(self, task: RawBatchTask) -> RawBatch:
        raw = task()
        for origin, _ in raw.origins:
            file = self._by_name[origin.file]
            file.layout, file.position = Layout("parquet"), file.size
        return raw


def with_lakes(inputs: Sequence[Input]) -> Iterator[Input]:
    for is_parquet, run in groupby(inputs, lambda each: isinstance(each, FileInput) and bool(each.as_parquet())):
        files: list[Any] = list(run)
        yield from [Lake(files)] if is_parquet else files


def text_batches(
    file: str,
    layout: Layout,
    head: bytes,
    rest: BinaryIO,
    request: Request,
    lines_above: int = 0,
    reopen: Callable[[], Any] | None = None,
) -> Iterator[RawBatchTask]:
    """The records in `head` and then `rest`, which are UTF-8 and start with a record, anywhere below the header."""
    recode = Recoder(file, layout.encoding != "utf-8" or bool(request.conventions.encoding), layout.guessed)
    if layout.format == "json":
        from holdtrue.tables.formats.json_array import json_array_batches

        for task in json_array_batches(rejoined(head, rest), recode, request.fields):
            yield partial(_with_guess, task, recode.guessed)
        return
    read: Callable[[bytearray], RawBatch]
    stored: Callable[[bytearray], Stored]
    if layout.format == "jsonl":
        from holdtrue.tables.formats.jsonl import jsonl_block

        read, cut = partial(jsonl_block, request.compile, wanted=request.fields), last_line_end
        stored = lambda block: jsonl_block(request.compile, block, ()).stored  # noqa: E731
    elif layout.header:
        table = CsvTable.of(file, layout, request)
        read, stored, cut = table.raw, table.stored, layout.dialect.last_record_end
    else:
        return

    def fetched(start: int, size: int) -> Stored:
        assert reopen
        with explained(file), reopen() as stream:  # the last line may have been given its line feed
            return stored(recode(bytearray(stream.read_at(size - 1, start) + b"\n")))

    def batch(block: bytearray, above: int, lasting: Deferred | None) -> RawBatch:
        return replace(read(block).moved_down(above), lasting=lasting)

    parts, start = blocks(head, rest, cut), layout.start
    for block in chain([next(parts, bytearray())], parts):
        lasting = Deferred(partial(fetched, start, len(block))) if reopen else None
        yield partial(_with_guess, partial(batch, recode(block), lines_above, lasting), recode.guessed)
        start, lines_above = start + len(block), 0


def _with_guess(task: RawBatchTask, guessed: GuessedEncoding | None) -> RawBatch:
    raw = task()
    return replace(raw, guessed=guessed, losses=[guessed.warning(), *raw.losses]) if guessed else raw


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
        """The size in bytes, as `position` counts them, or zero if it is unknown."""

    @property
    def position(self) -> int: ...

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]: ...


def read_again(source: Input) -> Input | None:
    """The same records, to be read while `source` is. None if that cannot be done."""
    if not source.rereadable:
        return None
    return source.again() if isinstance(source, FileInput) else source
