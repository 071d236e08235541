"""One pass over the data: readers in front of the engine, and findings behind it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from typing import TypeAlias

from holdtrue.core import DataError, Finding, SourceError, Workers, name_hint
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.lifetimes import Instants
from holdtrue.rules.engine.results import LinkFinder, RuleState
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.language.terms import Field
from holdtrue.rules.language.typecheck import check_types
from holdtrue.rules.options import Options
from holdtrue.tables import BadRecord, Batch, Kind, Reader, Request, from_micros

MakeFinder: TypeAlias = Callable[[RuleSet, Instants, Options, Workers], LinkFinder]


def link_finder(rules: RuleSet, windows: Instants, options: Options, workers: Workers) -> LinkFinder:
    if options.engine == "compiled":
        return Engine(rules.formulas, windows, workers, options)
    from holdtrue.rules.tree.checker import Method
    from holdtrue.rules.tree.engine import TreeEngine

    return TreeEngine(rules.formulas, windows, Method(options.engine, options.links, options.jobs), limit=options.limit)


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
    ) -> None:
        self.rules, self.options, self._on_skip = rules, options, on_skip
        self.instants = Instants(rules.formulas)
        self.engine = finder(rules, self.instants, options, workers)
        self.readers = {source: self._reader(source, (surveyed or {}).get(source)) for source in rules.sources.values()}
        self.timed = any(source.timed for source in rules.sources.values())
        self.skipped: Counter[Source] = Counter()
        self.first_skipped: dict[Source, DataError] = {}
        self.first_instant: int | None = None
        self.latest_time: int | None = None  # of a record, or of the clock if that was moved further
        self.horizon: int | None = None  # the instants before it are checked
        self._reasons = cache(Reasons)
        self._kinds_checked: object = None
        self._reported_unknown: set[RuleState] = set()

    def _reader(self, source: Source, surveyed: Reader | None) -> Reader:
        whole = self.rules.passes_whole_records(source)
        fields, options = self.rules.fields(source), self.options
        request = Request(fields, whole, source.schema.clock, options.compile, options.conventions)
        return Reader(source.schema, request, partial(self.on_bad, source), surveyed)

    def on_bad(self, source: Source, record: BadRecord) -> None:
        if self.options.on_error == "skip":
            self.skipped[source] += 1
            self._on_skip(source, record.text)
            if source in self.first_skipped:
                return
        has_line = record.location is not None and record.location.line is not None
        message = record.reason if has_line else f"row {record.row} of source {source.name!r}: {record.reason}"
        statistics, time = self.readers[source].statistics, source.schema.time
        hint = "mend the record, or leave such records out with --on-error skip (on_error= in Python)"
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
            self.skipped, self.first_skipped = skipped, first_skipped
            for restore in restores:
                restore()
            raise

    def check_types(self) -> None:
        """Raises SourceError."""

        def kind_of(field: Field) -> Kind:
            return self.readers[field.variable.source].statistics.kinds.get(field.name, Kind.EMPTY)

        def why_text(field: Field) -> str | None:
            return self.readers[field.variable.source].statistics.why_text.get(field.name, (None, None))[1]

        kinds = [dict(reader.statistics.kinds) for reader in self.readers.values()]
        if kinds != self._kinds_checked:
            for formula in self.rules.formulas:
                check_types(formula, kind_of, why_text)
            self._kinds_checked = kinds

    def check_fields(self, source: Source) -> None:
        """Once all the source's fields are known: raises SourceError for a name that no record has."""
        statistics = self.readers[source].statistics
        if not statistics.names:
            return
        reads = (term for formula in self.rules.formulas for term in formula.reads if isinstance(term, Field))
        places = [(term.name, term.span or source.location) for term in reads if term.variable.source is source]
        for name, place in (*((name, source.location) for name in source.schema.types), *places):
            if name not in statistics.found:
                message = f"no record of {source.name!r} has the field {name!r}"
                raise SourceError(message, place, name_hint(name, statistics.names, "fields"))

    def add(self, source: Source, batch: Batch) -> None:
        if batch.times is not None:
            self.move_clock(int(batch.times[-1]))
            earliest = int(batch.times[0])
            self.first_instant = earliest if self.first_instant is None else min(self.first_instant, earliest)
        self.engine.add(source, batch)

    def move_clock(self, time: int) -> None:
        self.latest_time = time if self.latest_time is None else max(self.latest_time, time)

    def advance(self, horizon: int, *, is_last: bool = False) -> Iterator[Finding]:
        """Check the instants before `horizon`."""
        start = self.first_instant if self.timed else 0
        if start is not None and horizon > start:
            self.horizon = max(horizon, start if self.horizon is None else self.horizon)
            for link in self.engine.advance(start, horizon, is_last=is_last):
                if finding := self._reasons(link.rule.formula).violation(link, self.moment(link.time)):
                    yield finding
                else:
                    link.rule.violations -= 1
                    reason = "a violation did not stand up when its records were evaluated again"
                    advice = "a function that a rule calls must always give the same answer for the same arguments"
                    link.rule.failure = link.rule.failure or RuleFailure(reason, None, advice)
            self.instants.advance(self.horizon)
        for rule in self.engine.rules:
            if rule.failure and rule not in self._reported_unknown:
                self._reported_unknown.add(rule)
                span = rule.failure.span_in(rule.formula)
                place = span.location if span else rule.formula.location
                since = None if rule.failed_at is None else max(rule.failed_at, start or 0)
                evidence = {"time": self.moment(since), "advice": rule.failure.advice}
                yield Finding("unknown", (rule.formula.name,), rule.failure.reason, place, evidence)

    def count_unknown_as_reported(self) -> None:
        self._reported_unknown.update(rule for rule in self.engine.rules if rule.failure)

    def open_deadlines(self, formula: Formula) -> int:
        return sum(self.instants.windows[window].not_yet_due for window in {v.window for v in formula.variables})

    def finish(self) -> Iterator[Finding]:
        """Check the last instant: the end of the data does not advance the clock."""
        for source in self.readers:
            self.check_fields(source)
        for rule in self.engine.rules:
            for source in rule.formula.sources:
                if self.skipped[source] and not self.readers[source].statistics.records:
                    rule.failure = rule.failure or RuleFailure(f"every record of {source.name!r} was skipped")
        yield from self.advance((self.latest_time or 0) + 1, is_last=True)

    def moment(self, time: int | None) -> datetime | None:
        return from_micros(time) if self.timed and time is not None else None
