"""What a Kafka cluster does in service: topics made anew, lost messages, transactions, errors, rights and schemas."""

import io
import json
import sqlite3
import threading
import time
from contextlib import ExitStack, closing
from datetime import datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import fastavro
import pytest
from confluent_kafka import KafkaError

from holdtrue.core.errors import DataError, UsageError
from holdtrue.rules.live.state import State
from holdtrue.tables.feeds.address import Address
from holdtrue.tables.feeds.kafka.reader import KafkaFeed
from tests.rules.live.brokers.checks import OUT, findings, readings, rules, summary, violators
from tests.rules.live.brokers.servers import wait_for
from tests.rules.live.brokers.stand_in import StandIn
from tests.support import at


@pytest.fixture
def broker():
    with closing(StandIn()) as broker:
        yield broker


@pytest.fixture
def feed_of(broker, monkeypatch):
    """Open a feed in this process, which goes on after an earlier one."""
    monkeypatch.setattr("holdtrue.tables.feeds.kafka.consumer.ASK_EVERY", 0.05)
    with ExitStack() as stack:

        def opened(earlier=None):
            feed = stack.enter_context(closing(KafkaFeed(Address.parsed(broker.address), print)))
            if earlier:
                feed.resume(earlier.position())
            return feed

        yield opened


def words(prefix, count):
    return [f"{prefix}{number}".encode() for number in range(count)]


def payloads(*arguments, **options):
    return [payload for _, payload in readings(*arguments, **options)]


def read(feed, until=None):
    messages = []
    wait_for(lambda: messages.extend(feed.receive(0.01)) or (until(messages) if until else feed.drained().get(0)))
    return messages


def texts(feed, until=None):
    return [message.payload for message in read(feed, until)]


def losses(feed):
    return [(reason.split("/in ")[1], count) for reason, count in feed.take_losses()]


def after_reading(broker, feed_of, count):
    broker.publish(words("old", count))
    feed = feed_of()
    assert len(read(feed)) == count
    return feed


@pytest.mark.parametrize("count", [0, 3, 5, 8])
def test_a_topic_that_was_created_anew_is_read_from_its_start(broker, feed_of, count):
    earlier = after_reading(broker, feed_of, 5)
    broker.log = []
    broker.publish(words("new", count))
    assert texts(feed := feed_of(earlier)) == words("new", count)
    assert "was created anew" in losses(feed)[0][0]


def test_a_topic_that_is_created_anew_during_an_outage(broker, feed_of):
    feed = after_reading(broker, feed_of, 5)
    broker.fetch_error = lambda: KafkaError.KAFKA_STORAGE_ERROR
    broker.hang_up()
    broker.log = []
    broker.publish(words("new", 8))
    read(feed, lambda _: feed.outage)
    broker.fetch_error = lambda: 0
    assert texts(feed, lambda messages: messages and messages[-1].line == 7) == words("new", 8)


@pytest.mark.parametrize(("lost", "added"), [(1, 0), (1, 1), (3, 9), (15, 2)])
def test_a_lost_end_is_named_and_nothing_is_read_twice(broker, feed_of, lost, added):
    earlier = after_reading(broker, feed_of, 100)
    del broker.log[-lost:]
    broker.publish(words("new", added))
    assert texts(feed := feed_of(earlier)) == words("new", added)
    assert losses(feed) == [(f"has lost the end of partition 0, from offset {100 - lost} or before", None)]


def test_after_a_long_loss_some_new_messages_are_skipped_rather_than_old_ones_repeated(broker, feed_of):
    earlier = after_reading(broker, feed_of, 1000)
    del broker.log[700:]
    broker.publish(words("new", 400))
    read_again = texts(feed := feed_of(earlier))
    assert len(read_again) > 100
    assert read_again == words("new", 400)[-len(read_again) :]
    assert len(losses(feed)) == 1


def test_an_end_that_is_lost_under_a_running_check(broker, feed_of):
    feed = after_reading(broker, feed_of, 10)
    del broker.log[-1]
    assert read(feed, lambda _: feed.take_losses()) == []
    broker.publish([b"next"])
    assert texts(feed, bool) == [b"next"]


@pytest.mark.parametrize(("first", "compacted", "lost"), [(0, [8, 9], 0), (10, [], 0), (12, [], 2)])
def test_compaction_and_retention_lose_only_what_was_unread(broker, feed_of, first, compacted, lost):
    earlier = after_reading(broker, feed_of, 10)
    broker.publish(words("new", 4))
    broker.first, broker.log = first, [None if at in compacted else entry for at, entry in enumerate(broker.log)]
    assert texts(feed := feed_of(earlier)) == words("new", 4)[lost:]
    assert losses(feed) == [("deleted 2 messages of partition 0 unread", 2)] * bool(lost)


def stays_undrained(feed, broker):
    """Through many fetches, and questions about the end."""
    read(feed, lambda _: not feed.drained()[0])
    enough, soon = broker.fetches + 3, time.monotonic() + 0.3
    while broker.fetches < enough or time.monotonic() < soon:
        assert (feed.receive(0.01), feed.drained()) == ([], {0: False})


