"""One pass over the data: readers in front of the engine, and findings behind it.

It owns the clock and the counts. Files, `Monitor`, live feeds and a cluster's slices all drive one.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from typing import TypeAlias

import numpy as np

from holdtrue.core import DataError, Finding, SourceError, Workers, name_hint, replace
from holdtrue.rules.driver.fitness import misfits
from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.engine.derived import column_batch
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.results import Link, LinkFinder, RuleState
from holdtrue.rules.engine.skipped import SkippedRecord
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.language.terms import Field
from holdtrue.rules.options import Options
from holdtrue.tables import BadRecord, Batch, ColumnStatistics, Kind, Reader, Request, field_of, from_micros, to_micros

MakeFinder: TypeAlias = Callable[[RuleSet, Options, Workers], LinkFinder]
_VALUES_SAMPLED = 2000


def link_finder(rules: RuleSet, options: Options, workers: Workers) -> LinkFinder:
    if options.engine == "compiled":
        return Engine(rules.formulas, workers, options)
    from holdtrue.rules.tree.checker import Method
    from holdtrue.rules.tree.engine import TreeEngine

    return TreeEngine(rules.formulas, Method(options.engine, options.links, options.jobs), limit=options.limit)


class Checker:
    def __init__(
        self,
        rules: RuleSet,
        options: Options,
        workers: Workers,
        *,
        surveyed: Mapping[Source, Reader] | None = None,
        on_skip: Callable[[Source, bytes], object] = lambda *_: None,
        finder: MakeFinder = link_finder,
        to_split: Collection[Source] = (),
    ) -> None:
        self._to_split = to_split  # their records are read whole
        self.rules, self.options, self._on_skip = rules, options, on_skip
        self.engine = finder(rules, options, workers)
        self.readers = {source: self._reader(source, (surveyed or {}).get(source)) for source in rules.sources.values()}
        self.timed = any(source.timed for source in rules.sources.values())
        self.skipped: Counter[Source] = Counter()
        self.first_skipped: dict[Source, DataError] = {}
        self.first_instant: int | None = None
        self.latest_time: int | None = None  # of a record, or of the clock if that was moved further
        self.horizon: int | None = None  # the instants before it are checked
        self.carried: dict[str, Tally] = {}  # by rule: what an earlier process, or another partition, has counted
        self.unfit: dict[str, SourceError] = {}  # the rules that do not fit the data
        self.values: dict[tuple[str, str], set[str]] = {}  # by source and field: some of its texts, for hints
        self.reasons: Callable[[Formula], Reasons] = cache(lambda formula: Reasons(formula, self._is_text))
        self._ahead: dict[Source, Batch] = {}  # the rows that no step has reached yet
        self._unplaced: dict[Source, list[BadRecord]] = {}
        self._checked: tuple[object, set[Source]] | None = None  # the kinds and complete sources that last fitted
        self._reported_unknown: set[RuleState] = set()

    def _reader(self, source: Source, surveyed: Reader | None) -> Reader:
        whole = self.rules.passes_whole_records(source) or source in self._to_split
        fields, options = self.rules.fields(source), self.options
        request = Request(fields, whole, source.schema.clock, options.compile, options.conventions)
        return Reader(source.schema, request, partial(self.on_bad, source), surveyed)

    def statistics(self, field: Field) -> ColumnStatistics:
        reader = self.readers.get(field.variable.source.table)
        return reader.statistics if reader else ColumnStatistics()

    def _is_text(self, field: Field) -> bool:
        return not field.variable.binds or self.statistics(field).kinds.get(field.name) is Kind.TEXT

    def on_bad(self, source: Source, record: BadRecord) -> None:
        if self.options.on_error == "skip":
            self.skipped[source] += 1
            self._unplaced.setdefault(source, []).append(replace(record, text=b""))
            self._on_skip(source, record.text)
            if source in self.first_skipped:
                return
        has_line = record.location is not None and record.location.line is not None
        message = record.reason if has_line else f"row {record.row} of source {source.name!r}: {record.reason}"
        statistics, time = self.readers[source].statistics, source.schema.time
        hint = "fix the record, or leave such records out with --on-error skip (on_error= in Python)"
        if time is not None and statistics.names and time not in statistics.found:
            hint = f"no record so far has that field: {name_hint(time, statistics.names, 'fields')}"
        error = DataError(message, record.location, hint)
        if self.options.on_error == "stop":
            raise error
        self.first_skipped[source] = error

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        """If reading fails, the readers forget the rows that they numbered and counted meanwhile."""
        restores = [reader.checkpoint() for reader in self.readers.values()]
        skipped, first_skipped = self.skipped.copy(), self.first_skipped.copy()
        try:
            yield
        except BaseException:
            self.skipped, self.first_skipped, self._unplaced = skipped, first_skipped, {}
            for restore in restores:
                restore()
            raise

    def misfits(self, complete: Iterable[Source] = ()) -> dict[str, SourceError]:
        """The rules that do not fit the data so far. All the fields of the `complete` sources are known."""
        kinds = [(dict(r.statistics.kinds), len(r.statistics.why_text)) for r in self.readers.values()]
        whole = {source: self.readers[source].statistics for source in complete}
        if self._checked and kinds == self._checked[0] and whole.keys() <= self._checked[1]:
            return self.unfit
        found = misfits(self.rules, self.statistics, whole)
        self._checked = None if found.keys() - self.unfit.keys() else (kinds, set(whole))
        return found | self.unfit

    def check_fitness(self, complete: Iterable[Source] = ()) -> None:
        """A rule that does not fit the data becomes unknown. Raises SourceError if none is left."""
        found = self.misfits(complete)
        if len(found) == len(self.rules.formulas):
            raise found[self.rules.formulas[0].name]
        self.unfit = found
        for rule in self.engine.rules if found else ():
            if error := found.get(rule.formula.name):
                rule.failure = rule.failure or RuleFailure(error.message, error.span, error.hint)

    def add(self, source: Source, batch: Batch, *, when_due: bool = False) -> None:
        """If `when_due`, the engine gets each row only once a step reaches its time, and so has fewer to hold."""
        if batch.times is not None and source.timed:
            self.move_clock(int(batch.times[-1]))
            earliest = int(batch.times[0])
            self.first_instant = earliest if self.first_instant is None else min(self.first_instant, earliest)
        self._place_skipped(source.table, batch)
        if rest := self._ahead.pop(source, None):
            self.take_in(source, rest)
        if when_due and source.timed:
            self._ahead[source] = batch
        else:
            self.take_in(source, batch)

    def _take_in_due(self, horizon: int) -> None:
        for source in list(self._ahead):
            due, rest = self._ahead.pop(source).parted_after(horizon)
            self._ahead |= {source: rest} if rest else {}
            if due:
                self.take_in(source, due)

    def take_in(self, source: Source, batch: Batch) -> None:
        """Give the engine the rows, and leave the clock as it is."""
        for name in self.rules.sought_fields.get(source, ()):
            seen, column = self.values.setdefault((source.name, name), set()), batch.columns[name]
            if column.kind is Kind.TEXT and len(seen) < _VALUES_SAMPLED:
                seen.update(filter(None, column.slice(0, min(len(column), _VALUES_SAMPLED)).tolist()))
        self.engine.add(source, self._with_known_text(source, batch))

    def _with_known_text(self, source: Source, batch: Batch) -> Batch:
        """A column with no value in this batch is one of text if it is so elsewhere, where missing means empty."""
        kinds = self.readers[source.table].statistics.kinds
        texts = {
            n: c.widened(Kind.TEXT)
            for n, c in batch.columns.items()
            if c.kind is Kind.EMPTY and kinds.get(n) is Kind.TEXT
        }
        return replace(batch, columns=batch.columns | texts) if texts else batch

    def _place_skipped(self, source: Source, batch: Batch | None) -> None:
        """One whose time cannot be read is taken to be as old as the record before it."""
        for record in self._unplaced.pop(source, ()):
            time = field_of(record.record, source.schema.time or "")
            nearest = self.latest_time or 0
            if batch and batch.times is not None:
                nearest = int(batch.times[max(int(np.searchsorted(batch.numbers, record.row)) - 1, 0)])
            placed = SkippedRecord(
                record.row, to_micros(time) if isinstance(time, datetime) else nearest, record.record
            )
            if isinstance(self.engine, Engine):
                self.engine.skipped.records.setdefault(source, []).append(placed)

    def resume(self, instant: int, decided_before: Mapping[str, int]) -> None:
        """Check from `instant` on, with rows that have been seen before. By rule, older combinations are decided."""
        self.engine.resume(instant, decided_before)

    def move_clock(self, time: int) -> None:
        self.latest_time = time if self.latest_time is None else max(self.latest_time, time)

    def links(self, horizon: int, *, is_last: bool = False) -> Iterable[Link]:
        """Check the instants before `horizon`. The compiled engine has then counted the links, and they can wait."""
        self._take_in_due(horizon)
        start = self.first_instant if self.timed else None
        start = horizon - 1 if start is None and is_last else start
        if start is None or horizon <= start:
            return ()
        for source, reader in self.readers.items():
            self._place_skipped(source, None)
            if (
                self.horizon is None
                and reader.statistics.names
                and any(each.role == "columns" for each in source.derived)
            ):
                self.engine.add(source.columns, column_batch(list(reader.statistics.names)))
        self.horizon = max(horizon, start if self.horizon is None else self.horizon)
        return self.engine.advance(start, self.horizon, is_last=is_last)

    def last_links(self) -> Iterable[Link]:
        """Check the last instant: the end of the data does not advance the clock."""
        self.check_fitness(self.readers)
        return self.links((self.latest_time or 0) + 1, is_last=True)

    def violations(self, links: Iterable[Link]) -> Iterator[Finding]:
        return filter(None, map(self.violation, links))

    def violation(self, link: Link) -> Finding | None:
        rule = link.rule
        if finding := self.reasons(rule.formula).violation(link, self.moment(link.time)):
            return self._graded(finding, rule)
        rule.violations -= 1
        reason = "a violation did not stand up when its records were evaluated again"
        advice = "a function that a rule calls must always give the same answer for the same arguments"
        rule.failure = rule.failure or RuleFailure(reason, None, advice)
        return None

    def _graded(self, finding: Finding, rule: RuleState) -> Finding:
        options = rule.formula.options
        if options.severity == "error" and options.tolerate is None:
            return finding
        grades = {"severity": "warning"} if options.severity == "warning" else {}
        is_tolerated = options.tolerate is not None and self.tally(rule).is_tolerated(rule.formula)
        return replace(
            finding, evidence={**finding.evidence, **grades, **({"tolerated": True} if is_tolerated else {})}
        )

    def advance(self, horizon: int) -> Iterator[Finding]:
        yield from self.violations(self.links(horizon))
        yield from self.failures()

    def finish(self) -> Iterator[Finding]:
        yield from self.violations(self.last_links())
        yield from self.failures()

    def failures(self) -> Iterator[Finding]:
        """One for each rule whose checking has ended since the last call."""
        for rule in self.engine.rules:
            if rule.failure and rule not in self._reported_unknown:
                self._reported_unknown.add(rule)
                span = rule.failure.span_in(rule.formula)
                place = span.location if span else rule.formula.location
                since = None if rule.failed_at is None else max(rule.failed_at, self.first_instant or 0)
                evidence = {"time": self.moment(since), "advice": rule.failure.advice}
                yield Finding("unknown", (rule.formula.name,), rule.failure.reason, place, evidence)

    def count_unknown_as_reported(self) -> None:
        self._reported_unknown.update(rule for rule in self.engine.rules if rule.failure)

    def tally(self, rule: RuleState) -> Tally:
        own, carried = Tally.of(rule, self.reasons(rule.formula), self.moment), self.carried.get(rule.formula.name)
        return own if carried is None else own + carried

    def tallies(self) -> dict[Formula, Tally]:
        return {rule.formula: self.tally(rule) for rule in self.engine.rules}

    def open_deadlines(self, formula: Formula) -> int:
        return self.tallies()[formula].open_deadlines

    def moment(self, time: int | None) -> datetime | None:
        return from_micros(time) if self.first_instant is not None and time is not None else None
