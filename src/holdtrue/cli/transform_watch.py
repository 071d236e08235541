"""`holdtrue transform verify --watch`. A handful of files can be polled, which works on every file system."""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NoReturn

from holdtrue.cli.output import complain
from holdtrue.core import HoldtrueError, UsageError

_POLL_SECONDS = 0.2


def watching(files: list[str], cache: Path | None, verify: Callable[[Path], object]) -> NoReturn:
    """A file that is broken in the middle of an edit is reported, and the watch goes on."""
    with TemporaryDirectory(prefix="holdtrue-") as scratch:
        is_first = True
        while True:
            seen = _stamps(files)
            try:
                verify(cache or Path(scratch))
            except HoldtrueError as error:
                if is_first and isinstance(error, UsageError):  # later, an edit is the cause, such as of a lost name
                    raise
                complain(str(error))
            is_first = False
            seen = _stamps(files) | seen  # the run may have found further files
            complain("watching for changes; Ctrl-C ends")
            while _stamps(files) == seen:
                time.sleep(_POLL_SECONDS)
            time.sleep(_POLL_SECONDS)  # an editor may save in several steps


def _stamps(files: list[str]) -> dict[str, tuple[int, int]]:
    """Libraries lie beside the module, which is the first file."""
    stamps = {}
    for file in (*files, *map(str, Path(files[0]).parent.glob("*.atl"))):
        try:
            status = os.stat(file)
        except OSError:
            continue
        stamps[file] = status.st_mtime_ns, status.st_size
    return stamps
