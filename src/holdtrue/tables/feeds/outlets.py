"""Where a live run's results go, as they arise."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol

from holdtrue.core import DataError, HoldtrueError, Location, UsageError


class Outlet:
    """When `send` returns, the items are as safe as the place can make them."""

    def mark(self) -> int | None:
        """Where the next item will go, if the place can tell later what it holds from there on."""
        return None

    def send(self, items: Sequence[bytes]) -> None:
        raise NotImplementedError

    def send_again(self, items: Sequence[bytes], mark: int | None) -> None:
        """A process that died had begun to send these at `mark`."""
        self.send(items)

    def keep_alive(self) -> None:
        """Called often, also while there is nothing to send."""

    def close(self) -> None:
        pass


class StreamOutlet(Outlet):
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def send(self, items: Sequence[bytes]) -> None:
        self._stream.writelines(items)
        self._stream.flush()


class FileOutlet(Outlet):
    """It appends, and opens the file anew each time, so that it may be rotated. No item is written twice."""

    def __init__(self, path: Path, *, afresh: bool) -> None:
        self._path = path
        try:
            path.open("wb" if afresh else "ab").close()
        except OSError as error:
            raise UsageError(f"cannot write the file: {error.strerror}", Location(str(path))) from None

    def mark(self) -> int | None:
        return self._path.stat().st_size if self._path.exists() else 0

    def send(self, items: Sequence[bytes]) -> None:
        try:
            with self._path.open("ab") as file:
                file.writelines(items)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise DataError(f"cannot write the file: {error.strerror}", Location(str(self._path))) from None

    def send_again(self, items: Sequence[bytes], mark: int | None) -> None:
        whole = b"".join(items)
        with self._path.open("rb") as file:
            file.seek(mark or 0)
            written = file.read(len(whole))
        self.send([whole.removeprefix(written)])

    def end_last_line(self) -> None:
        """A process without a state may have died within it."""
        with self._path.open("rb") as file:
            file.seek(max((self.mark() or 0) - 1, 0))
            if file.read(1) not in (b"", b"\n"):
                self.send([b"\n"])


class Publisher(Protocol):
    def publish(self, payloads: Sequence[bytes], give_up: Callable[[], bool]) -> bool: ...

    def keep_alive(self) -> None: ...

    def close(self) -> None: ...


class TopicOutlet(Outlet):
    """It waits for a broker that is out of reach, until it is to `give_up`.

    What the broker does not take goes to `rescue`. Without that, a state is expected to keep it.
    """

    def __init__(self, name: str, publisher: Publisher, give_up: Callable[[], bool], rescue: Outlet | None) -> None:
        self._name, self._publisher, self._give_up, self._rescue = name, publisher, give_up, rescue

    def send(self, items: Sequence[bytes]) -> None:
        try:
            if not self._publisher.publish([item.rstrip(b"\n") for item in items], self._give_up):
                raise DataError(f"stopped before {self._name} had taken the last findings")
        except HoldtrueError as error:
            if self._rescue:
                self._rescue.send(items)
            fate = "are on standard output" if self._rescue else "go with the next run"
            hint = "; ".join(filter(None, [error.hint, f"the findings that may not have been sent {fate}"]))
            raise DataError(error.message, hint=hint) from None

    def keep_alive(self) -> None:
        self._publisher.keep_alive()

    def close(self) -> None:
        self._publisher.close()
