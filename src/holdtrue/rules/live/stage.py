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
from holdtrue.tables import LATEST, Array, Batch, Chunk, Input, Reader, Row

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


def _replayable(rules: RuleSet, options: Options, workers: Workers) -> Engine:
    return Engine(rules.formulas, workers, options, replayable=True)


class Stage:
    def __init__(self, rules: RuleSet, reference: Mapping[Source, list[Input]], options: Options) -> None:
        workers = Workers(1)
        surveyed = _surveyed(Checker(rules, options, workers), reference, workers) if reference else {}
        rules.refuse_whole("a live check")
        self.checker = checker = Checker(
            rules, replace(options, limit=None), workers, surveyed=surveyed, finder=_replayable
        )
        assert isinstance(checker.engine, Engine)
        self.engine = checker.engine
        self._kept: dict[Source, list[_Kept]] = {source: [] for source in rules.sources.values() if source.timed}
        self._next_pruning = _SLACK
        self._numbered = dict.fromkeys(self._kept, 0)
        # With the kept rows, a later stage needs these to resume.
        self.decided_before: dict[str, int] = {}
        self.first_instant = -LATEST
        self._reported: Container[LinkKey] = ()
        for source, inputs in reference.items():
            for batch in checker.readers[source].batches(inputs, workers, once=True):
                checker.add(source, batch)
            checker.check_fitness([source])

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
        self.checker.resume(horizon - 1, self.decided_before)
        self.checker.first_instant = min(self.first_instant, horizon - 1)
        self.checker.latest_time = horizon - 1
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
        dropped, (needed, self.decided_before) = [], self.engine.needed_for_replay()
        for source, kept in self._kept.items():
            numbers = set(needed[source].tolist()) if source in needed else set()
            dropped += [(source.name, row) for number, row, time in kept if time < horizon and number not in numbers]
            kept[:] = (record for record in kept if record.time >= horizon or record.number in numbers)
        self._next_pruning = sum(map(len, self._kept.values())) * 3 // 2 + _SLACK
        return dropped

    def kept_rows(self) -> Iterator[int]:
        return (record.row for kept in self._kept.values() for record in kept)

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
