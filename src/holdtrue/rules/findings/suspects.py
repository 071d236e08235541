"""What a run of files knows of its suspects, and how the summary shows them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

import numpy as np

from holdtrue.rules.engine.archive import Archive
from holdtrue.rules.engine.results import RuleState
from holdtrue.rules.engine.rule_run import RuleRun
from holdtrue.rules.findings.cover import Cover, names_records
from holdtrue.rules.findings.reasons import Reasons
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.tables import ABSENT, Array, Batch, Chunk, Row, field_of

_MOST_LISTED = 5
_MOST_IN_MEMORY = 200_000  # rows of a timed source that cannot be read again; a later suspect shows only its number
_MOST_BLOCKS_READ = 3  # for the partners of one suspect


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

    def evidence(self, reasons: Callable[[Formula], Reasons]) -> list[dict[str, Any]]:
        """An entry for each rule whose suspects are at most half as many as its violations."""
        return [
            {
                "rule": rule.formula.name,
                "violations": rule.violations,
                "count": len(cover.ids),
                "first": [
                    self._described(cover, at, reasons(rule.formula))
                    for at in np.argsort(-cover.counts, kind="stable")[:_MOST_LISTED]
                ],
            }
            for rule, cover in self.of_violated_rules()
            if 0 < 2 * len(cover.ids) <= rule.violations
        ]

    def _described(self, cover: Cover, at: int, reasons: Reasons) -> dict[str, Any]:
        number, position = divmod(int(cover.ids[at]), len(cover.formula.sources))
        source = cover.formula.sources[position]
        row = next(iter(self._rows(source, np.array([number]))), Row(number, {}, None))
        own = [
            reasons.binding(v, row) for v in cover.formula.variables if names_records(v) and v.source.declared is source
        ]
        fields = [name for binding in own for name in binding["fields"] or row.record] if row.record else []
        partners = self._rows(source, cover.rows_of(source, cover.partners(cover.ids[at]))[1])
        others = {}
        for name in fields if len(partners) > 1 else ():
            first, *rest = (field_of(partner.record, name) for partner in partners)
            if first is not ABSENT and first != field_of(row.record, name) and all(each == first for each in rest):
                others[name] = first
        counts = {"violations": int(cover.counts[at]), "tie": bool(cover.ties[at])}
        return own[0] | {"fields": tuple(dict.fromkeys(fields)), **counts, "others": others, "compared": len(partners)}

    def _rows(self, source: Source, numbers: Array) -> list[Row]:
        kept = [
            c for c in self.chunks[source] if ((numbers >= c.row_numbers[0]) & (numbers <= c.row_numbers[-1])).any()
        ]
        kept = kept[:_MOST_BLOCKS_READ]
        at_hand = numbers[np.isin(numbers, np.concatenate([chunk.numbers for chunk in kept]))] if kept else numbers[:0]
        return list(Archive(kept).rows(at_hand).values())
