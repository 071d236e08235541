"""A summary's counts, carried from one checker to another: over a restart, or from a partition to its member."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import msgspec

from holdtrue.core import Finding, replace
from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.engine.results import Met
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.formulas import Formula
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
    met: dict[str, tuple[int, int, int]] = {}  # by variable: admitted, meant and undecided
    doubted: int = 0
    at_fault: int = 0
    answers: int = 0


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
            tally, failure = stage.checker.tally(rule), rule.failure.reason if rule.failure else None
            pairs = zip(_labels(rule.formula), tally.met, strict=True)
            met = {label: (each.admitted, each.meant, each.undecided) for label, each in pairs}
            rules[rule.formula.name] = _OfRule(
                tally.violations, tally.exceptions, failure, met, tally.doubted, tally.at_fault, tally.answers
            )
        return cls(sources, rules, stage.checker.first_instant, stage.decided_before)

    def add_to(self, stage: Stage) -> None:
        for name, statistics in _statistics(stage):
            if counts := self.sources.get(name):
                statistics.records += counts.records
                statistics.missing.update(counts.missing)
                statistics.found.update(counts.found)
        for rule in stage.engine.rules:
            if own := self.rules.get(rule.formula.name):
                met = tuple(Met(*own.met.get(label, ())) for label in _labels(rule.formula))
                tally = Tally(met, own.violations, own.at_fault, own.exceptions, own.doubted, answers=own.answers)
                carry(stage, rule.formula, tally)
                rule.failure = rule.failure or (None if own.failure is None else RuleFailure(own.failure))
        firsts = (time for time in (stage.checker.first_instant, self.first_instant) if time is not None)
        stage.checker.first_instant = min(firsts, default=None)


def _labels(formula: Formula) -> list[str]:
    """The variables of aggregates may share a name."""
    names = [variable.name for variable in formula.variables]
    return [name + "'" * names[:at].count(name) for at, name in enumerate(names)]


def nothing_for(formula: Formula) -> Tally:
    return Tally((Met(),) * len(formula.variables))


def lasting(tally: Tally) -> Tally:
    """Without what describes one engine at its present instant, and so does not add up."""
    met = tuple(Met(each.admitted, each.meant, each.undecided) for each in tally.met)
    return replace(tally, met=met, open_questions=0)


def carry(stage: Stage, formula: Formula, tally: Tally) -> None:
    carried = stage.checker.carried
    carried[formula.name] = carried.get(formula.name, nothing_for(formula)) + tally


def forget_replayed(stage: Stage, findings: Sequence[Finding]) -> None:
    """The records that built a stage again were counted when they first came. Only these findings are new."""
    for rule in stage.engine.rules:
        rule.raised, rule.first_raised = 0, []
        new = sum(finding.kind == "violation" and finding.subjects[0] == rule.formula.name for finding in findings)
        fresh = replace(nothing_for(rule.formula), violations=new, at_fault=new)
        carry(stage, rule.formula, replace(fresh - lasting(stage.checker.tally(rule)), failed=False))


def forget_read(stage: Stage) -> None:
    for _, statistics in _statistics(stage):
        statistics.records = 0
        statistics.missing.clear()


def _statistics(stage: Stage) -> Iterator[tuple[str, ColumnStatistics]]:
    return ((source.name, reader.statistics) for source, reader in stage.checker.readers.items() if source.timed)
