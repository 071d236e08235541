"""The timekeeper for change input. Each line is one change, and its number is its tick."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from holdtrue.core import replace
from holdtrue.rules.infuse.contexts import CHANGE, ENTERS, IDENTITY, PATTERN, printed_number
from holdtrue.rules.infuse.patterns import Pattern
from holdtrue.rules.infuse.raw_ticks import Deaths
from holdtrue.tables import Batch, Column, Kind


class ChangeTicks:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.windows = patterns
        self._first_tick = self.horizon = 1  # of the latest batch, and the next tick
        self.printed: dict[int, int] = {}  # for the row of each context that a link of this batch may bind
        self.ignored: Counter[str] = Counter()  # by pattern
        self.updates = 0
        self._held: dict[str, dict[str, int]] = {pattern.name: {} for pattern in patterns}  # the number of each context
        self._gone: list[int] = []

    def take(self, batch: Batch) -> tuple[Batch, dict[Pattern, Deaths]]:
        """Return the batch with the pattern that each line enters, and the contexts that leave."""
        while self._gone:
            del self.printed[self._gone.pop()]
        places, enters = {pattern.name: pattern.place for pattern in self.windows}, np.full(len(batch), -1)
        leaving: dict[str, list[tuple[int, int]]] = {name: [] for name in self._held}
        columns = (batch.columns[name].tolist() for name in (CHANGE, PATTERN, IDENTITY))
        for index, (number, change, name, identity) in enumerate(zip(batch.numbers.tolist(), *columns, strict=True)):
            self.updates += change == "u"
            if (held := self._held.get(name)) is None:
                self.ignored[name] += 1
            elif change == "+" and identity not in held:
                held[identity], self.printed[number], enters[index] = number, printed_number(identity), places[name]
            elif change != "+" and identity in held:
                self._gone.append(held.pop(identity))
                leaving[name].append((self._gone[-1], number))
        self._first_tick, self.horizon = self.horizon, int(batch.numbers[-1]) + 1
        deaths = {
            each: Deaths(*np.array(leaving[each.name], np.int64).T) for each in self.windows if leaving[each.name]
        }
        return replace(batch, columns=batch.columns | {ENTERS: Column(Kind.INT, enters)}), deaths

    def record_at(self, tick: int) -> int:
        """The index of a change in the latest batch."""
        return max(tick - self._first_tick, 0)

    def flush(self) -> Mapping[Pattern, Deaths]:
        """Nothing leaves unless a change says so."""
        return {}
