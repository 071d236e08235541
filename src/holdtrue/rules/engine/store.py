"""The rows of a view, with the columns that rules need of them. Rows are added in order of time."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from holdtrue.core import Stage, Vector
from holdtrue.rules.engine.filling import Dictionary, Encode, Fill
from holdtrue.rules.engine.intake import TICK, Inbox
from holdtrue.rules.engine.selections import COUNT, FLAGS, HAS_RAISED, Faults, OverRows, Selection
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.gaps import ASK, Gap
from holdtrue.rules.kernels.kept import Kept
from holdtrue.rules.kernels.routines import FOREVER
from holdtrue.rules.kernels.writer import Writer
from holdtrue.rules.language.extent import Extent
from holdtrue.rules.language.operations import as_tuple
from holdtrue.rules.language.terms import ROW, Apply, Field, Input, Term, any_row
from holdtrue.rules.plan.nodes import Key, View
from holdtrue.tables import MISSING, Array, Kind, stable_order


class Store:
    def __init__(self, view: View, inbox: Inbox, dictionary_of: Callable[[Key], Dictionary]) -> None:
        self.view, self.inbox, self.dictionary_of = view, inbox, dictionary_of
        self.selection = admitted = inbox.admitted(view.window)
        if view.filters:
            self.selection = inbox.settled(inbox.passing(view.filters, admitted), keeps_raised=view.keeps_raised)
        known = inbox.window_faults
        # What raised on the way in, and then in each column that cannot wait to see whether a link needs it.
        self.faults: dict[object, Faults] = {rows: known[rows] for rows in (admitted, self.selection) if rows in known}
        self.size = Vector(np.int64, 1)
        self.columns: dict[object, Cells] = {}
        self.keys: dict[Key, Vector] = {}
        row, time = any_row(inbox.source), TICK if view.window.counts_changes else inbox.source.schema.time
        self.numbers = self.column(Field(row, ROW))
        self.times = self.column(Field(row, time)) if time else self.numbers
        self.raised = self.columns[None] = Cells(Kind.BOOL)  # true, or why a filter could not tell
        # When a later row pushed each out, and that row's number.
        self.ousted = Vector() if view.window.ends_early else None
        self.ousted_by = Vector() if view.window.ends_early else None
        inbox.closing_parts.append(self._closing)

    def __len__(self) -> int:
        size: int = self.size.view[0]
        return size

    def cells(self, cells: Cells) -> Array:
        values: Array = cells.values.array[: len(self)]
        return values

    def column(self, term: Term | None, *, notes_faults: bool = False) -> Cells:
        name = (term, True) if notes_faults else term
        if name not in self.columns:
            assert term
            faults = self.faults.setdefault(name, self.inbox.faults()) if notes_faults else None
            fill = Fill(self.inbox.over_rows(term), self.selection, Cells(), self.size, faults, is_stored=True)
            self.columns[name] = fill.out
            self.inbox.parts.append(fill.stage)
        return self.columns[name]

    def ids(self, key: Key) -> Vector:
        """For each row, the number of its key's value, or -1 if it has none."""
        if key not in self.keys:
            ids, inbox = self.keys.setdefault(key, Vector(np.int32)), self.inbox
            parts = inbox.over_rows(Apply("(,)", as_tuple, args=key.parts))
            inbox.parts.append(
                Encode(parts, self.selection, inbox.codes, self.faults.setdefault(key, inbox.faults())).stage
            )
            inbox.parts.append(
                lambda _: self.dictionary_of(key).numbering(inbox.codes, self.selection.counts, ids, self.size)
            )
        return self.keys[key]

    def _closing(self, compiled: bool) -> Stage:
        writer = Writer(compiled)
        size = writer.bind(self.size, "size")
        writer.write(f"first, stop = {size}[0], {size}[0] + {self.selection.count(writer)}")
        fillers = [(self.raised.values, "1"), (self.raised.status, "0")] if self.view.filters else []
        fillers += [(vector, "FOREVER") for vector in (self.ousted, self.ousted_by) if vector]
        for vector, value in fillers:
            writer.reserve("stop", vector)
            writer.write(f"for row in range(first, stop): {writer.bind(vector)}[row] = {value}")
        if self.view.filters:
            writer.write(f"if {self.selection.count(writer, FLAGS)} & {HAS_RAISED}: {writer.ask(self._mark_raised)}")
        writer.write(f"{size}[0] = stop")
        return writer.stage()

    def _mark_raised(self) -> int:
        for index, _, fault in self.selection.raised():
            self.raised.put(len(self) + index, Gap(ASK, fault))
        return 0

    def lifetimes(self, extent: Extent) -> tuple[Array, Array]:
        """A row is in a window of that extent from the first time up to, but not at, the second."""
        if not self.view.timed:
            return np.full(len(self), -FOREVER), np.full(len(self), FOREVER)
        times = self.cells(self.times).astype(np.int64)
        died = times + extent.reach if extent.reach else np.full(len(self), FOREVER)
        return times + extent.after, np.minimum(died, self.ousted.array[: len(self)]) if self.ousted else died

    def end(self, numbers: Array, times: Array) -> None:
        """Let the rows with those numbers leave. The store's own numbers must ascend."""
        if len(self) and self.ousted:
            own, ousted = self.cells(self.numbers), self.ousted.array
            rows = np.minimum(own.searchsorted(numbers), len(own) - 1)
            held = own[rows] == numbers
            ousted[rows[held]] = np.minimum(ousted[rows[held]], times[held])

    def keep(self, kept: Kept) -> None:
        """Only these rows stay, in this order."""
        self.size.view[0] = len(kept)
        for cells in (cells for cells in self.columns.values() if cells is not self.raised or self.view.filters):
            cells.keep(kept)
        for vector in (*self.keys.values(), *filter(None, (self.ousted, self.ousted_by))):
            kept.move_up(vector)


