"""Event time: which records are in time, and up to which instant nothing more can come.

Each lane has a clock of its own, so that reading one lane's backlog first does not make another's late.
Times are microseconds since 1970, and `now` is the wall clock in the same unit.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from holdtrue.tables import Message

Refusal: TypeAlias = Literal["late", "ahead"]

# So many records in a row move a clock across a gap. It takes more to move it past the wall clock.
_WITNESSES, _WITNESSES_OF_THE_FUTURE = 3, 101


class TimedRecord(NamedTuple):
    time: int
    source: str
    row: int
    message: Message
    values: tuple[Any, ...]  # of the fields that the rules read
    whole: Callable[[Message], dict[str, Any]]  # all its fields, for evidence


@dataclass(frozen=True, slots=True)
class Timing:
    lateness: int
    idle: int | None  # the silence after which a lane is not waited for; None is never
    max_jump: int


@dataclass(slots=True)
class Lane:
    latest: int | None = None
    latest_at: int = 0  # on the wall clock
    outliers: list[TimedRecord] = field(default_factory=list)  # consecutive records, all far beyond `latest`
    quiet_since: int | None = None


class Orderer:
    """`refuse` hears of each record that is left out, with the time that it was measured against."""

    def __init__(self, timing: Timing, refuse: Callable[[Refusal, TimedRecord, int], None]) -> None:
        self._timing, self._refuse = timing, refuse
        self._reach = timing.lateness + timing.max_jump
        self.lanes: defaultdict[str, Lane] = defaultdict(Lane)
        self.waiting: list[TimedRecord] = []  # a heap
        self.horizon: int | None = None  # the instants before it are closed
        self.idle_clock: int | None = None  # how far the clock has run on by itself since the last record
        self._moved_at = 0  # on the wall clock

    @property
    def latest(self) -> int | None:
        return max((lane.latest for lane in self.lanes.values() if lane.latest is not None), default=None)

    def arrive(self, name: str, records: Iterable[TimedRecord], now: int) -> None:
        lane = self.lanes[name]
        lane.quiet_since = self.idle_clock = None
        for record in records:
            if not self._is_plausible(lane, record.time, now):
                lane.outliers.append(record)
                self._weigh_outliers(lane, now)
            elif self._admit(lane, record, now) and lane.outliers:
                assert lane.latest is not None
                self._settle(lane, lane.latest, now, spare_last=False)

    def hold(self, record: TimedRecord) -> None:
        heapq.heappush(self.waiting, record)

    def believe(self, name: str, time: int, now: int) -> None:
        """The lane's clock is known to have reached `time`."""
        self._settle(self.lanes[name], time, now, spare_last=True)

    def end(self, name: str, now: int) -> None:
        """No more records will come, so those in doubt count, unless they leap into the future."""
        lane = self.lanes[name]
        if times := [record.time for record in lane.outliers]:
            past = (time for time in times if not self._is_leap_into_future(lane, time, now))
            known = self._clock_of(lane)
            self._settle(lane, max(past, default=times[0] if known is None else known), now, spare_last=False)

    def move_horizon(self, drained: Mapping[str, bool], now: int) -> None:
        """`drained` has the lanes that may still bring records."""
        silences = {name: self._silence(self.lanes[name], is_drained, now) for name, is_drained in drained.items()}
        passed, self._moved_at = now - self._moved_at, now
        if active := [self.lanes[name].latest for name, silence in silences.items() if silence is None]:
            clock = None if None in active else min(latest for latest in active if latest is not None)
        elif (clock := self.latest) is not None:
            passed = min([passed, *(silence for silence in silences.values() if silence is not None)])
            clock = self.idle_clock = max(clock, self.idle_clock or clock) + passed
        if clock is not None:
            for lane in self.lanes.values():
                self._admit_reached(lane, clock, now)
            self.close_before(clock - self._timing.lateness)

    def close_before(self, horizon: int) -> None:
        self.horizon = horizon if self.horizon is None else max(self.horizon, horizon)

    def release(self) -> list[TimedRecord]:
        """Those before the horizon, by time and then by arrival."""
        waiting, released = self.waiting, []
        while waiting and self.horizon is not None and waiting[0].time < self.horizon:
            released.append(heapq.heappop(waiting))
        return released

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
        if lane.latest is None and lane.outliers and not self._is_leap_into_future(lane, lane.outliers[-1].time, now):
            self._settle(lane, lane.outliers[-1].time, now, spare_last=False)
        return now - lane.quiet_since - self._timing.idle

    def _admit_reached(self, lane: Lane, clock: int, now: int) -> None:
        """A record in doubt needs no other witness once the clock has reached it."""
        reached = [record for record in lane.outliers if record.time <= clock]
        lane.outliers = [record for record in lane.outliers if record.time > clock]
        for record in reached:
            self._admit(lane, record, now)

    def _clock_of(self, lane: Lane) -> int | None:
        return self.latest if lane.latest is None else lane.latest

    def _is_plausible(self, lane: Lane, time: int, now: int) -> bool:
        return lane.latest is not None and time <= lane.latest + self._reach + max(now - lane.latest_at, 0)

    def _is_leap_into_future(self, lane: Lane, time: int, now: int) -> bool:
        return time > now + self._reach and ((clock := self._clock_of(lane)) is None or clock <= now)

    def _admit(self, lane: Lane, record: TimedRecord, now: int) -> bool:
        floor = self.horizon
        if lane.latest is not None and (floor is None or floor < lane.latest - self._timing.lateness):
            floor = lane.latest - self._timing.lateness
        if floor is not None and record.time < floor:
            self._refuse("late", record, floor)
            return False
        if lane.latest is None or record.time > lane.latest:
            lane.latest, lane.latest_at = record.time, now
        heapq.heappush(self.waiting, record)
        return True

    def _weigh_outliers(self, lane: Lane, now: int) -> None:
        times = sorted(record.time for record in lane.outliers)
        middle = times[len(times) // 2]
        if self.latest is not None and self._is_leap_into_future(lane, middle, now):
            enough = len(times) >= _WITNESSES_OF_THE_FUTURE
        else:
            first_two_agree = lane.latest is None and len(times) == 2 and times[1] - times[0] <= self._reach
            enough = first_two_agree or len(times) >= _WITNESSES
        if enough:
            self._settle(lane, middle, now, spare_last=True)

    def _settle(self, lane: Lane, believed: int, now: int, *, spare_last: bool) -> None:
        """Decide on the outliers. One far beyond the `believed` time was belied by a record after it."""
        outliers, lane.outliers = lane.outliers, []
        while spare_last and outliers and outliers[-1].time > believed + self._reach:
            lane.outliers.insert(0, outliers.pop())
        for record in outliers:
            if record.time <= believed + self._reach:
                self._admit(lane, record, now)
            else:
                self._refuse("ahead", record, believed)
