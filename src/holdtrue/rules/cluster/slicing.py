"""From the rules' splits and the survey to slices."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from holdtrue.core import replace
from holdtrue.rules.cluster.packing import packed
from holdtrue.rules.cluster.slices import Share, Slice, Times
from holdtrue.rules.cluster.splits import halo_of, split_of
from holdtrue.rules.cluster.survey import Surveyed
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.options import Options
from holdtrue.rules.plan.keys import Key

_SLICE_SIZE = 512 << 20  # bytes: a slice takes a moment to plan, but should not take long to redo
_MOST_REREAD = 1.5  # more slices than workers are not worth reading the data more often than this

Lane = list[Slice]  # of the same rules, one after another in time


@dataclass(frozen=True)
class Slicer:
    rules: RuleSet
    options: Options
    sources: Mapping[Source, Surveyed]
    names: Mapping[str, Sequence[str]]
    times: Times
    workers: int

    def lanes(self) -> Iterator[Lane]:
        """Rules that are split alike share their slices, so that the data is parsed once for them all."""
        by_time: list[Formula] = []
        by_key: dict[frozenset[tuple[Source, str | None]], list[Formula]] = {}
        by_rule: list[Formula] = []
        for formula in self.rules.formulas:
            split = split_of(formula)
            if split.key is not None:
                by_key.setdefault(_dealt(formula, split.key), []).append(formula)
            else:
                (by_time if split.by == "time" else by_rule).append(formula)
        yield from self.by_rule(by_rule)  # first, for they take longest
        for dealt, formulas in by_key.items():
            whole, fields = self._whole(formulas), {source.name: field for source, field in dealt}
            yield from ([replace(whole, share=Share(fields, share))] for share in range(self.workers))
        if by_time:
            yield self._by_time(by_time)

    def by_rule(self, formulas: Sequence[Formula]) -> list[Lane]:
        return [[self._whole(formulas[first :: self.workers])] for first in range(min(self.workers, len(formulas)))]

    def _whole(self, formulas: Sequence[Formula]) -> Slice:
        rules = RuleSet(list(formulas), self.rules.sources)
        read = {
            source.name: of.between(-FOREVER, FOREVER) for source, of in self.sources.items() if rules.reads(source)
        }
        return Slice(packed(rules), self.options, read, self.names, self.times)

    def _by_time(self, formulas: Sequence[Formula]) -> Lane:
        whole, halo = self._whole(formulas), halo_of(*formulas)
        timed = {source.name: self.sources[source] for f in formulas for source in f.sources if source.timed}
        size, length = sum(surveyed.size for surveyed in timed.values()), halo.length

        def ends_of(rounds: int) -> list[tuple[int, int]]:
            return list(pairwise(_ends(list(timed.values()), rounds * self.workers)))

        def bytes_read(rounds: int) -> int:
            return sum(
                of.between(start - length, stop).size for start, stop in ends_of(rounds) for of in timed.values()
            )

        def slice_of(start: int, stop: int) -> Slice:
            since = -FOREVER if halo.counted else start - length
            needed = {name: surveyed.between(since, stop) for name, surveyed in timed.items()}
            return replace(whole, sources={**whole.sources, **needed}, start=start, stop=stop)

        rounds = size // (self.workers * _SLICE_SIZE) + 1
        while rounds > 1 and bytes_read(rounds) > _MOST_REREAD * size:
            rounds //= 2
        return [slice_of(start, stop) for start, stop in ends_of(rounds)]


def _dealt(formula: Formula, key: Key) -> frozenset[tuple[Source, str | None]]:
    timed = [source for source in formula.sources if source.timed]
    return frozenset((source, key.get(source)) for source in timed or formula.sources)


def _ends(sources: Sequence[Surveyed], count: int) -> list[int]:
    """The ends of up to `count` stretches of time with about as much data in each. Together they cover all time."""
    samples = [sample for of in sources for sample in zip(of.samples, of.stretches, strict=True)]
    if not samples:
        return [-FOREVER, FOREVER]
    times = np.concatenate([times for times, _ in samples])
    order = times.argsort()
    sizes = np.concatenate([np.full(len(times), stretch.part.size / len(times)) for times, stretch in samples])
    sizes = sizes[order].cumsum()
    cuts = times[order][sizes.searchsorted(sizes[-1] * np.arange(1, count) / count)]
    return [-FOREVER, *np.unique(cuts[cuts > times.min()]).tolist(), FOREVER]
