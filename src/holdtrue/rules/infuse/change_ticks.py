"""The timekeeper for change input. Each line is one change, and its number is its tick."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from operator import attrgetter

import numpy as np

from holdtrue.rules.engine.intake import Admission, Admissions, Deaths
from holdtrue.rules.engine.selection import Selection
from holdtrue.rules.infuse.contexts import CHANGE, IDENTITY, PATTERN, printed_number
from holdtrue.rules.infuse.patterns import Pattern
from holdtrue.rules.language.declarations import Source
from holdtrue.rules.language.terms import Field, Window, any_row


class ChangeTicks:
    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.windows = patterns
        self._first_tick = self.horizon = 1  # of the latest batch, and the next tick
        self.printed: dict[int, int] = {}  # for the row of each context that a link of this batch may bind
        self.ignored: Counter[str] = Counter()  # by pattern
        self.updates = 0
        self._held: dict[str, dict[str, tuple[int, int]]] = {pattern.name: {} for pattern in patterns}
        self._gone: list[int] = []

    def admit(self, source: Source, everything: Selection) -> Admissions:
        while self._gone:
            del self.printed[self._gone.pop()]
        entering: dict[str, list[int]] = {name: [] for name in self._held}
        leaving: dict[str, list[tuple[int, int]]] = {name: [] for name in self._held}
        columns = (everything.column(Field(any_row(source), name)).tolist() for name in (CHANGE, PATTERN, IDENTITY))
        lines = zip(everything.positions.tolist(), everything.numbers.tolist(), *columns, strict=True)
        for index, (position, number, change, name, identity) in enumerate(lines):
            self.updates += change == "u"
            if (held := self._held.get(name)) is None:
                self.ignored[name] += 1
            elif change == "+" and identity not in held:
                held[identity], self.printed[number] = (position, number), printed_number(identity)
                entering[name].append(index)
            elif change != "+" and identity in held:
                old_position, old_number = held.pop(identity)
                leaving[name].append((old_position, number))
                self._gone.append(old_number)
        self._first_tick, self.horizon = self.horizon, int(everything.numbers[-1]) + 1
        for pattern in self.windows:
            if entering[pattern.name] or leaving[pattern.name]:
                rows = everything.only(np.array(entering[pattern.name], np.int64))
                deaths = Deaths(*np.array(leaving[pattern.name], np.int64).reshape(-1, 2).T)
                yield pattern, Admission(rows, attrgetter("numbers"), None, deaths)

    def record_at(self, tick: int) -> int:
        """The index of a change in the latest batch."""
        return max(tick - self._first_tick, 0)

    def flush(self) -> Mapping[Window, Deaths]:
        """Nothing leaves unless a change says so."""
        return {}
