"""Kafka: a reader of all a topic's partitions, a member of a consumer group, and a producer."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import confluent_kafka as kafka
import msgspec
from confluent_kafka import KafkaError, KafkaException, TopicPartition

from holdtrue.core._errors import DataError, UsageError
from holdtrue.tables._feeds.address import Address
from holdtrue.tables._feeds.feed import MOST_AT_ONCE, Backoff, Feed, Message, Notify

_UNKNOWN_LANE = -1
_PATIENCE = 2.0  # seconds, for an answer of the cluster
_LOOK_FOR_PARTITIONS = 30.0
_READING = {"queued.max.messages.kbytes": 16_384, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100}
_REFUSALS = (KafkaError._AUTHENTICATION, KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
# The library's own log repeats what it reports as errors.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class _Cluster:
    """Makes a client, and knows whether its brokers can be reached."""

    def __init__(self, address: Address, notify: Notify) -> None:
        self._address, self._backoff = address, Backoff(str(address), notify)
        self.reachable = False
        self._last_error: Any = None
        self._refusal: Any = None

    def client(self, kind: Any, defaults: Mapping[str, Any], fixed: Mapping[str, Any]) -> Any:
        settings = self._address.settings()
        own = {"bootstrap.servers": self._address.servers, "error_cb": self._note, "logger": _SILENT}
        try:
            return kind({"client.id": "holdtrue", **defaults, **settings, **fixed, **own})
        except KafkaException as error:
            raise UsageError(f"the settings for Kafka are wrong: {self._worded(error.args[0])}") from None

    def _note(self, error: Any) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.reachable = False
        else:
            self._last_error = error
        if error.fatal() or error.code() in _REFUSALS:
            self._refusal = error

    def _worded(self, error: Any) -> str:
        text: str = error.str()
        for name, value in self._address.settings().items():
            if value and any(word in name for word in ("password", "secret", "passphrase", "pem", "jaas", "config")):
                text = text.replace(value, "...")
        return text

    def raise_if_refused(self) -> None:
        if self._refusal:
            raise UsageError(f"{self._address} refused: {self._worded(self._refusal)}")

    def failure(self, error: Any) -> DataError:
        return DataError(f"{self._address}: {self._worded(error)}")

    def partitions(self, client: Any) -> list[int] | None:
        """None if they cannot be found now, or it is too soon to ask again."""
        if not self._backoff.is_due():
            return None
        try:
            topic = client.list_topics(self._address.topic, _PATIENCE).topics[self._address.topic]
        except KafkaException as failure:
            error = self._last_error or failure.args[0]
        else:
            error = topic.error
        self.reachable = error is None
        if error is None:
            self._backoff.succeeded()
            return list(topic.partitions)
        self._note(error)
        self.raise_if_refused()
        self._backoff.failed(self._worded(error))
        return None


class _Consumer:
    def __init__(self, address: Address, notify: Notify) -> None:
        self.name, self._topic, self._notify = str(address), address.topic, notify
        start = address.options.get("start", "earliest")
        if start not in ("earliest", "latest"):
            raise UsageError(f"start= must be earliest or latest, not {start!r}")
        self._start = kafka.OFFSET_BEGINNING if start == "earliest" else kafka.OFFSET_END
        self._cluster = _Cluster(address, notify)
        fixed = {
            "group.id": address.options.get("group", "holdtrue"),  # the library wants one, even if it never joins
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
        }
        self._client = self._cluster.client(kafka.Consumer, _READING, fixed)
        self._next: dict[int, int] = {}  # the offset to read, by partition
        self._at_end: dict[int, bool] = {}  # for each partition that is being read
        self._arrived: list[Message] = []

    def drained(self) -> Mapping[int, bool]:
        return {lane: at_end and self._cluster.reachable for lane, at_end in self._at_end.items()}

    def close(self) -> None:
        self._client.close()

    def _poll(self, seconds: float) -> list[Message]:
        self._arrived = []
        while len(self._arrived) < MOST_AT_ONCE and (event := self._client.poll(seconds)) is not None:
            seconds, partition, error = 0, event.partition(), event.error()
            if error is None:
                self._take(event)
            elif error.code() == KafkaError._PARTITION_EOF:
                self._next[partition], self._at_end[partition] = event.offset(), True
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                self._notify(f"{self.name} has deleted messages of partition {partition} before they were read")
                self._read_from_the_beginning(partition)
            elif error.code() not in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._MAX_POLL_EXCEEDED):
                raise self._cluster.failure(error)
        self._cluster.raise_if_refused()
        return self._arrived

    def _take(self, event: Any) -> None:
        partition, offset = event.partition(), event.offset()
        self._next[partition], self._at_end[partition] = offset + 1, False
        self._arrived.append(Message(event.value() or b"", f"{self._topic}[{partition}]", offset, partition))

    def _read_from_the_beginning(self, partition: int) -> None:
        self._client.seek(TopicPartition(self._topic, partition, kafka.OFFSET_BEGINNING))


class KafkaFeed(_Consumer, Feed):
    """It commits nothing to the cluster: its position is its offsets."""

    def __init__(self, address: Address, notify: Notify) -> None:
        super().__init__(address, notify)
        self._paused: set[int] = set()
        self._next_look = 0.0

    def position(self) -> bytes:
        return msgspec.json.encode(self._next)

    def resume(self, position: bytes) -> None:
        self._next = msgspec.json.decode(position, type=dict[int, int])

    def drained(self) -> Mapping[int, bool]:
        return super().drained() or {_UNKNOWN_LANE: False}

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        if not self._cluster.reachable or time.monotonic() >= self._next_look:
            self._assign_new_partitions()
        paused = self._at_end.keys() & paused
        for change, lanes in (
            (self._client.pause, paused - self._paused),
            (self._client.resume, self._paused - paused),
        ):
            if lanes:
                change([TopicPartition(self._topic, lane) for lane in lanes])
        self._paused = paused
        self._at_end |= dict.fromkeys(paused, False)
        return self._poll(seconds)

    def _assign_new_partitions(self) -> None:
        partitions = self._cluster.partitions(self._client) or []
        self._next_look = time.monotonic() + _LOOK_FOR_PARTITIONS
        if new := [partition for partition in partitions if partition not in self._at_end]:
            start = kafka.OFFSET_BEGINNING if self._next else self._start  # a partition added later is read whole
            self._client.incremental_assign([TopicPartition(self._topic, p, self._next.get(p, start)) for p in new])
            if not self._at_end:
                self._notify(f"listening to {self.name}")
            self._at_end |= dict.fromkeys(new, False)


class KafkaMember(_Consumer):
    """Partitions are gained, each with its note, and lost during `receive`."""

    def __init__(self, address: Address, notify: Notify) -> None:
        super().__init__(address, notify)
        self.on_gained: Callable[[int, str | None], None] = lambda partition, note: None
        self.on_lost: Callable[[int], None] = lambda partition: None
        self._warned_of_keys = False
        self._client.subscribe([self._topic], on_assign=self._assigned, on_revoke=self._revoked)

    def receive(self, seconds: float) -> list[Message]:
        if not self._cluster.reachable:
            self._cluster.partitions(self._client)
        return self._poll(seconds)

    def commit(self, bookmarks: Mapping[int, tuple[int, str]]) -> None:
        """An offset and a note for each partition. If it fails, the next owner only repeats some findings."""
        offsets = [TopicPartition(self._topic, partition, *mark) for partition, mark in bookmarks.items()]
        if offsets and self._cluster.reachable:
            with suppress(KafkaException):
                self._client.commit(offsets=offsets, asynchronous=False)

    def _assigned(self, client: Any, partitions: list[Any]) -> None:
        try:
            committed = client.committed(partitions) if partitions else []
        except KafkaException as error:
            raise self._cluster.failure(error.args[0]) from None
        for place in committed:
            self.on_gained(place.partition, place.metadata or None)
            self._at_end[place.partition] = False
        client.assign(
            [TopicPartition(self._topic, p.partition, p.offset if p.offset >= 0 else self._start) for p in committed]
        )
        self._notify(f"listening to {self.name}, partitions {', '.join(map(str, sorted(self._at_end))) or 'none'}")

    def _revoked(self, _client: Any, partitions: list[Any]) -> None:
        lost = {place.partition for place in partitions} & self._at_end.keys()
        self._arrived[:] = (message for message in self._arrived if message.lane not in lost)
        for partition in lost:
            self.on_lost(partition)
            del self._at_end[partition]
            self._next.pop(partition, None)

    def _take(self, event: Any) -> None:
        if event.key() is None and not self._warned_of_keys:
            self._warned_of_keys = True
            self._notify(f"a message of {self.name} has no key, so records that belong together may be checked apart")
        super()._take(event)


class KafkaPublisher:
    def __init__(self, address: Address, notify: Notify) -> None:
        self._topic, self._cluster = address.topic, _Cluster(address, notify)
        fixed = {"enable.idempotence": True, "message.timeout.ms": 0}
        self._client = self._cluster.client(kafka.Producer, {"linger.ms": 0}, fixed)
        self._error: Any = None

    def publish(self, payloads: Sequence[bytes], give_up: Callable[[], bool]) -> bool:
        """Return whether the cluster has taken them all."""
        for first in range(0, len(payloads), MOST_AT_ONCE):
            try:
                for payload in payloads[first : first + MOST_AT_ONCE]:
                    # One key keeps the findings in one partition, and so in order.
                    self._client.produce(self._topic, payload, b"holdtrue", on_delivery=self._delivered)
            except KafkaException as error:
                raise self._cluster.failure(error.args[0]) from None
            while self._client.flush(_PATIENCE):
                if self._cluster.partitions(self._client) is None and give_up():
                    return False
            if self._error:
                raise self._cluster.failure(self._error)
        return True

    def keep_alive(self) -> None:
        self._client.poll(0)
        self._cluster.raise_if_refused()

    def close(self) -> None:
        self._client.purge()

    def _delivered(self, error: Any, _message: Any) -> None:
        self._error = self._error or error