@pytest.mark.parametrize("commit", [True, False])
def test_an_open_transaction_is_no_silence(broker, feed_of, commit):
    feed = after_reading(broker, feed_of, 2)
    broker.publish(words("new", 3), in_transaction=True)
    stays_undrained(feed, broker)
    assert feed.outage is None
    broker.end_transaction(commit=commit)
    assert texts(feed) == words("new", 3 * commit)


def test_failing_fetches_are_no_silence(broker, feed_of, monkeypatch):
    feed = after_reading(broker, feed_of, 2)
    broker.fetch_error = lambda: KafkaError.KAFKA_STORAGE_ERROR
    broker.publish(words("new", 3))
    stays_undrained(feed, broker)
    monkeypatch.setattr("holdtrue.tables.feeds.kafka.consumer.PATIENCE", 0)
    assert feed.outage == "partition 0 has messages that cannot be fetched"
    broker.fetch_error = lambda: 0
    assert (texts(feed), feed.outage) == (words("new", 3), None)


@pytest.mark.parametrize("resumes", [False, True])
def test_a_fetch_that_times_out_is_tried_again(broker, feed_of, resumes):
    earlier = after_reading(broker, feed_of, 2) if resumes else None
    if earlier:
        earlier.close()
    errors = iter([KafkaError.REQUEST_TIMED_OUT])
    broker.fetch_error = lambda: next(errors, 0)
    broker.publish(words("new", 3))
    assert texts(feed_of(earlier)) == words("new", 3)


def test_a_topic_that_may_not_be_read_is_an_error(broker, feed_of):
    broker.fetch_error = lambda: KafkaError.TOPIC_AUTHORIZATION_FAILED
    with pytest.raises(UsageError, match=r"refused: .*authorization failed"):
        read(feed_of())


def test_the_group_id_is_a_setting_and_a_refused_one_is_named(broker, feed_of, monkeypatch):
    broker.may_use_group = lambda name: name.startswith("team-")
    with pytest.raises(UsageError, match="refused the group 'holdtrue'"):
        read(feed_of(), lambda _: False)
    monkeypatch.setenv("HOLDTRUE_KAFKA_GROUP_ID", "team-a")
    broker.publish(words("new", 3))
    assert len(read(feed_of(), lambda messages: messages and "team-a" in broker.groups_asked_for)) == 3


def test_a_tombstone_is_passed_over(broker, feed_of):
    broker.publish([b"a", None, b"b"])
    assert [(message.line, message.payload) for message in read(feed_of())] == [(0, b"a"), (2, b"b")]


AVRO = {
    "type": "record",
    "name": "Reading",
    "fields": [
        {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "value", "type": {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}},
    ],
}
SCHEMAS = {
    1: {"schema": json.dumps(AVRO)},
    2: {"schema": json.dumps({"type": "object", "title": "Reading", "required": ["x"]}), "schemaType": "JSON"},
    3: {"schema": 'syntax = "proto3";', "schemaType": "PROTOBUF"},
}


class SchemaRegistry(BaseHTTPRequestHandler):
    def do_GET(self):
        schema = int(self.path.partition("?")[0].removeprefix("/schemas/ids/"))
        status = 401 if self.headers["Authorization"] != "Basic YW5uOjEyMw==" else 200 if schema in SCHEMAS else 404
        self.send_response(status)
        self.end_headers()
        failure = {"error_code": 100 * status + 3, "message": self.responses[status][0]}
        self.wfile.write(json.dumps(SCHEMAS[schema] if status == 200 else failure).encode())


@pytest.fixture
def registry(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), SchemaRegistry) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HOLDTRUE_KAFKA_SCHEMA_REGISTRY_URL", "http://{}:{}".format(*server.server_address))
        monkeypatch.setenv("HOLDTRUE_KAFKA_SCHEMA_REGISTRY_BASIC_AUTH_USER_INFO", "ann:123")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield
        server.shutdown()


def framed(schema, body):
    return b"\0" + schema.to_bytes(4) + body


def test_values_that_are_framed_for_a_registry(broker, feed_of, registry):
    fastavro.schemaless_writer(avro := io.BytesIO(), AVRO, {"time": at(1), "value": Decimal("-1.50")})
    broker.publish([framed(1, avro.getvalue()), framed(2, b'{"value": 2}'), b'{"value": 3}'])
    broker.publish([framed(1, b""), framed(3, b"\0"), framed(4, b"{}"), b"\0"])
    messages = read(feed_of())
    first, *others = (json.loads(message.payload) for message in messages[:3])
    assert (datetime.fromisoformat(first["time"]), first["value"], others) == (
        at(1),
        -1.5,
        [{"value": 2}, {"value": 3}],
    )
    assert [message.fault.partition(":")[0] for message in messages[3:]] == [
        "it does not fit schema 1",
        "its schema is PROTOBUF, and only AVRO and JSON are read",
        "the registry has no schema 4",
        "it is too short to name a schema",
    ]


