"""Standard input, or a named pipe. What was read from one cannot be read again."""

from __future__ import annotations

import io
import os
import select
import stat
import sys
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import BinaryIO, cast

from holdtrue.core import DataError, Location
from holdtrue.tables.feeds.cutting import Cutter, starts_as_lines
from holdtrue.tables.feeds.feed import Feed, IsHeader, Message

_READ_SIZE = 1 << 20
_BULK = 1 << 15  # bytes waiting, half of what a pipe holds
_TIME_TO_FILL = 1.0  # seconds
_IN_USE = b"in use"


def standard_input_trickles() -> bool:
    """Whether it is a pipe that, once it has begun, neither fills up nor ends. None of it is consumed."""
    if sys.platform == "win32" or not isinstance(getattr(sys.stdin, "buffer", None), io.BufferedReader):
        return False
    import fcntl
    import termios

    stream = cast(io.BufferedReader, sys.stdin.buffer)
    if stream.seekable() or not starts_as_lines(stream.peek()):
        return False
    hang_up = select.poll()
    hang_up.register(stream, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
    deadline = time.monotonic() + _TIME_TO_FILL
    while time.monotonic() < deadline:
        waiting = int.from_bytes(fcntl.ioctl(stream, termios.FIONREAD, bytes(4)), sys.byteorder)
        if waiting >= _BULK or hang_up.poll(5):
            return False
    return True


def is_pipe(path: str) -> bool:
    return path == "-" or (
        os.path.exists(path) and not stat.S_ISREG(mode := os.stat(path).st_mode) and not stat.S_ISDIR(mode)
    )


def _opened(path: str, follow: bool) -> BinaryIO:
    """It waits for no writer. A named pipe that is followed outlasts its writers, since we count as one."""
    lasts = follow and stat.S_ISFIFO(os.lstat(path).st_mode)
    try:
        descriptor = os.open(path, (os.O_RDWR if lasts else os.O_RDONLY) | os.O_NONBLOCK)
    except OSError as error:
        raise DataError(f"cannot read the pipe: {error.strerror}", Location(path)) from None
    os.set_blocking(descriptor, True)
    return open(descriptor, "rb")


def _widen(pipe: BinaryIO) -> None:
    """A step has fixed costs, such as saving the state, so let more gather meanwhile than Linux's 64 kB."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # not a pipe, or not allowed
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _READ_SIZE)


class PipeFeed(Feed):
    """It has `begun` if the stream's buffer already holds something, which `select` cannot see."""

    def __init__(self, path: str, is_header: IsHeader, *, follow: bool, begun: bool) -> None:
        self.name = "<stdin>" if path == "-" else path
        self._owned = None if path == "-" else _opened(path, follow)
        self._stream = cast(io.BufferedReader, self._owned or sys.stdin.buffer)
        self._cutter = Cutter(self.name, is_header)
        _widen(self._stream)
        self._buffered, self._drained, self._left = begun, False, False

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        ready = self._buffered or select.select([] if paused else [self._stream], [], [], seconds)[0]
        self._buffered, self._drained = False, not (ready or paused)
        if not ready:
            return [] if paused else self._cutter.cut(b"")
        data = self._stream.read1(_READ_SIZE)
        self.ended = not data
        return self._cutter.cut(data, is_last=self.ended)

    def drained(self) -> Mapping[int, bool]:
        return {0: self._drained}

    def position(self) -> bytes:
        return b"" if self.ended or self._left else _IN_USE

    def resume(self, position: bytes) -> None:
        """The writer decides where a pipe goes on."""
        if position == _IN_USE:
            self._lose(f"an earlier run was cut short, and {self.name} cannot repeat what that had read but not saved")

    def leave(self) -> None:
        self._left = True

    def close(self) -> None:
        if self._owned:
            self._owned.close()
