"""A Kafka client, and what is known of its cluster."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, KafkaError, KafkaException, TopicPartition

from holdtrue.core import DataError, UsageError
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import PATIENCE, Backoff, Notify

_REFUSALS = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)
REGISTRY = "schema.registry."  # settings that begin so are not librdkafka's
_SECRET = re.compile("password|secret|passphrase|pem|config|username")
# The library's own log repeats what it reports as errors.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)
T = TypeVar("T")


class Cluster:
    """The user's settings override the `defaults`, but not what is `fixed`.

    A question to the cluster gives None if it gets no answer, or it is too soon to ask again.
    """

    def __init__(
        self, address: Address, notify: Notify, kind: Any, defaults: Mapping[str, Any], fixed: Mapping[str, Any]
    ) -> None:
        self._address, self._backoff = address, Backoff(str(address), notify)
        self.reachable = self._was_reached = False
        self._cause: Any = None  # of the next failure, which by itself says only that time ran out
        self._refusal: Any = None
        settings = {name: value for name, value in address.settings().items() if not name.startswith(REGISTRY)}
        self._secrets = sorted((v for name, v in settings.items() if v and _SECRET.search(name)), key=len, reverse=True)
        own = {"bootstrap.servers": address.servers, "error_cb": self.note, "logger": _SILENT}
        chosen = {"client.id": "holdtrue", **defaults, **settings, **fixed, **own}
        self._group = chosen.get("group.id")
        try:
            self.client = kind(chosen)
        except KafkaException as failure:
            reason = failure.args[0].str()
            for name in settings:
                if reason == f'No such configuration property: "{name}"':
                    raise address.unknown_setting(name, "the settings are those of librdkafka") from None
            raise UsageError(f"the settings for Kafka are wrong: {self._worded(failure.args[0])}") from None

    @property
    def outage(self) -> str | None:
        return None if self.reachable else self._backoff.failure or "the connection was lost"

    def partitions(self) -> list[int] | None:
        def question() -> list[int]:
            topic = self.client.list_topics(self._address.topic, PATIENCE).topics[self._address.topic]
            if topic.error:
                self.note(topic.error)
                raise KafkaException(topic.error)
            return list(topic.partitions)

        return self._ask(question)

    def ends(self, partitions: Iterable[int]) -> dict[int, int] | None:
        """The offsets up to which can be read: the end, or the start of an open transaction."""
        return self._offsets(partitions, OFFSET_END)

    def beginnings(self, partitions: Iterable[int]) -> dict[int, int] | None:
        return self._offsets(partitions, OFFSET_BEGINNING)

    def high_watermark(self, partition: int) -> int:
        """The end of a partition with its open transactions, as of the latest fetch. Negative before the first."""
        return int(self.client.get_watermark_offsets(TopicPartition(self._address.topic, partition), cached=True)[1])

    def _offsets(self, partitions: Iterable[int], which: int) -> dict[int, int] | None:
        """Each partition's leader has to answer."""
        places = [TopicPartition(self._address.topic, partition, which) for partition in partitions]
        return self._ask(
            lambda: {p.partition: p.offset for p in _sound(self.client.offsets_for_times(places, PATIENCE))}
        )

    def committed(self, places: list[Any]) -> list[Any] | None:
        return self._ask(lambda: _sound(self.client.committed(places, PATIENCE)))

    def note(self, error: Any) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            self.reachable = False
        else:
            self._cause = error
        # A broker that goes down during a login looks like one that refuses it.
        is_wrong_login = error.code() == KafkaError._AUTHENTICATION and not self._was_reached
        if error.fatal() or error.code() in _REFUSALS or is_wrong_login:
            self._refusal = error

    def raise_if_refused(self) -> None:
        if self._refusal and self._refusal.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            hint = "name one that the login may use: with group= to share the topic, or else in HOLDTRUE_KAFKA_GROUP_ID"
            raise UsageError(f"{self._address} refused the group {self._group!r}", hint=hint)
        if self._refusal:
            raise UsageError(f"{self._address} refused: {self._worded(self._refusal)}")

    def failure(self, error: Any) -> DataError:
        return DataError(f"{self._address}: {self._worded(error)}")

    def _ask(self, question: Callable[[], T]) -> T | None:
        if not self._backoff.is_due():
            return None
        try:
            answer = question()
        except KafkaException as failure:
            self.reachable = False
            self.raise_if_refused()
            self._backoff.failed(self._worded(self._cause or failure.args[0]))
            return None
        self.reachable, self._was_reached, self._cause = True, True, None
        self._backoff.succeeded()
        return answer

    def _worded(self, error: Any) -> str:
        text: str = error.str()
        for secret in self._secrets:
            text = text.replace(secret, "...")
        return re.sub(r"^Failed to get \w+: |Local: |Broker: | \(after \d+ms in state .*", "", text)


def _sound(places: list[Any]) -> list[Any]:
    for place in places:
        if place.error:
            raise KafkaException(place.error)
    return places
