"""`-mode online`: one input line in each UDP datagram."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from queue import Empty, SimpleQueue

from holdtrue.core import UsageError, Workers, counted
from holdtrue.rules.infuse.constraints import ConstraintFiles
from holdtrue.rules.infuse.session import InfuseCheck, Report
from holdtrue.rules.options import Options
from holdtrue.tables import LinesInput

_LARGEST_DATAGRAM = 65_535
_MOST_WAITING = 256 << 20  # bytes
_MOST_IN_A_BATCH = 10_000
_POLL_SECONDS = 0.1


class Listener:
    """A thread empties the socket while the engine is busy, for UDP cannot slow a sender down."""

    def __init__(self, host: str, port: int) -> None:
        try:
            family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
            self._socket = socket.socket(family, kind, protocol)
            try:
                self._socket.bind(address)
            except OSError:
                self._socket.close()
                raise
        except (OSError, UnicodeError) as error:
            reason = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot listen on {host}, UDP port {port}: {reason}") from None
        with suppress(OSError):  # the system may grant less
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 8 << 20)
        self.host, self.port = self._socket.getsockname()[:2]
        self.stopping = False  # a signal handler may set it
        self.ended = False
        self.dropped = 0
        self._queued_bytes = self._taken_bytes = 0  # each has one writer
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._receive, name="holdtrue-udp", daemon=True)
        self._thread.start()

    def _receive(self) -> None:
        try:
            self._socket.settimeout(_POLL_SECONDS)
            while not self.stopping:
                with suppress(TimeoutError):
                    self._keep(self._socket.recv(_LARGEST_DATAGRAM))
            self._socket.setblocking(False)
            with suppress(BlockingIOError):  # what has arrived still counts, but a busy sender cannot delay the end
                for _ in range(_MOST_IN_A_BATCH):
                    self._keep(self._socket.recv(_LARGEST_DATAGRAM))
        finally:
            self._queue.put(None)

    def _keep(self, datagram: bytes) -> None:
        if self._queued_bytes - self._taken_bytes > _MOST_WAITING:
            self.dropped += 1
        else:
            self._queued_bytes += _weight(datagram)
            self._queue.put(datagram)

    def take(self, patience: float | None) -> list[bytes]:
        """What has arrived. It is empty after so many seconds of silence, and once the listener has `ended`."""
        datagrams: list[bytes] = []
        with suppress(Empty):
            while len(datagrams) < _MOST_IN_A_BATCH and not self.ended:
                if (datagram := self._queue.get(block=not datagrams, timeout=patience)) is None:
                    self.ended = True
                else:
                    self._taken_bytes += _weight(datagram)
                    datagrams.append(datagram)
        return datagrams

    def close(self) -> None:
        self.stopping = True
        self._thread.join()
        self._socket.close()


def _weight(datagram: bytes) -> int:
    return len(datagram) + 64  # so that empty ones cannot fill the memory either


def check_datagrams(
    files: ConstraintFiles,
    options: Options,
    address: tuple[str, int],
    *,
    changes: bool,
    idle: float | None,
    on_listening: Callable[[Listener], None],
) -> Report:
    """After `idle` seconds of silence the input is flushed. It ends if that changes nothing, or silence goes on."""
    with closing(Workers(options.jobs)) as workers:
        session = InfuseCheck(files, options, workers, changes=changes, in_order=False)
        malformed, first_reason = 0, ""
        with closing(Listener(*address)) as listener:
            on_listening(listener)
            while True:
                if datagrams := listener.take(idle):
                    # A line feed would make two lines of one datagram, and an empty line would not be counted.
                    lines = [datagram.replace(b"\n", b" ").strip() or b"null" for datagram in datagrams]
                    batches, reasons = session.reader.without_bad_ones(LinesInput(lines), workers)
                    malformed, first_reason = malformed + len(reasons), first_reason or next(iter(reasons), "")
                    for batch in batches:
                        session.take(batch)
                elif not session.flush() or listener.ended:
                    break
    warnings = [f"left out {counted(malformed, 'malformed datagram')}; the first: {first_reason}"] if malformed else []
    lost = UsageError(f"{counted(listener.dropped, 'datagram')} came faster than they could be checked, and are lost")
    return session.report(lost if listener.dropped else None, warnings)
