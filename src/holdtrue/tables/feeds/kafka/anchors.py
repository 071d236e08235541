"""Whether a partition is still the log that was read. An offset cannot tell, so some messages are remembered.

A topic that is deleted and created again counts from 0, and a broker that loses its last messages gives their offsets
to the next ones. A topic's id would show only the first, and only from Kafka 2.8 on.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

CONSECUTIVE = 16  # so many of the latest messages are anchors; further back, their distances double


class Anchor(NamedTuple):
    offset: int
    checksum: int

    @classmethod
    def of(cls, message: Any) -> Anchor:
        head = repr((message.timestamp()[1], message.key())).encode()
        return cls(message.offset(), zlib.crc32(message.value() or b"", zlib.crc32(head)))


def extended(anchors: Sequence[Anchor], messages: Sequence[Any]) -> list[Anchor]:
    """Add anchors for the next messages of a partition, and thin out the older ones. The first always stays."""
    count = len(messages)
    back = {*range(1, CONSECUTIVE + 1), *(1 << power for power in range(count.bit_length())), count}
    every = [*anchors, *(Anchor.of(messages[-n]) for n in sorted(back, reverse=True) if n <= count)]
    oldest_by_scale: dict[int, Anchor] = {}
    for anchor in every[:-CONSECUTIVE]:
        oldest_by_scale.setdefault((every[-1].offset - anchor.offset).bit_length(), anchor)
    return [*oldest_by_scale.values(), *every[-CONSECUTIVE:]]


@dataclass
class Comparison:
    """A partition is compared with its anchors, from the latest back, until one is found in its place."""

    untried: list[Anchor]
    first: int  # the offsets that the partition has now, from `first` up to `end`
    end: int
    first_changed: int | None = None  # the lowest offset that is known to have lost its message
    matched: bool = False

    def next_offset(self) -> int | None:
        """The offset to look at, or None once the comparison is over."""
        while self.untried and self.untried[-1].offset >= self.end:
            self.first_changed = self.untried.pop().offset
        if self.matched or not self.untried or self.untried[-1].offset < self.first:
            return None
        return self.untried[-1].offset

    def saw(self, found: Anchor | None) -> None:
        """Take the first message from that offset on. A gap there proves nothing, since compaction leaves gaps."""
        self.matched = found == self.untried[-1]
        if not self.matched:
            offset = self.untried.pop().offset
            self.first_changed = offset if found and found.offset == offset else self.first_changed