def test_a_registry_that_refuses_makes_no_record_bad(broker, feed_of, registry, monkeypatch):
    monkeypatch.setenv("HOLDTRUE_KAFKA_SCHEMA_REGISTRY_BASIC_AUTH_USER_INFO", "ann:wrong")
    broker.publish([framed(2, b"{}")])
    with pytest.raises(DataError, match="cannot get schema 2 from the registry: Unauthorized"):
        read(feed_of())


def test_a_framed_value_without_a_registry_names_the_setting(broker, start):
    broker.publish([*payloads([0], 1), framed(2, b"{}")])
    assert start(rules(), broker.address, *OUT).says("HOLDTRUE_KAFKA_SCHEMA_REGISTRY_URL").stop() == 3


STATES = Path(__file__).parent.parent
KEYED = (
    "all(q.value <= r.value for q in recent for r in recent if q._key == r._key and before(q, r))",
    "'1m'",
    "_arrival",
)
KEYED_MESSAGES = [(0, b"a", b"5"), (1, b"b", b"4"), (2, b"b", b"3"), (3, b"a", b"2")]


def publish_keyed(broker, messages):
    for second, key, value in messages:
        broker.publish([value], key=key, timestamp=1000 * int(at(second).timestamp()))


def test_rules_read_the_key_and_the_timestamp_over_a_restart(broker, start):
    arguments = (rules(*KEYED), broker.address, "--state=s", "--idle=never", *OUT)
    publish_keyed(broker, KEYED_MESSAGES)
    start(*arguments).wait_for(findings).stop()
    publish_keyed(broker, [(4, b"c", b"9")])
    start(*arguments).wait_for(lambda: len(findings()) == 2).stop()
    assert [binding["record"] for binding in findings()[1]["evidence"]["bindings"].values()] == [
        {"_arrival": "2025-03-10T08:00:00Z", "_key": "a", "value": 5},
        {"_arrival": "2025-03-10T08:00:03Z", "_key": "a", "value": 2},
    ]


def test_a_state_of_format_2_opens_whole(broker, start, folder):
    """It was kept after the first four messages, with one violation reported and one record waiting."""
    (folder / "s").mkdir()
    with closing(sqlite3.connect("s/state.sqlite")) as database:
        database.executescript((STATES / "state_2.sql").read_text("utf-8").replace("<FEED>", broker.address))
    publish_keyed(broker, [*KEYED_MESSAGES, (4, b"c", b"9")])
    assert start(rules(*KEYED), broker.address, "--state=s", "--idle=never", *OUT).wait_for(findings).stop() == 1
    assert [[binding["line"] for binding in f["evidence"]["bindings"].values()] for f in findings()] == [[0, 3]]
    assert (summary()["violations"], summary()["records"], summary()["sources"][0]["losses"]) == (2, 5, [])


def test_the_offsets_in_a_state_of_format_1_are_kept(broker, feed_of, tmp_path):
    name = f"position s={broker.address}"
    with closing(sqlite3.connect(tmp_path / "state.sqlite")) as database, database:
        database.executescript((STATES / "state_1" / "state.sql").read_text("utf-8"))
        database.execute("INSERT INTO facts VALUES (?, ?)", (ascii(name), b'{"0":3}'))
    broker.publish(words("old", 5))
    with closing(State(tmp_path)) as state:
        (feed := feed_of()).resume(state.raw_fact(name))
    assert texts(feed) == [b"old3", b"old4"]


def test_a_check_finds_the_violations_in_a_topic_that_was_created_anew(broker, start):
    arguments = (rules(), broker.address, "--state=s", "--skipped=bad", "--on-error=skip", *OUT)
    broker.publish([*payloads(range(4), 1), b"end"])
    assert start(*arguments).says("set aside").stop() == 0
    broker.log = []
    broker.publish([*payloads(range(10, 15)), *payloads(range(15, 18), 1)])
    assert start(*arguments).wait_for(lambda: len(findings()) == 5).stop() == 1
    assert violators(findings()) == list(range(10, 15))
    assert "was created anew" in summary()["sources"][0]["losses"][0]


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["gone", "password"])
def test_a_broker_that_is_gone_or_refuses_at_the_end_is_no_pass(broker, start, trouble, monkeypatch):
    login = {
        "SECURITY_PROTOCOL": "sasl_plaintext",
        "SASL_MECHANISM": "PLAIN",
        "SASL_USERNAME": "a",
        "SASL_PASSWORD": "pw",
    }
    for name, value in login.items():
        monkeypatch.setenv(f"HOLDTRUE_KAFKA_{name}", value)
    broker.password = b"pw"
    broker.publish([*payloads(range(4), 1), b"end"])
    check = start(rules(), broker.address, "--on-error=skip", *OUT).says("set aside")
    broker.password = b"another"
    broker.close() if trouble == "gone" else broker.hang_up()
    assert check.says("cannot reach").stop() == 3
    assert "could not be read at the end" in summary()["sources"][0]["outage"]
