"""The engine behind the orderer, and the records from which it could be built again.

At its horizon, an engine is decided by the rows that its windows hold and the links that it has reported among
them. So a new one takes those rows, checks the last instant again, and leaves out those links. It needs no history.
"""

from __future__ import annotations

import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from holdtrue.core import Finding, Workers, replace
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.live.records import Records, joined
from holdtrue.rules.live.reported import Reported
from holdtrue.rules.options import Options
from holdtrue.tables import Array, BadRecord, Batch, Chunk, Input, Reader, Row

_SLACK = 1000


class _Kept(NamedTuple):
    records: Records
    numbers: Array  # the engine's, which count in order of time


class _Pruning(NamedTuple):
    """What was needed at some horizon, of the first so many batches."""

    horizon: int
    batches: int
    needed: dict[str, Array]
    decided_before: dict[str, int]


@dataclass(frozen=True, slots=True)
class _StoredRecords:
    messages: Array
    wholes: Array
    rows: Array

    def take(self, indices: Array) -> _StoredRecords:
        return _StoredRecords(self.messages[indices], self.wholes[indices], self.rows[indices])

    def decode(self) -> list[dict[str, Any]]:
        return [whole(message) for whole, message in zip(self.wholes, self.messages, strict=True)]

    def as_written(self) -> list[bytes]:
        return [message.payload + b"\n" for message in self.messages]


class _ReceivedChunk(Chunk, frozen=True):
    """Its numbers count in order of time, but its rows are shown as they arrived, each from its own place."""

    def rows(self) -> Iterator[Row]:
        assert isinstance(self.stored, _StoredRecords)
        locations = (message.location for message in self.stored.messages)
        return map(Row, self.stored.rows.tolist(), self.stored.decode(), locations)


def _replayable(rules: RuleSet, options: Options, workers: Workers) -> Engine:
    return Engine(rules.formulas, workers, options, replayable=True)


@dataclass(frozen=True)
class Reference:
    """The readers of all sources, and the data of those without a time. It is read once for all engines."""

    readers: dict[Source, Reader]
    batches: list[tuple[Source, Batch]]
    skipped: list[tuple[Source, BadRecord]]

    @classmethod
    def read(cls, rules: RuleSet, inputs: Mapping[Source, list[Input]], options: Options) -> Reference:
        workers = Workers(1)
        first = Checker(rules, options, workers)
        surveyed = {s: first.readers[s] for s, parts in inputs.items() if all(part.rereadable for part in parts)}
        for source, reader in surveyed.items():  # for the final types of its columns
            deque(reader.batches(inputs[source], workers, once=False), maxlen=0)
        reference = cls(
            Checker(rules, options, workers, surveyed=surveyed).readers if inputs else first.readers, [], []
        )
        for source, parts in inputs.items():
            reader = reference.readers[source]
            reader.on_bad = partial(reference._skip, source, reader.on_bad)
            reference.batches.extend((source, batch) for batch in reader.batches(parts, workers, once=True))
        return reference

    def _skip(self, source: Source, may_raise: Callable[[BadRecord], None], record: BadRecord) -> None:
        may_raise(record)
        self.skipped.append((source, record))


