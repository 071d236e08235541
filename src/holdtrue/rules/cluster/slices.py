"""The second pass: `check_slice`, a pure function that any executor can run, and run again."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np

from holdtrue.core import Finding, Workers, replace
from holdtrue.rules.cluster.dealing import Parcel, batches_in
from holdtrue.rules.cluster.packing import unpacked
from holdtrue.rules.cluster.splits import halo_of
from holdtrue.rules.cluster.survey import Stretch, Surveyed
from holdtrue.rules.driver.checker import Checker
from holdtrue.rules.driver.tally import Tally
from holdtrue.rules.engine.engine import Engine
from holdtrue.rules.engine.state import State
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Window
from holdtrue.rules.options import Options
from holdtrue.tables import Batch, in_time_order

_FINDINGS_PER_PAGE = 2000


@dataclass(frozen=True)
class Share:
    """One share of the records of some sources, by the value of a field or else by row number."""

    fields: Mapping[str, str | None]
    number: int
    parcels: Sequence[Parcel] = ()  # its records, once they have been dealt out


@dataclass(frozen=True)
class Times:
    """The times of the whole run."""

    first_record: int | None
    last_record: int | None
    last_instant: int | None


@dataclass(frozen=True)
class Slice:
    """It owns the links of `rules` that are first seen from `start` up to, but not at, `stop`, in its share."""

    rules: bytes
    options: Options
    sources: Mapping[str, Surveyed]  # at least the stretches that it needs
    names: Mapping[str, Sequence[str]]  # the fields of the sources whose `columns` a rule reads
    times: Times
    start: int = -FOREVER
    stop: int = FOREVER
    share: Share | None = None


@dataclass(frozen=True)
class Checked:
    pages: list[bytes]  # the violations, in order
    unknown: list[Finding]
    tallies: dict[str, Tally]
    values: dict[tuple[str, str], set[str]]


def findings_on(page: bytes) -> list[Finding]:
    findings: list[Finding] = pickle.loads(zlib.decompress(page))
    return findings


def check_slice(work: Slice) -> Checked:
    with closing(Workers(work.options.jobs)) as workers:
        return _Replay(work, workers).checked()


def check_share(work: Slice, parcels: Sequence[Parcel]) -> Checked:
    assert work.share
    return check_slice(replace(work, share=replace(work.share, parcels=parcels)))


class _Replay:
    def __init__(self, work: Slice, workers: Workers) -> None:
        self._work, self._workers = work, workers
        self._rules = unpacked(work.rules)
        self._checker = Checker(self._rules, work.options, workers)
        self._sources = [source for source in self._rules.sources.values() if self._rules.reads(source)]
        assert isinstance(self._checker.engine, Engine)
        self._engine = self._checker.engine
        self._engine.skipped.records = {
            s: list(skipped) for s in self._sources if (skipped := work.sources[s.name].skipped)
        }
        for source in self._sources:
            self._checker.readers[source].statistics.kinds |= work.sources[source.name].kinds
        self._unknown: list[Finding] = []
        self._of_others = self._counts()  # what has been counted here, but belongs to other slices

    def checked(self) -> Checked:
        violations, pages = self._violations(), []
        while page := list(islice(violations, _FINDINGS_PER_PAGE)):
            pages.append(zlib.compress(pickle.dumps(page), 1))
        own = {name: tally - self._of_others[name] for name, tally in self._tallies().items()}
        return Checked(pages, self._unknown, own, self._checker.values)

    def _tallies(self) -> dict[str, Tally]:
        return {formula.name: tally for formula, tally in self._checker.tallies().items()}

    def _counts(self) -> dict[str, Tally]:
        tallies = self._tallies().items()
        return {name: replace(t, met=tuple(replace(met, is_counted=0) for met in t.met)) for name, t in tallies}

    def _violations(self) -> Iterator[Finding]:
        for finding in self._findings():
            if finding.kind == "violation":
                yield finding
            else:
                self._unknown.append(finding)

    def _findings(self) -> Iterator[Finding]:
        work, checker, times = self._work, self._checker, self._work.times
        since, checker.first_instant = -FOREVER, times.first_record
        if work.start > -FOREVER and times.first_record is not None:
            halo = halo_of(*self._rules.formulas)
            begin = max(halo.start(work.start, self._oldest), times.first_record)
            since = halo.since(begin, self._oldest)
            checker.resume(begin, {})
        with ExitStack() as stack:
            feeds = {source: stack.enter_context(closing(self._batches(source, since))) for source in self._sources}
            timed = {source: _Feed(batches) for source, batches in feeds.items() if source.timed}
            self._add_derived()
            # Every slice has the reference data that is not dealt out, and the first counts it.
            self._add_reference(feeds, dealt=False)
            if work.start > -FOREVER:
                yield from self._replay(timed, work.start, mute=True)
            if work.start > -FOREVER or (work.share and work.share.number):
                self._of_others = self._counts()
            self._add_reference(feeds, dealt=True)
            yield from self._replay(timed, work.stop)
        if work.stop == FOREVER:
            checker.latest_time = times.last_instant
            yield from checker.violations(checker.links((times.last_instant or 0) + 1, is_last=True))
            yield from checker.failures()

    def _replay(self, feeds: Mapping[Source, _Feed], stop: int, *, mute: bool = False) -> Iterator[Finding]:
        """Take the records before `stop`, and check the instants before it or the last record."""
        last = self._work.times.last_record
        limit = self._work.options.limit
        for rule in self._checker.engine.rules:
            rule.shown = limit if mute and limit is not None else 0
        reached = dict.fromkeys(feeds, -FOREVER)
        while reached:
            behind = min(reached, key=reached.__getitem__)
            yield from self._advance(reached[behind], mute)
            if batch := feeds[behind].next_before(stop):
                assert batch.times is not None
                self._checker.take_in(behind, batch)
                reached[behind] = int(batch.times[-1])
            else:
                del reached[behind]
        if last is not None:
            yield from self._advance(min(stop, last), mute)

    def _advance(self, horizon: int, mute: bool) -> Iterator[Finding]:
        findings = self._checker.advance(horizon)
        return (finding for finding in findings if finding.kind != "violation") if mute else findings

    def _add_derived(self) -> None:
        for source in self._sources:
            self._checker.readers[source].statistics.names |= dict.fromkeys(self._work.names.get(source.name, ()))
            for batch in self._batches(source, -FOREVER) if self._rules.uses_whole(source) else ():
                self._checker.take_in(source.whole(), batch)

    def _add_reference(self, feeds: Mapping[Source, Iterator[Batch]], *, dealt: bool) -> None:
        shared_out = self._work.share.fields if self._work.share else {}
        for source, batches in feeds.items():
            if not source.timed and (source.name in shared_out) is dealt:
                for batch in batches:
                    self._checker.take_in(source, batch)
                self._engine.state.complete(source)

    def _batches(self, source: Source, since: int) -> Generator[Batch, None, None]:
        """The source's rows in this slice and its halo, in order of time."""
        surveyed = self._work.sources[source.name]
        if not source.timed:
            yield from self._read(source, surveyed.stretches, -FOREVER, FOREVER)
            return
        stretches = surveyed.between(since, self._work.stop).stretches
        batches = self._read(source, stretches, since, self._work.stop)
        in_order = all(s.in_order for s in stretches) and all(a.latest <= b.earliest for a, b in pairwise(stretches))
        with closing(batches):
            yield from batches if in_order else in_time_order(batches)

    def _read(
        self, source: Source, stretches: Sequence[Stretch], since: int, stop: int
    ) -> Generator[Batch, None, None]:
        """The batches come in the order of the files."""
        if (share := self._work.share) and source.name in share.fields:
            yield from batches_in(share.parcels, source.name)
            return
        surveyed = replace(self._work.sources[source.name], stretches=list(stretches))
        with closing(surveyed.batches(source.name, self._workers)) as batches:
            for batch in batches:
                if batch.times is None or (wanted := (since <= batch.times) & (batch.times < stop)).all():
                    yield batch
                elif len(kept := np.flatnonzero(wanted)):
                    yield batch.only(kept)

    def _oldest(self, window: Window, instant: int) -> int:
        """Read back from `instant`, until no earlier part can hold one of the window's `last` rows."""
        last = window.extent.last
        assert last
        source, found = window.source, np.empty(0, np.int64)
        state = State((), self._work.options.compile, self._workers)
        admitted = state.inbox(source).admitted(window)
        earlier = self._work.sources[source.name].between(-FOREVER, instant + 1).stretches
        for stretch in sorted(earlier, key=lambda stretch: -stretch.latest):
            if len(found) == last and stretch.latest <= found[0]:
                break
            for batch in self._read(source, [stretch], -FOREVER, instant + 1):
                state.add(source, batch)
                assert batch.times is not None
                found = np.sort(np.concatenate([found, batch.times[admitted.indices()]]))[-last:]
        return int(found[0]) if len(found) == last else -FOREVER


class _Feed:
    """Batches in order of time, cut where the halo ends."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        self._put_back: list[Batch] = []

    def next_before(self, stop: int) -> Batch | None:
        batch = self._put_back.pop() if self._put_back else next(self._batches, None)
        if batch is None or batch.times is None or batch.times[-1] < stop:
            return batch
        if not (count := int(batch.times.searchsorted(stop))):
            self._put_back.append(batch)
            return None
        self._put_back.append(replace(batch.take(np.arange(count, len(batch))), chunks=()))
        return batch.take(np.arange(count))
