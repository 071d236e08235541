"""All of a session but its records and links, as one stored value."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping

import msgspec
import numpy as np

from holdtrue.core import Finding
from holdtrue.rules.kernels.gaps import RuleFailure
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.loading import RuleSet
from holdtrue.rules.live.counts import Counts, forget_read, forget_replayed
from holdtrue.rules.live.identity import meaning
from holdtrue.rules.live.lanes import Lane
from holdtrue.rules.live.ordering import Orderer
from holdtrue.rules.live.records import Records, joined
from holdtrue.rules.live.reported import LinkKey
from holdtrue.rules.live.session import LiveCheck
from holdtrue.tables import Aside, Cause, Kind, Losses


class Purpose(msgspec.Struct):
    """What a state was kept for."""

    rules: dict[str, str]
    sources: dict[str, str]
    feeds: list[str]

    @classmethod
    def of(cls, rules: RuleSet, feeds: Collection[str]) -> Purpose:
        sources = {name: _declaration(source) for name, source in rules.sources.items()}
        return cls({formula.name: meaning(formula) for formula in rules.formulas}, sources, sorted(feeds))

    def changed_rules(self, new: Purpose) -> list[str]:
        return [name for name, meaning in self.rules.items() if new.rules.get(name) != meaning]

    def changes_to(self, new: Purpose) -> Iterator[tuple[str, ...]]:
        """Each is a headline, and lines of detail."""
        yield from _changes("rule", self.rules, new.rules)
        yield from _changes("source", self.sources, new.sources)
        yield from _changes("feed", dict.fromkeys(self.feeds, ""), dict.fromkeys(new.feeds, ""))


def _declaration(source: Source) -> str:
    schema = source.schema
    types = ", ".join(f"{name}: {kind.value}" for name, kind in sorted(schema.types.items()) if name != schema.time)
    return f"time={schema.time}, tz={schema.clock.zone}, unit={schema.clock.unit}, types={{{types}}}"


def _changes(noun: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, ...]]:
    for name in {**old, **new}:
        if name not in old or name not in new:
            yield (f"{noun} {name!r} is {'new' if name in new else 'gone'}",)
        elif old[name] != new[name]:
            yield f"{noun} {name!r} has changed", f"  was: {old[name]}", f"  now: {new[name]}"


class _Lane(msgspec.Struct):
    latest: int | None
    latest_at: int
    outliers: list[tuple[str, int]] = msgspec.field(name="doubted")  # sources and rows


def _places(records: Records | None) -> list[tuple[str, int]]:
    return [(records.source, row) for row in records.rows.tolist()] if records else []


class Checkpoint(msgspec.Struct):
    horizon: int | None
    idle_clock: int | None
    rows: dict[str, int]
    lanes: dict[str, _Lane]
    json_kinds: dict[str, dict[str, Kind]]
    csv_kinds: dict[str, dict[str, Kind]]
    styles: dict[str, list[tuple[str, str, str | None]]]  # each column and option, with what was settled
    counts: Counts
    aside: dict[str, dict[Cause, int]]
    losses: dict[str, Losses] = {}
    lateness_needed: dict[str, int] = {}
    floor: int | None = None
    returns: list[tuple[LinkKey, int]] = []
    written_in: int = 1  # the format. An upgraded state keeps its checkpoint until a run has resumed from it

    @classmethod
    def of(cls, session: LiveCheck, aside: Aside) -> Checkpoint:
        readers = {source: reader for source, reader in session.stage.checker.readers.items() if source.timed}
        lanes = {
            name: _Lane(lane.latest, lane.latest_at, _places(lane.outliers))
            for name, lane in session.orderer.lanes.items()
        }
        return cls(
            session.orderer.horizon,
            session.orderer.idle_clock,
            dict(session.rows),
            lanes,
            {source.name: session.kinds[source] for source in readers},
            {source.name: reader.inference.kinds for source, reader in readers.items()},
            {s.name: [(*key, style) for key, style in r.inference.styles.settled.items()] for s, r in readers.items()},
            Counts.of(session.stage),
            {source: dict(counts) for source, counts in aside.counts.items()},
            aside.losses,
            aside.lateness_needed,
            session.orderer.floor,
            list(session.engines.reported.returns_since(session.orderer.floor or 0).items()),
            written_in=2,
        )

    def restore(
        self, session: LiveCheck, aside: Aside, records: Iterable[Records], reported: set[LinkKey]
    ) -> list[Finding]:
        """Return what the rules find at the last instant that they had not found before."""
        for source, reader in session.stage.checker.readers.items():
            session.kinds[source] |= self.json_kinds.get(source.name, {})
            reader.inference.kinds |= self.csv_kinds.get(source.name, {})
            reader.inference.styles.settled |= {(name, o): style for name, o, style in self.styles.get(source.name, ())}
        for name, counts in self.aside.items():
            aside.counts[name].update(counts)
        aside.losses |= self.losses
        aside.lateness_needed |= self.lateness_needed
        session.rows.update(self.rows)
        session.orderer.idle_clock = self.idle_clock
        stage, findings = session.stage, list[Finding]()
        session.engines.reported.links, session.engines.reported.returns = reported, dict(self.returns)
        stage.decided_before = self.counts.decided_before
        for rule in stage.engine.rules:
            if (saved := self.counts.rules.get(rule.formula.name)) and saved.failure:
                rule.failure = RuleFailure(saved.failure)
        session.engines.reported.copies_share_a_link = self.written_in == 1
        stage.checker.count_unknown_as_reported()
        self._restore_lanes(session.orderer, records)  # only now, since a record need not suit a rule that has failed
        if self.horizon is not None:
            session.orderer.close_before(self.horizon)
            if self.counts.first_instant is not None:
                findings = session.resume(self.horizon, self.counts.first_instant)
            session.orderer.floor = self.horizon if self.floor is None else self.floor
        forget_replayed(stage, findings)
        forget_read(stage)
        self.counts.add_to(stage)
        return findings

    def _restore_lanes(self, orderer: Orderer, records: Iterable[Records]) -> None:
        outliers: dict[str, list[Records]] = {name: [] for name, lane in self.lanes.items() if lane.outliers}
        for others in records:
            for name, found in outliers.items():
                rows = [row for source, row in self.lanes[name].outliers if source == others.source]
                if (is_outlier := np.isin(others.rows, rows)).any():
                    found.append(others.where(is_outlier))
                    others = others.where(~is_outlier)
            orderer.waiting.add(others)
        for name, lane in self.lanes.items():
            orderer.lanes[name] = Lane(
                lane.latest, lane.latest_at, joined(outliers[name]) if outliers.get(name) else None
            )
