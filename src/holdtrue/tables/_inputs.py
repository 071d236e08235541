"""One file, pipe or frame: finding out its format and opening it."""

from __future__ import annotations

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, cast

import pyarrow as pa

from holdtrue.core._errors import DataError, UsageError
from holdtrue.core._finding import Location
from holdtrue.core._jit.kernel import CompileMode
from holdtrue.tables._frames import arrow_pieces, is_frame, loaded_frame, record_pieces
from holdtrue.tables._piece import ROWS_PER_PIECE, PieceTask
from holdtrue.tables._times import Clock

_HEAD_SIZE = 1 << 16
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1\x15"
_NOT_READ = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"BZh91AY": "a bzip2 file",
    b"\xfd7zXZ\0": "an xz file",
    b"\x28\xb5\x2f\xfd": "a Zstandard file",
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
}


@dataclass(frozen=True, slots=True)
class Request:
    """What to take from the input."""

    fields: Collection[str]
    whole_records: bool  # every CSV column needs its type, because a function gets to see them all
    clock: Clock
    compile: CompileMode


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

    def __init__(self, path: str, *, suffix: str | None = None) -> None:
        self._path = path
        self._suffix = suffix or Path(path.lower().removesuffix(".gz")).suffix
        self.file = "<stdin>" if path == "-" else path
        if not path or (path == "-" and sys.stdin is None):
            raise UsageError("standard input is closed" if path else "the name of a data file is empty")
        if path != "-" and (not os.path.exists(path) or os.path.isdir(path)):
            raise DataError("this is a folder" if os.path.isdir(path) else "no such file", Location(path))
        self.rereadable = sys.stdin.buffer.seekable() if path == "-" else os.path.isfile(path)
        self._start = sys.stdin.buffer.tell() if path == "-" and self.rereadable else 0
        self.size = os.path.getsize(path) if self.rereadable and path != "-" else 0
        self.position = 0

    def pieces(self, request: Request) -> Iterator[PieceTask]:
        try:
            with ExitStack() as stack:
                raw = sys.stdin.buffer if self._path == "-" else stack.enter_context(open(self._path, "rb"))
                if self.rereadable:
                    raw.seek(self._start)
                for task in self._pieces(raw, request, stack):
                    self.position = raw.tell() if self.size else 0
                    yield task
                self.position = self.size
        except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
            reason = getattr(error, "strerror", None) or error
            raise DataError(f"cannot read the file: {reason}", Location(self.file)) from error

    def _pieces(self, stream: BinaryIO, request: Request, stack: ExitStack) -> Iterator[PieceTask]:
        head = stream.read(_HEAD_SIZE)
        seekable = self.rereadable and self._start == 0
        if head.startswith(_GZIP):
            stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=_Rejoined(head, stream))))
            head, seekable = stream.read(_HEAD_SIZE), False
        for start, what in _NOT_READ.items():
            if head.startswith(start):
                hint = "save it as CSV or JSON Lines in UTF-8, or as Parquet; gzip may compress it"
                raise DataError(f"cannot read {what}", Location(self.file), hint)
        suffix = self._suffix
        if head.startswith(_PARQUET) or suffix == ".parquet":
            return _parquet_pieces(stream if seekable else _on_disk(head, stream, stack), request)
        head = head.removeprefix(codecs.BOM_UTF8)
        if re.match(rb"\s*\[\s*[{\]]", head) and suffix != ".csv":
            raise DataError("cannot read a JSON array", Location(self.file), "write one object a line: jq -c '.[]'")
        if suffix in (".jsonl", ".ndjson", ".json") or (suffix != ".csv" and head.lstrip().startswith(b"{")):
            from holdtrue.tables._jsonl import jsonl_pieces

            return jsonl_pieces(head, stream, request.fields, request.compile)
        from holdtrue.tables._csv import csv_pieces

        wanted = None if request.whole_records else request.fields
        return csv_pieces(self.file, head, stream, wanted, "\t" if suffix == ".tsv" else ",")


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


Input = FileInput | MemoryInput | LinesInput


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


def _parquet_pieces(stream: BinaryIO, request: Request) -> Iterator[PieceTask]:
    from pyarrow.parquet import ParquetFile

    batches = ParquetFile(stream, pre_buffer=False).iter_batches(ROWS_PER_PIECE, use_threads=False)
    return arrow_pieces(batches, request.fields, request.clock)


def _on_disk(head: bytes, stream: BinaryIO, stack: ExitStack) -> BinaryIO:
    """Parquet keeps its directory at the end, so it cannot be read from a pipe."""
    import shutil
    import tempfile

    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    copy.write(head)
    shutil.copyfileobj(stream, copy)
    return copy


class _Rejoined(io.RawIOBase):
    """A stream with the bytes that were read from it put back."""

    def __init__(self, head: bytes, stream: BinaryIO) -> None:
        self._head, self._stream = io.BytesIO(head), stream

    def read(self, size: int = -1) -> bytes:
        return self._head.read(size) or self._stream.read(size)
