"""One clock's worth of checking: messages go in, and the findings of the instants that they close come out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from holdtrue.core import WAITING_RECORDS, DataError, Finding
from holdtrue.expr import show_time
from holdtrue.rules.engine.skipped import SkippedRecord
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.live.engines import Engines
from holdtrue.rules.live.identity import with_id
from holdtrue.rules.live.lanes import Refused, Timing
from holdtrue.rules.live.ordering import Orderer
from holdtrue.rules.live.records import Queue, Records, StoredRecords
from holdtrue.rules.live.screening import BadMessage, Screen
from holdtrue.rules.live.stage import Stage
from holdtrue.rules.options import Options
from holdtrue.tables import (
    ARRIVAL,
    EARLIEST,
    LATEST,
    Array,
    Aside,
    Cause,
    Input,
    Kind,
    Message,
    field_of,
    from_micros,
    to_micros,
)


@dataclass(frozen=True)
class Setup:
    rules: RuleSet
    reference: Mapping[Source, list[Input]]
    options: Options
    timing: Timing
    by_offset: Collection[str]  # the sources whose records are known by their offsets, not their rows


@dataclass
class Changes:
    """The changes to the records that a later process would need."""

    added: list[StoredRecords] = field(default_factory=list)
    dropped: list[tuple[str, Array]] = field(default_factory=list)  # sources and rows


class LiveCheck:
    def __init__(self, setup: Setup, aside: Aside) -> None:
        self._setup, self._aside = setup, aside
        self.engines = Engines(setup.rules, setup.reference, setup.options)
        self.orderer = Orderer(setup.timing, self._refuse)
        readers = self.stage.checker.readers
        self.kinds: dict[Source, dict[str, Kind]] = {s: dict(reader.statistics.kinds) for s, reader in readers.items()}
        self.screens = {s.name: Screen(s, self.engines, self.kinds) for s in readers if s.timed}
        self._time_fields = {source.name: source.schema.time for source in readers if source.schema.time}
        self.rows: Counter[str] = Counter()  # by source, the latest row
        self.replaying = False  # what is left out now was reported before
        self._changes = Changes()
        self._found: list[Finding] = []  # out of order, since the last step
        self._headers: set[bytes] = set()
        self._brought_records: dict[str, bool] = {}  # for each lane that has brought messages since the last step

    @property
    def stage(self) -> Stage:
        return self.engines.stage

    def take(self, source: str, lane: str, messages: Sequence[Message], now: int) -> None:
        screen, declared = self.screens[source], self._setup.rules.sources[source]
        is_first = not self.stage.checker.readers[declared].statistics.records
        if is_first and messages[0].header:
            screen.check_header(messages[0])
        records = self._screened(source, np.arange(len(messages)) + self.rows[source] + 1, messages)
        self.rows[source] += len(messages)
        self._brought_records[lane] = bool(records) or self._brought_records.get(lane, False)
        if records:
            self._changes.added.append(records.stored())
            self._remark_on_absent_fields(declared, records, is_first)
            if messages[0].topic and (is_retained := self._moves_no_clock(records)).any():
                self._take_retained(records.where(is_retained))
                records = records.where(~is_retained)
        if records:
            self.orderer.arrive(lane, records, now)

    def _moves_no_clock(self, records: Records) -> Array:
        """Which are retained messages with a time of their own."""
        has_own_time = self._time_fields[records.source] != ARRIVAL
        return np.array([has_own_time and message.retained for message in records.messages.tolist()], bool)

    def _take_retained(self, records: Records) -> None:
        floor = self.orderer.floor
        is_late = records.times < (EARLIEST if floor is None else floor)
        if floor is not None and is_late.any():
            self._refuse(records, [Refused(position, "late", floor) for position in np.flatnonzero(is_late).tolist()])
        if records := records.where(~is_late):
            self._found += self.engines.check_alone(records, comes_again=True)
            self.orderer.hold(records)

    def step(self, drained: Mapping[str, bool], now: int) -> list[Finding]:
        """A lane that brings only bad messages is as good as silent, or a broken device would never miss a beat."""
        brought, self._brought_records = self._brought_records, {}
        self.orderer.move_horizon({lane: drained[lane] or not brought.get(lane, True) for lane in drained}, now)
        findings = self._check()
        WAITING_RECORDS.check(len(self.orderer.waiting), "the queue of records within the lateness")
        return findings

    def finish(self, drained: Mapping[str, bool], now: int, until: int | None) -> list[Finding]:
        """Check what has come, as at the end of a file, but not beyond a lane that may still hold unread records."""
        self.orderer.close_all(drained, now, until)
        findings = self._check(is_last=all(drained.values()))  # an unread record may answer an open question
        return findings + self.check_waiting(comes_again=False)

    def check_waiting(self, *, comes_again: bool) -> list[Finding]:
        """Before a stop: the rules about one record need not wait for the clock."""
        queue = Queue()
        for records in self.orderer.unchecked:
            queue.add(records)
        runs = queue.take_before(LATEST + 1)
        return self._identified([f for run in runs for f in self.engines.check_alone(run, comes_again=comes_again)])

    def resume(self, horizon: int, first_instant: int) -> list[Finding]:
        """The orderer holds the records that an earlier session needed at its `horizon`."""
        self.orderer.close_before(horizon)
        return self._identified(self.stage.resume(self.orderer.release(), horizon, first_instant))

    def screened_again(self, stored: Iterable[StoredRecords], *, needs_all: bool = False) -> Iterator[Records]:
        """Under changed rules or a later version, a record may no longer fit. With `needs_all`, that is an error."""
        for source, rows, times, messages in stored:
            records = self._screened(source, rows, messages, needs_all=needs_all) if source in self.screens else None
            fits = np.isin(rows, records.rows if records else [])
            self._changes.dropped.append((source, rows[~fits]))
            if records:
                yield self.screens[source].at_times(records, times[fits])

    def take_changes(self, *, prunes_now: bool = False) -> Changes:
        changes, self._changes = self._changes, Changes()
        if self.orderer.floor is not None:
            changes.dropped += self.stage.prune(self.orderer.floor, at_once=prunes_now).items()
        return changes

    @property
    def waiting(self) -> Counter[str]:
        """By source, the records that have been taken and not yet checked."""
        counts = Counter[str]()
        for records in self.orderer.unchecked:
            counts[records.source] += len(records)
        return counts

    def _screened(
        self, source: str, rows: Array, messages: Sequence[Message], *, needs_all: bool = False
    ) -> Records | None:
        records, bad = self.screens[source].records(rows, messages)
        if bad and needs_all:
            problem = f"a record that the state has kept can no longer be read: {bad[0].reason}"
            raise DataError(problem, bad[0].message.location, "--accept-changes goes on without such records")
        for row, message, reason, _ in bad:
            self._put_aside("bad", source, row, message, reason)
        all_alone = len(self.engines.orderless) == len(self._setup.rules.formulas)
        if bad and self._setup.options.on_error == "skip" and not all_alone:
            self._note_skipped(self._setup.rules.sources[source], records, bad)
        return records

    def _note_skipped(self, source: Source, records: Records | None, bad: Sequence[BadMessage]) -> None:
        """The engine holds back the violations that they may have caused. Each is as old as the record before it."""
        first = self.stage.numbered[source.name] + self.waiting[source.name] + 1
        for row, _, _, fields in bad:
            before = int(records.rows.searchsorted(row)) if records else 0
            time = field_of(fields, source.schema.time or "")
            nearest = int(records.times[max(before - 1, 0)]) if records else self.orderer.latest or 0
            skipped = SkippedRecord(first + before, to_micros(time) if isinstance(time, datetime) else nearest, fields)
            self.stage.engine.skipped.records.setdefault(source, []).append(skipped)

    def _remark_on_absent_fields(self, source: Source, records: Records, is_first: bool) -> None:
        for header, message in {message.header: message for message in records.messages.tolist()}.items():
            if header and header not in self._headers:
                self._headers.add(header)
                for name in self.screens[source.name].absent_columns(message):
                    text = f"a later header of {message.origin} has no column {name!r}, so its rows lack that field"
                    self._aside.remark(text, in_summary=True)
        if is_first and not self.replaying:
            checker = self.stage.checker
            for error in (error for name, error in checker.misfits([source]).items() if name not in checker.unfit):
                self._aside.remark(f"so far, {error.message}; {error.hint}", in_summary=False)

    def _check(self, *, is_last: bool = False) -> list[Finding]:
        horizon, checked = self.orderer.horizon, self.stage.checker.horizon
        findings, self._found = self._found, []
        if horizon is not None and (is_last or horizon != checked or self.orderer.waiting.earliest < horizon):
            if checked is not None and (earliest := min(horizon, self.orderer.waiting.earliest)) < checked:
                self.engines.rewind(earliest, self.orderer.waiting)
            if self._release(is_last):
                findings += self.stage.advance(min(horizon, LATEST + 1), is_last=is_last)
        elif is_last:  # no record with a time has come, but the reference data can be checked
            findings += self.stage.advance(1, is_last=True)
        return self._identified(findings)

    def _release(self, is_last: bool) -> bool:
        """Hand the engine what is due. Return whether there is a first instant, which no retained message sets."""
        released = self.orderer.release()
        if self.stage.checker.first_instant is not None:
            self.stage.add(released)
            return True
        firsts = [int(times[0]) for each in released if len(times := each.times[~self._moves_no_clock(each)])]
        if not (firsts or is_last):
            for records in released:
                self.orderer.waiting.add(records)
            return False
        self.stage.add(released)
        if released:
            self.stage.begin(min(firsts) if firsts else max(int(records.times[-1]) for records in released))
        return True

    def _identified(self, findings: list[Finding]) -> list[Finding]:
        ordered = self.engines.in_order(findings)
        return [with_id(finding, self._time_fields, self._setup.by_offset) for finding in ordered]

    def _refuse(self, records: Records, refused: Sequence[Refused]) -> None:
        source, left_out = records.source, records.take([each.position for each in refused])
        self._changes.dropped.append((source, left_out.rows))
        self.screens[source].uncount(left_out)
        for position, cause, bound, lateness in refused:
            time = int(records.times[position])
            if cause == "late" and not self.replaying:
                needed = self._aside.lateness_needed
                needed[source] = max(needed.get(source, 0), lateness)
            own, other = (show_time(from_micros(min(max(t, EARLIEST), LATEST))) for t in (time, bound))
            how = (
                f"is late: the clock stands at {other}"
                if cause == "late"
                else f"is far beyond the others, near {other}"
            )
            self._put_aside(
                cause, source, int(records.rows[position]), records.messages[position], f"its time, {own}, {how}"
            )
        if not self.replaying:
            self._found += self.engines.check_alone(left_out, comes_again=False)

    def _put_aside(self, cause: Cause, source: str, row: int, message: Message, reason: str) -> None:
        if not self.replaying:
            self._aside.put(cause, source, row, message, reason)
