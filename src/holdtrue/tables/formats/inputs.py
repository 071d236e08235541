"""One file, pipe or frame: finding out its format and opening it."""

from __future__ import annotations

import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import chain, groupby
from typing import Any, BinaryIO

import numpy as np

from holdtrue.core import DataError, Location, replace
from holdtrue.tables.bytes.encodings import GuessedEncoding, Recoder
from holdtrue.tables.bytes.layout import Layout, layout_of
from holdtrue.tables.bytes.lines import StoredLines, blocks, last_line_end, line_picker
from holdtrue.tables.bytes.streams import (
    ARROW,
    PARQUET,
    ZIP,
    Opened,
    as_utf8,
    explained,
    name_of,
    open_local,
    opened,
    raw_stream,
    rejoined,
)
from holdtrue.tables.formats.arrow import arrow_batches, file_reader
from holdtrue.tables.formats.csv import CsvTable
from holdtrue.tables.formats.frames import is_frame, loaded_frame, record_batches
from holdtrue.tables.formats.parquet import parquet_batches
from holdtrue.tables.formats.raw_batch import Deferred, File, Input, RawBatch, RawBatchTask, Request, Share, Stored

_WORTH_DEFERRING = 1 << 20  # bytes


class MemoryInput(Input):
    def __init__(self, data: Any) -> None:
        self._data = loaded_frame(data) if is_frame(data) else data

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        if isinstance(self._data, Sequence):
            return record_batches(self._data, request.fields, request.clock)
        return arrow_batches(self._data, request.fields, request.clock)


class FileInput(Input):
    """A file in any format, wherever it is kept. A `suffix` names the format in place of the file's own."""

    file: str
    layout: Layout | None = None  # once reading has begun
    worksheets: Sequence[str] = ()
    defers = True  # whole records are left in the file, if they can be fetched from it later

    def __init__(self, origin: File, suffix: str | None = None) -> None:
        self.origin, self.file, self.size, self._suffix = origin, origin.name, origin.size, suffix

    def _open(self) -> AbstractContextManager[BinaryIO]:
        assert self.origin.open
        return io.BufferedReader(self.origin.open())

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        return (partial(self._with_share, task) for task in self._tasks(request))

    def _with_share(self, task: RawBatchTask) -> RawBatch:
        raw = task()
        return replace(raw, shares=raw.shares or [Share(self.origin, raw.size + len(raw.malformed), raw.stored)])

    def _tasks(self, request: Request) -> Iterator[RawBatchTask]:
        with opened(self.file, self._open) as content:
            for task in self._raw_batches(content, request):
                self.position = content.raw.tell() if self.size else 0
                yield task
            self.position = self.size

    def _raw_batches(self, content: Opened, request: Request) -> Iterator[RawBatchTask]:
        reopen = self.origin.open if self.defers and content.rest is content.raw else None
        suffix = self._suffix or content.suffix
        if content.head.startswith(ARROW):
            self.layout = Layout("arrow")
            return arrow_batches(file_reader(content), request.fields, request.clock)
        if content.head.startswith(PARQUET) or suffix == ".parquet":
            self.layout = Layout("parquet")
            return parquet_batches([self.origin], request, None if reopen else content.seekable())
        if content.head.startswith(ZIP):
            from holdtrue.tables.formats.xlsx import Workbook

            book = Workbook(content.seekable(), self.file, request.conventions.decimal)
            self.layout, self.worksheets = book.layout(request.fields, request.conventions), book.titles
            return book.raw_batches(CsvTable.of(self.file, self.layout, request)) if self.layout.header else iter(())
        self.layout = layout_of(content.head, self.file, request.fields, request.conventions, suffix)
        head, rest = as_utf8(content.head, content.rest, self.layout)
        reopen = None if self.layout.is_recoded or self.size < _WORTH_DEFERRING else reopen
        start, above = self.layout.start, self.layout.lines_above
        return text_batches(self.file, self.layout, head[start:], rest, request, above, reopen, self.size)


