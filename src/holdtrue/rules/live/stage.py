"""The engine behind the orderer, and the records from which it could be built again.

At its horizon, an engine is decided by the rows that its windows hold and the links that it has reported among
them. So a new one takes those rows, checks the last instant again, and leaves out those links. It needs no history.
"""

from __future__ import annotations

import zlib
from collections import deque
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from holdtrue.core import Finding, Workers
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.live.records import Records
from holdtrue.rules.options import Options
from holdtrue.tables import Array, Batch, Chunk, Input, Reader, Row

_SLACK = 1000
LinkKey: TypeAlias = tuple[str, tuple[tuple[str, str, int], ...]]  # the rule; each variable with its source and row


class _Kept(NamedTuple):
    number: int  # the engine's, which counts in order of time
    row: int
    time: int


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


class _ReceivedChunk(Chunk):
    """Its numbers count in order of time, but its rows are shown as they arrived, each from its own place."""

    def rows(self) -> Iterator[Row]:
        assert isinstance(self.stored, _StoredRecords)
        locations = (message.location for message in self.stored.messages)
        return map(Row, self.stored.rows.tolist(), self.stored.decode(), locations)


def _rows(finding: Finding) -> list[tuple[str, int]]:
    return [(name, binding["row"]) for name, binding in finding.evidence["bindings"].items()]


def _surveyed(checker: Checker, reference: Mapping[Source, list[Input]], workers: Workers) -> dict[Source, Reader]:
    """Readers that know the final types of the reference files."""
    readers = {s: checker.readers[s] for s, inputs in reference.items() if all(part.rereadable for part in inputs)}
    for source, reader in readers.items():
        deque(reader.batches(reference[source], workers, once=False), maxlen=0)
    return readers


class Stage:
    def __init__(self, rules: RuleSet, reference: Mapping[Source, list[Input]], options: Options) -> None:
        workers = Workers(1)
        surveyed = _surveyed(Checker(rules, options, workers), reference, workers) if reference else {}
        self.checker = checker = Checker(rules, replace(options, limit=None), workers, surveyed=surveyed)
        assert isinstance(checker.engine, Engine)
        self.engine = checker.engine
        self._kept: dict[Source, list[_Kept]] = {source: [] for source in rules.sources.values() if source.timed}
        self._next_pruning = _SLACK
        self._numbered = dict.fromkeys(self._kept, 0)
        self._reported: Container[LinkKey] = ()
        for source, inputs in reference.items():
            for batch in checker.readers[source].batches(inputs, workers, once=True):
                checker.add(source, batch)
            checker.check_fields(source)
            checker.check_types()

    def add(self, records: Sequence[Records]) -> None:
        """Each source's come in order of time, and all lie before the next horizon."""
        for own in records:
            source = self.checker.rules.sources[own.source]
            numbers = np.arange(len(own)) + self._numbered[source] + 1
            self._numbered[source] += len(own)
            chunk = _ReceivedChunk(numbers, None, None, _StoredRecords(own.messages, own.wholes, own.rows), dict)
            self.checker.add(source, Batch(numbers, own.times, dict(own.columns), (chunk,)))
            self._kept[source] += map(_Kept, numbers.tolist(), own.rows.tolist(), own.times.tolist())

    def advance(self, horizon: int) -> list[Finding]:
        self.checker.move_clock(horizon - 1)
        return self._in_order(self._new(list(self.checker.advance(horizon)), resuming=False))

    def resume(self, records: Sequence[Records], horizon: int, reported: Container[LinkKey]) -> list[Finding]:
        """Return what is false at the last instant and was not reported, as after a change of the rules."""
        self._reported = reported
        self.add(records)
        for store in (store for window in self.checker.instants.windows for store in self.engine.stores(window)):
            store.drop_dead(horizon - 1)  # with the rows between them gone, two may seem to have met that never did
        self.checker.first_instant = self.checker.latest_time = horizon - 1
        return self._in_order(self._new(list(self.checker.advance(horizon)), resuming=True))

    def link_key(self, finding: Finding) -> LinkKey:
        """Reference data may change between runs, so its records are known by their content."""
        sources = self.checker.rules.sources
        return finding.subjects[0], tuple(
            (name, b["source"], b["row"] if sources[b["source"]].timed else zlib.crc32(ascii(b["record"]).encode()))
            for name, b in finding.evidence["bindings"].items()
        )

    def _new(self, findings: list[Finding], *, resuming: bool) -> list[Finding]:
        rules, sources = {rule.formula.name: rule for rule in self.engine.rules}, self.checker.rules.sources
        new = []
        for finding in findings:
            key = self.link_key(finding) if finding.kind == "violation" else None
            if key and key in self._reported and (resuming or any(sources[source].timed for _, source, _ in key[1])):
                rules[key[0]].violations -= 1
            else:
                new.append(finding)
        return new

    def _in_order(self, findings: list[Finding]) -> list[Finding]:
        """The engine ranks rows by time, and a finding's readers by arrival."""
        ranks = {rule.formula.name: rank for rank, rule in enumerate(self.engine.rules)}
        violations = [finding for finding in findings if finding.kind == "violation"]
        violations.sort(key=lambda f: (f.evidence["time"], ranks[f.subjects[0]], _rows(f)))
        return [*violations, *findings[len(violations) :]]

    def prune(self, *, at_once: bool = False) -> list[tuple[str, int]]:
        """Once they have grown by half, forget the records that no window needs. Return their sources and rows."""
        horizon = self.checker.horizon
        if horizon is None or not (at_once or sum(map(len, self._kept.values())) > self._next_pruning):
            return []
        dropped = []
        for source, kept in self._kept.items():
            since, numbers = self._needed(source, horizon)
            dropped += [(source.name, row) for number, row, time in kept if time < since and number not in numbers]
            kept[:] = (record for record in kept if record.time >= since or record.number in numbers)
        self._next_pruning = sum(map(len, self._kept.values())) * 3 // 2 + _SLACK
        return dropped

    def _needed(self, source: Source, horizon: int) -> tuple[int, set[int]]:
        """For the last instant: all records from some time on, and these too."""
        since, numbers = horizon, set[int]()
        for window, lifetimes in self.checker.instants.windows.items():
            if window.source is not source:
                continue
            if window.extent.last:
                numbers.update(lifetimes.counted.tolist())
            elif window.extent.reach:
                since = min(since, horizon - window.extent.reach)
            else:
                numbers.update(n for store in self.engine.stores(window) for n in store["numbers"].tolist())
        return since, numbers

    def kept_rows(self) -> Iterator[int]:
        return (record.row for kept in self._kept.values() for record in kept)

    def window_sizes(self) -> dict[tuple[str, str], int]:
        """By rule and window: the rows that the engine holds for the last instant."""
        now = (self.checker.horizon or 0) - 1
        sizes: dict[tuple[str, str], int] = {}
        for rule in self.engine.rules:
            for variable in rule.formula.variables:
                stores = (store for view, store in rule.stores.items() if view.window == variable.window)
                held = (np.count_nonzero((store["born"] <= now) & (now < store["died"])) for store in stores)
                sizes[rule.formula.name, variable.window_name] = int(max(held, default=0))
        return sizes
