"""All that an engine holds of the data: an inbox for each source, stores, dictionaries and indexes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING

import numpy as np

from holdtrue.core import CompileMode, Pipeline, Stage, Vector, Workers, kernel_of, should_compile
from holdtrue.rules.engine.derived import item_batch, joined_batches
from holdtrue.rules.engine.filling import Dictionary
from holdtrue.rules.engine.index import Index
from holdtrue.rules.engine.intake import Inbox
from holdtrue.rules.engine.store import Store, Successions
from holdtrue.rules.engine.totals import Totals
from holdtrue.rules.kernels.cells import Cells
from holdtrue.rules.kernels.kept import Kept, Sorted
from holdtrue.rules.kernels.ranks import sort_words
from holdtrue.rules.kernels.routines import CLOCK_SIZE, END, LAST, ROOM
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.formulas import Formula
from holdtrue.rules.language.terms import ROW, Aggregate, Apply, Field, Step, Window, about_any_row, any_row, walk
from holdtrue.rules.plan.nodes import Fold, Key, View
from holdtrue.tables import MISSING, Array, Batch

if TYPE_CHECKING:
    from holdtrue.rules.engine.blocks import Blocks

LARGE_INPUT = 10_000  # rows
SLACK = 4096  # rows that may be kept for no reason
_WORTH_COMPILING = 100_000  # steps of work; loading LLVM takes about as long as Python needs for these
_WORK_OF_A_BATCH = 1000
_SHARED_FROM = 3  # windows and rules that convert one field


class State:
    def __init__(self, formulas: Sequence[Formula], mode: CompileMode, workers: Workers) -> None:
        self._mode, self._workers = mode, workers
        self.compiled = should_compile(mode, large=False)
        self.version = 0  # it changes when the stages must be written again
        self.clock = Vector(np.int64, CLOCK_SIZE)
        self.clock.array[[LAST, ROOM]] = END, SLACK
        self.inboxes: dict[Source, Inbox] = {}
        self.stores: dict[View, Store] = {}
        self.indexes: dict[object, Index] = {}
        self._totals: dict[object, Totals] = {}
        self.blocks: dict[Fold, Blocks] = {}
        self.successions: dict[tuple[Source, Step] | View, Successions] = {}
        self._alike: dict[Key, Key] = {}
        self._dictionaries: dict[Key, Dictionary] = {}
        self._shared = _conversions(formulas)
        self._pipelines: dict[Source, tuple[int, Pipeline]] = {}
        self._held_back: dict[Source, list[Batch]] = {}
        self._rows = self._work = 0
        self.is_started = False

    def inbox(self, source: Source) -> Inbox:
        if source not in self.inboxes:
            self.inboxes[source] = Inbox(source, self.clock, self._shared, self._earlier)
            if source.base and source.role == "items":
                self.inbox(source.base).cells(source.collection)
        return self.inboxes[source]

    def store(self, view: View) -> Store:
        if view not in self.stores:
            store = self.stores[view] = Store(view, self.inbox(view.window.source), self.dictionary)
            window = view.window
            if window.extent.last:
                self.index(store, Key(window.source, window.per) if window.per else None).ousts = window.extent.last
            if window.keys:
                self.successions[view] = Successions(store, Key(window.source, window.keys.parts))
                self.successions[view].firsts()
            if view.order:
                store.column(view.order[1])
                view.order[0] and store.ids(view.order[0])
        return self.stores[view]

    def firsts(self, view: View) -> Cells:
        self.store(view)
        return self.successions[view].firsts()

    def index(
        self, store: Store, key: Key | None, needs: Sequence[Cells | Vector] = (), grid: Sequence[Cells] = ()
    ) -> Index:
        name = (store, key, *needs, None, *grid)
        return self.indexes.get(name) or self.indexes.setdefault(name, Index(store, key, needs, grid))

    def totals_of(self, store: Store, key: Key | None, cells: Cells | None, term: Aggregate) -> Totals:
        name = (store, key, cells, term.function, len(term.args))
        return self._totals.get(name) or self._totals.setdefault(name, Totals(store, key, cells, term))

    def share_ids(self, key: Key, other: Key) -> None:
        self._alike[self._first_of(other)] = self._first_of(key)

    def _first_of(self, key: Key) -> Key:
        while self._alike.get(key, key) != key:
            key = self._alike[key]
        return key

    def dictionary(self, key: Key) -> Dictionary:
        """It may be asked for only once all the keys that share ids are known."""
        first = self._first_of(key)
        return (
            self._dictionaries[first]
            if first in self._dictionaries
            else self._dictionaries.setdefault(first, Dictionary())
        )

    def _earlier(self, inbox: Inbox, field: Field) -> Cells:
        source, (step, *further), row = inbox.source, field.steps, any_row(inbox.source)
        if (source, step) not in self.successions:
            store = Store(View(Window(source)), inbox, self.dictionary)
            order_by = store.column(Field(row, step.order_by)) if step.order_by else None
            key = Key(source, tuple(Field(row, name) for name in step.per))
            self.successions[source, step] = Successions(store, key, order_by)
            self._held_back |= {source: []} if order_by else {}
        successions = self.successions[source, step]
        successions.store.column(Field(row, ROW, tuple(further)))  # a replay needs those records too
        return successions.gathered(successions.store.column(Field(row, field.name, tuple(further))))

    @cached_property
    def all_stores(self) -> list[Store]:
        return list(dict.fromkeys([*self.stores.values(), *(each.store for each in self.successions.values())]))

    def spend(self, work: int, rows: int = 0) -> None:
        """Note what Python has done, or is about to, and turn to machine code once that pays."""
        self._work, self._rows = self._work + work, self._rows + rows
        is_large = self._rows >= LARGE_INPUT or self._work > _WORTH_COMPILING
        if not self.compiled and should_compile(self._mode, large=is_large):
            self.compiled, self.version = True, self.version + 1

    def add(self, source: Source, batch: Batch) -> None:
        if source in self._held_back:
            self._held_back[source].append(batch)
        elif inbox := self.inboxes.get(source):
            self.spend(_WORK_OF_A_BATCH, len(batch))
            self.version += inbox.load(batch)
            self.pipeline(source).run()
            for items in (each for each in source.derived if each.role == "items" and each in self.inboxes):
                if exploded := item_batch(items, inbox, self.inboxes[items]):
                    self.add(items, exploded)

    def intake(self, source: Source) -> list[Stage]:
        inbox = self.inboxes[source]
        return [part(self.compiled) for part in (*inbox.parts, *inbox.closing_parts)]

    def pipeline(self, source: Source) -> Pipeline:
        if source not in self._pipelines or self._pipelines[source][0] != self.version:
            self._pipelines[source] = self.version, Pipeline(self.intake(source), compiled=self.compiled)
        return self._pipelines[source][1]

    def indexing(self) -> list[Stage]:
        """What comes between the intake and the rules."""
        self._settle_kinds()
        stages = [stage for index in self.indexes.values() for stage in index.stages(self.compiled)]
        return stages + [index.burying(self.clock, self.compiled) for index in self.indexes.values() if index.burials]

    def _settle_kinds(self) -> None:
        """Writing a source's intake gives its columns their kinds, even if it is empty."""
        for source in self.inboxes:
            self.pipeline(source)

    def complete(self, source: Source) -> None:
        """All of this source is there."""
        if batches := self._held_back.pop(source, None):
            self.add(source, joined_batches(batches))

    def start(self) -> None:
        """All the reference data is there."""
        self.is_started = True
        while self._held_back:
            self.complete(next(reversed(self._held_back)))
        self._settle_kinds()
        for store in self.stores.values():
            if store.view.order and not _is_sorted(store):
                store.keep(Sorted(_sorted_rows(store, compiled=self.compiled), each=self.each))
        work = [[totals.stage(self.compiled)] for totals in self._totals.values()]
        for index in (index for index in self.indexes.values() if not index.store.view.timed):
            floors = (index.flooring(*floor, self.compiled) for floor in index.floors)
            work.append([*index.stages(self.compiled), *floors, *(part(self.compiled) for part in index.summaries)])
        self.each([Pipeline(stages, compiled=self.compiled).run for stages in work])

    def each(self, tasks: Sequence[Callable[[], object]]) -> None:
        for wait in list(map(self._workers.start, tasks)) if self.compiled else tasks:
            wait()

    def keep(self, kept: Mapping[Store, Kept]) -> None:
        """Drop the other rows of these stores, and the keys that no row has any longer."""
        for store, rows in kept.items():
            if len(rows) < len(store):
                store.keep(rows)
        for dictionary, columns in self._id_columns():
            # The ids of reference data stay as they are, and so do its indexes.
            staying = max((int(ids.max(initial=-1)) + 1 for store, ids in columns if not store.view.timed), default=0)
            dictionary.forget_unused([ids for store, ids in columns if store.view.timed], staying, self.compiled)
        for index in self.indexes.values():
            index.reset() if index.store.view.timed else None
        for successions in self.successions.values():
            successions.renumber() if successions.store.view.timed else None
        self.thin_archives()

    def forget_faults(self) -> None:
        for faults in (faults for store in self.all_stores for faults in store.faults.values()):
            faults.found.clear()

    def thin_archives(self) -> None:
        for source, inbox in self.inboxes.items():
            if source.timed and source.role == "rows":
                inbox.archive.thin(list(self.numbers_held(source)))

    def _id_columns(self) -> Iterator[tuple[Dictionary, list[tuple[Store, Array]]]]:
        columns: dict[Dictionary, list[tuple[Store, Array]]] = {}
        for store in self.all_stores:
            for key, ids in store.keys.items():
                columns.setdefault(self.dictionary(key), []).append((store, ids.array[: len(store)]))
        return (each for each in columns.items() if any(store.view.timed for store, _ in each[1]))

    def numbers_held(self, source: Source, kept: Mapping[Store, Kept] | None = None) -> Iterator[Array]:
        """The row numbers in the source's stores, with those of the records that `previous` has found."""
        for store in (store for store in self.all_stores if store.inbox.source is source):
            take = itemgetter(slice(len(store))) if kept is None else kept[store].of
            for term, cells in store.columns.items():
                if isinstance(term, Field) and term.name == ROW and len(store):
                    numbers = take(cells.values.array)
                    yield numbers[take(cells.status.array) < MISSING] if term.steps else numbers


