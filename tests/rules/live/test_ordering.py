"""Event time. All times here are minutes."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdtrue.rules.live.lanes import Timing
from holdtrue.rules.live.ordering import Orderer
from holdtrue.rules.live.records import Records

NOW, FUTURE = 1_000_000, 9_000_000


@pytest.fixture(autouse=True, scope="module")
def in_minutes():
    with patch("holdtrue.rules.live.lanes.USUAL_LATENESS", 1):
        yield


class Ordering:
    def __init__(self, lateness=5, idle=None):
        self.refused, self.rows = [], 0
        self.orderer = Orderer(Timing(lateness, idle, 30), self.refuse)

    def refuse(self, records, refused):
        self.refused += [(each.cause, int(records.times[each.position])) for each in refused]

    def arrive(self, *times, lane="a", now=NOW):
        rows, self.rows = np.arange(len(times)) + self.rows + 1, self.rows + len(times)
        self.orderer.arrive(lane, Records("s", rows, np.array(times), {}, rows, rows), now)

    def released(self, now=NOW, **drained):
        self.orderer.move_horizon(drained or {"a": False}, now)
        return [time for records in self.orderer.release() for time in records.times.tolist()]


@pytest.mark.parametrize(
    ("times", "refused", "latest"),
    [
        ([0, 5, 10, 5, 4], [("late", 4)], 10),
        ([0, 1, 25, 2, 3], [], 3),  # it waits for the clock to reach it
        ([0, 1, 25, 26, 2, 27, 3], [], 3),
        ([0, 25, 1, 2], [], 2),
        ([NOW - 1, NOW, *[NOW + 25] * 50, NOW + 1], [], NOW + 1),  # a burst from a device whose clock is fast
        ([0, 1, FUTURE, 2], [("ahead", FUTURE)], 2),
        ([0, 1, 61, 2], [("ahead", 61)], 2),  # a device in the wrong time zone
        ([0, 1, 900, 2, 901, 3, 902, 4], [("ahead", 900), ("ahead", 901), ("ahead", 902)], 4),
        ([FUTURE, 0, 1], [("ahead", FUTURE)], 1),
        ([900, 0, 1], [("ahead", 900)], 1),
        ([0, FUTURE, 1], [("ahead", FUTURE)], 1),
        ([900, 0, 901], [("late", 0)], 901),
        ([0, 1, 300, 301, 302], [], 302),  # a night without records
        ([0, 1, 300, FUTURE, 301], [("ahead", FUTURE)], 301),
        ([0, 1, 300, -50, 301, 302], [("late", -50)], 302),
        ([0, 1, *[FUTURE] * 50, 2], [("ahead", FUTURE)] * 50, 2),
        ([FUTURE, FUTURE + 1, FUTURE + 300, FUTURE + 301, FUTURE + 302], [], FUTURE + 302),  # a simulation
    ],
)
def test_what_is_refused(times, refused, latest):
    for batches in ([times], [[time] for time in times]):
        ordering = Ordering()
        for batch in batches:
            ordering.arrive(*batch)
        assert (ordering.refused, ordering.orderer.latest) == (refused, latest)


@given(st.lists(st.tuples(st.sampled_from([0, 1, 3, 34, 36, 40, 500]), st.integers(0, 5)), min_size=1))
def test_a_feed_within_its_lateness_loses_nothing_whatever_its_gaps(steps):
    times = [sum(gap for gap, _ in steps[: index + 1]) for index in range(len(steps))]
    ordering, released = Ordering(), []
    for _, time in sorted((time + delay, time) for time, (_, delay) in zip(times, steps, strict=True)):
        ordering.arrive(time)
        released += ordering.released()
    ordering.orderer.end("a", NOW)
    ordering.orderer.close_before(times[-1] + 1)
    assert (released + ordering.released(), ordering.refused) == (times, [])


def test_a_gap_is_believed_at_once_if_as_much_time_has_really_passed():
    ordering = Ordering()
    ordering.arrive(0, 1)
    ordering.arrive(300, now=NOW + 300)
    assert ordering.released() == [0, 1]


def test_at_the_end_only_a_leap_into_the_future_is_refused():
    ordering = Ordering()
    ordering.arrive(0, 1, 300, FUTURE)
    ordering.orderer.end("a", NOW)
    assert (ordering.refused, ordering.orderer.latest) == ([("ahead", FUTURE)], 300)


def test_the_slowest_lane_sets_the_clock_until_it_is_idle():
    ordering = Ordering(idle=2)
    ordering.arrive(0, 5, 10, 15, 20, 25, 30, lane="a")
    assert ordering.released(a=False, b=False) == []
    ordering.arrive(1, 6, 11, lane="b")
    assert ordering.released(a=False, b=True) == [0, 1, 5]
    assert ordering.orderer.lanes_ahead() == {"a"}
    assert ordering.released(NOW + 1, a=False, b=True) == []
    assert ordering.released(NOW + 2, a=False, b=True) == [6, 10, 11, 15, 20]
    assert ordering.refused == []


@pytest.mark.parametrize("count", [1, 5])
def test_a_new_lane_cannot_leap_into_the_future_either(count):
    ordering = Ordering()
    ordering.arrive(0, 1, lane="a")
    ordering.arrive(*[FUTURE] * count, lane="b")
    ordering.orderer.end("b", NOW)
    assert (ordering.refused, ordering.orderer.latest) == ([("ahead", FUTURE)] * count, 1)


def test_a_record_in_doubt_counts_when_another_lane_reaches_its_time():
    ordering = Ordering(lateness=0, idle=0)
    ordering.arrive(0, 1, 50, lane="b")
    ordering.arrive(2, 30, 60, 61, 62, lane="a")
    assert (ordering.released(a=False, b=True), ordering.refused) == ([0, 1, 2, 30, 50, 60, 61], [])


def test_the_idle_clock_goes_on_from_where_an_outage_stopped_it():
    ordering = Ordering(lateness=0, idle=2)
    ordering.arrive(9, 10)
    for seconds, drained in ((0, True), (102, True), (103, False), (500, True), (505, True)):
        ordering.released(NOW + seconds, a=drained)
    assert ordering.orderer.horizon == 10 + 100 + 3


def test_the_idle_clock_runs_only_while_the_feed_is_known_to_be_silent():
    ordering = Ordering(idle=2)
    ordering.arrive(10)
    assert ordering.released(NOW + 100, a=False) == []
    assert ordering.released(NOW + 200, a=True) == []
    assert ordering.released(NOW + 207, a=True) == []
    assert ordering.released(NOW + 208, a=True) == [10]
    ordering.arrive(10, 4)
    assert (ordering.refused, ordering.orderer.horizon) == ([("late", 4)], 10)


def test_an_idle_lane_may_bring_its_backlog_until_the_others_have_gone_too_far():
    with patch("holdtrue.rules.live.ordering._LONGEST_STALL", 10):
        ordering = Ordering(lateness=0, idle=0)
        ordering.arrive(0, 1, lane="b")
        ordering.arrive(*range(14), lane="a")
        ordering.released(a=False, b=True)
        ordering.arrive(2, 3, 4, 5, lane="b")
    assert (ordering.refused, ordering.orderer.horizon) == ([("late", 2)], 3)
