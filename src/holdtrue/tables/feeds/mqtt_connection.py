"""A connection to an MQTT 5 broker. It runs on the caller's thread, so nothing queues up behind that."""

from __future__ import annotations

import os
import select
import socket
import ssl
from collections.abc import Callable
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from holdtrue.core import UsageError, name_hint
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import Backoff, Notify

IN_FLIGHT = 1000  # the unacknowledged messages that a broker is asked not to exceed; Mosquitto 2.0.11 does exceed it
_TLS_SETTINGS = ("ca.file", "cert.file", "key.file", "key.password")
_SETTINGS = ("username", "password", *_TLS_SETTINGS)
_PASSING_REFUSALS = ("Server unavailable", "Server busy", "Quota exceeded", "Connection rate exceeded")
_LASTING_DISMISSALS = ("Packet too large", "QoS not supported", "Topic name invalid", "Session taken over")


def new_client_id() -> str:
    return f"holdtrue{os.urandom(7).hex()}"  # within the 23 letters and digits that every broker takes


class Connection:
    """It connects again by itself. The broker keeps its session for `keep_session` seconds."""

    def __init__(self, address: Address, client_id: str, keep_session: int, notify: Notify) -> None:
        self._address, self._backoff = address, Backoff(str(address), notify)
        self._properties: Any = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        self._properties.SessionExpiryInterval, self._properties.ReceiveMaximum = keep_session, IN_FLIGHT
        self.client = paho.Client(CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, manual_ack=True)
        self.client.on_connect, self.client.on_disconnect = self._answered, self._ended
        self.on_connected: Callable[[bool], None] = lambda had_session: None
        self.connected = False
        self.limits: Any = None  # the broker's, as the properties of its latest greeting
        _secure(self.client, address)

    def work(self, seconds: float) -> bool:
        """Handle the next packet. Return whether anything had arrived."""
        client = self.client
        if (stream := client.socket()) is None:
            if self._backoff.is_due(seconds):
                self._connect()
            return False
        writers = [stream] if client.want_write() else []
        decrypted = isinstance(stream, ssl.SSLSocket) and stream.pending()
        if arrived := bool(decrypted or select.select([stream], writers, [], seconds)[0]):
            client.loop_read()
        if writers:
            client.loop_write()
        client.loop_misc()
        return arrived

    def close(self, *, end_session: bool) -> None:
        properties: Any = Properties(PacketTypes.DISCONNECT)  # type: ignore[no-untyped-call]
        if end_session:
            properties.SessionExpiryInterval = 0
        self.client.on_disconnect = None
        self.client.disconnect(properties=properties)

    def _connect(self) -> None:
        try:
            self.client.connect(*self._address.hosts[0], clean_start=False, properties=self._properties)
            if isinstance(stream := self.client.socket(), socket.socket):
                stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small packets wait for 40 ms
        except ssl.SSLCertVerificationError as error:
            hint = "HOLDTRUE_MQTT_CA_FILE names the certificate of its authority"
            raise UsageError(f"{self._address} is not trusted: {error.verify_message}", hint=hint) from None
        except OSError as error:
            self._backoff.failed(error.strerror or str(error))

    def _answered(self, _client: Any, _data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not reason.is_failure:
            self.connected, self.limits = True, properties
            self._backoff.succeeded()
            self.on_connected(flags.session_present)
        elif str(reason) == "Unsupported protocol version":
            raise UsageError(f"{self._address} does not speak MQTT 5")
        elif str(reason) not in _PASSING_REFUSALS:
            hint = "a login is read from HOLDTRUE_MQTT_USERNAME and HOLDTRUE_MQTT_PASSWORD"
            raise UsageError(f"{self._address} refused the connection: {reason}", hint=hint)

    def _ended(self, _client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
        was_connected, self.connected = self.connected, False
        if flags.is_disconnect_packet_from_server and str(reason) in _LASTING_DISMISSALS:
            raise UsageError(f"{self._address} ended the connection: {reason}")
        if was_connected:
            self._backoff.failed("the connection was lost")
        else:
            wish = "a client certificate" if self._address.scheme == "mqtts" else "TLS, which is mqtts://"
            self._backoff.failed(f"the connection ended before the login (does the broker want {wish}?)")


def _secure(client: paho.Client, address: Address) -> None:
    settings = address.settings()
    for name in settings.keys() - _SETTINGS:
        raise address.unknown_setting(name, name_hint(name, _SETTINGS, "settings"))
    for name, needed in (("password", "username"), ("key.file", "cert.file")):
        if name in settings and needed not in settings:
            raise UsageError(f"the settings for MQTT have a {name}, but no {needed}")
    if "username" in settings:
        client.username_pw_set(settings["username"], settings.get("password"))
    if address.scheme == "mqtts":
        client.tls_set_context(_tls_context(settings))
    elif settings.keys() & _TLS_SETTINGS:
        raise UsageError(f"the settings for MQTT are for TLS, but {address} is not encrypted", hint="write mqtts://")


def _tls_context(settings: dict[str, str]) -> ssl.SSLContext:
    loading = "ca.file"
    try:
        context = ssl.create_default_context(cafile=settings.get("ca.file"))
        if "cert.file" in settings:
            loading = "cert.file and key.file"
            # Without a password, OpenSSL would ask for one on the terminal.
            context.load_cert_chain(settings["cert.file"], settings.get("key.file"), settings.get("key.password", ""))
    except ssl.SSLError:
        raise UsageError(f"cannot load MQTT's {loading}", hint="they must be PEM, and key.password right") from None
    except OSError as error:
        raise UsageError(f"cannot load MQTT's {loading}: {error.strerror}") from None
    return context
