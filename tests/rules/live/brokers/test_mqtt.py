"""What Mosquitto and its devices do in service: full queues, payloads without a time, rivals and websockets."""

import json
import signal
import subprocess
from pathlib import Path

import pytest

from tests.rules.live.brokers.checks import OUT, findings, readings, rules, summary, violators
from tests.rules.live.brokers.servers import frozen, program, reserved_port, wait_for
from tests.support import IMPORTS

DEFAULT_QUEUE = "max_queued_messages 1000"


def has_found(second):
    return lambda: second in violators(findings())


def test_a_burst_does_not_fill_a_default_queue(unstarted, start):
    """The check stands still for all of it, which is the worst that a busy one can do."""
    mqtt = unstarted.start(DEFAULT_QUEUE)
    check = start(rules(), mqtt.address(), "--state=s", *OUT).listening()
    with frozen(check.process):
        mqtt.publish([*readings(range(19_998), 1), *readings([19_998, 19_999])])
    assert check.wait_for(has_found(19_998)).stop() == 1
    assert (summary()["records"], summary()["lost"]) == (20_000, 0)


def test_what_a_full_queue_dropped_is_counted(unstarted, start):
    mqtt = unstarted.start(DEFAULT_QUEUE)
    arguments = (rules(), mqtt.address(), "--state=s", "--on-error=skip", *OUT)
    start(*arguments).listening().stop()
    mqtt.publish([*readings(range(999), 1), (0, b"the last in the queue"), *readings(range(1000, 1500))])
    check = start(*arguments).says("set aside")
    mqtt.publish(readings([1500], 1))
    assert check.says("dropped 500 messages").stop() == 3
    assert (summary()["records"], summary()["lost"]) == (1000, 500)
    assert summary()["rules"][0]["not_checked"] == ["500 lost messages of 's'"]


def test_rules_read_the_topic_the_arrival_and_a_bare_value(mqtt, start):
    body = "all(q.value <= r.value for q in recent for r in recent if q._level1 == r._level1 and before(q, r))"
    check = start(rules(body, "'1h'", time="_arrival"), mqtt.address("home/%2B/temp"), "--idle=100ms", *OUT).listening()
    for room, payload in [("hall", b"21.5"), ("attic", b'{"value": 5}'), ("attic", b""), ("hall", b" +20. ")]:
        mqtt.publish([(0, payload)], f"home/{room}/temp")
    assert check.wait_for(findings).stop() == 1
    (found,) = findings()
    records = [binding["record"] for binding in found["evidence"]["bindings"].values()]
    assert [(record["_level1"], record["value"]) for record in records] == [("hall", 21.5), ("hall", 20.0)]
    assert (records[1]["_arrival"], summary()["skipped"]) == (found["evidence"]["time"], 0)


def test_a_bare_word_is_text(mqtt, start):
    body = "all(r.value == 'online' for r in recent if r._topic.endswith('/state'))"
    check = start(rules(body, time="_arrival"), mqtt.address("#"), "--idle=100ms", *OUT).listening()
    mqtt.publish([(0, b"online"), (0, b"offline")], "bridge/state")
    assert check.wait_for(findings).stop() == 1
    assert [found["evidence"]["bindings"]["r"]["record"]["value"] for found in findings()] == ["offline"]


def test_a_payload_without_a_time_is_told_of_the_arrival(mqtt, start):
    check = start(rules(), mqtt.address(), *OUT).listening()
    mqtt.publish([(0, b'{"value": 1}')])
    assert check.says("with time='_arrival', its arrival is its time").stop() == 3


def test_of_two_runs_with_one_client_id_neither_passes(mqtt, start):
    arguments = (rules(), mqtt.address("in?client=me"), "--on-error=skip")
    first = start(*arguments, stdout=subprocess.DEVNULL).listening()
    mqtt.publish([*readings(range(3), 1), (0, b"end")])
    runs = [first.says("set aside"), start(*arguments, stdout=subprocess.DEVNULL)]
    first.wait_for(lambda: any(run.process.poll() is not None for run in runs))
    loser, winner = sorted(runs, key=lambda run: run.process.poll() is None)
    assert loser.status() == 2
    assert "another client has the id 'me'" in loser.errors
    assert winner.says("another client").stop() in (2, 3)


