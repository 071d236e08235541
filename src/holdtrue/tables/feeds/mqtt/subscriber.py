"""A subscriber that takes each message once, and notices some that the broker has dropped."""

from __future__ import annotations

import time
import zlib
from collections.abc import Collection, Mapping
from functools import lru_cache, partial
from typing import Any

import msgspec
import paho.mqtt.client as paho
from paho.mqtt.subscribeoptions import SubscribeOptions

from holdtrue.core import UsageError, counted
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import ASK_EVERY, MOST_AT_ONCE, MOST_BYTES_AT_ONCE, PATIENCE, Feed, Message, Notify
from holdtrue.tables.feeds.mqtt.connection import Connection, new_client_id

_FOR_EVER, _AN_HOUR = 0xFFFFFFFF, 3600
_WORTH_A_QUESTION = 200  # acknowledgements; until they are known to have arrived, they swell every saved position
_PACKET_IDS = 0xFFFF
_IN_SEQUENCE = 100  # packet ids; Mosquitto queues at least as many messages before it drops one


class _Repeats:
    """Checksums, by packet id, of the messages that the broker may send again: it may lack their acknowledgements."""

    def __init__(self, earlier: Mapping[int, int]) -> None:
        self._earlier = dict(earlier)  # from former connections
        self._asked_about: dict[int, int] = {}
        self.fresh: dict[int, int] = {}

    def all(self) -> dict[int, int]:
        return self._earlier | self._asked_about | self.fresh

    def has(self, message: paho.MQTTMessage) -> bool:
        checksum = self.fresh[message.mid] = zlib.crc32(message.payload)
        if not message.dup:
            self._earlier.clear()  # a broker sends its repeats first
        return self._earlier.pop(message.mid, None) == checksum

    def ask(self) -> None:
        self._asked_about, self.fresh = self.fresh, {}

    def answered(self) -> None:
        self._asked_about = {}


class _Numbering(msgspec.Struct):
    """Mosquitto numbers a message before it finds its queue full, so a drop leaves a gap in the packet ids.

    MQTT does not promise consecutive ids. A gap counts only with a broker that has kept to them for long.
    """

    last: int = 0
    run: int = 0  # ids in sequence so far; -1 for a broker that uses them again as they come free

    def skipped_before(self, packet: int) -> int:
        gap, is_known = (packet - self.last - 1) % _PACKET_IDS, self.run >= _IN_SEQUENCE
        if self.last and gap and not is_known:
            self.run = -1
        self.last, self.run = packet, self.run + (self.run >= 0)
        return gap if is_known else 0


class _Position(msgspec.Struct):
    client: str
    subscribed: bool
    unsettled: dict[int, int]  # see _Repeats
    numbering: _Numbering = msgspec.field(default_factory=_Numbering)


