"""Event time: which records are in time, and up to which instant nothing more can come.

Each lane has a clock of its own, so that reading one lane's backlog first does not make another's late.
Times are microseconds since 1970, and `now` is the wall clock in the same unit.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np

from holdtrue.rules.live.lanes import Lane, Refused, Sorting, Timing
from holdtrue.rules.live.records import Queue, Records, joined

# How far other lanes may go on, before an idle one's backlog is late. So long are their records kept for it.
_LONGEST_STALL = 60_000_000


class Orderer:
    """`refuse` hears of the records that are left out, each by its position among some records."""

    def __init__(self, timing: Timing, refuse: Callable[[Records, Sequence[Refused]], None]) -> None:
        self._timing, self._refuse = timing, refuse
        self.lanes: defaultdict[str, Lane] = defaultdict(Lane)
        self.waiting = Queue()
        self.horizon: int | None = None  # the instants before it are closed
        # A record from here on can still be checked. It lies before the horizon if silence has moved that.
        self.floor: int | None = None
        self.idle_clock: int | None = None  # how far the clock has run on by itself since the last record
        self._moved_at = 0  # on the wall clock

    @property
    def latest(self) -> int | None:
        return max((lane.latest for lane in self.lanes.values() if lane.latest is not None), default=None)

    @property
    def unchecked(self) -> list[Records]:
        return [*self.waiting, *filter(None, (lane.outliers for lane in self.lanes.values()))]

    def arrive(self, name: str, records: Records, now: int) -> None:
        lane = self.lanes[name]
        # After a silence on all lanes, the others may have a backlog on its way too.
        for woken in [lane] if self.idle_clock is None else self.lanes.values():
            woken.quiet_since = None
        self.idle_clock = None
        with self._sorting(lane, now, records) as sorting:
            sorting.take_new()

    def hold(self, records: Records) -> None:
        """Let records wait that are not before the floor. A backlog opens the instants again that silence closed."""
        if len(records) and self.horizon is not None:
            self.horizon = min(self.horizon, int(records.times.min()))
        self.waiting.add(records)

    def believe(self, name: str, time: int, now: int) -> None:
        """The lane's clock is known to have reached `time`."""
        if self.lanes[name].outliers:
            with self._sorting(self.lanes[name], now) as sorting:
                sorting.settle(time, spare_last=True)

    def end(self, name: str, now: int) -> None:
        """No more records will come on the lane."""
        if self.lanes[name].outliers:
            with self._sorting(self.lanes[name], now) as sorting:
                sorting.settle_the_past(is_last=True)

    def move_horizon(self, drained: Mapping[str, bool], now: int) -> None:
        """`drained` has the lanes that may still bring records."""
        timing = self._timing
        silences = {name: self._silence(self.lanes[name], is_drained, now) for name, is_drained in drained.items()}
        passed, self._moved_at = now - self._moved_at, now
        if active := [self.lanes[name].latest for name, silence in silences.items() if silence is None]:
            clock = None if None in active else min(latest for latest in active if latest is not None)
        elif (clock := self.latest) is not None:
            passed = min([passed, *(silence for silence in silences.values() if silence is not None)])
            self.idle_clock = max(clock, self.idle_clock or clock) + passed
            clock = self.idle_clock if timing.runs_on else clock + timing.lateness
        if clock is not None:
            for lane in self.lanes.values():
                if lane.outliers and lane.outliers.times.min() <= clock:
                    with self._sorting(lane, now) as sorting:
                        sorting.admit_up_to(clock)
            floor = self.floor
            self.close_before(clock - timing.lateness)
            clocks = [latest for name in drained if (latest := self.lanes[name].latest) is not None]
            if clocks and self.horizon is not None:
                firm = min(max(min(clocks), max(clocks) - _LONGEST_STALL) - timing.lateness, self.horizon)
                self.floor = firm if floor is None else max(floor, firm)

    def close_all(self, drained: Mapping[str, bool], now: int, until: int | None) -> None:
        """Close what has come, as at the end of a file, but not beyond a lane that may still hold unread records.

        If the feeds have not ended, a stray record does not carry the clock into the future.
        """
        for name in self.lanes:
            self.end(name, now) if not drained else self._settle_the_past(self.lanes[name], now)
        limit = max(now, self.latest or now) + self._timing.step if drained else float("inf")
        waiting = (int(times[-1]) for records in self.waiting if len(times := records.times[records.times <= limit]))
        ends = [time for time in (self.latest, until, *waiting) if time is not None]
        behind = [self.lanes[lane].latest for lane, is_drained in drained.items() if not is_drained]
        if ends and None not in behind:
            self.close_before(min([max(ends), *(time for time in behind if time is not None)]) + 1)

    def close_before(self, horizon: int) -> None:
        self.horizon = self.floor = horizon if self.horizon is None else max(self.horizon, horizon)

    def release(self) -> list[Records]:
        """Take the records before the horizon."""
        return [] if self.horizon is None else self.waiting.take_before(self.horizon)

    def lanes_ahead(self) -> set[str]:
        """Those whose records could only wait, since another lane holds the clock back."""
        clocks = {name: lane.latest for name, lane in self.lanes.items()}
        floor = None if self.horizon is None else self.horizon + self._timing.lateness
        return {name for name, latest in clocks.items() if latest is not None and (floor is None or latest > floor)}

    def _silence(self, lane: Lane, is_drained: bool, now: int) -> int | None:
        """For how long the lane has been idle, if it is."""
        lane.quiet_since = (lane.quiet_since or now) if is_drained else None
        if lane.quiet_since is None or self._timing.idle is None or now - lane.quiet_since < self._timing.idle:
            return None
        self._settle_the_past(lane, now)
        return now - lane.quiet_since - self._timing.idle

    def _settle_the_past(self, lane: Lane, now: int) -> None:
        if lane.outliers:
            with self._sorting(lane, now) as sorting:
                sorting.settle_the_past(is_last=False)

    @contextmanager
    def _sorting(self, lane: Lane, now: int, new: Records | None = None) -> Iterator[Sorting]:
        """Afterwards the lane's outliers and the `new` records go where the sorting has put them."""
        records, outliers = joined([*filter(None, [lane.outliers, new])]), list(range(len(lane.outliers or ())))
        sorting = Sorting(lane, records.times.tolist(), outliers, self._timing, self.floor, self.latest, now)
        yield sorting
        admitted = np.ones(len(records), bool)
        admitted[[*sorting.outliers, *(refused.position for refused in sorting.refused)]] = False
        lane.outliers = records.take(sorting.outliers) if sorting.outliers else None
        self.hold(records.where(admitted))
        if sorting.refused:
            self._refuse(records, sorting.refused)
