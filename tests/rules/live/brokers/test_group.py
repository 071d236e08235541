"""A Kafka consumer group."""

import json
import re
import resource
from pathlib import Path

import pytest
from confluent_kafka import TopicPartition

from holdtrue.core.errors import DataError
from holdtrue.rules.live.group import Note, read_note
from tests.rules.live.brokers.checks import OUT, findings, holds, readings, rules, summary, violators
from tests.rules.live.brokers.flights import RULES, TIMING, have_ended, links
from tests.rules.live.brokers.servers import DEADLINE, frozen, reserved_port

KEYED = ["departs_while_airborne", "two_airports_in_an_hour", "one_carrier_per_aircraft"]
FILES = [Path("a.jsonl"), Path("b.jsonl")]
# As version 1 committed it for RISING, with offset 0, after the readings of seconds 0, 1 and 2. Never change it.
NOTE_1 = '{"holdtrue":1,"rules":1353836360,"horizon":1741593602000000,"next":3}'
NOTE_2 = (
    '{"holdtrue":2,"rules":1353836360,"horizon":1741593602000000,"next":3,"first":1741593600000000,"undecided":[1]}'
)
RISING = ("all(q.value <= r.value for q in recent for r in recent if q.key == r.key and before(q, r))", "'1m'")


def share_of(member):
    shares = re.findall(r"listening to .*, partitions (.*)", member.errors)
    return shares[-1].split(", ") if shares else []


def two_members(kafka, start):
    chosen = [word for rule in KEYED for word in ("--rule", rule)]
    address = f"{kafka.address()}?group=g"
    members = [start(RULES, address, *chosen, *TIMING, "--format", "jsonl", "-o", file) for file in FILES]
    members[0].wait_for(lambda: [len(share_of(member)) for member in members] == [2, 2])
    assert "partitioned by flights.tailnum" in members[0].errors
    return members


def committed(client):
    return client.committed([TopicPartition("in", partition) for partition in range(4)], DEADLINE)


def keyed(flights):
    return [link for link in flights.links if link[1] in KEYED]


def falling(seconds):
    return [message for second in seconds for message in readings([second], -second, key="k")]


def pairs():
    return [tuple(b["record"]["n"] for b in finding["evidence"]["bindings"].values()) for finding in findings()]


@pytest.mark.slow
def test_two_members_find_what_one_file_gives(kafka, week, start):
    members = two_members(kafka, start)
    kafka.publish([*week.messages, *week.ending])
    members[0].wait_for(lambda: have_ended(*FILES))
    assert [member.stop() for member in members] == [1, 1]
    assert links([finding for file in FILES for finding in findings(file)]) == keyed(week)
    assert [summary(file)["violations"] for file in FILES] == [len(findings(file)) for file in FILES]


@pytest.mark.slow
def test_a_member_is_killed(kafka, flights, start):
    members = two_members(kafka, start)
    client, third = kafka.consumer("g"), len(flights.messages) // 3
    kafka.publish(flights.messages[:third])
    members[0].wait_for(lambda: all(place.offset > 0 for place in committed(client)))
    kafka.publish(flights.messages[third:-third])
    members[0].wait_for(lambda: any(map(findings, FILES)))
    victim, survivor = members if findings(FILES[0]) else reversed(members)
    victim.close()
    kafka.publish([*flights.messages[-third:], *flights.ending])
    assert survivor.wait_for(lambda: have_ended(*FILES)).stop() == 1
    found = [finding for file in FILES for finding in findings(file)]
    by_id = {finding["id"]: finding for finding in found}
    assert links(by_id.values()) == keyed(flights)
    assert all(links([finding]) == links([by_id[finding["id"]]]) for finding in found)


