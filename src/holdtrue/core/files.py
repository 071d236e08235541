"""Files that are written whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def is_stream(path: Path) -> bool:
    """A stream, device or pipe, which must not be replaced."""
    already_open = os.path.abspath(path).startswith(("/dev/fd/", "/dev/std", "/proc/"))
    return already_open or (path.exists() and not path.is_file())


@contextmanager
def written_whole(path: Path) -> Iterator[BinaryIO]:
    """Write to a draft beside `path`, which takes its place only if the block ends normally."""
    if is_stream(path):
        with path.open("ab") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as stream:
            yield stream
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
