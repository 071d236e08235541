"""Where one process writes its lines of a trace."""

from __future__ import annotations

import mmap
import os
from json import JSONEncoder
from os import O_CREAT, O_EXCL, O_RDWR, close, getpid, urandom, write
from os import open as open_file  # bound now, since test suites replace these

_SEGMENT_SIZE = 1 << 20
_encode = JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Journal:
    """Lines go to mapped files, padded with zeros.

    That needs no system call for a line, and no flush: what was written outlives `os._exit` and a crash.
    """

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._segment: mmap.mmap | None = None
        self._segments = 0
        self._is_closed = False
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._leave_segment)

    def write(self, entry: object) -> bytes:
        """Return the line, which `repeat` can take."""
        self._append(line := (_encode(entry) + "\n").encode())
        return line

    def repeat(self, line: bytes, count: int) -> None:
        """Write the line of a call again, for so many more calls."""
        self._append(b"%b,%d]\n" % (line[:-2], count))

    def _append(self, line: bytes) -> None:
        segment = self._segment
        if segment is not None:
            try:
                segment.write(line)
                return
            except ValueError:  # it is full
                pass
        if self._is_closed:  # a generator may end long after the recording
            return
        segment = self._new_segment(max(_SEGMENT_SIZE, len(line)))
        segment.write(line)
        self._segment = segment

    def close(self) -> None:
        self._is_closed = True
        self._leave_segment()

    def _leave_segment(self) -> None:
        self._segment = None

    def _new_segment(self, size: int) -> mmap.mmap:
        self._segments += 1
        name = f"{self._folder}/{getpid():010}-{self._segments:06}-{urandom(4).hex()}"
        descriptor = open_file(name, O_RDWR | O_CREAT | O_EXCL, 0o600)
        try:
            write(descriptor, bytes(size))  # a sparse file would turn a full disk into SIGBUS
            return mmap.mmap(descriptor, size)
        finally:
            close(descriptor)