@pytest.mark.slow
def test_what_a_full_disk_kept_from_being_sent_is_not_committed(kafka, start):
    arguments = (rules(), f"{kafka.address()}?group=g", "--idle", "never", "--compile", "never", *OUT)
    kafka.publish(readings(range(100), key="k"))
    Path("out.jsonl").write_text('{"kind": "filler"}\n' * 1000)
    size = Path("out.jsonl").stat().st_size + 50  # so that it ends within a line
    full = start(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)))
    assert full.status() == 2
    assert start(*arguments).wait_for(lambda: holds("out.jsonl", b'"n":98')).stop() == 1
    _cut_off, *whole, _summary = Path("out.jsonl").read_bytes().splitlines()[1000:]
    assert violators(map(json.loads, whole)) == list(range(100))


@pytest.mark.slow
def test_a_member_that_stops_hands_over_its_windows(kafka, start):
    arguments = (rules(*RISING), f"{kafka.address()}?group=g", "--idle", "never", *OUT)
    kafka.publish(falling([0, 1, 2]))
    start(*arguments).wait_for(findings).stop()
    place, *_ = committed(kafka.consumer("g"))
    assert (place.offset, place.metadata) == (0, NOTE_2)
    kafka.publish(falling([3]))
    start(*arguments).wait_for(lambda: (1, 2) in pairs()).stop()
    assert pairs() == [(0, 1), (0, 2), (1, 2)]
    start(*(word.replace("group=g", "group=h") for word in arguments)).wait_for(lambda: len(pairs()) == 6).stop()
    assert findings()[3:] == findings()[:3]  # a repeat is the same, with its id


@pytest.mark.slow
@pytest.mark.parametrize("is_changed", [False, True])
def test_going_on_from_a_note_of_version_1(is_changed, kafka, start):
    kafka.publish(falling([0, 1, 2, 3]))
    kafka.consumer("g").commit(offsets=[TopicPartition("in", 0, 0, NOTE_1)], asynchronous=False)
    body, window = RISING
    check = start(rules(body, "'2m'" if is_changed else window), f"{kafka.address()}?group=g", "--idle", "never", *OUT)
    check.wait_for(lambda: (1, 2) in pairs()).stop()
    assert pairs() == [(0, 1)] * is_changed + [(0, 2), (1, 2)]
    assert ("other rules" in check.errors) == is_changed


@pytest.mark.slow
def test_start_latest_holds_for_the_whole_group(kafka, start):
    arguments = (rules(), f"{kafka.address()}?group=g&start=latest", "--idle", "100ms", *OUT)
    kafka.publish(readings([0, 1]))
    start(*arguments).listening().stop()
    kafka.publish(readings([2, 3]))
    start(*arguments).wait_for(lambda: 3 in violators(findings())).stop()
    assert violators(findings()) == [2, 3]


@pytest.mark.slow
def test_sigterm_while_the_cluster_is_dumb(kafka, start):
    kafka.publish(readings(range(3)))
    check = start(rules(), f"{kafka.address()}?group=g", *OUT).wait_for(findings)
    with frozen(kafka.process):
        assert check.says("cannot reach").stop() == 1
    assert summary()["violations"] == len(findings())


def test_reading_notes():
    assert read_note(NOTE_1) == Note(holdtrue=1, rules=1353836360, horizon=1741593602000000, next=3)
    assert read_note(NOTE_2) == Note(2, 1353836360, 1741593602000000, 3, first=1741593600000000, undecided=[1])
    assert [read_note(text) for text in (None, "", "another program's", '{"epoch": 3}')] == [None] * 4
    with pytest.raises(DataError, match="has format 3, and this holdtrue reads up to 2"):
        read_note('{"holdtrue": 3}')
    with pytest.raises(DataError, match="damaged"):
        read_note('{"holdtrue": 1}')


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ([RULES], "no one key suits all the rules: 'departs_while_airborne' by flights.tailnum"),
        (["rules.py"], "no equality of key fields ties r in recent to q"),
        ([RULES, "--state", "state"], "leave out --state"),
    ],
)
def test_what_a_group_cannot_check(arguments, reason, holdtrue, folder):
    rules("all(q.value <= r.value for q in recent for r in recent if before(q, r))")
    with reserved_port() as holder:
        status, _, errors = holdtrue("check", *arguments, "kafka://{}:{}/in?group=g".format(*holder.getsockname()))
    assert status == 2
    assert reason in errors
