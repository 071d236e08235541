"""Kafka: a reader of all a topic's partitions, a member of a consumer group, and a producer."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import confluent_kafka as kafka
import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from holdtrue.core import UsageError
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import ASK_EVERY, MOST_AT_ONCE, MOST_BYTES_AT_ONCE, PATIENCE, Feed, Message, Notify
from holdtrue.tables.feeds.kafka_cluster import Cluster

_UNKNOWN_LANE = -1
_LOOK_FOR_PARTITIONS = 30.0  # seconds
_READING = {"queued.max.messages.kbytes": 16_384, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
_PASSING = (
    KafkaError.UNKNOWN_TOPIC_OR_PART,
    KafkaError._MAX_POLL_EXCEEDED,
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
)


class _Consumer:
    def __init__(self, address: Address, notify: Notify, fixed: Mapping[str, Any]) -> None:
        self.name, self._topic, self._notify = str(address), address.topic, notify
        start = address.options.get("start", "earliest")
        if start not in ("earliest", "latest"):
            raise UsageError(f"start= must be earliest or latest, not {start!r}")
        self._skips_backlog = start == "latest"
        common = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "error"}
        self._cluster = Cluster(address, notify, kafka.Consumer, _READING, {**common, **fixed})
        self._client = self._cluster.client
        self._next: dict[int, int] = {}  # the offset to read, by partition
        self._at_end: dict[int, bool] = {}  # for each partition that is being read
        self._arrived: list[Message] = []
        self._lively: set[int] = set()  # the partitions with a message since the last question
        self._next_question = 0.0

    def drained(self) -> Mapping[int, bool]:
        return {lane: at_end and self._cluster.reachable for lane, at_end in self._at_end.items()}

    def close(self) -> None:
        """The library would wait for a minute on a broker that is out of reach."""
        closing = threading.Thread(target=self._client.close, daemon=True)
        closing.start()
        closing.join(2 * PATIENCE)

    def _poll(self, seconds: float) -> list[Message]:
        self._arrived, size = [], 0
        while len(self._arrived) < MOST_AT_ONCE and size < MOST_BYTES_AT_ONCE:
            if (event := self._client.poll(seconds)) is None:
                break
            seconds, partition, error = 0, event.partition(), event.error()
            if error is None:
                self._take(event)
                size += len(event)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._next[partition], self._at_end[partition] = event.offset(), True
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._skip_deleted(partition)
            elif error.code() not in _PASSING and not error.retriable():
                raise self._cluster.failure(error)
        self._cluster.raise_if_refused()
        return self._arrived

    def _take(self, event: Any) -> None:
        partition, offset = event.partition(), event.offset()
        self._next[partition], self._at_end[partition] = offset + 1, False
        self._lively.add(partition)
        self._arrived.append(Message(event.value() or b"", f"{self._topic}[{partition}]", offset, partition))

    def _skip_deleted(self, partition: int) -> None:
        self._notify(f"{self.name} has deleted messages of partition {partition} before they were read")
        self._next.pop(partition, None)
        self._client.assign(self._places(self._at_end))  # a stopped partition cannot seek

    def _ask_about_silences(self, paused: Collection[int] = ()) -> None:
        """The library does not tell an empty partition from one whose broker is gone."""
        if time.monotonic() < self._next_question:
            return
        if silent := self._at_end.keys() - self._lively - set(paused):
            for partition, end in (self._cluster.ends(silent) or {}).items():
                if partition in self._next and self._next[partition] >= end:
                    self._at_end[partition] = True
        elif not self._cluster.reachable or not self._at_end:
            self._cluster.partitions()
        self._lively, self._next_question = set(), time.monotonic() + ASK_EVERY

    def _places(self, partitions: Collection[int]) -> list[TopicPartition]:
        return [TopicPartition(self._topic, p, self._next.get(p, kafka.OFFSET_BEGINNING)) for p in partitions]


class KafkaFeed(_Consumer, Feed):
    """It commits nothing to the cluster: its position is its offsets."""

    def __init__(self, address: Address, notify: Notify) -> None:
        super().__init__(address, notify, {"group.id": "holdtrue"})  # the library wants one, though it never joins
        self._paused: set[int] = set()
        self._next_look = 0.0

    def position(self) -> bytes:
        return msgspec.json.encode(self._next)

    def resume(self, position: bytes) -> None:
        self._next = msgspec.json.decode(position, type=dict[int, int])

    def drained(self) -> Mapping[int, bool]:
        return super().drained() or {_UNKNOWN_LANE: False}

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        if not self._at_end or (self._cluster.reachable and time.monotonic() >= self._next_look):
            self._assign_new_partitions()
        else:
            self._ask_about_silences(paused)
        paused = self._at_end.keys() & paused
        if pausing := paused - self._paused:
            self._client.pause(self._places(pausing))
        if resuming := self._paused - paused:
            self._client.resume(self._places(resuming))
        self._paused = paused
        self._at_end |= dict.fromkeys(paused, False)
        return self._poll(seconds)

    def _assign_new_partitions(self) -> None:
        self._next_look = time.monotonic() + _LOOK_FOR_PARTITIONS
        if not (new := [p for p in self._cluster.partitions() or () if p not in self._at_end]):
            return
        if self._skips_backlog and not self._next:  # a partition that is added later is read whole
            if (ends := self._cluster.ends(new)) is None:
                return
            self._next = ends
        self._client.incremental_assign(self._places(new))
        if not self._at_end:
            self._notify(f"listening to {self.name}")
        self._at_end |= dict.fromkeys(new, False)
        self._next_question = time.monotonic() + ASK_EVERY


class KafkaMember(_Consumer):
    """Partitions are gained, each with its note, and lost during `receive`."""

    def __init__(self, address: Address, notify: Notify) -> None:
        fixed = {
            "group.id": address.options["group"],
            "group.protocol": "classic",
            "partition.assignment.strategy": "range",  # all partitions are given up before any is gained
            "on_commit": self._commit_ended,
        }
        super().__init__(address, notify, fixed)
        self.on_gained: Callable[[int, str | None], None] = lambda partition, note: None
        self.on_lost: Callable[[int], None] = lambda partition: None
        self._committed: dict[int, tuple[int, str]] = {}
        self._warned_of_keys, self._must_join = False, True

    def receive(self, seconds: float) -> list[Message]:
        self._ask_about_silences()
        if self._must_join and self._cluster.reachable:
            self._must_join = False
            self._client.unsubscribe()
            self._client.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)
        return self._poll(seconds)

    def commit(self, bookmarks: Mapping[int, tuple[int, str]]) -> None:
        """An offset and a note for each partition. If it fails, the next owner only repeats some findings."""
        news = {partition: mark for partition, mark in bookmarks.items() if mark != self._committed.get(partition)}
        if news and self._cluster.reachable:
            self._committed |= news
            self._client.commit(offsets=[TopicPartition(self._topic, p, *mark) for p, mark in news.items()])

    def close(self) -> None:
        self.on_lost = lambda partition: None  # after an error, a commit would cover findings that were never sent
        super().close()

    def _commit_ended(self, error: Any, places: list[Any]) -> None:
        for failure in filter(None, [error, *(place.error for place in places)]):
            self._cluster.note(failure)
            self._committed.clear()

    def _assigned(self, client: Any, places: list[Any]) -> None:
        committed = self._cluster.committed(places) if places else []
        unread = [place.partition for place in committed or () if place.offset < 0]
        starts = self._cluster.ends(unread) if unread and self._skips_backlog else {}
        if committed is None or starts is None:
            self._must_join = True
            client.assign([])
            return
        self._next = starts | {place.partition: place.offset for place in committed if place.offset >= 0}
        self._at_end = {place.partition: False for place in committed}
        client.assign(self._places(self._at_end))
        self.commit({partition: (offset, "") for partition, offset in starts.items()})  # or the next owner skips more
        for place in committed:
            self.on_gained(place.partition, place.metadata or None)
        self._notify(f"listening to {self.name}, partitions {', '.join(map(str, sorted(self._at_end))) or 'none'}")

    def _revoked(self, _client: Any, _places: list[Any]) -> None:
        self._arrived.clear()
        for partition in self._at_end:
            self.on_lost(partition)
        self._at_end, self._committed = {}, {}

    def _take(self, event: Any) -> None:
        if event.key() is None and not self._warned_of_keys:
            self._warned_of_keys = True
            self._notify(f"a message of {self.name} has no key, so records that belong together may be checked apart")
        super()._take(event)


class KafkaPublisher:
    def __init__(self, address: Address, notify: Notify) -> None:
        for name in address.options:
            raise UsageError(f"cannot publish to {address}: {name}= is only for reading")
        fixed = {"enable.idempotence": True, "message.timeout.ms": 0}
        self._topic, self._cluster = address.topic, Cluster(address, notify, kafka.Producer, {"linger.ms": 0}, fixed)
        self._client = self._cluster.client
        self._error: Any = None

    def publish(self, payloads: Sequence[bytes], give_up: Callable[[], bool]) -> bool:
        """Return whether the cluster has taken them all."""
        for first in range(0, len(payloads), MOST_AT_ONCE):
            batch = payloads[first : first + MOST_AT_ONCE]
            try:
                for payload in batch:
                    # One key keeps the findings in one partition, and so in order.
                    self._client.produce(self._topic, payload, b"holdtrue", on_delivery=self._delivered)
            except KafkaException as error:
                raise self._cluster.failure(error.args[0]) from None
            before = len(batch)
            while left := self._client.flush(PATIENCE):
                if left >= before and give_up():
                    return False
                before = left
                self._cluster.partitions()  # to tell the user, if it is out of reach
            if self._error:
                raise self._cluster.failure(self._error)
        return True

    def keep_alive(self) -> None:
        self._client.poll(0)
        self._cluster.raise_if_refused()
        if not self._cluster.reachable:
            self._cluster.partitions()

    def close(self) -> None:
        self._client.purge()

    def _delivered(self, error: Any, _message: Any) -> None:
        self._error = self._error or error