class PipeInput(FileInput):
    """What cannot be opened twice: standard input, which is `-`, or a named pipe or a device."""

    def __init__(self, path: str, suffix: str | None = None) -> None:
        super().__init__(File(name_of(path)), suffix)
        self._path, self.rereadable = path, path == "-" and sys.stdin.buffer.seekable()
        self._start = sys.stdin.buffer.tell() if self.rereadable else 0

    def _open(self) -> AbstractContextManager[BinaryIO]:
        if self.rereadable:
            sys.stdin.buffer.seek(self._start)
        return raw_stream(self._path)

    def again(self) -> None:
        return None


def local_input(path: str, *, suffix: str | None = None, is_listed: bool = False) -> FileInput:
    with explained(path if is_listed else name_of(path)):  # a link may lead nowhere
        if path == "-" or not stat.S_ISREG((status := os.stat(path)).st_mode):
            return PipeInput(path, suffix)
    opener = partial(_unchanged, path, os.path.abspath(path), status)
    return FileInput(File(path, opener, status.st_size, is_listed), suffix)


def _unchanged(file: str, path: str, then: os.stat_result) -> Any:
    """Open a file, as long as it has at most been appended to."""
    now = os.stat(path)
    if now.st_ino != then.st_ino or (now.st_size <= then.st_size and now.st_mtime_ns != then.st_mtime_ns):
        raise DataError("the file changed while it was being read", Location(file))
    return open_local(path)


class Lake(Input):
    """Parquet files that are read as one, so that a thousand small ones cost little more than one large one."""

    def __init__(self, files: Sequence[FileInput]) -> None:
        self._files, self.file = files, files[0].file

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        return parquet_batches(self._noting_progress(), request, is_remote="://" in str(self.file))

    def _noting_progress(self) -> Iterator[File]:
        for file in self._files:
            yield file.origin
            file.position = file.size


def with_lakes(inputs: Iterable[Input]) -> Iterator[Input]:
    for is_parquet, run in groupby(inputs, lambda each: type(each) is FileInput and each.file.endswith(".parquet")):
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
    size: int = 0,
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

    def fetched(spans: list[range]) -> bytearray:
        assert reopen
        with explained(file), reopen() as stream:  # the last line may have been given its line feed
            return bytearray(b"\n").join([*(stream.read_at(len(span) - 1, span.start) for span in spans), b""])

    def batch(block: bytearray, above: int, span: range) -> RawBatch:
        raw, lasting = read(block), None
        if reopen:
            lasting = Deferred(lambda: stored(recode(fetched([span]))))
            # Object storage would be slow to answer many small reads.
            is_plain = not recode.guessed and raw.size == raw.line_count and "://" not in file
            if is_plain and isinstance(raw.stored, StoredLines) and np.may_share_memory(raw.stored.data, block):
                lasting = replace(lasting, pick=line_picker(raw.stored, span.start, fetched))
        return replace(raw.moved_down(above), lasting=lasting)

    parts, start = blocks(head, rest, cut, size if reopen else 0), layout.start
    for block in chain([next(parts, bytearray())], parts):
        task = partial(batch, recode(block), lines_above, range(start, start + len(block)))
        yield partial(_with_guess, task, recode.guessed)
        start, lines_above = start + len(block), 0


def _with_guess(task: RawBatchTask, guessed: GuessedEncoding | None) -> RawBatch:
    raw = task()
    return replace(raw, guessed=guessed, losses=[guessed.warning(), *raw.losses]) if guessed else raw


class LinesInput(Input):
    """JSON Lines that have been received, each without its line feed."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self._lines = lines

    def raw_batches(self, request: Request) -> Iterator[RawBatchTask]:
        from holdtrue.tables.formats.jsonl import decoded_batch

        yield partial(decoded_batch, bytearray(b"\n").join([*self._lines, b""]), list(request.fields))
