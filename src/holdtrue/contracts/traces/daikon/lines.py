"""A file as blocks of lines, which are compared and converted many at a time."""

from __future__ import annotations

import gzip
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from holdtrue.contracts.traces.columns import Column, equal_rows
from holdtrue.core import LINE_LENGTH, Location, bounded, decoded

_BLOCK_SIZE, _PIECE_SIZE, _GLANCE = 1 << 23, 1 << 20, 1 << 16
_UNTIDY = re.compile(r"(?<![ \t])[ \t]++\n")
_WORD, _WIDEST_COMPARED = 8, 256
_MOST_DIGITS = 18  # so that it fits 64 bits


class Lines:
    """A trace has three lines for each value. An object for each line would take most of the time."""

    def __init__(self, text: bytes) -> None:
        self.is_last, self.stops_in_mid_line = not text.endswith(b"\n\n"), not text.endswith(b"\n")
        self._text = text + b"\n" if self.stops_in_mid_line else text
        self._bytes = np.frombuffer(self._text, np.uint8)
        stops = np.flatnonzero(self._bytes == ord("\n"))
        edges = np.zeros(len(stops) + 1, np.int32 if len(text) < 2**30 else np.int64)  # one small array stays in cache
        np.add(stops, 1, out=edges[1:], casting="unsafe")
        self._starts, self._nexts = edges[:-1], edges[1:]
        self.records = self._records()

    def __len__(self) -> int:
        return len(self._starts)

    def _spans(self, lines: Column) -> tuple[Column, Column]:
        return self._starts.take(lines).astype(np.int64), self._nexts.take(lines).astype(np.int64) - 1

    def _records(self) -> tuple[Column, Column]:
        """The first line of each run of lines that are not blank, and how many it has."""
        blanks = np.concatenate([[-1], np.flatnonzero(self._starts + 1 == self._nexts), [len(self)]])
        sizes = np.diff(blanks) - 1
        return blanks[:-1][sizes > 0] + 1, sizes[sizes > 0]

    def texts(self, lines: Column) -> list[bytes]:
        spans = map(slice, *(side.tolist() for side in self._spans(lines)))
        return list(map(self._text.__getitem__, spans))

    def are(self, lines: Column, text: bytes) -> bool:
        starts, wanted = self._starts.take(lines).astype(np.int64), text + b"\n"
        if starts.max() + len(wanted) > len(self._text):
            return False
        windows = np.ndarray(len(self._text) - len(text), f"V{len(wanted)}", self._text, strides=(1,))
        return bool(windows[starts].tobytes() == wanted * len(starts))

    def distinct(self, lines: Column) -> tuple[list[bytes], Column]:
        """The different texts of the lines, and the place of each line's text among them."""
        starts, stops = self._spans(lines)
        widths = stops - starts
        width = -(-int(widths.max(initial=1)) // _WORD) * _WORD
        if width <= _WIDEST_COMPARED and len(lines) > 1:
            padded = self._text + bytes(width)
            windows = np.ndarray(len(self._text), f"V{width}", padded, strides=(1,))[starts]
            masks = (np.arange(width) < np.arange(width + 1)[:, None]) * np.uint8(255)
            words = (windows.view(np.uint8).reshape(-1, width) & masks.take(widths, axis=0)).view(np.uint64)
            chosen, places = equal_rows([widths, *words.T], len(lines))
            return self.texts(lines[chosen]), places
        return self.texts(lines), np.arange(len(lines))

    def integers(self, lines: Column) -> Column | None:
        """None unless all are plain decimal numbers."""
        starts, stops = self._spans(lines)
        if (stops - starts == 1).all():  # flags and small codes
            digits = self._bytes.take(starts) - ord("0")
            return digits.astype(np.int64) if digits.max() <= 9 else None
        is_negative = self._bytes.take(starts) == ord("-")
        widths = stops - starts - is_negative
        if widths.min() < 1 or widths.max() > _MOST_DIGITS:
            return None
        values, narrowest = np.zeros(len(lines), np.int64), widths.min()
        for place in range(widths.max()):
            stops -= 1
            digits = self._bytes.take(stops, mode="clip") - ord("0")
            if place >= narrowest:
                digits *= place < widths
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
    held: list[bytes] = []
    size = record_size = 0
    # A C program's strings are traced as they lie in memory.
    for text in decoded(_pieces(file), str(file), errors="backslashreplace"):
        block = (_UNTIDY.sub("\n", text) if " \n" in text[:_GLANCE] else text).encode()
        whole = block.rfind(b"\n\n") + 2 if b"\n\n" in block else int(block.startswith(b"\n") and record_size > 0)
        record_size = len(block) - whole + (0 if whole else record_size)
        LINE_LENGTH.check(record_size, "a record, from one blank line to the next,", Location(str(file)))
        if (size := size + len(block)) >= _BLOCK_SIZE and whole:
            yield b"".join([*held, block[:whole]])
            held, size, block = [], 0, block[whole:]
        held.append(block)
    rest = b"".join(held)
    whole = rest.rfind(b"\n\n") + 2 if b"\n\n" in rest else 0
    yield from [rest[:whole], rest[whole:]] if whole else [rest]


def _pieces(file: Path) -> Iterator[bytes]:
    with file.open("rb") as raw:
        if not raw.peek(2).startswith(b"\x1f\x8b"):
            yield from iter(partial(raw.read, _PIECE_SIZE), b"")
            return
        try:
            yield from bounded(iter(partial(gzip.GzipFile(fileobj=raw).read1, _PIECE_SIZE), b""), str(file))
        except EOFError:
            yield b"?"  # the archive is cut short, so its end must not pass for a whole record
