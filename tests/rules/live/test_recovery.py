"""However often a live check dies, its file holds the reference evaluator's links, each once."""

import sqlite3
import tempfile
from contextlib import closing, suppress
from datetime import timedelta
from itertools import count
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import holdtrue
from holdtrue.core.errors import DataError
from holdtrue.rules.live.state import State
from holdtrue.tables.columns.column import to_micros
from holdtrue.tables.feeds.outlets import FileOutlet
from tests.rules.live.scripted import links_in, pruning_at_every_step, run_live
from tests.rules.strategies import SOURCES, by_source, feeds, rule_files
from tests.support import accepted_rules, at, in_order_of_keys, one_rule, reference_links, rules_file, tiny_buffers

LATENESS = 4
COUNTED = ("verdict", "violations", "checked", "undecided", "open_deadlines")


class Killed(BaseException):
    pass


def assert_like_the_reference(findings, path, data, until):
    """The links are the reference evaluator's, in order of time, and the counts are those of a check of a file."""
    violations = [finding for finding in findings if finding["kind"] == "violation"]
    keys = (tuple(sorted(finding["evidence"].get("keys", {}).items(), key=repr)) for finding in violations)
    found = in_order_of_keys((*link, own) for link, own in zip(links_in(findings), keys, strict=True))
    expected = [(f"{time:%FT%TZ}", *link) for time, *link in reference_links(path, data, until)]
    assert found == expected
    assert len({finding["id"] for finding in violations}) == len(expected)
    evidence = findings[-1]["evidence"]
    assert (evidence["violations"], evidence["records"]) == (len(expected), sum(map(len, data.values())))
    of_file = holdtrue.check(path, data, until=until, compile="never").summary.evidence
    counted = COUNTED[:2] if " in {r" in path.read_text("utf-8") else COUNTED  # a key that returns is met again
    assert [[rule[key] for key in counted] for rule in evidence["rules"]] == [
        [rule[key] for key in counted] for rule in of_file["rules"]
    ]


def assert_no_loss(text, feed, random):
    reference, arrivals = feed
    until = arrivals[-1][1]["t"] + timedelta(seconds=random.choice([0, 3, 20]))
    arrivals.sort(key=lambda arrival: arrival[1]["t"] + timedelta(seconds=random.uniform(0, LATENESS)))
    data, steps = {"ref": reference, **by_source(arrivals)}, count()
    deaths, send = {random.randrange(60) for _ in range(8)}, FileOutlet.send

    def step():
        if next(steps) in deaths:
            raise Killed

    def send_in_halves(outlet, items):
        whole = b"".join(items)
        for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :]):
            step()
            send(outlet, [half])
        step()

    with (
        accepted_rules(text) as path,
        tempfile.TemporaryDirectory() as folder,
        pruning_at_every_step(),
        patch.object(FileOutlet, "send", send_in_halves),
        tiny_buffers(),
    ):
        findings = None
        while findings is None:
            with suppress(Killed):
                options = {"lateness": LATENESS, "size": random.choice([1, 1, 3]), "until": to_micros(until)}
                findings = run_live(path, data, Path(folder), step=step, **options)
        assert_like_the_reference(findings, path, data, until)


scenarios = given(rule_files(new_forms=True), feeds(), st.randoms(use_true_random=False))


@settings(max_examples=12)
@scenarios
def test_random_rules_on_shuffled_feeds(text, feed, random):
    assert_no_loss(text, feed, random)


@pytest.mark.slow
@scenarios
def test_many_random_rules(text, feed, random):
    assert_no_loss(text, feed, random)


@pytest.mark.parametrize(
    ("window", "most"),
    [('s.window("10s")', 10), ("s", 30), ("s.window(last=2, per='k')", 7)],
    ids=["time", "all", "per"],
)
def test_the_state_keeps_only_what_a_window_needs(window, most, tmp_path):
    records = [{"t": at(second), "k": second % 3 if second else "quiet", "x": 0} for second in range(300)]
    with rules_file(one_rule(f"all(r.x > 0 for r in {window})", 's = source("s", time="t")')) as path:
        with pruning_at_every_step():
            assert len(links_in(run_live(path, {"s": records}, tmp_path, size=20))) == 300
        with closing(State(tmp_path / "state")) as state:
            assert sum(len(records.rows) for records in state.records()) <= most + 21  # the last step's stay
            assert len(state.reported()) <= most + 21


