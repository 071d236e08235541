"""The bytes of a table: unpacked, with a head that can be looked at first, and as UTF-8."""

from __future__ import annotations

import gzip
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any, BinaryIO, cast

import pyarrow as pa

from holdtrue.core import LINE_LENGTH, DataError, Location, UsageError, bounded
from holdtrue.tables.bytes.layout import Layout
from holdtrue.tables.conventions import how_to_say

HEAD_SIZE = 1 << 16
_HEAD_LINES = 8
_READ_SIZE = 1 << 20
_GZIP, PARQUET, ZIP = b"\x1f\x8b", b"PAR1\x15", b"PK\x03\x04"
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook",
    b"BZh91AY": "a bzip2 file",
    b"\xfd7zXZ\0": "an xz file",
    b"\x28\xb5\x2f\xfd": "a Zstandard file",
}


def name_of(path: str) -> str:
    """For messages. Raises unless there is something to read at `path`, which is `-` for standard input."""
    if not path or (path == "-" and sys.stdin is None):
        raise UsageError("standard input is closed" if path else "the name of a data file is empty")
    if path != "-" and (not os.path.exists(path) or os.path.isdir(path)):
        raise DataError("this is a folder" if os.path.isdir(path) else "no such file", Location(path))
    return "<stdin>" if path == "-" else path


@dataclass(frozen=True, slots=True)
class Opened:
    file: str
    head: bytes
    rest: BinaryIO
    raw: BinaryIO  # before gzip
    _stack: ExitStack

    def whole(self) -> Iterator[bytes]:
        """For what cannot be streamed, and so has a limit."""
        return bounded(chain([self.head], iter(partial(self.rest.read, _READ_SIZE), b"")), self.file)

    def seekable(self) -> BinaryIO:
        """Parquet and xlsx keep their directory at the end, so they cannot be read from a pipe."""
        import tempfile

        if self.rest is self.raw and self.raw.seekable() and self.raw.tell() == len(self.head):
            return self.raw
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copy.writelines(self.whole())
        return copy


def raw_stream(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")


@contextmanager
def opened(file: str, opener: Callable[[], AbstractContextManager[BinaryIO]]) -> Iterator[Opened]:
    """Faults in reading, for as long as it is open, become DataError."""
    with explained(file), ExitStack() as stack:
        stream = raw = stack.enter_context(opener())
        if (head := raw.read(HEAD_SIZE)).startswith(_GZIP):
            stream = cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=rejoined(head, raw))))
            head = stream.read(HEAD_SIZE)
        for magic, what in _NOT_READ.items():
            if head.startswith(magic):
                hint = "save it as CSV, xlsx, JSON or Parquet; gzip may compress it"
                raise DataError(f"cannot read {what}", Location(file), hint)
        yield Opened(file, head if head.startswith((PARQUET, ZIP)) else head_of(stream, head), stream, raw, stack)


@contextmanager
def explained(file: str) -> Iterator[None]:
    """Faults in reading become DataError."""
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        reason = getattr(error, "strerror", None) or error
        raise DataError(f"cannot read the file: {reason}", Location(file)) from error
    except UnicodeError as error:
        hint = f"name the right encoding with {how_to_say('encoding', 'NAME')}"
        raise DataError(
            f"this is not text in {getattr(error, 'encoding', 'that encoding')}", Location(file), hint
        ) from None


def head_of(stream: BinaryIO, head: bytes = b"") -> bytes:
    """The start of a text file, as `layout_of` needs it: a few lines, or at least two if they are very long."""
    while len(head) <= LINE_LENGTH.value:
        lines = max(head.count(b"\n"), head.count(b"\r"))
        if lines >= (_HEAD_LINES if len(head) < _READ_SIZE else 2) or head.startswith(b"[{"):
            break
        if not (more := stream.read(max(HEAD_SIZE, min(len(head), LINE_LENGTH.value + 1 - len(head))))):
            break
        head += more
    return head


def rejoined(head: bytes, stream: BinaryIO) -> BinaryIO:
    """A stream with the bytes that were read from it put back."""
    return _stream_of(chain([head], iter(partial(stream.read, _READ_SIZE), b"")))


def as_utf8(head: bytes, stream: BinaryIO, layout: Layout) -> tuple[bytes, BinaryIO]:
    """The head and the rest again, with line feeds."""
    if not layout.is_recoded:
        return head, stream
    errors = "surrogateescape" if layout.encoding == "utf-8" else "strict"
    text = io.TextIOWrapper(rejoined(head, stream), layout.encoding, errors, None if layout.line_end == "\r" else "")
    recoded = _stream_of(part.encode(errors=errors) for part in iter(partial(text.read, _READ_SIZE), ""))
    return recoded.read(max(len(head), layout.start)), recoded


def _stream_of(parts: Iterator[bytes]) -> BinaryIO:
    return io.BufferedReader(_Parts(filter(None, parts)))


class _Parts(io.RawIOBase):
    def __init__(self, parts: Iterator[bytes]) -> None:
        self._parts, self._part = parts, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if size := self._part.readinto(buffer):
            return size
        self._part = io.BytesIO(next(self._parts, b""))
        return self._part.readinto(buffer)
