"""Records in, findings out: the engine that gets them in order, and what is done when they are not."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from holdtrue.core import Finding, replace
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.live.counts import carry, forget_replayed, lasting, nothing_for
from holdtrue.rules.live.demands import needs_no_order
from holdtrue.rules.live.records import Queue, Records
from holdtrue.rules.live.reported import Reported
from holdtrue.rules.live.stage import Reference, Stage
from holdtrue.rules.options import Options
from holdtrue.tables import LATEST, Input


class Engines:
    """`stage` checks all the rules, in order of time. Another checks those about one record, in any order."""

    def __init__(self, rules: RuleSet, reference: Mapping[Source, list[Input]], options: Options) -> None:
        rules.refuse_whole("a live check")
        self._rules, self._options, self._reference = rules, options, Reference.read(rules, reference, options)
        self.reported = Reported({name for name, source in rules.sources.items() if source.timed})
        self.stage = self._new_stage(rules)
        self.stage.checker.check_fitness(reference)
        self.orderless = [formula for formula in rules.formulas if needs_no_order(formula)]
        self._side: Stage | None = None

    def _new_stage(self, rules: RuleSet) -> Stage:
        return Stage(rules, self._reference, self._options, self.reported)

    def check_alone(self, records: Records, *, comes_again: bool) -> list[Finding]:
        """Check the rules about one record. If the records come again in order, they are counted then."""
        main = {rule.formula: rule for rule in self.stage.engine.rules if rule.failure is None}
        formulas = [formula for formula in self.orderless if formula in main]
        if not any(source.name == records.source for formula in formulas for source in formula.sources):
            return []
        records, side = records.in_time_order(), self._side
        if side is None or side.checker.rules.formulas != formulas or records.times[0] < (side.checker.horizon or 0):
            side = self._side = self._new_stage(replace(self._rules, formulas=formulas))
        before = side.checker.tallies()
        side.add([records])
        findings = side.advance(int(records.times[-1]) + 1)
        side.forget_records()
        if not comes_again:
            self.reported.links -= {self.reported.key(finding) for finding in findings if finding.kind == "violation"}
        for rule, (formula, tally) in zip(side.engine.rules, side.checker.tallies().items(), strict=True):
            more = lasting(tally - before[formula])
            only_found = replace(nothing_for(formula), violations=more.violations, at_fault=more.at_fault)
            carry(self.stage, formula, only_found if comes_again else more)
            main[formula].failure = rule.failure
        if any(rule.failure for rule in side.engine.rules):
            self.stage.checker.count_unknown_as_reported()
        return findings

    def rewind(self, horizon: int, waiting: Queue) -> None:
        """Open the instants from `horizon` on again. Their records go back among the `waiting`."""
        old, kept = self.stage, Queue()
        for records in old.kept:
            kept.add(records)
        earlier, later = kept.take_before(horizon), kept.take_before(LATEST + 1)
        new, counter = self._new_stage(self._rules), self._new_stage(self._rules)
        new.decided_before, new.engine.skipped.records = old.decided_before, old.engine.skipped.records
        new.checker.unfit = old.checker.unfit
        for rule, former in zip(new.engine.rules, old.engine.rules, strict=True):
            rule.failure = former.failure
        new.checker.count_unknown_as_reported()
        # Most counts are made as records come in, but those of aggregates only as they are checked.
        must_check = any(run.branch.has_one_answer for rule in new.engine.rules for run in rule.branches)
        if (first := old.checker.first_instant) is not None and first < horizon:
            returns = dict(self.reported.returns)
            for stage in (new, counter) if must_check else (new,):
                stage.resume(earlier, horizon, first)  # all that it finds has been reported
            self.reported.returns = returns
        else:
            later += earlier
        forget_replayed(new, [])
        forget_replayed(counter, [])
        counter.add(later)
        if must_check and old.checker.horizon is not None:
            counter.checker.move_clock(old.checker.horizon - 1)
            counter.checker.links(old.checker.horizon)
        for formula, tally in old.checker.tallies().items():
            counted_again = replace(nothing_for(formula), met=lasting(counter.checker.tallies()[formula]).met)
            carry(new, formula, lasting(tally) - counted_again)
        for records in later:
            waiting.add(records)
        self.stage = new

    def in_order(self, findings: Sequence[Finding]) -> list[Finding]:
        """The engine ranks rows by time, and a finding's readers by arrival."""
        ranks = {formula.name: rank for rank, formula in enumerate(self._rules.formulas)}

        def place(finding: Finding) -> tuple[object, ...]:
            if finding.kind != "violation":
                return (1,)
            rows = [(name, binding["row"]) for name, binding in finding.evidence["bindings"].items()]
            return 0, finding.evidence["time"] or 0, ranks[finding.subjects[0]], rows

        return sorted(findings, key=place)
