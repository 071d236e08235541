"""The reference evaluator at one instant, within a budget of rows."""

from __future__ import annotations

from typing import Any

from holdtrue.rules.explain.held_rows import HeldRows
from holdtrue.rules.language.terms import Aggregate, Quantifier, Whole, Within
from holdtrue.rules.reference.predicates import Bindings, Evaluation
from holdtrue.rules.reference.replay import Instant
from holdtrue.rules.reference.tables import item_rows
from holdtrue.tables import Row


class TooLarge(Exception):
    """An evaluation would visit more rows than its budget allows."""


class World(Instant):
    def __init__(self, held: HeldRows, time: Any, first: Any, last: Any) -> None:
        super().__init__(held, time, first, last)
        self.tables, self.time, self.first = held, time, first
        self.budget = 0  # rows that may still be visited
        self.given: dict[Aggregate, Any] = {}  # the engine's values, for aggregates of too many rows
        self._values: dict[object, tuple[Any, Bindings]] = {}

    def rows(self, term: Quantifier | Aggregate, bound: Bindings) -> list[Row]:
        """Raises TooLarge."""
        if term in self.given:
            return []
        on = Evaluation(bound, self)
        for test in term.args[0].args:
            if isinstance(test, Within) and isinstance(record := test.args[1], Whole):
                return item_rows(term.variable.source, bound[record.variable], on.value(test.args[2]), 1)
        positions = self.tables.relevant(term, on)
        self.spend(len(positions))
        return self.tables.at(term.variable.window, positions)

    def spend(self, rows: int) -> None:
        if rows > self.budget:
            raise TooLarge
        self.budget -= rows

    def aggregate(self, term: Aggregate, bound: Bindings) -> Any:
        if self.given.get(term) is not None:
            return self.given[term]
        name = term, *(id(bound[variable]) for variable in term.variables)
        if name not in self._values:  # the rows are kept with it, so that no others get their ids
            self._values[name] = super().aggregate(term, bound), bound
        return self._values[name][0]
