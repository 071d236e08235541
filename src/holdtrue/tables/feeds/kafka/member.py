"""A member of a Kafka consumer group."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from confluent_kafka import TopicPartition

from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import (
    Message,
    Notify,
)
from holdtrue.tables.feeds.kafka.consumer import Consumer


class KafkaMember(Consumer):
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
        if self._out_of_range and (ranges := self._ranges(self._out_of_range)):
            for partition, (first, end) in ranges.items():
                self._keep_within(partition, first, end)
            self._out_of_range = set()
            self._client.assign(self._places(self._at_end))  # a stopped partition cannot seek
        messages = self._poll(seconds)
        if not self._warned_of_keys and any(message.key is None for message in messages):
            self._warned_of_keys = True
            self._notify(f"a message of {self.name} has no key, so records that belong together may be checked apart")
        return messages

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
        self._fetched.clear()
        for partition in self._at_end:
            self.on_lost(partition)
        self._at_end, self._committed, self._out_of_range, self._stuck_since = {}, {}, set(), {}
