"""Brokers that are away, bad messages, a full disk and a slow consumer."""

import json
import os
import resource
import subprocess
import time
from pathlib import Path

import pytest

from tests.rules.live.brokers.checks import OUT, findings, holds, readings, rules, summary, violators
from tests.rules.live.brokers.servers import frozen, reserved_port


def has_found(second):
    return lambda: second in violators(findings())


def test_a_broker_that_comes_up_later(unstarted, start):
    check = start(rules(), unstarted.address(), *OUT).says("trying again in 1 s")
    assert check.errors.splitlines()[:3] == [
        f"note: cannot reach {unstarted.address()}: Connection refused; trying again in {pause} s"
        for pause in (0.25, 0.5, 1)
    ]
    unstarted.start()
    check.says("can be reached now").listening()
    unstarted.publish(readings(range(3)))
    assert check.wait_for(has_found(1)).stop() == 1
    assert violators(findings()) == [0, 1, 2]


@pytest.mark.slow
def test_a_cluster_that_comes_up_later(kafka, start):
    kafka.publish(readings(range(3)))
    with frozen(kafka.process):
        check = start(rules(), kafka.address(), "--idle", "100ms", *OUT).says("trying again in 0.5 s")
    assert check.says("can be reached now").wait_for(has_found(2)).stop() == 1
    assert violators(findings()) == [0, 1, 2]


@pytest.mark.parametrize(
    "address",
    ["mqtt://{}/in", *(pytest.param(f"kafka://{{}}/in{group}", marks=pytest.mark.slow) for group in ("", "?group=g"))],
)
def test_sigterm_while_nothing_listens_on_the_port(address, start):
    with reserved_port() as holder:
        check = start(rules(), address.format("{}:{}".format(*holder.getsockname())), *OUT)
        assert check.says("Connection refused; trying again").stop() == 3
    assert summary()["sources"][0]["records"] == 0


@pytest.mark.slow
def test_the_idle_clock_stands_still_while_the_broker_is_down(mqtt, start):
    check = start(rules(), mqtt.address(), "--idle", "1s", *OUT).listening()
    with frozen(check.process):  # so that no silence can begin before the broker is gone
        mqtt.publish(readings(range(3)))
        mqtt.stop()
    check.says("trying again in 2 s")
    assert violators(findings()) == [0, 1]
    with frozen(check.process):
        mqtt.start().publish(readings([2.001]))
    assert check.wait_for(has_found(2.001)).stop() == 1  # only the idle clock can close that instant
    assert violators(findings()) == [0, 1, 2, 2.001]
    assert summary()["late"] == 0


@pytest.mark.slow
def test_the_idle_clock_stands_still_while_the_broker_is_dumb(broker, start):
    """Its connections stay open, as when a cable is pulled."""
    check = start(rules(), broker.address(), *OUT).listening()
    with frozen(check.process):
        broker.publish([message for p in broker.PARTITIONS for message in readings(range(3), partition=p)])
    check.wait_for(has_found(1))
    with frozen(broker.process):
        time.sleep(8)  # the default --idle, and more
        assert not has_found(2)()
    assert check.wait_for(has_found(2)).stop() == 1


@pytest.mark.slow
def test_sigterm_while_the_broker_is_dumb(broker, start):
    check = start(rules(), broker.address(), "--state", "state", *OUT).listening()
    broker.publish([message for p in broker.PARTITIONS for message in readings(range(3), partition=p)])
    check.wait_for(has_found(1))
    with frozen(broker.process):
        assert check.stop() == 1
    assert summary()["violations"] == len(findings())


def test_sigterm_leaves_the_rest_to_the_next_run(broker, start):
    arguments = (rules(), broker.address(), "--state", "state", "--idle", "never", *OUT)
    everywhere = [[m for p in broker.PARTITIONS for m in readings(span, partition=p)] for span in ([0, 1], [2, 3])]
    check = start(*arguments).listening()
    broker.publish(everywhere[0])
    assert check.wait_for(has_found(0)).stop() == 1
    assert summary()["waiting"] == len(broker.PARTITIONS)
    broker.publish(everywhere[1])
    assert start(*arguments).wait_for(has_found(2)).stop() == 1
    assert violators(findings()) == sorted([0, 1, 2, 3] * len(broker.PARTITIONS))


def test_a_lost_session_is_told(mqtt, start):
    check = start(rules(), mqtt.address(), *OUT).listening()
    mqtt.stop()
    mqtt.forget_sessions()
    mqtt.start()
    check.says("has lost our session").says("listening to", 2)
    mqtt.publish(readings(range(3)))
    assert check.wait_for(has_found(1)).stop() == 1


