"""A file that grows, and is rotated by renaming, or by copying and truncating.

A file is known by the bytes before the place reached. That also finds it under its new name after a restart.
The rotated files that were written after it are read next.
"""

from __future__ import annotations

import os
import re
import time
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO

import msgspec

from holdtrue.core import DataError, Location
from holdtrue.tables.feeds.cutting import Cutter, Progress
from holdtrue.tables.feeds.feed import Feed, IsHeader, Message, Notify

_READ_SIZE = 1 << 19
_REMEMBERED = 1024  # bytes
_POLL = 0.02  # seconds


class _Position(msgspec.Struct):
    progress: Progress
    checksum: int
    inode: int
    modified: int  # no file that was last written up to then is still to be read, but this one


class FileFeed(Feed):
    """Unless it is to `follow` the file, it ends where the file does."""

    def __init__(self, path: str, is_header: IsHeader, notify: Notify, *, follow: bool) -> None:
        if os.path.isdir(path) or not (os.path.exists(path) or (follow and Path(path).parent.is_dir())):
            raise DataError("this is a folder" if os.path.isdir(path) else "no such file", Location(path))
        self.name, self._path, self._follow = os.path.abspath(path), Path(path), follow
        self._file: BinaryIO | None = None
        self._new_cutter = partial(Cutter, path, is_header)
        self._cutter = self._new_cutter()
        self._checksum = self._inode = 0
        self._modified = max(self._rotated().values(), default=0)
        self._drained = False
        if not self._path.exists():
            notify(f"{path} does not exist yet; waiting for it")

    def position(self) -> bytes:
        return msgspec.json.encode(_Position(self._cutter.progress, self._checksum, self._inode, self._modified))

    def resume(self, position: bytes) -> None:
        saved = msgspec.json.decode(position, type=_Position)
        self._cutter, self._checksum = self._new_cutter(saved.progress), saved.checksum
        self._inode, self._modified = saved.inode, saved.modified

    @property
    def outage(self) -> str | None:
        return None if self._file else "the file does not exist"

    def drained(self) -> Mapping[int, bool]:
        return {0: self._drained}

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        self._drained = False
        try:
            messages = [] if paused else self._read()
        except FileNotFoundError:  # between two steps of a rotation
            messages, self._drained, self.ended = [], True, not self._follow
        except OSError as error:
            raise DataError(f"cannot read the file: {error.strerror}", Location(str(self._path))) from None
        if paused or self._drained:
            time.sleep(min(seconds, _POLL))
        return messages

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _read(self) -> list[Message]:
        if self._file is None or not self._is_ours(self._file):
            self._find_again()
        assert self._file
        successor = self._successor()  # asked first, so that nothing can be written between the last read and leaving
        self._file.seek(self._cutter.taken)
        data = self._file.read(_READ_SIZE)
        if data and not self._is_ours(self._file):
            return []
        is_last = not data and (successor is not None or not self._follow)
        messages = self._cutter.cut(data, is_last=is_last)
        self._checksum = self._checksum_in(self._file)
        if self._cutter.progress.offset:
            self._modified = os.fstat(self._file.fileno()).st_mtime_ns
        if is_last and successor:
            self._begin(successor, self._cutter.progress.for_the_next_file())
        else:
            self.ended, self._drained = is_last, not data
        return messages

    def _checksum_in(self, file: BinaryIO) -> int:
        offset = self._cutter.progress.offset
        return zlib.crc32(file.read(offset - file.seek(max(offset - _REMEMBERED, 0))))

    def _is_ours(self, file: BinaryIO) -> bool:
        return self._checksum_in(file) == self._checksum

    def _find_again(self) -> None:
        progress = self._cutter.progress
        rotated = self._rotated()
        paths = [path for path in (self._path, *reversed(rotated)) if progress.offset and path.exists()]
        # Tables begin alike, so the bytes alone may not tell.
        for path in sorted(paths, key=lambda path: path.stat().st_ino != self._inode):
            with path.open("rb") as file:
                if self._is_ours(file):
                    self._begin(path, progress)
                    return
        unread = (path for path, modified in rotated.items() if modified > self._modified)
        self._begin(next(unread, self._path), progress.for_the_next_file())
        if progress.offset:
            self._lose(
                f"{self._path} was replaced, and no copy of the old file lies beside it;"
                f" whatever came after its line {progress.lines:,} was not read"
            )

    def _begin(self, path: Path, progress: Progress) -> None:
        file = path.open("rb", buffering=0)
        self.close()
        self._file, self._cutter = file, self._new_cutter(progress)
        self._checksum, self._inode = self._checksum_in(file), os.fstat(file.fileno()).st_ino

    def _successor(self) -> Path | None:
        """A writer may go on in the renamed file for a while, so it is left only once a newer one has content."""
        assert self._file
        own = os.fstat(self._file.fileno())
        with suppress(FileNotFoundError):
            if os.path.samestat(own, self._path.stat()):
                return None
        newer = [path for path, modified in self._rotated().items() if modified > own.st_mtime_ns]
        for path in (*newer, self._path):
            with suppress(FileNotFoundError):
                if (status := path.stat()).st_size and not os.path.samestat(own, status):
                    return path
        return None

    def _rotated(self) -> dict[Path, int]:
        """Such as log.jsonl.1 and log-2025-03-10.jsonl, oldest first, with the times when they were last written."""
        stem, suffix, stamp = re.escape(self._path.stem), re.escape(self._path.suffix), r"[._-](?:\d[\dT._-]*|old)"
        named = re.compile(f"{stem}(?:{suffix}{stamp}|{stamp}{suffix})")
        found = {}
        with suppress(PermissionError):
            for path in self._path.parent.iterdir():
                with suppress(FileNotFoundError):
                    if named.fullmatch(path.name) and path.is_file():
                        found[path] = path.stat().st_mtime_ns
        return dict(sorted(found.items(), key=itemgetter(1)))