class Successions:
    """For each new row of a store, the latest earlier row with the same key, or -1."""

    def __init__(self, store: Store, key: Key, order_by: Cells | None = None) -> None:
        self.store, self.ids, self._order_by = store, store.ids(key), order_by
        self._key, self._order = key, Vector()
        self.latest = Vector(np.int32)  # by id, plus one
        self.earlier = Selection(store.numbers, store.selection)
        self.earlier.counts = store.selection.counts
        self._firsts: Cells | None = None
        store.inbox.parts.append(self._stage)

    def firsts(self) -> Cells:
        """A column that has a value just where a row is the first with its key."""
        self._firsts = self._firsts or self.store.columns.setdefault(self, Cells(Kind.BOOL))
        return self._firsts

    def gathered(self, cells: Cells) -> Cells:
        """A column of the batch, with what the earlier rows have in one of the store's."""
        inbox = self.store.inbox
        fill = Fill(OverRows(Input(0), [cells]), self.earlier, Cells(), inbox.start, holes=True)
        inbox.parts.append(fill.stage)
        return fill.out

    def _stage(self, compiled: bool) -> Stage:
        writer, store = Writer(compiled), self.store
        ids, latest, out = (
            writer.bind(self.ids, "ids"),
            writer.bind(self.latest, "latest"),
            writer.bind(self.earlier.rows, "out"),
        )
        writer.write(f"count, first = {store.selection.count(writer)}, {writer.bind(store.size, 'size')}[0]")
        writer.reserve("count", self.earlier.rows)
        writer.reserve(f"{writer.bind(store.dictionary_of(self._key).counts, 'entries')}[ENTRIES]", self.latest)
        writer.reserve("first + count", *((self._firsts.values, self._firsts.status) if self._firsts else ()))
        if self._order_by:
            writer.write(f"for index in range(count): {out}[index] = -1", f"count = {writer.ask(self._sort)}")
            writer.reserve("count", self._order)  # Python has replaced it, and this fetches its new address
        with writer.block("for turn in range(count)"):
            writer.write(f"index = {writer.bind(self._order)}[turn]" if self._order_by else "index = turn")
            writer.write(f"group, {out}[index] = {ids}[first + index], -1")
            writer.write(f"if group >= 0: {out}[index], {latest}[group] = {latest}[group] - 1, first + index + 1")
            if self._firsts:
                status = writer.bind(self._firsts.status)
                writer.write(f"{status}[first + index] = 0 if group >= 0 and {out}[index] < 0 else {MISSING}")
        return writer.stage()

    def _sort(self) -> int:
        """Put the rows that have a value in its order, and return their number. The source comes as one batch."""
        order_by, count = self._order_by, self.store.selection.counts.view[COUNT]
        assert order_by
        status = order_by.status.array[:count]
        rows = np.flatnonzero((status < MISSING) | (status == ASK))
        if order_by.boxes or order_by.kind is Kind.TEXT:
            values = order_by.take(rows)
            order = np.array(sorted(range(len(rows)), key=lambda at: (isinstance(values[at], str), values[at])), int)
        else:
            order = stable_order(order_by.values.array[slice(count) if len(rows) == count else rows])
        self._order.hold(order if len(rows) == count else rows[order])
        return len(rows)

    def last_rows(self, before: int = FOREVER) -> Array:
        """The last row of each key, among those before a time."""
        ids = self.ids.array[: int(self.store.cells(self.store.times).searchsorted(before))]
        last = np.full(int(ids.max(initial=0)) + 2, -1)
        last[ids] = np.arange(len(ids))
        rows: Array = last[:-1][last[:-1] >= 0]
        return rows

    def renumber(self) -> None:
        """The store has dropped rows, or its keys have new ids."""
        self.latest.clear()
        rows = self.last_rows()
        self.latest.reserve(len(self.store.dictionary_of(self._key))).array[self.ids.array[rows]] = rows + 1
