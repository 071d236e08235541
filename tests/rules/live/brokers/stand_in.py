"""A Kafka broker with one partition, on loopback, written from the protocol guide. It is not Apache Kafka.

It does what librdkafka's mock cannot: transactions, logins, rights on groups, failing fetches, and losing messages.
It answers only a consumer that joins no group, and speaks one old version of each request.
"""

import socket
import socketserver
import struct
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO

from confluent_kafka import KafkaError

FETCH, LIST_OFFSETS, METADATA, FIND_COORDINATOR, SASL_HANDSHAKE, API_VERSIONS, SASL_AUTHENTICATE = (
    1,
    2,
    3,
    10,
    17,
    18,
    36,
)
# By request, the highest version. librdkafka reads batches of format 2 only from a broker that offers Produce 3.
VERSIONS = {
    0: 3,
    FETCH: 4,
    LIST_OFFSETS: 2,
    METADATA: 1,
    FIND_COORDINATOR: 0,
    SASL_HANDSHAKE: 1,
    API_VERSIONS: 0,
    SASL_AUTHENTICATE: 0,
}
TOPIC, NODE, PRODUCER, EARLIEST = b"in", 1, 7, -2
TRANSACTIONAL, CONTROL = 0x10, 0x20  # attributes of a batch


def numbers(layout, *values):
    return struct.pack(f">{layout}", *values)


def string(text):
    return numbers("h", len(text)) + text


def blob(data):
    return numbers("i", len(data)) + data


def array(*items):
    return numbers("i", len(items)) + b"".join(items)


def varint(number):
    rest, digits = (number << 1) ^ (number >> 63), []
    while rest > 127:
        rest, digit = divmod(rest, 128)
        digits.append(digit | 128)
    return bytes([*digits, rest])


def sized(data):
    return varint(-1) if data is None else varint(len(data)) + data


def of_the_partition(answer):
    return array(string(TOPIC) + array(numbers("i", 0) + answer))


class Request(BytesIO):
    def numbers(self, layout):
        return struct.unpack(f">{layout}", self.read(struct.calcsize(f">{layout}")))

    def string(self):
        return self.read(max(*self.numbers("h"), 0))


@dataclass
class Entry:
    """A message, or the marker that ends a transaction."""

    key: bytes | None
    value: bytes | None
    timestamp: int  # milliseconds
    attributes: int = 0

    def as_batch(self, offset):
        """Its checksum is 0, since consumers do not check it by default."""
        record = sized(b"\0" + varint(0) + varint(0) + sized(self.key) + sized(self.value) + varint(0))
        producer = PRODUCER if self.attributes else -1
        head = numbers("ibIhiqqqhii", 0, 2, 0, self.attributes, 0, self.timestamp, self.timestamp, producer, 0, 0, 1)
        return numbers("q", offset) + blob(head + record)


class StandIn(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Conversation)
        self.log = []  # an entry's index is its offset; None where compaction has removed one
        self.first = 0  # retention has deleted those before it
        self.transaction = None  # the offset at which an open one began
        self.aborted = []  # the offsets of each one's start and marker
        self.fetch_error = lambda: 0
        self.may_use_group = lambda name: True
        self.password = None
        self.groups_asked_for, self.fetches, self.connections = set(), 0, set()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def address(self):
        return "kafka://{}:{}/in".format(*self.server_address)

    def publish(self, values, *, key=b"k", timestamp=1, in_transaction=False):
        if in_transaction and self.transaction is None:
            self.transaction = len(self.log)
        self.log += [Entry(key, value, timestamp, TRANSACTIONAL * in_transaction) for value in values]

    def end_transaction(self, *, commit):
        self.aborted += [] if commit else [(self.transaction, len(self.log))]
        self.log.append(Entry(numbers("hh", 0, commit), numbers("hi", 0, 0), 1, TRANSACTIONAL | CONTROL))
        self.transaction = None

    def hang_up(self):
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.server_close()
        self.hang_up()

    @property
    def last_stable_offset(self):
        end = len(self.log)
        return end if self.transaction is None else self.transaction

    def api_versions(self, _request, version):
        error = KafkaError.UNSUPPORTED_VERSION if version else 0
        return numbers("h", error) + array(*(numbers("hhh", key, 0, highest) for key, highest in VERSIONS.items()))

    def metadata(self, *_):
        no_rack, replicas = numbers("h", -1), array(numbers("i", NODE))
        partition = numbers("hii", 0, 0, NODE) + replicas + replicas
        topic = numbers("h", 0) + string(TOPIC) + numbers("?", False) + array(partition)
        return array(self._node() + no_rack) + numbers("i", NODE) + array(topic)

    def find_coordinator(self, request, _version):
        self.groups_asked_for.add(group := request.string().decode())
        return numbers("h", 0 if self.may_use_group(group) else KafkaError.GROUP_AUTHORIZATION_FAILED) + self._node()

    def list_offsets(self, request, _version):
        _replica, committed_only, _topics = request.numbers("ibi")
        request.string()
        _partitions, _partition, moment = request.numbers("iiq")
        offset = self.first if moment == EARLIEST else self.last_stable_offset if committed_only else len(self.log)
        return numbers("i", 0) + of_the_partition(numbers("hqq", 0, -1, offset))

    def fetch(self, request, _version):
        _replica, wait, _least, _most, committed_only, _topics = request.numbers("iiiibi")
        request.string()
        _partitions, _partition, start = request.numbers("iiq")
        stable, log = self.last_stable_offset, list(self.log)
        error = self.fetch_error() or (0 if self.first <= start <= len(log) else KafkaError.OFFSET_OUT_OF_RANGE)
        offsets = () if error else range(start, min(stable, len(log)) if committed_only else len(log))
        if not (batches := b"".join(log[offset].as_batch(offset) for offset in offsets if log[offset])):
            time.sleep(wait / 1000)
        aborted = array(*(numbers("qq", PRODUCER, begin) for begin, marker in self.aborted if marker >= start))
        ends = (-1, -1) if error else (len(log), stable)
        self.fetches += 1
        return numbers("i", 0) + of_the_partition(numbers("hqq", error, *ends) + aborted + blob(batches))

    def sasl_handshake(self, *_):
        return numbers("h", 0) + array(string(b"PLAIN"))

    def sasl_authenticate(self, request, _version):
        is_right = request.read().rpartition(b"\0")[2] == self.password
        error = 0 if is_right else KafkaError.SASL_AUTHENTICATION_FAILED
        return numbers("h", error) + string(b"" if is_right else b"Invalid username or password") + blob(b"")

    def _node(self):
        host, port = self.server_address
        return numbers("i", NODE) + string(host.encode()) + numbers("i", port)


ANSWERS = {
    API_VERSIONS: StandIn.api_versions,
    METADATA: StandIn.metadata,
    FIND_COORDINATOR: StandIn.find_coordinator,
    LIST_OFFSETS: StandIn.list_offsets,
    FETCH: StandIn.fetch,
    SASL_HANDSHAKE: StandIn.sasl_handshake,
    SASL_AUTHENTICATE: StandIn.sasl_authenticate,
}


class Conversation(socketserver.StreamRequestHandler):
    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(OSError):
            while size := self.rfile.read(4):
                request = Request(self.rfile.read(int.from_bytes(size)))
                key, version, correlation = request.numbers("hhi")
                request.string()  # the client's id
                self.wfile.write(blob(numbers("i", correlation) + ANSWERS[key](self.server, request, version)))
