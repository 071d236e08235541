"""One member of a Kafka consumer group. Each partition is checked alone, on a clock of its own.

Kafka is the state: the committed offset is that of the oldest record that a window still needs, and its note says
how far the checking had come. Whoever gains the partition reads on from that offset, and builds the windows again.
"""

from __future__ import annotations

import time
import zlib
from collections import Counter
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING

import msgspec

from holdtrue.core import DataError, Finding, UsageError
from holdtrue.rules.live.counts import Counts, forget_read, forget_replayed
from holdtrue.rules.live.identity import meaning
from holdtrue.rules.live.run import Surroundings, outages, wall_clock
from holdtrue.rules.live.session import LiveCheck, Setup
from holdtrue.rules.live.verdict import Ending, live_conclusion
from holdtrue.rules.plan.keys import show_key, tying_key
from holdtrue.tables import EARLIEST, TICK, Message

if TYPE_CHECKING:
    from holdtrue.tables import KafkaMember

NOTE_VERSION = 2
_COMMIT_EVERY = 1.0  # seconds
_LANE = "partition"


class _Versioned(msgspec.Struct):
    holdtrue: int  # the version of the format


class Note(_Versioned):
    rules: int  # a checksum of their names and meanings
    horizon: int | None
    next: int  # the first offset that had not been read
    first: int | None = None  # the first instant; format 1 has neither this nor the next
    undecided: list[int] = []  # by rule in order of name: how long before the horizon its oldest open combination arose


def read_note(text: str | None) -> Note | None:
    """None for what another program has committed."""
    try:
        version = msgspec.json.decode(text or "", type=_Versioned).holdtrue
    except msgspec.DecodeError:
        return None
    if version not in (1, NOTE_VERSION):
        raise DataError(f"the group's progress has format {version}, and this holdtrue reads up to {NOTE_VERSION}")
    try:
        return msgspec.json.decode(text or "", type=Note)
    except msgspec.DecodeError as error:
        raise DataError(f"the group's progress is damaged: {error}", hint="name another group") from None


def key_needed(setup: Setup) -> str | None:
    """What the producers must partition by. Raises UsageError if no key will do."""
    key = tying_key(*setup.rules.formulas)
    if isinstance(key, str):
        hint = "check such rules in one process, without group=, and choose the others with --rule"
        raise UsageError(f"a consumer group cannot share out these rules: {key}", hint=hint)
    return show_key(key) or None


@dataclass
class _Partition:
    session: LiveCheck
    replay: Note | None  # until its records have been read again
    next: int | None = None
    found: list[Finding] = field(default_factory=list)  # since the last step


