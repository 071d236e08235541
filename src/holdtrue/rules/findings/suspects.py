"""What a run of files knows of its suspects, and how the summary shows them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from holdtrue.core import Workers
from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.results import RuleState
from holdtrue.rules.engine.rule_run import RuleRun
from holdtrue.rules.findings.cover import Cover, names_records
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.tables import ABSENT, Array, Batch, Chunk, Row, field_of, is_among

_MOST_LISTED = 5
_MOST_IN_MEMORY = 200_000  # rows of a timed source that cannot be read again; a later suspect shows only its number
_MOST_BLOCKS_READ = 3  # for the partners of one suspect


class _Listed(NamedTuple):
    at: int  # its place in its cover
    source: Source
    number: int
    partners: list[int]


class Suspects:
    """The sources that are to be split keep all their records, and have suspects also by rules about one record."""

    def __init__(self, rules: Iterable[RuleState], to_split: Collection[Source]) -> None:
        self.covers: dict[RuleState, Cover] = {}
        self.chunks: dict[Source, list[Chunk]] = {source: [] for source in to_split}
        self._to_split, self._in_memory = to_split, Counter[Source]()
        for rule in (rule for rule in rules if isinstance(rule, RuleRun)):
            widths = (sum(map(names_records, run.stores)) for run in rule.branches)
            if max(widths, default=0) > 1 or any(source in to_split for source in rule.formula.sources):
                self.covers[rule] = Cover(rule.formula)
                rule.on_links = self.covers[rule].add
                self.chunks |= {source: [] for source in rule.formula.sources}

    def keep(self, source: Source, batch: Batch) -> None:
        for chunk in batch.chunks if source in self.chunks else ():
            is_free = chunk.is_deferred or not source.timed or source in self._to_split
            if is_free or self._in_memory[source] < _MOST_IN_MEMORY:
                self.chunks[source].append(chunk)
                self._in_memory[source] += 0 if is_free else len(chunk.row_numbers)

    def of_violated_rules(self) -> Iterator[tuple[RuleState, Cover]]:
        for rule, cover in self.covers.items():
            if rule.violations:
                cover.settle()
                yield rule, cover

    def evidence(self, reasons: Callable[[Formula], Reasons], workers: Workers) -> list[dict[str, Any]]:
        """An entry for each rule whose suspects are at most half as many as its violations."""
        listed = {
            rule: [self._listed(cover, at) for at in np.argsort(-cover.counts, kind="stable")[:_MOST_LISTED].tolist()]
            for rule, cover in self.of_violated_rules()
            if 0 < 2 * len(cover.ids) <= rule.violations
        }
        rows = self._fetched([each for suspects in listed.values() for each in suspects], workers)
        return [
            {
                "rule": rule.formula.name,
                "violations": rule.violations,
                "count": len(self.covers[rule].ids),
                "first": [
                    _described(self.covers[rule], each, rows[each.source], reasons(rule.formula)) for each in own
                ],
            }
            for rule, own in listed.items()
        ]

    def _listed(self, cover: Cover, at: int) -> _Listed:
        number, position = divmod(int(cover.ids[at]), len(cover.formula.sources))
        source = cover.formula.sources[position]
        partners = cover.rows_of(source, cover.partners(cover.ids[at]))[1]
        return _Listed(at, source, number, self._at_hand(source, partners))

    def _at_hand(self, source: Source, numbers: Array) -> list[int]:
        """The ascending numbers whose records are in the first few kept chunks that have any."""
        found: list[list[int]] = []
        for own in (chunk.row_numbers for chunk in self.chunks[source]):
            within = numbers[numbers.searchsorted(own[0]) : numbers.searchsorted(own[-1], "right")]
            if len(within) and len(found) < _MOST_BLOCKS_READ:
                found.append((within if isinstance(own, range) else within[is_among(within, own)]).tolist())
        return [number for part in found for number in part]

    def _fetched(self, suspects: list[_Listed], workers: Workers) -> dict[Source, dict[int, Row]]:
        """All at once, so that no block of a file is read twice."""
        wanted: dict[Source, list[int]] = {}
        for each in suspects:
            wanted.setdefault(each.source, []).extend(
                [*self._at_hand(each.source, np.array([each.number])), *each.partners]
            )
        rows = {}
        for source, numbers in wanted.items():
            chunks = Archive(self.chunks[source]).only(np.array(numbers, np.int64))
            loaded = workers.ahead((chunk.loaded for chunk in chunks), may_block=False)
            rows[source] = Archive(loaded).rows(np.array(numbers, np.int64))
        return rows


def _described(cover: Cover, suspect: _Listed, rows: Mapping[int, Row], reasons: Reasons) -> dict[str, Any]:
    at, source, number, _ = suspect
    row, partners = rows.get(number, Row(number, {}, None)), [rows[each] for each in suspect.partners]
    own = [reasons.binding(v, row) for v in cover.formula.variables if names_records(v) and v.source.declared is source]
    fields = [name for binding in own for name in binding["fields"] or row.record] if row.record else []
    others = {}
    for name in fields if len(partners) > 1 else ():
        first, *rest = (field_of(partner.record, name) for partner in partners)
        if first is not ABSENT and first != field_of(row.record, name) and all(each == first for each in rest):
            others[name] = first
    counts = {"violations": int(cover.counts[at]), "tie": bool(cover.ties[at])}
    return own[0] | {"fields": tuple(dict.fromkeys(fields)), **counts, "others": others, "compared": len(partners)}
