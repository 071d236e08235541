"""The rows of a view, with their columns and indexes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from holdtrue.core import kernel_of
from holdtrue.rules.engine.intake import Admission, Deaths
from holdtrue.rules.engine.selection import Selection, count_raised
from holdtrue.rules.kernels import routines
from holdtrue.rules.kernels.gaps import DueFailure, RuleFailure, cells_of, failures_in
from holdtrue.rules.kernels.native_terms import part_of
from holdtrue.rules.language.terms import Term
from holdtrue.rules.plan.nodes import Key, View
from holdtrue.tables import Array, Column, GrowingArray, GrowingColumn, Kind

_SLACK = 256
_Trouble: TypeAlias = tuple[Key | None, DueFailure]


class _Index:
    """See `routines` for the layout."""

    def __init__(self) -> None:
        self.clear(0)

    def clear(self, capacity: int) -> None:
        self.table = np.full(2 << capacity.bit_length(), -1, np.int32)  # at most half full
        self.links = GrowingArray(np.empty((0, routines.LINK_SIZE), np.int32))
        self.survivors = GrowingArray(np.empty(0, np.int32))


class Store:
    """Rows are in order of position, so `born` ascends. Compaction renumbers them: only positions last."""

    def __init__(self, view: View) -> None:
        self.view = view
        # Rules share the store but not its keys, so trouble is kept by key, and under None for the filters.
        self.raised: Counter[Key | None] = Counter()
        self._arrays = {name: GrowingArray(np.empty(0, np.int64)) for name in ("positions", "numbers", "born", "died")}
        self._columns: dict[Term | Key, GrowingColumn] = {}
        self._indexes: dict[Key, _Index] = {}
        self._python_cells: dict[Term | Key, list[Any]] = {}
        self._next_sweep = 0

    def keep_column(self, column: Term | Key) -> None:
        empty = Column(Kind.INT, np.empty(0, np.int64)) if isinstance(column, Key) else None
        self._columns.setdefault(column, GrowingColumn(empty))

    def keep_index(self, key: Key) -> None:
        self.keep_column(key)
        self._indexes.setdefault(key, _Index())

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name].array

    @property
    def size(self) -> int:
        return len(self._arrays["born"].array)

    @property
    def unindexed(self) -> int:
        return sum(self.size - len(index.links.array) for index in self._indexes.values())

    def growing(self, term: Term | Key) -> GrowingColumn:
        """The same object for the store's whole life."""
        return self._columns[term]

    def column(self, term: Term | Key) -> Column:
        return self._columns[term].column

    def python_cells(self, term: Term | Key) -> list[Any]:
        """Two threads may ask at once. Both then write the same cells to the same place."""
        cells = self._python_cells.setdefault(term, [])
        if (known := len(cells)) < self.size:
            cells[known:] = cells_of(self.column(term).slice(known, self.size))
        return cells

    def getter(self, name: str, of: Term | Key | None) -> Callable[[], Any]:
        """For what a `Resource` stands for. Kernels ask at every step, so the look-ups are done once."""
        if of is None:
            return (lambda: self.size) if name == "size" else lambda: self._arrays[name].array
        if not isinstance(of, Key) or name == "cells":
            growing = self._columns[of]
            return lambda: part_of(growing.column, name)
        index = self._indexes[of]
        getters: dict[str, Callable[[], Any]] = {
            "table": lambda: index.table,
            "mask": lambda: len(index.table) - 1,
            "links": lambda: index.links.array,
            "survivors": lambda: index.survivors.array,
        }
        return getters[name]

    def append(self, admission: Admission) -> list[_Trouble]:
        """Return where functions failed on these rows."""
        rows = admission.rows
        for test in self.view.filters:
            rows = rows.where(test, keep_failures=test.needs_guards)
        failures: list[_Trouble] = [(None, admission.due(rows.failed))] if rows.failed else []
        self.raised[None] += rows.raised
        if len(rows):
            born = admission.born(rows)
            for name, more in zip(
                self._arrays, (rows.positions, rows.numbers, born, admission.died(born)), strict=True
            ):
                self._arrays[name].extend(more)
            for term, column in self._columns.items():
                column.extend(rows.column(term))
                if isinstance(term, Key):
                    failures += self._trouble_with(term, rows, admission)
        if admission.deaths:
            self.end(admission.deaths)
        return failures

    def end(self, deaths: Deaths) -> None:
        deaths.shorten(self["positions"], self["died"])

    def _trouble_with(self, key: Key, rows: Selection, admission: Admission) -> Iterator[_Trouble]:
        """An index passes over a row without a key, so no test will come across the cause."""
        for _, part in key.parts:
            self.raised[key] += count_raised(rows.column(part))
            if failed := rows.first_of(failures_in(rows.column(part))):
                advice = "one side of an equality is worked out for every row, for an index: make it safe for them all"
                failure = RuleFailure(failed.failure.reason, failed.failure.span, advice, failed.failure.call)
                yield key, replace(admission.due(failed), failure=failure)

    def update_indexes(self, horizon: int, compiled: bool) -> None:
        for key, index in self._indexes.items():
            if 2 * self.size > len(index.table):
                index.clear(self.size)
            first = len(index.links.array)
            if first == self.size:
                continue
            index.links.reserve(self.size - first)
            table, links, hashes = index.table, index.links.array, self.column(key).array
            kernel_of(routines.add_to_index).run(
                table, len(table) - 1, hashes, links, first, self.size, compiled=compiled
            )
            if not self.view.window.dies_in_order:
                index.survivors.reserve(self.size - first)
                arguments = (index.survivors.array, links, self["died"], horizon, first, self.size)
                kernel_of(routines.add_survivors).run(*arguments, compiled=compiled)

    def born_before(self, horizon: int) -> int:
        return int(self["born"].searchsorted(horizon))

    def sweep(self, horizon: int, waiting: Sequence[Array]) -> None:
        """End a step. Once the rows have grown by half, drop those that no later instant needs.

        `waiting` are the positions of rows in pending candidates.
        """
        if self.size <= self._next_sweep or not self.view.timed:
            return
        if self.view.transient:
            needed = np.arange(self.size) >= self.born_before(horizon)
            for positions in waiting:
                needed[self["positions"].searchsorted(positions)] = True
        else:
            needed = self["died"] > horizon
        kept = np.flatnonzero(needed)
        self._next_sweep = len(kept) * 3 // 2 + _SLACK
        self._keep(kept)

    def drop_dead(self, now: int) -> None:
        self._keep(np.flatnonzero(self["died"] > now))

    def _keep(self, kept: Array) -> None:
        if len(kept) < self.size:
            self._arrays = {name: GrowingArray(array.array[kept]) for name, array in self._arrays.items()}
            for growing in self._columns.values():
                growing.restart(growing.column.take(kept))
            for index in self._indexes.values():
                index.clear(0)
            self._python_cells = {}
