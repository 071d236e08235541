"""Which rows a step to come may still need, or a replay that builds the engine again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from holdtrue.rules.engine.lanes import Lane
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.kept import Kept
from holdtrue.rules.kernels.routines import FOREVER, ROWS
from holdtrue.rules.language.terms import Variable
from holdtrue.rules.plan.nodes import View
from holdtrue.tables import Array


def still_waiting(lane: Lane, now: int) -> Array:
    """The lane's candidates whose rows are all alive."""
    records = lane.waiting()
    for column, (variable, store) in enumerate(zip(lane.branch.views, lane.stores, strict=True), ROWS):
        if len(records) and variable.timed:
            rows, reach = records[:, column], variable.window.extent.reach
            records = records.compress(
                _is_held(store, rows, -FOREVER if reach is None else now + 1 - reach, now), axis=0
            )
    return records


def _is_held(store: Store, rows: Array, since: int, now: int) -> Array:
    held: Array = store.times.values.array[rows] >= since
    return held & (store.ousted.array[rows] > now) if store.ousted else held


def oldest_birth(lane: Lane, records: Array, now: int) -> int:
    """Each combination of rows that was complete before then has been decided."""
    columns = enumerate(zip(lane.branch.views, lane.stores, strict=True), ROWS)
    births = [
        s.times.values.array[records[:, at]] + v.window.extent.after
        for at, (v, s) in columns
        if v.timed and len(records)
    ]
    return min(int(np.maximum.reduce(births).min()), now) if births else now


class Retention:
    """`now` is the last instant that was checked. If it is `replayable`, it keeps what `previous` would need again."""

    def __init__(self, state: State, *, replayable: bool) -> None:
        self._state, self._replayable = state, replayable
        self._last_seen: dict[View, Array] = {}  # for each row that stands for a key
        self._next_seen: dict[View, Array] = {}

    def commit(self) -> None:
        """The stores now hold just the rows that were last chosen."""
        self._last_seen = dict(self._next_seen)

    def rows(self, waiting: Mapping[Lane, Array], now: int) -> dict[Store, Kept]:
        state = self._state
        since = {store: FOREVER for store in state.all_stores if store.view.timed}
        pinned: dict[Store, list[Array]] = {store: [] for store in since}
        for lane, records in waiting.items():
            branch, oldest = lane.branch, oldest_birth(lane, records, now)
            for column, (variable, view) in enumerate(branch.views.items(), ROWS):
                if view.timed:
                    store, is_lasting = state.store(view), bool(view.window.keys and not branch.repeats)
                    start = (
                        -FOREVER
                        if is_lasting
                        else _since(variable, branch.kept[variable], oldest if self._replayable else now, now)
                    )
                    since[store] = min(since[store], start)
                    pinned[store] += [] if view.window.keys else [records[:, column]]
            for scan in (scan for scan in branch.gate_scans() if scan.view.timed):
                store = state.store(scan.view)
                since[store] = min(since[store], _since(scan.variable, branch.kept.get(scan.variable), oldest, now))
        kept = {
            store: self._of_store(store, since[store], pinned[store], now)
            for store in state.stores.values()
            if store in since
        }
        for successions in (
            each for each in state.successions.values() if each.store in since and each.store not in kept
        ):
            store, source = successions.store, successions.store.inbox.source
            starts = (start for other, start in since.items() if other.inbox.source is source)
            start = min(now, *starts) if self._replayable else FOREVER
            later = range(store.cells(store.times).searchsorted(start), len(store))
            kept[store] = Kept(np.sort(successions.last_rows(start)), later)
        return kept

    def _of_store(self, store: Store, since: int, pinned: Sequence[Array], now: int) -> Kept:
        if store.view.window.keys:
            return Kept(self._keys(store, since))
        first = int(store.cells(store.times).searchsorted(since)) if len(store) else 0
        is_kept = np.zeros(len(store) if store.ousted else first, bool)
        for part in pinned:
            is_kept[part[part < first]] = True
        if store.ousted:
            is_kept[first:] = store.ousted.array[first : len(store)] > now
        return Kept(np.flatnonzero(is_kept), range(len(is_kept), len(store)))

    def _keys(self, store: Store, since: int) -> Array:
        """The row that stands for a key stays while any row with that key does."""
        successions = self._state.successions[store.view]
        ids, times = successions.ids.array[: len(store)], store.cells(store.times).copy()
        known = self._last_seen.get(store.view, times[:0])
        times[: len(known)] = known
        latest = np.full(int(ids.max(initial=0)) + 2, -FOREVER)
        latest[ids] = times
        rows = np.flatnonzero((successions.firsts().status.array[: len(store)] == 0) & (latest[ids] >= since))
        self._next_seen[store.view] = latest[ids[rows]]
        return rows


def _since(variable: Variable, span: int | None, oldest: int, now: int) -> int:
    """The time of the earliest row that matters. Where later rows push out earlier ones, they all count."""
    reach = variable.window.extent.reach
    by_age = -FOREVER if reach is None else now + 1 - reach
    return by_age if span is None or variable.window.ends_early else max(by_age, oldest - span)