class MqttFeed(Feed):
    """If it is `lasting`, the broker keeps the session, and so the messages, while no process reads them.

    It often asks the broker to end a subscription that it does not have. The answer shows that the broker has all the
    acknowledgements sent before, and that a silence is not a dead connection. paho offers no ping for that.
    """

    def __init__(self, address: Address, notify: Notify, *, lasting: bool) -> None:
        if address.topic.startswith("$share/"):
            raise UsageError(f"{address} is a shared subscription, which would show the rules only some of the records")
        self.name, self._address, self._notify = str(address), address, notify
        self._lasting = lasting or "client" in address.options
        self._client_id, self._subscribed = address.options.get("client") or new_client_id(), False
        self._is_wanted = lru_cache(maxsize=10_000)(partial(paho.topic_matches_sub, address.topic))
        self._repeats, self._numbering = _Repeats({}), _Numbering()
        self._arrived: list[Message] = []
        self._size = 0  # of those
        self._latest = 0  # arrival time, which never goes back with the machine's clock
        self._unacknowledged: list[int] = []
        self._asked_at, self._awaits_answer = 0.0, False
        self._listening = self._drained = self._is_overdue = self._told_of_strays = False
        self._connection = self._prepared()

    def position(self) -> bytes:
        return msgspec.json.encode(_Position(self._client_id, self._subscribed, self._repeats.all(), self._numbering))

    def resume(self, position: bytes) -> None:
        saved = msgspec.json.decode(position, type=_Position)
        if self._address.options.get("client", saved.client) != saved.client:
            raise UsageError(
                f"the state was kept for the client {saved.client!r} of {self.name}, which has its messages"
            )
        self._client_id, self._subscribed, self._repeats = saved.client, saved.subscribed, _Repeats(saved.unsettled)
        self._numbering, self._connection = saved.numbering, self._prepared()

    @property
    def outage(self) -> str | None:
        if not self._connection.connected:
            return self._connection.failure
        return "it does not answer" if self._is_overdue or not self._subscribed else None

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        self._arrived, self._size, self._drained = [], 0, False
        if paused:  # withheld acknowledgements would not stop every broker, but an unread socket does
            time.sleep(seconds)
            return []
        for packets in range(MOST_AT_ONCE):
            if not self._connection.work(0 if packets else seconds):
                self._is_overdue = self._awaits_answer and time.monotonic() > self._asked_at + PATIENCE
                self._drained = self._listening and self._connection.connected and not self._is_overdue
                break
            if self._size > MOST_BYTES_AT_ONCE:
                break
        return self._arrived

    def drained(self) -> Mapping[int, bool]:
        return {0: self._drained}

    def acknowledge(self) -> None:
        client, packets, self._unacknowledged = self._connection.client, self._unacknowledged, []
        for packet in packets:
            if self._connection.connected:  # or else the broker sends it again
                client.ack(packet, 1)
        is_time = time.monotonic() > self._asked_at + ASK_EVERY or len(self._repeats.fresh) > _WORTH_A_QUESTION
        if is_time and self._connection.connected and not self._awaits_answer:
            self._asked_at, self._awaits_answer = time.monotonic(), True
            self._repeats.ask()
            client.unsubscribe(f"holdtrue/{self._client_id.encode().hex()}")

    def close(self) -> None:
        self._connection.close(end_session=not self._lasting)

    def _prepared(self) -> Connection:
        connection = Connection(self._address, self._client_id, _FOR_EVER if self._lasting else _AN_HOUR, self._notify)
        connection.on_connected, connection.on_rivalry, client = self._subscribe, self._lose, connection.client
        client.on_subscribe, client.on_unsubscribe, client.on_message = self._confirmed, self._answered, self._heard
        return connection

    def _subscribe(self, had_session: bool) -> None:
        if self._subscribed and not had_session:
            self._lose(f"{self.name} has lost our session, and with it any messages that were waiting")
        self._numbering = self._numbering if had_session else _Numbering()
        self._repeats = _Repeats(self._repeats.all() if had_session else {})
        self._listening = self._awaits_answer = self._is_overdue = False
        self._unacknowledged = []
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        try:
            self._connection.client.subscribe(self._address.topic, options=options)
        except ValueError:
            raise UsageError(f"{self._address.topic!r} is not a topic or filter of MQTT") from None

    def _confirmed(self, _client: Any, _data: Any, _packet: int, reasons: Any, _properties: Any) -> None:
        if reasons[0].is_failure:
            raise UsageError(f"{self.name} refused the subscription: {reasons[0]}")
        if reasons[0].value == 0:
            self._notify(f"{self.name} grants only QoS 0, so messages can be lost")
        self._subscribed = self._listening = True
        self._notify(f"listening to {self.name}")

    def _answered(self, *_: Any) -> None:
        self._awaits_answer = self._is_overdue = False
        self._repeats.answered()

    def _heard(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        self._size += len(message.payload)
        if message.qos:
            self._unacknowledged.append(message.mid)
            if self._repeats.has(message):
                return
            if (gap := self._numbering.skipped_before(message.mid)) > _PACKET_IDS // 2:
                self._lose(f"{self.name} has dropped many messages, or has gone back to an older state")
            elif gap:
                self._lose(f"{self.name} dropped {counted(gap, 'message')}, as it does when its queue is full", gap)
        if self._is_wanted(topic := message.topic):
            if payload := bytes(message.payload):  # an empty one only clears what is retained
                now = self._latest = max(time.time_ns() // 1000, self._latest)
                self._arrived.append(Message(payload, topic, topic=topic, arrival=now, retained=bool(message.retain)))
        elif not self._told_of_strays:
            self._told_of_strays = True
            self._notify(f"ignoring {topic!r} and the like: the client {self._client_id!r} has an older subscription")
