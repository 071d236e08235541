"""Findings that go to an MQTT topic, at QoS 1."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from holdtrue.core import DataError, UsageError
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import PATIENCE, Notify
from holdtrue.tables.feeds.mqtt.connection import Connection, new_client_id

_PUBLISHED_AT_ONCE = 20  # paho's own limit
_OVERHEAD = 10  # bytes of a packet beside its topic and payload, at most


class MqttPublisher:
    def __init__(self, address: Address, notify: Notify) -> None:
        if {"+", "#"} & set(address.topic):
            raise UsageError(f"cannot publish to {address}: the topic has a wildcard")
        self._address = address
        self._connection = Connection(address, address.options.get("client") or new_client_id(), 0, notify)
        self._connection.client.on_publish = self._confirmed
        self._unconfirmed = 0

    def publish(self, payloads: Sequence[bytes], give_up: Callable[[], bool]) -> bool:
        """Return whether the broker has taken them all. After a lost connection, paho sends the unconfirmed again."""
        connection, waiting, heard_at = self._connection, list(reversed(payloads)), time.monotonic()
        while waiting or self._unconfirmed:
            room = min(getattr(connection.limits, "ReceiveMaximum", _PUBLISHED_AT_ONCE), _PUBLISHED_AT_ONCE)
            while waiting and connection.connected and self._unconfirmed < room:
                self._send(waiting.pop())
            before = self._unconfirmed
            connection.work(0.1)
            if self._unconfirmed < before:
                connection.has_worked()
                heard_at = time.monotonic()
            elif time.monotonic() > heard_at + PATIENCE and give_up():
                return False
        return True

    def keep_alive(self) -> None:
        self._connection.work(0)

    def close(self) -> None:
        self._connection.close(end_session=True)

    def _send(self, payload: bytes) -> None:
        size = len(payload) + len(self._address.topic.encode()) + _OVERHEAD
        if size > (most := getattr(self._connection.limits, "MaximumPacketSize", size)):
            message = f"{self._address} refused a finding: Packet too large ({size:,} bytes, and it takes {most:,})"
            raise DataError(message, hint="raise the broker's limit")
        self._unconfirmed += 1
        self._connection.client.publish(self._address.topic, payload, qos=1)

    def _confirmed(self, _client: Any, _data: Any, _packet: int, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            raise DataError(f"{self._address} refused a finding: {reason}")
        self._unconfirmed -= 1
