"""Checking files and frames from start to end.

Most files are in time order, and their first rows show their types. So a run streams, and holds its links
back as columns. If a later row proves either guess wrong, it reads on to learn the truth, and starts again.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Container, Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import datetime
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, Any, TypeAlias, TypeVar

from msgspec import Struct, field

from holdtrue.core import Finding, Found, UsageError, Workers, name_hint, one_by_one, replace
from holdtrue.expr import show_time
from holdtrue.rules.driver.checker import Checker, MakeFinder, link_finder
from holdtrue.rules.driver.pages import pages
from holdtrue.rules.driver.summary import conclusion
from holdtrue.rules.engine.results import Link, Violations
from holdtrue.rules.findings.split import Split, refuse_unchecked
from holdtrue.rules.findings.suspects import Suspects
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.language.text_misuse import tested_fields
from holdtrue.rules.options import Options, instant
from holdtrue.tables import Batch, Input, Kind, Reader, from_micros, in_time_order, inputs_of, is_database

OnSkip: TypeAlias = Callable[[Source, bytes], object]
_Found = TypeVar("_Found", bound=Found)

_SHUFFLED = 0.01  # of the rows in the first batch
_HELD_IN_MEMORY = 8 << 20  # bytes


def source_named(name: str | None, rules: RuleSet) -> Source:
    """Data without a name belongs to the only source."""
    if name is None and len(rules.sources) != 1:
        names = ", ".join(f"{name}=..." for name in rules.sources)
        raise UsageError(
            f"the rules declare {len(rules.sources)} sources, so say which the data is for", hint=names or None
        )
    if name is not None and name not in rules.sources:
        raise UsageError(f"there is no source {name!r}", hint=name_hint(name, rules.sources, "sources"))
    return next(iter(rules.sources.values())) if name is None else rules.sources[name]


def data_by_source(rules: RuleSet, data: Any) -> dict[Source, Any]:
    """The data of each source, in the order in which they were declared."""
    named = data if isinstance(data, Mapping) else {None: data}
    bare = named.get(None)
    if is_database(bare[0] if isinstance(bare, list) and len(bare) == 1 else bare):  # it serves all the others
        served = {name: bare for name, source in rules.sources.items() if rules.reads(source) or source.timed}
        named = served | {name: part for name, part in named.items() if name is not None}
    given = {source_named(name, rules): part for name, part in named.items()}
    for source in rules.sources.values():
        if source not in given and rules.reads(source):
            raise UsageError(f"source {source.name!r} has no data", source.location, f"give it as {source.name}=FILE")
    parts = (part for group in given.values() for part in (group if isinstance(group, list | tuple) else [group]))
    if sum(isinstance(part, str) and part == "-" for part in parts) > 1:
        raise UsageError("standard input can be given only once")
    return {source: given[source] for source in rules.sources.values() if source in given}


def inputs_by_source(rules: RuleSet, data: Any) -> dict[Source, list[Input]]:
    return {
        source: inputs_of(given, source.name, source.schema.clock)
        for source, given in data_by_source(rules, data).items()
    }


def clock_warnings(rules: RuleSet, given: Collection[Source], last_record: int | None, until: int | None) -> list[str]:
    absent = (source for source in rules.sources.values() if source.timed and source not in given)
    warnings = [f"source {source.name!r} has no data, so its records did not move the clock" for source in absent]
    if until is not None and last_record is not None and until < last_record:
        warnings.append(f"the records go on after {show_time(from_micros(until))}, and all were checked")
    return warnings


class _Knowledge(Struct):
    """What a survey of the files has shown."""

    surveyed: bool = False
    readers: dict[Source, Reader] = field(default_factory=dict)
    unsorted: set[Source] = field(default_factory=set)


class _Feed:
    def __init__(self, source: Source, inputs: list[Input], reader: Reader, workers: Workers, unsorted: bool) -> None:
        self.source, self._reader, self._workers = source, reader, workers
        self.rereadable = all(part.rereadable for part in inputs)
        self.fields_are_known = len(inputs) == 1
        self._batches = reader.batches(inputs, workers, once=not self.rereadable)
        self._ordered: Iterator[Batch] = in_time_order(self._batches, workers) if unsorted else self._batches
        self._may_sort = self.rereadable and not unsorted
        self.latest: int | None = None
        self.in_order = True
        self.empty: set[str] = set()  # the fields that have had no value yet

    def next(self) -> Batch | None:
        batch = next(self._ordered, None)
        if batch is None or batch.times is None:
            return batch
        times = batch.times
        may_sort, self._may_sort = self._may_sort, False
        if (falls := times[1:] < times[:-1]).any():
            if may_sort and falls.mean() > _SHUFFLED:  # the later batches will hardly follow this one
                self._ordered = in_time_order(chain([batch], self._batches), self._workers)
                return self.next()
            # Disorder within one batch costs only a sort. The reader refuses a pipe's later stragglers.
            batch = batch.take(times.argsort(kind="stable"))
        assert batch.times is not None
        self.in_order &= self.latest is None or self.latest <= batch.times[0]
        self.latest = int(batch.times[-1])
        self._reader.earliest_allowed = None if self.rereadable else self.latest
        return batch

    @property
    def surprising(self) -> bool:
        return self._reader.inference.revised or not self.in_order

    def all_at_once(self) -> list[Batch]:
        """Read all the rows now, in order, and give them out again as they are asked for."""
        batches = list(in_time_order(self._batches, self._workers))
        self._ordered, self._may_sort = iter(batches), False
        return batches

    def close(self) -> None:
        self._batches.close()


class _StartAgain(Exception):
    pass


class Run:
    """`on_progress` gets the bytes read, their total (zero if unknown) and the records read."""

    def __init__(
        self,
        rules: RuleSet,
        data: Any,
        options: Options,
        *,
        until: str | datetime | None = None,
        on_progress: Callable[[int, int, int], None] = lambda *_: None,
        skipped_lines: IO[bytes] | None = None,
        finder: MakeFinder = link_finder,
        to_split: Collection[str] = (),
    ) -> None:
        self._rules, self._options, self._finder = rules, options, finder
        self._inputs = inputs_by_source(rules, data)
        self._on_progress, self._skipped_lines = on_progress, skipped_lines
        self._until = None if until is None else instant(until, rules.clock)
        self._known = _Knowledge()
        self._to_split = [source_named(name, rules) for name in to_split]
        self._warnings: list[str] = []

    def findings(self) -> Generator[Finding, None, None]:
        """The violations, the unknown rules, and last the summary."""
        with closing(self.pages()) as found:
            yield from one_by_one(found)

    def split(self, name: str | None, summary: Finding) -> Split:
        """After the run, for a source that was named in `to_split`."""
        source = source_named(name, self._rules)
        refuse_unchecked(source, self._rules, summary)
        reader = self._readers[source]
        return Split.of(source, self._suspects, list(reader.statistics.names), reader.numbered)

    def pages(self, *, lazily: bool = False) -> Generator[Found, None, None]:
        """The same as `findings`, but many violations come as pages. If `lazily`, those are made when they are used."""
        with closing(Workers(self._options.jobs)) as workers:
            makers = None if lazily else workers
            if all(part.rereadable for parts in self._inputs.values() for part in parts):
                checker, steps = self._of_files(workers)
                found = pages(checker, steps, makers)
                ending = chain(checker.failures(), self._conclusion(checker, workers))
                yield from unknown_last(chain(found, ending), self._rules)
                return
            # A pipe cannot start again, so the files beside it are surveyed first.
            self._survey(*self._open(workers, writing_to(None)))
            checker, feeds = self._open(workers, writing_to(self._skipped_lines))
            for links in self._pass(checker, feeds):
                yield from pages(checker, [links], makers)
                yield from checker.failures()
            yield from self._conclusion(checker, workers)

    def _of_files(self, workers: Workers) -> tuple[Checker, list[Iterable[Link]]]:
        """All that is still to do is to look the records of the links up."""
        while True:
            with suppress(_StartAgain), self._skipped_by_source() as on_skip:
                checker, feeds = self._open(workers, on_skip)
                steps = [
                    links if isinstance(links, Violations) else list(links) for links in self._pass(checker, feeds)
                ]
                for rule in (rule for rule in checker.engine.rules if rule.formula.name in checker.unfit):
                    rule.violations = 0  # only the last record could show that it has read a field that none has
                return checker, [_without(links, checker.unfit) for links in steps]

    def _conclusion(self, checker: Checker, workers: Workers) -> Iterator[Finding]:
        *unknown, summary = conclusion(checker, self._warnings)
        if suspects := self._suspects.evidence(checker.reasons, workers):
            summary = replace(summary, evidence={**summary.evidence, "suspects": suspects})
        yield from (*unknown, summary)

    @contextmanager
    def _skipped_by_source(self) -> Iterator[OnSkip]:
        """They are written at the end, reference data first, so that the size of the batches does not mix them."""
        if self._skipped_lines is None:
            yield writing_to(None)
            return
        with ExitStack() as stack:
            sources = sorted(self._inputs, key=lambda source: source.timed)
            held = {source: stack.enter_context(SpooledTemporaryFile(_HELD_IN_MEMORY)) for source in sources}
            yield lambda source, text: held[source].write(text)
            for lines in held.values():
                lines.seek(0)
                self._skipped_lines.writelines(lines)

    def _open(self, workers: Workers, on_skip: OnSkip) -> tuple[Checker, list[_Feed]]:
        checker = Checker(
            self._rules,
            self._options,
            workers,
            surveyed=self._known.readers,
            on_skip=on_skip,
            finder=self._finder,
            to_split=self._to_split,
        )
        self._suspects, self._readers = Suspects(checker.engine.rules, self._to_split), checker.readers
        return checker, [
            _Feed(source, inputs, checker.readers[source], workers, source in self._known.unsorted)
            for source, inputs in self._inputs.items()
        ]

    def _survey(self, checker: Checker, feeds: list[_Feed]) -> None:
        for feed in feeds:
            if feed.rereadable:
                while feed.next():
                    self._report_progress(checker)
                self._known.readers[feed.source] = checker.readers[feed.source]
                self._known.unsorted |= set() if feed.in_order else {feed.source}
        self._known.surveyed = True

    def _pass(self, checker: Checker, feeds: list[_Feed]) -> Iterator[Iterable[Link]]:
        try:
            for feed in feeds:
                while not feed.source.timed and self._read(feed, checker, feeds):
                    pass
                if self._rules.uses_whole(feed.source):
                    batches = feed.all_at_once()
                    self._vet(feed, checker, feeds)
                    for batch in batches:
                        checker.add(feed.source.whole(), batch)
            unfinished = [feed for feed in feeds if feed.source.timed and self._read(feed, checker, feeds)]
            while unfinished:
                behind = min(unfinished, key=lambda feed: feed.latest or 0)
                yield checker.links(behind.latest or 0)
                if not self._read(behind, checker, feeds):
                    unfinished.remove(behind)
        finally:
            for feed in feeds:
                feed.close()
        self._warnings = clock_warnings(self._rules, self._inputs, checker.latest_time, self._until)
        if self._until is not None:
            checker.move_clock(self._until)
        yield checker.last_links()

    def _read(self, feed: _Feed, checker: Checker, feeds: list[_Feed]) -> bool:
        batch = feed.next()
        if batch is None:
            return False
        self._vet(feed, checker, feeds)
        checker.add(feed.source, batch, when_due=True)
        self._suspects.keep(feed.source, batch)
        self._report_progress(checker)
        return True

    def _vet(self, feed: _Feed, checker: Checker, feeds: list[_Feed]) -> None:
        """Start again, unless what has been read so far was read as the whole file will be."""
        complete = [
            each.source for each in feeds if each.fields_are_known and checker.readers[each.source].statistics.headers
        ]
        if self._known.surveyed and feed.surprising:
            raise UsageError(f"the data of {feed.source.name!r} changed while it was being read")
        may_pass = checker.misfits().keys() - checker.unfit.keys()  # a later row may still change a type
        if not self._known.surveyed and (feed.surprising or may_pass or self._has_new_text(feed, checker)):
            self._survey(checker, feeds)
            raise _StartAgain
        checker.check_fitness(complete)

    def _has_new_text(self, feed: _Feed, checker: Checker) -> bool:
        """A missing value is the empty string in a column of text, also in the rows before its first text."""
        kinds = checker.readers[feed.source].statistics.kinds
        was_empty, feed.empty = feed.empty, {name for name, kind in kinds.items() if kind is Kind.EMPTY}
        tested = (
            (field.name for formula in self._rules.formulas for field in tested_fields(formula)) if was_empty else ()
        )
        return any(name in was_empty and kinds[name] is Kind.TEXT for name in tested)

    def _report_progress(self, checker: Checker) -> None:
        parts = [part for inputs in self._inputs.values() for part in inputs]
        total = sum(part.size for part in parts) if all(part.size for part in parts) else 0
        self._on_progress(
            sum(part.position for part in parts), total, sum(r.statistics.records for r in checker.readers.values())
        )


def _without(links: Iterable[Link], rules: Container[str]) -> Iterable[Link]:
    if isinstance(links, Violations):
        return Violations([part for part in links.parts if part[0].rule.formula.name not in rules])
    return [link for link in links if link.rule.formula.name not in rules]


def unknown_last(findings: Iterable[_Found], rules: RuleSet) -> Iterator[_Found | Finding]:
    """Just before the summary, as declared. Otherwise the size of the batches would decide their place."""
    unknown: dict[str, Finding] = {}
    for finding in findings:
        if isinstance(finding, Finding) and finding.kind == "unknown":
            unknown[finding.subjects[0]] = finding
            continue
        if isinstance(finding, Finding) and finding.kind == "summary":
            yield from (unknown[formula.name] for formula in rules.formulas if formula.name in unknown)
        yield finding


def writing_to(skipped_lines: IO[bytes] | None) -> OnSkip:
    return lambda _, text: skipped_lines and skipped_lines.write(text)
