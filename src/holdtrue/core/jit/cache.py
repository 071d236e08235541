"""Object code on disk. The cache only saves time: a damaged or unwritable one changes no result."""

from __future__ import annotations

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from holdtrue.core.files import written_whole

# An entry is this line, the SHA-256 of the object code, and the object code.
_HEADER = b"holdtrue kernel 1\n"


def _entry(key: str) -> Path:
    folder = os.environ.get("HOLDTRUE_CACHE_DIR")
    if not folder:
        from platformdirs import user_cache_dir

        folder = user_cache_dir("holdtrue")
    return Path(folder, "kernels", f"{key}.bin")


def read(key: str) -> bytes | None:
    try:
        entry = _entry(key).read_bytes()
    except OSError:
        return None
    code = entry[len(_HEADER) + hashlib.sha256().digest_size :]
    return code if entry == _packed(code) else None


def write(key: str, code: bytes) -> None:
    path = _entry(key)
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with written_whole(path) as stream:
            stream.write(_packed(code))


def _packed(code: bytes) -> bytes:
    return _HEADER + hashlib.sha256(code).digest() + code
