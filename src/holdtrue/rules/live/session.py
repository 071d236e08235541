"""One clock's worth of checking: messages go in, and the findings of the instants that they close come out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter

import numpy as np

from holdtrue.core import WAITING_RECORDS, Finding, SourceError
from holdtrue.expr import show_time
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.live.counts import forget_replayed
from holdtrue.rules.live.identity import with_id
from holdtrue.rules.live.lanes import Refused, Timing
from holdtrue.rules.live.ordering import Orderer
from holdtrue.rules.live.records import Records, StoredRecords
from holdtrue.rules.live.screening import Screen
from holdtrue.rules.live.stage import LinkKey, Stage
from holdtrue.rules.options import Options
from holdtrue.tables import EARLIEST, LATEST, Array, Aside, Cause, Input, Kind, Message, from_micros


@dataclass(frozen=True)
class Setup:
    rules: RuleSet
    reference: Mapping[Source, list[Input]]
    options: Options
    timing: Timing
    by_offset: Collection[str]  # the sources whose records are known by their offsets, not their rows


@dataclass
class Changes:
    """To the records that a later process would need."""

    added: list[StoredRecords] = field(default_factory=list)
    dropped: list[tuple[str, Array]] = field(default_factory=list)  # sources and rows


class LiveCheck:
    def __init__(self, setup: Setup, aside: Aside) -> None:
        self._setup, self._aside = setup, aside
        self.stage = Stage(setup.rules, setup.reference, setup.options)
        self.orderer = Orderer(setup.timing, self._refuse)
        readers = self.stage.checker.readers
        self.kinds: dict[Source, dict[str, Kind]] = {s: dict(reader.statistics.kinds) for s, reader in readers.items()}
        self.screens = {s.name: Screen(s, self.stage.checker, self.kinds) for s in readers if s.timed}
        self._time_fields = {source.name: source.schema.time for source in readers if source.schema.time}
        self.rows: Counter[str] = Counter()  # by source, the latest row
        self.replaying = False  # what is left out now was reported before
        self._changes = Changes()
        self._headers: set[bytes] = set()
        self._brought_records: dict[str, bool] = {}  # for each lane that has brought messages since the last step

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
            self.orderer.arrive(lane, records, now)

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
        return self._check()

    def resume(self, horizon: int, reported: Container[LinkKey]) -> list[Finding]:
        """The orderer holds the records that an earlier session needed at its `horizon`."""
        self.orderer.close_before(horizon)
        findings = self.stage.resume(self.orderer.release(), horizon, reported)
        forget_replayed(self.stage)
        return self._identified(findings)

    def screened_again(self, stored: Iterable[StoredRecords]) -> Iterator[Records]:
        """Under changed rules, a record may no longer fit."""
        for source, rows, times, messages in stored:
            records = self._screened(source, rows, messages) if source in self.screens else None
            fits = np.isin(rows, records.rows if records else [])
            self._changes.dropped.append((source, rows[~fits]))
            if records:
                yield self.screens[source].at_times(records, times[fits])

    def take_changes(self) -> Changes:
        changes, self._changes = self._changes, Changes()
        for source, places in groupby(self.stage.prune(), itemgetter(0)):
            changes.dropped.append((source, np.array([row for _, row in places])))
        return changes

    @property
    def waiting(self) -> Counter[str]:
        """By source, the records that have been taken and not yet checked."""
        counts = Counter[str]()
        for records in self.orderer.unchecked:
            counts[records.source] += len(records)
        return counts

    def _screened(self, source: str, rows: Array, messages: Sequence[Message]) -> Records | None:
        records, bad = self.screens[source].records(rows, messages)
        for row, message, reason in bad:
            self._put_aside("bad", source, row, message, reason)
        return records

    def _remark_on_absent_fields(self, source: Source, records: Records, is_first: bool) -> None:
        for header, message in {message.header: message for message in records.messages.tolist()}.items():
            if header and header not in self._headers:
                self._headers.add(header)
                for name in self.screens[source.name].absent_columns(message):
                    text = f"a later header of {message.origin} has no column {name!r}, so its rows lack that field"
                    self._aside.remark(text, in_summary=True)
        if is_first and not self.replaying:
            try:
                self.stage.checker.check_fields(source)
            except SourceError as error:
                self._aside.remark(f"so far, {error.message}; {error.hint}", in_summary=False)

    def _check(self) -> list[Finding]:
        horizon, checker = self.orderer.horizon, self.stage.checker
        if horizon is None or horizon == checker.horizon:
            return []
        self.stage.add(self.orderer.release())
        return [] if checker.first_instant is None else self._identified(self.stage.advance(min(horizon, LATEST + 1)))

    def _identified(self, findings: list[Finding]) -> list[Finding]:
        return [with_id(finding, self._time_fields, self._setup.by_offset) for finding in findings]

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

    def _put_aside(self, cause: Cause, source: str, row: int, message: Message, reason: str) -> None:
        if not self.replaying:
            self._aside.put(cause, source, row, message, reason)
