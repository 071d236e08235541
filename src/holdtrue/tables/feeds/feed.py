"""What every live source offers."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeAlias

import msgspec

from holdtrue.core import Location

Notify: TypeAlias = Callable[[str], None]  # tells the user something while the run goes on
IsHeader: TypeAlias = Callable[[bytes, int], bool]  # of a line at the top of a table, and its number
TICK = 0.05  # seconds; the longest that a run waits for a message
MOST_AT_ONCE = 5000  # messages
MOST_BYTES_AT_ONCE = 16 << 20
# Seconds. A silent broker is asked whether it is there, and is given up before the idle clock starts by default.
ASK_EVERY, PATIENCE = 1.0, 3.0


class Message(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """A state stores it as an array, so a new field goes last."""

    payload: bytes
    origin: str  # a file, a topic, or a topic's partition
    line: int | None = None  # or Kafka's offset
    lane: int = 0
    header: bytes | None = None  # of the table that it is a row of; None for JSON
    topic: str | None = None  # only a broker's message has one
    key: bytes | None = None
    arrival: int | None = None  # microseconds since 1970
    retained: bool = False  # MQTT kept it from before the subscription
    fault: str | None = None  # why the feed could not decode it

    @property
    def location(self) -> Location:
        return Location(self.origin, self.line)


class Loss(NamedTuple):
    """Messages that a feed should have brought, and never will."""

    reason: str
    messages: int | None = None  # None if nobody can tell how many


class Inlet:
    """Whatever brings messages also tells of those that it cannot bring."""

    name: str  # fit to be shown and stored
    _losses: tuple[Loss, ...] = ()

    @property
    def outage(self) -> str | None:
        """Why nothing can be read at present, if that is so."""
        return None

    def take_losses(self) -> tuple[Loss, ...]:
        losses, self._losses = self._losses, ()
        return losses

    def _lose(self, reason: str, count: int | None = None) -> None:
        self._losses += (Loss(reason, count),)


class Feed(Inlet, ABC):
    """Nothing is read unless `receive` is called, so a slow consumer slows the reader.

    A lane is a part of a feed that keeps its own order, such as a Kafka partition.
    """

    ended = False

    @abstractmethod
    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        """What has arrived on the lanes that are not `paused`, after waiting up to `seconds` for the first."""

    @abstractmethod
    def drained(self) -> Mapping[int, bool]:
        """For each lane, whether it is known to hold nothing more: so never while its broker is out of reach."""

    @abstractmethod
    def position(self) -> bytes:
        """What `resume` needs to go on after the messages received so far."""

    @abstractmethod
    def resume(self, position: bytes) -> None:
        """It may be called only before the first `receive`."""

    def acknowledge(self) -> None:
        """All that was received is safe."""

    def leave(self) -> None:
        """The run is about to stop in good order, and will ask for the position once more."""

    @abstractmethod
    def close(self) -> None: ...


class Backoff:
    """When to try a broker again, and why the last try failed."""

    _FIRST, _LONGEST = 0.25, 30.0

    def __init__(self, name: str, notify: Notify) -> None:
        self._name, self._notify = name, notify
        self._pause, self._next_try = 0.0, 0.0
        self.failure: str | None = "it has not answered"

    def is_due(self, within: float = 0) -> bool:
        """Sleeps for up to `within` seconds."""
        time.sleep(min(max(self._next_try - time.monotonic(), 0), within))
        return time.monotonic() >= self._next_try

    def failed(self, reason: str) -> None:
        self.failure = reason
        self._pause = min(max(2 * self._pause, self._FIRST), self._LONGEST)
        self._next_try = time.monotonic() + self._pause
        self._notify(f"cannot reach {self._name}: {reason}; trying again in {self._pause:g} s")

    def succeeded(self) -> None:
        if self._pause:
            self._notify(f"{self._name} can be reached now")
        self._pause, self.failure = 0, None
