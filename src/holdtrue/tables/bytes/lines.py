"""Text files, cut into blocks of whole lines."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import numpy as np
from msgspec import Struct

from holdtrue.core import LINE_LENGTH, CompileMode, should_compile
from holdtrue.tables.bytes.malformed import Malformed
from holdtrue.tables.columns.ordering import distinct
from holdtrue.tables.columns.text import Array, Text

ROWS_PER_BATCH = 1 << 17
NEWLINE = ord("\n")
_BLOCK_SIZES = (1 << 20, 16 << 20)
_MARKED = 128  # lines between two whose places in the file are kept
_FEWEST_BLOCKS = 6  # of a file, so that checking overlaps with reading, and memory is used again
# `bytearray(size)` holds the GIL while it zeroes every page, which stalls the checking thread. This one writes nothing.
_new_bytearray = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_char_p, ctypes.c_ssize_t)(
    ("PyByteArray_FromStringAndSize", ctypes.pythonapi)
)
_LOADS_LLVM, _WORTH_A_CALL = 1 << 18, 1 << 10  # the bytes that Python reads in the time of each
_bytes_read = 0


def should_scan(mode: CompileMode, block: bytearray) -> bool:
    """Whether to use a compiled scanner. Many small files, or the blocks of a feed, pay for it like one large one."""
    global _bytes_read
    _bytes_read += len(block)
    return should_compile(mode, large=_bytes_read >= _LOADS_LLVM and len(block) >= _WORTH_A_CALL)


def last_line_end(block: bytearray) -> int:
    return block.rfind(b"\n") + 1


def blocks(head: bytes, stream: BinaryIO, cut: Callable[[bytearray], int], file_size: int = 0) -> Iterator[bytearray]:
    """`head` and then the stream, in blocks that end with a line feed, at a place that `cut` chooses.

    The sizes depend on the content alone, so a file is cut in the same places on every run.
    Reading ends within a line that is too long, which `overlong_line` then finds in the last block.
    """
    longest = LINE_LENGTH.value
    smallest, largest = _BLOCK_SIZES
    size = len(head) * ROWS_PER_BATCH // (head.count(b"\n") + 1)
    size, rest = min(max(min(size, file_size // _FEWEST_BLOCKS or size), smallest), largest), head
    while True:
        block: bytearray = _new_bytearray(None, len(rest) + max(size, min(len(rest), longest + 1 - len(rest))))
        block[: len(rest)] = rest
        with memoryview(block) as room:
            filled = len(rest) + stream.readinto(room[len(rest) :])  # type: ignore[attr-defined]
        is_last = filled < len(block)
        del block[filled:]
        block += b"\n" if is_last and block and not block.endswith(b"\n") else b""
        end = cut(block)
        if len(block) - end > (size if is_last else longest) and (stray := block.find(b"\n", end) + 1):
            # A quote was never closed. With its line cut off, the others can still be read in bulk.
            yield block[:stray]
            del block[:stray]
            end = cut(block)
            end = last_line_end(block) if len(block) - end > longest else end
        if is_last or len(block) - end > longest:
            block += b"" if is_last else b"\n"
            yield from filter(None, [block])
            return
        rest = bytes(block[end:])
        del block[end:]
        if block:
            yield block


def overlong_line(block: bytearray, lines_above: int = 0) -> Malformed | None:
    longest, start = LINE_LENGTH.value, 0
    while len(block) - start > longest + 1:
        if (end := block.rfind(b"\n", start, start + longest + 1)) < 0:
            return Malformed.fatal(lines_above + block.count(b"\n", 0, start), LINE_LENGTH.passed_by("the line"))
        start = end + 1
    return None


def count_lines(block: bytearray) -> int:
    return sum(int(np.count_nonzero(part == NEWLINE)) for _, part in _cache_sized(block))


def positions_of(byte: int, block: bytearray) -> Array:
    return np.concatenate(
        [np.empty(0, np.int64), *(np.flatnonzero(part == byte) + at for at, part in _cache_sized(block))]
    )


def _cache_sized(block: bytearray) -> Iterator[tuple[int, Array]]:
    """Comparing a whole block at once would spend most of its time on fresh memory for the result."""
    data, size = np.frombuffer(block, np.uint8), 1 << 19
    return ((start, data[start : start + size]) for start in range(0, len(data), size))


def is_utf8(block: bytes | bytearray) -> bool:
    try:
        if not block.isascii():  # unlike decoding, this makes no copy and lets other threads run
            Text(np.array([0, len(block)]), np.frombuffer(block, np.uint8)).to_arrow().validate(full=True)
    except ValueError:
        return False
    return True


class StoredLines(Struct, frozen=True):
    """Records as the text that they came in, with their line ends."""

    data: Array
    starts: Array
    stops: Array
    parse: Callable[[list[str]], list[dict[str, object]]]
    tabulate: Callable[[bytearray], Any]

    @classmethod
    def of(cls, text: Text, *readers: Any) -> StoredLines:
        return cls(text.data, text.offsets[:-1], text.offsets[1:], *readers)

    def take(self, indices: Array) -> StoredLines:
        return self.of(Text.between(self.data, self.starts[indices], self.stops[indices]), self.parse, self.tabulate)

    def _text(self) -> Text:
        return Text.between(self.data, self.starts, self.stops)

    def decode(self) -> list[dict[str, object]]:
        return self.parse(self._text().tolist())

    def as_written(self) -> list[bytes]:
        return [line.encode() for line in self._text().tolist()]

    def to_arrow(self) -> Any:
        return self.tabulate(bytearray(self._text().used_bytes().data))


def line_picker(
    lines: StoredLines, start: int, read: Callable[[list[range]], bytearray]
) -> Callable[[Array], StoredLines]:
    """For a block from byte `start` on that has one record on each line. `read` gives spans of the file, joined."""
    marks, readers = np.append(lines.starts[::_MARKED], len(lines.data)) + start, (lines.parse, lines.tabulate)

    def pick(indices: Array) -> StoredLines:
        runs = distinct(indices // _MARKED)
        data = read([range(marks[run], marks[run + 1]) for run in runs])
        text = Text(np.append(0, positions_of(NEWLINE, data) + 1), np.frombuffer(data, np.uint8))
        return StoredLines.of(text.take(runs.searchsorted(indices // _MARKED) * _MARKED + indices % _MARKED), *readers)

    return pick
