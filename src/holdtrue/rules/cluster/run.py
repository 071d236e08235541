"""The driver. It reads no data: it hands out the work, and puts the slices' findings in order."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any

from holdtrue.core import Finding, Workers, replace
from holdtrue.rules.cluster.dealing import deals, dealt
from holdtrue.rules.cluster.packing import packed
from holdtrue.rules.cluster.pool import Pool
from holdtrue.rules.cluster.reading import Reading, settled_mode
from holdtrue.rules.cluster.slices import Checked, Slice, Times, check_share, check_slice, findings_on
from holdtrue.rules.cluster.slicing import Lane, Slicer
from holdtrue.rules.cluster.survey import Stretch, Survey, Surveyed
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.driver.run import clock_warnings, data_by_source, unknown_last, writing_to
from holdtrue.rules.driver.summary import conclusion
from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.engine.state import LARGE_INPUT
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.options import Options, instant
from holdtrue.tables import shared_files


@dataclass
class _Gathered:
    """What the slices of one lane found. The violations wait on disk."""

    pages: list[tuple[int, int]] = field(default_factory=list)  # where each starts, and its size
    unknown: list[Finding] = field(default_factory=list)
    tallies: dict[str, list[Tally]] = field(default_factory=dict)  # of the rules whose findings count


class ClusterRun:
    """Like `Run`, for paths and URLs. `on_note` hears of whatever keeps the work from being shared as planned."""

    def __init__(
        self,
        rules: RuleSet,
        data: Mapping[str | None, Sequence[str]],
        options: Options,
        *,
        until: str | datetime | None = None,
        on_progress: Callable[[int, int, int], None] = lambda *_: None,
        on_note: Callable[[str], None] = lambda _: None,
        skipped_lines: IO[bytes] | None = None,
    ) -> None:
        self._rules, self._options = rules, options
        self._files = {
            source: shared_files(names, source.schema.clock) for source, names in data_by_source(rules, data).items()
        }
        self._until = None if until is None else instant(until, rules.clock)
        self._on_progress, self._on_note = on_progress, on_note
        # It gets no records. It keeps the counts, and words the errors and the summary as for one process.
        self._checker = Checker(rules, options, Workers(1), on_skip=writing_to(skipped_lines))
        packed(rules)  # if that fails, let it fail before the files are read

    def findings(self, pool: Pool) -> Generator[Finding, None, None]:
        """The violations, then the unknown rules, and last the summary."""
        checker = self._checker
        sources = {source: self._survey(source, pool) for source in sorted(self._files, key=lambda s: s.timed)}
        checker.check_fitness(checker.readers)
        fit = replace(self._rules, formulas=[each for each in self._rules.formulas if each.name not in checker.unfit])
        times = self._set_clock([s for source, found in sources.items() if source.timed for s in found.stretches])
        names = {
            s.name: list(r.statistics.names)
            for s, r in checker.readers.items()
            if any(d.role == "columns" for d in s.derived)
        }
        # A halo alone is often too small to be compiled, although the slice after it will be.
        read = sum(checker.readers[source].statistics.records for source in sources if self._rules.reads(source))
        options = replace(self._options, compile=settled_mode(self._options.compile, large=read >= LARGE_INPUT))
        slicer = Slicer(fit, options, sources, names, times, pool.size)
        with TemporaryFile() as held:
            lanes = self._checked(slicer, pool, held)
            tallies = checker.tallies() | {formula: _added_up(formula, lanes) for formula in fit.formulas}
            violations = self._limited(heapq.merge(*(_violations(lane, held) for lane in lanes), key=self._order()))
            yield from _graded(violations, tallies)
        unknown = [finding for lane in lanes for finding in lane.unknown if finding.subjects[0] in lane.tallies]
        warnings = clock_warnings(self._rules, self._files, times.last_record, self._until)
        yield from unknown_last([*checker.failures(), *unknown, *conclusion(checker, warnings, tallies)], self._rules)

    def _survey(self, source: Source, pool: Pool) -> Surveyed:
        options, reader = self._options, self._checker.readers[source]
        reading = Reading(source.schema, reader.asked, self._files[source], options.jobs, options.on_error == "stop")
        on_bad = partial(self._checker.on_bad, source)
        return Survey(reading, pool, reader.statistics, on_bad, self._on_note, self._on_progress).run()

    def _set_clock(self, stretches: Sequence[Stretch]) -> Times:
        checker = self._checker
        checker.first_instant = min((stretch.earliest for stretch in stretches), default=None)
        last_record = checker.latest_time = max((stretch.latest for stretch in stretches), default=None)
        if self._until is not None:
            checker.move_clock(self._until)
        if stretches or not checker.timed:
            checker.horizon = (checker.latest_time or 0) + 1
        return Times(checker.first_instant, last_record, checker.latest_time)

    def _checked(self, slicer: Slicer, pool: Pool, held: IO[bytes]) -> list[_Gathered]:
        """A slice may call a function where one process would not, so only an unsplit run says where a rule fails."""
        lanes = list(slicer.lanes())
        gathered = self._gather(lanes, pool, held)
        split = [found for lane, found in zip(lanes, gathered, strict=True) if len(lane) > 1 or lane[0].share]
        failed = {name for lane in split for name, parts in lane.tallies.items() if any(map(_is_in_doubt, parts))}
        again = [formula for formula in self._rules.formulas if formula.name in failed]
        if again:
            names = ", ".join(formula.name for formula in again)
            self._on_note(f"checking again unsplit, since a slice could not decide: {names}")
        for lane in split:
            lane.tallies = {name: parts for name, parts in lane.tallies.items() if name not in failed}
        return gathered + self._gather(slicer.by_rule(again), pool, held)

    def _gather(self, lanes: Sequence[Lane], pool: Pool, held: IO[bytes]) -> list[_Gathered]:
        gathered = [_Gathered() for _ in lanes]
        owned = [(found, work) for lane, found in zip(lanes, gathered, strict=True) for work in lane]
        owned.sort(key=lambda pair: pair[1].share is not None)
        owners = [found for found, _ in owned]
        records = sum(reader.statistics.records for reader in self._checker.readers.values())
        with closing(_checked_on(pool, [work for _, work in owned])) as results:
            for done, (lane, checked) in enumerate(zip(owners, results, strict=True), 1):
                lane.pages += [(held.tell(), held.write(page)) for page in checked.pages]
                lane.unknown += checked.unknown
                for place, values in checked.values.items():
                    self._checker.values.setdefault(place, set()).update(values)
                for name, tally in checked.tallies.items():
                    lane.tallies.setdefault(name, []).append(tally)
                self._on_progress(done, len(owners), records)
        return gathered

    def _order(self) -> Callable[[Finding], Any]:
        ranks = {formula.name: rank for rank, formula in enumerate(self._rules.formulas)}

        def place(violation: Finding) -> Any:
            evidence = violation.evidence
            rows = [(name, binding["row"]) for name, binding in evidence["bindings"].items()]
            return evidence["time"] or 0, ranks[violation.subjects[0]], rows

        return place

    def _limited(self, violations: Iterable[Finding]) -> Iterator[Finding]:
        limit, shown = self._options.limit, Counter[str]()
        for violation in violations:
            shown[violation.subjects[0]] += 1
            if limit is None or shown[violation.subjects[0]] <= limit:
                yield violation


def _checked_on(pool: Pool, slices: Sequence[Slice]) -> Generator[Checked, None, None]:
    """The slices that are shares come last, and those of one key together."""
    runs = [pool.map(check_slice, [work for work in slices if not work.share])]
    shares = [work for work in slices if work.share]
    for first in range(0, len(shares), pool.size):
        group = shares[first : first + pool.size]
        assert group[0].share
        tasks = deals(group[0].sources, group[0].share.fields, pool.size)
        runs.append(pool.shuffled(dealt, tasks, [partial(check_share, work) for work in group]))
    for results in runs:
        yield from results


def _is_in_doubt(tally: Tally) -> bool:
    return tally.failed or tally.is_never_decided


def _graded(violations: Iterable[Finding], tallies: Mapping[Formula, Tally]) -> Iterator[Finding]:
    """Only all the slices together show whether a rule has stayed within what it tolerates."""
    marks = {f.name: t.is_tolerated(f) for f, t in tallies.items() if f.options.tolerate is not None}
    for violation in violations:
        if (is_tolerated := marks.get(violation.subjects[0])) is not None:
            evidence = {key: value for key, value in violation.evidence.items() if key != "tolerated"}
            violation = replace(violation, evidence=evidence | ({"tolerated": True} if is_tolerated else {}))
        yield violation


def _violations(lane: _Gathered, held: IO[bytes]) -> Iterator[Finding]:
    for start, size in lane.pages:
        held.seek(start)
        yield from (found for found in findings_on(held.read(size)) if found.subjects[0] in lane.tallies)


def _added_up(formula: Formula, lanes: Sequence[_Gathered]) -> Tally:
    first, *others = (tally for lane in lanes for tally in lane.tallies.get(formula.name, ()))
    return sum(others, first)
