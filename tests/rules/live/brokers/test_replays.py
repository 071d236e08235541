"""Whatever happens to the process or the broker, the flights give live what they give as a file."""

import random
import time
from pathlib import Path

import pytest

from tests.rules.live.brokers.checks import OUT, findings, holds, summary
from tests.rules.live.brokers.flights import RULES, TIMING, have_ended, links
from tests.rules.live.brokers.servers import frozen

KEPT = ("--state", "state", "--skipped", "skipped")


def finish(check, broker, flights, rest):
    broker.publish([*rest, *flights.ending])
    assert check.wait_for(lambda: have_ended(Path("out.jsonl"))).stop() == 1
    found = findings()
    assert links(found) == flights.links
    assert len({finding["id"] for finding in found}) == len(found)
    counts = summary()
    assert (counts["late"], counts["ahead"]) == (0, 0)
    assert counts["sources"][0]["records"] == len(flights.messages) + len(flights.ending)


def parts(messages, count):
    return [messages[len(messages) * n // count : len(messages) * (n + 1) // count] for n in range(count)]


def send_with_marks(broker, messages, name):
    """The marks are malformed, so the check shows when it has come to them. Return that condition."""
    marks = [(partition, f"<{name} {partition}>".encode()) for partition in broker.PARTITIONS]
    broker.publish([*messages, *marks])
    return lambda: all(holds("skipped", mark) for _, mark in marks)


def test_shuffled_within_the_lateness(broker, flights, start):
    finish(start(RULES, broker.address(), *TIMING, *OUT).listening(), broker, flights, flights.messages)


@pytest.mark.parametrize(
    ("data", "wanted"),
    [("week", 2), *(pytest.param(data, 20, marks=pytest.mark.slow) for data in ("week", "year"))],
)
def test_killed_at_random_moments(broker, data, wanted, start, request):
    """A kill counts only if it falls into a burst of messages that is not yet worked off."""
    flights, chance = request.getfixturevalue(data), random.Random(wanted)
    arguments = (RULES, broker.address(), *TIMING, *OUT, *KEPT)
    check, bursts = start(*arguments).listening(), parts(flights.messages, 5 * wanted + 10)
    kills, usual = 0, None  # the time that a burst takes
    while kills < wanted:
        with frozen(check.process):
            is_done = send_with_marks(broker, bursts.pop(0), len(bursts))
        began = time.monotonic()
        moment = began + (usual * chance.random() if usual else float("inf"))
        while time.monotonic() < moment and not is_done():
            assert check.process.poll() is None, check.errors
            time.sleep(0.0002)
        if is_done():
            usual = time.monotonic() - began
            continue
        check.close()
        kills, usual = kills + (not is_done()), None
        check = start(*arguments).wait_for(is_done)
    finish(check, broker, flights, [message for burst in bursts for message in burst])
    marks = Path("skipped").read_bytes().splitlines()
    assert len(set(marks)) == len(marks) == summary()["skipped"]


def test_a_restart_of_mosquitto(mqtt, flights, start):
    check = start(RULES, mqtt.address(), *TIMING, *OUT, *KEPT).listening()
    first, second, third, fourth = parts(flights.messages, 4)
    has_begun = send_with_marks(mqtt, first[:100], "first")
    mqtt.publish(first[100:])
    check.wait_for(has_begun)
    mqtt.stop()
    check.says("cannot reach")
    mqtt.start()
    check.wait_for(send_with_marks(mqtt, second, "second"))
    with frozen(check.process):  # it will read these from the old connection, and get them again on the new one
        mqtt.publish(third)
        mqtt.stop()
        mqtt.start()
    finish(check, mqtt, flights, fourth)
    assert "lost our session" not in check.errors


def test_a_backlog_in_several_partitions_makes_nothing_late(kafka, week, start):
    kafka.publish([*week.messages, *week.ending])
    check = start(RULES, kafka.address(), "--lateness", "45m", "--idle", "1ms", *OUT)
    check.wait_for(lambda: have_ended(Path("out.jsonl"))).stop()
    assert summary()["late"] == 0
    assert links(findings()) == week.links
    assert {b["file"] for f in findings() for b in f["evidence"]["bindings"].values()} == {
        f"in[{partition}]" for partition in kafka.PARTITIONS
    }
