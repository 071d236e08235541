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

from holdtrue.core._errors import UsageError
from holdtrue.core._jit.kernel import CompileMode
from holdtrue.tables._conventions import Conventions
from holdtrue.tables._frames import arrow_pieces, is_frame, loaded_frame, record_pieces
from holdtrue.tables._layout import Layout, layout_of, suffix_of
from holdtrue.tables._lines import blocks
from holdtrue.tables._piece import ROWS_PER_PIECE, PieceTask
from holdtrue.tables._streams import PARQUET, ZIP, Opened, as_utf8, name_of, opened, raw_stream, rejoined
from holdtrue.tables._times import Clock

if TYPE_CHECKING:
    from holdtrue.tables._csv import CsvTable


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

    def pieces(self, request: Request) -> Iterator[PieceTask]:
        if isinstance(self._data, Sequence):
            return record_pieces(self._data, request.fields, request.clock)
        return arrow_pieces([self._data], request.fields, request.clock)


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
        with raw_stream(self._path) as raw:
            if self._start is not None:
                raw.seek(self._start)
            yield raw

    def again(self) -> FileInput | None:
        """The whole file, with a position of its own."""
        return None if self._path == "-" else FileInput(self._path, suffix=self._suffix)

    def pieces(self, request: Request) -> Iterator[PieceTask]:
        with opened(self.file, self._open) as content:
            for task in self._pieces(content, request):
                self.position = content.raw.tell() if self.size else 0
                yield task
            self.position = self.size

    def _pieces(self, content: Opened, request: Request) -> Iterator[PieceTask]:
        if content.head.startswith(PARQUET) or self._suffix == ".parquet":
            self.layout = Layout("parquet")
            return parquet_pieces(content.seekable(), request)
        if content.head.startswith(ZIP):
            from holdtrue.tables._xlsx import Workbook

            book = Workbook(content.seekable(), self.file, request.conventions.decimal)
            self.layout, self.worksheets = book.layout(request.fields, request.conventions), book.titles
            return book.pieces(_table(self.file, self.layout, request)) if self.layout.header else iter(())
        self.layout = layout_of(content.head, self.file, request.fields, request.conventions, self._suffix)
        head, rest = as_utf8(content.head, content.rest, self.layout)
        return text_pieces(self.file, self.layout, head[self.layout.start :], rest, request, self.layout.lines_above)


def text_pieces(
    file: str, layout: Layout, head: bytes, rest: BinaryIO, request: Request, lines_above: int = 0
) -> Iterator[PieceTask]:
    """The records in `head` and then `rest`, which are UTF-8 and start with a record, anywhere below the header."""
    if layout.format == "jsonl":
        from holdtrue.tables._jsonl import jsonl_pieces

        yield from jsonl_pieces(file, head, rest, request.fields, request.compile)
    elif layout.format == "json":
        from holdtrue.tables._json_array import json_array_pieces

        yield from json_array_pieces(file, rejoined(head, rest), request.fields)
    elif layout.header:
        table, parts = _table(file, layout, request), blocks(head, rest, layout.dialect.last_record_end)
        yield partial(table.piece, next(parts, bytearray()), lines_above)
        yield from (partial(table.piece, block, 0) for block in parts)


def _table(file: str, layout: Layout, request: Request) -> CsvTable:
    from holdtrue.tables._csv import CsvTable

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

    def pieces(self, request: Request) -> Iterator[PieceTask]:
        from holdtrue.tables._jsonl import decoded_piece

        yield partial(decoded_piece, bytearray(b"\n").join([*self._lines, b""]), list(request.fields))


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

    def pieces(self, request: Request) -> Iterator[PieceTask]: ...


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


def parquet_pieces(stream: BinaryIO, request: Request, row_groups: range | None = None) -> Iterator[PieceTask]:
    from pyarrow.parquet import ParquetFile

    batches = ParquetFile(stream, pre_buffer=False).iter_batches(ROWS_PER_PIECE, row_groups, use_threads=False)
    return arrow_pieces(batches, request.fields, request.clock)
