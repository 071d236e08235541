"""What the two readers of a Kafka topic share: polling, and knowing when a partition holds nothing more."""

from __future__ import annotations

import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import confluent_kafka as kafka
from confluent_kafka import KafkaError, TopicPartition

from holdtrue.core import UsageError, counted, imported
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import (
    ASK_EVERY,
    MOST_AT_ONCE,
    MOST_BYTES_AT_ONCE,
    PATIENCE,
    Inlet,
    Message,
    Notify,
)
from holdtrue.tables.feeds.kafka.cluster import REGISTRY, Cluster
from holdtrue.tables.values.times import LATEST

if TYPE_CHECKING:
    from holdtrue.tables.feeds.kafka.registry import Registry

_READING = {
    "group.id": "holdtrue",  # the library wants one, even if it never joins
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
}
GONE = (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC, KafkaError._UNKNOWN_PARTITION)
# The library reports these and fetches again, but does not mark them as retriable.
_PASSING = (
    *GONE,
    KafkaError.UNKNOWN,
    KafkaError.REQUEST_TIMED_OUT,
    KafkaError.NETWORK_EXCEPTION,
    KafkaError.BROKER_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
)
_NO_REGISTRY = "it is framed for a schema registry, which HOLDTRUE_KAFKA_SCHEMA_REGISTRY_URL must name"


def _registry_for(address: Address) -> Registry | None:
    given = {name.removeprefix(REGISTRY): v for name, v in address.settings().items() if name.startswith(REGISTRY)}
    if not given:
        return None
    module = imported("holdtrue.tables.feeds.kafka.registry", extra="registry", needed_by="a schema registry")
    registry: Registry = module.Registry(given)
    return registry


class Consumer(Inlet):
    def __init__(self, address: Address, notify: Notify, fixed: Mapping[str, Any]) -> None:
        self.name, self._topic, self._notify = str(address), address.topic, notify
        start = address.options.get("start", "earliest")
        if start not in ("earliest", "latest"):
            raise UsageError(f"start= must be earliest or latest, not {start!r}")
        self._skips_backlog, self._registry = start == "latest", _registry_for(address)
        common = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "error"}
        self._cluster = Cluster(address, notify, kafka.Consumer, _READING, {**common, **fixed})
        self._client = self._cluster.client
        self._next: dict[int, int] = {}  # the offset to read, by partition
        self._at_end: dict[int, bool] = {}  # for each partition that is being read
        self._fetched: defaultdict[int, list[Any]] = defaultdict(list)  # by partition, in the latest poll
        self._lively: set[int] = set()  # the partitions with a message since the last question
        self._stuck_since: dict[int, float] = {}  # the partitions that hold more, and do not give it
        self._out_of_range: set[int] = set()
        self._next_question = 0.0

    @property
    def outage(self) -> str | None:
        stuck = [partition for partition, since in self._stuck_since.items() if time.monotonic() > since + PATIENCE]
        return self._cluster.outage or (f"partition {stuck[0]} has messages that cannot be fetched" if stuck else None)

    def drained(self) -> Mapping[int, bool]:
        """The library's end of a partition is where an open transaction begins, so the true end is looked at too."""
        cluster = self._cluster
        return {
            lane: at_end and cluster.reachable and self._next.get(lane, 0) >= cluster.high_watermark(lane)
            for lane, at_end in self._at_end.items()
        }

    def close(self) -> None:
        """The library would wait for a minute on a broker that is out of reach."""
        closing = threading.Thread(target=self._client.close, daemon=True)
        closing.start()
        closing.join(2 * PATIENCE)

    def _poll(self, seconds: float) -> list[Message]:
        self._fetched.clear()
        size = 0
        for _ in range(MOST_AT_ONCE):
            if size > MOST_BYTES_AT_ONCE or (event := self._client.poll(seconds)) is None:
                break
            seconds, partition, error = 0, event.partition(), event.error()
            if error is None:
                self._fetched[partition].append(event)
                self._next[partition], self._at_end[partition] = event.offset() + 1, False
                size += len(event)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._next[partition], self._at_end[partition] = event.offset(), True
                self._stuck_since.pop(partition, None)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._at_end[partition] = False
                self._out_of_range.add(partition)
            else:
                self._take_error(error)
        self._cluster.raise_if_refused()
        self._lively.update(self._fetched)
        self._stuck_since = {p: since for p, since in self._stuck_since.items() if p not in self._fetched}
        return [message for partition, events in self._fetched.items() for message in self._messages(partition, events)]

    def _take_error(self, error: Any) -> None:
        self._cluster.note(error)
        self._cluster.raise_if_refused()
        if error.code() not in _PASSING and not error.retriable():
            raise self._cluster.failure(error)

    def _messages(self, partition: int, events: Sequence[Any]) -> Iterator[Message]:
        """A tombstone holds no record, and is passed over."""
        topic, origin = self._topic, f"{self._topic}[{partition}]"
        for event in events:
            if (value := event.value()) is not None:
                stamp = event.timestamp()[1]
                arrival = 1000 * stamp if 0 <= stamp <= LATEST // 1000 else None
                message = Message(value, origin, event.offset(), partition, None, topic, event.key(), arrival)
                yield self._unframed(message) if value[:1] == b"\0" else message

    def _unframed(self, message: Message) -> Message:
        if self._registry is None:
            message.fault = _NO_REGISTRY
        else:
            try:
                message.payload = self._registry.as_json(message.payload)
            except ValueError as error:
                message.fault = str(error)
        return message

    def _keep_within(self, partition: int, first: int, end: int) -> None:
        """Go on at the nearest offset that the partition has."""
        wanted = self._next.get(partition, first)
        self._next[partition] = min(max(wanted, first), end)
        if wanted < first:
            deleted = counted(first - wanted, "message")
            self._lose(f"{self.name} deleted {deleted} of partition {partition} unread", first - wanted)
        elif wanted > end:
            self._lose_tail(partition, end)

    def _lose_tail(self, partition: int, offset: int) -> None:
        self._lose(f"{self.name} has lost the end of partition {partition}, from offset {offset:,} or before")

    def _ranges(self, partitions: Collection[int]) -> dict[int, tuple[int, int]] | None:
        if (firsts := self._cluster.beginnings(partitions)) is None or (ends := self._cluster.ends(partitions)) is None:
            return None
        return {partition: (firsts[partition], ends[partition]) for partition in partitions}

    def _ask_about_silences(self, paused: Collection[int] = ()) -> None:
        """The library does not tell an empty partition from one whose broker is gone, or whose fetches fail."""
        if time.monotonic() < self._next_question:
            return
        if silent := self._at_end.keys() - self._lively - set(paused):
            for partition, end in (self._cluster.ends(silent) or {}).items():
                if end > self._next.get(partition, 0):
                    self._at_end[partition] = False
                    self._stuck_since.setdefault(partition, time.monotonic())
                elif partition in self._next:
                    self._at_end[partition] = True
        elif not self._cluster.reachable or not self._at_end:
            self._cluster.partitions()
        self._lively, self._next_question = set(), time.monotonic() + ASK_EVERY

    def _places(self, partitions: Collection[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, p, self._next.get(p, kafka.OFFSET_BEGINNING)) for p in partitions]