def _conversions(formulas: Sequence[Formula]) -> set[Apply]:
    roots = {root for formula in formulas for root in formula.roots()}
    found = (
        {t for t in walk(root) if isinstance(t, Apply) and t.name in ("int", "float") and len(t.args) == 1}
        for root in roots
    )
    uses = Counter(
        each for terms in found for each in {about_any_row(t) for t in terms if isinstance(t.args[0], Field)}
    )
    return {term for term, count in uses.items() if count >= _SHARED_FROM and isinstance(term, Apply)}


def _is_sorted(store: Store) -> bool:
    """If the whole is in order of the edge, as a file often is by its ids, then so is each group."""
    assert store.view.order
    edges = store.cells(store.column(store.view.order[1]))
    return bool((edges[1:] >= edges[:-1]).all())


def _sorted_rows(store: Store, *, compiled: bool) -> Array:
    """By key, and then roughly by the edge. Only speed depends on that order, so the edge may lose its last bits."""
    assert store.view.order
    key, edge = store.view.order
    bits, size = store.cells(store.column(edge)).astype(np.float64, copy=False).view(np.int64), len(store)
    groups = store.keys[key].array[:size] if key else np.zeros(size, np.int32)
    words, row_bits = np.empty(size, np.int64), size.bit_length()
    room = 63 - row_bits - (int(groups.max()) + 1).bit_length()
    kernel_of(sort_words).run(bits, groups, words, size, room, row_bits, compiled=compiled)
    words.sort()
    rows: Array = np.bitwise_and(words, (1 << row_bits) - 1, out=np.empty(size, np.int32), casting="unsafe")
    return rows
