"""Brokers on loopback, each on a port that the test holds."""

import getpass
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import confluent_kafka as kafka
import paho.mqtt.client as paho

from tests.support import lacking

DEADLINE = 600  # seconds; only a failing test waits so long
_CONNECT, _PUBLISH = 0x10, 0x32  # the second at QoS 1
_MOCK_CLUSTER = """
import sys, confluent_kafka
owner = confluent_kafka.Producer({"test.mock.num.brokers": 3, "log_level": 0})
print(",".join(f"{broker.host}:{broker.port}" for broker in owner.list_topics("in").brokers.values()), flush=True)
sys.stdin.read()
"""


def wait_for(condition, explain=lambda: ""):
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < DEADLINE, f"waited in vain\n{explain()}"
        time.sleep(min(0.005 + waited / 50, 0.1))
    return value


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/usr/local/sbin") or lacking(name)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def reserved_port():
    """Bound but not listening: it refuses connections, and is given to nobody but a server that asks for it."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Mosquitto:
    PARTITIONS = range(1)

    def __init__(self, folder):
        self._program, self._folder = program("mosquitto"), folder
        self._holder = reserved_port()
        self.port = self._holder.getsockname()[1]
        self.process = None
        self._clients = []

    def address(self, topic="in", scheme="mqtt"):
        return f"{scheme}://127.0.0.1:{self.port}/{topic}"

    def start(self, *settings):
        lines = [
            "per_listener_settings true",
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            "persistence true",
            f"persistence_location {self._folder}/",
            "max_queued_messages 1000000",
            "set_tcp_nodelay true",
            "allow_anonymous true",
            *settings,
        ]
        (config := self._folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        with (log := self._folder / "mosquitto.log").open("w") as errors:
            self.process = subprocess.Popen([self._program, "-c", config], stderr=errors)
        wait_for(lambda: " running" in log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, log.read_text()
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait(DEADLINE)

    def forget_sessions(self):
        (self._folder / "mosquitto.db").unlink()

    def close(self):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()
        if self.process:
            self.process.kill()
            self.process.wait()
        self._holder.close()

    def publish(self, messages, topic="in", *, retain=False):
        """Each is a key, which MQTT has no use for, and a payload. paho would take a minute for a year of flights."""
        with socket.create_connection(("127.0.0.1", self.port), DEADLINE) as stream, stream.makefile("rb") as answers:
            stream.sendall(_packet(_CONNECT, b"\0\4MQTT\4\2\0\0\0\0"))
            assert answers.read(4) == b"\x20\2\0\0"
            head = len(topic).to_bytes(2) + topic.encode()
            for first in range(0, len(messages), 500):
                batch = list(enumerate(messages[first : first + 500], 1))
                stream.sendall(
                    b"".join(_packet(_PUBLISH | retain, head + n.to_bytes(2) + payload) for n, (_, payload) in batch)
                )
                assert len(answers.read(4 * len(batch))) == 4 * len(batch)

    def subscribe(self, topic):
        """Return a function that gives all the payloads so far."""
        client, heard, confirmed = paho.Client(paho.CallbackAPIVersion.VERSION2), [], []
        client.on_connect = lambda *_: client.subscribe(topic, 1)
        client.on_subscribe = lambda *_: confirmed.append(True)
        client.on_message = lambda _client, _data, message: heard.append(message.payload)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self._clients.append(client)
        wait_for(lambda: confirmed)
        return lambda: list(heard)


def _packet(kind, body):
    length, rest = [], len(body)
    while rest > 127:
        rest, digit = divmod(rest, 128)
        length.append(digit | 128)
    return bytes([kind, *length, rest]) + body


class MockKafka:
    """librdkafka's own, in a process that can be frozen. A topic has four partitions, and each keeps its last 5 MB."""

    PARTITIONS = range(4)

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen([sys.executable, "-c", _MOCK_CLUSTER], text=True, **pipes)
        self.servers = self.process.stdout.readline().strip()
        assert self.servers.startswith("127.0.0.1:")
        settings = {"compression.type": "zstd", "enable.idempotence": True, "message.max.bytes": 10**7}
        self._producer = kafka.Producer({"bootstrap.servers": self.servers, "log_level": 0, **settings})
        self._clients = []

    def address(self, topic="in"):
        return f"kafka://{self.servers}/{topic}"

    def close(self):
        for client in self._clients:
            client.close()
        del self._producer
        self.process.kill()
        self.process.communicate()

    def publish(self, messages, topic="in"):
        """Each is a key and a payload. A key that is a number names the partition."""
        failures = []
        for number, (key, payload) in enumerate(messages, 1):
            place = {"partition": key} if isinstance(key, int) else {}
            self._producer.produce(topic, payload, str(key), on_delivery=lambda e, _: failures.append(e), **place)
            if number % 2000 == 0 or number == len(messages):
                assert not self._producer.flush(DEADLINE)
        assert not any(failures)

    def consumer(self, group):
        self._clients.append(
            kafka.Consumer({"bootstrap.servers": self.servers, "group.id": group, "enable.auto.commit": False})
        )
        return self._clients[-1]

    def subscribe(self, topic):
        """Return a function that gives all the payloads so far."""
        self._producer.list_topics(topic, DEADLINE)
        client, heard = self.consumer("readers"), []
        client.assign([kafka.TopicPartition(topic, partition, 0) for partition in self.PARTITIONS])

        def so_far():
            heard.extend(message.value() for message in client.consume(10_000, 0) if not message.error())
            return list(heard)

        return so_far
