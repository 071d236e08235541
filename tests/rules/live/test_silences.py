"""Feeds that are quiet, broken or behind, on a wall clock that moves one second with each step."""

import json
from contextlib import closing
from itertools import count
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdtrue.rules.language.loading import load
from holdtrue.rules.live.delivery import FINDINGS, Delivery
from holdtrue.rules.live.lanes import Timing
from holdtrue.rules.live.run import LiveRun, Surroundings
from holdtrue.rules.live.session import LiveCheck, Setup
from holdtrue.rules.live.state import State
from holdtrue.rules.options import Options
from holdtrue.tables import inputs_of
from holdtrue.tables.columns.column import from_micros, to_micros
from holdtrue.tables.feeds.aside import Aside
from holdtrue.tables.feeds.feed import Feed, Message
from holdtrue.tables.feeds.outlets import Outlet
from tests.rules.live.scripted import SECOND, pruning_at_every_step
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import accepted_rules, at, links, one_rule, reference_links, rules_file

HEARTBEAT = one_rule('any(r.x == 0 for r in s.window("30s"))', 's = source("s", time="t")')
ANSWERED = one_rule(
    'all(any(a.x == q.x for a in answers.window("1m")) for q in s.window("1s"))',
    's = source("s", time="t")\nanswers = source("answers", time="t")',
)


class EndlessFeed(Feed):
    """One message with each step, and then silence."""

    def __init__(self, name, records):
        self.name, self._records, self._drained = name, iter(records), False

    def receive(self, seconds, paused=()):
        record = next(self._records, None)
        self._drained = record is None
        return [] if record is None else [Message(json.dumps(record, default=str).encode(), self.name)]

    def drained(self):
        return {0: self._drained}

    def position(self):
        return b""

    def resume(self, position):
        pass

    def close(self):
        pass


class Kept(Outlet, list):
    def send(self, items):
        self.extend(item.decode() for item in items)


def stopped_after(steps, text, state=None, **data):
    """The kinds of the findings, and the summary's evidence."""
    sent, aside, seconds = Kept(), Aside(print, ()), [0]
    ticks = count(1)

    def should_stop():
        seconds[0] = next(ticks)
        return seconds[0] > steps

    with rules_file(text) as path, patch("holdtrue.rules.live.run.wall_clock", lambda: to_micros(at(seconds[0]))):
        setup = Setup(load(path), {}, Options.checked(compile="never"), Timing(0, 5 * SECOND, 3600 * SECOND), ())
        delivery = Delivery({FINDINGS: sent}, lambda finding: finding.kind.encode(), None)
        given = [(name, EndlessFeed(name, records)) for name, records in data.items()]
        run = LiveRun(LiveCheck(setup, aside), given, Surroundings(aside, delivery, print, should_stop), state)
        if state:
            run.restore(accept_changes=False)
        evidence = run.run(None).evidence
    return sent[:-1], evidence


def records(*seconds):
    return [{"t": at(second), "x": second} for second in seconds]


def test_a_device_that_sends_only_rubbish_misses_its_heartbeat():
    assert stopped_after(50, HEARTBEAT, s=[*records(0, 1), *["rubbish"] * 99])[0] == ["violation"]


@pytest.mark.parametrize(("steps", "found"), [(10, []), (20, ["violation"])])
def test_a_restart_does_not_begin_the_silence_anew(steps, found, tmp_path):
    with closing(State(tmp_path)) as state:
        assert stopped_after(28, HEARTBEAT, state, s=records(0, 1))[0] == []
        assert stopped_after(steps, HEARTBEAT, state, s=[])[0] == found


def test_a_stop_does_not_check_beyond_a_feed_that_is_behind():
    found, evidence = stopped_after(5, ANSWERED, s=records(1, 2, 40), answers=records(*range(50)))
    assert (found, evidence["waiting"]) == ([], 1)
    assert "1 waiting record went unchecked" in evidence["warnings"][0]


def test_records_that_only_waited_are_no_pass(tmp_path):
    with closing(State(tmp_path)) as state:
        assert stopped_after(1, HEARTBEAT, state, s=records(7))[1]["verdict"] == "unknown"


RISING = one_rule(
    'all(a.x <= b.x for a in s.window("1m") for b in s.window("1m") if before(a, b))', 's = source("s", time="t")'
)
STALL = [None] * 12


