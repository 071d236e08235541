"""A summary's counts, carried from one checker to another: over a restart, or from a partition to its member."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.live.stage import Stage
from holdtrue.tables import ColumnStatistics


class _OfSource(msgspec.Struct):
    records: int
    missing: dict[str, int]
    found: list[str]


class _OfRule(msgspec.Struct):
    violations: int
    exceptions: int
    failure: str | None
    windows_entered: list[str]


class Counts(msgspec.Struct):
    sources: dict[str, _OfSource]
    rules: dict[str, _OfRule]
    first_instant: int | None

    @classmethod
    def of(cls, stage: Stage) -> Counts:
        windows = stage.checker.instants.windows
        sources = {name: _OfSource(c.records, dict(c.missing), sorted(c.found)) for name, c in _statistics(stage)}
        rules = {
            rule.formula.name: _OfRule(
                rule.violations,
                rule.raised,
                rule.failure.reason if rule.failure else None,
                [v.name for v in rule.formula.variables if windows[v.window].admitted > windows[v.window].not_yet_due],
            )
            for rule in stage.engine.rules
        }
        return cls(sources, rules, stage.checker.first_instant)

    def add_to(self, stage: Stage) -> None:
        checker = stage.checker
        for name, statistics in _statistics(stage):
            if counts := self.sources.get(name):
                statistics.records += counts.records
                statistics.missing.update(counts.missing)
                statistics.found.update(counts.found)
        for rule in stage.engine.rules:
            if tally := self.rules.get(rule.formula.name):
                rule.violations += tally.violations
                rule.raised_in_kernels += tally.exceptions
                rule.failure = rule.failure or (None if tally.failure is None else RuleFailure(tally.failure))
                for variable in rule.formula.variables:
                    checker.instants.windows[variable.window].admitted += variable.name in tally.windows_entered
        checker.first_instant = min(
            (t for t in (checker.first_instant, self.first_instant) if t is not None), default=None
        )


def forget_replayed(stage: Stage) -> None:
    """The records that built a stage again were counted when they first came."""
    for _, statistics in _statistics(stage):
        statistics.records = 0
        statistics.missing.clear()
    for rule in stage.engine.rules:
        rule.raised_in_kernels -= rule.raised


def _statistics(stage: Stage) -> Iterator[tuple[str, ColumnStatistics]]:
    return ((source.name, reader.statistics) for source, reader in stage.checker.readers.items() if source.timed)
