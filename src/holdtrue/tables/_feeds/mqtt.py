"""MQTT 5, at QoS 1. Everything runs on the caller's thread, so nothing queues up behind it."""

from __future__ import annotations

import os
import ssl
import zlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import msgspec
import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from holdtrue.core._errors import DataError, UsageError
from holdtrue.core._hints import name_hint
from holdtrue.tables._feeds.address import Address
from holdtrue.tables._feeds.feed import Backoff, Feed, Message, Notify

_IN_FLIGHT = 1000  # the broker sends no more messages until some are acknowledged
_FOR_EVER, _AN_HOUR = 0xFFFFFFFF, 3600
_SETTINGS = ("username", "password", "ca.file", "cert.file", "key.file", "key.password")
_PASSING_REFUSALS = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")


class _Connection:
    """A client that connects again by itself."""

    def __init__(self, address: Address, client_id: str, keep_session: int, notify: Notify) -> None:
        self._address, self._backoff = address, Backoff(str(address), notify)
        self._properties: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        self._properties.SessionExpiryInterval, self._properties.ReceiveMaximum = keep_session, _IN_FLIGHT
        self.client = paho.Client(CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, manual_ack=True)
        self.client.on_connect = self._answered
        self.on_connected: Callable[[bool], None] = lambda had_session: None
        self.connected = False
        _secure(self.client, address)

    def work(self, seconds: float) -> None:
        """Handle the next packet."""
        if self.client.socket() is None:
            self.connected = False
            if self._backoff.is_due(seconds):
                self._connect()
        elif self.client.loop(seconds) != paho.MQTT_ERR_SUCCESS:
            doubt = "" if self.connected else " before a login; mqtts:// is for TLS, and the broker must speak MQTT 5"
            self._backoff.failed(f"the connection was closed{doubt}")
            self.connected = False

    def _connect(self) -> None:
        try:
            self.client.connect(*self._address.hosts[0], clean_start=False, properties=self._properties)
        except ssl.SSLCertVerificationError as error:
            hint = "HOLDTRUE_MQTT_CA_FILE names the certificate of its authority"
            raise UsageError(f"{self._address} is not trusted: {error.verify_message}", hint=hint) from None
        except OSError as error:
            self._backoff.failed(error.strerror or str(error))

    def _answered(self, _client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
        if not reason.is_failure:
            self.connected = True
            self._backoff.succeeded()
            self.on_connected(flags.session_present)
        elif str(reason) not in _PASSING_REFUSALS:
            hint = "a login is read from HOLDTRUE_MQTT_USERNAME and HOLDTRUE_MQTT_PASSWORD"
            raise UsageError(f"{self._address} refused the connection: {reason}", hint=hint)

    def close(self, *, end_session: bool) -> None:
        properties: Any = Properties(PacketTypes.DISCONNECT)  # type: ignore[no-untyped-call]
        if end_session:
            properties.SessionExpiryInterval = 0
        self.client.on_message = None
        self.client.disconnect(properties=properties)


def _secure(client: paho.Client, address: Address) -> None:
    settings = address.settings()
    for name in settings.keys() - _SETTINGS:
        raise UsageError(f"MQTT has no setting {name!r}", hint=name_hint(name, _SETTINGS, "settings"))
    if "username" in settings:
        client.username_pw_set(settings["username"], settings.get("password"))
    if address.scheme == "mqtts":
        try:
            context = ssl.create_default_context(cafile=settings.get("ca.file"))
            if "cert.file" in settings:
                context.load_cert_chain(settings["cert.file"], settings.get("key.file"), settings.get("key.password"))
        except OSError as error:
            raise UsageError(f"cannot load the certificates for {address}: {error.strerror}") from None
        client.tls_set_context(context)


def _new_client_id() -> str:
    return f"holdtrue{os.urandom(7).hex()}"  # within the 23 letters and digits that every broker takes


class _Position(msgspec.Struct):
    client: str
    subscribed: bool = False
    recent: list[int] = []  # for the latest messages, the packet id above a checksum of 32 bits


class MqttFeed(Feed):
    """If it is `lasting`, the broker keeps the session, and so the messages, while no process reads them."""

    def __init__(self, address: Address, notify: Notify, *, lasting: bool) -> None:
        self.name, self._address, self._notify = str(address), address, notify
        self._lasting = lasting or "client" in address.options
        self._client_id, self._subscribed = address.options.get("client") or _new_client_id(), False
        self._recent: dict[int, int] = {}  # checksums by packet id, oldest first
        self._arrived: list[Message] = []
        self._unacknowledged: list[int] = []
        self._listening = self._drained = self._paused = False
        self._connection: _Connection | None = None

    def position(self) -> bytes:
        recent = [packet << 32 | checksum for packet, checksum in self._recent.items()]
        return msgspec.json.encode(_Position(self._client_id, self._subscribed, recent))

    def resume(self, position: bytes) -> None:
        saved = msgspec.json.decode(position, type=_Position)
        if self._address.options.get("client", saved.client) != saved.client:
            raise UsageError(
                f"the state was kept for the client {saved.client!r} of {self.name}, which has its messages"
            )
        self._client_id, self._subscribed = saved.client, saved.subscribed
        self._recent = dict(divmod(entry, 1 << 32) for entry in saved.recent)

    def receive(self, seconds: float, paused: Collection[int] = ()) -> list[Message]:
        connection = self._connection = self._connection or self._open()
        self._arrived = []
        self._drained = False
        # A paused feed still answers the broker, and gets at most the messages that may be in flight.
        self._paused = bool(paused)
        while len(self._arrived) < _IN_FLIGHT:
            before = len(self._arrived) + len(self._unacknowledged)
            connection.work(0 if self._arrived else seconds)
            if not connection.connected:
                self._listening, self._unacknowledged = False, []  # the broker sends them again
                break
            if len(self._arrived) + len(self._unacknowledged) == before:
                self._drained = self._listening and not before
                break
        return self._arrived

    def drained(self) -> Mapping[int, bool]:
        return {0: self._drained}

    def acknowledge(self) -> None:
        if self._connection and not self._paused:
            for packet in self._unacknowledged:
                self._connection.client.ack(packet, 1)
            self._unacknowledged = []

    def close(self) -> None:
        if self._connection:
            self._connection.close(end_session=not self._lasting)

    def _open(self) -> _Connection:
        connection = _Connection(self._address, self._client_id, _FOR_EVER if self._lasting else _AN_HOUR, self._notify)
        connection.on_connected = self._subscribe
        connection.client.on_subscribe, connection.client.on_message = self._confirmed, self._heard
        return connection

    def _subscribe(self, had_session: bool) -> None:
        assert self._connection
        if self._subscribed and not had_session:
            self._notify(f"{self.name} has lost our session, and with it any messages that were waiting")
            self._recent.clear()
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        try:
            self._connection.client.subscribe(self._address.topic, options=options)
        except ValueError:
            raise UsageError(f"{self._address.topic!r} is not a topic or filter of MQTT") from None

    def _confirmed(self, _client: Any, _data: Any, _packet: int, reasons: Any, _properties: Any) -> None:
        if reasons[0].is_failure:
            raise UsageError(f"{self.name} refused the subscription: {reasons[0]}")
        self._subscribed = self._listening = True
        self._notify(f"listening to {self.name}")

    def _heard(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        if message.qos:
            self._unacknowledged.append(message.mid)
            checksum = zlib.crc32(message.payload)
            is_repeat = self._recent.pop(message.mid, None) == checksum and message.dup
            self._recent[message.mid] = checksum
            if len(self._recent) > _IN_FLIGHT:  # an older one was acknowledged, or this one would not have come
                del self._recent[next(iter(self._recent))]
            if is_repeat:
                return
        self._arrived.append(Message(bytes(message.payload), message.topic))


class MqttPublisher:
    def __init__(self, address: Address, notify: Notify) -> None:
        if {"+", "#"} & set(address.topic):
            raise UsageError(f"cannot publish to {address}: the topic has a wildcard")
        self._address = address
        self._connection = _Connection(address, address.options.get("client") or _new_client_id(), 0, notify)
        self._connection.client.on_publish = self._confirmed
        self._unconfirmed = 0

    def publish(self, payloads: Sequence[bytes], give_up: Callable[[], bool]) -> bool:
        """Return whether the broker has taken them all."""
        waiting = list(reversed(payloads))
        while waiting or self._unconfirmed:
            while waiting and self._connection.connected and self._unconfirmed < _IN_FLIGHT:
                self._unconfirmed += 1
                self._connection.client.publish(self._address.topic, waiting.pop(), qos=1)
            self._connection.work(0.1)
            if not self._connection.connected and give_up():
                return False
        return True

    def keep_alive(self) -> None:
        self._connection.work(0)

    def close(self) -> None:
        self._connection.close(end_session=True)

    def _confirmed(self, _client: Any, _data: Any, _packet: int, reason: Any, _properties: Any) -> None:
        if reason.is_failure:
            raise DataError(f"{self._address} refused a finding: {reason}")
        self._unconfirmed -= 1
