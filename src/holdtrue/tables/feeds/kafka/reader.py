"""A reader of all a Kafka topic's partitions, which keeps its own offsets."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping
from typing import Any

import msgspec
from confluent_kafka import KafkaError, TopicPartition

from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import (
    ASK_EVERY,
    PATIENCE,
    Feed,
    Message,
    Notify,
)
from holdtrue.tables.feeds.kafka.anchors import Anchor, Comparison, extended
from holdtrue.tables.feeds.kafka.consumer import GONE, Consumer

_UNKNOWN_LANE = -1
_LOOK_FOR_PARTITIONS = 30.0  # seconds


class _Position(msgspec.Struct):
    next: dict[int, int]
    anchors: dict[int, list[Anchor]]


class KafkaFeed(Consumer, Feed):
    """It commits nothing to the cluster: its position is its offsets.

    At the start and after each outage, it makes sure that they still mean the same messages.
    """

    def __init__(self, address: Address, notify: Notify) -> None:
        super().__init__(address, notify, {})
        self._anchors: dict[int, list[Anchor]] = {}
        self._paused: set[int] = set()
        self._next_look = 0.0
        self._is_placed = False
        self._placing_fails = False

    @property
    def outage(self) -> str | None:
        return super().outage or ("its messages cannot be fetched" if self._placing_fails else None)

    def position(self) -> bytes:
        return msgspec.json.encode(_Position(self._next, self._anchors))

    def resume(self, position: bytes) -> None:
        saved = msgspec.json.decode(position, type=_Position)
        self._next, self._anchors = saved.next, saved.anchors

    def drained(self) -> Mapping[int, bool]:
        return super().drained() or {_UNKNOWN_LANE: False}

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        if self._is_placed:
            self._ask_about_silences(paused)
        if self._is_placed and time.monotonic() >= self._next_look:
            self._next_look = time.monotonic() + _LOOK_FOR_PARTITIONS
            self._is_placed = set(self._cluster.partitions() or ()) == self._at_end.keys()
        if not self._is_placed or self._out_of_range or not self._cluster.reachable:
            self._is_placed = self._place()
        if not self._is_placed:
            return self._poll(seconds)  # nothing is assigned, but the library tells why
        paused = self._at_end.keys() & paused
        if pausing := paused - self._paused:
            self._client.pause(self._places(pausing))
        if resuming := self._paused - paused:
            self._client.resume(self._places(resuming))
        self._paused = paused
        self._at_end |= dict.fromkeys(paused, False)
        self._stuck_since = {p: since for p, since in self._stuck_since.items() if p not in paused}
        messages = self._poll(seconds)
        for partition, events in self._fetched.items():
            self._anchors[partition] = extended(self._anchors.get(partition, ()), events)
        return messages

    def _take_error(self, error: Any) -> None:
        super()._take_error(error)
        self._is_placed &= error.code() not in GONE

    def _place(self) -> bool:
        """Find where each partition goes on, and read from there. Return False if the cluster did not answer."""
        self._client.resume(self._places(self._paused))
        self._client.unassign()
        self._at_end, self._paused = dict.fromkeys(self._at_end, False), set()
        if not (partitions := self._cluster.partitions()) or (ranges := self._ranges(partitions)) is None:
            return False
        comparisons = {p: Comparison(list(self._anchors.get(p, ())), *ranges[p]) for p in partitions}
        self._placing_fails = not self._compare(comparisons)
        if self._placing_fails:
            self._client.unassign()
            return False
        if self._skips_backlog and not self._next:  # a partition that is added later is read whole
            self._next = {partition: end for partition, (_, end) in ranges.items()}
        for partition, comparison in comparisons.items():
            self._go_on_after(comparison, partition)
        self._client.assign(self._places(partitions))
        if not self._at_end:
            self._notify(f"listening to {self.name}")
        self._at_end, self._out_of_range, self._stuck_since = dict.fromkeys(partitions, False), set(), {}
        self._next_question, self._next_look = time.monotonic() + ASK_EVERY, time.monotonic() + _LOOK_FOR_PARTITIONS
        return True

    def _compare(self, comparisons: Mapping[int, Comparison]) -> bool:
        """Fetch the messages that they ask for. Return False if one did not come."""
        while asked := {p: at for p, comparison in comparisons.items() if (at := comparison.next_offset()) is not None}:
            self._client.assign([TopicPartition(self._topic, *place) for place in asked.items()])
            while asked:
                if (event := self._client.poll(PATIENCE)) is None:
                    return False
                if (error := event.error()) and error.code() != KafkaError._PARTITION_EOF:
                    if error.code() != KafkaError._AUTO_OFFSET_RESET:
                        self._take_error(error)
                    return False
                if asked.pop(event.partition(), None) is not None:
                    comparisons[event.partition()].saw(None if error else Anchor.of(event))
                    self._client.incremental_unassign([TopicPartition(self._topic, event.partition())])
        return True

    def _go_on_after(self, comparison: Comparison, partition: int) -> None:
        if (changed := comparison.first_changed) is not None:
            # Unless all anchors are gone, skipping a few new messages is better than taking old ones twice.
            if comparison.untried:
                self._next[partition], self._anchors[partition] = min(changed, comparison.end), comparison.untried
                self._lose_tail(partition, self._next[partition])
            else:
                self._next[partition], self._anchors[partition] = comparison.first, []
                self._lose(
                    f"{self.name} was created anew, so partition {partition} is read from its start;"
                    " whatever the old one still held is lost"
                )
        self._keep_within(partition, comparison.first, comparison.end)
