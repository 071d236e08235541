"""Feeds that are quiet, broken or behind, on a wall clock that moves one second with each step."""

import json
from contextlib import closing
from itertools import count
from unittest.mock import patch

import pytest

from holdtrue.rules.language.loading import load
from holdtrue.rules.live.delivery import FINDINGS, Delivery
from holdtrue.rules.live.lanes import Timing
from holdtrue.rules.live.run import LiveRun, Surroundings
from holdtrue.rules.live.session import LiveCheck, Setup
from holdtrue.rules.live.state import State
from holdtrue.rules.options import Options
from holdtrue.tables.columns.column import to_micros
from holdtrue.tables.feeds.aside import Aside
from holdtrue.tables.feeds.feed import Feed, Message
from holdtrue.tables.feeds.outlets import Outlet
from tests.rules.live.scripted import SECOND
from tests.support import at, one_rule, rules_file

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
        feeds = [(name, EndlessFeed(name, records)) for name, records in data.items()]
        run = LiveRun(LiveCheck(setup, aside), feeds, Surroundings(aside, delivery, print, should_stop), state)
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
