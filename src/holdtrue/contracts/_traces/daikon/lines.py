"""A file as blocks of lines, which are compared and converted many at a time."""

from __future__ import annotations

import codecs
import gzip
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from holdtrue.contracts._traces.columns import Column

_BLOCK_SIZE, _GLANCE = 1 << 22, 1 << 16
_UNTIDY = re.compile(rb"[ \t\r]+\n")
_LONE_RETURN = re.compile(rb"\r(?=.)")  # at the end of a piece, a line feed may yet follow
_MOST_DIGITS = 18  # so that it fits 64 bits


class Lines:
    """A trace has three lines for each value. An object for each line would take most of the time."""

    def __init__(self, text: bytes) -> None:
        self.is_last, self.stops_in_mid_line = not text.endswith(b"\n\n"), not text.endswith(b"\n")
        self._text = text + b"\n" if self.stops_in_mid_line else text
        self._bytes = np.frombuffer(self._text, np.uint8)
        self._stops = np.flatnonzero(self._bytes == ord("\n"))
        self._starts = np.concatenate([[0], self._stops[:-1] + 1])

    def __len__(self) -> int:
        return len(self._stops)

    def records(self) -> tuple[Column, Column]:
        """The first line of each run of lines that are not blank, and how many it has."""
        blanks = np.concatenate([[-1], np.flatnonzero(self._starts == self._stops), [len(self)]])
        sizes = np.diff(blanks) - 1
        return blanks[:-1][sizes > 0] + 1, sizes[sizes > 0]

    def texts(self, lines: Column) -> list[bytes]:
        spans = map(slice, self._starts[lines].tolist(), self._stops[lines].tolist())
        return list(map(self._text.__getitem__, spans))

    def are(self, lines: Column, text: bytes) -> bool:
        starts, wanted = self._starts[lines], text + b"\n"
        if starts.max() + len(wanted) > len(self._text):
            return False
        windows = np.ndarray(len(self._text) - len(text), f"V{len(wanted)}", self._text, strides=(1,))
        return bool(windows[starts].tobytes() == wanted * len(starts))

    def integers(self, lines: Column) -> Column | None:
        """None unless all are plain decimal numbers."""
        starts, stops = self._starts[lines], self._stops[lines]
        is_negative = self._bytes[starts] == ord("-")
        widths = stops - starts - is_negative
        if widths.min() < 1 or widths.max() > _MOST_DIGITS:
            return None
        values = np.zeros(len(lines), np.int64)
        for place in range(widths.max()):
            digits = (self._bytes.take(stops - 1 - place, mode="clip") - ord("0")) * (place < widths)
            if digits.max() > 9:
                return None
            values += digits * np.int64(10**place)
        return np.where(is_negative, -values, values)


def blocks_of_lines(file: Path) -> Iterator[Lines]:
    """The next block is prepared while the caller works on this one."""
    prepare = partial(next, map(Lines, _blocks(file)), None)
    with ThreadPoolExecutor(1) as helper:
        coming = helper.submit(prepare)
        while (lines := coming.result()) is not None:
            coming = helper.submit(prepare)
            yield lines


def _blocks(file: Path) -> Iterator[bytes]:
    """Each ends in a blank line, but for the last, which has whatever follows."""
    rest = b""
    for piece in _pieces(file):
        text = (rest + piece).removeprefix(codecs.BOM_UTF8)
        if b"\r" in text or b" \n" in text[:_GLANCE]:
            text = _LONE_RETURN.sub(b"\n", _UNTIDY.sub(b"\n", text))
        whole = text.rfind(b"\n\n") + 2 if b"\n\n" in text else 0
        rest = text[whole:]
        yield from [text[:whole]] if whole else []
    yield rest.replace(b"\r", b"\n")


def _pieces(file: Path) -> Iterator[bytes]:
    with file.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        parts, size = [], 0
        try:
            while part := stream.read1(_BLOCK_SIZE):
                parts.append(part)
                if (size := size + len(part)) >= _BLOCK_SIZE:
                    yield b"".join(parts)
                    parts, size = [], 0
        except EOFError:
            parts.append(b"\0")  # the archive is cut short, so its end must not pass for a whole record
        yield b"".join(parts)