def test_a_named_client_ignores_its_older_subscription(mqtt, start):
    start(rules(), mqtt.address("old?client=me"), *OUT).listening().stop()
    check = start(rules(), mqtt.address("new/#?client=me"), *OUT).listening()
    mqtt.publish(readings([0]), "old")
    mqtt.publish(readings([1, 2, 3]), "new/a")
    check.says("ignoring 'old'").wait_for(has_found(2)).stop()
    assert violators(findings()) == [1, 2, 3]


def test_a_message_that_is_published_twice_counts_twice(mqtt, start):
    check = start(rules(), mqtt.address(), *OUT).listening()
    mqtt.publish(readings([0, 0, 1, 2]))
    check.wait_for(has_found(1)).stop()
    assert violators(findings()) == [0, 0, 1, 2]


def test_start_latest_skips_the_backlog_once(kafka, start):
    arguments = (rules(), f"{kafka.address()}?start=latest", "--state", "state", "--idle", "100ms", *OUT)
    kafka.publish(readings([0, 1]))
    start(*arguments).listening().stop()
    kafka.publish(readings([2, 3]))
    start(*arguments).wait_for(has_found(3)).stop()
    assert violators(findings()) == [2, 3]


@pytest.mark.slow
@pytest.mark.parametrize("keeping", [" --state state", "?group=g"])
def test_messages_that_kafka_deleted_unread_are_told(keeping, kafka, start):
    arguments = (rules(), *(kafka.address() + keeping).split(), "--idle", "100ms", *OUT)
    kafka.publish(readings([0, 1]))
    start(*arguments).wait_for(has_found(1)).stop()
    for second in range(1000, 1020):  # more than the mock keeps
        kafka.publish(readings([second], value=0, noise=os.urandom(400_000).hex()))
    kafka.publish(readings([1020]))
    start(*arguments).says("of partition 0 unread").wait_for(has_found(1020)).stop()


def test_malformed_and_oversized_messages_are_set_aside(broker, start):
    ((_, oversized),) = readings([1], padding="x" * (2 << 20))
    bad = [b"{", b"\xff\xfe", b" ", b"[1]", b'{"value": 1}', b'{"time": "soon", "value": 1}', oversized]
    check = start(rules(), broker.address(), "--skipped", "skipped", "--idle", "100ms", *OUT).listening()
    with frozen(check.process):
        broker.publish([*readings([0]), *((0, payload) for payload in bad), *readings([3600, 3601, 3602])])
    assert check.wait_for(has_found(3602)).stop() == 1
    assert violators(findings()) == [0, 3600, 3601, 3602]
    assert summary()["skipped"] == len(bad)
    assert Path("skipped").read_bytes() == b"".join(payload + b"\n" for payload in bad)


def full_at(size):
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


@pytest.mark.parametrize("filled", ["state", pytest.param("output", marks=pytest.mark.slow)])
def test_a_full_disk_loses_nothing(broker, filled, start):
    arguments = (rules(), broker.address(), "--state", "state", "--idle", "never", "--compile", "never", *OUT)
    start(*arguments).listening().stop()
    if filled == "output":
        with open("out.jsonl", "a") as output:
            output.write(json.dumps({"kind": "filler", "text": "x" * 19_900_000}) + "\n")
    closers = [message for p in broker.PARTITIONS for message in readings([1500, 1501], 0, p)]
    broker.publish([*readings(range(1500), padding="x" * 300), *closers])
    check = start(*arguments, **full_at(300_000 if filled == "state" else 20_000_000))
    assert check.status() == 2
    assert ("cannot write the state" if filled == "state" else "File too large") in check.errors
    assert start(*arguments).wait_for(lambda: holds("out.jsonl", b'"n":1499')).stop() == 1
    assert violators(findings()) == list(range(1500))


def peak_memory(process):
    (line,) = (line for line in Path(f"/proc/{process.pid}/status").read_text().splitlines() if "VmHWM" in line)
    return int(line.split()[1]) << 10


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="it reads the peak of memory from /proc")
def test_a_slow_consumer_leaves_the_backlog_with_the_broker(broker, start):
    check = start(rules(), broker.address(), "--format", "jsonl", "--idle", "never", stdout=subprocess.PIPE).listening()
    lanes, output = len(broker.PARTITIONS), check.process.stdout

    def publish(seconds):
        broker.publish([m for n in seconds for m in readings([n], partition=n % lanes, padding="x" * 10_000)])

    def read_up_to(second):
        while violators([json.loads(output.readline())]) != [second]:
            pass

    publish(range(6000))
    read_up_to(5000)  # the rest is more than the pipe holds
    before = peak_memory(check.process)
    publish(range(6000, 56_000))  # 500 MB
    read_up_to(55_000)
    assert peak_memory(check.process) - before < 350 << 20  # a few thousand records are in hand at any time
