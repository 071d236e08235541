"""A summary's counts, carried from one checker to another: over a restart, or from a partition to its member."""

from __future__ import annotations

from collections.abc import Iterator

import msgspec

from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.engine.results import Met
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
    met: dict[str, tuple[int, int, int]] | None = None  # by variable: admitted, meant and undecided
    doubted: int = 0


class Counts(msgspec.Struct):
    sources: dict[str, _OfSource]
    rules: dict[str, _OfRule]
    first_instant: int | None
    decided_before: dict[str, int] = {}

    @classmethod
    def of(cls, stage: Stage) -> Counts:
        sources = {name: _OfSource(c.records, dict(c.missing), sorted(c.found)) for name, c in _statistics(stage)}
        rules = {}
        for rule in stage.engine.rules:
            tally = stage.checker.tally(rule)
            met = {
                v.name: (m.admitted, m.meant, m.undecided)
                for v, m in zip(rule.formula.variables, tally.met, strict=True)
            }
            entered = [name for name, counts in met.items() if counts[0]]
            failure = rule.failure.reason if rule.failure else None
            rules[rule.formula.name] = _OfRule(tally.violations, tally.exceptions, failure, entered, met, tally.doubted)
        return cls(sources, rules, stage.checker.first_instant, stage.decided_before)

    def add_to(self, stage: Stage) -> None:
        checker = stage.checker
        for name, statistics in _statistics(stage):
            if counts := self.sources.get(name):
                statistics.records += counts.records
                statistics.missing.update(counts.missing)
                statistics.found.update(counts.found)
        for rule in stage.engine.rules:
            if tally := self.rules.get(rule.formula.name):
                name, known = rule.formula.name, tally.met or dict.fromkeys(tally.windows_entered, (1, 1, 0))
                met = tuple(Met(*known.get(variable.name, (0, 0, 0))) for variable in rule.formula.variables)
                more = Tally(met, exceptions=tally.exceptions, doubted=tally.doubted)
                checker.carried[name] = more + checker.carried[name] if name in checker.carried else more
                rule.violations += tally.violations
                rule.failure = rule.failure or (None if tally.failure is None else RuleFailure(tally.failure))
        checker.first_instant = min(
            (t for t in (checker.first_instant, self.first_instant) if t is not None), default=None
        )


def forget_replayed(stage: Stage) -> None:
    """The records that built a stage again were counted when they first came."""
    for _, statistics in _statistics(stage):
        statistics.records = 0
        statistics.missing.clear()
    for rule in stage.engine.rules:
        rule.raised, rule.first_raised = 0, []
        met = (rule.met().get(variable, Met()) for variable in rule.formula.variables)
        stage.checker.carried[rule.formula.name] = Tally(tuple(Met(-m.admitted, -m.meant, -m.undecided) for m in met))


def _statistics(stage: Stage) -> Iterator[tuple[str, ColumnStatistics]]:
    return ((source.name, reader.statistics) for source, reader in stage.checker.readers.items() if source.timed)
