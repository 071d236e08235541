"""A connection to an MQTT 5 broker. It runs on the caller's thread, so nothing queues up behind that."""

from __future__ import annotations

import os
import select
import socket
import ssl
import time
from collections.abc import Callable
from typing import Any

import paho.mqtt.client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from holdtrue.core import UsageError, name_hint
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.feed import Backoff, Notify

# Unacknowledged messages, as many as MQTT allows. Beyond them a broker queues, and Mosquitto drops after 1,000 more.
_IN_FLIGHT = 0xFFFF
# Mosquitto 2.0.11 gives no reason when it hands a client id to another connection. Both sides then connect again and
# again. The first to lose so many connections in a row, each within so many seconds, gives up.
_MOST_BRIEF_CONNECTIONS, _BRIEF = 3, 3.0
_RIVALRY = "another client has the id {!r}, or the broker refuses a packet as too large"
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
        self._properties.SessionExpiryInterval, self._properties.ReceiveMaximum = keep_session, _IN_FLIGHT
        self._client_id = client_id
        transport: Any = "websockets" if address.scheme.startswith("ws") else "tcp"
        self.client = paho.Client(
            CallbackAPIVersion.VERSION2, client_id, protocol=paho.MQTTv5, transport=transport, manual_ack=True
        )
        self.client.ws_set_options("/" + address.options.get("path", "mqtt").removeprefix("/"))
        self.client.on_connect, self.client.on_disconnect = self._answered, self._ended
        self.on_connected: Callable[[bool], None] = lambda had_session: None
        self.on_rivalry: Callable[[str], None] = lambda reason: None
        self.connected = False
        self._connected_at, self._brief_connections = 0.0, 0
        self.limits: Any = None  # the broker's, as the properties of its latest greeting
        _secure(self.client, address)

    @property
    def failure(self) -> str | None:
        return self._backoff.failure

    def has_worked(self) -> None:
        """Whatever ended the earlier connections has kept nothing from getting through."""
        self._brief_connections = 0

    def work(self, seconds: float) -> bool:
        """Handle the next packet. Return whether anything had arrived."""
        client = self.client
        if (stream := client.socket()) is None:
            if self._backoff.is_due(seconds):
                self._connect()
            return False
        writers = [stream] if client.want_write() else []
        decrypted = hasattr(stream, "pending") and stream.pending()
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
            if (stream := self.client.socket()) is not None:
                with socket.socket(fileno=socket.dup(stream.fileno())) as tcp:  # below TLS and websockets
                    tcp.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or small packets wait for 40 ms
                    tcp.setblocking(False)
        except ssl.SSLCertVerificationError as error:
            hint = "HOLDTRUE_MQTT_CA_FILE names the certificate of its authority"
            raise UsageError(f"{self._address} is not trusted: {error.verify_message}", hint=hint) from None
        except OSError as error:
            self._brief_connections = 0  # the broker itself was away
            self._backoff.failed(error.strerror or str(error))

    def _answered(self, _client: Any, _data: Any, flags: Any, reason: Any, properties: Any) -> None:
        if not reason.is_failure:
            self.connected, self.limits, self._connected_at = True, properties, time.monotonic()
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
            self._note_lifetime()
            self._backoff.failed("the connection was lost")
        else:
            wish = "a client certificate" if self._address.has_tls else f"TLS, which is {self._address.scheme}s://"
            self._backoff.failed(f"the connection ended before the login (does the broker want {wish}?)")

    def _note_lifetime(self) -> None:
        is_brief = time.monotonic() < self._connected_at + _BRIEF
        self._brief_connections = self._brief_connections + 1 if is_brief else 0
        cause = f"{self._address} keeps ending the connection at once: {_RIVALRY.format(self._client_id)}"
        if self._brief_connections == _MOST_BRIEF_CONNECTIONS:
            raise UsageError(cause, hint="give each run, feed and output a client= or a --state of its own")
        if self._brief_connections == _MOST_BRIEF_CONNECTIONS - 1:  # so that the side that stays knows too
            self.on_rivalry(
                f"another client with the id {self._client_id!r} may have taken messages of {self._address}"
            )


def _secure(client: paho.Client, address: Address) -> None:
    settings = address.settings()
    for name in settings.keys() - _SETTINGS:
        raise address.unknown_setting(name, name_hint(name, _SETTINGS, "settings"))
    for name, needed in (("password", "username"), ("key.file", "cert.file")):
        if name in settings and needed not in settings:
            raise UsageError(f"the settings for MQTT have a {name}, but no {needed}")
    if "username" in settings:
        client.username_pw_set(settings["username"], settings.get("password"))
    if address.has_tls:
        client.tls_set_context(_tls_context(settings))
    elif settings.keys() & _TLS_SETTINGS:
        hint = f"write {address.scheme}s://"
        raise UsageError(f"the settings for MQTT are for TLS, but {address} is not encrypted", hint=hint)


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