def test_rows_that_never_met_in_a_window_do_not_meet_in_the_state(tmp_path):
    """The quiet key's row outlives those that pushed it out of the other window."""
    declarations = 's = source("s", time="t")'
    text = one_rule("all(b.x - a.x < 5 for a in s.window(last=2) for b in s.window(last=2))", declarations)
    text += "@rule\ndef other():\n    return all(r.x >= 0 for r in s.window(last=1, per='k'))\n"
    records = [{"t": at(second), "k": second == 0, "x": second} for second in range(12)]
    with rules_file(text) as path, pruning_at_every_step():
        for known in (10, 12):
            assert links_in(run_live(path, {"s": records[:known]}, tmp_path)) == []


def test_nothing_is_acknowledged_that_a_full_disk_kept_from_being_saved(tmp_path):
    data, feeds = {"s": [{"t": at(second), "x": second % 50, "note": "." * 500} for second in range(1000)]}, []
    connect = sqlite3.connect

    def on_a_small_disk(*arguments, **options):
        database = connect(*arguments, **options)
        database.execute("PRAGMA max_page_count = 40")
        return database

    with rules_file(one_rule('all(r.x > 0 for r in s.window("1h"))', 's = source("s", time="t")')) as path:
        with patch("sqlite3.connect", on_a_small_disk), pytest.raises(DataError, match="disk is full"):
            run_live(path, data, tmp_path, size=100, feeds=feeds)
        ((_, feed),) = feeds
        assert 0 < feed.acknowledged == feed.given - 100
        assert [rows for _, _, rows in links_in(run_live(path, data, tmp_path, size=100))] == [
            (("r", row),) for row in range(1, 1000, 50)
        ]


@pytest.mark.parametrize(("keys", "verdict"), [("abcdef", "unknown"), ("aabcde", "holds")])
def test_whether_aggregates_ever_had_values_is_known_after_a_restart(keys, verdict, tmp_path):
    body = "all(stdev(b.x for b in w if b.k == a.k) < 9 for a in w)"
    text = "from statistics import stdev\n" + one_rule(body, 's = source("s", time="t")\nw = s.window("2s")')
    records = [{"t": at(second**2), "k": key, "x": second} for second, key in enumerate(keys)]
    with rules_file(text) as path, pruning_at_every_step():
        for known in (4, 6):
            summary = run_live(path, {"s": records[:known]}, tmp_path)[-1]
            assert summary["evidence"]["verdict"] == verdict


def test_variables_of_one_name_keep_their_own_counts_over_a_restart(tmp_path):
    body = "all(r.x > sum(o.y for o in w) + sum(o.x for o in w) - 99 for r in w)"
    records = [{"t": at(10 * n), "x": 1, "y": None} for n in range(5)]
    with rules_file(one_rule(body, 's = source("s", time="t")\nw = s.window("2s")')) as path:
        for known in (4, 5):
            assert run_live(path, {"s": records[:known]}, tmp_path)[-1]["evidence"]["verdict"] == "unknown"


def test_keys_that_are_not_yet_due_count_the_same_whatever_was_dropped():
    body = "all(a.x > 0 for a in w if any(a.k == k for k in {r.k for r in w}))"
    text = one_rule(body, SOURCES + 'w = s.window("7s", after="3s")')
    arrivals = [("s", {"t": at(second), "k": key, "x": 1}) for second, key in [(1, "a"), (21, "b"), (23, "b")]]
    for seed in range(4):
        assert_no_loss(text, ([], arrivals), Random(seed))


@pytest.mark.parametrize("body", ["all(r.x < 0 for r in ref)", "all(a.x < r.x for a in s for r in ref)"])
def test_copies_of_a_reference_record_have_their_own_violations(body):
    arrivals = [("s", {"t": at(second), "x": 1}) for second in range(9)]
    for seed in range(3):
        assert_no_loss(one_rule(body, SOURCES), ([{"x": 1}, {"x": 1}], arrivals), Random(seed))
