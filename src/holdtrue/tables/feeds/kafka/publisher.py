"""Findings that go to a Kafka topic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import confluent_kafka as kafka
from confluent_kafka import KafkaException

from holdtrue.core import UsageError
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import (
    MOST_AT_ONCE,
    PATIENCE,
    Notify,
)
from holdtrue.tables.feeds.kafka.cluster import Cluster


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