class Stage:
    def __init__(self, rules: RuleSet, reference: Reference, options: Options, reported: Reported) -> None:
        self.checker = checker = Checker(rules, replace(options, limit=None), Workers(1), finder=_replayable)
        assert isinstance(checker.engine, Engine)
        self.engine, checker.readers, self._reported = checker.engine, reference.readers, reported
        self.numbered = Counter[str]()  # by source, the records that the engine has got
        self._kept: list[_Kept] = []
        self._next_pruning: float = _SLACK
        self._pruning: _Pruning | None = None
        self.decided_before: dict[str, int] = {}  # with the kept records, a later stage needs this to resume
        for source, record in reference.skipped:
            checker.on_bad(source, record)
        for source, batch in reference.batches:
            checker.add(source, batch)

    def add(self, records: Sequence[Records]) -> None:
        """Each source's come in order of time, and all lie before the next horizon."""
        for own in records:
            first = self.numbered[own.source] + 1
            numbers = np.arange(first, first + len(own))
            self.numbered[own.source] += len(own)
            chunk = _ReceivedChunk(numbers, None, None, _StoredRecords(own.messages, own.wholes, own.rows), dict)
            batch = Batch(numbers, own.times, dict(own.columns), (chunk,))
            self.checker.add(self.checker.rules.sources[own.source], batch)
            self._kept.append(_Kept(own, numbers))

    def begin(self, instant: int) -> None:
        """Make this the first instant, although some records are older."""
        self.checker.first_instant = instant

    def advance(self, horizon: int, *, is_last: bool = False) -> list[Finding]:
        """At the last instant, the questions close that only the end can answer."""
        checker = self.checker
        checker.move_clock(horizon - 1)
        self._next_pruning = math.inf if is_last else self._next_pruning  # a later run goes on from before that
        return self._new([*checker.violations(checker.links(horizon, is_last=is_last)), *checker.failures()])

    def count_open_questions(self) -> None:
        """For a summary while the feed goes on: what the end would decide is still open. Nothing is reported."""
        if (horizon := self.checker.horizon) is not None and self._next_pruning < math.inf:
            before = [(rule.violations, list(rule.culprits)) for rule in self.engine.rules]
            self.checker.links(horizon, is_last=True)
            for rule, (violations, culprits) in zip(self.engine.rules, before, strict=True):
                rule.open_questions += rule.violations - violations
                rule.violations, rule.culprits = violations, culprits

    def resume(self, records: Sequence[Records], horizon: int, first_instant: int) -> list[Finding]:
        """Return what is false at the last instant and was not reported, as after a change of the rules."""
        self.add(records)
        self.checker.resume(horizon - 1, self.decided_before)
        self.checker.first_instant, self.checker.latest_time = min(first_instant, horizon - 1), horizon - 1
        return self._new(list(self.checker.advance(horizon)), resuming=True)

    def _new(self, findings: list[Finding], *, resuming: bool = False) -> list[Finding]:
        rules, new = {rule.formula.name: rule for rule in self.engine.rules}, []
        for finding in findings:
            if finding.kind != "violation" or self._reported.admit(finding, resuming=resuming):
                new.append(finding)
            else:
                rules[finding.subjects[0]].violations -= 1
        return new

    def prune(self, floor: int, *, at_once: bool = False) -> dict[str, Array]:
        """Once they have grown by half, forget the records that no window needs. Return their rows, by source.

        What is no longer needed at the horizon stays until the `floor`, back to which a backlog may come, is there too.
        """
        horizon, taken = self.checker.horizon, self.numbered.total()
        is_due = taken > self._next_pruning or (at_once and self._next_pruning < math.inf)
        if horizon is not None and is_due and self._pruning is None:
            needed, decided_before = self.engine.needed_for_replay()
            by_name = {source.name: np.sort(numbers) for source, numbers in needed.items()}
            self._pruning = _Pruning(horizon, len(self._kept), by_name, decided_before)
        if (pruning := self._pruning) is None or pruning.horizon > floor:
            return {}
        older, newer = self._kept[: pruning.batches], self._kept[pruning.batches :]
        self._kept, dropped = [], {}
        for source in dict.fromkeys(each.records.source for each in older):
            own = [each for each in older if each.records.source == source]
            records, numbers = joined([each.records for each in own]), np.concatenate([each.numbers for each in own])
            is_needed = np.isin(numbers, pruning.needed.get(source, ()))
            dropped[source] = records.rows[~is_needed]
            self._kept += [_Kept(records.where(is_needed), numbers[is_needed])] if is_needed.any() else []
        self._kept += newer
        self._pruning, self.decided_before = None, pruning.decided_before
        if self._next_pruning < math.inf:
            self._next_pruning = taken + sum(len(each.numbers) for each in self._kept) // 2 + _SLACK
        self._reported.forget(dropped, floor)
        return dropped

    def forget_records(self) -> None:
        """Drop the records of a stage that is never built again."""
        self._kept.clear()

    @property
    def kept(self) -> list[Records]:
        return [each.records for each in self._kept]

    def window_sizes(self) -> dict[tuple[str, str], int]:
        """By rule and window: the rows that the engine holds for the last instant."""
        now, sizes = (self.checker.horizon or 0) - 1, dict[tuple[str, str], int]()
        for rule, run, _ in self.engine.tasks():
            for variable, view in (
                *run.branch.views.items(),
                *((scan.variable, scan.view) for scan in run.branch.gate_scans()),
            ):
                born, died = self.engine.state.store(view).lifetimes(variable.window.extent)
                name = rule.formula.name, variable.window_name
                sizes[name] = max(sizes.get(name, 0), int(np.count_nonzero((born <= now) & (now < died))))
        return sizes
