"""The bytes of a table: decompressed, with a head that can be looked at first, and as UTF-8."""

from __future__ import annotations

import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from itertools import chain
from typing import Any, BinaryIO

import pyarrow as pa
from msgspec import Struct

from holdtrue.core import LINE_LENGTH, DataError, Location, UsageError, bounded, replace, without_passwords
from holdtrue.tables.bytes.layout import Layout, suffix_of
from holdtrue.tables.conventions import how_to_say

HEAD_SIZE = 1 << 16
_HEAD_LINES = 8
_READ_SIZE = 1 << 20
PARQUET, ZIP = b"PAR1\x15", b"PK\x03\x04"
ARROW = (b"ARROW1\0\0", b"\xff\xff\xff\xff", b"FEA1\0")  # its file, its stream, and the first Feather
_OLD_EXCEL, _XZ = b"\xd0\xcf\x11\xe0", b"\xfd7zXZ\0"
_COMPRESSED = re.compile(rb"(?P<gzip>\x1f\x8b)|(?P<zstd>\x28\xb5\x2f\xfd)|(?P<bz2>BZh\d1AY)|(?P<lz4>\x04\x22\x4d\x18)")
_MOST_LAYERS = 3
_SAVE_AGAIN = "save it again, as the zip file or workbook is damaged"
# Marks such as _SUCCESS, checksums, Excel's locks and notes. A partition's name may start with an underscore.
NOT_DATA = re.compile(
    r"(?i)(?:^|/)(?:[._][^/=]*(?:/|$)|~\$|(?:(?:readme|licen[cs]e)(?:\.txt)?|thumbs\.db|desktop\.ini)$)"
    r"|(?:\.md|\.crc|_\$folder\$)$"
)


def name_of(path: str) -> str:
    """Return the name for messages. Raises unless there is something to read at `path`, or `-` for standard input."""
    if not path or (path == "-" and sys.stdin is None):
        raise UsageError("standard input is closed" if path else "the name of a data file is empty")
    if path != "-" and (not os.path.exists(path) or os.path.isdir(path)):
        raise DataError("this is a folder" if os.path.isdir(path) else "no such file", Location(path))
    return "<stdin>" if path == "-" else path


class Opened(Struct, frozen=True):
    file: str
    head: bytes
    rest: BinaryIO
    raw: BinaryIO  # before decompression
    suffix: str
    _stack: ExitStack
    _copy: BinaryIO | None = None  # of a workbook

    def whole(self) -> Iterator[bytes]:
        """Yield all the bytes, up to the limit on what cannot be streamed."""
        return bounded(chain([self.head], iter(partial(self.rest.read, _READ_SIZE), b"")), self.file)

    def seekable(self) -> BinaryIO:
        """Parquet, Arrow and zip files keep their directory at the end, so they cannot be read from a pipe."""
        import tempfile

        if self._copy or (self.rest is self.raw and self.raw.seekable() and self.raw.tell() == len(self.head)):
            return self._copy or self.raw
        copy = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        copy.writelines(self.whole())
        return copy

    def decompressed(self) -> Opened:
        """What is inside, if this is a compressed file or a zip file other than a workbook."""
        stream: Any
        suffix = self.suffix
        if found := _COMPRESSED.match(self.head):
            stream = io.BufferedReader(pa.CompressedInputStream(rejoined(self.head, self.rest), found.lastgroup))
        elif self.head.startswith(_XZ):
            stream = lzma.LZMAFile(rejoined(self.head, self.rest))  # noqa: SIM115
        elif self.head.startswith(ZIP) and not self._copy:
            archive = zipfile.ZipFile(whole := self.seekable())
            names = [name for name in archive.namelist() if not (name.endswith("/") or NOT_DATA.search(name))]
            if {"[Content_Types].xml", "mimetype"} & set(names) or suffix == ".xlsx":
                return replace(self, _copy=whole)
            if len(names) != 1:
                listed = "".join(f", {name!r}" for name in names[:3])
                raise DataError(f"the zip file holds {len(names)} files{listed}", Location(self.file), "unzip it first")
            with explained(self.file, (RuntimeError,)):  # it is encrypted, or compressed by another method
                stream, suffix = archive.open(names[0]), suffix_of(names[0])
        else:
            return self
        return replace(self, head=stream.read(HEAD_SIZE), rest=self._stack.enter_context(stream), suffix=suffix)


def open_local(path: str) -> Any:
    return pa.OSFile(os.fsencode(path))


def raw_stream(path: str) -> AbstractContextManager[BinaryIO]:
    return nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb")


@contextmanager
def opened(file: str, opener: Callable[[], AbstractContextManager[BinaryIO]]) -> Iterator[Opened]:
    """Faults in reading, for as long as it is open, become DataError."""
    with explained(file), ExitStack() as stack:
        raw = stack.enter_context(opener())
        content = Opened(file, raw.read(HEAD_SIZE), raw, raw, suffix_of(file), stack)
        for _ in range(_MOST_LAYERS):
            content = content.decompressed()
        if content.head.startswith(_OLD_EXCEL):
            raise DataError("cannot read an old or encrypted Excel workbook", Location(file), "save it as xlsx or CSV")
        is_text = not content.head.startswith((PARQUET, ZIP, *ARROW))
        yield replace(content, head=head_of(content.rest, content.head)) if is_text else content


@contextmanager
def explained(file: str, others: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    """Faults in reading become DataError."""
    try:
        yield
    except UnicodeError as error:
        hint = f"name the right encoding with {how_to_say('encoding', 'NAME')}"
        raise DataError(
            f"this is not text in {getattr(error, 'encoding', 'that encoding')}", Location(file), hint
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException, *others) as error:
        reason = os.strerror(code) if (code := getattr(error, "errno", None)) else without_passwords(str(error))
        raise DataError(
            f"cannot read the file: {reason}",
            Location(file),
            _SAVE_AGAIN if isinstance(error, zipfile.BadZipFile) else None,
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
    return head + stream.readline(HEAD_SIZE) if head[-1:] >= b"\x80" else head  # so as not to end within a character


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
