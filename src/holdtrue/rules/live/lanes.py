"""The clock of one lane: a feed, or a partition of one. No single record moves it far.

Times are microseconds since 1970, and `now` is the wall clock in the same unit.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from holdtrue.rules.live.records import Records

Refusal: TypeAlias = Literal["late", "ahead"]

USUAL_LATENESS = 5_000_000
# So many records in a row move a clock across a gap. It takes more to move it past the wall clock.
_WITNESSES, _WITNESSES_OF_THE_FUTURE = 3, 101


@dataclass(frozen=True, slots=True)
class Timing:
    lateness: int
    idle: int | None  # the silence after which a lane is not waited for; None is never
    max_jump: int | None  # None if every record is believed, however far ahead
    runs_on: bool = True  # whether silence moves the clock beyond the newest record

    @property
    def reach(self) -> float:
        """How far ahead of its lane a record is kept, even if the next ones do not follow it."""
        return float("inf") if self.max_jump is None else self.lateness + self.max_jump

    @property
    def step(self) -> float:
        """How far one record moves the clock without a witness. So little makes no other record late."""
        return self.reach if self.max_jump is None else min(max(self.lateness, USUAL_LATENESS), self.reach)


@dataclass(slots=True)
class Lane:
    latest: int | None = None
    latest_at: int = 0  # on the wall clock
    outliers: Records | None = None  # the last records, if they all lie more than a step beyond `latest`
    quiet_since: int | None = None


class Refused(NamedTuple):
    position: int
    cause: Refusal
    bound: int  # the time that the record was measured against
    lateness: int = 0  # that would have let it in


@dataclass(slots=True)
class Sorting:
    """Decides about some records of a lane, by their positions in `times`, and moves the lane's clock.

    Those that end up neither `refused` nor among the `outliers` are admitted.
    """

    lane: Lane
    times: Sequence[int]  # the lane's outliers come first
    outliers: list[int]
    timing: Timing
    floor: int | None  # no record before it can be checked any more
    others: int | None  # the latest clock of all lanes
    now: int
    refused: list[Refused] = field(default_factory=list)

    def take_new(self) -> None:
        lane, times, position = self.lane, self.times, len(self.outliers)
        while (position := position if self.outliers else self._take_ordinary(position)) < len(times):
            if lane.latest is None or times[position] > lane.latest + self.timing.step + self._elapsed():
                self.outliers.append(position)
                self._weigh_outliers()
            elif self._admit(position) and self.outliers:
                self.settle(lane.latest, spare_last=False)
            position += 1

    def settle(self, believed: int, *, spare_last: bool) -> None:
        """Decide on the outliers. One far beyond the `believed` time was belied by a record after it."""
        outliers, self.outliers, limit = self.outliers, [], believed + self.timing.step
        while spare_last and outliers and self.times[outliers[-1]] > limit:
            self.outliers.insert(0, outliers.pop())
        for position in outliers:
            if (time := self.times[position]) > believed + self.timing.reach + self._elapsed():
                self.refused.append(Refused(position, "ahead", believed))
            else:
                self._admit(position, moves_clock=time <= limit)

    def settle_the_past(self, *, is_last: bool) -> None:
        """No witness is coming, so the outliers count, unless they leap into the future."""
        margin = self.timing.reach if is_last else self.timing.step
        past = [time for position in self.outliers if not self._is_future(time := self.times[position], margin)]
        if past or is_last:
            known = self._clock()
            self.settle(max(past, default=self.times[0] if known is None else known), spare_last=not is_last)

    def admit_up_to(self, clock: int) -> None:
        """An outlier needs no other witness once the clock has reached it."""
        reached = [position for position in self.outliers if self.times[position] <= clock]
        self.outliers = [position for position in self.outliers if self.times[position] > clock]
        for position in reached:
            self._admit(position)

    def _take_ordinary(self, start: int) -> int:
        """What `take_new` does for records that are neither late nor far ahead. Return the next position."""
        lane, times, step, lateness = self.lane, self.times, self.timing.step, self.timing.lateness
        if (latest := lane.latest) is None or (self.floor is not None and self.floor > latest - lateness):
            return start
        position, before = start, latest
        for position in range(start, len(times)):
            if not -lateness <= (ahead := times[position] - latest) <= step:
                break
            if ahead > 0:
                latest += ahead
        else:
            position = len(times)
        if latest > before:
            lane.latest, lane.latest_at = latest, self.now
        return position

    def _elapsed(self) -> int:
        return 0 if self.lane.latest is None else max(self.now - self.lane.latest_at, 0)

    def _clock(self) -> int | None:
        return self.others if self.lane.latest is None else self.lane.latest

    def _is_future(self, time: int, margin: float) -> bool:
        """A feed whose own clock is beyond the wall clock is a simulation, and has no future."""
        return time > self.now + margin and ((clock := self._clock()) is None or clock <= self.now + self.timing.step)

    def _admit(self, position: int, *, moves_clock: bool = True) -> bool:
        lane, time, floor = self.lane, self.times[position], self.floor
        if lane.latest is not None and (floor is None or floor < lane.latest - self.timing.lateness):
            floor = lane.latest - self.timing.lateness
        if floor is not None and time < floor:
            # A longer lateness would also have believed the outliers sooner.
            clock = floor + self.timing.lateness
            near = (self.times[at] for at in self.outliers if self.times[at] <= clock + self.timing.reach)
            self.refused.append(Refused(position, "late", floor, max([clock, *near]) - time))
            return False
        if moves_clock and (lane.latest is None or time > lane.latest):
            lane.latest, lane.latest_at = time, self.now
        return True

    def _weigh_outliers(self) -> None:
        if (count := len(self.outliers)) < (2 if self.lane.latest is None else _WITNESSES):
            return
        times = sorted(self.times[position] for position in self.outliers)
        middle = times[count // 2]
        if self._clock() is not None and self._is_future(middle, self.timing.step):
            enough = count >= _WITNESSES_OF_THE_FUTURE
        else:
            enough = count >= _WITNESSES or times[1] - times[0] <= self.timing.step
        if enough:
            self.settle(middle, spare_last=True)