def test_a_backlog_after_a_stall_is_checked():
    backlog = [*records(3, 4), {"t": at(5), "x": 3.5}, *records(6, 7)]
    found, evidence = stopped_after(22, RISING, s=[*records(0, 1, 2), *STALL, *backlog])
    assert (found, evidence["late"], evidence["records"]) == (["violation"], 0, 8)


def test_a_backlog_is_checked_after_a_restart_in_the_stall(tmp_path):
    with closing(State(tmp_path)) as state, pruning_at_every_step():
        stopped_after(99, RISING, state, s=records(0, 1, 2))
        found, evidence = stopped_after(4, RISING, state, s=[{"t": at(3), "x": 1.5}, *records(4, 5)])
    assert (found, evidence["late"], evidence["rules"][0]["checked"]) == (["violation"], 0, 5)


@pytest.mark.parametrize("first", [0, 2])
def test_a_backlog_counts_no_undecided_record_twice(first):
    text = one_rule(
        "all(r.x > max(o.x for o in s if r.t - seconds(2) <= o.t < r.t) - 9 for r in s)", 's = source("s", time="t")'
    )
    _, evidence = stopped_after(40, text, s=[*records(first, 5, 6, 9), *STALL, *records(9, 20), *STALL])
    (entry,) = evidence["rules"]
    assert (evidence["late"], entry["checked"], entry["undecided"]) == (0, 1, 5)


def test_a_heartbeat_that_was_missed_in_a_stall_is_reported_once():
    found, evidence = stopped_after(60, HEARTBEAT, s=[*records(0, 1), *STALL * 4, *records(2, 40, 41, 42)])
    assert (found, evidence["violations"], evidence["late"]) == (["violation"], 1, 0)


@settings(max_examples=15)
@given(rule_files(new_forms=True), feeds(), st.randoms(use_true_random=False))
def test_stalls_cost_no_violation_and_repeat_none(text, feed, random):
    """What silence alone made false is reported besides."""
    data = {"ref": feed[0], **by_source(feed[1])}
    with accepted_rules(text) as path, pruning_at_every_step():
        rules, found, now = load(path), [], to_micros(at(10**6))
        timed = [name for name, source in rules.sources.items() if source.timed]
        reference = {source: inputs_of(data[name]) for name, source in rules.sources.items() if not source.timed}
        setup = Setup(rules, reference, Options.checked(compile="never"), Timing(0, SECOND, None), ())
        session = LiveCheck(setup, aside := Aside(print, ()))
        for name, record in feed[1]:
            if name in timed:
                session.take(name, name, [Message(json.dumps(record, default=str).encode(), name)], now)
            for pause in (0, *random.choice([(), (), (0, 2, 4), (0, 2, 60)])):
                now += pause * SECOND
                found += session.step(dict.fromkeys(timed, True), now)
                session.take_changes()
        found += session.finish({}, now, None)
        expected = reference_links(path, data, from_micros(session.stage.checker.latest_time))
    assert not any(counts.total() for counts in aside.counts.values())
    ids = [finding.id for finding in found if finding.kind == "violation"]
    assert len(set(ids)) == len(ids) == sum(tally.violations for tally in session.stage.checker.tallies().values())
    assert {link[1:] for link in expected} <= {link[1:] for link in links(found)}


def test_a_stop_does_not_pass_a_waiting_record_that_breaks_a_rule_alone(tmp_path):
    text = one_rule("all(r.x < 7 for r in s)", 's = source("s", time="t")')
    with closing(State(tmp_path)) as state:
        assert stopped_after(2, text, state, s=records(6, 7))[0] == ["violation"]
        found, evidence = stopped_after(2, text, state, s=records(8))
    assert (found, evidence["violations"]) == (["violation"], 2)


def test_a_stop_decides_no_question_that_a_later_run_could_answer(tmp_path):
    text = one_rule("any(r.x > 7 for r in s)", 's = source("s", time="t")')
    with closing(State(tmp_path)) as state:
        assert stopped_after(3, text, state, s=records(5, 6, 7))[1]["verdict"] == "unknown"
        assert stopped_after(3, text, state, s=records(8, 9))[1]["verdict"] == "holds"


def test_a_stop_before_the_feed_is_read_decides_no_open_question():
    text = one_rule("any(r.x > 7 for r in s)", 's = source("s", time="t")')
    assert [stopped_after(steps, text, s=records(4, 5, 6))[1]["verdict"] for steps in (2, 4)] == ["unknown", "violated"]
