"""Files as editors save them become text, in which every line ends in a line feed."""

from __future__ import annotations

import codecs
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain

from holdtrue.core.errors import DataError, HoldtrueError, SourceError
from holdtrue.core.finding import Location
from holdtrue.core.limits import LINE_LENGTH, UNPACKED_SIZE

_PIECE_SIZE = 1 << 20
_SAVE_AS_UTF8 = "save it as text in UTF-8"
# A file that says UTF-16 but can be matched here was saved again as UTF-8.
_OTHER_ENCODING = rb"(?!utf|(?:us-)?ascii)([\w.-]+)"
_IN_XML = re.compile(rb"""(?i)<\?xml[^>]*encoding\s*=\s*["']""" + _OTHER_ENCODING)
_IN_PYTHON = re.compile(rb"(?i)(?:[^\r\n]*(?:\r\n?|\n))??[ \t]*#[^\r\n]*?coding[:=][ \t]*" + _OTHER_ENCODING)


def _as_windows_1252(undefined: str, error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    try:
        return error.object[error.start : error.end].decode("cp1252", undefined), error.end
    except UnicodeDecodeError:
        raise error from None


# As `errors=`, these read the bytes that are not UTF-8. Windows-1252 lacks five, which only the second accepts.
OR_WINDOWS_1252, OR_ANY_BYTE = "holdtrue-windows-1252", "holdtrue-any-byte"
codecs.register_error(OR_WINDOWS_1252, partial(_as_windows_1252, "strict"))
codecs.register_error(OR_ANY_BYTE, partial(_as_windows_1252, "backslashreplace"))


def read_text(file: str | os.PathLike[str], error: type[HoldtrueError] = SourceError) -> str:
    """All of a file or pipe."""
    name = os.fspath(file)
    if os.path.isfile(name):
        UNPACKED_SIZE.check(os.path.getsize(name), "the file", Location(name))
    return "".join(decoded(bounded(pieces_of(name, error), name), name, error))


def lines_of(file: str) -> Iterator[bytes]:
    """In UTF-8, for a file that may be too large to hold."""
    return chain.from_iterable(io.BytesIO(block.encode()) for block in decoded(pieces_of(file), file))


def pieces_of(file: str, error: type[HoldtrueError] = DataError) -> Iterator[bytes]:
    try:
        with open(file, "rb") as stream:
            yield from iter(partial(stream.read, _PIECE_SIZE), b"")
    except OSError as cause:
        raise error(f"cannot read the file: {cause.strerror}", Location(file)) from None


def bounded(pieces: Iterable[bytes], file: str) -> Iterator[bytes]:
    """For a pipe or an archive, whose size shows only as it is read."""
    size = 0
    for piece in pieces:
        UNPACKED_SIZE.check(size := size + len(piece), "the file", Location(file))
        yield piece


def decoded(
    pieces: Iterator[bytes], file: str, error: type[HoldtrueError] = DataError, otherwise: str = OR_WINDOWS_1252
) -> Iterator[str]:
    """Blocks of whole lines; only the last may lack its line feed. The first piece tells the encoding."""
    head = next(pieces, b"")
    encoding = _encoding_of(head, file, error)
    errors = otherwise if encoding == "utf-8" else "strict"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    longest, line = LINE_LENGTH.value, 1
    unfinished: list[str] = []
    for piece in chain([head], filter(None, pieces), [b""]):
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as cause:
            line += cause.object.count(b"\n", 0, cause.start) if isinstance(cause, UnicodeDecodeError) else 0
            tried = "UTF-8 or Windows-1252" if errors == OR_WINDOWS_1252 else encoding.upper().removesuffix("-SIG")
            raise error(f"this is not text in {tried}", Location(file, line), _SAVE_AS_UTF8) from None
        if (null := text.find("\0")) >= 0:
            place = Location(file, line + text.count("\n", 0, null))
            raise error("this is not text: it holds a null byte", place, _SAVE_AS_UTF8)
        if sum(map(len, unfinished)) + len(text) > longest:
            _check_lines(text, sum(map(len, unfinished)), Location(file, line))
        if end := text.rfind("\n") + 1:
            yield "".join([*unfinished, text[:end]])
            unfinished, line = [], line + text.count("\n")
        unfinished.append(text[end:])
    yield "".join(unfinished)


def _encoding_of(head: bytes, file: str, error: type[HoldtrueError]) -> str:
    marked = json.detect_encoding(head)  # by the byte-order mark, or the null bytes of UTF-16
    declaration = (_IN_PYTHON if file.lower().endswith(".py") else _IN_XML).match(head[:1024])
    if marked != "utf-8" or not declaration:
        return marked
    declared = declaration[1].decode()
    try:
        "".encode(declared)  # unlike a look-up, this refuses codecs such as zlib
    except (LookupError, UnicodeError):
        raise error(f"the file declares the unknown encoding {declared!r}", Location(file), _SAVE_AS_UTF8) from None
    return declared


def _check_lines(text: str, begun: int, first: Location) -> None:
    longest = LINE_LENGTH.value
    for offset, line in enumerate(text.split("\n")):
        if len(line) + (0 if offset else begun) > longest:
            raise LINE_LENGTH.passed_by("the line", Location(first.file, (first.line or 1) + offset))
