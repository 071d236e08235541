"""Files as editors save them become text, in which every line ends in a line feed."""

from __future__ import annotations

import codecs
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

from holdtrue.core.errors import DataError, HoldtrueError, SourceError
from holdtrue.core.finding import Location
from holdtrue.core.limits import LINE_LENGTH, UNPACKED_SIZE

_PIECE_SIZE = 1 << 20
_SAVE_AS_UTF8 = "save it as text in UTF-8"
_PHRASE = re.compile(rb"[ @-~\x80-\xff]+")
_PHRASES_JUDGED = 2000
_WESTERN = "cp1252"  # far more files are in it than in any other, which chardet does not weigh
_TIE, _TIE_WITH_WESTERN = 0.9, 0.25  # the share of the best confidence that makes another reading as likely


def phrases_beyond_ascii(data: bytes | bytearray) -> list[bytes]:
    """Only these parts of a text show its encoding. A table's digits and repeated cells would drown them."""
    phrases = (bytes(match[0]).strip() for match in _PHRASE.finditer(data) if not match[0].isascii())
    return list(dict.fromkeys(islice(phrases, _PHRASES_JUDGED)))


def unicode_form(data: bytes | bytearray) -> str | None:
    """Name the form of Unicode, which may be damaged. chardet would take 0.1 s to load, and a code page for that."""
    if (form := json.detect_encoding(bytes(data[:4]))) != "utf-8" or data.isascii():
        return form
    words = [word for phrase in phrases_beyond_ascii(data) for word in phrase.split() if not word.isascii()]
    return form if 10 * sum(word.decode(errors="ignore").encode() == word for word in words) >= len(words) else None


def encoding_of(data: bytes | bytearray, place: Location, hint: str = _SAVE_AS_UTF8) -> str:
    """Have chardet name the encoding of text that is not Unicode. Raises DataError if two readings are as likely."""
    import chardet

    best, *others = chardet.detect_all(
        sample := b" ".join(phrases_beyond_ascii(data)),
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        exclude_encodings=["utf-8"],
        prefer_superset=True,
        compat_names=False,
    )
    readings = {each["encoding"]: sample.decode(each["encoding"] or "utf-8", "replace") for each in (best, *others)}
    for other in others:
        if other["confidence"] >= best["confidence"] * (_TIE_WITH_WESTERN if other["encoding"] == _WESTERN else _TIE):
            words = zip(readings[best["encoding"]].split(" "), readings[other["encoding"]].split(" "), strict=False)
            for word, rival in (pair for pair in words if pair[0] != pair[1]):
                both = f"{word!r:.40} in {best['encoding']}, or {rival!r:.40} in {other['encoding']}"
                raise DataError(f"the encoding is unclear: this text has {both}", place, hint)
    is_alike = readings.get(_WESTERN) == readings[best["encoding"]]
    return _WESTERN if is_alike else codecs.lookup(best["encoding"] or "utf-8").name


def read_bytes(file: str | os.PathLike[str], error: type[HoldtrueError] = SourceError) -> bytes:
    """All of a file or pipe, for a parser that knows its own encodings."""
    name = os.fspath(file)
    if os.path.isfile(name):
        UNPACKED_SIZE.check(os.path.getsize(name), "the file", Location(name))
    return b"".join(bounded(pieces_of(name, error), name))


def read_text(file: str | os.PathLike[str], error: type[HoldtrueError] = SourceError) -> str:
    return text_of(read_bytes(file, error), os.fspath(file), error)


def text_of(data: bytes, file: str, error: type[HoldtrueError] = SourceError) -> str:
    return "".join(decoded(iter([data]), file, error))


def lines_of(file: str) -> Iterator[bytes]:
    """The lines of a file that may be too large to hold, in UTF-8."""
    return chain.from_iterable(io.BytesIO(block.encode()) for block in decoded(pieces_of(file), file))


def pieces_of(file: str, error: type[HoldtrueError] = DataError) -> Iterator[bytes]:
    try:
        with open(file, "rb") as stream:
            yield from iter(partial(stream.read, _PIECE_SIZE), b"")
    except OSError as cause:
        raise error(f"cannot read the file: {cause.strerror}", Location(file)) from None


def bounded(pieces: Iterable[bytes], file: str) -> Iterator[bytes]:
    """The size of a pipe or an archive shows only as it is read."""
    size = 0
    for piece in pieces:
        UNPACKED_SIZE.check(size := size + len(piece), "the file", Location(file))
        yield piece


def decoded(
    pieces: Iterator[bytes], file: str, error: type[HoldtrueError] = DataError, errors: str = "strict"
) -> Iterator[str]:
    """Blocks of whole lines; only the last may lack its line feed. The first piece tells the encoding."""
    encoding = unicode_form(head := next(pieces, b"")) or encoding_of(head, Location(file))
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(errors), translate=True)
    longest, line = LINE_LENGTH.value, 1
    unfinished: list[str] = []
    for piece in chain([head], filter(None, pieces), [b""]):
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as cause:
            line += cause.object.count(b"\n", 0, cause.start) if isinstance(cause, UnicodeDecodeError) else 0
            problem = f"this is not text in {encoding.upper().removesuffix('-SIG')}"
            raise error(problem, Location(file, line), _SAVE_AS_UTF8) from None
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


def _check_lines(text: str, begun: int, first: Location) -> None:
    longest = LINE_LENGTH.value
    for offset, line in enumerate(text.split("\n")):
        if len(line) + (0 if offset else begun) > longest:
            raise LINE_LENGTH.passed_by("the line", Location(first.file, (first.line or 1) + offset))
