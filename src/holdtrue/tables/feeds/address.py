"""Where a broker is, and how to log in. Secrets never stand in an address, so an address can be shown."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from holdtrue.core import Location, UsageError, name_hint, read_text

# urllib would take MQTT's wildcard # for a fragment, and Kafka's list of hosts for a bad port.
_ADDRESS = re.compile(r"(?is)(?P<scheme>mqtts?|wss?|kafka)://(?P<hosts>[^/?]*)/?(?P<topic>[^?]*)\??(?P<query>.*)")
_HOST = re.compile(r"(?:\[(?P<v6>[\w:.%]+)\]|(?P<name>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?))(?::(?P<port>\d{1,5}))?", re.A)
_KAFKA_TOPIC = re.compile(r"[\w.-]{1,249}", re.A)
_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443, "kafka": 9092}
_OPTIONS = {
    **dict.fromkeys(("mqtt", "mqtts"), ("client",)),
    **dict.fromkeys(("ws", "wss"), ("client", "path")),
    "kafka": ("group", "start"),
}


def is_address(text: str) -> bool:
    return _ADDRESS.fullmatch(text) is not None


@dataclass(frozen=True)
class Address:
    scheme: str
    hosts: tuple[tuple[str, int], ...]
    topic: str
    options: Mapping[str, str]

    @classmethod
    def parsed(cls, text: str) -> Address:
        parts = _ADDRESS.fullmatch(text)
        assert parts
        scheme = parts["scheme"].lower()
        family = _family(scheme)
        secrets = f"logins go in the variables HOLDTRUE_{family}_..., or in the file named by HOLDTRUE_{family}_CONFIG"
        if "@" in text:
            raise UsageError(f"an address of {scheme}:// may hold no login; in a topic, write @ as %40", hint=secrets)
        hosts = [_HOST.fullmatch(host) for host in parts["hosts"].split(",", -1 if family == "KAFKA" else 0)]
        if not parts["topic"] or not all(host and 0 < int(host["port"] or 1) < 1 << 16 for host in hosts):
            raise UsageError(f"an address must read {scheme}://HOST[:PORT]/TOPIC")
        options = dict(parse_qsl(parts["query"], keep_blank_values=True))
        for name, value in options.items():
            if name not in _OPTIONS[scheme]:
                hint = f"{name_hint(name, _OPTIONS[scheme], 'options')}; {secrets}"
                raise UsageError(f"an address of {scheme}:// has no option {name!r}", hint=hint)
            if not (value and value.isprintable()):
                raise UsageError(f"the option {name}= of an address needs a value, in printable characters")
        topic = unquote(parts["topic"])
        if not (_KAFKA_TOPIC.fullmatch(topic) if family == "KAFKA" else topic.isprintable()):
            allowed = "letters, digits, '.', '_' and '-'" if family == "KAFKA" else "printable characters"
            raise UsageError(f"a topic of {scheme}:// may hold only {allowed}")
        places = tuple((host["v6"] or host["name"], int(host["port"] or _PORTS[scheme])) for host in hosts if host)
        return cls(scheme, places, topic, options)

    @property
    def servers(self) -> str:
        return ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in self.hosts)

    @property
    def has_tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    def __str__(self) -> str:
        return f"{self.scheme}://{self.servers}/{self.topic}"

    def settings(self) -> dict[str, str]:
        """The file's lines, and over them the variables: HOLDTRUE_KAFKA_SASL_PASSWORD gives `sasl.password`."""
        return {name: setting.value for name, setting in _settings(_family(self.scheme)).items()}

    def unknown_setting(self, name: str, hint: str) -> UsageError:
        """It shows only the place, since a password on a line of its own can pass for a name."""
        return UsageError(f"{self.scheme}:// has no such setting", _settings(_family(self.scheme))[name].place, hint)


class _Setting(NamedTuple):
    value: str
    place: Location  # a line of the file, or a variable


def _family(scheme: str) -> str:
    return "KAFKA" if scheme == "kafka" else "MQTT"


def _settings(family: str) -> dict[str, _Setting]:
    prefix = f"HOLDTRUE_{family}_"
    given = {
        name.removeprefix(prefix): _Setting(value, Location(name))
        for name, value in os.environ.items()
        if name.startswith(prefix) and value
    }
    for value, place in given.values():
        if value.encode(errors="replace").decode() != value:
            raise UsageError("the value is not UTF-8", place)
    file = given.pop("CONFIG", None)
    named = [*(_lines(file.value) if file else ()), *given.items()]
    return {name.lower().replace("_", "."): setting for name, setting in named}


def _lines(file: str) -> Iterator[tuple[str, _Setting]]:
    for number, line in enumerate(read_text(file, UsageError).split("\n"), 1):
        name, equals, value = map(str.strip, line.partition("="))
        if line.strip() and not name.startswith("#"):
            if not (name and equals):  # the line is not shown, since it may be a password
                raise UsageError("a line must read NAME=VALUE", Location(file, number))
            yield name, _Setting(value, Location(file, number))
