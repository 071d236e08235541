"""Findings that go to a topic."""

import json

import pytest

from tests.rules.live.brokers.checks import OUT, findings, readings, rules, violators
from tests.rules.live.brokers.servers import frozen, wait_for


@pytest.fixture
def data(folder):
    (folder / "data.jsonl").write_bytes(b"".join(payload + b"\n" for _, payload in readings(range(300))))
    return "data.jsonl"


def up_to_the_summary(heard):
    wait_for(lambda: any(b'"kind":"summary"' in payload for payload in heard()))
    return list(map(json.loads, heard()))


def test_a_topic_gets_what_a_file_gets(broker, data, holdtrue):
    heard = broker.subscribe("found")
    assert holdtrue("check", rules(), data, "-o", broker.address("found")) == (1, "", "")
    holdtrue("check", rules(), data, "--lateness", "0", *OUT)
    *violations, _ = up_to_the_summary(heard)
    assert violations == findings()
    assert len({finding["id"] for finding in violations}) == 300


def test_from_one_topic_to_another_as_they_arise(broker, start):
    heard = broker.subscribe("found")
    check = start(rules(), broker.address(), "--idle", "100ms", "-o", broker.address("found")).listening()
    broker.publish(readings([0]))
    assert check.wait_for(heard).stop() == 1
    assert violators(up_to_the_summary(heard)[:-1]) == [0]


def test_findings_wait_for_their_broker(unstarted, data, start):
    check = start(rules(), data, "-o", unstarted.address("found")).says("cannot reach")
    with frozen(check.process):
        heard = unstarted.start().subscribe("found")
    assert check.status() == 1
    assert violators(up_to_the_summary(heard)[:-1]) == list(range(300))


@pytest.mark.slow
def test_findings_that_sigterm_left_unsent_go_with_the_next_run(broker, data, start):
    heard = broker.subscribe("found")
    arguments = (rules(), data, "--state", "state", "-o", broker.address("found"))
    with frozen(broker.process):
        check = start(*arguments)
        assert check.says("cannot reach").stop() == 2
    assert "stopped before" in check.errors
    assert start(*arguments).status() == 1
    assert set(violators(up_to_the_summary(heard)[:-1])) == set(range(300))


def test_a_finding_that_the_broker_will_never_take(unstarted, data, folder, holdtrue):
    (folder / "acl").write_text("topic read #\n")
    unstarted.start(f"acl_file {folder}/acl")
    status, _, errors = holdtrue("check", rules(), data, "-o", unstarted.address("found"))
    assert status == 2
    assert "refused a finding: Not authorized" in errors
