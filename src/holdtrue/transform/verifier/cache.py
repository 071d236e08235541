"""Answers on disk, keyed on the exact formula.

Each entry is a file that is written whole, so a kill loses nothing and two processes need no lock. An entry that is
damaged, or of another version, counts as missing.
"""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TypeVar

import msgspec

from holdtrue.core import Location, UsageError, written_whole
from holdtrue.transform.models.records import SavedElement

VERSION = 1
# Part of each key. Change it with any fix that could make an earlier answer wrong, though its formula reads the same.
MEANING = "2"

T = TypeVar("T")


class Settled(msgspec.Struct, frozen=True):
    """A proof, or a witness, which is replayed before it is believed again."""

    witness: list[SavedElement] | None


class GivenUp(msgspec.Struct, frozen=True):
    """It stands only while no file changes and no more time is allowed."""

    reason: str
    seconds: float


class _Envelope(msgspec.Struct, frozen=True):
    version: int
    checksum: str  # of the key and the content, so that a file under another name is not believed either
    content: msgspec.Raw


def digest(*texts: str) -> str:
    return hashlib.sha256(msgspec.json.encode([text.encode(errors="surrogatepass") for text in texts])).hexdigest()


class Cache:
    """A folder of answers. Without a folder, it remembers nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.problem: str | None = None
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"cannot make the cache's folder: {error.strerror}", Location(str(folder))) from None

    def get(self, key: str, type_: type[T]) -> T | None:
        if self._folder is None:
            return None
        try:
            envelope = msgspec.json.decode((self._folder / f"{key}.json").read_bytes(), type=_Envelope)
            if envelope.version == VERSION and envelope.checksum == digest(key, bytes(envelope.content).decode()):
                return msgspec.json.decode(envelope.content, type=type_)
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RecursionError, msgspec.DecodeError):
            pass
        self.problem = f"entries of the cache in {self._folder} were damaged or of another version, and were not used"
        return None

    def put(self, key: str, value: msgspec.Struct) -> None:
        if self._folder is None:
            return
        content = msgspec.json.encode(value)
        try:
            with written_whole(self._folder / f"{key}.json") as stream:
                stream.write(
                    msgspec.json.encode(_Envelope(VERSION, digest(key, content.decode()), msgspec.Raw(content)))
                )
        except OSError as error:
            self.problem = f"cannot write to the cache in {self._folder}: {error.strerror}"
