"""A summary's counts, carried from one checker to another: over a restart, or from a partition to its member."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import msgspec

from holdtrue.core import Finding, SourceError, counted
from holdtrue.rules.driver.summary import summary
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.terms import Field
from holdtrue.rules.live.stage import Stage
from holdtrue.tables import Aside, ColumnStatistics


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


def live_summary(
    stage: Stage, aside: Aside, waiting: int, *, goes_on: bool = True, unreached: Collection[str] = ()
) -> Finding:
    """Afterwards the stage is of no further use.

    A run that `goes_on` checks the `waiting` records later. No feed of the `unreached` sources has ever answered.
    """
    warnings = list(_warnings(stage, aside, unreached))
    fate = "will be checked by the next run" if goes_on else "went unchecked, since a feed had not been read so far"
    unchecked = [f"{counted(waiting, 'waiting record')} {fate}"] if waiting else []
    for rule in stage.engine.rules if waiting and stage.checker.first_instant is None else ():
        rule.failure = rule.failure or RuleFailure("no instant has been checked")
    found = summary(stage.checker, [*warnings, *aside.warnings(), *unchecked])
    evidence: dict[str, Any] = {**found.evidence, "waiting": waiting}
    for source in evidence["sources"]:
        counts = aside.counts[source["name"]]
        source |= {"skipped": source["skipped"] + counts["bad"], "late": counts["late"], "ahead": counts["ahead"]}
    evidence |= {key: sum(source[key] for source in evidence["sources"]) for key in ("skipped", "late", "ahead")}
    return replace(found, evidence=evidence)


def _warnings(stage: Stage, aside: Aside, unreached: Collection[str]) -> Iterator[str]:
    """A rule cannot be said to hold if it never saw a source's records, or one of their fields."""
    for source, reader in stage.checker.readers.items():
        warning = None
        try:
            stage.checker.check_fields(source)
        except SourceError as error:
            warning = f"{error.message}; {error.hint}"
        if aside.counts[source.name].total() and not reader.statistics.records:
            warning = f"every record of {source.name!r} was set aside"
        elif source.name in unreached and not reader.statistics.records:
            warning = f"the feed of {source.name!r} was never reached"
        for rule in stage.engine.rules if warning else ():
            unseen = {t.name for t in rule.formula.reads if isinstance(t, Field) and t.variable.source is source}
            unseen -= reader.statistics.found
            if warning and source in rule.formula.sources and (unseen or not reader.statistics.records):
                rule.failure = rule.failure or RuleFailure(warning)
        yield from filter(None, [warning])