class GroupRun:
    def __init__(self, setup: Setup, source: str, member: KafkaMember, around: Surroundings) -> None:
        self._setup, self._source, self._member, self._around = setup, source, member, around
        self._partitions: dict[int, _Partition] = {}
        self._total = LiveCheck(setup, around.aside)  # it takes no records, only the counts of partitions given up
        self._names = sorted(formula.name for formula in setup.rules.formulas)
        self._rules = zlib.crc32(ascii(sorted((f.name, meaning(f)) for f in setup.rules.formulas)).encode())
        member.on_gained, member.on_lost = self._gain, self._lose

    def run(self) -> Finding:
        around, next_commit = self._around, 0.0
        while not around.should_stop():
            for lane, run in groupby(self._member.receive(TICK), attrgetter("lane")):
                self._take(self._partitions[lane], list(run))
            around.aside.take_losses_of(self._source, self._member)
            findings = [f for lane, drained in self._member.drained().items() for f in self._step(lane, drained)]
            around.delivery.send(around.delivery.pack(findings, around.aside.take()))
            if time.monotonic() >= next_commit:
                self._commit(*self._partitions)
                next_commit = time.monotonic() + _COMMIT_EVERY
            around.observe([self._total, *(partition.session for partition in self._partitions.values())])
        conclusion = self._conclude()
        around.delivery.send(around.delivery.pack(conclusion))
        return conclusion[-1]

    def _gain(self, lane: int, text: str | None) -> None:
        partition = self._partitions[lane] = _Partition(LiveCheck(self._setup, self._around.aside), read_note(text))
        partition.session.replaying = partition.replay is not None
        if partition.replay and partition.replay.rules != self._rules:
            self._around.notify(
                f"partition {lane} was last checked with other rules; going on with the records that those needed,"
                " which may not fill a new or longer window"
            )

    def _lose(self, lane: int) -> None:
        self._commit(lane)
        if (partition := self._partitions.pop(lane, None)) and not partition.replay:
            checker, total = partition.session.stage.checker, self._total.stage.checker
            Counts.of(partition.session.stage).add_to(self._total.stage)
            if checker.horizon is not None:
                total.move_clock(checker.horizon - 1)
                total.horizon = max(checker.horizon, total.horizon or checker.horizon)

    def _take(self, partition: _Partition, messages: list[Message]) -> None:
        """A row is its offset, counted from 1. So a batch ends at a gap in the offsets, and where the replay does."""
        first_new = partition.replay.next if partition.replay else 0
        offsets = (message.line or 0 for message in messages)
        taken = 0
        for (shift, is_new), run in groupby((offset - n, offset >= first_new) for n, offset in enumerate(offsets)):
            if partition.replay and is_new:
                self._end_replay(partition)
            batch = messages[taken : taken + len(list(run))]
            partition.session.rows[self._source] = shift + taken
            partition.session.take(self._source, _LANE, batch, wall_clock())
            taken += len(batch)
            partition.next = shift + taken

    def _end_replay(self, partition: _Partition) -> None:
        note, session = partition.replay, partition.session
        assert note
        if note.horizon is not None:
            session.orderer.believe(_LANE, note.horizon, wall_clock())
            is_same = note.rules == self._rules
            ages = zip(self._names, note.undecided if is_same else (), strict=False)
            session.stage.decided_before = {name: note.horizon - age for name, age in ages}
            still_false = session.resume(note.horizon, note.horizon if note.first is None else note.first)
            partition.found = [] if is_same else still_false  # or else they have been sent
            forget_replayed(session.stage, partition.found)
            forget_read(session.stage)
        partition.replay, session.replaying = None, False
        partition.next = max(partition.next or 0, note.next)

    def _step(self, lane: int, drained: bool) -> list[Finding]:
        partition = self._partitions[lane]
        if partition.replay and drained:
            self._end_replay(partition)
        findings, partition.found = partition.found, []
        if not partition.replay:
            findings += partition.session.step({_LANE: drained}, wall_clock())
        partition.session.take_changes()
        return findings

    def _commit(self, *lanes: int) -> None:
        """Only between steps, when all that the partitions have found is sent."""
        bookmarks = {}
        for lane in lanes:
            if (partition := self._partitions.get(lane)) and not partition.replay and partition.next is not None:
                session = partition.session
                session.take_changes(prunes_now=True)
                checker, decided = session.stage.checker, session.stage.decided_before
                rows = (int(records.rows.min()) for records in (*session.stage.kept, *session.orderer.unchecked))
                horizon = checker.horizon
                ages = [horizon - decided.get(name, EARLIEST) for name in self._names] if horizon and decided else []
                note = Note(NOTE_VERSION, self._rules, horizon, partition.next, checker.first_instant, ages)
                bookmarks[lane] = min(rows, default=partition.next + 1) - 1, msgspec.json.encode(note).decode()
        self._member.commit(bookmarks)

    def _conclude(self) -> list[Finding]:
        sessions = [partition.session for partition in self._partitions.values() if not partition.replay]
        findings = [finding for session in sessions for finding in session.check_waiting(comes_again=True)]
        self._around.delivery.send(self._around.delivery.pack(findings))
        for lane in list(self._partitions):
            self._lose(lane)
        for session in sessions:
            session.stage.count_open_questions()
            for rule, tally in zip(
                self._total.stage.engine.rules, session.stage.checker.tallies().values(), strict=True
            ):
                rule.open_questions += tally.open_deadlines
        waiting = sum((session.waiting for session in sessions), Counter[str]())
        ending = Ending(waiting, outages([(self._source, self._member)]))
        return live_conclusion(self._total.stage, self._around.aside, ending, self._total.engines.orderless)
