"""A rule's suspects: a few records of which each of its violations has at least one.

The cover is greedy: the record in most violations goes first. Of equals, it is one of the rule's first source, and then
the later row, so that the first of some duplicates stays.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

import numpy as np
from msgspec import Struct, field

from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import Variable
from holdtrue.tables import Array, distinct, is_among

_MOST_PARTNERS = 500
_SHARE_SETTLED = 0.75
_MOST_WAITING = 1 << 20  # links. Then they are covered and forgotten, so memory does not follow their number


def names_records(variable: Variable) -> bool:
    return variable.window.keys is None and variable.source.role in ("rows", "whole")


class Cover(Struct, eq=False):
    """A record's id is its row number times the number of sources, plus its source's position. 0 is no record."""

    formula: Formula
    ids: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of the suspects, ascending
    counts: Array = field(default_factory=lambda: np.empty(0, np.int64))  # the violations that each is in
    ties: Array = field(default_factory=lambda: np.empty(0, bool))  # it clashes with a record that is in as many
    _samples: list[list[Array]] = field(default_factory=list)  # the first and the last links that were covered
    _waiting: list[list[Array]] = field(default_factory=list)
    _size: int = 0

    def add(self, numbers: Mapping[Variable, Array]) -> None:
        sources = self.formula.sources
        bound = ((sources.index(v.source.declared), rows) for v, rows in numbers.items() if names_records(v))
        if columns := [rows * len(sources) + position for position, rows in bound]:
            self._waiting.append(columns)
            self._size += len(columns[0])
        if self._size >= _MOST_WAITING:
            self.settle(is_last=False)

    def rows_of(self, source: Source, ids: Array) -> tuple[Array, Array]:
        """Return which of the ids belong to the source, and their row numbers."""
        numbers, positions = np.divmod(ids, len(self.formula.sources))
        is_own = positions == self.formula.sources.index(source)
        return is_own, numbers[is_own]

    def partners(self, suspect: int) -> Array:
        """Return the ids of some records that it clashes with, and that are no suspects."""
        found = [self.ids[:0]]
        for links in self._samples:
            has_it = reduce(np.logical_or, (column == suspect for column in links))
            found += (column[has_it] for column in links)
        others = distinct(np.concatenate(found))
        return others.compress((others != 0) & ~is_among(others, self.ids))[:_MOST_PARTNERS]

    def settle(self, *, is_last: bool = True) -> None:
        """Choose suspects for the links that have none yet. If more are to come, the doubtful ones wait for them."""
        if not self._waiting:
            return
        waiting, self._waiting, self._size = self._waiting, [], 0
        links = [
            np.concatenate([own[at] if at < len(own) else np.zeros_like(own[0]) for own in waiting])
            for at in range(max(map(len, waiting)))
        ]
        for at, column in enumerate(links):  # a record that is bound twice counts once
            for earlier in links[:at]:
                column[column == earlier] = 0
        self._samples[1:] = [links]
        is_open = np.ones(len(links[0]), bool)
        for column in links if len(self.ids) else ():
            degrees = np.bincount(column, minlength=self.ids[-1] + 1)
            self.counts += degrees[self.ids]
            is_free = np.ones(len(degrees), bool)
            is_free[self.ids] = False
            is_open &= is_free[column]
        if is_open.any():
            self._choose(np.stack([column[is_open] for column in links]), is_last)

    def _choose(self, links: Array, is_last: bool) -> None:
        if links.max() > 2 * links.size:
            ids = distinct(np.append(links, 0))
            links = ids.searchsorted(links)
        else:
            ids = np.arange(links.max() + 1)
        numbers, positions = np.divmod(ids, len(self.formula.sources))
        chosen = _greedy(links, (len(self.formula.sources) - positions) * (numbers.max() + 1) + numbers)
        staying = np.bincount(links.reshape(-1))
        if not is_last:  # a culprit whose links have only begun to come is in fewer of them than some good records
            chosen = chosen[np.argsort(-staying[chosen], kind="stable")]
            shares = staying[chosen].cumsum() / staying[chosen].sum()
            chosen = chosen[: shares.searchsorted(_SHARE_SETTLED) + 1]
            self._waiting = [list(ids[links[:, ~is_among(links, np.sort(chosen)).any(axis=0)]])]
            self._size = min(len(self._waiting[0][0]), _MOST_WAITING // 2)
        counts, staying[chosen], staying[0] = staying[chosen], 0, 0
        degrees = np.zeros_like(staying)
        degrees[chosen] = counts
        ties = is_among(chosen, distinct(links[degrees[links] <= staying[links].max(axis=0)]))
        order = np.argsort(np.append(self.ids, ids[chosen]), kind="stable")
        self.ids, self.counts, self.ties = (
            np.append(*both)[order] for both in ((self.ids, ids[chosen]), (self.counts, counts), (self.ties, ties))
        )


def _greedy(links: Array, preference: Array) -> Array:
    """Return the chosen records. A link is a column.

    A round chooses each record that leads all its links, as choosing one at a time would. Where rounds make little
    progress, as among many duplicates, a last one chooses the leader of every link.
    """
    is_chosen, budget, scale = np.zeros(len(preference), bool), 3 * links.shape[1] + 200_000, preference.max() + 1
    while links.size:
        degrees = np.bincount(links.reshape(-1), minlength=len(preference))
        degrees[0] = 0
        ranks = (degrees * scale + preference)[links]
        best = ranks.max(axis=0)
        leads, is_beaten = ranks == best, np.zeros(len(preference), bool)
        budget -= links.shape[1] + len(preference) // 8 + 100
        is_beaten[links[~leads]] = budget > 0
        leaders = (links * leads).max(axis=0)
        is_chosen[leaders[~is_beaten[leaders]]] = True
        links = links[:, ~is_chosen[links].any(axis=0)]
    return np.flatnonzero(is_chosen)
