"""The rows of whole windows with their lifetimes, for those who walk them in Python."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from holdtrue.core import Pipeline
from holdtrue.rules.engine.state import State
from holdtrue.rules.engine.store import Store
from holdtrue.rules.kernels.kept import Kept
from holdtrue.rules.language.terms import Term, Window
from holdtrue.rules.plan.nodes import View
from holdtrue.rules.plan.planner import shared_window
from holdtrue.tables import Array


class WindowRows:
    """Each window must be `declared` before any data comes. Rows are indexes into its store."""

    def __init__(self, state: State) -> None:
        self.state = state
        self.stores: dict[Window, Store] = {}
        self._indexing: tuple[int, Pipeline] | None = None

    def declare(self, window: Window, columns: Iterable[Term] = ()) -> None:
        store = self.stores[window] = self.state.store(View(shared_window(window)))
        for column in columns:
            store.column(column)

    def settle(self) -> None:
        """Let the rows that have come push earlier ones out."""
        if not self.state.is_started:
            self.state.start()
        if self._indexing is None or self._indexing[0] != self.state.version:
            self._indexing = self.state.version, Pipeline(self.state.indexing(), compiled=self.state.compiled)
        self._indexing[1].run()

    def lifetimes(self, window: Window) -> tuple[Array, Array]:
        return self.stores[window].lifetimes(window.extent)

    def cells(self, window: Window, rows: Array, columns: Sequence[Term]) -> list[list[Any]]:
        """The rows' numbers, and then their values in each column."""
        store = self.stores[window]
        return [store.numbers.take(rows), *(store.column(column).take(rows) for column in columns)]

    def forget_the_dead(self, time: int) -> None:
        needed = {store: np.zeros(len(store), bool) for store in self.stores.values() if store.view.timed}
        for window, store in self.stores.items():
            if store in needed:
                needed[store] |= self.lifetimes(window)[1] > time
        if 2 * sum(int(rows.sum()) for rows in needed.values()) < sum(map(len, needed)):
            self.state.keep({store: Kept(np.flatnonzero(rows)) for store, rows in needed.items()})