@pytest.mark.parametrize("limit", ["max_packet_size 200", "message_size_limit 200"])
def test_a_finding_that_is_too_large_is_an_error_and_is_not_lost(unstarted, limit, holdtrue, folder):
    Path("data.jsonl").write_bytes(readings([7])[0][1])
    arguments = ("check", rules(), "data.jsonl", "-o", unstarted.start(limit).address("found"))
    status, output, errors = holdtrue(*arguments)
    assert (status, violators(map(json.loads, output.splitlines()))) == (2, [7])
    assert "too large" in errors
    assert holdtrue(*arguments, "--state=s")[:2] == (2, "")
    unstarted.stop()
    heard = unstarted.start().subscribe("found")
    assert holdtrue(*arguments, "--state=s")[0] == 1
    assert violators([json.loads(wait_for(heard)[0])]) == [7]


def test_websockets_carry_records_and_findings(unstarted, start):
    with reserved_port() as holder:
        place = "{}:{}".format(*holder.getsockname())
        settings = ("socket_domain ipv4", "protocol websockets", "allow_anonymous true")
        mqtt = unstarted.start(f"listener {holder.getsockname()[1]} 127.0.0.1", *settings)
        heard = mqtt.subscribe("found")
        check = start(rules(), f"ws://{place}/in", "-o", f"ws://{place}/found?path=/ws").listening()
        mqtt.publish(readings(range(300)))
        assert check.wait_for(lambda: len(heard()) >= 299).stop() == 1
    assert violators(map(json.loads, heard()[:299])) == list(range(299))


def test_a_login_that_may_not_read_is_no_pass(unstarted, start, folder):
    """Mosquitto grants the subscription, and then sends nothing."""
    (folder / "acl").write_text("topic write #\n")
    check = start(rules(), unstarted.start(f"acl_file {folder}/acl").address(), *OUT).listening()
    unstarted.publish(readings(range(3)))
    assert check.stop() == 3


def test_a_password_that_is_revoked_is_no_pass(unstarted, start, folder, monkeypatch):
    def set_password(password):
        subprocess.run([program("mosquitto_passwd"), "-c", "-b", "passwords", "ann", password], check=True)

    set_password("first")
    monkeypatch.setenv("HOLDTRUE_MQTT_USERNAME", "ann")
    monkeypatch.setenv("HOLDTRUE_MQTT_PASSWORD", "first")
    mqtt = unstarted.start(f"password_file {folder}/passwords")
    check = start(rules(), mqtt.address(), "--on-error=skip", *OUT).listening()
    mqtt.publish([*readings(range(3), 1), (0, b"end")])
    check.says("set aside")
    set_password("second")
    mqtt.process.send_signal(signal.SIGHUP)
    assert check.status() == 2
    assert "Not authorized" in check.errors


@pytest.mark.parametrize("returns", [False, True])
def test_a_broker_that_is_gone_or_has_forgotten_the_session_is_no_pass(mqtt, start, returns):
    check = start(rules(), mqtt.address(), "--on-error=skip", *OUT).listening()
    mqtt.publish([*readings(range(3), 1), (0, b"end")])
    check.says("set aside")
    mqtt.stop()
    if returns:
        mqtt.forget_sessions()
        mqtt.start()
    assert check.says(*(("listening to", 2) if returns else ("cannot reach",))).stop() == 3
    (source,), (rule,) = summary()["sources"], summary()["rules"]
    assert (bool(source["losses"]), bool(source["outage"]), rule["complete"]) == (returns, not returns, False)


def test_retained_messages_are_checked_and_set_no_clock(mqtt, start):
    Path("rules.py").write_text(
        f"""{IMPORTS}
s = source("s", time="time")
latest = s.window(last=1, per="_topic")
@rule
def positive():
    return all(r.value >= 0 for r in s.window("1s"))
@rule
def alive():
    return any(r.value >= 0 for r in s.window("1m"))
@rule
def agreeing():
    return all(r.value - q.value < 9 for q in latest for r in latest)
"""
    )
    month = 30 * 24 * 3600
    for topic, second, value in [("in/a", -9, 1), ("in/b", -month, -8), ("in/c", -99, 0)]:
        mqtt.publish(readings([second], value), topic, retain=True)
    check = start("rules.py", mqtt.address("in/+"), "--idle=never", *OUT).wait_for(findings)
    mqtt.publish(readings(range(3), 0), "in/d")
    assert check.wait_for(lambda: len(findings()) == 2).stop() == 1
    assert [(found["subjects"], *violators([found])) for found in findings()] == [
        (["positive"], -month),
        (["agreeing"], -9),
    ]
    assert (summary()["first_instant"], summary()["late"], summary()["records"]) == ("2025-03-10T08:00:00Z", 0, 6)
